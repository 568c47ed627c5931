"""A request, its plan, which is plain masked data, and the plan's basis, which holds secrets."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

from agentcfg.diagnostics import Diagnostic
from agentcfg.diff.model import Change, Risk
from agentcfg.errors import UsageError
from agentcfg.ledger.provenance import Commit
from agentcfg.ledger.records import ApprovalGate, Cause, Gates
from agentcfg.ledger.state import State
from agentcfg.ledger.states import ObjectState, earlier_address
from agentcfg.ledger.target import Target, open_target
from agentcfg.model.environment import Environment
from agentcfg.model.kinds import Action, Key
from agentcfg.store.protocol import Write


@dataclass(frozen=True)
class PlanOptions:
    """The flags that `plan` and `apply` share."""

    prune: bool = False
    targets: tuple[str, ...] = ()
    allow_mass_delete: bool = False
    adopt: bool = False
    allow_undo_rollback: bool = False
    allow_older_commit: bool = False
    allow_overwrite_drift: bool = False
    store_moved: bool = False


@dataclass(frozen=True)
class Request(ABC):
    """What a command asks of a store. It makes its own plan, and makes it again under the lock."""

    environment: Environment
    options: PlanOptions

    @abstractmethod
    def read(self, target: Target) -> State:
        """What the plan rests on."""

    @abstractmethod
    def plan(self, target: Target, state: State, only: Collection[Key] | None = None) -> "Plan":
        """The plan, or a `RefusedError` with every guard that it fails.

        `only` are the objects of a plan that someone has seen. A plan of the sources then touches no others.
        """

    @property
    def follows_move(self) -> bool:
        """Whether the request goes on with the rows that the ledger has under a gateway's earlier address."""
        return self.options.store_moved

    @contextmanager
    def open(self) -> Iterator[Target]:
        """The store and ledger."""
        environment = self.environment
        with open_target(environment) as target:
            moved = self.follows_move and earlier_address(
                target.ledger, environment.project, environment.name
            )
            yield replace(target, ledger=moved) if moved else target

    def make_plan(self, target: Target) -> "Plan":
        """The plan for what the store holds now."""
        return self.plan(target, self.read(target))

    @property
    def is_whole(self) -> bool:
        """Whether it is about the whole project, and not about some of its objects."""
        return not self.options.targets

    def commit(self) -> tuple[Commit | None, bool]:
        """The commit that the objects come from, if any, and whether the files differ from it."""
        return None, False


class Recording(NamedTuple):
    """The states that carrying out a plan adds to the ledger."""

    found: Mapping[Key, ObjectState]
    """The objects that someone else had changed or made."""
    intended: Sequence[tuple[Key, ObjectState]]
    """The result of each write, in order. An object's last is recorded as written once that is confirmed."""
    after: Mapping[Key, ObjectState]
    """Further states for the end, such as those of unchanged objects that get another owner."""
    before: Mapping[Key, ObjectState] = {}
    """The states that must hold before the first write."""


class Refresh(NamedTuple):
    """A running agent that is written unchanged, so that a gateway builds it anew."""

    key: Key
    causes: tuple[Key, ...]
    """The LLM routes and MCP services whose changes it would miss. Empty if an earlier command left it so."""
    effects: tuple[str, ...]


class Refreshes(NamedTuple):
    """What a plan does about running agents."""

    agents: tuple[Refresh, ...] = ()
    stale_at_start: frozenset[Key] = frozenset()
    ever_stale: frozenset[Key] = frozenset()
    """The agents that would be left stale if the command were killed at the wrong moment."""
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Basis:
    """What a plan was made from and what it writes, which only an apply needs. It holds secrets."""

    request: Request
    state: State
    cause: Cause
    """What the history is to say."""
    gates: Gates
    """What the ledger is to remember."""
    writes: tuple[Write, ...]
    """In order, with their real values."""
    approval: ApprovalGate | None = field(repr=False)
    """The gate in force: the stricter of the ledger's and the project file's."""
    record: Callable[[], Recording] = field(repr=False)
    refreshes: Refreshes = field(default_factory=Refreshes)

    @cached_property
    def recording(self) -> Recording:
        """What the ledger gains. Only an apply works it out."""
        return self.record()


class Private:
    """Holds a plan's basis, which a copy of the plan shares, and a pickle lacks."""

    def __init__(self, basis: Basis | None = None) -> None:
        self.basis = basis

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()


def with_loss(change: Change) -> Change:
    """The change with what a deletion loses for good among its effects."""
    loss = change.key.spec.lost_on_delete
    return replace(change, effects=(*change.effects, loss)) if loss and change.action == "delete" else change


class PlannedWrite(NamedTuple):
    """A write to the store, without its content."""

    key: Key
    action: Action
    parks: bool

    @property
    def outage(self) -> str:
        """For a write that parks: what callers notice."""
        if self.action == "create":
            return "refuses requests that would go to a broader route, until it is deleted"
        return "is down until its next write"


@dataclass(frozen=True)
class HeldBack(Diagnostic):
    """Why the change of an object is left out."""

    key: Key = field(kw_only=True)

    @classmethod
    def of(cls, key: Key, rule: str, message: str, hint: str | None) -> Self:
        """The error for one object."""
        return cls(rule, "error", message, hint, objects=(key.id,), key=key)


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """How one environment's objects and gates would change. `diff` has no more than this."""

    project: str
    environment: str
    changes: tuple[Change, ...]
    unchanged: int
    leftovers: tuple[Key, ...] = ()
    """Owned objects that the sources no longer define, and that this plan does not delete."""
    gate_risks: tuple[Risk, ...] = ()
    """How `approval` or `protect` is weakened. That is a change even when no object changes."""
    notices: tuple[str, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()
    writes: tuple[PlannedWrite, ...] = ()
    """In order."""
    held_back: tuple[HeldBack, ...] = ()
    """The changes that can't be made. An apply does the rest, and then fails."""
    deletions_unknown: bool = False
    """The plan prunes with a ledger that may not be the one that says what the project owns."""
    prunes: bool = False
    """The flag or the project file asks for deletions."""
    refreshes: tuple[Refresh, ...] = ()

    @property
    def has_changes(self) -> bool:
        """Whether an apply would change an object, a gate or a running agent."""
        return bool(self.changes or self.gate_risks or self.refreshes)

    @property
    def may_differ(self) -> bool:
        """Whether the store differs from the sources, or holds an object that may be an unseen deletion."""
        return bool(self.has_changes or self.held_back or self.deletions_unknown)

    @property
    def risks(self) -> list[Risk]:
        """Every risk, the gates' first."""
        return [*self.gate_risks, *(risk for change in self.changes for risk in change.risks)]

    def count(self, action: Action) -> int:
        """How many changes have this action."""
        return sum(change.action == action for change in self.changes)


@dataclass(frozen=True, kw_only=True)
class Plan(Comparison):
    """What an apply would do to one store. It holds no secret, and can be pickled."""

    id: str
    store: str
    needs_approval: bool = False
    secrets_uncompared: bool = False
    """The sources use secrets, and they were not read."""
    compared_with: str = "the sources"
    """What the store was compared with, for people."""
    private: Private = field(default_factory=Private, repr=False, compare=False)

    @property
    def basis(self) -> Basis:
        """What an apply needs besides. Only the process that made the plan has it; no renderer reads it."""
        if self.private.basis is None:
            raise UsageError(
                "only a plan from plan_project() can be applied", hint="plan again in this process"
            )
        return self.private.basis

    @property
    def approval(self) -> ApprovalGate | None:
        """The gate in force. It comes from the basis, since its URLs may hold credentials."""
        return self.basis.approval
