"""Text to parser events: from the fast C parser, or from the pure one where that gives up.

Syntax errors are put in our own words, since the parsers' messages name internals and may quote a secret.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import accumulate, chain
from typing import Any, TypeVar

from ruamel.yaml import YAML
from ruamel.yaml.cyaml import CParser
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import ScalarEvent

from agentcfg.data.scalars import well_formed
from agentcfg.diagnostics import Point

NextEvent = Callable[[], Any]
"""Gives each event in turn, and then None."""
T = TypeVar("T")

# YAML 1.2 and JSON take these as ordinary text. Both parsers refuse them, or fold them as line breaks.
_MISREAD = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
# Inside brackets, both take the `?` of `?mode` for the sign of a key, and drop it.
_LEADING_QUESTION_MARK = re.compile(r"\?(?<![^\s\[{,]\?)(?=[^\s,\[\]{}])")
# Both refuse a tab on a line that is blank or holds only a comment.
_TAB_BEFORE_NOTHING = re.compile(r" *\t[ \t]*(?=#|$)")
_MOST_TABBED_LINES = 50
# The C parser ends such an anchor early, and reads the rest of its name as part of the value.
_ODD_ANCHOR = re.compile(r"&(?<![^\s\[{,]&)[\w-]+[?:]")
# Inside brackets, the C parser refuses these signs in `llama3:8b` and `why?`. They are always part of a text.
_INNER_SIGN = re.compile(r"[:?](?:(?<=\w:)(?=[\w/])|(?<=[\w/]\?))")
_OLD_VERSION = re.compile(r"%YAML\s+1\.1")
# What gets into files on their way. It is blamed only in a file that fails to parse.
_STRAYS = (
    (r"^(?P<at><{7}|>{7})(?: |$)", "the file has an unresolved merge conflict", "finish the merge"),
    (r"^(?P<at>```)", "a Markdown code fence was copied into the file", "remove the lines of backticks"),
    (
        r"^(?P<at>\+) ",
        "the `+` of a diff was copied into the file",
        "remove it, and keep the spaces after it",
    ),
    (
        r"^[ -]{0,200}(?:[\w$]+:)?(?P<at>[\xa0\u2000-\u200b\u202f\u3000])",
        "this is a no-break or other special space, which YAML takes as text",
        "type an ordinary space",
    ),
)
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")
_INDENT = "line it up with its siblings, using spaces; put text that holds `: ` or ` #` in quotes"

# What the parser says, what we say, and whether the fault is where the construct began.
_CAUSES = (
    ("unknown escape|escape sequence", "this is not an escape that YAML knows",
     "in double quotes write a backslash as \\\\, or use single quotes", False),
    ("quoted scalar", "this quote is never closed", "add the closing quote", True),
    ("flow sequence", "this list is not closed, or lacks a comma",
     "check the `]` and the commas; inside [ ], put values that hold { } [ ] or , in quotes", True),
    ("flow mapping", "this mapping is not closed, or lacks a comma",
     "check the `}` and the commas; inside { }, put values that hold { } [ ] or , in quotes", True),
    ("flow node", "a value is missing here, or a bracket is not closed", "check the brackets above", False),
    ("mapping values are not allowed", "a `: ` can't stand here",
     "put text that holds `: ` in quotes; if this is a key, check its indentation", False),
    ("simple key", "this line is neither `key: value` nor part of the value above",
     "put a colon and a space after a key; indent text that goes on from the line above", True),
    ("sequence entries are not allowed", "a list item can't start here",
     "start each `- item` on a line of its own", False),
    ("cannot start any token", "a value can't start with this character", "put the value in quotes", False),
    ("block scalar", "this block of text is malformed",
     "end the line after `|` or `>`, and indent the text below it evenly", False),
    ("alias|anchor", "`*` and `&` start an alias or an anchor, and this is not one",
     "if this is meant as text, put it in quotes", True),
    ("tag", "`!` starts a tag, and this is not one", "if this is meant as text, put it in quotes", False),
    ("directive|incompatible", "this `%` directive is not valid", "remove the line", False),
    ("block mapping|block collection|document start", "this does not fit the indentation around it",
     _INDENT, False),
)  # fmt: skip


class SourceError(Exception):
    """A fault that stops the reading of a file. Lines and columns count from 0, as the parsers' do."""

    def __init__(self, rule: str, message: str, hint: str, line: int | None = None, column: int = 0) -> None:
        super().__init__(message)
        self.rule, self.message, self.hint, self.line, self.column = rule, message, hint, line, column


def lines_of(text: str) -> list[str]:
    """The text's lines and an empty one after them, where a parser may place the end of the file."""
    return [*text.split("\n"), ""]


