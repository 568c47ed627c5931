"""The scanner's tokens, and the comments between them."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.cyaml import CParser
from ruamel.yaml.error import YAMLError

from agentcfg.source.events import LEADING_QUESTION_MARK
from agentcfg.yamledit.tree import COMMENTED_ITEM, COMMENTED_KEY, LayoutError

_NOT_ASCII = re.compile(r"[^\t\n -~]")
_TABBED_BLANK = re.compile(r"^ *\t[ \t]*(?=#|$)", re.MULTILINE)


class Token(NamedTuple):
    """A token and its offsets. `kind` is the scanner's class name less `Token`. An implied one is empty."""

    kind: str
    start: int
    end: int
    value: str


class _Line(NamedTuple):
    column: int
    text: str
    end: int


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
                yield _Line(column, "#" + line.text[head:], line.end)
                continue
        yield line


def _scan(text: str) -> list[Token]:
    # Only offsets are needed. In ASCII no scanner can count them differently, or see a line break in U+2028.
    text = LEADING_QUESTION_MARK.sub("z", _NOT_ASCII.sub("z", text))
    text = _TABBED_BLANK.sub(lambda blank: " " * len(blank[0]), text)  # the scanners refuse these tabs
    try:
        CParser(text).raw_parse()
        scanned: list[Any] = list(iter(CParser(text).get_token, None))
    except YAMLError:  # it refuses some valid YAML 1.2
        try:
            scanned = list(YAML(typ="safe", pure=True).scan(text))
        except YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            raise LayoutError("this syntax", mark.index if mark else 0) from None
    return [
        Token(
            type(token).__name__.removesuffix("Token"),
            token.start_mark.index,
            token.end_mark.index,
            getattr(token, "value", ""),
        )
        for token in scanned[1:]
    ]


class Tokens:
    """Reads tokens one by one. A comment not claimed before the next token is kept for `strays`."""

    def __init__(self, text: str, *, find_code: bool) -> None:
        self.text = text
        self._find_code = find_code
        self.comments: list[tuple[int, str]] = []
        self.token_end = 0
        self.claimed_end = 0
        self._tokens = _scan(text)
        self._index = 0
        self.next = self._tokens[0]
        self._trailing: _Line | None = None
        self._lines: list[_Line] = []
        self._strays: list[str] = []
        self._read_gap(at_line_start=True)

    def column(self, offset: int) -> int:
        """The column of an offset in the text, counted from 0."""
        return offset - self.text.rfind("\n", 0, offset) - 1

    def take(self, end: int | None = None) -> Token:
        """Move past the next token. `end` corrects the scanner's idea of where it stops."""
        token = self.next
        self._index += 1
        self.next = self._tokens[self._index]
        if token.end > token.start:
            if self._trailing or self._lines:
                self._strays += filter(None, [self.trailing().strip(), *self.lines()])
            self.token_end = self.claimed_end = token.end if end is None else end
            self._read_gap(at_line_start=False)
        return token

    def accept(self, kind: str) -> Token | None:
        """Take the next token if it is of this kind."""
        return self.take() if self.next.kind == kind else None

    def trailing(self) -> str:
        """Claim the comment at the end of the last token's line."""
        line, self._trailing = self._trailing, None
        if not line:
            return ""
        self.claimed_end = line.end
        return " " * max(line.column, 1) + line.text

    def lines(self, deeper_than: int | None = None) -> list[str]:
        """Claim the comment lines and blank lines ahead: all, or the first ones indented past a column."""
        if not (count := len(self._lines)):
            return []
        if deeper_than is not None:
            count = 0
            for index, line in enumerate(self._lines):
                if line.text and line.column <= deeper_than:
                    break
                if line.text:
                    count, self.claimed_end = index + 1, line.end
        claimed, self._lines = self._lines[:count], self._lines[count:]
        return [line.text for line in claimed]

    def commented_items(self, column: int) -> list[str]:
        """Claim the commented-out list items ahead that stand at this column, with their further lines."""
        count = 0
        for index, line in enumerate(self._lines if self._find_code else ()):
            is_item = line.column == column and (
                COMMENTED_ITEM.match(line.text) or (count and _depth(line) > 1)
            )
            if is_item or (count and line.text and line.column > column):
                count, self.claimed_end = index + 1, line.end
            elif line.text:
                break
        claimed, self._lines = self._lines[:count], self._lines[count:]
        return [line.text for line in claimed]

    def strays(self) -> list[str]:
        """Claim the comments that were passed over."""
        strays, self._strays = self._strays, []
        return strays

    def _read_gap(self, *, at_line_start: bool) -> None:
        index = self._index
        while index < len(self._tokens) and self._tokens[index].start == self._tokens[index].end:
            index += 1
        start = self.token_end
        stop = self._tokens[index].start if index < len(self._tokens) else len(self.text)
        gap = self.text[start:stop]
        if not at_line_start and not gap.strip(" \n") and gap.count("\n") < 2:
            return
        pieces = gap.split("\n")
        for number, piece in enumerate(pieces):
            comment = piece.strip(" \t")
            line = _Line(len(piece) - len(piece.lstrip(" \t")), comment, start + len(piece))
            if comment:
                if not comment.startswith("#"):
                    raise LayoutError("this syntax", start + line.column)
                self.comments.append((start + line.column, comment))
            if number == 0 and not at_line_start:
                self._trailing = line if comment else None
            elif comment or number < len(pieces) - 1:
                self._lines.append(line)
            start = line.end + 1
        if self._find_code and not at_line_start:
            self._lines = list(_indented(self._lines))
