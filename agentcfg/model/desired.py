"""What the compiler hands to plan, apply and test."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar, cast

from agentcfg.data.trees import Wire
from agentcfg.diagnostics import Diagnostic, Finding, Severity
from agentcfg.model.agent import Agent
from agentcfg.model.base import GatewayObject
from agentcfg.model.catalog import ToolCatalog
from agentcfg.model.environment import Environment
from agentcfg.model.globs import matches, named_kinds
from agentcfg.model.kinds import AGENT_KINDS, Key, Kind
from agentcfg.secrets.by_path import SecretPath

if TYPE_CHECKING:
    from agentcfg.model.llm_route import LLMRoute
    from agentcfg.model.mcp import MCPRoute, MCPService
    from agentcfg.model.provider import ManagedModel, Provider
    from agentcfg.model.route import AgentRoute
    from agentcfg.model.test import Test
    from agentcfg.model.virtual_key import VirtualKey

_Model = TypeVar("_Model")


@dataclass(frozen=True)
class DesiredObject:
    """One compiled object."""

    key: Key
    value: GatewayObject = field(repr=False)
    """Holds the secrets' values if they were read, and else is `marked`."""
    marked: GatewayObject = field(repr=False)
    """Holds a mark in place of each secret. It is `value` itself when the object uses none."""
    secret_paths: frozenset[SecretPath]
    diagnose: Callable[[Finding, Severity], Diagnostic] = field(repr=False, compare=False)
    """Places a later stage's finding at the line where the value was written."""
    faulty_secrets: tuple[Finding, ...] = ()
    """Each use of an empty or untrimmed secret, unless its rule is off. No plan writes such an object."""
    companion_of: Key | None = None
    """The agent among whose `companions` it is."""
    file: str = ""
    """The source that defines it, relative to the project."""

    @cached_property
    def wire(self) -> Wire:
        """`value` in wire form. It may hold secrets."""
        return self.value.to_wire()

    @cached_property
    def marked_wire(self) -> Wire:
        """`marked` in wire form."""
        return self.wire if self.marked is self.value else self.marked.to_wire()

    def masked(self) -> Wire:
        """The wire form, safe to show."""
        return self.key.spec.mask(self.wire, self.secret_paths)


def is_targeted(key: Key, companion_of: Key | None, targets: Sequence[str]) -> bool:
    """Whether `--target` leaves an object in. A targeted agent brings its companions."""
    return not targets or matches(key, targets) or bool(companion_of and matches(companion_of, targets))


@dataclass(frozen=True)
class DesiredTest:
    """One Test document. Secrets in it stay marks."""

    test: "Test"
    selected: bool
    """Whether PATHS cover the test or its agent."""
    diagnose: Callable[[Finding, Severity], Diagnostic] = field(repr=False, compare=False)


class _Models(Generic[_Model]):
    """An attribute of `Desired` that lists the models of one kind, sorted by id."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind

    def __get__(self, desired: "Desired | None", owner: type) -> list[_Model]:
        objects = desired.objects if desired else {}  # None when `help` looks at the class
        return [cast(_Model, item.value) for key, item in objects.items() if key.kind == self._kind]


@dataclass(frozen=True)
class Desired:
    """The whole desired state of one environment, free of errors."""

    environment: Environment
    objects: Mapping[Key, DesiredObject] = field(repr=False)
    """Sorted by key. Always everything that the project defines."""
    selected: frozenset[Key] | None
    """What PATHS narrow the work to, inside a project. A narrowed plan deletes nothing."""
    secrets_read: bool
    """Whether the objects that PATHS and `--target` leave in have their secrets' values."""
    tests: tuple[DesiredTest, ...] = ()
    shared: tuple[Path, ...] = field(default=(), kw_only=True)
    """The folders that `shared` names."""
    policies: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    """Each error policy's `checks`, by its id."""
    catalog: ToolCatalog = field(default_factory=ToolCatalog, kw_only=True, repr=False)
    """What the lock file has for this environment."""
    warnings: tuple[Diagnostic, ...] = ()
    more_warnings: int = field(default=0, kw_only=True)
    """At most how many warnings are left out of `warnings`, for a command that prints the first few."""
    empty_sources: tuple[str, ...] = ()
    """Source folders that hold no file, as after a partial checkout. They make any deletion suspect."""
    check_deletions: Callable[[Mapping[Key, str]], Iterable[Diagnostic]] = field(
        default=lambda _: (), repr=False, compare=False
    )
    """Errors and warnings for deletions that may come from a file that was emptied or not read.

    It takes each object with the `file` that last defined it, which is empty if that is not known.
    """
    files: tuple[Path, ...] = field(default=(), kw_only=True, repr=False, compare=False)
    """The project file, the sources, the files that they include, and the lock file."""

    agents: ClassVar[_Models[Agent]] = _Models("agent")
    agent_routes: ClassVar[_Models["AgentRoute"]] = _Models("agent_route")
    providers: ClassVar[_Models["Provider"]] = _Models("provider")
    managed_models: ClassVar[_Models["ManagedModel"]] = _Models("managed_model")
    llm_routes: ClassVar[_Models["LLMRoute"]] = _Models("llm_route")
    mcp_services: ClassVar[_Models["MCPService"]] = _Models("mcp_service")
    mcp_routes: ClassVar[_Models["MCPRoute"]] = _Models("mcp_route")
    virtual_keys: ClassVar[_Models["VirtualKey"]] = _Models("virtual_key")

    @cached_property
    def kinds_in_use(self) -> frozenset[Kind]:
        """The kinds that a plan needs from a gateway: agents, their routes, and what the project names."""
        return (
            AGENT_KINDS | {key.kind for key in self.objects} | named_kinds(self.environment.settings.manage)
        )
