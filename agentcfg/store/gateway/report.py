"""The account of an apply that failed: what was done, undone and left."""

from collections.abc import Iterable, Iterator, Sequence

from agentcfg.diagnostics import Diagnostic
from agentcfg.errors import AgentcfgError, StoreError
from agentcfg.model.kinds import Key
from agentcfg.store.gateway.attempt import Attempt
from agentcfg.store.gateway.objects import wire_of
from agentcfg.store.gateway.undo import Undo
from agentcfg.store.protocol import Existing, Write, WritesFailedError
from agentcfg.text import plural

_AGAIN = "run the same command again: it starts from what the gateway holds then"


class RevertedError(StoreError):
    """A write that was done no longer shows. The others are to be undone."""


def unconfirmed_report(keys: Iterable[Key], problem: str) -> WritesFailedError:
    """The error for an apply that did every write, but could not confirm the result."""
    message = f"every write was done, but {problem}; nothing was undone"
    hint = f"to finish the work, {_AGAIN}"
    return WritesFailedError(
        message,
        diagnostics=[Diagnostic("apply-failed", "error", message, hint)],
        restored={},
        left={},
        unknown=frozenset(keys),
        interrupted=False,
    )


def failure_report(
    cause: BaseException, writes: Sequence[Write], attempts: Sequence[Attempt], undo: Undo, existing: Existing
) -> WritesFailedError:
    """The error for an apply that stopped, after its undo. `attempts` belong to the first `writes`."""
    ours = {key: stored for key, stored in undo.standing.items() if key not in undo.theirs}
    as_began = {key for key, stored in ours.items() if wire_of(stored) == wire_of(existing.objects.get(key))}
    left = {key: stored for key, stored in ours.items() if key not in as_began}
    unknown = frozenset(undo.in_doubt)
    tried = list(zip(writes, attempts, strict=False))
    landed = [write for write, attempt in tried if attempt.status == "landed"]
    found = {
        a.key: (write, a.after) for write, a in tried if a.status == "found" and a.key not in undo.standing
    }

    outcome = _outcome(bool(landed), len(left) + len(undo.theirs), len(found), bool(unknown))
    message = f"{_what_failed(cause, writes, attempts)}; {outcome}"
    interrupted = isinstance(cause, KeyboardInterrupt)
    hint = cause.hint if isinstance(cause, AgentcfgError) else None
    diagnostics = [Diagnostic("interrupted" if interrupted else "apply-failed", "error", message, hint)]
    diagnostics += _left(landed, undo, as_began)
    diagnostics += [_found(write) for write, _ in found.values()]
    diagnostics += [_unknown(key) for key in sorted(unknown)]
    if undone := [write for write in reversed(landed) if write.key in as_began]:
        diagnostics.append(Diagnostic("writes-undone", "warning", f"done, then undone:{_list(undone)}"))
    untouched = [write for write, a in tried if a.status == "not done"]
    if not_done := [*untouched, *writes[len(attempts) :]]:
        diagnostics.append(Diagnostic("writes-not-done", "warning", f"not done:{_list(not_done)}"))
    return WritesFailedError(
        message,
        diagnostics=diagnostics,
        restored={key: stored for key, stored in ours.items() if stored and key in as_began},
        left=left | {key: stored for key, (_, stored) in found.items()},
        unknown=unknown | undo.theirs,
        interrupted=interrupted,
    )


def _what_failed(cause: BaseException, writes: Sequence[Write], attempts: Sequence[Attempt]) -> str:
    position = f"write {len(attempts):,} of {len(writes):,}"
    if isinstance(cause, KeyboardInterrupt):
        return f"interrupted at {position}" if attempts else "interrupted"
    if isinstance(cause, RevertedError):
        return str(cause)
    return f"could not {_name(writes[len(attempts) - 1])} ({position}): {cause}"


def _outcome(wrote: bool, left: int, found: int, in_doubt: bool) -> str:
    if left:
        return f"{plural(left, 'object')} could not be put back"
    rest = ", and the rest has been undone" if wrote else ""
    if in_doubt:
        return f"a write is unconfirmed{rest}"
    if found:
        return f"{plural(found, 'object')} found as planned will stay{rest}"
    return "all that was written has been undone" if wrote else "nothing was written"


def _left(landed: Sequence[Write], undo: Undo, as_began: set[Key]) -> Iterator[Diagnostic]:
    """An error for each object that was written and not put back."""
    parked = {write.key: write.wire for write in landed if write.parks}
    for key, write in {write.key: write for write in landed if write.key not in as_began}.items():
        stored = undo.standing[key]
        if key in undo.theirs:
            message = f"done, and not undone: {_name(write)}: someone else has changed it since"
            yield Diagnostic("write-left", "error", message, "`agentcfg plan` shows what it holds now")
            continue
        refused = "turns" if key.kind == "agent" else "requests"
        is_parked = stored and stored.wire == parked.get(key)
        what = f"{key} is left parked, and refuses {refused}" if is_parked else _name(write)
        reason = undo.problems.get(key) or undo.stopped
        hint = f"its callers are locked out; to finish the work, {_AGAIN}" if key in undo.lost else _AGAIN
        yield Diagnostic("write-left", "error", f"done, and not undone: {what}: {reason}", hint)


def _found(write: Write) -> Diagnostic:
    message = f"done, and not undone: {_name(write)}: another apply may have done it"
    return Diagnostic("write-left", "error", message, _AGAIN)


def _unknown(key: Key) -> Diagnostic:
    return Diagnostic(
        "write-unknown",
        "error",
        f"a write to {key} was sent and could not be confirmed; it may have taken effect, or may yet",
        f"once the gateway is well, {_AGAIN}",
    )


def _name(write: Write) -> str:
    return f"{'park' if write.parks and write.action == 'update' else write.action} {write.key}"


def _list(writes: Sequence[Write]) -> str:
    return "".join(f"\n{_name(write)}" for write in writes)
