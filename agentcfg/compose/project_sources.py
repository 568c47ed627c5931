"""Finding and reading the source files of a project."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from agentcfg.compose.entries import is_foreign
from agentcfg.compose.project import Project
from agentcfg.data.system_text import to_system
from agentcfg.diagnostics import Diagnostic, Finding, Location
from agentcfg.errors import InvalidSourcesError, UsageError
from agentcfg.model.documents import is_source
from agentcfg.model.project import PROJECT_FILE
from agentcfg.source.discover import SUFFIXES, Exclusion, Finder, may_include_source
from agentcfg.source.host import Files
from agentcfg.source.reader import SourceFile, read_file
from agentcfg.text import quote

_Mapper = Callable[[Callable[[Path], SourceFile], Sequence[Path]], Iterable[SourceFile]]
"""`map`, or one that works on several cores."""
_WRITTEN_INCLUDE = re.compile(r"""\$file["']?\s*:\s*["']?([^"',}#\n]+)""")
_ALWAYS_READ = ("Policy", "Template", "Test")
"""These kinds create no object, and skipping one would switch off a check or break an agent."""


class ReadSources(NamedTuple):
    """A project's source files."""

    found: Finder
    files: list[SourceFile]
    problems: list[Diagnostic]
    """What went wrong in finding them."""
    empty_folders: list[str]
    """The source folders that hold none."""


def read_sources(project: Project, mapper: _Mapper = map) -> ReadSources:
    """Read every source file, whatever PATHS say."""
    found, problems, empty = _find_sources(project)
    files, name = project.tree.files, project.tree.name
    parsed = {} if project.options.parsed is None else project.options.parsed
    read = list(mapper(lambda path: read_file(files, path, name(path), parsed.get(path)), found.files))
    parsed.update(zip(found.files, read, strict=True))
    if any(map(may_include_source, read)):
        _skip_included(found, read, files, project.sources if project.file else ())
        read = [file for file in read if file not in found.included_files]
        empty += [
            name(folder)
            for folder in project.sources
            if any(folder in file.path.parents for file in found.included_files)
            and not any(folder in path.parents for path in found.files)
        ]
    return ReadSources(found, read, problems, empty)


def _find_sources(project: Project) -> tuple[Finder, list[Diagnostic], list[str]]:
    if not project.file and not project.paths:
        hint = "name the files or folders to use, pass --project, or start one with `agentcfg init`"
        raise UsageError(f"no {PROJECT_FILE} is here or above, and no paths were given", hint=hint)
    exclusion = Exclusion(project.root, project.model.exclude)
    finder = Finder(project.tree, exclusion, project.file)
    problems = [_missing(project, path) for path in project.paths if not project.tree.files.exists(path)]
    for index in exclusion.invalid:
        hint = "write it as in a .gitignore, with `/` between folders"
        problems.append(
            project.diagnose(Finding("invalid-value", ("exclude", index), "this is not a glob", hint))
        )
    empty = []
    for index, path in enumerate(project.sources):
        if project.file and (fault := _source_fault(project, path)):
            problems.append(project.diagnose(Finding("no-sources", ("sources", index), *fault)))
        elif project.tree.files.exists(path) and not finder.add(path):
            empty.append(project.tree.name(path))
    return finder, [*problems, *_signers_faults(project), *finder.diagnostics], empty


def _skip_included(found: Finder, read: list[SourceFile], files: Files, named: Collection[Path]) -> None:
    """Skip the files that a source includes with `$file`, unless they are `named` in `sources`."""
    includes = {
        file: _included_by(file, files) for file in read if may_include_source(file) and not is_foreign(file)
    }
    real = {file: files.real(file.path) for file in read} if any(includes.values()) else {}
    movable = {
        path: file for file, path in real.items() if file.path not in named and not _is_always_read(file)
    }
    found.included = {path for paths in includes.values() for path in paths}
    skipped: dict[SourceFile, None] = {}
    for file, paths in includes.items():
        # Files that include only each other, or themselves, stay sources.
        if paths and (real[file] not in found.included or real[file] not in movable):
            skipped |= dict.fromkeys(movable[path] for path in paths if path in movable)
    found.skip_included(list(skipped))


def _is_always_read(file: SourceFile) -> bool:
    return any(is_source(each.data) and each.data.get("kind") in _ALWAYS_READ for each in file.documents)


def _included_by(file: SourceFile, files: Files) -> set[str]:
    """The YAML and JSON files that a source includes, with their links resolved."""
    folder = Path(files.real(file.path)).parent
    names = (name for name in _included_names(file) if name.lower().endswith(SUFFIXES) and "\0" not in name)
    return {files.real(folder / to_system(name)) for name in names}


def _included_names(file: SourceFile) -> Iterator[str]:
    """The paths after `$file`. A syntax error in one source must not turn what it includes into sources."""
    if not file.parsed:
        yield from (name.strip() for name in _WRITTEN_INCLUDE.findall(file.text))
    waiting = [document.data for document in file.documents]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict) and isinstance(value.get("$file"), str):
            yield value["$file"]
        elif isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value


def would_read(project: Project, file: Path) -> bool:
    """Whether a source file at this path, which has no links and need not exist, would be found."""
    exclusion = Exclusion(project.root, project.model.exclude)
    for source in map(Path, map(project.tree.files.real, project.sources)):
        if source in file.parents:
            hidden = any(part.startswith(".") for part in file.relative_to(source).parts)
            if not hidden and not exclusion.within(source).excludes(file):
                return True
    return False


def _source_fault(project: Project, path: Path) -> tuple[str, str] | None:
    name = quote(project.tree.name(path))
    if not project.tree.files.exists(path):
        return f"the source {name} does not exist", "create it, or take it out of `sources`"
    if not project.tree.holds(Path(project.tree.files.real(path))):
        return (
            f"the source {name} lies outside the project",
            "move the project file to a folder that holds it",
        )
    return None


def _missing(project: Project, path: Path) -> Diagnostic:
    name = project.tree.name(path)
    return Diagnostic(
        "no-sources", "error", f"{quote(name)} does not exist", "check the path", Location(name)
    )


def _signers_faults(project: Project) -> Iterator[Diagnostic]:
    for block, settings in project.model.blocks().items():
        try:
            project.signers(settings)
        except InvalidSourcesError as error:
            yield project.diagnose(
                Finding(error.rule, (*block, "approval", "signers"), str(error), error.hint or "")
            )
