"""Where each value and comment stands in a file, and which values an ignore comment covers."""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from itertools import compress, count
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

from agentcfg.data.trees import KeyPath
from agentcfg.source.events import NextEvent, line_starts

_SHORT = 40
LONGEST_KEY = 100
# A row holds a node's start and end, the first row that is not inside it, and whether it is a mapping.
_START, _END, _AFTER, _MAPPING, _COLUMNS = 0, 2, 4, 5, 6
IGNORE_MARKER = "agentcfg:"

IGNORE_COMMENT = re.compile(r"(?:^|(?<=\s))#[^\n]*?agentcfg:\s*ignore\[([^\]]*)\]")
_COMMENT = re.compile(r"(?<!\w)#.*")
# A node's anchor and tag, and the header of a block of text, with the comments among them.
_BEFORE_CONTENT = re.compile(r"(?:[&!]\S*|\s|#.*)*+(?:[|>].*)?", re.ASCII)


class Positions:
    """One row for each node of a file, in the order written. A large bundle has millions."""

    def __init__(self, next_event: NextEvent) -> None:
        """Read the positions in a file that is known to parse."""
        self.texts: list[str | None] = []
        self._cells = array("I")
        self._aliases: dict[int, int] = {}
        self._starts: list[int] = []
        self._children: dict[int, list[int]] = {}
        texts, cells = self.texts, self._cells
        anchors: dict[str, int] = {}
        open_rows: list[int] = []
        end: Any = None
        for event in iter(next_event, None):
            kind, row = type(event), len(texts)
            if kind is ScalarEvent:
                texts.append(intern(event.value))
            elif kind is MappingStartEvent or kind is SequenceStartEvent:
                open_rows.append(row)
                texts.append(None)
            elif kind is AliasEvent:
                self._aliases[row] = anchors.get(event.anchor, 0)
                texts.append(None)
            else:
                if kind is MappingEndEvent or kind is SequenceEndEvent:
                    if event.start_mark.column != event.end_mark.column:  # a bracket; a block has no end mark
                        end = event.end_mark
                    cell = open_rows.pop() * _COLUMNS
                    cells[cell + _END], cells[cell + _END + 1], cells[cell + _AFTER] = (
                        end.line,
                        end.column,
                        row,
                    )
                elif kind is DocumentStartEvent:
                    self._starts.append(row)
                continue
            start, end = event.start_mark, event.end_mark
            cells.fromlist(
                [start.line, start.column, end.line, end.column, row + 1, kind is MappingStartEvent]
            )
            if event.anchor is not None and kind is not AliasEvent:
                anchors[event.anchor] = row

    @property
    def has_aliases(self) -> bool:
        """Whether some node stands in two places."""
        return bool(self._aliases)

    def point(self, row: int, column: int) -> tuple[int, int]:
        """The line and column of a node's start or end, as `column` says: `_START` or `_END`."""
        return self._cells[row * _COLUMNS + column], self._cells[row * _COLUMNS + column + 1]

    def is_mapping(self, row: int) -> bool:
        """Whether the node is a mapping."""
        return bool(self._cells[row * _COLUMNS + _MAPPING])

    def nodes(self) -> Iterator["SourceSpan"]:
        """Every node, in the order written."""
        return (SourceSpan(self, row) for row in range(len(self.texts)))

    def mappings(self) -> Iterator["SourceSpan"]:
        """Every mapping."""
        return (SourceSpan(self, row) for row in compress(count(), self._cells[_MAPPING::_COLUMNS]))

    def entries(self, is_wanted: Callable[[str], object]) -> Iterator[tuple["SourceSpan", "SourceSpan"]]:
        """The keys that are wanted, at any depth, with their values."""
        texts = self.texts
        names = {text for text in set(texts) if text and len(text) < LONGEST_KEY and is_wanted(text)}
        for mapping in self.mappings() if names else ():
            rows = self.children(mapping.row)
            for index in range(0, len(rows), 2):
                if texts[rows[index]] in names:
                    yield SourceSpan(self, rows[index]), SourceSpan(self, rows[index + 1])

    def root(self, document: int) -> "SourceSpan":
        """The top of a document, counting empty ones."""
        return SourceSpan(self, self._starts[document])

    def roots(self) -> list["SourceSpan"]:
        """The top of every document."""
        return [SourceSpan(self, row) for row in self._starts]

    def children(self, row: int) -> list[int]:
        """A list's items, or a mapping's keys and values in turn. An alias gives its anchor's row."""
        if row in self._children:
            return self._children[row]
        cells, rows, child = self._cells, [], row + 1
        end = cells[row * _COLUMNS + _AFTER]
        while child < end:
            rows.append(child)
            child = cells[child * _COLUMNS + _AFTER]
        if self._aliases:
            rows = [self._aliases.get(child, child) for child in rows]
        if len(rows) > _SHORT:
            self._children[row] = rows
        return rows


