"""Text to parser events: from the fast C parser, or from the pure one where that gives up."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, TypeVar

from _ruamel_yaml import CParser
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import ScalarEvent

from agentcfg.data.scalars import well_formed

NextEvent = Callable[[], Any]
"""Gives each event in turn, and then None."""
T = TypeVar("T")
LARGE_FILE = 100_000
"""From this many characters, the pure parser is slow enough to be worth avoiding."""

# YAML 1.2 and JSON take these as ordinary text. Both parsers refuse them, or fold them as line breaks.
_MISREAD = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
# Inside brackets, both take the `?` of `?mode` for the sign of a key, and drop it.
LEADING_QUESTION_MARK = re.compile(r"\?(?<![^\s\[{,]\?)(?=[^\s,\[\]{}])")
# Both refuse a tab on a line that is blank or holds only a comment.
_TAB_BEFORE_NOTHING = re.compile(r" *\t[ \t]*(?=#|$)")
_MOST_TABBED_LINES = 50
# The C parser ends such an anchor early, and reads the rest of its name as part of the value.
_ODD_ANCHOR = re.compile(r"&(?<![^\s\[{,]&)[\w-]+[?:]")
# Inside brackets, the C parser refuses these signs in `llama3:8b` and `why?`. They are always part of a text.
_INNER_SIGN = re.compile(r"[:?](?:(?<=\w:)(?=[\w/])|(?<=[\w/]\?))")
_OLD_VERSION = re.compile(r"%YAML\s+1\.1")


class SourceError(Exception):
    """A fault that stops the reading of a file. Lines and columns count from 0, as the parsers' do."""

    def __init__(self, rule: str, message: str, hint: str, line: int | None = None, column: int = 0) -> None:
        super().__init__(message)
        self.rule, self.message, self.hint, self.line, self.column = rule, message, hint, line, column


def lines_of(text: str) -> list[str]:
    """The text's lines and an empty one after them, where a parser may place the end of the file."""
    return [*text.split("\n"), ""]


def parse(text: str, consume: Callable[[NextEvent], T], *, pure: bool = False) -> T:
    """Hand the text's events to `consume`, which may be started a second time. Raises `YAMLError`."""
    text, originals = _disguise(text)
    for _ in range(_MOST_TABBED_LINES):
        try:
            return _parse(text, originals, consume, pure)
        except MarkedYAMLError as error:
            if not (error.problem_mark and (without := _without_stray_tabs(text, error.problem_mark.line))):
                raise
            text = without
    return _parse(text, originals, consume, pure)


def _without_stray_tabs(text: str, refused: int) -> str | None:
    """The text in which the refused line has lost its tabs, if it is blank or a comment.

    So do the other such lines that start with a tab. One that starts with spaces may be part of a text.
    """
    lines = text.split("\n")
    if refused >= len(lines) or not _TAB_BEFORE_NOTHING.match(lines[refused]):
        return None
    return "\n".join(
        line.lstrip(" \t")
        if (number == refused or line[:1] == "\t") and _TAB_BEFORE_NOTHING.match(line)
        else line
        for number, line in enumerate(lines)
    )


def _parse(text: str, originals: dict[int, str], consume: Callable[[NextEvent], T], pure: bool) -> T:
    if not pure and not ("&" in text and _ODD_ANCHOR.search(text)):
        try:
            return consume(_c_events(text, originals))
        except (YAMLError, UnicodeError) as error:  # it refuses some valid YAML 1.2, such as `[llama3:8b]`
            mark = getattr(error, "problem_mark", None)
        # The C parser takes some tabs that the pure one refuses.
        may_retry = len(text) > LARGE_FILE and "\t" not in text and not _OLD_VERSION.search(text)
        if mark and may_retry and _INNER_SIGN.match(lines_of(text)[mark.line], mark.column):
            disguised, signs = _disguise_inner_signs(text)
            with suppress(YAMLError, SourceError):  # the pure parser judges every error
                return consume(_c_events(disguised, originals | signs))
    return consume(_restored(_pure_events(text), originals).__next__)


def _c_events(text: str, originals: dict[int, str]) -> NextEvent:
    next_event: NextEvent = CParser(text).get_event
    return _restored(chain(iter(next_event, None), [None]), originals).__next__ if originals else next_event


def _pure_events(text: str) -> Iterator[Any]:
    try:
        yield from YAML(typ="safe", pure=True).parse(text)
    except (AssertionError, ValueError, OverflowError, IndexError, AttributeError) as error:
        # How it fails on an unknown %YAML version, an escape beyond Unicode and the like.
        raise YAMLError from error
    yield None  # as the C parser ends


def _disguise(text: str) -> tuple[str, dict[int, str]]:
    """Swap the characters that the parsers misread for private-use ones. Positions stay as they are."""
    misread = set() if text.isascii() and "\x7f" not in text else set(_MISREAD.findall(text))
    if "?" in text and LEADING_QUESTION_MARK.search(text):
        misread.add("?")
    if not misread:
        return text, {}
    stand_ins = dict(zip(map(ord, misread), _spare_codes(text), strict=False))
    originals = {code: chr(char) for char, code in stand_ins.items()}
    if question_mark := stand_ins.pop(ord("?"), None):
        text = LEADING_QUESTION_MARK.sub(chr(question_mark), text)
    return text.translate(stand_ins), originals


def _disguise_inner_signs(text: str) -> tuple[str, dict[int, str]]:
    """Swap each sign that only the C parser refuses, as in `[llama3:8b]`, for a private-use character."""
    stand_ins = dict(zip(":?", map(chr, _spare_codes(text)), strict=False))
    originals = {ord(stand_in): sign for sign, stand_in in stand_ins.items()}
    return _INNER_SIGN.sub(lambda sign: stand_ins.get(sign[0], sign[0]), text), originals


def _spare_codes(text: str) -> Iterator[int]:
    """The private-use characters that the text has neither as they are nor as an escape."""
    used = set() if text.isascii() else set(map(ord, set(text)))
    used.update(int(digits, 16) for digits in re.findall(r"\\U([0-9a-fA-F]{8})", text))
    return (code for code in range(0x10FFFD, 0xF0000, -1) if code not in used)


def _restored(events: Iterator[Any], originals: dict[int, str]) -> Iterator[Any]:
    for event in events:
        if isinstance(event, ScalarEvent) and not event.value.isascii():
            event.value = well_formed(event.value.translate(originals))  # JSON escapes emoji as pairs
        yield event
