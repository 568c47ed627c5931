"""References to variables and secrets, and the marks that stand for secrets.

Until its value is needed, a secret stands in the text as a *mark*: its name between two Unicode
noncharacters. Unlike `${NAME}`, a mark can't be confused with text that a user wrote.
"""

import re
from collections.abc import Callable

MARK_START = "\ufdd0"
MARK = re.compile(MARK_START + r"(\w+)" + "\ufdd1")

VARIABLE_NAME = "[A-Za-z_][A-Za-z0-9_]*"
VARIABLE = rf"\$\{{{VARIABLE_NAME}\}}"
"""The pattern of `${NAME}`. It has no group, so that it can be a part of other patterns."""
REFERENCE = re.compile(rf"\$\$\{{|\$\{{({VARIABLE_NAME})\}}")
"""An escaped `$${`, or a variable with its name in group 1."""


def mark(name: str) -> str:
    """What stands for the secret until its value is read."""
    return f"{MARK_START}{name}\ufdd1"


def spell(text: str) -> str:
    """The text with `${NAME}` for each mark, for people to read."""
    return MARK.sub(r"${\1}", text) if MARK_START in text else text


def fill_marks(text: str, lookup: Callable[[str], str | None]) -> str:
    """The text with `lookup(NAME)` for each mark. A mark for which that gives None stays."""
    return MARK.sub(lambda found: found[0] if (value := lookup(found[1])) is None else value, text)


def expand_setting(text: str, lookup: Callable[[str], str]) -> str:
    """The text with `lookup(NAME)` for each `${NAME}`, and `${` for each `$${`."""
    return REFERENCE.sub(lambda match: lookup(match[1]) if match[1] else "${", text)
