"""The fleet as a graph from callers to providers, in which the objects that are alike make one group."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, field

from agentcfg.model.kinds import Key, Kind
from agentcfg.reach.fleet import UNKNOWN_KEY, Reach

ANYONE, UNRESTRICTED = Key("virtual_key", ""), Key("virtual_key", UNKNOWN_KEY)
"""The callers of open routes, and the stand-in for all keys that may use every route."""

_FEW_AGENTS = 5
"""Up to this many agents are not grouped."""
_MOST_GROUPS = 16
"""With more groups of agents than this, they are told apart only by who calls them."""


@dataclass(eq=False)
class Group:
    """Objects of one kind, in one state, that are reached from the same groups."""

    members: list[Key]
    state: str
    """Such as `disabled`, or an agent's runtime."""
    leads_to: dict["Group", int] = field(default_factory=dict)
    """Each next group, with how many members lead to it."""

    @property
    def kind(self) -> Kind:
        """The members' kind."""
        return self.members[0].kind


def fleet_groups(reach: Reach, agents: Collection[Key], *, whole: bool) -> list[Group]:
    """The agents, with all that calls them and that they use. `whole` adds the MCP and LLM routes."""
    following: dict[Key, set[Key]] = defaultdict(set, {agent: set() for agent in agents})
    preceding: dict[Key, set[Key]] = defaultdict(set)
    for start, end in _links(reach, agents, whole):
        following[start].add(end)
        preceding[end].add(start)
    keys = sorted({*following, *preceding})
    states = {key: _state(reach, key) for key in keys}
    marks = {key: (key.kind, states[key], _identity(key, preceding[key], following)) for key in keys}
    numbers: Mapping[Key, int] = {key: number for number, key in enumerate(keys)}
    if len(agents) > _FEW_AGENTS:
        numbers = _refined(marks, preceding, following)
        if len({numbers[agent] for agent in agents}) > _MOST_GROUPS:
            by_callers = defaultdict(set, {key: to for key, to in following.items() if key.kind != "agent"})
            numbers = _refined(marks, preceding, by_callers)
    groups: dict[int, Group] = {}
    for key in keys:
        groups.setdefault(numbers[key], Group([], states[key])).members.append(key)
    for key in keys:
        leads_to = groups[numbers[key]].leads_to
        for number in sorted({numbers[end] for end in following[key]}):
            leads_to[groups[number]] = leads_to.get(groups[number], 0) + 1
    if UNRESTRICTED in numbers and "virtual_key" in reach.known:
        shared = groups[numbers[UNRESTRICTED]]
        shared.members = [Key("virtual_key", name) for name in reach.unrestricted_keys]
        shared.state, shared.leads_to = "for every route", dict.fromkeys(shared.leads_to, len(shared.members))
    return list(groups.values())


def _links(reach: Reach, agents: Collection[Key], whole: bool) -> Iterator[tuple[Key, Key]]:
    for route in filter(reach.routing.wins_any, reach.routing.routes.values()):
        entrance, is_to_agent = reach.entrance(route), route.key.kind == "agent_route"
        targets = [key for key in reach.served(route) if key in agents or (whole and not is_to_agent)]
        if targets and (entrance.size or is_to_agent):
            yield from ((route.key, target) for target in targets)
            yield from ((Key("virtual_key", key) if key else ANYONE, route.key) for key in entrance.keys)
            yield from [(UNRESTRICTED, route.key)] if entrance.unrestricted else []
    for agent in filter(reach.is_on, agents):
        model = reach.model(agent)
        services = [power.tool.service for power in reach.powers(agent.id)]
        if not model.runtime.builtin:
            services = [
                name for name in model.resources.mcp_service_ids if reach.is_on(Key("mcp_service", name))
            ]
        yield from ((agent, Key("mcp_service", name)) for name in services)
        for use in reach.model_uses(agent.id):
            yield from [(agent, Key("llm_route", use.route))] if use.providers is None else []
            yield from ((agent, Key("provider", name)) for name in use.providers or ())


def _state(reach: Reach, key: Key) -> str:
    if key not in reach.objects:
        return "" if key.kind == "virtual_key" else "defined elsewhere"
    if not reach.is_on(key):
        return "disabled"
    return str(reach.model(key).runtime.type) if key.kind == "agent" else ""


def _identity(key: Key, preceding: set[Key], following: Mapping[Key, set[Key]]) -> Hashable:
    """What keeps a shared object apart from others, so that a group never hides who shares what."""
    is_shared = key.kind in ("mcp_service", "llm_route") and not following[key] and len(preceding) > 1
    if is_shared or key.kind == "provider" or key in (ANYONE, UNRESTRICTED):
        return key
    routes = following[key] if key.kind == "virtual_key" else ()
    agents = frozenset(end for route in routes for end in following[route] if end.kind == "agent")
    return agents if len(agents) > 1 else None


def _refined(marks: Mapping[Key, Hashable], *sides: Mapping[Key, set[Key]]) -> dict[Key, int]:
    """A number for each object. Two share one if they have one mark, and neighbours of the same numbers."""
    count = -1
    while True:
        distinct: dict[Hashable, int] = {}
        numbers = {key: distinct.setdefault(mark, len(distinct)) for key, mark in marks.items()}
        if len(distinct) == count:
            return numbers
        count = len(distinct)
        marks = {
            key: (number, *(frozenset(numbers[other] for other in side[key]) for side in sides))
            for key, number in numbers.items()
        }
