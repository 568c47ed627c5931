"""Taking back the writes of an apply that failed, and the account of what was done, undone and left."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from agentcfg.data.trees import Wire
from agentcfg.diagnostics import Diagnostic
from agentcfg.errors import AgentcfgError, StoreError
from agentcfg.model.kinds import Key
from agentcfg.store.gateway.attempt import Attempt
from agentcfg.store.gateway.client import AdminClient
from agentcfg.store.gateway.objects import read_lists, same_content, wire_of
from agentcfg.store.gateway.refresh import refresh_stale
from agentcfg.store.protocol import ChangedError, Existing, Guard, Stored, Write, WritesFailedError
from agentcfg.store.stale_agents import NotRefreshedError, StaleAgents, needs_fresh_agents
from agentcfg.text import names, plural

_MOST_FAILED_READS = 3
"""After this many in a row the gateway is gone, and each further object would only wait out its retries."""
_AGAIN = "run the same command again: it starts from what the gateway holds then"


class Undo:
    """Undoes the attempts that landed, last first, so the gateway has accepted each state before."""

    def __init__(
        self, client: AdminClient, attempts: Sequence[Attempt], guard: Guard, stale: StaleAgents
    ) -> None:
        self._client = client
        self.stale = stale
        self._guard = guard
        self._attempts = attempts
        self._last = attempts[-1] if attempts else None
        """Of the apply's writes, only the last can be in doubt."""
        self._reversals: list[Attempt] = []
        self._failed_reads = 0
        self.standing: dict[Key, Stored | None] = {a.key: a.after for a in attempts if a.status == "landed"}
        """What our latest write to each object left."""
        self.problems: dict[Key, str] = {}
        """Why an object could not be put back."""
        self.theirs: set[Key] = set()
        """Objects that someone else changed after we did. Their change stays."""
        self.lost: set[Key] = set()
        """Deleted objects that are not created again, since they would not be the same."""
        self.stopped: str | None = None
        """Why the undo ended early."""

    @property
    def in_doubt(self) -> set[Key]:
        """Objects with a write, or a write that undoes one, that may have landed unseen or may yet."""
        return {
            attempt.key
            for attempt in (*self._attempts[-1:], *self._reversals)
            if attempt.status == "in doubt"
        }

    def run(self, *, wait_for_last: bool) -> None:
        """Undo all that can be undone. Nothing is raised: the attributes tell how far the undo got."""
        self.stale.errors = []  # an agent that the apply could not refresh gets another try
        try:
            if self._last and self._last.status == "in doubt" and wait_for_last:
                self._wait_for(self._last)
            for attempt in [attempt for attempt in reversed(self._attempts) if attempt.status == "landed"]:
                self._reverse(attempt)
            self._catch_late_write()
            refresh_stale(self._client, self.stale, self._check_guard)
            self._read_versions()
        except StoreError as error:
            self.stopped = str(error)
        except KeyboardInterrupt:
            self.stopped = "the undo was interrupted too"

    def _read_versions(self) -> None:
        """Give each object in `standing` its `updated_at` from the lists. A managed model has none."""
        with suppress(StoreError):
            listed = read_lists(self._client, (key for key in self.standing if key.kind != "managed_model"))
            self.standing |= {
                key: item for key, item in listed.items() if same_content(item, self.standing[key])
            }

    def _check_guard(self, key: Key, wire: Wire | None) -> None:
        try:
            self._guard(key, wire)
        except ChangedError:
            raise
        except StoreError as error:
            self.stopped = str(error)
            raise

    def _wait_for(self, attempt: Attempt) -> None:
        with suppress(StoreError):
            attempt.look(wait=True)
        if attempt.status == "landed":
            self.standing[attempt.key] = attempt.after

    def _reverse(self, attempt: Attempt) -> None:
        """Undo one write. It is tried a second time only if the first is known not to have landed."""
        for _ in range(2):
            self._catch_late_write()
            if attempt.key in self.theirs or self._put_back(attempt.key, wire_of(attempt.before)):
                return
            if attempt.key in self.lost or self._reversals[-1].status == "in doubt":
                return

    def _catch_late_write(self) -> None:
        """If the write in doubt has landed by now, take it back first: it may stand in the others' way."""
        late = self._last if self._last and self._last.status == "in doubt" else None
        if late is None:
            return
        expected = self.standing.get(late.key, late.before)
        try:
            current = late.read()
        except StoreError:
            return  # it stays in doubt, and the other objects may still be within reach
        if not same_content(current, expected):
            late.observe(current)
        if late.status == "landed":
            self.standing[late.key] = current
            self.theirs.discard(late.key)
            self._put_back(late.key, wire_of(expected))

    def _put_back(self, key: Key, wire: Wire | None) -> bool:
        """Write this content, or delete for None. Returns whether the object then has it."""
        standing = self.standing[key]
        if wire == wire_of(standing):
            return True
        if standing is None and key.spec.lost_on_delete:
            self.lost.add(key)
            self.problems[key] = key.spec.lost_on_delete
            return False
        if needs_fresh_agents(key, wire) and self.stale.now.keys() - {each.key for each in self.stale.errors}:
            refresh_stale(self._client, self.stale, self._check_guard)
        reversal = Attempt(self._client, key, standing, wire, goal=wire)
        self._reversals.append(reversal)
        try:
            reversal.run(self._check_guard)
        except StoreError as error:
            if self.stopped:
                raise
            self.problems[key] = str(error)
            if isinstance(error, ChangedError):
                self.theirs |= {key} - self.in_doubt
            elif not reversal.was_read:
                self._failed_reads += 1
                if self._failed_reads >= _MOST_FAILED_READS:
                    raise
            return False
        finally:
            if reversal.done:
                self.standing[key] = reversal.after
                self.stale.note_write(key, wire, wire_of(standing), undone=True)
        self.problems.pop(key, None)
        self._failed_reads = 0
        return True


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
    rule = "interrupted" if isinstance(cause, KeyboardInterrupt) else "apply-failed"
    hint = cause.hint if isinstance(cause, AgentcfgError) else None
    diagnostics = [Diagnostic(rule, "error", message, hint)]
    diagnostics += _left(landed, undo, as_began)
    diagnostics += [_found(write) for write, _ in found.values()]
    diagnostics += [_unknown(key) for key in sorted(unknown)]
    diagnostics += _still_stale(undo.stale)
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
    )


def _what_failed(cause: BaseException, writes: Sequence[Write], attempts: Sequence[Attempt]) -> str:
    position = f"write {len(attempts):,} of {len(writes):,}"
    if isinstance(cause, KeyboardInterrupt):
        return f"interrupted at {position}" if attempts else "interrupted"
    if isinstance(cause, RevertedError | NotRefreshedError):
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


def _still_stale(stale: StaleAgents) -> Iterator[Diagnostic]:
    if stale.now:
        message = f"not refreshed, and so perhaps running on what was undone: {names(stale.now)}"
        hint = next((each.hint for each in stale.errors if each.lasting), _AGAIN)
        yield Diagnostic("not-refreshed", "error", message, hint)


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
