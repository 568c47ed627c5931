"""`import`: writing what a store holds as a project whose first plan is empty."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from agentcfg.compiler import compile_sources, load_environment
from agentcfg.compose.project import Options
from agentcfg.compose.project_file import load_project, source_settings
from agentcfg.compose.project_sources import would_read
from agentcfg.data.system_text import from_system, to_system
from agentcfg.data.trees import format_path, map_text
from agentcfg.errors import InvalidSourcesError, RefusedError
from agentcfg.ledger.state import State, read_state
from agentcfg.ledger.target import open_target
from agentcfg.model.defaults import normalized
from agentcfg.model.kinds import ALL_KINDS, KINDS, Key, required_targets
from agentcfg.model.project import PROJECT_FILE
from agentcfg.model.versions import DEFAULT_VERSION, GatewayVersion
from agentcfg.outputs.objects import ImportOutput, SecretUseOutput
from agentcfg.queries.known_secrets import sensitive_paths
from agentcfg.rewrite.importing.documents import Documents, Imported
from agentcfg.rewrite.importing.names import Names, safe_stem
from agentcfg.rewrite.importing.secrets import Secrets
from agentcfg.rewrite.importing.settings import SIGNERS_FILE, ImportedSettings
from agentcfg.rewrite.scaffold import all_or_none, editor_schemas, schema_line, starter_text
from agentcfg.secrets.by_path import SecretPath
from agentcfg.secrets.marks import MARK_START, spell
from agentcfg.source.host import Host
from agentcfg.source.overlay import overlaid
from agentcfg.store.protocol import Stored
from agentcfg.text import plural, quote, series
from agentcfg.yamledit.writer import dump_yaml

SET_ASIDE = "not-imported"
"""The folder, outside the sources, for objects that must be mended before a project can hold them."""
_SOURCES = [spec.folder for spec in KINDS.values()]


@dataclass(frozen=True)
class Skipped:
    """An object that the project does not manage."""

    key: Key
    reason: str
    file: str | None = None


@dataclass(frozen=True)
class NewProject:
    """What the project file says besides its sources."""

    name: str
    environment: str
    settings: Mapping[str, Any]
    version: GatewayVersion
    other_files: Mapping[str, str]
    """The files that the settings name, such as the signers file, as text by name."""

    def files(self, drafts: Mapping[Key, Imported]) -> dict[str, str]:
        """The project file and the files of these objects."""
        lists = {
            "sources": sorted({key.spec.folder for key in drafts}),
            "secrets": sorted({name for draft in drafts.values() for name, _ in draft.secrets}),
            "factories": _factories(drafts.values()),
        }
        document = {
            "name": self.name,
            **{key: items for key, items in lists.items() if items},
            "environments": {self.environment: self.settings},
        }
        files = {name: text for draft in drafts.values() for name, text in draft.files().items()}
        return {PROJECT_FILE: schema_line(PROJECT_FILE) + dump_yaml(document), **files, **self.other_files}


def export_store(options: Options, folder: Path, name: str | None) -> ImportOutput:
    """Write the chosen environment's store into the folder. The project's name defaults to the folder's."""
    check_folder(folder)
    environment = load_environment(options)
    with open_target(environment) as target:
        state = read_state(target, lambda _: ALL_KINDS, skip_closed=True)
    stored, gates = state.existing.objects, state.gates
    paths = sensitive_paths(options, target.store, state, stored)

    name = name or safe_stem(from_system(folder.resolve().name))
    variables = Names("_")
    connection = ImportedSettings(environment, folder, variables)
    version = state.existing.version if target.store.gateway else environment.declared_version
    settings = connection.settings(version, gates.approval, gates.protect.get(name, ()))
    allowed = gates.approval.allowed if gates.approval else ()
    signers = {SIGNERS_FILE: "".join(f"{line}\n" for line in allowed)} if allowed else {}
    drafts, skipped = _write_project(
        folder,
        NewProject(name, environment.name, settings, version or DEFAULT_VERSION, signers),
        [item.normalized() for item in stored.values()],
        paths,
        variables,
    )
    ownership = _ownership_notices(state, drafts, name)
    return import_report(folder, name, environment.name, drafts, skipped) | {
        "connection_variables": [
            {"name": variable, "setting": setting} for variable, setting in connection.variables.items()
        ],
        "notices": [*state.existing.notices, *state.existing.closed_notices(), *ownership],
        "needs_adopt": bool(ownership),
    }


