"""Parsing text into the tree. The text must have LF line ends, and be valid YAML."""

import re
from typing import Any

from ruamel.yaml.events import (
    AliasEvent,
    CollectionEndEvent,
    CollectionStartEvent,
    DocumentStartEvent,
    MappingStartEvent,
    ScalarEvent,
)

from agentcfg.source.events import NextEvent, line_starts, parse
from agentcfg.source.spans import IGNORE_COMMENT
from agentcfg.yamledit.cursor import Cursor
from agentcfg.yamledit.tree import BlockScalar, Collection, Item, LayoutError, Value, YamlDocument, YamlScalar

# To YAML, only ASCII has white space.
_DIRECTIVE = re.compile(r"%\S*(?:[ \t]+[^\s#]\S*)*", re.ASCII)
_DOCUMENT_START = re.compile(r"^---(?!\S)", re.ASCII | re.MULTILINE)
_DOCUMENT_END = re.compile(r"^\.\.\.(?!\S)", re.ASCII | re.MULTILINE)
_PROPERTY = re.compile(r"!<[^>]*>|[&!][^\s,\[\]{}]*", re.ASCII)
_KEY_SIGN = re.compile(r"\?(?=\s)", re.ASCII)
_DASH, _COLON, _COMMA, _BRACKET = map(re.compile, ("-", ":", ",", r"[\[\]{}]"))
_BLOCK_HEADER = re.compile(r"([|>][-+1-9]{0,2})([ \t]*#.*)?.*")
_NEXT_NUMBER = re.compile(r", -?\d[\d.eE+-]*[,\n]")
# At the top of a document these speak of all of it.
_HEADING = re.compile(r"#\s*(yaml-language-server:|\$schema:|yamllint |-\*-|vim:)|" + IGNORE_COMMENT.pattern)


def parse_tree(text: str, *, find_code: bool = True) -> list[YamlDocument]:
    """The text's documents. Raises `LayoutError` for a few forms that no source needs, such as a list as key.

    With `find_code`, a commented-out key or item goes to the mapping or list that it was a part of.
    """
    return parse(text, lambda next_event: _Parser(Cursor(text, find_code=find_code), next_event).documents())


