"""One environment of a project, with its settings."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from agentcfg.errors import AgentcfgError
from agentcfg.model.project import Level, Settings
from agentcfg.model.versions import DEFAULT_VERSION, GatewayVersion
from agentcfg.secrets.marks import REFERENCE


@dataclass(frozen=True)
class Environment:
    """One environment of a project, with the project's defaults and the command line folded in."""

    project: str
    name: str
    root: Path
    """The project's folder; without a project file, the working directory."""
    settings: Settings
    factories: frozenset[str]
    expand: Callable[[str], str] = field(repr=False)
    """Fills `${NAME}` in a connection setting, from vars or the process. Call it only on what is used."""
    declared: Callable[[], Iterable["Environment"]] = field(default=tuple, repr=False, compare=False)
    """Every environment as the project file has it, without `--store`."""
    signers: Callable[[], tuple[str, ...]] = field(default=tuple, repr=False, compare=False)
    """Reads the lines of the file that `approval.signers` names."""
    secret: Callable[[str], str | None] = field(default=lambda name: None, repr=False, compare=False)
    """A secret's value, from `--var` or the host. None if it is not set, and an error if it can't be read."""
    in_project: bool = False
    """Whether a project file defines it."""
    secret_names: tuple[str, ...] = ()
    ledger_given: bool = False
    """Whether the ledger comes from the command line, and not from the project file."""
    declared_version: GatewayVersion | None = None
    """What `--gateway-version` or `gateway.version` says, if either does."""
    levels: Mapping[str, Level] = field(default_factory=dict)
    """The project's `rules`."""

    def with_vars(self, text: str) -> str:
        """A setting with the project file's `vars` filled in. Other variables stay."""
        return REFERENCE.sub(lambda match: str(self.settings.vars.get(match[1], match[0])), text)

    def secret_to_mask(self, name: str) -> str:
        """A secret's value, or nothing if it can't be had. Masking must not make a command need it."""
        try:
            return self.secret(name) or ""
        except AgentcfgError:
            return ""

    @property
    def secret_values(self) -> dict[str, str]:
        """The declared secrets that are set, by name."""
        return {name: value for name in self.secret_names if (value := self.secret_to_mask(name))}

    @property
    def gateway_version(self) -> GatewayVersion:
        """The version that the sources are written for."""
        return self.declared_version or DEFAULT_VERSION
