"""The states that an apply or a rollback puts in the ledger."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from agentcfg.data.trees import Wire, format_path, leaves, map_leaves, value_at
from agentcfg.ledger.forms import fits, with_marks
from agentcfg.ledger.state import State
from agentcfg.ledger.states import ObjectState
from agentcfg.model.desired import DesiredObject
from agentcfg.model.kinds import Key
from agentcfg.model.switching import OVERRIDES, is_off
from agentcfg.plan.locked_tools import with_locked_tools
from agentcfg.plan.model import Recording
from agentcfg.plan.planner import Draft
from agentcfg.secrets.by_name import UNNAMED
from agentcfg.secrets.by_path import SecretPath, secret_values
from agentcfg.secrets.marks import MARK_START
from agentcfg.store.protocol import Write


def as_found(key: Key, state: State, item: DesiredObject | None = None) -> ObjectState:
    """The object as the store holds it. `item` is its desired form, which may name its secrets."""
    stored, paths = state.existing.objects.get(key), state.sensitive_paths(key, item)
    if stored is None:
        return state.of(key).holding(key, None, None, ())
    wire, last = stored.normalized().wire, state.last_applied(key)

    def name(path: tuple[str | int, ...], text: object) -> object:
        if value_at(last, path) in (None, UNNAMED) and item and value_at(item.wire, path) == text:
            return value_at(item.marked_wire, path)
        return value_at(last, path)

    marked = with_marks(wire, paths, map_leaves(wire, name), state.secrets)
    return state.of(key).holding(key, wire, marked, paths).at(stored)


class Recorder:
    """Works out the states for one draft.

    With `keeps_literals`, as in a rollback, a write leaves an object's literal sensitive values as they are.
    """

    def __init__(self, draft: Draft, *, keeps_literals: bool = False) -> None:
        self._keeps_literals = keeps_literals
        self._draft, self._scope, self._state = draft, draft.scope, draft.scope.state
        self._environment = draft.scope.desired.environment
        self._desired, self._stored = draft.scope.desired.objects, draft.scope.state.existing.objects
        self._written = {write.key: write.wire for write in draft.writes}

    @cached_property
    def in_step(self) -> set[Key]:
        """The objects that match their desired form once the plan is carried out, unchanged ones included."""
        changed = (change.key for change in self._draft.changes if change.action != "delete")
        return {*self._draft.unchanged, *changed} - self._draft.left_out

    def final_states(self) -> dict[Key, ObjectState]:
        """Each object that is in step, deleted or gone, as the plan leaves it."""
        state, draft = self._state, self._draft
        gone = state.records.keys() - self._stored.keys() - self._desired.keys() - draft.left_out
        gone = {key for key in gone if self._scope.our_record(key) and key.kind in state.kinds}
        gone |= {key for key, wire in self._written.items() if wire is None}
        states = {key: self._ours(state.of(key).holding(key, None, None, ())) for key in sorted(gone)}
        return states | {key: self._applied(key) for key in sorted(self.in_step)}

    def recording(self, final: Mapping[Key, ObjectState]) -> Recording:
        """What to record, given the state that each object is to end with."""
        writes, final = self._draft.writes, with_locked_tools(final, self._scope)
        met = sorted(self._written.keys() | self.in_step) if writes else ()
        return Recording(
            found={
                key: self._ours(as_found(key, self._state, self._desired.get(key)))
                for key in met
                if self._is_news(key)
            },
            intended=[(write.key, self._step(write, final[write.key])) for write in writes],
            after={
                key: state
                for key, state in final.items()
                if key not in self._written and state != self._state.of(key)
            },
        )

    def _ours(self, state: ObjectState) -> ObjectState:
        return replace(state, project=self._environment.project, environment=self._environment.name)

    def _may_own(self, key: Key) -> bool:
        return self._scope.options.adopt or not self._scope.other_owner(key) or self._scope.inherits(key)

    def _is_news(self, key: Key) -> bool:
        """Whether the store holds something else than what the ledger says this project last wrote."""
        if not (record := self._scope.our_record(key)):
            return key in self._stored and self._may_own(key)
        is_vague = not record.known or any(value_at(record.wire, path) == UNNAMED for path in record.lacks)
        return is_vague or key in self._state.drifted

    def _applied(self, key: Key) -> ObjectState:
        old, item, stored = self._state.of(key), self._desired[key], self._stored.get(key)
        if not self._may_own(key):
            return replace(old, secret_paths=old.secret_paths | item.secret_paths)
        new = old
        is_plain = old.wire is not None and not (old.secret_paths or item.secret_paths)
        if key in self._written or key in self._state.drifted or not is_plain:
            wire = self._written.get(key) or self._stored[key].normalized().wire
            paths, marked = self._secret_paths(key, wire), item.marked_wire
            marked = marked if fits(key, marked, wire) else with_marks(wire, paths, marked)
            new = old.holding(key, wire, marked, paths)
            if key not in self._written:
                new = new.at(stored)
            elif stored:
                new = replace(new, replaced=old.replaced | self._replaced(key, new, wire))
            new = replace(new, maybe_replaced=self._maybe_replaced(key))
        if old.kept_off:
            wire = self._scope.as_written.objects[key].wire
            kept_off = old.kept_off._replace(off_anyway=is_off(wire), had_overrides=OVERRIDES in wire)
            new = replace(new, kept_off=kept_off)
        return replace(
            self._ours(new), companion_of=item.companion_of.id if item.companion_of else "", file=item.file
        )

    def _secret_paths(self, key: Key, wire: Wire) -> frozenset[SecretPath]:
        """Where the desired object has a secret, and where the text of an earlier one still stands."""
        paths = self._desired[key].secret_paths
        if key not in self._stored or not self._state.of(key).secret_paths - paths:
            return paths
        before = self._stored[key].wire
        return paths.union(
            path
            for path in self._state.sensitive_paths(key, None)
            if any(old in new for old in _texts(before, path) for new in _texts(wire, path))
        )

    def _replaced(self, key: Key, new: ObjectState, wire: Wire) -> dict[str, int]:
        """The literal sensitive values that the write changes, and the texts in which only a secret does."""
        old, before = self._state.of(key), self._stored[key].wire
        if old.wire is None or key in self._state.drifted:
            old = as_found(key, self._state, self._desired[key])
        marked = leaves(old.wire) if old.secret_paths else ()
        alike = [
            path for path, text in marked if MARK_START in str(text) and text == value_at(new.wire, path)
        ]
        paths = (path for path in (*old.lacks, *alike) if value_at(before, path) != value_at(wire, path))
        return dict.fromkeys(map(format_path, paths), self._state.last_number + 1)

    def _maybe_replaced(self, key: Key) -> int:
        """The entry before which the object's literal sensitive values may have been others."""
        state, this_entry = self._state, self._state.last_number + 1
        if key in state.last and key not in self._stored:
            return this_entry  # it is created again, so its earlier values are gone
        if key not in state.drifted:
            return state.of(key).maybe_replaced
        # `replaced` says how a write differs from the object as found, so only earlier points are in doubt.
        return this_entry - 1 if key in self._written and not self._keeps_literals else this_entry

    def _step(self, write: Write, final: ObjectState) -> ObjectState:
        """The state after one write. A parked object has the secrets that it had before."""
        if not (write.parks and write.wire):
            return final
        key, old = write.key, self._state.of(write.key)
        paths = self._scope.sensitive_paths(key)
        marked = with_marks(write.wire, paths, self._state.last_applied(key))
        return self._ours(old.holding(key, write.wire, marked, paths))


def _texts(wire: Wire, path: SecretPath) -> Sequence[str]:
    return [value for value in secret_values(wire, path) if value and isinstance(value, str)]
