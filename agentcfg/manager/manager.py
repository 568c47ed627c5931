"""Create, read, update and delete agents in a store, with a snapshot in memory."""

import builtins
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

from agentcfg.compose.project import declared_version
from agentcfg.data.scalars import trim
from agentcfg.data.trees import Wire
from agentcfg.errors import (
    AgentcfgError,
    AgentExistsError,
    AgentNotFoundError,
    InvalidAgentError,
    RefusedError,
    UsageError,
)
from agentcfg.ledger.target import open_target
from agentcfg.manager.checks import checked_agent, given_creation_time, refuse_conflicts, stored_value
from agentcfg.manager.snapshot import Listener, Publisher, Snapshot, Watch
from agentcfg.model.agent import Agent
from agentcfg.model.base import GatewayObject
from agentcfg.model.environment import Environment
from agentcfg.model.globs import matches
from agentcfg.model.kinds import KINDS, Key
from agentcfg.model.project import Settings
from agentcfg.model.route import AgentRoute
from agentcfg.model.versions import GatewayVersion
from agentcfg.store.dialect import in_dialect
from agentcfg.store.protocol import Existing, Stored, Write
from agentcfg.store.sql.database import ticks
from agentcfg.store.sql.store import SqlStore, format_time
from agentcfg.text import suggest

Loaded = tuple[Stored, GatewayObject]
Definition = Agent | Mapping[str, Any]
"""An agent as a model, or in the gateway's JSON form."""


class Contents:
    """A store's agents and agent routes, each as it is stored and as a model.

    A Manager keeps what it last read or wrote, so that one write need not go over every object.
    """

    def __init__(self, version: GatewayVersion, loaded: Mapping[Key, Loaded]) -> None:
        self.objects: dict[Key, Loaded] = {}
        self.agents: dict[Key, Agent] = {}
        self.routes: dict[Key, AgentRoute] = {}
        self.revision: str | None = None
        """The revision at which a database holds just this, if that is known."""
        self._version = version
        self._users: defaultdict[tuple[str, str], set[Key]] = defaultdict(set)
        for key, item in loaded.items():
            self.put(key, item)

    def put(self, key: Key, item: Loaded | None) -> None:
        """Add or replace an object. None removes an agent."""
        for target in self._targets(key, self.objects[key][0].wire if key in self.objects else None):
            self._users[target].discard(key)
        if item is None:
            self.objects.pop(key, None)
            self.agents.pop(key, None)
            return
        stored, value = self.objects[key] = item
        if isinstance(value, Agent):
            self.agents[key] = value
        elif isinstance(value, AgentRoute):
            self.routes[key] = value
        for target in self._targets(key, stored.wire):
            self._users[target].add(key)

    def around(self, key: Key, wire: Wire | None) -> Existing:
        """The objects that a write concerns: its own, those that need it, and those with the same claims."""
        targets = [(key.spec.id_space, key.id), *self._targets(key, wire)]
        keys = {key}.union(*(self._users.get(target, ()) for target in targets))
        return Existing({each: self.objects[each][0] for each in sorted(keys) if each in self.objects})

    def _targets(self, key: Key, wire: Wire | None) -> Iterator[tuple[str, str]]:
        """The id space and id of each object that this one needs, or claims for itself."""
        for reference, _, name in key.spec.referenced(wire):
            if reference.required or self._version.is_exclusive(reference):
                yield KINDS[reference.target].id_space, name


