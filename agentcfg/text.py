"""Messages that keep their values, helpers for wording, and making users' text harmless on a terminal."""

import re
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, count
from string import Formatter
from typing import Any, Self

from agentcfg.secrets.by_value import hide_literals

# Control characters, line separators, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

# What Python calls printable, though it has no shape: fillers, variation selectors and blank braille.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


def printable(text: str) -> str:
    """Show control characters as escapes, so that text is one line and can't steer a terminal."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def escape_hidden(text: str, escape: Callable[[str], str] = lambda one: ascii(one)[1:-1]) -> str:
    """The text with an escape for every character that a reader would not see, but a model would.

    It is stricter than `printable`, which leaves the joiners and spaces of users' own scripts alone.
    """
    if text.isprintable() and (text.isascii() or not _BLANK.search(text)):
        return text
    return "".join(one if one.isprintable() and not _BLANK.match(one) else escape(one) for one in text)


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


def _as_text(value: object) -> Any:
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


def map_quoted(text: object, change: Callable[[str], str]) -> Any:
    """The message, made again with a change to each value from `quote`."""
    if not isinstance(text := _as_text(text), Message):
        return Quoted(change(text)) if isinstance(text, Quoted) else text
    named = {name: map_quoted(value, change) for name, value in text.named.items()}
    return type(text)(text.template, *(map_quoted(value, change) for value in text.values), **named)


def shape_of(text: object) -> Hashable:
    """What messages have in common if they differ only in their quoted values, numbers and lists of those."""
    if not isinstance(text := _as_text(text), Message):
        return None if isinstance(text, Quoted | int | float) else text
    shapes = tuple(map(shape_of, text.values))
    return frozenset(shapes) if isinstance(text, Series) else (text.template, shapes)


def shortened(text: str, limit: int) -> str:
    """The text or, if it has more characters than `limit`, that many and `...`."""
    return text if len(text) <= limit else f"{text[:limit]}..."


def quote(text: str, limit: int = 80) -> str:
    """A user's value for a message: in quotes, shortened, and without literal credentials."""
    return Quoted(f'"{shortened(hide_literals(None, text), limit)}"')


def replace_word(text: str, word: str, new: str) -> str:
    """The text with `new` wherever `word` stands between characters that are no letters or digits."""
    return re.sub(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", new, text) if word in text else text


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


def names(keys: Iterable[tuple[str, str]], limit: int = 6) -> str:
    """Some objects, given by their keys, as a sorted phrase."""
    return series([str(key) for key in sorted(keys)], limit=limit)


@lru_cache(maxsize=8)
def _by_folded(words: tuple[str, ...]) -> dict[str, str]:
    """Remembered, since a broken fleet may look up thousands of misspellings among the same ids."""
    return {_fold(word): word for word in words}


def _fold(text: str) -> str:
    return re.sub(r"[\s_-]", "", text[:200]).casefold()


def nearest(word: str, known: Iterable[str], cutoff: float = 0.66) -> str | None:
    """The known word that `word` is most likely a misspelling of."""
    from rapidfuzz.fuzz import ratio
    from rapidfuzz.process import extractOne

    words = _by_folded(tuple(known))
    match = extractOne(_fold(word), words.keys(), scorer=ratio, score_cutoff=cutoff * 100 - 0.01)
    return words[match[0]] if match else None


def near_miss(name: str, known: Iterable[str]) -> str | None:
    """Another name within two characters. Tool names share too much for a looser measure."""
    from rapidfuzz.distance.LCSseq import similarity

    for other in known:
        longest = max(len(name), len(other))
        shared = similarity(name[:200].casefold(), other[:200].casefold())
        if other != name and longest - shared <= (2 if longest > 6 else 1):
            return other
    return None


def unused_name(wanted: str, taken: Container[str], separator: str) -> str:
    """The wanted name or, if that is taken, the first free one with a number from 2 on."""
    numbered = (f"{wanted}{separator}{number}" for number in count(2))
    return next(name for name in chain([wanted], numbered) if name not in taken)


def did_you_mean(word: str, meant: str, wording: str = "did you mean {}?", *values: object) -> str:
    """The hint for a misspelt word. It keeps both words, from which a finding gets its fix."""
    return Message(wording, quote(meant), *values, word=word, meant=meant)


def correction(hint: str) -> tuple[str, str] | None:
    """The misspelt word and the right one, if the hint or a part of it is from `did_you_mean`."""
    if not isinstance(hint, Message):
        return None
    if "meant" in hint.named:
        return str(hint.named["word"]), str(hint.named["meant"])
    return next(filter(None, (correction(value) for value in hint.values if isinstance(value, str))), None)


def suggest(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """A hint for a word that is not among the known ones."""
    if match := nearest(word, choices := tuple(known)):
        return did_you_mean(word, match)
    return otherwise or f"use {series([quote(choice) for choice in choices], 'or')}"
