"""What every store does. A store reads and writes; planning is shared."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

from agentcfg.data.trees import Wire
from agentcfg.diagnostics import Diagnostic
from agentcfg.errors import StoreError
from agentcfg.model.base import GatewayObject
from agentcfg.model.kinds import AGENT_KINDS, KINDS, Action, Key, Kind
from agentcfg.model.reading import exact_object
from agentcfg.model.versions import DEFAULT_VERSION, GatewayVersion
from agentcfg.store.stale_agents import StaleAgents


@dataclass(frozen=True)
class Activity:
    """What an agent is doing on a gateway right now."""

    active_runs: int = 0
    pending_permissions: int = 0


@dataclass(frozen=True)
class Stored:
    """One object as a store holds it."""

    key: Key
    wire: Wire = field(repr=False)
    """The normalized content. Content that the model can't hold is as the store gave it."""
    created_at: str
    updated_at: str
    """Moves on every write, so it serves as the object's version. A gateway's managed models have none."""
    unwritable: str | None = None
    """Why the object may be neither overwritten nor deleted, such as being read-only or having new fields."""
    activity: Activity | None = None
    read_only: bool = False
    """Whether the object comes from a gateway's startup configuration. `unwritable` says so too."""
    view: Wire = field(default_factory=dict, repr=False, compare=False)
    """What a gateway adds when it shows the object, such as a virtual key's secret. Only `get` reads it."""

    @cached_property
    def value(self) -> GatewayObject | None:
        """The object as a model, if the model holds all of it. It is decoded at the first use."""
        return self._decoded()

    def _decoded(self) -> GatewayObject | None:
        return None if self.unwritable else exact_object(self.key.kind, self.wire)

    def is_at(self, version: str) -> bool:
        """Whether `updated_at` is still this version, so that nobody has written the object since."""
        return bool(version) and self.updated_at == version

    def normalized(self) -> "Stored":
        """The object as today's model writes it, or marked unwritable if the model can't hold it."""
        if value := self._decoded():  # `self.value` would stay in memory
            return replace(self, wire=value.to_wire())
        reason = self.unwritable or "it has fields or values that this agentcfg does not know"
        return replace(self, unwritable=reason)


@dataclass(frozen=True)
class Existing:
    """Everything that one read of a store found."""

    objects: Mapping[Key, Stored]
    inventory: Mapping[Kind, Mapping[str, Wire]] = field(default_factory=dict, repr=False)
    """On a gateway: what others can refer to, masked and by id, for each kind that could be listed."""
    notices: tuple[str, ...] = ()
    """What a plan should say about the store itself, such as an untested version."""
    version: GatewayVersion = DEFAULT_VERSION
    """A gateway's version, as far as it can be told."""
    unlisted: Mapping[Kind, str] = field(default_factory=dict)
    """The kinds that `inventory` lacks since their list is closed, each with the request and its answer."""
    blocked: frozenset[Key] = frozenset()
    """The objects that a gateway blocks after a write that failed half-way, until they are recovered."""

    def closed_notices(self) -> list[str]:
        """A note for each kind that a reading with `skip_closed` left out."""
        return [f"The {KINDS[kind].noun}s are left out: {answer}." for kind, answer in self.unlisted.items()]

    @property
    def wires(self) -> dict[Key, Wire]:
        """The content of each object."""
        return {key: stored.wire for key, stored in self.objects.items()}

    @property
    def known_wires(self) -> dict[Key, Wire]:
        """As `wires`, with the masked objects of the `inventory` that were not read whole."""
        listed = self.inventory.items()
        return {Key(kind, name): wire for kind, wires in listed for name, wire in wires.items()} | self.wires


@dataclass(frozen=True)
class Write:
    """One request to a store."""

    key: Key
    action: Action
    wire: Wire | None = field(repr=False)
    parks: bool = False
    """A temporary write that leaves the object disabled until its next one."""
    created_at: str | None = None
    """For a create: a time to keep in place of the present. A gateway ignores it."""


Guard = Callable[[Key, Wire | None], None]
"""A function that gets the key and content of each write just before it is sent, and may raise."""


class Store(Protocol):
    """A place where the objects live."""

    @property
    def identity(self) -> str:
        """A path relative to the project, or a URL without credentials. Safe to show."""

    @property
    def gateway(self) -> "Gateway | None":
        """The store as a gateway. None for a database, whose writes land together, and with the ledger's."""

    def read(self, kinds: frozenset[Kind] = AGENT_KINDS, *, skip_closed: bool = False) -> Existing:
        """The objects of these kinds. Creates nothing. A failure is a `StoreError`, never an empty result.

        With `skip_closed`, a list that a gateway refuses or lacks is named in `unlisted` instead.
        """

    def transaction(self) -> AbstractContextManager[object]:
        """Make the reads and writes inside it one unit, if the store is a database."""

    def write(
        self,
        writes: Sequence[Write],
        existing: Existing,
        on_write: Callable[[Write], None],
        *,
        guard: Guard = lambda key, wire: None,
        stale: StaleAgents | None = None,
    ) -> Mapping[Key, Stored]:
        """Carry out the writes in order, all or none, and return what now stands at each written key.

        A gateway's store calls `guard` just before each write, and each write that undoes one. A
        `ChangedError` from it stops that write. After any other `StoreError`, nothing more is written.
        It also refreshes the running agents that would miss a write, or its undo, and keeps `stale` up to
        date. One that the gateway refuses undoes the writes only if they would delete what it may still use.
        """

    def switch(self, stored: Stored, change: Callable[[Wire], Wire]) -> None:
        """Switch one object off or on, as `change` does to its content. Fields that we don't know stay."""


class Gateway(Protocol):
    """What only a gateway's store can do."""

    def refresh(self, stale: StaleAgents) -> None:
        """Write the stale agents unchanged. Those for which that fails stay stale."""

    def tool_names(self, service_id: str) -> frozenset[str] | None:
        """The names on the first page of an MCP service's tools, or None if it does not answer."""

    def provider_types(self) -> dict[str, bool] | None:
        """Whether each type of provider that it has is switched on. None if that can't be read."""

    def providers_with_credentials(self) -> set[str] | None:
        """The lower-case ids of the providers with an enabled credential besides their `api_key`, or None."""


class ChangedError(StoreError):
    """An object is not as it was last seen."""

    rule = "changed-meanwhile"


class WritesFailedError(StoreError):
    """A write failed or was interrupted. The diagnostics say what was done, undone and left."""

    rule = "apply-failed"

    def __init__(
        self,
        message: str,
        *,
        diagnostics: Iterable[Diagnostic],
        restored: Mapping[Key, Stored],
        left: Mapping[Key, Stored | None],
        unknown: frozenset[Key],
    ) -> None:
        super().__init__(message, diagnostics=diagnostics)
        self.restored = restored
        """Objects that have their old content again. Their new `updated_at` is no drift."""
        self.left = left
        """Objects that stay as this apply wrote them. None is a deletion."""
        self.unknown = unknown
        """Objects that may hold what this apply sent, now or later, or that someone has changed since."""
