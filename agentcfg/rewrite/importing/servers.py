"""`import --from`: the MCP servers of another tool's file as sources, in a new project or an existing one."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agentcfg.compiler.build import build_environments
from agentcfg.compose.project import DEFAULT, Options, Project
from agentcfg.compose.project_file import load_project
from agentcfg.compose.project_sources import would_read
from agentcfg.data.scalars import well_formed
from agentcfg.data.system_text import from_system, to_system
from agentcfg.data.trees import all_texts, map_text, value_at
from agentcfg.errors import AgentcfgError, RefusedError, UsageError, missing_extra
from agentcfg.model.kinds import KINDS, Key
from agentcfg.model.project import PROJECT_FILE
from agentcfg.model.versions import DEFAULT_VERSION
from agentcfg.outputs.objects import ImportOutput
from agentcfg.rewrite.changes import Changes, changed
from agentcfg.rewrite.importing.documents import Documents, Imported
from agentcfg.rewrite.importing.export import (
    Skipped,
    check_folder,
    fill_folder,
    import_report,
    refuse_if_taken,
)
from agentcfg.rewrite.importing.names import safe_stem
from agentcfg.rewrite.importing.server_settings import Conversion, Variables
from agentcfg.rewrite.scaffold import SCHEMA_FOLDER, all_or_none, schema_line
from agentcfg.rules.catalog import RULES
from agentcfg.rules.check import check_object
from agentcfg.secrets.marks import MARK
from agentcfg.source.reader import decode_text
from agentcfg.text import quote, series
from agentcfg.yamledit.text_file import TextFile
from agentcfg.yamledit.writer import dump_yaml

_FOLDER = KINDS["mcp_service"].folder
_SECTIONS = (
    *(("mcpServers",), ("servers",), ("mcp", "servers"), ("mcp.servers",)),
    ("customizations", "vscode", "mcp", "servers"),
)


def import_servers(file: Path, folder: Path, name: str | None) -> ImportOutput:
    """Write an MCPService for each server in the file, and declare the variables that they use."""
    data = _read(file)
    project = load_project(Options(project=folder)) if os.path.lexists(folder / PROJECT_FILE) else None
    if project and name:
        raise UsageError(f"{folder} is a project already, so --name has no effect", hint="leave it out")
    if not project:
        check_folder(folder)
    name = project.model.name if project else name or safe_stem(from_system(folder.resolve().name))
    inputs = value_at(data, ("inputs",)) or value_at(data, ("mcp", "inputs"))
    variables = Variables(file, inputs, _declared(project) if project else set())
    drafts, skipped, notices = _draft(data, variables, _defined(project) if project else set())
    if not drafts:
        reasons = "".join(f"\n{item.key}: {item.reason}" for item in skipped)
        hint = "it should have `mcpServers` or `servers`, as Claude, Cursor and VS Code write them"
        raise RefusedError(f"{file} has no server to import{reasons}", hint=None if reasons else hint)

    used = {name for draft in drafts.values() for name, _ in draft.secrets} - variables.declared
    new_vars = {name: value for name, value in variables.vars.items() if name in used}
    secrets = sorted(used - new_vars.keys())
    if project:
        _add_to(project, list(drafts.values()), secrets, new_vars)
    else:
        document = {"name": name, "sources": [_FOLDER], "vars": new_vars, "secrets": secrets}
        text = schema_line(PROJECT_FILE) + dump_yaml({key: value for key, value in document.items() if value})
        files = {name: text for draft in drafts.values() for name, text in draft.files().items()}
        fill_folder(folder, {PROJECT_FILE: text, **files})
    if new_vars:
        notices.append(f"Check that the new `vars` suit the gateway's host: {', '.join(new_vars)}.")
    report = import_report(
        folder, name, project.environment_names[0] if project else DEFAULT, drafts, skipped
    )
    return report | {
        "secrets": [each for each in report["secrets"] if each["name"] in secrets],
        "notices": notices,
    }


def _read(file: Path) -> Any:
    """The file's JSON, which may have comments and trailing commas. No error quotes it."""
    raw = file.read_bytes()
    try:
        text = decode_text(raw)
        try:
            return json.loads(text)
        except json.JSONDecodeError:
            import json5  # it is many times slower, and Claude's own file can be large

            data, error, offset = json5.parse(text)
            if error:
                raise ValueError(f"it is not JSON, at line {text.count(chr(10), 0, offset) + 1}") from None
            return data
    except ImportError:
        raise missing_extra("mcp", f"{file} is not plain JSON, and JSON with comments needs json5") from None
    except (ValueError, RecursionError) as error:
        reason = error if type(error) is ValueError else "it is not JSON text"
        raise AgentcfgError(f"{file} can't be read: {reason}", rule="unreadable-file") from None


