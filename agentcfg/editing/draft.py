"""A project with edits that are not written yet, and what it then compiles to."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from agentcfg.compiler.build import Build, build_environments
from agentcfg.compose.project import Options
from agentcfg.compose.project_file import load_project
from agentcfg.data.system_text import to_system
from agentcfg.diagnostics import Edit
from agentcfg.source.cache import FileCache
from agentcfg.source.edits import apply_edits
from agentcfg.source.overlay import overlaid
from agentcfg.source.reader import SourceFile, read_file
from agentcfg.yamledit.text_file import Rewrite, changed_meanwhile


class Draft:
    """Edited files in memory. Each edit's range is one of the draft as it stands."""

    def __init__(self, options: Options) -> None:
        self.rewrites: dict[Path, Rewrite] = {}
        self._cache = FileCache(options.cache.files.values())
        self._options = replace(options, cache=self._cache)

    @property
    def options(self) -> Options:
        """The options under which the compiler sees the edited files."""
        contents = {path: rewrite.after for path, rewrite in self.rewrites.items()}
        host = self._options.host
        return replace(self._options, host=overlaid(host, contents) if contents else host)

    def builds(self) -> list[Build]:
        """Every environment, compiled, whatever `--env` says. Raises if the project file is faulty."""
        return build_environments(load_project(replace(self.options, env=None)))

    def read(self, name: str, edits: Iterable[Edit] = ()) -> SourceFile:
        """The file that findings give this name, as it would be after some more edits."""
        file = self._edited(name, edits)
        files = overlaid(self._options.host, {file.path: file.after}).files
        return read_file(files, file.path, name, self._cache.files.get(file.path))

    def edit(self, edits: Iterable[Edit]) -> None:
        """Make edits, whose ranges are from the last time that the draft was compiled."""
        by_file = defaultdict(list)
        for edit in edits:
            by_file[edit.range.file].append(edit)
        for name, own in by_file.items():
            file = self._edited(name, own)
            if (seen := self._cache.files.pop(file.path, None)) and seen.text != self.read(name).text:
                raise changed_meanwhile(name)
            self.rewrites[file.path] = file

    def _edited(self, name: str, edits: Iterable[Edit]) -> Rewrite:
        host = self._options.host
        path = host.absolute(to_system(name))
        file = self.rewrites.get(path) or Rewrite(path, name, content := host.files.read(path), content)
        return file._replace(after=apply_edits(file.after, edits))
