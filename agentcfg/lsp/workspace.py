"""The buffers that an editor has open, and the last check of each project in which one lies."""

import logging
import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from agentcfg.compiler import validate_sources
from agentcfg.compiler.build import Build
from agentcfg.compose.entries import is_foreign
from agentcfg.compose.project import Options
from agentcfg.compose.project_file import nearest_file
from agentcfg.data.system_text import to_system
from agentcfg.diagnostics import Diagnostic
from agentcfg.editing.index import Index
from agentcfg.errors import as_failure
from agentcfg.lsp.disk import WatchedFiles
from agentcfg.model.documents import is_source
from agentcfg.model.project import PROJECT_FILE
from agentcfg.source.cache import LastRunCache
from agentcfg.source.discover import SUFFIXES
from agentcfg.source.host import Host
from agentcfg.source.overlay import overlaid
from agentcfg.source.reader import SourceFile, forget_files, read_text


class OpenProject:
    """A project, known by its project file, or a source outside any project. Paths have no links."""

    def __init__(self, file: Path) -> None:
        self.file, self.disk = file, WatchedFiles()
        self.buffers: Mapping[Path, bytes] = {}
        self.findings: dict[Path, list[Diagnostic]] = {}
        self.builds: list[Build] = []
        """Each environment, from the last check at which the project file was sound."""
        self._host = Host(self.disk, file.parent, variables={})
        self._cache = LastRunCache()
        self._readable: dict[Path, SourceFile] = {}
        """Each source as it last parsed, so that its names are known while it is half typed."""
        self._index: Index | None = None
        self._indexed = False

    @property
    def options(self) -> Options:
        """The options under which the compiler sees the buffers, and no variable of the process."""
        paths = () if self.file.name == PROJECT_FILE else (self.file,)
        return Options(paths, host=overlaid(self._host, self.buffers), cache=self._cache)

    def path(self, name: str) -> Path:
        """The file that findings give this name."""
        return Path(self.disk.real(os.path.join(self.file.parent, to_system(name))))  # noqa: PTH118 - quicker

    def holds(self, path: Path) -> bool:
        """Whether the path lies in the project's folder, or in one that it shares."""
        shared = self.builds[0].sources.project.tree.shared if self.builds else ()
        return any(map(path.is_relative_to, (self.file.parent, *shared)))

    def check(self, buffers: Mapping[Path, bytes]) -> bool:
        """Validate again, if a buffer or a file has changed, and say whether one had."""
        edited = (path for path, _ in buffers.items() ^ self.buffers.items())
        self.buffers, builds, by_name = buffers, list[Build](), defaultdict(list)
        if not self.disk.refresh() and not any(map(self.holds, edited)):
            return False
        try:
            found = validate_sources(self.options, builds=builds).diagnostics
        except Exception as error:  # a check that can't run must not look like one that passed
            logging.getLogger(__name__).exception("the check failed")
            failure = as_failure(error)
            found = (Diagnostic(failure.rule, "error", str(failure), failure.hint or ""),)
        for each in found:
            by_name[each.location.file if each.location else self.file.name].append(each)
        self.findings = {}
        for name, some in by_name.items():
            self.findings.setdefault(self.path(name), []).extend(some)
        if builds:
            self.builds, self._indexed, sources = builds, False, builds[0].sources
            self._readable = {
                file.path: file if file.parsed else self._readable.get(file.path, file)
                for file in sources.files
            }
        forget_files()
        return True

    def index(self) -> Index | None:
        """The names as of `builds`. None if the project file has never been sound."""
        if self.builds and not self._indexed:
            self._index = Index(self.builds[0].sources.project, [*self._readable.values()], self._index)
            self._indexed = True
        return self._index

    def source(self, path: Path) -> SourceFile | None:
        """The source file at this path, as it last parsed."""
        linked = (file for file in self._readable.values() if self.disk.real(file.path) == str(path))
        return self._readable.get(path) or next(linked, None)

    def has_documents_in(self, path: Path) -> bool:
        """Whether the file is the project file or a source, and not another program's or an included one."""
        if path == self.file or not self.builds:
            return path.suffix.lower() in SUFFIXES
        return (file := self.source(path)) is not None and not is_foreign(file)


class Workspace:
    """A project is checked as a whole, for as long as one of its files is open."""

    def __init__(self) -> None:
        self.buffers: dict[Path, bytes] = {}
        self.projects: dict[Path, OpenProject] = {}
        self.owners: dict[Path, OpenProject] = {}
        """The nearest project of each buffer or, failing that, one that shares its folder."""

    def check(self) -> bool:
        """Bring the projects up to date with the buffers and the disk, and say whether anything changed."""
        buffers, before = dict(self.buffers), self.projects
        host = overlaid(Host(cwd=Path(os.sep)), buffers)
        files = {path: file for path in buffers if (file := nearest_file(host, path.parent))}
        projects = {file: before.get(file) or OpenProject(file) for file in files.values()}
        changed = [project.check(buffers) for project in projects.values()]
        self.owners = {path: projects[file] for path, file in files.items()}
        for path in buffers.keys() - files.keys():
            if sharing := next((each for each in projects.values() if each.holds(path)), None):
                self.owners[path] = sharing
            elif path in before or _is_source(path, buffers[path]):  # it stays one while it is half typed
                self.owners[path] = before.get(path) or OpenProject(path)
                changed.append(self.owners[path].check({path: buffers[path]}))
        self.projects = {project.file: project for project in self.owners.values()}
        return any(changed) or before != self.projects


def _is_source(path: Path, content: bytes) -> bool:
    text = content.decode(errors="replace") if path.suffix.lower() in SUFFIXES else ""
    return any(is_source(document.data) for document in read_text(text, path.name).documents)
