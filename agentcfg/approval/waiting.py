"""What `apply` does before it takes the lock: ask, and perhaps wait."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from agentcfg.approval.answers import refusal
from agentcfg.approval.opening import expire, open_request, standing_request
from agentcfg.approval.registry import Registry
from agentcfg.approval.request import StoredRequest, Wording
from agentcfg.plan.model import Plan

if TYPE_CHECKING:
    from agentcfg.approval.chat import Chat

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0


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

            chat = channels.enter_context(open_chat(registry, plan.approval.telegram_executor))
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
