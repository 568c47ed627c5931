"""Reading a store and its ledger for `import`, which writes them out as a project."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from agentcfg.compiler import load_environment
from agentcfg.compose.project import Options
from agentcfg.data.system_text import from_system
from agentcfg.data.trees import format_path
from agentcfg.ledger.state import State, read_state
from agentcfg.ledger.target import open_target
from agentcfg.model.kinds import ALL_KINDS, Key
from agentcfg.model.versions import DEFAULT_VERSION
from agentcfg.outputs.imported import ImportedSecretOutput, ImportOutput, SecretUseOutput
from agentcfg.queries.known_secrets import sensitive_paths
from agentcfg.rewrite.importing.names import Names, safe_stem
from agentcfg.rewrite.importing.project import (
    Draft,
    NewProject,
    check_folder,
    factories,
    write_project,
)
from agentcfg.rewrite.importing.settings import SIGNERS_FILE, ImportedSettings
from agentcfg.text import plural, quote, series


def export_store(options: Options, folder: Path, name: str | None) -> ImportOutput:
    """Write the chosen environment's store into the folder. The project's name defaults to the folder's."""
    check_folder(folder)
    environment = load_environment(options)
    with open_target(environment) as target:
        state = read_state(target, ALL_KINDS, skip_closed=True)
    stored, gates = state.existing.objects, state.gates
    paths = sensitive_paths(options, target.store, state, stored)

    name = name or safe_stem(from_system(folder.resolve().name))
    variables = Names("_")
    connection = ImportedSettings(environment, folder, variables)
    version = environment.declared_version if target.store.holds_ledger else state.existing.version
    settings = connection.settings(version, gates.approval, gates.protect.get(name, ()))
    allowed = gates.approval.allowed if gates.approval else ()
    signers = {SIGNERS_FILE: "".join(f"{line}\n" for line in allowed)} if allowed else {}
    drafts, skipped = write_project(
        folder,
        NewProject(name, environment.name, settings, version or DEFAULT_VERSION, signers),
        [item.normalized() for item in stored.values()],
        paths,
        variables,
    )
    ownership = _ownership_notices(state, drafts, name)
    return {
        "format_version": 1,
        "directory": str(folder),
        "project": name,
        "environment": environment.name,
        "objects": [{"kind": key.kind, "id": key.id, "file": draft.file} for key, draft in drafts.items()],
        "secrets": _secrets(drafts),
        "connection_variables": [
            {"name": variable, "setting": setting} for variable, setting in connection.variables.items()
        ],
        "factories": factories(drafts.values()),
        "skipped": [
            {"kind": item.key.kind, "id": item.key.id, "reason": item.reason, "file": item.file}
            for item in skipped
        ],
        "notices": [*state.existing.notices, *state.existing.closed_notices(), *ownership],
        "needs_adopt": bool(ownership),
    }


def _secrets(drafts: Mapping[Key, Draft]) -> list[ImportedSecretOutput]:
    uses: dict[str, list[SecretUseOutput]] = {}
    for key, draft in drafts.items():
        for name, path in draft.secrets:
            uses.setdefault(name, []).append({"kind": key.kind, "id": key.id, "path": format_path(path)})
    return [{"name": name, "uses": uses[name]} for name in sorted(uses)]


def _ownership_notices(state: State, keys: Iterable[Key], name: str) -> list[str]:
    records = [state.records[key] for key in keys if key in state.records]
    if not (owners := [quote(record.project) for record in records if record.project != name]):
        return []
    names = series(sorted(set(owners)))
    return [
        f"The ledger gives {plural(len(owners), 'object')} to {names}: taking over needs `apply --adopt`."
    ]
