"""Wording helpers for messages, and keeping users' text harmless on a terminal."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import count
from string import Formatter
from typing import Self

from agentcfg.secrets.by_value import hide_literals

# Control characters, line separators, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

QUOTED = re.compile(r'(?<![\w"])"((?:[^"]|(?<=\s)"\w[^"]*"|"(?=[\w"]))*+)"')
"""A value that `quote` put in a message. It may be empty, or hold quotes of its own."""


def printable(text: str) -> str:
    """Show control characters as escapes, so that text is one line and can't steer a terminal."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


class Quoted(str):
    """A user's value in double quotes, as `quote` returns it. Markdown shows it as code."""

    __slots__ = ()


class Message(str):
    """A text that keeps the template and the values from which `str.format` made it.

    For example `Message("raises {} to {:,}", quote(name), 4000)`. The template is our own wording, and
    never holds a user's text. A value may be another message, and the template need not show every value.
    """

    __slots__ = ("named", "template", "values")
    template: str
    values: tuple[object, ...]
    named: dict[str, object]

    def __new__(cls, template: str, /, *values: object, **named: object) -> Self:
        """Fill in the template."""
        message = super().__new__(cls, template.format(*values, **named))
        message.template, message.values, message.named = template, values, named
        return message

    def __getnewargs_ex__(self) -> tuple[tuple[object, ...], dict[str, object]]:
        return (self.template, *self.values), self.named


class Series(Message):
    """A message that lists its values, as `series` returns it."""

    __slots__ = ()


def _as_text(value: object) -> object:
    """A number or a text as it is, and any other value, such as a `Key`, as its `str`."""
    return value if isinstance(value, str | int | float) else str(value)


def values_of(text: object) -> list[object]:
    """The values of a message and of the messages in it, without any wording. A plain text is one value."""
    if not isinstance(text := _as_text(text), Message):
        return [text]
    values = (*text.values, *(text.named[name] for name in sorted(text.named)))
    return [inner for value in values for inner in values_of(value)]


def pieces(text: str) -> Iterator[str]:
    """The text in the pieces that it was made from. Each value from `quote` is a `Quoted` piece."""
    if not isinstance(text, Message):
        yield text
        return
    position = count()
    for wording, name, spec, _ in Formatter().parse(text.template):
        yield wording
        if name is not None:
            value = text.named[name] if name.isidentifier() else text.values[int(name or next(position))]
            value = _as_text(value)
            yield from pieces(value) if isinstance(value, str) else [format(value, spec or "")]


def quote(text: str, limit: int = 80) -> str:
    """A user's value for a message: in quotes, shortened, and without literal credentials."""
    text = hide_literals(None, text)
    return Quoted(f'"{text}"' if len(text) <= limit else f'"{text[:limit]}..."')


def plural(number: int, noun: str) -> str:
    """The number with its noun: `1 agent`, `2 agents`."""
    return Message("{:,} {}" if number == 1 else "{:,} {}s", number, noun)


def series(items: Sequence[str], last: str = "and", limit: int = 12) -> str:
    """The items as a phrase: `a, b and c`, or past the limit, `a, b and 7 more`."""
    if len(items) > limit:
        items = [*items[:limit], Message("{:,} more", len(items) - limit)]
    if len(items) < 2:
        return Series("{}" if items else "", *items)
    return Series(", ".join(["{}"] * (len(items) - 1)) + f" {last} {{}}", *items)


class KnownWords:
    """Words among which many misspellings may be looked up. They are read at the first search.

    The first few searches compare every word. Later ones compare those that start or end most like theirs.
    """

    _FULL_SEARCHES, _NEIGHBOURS = 10, 6

    def __init__(self, words: Iterable[str]) -> None:
        self._given, self._searches = words, 0

    @cached_property
    def words(self) -> list[str]:
        """The words, in the order given."""
        return list(self._given)

    @cached_property
    def _by_folded(self) -> dict[str, str]:
        return {_fold(word): word for word in self.words}

    @cached_property
    def _sorted(self) -> dict[int, list[str]]:
        """The folded words in order, read forwards and read backwards."""
        return {step: sorted(word[::step] for word in self._by_folded) for step in (1, -1)}

    def nearest(self, word: str, cutoff: float) -> str | None:
        """The word that `word` is most likely a misspelling of."""
        from difflib import get_close_matches

        self._searches += 1
        word = _fold(word)
        candidates = self._by_folded if self._searches <= self._FULL_SEARCHES else self._neighbours(word)
        matches = get_close_matches(word, candidates, n=1, cutoff=cutoff)
        return self._by_folded[matches[0]] if matches else None

    def _neighbours(self, word: str) -> set[str]:
        found: set[str] = set()
        for step, words in self._sorted.items():
            at = bisect(words, word[::step])
            found.update(
                near[::step] for near in words[max(at - self._NEIGHBOURS, 0) : at + self._NEIGHBOURS]
            )
        return found


def _fold(text: str) -> str:
    return re.sub(r"[\s_-]", "", text[:200]).casefold()


def nearest(word: str, known: Iterable[str] | KnownWords, cutoff: float = 0.66) -> str | None:
    """The known word that `word` is most likely a misspelling of."""
    return (known if isinstance(known, KnownWords) else KnownWords(known)).nearest(word, cutoff)


def near_miss(name: str, known: Iterable[str]) -> str | None:
    """Another name within two characters. Tool names share too much for a looser measure."""
    from difflib import SequenceMatcher

    for other in known:
        blocks = SequenceMatcher(None, name[:200].casefold(), other[:200].casefold()).get_matching_blocks()
        longest = max(len(name), len(other))
        if other != name and longest - sum(block.size for block in blocks) <= (2 if longest > 6 else 1):
            return other
    return None


def suggest(word: str, known: Iterable[str] | KnownWords, otherwise: str = "") -> str:
    """A hint for a word that is not among the known ones."""
    choices = known if isinstance(known, KnownWords) else KnownWords(known)
    if match := nearest(word, choices):
        return f"did you mean {quote(match)}?"
    return otherwise or f"use {series([quote(choice) for choice in choices.words], 'or')}"
