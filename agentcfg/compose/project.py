"""A project: its settings with the command line laid over them, its environments, and what PATHS cover."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from agentcfg.compose.merge import merge
from agentcfg.compose.variables import Variable, VariableScope
from agentcfg.data.scalars import well_formed
from agentcfg.data.system_text import to_system
from agentcfg.data.trees import KeyPath
from agentcfg.diagnostics import Diagnostic, Finding
from agentcfg.errors import AgentcfgError, InvalidSourcesError, UsageError
from agentcfg.model.catalog import LOCK_FILE
from agentcfg.model.documents import is_source
from agentcfg.model.environment import Environment
from agentcfg.model.project import PROJECT_FILE, ProjectFile, Settings
from agentcfg.model.versions import GatewayVersion, parse_version
from agentcfg.secrets.marks import expand_setting
from agentcfg.source.cache import Cache
from agentcfg.source.discover import SourceTree
from agentcfg.source.events import SourceError
from agentcfg.source.host import Host
from agentcfg.source.reader import Document, SourceFile
from agentcfg.text import quote, series, suggest

DEFAULT = "default"
"""The name of the project without a file, and of the environment of a project without any."""
_SHARED = ("Template", "Policy")
_SIGNER = re.compile(r"(\S.*?)\s+((?:ssh|ecdsa|sk)-\S+)\s+(AAAA[A-Za-z0-9+/]+=*)(?:\s.*)?")
_SIGNER_HINT = (
    "write a line for each signer, with a name and a public key: `dana@example.com ssh-ed25519 AAAA...`"
)


@dataclass(frozen=True)
class Options:
    """Which sources to use and how, as the command line says, and the host from which they are read."""

    paths: tuple[Path, ...] = ()
    project: Path | None = None
    env: str | None = None
    vars: Mapping[str, str] = field(default_factory=dict)
    factories: tuple[str, ...] = ()
    gateway_version: str | None = None
    store: str | None = field(default=None, repr=False)
    ledger: str | None = field(default=None, repr=False)
    default_env: str | None = field(default=None, compare=False)
    """AGENTCFG_ENV. It narrows no command that takes every environment, or a check would pass on a part."""
    host: Host = field(default_factory=Host, repr=False, compare=False)
    cache: Cache = field(default_factory=Cache, repr=False, compare=False)
    """What a later compilation may take over from this one."""


@dataclass(eq=False)
class Project:
    """A project file with the command line laid over it, or PATHS that stand in for one."""

    options: Options
    root: Path
    file: Path | None
    tree: SourceTree
    model: ProjectFile
    document: Document | None = None
    data: dict[str, Any] = field(default_factory=dict, repr=False)
    shared_faults: tuple[Finding, ...] = ()
    """The paths of `shared` that can't be used. They stop only the commands that read sources."""

    @cached_property
    def paths(self) -> list[Path]:
        """PATHS, made absolute."""
        return [self.options.host.absolute(path) for path in self.options.paths]

    @cached_property
    def sources(self) -> list[Path]:
        """The files and folders that `sources` names or, without a project file, PATHS."""
        if not self.file:
            return self.paths
        return [self.options.host.absolute(self.root / to_system(name)) for name in self.model.sources]

    def relative(self, file: Path) -> str:
        """A file's path from the project's folder, as the ledger records it."""
        inside = str(file).removeprefix(f"{self.root}{os.sep}")
        return os.path.relpath(inside, self.root) if inside == str(file) else inside

    def is_shared(self, file: Path) -> bool:
        """Whether a file lies in a shared folder, and not among the project's own sources."""
        if not self.tree.shared:
            return False
        if any(file.is_relative_to(source) for source in self.sources):
            return False
        return any(map(file.is_relative_to, self.tree.shared))

    def documents(self, file: SourceFile) -> list[Document]:
        """The file's documents that the project uses. A shared one of no known kind stays, to be reported."""
        if not self.is_shared(file.path):
            return list(file.documents)
        return [
            each for each in file.documents if not is_source(each.data) or each.data.get("kind") in _SHARED
        ]

    @cached_property
    def environment_names(self) -> list[str]:
        """Every environment, in the file's order."""
        return list(self.model.environments) or [DEFAULT]

    def chosen_environments(self) -> list[str]:
        """The environment that `--env` names, or all."""
        name, names = self.options.env, self.environment_names
        if name is not None and name not in names:
            hint = suggest(name, names) if self.file else f"environments are defined in {PROJECT_FILE}"
            raise UsageError(f"there is no environment {quote(name)}", hint=hint, rule="unknown-environment")
        return names if name is None else [name]

    def chosen_environment(self) -> str:
        """The environment that `--env` names, or else AGENTCFG_ENV, or the only one."""
        names = self.chosen_environments()
        if self.file and self.options.env is None and (name := self.options.default_env):
            if name not in names:
                message = f"there is no environment {quote(name)}, which AGENTCFG_ENV names"
                raise UsageError(message, hint=suggest(name, names), rule="unknown-environment")
            return name
        if len(names) > 1:
            raise UsageError(
                "the project has several environments", hint=f"add --env with {series(names, 'or')}"
            )
        return names[0]

    def blocks(self, name: str) -> dict[KeyPath, Settings]:
        """The top of the project file and then an environment's block, each by its path."""
        return {path: block for path, block in self.model.blocks().items() if path[1:] in ((), (name,))}

    def scope(self, name: str) -> VariableScope:
        """The variables of an environment."""
        variables = {
            key: Variable(value, self.document, (*path, "vars", key))
            for path, settings in self.blocks(name).items()
            for key, value in settings.vars.items()
        }
        variables |= {key: Variable(well_formed(value)) for key, value in self.options.vars.items()}
        given = {key: variables.pop(key).value for key in self.options.vars if key in self.model.secrets}
        return VariableScope(variables, self.model.secrets if self.file else None, given)

    def environment(self, name: str) -> Environment:
        """An environment's settings: the project's defaults, its own block, then the command line."""
        data = {key: value for key, value in self.data.items() if key in Settings.model_fields}
        data = merge(data, self.data.get("environments", {}).get(name, {}), (), lambda _: None)
        for key in ("store", "ledger"):
            if (given := getattr(self.options, key)) is not None:
                data[key] = from_command_line(key, given, self.options.host.cwd)
        scope, host = self.scope(name), self.options.host
        settings = Settings.model_validate(data) if data else Settings.model_construct()
        return Environment(
            project=self.model.name,
            name=name,
            root=self.root,
            settings=settings,
            factories=frozenset((*self.model.factories, *self.options.factories)),
            expand=lambda text: expand_setting(text, lambda key: _connection_value(key, scope, host)),
            declared=self._declared,
            secret=lambda name: scope.secret(name, host),
            in_project=self.file is not None,
            secret_names=self.model.secrets,
            signers=lambda: read_signers(self, settings),
            ledger_given=self.options.ledger is not None,
            declared_version=declared_version(self.options.gateway_version, settings),
            levels=self.model.rules,
        )

    def _declared(self) -> list[Environment]:
        written = replace(self, options=replace(self.options, store=None))
        return [written.environment(name) for name in self.environment_names]

    def covers(self, path: Path) -> bool:
        """Whether PATHS take in this file. Without PATHS, or with the project file among them, all are."""
        return not self.narrowed or f"{path}{os.sep}".startswith(self._chosen_prefixes)

    @cached_property
    def _chosen(self) -> set[Path]:
        return {*self.paths, *(Path(self.tree.files.real(path)) for path in self.paths)}

    @cached_property
    def _chosen_prefixes(self) -> tuple[str, ...]:
        return tuple(str(path).rstrip(os.sep) + os.sep for path in self._chosen)

    @cached_property
    def narrowed(self) -> bool:
        """Whether PATHS pick a part of a project. The project file and the lock file bear on all of it."""
        file = self.file
        if not file or not self.paths or self.root / LOCK_FILE in self._chosen:
            return False
        return not any(file.is_relative_to(path) for path in self._chosen)

    def diagnose(self, finding: Finding) -> Diagnostic:
        """An error at a path of the project file."""
        return self.document.diagnose(finding) if self.document else finding.placed(None)


