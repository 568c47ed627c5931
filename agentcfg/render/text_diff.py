"""A unified diff of files, in colour."""

from collections.abc import Iterable, Iterator

from agentcfg.render.lines import Line

_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def diff_lines(diff: Iterable[str]) -> Iterator[Line]:
    """One file's diff, whose first two lines name it."""
    for number, line in enumerate(diff):
        yield [(line, "bold" if number < 2 else _STYLES.get(line[:1], ""))]
