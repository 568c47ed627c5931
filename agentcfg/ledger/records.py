"""What the ledger remembers. These are stored as JSON, so their fields are part of the schema."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import ValidateAs

from agentcfg.ledger.commits import Commit
from agentcfg.model.globs import matches
from agentcfg.model.kinds import Action, Key, Kind
from agentcfg.model.project import Approval, RiskRule
from agentcfg.secrets.by_path import SecretPath

ANY_TEXT = ValidateAs(str, str)
"""Marks a choice to which a later agentcfg may add, so that any text is read there."""

_LATER_KEYS = ("risks", "signers", "emergency", "allowed")

Outcome = Literal["applied", "undone", "partial", "unfinished"]
"""A failed apply is `undone` or `partial`. An `unfinished` one is still running, or could not record
its end; the next apply then does."""

Command = Literal["apply", "disable", "enable", "rollback"]


class Record(NamedTuple):
    """Who owns an object, and what they last applied."""

    project: str
    """Empty once the object is released. The record stays, since it tells drift and where secrets are."""
    environment: str
    version: str
    """The object's `updated_at` then. Empty if it was about to be created."""
    secret_paths: frozenset[SecretPath] = frozenset()
    fingerprints: tuple[str, ...] = ()
    """Digests of masked contents that are this project's own doing, whatever their `updated_at`."""


class ApprovalGate(Approval):
    """`approval`, with what its signers file holds."""

    risks: tuple[Annotated[RiskRule, ANY_TEXT], ...] | None = None
    allowed: tuple[str, ...] = ()
    """The file's lines. If `signers` is set and this is empty, nobody can approve."""


@dataclass(frozen=True)
class Gates:
    """The `approval`, `protect` and error policies of a store."""

    approval: ApprovalGate | None = None
    protect: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Globs, by the project that set them. All of them hold for every project."""
    policies: dict[str, dict[str, str]] = field(default_factory=dict, kw_only=True)
    """By project, each error policy's `checks` by its id."""
    before_hold: Any = field(default=None, compare=False, kw_only=True)
    """What plan ids took from the gates before a held plan tightened them, so that its id stays."""
    ledger_id: str = field(default="", compare=False, kw_only=True)
    """Random, and set when signers are first saved. It ties a signature to this store's ledger."""

    @property
    def for_plan_id(self) -> Any:
        """What a plan id takes from the gates. Keys that format 1 lacks count only where they are set."""
        unset = {
            key for key in _LATER_KEYS if getattr(self.approval, key, None) == getattr(ApprovalGate(), key)
        }
        return self.before_hold or [self.approval and self.approval.model_dump(exclude=unset), self.protect]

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

    @property
    def globs(self) -> list[str]:
        """Every protected glob."""
        return sorted({glob for globs in self.protect.values() for glob in globs})


class Touched(NamedTuple):
    """One change of an apply."""

    kind: Annotated[Kind, ANY_TEXT]
    id: str
    action: Action


@dataclass(frozen=True, kw_only=True)
class Cause:
    """Which command made a history entry, and why. An entry of format 1 has the defaults."""

    command: Annotated[Command, ANY_TEXT] = "apply"
    reason: str | None = None
    emergency: bool = False
    """Whether it was a rollback with `--emergency`, which asks for no approval."""
    rolled_back_to: int | None = None
    """For a rollback, the entry after which the objects were as it makes them."""


class OwnerChange(NamedTuple):
    """An object that an apply gave from one project to another. None is no project."""

    kind: Annotated[Kind, ANY_TEXT]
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
    """One apply. It names objects, and holds no more of their values than its risks quote."""

    time: str
    actor: str
    project: str
    environment: str
    plan_id: str
    outcome: Annotated[Outcome, ANY_TEXT]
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
    has_snapshots: bool = False
    """False for an entry of format 1."""

    def touches(self, selector: str) -> bool:
        """Whether it changed an object that the selector fits, be that of a kind that we don't know."""
        keys = [Key(each.kind, each.id) for some in (self.changes, self.owners) for each in some]
        return any(matches(key, [selector]) for key in keys)
