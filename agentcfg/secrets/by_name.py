"""Objects with their secrets as names, which a ledger may keep, and how such texts relate to real ones."""

import re
from typing import Any

from agentcfg.data.trees import KeyPath, Wire, map_leaves, value_at
from agentcfg.secrets.by_value import SENSITIVE
from agentcfg.secrets.marks import MARK, mark

UNNAMED = mark("")
"""Stands for a whole text that holds a secret whose name is not known."""
_STAND_IN_NUMBER = re.compile("\ufdd2[0-9]+\ufdd2")
_HIDDEN = re.compile(re.escape(SENSITIVE))
_HIDDEN_OR_MARK = re.compile(rf"{_HIDDEN.pattern}|{mark('[A-Za-z0-9_]*')}")


def stand_in(shown: str, number: int) -> str:
    """What takes the place of a secret text: what may be shown of it, and a number to tell it from others."""
    return f"\ufdd2{number}\ufdd2{shown}"


def shown_part(text: str) -> str:
    """The text without the numbers of its stand-ins."""
    return _STAND_IN_NUMBER.sub("", text)


def without_literals(marked: Wire, masked: Wire) -> Wire:
    """The `marked` object without its literal sensitive values. `masked` shows which those are."""

    def keep(path: KeyPath, text: Any) -> Any:
        shown = value_at(masked, path)
        if not text or text == shown:
            return text
        if not isinstance(text, str) or MARK.findall(text) == MARK.findall(shown):
            return shown
        parts = enumerate(MARK.split(text))
        return "".join(mark(part) if index % 2 else part and SENSITIVE for index, part in parts)

    named: Wire = map_leaves(marked, keep)
    return named


def filling(named: str, text: str, gap: re.Pattern[str] = _HIDDEN_OR_MARK) -> list[str] | None:
    """What `text` has in place of each mark and masked part of `named`. None if the rest differs.

    For example, `Use abc.` has `["abc"]` in place of the mark in `Use ${KEY}.`.
    """
    first, *rest = gap.split(named)
    if not rest or not text.startswith(first):
        return [] if named == text else None
    values, start = [], len(first)
    for count, part in enumerate(rest, 1):
        end = len(text) - len(part) if count == len(rest) else text.find(part, start)
        if end < start or not text.startswith(part, end):
            return None
        values.append(text[start:end])
        start = end + len(part)
    return values


def same_by_name(one: str, other: str) -> bool:
    """Whether two texts have the same secrets and the same words, apart from masked words."""
    return MARK.findall(one) == MARK.findall(other) and (
        filling(one, other, _HIDDEN) is not None or filling(other, one, _HIDDEN) is not None
    )
