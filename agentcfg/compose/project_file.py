"""Finding and reading `agentcfg.yaml`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agentcfg.compose.project import DEFAULT, Options, Project
from agentcfg.data.trees import value_at, without_nulls
from agentcfg.diagnostics import Diagnostic, Finding, Location
from agentcfg.errors import InvalidSourcesError, UsageError
from agentcfg.model.globs import respelt, split
from agentcfg.model.project import PROJECT_FILE, ProjectFile
from agentcfg.schema.check import decode
from agentcfg.schema.files import is_field
from agentcfg.source.builder import plain_text
from agentcfg.source.discover import SourceTree
from agentcfg.source.host import Host
from agentcfg.source.reader import Document, read_file
from agentcfg.text import quote

_SCHEMA = "compiled-project"


def load_project(options: Options, *, sources_only: bool = False) -> Project:
    """The project that `--project` names, or the nearest one above the working directory or PATHS.

    With `sources_only`, only `sources` and `exclude` are read, so a fault in another setting is passed by.
    """
    host, file = options.host, _find_file(options)
    if file is None:
        folders = [
            path if host.files.is_folder(path) else path.parent for path in map(host.absolute, options.paths)
        ]
        tree = SourceTree(host, [host.cwd, *folders])
        return Project(options, host.cwd, None, tree, ProjectFile.model_construct(name=DEFAULT))
    tree = SourceTree(host, [file.parent])
    source = read_file(host.files, file, tree.name(file))
    problems, documents = list(source.diagnostics), source.documents
    if len(documents) == 1:
        document, data = documents[0], _given_settings(plain_text(documents[0].data))
        if sources_only and isinstance(data, dict):
            data = {"name": DEFAULT} | {key: data[key] for key in ("sources", "exclude") if key in data}
            problems = []
        _spell_versions(data, document)
        decoded = decode(_SCHEMA, ProjectFile, data)
        findings = [*decoded.findings, *(_kindless_selectors(decoded.value) if decoded.value else ())]
        problems += [finding.placed(document.locate(finding.path, finding.at_key)) for finding in findings]
        if decoded.value and not problems:
            return Project(options, file.parent, file, tree, decoded.value, document, data)
    elif source.parsed:
        message = f"the project file must hold one document, not {len(documents)}"
        where = documents[1].locate(()) if documents else Location(source.name, 1, 1)
        problems.append(Diagnostic("wrong-type", "error", message, "it needs at least `name: ...`", where))
    problems.sort(key=Diagnostic.sort_key)
    raise InvalidSourcesError(f"{source.name} is not valid: {problems[0].message}", diagnostics=problems)


def _kindless_selectors(model: ProjectFile) -> Iterator[Finding]:
    """An error for each selector in `manage` that names no kind, since `*` would claim a whole store."""
    for block, settings in model.blocks().items():
        for index, selector in enumerate(settings.manage):
            if split(selector)[0]:
                continue
            if meant := respelt(selector):
                hint = f"did you mean {quote(meant)}?"
            else:
                agents, routes = quote(f"agent/{selector}"), quote(f"agent_route/{selector}")
                hint = f"write one for each kind, such as {agents} and {routes}"
            message = f"`manage` takes KIND/GLOB, and {quote(selector)} names no kind"
            yield Finding("invalid-value", (*block, "manage", index), message, hint)


def _find_file(options: Options) -> Path | None:
    host = options.host
    if options.project is not None:
        path = host.absolute(options.project)
        path = path / PROJECT_FILE if host.files.is_folder(path) else path
        if not host.files.exists(path, follow_links=False):
            message = f"there is no project file at {quote(str(options.project))}"
            raise InvalidSourcesError(message, hint="check --project", rule="no-sources")
        return Path(host.files.real(path.parent), path.name)
    if file := _nearest_file(host, host.cwd):
        return file
    files = {_nearest_file(host, Path(host.files.real(host.cwd / path))) for path in options.paths}
    if len(files) > 1:
        raise UsageError("the paths do not all lie in the same project", hint="run once for each project")
    return files.pop() if files else None


def _nearest_file(host: Host, start: Path) -> Path | None:
    candidates = (folder / PROJECT_FILE for folder in (start, *start.parents))
    return next((file for file in candidates if host.files.exists(file, follow_links=False)), None)


def _given_settings(data: Any) -> Any:
    """Null means absent. But an environment with nothing under it exists, and an unknown key is reported."""
    if isinstance(environments := value_at(data, ("environments",)), dict):
        data = data | {
            "environments": {name: {} if own is None else own for name, own in environments.items()}
        }
    return without_nulls(data, keep=lambda path: not is_field(_SCHEMA, path))


def _spell_versions(data: Any, document: Document) -> None:
    """Put each `gateway.version` back as it is written: as a number, 0.10 is 0.1 and 0.70 is 0.7."""
    names = value_at(data, ("environments",))
    for block in [(), *(("environments", name) for name in (names if isinstance(names, dict) else ()))]:
        if isinstance(value_at(data, path := (*block, "gateway", "version")), float):
            value_at(data, path[:-1])["version"] = document.spelling(path)
