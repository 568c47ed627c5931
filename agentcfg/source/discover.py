"""Finding source files. Each skipped file is noted, since its objects would look deleted."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from enum import Enum
from pathlib import Path

from agentcfg.data.system_text import from_system, to_system
from agentcfg.diagnostics import Diagnostic, Location
from agentcfg.model.project import PROJECT_FILE
from agentcfg.source.events import SourceError
from agentcfg.source.host import FolderItem, Host
from agentcfg.source.reader import SourceFile, load_text

SUFFIXES = (".yaml", ".yml", ".json")
SKILL_FILE = "SKILL.md"
EXCLUDE_HINT = "if the file is not a source, add it to `exclude` in agentcfg.yaml, or move it"

_SUFFIX = re.compile("|".join(map(re.escape, SUFFIXES)), re.IGNORECASE)
_MODULES_FILE = ".gitmodules"
_SUBMODULE_PATH = re.compile(r'^\s*path\s*=\s*"?(.+?)"?\s*$', re.MULTILINE)


class SourceTree:
    """The folders that sources, links and includes must stay in, and how paths in them are shown."""

    def __init__(self, host: Host, roots: Sequence[Path]) -> None:
        self.files = host.files
        self._roots = [Path(host.files.real(root)) for root in roots]
        self._cwd = str(host.cwd)
        self._near = host.cwd.is_relative_to(self._roots[0])
        self.shared: list[Path] = []
        """The folders that `shared` names, without links."""

    def holds(self, real: Path, *, shared: bool = True) -> bool:
        """Whether a path without links lies inside or, unless that is ruled out, in a shared folder."""
        return any(real.is_relative_to(root) for root in (*self._roots, *(self.shared if shared else ())))

    def own_text(self, path: Path) -> str:
        """The text of a file that must lie in the project itself. Raises `SourceError`."""
        if not self.holds(real := Path(self.files.real(path)), shared=False):
            hint = "move the file itself into the project, where changes are reviewed"
            raise SourceError("bad-link", "it lies outside the project", hint)
        return load_text(self.files, real)

    def name(self, path: Path) -> str:
        """The path as findings show it: from the working directory if that is short, for editors' sake."""
        text = str(path)
        if text.startswith(self._cwd + os.sep):
            text = text[len(self._cwd) + 1 :]
        elif self._near and any(map(path.is_relative_to, (self._roots[0], *self.shared))):
            text = os.path.relpath(text, self._cwd)
        return from_system(text).replace(os.sep, "/")

    def path(self, name: str) -> Path:
        """The absolute path that `name` stands for."""
        return Path(os.path.normpath(Path(self._cwd, to_system(name))))


class Exclusion:
    """Tests absolute paths against the `exclude` globs, which are read as in a `.gitignore`."""

    def __init__(self, root: Path, globs: Sequence[str]) -> None:
        self.invalid: list[int] = []
        """The indexes of the globs that git's syntax does not allow."""
        self._root = root
        # To pathspec, `old/**` matches the folder itself, so that `!` could bring nothing in it back.
        self._globs = [re.sub(r"/\*\*$", "/**/*", glob.removeprefix("./")) for glob in globs]
        self._start = len(str(root).rstrip(os.sep)) + 1
        self._folders: dict[str, int | None] = {}
        if not globs:
            return
        from pathspec import PathSpec
        from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

        patterns = []
        for index, glob in enumerate(self._globs):
            try:
                patterns.append(GitIgnoreBasicPattern(f"\\{glob}" if glob.startswith("#") else glob))
            except (ValueError, re.error):
                self.invalid.append(index)
                patterns.append(GitIgnoreBasicPattern(""))
        self._spec = PathSpec(patterns, backend="simple")

    def excludes(self, path: str | Path, *, folder: bool = False) -> bool:
        """Whether a glob matches the path, or a folder above it."""
        return self._matching_glob(str(path), folder=folder) is not None

    def empties(self, folder: str | Path) -> bool:
        """Whether all that a folder could hold is excluded, as by `old/` or `old/**`."""
        if self.excludes(folder, folder=True):
            return True
        index = self._matching_glob(f"{folder}{os.sep}any", folder=False)
        has_exception = any(glob.startswith("!") for glob in self._globs)
        return index is not None and self._globs[index].endswith("/*") and not has_exception

    def within(self, source: Path) -> "Exclusion":
        """The exclusion for a folder that `sources` names: without the globs that match that folder."""
        index = self._matching_glob(str(source), folder=True)
        if index is None:
            return self
        return Exclusion(self._root, self._globs[:index] + self._globs[index + 1 :]).within(source)

    def _matching_glob(self, path: str, *, folder: bool) -> int | None:
        if not self._globs or len(path) <= self._start:
            return None
        if (parent := path.rpartition(os.sep)[0]) not in self._folders:
            self._folders[parent] = self._matching_glob(parent, folder=True)
        if self._folders[parent] is not None:  # to pathspec, `old/*` reaches only one level down
            return self._folders[parent]
        result = self._spec.check_file(from_system(path[self._start :]) + ("/" if folder else ""))
        return result.index if result.include else None


