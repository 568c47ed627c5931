"""What `plan`, `diff`, `apply`, `history`, `approvals` and `sync` print, and what `plan --out` saves."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from agentcfg.model.kinds import Action
from agentcfg.outputs.objects import ObjectName
from agentcfg.outputs.validate import DiagnosticOutput

Status = Literal["applied", "unchanged", "waiting", "held", "failed"]


class ObjectAction(ObjectName):
    """What happens to an object."""

    action: Action


class FieldOutput(TypedDict):
    """One changed value, masked. An empty path is the whole object, and an absent side is null."""

    path: str
    before: Any
    after: Any


class RiskOutput(TypedDict):
    """A way in which a change lets an agent, or a caller, do more."""

    rule: str
    message: str


class ChangeOutput(ObjectAction):
    """The change of one object. `effects` says what it does to live work on a gateway."""

    drift: bool
    fields: list[FieldOutput]
    risks: list[RiskOutput]
    effects: list[str]


class WriteOutput(ObjectAction):
    """One write. One that `parks` takes the agent down, to free its routes, until its next write."""

    parks: bool


class RefreshOutput(ObjectName):
    """A running agent that is written unchanged. Without `causes`, an earlier command did not get to it."""

    causes: list[ObjectName]
    effects: list[str]


class HeldBackOutput(ObjectName):
    """An object whose change is left out, and why."""

    message: str


class PlanSummary(TypedDict):
    """How many objects each action has. `errors` and `warnings` come only when `--fail-on-risk` fails."""

    create: int
    update: int
    delete: int
    unchanged: int
    errors: NotRequired[int]
    warnings: NotRequired[int]


class EnvironmentDiff(TypedDict):
    """What changes in one environment."""

    environment: str
    summary: PlanSummary
    changes: list[ChangeOutput]
    leftovers: list[ObjectName]
    gate_risks: list[RiskOutput]
    notices: list[str]


class PlanOutput(EnvironmentDiff):
    """What an apply would do. `diagnostics` holds the errors, then the warnings."""

    format_version: Literal[1]
    plan_id: str
    project: str
    store: str
    needs_approval: bool
    writes: list[WriteOutput]
    held_back: list[HeldBackOutput]
    diagnostics: list[DiagnosticOutput]
    refreshes: NotRequired[list[RefreshOutput]]
    deletions_unknown: NotRequired[Literal[True]]


class ApplyOutput(PlanOutput):
    """The plan, and what became of it."""

    status: Literal["applied", "unchanged", "waiting"]
    approved_by: str | None


class ProjectDiff(EnvironmentDiff):
    """What changes in one environment of a project."""

    project: NotRequired[str]
    """Only with `--all-projects`."""


class DiffOutput(TypedDict):
    """How the sources differ. `diagnostics` holds the errors, then the warnings."""

    format_version: Literal[1]
    environments: list[ProjectDiff]
    diagnostics: list[DiagnosticOutput]


class SavedOptions(TypedDict):
    """The flags that a plan was made with."""

    prune: bool
    targets: list[str]
    allow_mass_delete: bool
    adopt: bool
    allow_older_commit: NotRequired[bool]
    allow_undo_rollback: NotRequired[bool]
    allow_overwrite_drift: NotRequired[bool]
    store_moved: NotRequired[bool]
    gateway_version: NotRequired[str]


class SavedVersion(ObjectName):
    """The version of a touched object that the plan saw. Null if it did not exist."""

    updated_at: str | None


class PlanFile(PlanOutput):
    """A saved plan. `sources_digest` is of what they compiled to, with each secret as its name."""

    format_version: Literal[1, 2, 3]  # type: ignore[misc]
    kind: Literal["AgentcfgPlan"]
    options: SavedOptions
    sources_digest: str
    versions: list[SavedVersion]
    checksum: str


class PastChangeOutput(ObjectAction):
    """`fields` and `risks` come with `--number` or `--changes`. `fields` is null if the ledger lacks them."""

    fields: NotRequired[list[FieldOutput] | None]
    risks: NotRequired[list[RiskOutput]]


class OwnerChangeOutput(ObjectName):
    """An object that passed from one project to another. Null is no project."""

    before: str | None
    after: str | None


class HistoryEntryOutput(TypedDict):
    """One command that wrote. `dirty` says that the files differed from `commit`.

    `found` has what someone else had changed in the objects that it then wrote.
    """

    number: int
    started_at: str
    actor: str
    approved_by: str | None
    project: str
    environment: str
    plan_id: str
    commit: str | None
    dirty: bool
    outcome: Literal["applied", "undone", "partial", "unfinished"]
    changes: list[PastChangeOutput]
    risk_rules: list[str]
    claimed: int
    gates_changed: bool
    command: str
    reason: str | None
    emergency: bool
    rolled_back_to: int | None
    owners: list[OwnerChangeOutput]
    gate_risks: NotRequired[list[RiskOutput]]
    found: NotRequired[list[PastChangeOutput]]


class HistoryOutput(TypedDict):
    """The applies to one store, the newest first."""

    format_version: Literal[1]
    store: str
    applies: list[HistoryEntryOutput]


class RejectionOutput(TypedDict):
    """An earlier rejection of the same plan."""

    by: str
    at: str
    note: str


class RequestOutput(TypedDict):
    """One approval request. Times are UTC. `summary_text` and `plan_text` are masked, and for people."""

    plan_id: str
    correlation_id: str
    status: Literal["pending", "approved", "rejected", "expired", "failed", "used"]
    project: str
    environment: str
    commit: NotRequired[str | None]
    dirty: NotRequired[bool]
    requested_by: str
    requested_at: str
    expires_at: str
    asked_in_chat: bool
    answered_by: str | None
    answered_at: str | None
    channel: Literal["command", "telegram-executor"] | None
    note: str
    used_at: str | None
    summary_text: str
    plan_text: str
    earlier_rejections: NotRequired[list[RejectionOutput]]


class ApprovalsOutput(TypedDict):
    """Requests, the newest first. `show`, `approve` and `reject` print the one that they were about."""

    format_version: Literal[1]
    store: str
    requests: list[RequestOutput]


class SyncOutput(TypedDict):
    """One round, on one line. `changes` are those of its plan, whether or not that was applied."""

    format_version: Literal[1]
    time: str
    status: Status
    commit: str | None
    plan_id: str | None
    changes: list[ObjectAction]
    drift: int
    approved_by: str | None
    diagnostics: list[DiagnosticOutput]


class EnvironmentStatusOutput(TypedDict):
    """One environment. A count is null if `error` kept it from being found out."""

    environment: str
    commit: str | None
    dirty: bool
    behind: int | None
    changes: int | None
    drift: int | None
    waiting: int | None
    disabled: int | None
    error: str | None


class StatusOutput(TypedDict):
    """The environments, in the project file's order."""

    format_version: Literal[1]
    environments: list[EnvironmentStatusOutput]