class Manager:
    """The agents of one store. Threads may share it: writes run one at a time, and the last one wins.

    `store` is a SQLite path, a `postgresql://` URL or a gateway's URL. `factories` names the custom
    topologies that the host has, and `gateway_version` the version that agents are checked for. Nothing is
    read, or created, until the first call that needs it.
    """

    def __init__(
        self,
        store: str | os.PathLike[str],
        *,
        factories: Iterable[str] = (),
        gateway_version: str | None = None,
    ) -> None:
        if not os.fspath(store):
            raise UsageError("the Manager needs a store", hint="give a file path or a URL")
        self._factories = frozenset([factories] if isinstance(factories, str) else factories)
        settings = Settings.model_validate({"store": os.fspath(store)})
        declared = declared_version(gateway_version, settings)
        environment = Environment(
            "default", "default", Path.cwd(), settings, self._factories, str, declared_version=declared
        )
        self._environment, self._version = environment, environment.gateway_version
        self._resources = ExitStack()
        self._target = self._resources.enter_context(open_target(environment))
        self._store = self._target.store
        self._publisher = Publisher()
        self._turn = threading.Lock()
        self._turn_holder: int | None = None
        self._published = Contents(self._version, {})

    def create(self, agent: Definition) -> Agent:
        """Store a new agent, and return it normalized. A `created_at` that it brings is kept."""
        data = _data(agent)
        value = checked_agent(data, self._factories, self._version)
        key, created = Key("agent", value.id), given_creation_time(data.get("created_at"))

        def allow(existing: Existing) -> None:
            if key in existing.objects:
                raise AgentExistsError(f"{key} already exists", hint="use update() to replace it")

        write = Write(key, "create", value.to_wire(), created_at=format_time(created) if created else None)
        return _agent(self._write(write, value, allow), key)

    def update(self, agent_id: str, agent: Definition) -> Agent:
        """Replace an agent whole. Its id and `created_at` stay, whatever the new definition says."""
        key = _key(agent_id)
        try:
            value = checked_agent({**_data(agent), "id": key.id}, self._factories, self._version)
        except InvalidAgentError:
            _find(self._store.read(), key)  # as on a gateway, an unknown id is the first fault
            raise
        write = Write(key, "update", value.to_wire())
        return _agent(self._write(write, value, lambda existing: _find(existing, key)), key)

    def delete(self, agent_id: str) -> None:
        """Delete an agent, unless an agent route leads to it or `protect` covers it. It need not exist."""
        key = _key(agent_id)

        def allow(existing: Existing) -> None:
            if key in existing.objects and matches(key, self._target.ledger.gates().globs):
                hint = "take it out of `protect`, and apply that"
                raise RefusedError(f"{key} is protected from deletion", hint=hint, rule="protected")

        self._write(Write(key, "delete", None), None, allow)

    def get(self, agent_id: str) -> Agent:
        """One agent, read from the store."""
        key = _key(agent_id)
        stored = self._store.read_one(key) if isinstance(self._store, SqlStore) else None
        value = self._value(stored or _find(self._store.read(), key))
        assert isinstance(value, Agent)
        return value

    def list(self) -> builtins.list[Agent]:
        """Every agent, read from the store and sorted by id."""
        values = (self._value(stored) for _, stored in sorted(self._store.read().objects.items()))
        return [value for value in values if isinstance(value, Agent)]

    def snapshot(self) -> Snapshot:
        """The agents in memory. Empty until the first refresh or write."""
        return self._publisher.current

    @property
    def generation(self) -> int:
        """The snapshot's generation."""
        return self.snapshot().generation

    def has_agent(self, agent_id: str) -> bool:
        """Whether the snapshot has this agent, disabled or not."""
        return self.snapshot().get(agent_id) is not None

    def resolve_agent_id(self, route_id: str) -> str | None:
        """The agent in the snapshot that owns this LLM or MCP route, if exactly one does."""
        return self.snapshot().resolve_agent_id(route_id)

    def add_listener(self, listener: Listener | None) -> Callable[[], None]:
        """Call `listener` for each later snapshot. Returns the function that removes it. None is ignored."""
        if listener is None:
            return lambda: None
        return self._publisher.add(listener)

    def refresh(self) -> Snapshot:
        """Read the store and publish what it holds. After a failure the old snapshot stays."""
        with self._one_at_a_time():
            return self._refresh()

    def recommit(self) -> Snapshot:
        """Publish the same agents again, without reading the store."""
        with self._one_at_a_time():
            return self._publish(self._published) if self.generation else self._refresh()

    def watch(
        self, interval: float = 1.0, *, on_error: Callable[[AgentcfgError], object] | None = None
    ) -> Watch:
        """Load the agents now, and from then on publish what other processes change.

        PostgreSQL tells of a change at once; any store is also asked every `interval` seconds. While the
        store can't be read, the last snapshot stays, and `on_error` or else the log is told once.
        """
        if not interval > 0:
            raise UsageError("the interval must be more than 0 seconds")
        self._catch_up()
        wakeups = ticks if self._store.gateway else self._target.ledger.database.wakeups
        return self._resources.enter_context(Watch(wakeups, self._catch_up, interval, on_error))

    def close(self) -> None:
        """Stop the watches and let go of connections."""
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    @contextmanager
    def _one_at_a_time(self) -> Iterator[None]:
        if self._turn_holder == threading.get_ident():
            raise UsageError(
                "a listener can't write, refresh or recommit", hint="do that from another thread"
            )
        with self._turn:
            self._turn_holder = threading.get_ident()
            try:
                yield
            finally:
                self._turn_holder = None

    def _write(self, write: Write, value: Agent | None, allow: Callable[[Existing], object]) -> Snapshot:
        with self._one_at_a_time():
            if not self.generation:
                self._refresh()
            with self._store.transaction():
                contents, revision = self._published, self._revision()
                # The error for an unknown id needs every id.
                is_known = write.action == "create" or write.key in contents.objects
                is_current = is_known and revision is not None and revision == contents.revision
                read = contents.around(write.key, write.wire) if is_current else self._store.read()
                existing = in_dialect(read, self._store, self._environment)
                allow(existing)
                old = existing.objects.get(write.key)
                if old and (reason := old.normalized().unwritable):
                    raise RefusedError(f"{write.key} can't be changed: {reason}", rule="unwritable")
                refuse_conflicts(existing, write.key, value, self._version)
                if not is_current:  # before the write, so that none lands which could not be published
                    contents = self._load(item for key, item in existing.objects.items() if key != write.key)
                written = self._store.write([write] if old or value else [], existing, lambda write: None)
                revision = self._revision()
            new = written.get(write.key)
            contents.put(write.key, (new, self._value(new)) if new else None)
            contents.revision = revision
            return self._publish(contents)

    def _revision(self) -> str | None:
        return self._store.revision() if isinstance(self._store, SqlStore) else None

    def _refresh(self) -> Snapshot:
        return self._publish(self._load(self._store.read().objects.values()))

    def _catch_up(self) -> None:
        with self._one_at_a_time():
            revision = self._revision()
            if revision is not None and revision == self._published.revision:
                return
            objects = self._store.read().objects
            versions = {key: stored.updated_at for key, (stored, _) in self._published.objects.items()}
            if not self.generation or versions != {key: stored.updated_at for key, stored in objects.items()}:
                self._publish(self._load(objects.values()))
            self._published.revision = revision

    def _value(self, stored: Stored) -> GatewayObject:
        known, value = self._published.objects.get(stored.key, (None, None))
        return value if value and known == stored else stored_value(stored, self._factories, self._version)

    def _load(self, objects: Iterable[Stored]) -> Contents:
        return Contents(self._version, {stored.key: (stored, self._value(stored)) for stored in objects})

    def _publish(self, contents: Contents) -> Snapshot:
        self._published = contents
        return self._publisher.publish(contents.agents.values(), contents.routes.values())


def _data(agent: Definition) -> Mapping[str, Any]:
    if isinstance(agent, Agent):
        # Not `to_wire`: `model_copy(update=...)` checks nothing, so a field may hold anything.
        return agent.model_dump(exclude_none=True, warnings=False)
    if not isinstance(agent, Mapping):
        raise TypeError(f"an agent is an Agent or a mapping, not a {type(agent).__name__}")
    return agent


def _key(agent_id: str) -> Key:
    if not trim(agent_id):
        raise AgentNotFoundError("the agent's id is empty")
    return Key("agent", trim(agent_id))


def _find(existing: Existing, key: Key) -> Stored:
    if key not in existing.objects:
        ids = [other.id for other in existing.objects if other.kind == "agent"]
        raise AgentNotFoundError(f"there is no {key}", hint=suggest(key.id, ids, "list() gives every agent"))
    return existing.objects[key]


def _agent(snapshot: Snapshot, key: Key) -> Agent:
    agent = snapshot.get(key.id)
    assert agent is not None
    return agent
