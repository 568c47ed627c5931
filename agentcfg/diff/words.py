"""What differs between two texts and within a line, marked so that it shows without colour."""

import re
import unicodedata
from difflib import Match, SequenceMatcher

from agentcfg.text import escape_hidden, printable

_LONG = 60
"""In a line with more characters than this, the changed words get brackets."""
_CONTEXT = 100
"""The characters kept at each end of a long unchanged stretch."""
_BETWEEN_ENDS = re.compile(r"\A(.{0,24}(?= )|.{24}).{16,}?((?<= ).{0,24}|\S{24})\Z", re.DOTALL)
"""A long unchanged stretch, with the few words at each end that a sentence keeps."""
_LARGE = 20_000
"""Texts with more lines or words than this are matched only if they differ in fewer than this."""
_WORDS = re.compile(r"[\w\u0300-\u036f]+|.", re.DOTALL)
_AMONG_LATIN = re.compile(
    r"(?<=[A-Za-z ])\ufe0f|(?<=[A-Za-z])[\u0370-\u052f]+|(?<![\u0370-\u052f])[\u0370-\u052f]++(?=[A-Za-z])"
)
"""Greek or Cyrillic in a Latin word, and an emoji's variation selector where no emoji is."""

Pieces = list[tuple[str, bool]]
"""The parts of a line, each with whether it is changed."""


class Matcher(SequenceMatcher[str]):
    """difflib's steps and hunks, from the matches of rapidfuzz, which is fast enough for large texts."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        numbers: dict[str, int] = {}  # rapidfuzz would compare texts by their hashes
        self._old, self._new = ([numbers.setdefault(x, len(numbers)) for x in side] for side in (old, new))

    def get_matching_blocks(self) -> list[Match]:
        """The runs that both sides have, in order, and then an empty one at the end."""
        from rapidfuzz.distance import Indel, Levenshtein

        old, new = self._old, self._new
        if len(old) * len(new) <= _LARGE**2:
            steps = Indel.opcodes(old, new)  # the best match, for a bit of memory for each pair of items
        elif Levenshtein.distance(old, new, score_cutoff=_LARGE) <= _LARGE:
            steps = Levenshtein.opcodes(old, new, score_hint=64)
        else:
            return [Match(len(old), len(new), 0)]
        return [Match(block.a, block.b, block.size) for block in steps.as_matching_blocks()]


def visible(text: str) -> str:
    """The text with escapes for the characters that can't be seen, or that pass for Latin letters."""
    if text.isascii():
        return text
    text = _AMONG_LATIN.sub(lambda match: _escaped(match[0]), text)
    return escape_hidden(text, lambda character: character if character == "\ufe0f" else _escaped(character))


def changed_words(old: str, new: str, *, brackets: bool = True) -> tuple[Pieces, Pieces]:
    """Both lines in pieces. In long lines that are partly alike, changes read `[-old-]` and `{+new+}`."""
    runs = _runs(old, new)
    kept = sum(len(gone) for gone, come in runs if gone == come)
    brackets = brackets and max(len(old), len(new)) > _LONG and kept * 3 > min(len(old), len(new))
    before: Pieces = []
    after: Pieces = []
    for gone, come in runs:
        if gone == come:
            same = visible(_shortened(gone) if brackets else gone)
            before.append((same, False))
            after.append((same, False))
            continue
        show = _escaped if _look_alike(gone, come) else visible
        before.append((f"[-{show(gone)}-]" if brackets and gone else show(gone), True))
        after.append((f"{{+{show(come)}+}}" if brackets and come else show(come), True))
    return before, after


def word_diff(old: str, new: str) -> str:
    """Both texts as one line, in which changes read `[-old-] {+new+}` among a few unchanged words."""
    parts = []
    for gone, come in _runs(old, new):
        if gone == come:
            parts.append(visible(_BETWEEN_ENDS.sub(r"\1 ... \2", gone)))
        else:
            show = _escaped if _look_alike(gone, come) else visible
            parts.append(
                " ".join(filter(None, (gone and f"[-{show(gone)}-]", come and f"{{+{show(come)}+}}")))
            )
    return printable("".join(parts))


def _runs(old: str, new: str) -> list[tuple[str, str]]:
    """The old and the new text of each stretch that is the same, or that differs."""
    was, now = _WORDS.findall(old), _WORDS.findall(new)
    runs: list[tuple[str, str]] = []
    for _, i, next_i, j, next_j in Matcher(was, now).get_opcodes():
        gone, come = "".join(was[i:next_i]), "".join(now[j:next_j])
        if gone != come and len(runs) > 1 and runs[-1] == (" ", " "):  # neighbours are one change
            gone, come = f"{runs[-2][0]} {gone}", f"{runs[-2][1]} {come}"
            del runs[-2:]
        runs.append((gone, come))
    return runs


def _shortened(text: str) -> str:
    if len(text) <= 3 * _CONTEXT:
        return text
    return f"{text[:_CONTEXT]}[{len(text) - 2 * _CONTEXT:,} unchanged characters]{text[-_CONTEXT:]}"


def _look_alike(one: str, other: str) -> bool:
    """Whether two texts are Unicode forms of one text, or differ only by characters of different scripts."""
    if unicodedata.normalize("NFKC", one) == unicodedata.normalize("NFKC", other):
        return True
    pairs = zip(one, other, strict=True)
    return len(one) == len(other) and all(a == b or _script(a) != _script(b) for a, b in pairs)


def _script(character: str) -> str:
    return unicodedata.name(character, "").partition(" ")[0]


def _escaped(text: str) -> str:
    return "".join(c if c.isascii() else f"<U+{ord(c):04X}>" for c in text)