def from_command_line(key: str, given: str, cwd: Path) -> str:
    """The value of `--store` or `--ledger`. A path there starts from the working directory."""
    if not given.strip():
        raise UsageError(
            f"--{key} is empty", hint="if it comes from a variable, check that the variable is set"
        )
    if "://" in given or given.startswith(("${", "~")):
        return given
    return str(cwd).replace("${", "$${") + os.sep + given if not Path(given).is_absolute() else given


def declared_version(given: str | None, settings: Settings) -> GatewayVersion | None:
    """The version that the caller gives or, failing that, the one in the settings."""
    if given is None:
        written = settings.gateway and settings.gateway.version
        return parse_version(written) if written else None
    try:
        return parse_version(str(given))
    except ValueError as error:
        raise UsageError(
            f"--gateway-version {error}", hint="see `agentcfg explain gateway-version`"
        ) from None


def _connection_value(name: str, scope: VariableScope, host: Host) -> str:
    value = scope.variables[name].as_text() if name in scope.variables else scope.secret(name, host)
    if not value:
        message = (
            f"a connection setting needs `${{{name}}}`, which is {'not set' if value is None else 'empty'}"
        )
        raise AgentcfgError(
            message, hint=f"set {name} or {name}_FILE, or pass --env-file", rule="unknown-variable"
        )
    return value


def read_signers(project: Project, settings: Settings) -> tuple[str, ...]:
    """The sorted lines of the file `approval.signers`. No error quotes the file, which may be a key."""
    tree, name = project.tree, settings.approval.signers if settings.approval else ""
    if not name:
        return ()

    def fault(what: str, hint: str = _SIGNER_HINT) -> InvalidSourcesError:
        return InvalidSourcesError(f"the signers file {quote(name)} {what}", hint=hint, rule="invalid-value")

    try:
        text = tree.own_text(project.root / to_system(name))
    except SourceError as error:
        raise fault(f"is of no use: {error.message}", error.hint) from None
    except ValueError:
        raise fault("has a name that no file can have") from None
    from agentcfg.source.signatures import LINE_HINT, line_fault

    signers = set()
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line and not line.startswith("#"):
            if not (match := _SIGNER.fullmatch(line)):
                raise fault(f"has no name and public key on line {number}")
            if reason := line_fault(match[1], f"{match[2]} {match[3]}"):
                raise fault(f"lets nobody sign on line {number}: {reason}", LINE_HINT)
            signers.add(" ".join(match.groups()))
    if not signers:
        raise fault("lists nobody")
    return tuple(sorted(signers))
