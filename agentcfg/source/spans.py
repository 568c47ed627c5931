"""Where each value stands in a file. Worked out only for files that have a finding."""

from collections.abc import Iterator
from typing import Any

from ruamel.yaml.events import (
    AliasEvent,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    StreamEndEvent,
)

from agentcfg.diagnostics import KeyPath
from agentcfg.source.events import NextEvent


class Span:
    """A node's place, counted from 0. A scalar has `text`, a list `items`, and a mapping `pairs`."""

    __slots__ = ("column", "end_column", "end_line", "items", "line", "pairs", "text")

    def __init__(self, event: Any) -> None:
        start, end = event.start_mark, event.end_mark
        self.line: int = start.line
        self.column: int = start.column
        self.end_line: int = end.line
        self.end_column: int = end.column
        self.text: str | None = None
        self.items: list[Span] | None = None
        self.pairs: list[tuple[Span, Span]] | None = None

    def child(self, part: str | int) -> "tuple[Span | None, Span] | None":
        """The key and value at one step of a path. A list item has no key."""
        if isinstance(part, int):
            return (None, self.items[part]) if self.items and part < len(self.items) else None
        for pair in reversed(self.pairs or ()):
            if pair[0].text == part:
                return pair
        for key, value in self.pairs or ():
            if key.text == "<<":
                for merged in value.items or [value]:
                    if found := merged.child(part):
                        return found
        return None

    def descend(self, path: KeyPath) -> "list[tuple[Span | None, Span]]":
        """This span and each step of the path below it, as far as the path exists."""
        steps: list[tuple[Span | None, Span]] = [(None, self)]
        for part in path:
            if not (step := steps[-1][1].child(part)):
                break
            steps.append(step)
        return steps

    def scalars(self) -> "Iterator[Span]":
        """Every scalar value at or below this span, once each."""
        seen, pending = {id(self)}, [self]
        while pending:
            span = pending.pop()
            if span.text is not None:
                yield span
            for child in span.items or [value for _, value in span.pairs or ()]:
                if id(child) not in seen:
                    seen.add(id(child))
                    pending.append(child)


def build_spans(next_event: NextEvent) -> list[Span]:
    """One tree for each document of a file that has been read once already. An alias is its anchor's span."""
    anchors: dict[str, Span] = {}

    def node(event: Any) -> Span:
        kind = type(event)
        if kind is AliasEvent:
            return anchors[event.anchor]
        span = Span(event)
        if kind is ScalarEvent:
            span.text = event.value
        elif kind is MappingStartEvent:
            span.pairs = []
            while type(key := next_event()) is not MappingEndEvent:
                span.pairs.append((node(key), node(next_event())))
        else:
            span.items = []
            while type(item := next_event()) is not SequenceEndEvent:
                span.items.append(node(item))
        if event.anchor is not None:
            anchors[event.anchor] = span
        return span

    roots = []
    while type(event := next_event()) is not StreamEndEvent:
        if type(event) is DocumentStartEvent:
            roots.append(node(next_event()))
    return roots
