"""The files of a git commit, read from the repository's objects. Nothing is checked out or fetched."""

import errno
import hashlib
import json
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from agentcfg.data.system_text import from_system, to_system
from agentcfg.errors import AgentcfgError
from agentcfg.source.builder import MAX_FILE_BYTES
from agentcfg.source.events import SourceError
from agentcfg.source.git import ask_git, run_git, start_git
from agentcfg.source.host import Files, FolderItem
from agentcfg.text import quote

_FOLDER, _LINK, _SUBMODULE = b"40000", b"120000", b"160000"
_MOST_LINKS = 40
_CONVERSIONS = ("filter", "ident", "working-tree-encoding")
_LFS_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\n(?:.*\n){1,9}?size (\d{1,20})\n")


class RevisionError(AgentcfgError):
    """git can't give the commit, or a part of it."""

    rule = "bad-revision"


class _Entry(NamedTuple):
    mode: bytes
    object_id: str
    repository: str


class Revision(Files):
    """A commit's files at the paths of the work tree. Paths outside the repository are those on disk."""

    def __init__(self, top: str, commit: str, cleanup: ExitStack) -> None:
        self.commit = commit
        self._top, self._inside, self._cleanup = top, top.rstrip(os.sep) + os.sep, cleanup
        self._processes: dict[tuple[object, ...], subprocess.Popen[bytes]] = {}
        self._folders: dict[str, dict[str, _Entry]] = {}
        self._real_folders: dict[str, str] = {}
        self._last: tuple[str, int, bytes | None] | None = None

    def real(self, path: str | Path, links: int = 0) -> str:
        above, name = os.path.split(path)
        if above == str(path):
            return above
        if above not in self._real_folders:
            self._real_folders[above] = self.real(above, links)
        above = self._real_folders[above]
        here = os.path.normpath(above.rstrip(os.sep) + os.sep + name)
        if not here.startswith(self._inside):
            return self.real(target, links + 1) if (target := super().real(here)) != here else here
        entry = self._entry(here)
        if entry and entry.mode == _LINK and links < _MOST_LINKS:
            return self.real(Path(above, os.fsdecode(self._content(entry, here))), links + 1)
        return here

    def exists(self, path: str | Path, *, follow_links: bool = True) -> bool:
        real = self.real(path) if follow_links else str(Path(self.real(Path(path).parent), Path(path).name))
        if not real.startswith(self._inside):
            return super().exists(real, follow_links=follow_links)
        entry = self._entry(real)
        return entry is not None and not (follow_links and entry.mode == _LINK)

    def is_folder(self, path: str | Path) -> bool:
        if not (real := self.real(path)).startswith(self._inside):
            return super().is_folder(real)
        entry = self._entry(real)
        return entry is not None and entry.mode in (_FOLDER, _SUBMODULE)

    def items(self, folder: str | Path) -> list[FolderItem]:
        if not ((real := self.real(folder)) + os.sep).startswith(self._inside):
            return super().items(folder)
        if not self.is_folder(real):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
        return [
            FolderItem(name, path := f"{folder}{os.sep}{name}", entry.mode == _LINK, self.is_folder(path))
            for name, entry in sorted(self._folder(real).items())
        ]

    def size(self, path: str | Path) -> int | None:
        if not (real := self.real(path)).startswith(self._inside):
            return super().size(real)
        return None if self.is_folder(real) else self._file(real)[0]

    def read(self, path: Path) -> bytes:
        if not (real := self.real(path)).startswith(self._inside):
            return super().read(path)
        if (content := self._file(real)[1]) is None:
            raise OSError(errno.EFBIG, os.strerror(errno.EFBIG))
        return content

    def listings(self) -> tuple[set[Path], set[Path]]:
        """All the files of the commit, and those of the work tree that git does not ignore."""

        def listed(*command: str) -> set[Path]:
            return {Path(self._top, name) for name in _ask(self._top, *command).split("\0") if name}

        now = listed("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return listed("ls-tree", "-zr", "--name-only", self.commit), now - listed("ls-files", "-zd")

    def not_checked_out(self, folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
        return []

    def is_ignored(self, path: Path) -> bool:
        return False

    def _entry(self, real: str) -> _Entry | None:
        above, name = os.path.split(real)
        return self._folder(above).get(name)

    def _folder(self, real: str) -> dict[str, _Entry]:
        """What a folder holds, by name. Anything else holds nothing."""
        if real not in self._folders:
            entry = self._entry(real) if real != self._top else _Entry(_FOLDER, self.commit, real)
            if entry and entry.mode == _SUBMODULE:
                entry = self._submodule(entry, real)
            self._folders[real] = {}
            if entry and entry.mode == _FOLDER:
                tree = self._content(entry._replace(object_id=entry.object_id + "^{tree}"), real)
                line = re.compile(rb"0*(\d+) ([^\0]+)\0(.{%d})" % (len(entry.object_id) // 2), re.DOTALL)
                self._folders[real] = {
                    os.fsdecode(name): _Entry(mode, object_id.hex(), entry.repository)
                    for mode, name, object_id in line.findall(tree)
                }
        return self._folders[real]

    def _submodule(self, entry: _Entry, real: str) -> _Entry | None:
        """The submodule's top folder. One that has not moved and is not checked out is empty, as on disk."""
        name = os.path.relpath(real, entry.repository)
        if Path(real, ".git").exists():
            return _Entry(_FOLDER, entry.object_id, real)
        if _ask(entry.repository, "rev-parse", "--verify", "--quiet", f"HEAD:{name}") == entry.object_id:
            return None
        kept = Path(entry.repository, _ask(entry.repository, "rev-parse", "--git-path", f"modules/{name}"))
        return _Entry(_FOLDER, entry.object_id, str(kept) if kept.is_dir() else entry.repository)

    def _file(self, real: str) -> tuple[int, bytes | None]:
        """A file's size and content. One that is too large to be a source is not read."""
        entry = self._entry(real)
        if entry is None or entry.mode in (_FOLDER, _SUBMODULE, _LINK):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
        if not self._last or self._last[0] != real:  # each file is asked for its size, and then read
            size, content = self._header("--batch-check", entry, real)[0], None
            if size <= MAX_FILE_BYTES:
                content = self._content(entry, real)
                if pointer := _LFS_POINTER.match(content):
                    size = int(pointer[1])
            if content is not None and size <= MAX_FILE_BYTES:
                if pointer and (on_disk := self._on_disk(real)) and _lfs_id(on_disk) in content:
                    content = on_disk  # even if the work tree has taken it out of LFS
                elif self._has_filter(entry, real):
                    content = self._filtered(entry, real)
                size = len(content)
            self._last = real, size, content if size <= MAX_FILE_BYTES else None
        return self._last[1:]

    def _has_filter(self, entry: _Entry, real: str) -> bool:
        """Whether git's attributes make a checkout of the file differ from its object, beyond line ends."""
        answer = self._send(entry, real, "check-attr", "--stdin", *_CONVERSIONS)
        values = [answer.readline().split()[-1:] for _ in _CONVERSIONS]
        return any(value not in ([b"unspecified"], [b"unset"]) for value in values)

    def _filtered(self, entry: _Entry, real: str) -> bytes:
        """The file as a checkout has it. Only git's own settings name the programs that this may run."""
        if on_disk := self._on_disk(real):
            object_id = self._send(entry, real, "hash-object", "--stdin-paths").readline()
            if object_id.strip().decode() == entry.object_id:
                return on_disk
        name = os.path.relpath(real, entry.repository)
        words = (*self._settings(entry), "cat-file", "--filters", f"--path={name}", entry.object_id)
        done = run_git(entry.repository, *words)
        if done.failed or _LFS_POINTER.match(content := os.fsencode(done.output)):
            hint = f"for Git LFS, run `git lfs fetch origin {self.commit}`; another filter needs its program"
            raise SourceError("unreadable-file", "git's filter can't give this version of the file", hint)
        return content

    def _on_disk(self, real: str) -> bytes:
        """The work tree's file. It is empty if there is none that could be a source."""
        size = super().exists(real) and super().size(real)
        return super().read(Path(real)) if size and size <= MAX_FILE_BYTES else b""

    def _content(self, entry: _Entry, real: str) -> bytes:
        size, answer = self._header("--batch", entry, real)
        return answer.read(size + 1)[:-1]

    def _header(self, mode: str, entry: _Entry, real: str) -> tuple[int, IO[bytes]]:
        """An object's size, and the rest of what `git cat-file` answers."""
        answer = self._send(entry, entry.object_id, "cat-file", mode)
        if not (size := answer.readline().rpartition(b" ")[2].strip()).isdigit():
            name = quote(from_system(os.path.relpath(real, self._top)), 200)
            hint = "fetch it: a partial clone lacks old files, and a submodule needs its own earlier commit"
            raise RevisionError(f"this checkout lacks {name} as of commit {self.commit[:12]}", hint=hint)
        return int(size), answer

    def _send(self, entry: _Entry, line: str, *command: str) -> IO[bytes]:
        """Write a line to a git that keeps running, and return its output. That is empty if git has ended."""
        key = os.getpid(), entry.repository, command  # a forked worker must not share its parent's pipes
        if key not in self._processes:
            started = start_git(entry.repository, *self._settings(entry), *command)
            self._processes[key] = self._cleanup.enter_context(started)
            self._cleanup.callback(started.kill)
        process = self._processes[key]
        assert process.stdin and process.stdout
        if "\n" in line:
            line = json.dumps(line, ensure_ascii=False)  # git takes a quoted path
        with suppress(BrokenPipeError):
            os.write(process.stdin.fileno(), os.fsencode(f"{line}\n"))
        return process.stdout

    def _settings(self, entry: _Entry) -> tuple[str, ...]:
        """Keep Git LFS from downloading. From git 2.43 on, the attributes are the commit's own too."""
        attributes = ("-c", f"attr.tree={self.commit}") if entry.repository == self._top else ()
        return "-c", f"lfs.url=file://{os.devnull}", *attributes


def _lfs_id(content: bytes) -> bytes:
    """The line by which a pointer of Git LFS names this content."""
    return f"\noid sha256:{hashlib.sha256(content).hexdigest()}\n".encode()


@contextmanager
def merge_base(folder: Path, revision: str) -> Iterator[Revision]:
    """The files at the merge base of a revision and HEAD, in the repository that holds the folder."""
    start = str(next(path for path in (folder, *folder.parents) if path.is_dir()))
    try:
        up = run_git(start, "rev-parse", "--show-cdup")
    except OSError as error:
        hint = "--base needs git: install it, and put it on the PATH"
        raise RevisionError(f"git can't be run: {error.strerror}", hint=hint) from None
    if up.failed or not up.output:
        hint = "--base needs a git checkout; --env with --to-env does not"
        raise RevisionError(
            f"git finds no work tree here: {up.cause or 'it is a bare repository'}", hint=hint
        )
    top = os.path.realpath(Path(start, up.output.strip()))
    shallow = _ask(top, "rev-parse", "--is-shallow-repository") == "true"
    deepen = "this checkout is shallow: fetch the revision and more history, as with `git fetch --unshallow`"
    found = _object_id(top, _branch_before_tag(top, to_system(revision)))
    if not found.isalnum() or not _object_id(top, found + "^{commit}"):
        hint = deepen if shallow else "name a branch, a tag or a commit; `git branch -a` lists the branches"
        raise RevisionError(f"git knows no commit {quote(revision)}", hint=hint)
    if not (commit := _ask(top, "merge-base", found, "HEAD")):
        hint = deepen if shallow else "name the branch from which this one started"
        raise RevisionError(f"{quote(revision)} and HEAD have no merge base", hint=hint)
    with ExitStack() as cleanup:
        yield Revision(top, commit, cleanup)


def _branch_before_tag(top: str, revision: str) -> str:
    """The revision with its branch in full, where git would take a tag. Pushing one needs no review."""
    name = re.split("[~^]", revision)[0]
    if name == "HEAD" or not _is_ref(top, f"refs/tags/{name}"):
        return revision
    branches = (f"refs/heads/{name}", f"refs/remotes/{name}", f"refs/remotes/{name}/HEAD")
    return next((each for each in branches if _is_ref(top, each)), name) + revision.removeprefix(name)


def _is_ref(top: str, name: str) -> bool:
    """Whether a ref has just this name. `rev-parse` would also find a tag that is named like it."""
    return bool(_ask(top, "show-ref", "--verify", name))


def _object_id(top: str, revision: str) -> str:
    return _ask(top, "rev-parse", "--verify", "--quiet", "--end-of-options", revision)


def _ask(folder: str, *arguments: str) -> str:
    """In a long history an answer can take any time."""
    return ask_git(folder, *arguments, timeout=None)