class _Parser:
    """The events give the structure. The cursor follows them, for the spelling and the comments."""

    def __init__(self, cursor: Cursor, next_event: NextEvent) -> None:
        self._cursor, self._next = cursor, next_event
        self._starts = line_starts(cursor.text)
        self._header_comment = ""

    def documents(self) -> list[YamlDocument]:
        events = iter(self._next, None)
        documents = [self._document() for event in events if isinstance(event, DocumentStartEvent)]
        return documents or [YamlDocument(self._cursor.lines(), None, [])]

    def _document(self) -> YamlDocument:
        cursor, event = self._cursor, self._next()
        opening = cursor.lines()
        while lines := self._marker(_DIRECTIVE):
            opening += lines
        opening += self._marker(_DOCUMENT_START)
        properties = self._properties(event)
        root = self._node(event, properties, -1) if properties or not _is_empty(event) else None
        opening += cursor.strays()
        if isinstance(root, Collection) and not root.flow and not root.properties:
            kept = _heading_length(opening, root.entries[0])
            root.entries[0].before[:0] = opening[kept:]
            del opening[kept:]
        closing = [*filter(None, [self._comment().strip()]), *cursor.lines()]
        while lines := self._marker(_DOCUMENT_END):
            closing += lines
        return YamlDocument(opening, root, closing)

    def _marker(self, pattern: re.Pattern[str]) -> list[str]:
        """The line of a marker, if that comes next, and the comments below it."""
        marker = self._cursor.accept(pattern)
        return [marker + self._cursor.trailing(), *self._cursor.lines()] if marker else []

    def _properties(self, event: Any) -> list[str]:
        given = () if isinstance(event, AliasEvent) else (event.anchor, event.ctag)
        return [self._cursor.accept(_PROPERTY) for each in given if each is not None]

    def _comment(self) -> str:
        comment, self._header_comment = self._header_comment, ""
        return comment or self._cursor.trailing()

    def _end(self, event: Any) -> int:
        return int(self._starts[event.end_mark.line] + event.end_mark.column)

    def _node(self, event: Any, properties: list[str], column: int) -> Value:
        cursor = self._cursor
        if _is_empty(event):
            return YamlScalar(properties=properties)
        own_line = cursor.on_new_line
        node: Value
        if _is_block(event):
            node = self._block(isinstance(event, MappingStartEvent))
        elif isinstance(event, CollectionStartEvent):
            node = self._flow(isinstance(event, MappingStartEvent))
        elif isinstance(event, AliasEvent):
            node = YamlScalar(cursor.take(self._end(event)))
        elif event.style in ("|", ">"):
            node = self._block_scalar(self._end(event), column)
        else:
            node = YamlScalar(cursor.take(self._end(event)), event.value)
        node.properties, node.own_line = properties, own_line
        return node

    def _block(self, is_mapping: bool) -> Collection:
        block = Collection(is_mapping)
        while not isinstance(event := self._next(), CollectionEndEvent):
            block.entries.append(self._block_entry(event, is_mapping))
        return block

    def _block_entry(self, event: Any, has_key: bool) -> Item:
        cursor, key = self._cursor, None
        before, column = cursor.lines(), cursor.column
        if has_key:
            key, event = self._key(event), self._next()
        else:
            cursor.accept(_DASH)
        below = cursor.on_new_line
        properties = self._properties(event)
        unindented_list = _is_block(event) and cursor.column == column
        if _is_block(event):
            before += cursor.strays()
            comment = cursor.trailing()
            value = self._node(event, properties, column)
        else:
            value = self._node(event, properties, column)
            value.own_line |= below and bool(properties)
            before += cursor.strays()
            comment = self._comment()
        # An indented comment under a block scalar would become part of it.
        after = [] if isinstance(value, BlockScalar) else cursor.lines_under(column)
        if unindented_list or (has_key and _is_empty(event)):
            after += cursor.commented_items(column)
        return Item(key, value, before, comment, after)

    def _key(self, event: Any) -> YamlScalar:
        self._cursor.accept(_KEY_SIGN)
        start = self._cursor.next
        key = self._node(event, self._properties(event), 0)
        if not isinstance(key, YamlScalar) or not key.text or "\n" in key.text:
            raise LayoutError("a key that is empty or takes several lines", start)
        self._cursor.accept(_COLON)
        return key

    def _flow(self, is_mapping: bool) -> Collection:
        cursor = self._cursor
        flow, start = Collection(is_mapping, flow=True), cursor.next
        if not cursor.accept(_BRACKET):  # `[a: b]` is `[{a: b}]`
            flow.entries.append(Item(*self._pair(self._next(), has_key=True)))
            self._next()
            return flow
        before = [*cursor.strays(), *filter(None, [cursor.trailing().strip()]), *cursor.lines()]
        while not isinstance(event := self._next(), CollectionEndEvent):
            shares_line = not is_mapping and bool(_NEXT_NUMBER.match(cursor.text, cursor.last_end - 1))
            key, value = self._pair(event, has_key=is_mapping)
            flow.last_comma = bool(cursor.accept(_COMMA))
            before += cursor.strays()
            flow.entries.append(Item(key, value, before, cursor.trailing(), shares_line=shares_line))
            before = cursor.lines()
        cursor.accept(_BRACKET)
        flow.closing = list(filter(None, before))
        flow.broken = "\n" in cursor.text[start : cursor.last_end]
        flow.padded = is_mapping and cursor.text[start + 1] == " "
        return flow

    def _pair(self, event: Any, *, has_key: bool) -> tuple[YamlScalar | None, Value]:
        """The key and the value of an entry in brackets."""
        key, event = (self._key(event), self._next()) if has_key else (None, event)
        return key, self._node(event, self._properties(event), 0)

    def _block_scalar(self, end: int, column: int) -> BlockScalar:
        text = self._cursor.text
        if not (match := _BLOCK_HEADER.match(text, self._cursor.next)):
            raise LayoutError("this syntax", self._cursor.next)
        header, self._header_comment = match[1], (match[2] or "").rstrip(" \t")
        stop = text.find("\n", end)
        rows = text[match.end() : len(text) if stop < 0 else stop + 1].split("\n")[1:]
        rows, indent = _block_rows(header, rows, column)
        end = match.end() + sum(len(row) + 1 for row in rows)
        if end == len(text):  # the file's last line end, which is missing, would be part of the text
            header = re.sub("[-+]", "", header) + "-"
        self._cursor.take(end)
        return BlockScalar(header, [row[indent:] for row in rows])


def _is_empty(event: Any) -> bool:
    return isinstance(event, ScalarEvent) and not (event.value or event.style)


def _is_block(event: Any) -> bool:
    return isinstance(event, CollectionStartEvent) and not event.flow_style


def _block_rows(header: str, rows: list[str], column: int) -> tuple[list[str], int]:
    """The rows that belong to a block scalar, among those below its header, and their indentation."""
    depths = [len(row) - len(row.lstrip(" ")) if row.strip(" ") else None for row in rows]
    if digit := re.search(r"\d", header):
        indent = max(column, 0) + int(digit[0])
    elif (first := next((depth for depth in depths if depth is not None), -1)) > column:
        indent = first
    else:
        indent = max([column + 1, *map(len, rows)])
    count = next((n for n, depth in enumerate(depths) if depth is not None and depth < indent), len(rows))
    # `+` keeps the blank rows at the end, but the very last row has no line end to keep.
    while count and ("+" not in header or count == len(rows)) and len(rows[count - 1]) <= indent:
        count -= 1
    return rows[:count], indent


def _heading_length(opening: list[str], first: Item) -> int:
    """How many opening lines concern the whole document. A last comment on the first key does not."""
    *above, last = ["", *opening]
    is_lone = bool(above) and (not above[-1].startswith("#") or bool(_HEADING.match(above[-1])))
    names_key = first.key is None or first.key.name in re.findall(r"[\w$-]+", last)
    moves = is_lone and names_key and last.startswith("#") and not _HEADING.match(last)
    return len(opening) - 1 if moves else len(opening)
