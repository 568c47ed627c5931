"""Which running agents a series of writes would miss.

A gateway builds a builtin agent at its first turn, with a copy of its LLM routes and its tools' definitions,
and keeps that until the agent itself is written. An agent is *stale* from a write to such a route or service
until its own next write. To *refresh* it is to write it unchanged.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from agentcfg.data.trees import Wire, leaves, value_at
from agentcfg.errors import StoreError
from agentcfg.model.builtin import BUILTIN
from agentcfg.model.kinds import KINDS, Key, Kind
from agentcfg.model.switching import is_off
from agentcfg.rules.agents import is_addressable

_UNUSED_BY_AGENTS = {
    "llm_route": ("description", "match_policy", "auth_policy"),
    "mcp_service": ("name", "description", "audit"),
}
"""The kinds that an agent copies from, each with the fields that play no part in its turns."""
_NAMED_BY: dict[object, Kind] = {"llm_route_id": "llm_route", "mcp_service_id": "mcp_service"}


class NotRefreshedError(StoreError):
    """A running agent could not be written, so it may go on with what it was built from."""

    rule = "not-refreshed"

    def __init__(self, key: Key, why: str, hint: str | None, *, lasting: bool = False) -> None:
        message = f"could not refresh {key}, which may keep its earlier LLM routes and tools: {why}"
        super().__init__(message, hint=hint)
        self.key = key
        self.lasting = lasting
        """The gateway refused the agent's content, which only the agent's owner can mend."""


class StaleAgents:
    """Follows the writes to a gateway. A plan predicts its refreshes with it, and an apply makes them."""

    def __init__(self, wires: Mapping[Key, Wire], at_start: Iterable[Key] = ()) -> None:
        self._agents = {key: wire for key, wire in wires.items() if key.kind == "agent"}
        self.now: dict[Key, set[Key]] = {key: set() for key in at_start}
        """The stale agents, each with the objects whose writes it has missed."""
        self.ever = set(self.now)
        self.errors: list[NotRefreshedError] = []
        """An error for each agent that stayed stale when they were last refreshed."""

    @property
    def refused(self) -> list[Key]:
        """The agents whose refresh the gateway refused, so that it can't land later."""
        return [error.key for error in self.errors if error.lasting]

    @cached_property
    def _users(self) -> dict[Key, set[Key]]:
        users = defaultdict(set)
        for agent, wire in self._agents.items():
            for source in built_from(wire):
                users[source].add(agent)
        return users

    def users_of(self, key: Key) -> set[Key]:
        """The enabled agents that may hold a copy of the object."""
        return self._users[key] if key.kind in _UNUSED_BY_AGENTS else set()

    def note_write(self, key: Key, before: Wire | None, after: Wire | None, *, undone: bool = False) -> None:
        """Take in a write from `before` to `after`, or with `undone` the one that takes it back."""
        if key.kind == "agent":
            self._replace_agent(key, (before if undone else after) or {})
        elif key.kind in _UNUSED_BY_AGENTS and _is_missed(key.kind, before or {}, after or {}):
            for agent in filter(lambda user: is_addressable(user.id), self.users_of(key)):
                self.now.setdefault(agent, set()).add(key)
                self.ever.add(agent)

    def _replace_agent(self, agent: Key, wire: Wire) -> None:
        if "_users" in vars(self):
            for source in built_from(self._agents.get(agent, {})):
                self._users[source].discard(agent)
            for source in built_from(wire):
                self._users[source].add(agent)
        self._agents[agent] = wire
        self.now.pop(agent, None)


def needs_fresh_agents(key: Key, wire: Wire | None) -> bool:
    """Whether the write deletes what an old copy may still use, or is a deletion that can't be undone."""
    return wire is None and bool(key.spec.shared or key.spec.lost_on_delete)


def _is_missed(kind: Kind, before: Wire, after: Wire) -> bool:
    if kind == "mcp_service" and is_off(after):  # that acts at once
        return False
    names = (before.keys() | after.keys()).difference(_UNUSED_BY_AGENTS[kind])
    return any(before.get(name) != after.get(name) for name in names)


def built_from(agent: Wire) -> set[Key]:
    """What an enabled builtin agent is built from. A `custom` factory may use all that the agent lists."""
    builtin = None if is_off(agent) else value_at(agent, BUILTIN)
    if not builtin:
        return set()
    keys = {Key(_NAMED_BY[path[-1]], name) for path, name in leaves(builtin) if path[-1] in _NAMED_BY}
    if value_at(builtin, ("topology", "kind")) == "custom":
        listed = KINDS["agent"].referenced(agent)
        keys.update(Key(reference.target, name) for reference, _, name in listed)
    return keys