def import_report(
    folder: Path, project: str, environment: str, drafts: Mapping[Key, Imported], skipped: Iterable[Skipped]
) -> ImportOutput:
    """What `import` reports of the objects, with the places of each secret."""
    uses: dict[str, list[SecretUseOutput]] = {}
    for key, draft in drafts.items():
        for name, path in draft.secrets:
            uses.setdefault(name, []).append({"kind": key.kind, "id": key.id, "path": format_path(path)})
    return {
        "format_version": 1,
        "directory": str(folder),
        "project": project,
        "environment": environment,
        "objects": [{"kind": key.kind, "id": key.id, "file": draft.file} for key, draft in drafts.items()],
        "secrets": [{"name": name, "uses": uses[name]} for name in sorted(uses)],
        "connection_variables": [],
        "factories": _factories(drafts.values()),
        "skipped": [
            {"kind": item.key.kind, "id": item.key.id, "reason": item.reason, "file": item.file}
            for item in skipped
        ],
        "notices": [],
        "needs_adopt": False,
    }


def _ownership_notices(state: State, keys: Iterable[Key], name: str) -> list[str]:
    records = [state.records[key] for key in keys if key in state.records]
    if not (owners := [quote(record.project or "") for record in records if record.project != name]):
        return []
    names = series(sorted(set(owners)))
    return [
        f"The ledger gives {plural(len(owners), 'object')} to {names}: taking over needs `apply --adopt`."
    ]


def _write_project(
    folder: Path,
    project: NewProject,
    objects: Sequence[Stored],
    secret_paths: Mapping[Key, frozenset[SecretPath]],
    variables: Names,
) -> tuple[dict[Key, Imported], list[Skipped]]:
    """Write the project, all of it or nothing. Returns the objects that it defines, and those left out.

    `variables` holds the names that its settings already use.
    """
    skipped = [Skipped(item.key, item.unwritable) for item in objects if item.unwritable]
    drafts = _draft(
        [item for item in objects if not item.unwritable], secret_paths, variables, project.version
    )
    files: dict[str, str] = {}
    while faults := _faults(project, drafts):
        for key, reason in faults.items():
            draft = drafts.pop(key)
            for target in required_targets(key.kind, draft.marked).keys() & {item.key for item in skipped}:
                reason = f"it leads to {target}, which is not imported"
            files |= {f"{SET_ASIDE}/{name}": text for name, text in draft.files(with_schema=False).items()}
            skipped.append(Skipped(key, reason, f"{SET_ASIDE}/{draft.file}"))
    if not drafts:
        reasons = "".join(f"\n{item.key}: {item.reason}" for item in skipped)
        raise RefusedError(
            f"the store holds nothing that can be imported{reasons}",
            hint="check `--store` and `--env`; `agentcfg init` starts a new project",
        )
    fill_folder(folder, project.files(drafts) | files)
    return dict(sorted(drafts.items())), sorted(skipped, key=lambda item: item.key)


def _draft(
    objects: Sequence[Stored],
    secret_paths: Mapping[Key, frozenset[SecretPath]],
    variables: Names,
    version: GatewayVersion,
) -> dict[Key, Imported]:
    secrets, documents = Secrets(((item.key, item.wire) for item in objects), variables), Documents(version)
    drafts = {}
    # An id that is a good file name keeps it, whatever else would be given the same.
    for item in sorted(objects, key=lambda item: (safe_stem(item.key.id) != item.key.id, item.key)):
        marked = secrets.marked(item.key, item.wire, secret_paths[item.key])
        drafts[item.key] = documents.add(item.key, marked, secrets.uses[item.key])
    return drafts


