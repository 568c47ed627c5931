"""Whether a gateway's ledger can be relied on. Unlike a SQL store, a gateway does not bring its own."""

from collections.abc import Iterable, Iterator, Sequence

from agentcfg.diagnostics import Diagnostic
from agentcfg.errors import RefusedError
from agentcfg.ledger.state import State
from agentcfg.ledger.target import ledger_identity
from agentcfg.model.desired import Desired
from agentcfg.model.environment import Environment
from agentcfg.model.globs import matches, split
from agentcfg.model.kinds import Key
from agentcfg.plan.gates import has_gates
from agentcfg.plan.model import UnknownDeletions
from agentcfg.plan.scope import PlanScope
from agentcfg.store.connect import leads_to_gateway
from agentcfg.store.protocol import Store, Write
from agentcfg.text import quote, series

_RULE = "ledger-required"


def ledger_fault(
    environment: Environment, state: State, store: Store, *, gated: bool, prunes: bool = False
) -> RefusedError | None:
    """Why an apply must not use the ledger that the environment gives it."""
    if store.is_database:
        return None
    settings = environment.settings
    if spelling := state.gated_spelling:
        return RefusedError(
            f"the ledger keeps this gateway's gates under {spelling}, so they would not hold",
            hint="write the gateway's URL that way",
            rule=_RULE,
        )
    if not environment.ledger_given and (other := _with_other_ledger(environment, store)):
        return RefusedError(
            f"environment {quote(other.name)} has the same gateway with another `ledger`, "
            "so its gates and ownership would not hold",
            hint=f"use --env {other.name}, or give both environments the same `ledger`",
            rule=_RULE,
        )
    if not environment.ledger_given and (other := _gated_and_unknown(environment, store)):
        return RefusedError(
            f"--store may be the gateway of environment {quote(other.name)}, which has gates in another "
            "`ledger`: a variable in its `store` is not set",
            hint=f"set that variable, use --env {other.name}, or name this gateway's ledger with --ledger",
            rule=_RULE,
        )
    if settings.ledger or not (gated or (prunes and not settings.manage)):
        return None
    relies = "`approval`" if gated else "`prune` without `manage`"
    return RefusedError(
        f"{relies} relies on a ledger that outlives this machine, and `ledger` is not set",
        hint="set `ledger` or pass --ledger: a postgresql:// URL, or a path that is kept between runs",
        rule=_RULE,
    )


def unknown_deletions(scope: PlanScope, store: Store, unrecorded: Sequence[Key]) -> UnknownDeletions | None:
    """Why a plan that prunes may miss deletions. `unrecorded` are the stored objects without an owner."""
    desired, environment = scope.desired, scope.desired.environment
    if store.is_database or not scope.prunes or desired.selected is not None:
        return None
    ledger, manage = environment.settings.ledger, environment.settings.manage
    if not environment.ledger_given and (other := _with_other_ledger(environment, store)):
        reason = f"environment {quote(other.name)} has the same gateway with another `ledger`"
    elif not ledger and not manage:
        reason = "`ledger` is not set"
    elif not unrecorded or any(map(scope.our_record, scope.state.records)):
        return None
    elif not ledger:
        return _missed_by_manage(desired.objects, manage, unrecorded)
    else:
        reason = f"its ledger has no record of project {quote(environment.project)} on this gateway"
    return UnknownDeletions(reason, tuple(unrecorded))


def _missed_by_manage(
    desired: Iterable[Key], manage: Sequence[str], unrecorded: Sequence[Key]
) -> UnknownDeletions | None:
    """`manage` stands in for a ledger, for each kind of which it fits every desired object."""
    stored_kinds = {key.kind for key in unrecorded}
    missed = [key for key in desired if key.kind in stored_kinds and not matches(key, manage)]
    if not missed:
        return None
    first, kinds = missed[0], {key.kind for key in missed}
    globs = [glob for _, glob in map(split, manage)]
    start = f"{first.kind}/"
    guesses = [*globs, *(first.spec.id_start.format(glob) + "*" for glob in globs if first.spec.id_start)]
    selector = start + next((glob for glob in guesses if matches(first, [start + glob])), first.id)
    reason = f"`ledger` is not set, and `manage` misses {first} (add {quote(selector)} to it)"
    return UnknownDeletions(reason, tuple(key for key in unrecorded if key.kind in kinds))


def unknown_deletions_notice(unknown: UnknownDeletions) -> str:
    """The plan's note on why it can't see deletions, what it may miss, and what to do."""
    names = series([str(key) for key in unknown.candidates], limit=6)
    missed = f" The project may own {names}, which the sources do not define." if names else ""
    advice = "If applies use another ledger, name it with `ledger` or --ledger."
    return f"This plan can't see deletions: {unknown.reason}.{missed} {advice}"


def _gated_and_unknown(environment: Environment, store: Store) -> Environment | None:
    """If `--store` chose the gateway: an environment that may be on it, with gates in another ledger."""
    declared = list(environment.declared())
    if any(own.name == environment.name and leads_to_gateway(own, store.identity) for own in declared):
        return None
    for other in declared:
        if (
            has_gates(other.settings)
            and leads_to_gateway(other, store.identity) is None
            and ledger_identity(other) != ledger_identity(environment)
        ):
            return other
    return None


def _with_other_ledger(environment: Environment, store: Store) -> Environment | None:
    """Another environment on this gateway whose own ledger may hold gates that this one would skip."""
    for other in environment.declared():
        matters = has_gates(other.settings) or (other.settings.ledger and not environment.settings.ledger)
        if (
            matters
            and leads_to_gateway(other, store.identity)
            and ledger_identity(other) != ledger_identity(environment)
        ):
            return other
    return None


def unkept_secrets(desired: Desired, writes: Sequence[Write]) -> Iterator[Diagnostic]:
    """One warning if these writes to a gateway put a secret outside the fields that are always masked."""
    if desired.environment.settings.ledger:
        return
    written = sorted({write.key for write in writes if write.wire} & desired.objects.keys())
    if keys := [
        key for key in written if not all(map(key.spec.is_sensitive, desired.objects[key].secret_paths))
    ]:
        names = series([str(key) for key in keys], limit=3)
        yield Diagnostic(
            "ledger-required",
            "warning",
            f"a secret goes into {names} where only the ledger can keep it masked, and `ledger` is not set",
            "without this machine's ledger, the plan that removes the secret would print it; "
            "set `ledger` or pass --ledger: a postgresql:// URL, or a path that is kept between runs",
            objects=tuple(key.id for key in keys),
        )
