"""Parsing text into the tree. The text must have LF line ends, and be valid YAML."""

import re

from agentcfg.source.spans import IGNORE_COMMENT
from agentcfg.yamledit.tokens import Tokens
from agentcfg.yamledit.tree import (
    BlockScalar,
    Collection,
    Item,
    LayoutError,
    Value,
    YamlDocument,
    YamlFile,
    YamlScalar,
)

_BLOCK_HEADER = re.compile(r"([|>][-+1-9]{0,2})([ \t]*#.*)?.*")
_NEXT_NUMBER = re.compile(r", -?\d[\d.eE+-]*[,\n]")
# At the top of a document these speak of all of it.
_HEADING = re.compile(r"#\s*(yaml-language-server:|\$schema:|yamllint |-\*-|vim:)|" + IGNORE_COMMENT.pattern)


def parse_tree(text: str, *, find_code: bool = True) -> YamlFile:
    """The text's tree. Raises `LayoutError` for a few forms that no source needs, such as a list as a key.

    With `find_code`, a commented-out key or item goes to the mapping or list that it was a part of.
    """
    parser = _Parser(text, find_code)
    documents = [parser.document()]
    while parser.tokens.next.kind != "StreamEnd":
        documents.append(parser.document())
    return YamlFile(documents, parser.tokens.comments)


