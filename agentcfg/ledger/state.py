"""One reading of a store together with its ledger."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from agentcfg.data.hashes import digest
from agentcfg.data.trees import Wire
from agentcfg.diff.fields import identical
from agentcfg.ledger.forms import paths_holding
from agentcfg.ledger.records import Gates
from agentcfg.ledger.recovery import OpenEntry, Recovered, open_entries, recover
from agentcfg.ledger.states import UNSEEN, KeptOff, ObjectState, last_sequence, last_states
from agentcfg.ledger.target import Target
from agentcfg.model.catalog import ToolCatalog
from agentcfg.model.desired import DesiredObject
from agentcfg.model.environment import Environment
from agentcfg.model.kinds import ALL_KINDS, Key, Kind
from agentcfg.model.switching import is_off
from agentcfg.secrets.by_path import SecretPath, in_any_item, widen
from agentcfg.store.dialect import in_dialect
from agentcfg.store.protocol import Existing, Store
from agentcfg.store.stale_agents import built_from

Needs = Callable[[Mapping[Key, ObjectState]], frozenset[Kind]]
"""Gives the kinds to ask a gateway for, from what the ledger says of each object."""


@dataclass(frozen=True)
class State:
    """All that a plan rests on, apart from its request."""

    existing: Existing
    kinds: frozenset[Kind]
    """The kinds that were read whole."""
    last: Mapping[Key, ObjectState] = field(default_factory=dict)
    """The last state of each object that the ledger has a row for, with open entries taken into account."""
    drifted: frozenset[Key] = frozenset()
    """The objects of `records` that someone has changed or deleted in the store."""
    gates: Gates = field(default_factory=Gates)
    gated_spelling: str | None = None
    """Another spelling of the gateway's URL, under which the ledger keeps its gates."""
    last_number: int = 0
    """The number of the newest history entry."""
    last_sequence: int = 0
    open: tuple[OpenEntry, ...] = ()
    recovered: tuple[Recovered, ...] = ()
    """What the store shows of each open entry. The next command that takes the lock records that."""
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False, kw_only=True)
    """The values of the project's secrets, by name, for masking."""

    @cached_property
    def records(self) -> dict[Key, ObjectState]:
        """The states of the objects that a project has applied, and has not deleted."""
        return {key: each for key, each in self.last.items() if each.project is not None and each.exists}

    @cached_property
    def kept_off(self) -> dict[Key, KeptOff]:
        """The objects that `disable` keeps off, whether or not they exist."""
        return {key: each.kept_off for key, each in self.last.items() if each.kept_off}

    @property
    def was_interrupted(self) -> bool:
        """Whether an entry is open because its end is not known, and not only for a missing refresh."""
        return any(each.intentions or each.entry.outcome == "unfinished" for each in self.open)

    def left_stale(self, using: Iterable[Key] | None = None) -> set[Key]:
        """The enabled agents that open entries may not have refreshed: all, or the users of some objects."""
        keys = {Key("agent", name) for each in self.open for name in each.entry.stale_agents}
        wires = {key: self.existing.objects[key].wire for key in keys if key in self.existing.objects}
        if using is None:
            return {key for key, wire in wires.items() if not is_off(wire)}
        used = set(using)
        return {key for key, wire in wires.items() if built_from(wire) & used}

    def in_dialect(self, store: Store, environment: Environment) -> Self:
        """The state with the store's objects as a project that declares this environment sees them."""
        return replace(self, existing=in_dialect(self.existing, store, environment))

    def of(self, key: Key) -> ObjectState:
        """The last state of any object."""
        return self.last.get(key, UNSEEN)

    def catalog(self, project: str) -> ToolCatalog:
        """The locked tools as the project last applied them."""
        return ToolCatalog({key.id: s.tools[project] for key, s in self.last.items() if project in s.tools})

    def owners_catalog(self) -> ToolCatalog:
        """The locked tools as each service's owner last applied them."""
        states = self.last.items()
        return ToolCatalog({key.id: s.tools[s.project] for key, s in states if s.project in s.tools})

    def last_applied(self, key: Key) -> Wire | None:
        """An owned object's named form as the last write left it, if that is known."""
        return self.records[key].wire if key in self.records else None

    def version(self, key: Key) -> str | None:
        """The object's `updated_at`, if it exists. Without a timestamp, a digest of its masked content."""
        stored = self.existing.objects.get(key)
        return (stored.updated_at or digest(self.masked(key))) if stored else None

    def content_version(self, key: Key) -> str | None:
        """As `version`, but a refresh does not move it, unless the object has drifted or has no record."""
        is_recorded = key in self.records and key in self.existing.objects and key not in self.drifted
        return (is_recorded and self.records[key].content_version) or self.version(key)

    def sensitive_paths(self, key: Key, desired: DesiredObject | None) -> frozenset[SecretPath]:
        """Where a secret goes into the object now, may have been left by an earlier apply, or is found."""
        present = desired.secret_paths if desired else frozenset()
        record, stored = self.records.get(key), self.existing.objects.get(key)
        # With no record, the sources are the best guess at what was applied from somewhere else.
        earlier = record.secret_paths if record else present
        if stored is None:
            return present | earlier
        # Whoever edited the object since may have given a list item's name to another item.
        moved = frozenset(map(in_any_item, earlier)) if key in self.drifted else widen(earlier, stored.wire)
        return present | earlier | moved | paths_holding(stored.wire, self.secrets)

    def masked(self, key: Key, desired: DesiredObject | None = None) -> Wire:
        """A stored object, safe to show."""
        return key.spec.mask(self.existing.objects[key].wire, self.sensitive_paths(key, desired))


def read_state(target: Target, needs: Needs, *, skip_closed: bool = False) -> State:
    """The ledger, and the store's objects. Nothing is created.

    A database is read whole, at one instant. A gateway is asked for the kinds that are needed, and
    `skip_closed` leaves out a list that its proxy closes.
    """
    store, ledger = target.store, target.ledger
    with nullcontext() if store.gateway else ledger.database.reading():
        with ledger.database.reading():
            last, opened = dict(last_states(ledger)), tuple(open_entries(ledger))
            gates, spelling = ledger.gates(), ledger.gated_spelling()
            number, sequence = ledger.last_number(), last_sequence(ledger)
        kinds = needs(last) if store.gateway else ALL_KINDS
        kinds |= {key.kind for each in opened for key in (*each.intentions, *each.entry.keys)}
        existing = store.read(kinds, skip_closed=skip_closed)
    stored, kinds, recovered = existing.objects, kinds.difference(existing.unlisted), []
    for each in opened:
        recovered.append(recover(each, last, stored))
        last |= recovered[-1].states
    drifted = set()
    for key, state in last.items():
        if state.wire and key in stored and identical(state.wire, stored[key].wire):
            state = last[key] = replace(state, wire=stored[key].wire)  # one copy is enough
        if state.project is not None and state.exists and key.kind in kinds:
            drifted |= {key} if state.has_drifted(stored.get(key)) else set()
    return State(
        existing,
        kinds,
        last,
        frozenset(drifted),
        gates,
        spelling,
        number,
        sequence,
        opened,
        tuple(recovered),
        secrets=target.secrets,
    )
