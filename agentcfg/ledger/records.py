"""What the ledger remembers. These are stored as JSON, so their fields are part of the schema."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from agentcfg.ledger.provenance import Commit
from agentcfg.model.globs import matches
from agentcfg.model.kinds import Action, Key, Kind
from agentcfg.model.policy import holds_for_store
from agentcfg.model.project import Approval

Outcome = Literal["applied", "undone", "partial", "unfinished"]
"""A failed apply is `undone` or `partial`. An `unfinished` one is still running, or could not record
its end; the next command then does."""

Command = Literal["apply", "disable", "enable", "rollback", "rotate"]


class ApprovalGate(Approval):
    """`approval`, with what its signers file holds."""

    allowed: tuple[str, ...] = ()
    """The file's lines. If `signers` is set and this is empty, nobody can approve."""


class Safeguards(NamedTuple):
    """The settings of a project that stop a plan."""

    error_lints: tuple[str, ...]
    max_deletes: int


@dataclass(frozen=True)
class Gates:
    """The `approval`, `protect` and error policies of a store."""

    approval: ApprovalGate | None = None
    protect: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Globs, by the project that set them. All of them hold for every project."""
    policies: dict[str, dict[str, str]] = field(default_factory=dict, kw_only=True)
    """By project, each error policy's `checks` by its id."""
    safeguards: dict[str, Safeguards] = field(default_factory=dict, compare=False, kw_only=True)
    """By project, as of its last apply. All have them, so recording them is no change of the gates."""
    ledger_id: str = field(default="", compare=False, kw_only=True)
    """Random, and set when signers are first saved. It ties a signature to this store's ledger."""

    def as_data(self) -> dict[str, object]:
        """The gates as JSON's types, without the safeguards and the ledger's id."""
        approval = self.approval and self.approval.model_dump()
        return {"approval": approval, "protect": self.protect, "policies": self.policies}

    def lost_policies(self, wanted: "Gates") -> dict[str, str | None]:
        """The policies that `wanted` lacks or has edited, each with its checks there.

        Those of a project that another has succeeded may be under any name.
        """
        anywhere = {name: now for policies in wanted.policies.values() for name, now in policies.items()}
        return {
            name: now
            for project, policies in sorted(self.policies.items())
            for name, was in sorted(policies.items())
            if (now := wanted.policies.get(project, anywhere).get(name)) != was
        }

    @cached_property
    def store_policies(self) -> dict[tuple[str, str], str]:
        """The `checks` of the policies that hold for every project, by their project and id."""
        return {
            (project, name): checks
            for project, policies in sorted(self.policies.items())
            for name, checks in sorted(policies.items())
            if holds_for_store(checks)
        }

    @property
    def globs(self) -> list[str]:
        """Every protected glob."""
        return sorted({glob for globs in self.protect.values() for glob in globs})


class Touched(NamedTuple):
    """One change of an apply."""

    kind: Kind
    id: str
    action: Action

    @property
    def key(self) -> Key:
        """The object that it changed."""
        return Key(self.kind, self.id)


@dataclass(frozen=True, kw_only=True)
class Cause:
    """Which command made a history entry, and why."""

    command: Command = "apply"
    reason: str | None = None
    emergency: bool = False
    """Whether it was a rollback with `--emergency`, which asks for no approval."""
    rolled_back_to: int | None = None
    """For a rollback, the entry after which the objects were as it makes them."""
    takes_back: tuple[int, ...] = ()
    """For a rollback without a number, the entries of the change that it takes back."""
    targets: tuple[str, ...] = ()
    """For a rollback, what `--target` narrowed it to."""
    repair: bool = False
    """Whether it only repaired drift for `sync`, or finished a `disable`. A rollback passes over it."""
    behind: bool = False
    """Whether it was a narrowed apply of a commit that lacks an applied one, whose other edits stand."""


class OwnerChange(NamedTuple):
    """An object that an apply gave from one project to another. None is no project."""

    kind: Kind
    id: str
    before: str | None
    after: str | None


class ShownRisk(NamedTuple):
    """A risk as the plan of an apply showed it. One of the gates has an empty kind and id."""

    kind: str
    id: str
    rule: str
    message: str


@dataclass(frozen=True)
class HistoryEntry(Cause):
    """One apply, or another command that wrote. It holds no more of any value than its risks quote."""

    time: str
    actor: str
    project: str
    environment: str
    plan_id: str
    outcome: Outcome
    changes: tuple[Touched, ...]
    commit: str | None = None
    dirty: bool = False
    """Whether the working tree differed from the commit."""
    commit_time: int = field(default=0, kw_only=True)
    """With the parents, it places the commit for a checkout that lacks it. 0 if it is not known."""
    commit_parents: tuple[str, ...] = field(default=(), kw_only=True)
    matched_commit: Commit | None = field(default=None, kw_only=True)
    """The newest commit for which a later apply found nothing to change."""
    approved_by: str | None = None
    risks: tuple[str, ...] = ()
    """The rules of the plan's risks."""
    claimed: int = 0
    """How many unchanged objects became the project's."""
    gates_changed: bool = False
    number: int = 0
    """Counts a store's applies from 1."""
    owners: tuple[OwnerChange, ...] = ()
    shown_risks: tuple[ShownRisk, ...] = ()
    has_states: bool = True
    """Whether the ledger has the objects as the entry left them."""
    complete: bool = False
    """Whether the command recorded that it had done all that it was asked to do, or a later run found so."""
    stale_agents: dict[str, str] = field(default_factory=dict, kw_only=True)
    """While it is open: the agents that may have missed a write, by id, each with its version before.

    The version is empty if this command can't have refreshed the agent, so that an edit still is drift.
    """
    refreshed: int = field(default=0, kw_only=True)
    """How many running agents it set out to write unchanged."""

    @property
    def keys(self) -> list[Key]:
        """The objects that it changed."""
        return [change.key for change in self.changes]

    def touches(self, selector: str) -> bool:
        """Whether it changed an object that the selector fits, or that object's owner."""
        keys = [*self.keys, *(Key(each.kind, each.id) for each in self.owners)]
        return any(matches(key, [selector]) for key in keys)
