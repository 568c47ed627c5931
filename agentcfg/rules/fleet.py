"""Rules across objects. They hold for a project's sources, and for the state that a write would leave."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

from agentcfg.diagnostics import Finding
from agentcfg.model.agent import Agent
from agentcfg.model.objects import Key, Managed
from agentcfg.model.route import AgentRoute
from agentcfg.text import quote, suggest

REFERENCES = {
    "llmRoutes": ("routes", "llm_route_ids", "LLM route"),
    "mcpRoutes": ("routes", "mcp_route_ids", "MCP route"),
    "providers": ("resources", "provider_ids", "provider"),
    "mcpServices": ("resources", "mcp_service_ids", "MCP service"),
    "virtualKeys": ("resources", "virtual_key_ids", "virtual key"),
}
"""For each section of a bundle, the list of an agent that refers to it, and what its items are called."""


class Conflict(NamedTuple):
    """A finding in one object, which may concern another. Its `related` paths lie in that other one."""

    key: Key
    finding: Finding
    other: Key | None = None


def check_fleet(objects: Iterable[Managed]) -> Iterator[Conflict]:
    """X02 and X04. Of two agents that claim a route, the later one gets the finding."""
    objects = list(objects)
    agents = {value.id: value for value in objects if isinstance(value, Agent)}
    yield from _shared_routes(agents.values())
    for value in objects:
        if isinstance(value, AgentRoute) and value.agent_id and value.agent_id not in agents:
            message = f"the route leads to the agent {quote(value.agent_id)}, which does not exist"
            hint = suggest(
                value.agent_id, agents, "define the agent, or remove the route; mind `only_in` on both"
            )
            yield Conflict(
                Key("agent_route", value.id), Finding("unknown-agent", ("agent_id",), message, hint)
            )


def _shared_routes(agents: Iterable[Agent]) -> Iterator[Conflict]:
    owners: dict[str, tuple[str, str, int]] = {}
    for agent in agents:
        for field in ("llm_route_ids", "mcp_route_ids"):
            for index, route in enumerate(getattr(agent.routes, field)):
                owner, first_field, first_index = owners.setdefault(route, (agent.id, field, index))
                if owner != agent.id:
                    finding = Finding(
                        "route-conflict",
                        ("routes", field, index),
                        f"the route {quote(route)} already belongs to the agent {quote(owner)}",
                        "the gateway gives a route to one agent only: give each agent its own",
                        related=((("routes", first_field, first_index), "first claimed here"),),
                    )
                    yield Conflict(Key("agent", agent.id), finding, Key("agent", owner))


def tied_routes(objects: Iterable[Managed]) -> Iterator[Conflict]:
    """Routes that the gateway chooses between at random. A disabled route still matches."""
    alike: dict[tuple[str, str, bool], list[AgentRoute]] = {}
    for value in objects:
        if isinstance(value, AgentRoute):
            match = value.match_policy
            alike.setdefault((match.path_prefix, match.host.lower(), bool(match.methods)), []).append(value)
    for routes in alike.values():
        reported = set()
        for first, second in combinations(routes, 2):
            if second.id not in reported and _methods(first) & _methods(second):
                reported.add(second.id)
                path = ("match_policy", "path_prefix")
                message = f"this route ties with {quote(first.id)}, so the gateway picks either"
                hint = "give them different prefixes, hosts or methods"
                finding = Finding("tied-routes", path, message, hint, related=((path, "the other route"),))
                yield Conflict(Key("agent_route", second.id), finding, Key("agent_route", first.id))


def _methods(route: AgentRoute) -> set[str]:
    return {method.upper() for method in route.match_policy.methods} or {"any"}


def bundle_references(
    agent: Agent, known: Mapping[str, Collection[str]], own_sections: Collection[str]
) -> Iterator[Finding]:
    """X05 where the agent's own bundle has the section, as the gateway's CLI has it; otherwise L20."""
    for section, ids in known.items():
        block, field, _ = REFERENCES[section]
        for index, name in enumerate(getattr(getattr(agent, block), field)):
            if name not in ids:
                rule = "dangling-reference" if section in own_sections else "undeclared-reference"
                hint = suggest(name, ids, f"add it to `{section}`, or remove it here")
                yield Finding(rule, (block, field, index), f"{quote(name)} is not in `{section}`", hint)
