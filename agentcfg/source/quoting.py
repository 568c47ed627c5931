"""Single values as YAML that every parser reads the same way.

A library's emitter quotes for one YAML version. What we write is read by our YAML 1.2 reader and by the
gateway's YAML 1.1 parser, so text goes unquoted only where neither could take it for anything else.
"""

import math
import re
from collections.abc import Mapping
from typing import Literal

from agentcfg.data.scalars import well_formed

Syntax = Literal["block", "brackets", "json"]
"""Where a value is to stand. What is written for one of these is right for those before it too."""

# Controls, YAML 1.1's extra line breaks, direction overrides, the BOM and noncharacters.
_HIDDEN = "\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufdd0-\ufdef\ufeff\ufffe\uffff"
HAS_HIDDEN = re.compile(f"[{_HIDDEN}]")
_NEEDS_ESCAPE = re.compile(f'[{_HIDDEN}\n"\\\\]')
_ESCAPES = {"\n": "\\n", "\t": "\\t", "\r": "\\r", '"': '\\"', "\\": "\\\\"}

_PLAIN_START = re.compile(r"[\w/$(]|\.{1,2}/|--?[A-Za-z]")
_ENDS_PLAIN = re.compile(r": | #|:\Z|\n")
_ENDS_PLAIN_IN_BRACKETS = re.compile(r"[,\[\]{}?]|:(?!\w)")
_NOT_TEXT = re.compile(r"(?i)y|n|yes|no|on|off|true|false|null|[\d_][\da-fotxz_:.,+\- ]*")


def inline(value: object, syntax: Syntax = "block") -> str:
    """A scalar or an empty collection on one line."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, float):
        return _float(value)
    if isinstance(value, str):
        text = value if value.isascii() else well_formed(value)
        return text if is_plain(text, syntax) else _quoted(text)
    if isinstance(value, Mapping | list | tuple) and not value:
        return "{}" if isinstance(value, Mapping) else "[]"
    raise TypeError(f"a {type(value).__name__} has no one-line YAML form")


def is_plain(text: str, syntax: Syntax) -> bool:
    """Whether the text can go without quotes."""
    if syntax == "json" or (syntax == "brackets" and _ENDS_PLAIN_IN_BRACKETS.search(text)):
        return False
    if not _PLAIN_START.match(text) or text[-1].isspace():
        return False
    return not (_ENDS_PLAIN.search(text) or HAS_HIDDEN.search(text) or _NOT_TEXT.fullmatch(text))


def _quoted(text: str) -> str:
    escaped = _NEEDS_ESCAPE.sub(lambda char: _ESCAPES.get(char[0]) or f"\\u{ord(char[0]):04x}", text)
    return f'"{escaped}"'


def _float(number: float) -> str:
    if not math.isfinite(number):
        return ".nan" if math.isnan(number) else ".inf" if number > 0 else "-.inf"
    text = repr(number)
    return text if "." in text else text.replace("e", ".0e")  # YAML 1.1 takes `1e-07` for text
