"""What a plain scalar means: the YAML 1.2 core schema, and nothing of 1.1."""

import math
import re
from functools import lru_cache
from typing import Any

from agentcfg.data.trees import map_text

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **{f"{sign}.{word}": math.inf for sign in ("", "+", "-") for word in ("inf", "Inf", "INF")},
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]{1,400})|(?P<prefixed>0o[0-7]{1,300}|0x[0-9a-fA-F]{1,300})"
    r"|[-+]?(?:\.[0-9]+|[0-9]++(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?"
)


class Unresolved(str):
    """A placeholder for a value that could not be read. The fault is reported, so later stages skip it."""

    __slots__ = ()


def plain_text(value: Any) -> Any:
    """A copy in which all text is a plain `str`, as the schema validator needs."""
    return map_text(value, str)


@lru_cache(maxsize=4096)  # most values recur, and equal texts then take the room of one
def resolve_plain(text: str) -> Scalar:
    """The value of an unquoted scalar. Infinity and NaN come back as such, for the caller to refuse."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-." or not (number := _NUMBER.fullmatch(text)):
        return text
    if number["decimal"]:
        return int(text)
    return int(text, 0) if number["prefixed"] else float(text)