class SourceSpan(NamedTuple):
    """A node: a scalar, which has `text`, a list or a mapping."""

    table: Positions
    row: int

    @property
    def text(self) -> str | None:
        """A scalar's text."""
        return self.table.texts[self.row]

    @property
    def start(self) -> tuple[int, int]:
        """The node's line and column, counted from 0."""
        return self.table.point(self.row, _START)

    @property
    def end(self) -> tuple[int, int]:
        """The line and column just past the node. A block ends with its last item."""
        return self.table.point(self.row, _END)

    @property
    def is_mapping(self) -> bool:
        """Whether the node is a mapping."""
        return self.table.is_mapping(self.row)

    def items(self) -> list["SourceSpan"]:
        """A list's items. Any other node has none."""
        return (
            [] if self.is_mapping else [SourceSpan(self.table, row) for row in self.table.children(self.row)]
        )

    def pairs(self) -> list[tuple["SourceSpan", "SourceSpan"]]:
        """A mapping's keys and values, repeated keys included."""
        table = self.table
        rows = table.children(self.row) if table.is_mapping(self.row) else []
        return [
            (SourceSpan(table, key), SourceSpan(table, value))
            for key, value in zip(rows[::2], rows[1::2], strict=True)
        ]

    def child(self, part: str | int) -> "tuple[SourceSpan | None, SourceSpan] | None":
        """The key and value at one step of a path. A list item has no key."""
        table = self.table
        rows = table.children(self.row)
        if not table.is_mapping(self.row):
            return (
                (None, SourceSpan(table, rows[part])) if isinstance(part, int) and part < len(rows) else None
            )
        for index in range(len(rows) - 2, -1, -2):
            if table.texts[rows[index]] == part:
                return SourceSpan(table, rows[index]), SourceSpan(table, rows[index + 1])
        merged = (
            each for key, value in self.pairs() if key.text == "<<" for each in value.items() or [value]
        )
        return next(filter(None, (each.child(part) for each in merged)), None)

    def descend(self, path: KeyPath) -> "list[tuple[SourceSpan | None, SourceSpan]]":
        """This span and each step of the path below it, as far as the path exists."""
        steps: list[tuple[SourceSpan | None, SourceSpan]] = [(None, self)]
        for part in path:
            if not (step := steps[-1][1].child(part)):
                break
            steps.append(step)
        return steps

    def values(self) -> Iterator["SourceSpan"]:
        """This node and every value and item below it, once each."""
        table = self.table
        seen, pending = {self.row}, [self.row]
        while pending:
            row = pending.pop()
            yield SourceSpan(table, row)
            rows = table.children(row)
            below = set(rows[1::2] if table.is_mapping(row) else rows) - seen
            seen |= below
            pending += below


def bare_keys(mapping: SourceSpan, lines: list[str]) -> Iterator[SourceSpan]:
    """Keys without a colon, such as `c` in `{A: b,c}` and `A=b` in `{A=b}`. They were meant as values."""
    for key, value in mapping.pairs():
        line, column = key.end
        if value.text == "" and not lines[line][column : column + LONGEST_KEY].lstrip().startswith(":"):
            yield key


class Ignores(NamedTuple):
    """The rules named in one file's comments, by the line that each comment speaks of."""

    beside: dict[int, set[str]]
    above: dict[int, set[str]]

    def cover(self, rule: str, root: SourceSpan, path: KeyPath) -> bool:
        """A comment covers the key on or below its line, and all under it. At the top, the whole document."""
        steps = root.descend(path)
        lines = {(key or value).start[0] for key, value in steps[1:]} | {steps[-1][1].start[0]}
        return any(rule in self.beside.get(line, ()) for line in lines) or any(
            rule in self.above.get(line, ()) for line in (*lines, root.start[0])
        )


def content_offsets(text: str, spans: Iterable[SourceSpan]) -> Iterator[tuple[int, int]]:
    """Where each node starts and ends in the text, without its anchor, its tag and a `|` header."""
    starts = line_starts(text)
    for span in spans:
        start, end = (starts[line] + column for line, column in (span.start, span.end))
        before = _BEFORE_CONTENT.match(text, start, end)
        yield before.end() if before else start, end


def find_comments(text: str, positions: Positions) -> dict[int, str]:
    """Each comment from its `#` on, by line. Text in a prompt that only looks like one does not count."""
    rows = (row for row, value in enumerate(positions.texts) if value and "#" in value)
    pieces, done = [], 0
    for start, end in content_offsets(text, (SourceSpan(positions, row) for row in rows)):
        pieces += [text[done:start], text[start:end].replace("#", "_")]
        done = end
    lines = enumerate("".join([*pieces, text[done:]]).split("\n"))
    return {number: found[0] for number, line in lines if "#" in line and (found := _COMMENT.search(line))}


def comment_text(comment: str) -> str:
    """A comment without its `#` and the spaces after that, which are a commented-out line's indentation."""
    return comment[1:].strip(" \t")


def find_ignores(lines: list[str], comments: dict[int, str]) -> Ignores:
    """The rules that a file's comments name."""
    beside: dict[int, set[str]] = {}
    above: dict[int, set[str]] = {}
    waiting: set[str] = set()
    for number, line in enumerate(lines):
        comment = number in comments and IGNORE_COMMENT.search(comments[number])
        rules = {rule.strip() for rule in comment[1].split(",")} if comment else set()
        if line.lstrip().startswith(("#", "---")) or not line.strip():
            waiting |= rules
        elif rules or waiting:
            beside[number], above[number], waiting = rules, waiting, set()
    return Ignores(beside, above)
