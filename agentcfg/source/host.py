"""All that the compiler takes from outside: files, the working directory and secrets."""

import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from agentcfg.data.system_text import from_system, to_system
from agentcfg.errors import AgentcfgError
from agentcfg.source.git import ask_git
from agentcfg.source.secret_files import EnvFile, read_secret_file

_SUBMODULE, _LINK = "160000", "120000"


class FolderItem(NamedTuple):
    """One name in a folder. A link to a folder is both a link and a folder."""

    name: str
    path: str
    is_link: bool
    is_folder: bool


class Files:
    """The files on disk, by absolute path. A subclass can give others, such as those of a git revision."""

    folder_hint = "check its permissions, or exclude it"
    """What to do about a folder that `items` refuses."""

    def real(self, path: str | Path) -> str:
        """The path with its links followed, whether or not it exists."""
        return os.path.realpath(path)

    def exists(self, path: str | Path, *, follow_links: bool = True) -> bool:
        """Whether anything is there. A broken link counts only if links are not followed."""
        return (os.path.exists if follow_links else os.path.lexists)(path)

    def is_folder(self, path: str | Path) -> bool:
        """Whether the path is a folder, or a link to a folder."""
        return os.path.isdir(path)  # noqa: PTH112 - also false for a name that the system refuses

    def provide(self, folder: str | Path) -> None:
        """Be told that a folder is about to be searched for sources. sync then fetches a submodule."""

    def items(self, folder: str | Path) -> list[FolderItem]:
        """What a folder holds, sorted by name. Raises `OSError`."""
        with os.scandir(folder) as scan:
            return sorted(
                FolderItem(
                    e.name, e.path, e.is_symlink(), self.is_folder(e.path) if e.is_symlink() else e.is_dir()
                )
                for e in scan
            )

    def size(self, path: str | Path) -> int | None:
        """A regular file's size in bytes, and None for a folder, a pipe or a device. Raises `OSError`."""
        status = os.stat(path)  # noqa: PTH116 - quicker, and called for every source
        return status.st_size if stat.S_ISREG(status.st_mode) else None

    def read(self, path: Path) -> bytes:
        """A file's content. Raises `OSError`."""
        with path.open("rb", buffering=0) as file:
            return file.readall()

    def not_checked_out(self, folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
        """The submodules, links to folders and files with these suffixes that git has and the disk lacks."""
        found = []
        for line in ask_git(folder, "ls-files", "--stage", "-t", "-z", timeout=None).split("\0")[:-1]:
            facts, name = line.split("\t", 1)
            (status, mode, *_), path = facts.split(), folder / name
            if mode == _SUBMODULE:
                absent = not any(path.glob("[!.]*"))
            elif status == "S" and not os.path.lexists(path):  # left out by a sparse checkout
                absent = mode == _LINK or name.lower().endswith(suffixes)
            else:  # with core.symlinks off, a link is a file that holds its target
                absent = mode == _LINK and not path.is_symlink() and _names_folder(path)
            if absent:
                found.append(path)
        return found

    def is_ignored(self, path: Path) -> bool:
        """Whether git ignores the path. Without git or a repository, nothing is ignored."""
        return bool(ask_git(path.parent, "check-ignore", f"./{path.name}"))


def _names_folder(file: Path) -> bool:
    try:
        return (file.parent / file.read_text("utf-8")).is_dir()
    except (OSError, ValueError):
        return False


@dataclass(frozen=True, eq=False)
class Host:
    """Where the compiler runs. By default, that is this process and its disk."""

    files: Files = field(default_factory=Files)
    cwd: Path = field(default_factory=Path.cwd)
    variables: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)
    may_fork: bool = False
    """Whether work may be spread over child processes. Only the command line allows it."""
    env_files: tuple[EnvFile, ...] = ()
    _secret_files: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    """By path, each file that was read. A copy of the host reads anew, as each round of `sync` must."""

    def absolute(self, path: str | Path) -> Path:
        """The path from the working directory, without `..`. Links are not followed."""
        return Path(os.path.normpath(self.cwd / path))

    def secret(self, name: str) -> str | None:
        """The value of `NAME`, or that in the file `NAME_FILE`. Every secret and credential is read here.

        The process comes first, and then the env files from the last. An empty value gives way to any other.
        """
        found = None
        for variables in (self.variables, *(file.variables for file in reversed(self.env_files))):
            value, path = variables.get(name), variables.get(f"{name}_FILE")
            if value and path:
                message = f"both {name} and {name}_FILE are set"
                raise AgentcfgError(message, hint="unset one of them", rule="missing-secret")
            if path and path not in self._secret_files:
                self._secret_files[path] = read_secret_file(name, to_system(path))
            if value or path:
                return self._secret_files[path] if path else from_system(value or "")
            found = found if value is None else value
        return found
