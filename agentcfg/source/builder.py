"""Parser events to plain data, within the limits on input, with YAML 1.2's core schema for scalars."""

import math
import re
from functools import lru_cache
from sys import intern
from typing import Any, NamedTuple

from ruamel.yaml.events import (
    AliasEvent,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    StreamEndEvent,
)

from agentcfg.data.trees import map_text
from agentcfg.source.events import NextEvent, SourceError
from agentcfg.text import quote

MAX_FILE_BYTES = 64 * 2**20
MAX_NODES = 10_000_000
"""The keys, values, lists and mappings that are written in one file."""
MAX_DEPTH = 64
MAX_ADDED_NODES = 1_000_000
"""Added to one file by aliases, or to one agent by templates."""
_MARKS = "-:,[{?"
# Each match ends at the mark that brings one more node.
_NODE = r"""
    (?<=:)\s (?:\w[^\n:\[\]{}]*+\n)?+                        # a value; its key was counted at the colon
  | (?: [^-:,\[{?"'\#|>]++
      | "(?<![^\s\[{,:]") (?:[^"\\]++|\\[\s\S])*+ "?+        # quoted text
      | '(?<![^\s\[{,:]') (?:[^']++|'')*+ '?+
      | \#(?<!\S\#) .*+                                      # a comment
      | [|>](?<!\S.) [-+\d]{0,2}+ \n++ (?=(?P<indent>\ ++))  # a block of text
        (?:(?P=indent).*+\n?+ | \ *+\n)*+
      | [,\[{] (?=\s*+(?:[\]}] | (?:"[^"\n]*+"|[\w$.-]++):\s))  # no item follows, or a key does
      | -(?!\s|--\s) | \?(?!\s) | :(?<!":)(?!\s) | ["'\#|>]
    )*+
    (?:---|[-:,\[{?])
"""
_CORE = "tag:yaml.org,2002:"
_TAG_TYPES = {"int": int, "float": (int, float), "bool": bool, "null": type(None), "map": dict, "seq": list}
_QUOTE_IT = "if this is meant as text, put it in quotes"
Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **{f"{sign}.{word}": math.inf for sign in ("", "+", "-") for word in ("inf", "Inf", "INF")},
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]{1,400})|(?P<prefixed>0o[0-7]{1,300}|0x[0-9a-fA-F]{1,300})"
    r"|[-+]?(?:\.[0-9]+|[0-9]++(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?"
)


class Size(NamedTuple):
    """How large a value would be if nothing in it were shared."""

    nodes: int
    characters: int
    depth: int


def measure(value: Any, known: dict[int, Size]) -> Size:
    """The size of a value. `known` remembers containers by id, so shared parts are walked once."""
    if not isinstance(value, dict | list):
        return Size(1, len(value) if isinstance(value, str) else 0, 0)
    if id(value) not in known:
        nodes, characters, depth = 1, sum(map(len, value)) if isinstance(value, dict) else 0, 0
        for item in value.values() if isinstance(value, dict) else value:
            size = measure(item, known)
            nodes, characters, depth = (
                nodes + size.nodes,
                characters + size.characters,
                max(depth, size.depth),
            )
        known[id(value)] = Size(nodes, characters, depth + 1)
    return known[id(value)]


def _too_many_nodes() -> SourceError:
    message = f"the file has more than {MAX_NODES:,} nodes"
    return SourceError("limit-exceeded", message, "split it into several")


def check_node_count(text: str) -> None:
    """Raise if the text has too many nodes, counted by their punctuation: parsing millions takes a minute.

    The count misses some nodes, such as the nulls of `{a, b}`, so the parser's events are counted too.
    """
    if len(text) < MAX_NODES or 2 * sum(map(text.count, _MARKS)) < MAX_NODES:
        return
    if re.match(f"(?:{_NODE}){{{MAX_NODES}}}+", text, re.VERBOSE):
        raise _too_many_nodes()


class Unresolved(str):
    """A placeholder for a value that could not be read. The fault is reported, so later stages skip it."""

    __slots__ = ()


def plain_text(value: Any) -> Any:
    """A copy in which all text is a plain `str`, as the schema validator needs."""
    return map_text(value, str)


