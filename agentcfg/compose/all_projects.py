"""Finding every project below a folder, or in a git checkout."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agentcfg.compose.project import Options, Project
from agentcfg.compose.project_file import load_project
from agentcfg.diagnostics import Diagnostic, Location
from agentcfg.errors import AgentcfgError, InvalidSourcesError, UsageError
from agentcfg.files import checkout_root
from agentcfg.model.project import PROJECT_FILE
from agentcfg.source.discover import SourceTree
from agentcfg.source.git import run_git
from agentcfg.source.host import Files
from agentcfg.text import quote


def is_searched(name: str) -> bool:
    """Whether a folder of this name may hold a project."""
    return not name.startswith(".") and name != "node_modules"


def project_files(files: Files, folder: Path) -> Iterator[Path]:
    """The project files in and below a folder, but for those that git ignores. Links are not followed."""
    try:
        items = files.items(folder)
    except OSError as error:
        if files.is_ignored(folder):
            return
        message = f"the folder {quote(str(folder), 200)} can't be searched for projects: {error.strerror}"
        raise InvalidSourcesError(message, hint="check its permissions", rule="unreadable-file") from None
    if any(item.name == PROJECT_FILE for item in items) and not files.is_ignored(folder / PROJECT_FILE):
        yield folder / PROJECT_FILE
    for item in items:
        if item.is_folder and not item.is_link and is_searched(item.name):
            yield from project_files(files, Path(item.path))


def all_projects(options: Options, *, may_be_none: bool = False) -> list[Options]:
    """The options for each project below the working directory. With `--env`, for each that has it."""
    if options.paths or options.project is not None:
        hint = "run it in the folder that holds the projects, or leave it out"
        raise UsageError("--all-projects goes with neither PATHS nor --project", hint=hint)
    found = [replace(options, project=file) for file in project_files(options.host.files, options.host.cwd)]
    if (chosen := [each for each in found if has_environment(each, options.env)]) or may_be_none:
        return chosen
    if found:
        message = f"no project has the environment {quote(options.env or '')}"
        raise UsageError(message, hint="check --env", rule="unknown-environment")
    hint = "run it in the folder that holds the projects"
    raise InvalidSourcesError(f"no {PROJECT_FILE} is here or below", hint=hint, rule="no-sources")


def other_projects(root: Path) -> Iterator[Project]:
    """The projects in the same git checkout whose project file can be read. Guards rest on this."""
    for file in _checkout_project_files(checkout_root(root)):
        if file.parent != root:
            with suppress(AgentcfgError):
                yield load_project(Options(project=file))


def _checkout_project_files(top: Path) -> list[Path]:
    """git is quicker than a search, and also lists hidden folders. Where it fails, the search stands in."""
    wanted = ("--cached", "--others", "--exclude-standard", "--", f":(glob)**/{PROJECT_FILE}")
    with suppress(OSError):
        if not (listed := run_git(top, "ls-files", "-z", *wanted)).failed:
            return [top / name for name in sorted(set(listed.output.split("\0")) - {""})]
    return list(project_files(Files(), top)) if (top / ".git").exists() else []


def has_environment(options: Options, name: str | None) -> bool:
    """Whether the project has the environment. One whose file has errors may have it."""
    try:
        return name is None or name in load_project(options).environment_names
    except InvalidSourcesError:
        return options.host.files.exists(options.project or "", follow_links=False)


def in_project(options: Options, found: Iterable[Diagnostic]) -> list[Diagnostic]:
    """The diagnostics, with the project file as the place of each that has none."""
    host = options.host
    where = Location(SourceTree(host, [host.cwd]).name(host.absolute(options.project or PROJECT_FILE)))
    return [each if each.location else replace(each, location=where) for each in found]
