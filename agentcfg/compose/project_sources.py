"""Finding and reading the source files of a project."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from agentcfg.compose.entries import is_foreign
from agentcfg.compose.project import Options, Project, read_signers
from agentcfg.compose.project_file import load_project, nearest_file, source_settings
from agentcfg.data.system_text import to_system
from agentcfg.data.trees import all_texts
from agentcfg.diagnostics import Diagnostic, Finding, Location
from agentcfg.errors import InvalidSourcesError, UsageError
from agentcfg.model.documents import is_source
from agentcfg.model.project import PROJECT_FILE
from agentcfg.source.discover import SUFFIXES, Exclusion, Finder, may_include_source
from agentcfg.source.host import Files
from agentcfg.source.parallel import parallel_map
from agentcfg.source.reader import SourceFile, read_file
from agentcfg.text import quote

_WRITTEN_INCLUDE = re.compile(r"""\$file["']?\s*:\s*["']?([^"',}#\n]+)""")
_ALWAYS_READ = ("Policy", "Template", "Test")
"""These kinds create no object, and skipping one would switch off a check or break an agent."""


def read_sources(project: Project) -> tuple[Finder, list[SourceFile]]:
    """Find and read every source file, whatever PATHS say."""
    found, host, name = _find_sources(project), project.options.host, project.tree.name
    cache = project.options.cache
    read = parallel_map(host, lambda p: read_file(host.files, p, name(p), cache.files.get(p)), found.files)
    cache.keep_files(read)
    if any(map(may_include_source, read)):
        _skip_included(found, read, host.files, project.sources if project.file else ())
        read = [file for file in read if file not in found.included_files]
    if project.tree.shared:
        found.shared_files = [file for file in read if project.is_shared(file.path)]
        unused = {file.path for file in found.shared_files if file.documents and not project.documents(file)}
        found.files = [path for path in found.files if path not in unused]
        read = [file for file in read if file.path not in unused]
    return found, read


def _find_sources(project: Project) -> Finder:
    if not project.file and not project.paths:
        hint = "name the files or folders to use, pass --project, or start one with `agentcfg init`"
        if any(project.options.host.cwd.glob(f"*/{PROJECT_FILE}")):
            hint = "choose one below with --project; `validate`, `fmt` and `diff` also take --all-projects"
        raise UsageError(f"no {PROJECT_FILE} is here or above, and no paths were given", hint=hint)
    exclusion = Exclusion(project.root, project.model.exclude)
    finder = Finder(project.tree, exclusion, project.file)
    for name in (project.tree.name(path) for path in project.paths if not project.tree.files.exists(path)):
        message, where = f"{quote(name)} does not exist", Location(name)
        finder.diagnostics.append(Diagnostic("no-sources", "error", message, "check the path", where))
    findings = [*_signers_faults(project), *project.shared_faults]
    for index in exclusion.invalid:
        hint = "write it as in a .gitignore, with `/` between folders"
        findings.append(Finding("invalid-value", ("exclude", index), "this is not a glob", hint))
    for index, path in enumerate(project.sources):
        if project.file and (fault := _source_fault(project, path)):
            findings.append(Finding("no-sources", ("sources", index), *fault))
        elif project.tree.files.exists(path):
            finder.add(path)
    for folder in project.tree.shared:
        is_inside = folder.is_relative_to(project.root)
        finder.add_shared(folder, exclusion if is_inside else Exclusion(folder, project.model.exclude))
    finder.diagnostics += map(project.diagnose, findings)
    return finder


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
    for document in file.documents:
        yield from (name for path, name in all_texts(document.data) if path[-1:] == ("$file",))


def would_read(project: Project, file: Path) -> bool:
    """Whether a source file at this path, which has no links and need not exist, would be found."""
    exclusion = Exclusion(project.root, project.model.exclude)
    for source in map(Path, map(project.tree.files.real, project.sources)):
        if source in file.parents:
            hidden = any(part.startswith(".") for part in file.relative_to(source).parts)
            if not hidden and not exclusion.within(source).excludes(file):
                return True
    return False


def has_own_project(project: Project, file: Path) -> bool:
    """Whether a shared file lies in the folder of another project, which reads it."""
    nearest = nearest_file(project.options.host, file.parent)
    if nearest is None or nearest.parent == project.root or not project.is_shared(file):
        return False
    try:
        other = load_project(Options(project=nearest, host=project.options.host), source_settings)
    except InvalidSourcesError:
        return True
    return would_read(other, file)


def _source_fault(project: Project, path: Path) -> tuple[str, str] | None:
    name = quote(project.tree.name(path))
    if not project.tree.files.exists(path):
        return f"the source {name} does not exist", "create it, or take it out of `sources`"
    if not project.tree.holds(Path(project.tree.files.real(path)), shared=False):
        return (
            f"the source {name} lies outside the project",
            "move the project file to a folder that holds it; templates and policies can come from `shared`",
        )
    return None


def _signers_faults(project: Project) -> Iterator[Finding]:
    for block, settings in project.model.blocks().items():
        try:
            read_signers(project, settings)
        except InvalidSourcesError as error:
            yield Finding(error.rule, (*block, "approval", "signers"), str(error), error.hint or "")
