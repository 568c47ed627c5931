"""Keeping any text plain in the Markdown of GitHub and GitLab."""

import re
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter

from agentcfg.render.lines import clip
from agentcfg.text import Quoted, pieces, printable

_MARKUP = re.compile(r"[\\`*\[\]<>&~|$]|(?<![^\W_])_|_(?![^\W_])")
# Mentions, references, emoji and bare links are found after parsing, so a backslash does not stop them.
_AUTOMATIC = re.compile(r"[@#!%:](?=[^\s])|www(?=\.)", re.IGNORECASE)
_WORD_JOINER = "&#8288;"


def escape(text: str) -> str:
    """The text, escaped for use in the middle of a line of Markdown."""
    return _AUTOMATIC.sub(rf"\g<0>{_WORD_JOINER}", _MARKUP.sub(r"\\\g<0>", printable(text)))


def code(text: str) -> str:
    """A code span, in which nothing is markup and nobody is mentioned."""
    text = printable(text) or " "
    ticks = "`" * (_longest_ticks(text) + 1)
    pad = " " if text.strip(" ") and (text[0] in "` " or text[-1] in "` ") else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def sentence(text: str, limit: int = 2000) -> str:
    """One of our messages, cut to `limit` characters. The values that a `Message` quotes become code."""
    shown, room = [], limit
    for piece in pieces(text):
        if isinstance(piece, Quoted) and room > 1 and len(piece) > 2:
            shown.append((True, piece[1:-1][: room - 1]))
        else:
            shown.append((False, piece[: max(room, 0)]))
        room -= len(piece)
    shown.append((False, clip(text, limit)[limit:]))
    runs = ((quoted, "".join(part for _, part in run)) for quoted, run in groupby(shown, itemgetter(0)))
    return "".join(code(part) if quoted else escape(part) for quoted, part in runs)


def fence(language: str, lines: Iterable[str]) -> str:
    """A code block that none of its lines can close."""
    body = "\n".join(map(printable, lines))
    ticks = "`" * max(3, _longest_ticks(body) + 1)
    return f"{ticks}{language}\n{body}\n{ticks}"


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
