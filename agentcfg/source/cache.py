"""What one compilation keeps for the next, in a process that checks the same project again and again."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

from agentcfg.source.reader import SourceFile

T = TypeVar("T")


class Cache:
    """This cache keeps nothing. It is the default, since a command compiles once."""

    def __init__(self, files: Iterable[SourceFile] = ()) -> None:
        self.files = {file.path: file for file in files}
        """The source files as they were last read. A text that is still the same is not parsed again."""

    def keep_files(self, files: Iterable[SourceFile]) -> None:
        """Take the files that a compilation has read."""

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The result of `compute`, which must report nothing, and depend only on the key and the settings.

        Files, documents, entries and units are compared by identity. Each is the same object in the next
        compilation if all that it is made from is unchanged.
        """
        return compute()

    def begin(self, settings: Hashable) -> None:
        """Start a compilation. Nothing is kept from one with other settings."""


class FileCache(Cache):
    """Keeps the parsed files, which also serve another environment or revision."""

    def keep_files(self, files: Iterable[SourceFile]) -> None:
        self.files = {file.path: file for file in files}


class LastRunCache(FileCache):
    """Also keeps the results that the last compilation used, and no others."""

    def __init__(self) -> None:
        super().__init__()
        self._settings: Hashable = None
        self._used: dict[Hashable, Any] = {}
        self._earlier: dict[Hashable, Any] = {}

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        result: T = self._earlier.get(key, self)
        if result is self and (result := self._used.get(key, self)) is self:
            result = compute()
        self._used[key] = result
        return result

    def begin(self, settings: Hashable) -> None:
        self._earlier, self._used = self._used if settings == self._settings else {}, {}
        self._settings = settings
