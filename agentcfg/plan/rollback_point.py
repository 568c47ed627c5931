"""Which point of the history a rollback goes back to, and how the project's objects were then."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple

from agentcfg.data.trees import Wire
from agentcfg.errors import RefusedError
from agentcfg.ledger.ledger import Ledger
from agentcfg.ledger.records import HistoryEntry
from agentcfg.ledger.state import State
from agentcfg.ledger.states import UNSEEN, ObjectState, Row, last_states, rows_of_entry, rows_since
from agentcfg.model.catalog import ToolCatalog
from agentcfg.model.kinds import Key
from agentcfg.plan.order.parking import is_stopgap
from agentcfg.text import quote

_RULE = "no-rollback-point"


class Point(NamedTuple):
    """A point of the history."""

    number: int
    """The last entry before the point."""
    takes_back: tuple[int, ...] = ()
    """If the point lies just before a change, that change's entries, the oldest first."""

    def __str__(self) -> str:
        return f"before entry {self.takes_back[0]}" if self.takes_back else f"after entry {self.number}"


@dataclass
class Past:
    """One project's objects at a point."""

    objects: dict[Key, ObjectState] = field(default_factory=dict)
    created: set[Key] = field(default_factory=set)
    """What was absent then, and the project has created since."""
    unknown: set[Key] = field(default_factory=set)
    """What may have changed since, and the ledger does not have as it was."""
    taken_over: set[Key] = field(default_factory=set)
    """Those of `objects` that were not the project's then. They stay its own."""
    given_up: set[Key] = field(default_factory=set)
    """What was the project's then, and no longer is."""
    later: list[str] = field(default_factory=list)
    """The project's changes since, in words, the newest first."""
    deleted: set[Key] = field(default_factory=set)
    """What the project has deleted since, whether or not it created it again."""
    unreached: dict[Key, Wire | None] = field(default_factory=dict)
    """What the applies since that were stopped had set out to write, unless it is `rewritten`."""
    rewritten: set[Key] = field(default_factory=set)
    """What the applies since that ran to their end have changed."""
    tools: ToolCatalog = field(default_factory=ToolCatalog)
    """The tools that the project had locked, also of services that others own."""


