"""Findings for objects that would be stored, and yet may serve no request."""

from collections.abc import Iterator

from agentcfg.data.trees import ANY, texts_at, value_at
from agentcfg.diagnostics import Diagnostic, Finding, Listed
from agentcfg.model.desired import DesiredObject
from agentcfg.model.kinds import ROUTE_KINDS, Key
from agentcfg.model.matching import RouteMatch
from agentcfg.model.switching import is_off
from agentcfg.plan.final_state import FinalState
from agentcfg.plan.placing import Found, placed
from agentcfg.reach.fleet import Reach
from agentcfg.rules.fleet import tied_routes
from agentcfg.text import Message, names

_NEEDS_KEY = ("auth_policy", "require_virtual_key")
_PREFIX = ("match_policy", "path_prefix")


def check_usable(final: FinalState) -> list[Diagnostic]:
    """Warnings for disabled targets, for tied routes, and for routes that need a key which nobody has."""
    enabled = [item for item in final.scope.selected.values() if not is_off(item.wire)]
    found = [*_disabled_targets(enabled, final), *_disabled_for_others(final), *_ties_with_others(final)]
    return placed([*found, *_routes_without_key(enabled, final)], "warning")


def _disabled(target: Key) -> Listed:
    return Listed("enabled objects rely on disabled ones", target.spec.noun, target.id)


def _disabled_targets(enabled: list[DesiredObject], final: FinalState) -> Iterator[Found]:
    for item in enabled:
        for reference, path, name in item.key.spec.referenced(item.marked):
            target = final.target(reference, name)
            if target and is_off(final.wires[target]):
                hint = "requests that need it will fail for as long as it is disabled"
                message = Message("{} is disabled", target)
                yield item, Finding("disabled-target", path, message, hint, listed=_disabled(target))


def _disabled_for_others(final: FinalState) -> Iterator[Found]:
    """Each object that the plan writes as disabled, if enabled objects outside the plan name it."""
    off = {key for key, wire in final.written.items() if wire and is_off(wire)}
    users: dict[Key, list[Key]] = {}
    for key in sorted(final.wires.keys() - final.scope.selected.keys()) if off else ():
        for reference, _, name in key.spec.referenced(wire := final.wires[key]):
            if (target := final.target(reference, name)) in off and not is_off(wire):
                users.setdefault(target, []).append(key)
    for target, keys in users.items():
        message = f"{target} is disabled, and is named by {names(keys, 3)}"
        hint = "requests that need it will fail: tell whoever owns those"
        path = ("enabled" if target.kind == "managed_model" else "disabled",)
        finding = Finding("disabled-target", path, message, hint, listed=_disabled(target))
        yield final.scope.desired.objects[target], finding


def _ties_with_others(final: FinalState) -> Iterator[Found]:
    """Routes that tie with one outside the sources. The compiler finds the ties within them."""
    defined, ours = final.scope.desired.objects, final.scope.selected
    others = {key: wire for key, wire in final.wires.items() if key not in defined}
    routes = others | {key: item.value for key, item in ours.items()}
    for key, finding, other, _ in tied_routes(routes, final.scope.state.existing.version):
        if key in ours and other in others:
            hint = f"the other is in the {final.place}, and not in the sources: {finding.hint}"
            yield ours[key], finding._replace(hint=hint, related=())


def new_ties(final: FinalState) -> list[Diagnostic]:
    """Errors for the ties that the plan's writes make, unless `tied-routes` is off."""
    desired, existing = final.scope.desired, final.scope.state.existing
    written = {key: wire for key, wire in final.written.items() if wire and key.kind in ROUTE_KINDS}
    if not written or desired.environment.levels.get("tied-routes") == "off":
        return []
    stored = existing.known_wires
    moved = {
        key
        for key, wire in written.items()
        if key not in stored or RouteMatch.of(stored[key]) != RouteMatch.of(wire)
    }
    # A tie is reported at its later route, and names the first.
    order = sorted(final.wires, key=lambda key: (key in moved, key.kind == "llm_route"))
    found = []
    for key, tie, other, _ in tied_routes({key: final.wires[key] for key in order}, existing.version):
        if key in moved and other and tie.rule == "tied-routes":
            # Builtin agents call their LLM routes by id, so those need no prefix.
            by_id = key.kind == other.kind == "llm_route" and not value_at(written[key], _PREFIX)
            found += [] if by_id else [(desired.objects[key], tie._replace(related=()))]
    return placed(found, "error")


def _routes_without_key(enabled: list[DesiredObject], final: FinalState) -> Iterator[Found]:
    keyed = [item for item in enabled if value_at(item.wire, _NEEDS_KEY) is True]
    keyed = [item for item in keyed if final.knows("virtual_key", item.key.kind)]
    if not keyed:
        return
    reach = Reach(final.wires)
    # A builtin agent runs inside the gateway, and needs no key for its own LLM routes.
    builtin = (wire for wire in final.wires.values() if value_at(wire, ("runtime", "type")) == "builtin")
    own = {name for wire in builtin for _, name in texts_at(wire, ("routes", "llm_route_ids", ANY))}
    for item in keyed:
        if item.key.id not in own and not reach.has_working_key(item.key.id):
            message = Message("{} needs a key, and no working key allows it", item.key)
            hint = "put it in the `allowed_route_ids` of a VirtualKey that is enabled and has not expired"
            listed = Listed("no working key allows these routes", item.key.spec.noun, item.key.id)
            yield item, Finding("unusable-route", _NEEDS_KEY, message, hint, listed=listed)
