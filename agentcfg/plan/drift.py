"""Changes made in the store since the last apply: those that a plan undoes, and those that it takes over."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from agentcfg.diff.compare import Compared, compare
from agentcfg.diff.fields import same
from agentcfg.diff.model import Change, Risk
from agentcfg.model.kinds import Action, Key
from agentcfg.plan.scope import PlanScope
from agentcfg.plan.without_secrets import with_real_values
from agentcfg.text import Message

_ENDINGS: dict[Action, str] = {
    "create": "was deleted in the store since the last apply, and comes back",
    "update": "was changed in the store since the last apply, and that change is overwritten",
    "delete": "was changed in the store since the last apply, and that change is lost",
}


def is_drifted(key: Key, scope: PlanScope) -> bool:
    """Whether the object is or becomes the project's, and someone changed it since the last apply."""
    return key in scope.state.drifted and bool(scope.inherits(key) or scope.our_record(key))


def with_drift(change: Change, scope: PlanScope) -> Change:
    """The change, marked if it undoes one that was made in the store."""
    if not is_drifted(change.key, scope):
        return change
    risk = Risk.about(change.key, "drift-overwritten", Message(_ENDINGS[change.action], action=change.action))
    return replace(change, risks=(*change.risks, risk), drift=True)


def taken_over(scope: PlanScope, unchanged: Collection[Key]) -> dict[Key, Compared | None]:
    """The objects that changed alike in the store and the sources, each as the last apply left it.

    That is None where the ledger shows only that the content was another.
    """
    state = scope.state
    found: dict[Key, Compared | None] = {}
    gone = state.drifted - state.existing.objects.keys() - scope.desired.objects.keys()
    for key in (key for key in (*unchanged, *gone) if is_drifted(key, scope)):
        last, stored = _as_last_applied(key, scope), state.existing.objects.get(key)
        if last and not (stored and same(last.wire, stored.normalized().wire)):
            found[key] = last
        elif stored and not last and (state.records[key].digest or not state.records[key].version):
            found[key] = None
    return found


def with_accepted(
    changes: list[Change],
    accepted: Mapping[Key, Compared | None],
    sides: tuple[Mapping[Key, Compared], Mapping[Key, Compared]],
    scope: PlanScope,
) -> list[Change]:
    """The plan's changes, with one for each object that is taken over, and the risks of all that is kept."""
    by_key, (before, after) = {change.key: change for change in changes}, sides
    keeps, says = scope.words.keeps, scope.words.says
    no_write = (f"nothing is written: the store is already as {says}",)
    edited = [change.key for change in changes if change.drift and change.action == "update"]
    earlier = {**accepted, **{key: _as_last_applied(key, scope) for key in edited}}
    known = {key: last for key, last in earlier.items() if last}
    after = {**after, **{key: _with_names(after[key], key, scope) for key in accepted if key in after}}
    for whole in compare({**before, **known}, after, scope.desired.catalog) if known else ():
        if own := by_key.get(whole.key):
            by_key[whole.key] = _with_kept_part(own, whole, keeps, drifted=whole.key in known)
        else:
            what = "deleted" if whole.action == "delete" else "changed"
            risks = (_accepted(whole.key, what, f"{keeps} that change"), *whole.risks)
            by_key[whole.key] = replace(whole, risks=risks, drift=True, effects=no_write)
    for key in accepted.keys() - known.keys():
        shown = scope.state.masked(key, scope.desired.objects[key])
        risk = _accepted(key, "changed", f"{keeps} that change; the ledger does not have what it was before")
        by_key[key] = Change(key, "update", shown, shown, (), (risk,), drift=True, effects=no_write)
    return [by_key[key] for key in sorted(by_key)]


def _with_kept_part(own: Change, whole: Change, keeps: str, *, drifted: bool) -> Change:
    """A change that is written, with the risks of the store's edits that it leaves in place."""
    hidden = tuple(risk for risk in whole.risks if risk not in own.risks)
    if not drifted:
        return replace(own, risks=(*own.risks, *hidden))
    if not hidden and {field.label for field in whole.fields} <= {field.label for field in own.fields}:
        return own
    return replace(
        own, risks=(*own.risks, _accepted(own.key, "changed", f"{keeps} a part of that change"), *hidden)
    )


def _as_last_applied(key: Key, scope: PlanScope) -> Compared | None:
    if (last := scope.state.last_applied(key)) is None:
        return None
    stored, desired = scope.state.existing.objects.get(key), scope.desired.objects.get(key)
    wire = last
    if stored and desired:
        for real in (stored.wire, desired.wire):
            wire = with_real_values(wire, real, desired.marked_wire)
    return Compared(wire, scope.sensitive_paths(key), named=last)


def _with_names(side: Compared, key: Key, scope: PlanScope) -> Compared:
    stored = scope.state.existing.objects[key].normalized()
    return replace(side, wire=stored.wire, named=scope.desired.objects[key].marked_wire)


def _accepted(key: Key, what: str, outcome: str) -> Risk:
    return Risk.about(key, "drift-accepted", Message("was {} in the store, and {}", what, Message(outcome)))