class History:
    """One project's entries, with the outcomes that the store shows for open ones."""

    def __init__(self, ledger: Ledger, state: State, project: str) -> None:
        self._ledger, self._state, self._project = ledger, state, project

    def _entries(self, number: int | None = None) -> Iterator[HistoryEntry]:
        recovered = {each.entry.number: each.entry for each in self._state.recovered}
        entries = self._ledger.history(self._state.last_number if number is None else number)
        return (recovered.get(each.number, each) for each in entries if each.project == self._project)

    def changes(self) -> Iterator[HistoryEntry]:
        """The applies and rollbacks that may have changed objects, the newest first."""
        return (entry for entry in self._entries() if _has_changed(entry) and not entry.repair)

    def after(self, number: int) -> Point:
        """The point after this entry."""
        entry = self._ledger.entry(number)
        if entry.project != self._project:
            message = f"entry {number} is of project {quote(entry.project)}, not of {quote(self._project)}"
            raise RefusedError(message, hint="`agentcfg history` shows each entry's project", rule=_RULE)
        _check_states(entry)
        return Point(number)

    def before_last_change(self, targets: tuple[str, ...]) -> Point:
        """The point before the last change, or that of a rollback which has not reached its point yet."""
        change: list[HistoryEntry] = []
        for entry in self.changes():
            if not change and entry.rolled_back_to is not None and _fell_short(entry, targets):
                return Point(entry.rolled_back_to, entry.takes_back)
            if change and not _finishes(change[0], entry):
                break
            _check_states(entry)
            change.insert(0, entry)
        if not change:
            message = f"the history has no apply of project {quote(self._project)} to roll back"
            raise RefusedError(message, hint="check --env and --ledger", rule=_RULE)
        first = change[0]
        if all(each.action == "create" for each in first.changes) and not any(
            each.outcome != "undone" for each in self._entries(first.number - 1)
        ):
            message = f"entry {first.number} is the project's first apply, so there is nothing to go back to"
            raise RefusedError(message, hint="`agentcfg disable` switches objects off", rule=_RULE)
        return Point(first.number - 1, tuple(entry.number for entry in change))

    def at(self, point: Point) -> Past:
        """The project's objects at the point."""
        past, creations = Past(), set[tuple[int, Key]]()
        for entry in takewhile(lambda each: each.number > point.number, self._entries()):
            self._note(entry, past)
            creations.update((entry.number, each.key) for each in entry.changes if each.action == "create")
        earlier, found = dict(last_states(self._ledger, point.number)), self._found(point)
        for each in self._state.recovered:
            earlier |= each.states if each.entry.number <= point.number else {}
        for key, now in sorted(self._state.last.items()):
            then = found.get(key) or earlier.get(key, UNSEEN)
            if self._project in then.tools:
                past.tools[key.id] = then.tools[self._project]
            if now.project != self._project:
                past.given_up |= {key} if then.project == self._project and then.exists else set()
            elif then.wire is not None:
                past.objects[key] = then
                past.taken_over |= {key} if earlier.get(key, UNSEEN).project != self._project else set()
            elif now.number > point.number:
                self._without_content(key, then, self._first_own_row(key, point), creations, past)
            elif key in self._state.drifted and (then.exists or key in self._state.existing.objects):
                past.unknown.add(key)
        for key, then in past.objects.items():
            if then.kept_off and then.wire:  # whether it stays off is for the ledger's present to say
                past.objects[key] = replace(then, wire=then.kept_off.enabled(key, then.wire))
        return past

    def _note(self, entry: HistoryEntry, past: Past) -> None:
        if _has_changed(entry):
            past.later.append(f"{entry.number} ({entry.command} by {entry.actor})")
            past.deleted.update(each.key for each in entry.changes if each.action == "delete")
            if entry.command == "apply" and entry.outcome == "applied":
                past.rewritten.update(entry.keys)
            elif entry.command == "apply":
                rows = rows_of_entry(self._ledger, entry.number)
                intended = {
                    key: state.wire
                    for key, stage, state in rows
                    if stage == "intended" and state.known and key not in past.rewritten
                }
                past.unreached = intended | past.unreached

    def _found(self, point: Point) -> dict[Key, ObjectState]:
        """What the change that is taken back met in the store, where someone else had changed or made it."""
        first: dict[Key, Row] = {}
        for number in point.takes_back:
            for row in rows_of_entry(self._ledger, number):
                if row.stage != "intended":
                    first.setdefault(row.key, row)
        return {key: row.state for key, row in first.items() if row.stage == "found"}

    def _first_own_row(self, key: Key, point: Point) -> Row:
        """The first by entry: a `disable` without the lock adds its rows before a running apply does."""
        rows = [row for row in rows_since(self._ledger, key, point.number) if row.stage != "intended"]
        rows.append(Row(key, "written", self._state.of(key)))
        own = (row for row in rows if row.state.project == self._project)
        return min(own, key=lambda row: row.state.number)

    def _without_content(
        self, key: Key, then: ObjectState, first: Row, creations: set[tuple[int, Key]], past: Past
    ) -> None:
        """Add to `past` an object that was absent at the point, or whose content the ledger lacked then."""
        since = first.state
        if then.project is not None and not then.known:
            if since.wire is not None and since.version == then.version != "":  # not written in between
                past.objects[key] = since
            elif not (since.version == then.version != "" and key not in self._state.drifted):
                past.unknown.add(key)
        elif since.wire is None or (since.number, key) in creations or is_stopgap(key):
            past.created |= {key} & self._state.records.keys()
        else:
            past.objects[key] = since
            past.taken_over.add(key)


def _has_changed(entry: HistoryEntry) -> bool:
    return bool(entry.changes) and entry.command in ("apply", "rollback") and entry.outcome != "undone"


def _fell_short(rollback: HistoryEntry, targets: tuple[str, ...]) -> bool:
    """Whether a rollback failed, or took back only other objects of a change than these `targets`."""
    return not rollback.complete if rollback.targets in ((), targets) else bool(rollback.takes_back)


def _finishes(later: HistoryEntry, earlier: HistoryEntry) -> bool:
    """Whether two entries are runs of one change."""
    if (later.command, later.rolled_back_to) != (earlier.command, earlier.rolled_back_to):
        return False
    return is_unfinished_apply(earlier) if later.command == "apply" else _fell_short(earlier, later.targets)


def is_unfinished_apply(entry: HistoryEntry) -> bool:
    """Whether it is an apply that stopped, and no later run has found all its work done."""
    return entry.command == "apply" and entry.outcome != "applied" and not entry.complete


def _check_states(entry: HistoryEntry) -> None:
    if not entry.has_states:
        message = f"the ledger does not have the objects of entry {entry.number}, so there is no way back"
        raise RefusedError(message, hint="check out the sources that you want, and apply them", rule=_RULE)