class Skip(Enum):
    """Why a file or a folder is not read."""

    EXCLUDED = "`exclude` matches it"
    HIDDEN = "its name, or a folder's, starts with a dot"
    SKILL = f"it lies in a folder with a {SKILL_FILE}"
    SUFFIX = "its name does not end like a source's"
    INCLUDED = "a source includes it with `$file`"
    SHARED = "a shared folder gives only templates and policies"


def may_include_source(file: SourceFile) -> bool:
    """Whether a file has `$file`, and names a YAML or JSON file on a line that is not a comment."""
    text = file.text
    return "$file" in text and any(
        text[text.rfind("\n", 0, found.start()) + 1] != "#" for found in _SUFFIX.finditer(text)
    )


class Finder:
    """Collects the source files under some paths, each once however it is reached, and what it passes by."""

    def __init__(self, tree: SourceTree, exclusion: Exclusion, project_file: Path | None) -> None:
        self.files: list[Path] = []
        self.real_files: set[str] = set()
        """The paths of `files` with their links resolved."""
        self.diagnostics: list[Diagnostic] = []
        self.skipped: list[tuple[str, Skip]] = []
        self.submodules: list[Path] = []
        """Git submodules that are not checked out."""
        self.included: set[str] = set()
        """The YAML and JSON files whose text a source includes, with their links resolved."""
        self.included_files: list[SourceFile] = []
        """The included files that lay among the sources, and are not read as sources."""
        self.empty_folders: list[str] = []
        self.shared_files: list[SourceFile] = []
        """The files of shared folders, also those that hold no template or policy and so are not sources."""
        self._exclusion = exclusion
        self._tree, self._files = tree, tree.files
        self._project_file = str(project_file or "")
        self._roots: dict[Path, Exclusion] = {}
        """Each source folder, with the globs that hold inside it."""
        self._found = 0

    def add(self, path: Path) -> None:
        """Add a file or a folder that exists."""
        before, real = self._found, self._files.real(path)
        if self._files.is_folder(path):
            self._roots[path] = self._exclusion.within(path)
            self._folder(str(path), real, (), self._roots[path])
        else:
            self._file(str(path), real)
        if self._found == before:
            self.empty_folders.append(self._tree.name(path))

    def add_shared(self, folder: Path, exclusion: Exclusion) -> None:
        """Add a shared folder, which may belong to another project."""
        self._roots[folder] = exclusion.within(folder)
        self._folder(str(folder), str(folder), (), self._roots[folder])

    def skip_included(self, included: list[SourceFile]) -> None:
        """Take out the files that turned out to be included by a source."""
        self.included_files, gone = included, {file.path for file in included}
        self.files = [path for path in self.files if path not in gone]
        for root in self._roots:
            if any(root in path.parents for path in gone) and not any(root in p.parents for p in self.files):
                self.empty_folders.append(self._tree.name(root))

    def is_excluded(self, path: Path) -> bool:
        """Whether `exclude` matches a file in every source folder that holds the file."""
        return all(globs.excludes(path) for root, globs in self._roots.items() if root in path.parents)

    def not_checked_out(self) -> list[Path]:
        """The paths that could hold sources, had git put them in the working tree. This runs git."""
        absent = [
            path
            for root, exclusion in self._roots.items()
            for path in self._files.not_checked_out(root, SUFFIXES)
            if not any(part.startswith(".") for part in path.relative_to(root).parts)
            and not exclusion.excludes(path, folder=not path.name.lower().endswith(SUFFIXES))
        ]
        return sorted({*self.submodules, *absent})

    def _folder(self, path: str, real: str, ancestors: tuple[str, ...], exclusion: Exclusion) -> None:
        self._files.provide(path)
        try:
            entries = self._files.items(path)
        except OSError as error:
            hint = self._files.folder_hint
            return self._report("unreadable-file", path, f"the folder can't be read: {error.strerror}", hint)
        if ancestors and any(entry.name == SKILL_FILE for entry in entries):
            return self.skipped.append((path, Skip.SKILL))
        if not ancestors or ancestors[-1] != real.rpartition(os.sep)[0]:  # a source folder, or a link
            self._check_submodules(path, real, Path(real).parents, exclusion)
        if any(entry.name == _MODULES_FILE for entry in entries):
            self._check_submodules(path, real, [Path(real)], exclusion)
        for entry in entries:
            self._entry(entry, real, (*ancestors, real), exclusion)
        return None

    def _entry(self, entry: FolderItem, real: str, ancestors: tuple[str, ...], exclusion: Exclusion) -> None:
        # A link is tested as a folder, so that `name/` excludes it even when it is broken.
        is_excluded = exclusion.excludes(entry.path, folder=entry.is_link or entry.is_folder)
        if is_excluded or (entry.is_folder and exclusion.empties(entry.path)):
            return self.skipped.append((entry.path, Skip.EXCLUDED))
        if entry.name.startswith("."):
            return self.skipped.append((entry.path, Skip.HIDDEN))
        target = self._follow(entry, ancestors) if entry.is_link else real + os.sep + entry.name
        if target is None:
            return None
        if entry.is_folder:
            return self._folder(entry.path, target, ancestors, exclusion)
        if not entry.name.lower().endswith(SUFFIXES):
            return self.skipped.append((entry.path, Skip.SUFFIX))
        return self._file(entry.path, target)

    def _check_submodules(self, path: str, real: str, holders: Iterable[Path], exclusion: Exclusion) -> None:
        """Note the empty or absent submodules under a folder, by the `.gitmodules` files of `holders`.

        That works in a copy without `.git`, too.
        """
        for holder in holders:
            with suppress(OSError):
                for name in _SUBMODULE_PATH.findall(os.fsdecode(self._files.read(holder / _MODULES_FILE))):
                    if (holder / name).is_relative_to(real):
                        self._check_submodule(Path(path), (holder / name).relative_to(real), exclusion)

    def _check_submodule(self, folder: Path, below: Path, exclusion: Exclusion) -> None:
        module = folder / below
        excluded = exclusion.empties(module)
        if excluded or module in self.submodules or any(part.startswith(".") for part in below.parts):
            return
        self._files.provide(module)
        items = self._files.items(module) if self._files.is_folder(module) else []
        if all(item.name.startswith(".") for item in items):
            self.submodules.append(module)

    def _follow(self, link: FolderItem, ancestors: tuple[str, ...]) -> str | None:
        """A link's target, or None after reporting why it can't be followed."""
        target = Path(self._files.real(link.path))
        if not self._files.exists(link.path):
            fault = "is broken, or loops"
        elif any(Path(folder).is_relative_to(target) for folder in ancestors) and self._tree.holds(target):
            fault = "loops: it leads to a folder that holds it"
        elif self._tree.holds(target) or not (link.is_folder or link.name.lower().endswith(SUFFIXES)):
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
            if Path(real).parent in self._tree.shared:
                return
            hint = "name it with --project, or add its folder to `exclude`"
            self._report("nested-project", path, "another project lies among the sources", hint)
            return
        self._found += 1
        if real not in self.real_files:
            self.real_files.add(real)
            self.files.append(Path(path))

    def _report(self, rule: str, path: str, message: str, hint: str) -> None:
        self.diagnostics.append(
            Diagnostic(rule, "error", message, hint, Location(self._tree.name(Path(path))))
        )
