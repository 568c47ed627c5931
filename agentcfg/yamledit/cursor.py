"""Moving through a text token by token, and collecting the comments between the tokens."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agentcfg.yamledit.tree import COMMENTED_ITEM, COMMENTED_KEY

_GAP = re.compile(r"(?:[ \t\n]+|#.*)*+")


class _Line(NamedTuple):
    column: int
    text: str


def _depth(line: _Line) -> int:
    """The number of spaces after a comment's `#`."""
    return len(line.text) - 1 - len(line.text[1:].lstrip(" "))


def _indented(lines: list[_Line]) -> Iterator[_Line]:
    """The lines, with the `#` of what was commented out at the left edge moved up to its text."""
    head, column = None, 0
    for line in lines:
        if line.text and line.column == 0:
            if head is None or _depth(line) <= head:
                head = _depth(line)
                is_code = head > 1 and (COMMENTED_ITEM.match(line.text) or COMMENTED_KEY.match(line.text))
                column = head - head % 2 if is_code else 0  # an odd space is the one that follows a `#`
            if column:
                yield _Line(column, "#" + line.text[head:])
                continue
        yield line


class Cursor:
    """A place between two tokens. A comment not claimed before the next token is kept for `strays`."""

    def __init__(self, text: str, *, find_code: bool) -> None:
        self.text = text
        self.last_end = 0
        """The offset at which the last token ends."""
        self.next = 0
        """The offset at which the next token starts."""
        self._find_code = find_code
        self._trailing = ""
        self._lines: list[_Line] = []
        self._strays: list[str] = []
        self._read_gap()

    @property
    def column(self) -> int:
        """The column of the next token, counted from 0."""
        return self.next - self.text.rfind("\n", 0, self.next) - 1

    @property
    def on_new_line(self) -> bool:
        """Whether the next token is on a later line than the last one."""
        return "\n" in self.text[self.last_end : self.next]

    def take(self, end: int) -> str:
        """Move past the next token, which ends at this offset."""
        token, self.last_end = self.text[self.next : end], end
        if self._trailing or self._lines:
            self._strays += filter(None, [self.trailing().strip(), *self.lines()])
        self._read_gap()
        return token

    def accept(self, pattern: re.Pattern[str]) -> str:
        """Take the next token if it fits the pattern."""
        found = pattern.match(self.text, self.next)
        return self.take(found.end()) if found else ""

    def trailing(self) -> str:
        """Claim the comment at the end of the last token's line, with the spaces before it."""
        comment, self._trailing = self._trailing, ""
        return comment

    def lines(self) -> list[str]:
        """Claim the comment lines and blank lines ahead."""
        return self._claim(len(self._lines))

    def lines_under(self, column: int) -> list[str]:
        """Claim the comment lines ahead that are indented past a column."""
        count = 0
        for index, line in enumerate(self._lines):
            if line.text and line.column <= column:
                break
            if line.text:
                count = index + 1
        return self._claim(count)

    def commented_items(self, column: int) -> list[str]:
        """Claim the commented-out list items ahead that stand at this column, with their further lines."""
        count = 0
        for index, line in enumerate(self._lines if self._find_code else ()):
            is_item = line.column == column and (
                COMMENTED_ITEM.match(line.text) or (count and _depth(line) > 1)
            )
            if is_item or (count and line.text and line.column > column):
                count = index + 1
            elif line.text:
                break
        return self._claim(count)

    def strays(self) -> list[str]:
        """Claim the comments that were passed over."""
        strays, self._strays = self._strays, []
        return strays

    def _claim(self, count: int) -> list[str]:
        claimed, self._lines = self._lines[:count], self._lines[count:]
        return [line.text for line in claimed]

    def _read_gap(self) -> None:
        found = _GAP.match(self.text, self.last_end)
        assert found
        gap, self.next = found[0], found.end()
        if "#" not in gap and gap.count("\n") < 2:
            return
        lines = [_Line(len(row) - len(row.lstrip(" \t")), row.strip(" \t")) for row in gap.split("\n")]
        if not lines[-1].text:  # the next token's indentation
            lines.pop()
        if self.last_end:
            spaces, comment = lines.pop(0)
            self._trailing = comment and " " * max(spaces, 1) + comment
        self._lines = list(_indented(lines)) if self._find_code and self.last_end else lines
