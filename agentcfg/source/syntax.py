"""Syntax errors, in our own words. The parsers' messages name their internals and may quote a secret."""

import json
import re
from typing import Any

from ruamel.yaml.error import YAMLError

from agentcfg.source.events import SourceError, lines_of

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
        json.loads(text, parse_int=str, parse_constant=_refuse_constant)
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


def _refuse_constant(name: str) -> None:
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
    index = min(index, len(text.rstrip("\n")))
    return SourceError(
        rule, message, hint, text.count("\n", 0, index), index - text.rfind("\n", 0, index) - 1
    )
