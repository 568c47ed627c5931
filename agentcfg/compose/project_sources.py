"""Finding and reading the source files of a project."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from agentcfg.compose.project import Project
from agentcfg.diagnostics import Diagnostic, Finding, Location
from agentcfg.errors import InvalidSourcesError, UsageError
from agentcfg.model.project import PROJECT_FILE
from agentcfg.source.discover import Finder, may_include_source, skip_reason
from agentcfg.source.exclude import Exclusion, GlobMatch
from agentcfg.source.reader import SourceFile, read_file
from agentcfg.text import quote

_Mapper = Callable[[Callable[[Path], SourceFile], Sequence[Path]], Iterable[SourceFile]]
"""`map`, or one that works on several cores."""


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
    if found.once_excluded or any(map(may_include_source, read)):
        from agentcfg.compose.selection import set_aside

        set_aside(found, read, files, project.sources if project.file else ())
        read = [file for file in read if file not in found.aside]
        empty += [
            name(folder)
            for folder in project.sources
            if any(folder in file.path.parents for file in found.aside)
            and not any(folder in path.parents for path in found.files)
        ]
    return ReadSources(found, read, problems, empty)


def _find_sources(project: Project) -> tuple[Finder, list[Diagnostic], list[str]]:
    if not project.file and not project.paths:
        hint = "name the files or folders to use, pass --project, or start one with `agentcfg init`"
        raise UsageError(f"no {PROJECT_FILE} is here or above, and no paths were given", hint=hint)
    finder = Finder(project.tree, Exclusion(project.root, project.model.exclude), project.file)
    problems = [_missing(project, path) for path in project.paths if not project.tree.files.exists(path)]
    for index in finder.exclusion.invalid:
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


def would_read(project: Project, file: Path) -> bool:
    """Whether a source file at this path, which has no links and need not exist, would be found."""
    exclusion = Exclusion(project.root, project.model.exclude)
    for source in map(Path, map(project.tree.files.real, project.sources)):
        match = GlobMatch()
        for path in (step for step in (*reversed(file.parents), file) if source in step.parents):
            match = exclusion.match(str(path), match, folder=path != file)
            if skip_reason(path.name, match):
                break
            if path == file:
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
    blocks = [(("environments", name), own) for name, own in project.model.environments.items()]
    for block, settings in [((), project.model), *blocks]:
        try:
            project.signers(settings)
        except InvalidSourcesError as error:
            yield project.diagnose(
                Finding(error.rule, (*block, "approval", "signers"), str(error), error.hint or "")
            )