def _factories(drafts: Iterable[Imported]) -> list[str]:
    """The names of the custom topologies that the objects use."""
    topologies = (draft.marked.get("runtime", {}).get("builtin", {}).get("topology", {}) for draft in drafts)
    names = {topology["factory"] for topology in topologies if "factory" in topology}
    return sorted(name for name in names if MARK_START not in name)


def _faults(project: NewProject, drafts: Mapping[Key, Imported]) -> dict[Key, str]:
    """The objects whose files do not compile back to them, each with the reason, which quotes no secret."""
    if not drafts:
        return {}
    root = Path(Path.cwd().anchor, uuid4().hex)  # not on the disk, so that only these files are in it
    contents = {root / to_system(name): text.encode() for name, text in project.files(drafts).items()}
    options = Options(project=root, host=overlaid(Host(), contents))
    try:
        desired = compile_sources(options, read_secrets=False, warnings_per_rule=0)
    except InvalidSourcesError as error:
        return _errors_by_object(error, drafts)
    return {
        key: "it would not compile back to the same object"
        for key, draft in drafts.items()
        if key not in desired.objects
        or map_text(desired.objects[key].marked.to_wire(), spell)
        != map_text(normalized(key, draft.marked, project.version), spell)
    }


def _errors_by_object(error: InvalidSourcesError, drafts: Mapping[Key, Imported]) -> dict[Key, str]:
    owners = {draft.file: key for key, draft in drafts.items()}
    reasons: dict[Key, list[str]] = {}
    for finding in error.diagnostics:
        if finding.severity == "error" and finding.location:
            name = "/".join(Path(finding.location.file).parts[-2:])
            if name in owners:
                reasons.setdefault(owners[name], []).append(f"{finding.message} [{finding.rule}]")
    if not reasons:
        raise error
    return {key: "; ".join(messages) for key, messages in reasons.items()}


def check_folder(folder: Path) -> None:
    """Refuse a folder that has a project or sources, or that lies among the sources of another project."""
    if os.path.lexists(folder) and not folder.is_dir():
        hint = "name a new folder; a file of MCP servers goes after --from"
        raise RefusedError(f"{folder} is not a folder", hint=hint)
    taken = [PROJECT_FILE] if os.path.lexists(folder / PROJECT_FILE) else []
    taken += [name for name in _SOURCES if (folder / name).is_dir() and any((folder / name).iterdir())]
    refuse_if_taken(folder, taken)
    # A project around it would stop validating, or would take the imported objects for its own.
    real = Path(os.path.realpath(folder))
    files = [real / PROJECT_FILE, *(real / name / "any.yaml" for name in _SOURCES)]
    for root in (parent for parent in real.parents if os.path.lexists(parent / PROJECT_FILE)):
        project = load_project(Options(project=root), source_settings)
        if any(would_read(project, file) for file in files):
            raise RefusedError(
                f"{folder} lies among the sources of {project.tree.name(root / PROJECT_FILE)}",
                hint="name a folder outside them, or add it to that project's `exclude`",
            )


def fill_folder(folder: Path, files: Mapping[str, str]) -> None:
    """Create the files, with a .gitignore and schemas for editors: all of them, or none."""
    refuse_if_taken(folder, [name for name in files if os.path.lexists(folder / to_system(name))])
    folder.mkdir(parents=True, exist_ok=True)
    with all_or_none() as create:
        for name, text in ((".gitignore", starter_text("gitignore")), *editor_schemas()):
            create(folder / name, text)
        # The project file comes last, so that what `kill -9` leaves is no project.
        for name in sorted(files, key=lambda name: name == PROJECT_FILE):
            refuse_if_taken(folder, [] if create(folder / to_system(name), files[name]) else [name])


def refuse_if_taken(folder: Path, names: Sequence[str]) -> None:
    """Raise if there are `names`: files that the import would write, and that the folder has."""
    if names:
        raise RefusedError(
            f"{folder} already has {series(names, limit=5)}",
            hint="import overwrites nothing: name a new folder",
        )
