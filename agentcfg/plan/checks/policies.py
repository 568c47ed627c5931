"""Holding a rollback, which compiles no source, to the error policies that the ledger remembers."""

from collections.abc import Iterator

from agentcfg.data.trees import KeyPath, format_path
from agentcfg.diagnostics import Diagnostic
from agentcfg.model.catalog import ToolCatalog
from agentcfg.model.kinds import Key
from agentcfg.model.policy import Policy
from agentcfg.plan.final_state import FinalState
from agentcfg.reach.fleet import Reach
from agentcfg.rules.policies import ReadyPolicy, as_judged, prepare_policy
from agentcfg.schema.user_schema import PatternGaveUpError
from agentcfg.text import quote

_RULE = "breaks-policy"
_HINT = "choose another entry, or other objects with --target; `agentcfg disable` switches objects off"


def broken_policies(final: FinalState) -> Iterator[Diagnostic]:
    """An error for each of the project's objects that would newly break a policy. It quotes no value."""
    scope = final.scope
    before = _reach(FinalState(scope, {}), scope.state.catalog(scope.desired.environment.project))
    after = _reach(final, scope.desired.catalog)
    keys = [key for key in final.wires if key in scope.desired.objects or scope.our_record(key)]
    for name, checks in sorted(scope.state.gates.policies.get(scope.desired.environment.project, {}).items()):
        policy = Policy.from_checks(checks)
        if not isinstance(ready := policy and prepare_policy(policy), ReadyPolicy):
            message = f"policy {quote(name)} can't be checked: this agentcfg does not know its keys"
            yield Diagnostic(_RULE, "error", message, "upgrade agentcfg")
            continue
        for key in sorted(filter(ready.covers, keys)):
            if (found := _breach(ready, key, after)) and not _breach(ready, key, before):
                where, path = found
                owner = "" if where == key else f" of {where}"
                place = f", at `{format_path(path)}`{owner}" if path else ""
                message = f"{key} would break policy {quote(name)}{place}"
                yield Diagnostic(_RULE, "error", message, _HINT, objects=(key.id,))


def _reach(final: FinalState, catalog: ToolCatalog) -> Reach:
    """The objects as `enable` would leave them, since that checks no policy."""
    wires = final.wires
    kept_off = final.scope.state.kept_off
    enabled = {key: each.enabled(key, wires[key]) for key, each in kept_off.items() if key in wires}
    return Reach({**wires, **enabled}, known=(), catalog=catalog)


def _breach(ready: ReadyPolicy, key: Key, reach: Reach) -> tuple[Key, KeyPath] | None:
    """The first place by which the object breaks the policy, or at which that can't be decided."""
    if not (value := reach.model(key)):
        return None
    wire = as_judged(key, value.to_wire())
    try:
        if ready.when and not ready.when.accepts(wire):
            return None
        places = [(key, finding.path) for finding in ready.check(key, wire)]
    except PatternGaveUpError as error:
        return key, error.path
    places += [(where, finding.path) for where, finding in ready.check_powers(key, reach)]
    return next(iter(places), None)
