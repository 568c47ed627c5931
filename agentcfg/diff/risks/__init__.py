"""What a change lets an agent, or a caller, do that it could not do before."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from agentcfg.data.trees import Wire, value_at
from agentcfg.diff.model import Risk
from agentcfg.diff.risks.callers import key_risks, llm_route_risks, mcp_route_risks, route_risks
from agentcfg.diff.risks.limits import limit_risks
from agentcfg.diff.risks.runtime import model_risks, provider_risks, runtime_risks, service_risks
from agentcfg.diff.risks.tools import tool_risks
from agentcfg.diff.risks.wording import all_named, risk
from agentcfg.model.agent import Agent
from agentcfg.model.base import GatewayObject
from agentcfg.model.catalog import NO_TOOLS, ToolCatalog
from agentcfg.model.kinds import ROUTE_KINDS, Key, Kind
from agentcfg.model.reading import read_object
from agentcfg.model.switching import is_off
from agentcfg.text import Message


def object_risks(
    key: Key,
    before: Wire | None,
    after: Wire | None,
    old: GatewayObject | None = None,
    new: GatewayObject | None = None,
    catalog: ToolCatalog = NO_TOOLS,
) -> list[Risk]:
    """The risks of one object's change. `old` and `new` are the sides as models, if the caller has them."""
    found = _risks(key.kind, before, after, old, new, catalog) if before != after else ()
    return [Risk.about(key, each.rule, each.message, each.path) for each in found]


def _risks(
    kind: Kind, before: Wire | None, after: Wire | None, old: Any, new: Any, catalog: ToolCatalog
) -> Iterator[Risk]:
    if after is None:
        yield risk("deleted", (), "is deleted")
        return
    if not (new := new or read_object(kind, after).value):
        yield risk("runtime-changed", (), "gets settings that agentcfg can't assess")
        return
    if before is not None and old is None:
        reading = read_object(kind, before)
        if (old := reading.value) is None:
            unreadable = "replaces a stored definition that agentcfg can't read, so all of it counts as new"
            yield risk("runtime-changed", (), unreadable)
        elif reading.unknown_keys:
            lost = "loses stored settings that agentcfg can't assess: {}"
            yield risk("runtime-changed", (), lost, all_named(reading.unknown_keys))
    if isinstance(new, Agent):
        yield from tool_risks(old, new, catalog)
    yield from RISKS_BY_KIND[kind](old, new)
    if getattr(old, "disabled", False) and not is_off(wire := new.to_wire()):
        path = ("enabled" if kind == "managed_model" else "disabled",)
        yield Risk("enabled", enabled_wording(kind, wire), path)


def enabled_wording(kind: Kind, wire: Wire) -> str:
    """What the risk `enabled` says of an object, be it switched on by an apply or by `enable`."""
    keyless = kind in ROUTE_KINDS and not value_at(wire, ("auth_policy", "require_virtual_key"))
    return Message("is switched on, and needs no key" if keyless else "is switched on", keyless=keyless)


def _agent_risks(old: Agent | None, new: Agent) -> Iterator[Risk]:
    yield from runtime_risks(old, new)
    if old is not None:
        yield from limit_risks(old, new)


RISKS_BY_KIND: dict[Kind, Callable[[Any, Any], Iterable[Risk]]] = {
    "agent": _agent_risks,
    "agent_route": route_risks,
    "llm_route": llm_route_risks,
    "mcp_route": mcp_route_risks,
    "mcp_service": service_risks,
    "provider": provider_risks,
    "managed_model": model_risks,
    "virtual_key": key_risks,
}
"""Each function takes its kind's model before the change, or None, and after it."""
