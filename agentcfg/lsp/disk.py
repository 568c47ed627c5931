"""The files on disk, read once and then watched for changes."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from agentcfg.source.host import Files, FolderItem

T = TypeVar("T")
_SETTLED_SECONDS = 2
"""The coarsest step of a file system's clock. A file can change twice within it, and keep its time."""


class WatchedFiles(Files):
    """Remembers each answer, and the state of the path that it was about. It needs no help from an editor."""

    def __init__(self) -> None:
        self._states: dict[str, object] = {}
        self._answers: dict[tuple[object, str], Any] = {}

    def refresh(self) -> bool:
        """Whether a path that was asked about may have changed. All answers are then forgotten."""
        if all(_state(path) == state for path, state in self._states.items()):
            return False
        self._states, self._answers = {}, {}
        return True

    def _watch(self, path: str) -> None:
        if path not in self._states:
            state = _state(path)
            is_recent = state and abs(time.time() - max(state[:2])) < _SETTLED_SECONDS
            self._states[path] = object() if is_recent else state

    def _ask(self, question: Callable[[Files, Any], T], path: str | Path) -> T:
        if (key := (question, str(path))) not in self._answers:
            self._watch(key[1])
            self._answers[key] = question(self, path)
        answer: T = self._answers[key]
        return answer

    def exists(self, path: str | Path, *, follow_links: bool = True) -> bool:
        self._watch(str(path))
        return super().exists(path, follow_links=follow_links)

    def real(self, path: str | Path) -> str:
        return self._ask(Files.real, path)

    def items(self, folder: str | Path) -> list[FolderItem]:
        return self._ask(Files.items, folder)

    def size(self, path: str | Path) -> int | None:
        return self._ask(Files.size, path)

    def read(self, path: Path) -> bytes:
        return self._ask(Files.read, path)


def _state(path: str) -> tuple[float, float, int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116 - quicker, and called for every source
    except (OSError, ValueError):
        return None
    return status.st_mtime, status.st_ctime, status.st_size, status.st_ino
