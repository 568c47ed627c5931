"""An approval request and its answer. The ledger stores these as JSON, so their fields are its schema."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from agentcfg.text import plural, printable, quote

OPTIONS = ("Approve", "Reject")
APPROVE, REJECT = 0, 1
TIMED_OUT = "execution timeout"
"""What telegram-executor calls a question that nobody answered in time."""

Status = Literal["pending", "success", "error"]
"""As in telegram-executor, `success` means that someone answered, whatever they said."""
State = Literal["pending", "approved", "rejected", "expired", "failed", "used"]
Channel = Literal["command", "telegram-executor"]


def now() -> float:
    """Seconds since the epoch, by this machine's clock."""
    return time.time()


@dataclass(frozen=True)
class Counts:
    """The size of a plan."""

    create: int = 0
    update: int = 0
    delete: int = 0
    risks: int = 0


@dataclass(frozen=True)
class Wording:
    """What approvers read. It is plain text, and already masked."""

    question: str
    context: str
    """As many of the plan's risks and changes as fit in a chat."""
    details: str
    """The whole plan."""


@dataclass(frozen=True)
class Rejection:
    """An earlier no to the same plan."""

    by: str
    at: float
    note: str


@dataclass(frozen=True)
class Request:
    """A request for the approval of one plan. A signature covers every field."""

    correlation_id: str
    plan_id: str
    project: str
    environment: str
    requester: str
    wording: Wording
    timeout: float
    """In seconds."""
    command: str = "apply"
    """The command that made the plan."""
    store: str = ""
    """The store's identity when the request was made."""
    counts: Counts = Counts()
    commit: str | None = field(default=None, kw_only=True)
    """The commit whose sources the plan was made from, if there was one."""
    dirty: bool = field(default=False, kw_only=True)
    """Whether the files differed from that commit."""
    risks: tuple[tuple[str, str], ...] = ()
    """The rule and the `Risk.identity` of each risk that the request shows."""
    objects: tuple[str, ...] = ()
    signers: tuple[str, ...] | None = None
    """The allowed-signers lines of those who may approve. None if a name is enough."""
    rejections: tuple[Rejection, ...] = ()
    """The newest first."""
    outdated: bool = False
    """The request's plan can't be made again, so no answer to the request lets any plan through."""

    @property
    def summary(self) -> str:
        """A few lines that fit in a chat: the counts, the last rejection, and the wording's context."""
        counts = self.counts
        changes = f"{counts.create:,} to create, {counts.update:,} to update, {counts.delete:,} to delete"
        rejected = [printable(f"Rejected before by {quote(last.by)}") for last in self.rejections[:1]]
        return "\n".join([f"{changes}, {plural(counts.risks, 'risk')}", *rejected, self.wording.context])


@dataclass(frozen=True)
class Result:
    """How a request ended."""

    status: Status
    selected_index: int | None = None
    """The place in `OPTIONS`. None for free text and for errors."""
    by: str | None = None
    channel: Channel | None = None
    note: str = ""
    signature: str = ""
    ending: Literal["timeout", "superseded"] | None = None
    """Why an error ended the request, if nothing failed. The request then shows as expired."""

    @classmethod
    def superseded(cls, reason: str) -> Self:
        """The end of a request that a newer one replaces. The reason goes on from the word "superseded"."""
        return cls("error", note=f"superseded{reason}", ending="superseded")

    @classmethod
    def timed_out(cls, channel: Channel | None = None) -> Self:
        """The end of a request that nobody answered in time."""
        return cls("error", channel=channel, note=TIMED_OUT, ending="timeout")


@dataclass(frozen=True)
class StoredRequest:
    """A request in the registry."""

    number: int
    request: Request
    created_at: float
    expires_at: float
    message_id: int = 0
    message_text: str = ""
    awaiting_text: bool = False
    callbacks: tuple[tuple[str, str], ...] = ()
    """For each posting of the request to a chat: the posting's id, and its callback secret's digest."""
    result: Result = Result("pending")
    resolved_at: float | None = None
    used_at: float | None = None
    other_requesters: tuple[str, ...] = ()
    """Who else ran `apply` while the request was pending, and the requesters' other names."""
    former_approver: str | None = None
    """Who gave an approval that was then revoked or ended."""

    @property
    def requesters(self) -> tuple[str, ...]:
        """Every name under which the approval was asked for."""
        return (self.request.requester, *self.other_requesters)

    def also_asked_by(self, names: Iterable[str]) -> Self:
        """The request with these among its requesters."""
        return replace(self, other_requesters=tuple(dict.fromkeys([*self.requesters, *names]))[1:])

    def ended(self, result: Result) -> Self:
        """The open request, ended now in this way."""
        return replace(self, result=result, resolved_at=now(), former_approver=self.result.by)

    @property
    def state(self) -> State:
        """Where the request stands now. Anything but a timely choice of the first option is a no."""
        result = self.result
        if self.used_at is not None:
            return "used"
        if result.status == "error":
            return "expired" if result.ending else "failed"
        if result.status == "success" and result.selected_index != APPROVE:
            return "rejected"
        if now() >= self.expires_at:
            return "expired"
        return "approved" if result.status == "success" else "pending"

    @property
    def is_open(self) -> bool:
        """Whether the request is pending, or approved and not yet used."""
        return self.state in ("pending", "approved")
