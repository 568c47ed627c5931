"""The tree of a YAML file. In its lists of comment lines, an empty string is a blank line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

COMMENTED_ITEM = re.compile(r"# *-(?: |$)")
COMMENTED_KEY = re.compile(r"# *(?!agentcfg:|TODO:|NOTE:|FIXME:)(?:[a-z_$][\w.-]*|[A-Z][A-Z\d_]+):(?: |$)")


@dataclass(eq=False, kw_only=True)
class Value:
    """A scalar or a collection."""

    properties: list[str] = field(default_factory=list)
    """The value's `&anchor` and `!tag`, as written."""
    own_line: bool = False
    """Whether the value starts on a line below its key."""

    @property
    def anchor(self) -> str | None:
        """The name of its `&anchor`, if it has one."""
        return next((word[1:] for word in self.properties if word.startswith("&")), None)

    @property
    def alias(self) -> str | None:
        """The name of the anchor that it refers to, if it is an `*alias`."""
        return None


@dataclass(eq=False)
class YamlScalar(Value):
    """A plain or quoted scalar, an alias, or nothing at all."""

    text: str = ""
    name: str = ""
    """The text without quotes and escapes."""

    @property
    def alias(self) -> str | None:
        return self.text[1:] if self.text.startswith("*") else None


@dataclass(eq=False)
class BlockScalar(Value):
    """Text under `|` or `>`, without its indentation."""

    header: str
    lines: list[str]


@dataclass(eq=False)
class Item:
    """A key and its value, or a list item, with the comments that move with it."""

    key: YamlScalar | None
    value: Value
    before: list[str] = field(default_factory=list)
    comment: str = ""
    """The comment at the end of its line, with the spaces before the `#`."""
    after: list[str] = field(default_factory=list)
    """Comments below the item that are indented further, or that are commented-out items of its list."""
    shares_line: bool = False
    """Whether the item is a number in brackets, on the same line as the item before."""


@dataclass(eq=False)
class Collection(Value):
    """A mapping or a list."""

    is_mapping: bool
    entries: list[Item] = field(default_factory=list)
    flow: bool = False
    """Written in brackets."""
    broken: bool = False
    """Written in brackets, over several lines."""
    closing: list[str] = field(default_factory=list)
    """Comments above the closing bracket."""
    padded: bool = False
    """Written as `{ a: b }`."""
    last_comma: bool = False
    """Whether a comma follows the last item."""

    def find(self, name: str) -> Item | None:
        """The entry with this key."""
        return next((entry for entry in self.entries if entry.key and entry.key.name == name), None)


@dataclass(eq=False)
class YamlDocument:
    """One document, between the comments, directives and markers that stay where they are."""

    opening: list[str]
    root: Value | None
    closing: list[str]


class LayoutError(Exception):
    """The text uses a form that the tree can't hold."""

    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message)
        self.offset = offset


def walk(node: Value | None) -> Iterator[Value]:
    """The node and all below it, keys included, in the order of the text."""
    if node:
        yield node
    if isinstance(node, Collection):
        for entry in node.entries:
            yield from walk(entry.key)
            yield from walk(entry.value)


def all_items(node: Value | None) -> Iterator[Item]:
    """Every entry at any depth."""
    return (entry for part in walk(node) if isinstance(part, Collection) for entry in part.entries)
