"""Who reaches what in one set of objects: the sources, a store, or the state that a plan would leave."""

from collections.abc import Container, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from agentcfg.data.scalars import has_passed
from agentcfg.data.trees import KeyPath, Wire
from agentcfg.model.agent import Agent
from agentcfg.model.base import GatewayObject
from agentcfg.model.catalog import NO_TOOLS, ToolCatalog
from agentcfg.model.inheritance import resolve_nodes
from agentcfg.model.kinds import KINDS, ROUTE_KINDS, Key, Kind
from agentcfg.model.llm_route import Candidate, ModelTarget
from agentcfg.model.matching import RouteMatch
from agentcfg.model.reading import read_object
from agentcfg.model.tool import Tool
from agentcfg.reach.routing import Route, Routing
from agentcfg.reach.tools import Power, agent_powers
from agentcfg.secrets.by_value import is_hidden

UNKNOWN_KEY = "*"


class Caller(NamedTuple):
    """One way in to an agent, a service or a provider."""

    route: str
    key: str | None
    """A virtual key's id. None is anyone, and `UNKNOWN_KEY` whoever has a key, where keys are not known."""


class Entrance(NamedTuple):
    """A route, with the `Caller.key` of each caller that it lets in."""

    route: str
    keys: tuple[str | None, ...]
    """The sorted keys that name the route or, if it is open, None alone."""
    unrestricted: tuple[str, ...] = ()
    """The keys that may use every route. All routes share one tuple, so keys times routes is never built."""

    @property
    def is_open(self) -> bool:
        """Whether anyone may use the route."""
        return self.keys == (None,)

    @property
    def size(self) -> int:
        """How many callers there are."""
        return len(self.keys) + len(self.unrestricted)

    def callers(self, limit: int | None = None) -> list[Caller]:
        """All callers or the first few, sorted by key."""
        keys = sorted((*self.keys[:limit], *self.unrestricted[:limit]), key=lambda k: (k == UNKNOWN_KEY, k))
        return [Caller(self.route, key) for key in keys[:limit]]


class ModelUse(NamedTuple):
    """An LLM route to which an agent's conversations can go."""

    route: str
    path: KeyPath
    """Where in the agent the route is named."""
    providers: tuple[str, ...] | None
    """The providers that can serve the route. None if the route is not known."""


