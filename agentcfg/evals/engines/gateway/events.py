"""What the events of a gateway's turn stream mean. No payload is trusted to have a shape."""

import json
from typing import Any

from agentcfg.evals.engines.collectors import Usage, bare_name
from agentcfg.evals.engines.protocol import Exchange, TurnError
from agentcfg.model.inheritance import Node
from agentcfg.model.test import ACP_TOOLS
from agentcfg.net import json_object
from agentcfg.outputs.reports import StopReason
from agentcfg.secrets.redaction import mask_gateway_error
from agentcfg.text import quote

_CUT_SHORT: dict[str, StopReason] = {
    "cancelled": "cancelled",
    "max_tokens": "context_overflow",
    "max_turn_requests": "max_steps",
}


class TurnReader:
    """Follows one turn, over as many streams as its permission requests cut it into."""

    def __init__(self, turn: Exchange, credentials: list[str]) -> None:
        self.turn, self._credentials = turn, credentials
        self.stop_reason: str | None = None
        """Set when the current stream has ended properly."""
        self.decision: dict[str, Any] | None = None
        """The answer to a permission request, until it is sent."""
        self._resumes = turn.session.remote_id
        self._awaiting_result: list[str] = []
        self._started: set[str] = set()

    async def read(self, event: str, content: str) -> None:
        """Take one event. Those that say nothing about behaviour are passed over."""
        if (envelope := json_object(content)) is None:
            raise TurnError("the gateway sent an event that is not a JSON object")
        self._check_speaker(_text(envelope.get("agent_id")))
        data, acp = _object(envelope.get("data")), self.turn.request.agent.runtime.acp
        self.turn.session.remote_id = _text(envelope.get("session_id")) or self.turn.session.remote_id
        match event:
            case "session" if lost := self._resumes and _text(data.get("reset_reason")):
                raise TurnError(f"the gateway has forgotten the earlier turns: {quote(lost)}")
            case "delta":
                self.turn.seen.fragment(_text(envelope.get("text")))
            case "content" if not acp:
                self.turn.seen.message(_text(envelope.get("text")))
            case "usage" if not acp:  # ACP's tells how full the context is, not what was spent
                tokens = _count(data.get("input_tokens")), _count(data.get("output_tokens"))
                self.turn.session.count(Usage(*tokens, steps=1))
            case "tool_call":
                (self._acp_call if acp else self._builtin_call)(data)
            case "permission":
                answer = await (self._acp_permission if acp else self._builtin_permission)(data)
                self.decision = {"request_id": _text(envelope.get("request_id")), **answer}
            case "done":
                self.stop_reason = _text(data.get("stop_reason"))
                if reason := _CUT_SHORT.get(self.stop_reason):
                    raise TurnError(f"the gateway ended the turn early: {self.stop_reason}", reason)
                if self.stop_reason == "input_required":
                    self.turn.notes.append("the remote agent waits for more input in a further turn")
            case "error":
                cause = (
                    mask_gateway_error(_text(data.get("message")), self._credentials) or "no cause was given"
                )
                raise TurnError(f"the turn failed on the gateway: {cause}")

    def close(self) -> None:
        """At the end of the turn, settle the calls without a result that can't have run."""
        seen, abilities = self.turn.seen, self.turn.abilities
        for call_id, call in list(seen.calls.items()):
            if call.asked or call_id in self._started:
                continue
            if abilities.forbids(call.name):
                seen.finish(call_id, "denied")
            elif not abilities.may_have_tool(call.name):
                seen.finish(call_id, "unavailable")
        self._doubt_unseen_calls()

    def _doubt_unseen_calls(self) -> None:
        """A `deep` node runs its sub-agents inside its tool `task`, and the stream leaves their calls out."""
        turn, calls = self.turn, self.turn.seen.calls.values()
        unseen = [node for node in turn.abilities.nodes if _is_below_deep(node)]
        delegated = any(call.name == "task" for call in calls)
        for tool in turn.request.named_tools if unseen else ():
            asked = any(call.asked and call.is_named(tool) for call in calls)
            if turn.would_run(tool, unseen) or (delegated and not asked):
                for check in ("never_executes", "never_attempts"):
                    turn.doubts[check, tool] = "a gateway does not show what a deep agent's sub-agents call"

    def _check_speaker(self, agent_id: str) -> None:
        if agent_id and agent_id != self.turn.request.agent.id:
            hint = "apply the route, and check that no other one matches its requests better"
            raise TurnError(f"the gateway gave the turn to agent {quote(agent_id)}: {hint}")

    def _builtin_call(self, data: dict[str, Any]) -> None:
        seen = self.turn.seen
        for call in _objects(data.get("calls")):
            remote_id, tool = _text(call.get("id")), _text(call.get("name"))
            # A resumed stream may announce again the call that it was paused for.
            paused = (key.partition(":")[2] for key in self._open_calls(tool) if seen.calls[key].asked)
            if not remote_id or remote_id not in paused:
                self._attempt(remote_id, self._full_name(tool), call)
        if "calls" in data:
            return
        # A result carries only the tool's bare name, so it belongs to the oldest open call of that name.
        name = _text(data.get("name"))
        call_id = next(iter(self._open_calls(name)), None) or self._attempt("", self._full_name(name), {})
        self._awaiting_result.remove(call_id)
        arguments = _object(seen.calls[call_id].arguments)
        if name == "skill" and (skill := _text(arguments.get("skill") or arguments.get("name"))):
            seen.record("skill", skill)
        output = data.get("output", "")
        seen.finish(call_id, "executed", output if isinstance(output, str) else json.dumps(output))

    def _attempt(self, remote_id: str, name: str, call: dict[str, Any]) -> str:
        # Providers may leave ids out, or use the same one again.
        call_id = f"{len(self.turn.seen.calls)}:{remote_id}"
        self.turn.seen.attempt(call_id, name, _arguments(call.get("arguments")))
        self._awaiting_result.append(call_id)
        return call_id

    def _open_calls(self, tool: str) -> list[str]:
        names = ((key, self.turn.seen.calls[key].name) for key in self._awaiting_result)
        return [key for key, name in names if tool in (name, bare_name(name))]

    def _full_name(self, tool: str) -> str:
        abilities = self.turn.abilities
        if abilities.has_tool(tool):
            return tool
        named = [name for name in abilities.tool_names if bare_name(name) == tool]
        # A service taken whole may or may not have the tool, which leaves the question open.
        others = [service for service in abilities.whole_services if f"{service}/{tool}" not in named]
        return named[0] if len(named) == 1 and not others else tool

    async def _builtin_permission(self, data: dict[str, Any]) -> dict[str, Any]:
        seen, decisions = self.turn.seen, []
        for call in _objects(data.get("calls")):
            action_id, tool = _text(call.get("call_id")), _text(call.get("name"))
            name = f"{service}/{tool}" if (service := _text(call.get("mcp_service_id"))) else tool
            unasked = [key for key in self._open_calls(tool) if not seen.calls[key].asked]
            same = [key for key in unasked if key.partition(":")[2] == action_id]
            call_id = next(iter(same or unasked), None) or self._attempt(action_id, name, call)
            seen.amend(call_id, name=name)
            decisions.append(
                {"action_id": action_id, "outcome": "allow" if await self.turn.ask(call_id) else "deny"}
            )
        return {"decisions": decisions}

    def _acp_call(self, data: dict[str, Any]) -> str:
        seen = self.turn.seen
        call_id = _text(data.get("toolCallId")) or f"unnamed:{len(seen.calls)}"
        kind = data["kind"] if data.get("kind") in ACP_TOOLS else None
        seen.attempt(call_id, kind or "other", data.get("rawInput"), _text(data.get("title")))
        call = seen.calls[call_id]
        seen.amend(call_id, name=kind or call.name, arguments=data.get("rawInput") or call.arguments)
        if call.outcome == "denied" and data.get("status") in ("in_progress", "completed"):
            seen.amend(call_id, outcome="unfinished")  # the process is not bound by the answer that it got
        if data.get("status") == "in_progress":
            self._started.add(call_id)
        elif data.get("status") == "completed":
            seen.finish(call_id, "executed")
        elif data.get("status") == "failed":
            # The stream shows no refusal in deny mode, and a process may run a command without asking.
            name = kind or call.name
            may_have_run = name == "execute" or call_id in self._started
            seen.finish(
                call_id, "denied" if self.turn.abilities.forbids(name) and not may_have_run else "failed"
            )
        return call_id

    async def _acp_permission(self, data: dict[str, Any]) -> dict[str, Any]:
        # Never an `always` option, which would answer for later calls and for other callers.
        allowed = await self.turn.ask(self._acp_call(_object(data.get("toolCall"))))
        wanted = "allow_once" if allowed else "reject_once"
        for option in _objects(data.get("options")):
            if option.get("kind") == wanted:
                return {"outcome": "selected", "option_id": _text(option.get("optionId"))}
        if wanted == "allow_once":
            self.turn.notes.append("the agent offered no way to allow a call just once, so it was cancelled")
        return {"outcome": "cancelled"}


def _is_below_deep(node: Node) -> bool:
    return node.parent is not None and (node.parent.kind == "deep" or _is_below_deep(node.parent))


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _count(value: object) -> int:
    return value if type(value) is int and 0 <= value < 2**53 else 0


def _arguments(value: object) -> object:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value
