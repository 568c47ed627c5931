"""Finding and reading `agentcfg.yaml`."""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from agentcfg.compose.project import DEFAULT, Options, Project
from agentcfg.data.system_text import to_system
from agentcfg.data.trees import leaves, value_at, without_nulls
from agentcfg.diagnostics import Diagnostic, Finding, Location
from agentcfg.errors import InvalidSourcesError, UsageError
from agentcfg.files import checkout_root
from agentcfg.model.environment import Environment
from agentcfg.model.globs import respelt, split
from agentcfg.model.project import (
    PROJECT_FILE,
    VARIABLE_PATTERN,
    GatewaySettings,
    ProjectFile,
    Settings,
    is_gateway,
)
from agentcfg.schema.check import decode
from agentcfg.schema.files import is_field
from agentcfg.source.builder import plain_text
from agentcfg.source.discover import SourceTree
from agentcfg.source.host import Files, Host
from agentcfg.source.reader import Document, read_file
from agentcfg.text import did_you_mean, nearest, quote

_SCHEMA = "compiled-project"
_OF_ADMIN_API = ("basic_auth", "headers", "ca_file", "client_cert", "client_key", "timeout")


def load_project(options: Options, part: Callable[[dict[str, Any]], dict[str, Any]] | None = None) -> Project:
    """The project that `--project` names, or the nearest one above the working directory or PATHS.

    `part` picks the settings to read from the file's data, so that a fault in any other is passed by.
    """
    host, file = options.host, _find_file(options)
    if file is None:
        return _without_file(options)
    tree = SourceTree(host, [file.parent])
    source = read_file(host.files, file, tree.name(file))
    problems, documents = list(source.diagnostics), source.documents
    if len(documents) == 1:
        document, data = documents[0], _given_settings(plain_text(documents[0].data))
        if part and isinstance(data, dict):
            data = part(data)
            paths = {path[:end] for path, _ in leaves(data) for end in range(1, len(path) + 1)}
            lines = {document.locate(path, True).line for path in paths if problems}
            problems = [each for each in problems if each.location and each.location.line in lines]
            data = {"name": DEFAULT} | data
        _spell_versions(data, document)
        decoded = decode(_SCHEMA, ProjectFile, data)
        findings = [*decoded.findings, *(_kindless_selectors(decoded.value) if decoded.value else ())]
        reported = {each.sort_key()[:4] for each in problems}
        problems += [each for each in map(document.diagnose, findings) if each.sort_key()[:4] not in reported]
        if decoded.value and not problems:
            faults = tuple(_share(tree, file.parent, decoded.value.shared))
            return Project(options, file.parent, file, tree, decoded.value, document, data, faults)
    elif source.parsed:
        message = f"the project file must hold one document, not {len(documents)}"
        where = documents[1].locate(()) if documents else Location(source.name, 1, 1)
        problems.append(Diagnostic("wrong-type", "error", message, "it needs at least `name: ...`", where))
    problems.sort(key=Diagnostic.sort_key)
    raise InvalidSourcesError(f"{source.name} is not valid: {problems[0].message}", diagnostics=problems)


def _share(tree: SourceTree, root: Path, names: Sequence[str]) -> Iterator[Finding]:
    """Open the tree to each shared folder, or say why not. No file outside the repository is read."""
    files, top = tree.files, checkout_root(root) if names else root
    for index, name in enumerate(names):
        path = root / to_system(name)
        folder = path if "\0" in name else Path(files.real(path))
        if not folder.is_relative_to(top) or ".git" in folder.relative_to(top).parts:
            fault, hint = "lies outside the repository", "move it into the repository, or make it a submodule"
            if not (top / ".git").exists():
                hint = "the project is in no git checkout: run `git init` in the folder that holds both"
        elif "\0" in name or not files.is_folder(folder):
            fault, hint = "is not a folder", "the path is relative to the project file"
        elif _is_empty(files, folder):
            fault, hint = "is empty", "for a submodule, run `git submodule update --init`"
        else:
            tree.shared.append(folder)
            continue
        yield Finding("no-sources", ("shared", index), f"the shared path {quote(name, 200)} {fault}", hint)


