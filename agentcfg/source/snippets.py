"""The lines of a source file as they may be shown, with stars where its private values stand."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from agentcfg.model.documents import BUNDLE, COMPANIONS, MERGE_DIRECTIVES
from agentcfg.model.kinds import BY_SECTION, KINDS, Kind, KindSpec
from agentcfg.secrets.by_span import (
    SHOWN_SECTIONS,
    is_private_key,
    may_hold_private_values,
    star_spans,
    star_values,
)
from agentcfg.source.events import lines_of
from agentcfg.source.spans import Positions, SourceSpan, bare_keys

_VARIABLE_NAME = re.compile("[A-Z][A-Z0-9_]{2,}")
_WITH_CREDENTIALS = [spec for spec in KINDS.values() if spec.sensitive and spec.name != "agent"]


class Snippets:
    """The masked lines of one file. `positions` is None if the file could not be parsed."""

    def __init__(self, text: str, positions: Positions | None) -> None:
        self._lines = lines_of(text)
        self._safe: dict[int, str] = {}
        # Without a tree there is no telling which line is private, so no value of such a file is shown.
        self._hide_all = positions is None and may_hold_private_values(text)
        self._hidden: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        private = _private_values(positions) if positions else ()
        for value in (inner for outer in private for inner in outer.values()):
            for span in bare_keys(value, self._lines) if value.text is None else [value]:
                (first, start), (last, end) = span.start, span.end
                for line in range(first, last + 1):
                    self._hidden[line].append(
                        (start if line == first else 0, end if line == last else sys.maxsize)
                    )

    def line(self, number: int) -> str:
        """The line of this number, counted from 0."""
        if number not in self._safe:
            line = self._lines[number]
            self._safe[number] = (
                star_values(line) if self._hide_all else star_spans(line, self._hidden[number])
            )
        return self._safe[number]


def private_sections(positions: Positions) -> Iterator[tuple[SourceSpan, SourceSpan]]:
    """The keys and values of the sections of a bundle that may hold a credential."""
    for root in positions.roots():
        if root.child("apiVersion") or ((kind := root.child("kind")) and kind[1].text == BUNDLE):
            yield from ((key, value) for key, value in root.pairs() if key.text not in SHOWN_SECTIONS)


def _private_values(positions: Positions) -> Iterator[SourceSpan]:
    """The values under private keys, a bundle's sections that are not shown, and what may be a credential."""
    words = set(positions.texts)
    for key, value in private_sections(positions):
        spec = BY_SECTION.get(key.text or "")
        yield from _not_known_harmless(value, spec.name) if spec else [value]
    for spec in _WITH_CREDENTIALS:
        for mapping in positions.mappings() if spec.document in words or spec.telling_key in words else ():
            if _is_of_kind(mapping, spec):
                yield from _not_known_harmless(mapping, spec.name)
    yield from (value for _, value in positions.entries(is_private_key))
    if "acp" in words:  # an entry of `env` that is indented too little, or stands under another name
        yield from (value for _, value in positions.entries(_VARIABLE_NAME.fullmatch))


def _is_of_kind(mapping: SourceSpan, spec: KindSpec) -> bool:
    """Whether the mapping says that it is of this kind, or looks so where its `kind` is missing or wrong."""
    return any(
        key.text == spec.telling_key or (key.text, value.text) == ("kind", spec.document)
        for key, value in mapping.pairs()
    )


def _not_known_harmless(top: SourceSpan, kind: Kind) -> Iterator[SourceSpan]:
    """An object's values but for those of its known fields. An unknown key may be a misspelt `api_key`."""
    plain, blocks = _fields(kind)
    pending, seen = [top], set()
    for span in pending:
        if span.row in seen:
            continue
        seen.add(span.row)
        if span.text is not None:
            yield span
        pending += span.items()
        for key, value in span.pairs():
            if key.text == "environments" and value.pairs():
                pending += [block for _, block in value.pairs()]
            elif key.text in blocks or key.text in ("<<", *MERGE_DIRECTIVES):
                pending.append(value)
            elif key.text not in plain and value.text not in ("true", "false"):
                yield value


@cache
def _fields(kind: Kind) -> tuple[set[str], set[str]]:
    """The keys of a kind, at any depth, that hold harmless values, and those that hold further keys."""
    from agentcfg.schema.fields import blocks, documents

    fields = [
        each for block in blocks(documents()[KINDS[kind].slug]).values() for each in block.children.values()
    ]
    holders = {field.name for field in fields if field.children}
    private = {"command", "args", "options", "environments", "extends", COMPANIONS}
    return {field.name for field in fields} - holders - private, holders
