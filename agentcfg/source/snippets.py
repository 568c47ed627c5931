"""Source lines that are safe to show. Sensitive values are starred out, so that columns stay true."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from agentcfg.model.credentials import CREDENTIAL_NAME, TOKEN
from agentcfg.source.spans import Span
from agentcfg.text import star_url_credentials

# `env` and its likely misspellings: the finding may be about that very key.
_PRIVATE_KEY = re.compile(
    r"(?i)\s*(?:[env]{2,4}s?|env[_-]?var\w*|envi?ron?(?:ment)?|headers?|virtual_key)\s*"
)
_MAY_BE_PRIVATE = re.compile(
    r"(?i)\benv\b|GatewayBundle|(?:secret|token|password|auth|[_-]key|headers)[\"']?\s*[:=]"
)
_SHOWN_SECTIONS = ("apiVersion", "kind", "agents", "agentRoutes", "acpServices", "acpRoutes")
_LEADING_KEY = re.compile(r"[\s-]*(?:\"?[\w.$-]+\"?:)?")
_HIDEABLE = re.compile(r"(\$\{\w+\})|\S")


def star(text: str) -> str:
    """Stars for everything but spaces and `${NAME}`."""
    return _HIDEABLE.sub(lambda match: match[1] or "*", text)


class Snippets:
    """The lines of one file. `roots` is None if the file could not be parsed."""

    def __init__(self, text: str, roots: list[Span] | None) -> None:
        self._lines = text.split("\n")
        self._safe: dict[int, str] = {}
        # Without a tree there is no telling which line is private, so no value of such a file is shown.
        self._hide_all = roots is None and bool(_MAY_BE_PRIVATE.search(text))
        self._hidden: defaultdict[int, list[tuple[int, int | None]]] = defaultdict(list)
        for root in roots or ():
            for private in _private_values(root):
                for span in private.scalars():
                    self._hide(span)

    def _hide(self, span: Span) -> None:
        for line in range(span.line, span.end_line + 1):
            start = span.column if line == span.line else 0
            self._hidden[line].append((start, span.end_column if line == span.end_line else None))

    def line(self, number: int) -> str:
        """The line of this number, counted from 0."""
        if number not in self._safe:
            line = self._lines[number] if number < len(self._lines) else ""
            ranges = self._hidden.get(number, [])
            if self._hide_all and (key := _LEADING_KEY.match(line)):
                ranges = [(key.end(), None)]
            characters = list(line)
            for start, end in ranges:
                characters[start:end] = star(line[start:end])
            line = star_url_credentials("".join(characters))
            self._safe[number] = TOKEN.sub(lambda token: star(token[0]), line)
        return self._safe[number]


@lru_cache(maxsize=1024)
def _is_private(key: str) -> bool:
    return bool(_PRIVATE_KEY.fullmatch(key) or CREDENTIAL_NAME.search(key))


def _private_values(root: Span) -> Iterator[Span]:
    if root.child("apiVersion") or ((kind := root.child("kind")) and kind[1].text == "GatewayBundle"):
        yield from (value for key, value in root.pairs or () if key.text not in _SHOWN_SECTIONS)
    seen, pending = set(), [root]
    while pending:
        span = pending.pop()
        if span.text is None and id(span) not in seen:
            seen.add(id(span))
            pending += span.items or ()
            for key, value in span.pairs or ():
                if key.text and _is_private(key.text):
                    yield value
                elif value.text is None:
                    pending.append(value)
