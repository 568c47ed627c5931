"""The rules of approval: waiting for an answer, which answer counts, and how often it can be used."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from agentcfg.approval import request as requests
from agentcfg.approval.approvers import approval_by
from agentcfg.approval.opening import expire, open_request, standing_request
from agentcfg.approval.registry import Registry
from agentcfg.approval.request import APPROVE, Result, StoredRequest, Wording
from agentcfg.errors import ApprovalRequiredError, RefusedError, UsageError
from agentcfg.plan.model import Plan
from agentcfg.secrets.by_value import hide_url_credentials
from agentcfg.text import quote, series

if TYPE_CHECKING:
    from agentcfg.approval.chat import Chat

SHORTEST_PREFIX = 4
_REFUSAL_RULES = {
    "rejected": "approval-rejected",
    "expired": "approval-expired",
    "failed": "approval-failed",
    "used": "approval-used",
}
_ASK_AGAIN = "`agentcfg apply` opens a new request"
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0


def settle(registry: Registry, entry: StoredRequest, result: Result) -> bool:
    """Record an answer if the request is still pending, and return whether the answer was recorded."""
    with registry.transaction():
        pending = registry.reload(entry).state == "pending"
        return pending and registry.resolve(entry.request.correlation_id, result) is not None


def answer(
    registry: Registry, entry: StoredRequest, choice: int, name: str, note: str, key: Path | None = None
) -> StoredRequest:
    """Approve or reject. Anyone may reject, a requester too, and that revokes an unused approval."""
    result = Result("success", choice, name, "command", hide_url_credentials(note))
    if choice == APPROVE:
        pending = entry.state == "pending"
        counts = pending and settle(registry, entry, approval_by(registry, entry, name, key, result.note))
    else:
        counts = settle(registry, entry, result) or _revoke(registry, entry, result)
    entry = registry.reload(entry)
    if not counts:
        message = f"this answer does not count: {outcome(entry)}"
        raise RefusedError(message, hint=_hint(entry), rule="already-answered")
    return entry


def _revoke(registry: Registry, entry: StoredRequest, rejection: Result) -> bool:
    with registry.transaction():
        entry = registry.reload(entry)
        return entry.state == "approved" and bool(registry.save(entry.ended(rejection)))


def use_approval(registry: Registry, plan: Plan) -> str:
    """Use up the plan's approval, and say who gave it."""
    with registry.transaction():
        entry = standing_request(registry, plan)
        if entry is None or entry.state != "approved" or entry.result.by is None:
            raise refusal(entry) if entry else ApprovalRequiredError(f"plan {plan.id} needs approval")
        registry.save(replace(entry, used_at=requests.now()))
        return entry.result.by


def refusal(entry: StoredRequest) -> ApprovalRequiredError:
    """The error for an apply whose request gives it no approval."""
    rule = _REFUSAL_RULES.get(entry.state, "approval-required")
    return ApprovalRequiredError(f"{outcome(entry)}; nothing was changed", hint=_hint(entry), rule=rule)


def _hint(entry: StoredRequest) -> str:
    return f"see `agentcfg approvals show {entry.request.plan_id[:12]}`" if entry.is_open else _ASK_AGAIN


def outcome(entry: StoredRequest) -> str:
    """Where a request stands, as a clause."""
    plan, result = f"plan {entry.request.plan_id}", entry.result
    by = f" by {quote(result.by)}" if result.by else ""
    note = f": {quote(result.note, 300)}" if result.note else ""
    if result.ending == "superseded":
        return f"the request for {plan} was {result.note}"
    if entry.state == "rejected" and entry.former_approver:
        return f"the approval of {plan} by {quote(entry.former_approver)} was revoked{by}{note}"
    return {
        "pending": f"{plan} is waiting for approval",
        "approved": f"{plan} was approved{by}{note}",
        "rejected": f"{plan} was rejected{by}{note}",
        "expired": f"the {'approval of' if result.status == 'success' else 'request for'} {plan} has expired",
        "failed": f"the request for {plan} failed: {result.note}",
        "used": f"the approval of {plan} was already used",
    }[entry.state]


def find_request(registry: Registry, wanted: str) -> StoredRequest:
    """The newest request for the plan that has this id, this start of an id, or this correlation id."""
    start = wanted.strip().lower()
    if len(start) < SHORTEST_PREFIX:
        hint = f"give at least its first {SHORTEST_PREFIX} characters"
        raise UsageError(f"{quote(wanted)} is too short for a plan id", hint=hint)
    plans = sorted(
        {plan for plan, name in registry.names() if plan.startswith(start) or start.startswith(name)}
    )
    if len(plans) > 1:
        raise UsageError(f"{quote(wanted)} could be {series(plans, 'or', 5)}", hint="give more of the id")
    if entry := registry.latest(plans[0]) if plans else None:
        return entry
    raise RefusedError(
        f"this ledger has no approval request for plan {quote(wanted)}",
        hint="`agentcfg approvals list` shows the open ones; use the --env and --ledger that apply had",
        rule="unknown-request",
    )


def seek_approval(
    registry: Registry,
    plan: Plan,
    requester: str,
    wording: Wording,
    *,
    wait: bool,
    on_pending: Callable[[StoredRequest], None] = lambda entry: None,
) -> StoredRequest:
    """The plan's request: approved, or without `wait` perhaps pending. Any other end is raised.

    Only a wait asks in the chat. Otherwise nobody would be listening when its buttons were pressed.
    """
    standing = standing_request(registry, plan)
    if standing and standing.state == "approved":
        return standing
    with ExitStack() as channels:
        chat = None
        if wait and plan.approval and plan.approval.telegram_executor:
            from agentcfg.approval.chat import open_chat

            settings, environment = plan.approval.telegram_executor, plan.basis.request.environment
            chat = channels.enter_context(open_chat(registry, settings, environment))
        entry = open_request(registry, plan, requester, wording)
        if chat:
            chat.ask(entry)
        if entry.state == "pending":
            on_pending(entry)
        if wait:
            entry = _answered(registry, entry, chat)
    if not entry.is_open:
        expire(registry, entry)
        raise refusal(entry)
    return entry


def _answered(registry: Registry, entry: StoredRequest, chat: "Chat | None") -> StoredRequest:
    """Wait until the request is no longer pending. Every channel writes its answer to the ledger."""
    pause = _FIRST_PAUSE
    while True:
        entry = registry.reload(entry)
        if chat:
            chat.record_kept_answer(entry)
        if entry.state != "pending":
            return entry
        time.sleep(pause)
        pause = min(pause * 1.2, _LONGEST_PAUSE)
