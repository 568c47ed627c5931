"""Writing stored objects as a project whose first plan is empty."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agentcfg.compiler import compile_sources
from agentcfg.compose.project import Options
from agentcfg.data.system_text import to_system
from agentcfg.data.trees import KeyPath, Wire, map_text
from agentcfg.errors import InvalidSourcesError, RefusedError
from agentcfg.files import create_file
from agentcfg.model.kinds import Key, required_targets
from agentcfg.model.project import PROJECT_FILE
from agentcfg.model.versions import GatewayVersion
from agentcfg.rewrite.importing.documents import Documents, normalized
from agentcfg.rewrite.importing.folder import fill_folder
from agentcfg.rewrite.importing.names import Names, safe_stem
from agentcfg.rewrite.importing.secrets import Secrets
from agentcfg.rewrite.scaffold import schema_line
from agentcfg.secrets.by_path import SecretPath
from agentcfg.secrets.marks import MARK_START, spell
from agentcfg.store.protocol import Stored
from agentcfg.yamledit.writer import dump_yaml

SET_ASIDE = "not-imported"
"""The folder, outside the sources, for objects that must be mended before a project can hold them."""


@dataclass(frozen=True)
class Skipped:
    """An object that the project does not manage."""

    key: Key
    reason: str
    file: str | None = None


@dataclass
class Draft:
    """One object as source files."""

    marked: Wire = field(repr=False)
    files: dict[str, str] = field(repr=False)
    """Text by file name, relative to the project. The document comes first."""
    secrets: list[tuple[str, KeyPath]]
    """The name of each secret that it takes, and where."""

    @property
    def file(self) -> str:
        """The name of its document's file."""
        return next(iter(self.files))


@dataclass(frozen=True)
class NewProject:
    """What the project file says besides its sources."""

    name: str
    environment: str
    settings: Mapping[str, Any]
    version: GatewayVersion
    other_files: Mapping[str, str]
    """Those that the settings name."""

    def files(self, drafts: Mapping[Key, Draft]) -> dict[str, str]:
        """The project file and the files of these objects."""
        lists = {
            "sources": sorted({key.spec.folder for key in drafts}),
            "secrets": sorted({name for draft in drafts.values() for name, _ in draft.secrets}),
            "factories": factories(drafts.values()),
        }
        document = {
            "name": self.name,
            **{key: items for key, items in lists.items() if items},
            "environments": {self.environment: self.settings},
        }
        files = {name: text for draft in drafts.values() for name, text in draft.files.items()}
        return {PROJECT_FILE: schema_line(PROJECT_FILE) + dump_yaml(document), **files, **self.other_files}


def write_project(
    folder: Path,
    project: NewProject,
    objects: Sequence[Stored],
    secret_paths: Mapping[Key, frozenset[SecretPath]],
    variables: Names,
) -> tuple[dict[Key, Draft], list[Skipped]]:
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
            files |= {f"{SET_ASIDE}/{name}": _without_schema_line(name, draft) for name in draft.files}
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
) -> dict[Key, Draft]:
    secrets, documents = Secrets(((item.key, item.wire) for item in objects), variables), Documents(version)
    drafts = {}
    # An id that is a good file name keeps it, whatever else would be given the same.
    for item in sorted(objects, key=lambda item: (safe_stem(item.key.id) != item.key.id, item.key)):
        marked = secrets.marked(item.key, item.wire, secret_paths[item.key])
        drafts[item.key] = Draft(marked, documents.files(item.key, marked), secrets.uses[item.key])
    return drafts


def factories(drafts: Iterable[Draft]) -> list[str]:
    """The names of the custom topologies that the objects use."""
    topologies = (draft.marked.get("runtime", {}).get("builtin", {}).get("topology", {}) for draft in drafts)
    names = {topology["factory"] for topology in topologies if "factory" in topology}
    return sorted(name for name in names if MARK_START not in name)


def _faults(project: NewProject, drafts: Mapping[Key, Draft]) -> dict[Key, str]:
    """The objects whose files do not compile back to them, each with the reason, which quotes no secret."""
    if not drafts:
        return {}
    with tempfile.TemporaryDirectory(prefix="agentcfg-import-") as scratch:
        root = Path(scratch)
        for name, text in project.files(drafts).items():
            create_file(root / to_system(name), text)
        try:
            desired = compile_sources(Options(project=root), read_secrets=False, warnings_per_rule=0)
        except InvalidSourcesError as error:
            return _errors_by_object(error, drafts)
    return {
        key: "it would not compile back to the same object"
        for key, draft in drafts.items()
        if key not in desired.objects
        or map_text(desired.objects[key].marked.to_wire(), spell)
        != map_text(normalized(key, draft.marked, project.version), spell)
    }


def _errors_by_object(error: InvalidSourcesError, drafts: Mapping[Key, Draft]) -> dict[Key, str]:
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


def _without_schema_line(name: str, draft: Draft) -> str:
    """A file's text without the line for editors, whose relative path would be wrong one folder down."""
    return draft.files[name].removeprefix(schema_line(name) if name == draft.file else "")
