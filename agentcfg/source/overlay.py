"""Unsaved files, laid over the files of a host."""

import errno
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agentcfg.source.host import Files, FolderItem, Host


def overlaid(host: Host, contents: Mapping[Path, bytes | None]) -> Host:
    """The host with this content in some files, which need not exist. None hides a file."""
    return replace(
        host, files=Overlay(host.files, {host.absolute(path): contents[path] for path in contents})
    )


class Overlay(Files):
    """Other files with some changed, added or hidden. A new file brings its folders with it."""

    def __init__(self, below: Files, contents: Mapping[Path, bytes | None]) -> None:
        self._below, self.folder_hint = below, below.folder_hint
        self._contents: dict[str, bytes] = {}
        self._hidden: set[Path] = set()
        self._folders: dict[str, dict[str, bool]] = {}
        """For each folder above an unsaved file, the names that lead there, and whether each is a folder."""
        for path, content in contents.items():
            if content is None:
                self._hidden.add(self._entry(path))
                continue
            real = Path(below.real(path))
            self._contents[str(real)] = content
            for step in (real, *real.parents[:-1]):
                self._folders.setdefault(str(step.parent), {})[step.name] = step != real

    def _entry(self, path: str | Path) -> Path:
        """The path with its folder's links followed. Hiding a link does not hide its target."""
        return Path(self.real(Path(path).parent), Path(path).name)

    def _is_hidden(self, path: str | Path) -> bool:
        return bool(self._hidden) and self._entry(path) in self._hidden

    def _content(self, path: str | Path) -> bytes | None:
        if self._is_hidden(path):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
        return self._contents.get(self.real(path))

    def real(self, path: str | Path) -> str:
        return self._below.real(path)

    def exists(self, path: str | Path, *, follow_links: bool = True) -> bool:
        if "\0" in str(path) or self._is_hidden(path):
            return False
        real = self.real(path)
        unsaved = real in self._contents or real in self._folders
        return unsaved or self._below.exists(path, follow_links=follow_links)

    def is_folder(self, path: str | Path) -> bool:
        return self._below.is_folder(path) or (self.exists(path) and self.real(path) in self._folders)

    def provide(self, folder: str | Path) -> None:
        self._below.provide(folder)

    def items(self, folder: str | Path) -> list[FolderItem]:
        added = self._folders.get(self.real(folder), {})
        items = {name: FolderItem(name, str(Path(folder, name)), False, added[name]) for name in added}
        with suppress(*([FileNotFoundError] if added else [])):
            items |= {item.name: item for item in self._below.items(folder)}
        return sorted(item for item in items.values() if not self._is_hidden(item.path))

    def size(self, path: str | Path) -> int | None:
        return self._below.size(path) if (content := self._content(path)) is None else len(content)

    def read(self, path: Path) -> bytes:
        return self._below.read(path) if (content := self._content(path)) is None else content

    def not_checked_out(self, folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
        return self._below.not_checked_out(folder, suffixes)

    def is_ignored(self, path: Path) -> bool:
        return self._below.is_ignored(path)
