"""Printing the tree as evenly indented text."""

import re
from collections.abc import Iterable, Sequence

from agentcfg.yamledit.tree import (
    COMMENTED_KEY,
    BlockScalar,
    Collection,
    Item,
    Value,
    YamlDocument,
    YamlScalar,
)

INDENT = 2
_LONGEST_SIMPLE_KEY = 1000
"""In bytes. Parsers look no further than 1,024 for a key's colon."""
_STEP = " " * INDENT


def print_documents(documents: Iterable[YamlDocument]) -> str:
    """The text of the documents, with LF line ends."""
    printer = _Printer()
    for document in documents:
        printer.document(document)
    return "".join(line + "\n" for line in printer.lines)


class _Printer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._blank_wanted = False
        self._blank_allowed = False

    def document(self, document: YamlDocument) -> None:
        self._comments(document.opening, "")
        root = document.root
        if isinstance(root, Collection) and _is_block(root):
            if root.properties:
                self._add(" ".join(root.properties))
            self._block(root.entries, "", "")
        elif root:
            self._value("", root, "", "")
        self._comments(document.closing, "")

    def _add(self, line: str) -> None:
        if self._blank_wanted:
            self.lines.append("")
        self.lines.append(line)
        self._blank_wanted, self._blank_allowed = False, True

    def _comments(self, lines: Iterable[str], margin: str) -> None:
        for line in lines:
            if line:
                self._add(margin + line)
            elif self._blank_allowed:
                self._blank_wanted = True

    def _block(self, entries: Sequence[Item], margin: str, lead: str) -> None:
        """Print a block collection. `lead` is its first line's margin, which may hold dashes of lists."""
        for index, entry in enumerate(entries):
            before = entry.before if index else _without_leading_blanks(entry.before)
            if lead != margin and any(map(COMMENTED_KEY.match, before)):  # above the dash, it would be no key
                self._add(lead + before[0])
                before, lead = before[1:], margin
            self._comments(before, lead[: len(lead) - len(lead.lstrip())])
            self._block_entry(entry, margin, lead)
            self._comments(entry.after, margin + _STEP)
            lead = margin

    def _block_entry(self, entry: Item, margin: str, lead: str) -> None:
        value, inner = entry.value, margin + _STEP
        head = lead + (_key(entry.key) or "-")
        if entry.key and len(entry.key.text.encode()) > _LONGEST_SIMPLE_KEY:  # too long for a key without `?`
            self._add(f"{lead}? {_properties(entry.key)}{entry.key.text}")
            head = margin + ":"
        if isinstance(value, Collection) and _is_block(value):
            if entry.key or value.properties or entry.comment:
                self._add(" ".join([head, *value.properties]) + entry.comment)
                self._block(value.entries, inner, inner)
            else:
                self._block(value.entries, inner, head + " ")
        elif entry.key and _starts_below(value):
            self._add(head)
            self._value(inner, value, inner, entry.comment, hanging=inner)
        else:
            self._value(head + " ", value, inner, entry.comment, hanging=inner)

    def _value(self, start: str, value: Value, margin: str, end: str, hanging: str = _STEP) -> None:
        """Print all but a block collection. Brackets close at `margin`; text goes on at `hanging`."""
        head = start + _properties(value)
        if isinstance(value, BlockScalar):
            self._add(head + re.sub(r"\d", str(INDENT), value.header) + end)
            self.lines += [hanging + line if line else "" for line in value.lines]
            self._blank_allowed = "+" not in value.header  # which would keep it as text
        elif isinstance(value, Collection) and _is_broken(value):
            self._broken_flow(head, value, margin, end)
        elif isinstance(value, YamlScalar) and "\n" in value.text:
            first, *rest = value.text.split("\n")
            self._add(head + first)
            self.lines += [hanging + text if (text := line.lstrip(" \t")) else "" for line in rest]
            self.lines[-1] += end
        else:
            line = start + _one_line(value)
            self._add((line if end.startswith(",") else line.rstrip(" ")) + end)

    def _broken_flow(self, head: str, flow: Collection, margin: str, end: str) -> None:
        opener, closer = "{}" if flow.is_mapping else "[]"
        inner = margin + _STEP
        self._add(head + opener)
        for index, entry in enumerate(flow.entries):
            self._comments(entry.before if index else _without_leading_blanks(entry.before), inner)
            tail = ("," if flow.last_comma or index < len(flow.entries) - 1 else "") + entry.comment
            start, below = inner + _key(entry.key, " "), inner + _STEP
            if entry.key and entry.value.own_line:
                self._add(start.rstrip())
                self._value(below, entry.value, below, tail, hanging=below)
            elif entry.shares_line and index and not (entry.before or flow.entries[index - 1].comment):
                self.lines[-1] += f" {_one_line(entry.value)}{tail}"
            else:
                self._value(start, entry.value, inner, tail, hanging=below)
            self._comments(filter(None, entry.after), inner)
        self._comments(flow.closing, inner)
        self._add(margin + closer + end)


def _is_block(node: Collection) -> bool:
    return not node.flow and bool(node.entries)


def _is_broken(node: Value) -> bool:
    """Whether the node needs several lines."""
    if not isinstance(node, Collection):
        return isinstance(node, YamlScalar) and "\n" in node.text
    return bool(node.closing) or any(
        node.broken or entry.before or entry.comment or entry.after or _is_broken(entry.value)
        for entry in node.entries
    )


def _starts_below(value: Value) -> bool:
    """Whether the value starts below its key: as written, or to have its brackets one above the other."""
    if isinstance(value, Collection):
        return (value.flow and value.own_line) or (_is_broken(value) and not value.properties)
    return isinstance(value, YamlScalar) and value.own_line and bool(value.text)


def _one_line(node: Value) -> str:
    if not isinstance(node, Collection):
        assert isinstance(node, YamlScalar)
        return _properties(node) + node.text
    items = ", ".join(_key(item.key, " ") + _one_line(item.value) for item in node.entries)
    items = f" {items} " if items and node.padded else items
    return _properties(node) + (f"{{{items}}}" if node.is_mapping else f"[{items}]")


def _key(key: YamlScalar | None, gap: str = "") -> str:
    """A key with its colon and then the gap. A list item has none."""
    return _properties(key) + key.text + (" :" if key.alias else ":") + gap if key else ""


def _properties(node: Value) -> str:
    return "".join(word + " " for word in node.properties)


def _without_leading_blanks(lines: list[str]) -> list[str]:
    return lines[next((index for index, line in enumerate(lines) if line), len(lines)) :]