class _Parser:
    def __init__(self, text: str, find_code: bool) -> None:
        self.text = text
        self.tokens = Tokens(text, find_code=find_code)
        self._header_comment = ""

    def document(self) -> YamlDocument:
        tokens = self.tokens
        first = tokens.next
        opening = tokens.lines()
        while tokens.next.kind == "Directive":
            opening += self._marker()
        if tokens.next.kind == "DocumentStart":
            opening += self._marker()
        root = None
        if tokens.next.kind not in ("Directive", "DocumentStart", "DocumentEnd", "StreamEnd"):
            root = self._node(self._properties(), -1)
            opening += tokens.strays()
            if isinstance(root, Collection) and not root.flow and not root.properties:
                kept = _heading_length(opening, root.entries[0])
                root.entries[0].before[:0] = opening[kept:]
                del opening[kept:]
        closing = [*filter(None, [self._comment().strip()]), *tokens.lines()]
        if tokens.next.kind == "DocumentEnd":
            closing += self._marker()
        if tokens.next is first and first.kind != "StreamEnd":
            raise LayoutError("this syntax", first.start)
        return YamlDocument(opening, root, closing)

    def _marker(self) -> list[str]:
        token = self.tokens.take()
        return [self.text[token.start : token.end] + self.tokens.trailing(), *self.tokens.lines()]

    def _properties(self) -> list[str]:
        words = []
        while self.tokens.next.kind in ("Anchor", "Tag"):
            token = self.tokens.take()
            words.append(self.text[token.start : token.end])
        return words

    def _comment(self) -> str:
        comment, self._header_comment = self._header_comment, ""
        return comment or self.tokens.trailing()

    def _node(self, properties: list[str], column: int, *, under_key: bool = False) -> Value:
        token = self.tokens.next
        own_line = "\n" in self.text[self.tokens.token_end : token.start]
        node: Value
        if self._block_follows(under_key):
            node = self._block()
        elif token.kind in ("FlowMappingStart", "FlowSequenceStart"):
            node = self._flow()
        elif token.kind == "Scalar" and self.text[token.start] in "|>":
            node = self._block_scalar(column)
        elif token.kind in ("Scalar", "Alias"):
            node = YamlScalar(self.text[token.start : token.end], self.tokens.take().value)
        else:
            return YamlScalar(properties=properties, end=self.tokens.token_end)
        node.properties, node.end, node.own_line = properties, self.tokens.token_end, own_line
        return node

    def _block_follows(self, under_key: bool) -> bool:
        kind = self.tokens.next.kind
        return kind in ("BlockMappingStart", "BlockSequenceStart") or (under_key and kind == "BlockEntry")

    def _block(self) -> Collection:
        tokens = self.tokens
        # A list that is not indented under its key has no start and end tokens.
        start = None if tokens.next.kind == "BlockEntry" else tokens.take()
        block = Collection(is_mapping=start is not None and start.kind == "BlockMappingStart")
        while tokens.next.kind == ("Key" if block.is_mapping else "BlockEntry"):
            block.entries.append(self._block_entry(block.is_mapping))
        if not block.entries or (start and not tokens.accept("BlockEnd")):
            raise LayoutError("an empty key", tokens.next.start)
        return block

    def _block_entry(self, has_key: bool) -> Item:
        tokens = self.tokens
        before = tokens.lines()
        column = tokens.column(tokens.take().start)
        key = self._key() if has_key else None
        below = "\n" in self.text[tokens.token_end : tokens.next.start]
        properties = self._properties()
        unindented_list = has_key and tokens.next.kind == "BlockEntry"
        if self._block_follows(has_key):
            before += tokens.strays()
            comment = tokens.trailing()
            value = self._node(properties, column, under_key=has_key)
        else:
            value = self._node(properties, column)
            value.own_line |= below and bool(properties)
            before += tokens.strays()
            comment = self._comment()
        # An indented comment under a block scalar would become part of it.
        after = [] if isinstance(value, BlockScalar) else tokens.lines(deeper_than=column)
        if unindented_list or (has_key and isinstance(value, YamlScalar) and not value.text):
            after += tokens.commented_items(column)
        return Item(key, value, before, comment, after, tokens.claimed_end)

    def _key(self) -> YamlScalar:
        start = self.tokens.next.start
        key = self._node(self._properties(), 0)
        if not isinstance(key, YamlScalar) or not key.text or "\n" in key.text:
            raise LayoutError("a key that is empty or takes several lines", start)
        self.tokens.accept("Value")
        return key

    def _flow(self) -> Collection:
        tokens = self.tokens
        bracket = tokens.take()
        flow = Collection(is_mapping=bracket.kind == "FlowMappingStart", flow=True, start=bracket.start)
        before = [*tokens.strays(), *filter(None, [tokens.trailing().strip()]), *tokens.lines()]
        while not tokens.accept(bracket.kind.replace("Start", "End")):
            flow.entries.append(self._flow_entry(flow.is_mapping, before))
            flow.last_comma = self.text[tokens.token_end - 1] == ","
            before = tokens.lines()
        flow.closing = list(filter(None, before))
        flow.broken = "\n" in self.text[bracket.start : tokens.token_end]
        flow.padded = flow.is_mapping and self.text[bracket.end] == " "
        return flow

    def _flow_entry(self, in_mapping: bool, before: list[str]) -> Item:
        tokens = self.tokens
        first = tokens.next
        shares_line = not in_mapping and bool(_NEXT_NUMBER.match(self.text, tokens.token_end - 1))
        key = self._key() if tokens.accept("Key") or in_mapping else None
        value = self._node(self._properties(), 0)
        if tokens.next is first:
            raise LayoutError("this syntax", first.start)
        if key and not in_mapping:  # `[a: b]` is `[{a: b}]`
            key, value = None, Collection(True, [Item(key, value, end=value.end)], flow=True)
        tokens.accept("FlowEntry")
        return Item(
            key, value, before + tokens.strays(), tokens.trailing(), [], tokens.claimed_end, shares_line
        )

    def _block_scalar(self, column: int) -> BlockScalar:
        token = self.tokens.next
        match = _BLOCK_HEADER.match(self.text, token.start)
        assert match
        header, comment = match[1], (match[2] or "").rstrip(" \t")
        if comment:
            self._header_comment = comment
            self.tokens.comments.append((match.end(1), comment.lstrip(" \t")))
        stop = self.text.find("\n", token.end)
        rows = self.text[match.end() : len(self.text) if stop < 0 else stop + 1].split("\n")[1:]
        rows, indent = _block_rows(header, rows, column)
        end = match.end() + sum(len(row) + 1 for row in rows)
        if end == len(self.text):  # the file's last line end, which is missing, would be part of the text
            header = re.sub("[-+]", "", header) + "-"
        self.tokens.take(end)
        return BlockScalar(header, [row[indent:] for row in rows])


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
