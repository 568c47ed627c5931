"""Text for people, as lines of styled spans. `paint` is the one place where it becomes terminal output."""

import re
from collections.abc import Iterable, Iterator, Sequence

import click

from agentcfg.text import plural, printable

SIGNS = {"create": "+", "update": "~", "delete": "-"}

Span = str | tuple[str, str]
"""Plain text, or text and a style: a colour, `bold`, `dim`, or several with spaces between."""
Line = str | Sequence[Span]

# A GitHub runner obeys `::name::` at the start of a line of the log, and `##[name]` anywhere in one.
_LOG_COMMAND = re.compile(r"^(\s*):(?=:.*::)|#(?=#\[)")

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def clip(text: str, limit: int) -> str:
    """The text cut to `limit` characters, with a note on how many are left out."""
    if len(text) <= limit:
        return text
    return f"{text[:limit]}... ({plural(len(text) - limit, 'character')} left out)"


def paint(line: Line, colour: bool = False) -> str:
    """One line, with control characters, and what would start a command in a CI log, shown as escapes."""
    if isinstance(line, str):
        text = printable(line)
    else:
        text = "".join(printable(span) if isinstance(span, str) else _styled(*span, colour) for span in line)
    if "::" in text or "##[" in text:
        return _LOG_COMMAND.sub(lambda match: f"{match[1] or ''}\\x{ord(match[0][-1]):02x}", text)
    return text


def _styled(text: str, style: str, colour: bool) -> str:
    text = printable(text)
    if not colour or not style or not text:
        return text
    words = style.split()
    foreground = next((word for word in words if word not in ("bold", "dim")), None)
    return click.style(text, fg=foreground, bold="bold" in words or None, dim="dim" in words or None)


def width(text: str) -> int:
    """How many terminal cells the text takes once painted."""
    text = printable(text)
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def utc_text(timestamp: str, *, seconds: bool = True) -> str:
    """An RFC 3339 time in UTC, as people write it."""
    return timestamp[: 19 if seconds else 16].replace("T", " ")


def commit_text(commit: str | None, dirty: bool) -> str:
    """The start of a commit's id, marked if the files differed from it."""
    return (commit or "")[:8] + ("+dirty" if dirty else "")


def paragraphs(blocks: Iterable[Iterable[Line]]) -> Iterator[Line]:
    """The blocks, with a blank line between them."""
    for index, block in enumerate(blocks):
        if index:
            yield ""
        yield from block


def section(title: str, lines: Iterable[Line]) -> Iterator[Line]:
    """The lines under their heading, or nothing if there are none."""
    if body := list(lines):
        yield ""
        yield [(f"{title}:", "bold")]
        yield from body


def table(header: Sequence[str], rows: Sequence[Sequence[Span]]) -> Iterator[Line]:
    """Aligned columns without borders, which `grep` and `awk` can read too."""
    lines: list[Sequence[Span]] = [[(title, "bold") for title in header], *rows]
    cells = [[width(cell if isinstance(cell, str) else cell[0]) for cell in line] for line in lines]
    widths = [max(column) for column in zip(*cells, strict=True)]
    for line, used in zip(lines, cells, strict=True):
        spans: list[Span] = []
        for cell, taken, room in zip(line, used, widths, strict=True):
            spans += [cell, " " * (room - taken + 2)]
        while spans and spans[-1] == " " * len(spans[-1]):
            spans.pop()
        yield spans


def narrow_table(header: Sequence[str], rows: Sequence[Sequence[Span]]) -> Iterator[Line]:
    """A table less the columns that hold only dashes, so that it fits a terminal."""
    kept = [index for index in range(len(header)) if any(row[index] != "-" for row in rows)]
    return table([header[index] for index in kept], [[row[index] for index in kept] for row in rows])


def diff_lines(diff: Iterable[str]) -> Iterator[Line]:
    """The coloured lines of one file's unified diff."""
    for number, line in enumerate(diff):
        yield [(line, "bold" if number < 2 else _DIFF_STYLES.get(line[:1], ""))]