def line_starts(text: str) -> list[int]:
    """The offset of each line in the text."""
    return [0, *accumulate(len(line) + 1 for line in text.split("\n"))]


def point_at(text: str, offset: int) -> Point:
    """The line and column of an offset in the text, counted from 0."""
    return text.count("\n", 0, offset), offset - text.rfind("\n", 0, offset) - 1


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
        may_retry = "\t" not in text and not _OLD_VERSION.search(text)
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
    if "?" in text and _LEADING_QUESTION_MARK.search(text):
        misread.add("?")
    if not misread:
        return text, {}
    stand_ins = dict(zip(map(ord, misread), _spare_codes(text), strict=False))
    originals = {code: chr(char) for char, code in stand_ins.items()}
    if question_mark := stand_ins.pop(ord("?"), None):
        text = _LEADING_QUESTION_MARK.sub(chr(question_mark), text)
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


def explain_yaml_error(text: str, error: YAMLError) -> SourceError:
    """The likeliest cause of a parser's failure."""
    for stray, message, hint in _STRAYS:
        if found := re.search(stray, text, re.MULTILINE):
            return _at(text, found.start("at"), message, hint)
    if control := _CONTROL.search(text):
        message = f"the control character U+{ord(control[0]):04X} can't stand in a source"
        return _at(text, control.start(), message, "remove it, or write it as an escape in double quotes")
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        return SourceError("yaml-syntax", "the file is not YAML 1.2", "check its escapes and `%` lines", 0)
    line = lines_of(text)[mark.line]
    before, after = line[: mark.column], line[mark.column : mark.column + 1]

    def at(mark: Any, message: str, hint: str, shift: int = 0) -> SourceError:
        return SourceError("yaml-syntax", message, hint, mark.line, mark.column + shift)

    if after == "\t" or "\t" in before[: len(before) - len(before.lstrip())]:
        return at(mark, "a tab can't be used for indentation or spacing here", "use spaces")
    if after == "{" and before.endswith("$"):
        return at(mark, "inside [ ] or { }, a variable needs quotes", 'write "${NAME}"', -1)
    if re.search(r": +\$(?:file|skill|replace|append)$", before):
        return at(mark, "a directive needs braces here", "write it as in {$file: PATH}")
    said = f"{getattr(error, 'context', '')} {getattr(error, 'problem', '')}"
    if "mapping values are not allowed" in said and re.fullmatch(r" +(?:- +)?[\w$-]+", before):
        hint = "check the indentation of this line and the one above; if it is text, put the text in quotes"
        return at(mark, "this key is read as part of the value on the line above", hint)
    for pattern, message, hint, at_start in _CAUSES:
        if re.search(pattern, said):
            mark = (at_start and getattr(error, "context_mark", None)) or mark
            return at(mark, message, hint)
    return at(mark, "this is not valid YAML", _INDENT)


def check_json(text: str) -> None:
    """Refuse a `.json` file that is not JSON, even if YAML would make something of it."""
    if not text.strip() or "\n---" in text:
        return
    try:
        json.loads(text, parse_int=str, parse_constant=refuse_constant)
    except json.JSONDecodeError as error:
        raise _at(text, error.pos, *_json_cause(text, error), rule="json-syntax") from None
    except RecursionError:
        return  # the reader names the limit and the place
    except ValueError as error:
        found = re.search(rf"(?<=[\s:,\[]){error.args[0]}", text)
        hint = "JSON has no NaN or Infinity"
        raise _at(
            text, found.start() if found else 0, "this is not a finite number", hint, "invalid-value"
        ) from None


def refuse_constant(name: str) -> None:
    """A `parse_constant` for `json.loads`, which otherwise accepts NaN and Infinity."""
    raise ValueError(name)


def _json_cause(text: str, error: json.JSONDecodeError) -> tuple[str, str]:
    before, rest = text[: error.pos].rstrip()[-1:], text[error.pos :].strip()
    if rest.startswith("```"):
        return _STRAYS[1][1:]
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments", "remove the comment, or write the file as YAML"
    if (before == "," and rest.startswith(("}", "]"))) or "trailing comma" in error.msg:
        return "JSON allows no comma after the last item", "remove the comma"
    if not rest:
        return "the file ends before its JSON does", "it may have been cut short; check the closing brackets"
    if error.msg == "Extra data":
        return "more follows the end of the JSON value", "put a line of `---` between documents"
    return "this is not valid JSON", "check commas and brackets; keys and text need plain double quotes"


def _at(text: str, index: int, message: str, hint: str, rule: str = "yaml-syntax") -> SourceError:
    return SourceError(rule, message, hint, *point_at(text, min(index, len(text.rstrip("\n")))))