class Reach:
    """The reach in a set of objects, given as models or in wire form. Each part is worked out on first use.

    `known` has the kinds of which there is no other object. An object of another kind that is missing
    is taken to exist, and to be enabled. With `as_enabled`, every object counts as switched on.
    """

    def __init__(
        self,
        objects: Mapping[Key, GatewayObject | Wire],
        known: Container[Kind] = KINDS,
        *,
        as_enabled: bool = False,
        catalog: ToolCatalog = NO_TOOLS,
    ) -> None:
        self.objects, self.known, self.catalog = objects, known, catalog
        self._as_enabled = as_enabled
        self._models: dict[Key, GatewayObject | None] = {}

    def model(self, key: Key) -> Any:
        """The object as its kind's model, without what can't be read. None if nothing is left of it."""
        if key not in self._models:
            value = self.objects.get(key)
            self._models[key] = read_object(key.kind, value).known if isinstance(value, dict) else value
        return self._models[key]

    def is_on(self, key: Key) -> bool:
        """Whether the object may exist, and is not disabled."""
        if key not in self.objects:
            return key.kind not in self.known or is_hidden(key.id)
        return self._as_enabled or not getattr(self.model(key), "disabled", False)

    @cached_property
    def routing(self) -> Routing:
        """The routes of all three kinds."""
        keys = (key for key in self.objects if key.kind in ROUTE_KINDS)
        return Routing(self._route(key) for key in keys if self.model(key))

    @cached_property
    def agent_routes(self) -> list[Route]:
        """The routes that lead to agents."""
        return [route for route in self.routing.routes.values() if route.key.kind == "agent_route"]

    @cached_property
    def open_to_hidden_agents(self) -> list[Route]:
        """The agent routes that anyone can use, and whose agent a secret hides."""
        opened = (route for route in self.agent_routes if not (route.needs_key or route.disabled))
        return [route for route in opened if any(is_hidden(target.id) for target in route.targets)]

    def served(self, route: Route) -> tuple[Key, ...]:
        """The targets that get a request which the route wins: none if it is disabled, or they are."""
        targets = () if route.disabled else tuple(filter(self.is_on, route.targets))
        if route.match.is_a2a and route.key.kind == "agent_route":
            return tuple(key for key in targets if not (agent := self.model(key)) or agent.runtime.http)
        return targets

    def entrance(self, route: Route) -> Entrance:
        """The route with those whom it lets in. Disabled and expired keys are left out."""
        if not route.needs_key:
            return Entrance(route.key.id, (None,))
        return Entrance(
            route.key.id, tuple(self._keys_by_route.get(route.key.id, ())), self.unrestricted_keys
        )

    @cached_property
    def unrestricted_keys(self) -> tuple[str, ...]:
        """The sorted working keys that may use every route, and `UNKNOWN_KEY` where keys are not known."""
        return (*self._keys_by_route.get(None, ()), *([] if "virtual_key" in self.known else [UNKNOWN_KEY]))

    def has_working_key(self, route_id: str) -> bool:
        """Whether a key that is enabled and has not expired allows the route."""
        return route_id in self._keys_by_route or None in self._keys_by_route

    def routes_to(self, target: Key) -> list[Route]:
        """The routes that win some request and serve it with this agent, service or provider."""
        return self._routes_by_target.get(target, [])

    def entrances(self, target: Key) -> tuple[Entrance, ...]:
        """The routes by which some caller reaches the agent, or the service or provider directly."""
        return tuple(each for each in map(self.entrance, self.routes_to(target)) if each.size)

    def powers(self, agent_id: str) -> list[Power]:
        """The tools that can run in the agent: none if it is disabled, and none of a disabled service."""
        key = Key("agent", agent_id)
        powers = agent_powers(self.model(key)) if self.is_on(key) else []
        return [power for power in powers if self.is_on(Key("mcp_service", power.tool.service))]

    @cached_property
    def users(self) -> dict[Tool, list[str]]:
        """For each tool that can run, and each whole service, the sorted ids of the agents that have it."""
        found: dict[Tool, list[str]] = {}
        for agent in sorted(key.id for key in self.objects if key.kind == "agent"):
            for tool in {power.tool for power in self.powers(agent)}:
                found.setdefault(tool, []).append(agent)
        return found

    @cached_property
    def named_tools(self) -> set[Tool]:
        """The tools that are locked or that any agent selects, be they on or off, and the whole services."""
        agents = (self.model(key) for key in self.objects if key.kind == "agent")
        locked = {Tool(service, name) for service, tools in self.catalog.items() for name in tools}
        return locked | {power.tool for agent in agents for power in agent_powers(agent)}

    def agents_with(self, tool: Tool, *, first_page: bool) -> list[str]:
        """The agents that name the tool or, if it is on its service's first page, take the service whole."""
        whole = self.users.get(Tool(tool.service), ()) if first_page else ()
        return sorted({*self.users.get(tool, ()), *whole})

    def model_uses(self, agent_id: str) -> list[ModelUse]:
        """The agent's LLM routes with their providers, be the agent disabled or not.

        An agent names its route by id, so it needs no key, and no other route competes. A provider counts
        even while its managed model is off, so that policies hold once that is on. `candidates` is exact.
        """
        agent = self.model(Key("agent", agent_id))
        uses = []
        for name, path in _llm_routes(agent).items() if agent else ():
            if route := self.routing.routes.get(key := Key("llm_route", name)):
                uses.append(ModelUse(name, path, tuple(provider.id for provider in self.served(route))))
            else:
                uses.append(ModelUse(name, path, None if self.is_on(key) else ()))
        return uses

    def candidates(self, target: ModelTarget) -> list[Candidate]:
        """The candidates whose provider and managed model are on. A gateway skips the others."""
        return [
            each
            for each in target.candidates
            if self.is_on(Key("provider", each.provider_id)) and self.is_on(each.managed_model)
        ]

    def _route(self, key: Key) -> Route:
        value = self.model(key)
        targets = {
            Key(reference.target, name)
            for reference, _, name in key.spec.referenced(value)
            if reference.target != "managed_model"
        }
        needs_key = value.auth_policy.require_virtual_key
        return Route(key, RouteMatch.of(value), tuple(sorted(targets)), needs_key, not self.is_on(key))

    @cached_property
    def _routes_by_target(self) -> dict[Key, list[Route]]:
        found: dict[Key, list[Route]] = {}
        for route in filter(self.routing.wins_any, self.routing.routes.values()):
            for target in self.served(route):
                found.setdefault(target, []).append(route)
        return found

    @cached_property
    def _keys_by_route(self) -> dict[str | None, list[str]]:
        """The working keys by the routes that they name. Under None, those that allow every route."""
        found: dict[str | None, list[str]] = {}
        for key in sorted(key for key in self.objects if key.kind == "virtual_key"):
            if self.is_on(key) and (value := self.model(key)) and not has_passed(value.expires_at):
                names = value.allowed_route_ids
                for name in set(names) if names and not any(map(is_hidden, names)) else [None]:
                    found.setdefault(name, []).append(key.id)
        return found


def _llm_routes(agent: Agent) -> dict[str, KeyPath]:
    """The routes that the nodes call. For a `custom`, `acp` or `http` agent, every declared route too."""
    nodes = resolve_nodes(agent)
    found: dict[str, KeyPath] = {}
    for node in nodes:
        if node.may_call_model and node.model.llm_route_id:
            found.setdefault(node.model.llm_route_id, (*node.model_path, "llm_route_id"))
    if not nodes or nodes[0].in_custom:
        for index, name in enumerate(agent.routes.llm_route_ids):
            found.setdefault(name, ("routes", "llm_route_ids", index))
    return found