@lru_cache(maxsize=4096)  # most values recur, and equal texts then take the room of one
def resolve_plain(text: str) -> Scalar:
    """The value of an unquoted scalar. Infinity and NaN come back as such, for the caller to refuse."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-." or not (number := _NUMBER.fullmatch(text)):
        return text
    if number["decimal"]:
        return int(text)
    return int(text, 0) if number["prefixed"] else float(text)


class Problem(NamedTuple):
    """Something wrong that does not stop the reading."""

    rule: str
    message: str
    hint: str
    event: Any
    earlier: Any = None


class Builder:
    """Builds one file's documents. An alias shares its anchor's value: nothing is ever changed in place."""

    def __init__(self, next_event: NextEvent) -> None:
        self.documents: list[Any] = []
        self.problems: list[Problem] = []
        self.has_null = False
        self._next = next_event
        self._anchors: dict[str, Any] = {}
        self._measured: list[Any] = []  # keeps alive what `_sizes` knows by id
        self._sizes: dict[int, Size] = {}
        self._nodes = self._added_nodes = self._added_characters = 0
        while type(event := next_event()) is not StreamEndEvent:
            if type(event) is DocumentStartEvent:
                self._anchors.clear()
                self.documents.append(self._node(next_event(), 1))

    def _node(self, event: Any, depth: int) -> Any:
        kind = type(event)
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise _too_many_nodes()
        value: Any
        if kind is ScalarEvent:
            value = event.value if event.style else resolve_plain(event.value)
        elif kind is AliasEvent:
            return self._alias(event, depth)
        elif depth > MAX_DEPTH:
            raise _too_deep(event)
        else:
            if event.anchor is not None:
                self._anchors.pop(event.anchor, None)  # so that it can't refer to itself
            value = self._mapping(depth + 1) if kind is MappingStartEvent else self._sequence(depth + 1)
        if event.ctag is not None:
            value = self._tagged(event, value)
        if value is None:
            self.has_null = True
        elif type(value) is float and not math.isfinite(value):
            value = self._refuse("invalid-value", "this is not a finite number", event)
        if event.anchor is not None:
            self._anchors[event.anchor] = value
        return value

    def _sequence(self, depth: int) -> list[Any]:
        items = []
        while type(event := self._next()) is not SequenceEndEvent:
            items.append(self._node(event, depth))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        seen: dict[str, Any] = {}
        next_event = self._next
        while type(event := next_event()) is not MappingEndEvent:
            simple = type(event) is ScalarEvent and event.anchor is None and event.ctag is None
            key = intern(event.value) if simple else self._unusual_key(event, depth)
            self._nodes += 1
            value = self._node(next_event(), depth)
            if key is None:
                continue
            if key in seen:
                hint = "keep one of them; other tools would silently use the last"
                self.problems.append(
                    Problem("duplicate-key", _twice(key, seen[key]), hint, event, earlier=seen[key])
                )
            seen[key] = event
            if key == "<<" and not event.style:
                inherited = self._merged(event, value)
            else:
                mapping[key] = value
        return inherited | mapping if inherited else mapping

    def _unusual_key(self, event: Any, depth: int) -> str | None:
        """The text of a key that has an anchor or a tag or is no scalar, or None if it can't be used."""
        value = self._node(event, depth)
        if type(event) is ScalarEvent:
            return str(event.value)
        if type(value) is str:
            return value
        self._refuse("yaml-syntax", "a key must be text, and this is not", event)
        return None

    def _merged(self, event: Any, value: Any) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for mapping in reversed(value if isinstance(value, list) else [value]):
            if isinstance(mapping, dict):
                merged.update(mapping)
            else:
                hint = "write `<<: *name`, where `&name` marks a mapping"
                self._refuse("wrong-type", "`<<` takes a mapping or a list of mappings", event, hint)
        return merged

    def _alias(self, event: Any, depth: int) -> Any:
        mark = event.start_mark
        if event.anchor not in self._anchors:
            hint = f"an alias needs a finished `&name` earlier in its document; {_QUOTE_IT}"
            raise SourceError("yaml-syntax", "this alias has no anchor", hint, mark.line, mark.column)
        value = self._anchors[event.anchor]
        self._measured.append(value)
        size = measure(value, self._sizes)
        self._added_nodes += size.nodes
        self._added_characters += size.characters
        if depth + size.depth - 1 > MAX_DEPTH:
            raise _too_deep(event)
        if self._added_nodes > MAX_ADDED_NODES or self._added_characters > MAX_FILE_BYTES:
            limit = f"{MAX_ADDED_NODES:,} nodes" if self._added_nodes > MAX_ADDED_NODES else "64 MiB of text"
            message = f"aliases add more than {limit} to this file"
            hint = "look for aliases of aliases, which multiply"
            raise SourceError("limit-exceeded", message, hint, mark.line, mark.column)
        return value

    def _tagged(self, event: Any, value: Any) -> Any:
        tag, scalar = str(event.ctag), type(event) is ScalarEvent
        name = tag.removeprefix(_CORE) if tag.startswith(_CORE) else None
        if scalar and name in ("str", "merge"):
            return event.value
        if name not in _TAG_TYPES:
            hint = f"sources take no custom tags: include a file with {{$file: PATH}}; {_QUOTE_IT}"
            return self._refuse("unknown-tag", "this value starts with an unknown tag", event, hint)
        value = resolve_plain(event.value) if scalar else value
        if not isinstance(value, _TAG_TYPES[name]):  # type: ignore[arg-type]
            return self._refuse(
                "wrong-type", f"this value does not fit its tag !!{name}", event, "remove the tag"
            )
        return value

    def _refuse(self, rule: str, message: str, event: Any, hint: str = _QUOTE_IT) -> Unresolved:
        self.problems.append(Problem(rule, message, hint, event))
        return Unresolved()


def _twice(key: str, earlier: Any) -> str:
    return f"the key {quote(key)} is given twice, first on line {earlier.start_mark.line + 1}"


def _too_deep(event: Any) -> SourceError:
    message = f"values are nested more than {MAX_DEPTH} deep"
    mark = event.start_mark
    return SourceError("limit-exceeded", message, "look for unclosed brackets", mark.line, mark.column)
