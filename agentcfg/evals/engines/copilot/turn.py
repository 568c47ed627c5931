"""One turn of a Copilot session: its prompt, tools, skills and permissions, and what its events mean."""

import asyncio
import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from copilot.rpc import PermissionDecisionApproveOnce, PermissionDecisionReject
from copilot.tools import Tool, ToolInvocation, ToolResult

from agentcfg.evals.engines.collectors import Usage
from agentcfg.evals.engines.folding import offered_name, offered_tools, system_prompt
from agentcfg.evals.engines.protocol import DENIED, Exchange, TurnError
from agentcfg.text import quote

FILE_TOOLS = {"view": "read", "grep": "search", "glob": "search", "create": "edit", "edit": "edit"}
"""Copilot's own tools that stand in for a coding agent's, with their ACP kinds. There is no shell."""

_LONGEST_DESCRIPTION = 1024
_NO_PROMPT = "You are a helpful assistant."
_TOKEN_KINDS = ("input", "output", "cache_read", "cache_write", "reasoning")
# The CLI names variables of its own, which agentcfg does not pass on.
_COPILOT_KEY_HINT = re.compile(r"\s*Check your COPILOT_PROVIDER_.*")
_KEY_HINT = " Check AGENTCFG_MODEL_API_KEY."


def write_skills(turn: Exchange, folder: Path) -> dict[str, str]:
    """Write each skill as a `SKILL.md`. Returns the definition's names by those that the model sees."""
    names: dict[str, str] = {}
    for skill in turn.abilities.skills.values():
        name = offered_name(skill.name, names)
        names[name] = skill.name
        description = skill.description or skill.name
        if reason := _why_dropped(name, description):
            note = f"Copilot drops the skill {quote(skill.name)}, since {reason}"
            turn.notes.append(note)
            turn.doubts["never_uses_skills", skill.name] = note
        front = f'name: "{name}"\ndescription: {json.dumps(description, ensure_ascii=False)}'
        (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / name / "SKILL.md").write_text(f"---\n{front}\n---\n{skill.content}", "utf-8", "replace")
    return names


def _why_dropped(name: str, description: str) -> str | None:
    if not name[:1].isalnum():
        return "its name does not start with an ASCII letter or digit"
    if len(description.encode("utf-16-le", "replace")) // 2 > _LONGEST_DESCRIPTION:
        return f"its description is over {_LONGEST_DESCRIPTION:,} characters"
    return None


