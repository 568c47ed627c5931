"""Finding source files. Nothing is skipped in silence that could look like a deletion."""

import fnmatch
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from agentcfg.diagnostics import Diagnostic, Location
from agentcfg.model.project import PROJECT_FILE

SUFFIXES = (".yaml", ".yml", ".json")
SKILL_FILE = "SKILL.md"


class Tree:
    """The folders that sources, links and includes must stay in, and how paths in them are shown."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self._roots = [Path(os.path.realpath(root)) for root in roots]
        self._cwd = str(Path.cwd())
        self._near = Path(self._cwd).is_relative_to(self._roots[0])

    def holds(self, real: Path) -> bool:
        """Whether a path without links lies inside."""
        return any(real.is_relative_to(root) for root in self._roots)

    def name(self, path: Path) -> str:
        """Relative to the working directory where that is short, so that editors can follow it."""
        text = str(path)
        if text.startswith(self._cwd + os.sep):
            text = text[len(self._cwd) + 1 :]
        elif self._near and path.is_relative_to(self._roots[0]):
            text = os.path.relpath(text, self._cwd)
        return text.replace(os.sep, "/")

    def path(self, name: str) -> Path:
        """The absolute path that `name` stands for."""
        return Path(os.path.normpath(Path(self._cwd, name)))


def exclusion(root: Path, globs: Sequence[str]) -> Callable[[str], bool]:
    """A test for absolute paths. A glob without a slash matches a name at any depth; `**/` may be empty."""
    if not globs:
        return lambda _: False
    patterns = []
    for glob in globs:
        glob = glob.removeprefix("./").rstrip("/")
        anchored = glob.lstrip("/")
        patterns += [anchored, anchored.replace("**/", "")] + ([] if "/" in glob else [f"*/{glob}"])
    matcher = re.compile("|".join(map(fnmatch.translate, patterns)))
    start = len(str(root).rstrip(os.sep)) + 1
    return lambda path: matcher.match(path[start:].replace(os.sep, "/")) is not None


class Finder:
    """Collects the source files under some paths, each once however it is reached."""

    def __init__(self, tree: Tree, excluded: Callable[[str], bool], project_file: Path | None) -> None:
        self.files: list[Path] = []
        self.diagnostics: list[Diagnostic] = []
        self._tree, self._excluded = tree, excluded
        self._project_file = str(project_file or "")
        self._seen: set[str] = set()
        self._found = 0

    def add(self, path: Path) -> bool:
        """Add a file or a folder that exists. Says whether it holds any source."""
        before, real = self._found, os.path.realpath(path)
        if path.is_dir():
            self._folder(str(path), real, ())
        else:
            self._file(str(path), real)
        return self._found > before

    def _folder(self, path: str, real: str, ancestors: tuple[str, ...]) -> None:
        try:
            with os.scandir(path) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError as error:
            hint = "check its permissions, or exclude it"
            return self._report("unreadable-file", path, f"the folder can't be read: {error.strerror}", hint)
        if ancestors and any(entry.name == SKILL_FILE for entry in entries):
            return None
        ancestors = (*ancestors, real)
        for entry in entries:
            if entry.name.startswith(".") or self._excluded(entry.path):
                continue
            target = self._follow(entry, ancestors) if entry.is_symlink() else real + os.sep + entry.name
            if target and entry.is_dir():
                self._folder(entry.path, target, ancestors)
            elif target and entry.name.lower().endswith(SUFFIXES):
                self._file(entry.path, target)
        return None

    def _follow(self, link: os.DirEntry[str], ancestors: tuple[str, ...]) -> str | None:
        try:
            target = Path(os.path.realpath(link.path, strict=True))
        except OSError:
            fault = "is broken, or loops"
        else:
            if any(Path(folder).is_relative_to(target) for folder in ancestors) and self._tree.holds(target):
                fault = "loops: it leads to a folder that holds it"
            elif self._tree.holds(target) or not (target.is_dir() or link.name.lower().endswith(SUFFIXES)):
                return str(target)
            else:
                fault = "leaves the project"
        hint = "mend, remove or exclude it: skipping it could look like a deletion"
        self._report("bad-link", link.path, f"this link {fault}", hint)
        return None

    def _file(self, path: str, real: str) -> None:
        if self._project_file in (path, real):
            return
        if path.endswith(os.sep + PROJECT_FILE):
            hint = "name it with --project, or add its folder to `exclude`"
            self._report("nested-project", path, "another project lies among the sources", hint)
            return
        self._found += 1
        if real not in self._seen:
            self._seen.add(real)
            self.files.append(Path(path))

    def _report(self, rule: str, path: str, message: str, hint: str) -> None:
        self.diagnostics.append(
            Diagnostic(rule, "error", message, hint, Location(self._tree.name(Path(path))))
        )
