"""`run --save-test`: a conversation as a Test document, which checks what the agent did with its tools."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from agentcfg.data.system_text import from_system
from agentcfg.data.trees import Wire, children, map_text
from agentcfg.errors import UsageError
from agentcfg.evals.conversation import Conversation
from agentcfg.evals.engines.collectors import ToolCall
from agentcfg.evals.engines.protocol import DENIED, Response
from agentcfg.files import create_file
from agentcfg.model.abilities import Abilities, node_label
from agentcfg.schema.user_schema import InvalidSchemaError, argument_faults
from agentcfg.text import quote
from agentcfg.yamledit.writer import dump_yaml

_HEADING = "# Saved from a conversation. Add `contains` for what the answer must say.\n"
_DIRECTIVES = {"$file", "$join", "$skill", "$replace", "$append", "$remove"}


def new_test_id(conversation: Conversation, path: Path) -> str:
    """The id of the test to be saved there, which is the start of the file's name. Both must be free."""
    name = from_system(path.name).partition(".")[0].strip()
    if not name or path.suffix not in (".yaml", ".yml"):
        raise UsageError(f"{quote(path.name)} is no name for a test's file", hint="write NAME.yaml")
    if os.path.lexists(path):
        raise UsageError(f"{quote(str(path))} exists", hint="name a new file for the test")
    folder = next(each for each in path.absolute().parents if os.path.lexists(each))
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        message = f"{quote(str(folder), 200)} is no folder that can be written to"
        raise UsageError(message, hint="name another place for the test")
    if any(
        (item.test.agent, item.test.id) == (conversation.agent.id, name)
        for item in conversation.desired.tests
    ):
        raise UsageError(
            f"the agent has a test {quote(name)}", hint="the file's name is the id: choose another"
        )
    return name


def save_test(conversation: Conversation, path: Path) -> bool:
    """Write the turns that ended well, if there are any."""
    turns = [
        _turn(conversation, message, response)
        for message, response in conversation.turns
        if not response.error
    ]
    if not turns:
        return False
    runtime, environment = conversation.whole.runtime, conversation.desired.environment
    test: Wire = {"kind": "Test", "id": new_test_id(conversation, path), "agent": conversation.agent.id}
    if len([*environment.declared()]) > 1:  # elsewhere the agent may have other tools
        test["only_in"] = [environment.name]
    # On a gateway, the test would make the real tools run again.
    test["engines"] = (
        ["gateway"] if runtime.http else ["mock", *(["local"] if runtime.builtin else []), "copilot"]
    )
    test |= turns[0] if len(turns) == 1 else {"turns": turns}
    return create_file(path, _HEADING + dump_yaml(map_text(test, lambda text: text.replace("${", "$${"))))


def _turn(conversation: Conversation, message: str, response: Response) -> Wire:
    abilities, hide = Abilities(conversation.whole), conversation.hide
    attempts, skills = iter(response.tool_calls), response.skill_invocations
    script: list[Wire] = []
    calls: list[ToolCall] = []
    for event in response.events:
        if event.type == "text":
            script.append({"say": hide.text(event.data)})
        elif event.type == "skill" and event.data in abilities.skills:
            script.append({"skill": event.data})
        elif event.type == "tool_call" and _can_replay(conversation, abilities, call := next(attempts)):
            calls.append(call)
            step = {"call": call.name, "arguments": hide.data(call.arguments or {})}
            script.append(step | _actor(abilities, call.name))
    # A call that only `run` asked about, and that was denied, is one that the agent would have made.
    ran = {call.name: call.result for call in calls if call.outcome in ("executed", "failed")}
    asked = list(dict.fromkeys(call.name for call in calls if abilities.asks(call.name)))
    unasked = {call.name: DENIED for call in calls if call.name not in asked}
    expect = {
        "matches": [r"\S"] if response.output.strip() else [],
        "attempts": [name for name in unasked if name not in ran],
        "executes": list(ran),
        "asks_approval": asked,
        "never_executes": [name for name in asked if name not in ran],
        "calls_with": [
            {"tool": call.name, "arguments": fixed}
            for call in calls
            if "/" in call.name and (fixed := _fixed(conversation, call))
        ],
        "uses_skills": [name for name in dict.fromkeys(skills) if name in abilities.skills],
    }
    turn = {
        "prompt": hide.text(message),
        "approve": [name for name in asked if name in ran],
        "tool_results": {name: hide.text(result) for name, result in (unasked | ran).items()},
        "script": script or [{"say": ""}],
        "expect": {key: value for key, value in expect.items() if value} or {"max_duration": "5m"},
    }
    return {key: value for key, value in turn.items() if value}


def _can_replay(conversation: Conversation, abilities: Abilities, call: ToolCall) -> bool:
    """Whether a script can make the call, once it is masked, and a test can pass with it."""
    arguments = conversation.hide.data(call.arguments or {})
    tool = conversation.desired.catalog.find(*call.name.partition("/")[::2])
    if (
        call.name == "skill"
        or call.outcome in ("invalid", "unavailable")
        or not abilities.has_tool(call.name)
    ):
        return False
    with suppress(InvalidSchemaError):
        return not (
            _has_directive(arguments) or argument_faults(tool.input_schema if tool else {}, arguments)
        )
    return False


def _has_directive(value: Any) -> bool:
    """Whether the sources would take a key for an order, such as one to include a file."""
    return any(key in _DIRECTIVES or _has_directive(item) for key, item in children(value))


def _actor(abilities: Abilities, tool: str) -> Wire:
    """`by`, for a tool that only a sub-agent has."""
    if abilities.has_tool(tool, abilities.actors("")):
        return {}
    return {"by": next(node_label(node) for node in abilities.nodes if abilities.has_tool(tool, [node]))}


def _fixed(conversation: Conversation, call: ToolCall) -> Wire:
    """The arguments that a model should give again, such as ids. It would word free text anew."""
    masked = conversation.hide.data(given := call.arguments or {})
    return {
        key: value
        for key, value in masked.items()
        if value == given.get(key) and isinstance(value, str | int) and len(str(value).split()) == 1
    }
