"""Where each value stands in a file. A table of numbers holds that; a `Span` is a view of one row."""

from array import array
from collections.abc import Iterator
from sys import intern
from typing import Any, NamedTuple

from ruamel.yaml.events import (
    AliasEvent,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
)

from agentcfg.diagnostics import KeyPath
from agentcfg.source.events import NextEvent

_SHORT = 40


class Positions:
    """One row for each node of a file, in the order written. A large bundle has millions."""

    def __init__(self) -> None:
        self.marks = array("I")
        """Four a row: the line and column of its start and of its end."""
        self.texts: list[str | None] = []
        self.mappings: set[int] = set()
        self._after: dict[int, int] = {}  # for a container, the first row that is not inside it
        self._aliases: dict[int, int] = {}
        self._starts: list[int] = []
        self._children: dict[int, list[int]] = {}

    @classmethod
    def read(cls, next_event: NextEvent) -> "Positions":
        """The positions in a file that is known to be sound."""
        positions = cls()
        for _ in positions.record(next_event):
            pass
        return positions

    def record(self, next_event: NextEvent) -> Iterator[Any]:
        """Note each event's place, and pass the event on."""
        texts, note = self.texts, self.marks.extend
        anchors: dict[str, int] = {}
        open_rows: list[int] = []
        for event in iter(next_event, None):
            kind = type(event)
            if kind is ScalarEvent:
                texts.append(intern(event.value) if len(event.value) < _SHORT else event.value)
            elif kind is MappingStartEvent or kind is SequenceStartEvent:
                if kind is MappingStartEvent:
                    self.mappings.add(len(texts))
                open_rows.append(len(texts))
                texts.append(None)
            elif kind is AliasEvent:
                self._aliases[len(texts)] = anchors.get(event.anchor, 0)
                texts.append(None)
            else:
                if kind is MappingEndEvent or kind is SequenceEndEvent:
                    self._after[open_rows.pop()] = len(texts)
                elif kind is DocumentStartEvent:
                    self._starts.append(len(texts))
                yield event
                continue
            start, end = event.start_mark, event.end_mark
            note((start.line, start.column, end.line, end.column))
            if event.anchor is not None and kind is not AliasEvent:
                anchors[event.anchor] = len(texts) - 1
            yield event

    def root(self, document: int) -> "Span":
        """The top of a document, counting empty ones."""
        return Span(self, self._starts[document])

    def roots(self) -> list["Span"]:
        """The top of every document."""
        return [Span(self, row) for row in self._starts]

    def children(self, row: int) -> list[int]:
        """A list's items, or a mapping's keys and values in turn. An alias gives its anchor's row."""
        if row in self._children:
            return self._children[row]
        rows, child, end = [], row + 1, self._after.get(row, 0)
        while child < end:
            rows.append(self._aliases.get(child, child))
            child = self._after.get(child, child + 1)
        if len(rows) > _SHORT:
            self._children[row] = rows
        return rows


class Span(NamedTuple):
    """A node: a scalar, which has `text`, a list or a mapping."""

    table: Positions
    row: int

    @property
    def text(self) -> str | None:
        """A scalar's text."""
        return self.table.texts[self.row]

    @property
    def start(self) -> tuple[int, int]:
        """Its line and column, counted from 0."""
        return self.table.marks[4 * self.row], self.table.marks[4 * self.row + 1]

    @property
    def end(self) -> tuple[int, int]:
        """The line and column just past a scalar."""
        return self.table.marks[4 * self.row + 2], self.table.marks[4 * self.row + 3]

    def pairs(self) -> list[tuple["Span", "Span"]]:
        """A mapping's keys and values, repeated keys included."""
        table = self.table
        rows = table.children(self.row) if self.row in table.mappings else []
        return [
            (Span(table, key), Span(table, value)) for key, value in zip(rows[::2], rows[1::2], strict=True)
        ]

    def child(self, part: str | int) -> "tuple[Span | None, Span] | None":
        """The key and value at one step of a path. A list item has no key."""
        table = self.table
        rows = table.children(self.row)
        if self.row not in table.mappings:
            return (None, Span(table, rows[part])) if isinstance(part, int) and part < len(rows) else None
        for index in range(len(rows) - 2, -1, -2):
            if table.texts[rows[index]] == part:
                return Span(table, rows[index]), Span(table, rows[index + 1])
        return next(filter(None, (merged.child(part) for merged in self._merged())), None)

    def _merged(self) -> Iterator["Span"]:
        """The mappings that `<<` brings in."""
        table = self.table
        for key, value in self.pairs():
            if key.text == "<<":
                rows = [value.row] if value.row in table.mappings else table.children(value.row)
                yield from (Span(table, row) for row in rows)

    def descend(self, path: KeyPath) -> "list[tuple[Span | None, Span]]":
        """This span and each step of the path below it, as far as the path exists."""
        steps: list[tuple[Span | None, Span]] = [(None, self)]
        for part in path:
            if not (step := steps[-1][1].child(part)):
                break
            steps.append(step)
        return steps

    def scalars(self) -> Iterator["Span"]:
        """Every scalar value at or below this span, once each."""
        table = self.table
        seen, pending = {self.row}, [self.row]
        while pending:
            row = pending.pop()
            if table.texts[row] is not None:
                yield Span(table, row)
            rows = table.children(row)
            below = set(rows[1::2] if row in table.mappings else rows) - seen
            seen |= below
            pending += below
