"""What the word at a place in a buffer stands for, even if the buffer does not parse.

The word is replaced by a marker, and the line is completed until the reader takes the document. The key path
of the marker then gives the field, and the index's own table says what kind of name belongs there.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from agentcfg.data.trees import KeyPath, children, value_at
from agentcfg.diagnostics import Point
from agentcfg.model.documents import KIND_NAMES, PROJECT, document_kind
from agentcfg.model.names import Symbol, mentions
from agentcfg.model.project import PROJECT_FILE
from agentcfg.schema.fields import Field, document_field
from agentcfg.source.reader import read_text

_MARKER = "agentcfgCursor/here"
"""It has a slash, so that it also passes for a tool's full name."""
_WORD = re.compile(r"[\w./*@$+-]*")
_VAR_START = re.compile(r"(?<!\$)\$\{(\w*)$")
_OPENER = re.compile(r"""(?<![\w'"])(?:"(?:[^"\\]|\\.)*"|'[^']*'|["'])|[\[\]{}]""")
_CLOSERS = {"[": "]", "{": "}", '"': '"', "'": "'"}
_AWAITS_ITEM = re.compile(r"^[^#]*[\[,] *(?: #.*)?$")
_SIMPLE_LINE = re.compile(r"([ -]*)[\w$.-]+:(?: +[\w./|>-]+)? *(?: #.*)?")


class Cursor(NamedTuple):
    """A word, which may be empty, with the columns of its start and its end."""

    word: str
    start: int
    end: int
    scope: Symbol | None = None
    """The kind of name that belongs here, and the start of the name that is not written, as in `docs/`."""
    field: Field | None = None
    """The field whose value this is or, if it is a key, the field that holds it."""
    path: KeyPath = ()
    """The path of that value, or of the mapping that has the key."""
    keys: frozenset[str] | None = None
    """For a key, the other keys of its mapping."""


def cursor_at(lines: list[str], point: Point, file_name: str) -> Cursor | None:
    """None in a comment, within a longer text, and where no document can be made out."""
    number, column = point
    line, is_json = lines[number], file_name.lower().endswith(".json")
    if var := _VAR_START.search(line, 0, column):
        word = re.split(r"\W", line[var.start(1) :])[0]
        return Cursor(word, var.start(1), var.start(1) + len(word), Symbol("var", ""))
    start, end = column - _word_length(line[:column][::-1]), column + _word_length(line[column:])
    first = next((row + 1 for row in range(number - 1, -1, -1) if lines[row].startswith("---")), 0)
    last = next((row for row in range(number + 1, len(lines)) if lines[row].startswith("---")), len(lines))
    for attempt in _attempts(
        lines[first:number], line[:start], line[end:], lines[number + 1 : last], is_json
    ):
        for document in read_text("\n".join(attempt), "buffer.yaml").documents:
            if not (path := next(_marked(document.data, ()), None)):
                return None
            kind = PROJECT if file_name == PROJECT_FILE else document_kind(document.data)
            return _describe(Cursor(line[start:end], start, end), kind, document.data, path)
    return None


def _word_length(text: str) -> int:
    return found.end() if (found := _WORD.match(text)) else 0


def _attempts(above: list[str], head: str, tail: str, below: list[str], is_json: bool) -> Iterator[list[str]]:
    """The document with the marker: whole, then without what follows, then with only the keys above it."""
    marked = head + _MARKER
    in_brackets = _AWAITS_ITEM.search(next(filter(str.strip, reversed(above)), ""))
    closed = marked + (_closers(head) if head.strip() or in_brackets else ":")
    yield [*above, marked + tail if tail.strip() else closed, *below]
    yield [*above, f"{marked}:{tail}", *below]
    yield [*above, marked + _closers("\n".join([*above, head])) if is_json else closed]
    outline, depth = [closed], len(head) - len(head.lstrip(" -"))
    for line in reversed(above):
        if (simple := _SIMPLE_LINE.fullmatch(line)) and len(simple[1]) <= depth:
            outline, depth = [line, *outline], len(simple[1])
    yield outline


def _closers(text: str) -> str:
    """What closes the brackets and the quote that are open at the end of the text."""
    waiting: list[str] = []
    for token in _OPENER.findall(text):
        if token in _CLOSERS:
            waiting.append(_CLOSERS[token])
        elif waiting[-1:] == [token]:
            waiting.pop()
    return "".join(reversed(waiting))


def _marked(value: Any, path: KeyPath) -> Iterator[KeyPath]:
    for step, item in children(value):
        if _MARKER in (step, item):
            yield (*path, step)
        yield from _marked(item, (*path, step))


def _describe(cursor: Cursor, kind: str, data: Any, path: KeyPath) -> Cursor:
    for each in mentions(kind, data):
        if each.path == path and each.symbol.name.endswith(_MARKER) and not each.defines:
            cursor = cursor._replace(scope=Symbol(each.symbol.kind, each.symbol.name.removesuffix(_MARKER)))
    if path[-1] == _MARKER:
        path = path[:-1]
        cursor = cursor._replace(keys=frozenset(value_at(data, path)) - {_MARKER})
    return cursor._replace(field=_field(kind, data, path), path=path)


def _field(kind: str, data: Any, path: KeyPath) -> Field | None:
    """The field at a path. While a `kind` is missing or half typed, the keys are an agent's."""
    field = document_field(kind) or document_field("Agent")
    for depth, step in enumerate(path, 1):
        own = document_kind(value_at(data, path[:depth]))
        field = field and field.inside(step, own if own in KIND_NAMES else "Agent")
    return field