def _is_empty(files: Files, folder: Path) -> bool:
    files.provide(folder)
    with suppress(OSError):  # reading the sources reports that
        return all(item.name.startswith(".") for item in files.items(folder))
    return False


def _without_file(options: Options) -> Project:
    host = options.host
    folders = [
        path if host.files.is_folder(path) else path.parent for path in map(host.absolute, options.paths)
    ]
    tree = SourceTree(host, [host.cwd, *folders])
    return Project(options, host.cwd, None, tree, ProjectFile.model_construct(name=DEFAULT))


def source_settings(data: dict[str, Any]) -> dict[str, Any]:
    """The part of a project file that says which files are sources."""
    return {key: data[key] for key in ("sources", "exclude") if key in data}


def load_connection(options: Options) -> Environment:
    """The chosen environment with only the settings that lead to its store and ledger, for an incident.

    If even those can't be read, `--store` stands in for the file, together with a gateway's `--ledger`.
    """
    try:
        project = load_project(options, partial(_connection_settings, options))
    except InvalidSourcesError as error:
        if options.store is None or (is_gateway(options.store) and options.ledger is None):
            message = "nothing was changed, since the project file names the store and can't be used"
            hint = "mend it, or name the store with --store, and a gateway's ledger with --ledger"
            found = [*error.diagnostics, Diagnostic(error.rule, "error", message, hint)]
            raise InvalidSourcesError(message, diagnostics=found) from None
        project = _without_file(replace(options, env=None))
    return project.environment(project.chosen_environment())


def _connection_settings(options: Options, data: dict[str, Any]) -> dict[str, Any]:
    """The settings that lead to the store and ledger.

    A misspelling such as `stroe` is kept and so reported, or the default would lead to another store.
    """

    def picked(block: Any, keys: Sequence[str], known: Container[str]) -> Any:
        if not isinstance(block, dict):
            return block
        kept = {k: v for k, v in block.items() if k in keys or (k not in known and nearest(str(k), keys))}
        if "gateway" in kept:
            kept["gateway"] = picked(kept["gateway"], _OF_ADMIN_API, GatewaySettings.model_fields)
        return kept

    keys = ["gateway", "vars", *(key for key in ("store", "ledger") if getattr(options, key) is None)]
    own: dict[str, Any] = picked(data, [*keys, "environments"], ProjectFile.model_fields)
    if isinstance(blocks := own.get("environments"), dict):
        own["environments"] = {
            name: picked(block, keys, Settings.model_fields)
            if (options.env or options.default_env) in (None, name)
            else {}
            for name, block in blocks.items()
        }
    if isinstance(name := data.get("name"), str) and name.strip():
        own["name"] = name
    if isinstance(secrets := data.get("secrets"), list):
        own["secrets"] = [each for each in secrets if re.match(VARIABLE_PATTERN, str(each))]
    return own


def _kindless_selectors(model: ProjectFile) -> Iterator[Finding]:
    """An error for each selector in `manage` that names no kind, since `*` would claim a whole store."""
    for block, settings in model.blocks().items():
        for index, selector in enumerate(settings.manage):
            if split(selector)[0]:
                continue
            if meant := respelt(selector):
                hint = did_you_mean(selector, meant)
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
    if file := nearest_file(host, host.cwd):
        return file
    files = {nearest_file(host, Path(host.files.real(host.cwd / path))) for path in options.paths}
    if len(files) > 1:
        raise UsageError("the paths do not all lie in the same project", hint="run once for each project")
    return files.pop() if files else None


def nearest_file(host: Host, start: Path) -> Path | None:
    """The project file in the folder, or in the nearest one above it."""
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
