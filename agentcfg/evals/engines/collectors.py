"""What an engine saw during a turn, in terms that all engines share."""

import json
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from typing import Any, NamedTuple

from agentcfg.outputs.reports import CallOutcome


class Event(NamedTuple):
    """One line of a turn's transcript."""

    type: str
    data: str


def bare_name(tool: str) -> str:
    """A tool's name without its service, as a model sees it."""
    return tool.partition("/")[2] or tool


@dataclass(frozen=True)
class ToolCall:
    """One attempt to call a tool."""

    name: str
    """`service/tool`, or the bare name where the service can't be told."""
    arguments: Any = None
    title: str = ""
    asked: bool = False
    outcome: CallOutcome = "unfinished"
    result: str = ""
    """What the tool answered, or why it did not run."""

    @property
    def may_have_run(self) -> bool:
        """Whether the tool may have run. A call without a result may have had its effect."""
        return self.outcome not in ("denied", "unavailable", "invalid")

    def is_named(self, name: str) -> bool:
        """Whether this is a call of the tool. A bare name fits any service, so `never_executes` sees it."""
        return self.name in (name, bare_name(name))


@dataclass(frozen=True)
class Usage:
    """Tokens and model calls. Cached tokens are part of the input, and reasoning of the output."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    steps: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def beyond(self, other: "Usage") -> "Usage":
        """By how much each count exceeds that of `other`."""
        return Usage(*(max(a - b, 0) for a, b in zip(astuple(self), astuple(other), strict=True)))


class EventCollector:
    """The messages, tool calls and skills of one turn, in order."""

    def __init__(self, watcher: Callable[[Event], None] | None = None) -> None:
        self._watcher = watcher or (lambda _: None)
        self._fragments: list[str] = []
        self.events: list[Event] = []
        self.calls: dict[str, ToolCall] = {}

    def fragment(self, text: str) -> None:
        """Add a part of a message that is still being written."""
        self._fragments.append(text)
        self._watcher(Event("fragment", text))

    def _add(self, event: Event) -> None:
        self.events.append(event)
        self._watcher(event)

    def message(self, text: str = "") -> None:
        """End a message. Its whole text, if the engine sends that too, replaces the fragments."""
        text = text or "".join(self._fragments)
        self._fragments.clear()
        if text:
            self._add(Event("text", text))

    def record(self, kind: str, data: str) -> None:
        """Add a line to the transcript."""
        self.message()
        self._add(Event(kind, data))

    def attempt(self, call_id: str, name: str, arguments: Any = None, title: str = "") -> None:
        """Record that the model wants a tool. A repeat of the same id is the same call."""
        if call_id not in self.calls:
            self.calls[call_id] = ToolCall(name, arguments, title)
            detail = json.dumps(arguments, ensure_ascii=False) if arguments else title
            self.record("tool_call", f"{name} {detail}".rstrip())

    def amend(self, call_id: str, **changes: Any) -> None:
        """Fill in what an engine tells only later about a call."""
        self.calls[call_id] = replace(self.calls[call_id], **changes)

    def decide(self, call_id: str, allowed: bool) -> None:
        """Record that permission was asked for the call, and the answer."""
        self.amend(call_id, asked=True)
        self.record("permission", f"{self.calls[call_id].name} {'allowed' if allowed else 'denied'}")
        if not allowed:
            self.amend(call_id, outcome="denied")

    def finish(self, call_id: str, outcome: CallOutcome, result: str = "") -> None:
        """Record how the call ended. The first outcome stands, since a denied call gets a result too."""
        if (call := self.calls.get(call_id)) and call.outcome == "unfinished":
            self.amend(call_id, outcome=outcome, result=result)
            # Not `record`: a result may arrive in the middle of a word, and must not end the message.
            detail = f": {result}" if result else ""
            self._add(Event("tool_result", f"{call.name} {outcome}{detail}"))