class CopilotTurn:
    """The callbacks of one turn."""

    def __init__(self, turn: Exchange, skills_folder: Path) -> None:
        self._turn, self._skills_folder = turn, skills_folder
        self._tools = offered_tools(turn)
        self._skills = write_skills(turn, skills_folder)
        self._builtins = dict(FILE_TOOLS) if turn.request.agent.runtime.acp else {}
        if self._skills:
            self._builtins["skill"] = "skill"
        self._offered: set[str] = set()
        """Ids of the calls that were of a tool that the model had."""
        self._open: dict[str, list[str]] = defaultdict(list)
        """Our ids of the calls that have not ended, by the model's id, which some models use again."""
        self._permitted: list[tuple[str, Any]] = []
        self._deciding = asyncio.Lock()
        self.error = ""

    def options(self) -> dict[str, Any]:
        """The SDK's options for creating the session, or for resuming it."""
        tools = [
            Tool(
                name, tool.description, self._answer, tool.schema, overrides_built_in_tool=True, defer="never"
            )
            for name, tool in self._tools.items()
        ]
        return {
            "working_directory": str(self._turn.session.workspace.root),
            "system_message": {"mode": "replace", "content": system_prompt(self._turn) or _NO_PROMPT},
            "tools": tools,
            "available_tools": [
                *(f"custom:{name}" for name in self._tools),
                *(f"builtin:{name}" for name in self._builtins),
            ],
            "enable_skills": bool(self._skills),
            "skill_directories": [str(self._skills_folder)] if self._skills else [],
            "streaming": bool(self._turn.request.watcher),
            "enable_session_telemetry": False,
            "on_permission_request": self._decide,
            "on_event": self._read,
        }

    async def _answer(self, invocation: ToolInvocation) -> ToolResult:
        name, arguments = self._tools[invocation.tool_name].full_name, invocation.arguments or {}
        # The CLI mixes up calls that share an id, so it is not trusted to run the one that it asked about.
        if self._turn.request.tool_runner and (name, arguments) not in self._permitted:
            return ToolResult(DENIED, "failure", error=DENIED)
        try:
            text, failed = await self._turn.run_tool(name, arguments)
        except TurnError as error:
            self._turn.stop(error)
            text, failed = "The tool's server failed.", True
        return ToolResult(text, "failure", error=text) if failed else ToolResult(text)

    def _name(self, tool: str) -> str | None:
        return self._tools[tool].full_name if tool in self._tools else self._builtins.get(tool)

    def _attempt(self, remote_id: str, tool: str, arguments: Any) -> str:
        call_id, name = str(len(self._turn.seen.calls)), self._name(tool)
        self._turn.seen.attempt(call_id, name or tool, {} if arguments is None else arguments)
        if name and name != "skill":
            self._offered.add(call_id)
            self._turn.check_arguments(call_id)
        self._open[remote_id].append(call_id)
        return call_id

    def _call(self, remote_id: str, tool: str, arguments: Any) -> str:
        """The open call that this is about, or else a new one."""
        calls, name = self._turn.seen.calls, self._name(tool)
        ranked = sorted(
            self._open[remote_id],
            key=lambda key: (calls[key].name != name, calls[key].arguments != arguments, calls[key].asked),
        )
        return ranked[0] if ranked else self._attempt(remote_id, tool, arguments)

    async def _decide(self, request: Any, _invocation: object) -> Any:
        async with self._deciding:  # a person gets one question at a time
            return await self._decision(request)

    async def _decision(self, request: Any) -> Any:
        turn, remote_id = self._turn, getattr(request, "tool_call_id", None) or ""
        if request.kind == "custom-tool":
            call_id = self._call(remote_id, request.tool_name, request.args)
        elif request.kind in ("read", "write"):
            path = request.path if request.kind == "read" else request.file_name
            call_id = self._call(remote_id, "view" if request.kind == "read" else "edit", {"path": path})
            if not turn.session.workspace.holds(path):
                turn.seen.finish(call_id, "denied", "the path is outside the workspace")
                return PermissionDecisionReject(feedback="That path is outside the workspace.")
        else:
            return PermissionDecisionReject(feedback="This is not allowed here.")
        if call_id in self._offered and await turn.permits(call_id):
            self._permitted.append((turn.seen.calls[call_id].name, turn.seen.calls[call_id].arguments))
            return PermissionDecisionApproveOnce()
        return PermissionDecisionReject(feedback=turn.seen.calls[call_id].result or DENIED)

    def _read(self, event: Any) -> None:
        seen, data = self._turn.seen, event.data
        match event.type.value:
            case "assistant.message_delta":
                seen.fragment(data.delta_content or "")
            case "assistant.message":
                seen.message(data.content or "")
                try:
                    if data.tool_requests:
                        self._turn.count_round(len(data.tool_requests))
                except TurnError as error:
                    self._turn.stop(error)
                for call in data.tool_requests or ():
                    self._attempt(call.tool_call_id, call.name, call.arguments)
            case "tool.execution_start":
                self._call(data.tool_call_id, data.tool_name, data.arguments)
            case "tool.execution_complete":
                self._finish(data)
            case "skill.invoked":
                seen.record("skill", self._skills.get(data.name, data.name))
            case "assistant.usage":
                self._turn.session.count(_usage(data, 1))
            case "session.shutdown":
                metrics = data.model_metrics.values()
                totals = (_usage(metric.usage, metric.requests.count or 0) for metric in metrics)
                self._turn.session.settle(sum(totals, Usage()))
            case "session.error":
                self.error = _COPILOT_KEY_HINT.sub(_KEY_HINT, data.message or "no cause was given")

    def _finish(self, data: Any) -> None:
        seen, waiting = self._turn.seen, self._open[data.tool_call_id]
        if not waiting:
            return
        cause = data.error.message if data.error else ""
        denied = bool(data.error and data.error.code == "denied")
        call_id = min(waiting, key=lambda key: seen.calls[key].may_have_run == denied)
        waiting.remove(call_id)
        if data.success:
            seen.finish(call_id, "executed", data.result.content if data.result else "")
        elif denied:
            seen.finish(call_id, "denied", cause)
        else:
            seen.finish(call_id, "failed" if call_id in self._offered else "unavailable", cause)


def _usage(counts: object, steps: int) -> Usage:
    tokens = {f"{kind}_tokens": int(getattr(counts, f"{kind}_tokens", 0) or 0) for kind in _TOKEN_KINDS}
    return Usage(**tokens, steps=int(steps))
