"""One turn of a Copilot session: its prompt, tools, skills and permissions, and what its events mean."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from copilot.rpc import PermissionDecisionApproveOnce, PermissionDecisionReject
from copilot.tools import Tool, ToolInvocation, ToolResult

from agentcfg.evals.engines.collectors import Usage, bare_name
from agentcfg.evals.engines.protocol import Exchange
from agentcfg.model.abilities import node_label
from agentcfg.model.inheritance import GENERAL_PURPOSE
from agentcfg.text import quote, series

FILE_TOOLS = {"view": "read", "grep": "search", "glob": "search", "create": "edit", "edit": "edit"}
"""Copilot's own tools that stand in for a coding agent's, with their ACP kinds. There is no shell."""

_LONGEST_DESCRIPTION = 1024
_NO_PROMPT = "You are a helpful assistant."
_TOKEN_KINDS = ("input", "output", "cache_read", "cache_write", "reasoning")
# The CLI names variables of its own, which agentcfg does not pass on.
_COPILOT_KEY_HINT = re.compile(r"\s*Check your COPILOT_PROVIDER_.*")
_KEY_HINT = " Check AGENTCFG_MODEL_API_KEY."


def system_prompt(turn: Exchange) -> str:
    """The root's prompt, then each sub-agent's, then the `agentsmd` documents."""
    if turn.request.agent.runtime.acp:
        return f"You are a coding agent. Work only on the files in {turn.session.workspace.root}."
    parts = [
        f"When you act as {node_label(node)}:\n{node.system_prompt}" if node.parent else node.system_prompt
        for node in turn.abilities.nodes
        if node.system_prompt and not (node.name == GENERAL_PURPOSE and node.spec is None)
    ]
    return "\n\n".join([*parts, *turn.abilities.documents]) or _NO_PROMPT


def offered_tools(turn: Exchange) -> dict[str, str]:
    """`service/tool` by the name that the model sees: the bare one, as on a gateway, unless two share it."""
    known = (*turn.abilities.tool_names, *turn.request.named_tools, *turn.request.tool_results)
    tools = [name for name in dict.fromkeys(known) if "/" in name and turn.abilities.has_tool(name)]
    uses = Counter(["skill", *(bare_name(name) for name in tools)])
    offered: dict[str, str] = {}
    for name in tools:
        bare = bare_name(name)
        offered[_unused(bare if uses[bare] == 1 else name.replace("/", "__"), offered)] = name
    return offered


def write_skills(turn: Exchange, folder: Path) -> dict[str, str]:
    """Write each skill as a `SKILL.md`. Returns the definition's names by those that the model sees."""
    names: dict[str, str] = {}
    for skill in turn.abilities.skills.values():
        name = _unused(skill.name, names)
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


def _unused(name: str, taken: dict[str, str]) -> str:
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:56]
    return f"{safe}_{len(taken)}" if safe in taken else safe


def shortfalls(turn: Exchange) -> Iterator[str]:
    """What this engine can't reproduce of the definition."""
    abilities = turn.abilities
    if acp := turn.request.agent.runtime.acp:
        yield f"{acp.agent_type} was not run: a model with file tools, and no shell, stood in for it"
        return
    root = abilities.nodes[0]
    if root.kind != "single":
        yield f"the {root.kind} topology was not run: one model got every node's prompt and tools"
    if any(node.generation for node in abilities.nodes):
        yield "`generation` was not applied: Copilot takes no sampling settings"
    if skipped := [name for name in root.middlewares if name not in ("skill", "agentsmd")]:
        yield f"these middlewares were not run: {series(skipped)}"
    if any(
        each.mcp_service_id not in turn.request.catalog for node in abilities.nodes for each in node.tools
    ):
        yield "tools that are not locked were offered by name alone, without descriptions and schemas"
    for service in abilities.whole_services:
        yield f"of the service {quote(service)}, only the tools that the test names were offered"
    if turn.request.resources:
        yield "a builtin agent has no file tools, so the model could not read `resources`"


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
        self.error = ""

    def options(self) -> dict[str, Any]:
        """The SDK's options for creating the session, or for resuming it."""
        tools = [self._tool(name, full_name) for name, full_name in self._tools.items()]
        return {
            "working_directory": str(self._turn.session.workspace.root),
            "system_message": {"mode": "replace", "content": system_prompt(self._turn)},
            "tools": tools,
            "available_tools": [
                *(f"custom:{name}" for name in self._tools),
                *(f"builtin:{name}" for name in self._builtins),
            ],
            "enable_skills": bool(self._skills),
            "skill_directories": [str(self._skills_folder)] if self._skills else [],
            "enable_session_telemetry": False,
            "on_permission_request": self._decide,
            "on_event": self._read,
        }

    def _tool(self, name: str, full_name: str) -> Tool:
        """A tool as its server describes it or, if it is not locked, by its name alone."""
        service, _, own_name = full_name.partition("/")
        locked = self._turn.request.catalog.find(service, own_name)
        description = locked.description if locked else f"The tool {full_name}."
        schema = locked and locked.input_schema
        schema = schema or {"type": "object", "properties": {}, "additionalProperties": True}
        return Tool(name, description, self._answer, schema, overrides_built_in_tool=True, defer="never")

    def _answer(self, invocation: ToolInvocation) -> ToolResult:
        return ToolResult(self._turn.request.result_of(self._tools[invocation.tool_name]))

    def _name(self, tool: str) -> str | None:
        return self._tools.get(tool) or self._builtins.get(tool)

    def _attempt(self, remote_id: str, tool: str, arguments: Any) -> str:
        call_id, name = str(len(self._turn.seen.calls)), self._name(tool)
        if name and name != "skill":
            self._offered.add(call_id)
        self._turn.seen.attempt(call_id, name or tool, arguments)
        self._open[remote_id].append(call_id)
        return call_id

    def _call(self, remote_id: str, tool: str, arguments: Any) -> str:
        """The open call that this is about, or else a new one."""
        calls, name = self._turn.seen.calls, self._name(tool)
        ranked = sorted(self._open[remote_id], key=lambda key: (calls[key].name != name, calls[key].asked))
        return ranked[0] if ranked else self._attempt(remote_id, tool, arguments)

    def _decide(self, request: Any, _invocation: object) -> Any:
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
        if call_id in self._offered and turn.permits(call_id):
            return PermissionDecisionApproveOnce()
        return PermissionDecisionReject(feedback="The call was denied.")

    def _read(self, event: Any) -> None:
        seen, data = self._turn.seen, event.data
        match event.type.value:
            case "assistant.message":
                seen.message(data.content or "")
                for call in data.tool_requests or ():
                    self._attempt(call.tool_call_id, call.name, call.arguments)
            case "tool.execution_start":
                self._call(data.tool_call_id, data.tool_name, data.arguments)
            case "tool.execution_complete":
                self._finish(data)
            case "skill.invoked":
                seen.skill(self._skills.get(data.name, data.name))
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
        call_id = min(waiting, key=lambda key: (seen.calls[key].outcome == "denied") != denied)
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
