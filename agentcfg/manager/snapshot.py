"""The agents in memory: how a new set of them is published, and the thread that keeps them current."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self, TypeVar

from agentcfg.errors import AgentcfgError
from agentcfg.model.agent import Agent
from agentcfg.model.route import AgentRoute

log = logging.getLogger("agentcfg")

SLOW_SECONDS = 5.0
"""A listener's stage that takes longer is logged. It is never cut short."""

_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The agents at one moment. Neither the snapshot nor its agents can be changed, so threads may share it.

    Sorting and indexing wait for their first use, since many snapshots are replaced unread.
    """

    generation: int = 0
    """How many times the Manager has published. It starts at 0, and is not stored."""
    _agents: Mapping[str, Agent] = field(default_factory=dict)
    _routes: tuple[AgentRoute, ...] = ()

    @cached_property
    def agents(self) -> tuple[Agent, ...]:
        """Sorted by id, disabled ones included."""
        return tuple(self._agents[name] for name in sorted(self._agents))

    @cached_property
    def agent_routes(self) -> tuple[AgentRoute, ...]:
        """Sorted by id."""
        return tuple(sorted(self._routes, key=lambda route: route.id))

    @cached_property
    def _owners(self) -> dict[str, str | None]:
        owners: dict[str, str | None] = {}
        for agent in self._agents.values():
            for route_id in set(agent.route_ids):
                owners[route_id] = None if route_id in owners else agent.id
        return owners

    def get(self, agent_id: str) -> Agent | None:
        """The agent with this id."""
        return self._agents.get(agent_id)

    def resolve_agent_id(self, route_id: str) -> str | None:
        """The agent that owns an LLM or MCP route. None if no agent claims it, or if two do."""
        return self._owners.get(route_id)

    def __iter__(self) -> Iterator[Agent]:
        return iter(self.agents)

    def __len__(self) -> int:
        return len(self._agents)

    def __contains__(self, agent: object) -> bool:
        return agent in (self._agents if isinstance(agent, str) else self._agents.values())

    def __repr__(self) -> str:
        return f"<Snapshot of generation {self.generation} with {len(self)} agents>"


Cleanup = Callable[[], object]
Commit = Callable[[], Cleanup | None]
Listener = Callable[[Snapshot], Commit | None]
"""Prepares for a new snapshot. It may return a commit function, which may return a cleanup function."""


class Publisher:
    """Holds the current snapshot. Its owner lets one `publish` run at a time."""

    def __init__(self) -> None:
        self._current = Snapshot()
        self._listeners: dict[object, Listener] = {}
        self._swap = threading.RLock()  # re-entrant, so that a commit function which reads can't deadlock

    @property
    def current(self) -> Snapshot:
        """The snapshot. Waits while commit functions run."""
        with self._swap:
            return self._current

    def add(self, listener: Listener) -> Callable[[], None]:
        """Register a listener, and return the function that removes it."""
        token = object()

        def remove() -> None:
            with self._swap:
                self._listeners.pop(token, None)

        with self._swap:
            self._listeners[token] = listener
        return remove

    def publish(self, agents: Iterable[Agent], routes: Iterable[AgentRoute]) -> Snapshot:
        """Prepare, swap and commit, then clean up, each in the order in which listeners were added."""
        with self._swap:
            new = Snapshot(self._current.generation + 1, {agent.id: agent for agent in agents}, tuple(routes))
            listeners = [*self._listeners.values()]
        commits = [_call("prepare", listener, new) for listener in listeners]
        with self._swap:
            self._current = new
            cleanups = [_call("commit", commit) for commit in commits if commit is not None]
        for cleanup in cleanups:
            if cleanup is not None:
                _call("cleanup", cleanup)
        return new


def _call(stage: str, function: Callable[..., _Result], *arguments: object) -> _Result | None:
    """Call one stage of a listener. A failure is only logged, since the store is written already."""
    started = time.monotonic()
    try:
        return function(*arguments)
    except Exception:
        log.exception("a listener failed in its %s stage", stage)
        return None
    finally:
        if (taken := time.monotonic() - started) > SLOW_SECONDS:
            log.warning("a listener took %.0f s in its %s stage", taken, stage)


class Watch:
    """A thread that keeps a Manager's snapshot current. Stop it, or use it as a context manager."""

    def __init__(
        self,
        wakeups: Callable[[threading.Event, float], Iterator[None]],
        catch_up: Callable[[], None],
        interval: float,
        on_error: Callable[[AgentcfgError], object] | None,
    ) -> None:
        self._wakeups = wakeups
        self._catch_up, self._interval, self._on_error = catch_up, interval, on_error
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="agentcfg-watch", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        told = None
        while not self._stop.is_set():
            try:
                for _ in self._wakeups(self._stop, self._interval):
                    self._catch_up()
                    told = None
            except AgentcfgError as error:
                if str(error) != told and not self._stop.is_set():
                    told = str(error)
                    self._report(error)
                self._stop.wait(self._interval)

    def _report(self, error: AgentcfgError) -> None:
        if self._on_error is None:
            log.warning("keeping the last snapshot: %s", error)
            return
        try:
            self._on_error(error)
        except Exception:
            log.exception("on_error failed")

    def stop(self) -> None:
        """End the thread, and wait for it."""
        self._stop.set()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.stop()
