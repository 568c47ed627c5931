"""Filling a comment of limited size with whole items, so that no cut leaves a fence or a tag open."""

from collections.abc import Iterator
from dataclasses import dataclass, field

_ROOM_FOR_FRAME = 160
"""The bytes kept for a section's heading, and its line on what is missing."""


def size(text: str) -> int:
    """The size in UTF-8 bytes, which is never less than a server's count of characters."""
    return len(text.encode(errors="backslashreplace"))


@dataclass
class Section:
    """Items under a heading."""

    title: str
    noun: str
    total: int
    items: Iterator[tuple[str, int]]
    """Each item's text, and how many of `total` it stands for. Those that can't fit are never rendered."""
    share: float
    """The part of the room that it gets before any section gets more."""
    separator: str
    _taken: list[tuple[str, int]] = field(default_factory=list)
    _waiting: tuple[str, int] | None = None

    @property
    def left_out(self) -> int:
        """How many of `total` are not shown."""
        return self.total - sum(count for _, count in self._taken)

    def take(self, room: int) -> int:
        """Take items in order while they fit, and return the room used."""
        used = 0
        while item := self._waiting or next(self.items, None):
            cost = size(item[0]) + len(self.separator)
            if used + cost > room:
                self._waiting = item
                break
            self._waiting, used = None, used + cost
            self._taken.append(item)
        return used

    def text(self) -> str:
        """The heading, the items taken, and how many are left out."""
        items = self.separator.join(text for text, _ in self._taken)
        rest = f"_{self.left_out:,} more left out._" if self.left_out else ""
        return "\n\n".join(filter(None, [f"#### {self.title}", items, rest]))


def fit(sections: list[Section], room: int) -> str:
    """The sections as text within `room`. Each gets its share, and the earliest get what remains."""
    sections = [section for section in sections if section.total]
    room -= sum(max(_ROOM_FOR_FRAME, size(section.title) + _ROOM_FOR_FRAME // 2) for section in sections)
    room -= sum([section.take(int(room * section.share)) for section in sections])
    for section in sections:
        room -= section.take(room)
    return "\n\n".join(section.text() for section in sections)
