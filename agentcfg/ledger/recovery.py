"""Finding out what came of a command that could not record its end, by comparing the store with its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from agentcfg.ledger.ledger import Ledger
from agentcfg.ledger.records import HistoryEntry, Outcome
from agentcfg.ledger.states import UNSEEN, KeptOff, ObjectState, add_states, rows_of_entry, state_as_of
from agentcfg.model.kinds import Key
from agentcfg.model.switching import OVERRIDES, is_off, switched_off
from agentcfg.store.protocol import Stored

Progress = Literal["untouched", "halfway", "written", "unknown"]


@dataclass(frozen=True)
class Intention:
    """The writes to one object that a command announced, and has not confirmed."""

    before: ObjectState | None
    """The object as the command met it. None if it was absent."""
    steps: list[ObjectState] = field(default_factory=list)


class OpenEntry(NamedTuple):
    """A command that is still running, or was stopped."""

    entry: HistoryEntry
    intentions: dict[Key, Intention]
    found: dict[Key, ObjectState]


class Recovered(NamedTuple):
    """An open entry with the outcome that the store shows, and the states that close it."""

    entry: HistoryEntry
    states: dict[Key, ObjectState]

    def close(self, ledger: Ledger) -> None:
        """Record both. Call it under the lock, which shows that the command has ended."""
        add_states(ledger, None, "written", self.states)
        for key, state in self.states.items():
            # A `disable` that overtook the command has a higher number, and may have met the earlier content.
            if (newest := state_as_of(ledger, key)) and newest.number > state.number:
                add_states(ledger, newest.number, "written", {key: state})
        ledger.save_entry(replace(self.entry, stale_agents={}))


def open_entries(ledger: Ledger) -> list[OpenEntry]:
    """The entries that are open, the oldest first."""
    return [_open_entry(ledger, entry) for entry in ledger.open_entries()]


def _open_entry(ledger: Ledger, entry: HistoryEntry) -> OpenEntry:
    found: dict[Key, ObjectState] = {}
    intentions: dict[Key, Intention] = {}
    for key, stage, state in rows_of_entry(ledger, entry.number):
        if stage != "intended":
            found[key] = state
            intentions.pop(key, None)
        else:
            if key not in intentions:
                intentions[key] = Intention(found.get(key) or state_as_of(ledger, key, entry.number - 1))
            intentions[key].steps.append(state)
    return OpenEntry(entry, intentions, found)


def recover(opened: OpenEntry, last: Mapping[Key, ObjectState], stored: Mapping[Key, Stored]) -> Recovered:
    """What the store shows of an open entry. `last` has the last written state of each object."""
    entry, progress, states = opened.entry, dict[Key, Progress](), {}
    for key in entry.keys:
        progress[key] = _without_intention(entry, stored.get(key), opened.found.get(key, UNSEEN))
    for key, intention in opened.intentions.items():
        old = last.get(key, UNSEEN)
        overtaken = old.number > entry.number
        progress[key], state = settle(key, intention, old, stored.get(key), overtaken=overtaken)
        # A `disable` may have recorded the same state, but the write belongs to this entry.
        if state != old or (overtaken and progress[key] == "written"):
            states[key] = replace(state, number=entry.number)
    for name, version in entry.stale_agents.items():  # a refresh moves only the version
        old, now = last.get(key := Key("agent", name), UNSEEN), stored.get(key)
        if not now or now.is_at(version) or key in states:
            continue
        if old.needs_version(version) and old.describes(now):
            states[key] = old.after_refresh(now)
    if entry.outcome == "unfinished":
        entry = replace(entry, outcome=_outcome(set(progress.values())))
    return Recovered(entry, states)


def _without_intention(entry: HistoryEntry, stored: Stored | None, found: ObjectState) -> Progress:
    """How far a command got with an object for which it announced no write.

    For an apply or a rollback that is a change in the ledger alone, such as of locked tools, which is made
    last. For a switch or a rotation it is an object that had drifted, or that has no owner.
    """
    if entry.command in ("apply", "rollback"):
        return "untouched"
    if entry.command == "rotate":
        return "halfway" if stored is None else "untouched" if stored.is_at(found.version) else "written"
    return "written" if not stored or is_off(stored.wire) == (entry.command == "disable") else "untouched"


def settle(
    key: Key, intention: Intention, last: ObjectState, stored: Stored | None, *, overtaken: bool = False
) -> tuple[Progress, ObjectState]:
    """How far the writes to one object got, and the object's state now.

    `overtaken` says that a `disable` has come since, which may have switched the object off.
    """
    before, steps = intention.before or replace(UNSEEN, known=True), intention.steps
    if overtaken:
        steps = [replace(step, kept_off=_kept_off_after(step, last.kept_off)) for step in steps]
    same_version = stored is None or stored.updated_at == before.version
    as_before = _describing(key, [before], stored, overtaken)
    if not (as_before and same_version) and (step := _describing(key, steps, stored, overtaken)):
        return "written" if step[0] == len(steps) - 1 else "halfway", step[1].at(stored)
    if as_before:  # if a write was undone, the version has moved
        return "untouched", last.at(stored) if last.version and last.version == before.version else last
    paths = last.secret_paths.union(*(step.secret_paths for step in steps))
    unknown = replace(steps[-1], wire=None, lacks=(), known=False, digest="", version="", secret_paths=paths)
    return "unknown", replace(unknown, kept_off=last.kept_off)


def _kept_off_after(step: ObjectState, kept_off: KeptOff | None) -> KeptOff | None:
    """The later `disable`, with this write as what `enable` goes back to. It may have met a parked object."""
    if not (kept_off and step.wire) or step.kept_off:
        return kept_off
    return kept_off._replace(off_anyway=is_off(step.wire), had_overrides=OVERRIDES in step.wire)


def _describing(
    key: Key, states: Sequence[ObjectState], stored: Stored | None, may_be_off: bool
) -> tuple[int, ObjectState] | None:
    """The last of the states that describes the stored object, and its index."""
    for index, state in reversed(list(enumerate(states))):
        off = [replace(state, wire=switched_off(key.kind, state.wire))] if may_be_off and state.wire else []
        if found := next((each for each in (state, *off) if each.describes(stored)), None):
            return index, found
    return None


def _outcome(found: set[Progress]) -> Outcome:
    """An entry's outcome. It is `unfinished` if that can't be told, as after someone edited an object."""
    if found <= {"written"}:
        return "applied"
    if found == {"untouched"}:
        return "undone"
    return "partial" if "halfway" in found or found >= {"written", "untouched"} else "unfinished"
