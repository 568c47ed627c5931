"""The two lists in which a gateway wants an agent to repeat the routes and services that its nodes use."""

from collections.abc import Iterator

from agentcfg.data.trees import KeyPath, Wire, leaves, value_at
from agentcfg.model.agent import Agent
from agentcfg.model.inheritance import resolve_nodes

ROUTES, SERVICES = ("routes", "llm_route_ids"), ("resources", "mcp_service_ids")
_NODE_KEYS: dict[KeyPath, str] = {ROUTES: "llm_route_id", SERVICES: "mcp_service_id"}


def derived_lists(agent: Agent) -> Iterator[tuple[tuple[str, str], tuple[str, ...]]]:
    """The path of each list, with the ids that the nodes name. The gateway counts idle settings too."""
    specs = [node.spec for node in resolve_nodes(agent) if node.spec]
    routes = [spec.model.llm_route_id for spec in specs if spec.model]
    services = [selection.mcp_service_id for spec in specs for selection in spec.tools]
    for path, ids in ((ROUTES, routes), (SERVICES, services)):
        yield path, tuple(dict.fromkeys(filter(None, ids)))


def with_derived_lists(agent: Agent, written: Wire) -> Agent:
    """The agent with each list that is absent from `written` filled in."""
    if not agent.runtime.builtin or all(value_at(written, path) is not None for path in _NODE_KEYS):
        return agent
    blocks = {
        block: getattr(agent, block).model_copy(update={key: ids})
        for (block, key), ids in derived_lists(agent)
        if ids and key not in written.get(block, ())
    }
    return agent.model_copy(update=blocks) if blocks else agent


def derived_from(path: KeyPath, written: Wire, wire: Wire) -> KeyPath | None:
    """For a path in a list that was derived, where a node first names that id."""
    if (key := _NODE_KEYS.get(path[:2])) is None or value_at(written, path[:2]) is not None:
        return None
    name, values = value_at(wire, (*path, 0)[:3]), leaves(wire.get("runtime"), ("runtime",))
    return next((where for where, value in values if where[-1] == key and value == name), None)
