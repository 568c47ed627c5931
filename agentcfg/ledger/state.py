"""One reading of a store together with its ledger."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from agentcfg.data.hashes import digest
from agentcfg.data.trees import Wire
from agentcfg.ledger.ledger import Ledger
from agentcfg.ledger.object_rows import Definers, Disabled, read_rows
from agentcfg.ledger.records import Gates, HistoryEntry, Record
from agentcfg.ledger.snapshots import ObjectSnapshot, snapshots_beside
from agentcfg.ledger.target import Target
from agentcfg.model.desired import Desired, DesiredObject
from agentcfg.model.environment import Environment
from agentcfg.model.kinds import ALL_KINDS, Key, Kind
from agentcfg.secrets.by_path import SecretPath, in_any_item, widen
from agentcfg.store.dialect import in_dialect
from agentcfg.store.protocol import Existing


@dataclass(frozen=True)
class State:
    """All that a plan rests on, apart from the sources."""

    existing: Existing
    records: Mapping[Key, Record]
    gates: Gates
    kinds: frozenset[Kind] = ALL_KINDS
    """The kinds that were read whole."""
    snapshots: Mapping[Key, ObjectSnapshot] = field(default_factory=dict)
    """Each object as the last apply left it. They are read only for a plan."""
    disabled: Mapping[Key, Disabled] = field(default_factory=dict)
    definers: Mapping[Key, Definers] = field(default_factory=dict)
    history: tuple[HistoryEntry, ...] = field(default=(), kw_only=True)
    """The environment's entries that were not undone, the newest first. Read only for a plan of sources."""
    gated_spelling: str | None = field(default=None, kw_only=True)
    """Another spelling of the gateway's URL, under which the ledger keeps its gates."""

    def last_applied(self, key: Key) -> Wire | None:
        """An owned object as the last apply left it, with secrets as their names, if that is known."""
        snapshot = self.snapshots.get(key)
        return snapshot.wire if snapshot and snapshot.certain and key in self.records else None

    def version(self, key: Key) -> str | None:
        """The object's `updated_at`, if it exists. Without a timestamp, a digest of its masked content."""
        stored = self.existing.objects.get(key)
        return (stored.updated_at or digest(self.masked(key))) if stored else None

    def sensitive_paths(self, key: Key, desired: DesiredObject | None) -> frozenset[SecretPath]:
        """Where a secret goes into the object now, or may have been left by an earlier apply."""
        present = desired.secret_paths if desired else frozenset()
        record, stored = self.records.get(key), self.existing.objects.get(key)
        # With no record, the sources are the best guess at what was applied from somewhere else.
        earlier = record.secret_paths if record else present
        if stored is None:
            return present | earlier
        # Whoever edited the object since may have given a list item's name to another item.
        edited = record is not None and record.version != stored.updated_at
        return (
            present
            | earlier
            | (frozenset(map(in_any_item, earlier)) if edited else widen(earlier, stored.wire))
        )

    def masked(self, key: Key, desired: DesiredObject | None = None) -> Wire:
        """A stored object, safe to show."""
        return key.spec.mask(self.existing.objects[key].wire, self.sensitive_paths(key, desired))


def read_state(
    target: Target, kinds: frozenset[Kind], project: str | None = None, *, skip_closed: bool = False
) -> State:
    """The ledger, and the store's objects of these kinds and of those that the project owns.

    They are read at one instant if they share a database. Nothing is created.
    """
    store, ledger = target.store, target.ledger
    with ledger.database.reading() if store.holds_ledger else nullcontext():
        records = ledger.records()
        owned = {key.kind for key, record in records.items() if record.project == project}
        existing = store.read(kinds | owned, skip_closed=skip_closed)
        return State(existing, records, ledger.gates(), (kinds | owned).difference(existing.unlisted))


def read_state_for(target: Target, desired: Desired) -> State:
    """The state that a plan for these sources rests on. A SQL store gives every kind at no cost."""
    kinds = ALL_KINDS if target.store.holds_ledger else desired.as_written.kinds_in_use
    with target.ledger.database.reading() if target.store.holds_ledger else nullcontext():
        state = read_state(target, kinds, desired.environment.project)
        state = replace(
            state,
            snapshots=snapshots_beside(target.ledger, state.existing.wires),
            disabled=read_rows(target.ledger, Disabled),
            definers=read_rows(target.ledger, Definers),
            gated_spelling=target.ledger.gated_spelling(),
        )
        if desired.from_sources:
            state = replace(state, history=environment_history(target.ledger, desired.environment))
    return replace(state, existing=in_dialect(state.existing, target.store, desired.environment))


def environment_history(ledger: Ledger, environment: Environment) -> tuple[HistoryEntry, ...]:
    """The environment's entries that were not undone, the newest first."""
    ours = (environment.project, environment.name)
    lasting = (entry for entry in ledger.history() if entry.outcome != "undone")
    return tuple(entry for entry in lasting if (entry.project, entry.environment) == ours)