def _servers(data: Any) -> Iterator[tuple[str, Any]]:
    """Each server's name and settings. Claude keeps some under `projects`, and a plugin's have no section."""
    projects = value_at(data, ("projects",))
    sections = [section for path in _SECTIONS if isinstance(section := value_at(data, path), dict)]
    sections += filter(None, map(_of_claude_project, projects.values() if isinstance(projects, dict) else ()))
    if not sections and isinstance(data, dict):
        sections = [{k: v for k, v in data.items() if isinstance(v, dict) and v.keys() & {"command", "url"}}]
    return (pair for section in sections for pair in section.items())


def _of_claude_project(project: Any) -> dict[str, Any]:
    """A project's own servers, with `disabled` in each that it has switched off."""
    servers, off = (value_at(project, (key,)) for key in ("mcpServers", "disabledMcpServers"))
    own = dict(servers) if isinstance(servers, dict) else {}
    for name, settings in own.items():
        if isinstance(off, list) and name in off and isinstance(settings, dict):
            own[name] = settings | {"disabled": True}
    return own


def _draft(
    data: Any, variables: Variables, defined: set[str]
) -> tuple[dict[Key, Imported], list[Skipped], list[str]]:
    """The services, the servers that were skipped with their reasons, and notes on what was left out."""
    drafts, skipped, notices = dict[Key, Imported](), [], []
    documents, seen = Documents(DEFAULT_VERSION), dict[Key, Any]()
    for name, settings in _servers(data):
        key = Key("mcp_service", re.sub(r"[^\w.-]+", "-", name).strip("-"))
        try:
            if key.id in defined or seen.setdefault(key, settings) != settings:
                raise ValueError(f"the {'project' if key.id in defined else 'file'} has this id already")
            if key in drafts:
                continue
            conversion = Conversion(key.id, map_text(settings, well_formed), variables)
            uses = [
                (found, path) for path, text in all_texts(conversion.service) for found in MARK.findall(text)
            ]
            checked = check_object(key.kind, conversion.service, (), secret=[path for _, path in uses])
            if errors := [found.message for found in checked.findings if RULES[found.rule].fixed]:
                raise ValueError("; ".join(errors))
        except (ValueError, RecursionError) as error:
            skipped.append(Skipped(key, str(error)))
            continue
        drafts[key] = documents.add(key, conversion.service, uses)
        if conversion.left_out:
            notices.append(f"Not carried over for {quote(key.id)}: {series(conversion.left_out, limit=50)}.")
    return drafts, skipped, notices


def _declared(project: Project) -> set[str]:
    blocks = project.model.blocks().values()
    return {*project.model.secrets, *(name for settings in blocks for name in settings.vars)}


def _defined(project: Project) -> set[str]:
    keys = (key for build in build_environments(project) for key in build.objects)
    return {key.id for key in keys if key.kind == "mcp_service"}


def _add_to(project: Project, drafts: list[Imported], secrets: list[str], new_vars: dict[str, str]) -> None:
    """Put the files among the project's sources and declare their variables: all of that, or nothing."""
    assert project.file
    root = Path(os.path.realpath(project.root))
    places = (
        Path(os.path.realpath(parent)) / _FOLDER for parent in (root, *project.sources) if parent.is_dir()
    )
    place = next((each for each in places if would_read(project, each / "any.yaml")), root / _FOLDER)
    additions = {"secrets": secrets, "sources": [] if would_read(project, place / "any.yaml") else [_FOLDER]}
    folder, files = from_system(Path(os.path.relpath(place, root)).as_posix()), dict[str, str]()
    for draft in drafts:
        draft.file = folder + draft.file.removeprefix(_FOLDER)
        files |= draft.files(with_schema=(root / SCHEMA_FOLDER).is_dir())
    file = TextFile.read(project.file, project.tree.name(project.file))
    changes = Changes(
        {("vars", name): value for name, value in new_vars.items()},
        {key: items for key, items in additions.items() if items},
    )
    declared = changed(file, [changes], project_file=True)
    with all_or_none() as create:
        for name, text in files.items():
            refuse_if_taken(root, [] if create(root / to_system(name), text) else [name])
        if declared is not file:
            file.rewrite(declared.text).write()
