"""Plain data as tidy YAML that every parser reads the same way."""

from collections.abc import Iterator, Mapping

from agentcfg.data.scalars import well_formed
from agentcfg.source.quoting import HAS_HIDDEN, inline

INDENT = 2
LONGEST_SIMPLE_KEY = 1000
"""In bytes. Parsers look no further than 1,024 for a key's colon."""


def dump_yaml(data: object) -> str:
    """One document in `fmt`'s layout, with keys in the order given. A lone surrogate becomes U+FFFD."""
    return "".join(line + "\n" for line in _lines(data, 0)) if _has_items(data) else inline(data) + "\n"


def _has_items(value: object) -> bool:
    return isinstance(value, Mapping | list | tuple) and bool(value)


def _lines(value: object, column: int) -> Iterator[str]:
    margin = " " * column
    if isinstance(value, Mapping):
        for key, item in value.items():
            head = f"{margin}{inline(key)}:"
            if len(head.encode()) - column > LONGEST_SIMPLE_KEY:
                yield f"{margin}? {inline(key)}"
                head = f"{margin}:"
            if _has_items(item):
                yield head
                yield from _lines(item, column + INDENT)
            else:
                yield from _scalar_lines(head, item, column + INDENT)
    elif isinstance(value, list | tuple):
        for item in value:
            if _has_items(item):
                lines = _lines(item, column + INDENT)
                yield f"{margin}- {next(lines)[column + INDENT :]}"
                yield from lines
            else:
                yield from _scalar_lines(f"{margin}-", item, column + INDENT)


def _scalar_lines(head: str, value: object, column: int) -> Iterator[str]:
    if not isinstance(value, str) or "\n" not in value or not value.strip() or HAS_HIDDEN.search(value):
        yield f"{head} {inline(value)}"
        return
    indentation = str(INDENT) if value[0] in " \n" else ""
    chomping = "+" if value.endswith("\n\n") else "" if value.endswith("\n") else "-"
    yield f"{head} |{indentation}{chomping}"
    for line in well_formed(value).removesuffix("\n").split("\n"):
        yield " " * column + line if line else ""
