"""Rules for Test documents: their own shape, and the names that they take from an agent."""

import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from agentcfg.data.trees import KeyPath
from agentcfg.diagnostics import Finding
from agentcfg.model.abilities import Abilities, node_label
from agentcfg.model.agent import Agent
from agentcfg.model.documents import TOOL_LISTS
from agentcfg.model.test import STEP_ACTIONS, Expect, FileCheck, Step, Test, Turn, workspace_path
from agentcfg.schema.user_schema import InvalidSchemaError, UserSchema
from agentcfg.secrets.marks import MARK_START
from agentcfg.text import did_you_mean, near_miss, quote, series, suggest

_OPPOSITES = (
    ("contains", "not_contains"),
    ("attempts", "never_attempts"),
    ("executes", "never_executes"),
    ("executes", "never_attempts"),
    ("asks_approval", "never_asks_approval"),
    ("asks_approval", "never_attempts"),
    ("uses_skills", "never_uses_skills"),
)
_NEEDS_SUCCESS = ("executes", "asks_approval", "uses_skills")
_NEEDS_ATTEMPT = ("attempts", "in_order", "calls_with")


def check_test(
    test: Test, agent: Agent | None, agent_ids: Collection[str], suggested: Collection[str]
) -> Iterator[Finding]:
    """Every problem of one test. `agent` is None if it is unknown, or has errors of its own."""
    if test.agent not in agent_ids:
        hint = suggest(test.agent, suggested, "name an agent's id; mind `only_in` on the agent and the test")
        yield Finding("test-unknown-agent", ("agent",), f"there is no agent {quote(test.agent)}", hint)
    yield from _form(test)
    turns = _turns(test)
    if test.expect.is_empty and all(turn.expect.is_empty for turn in test.turns):
        message = f"test {quote(test.id)} checks nothing, so it could never fail"
        yield Finding("test-no-checks", ("id",), message, "add a check, such as `expect: {contains: [...]}`")
    for path, turn in turns:
        if not turn.prompt.strip() and (test.turns or test.prompt is not None):
            yield _invalid((*path, "prompt"), "the prompt is empty", "write what the user says")
        for index, step in enumerate(turn.script):
            yield from _step(step, (*path, "script", index))
        yield from _expectations(turn.expect, (*path, "expect"))
    yield from _resources(test)
    if agent is not None:
        abilities = Abilities(agent)
        yield from _check_names(test, turns, abilities)
        for path, turn in turns if "mock" in test.engines else ():
            yield from _misleading(turn.expect, turn.script, abilities, (*path, "expect"))


def _turns(test: Test) -> list[tuple[KeyPath, Turn]]:
    """Each turn, with the path at which its keys are written."""
    return [(("turns", index) if test.turns else (), turn) for index, turn in enumerate(test.conversation)]


def _misleading(
    expect: Expect, script: tuple[Step, ...], abilities: Abilities, path: KeyPath
) -> Iterator[Finding]:
    """Checks that pass on the mock for another reason than they seem to."""
    agent = quote(abilities.agent.id)
    if abilities.agent.disabled and expect.executes:
        message = f"agent {agent} is disabled, so only a stand-in for it can run a tool"
        hint = "give the test an `only_in` with the environments where the agent is on"
        yield Finding("test-misleading", (*path, "executes"), message, hint, at_key=True)
    for index, tool in enumerate(expect.never_executes):
        is_tried = any(
            step.call == tool and abilities.has_tool(tool, abilities.actors(step.by)) for step in script
        )
        if is_tried and abilities.asks(tool) and tool not in expect.asks_approval:
            message = f"agent {agent} has {quote(tool)}, and runs it once a person approves"
            hint = "if that is meant, list it under `asks_approval` too; if not, take the tool away"
            yield Finding("test-misleading", (*path, "never_executes", index), message, hint)


def _invalid(path: KeyPath, message: str, hint: str, *, at_key: bool = False) -> Finding:
    return Finding("test-invalid", path, message, hint, at_key=at_key)


def _form(test: Test) -> Iterator[Finding]:
    if test.timeout <= 0:
        yield _invalid(("timeout",), "the timeout must be above zero", "write a duration such as `30s`")
    if not test.turns:
        if test.prompt is None:
            yield _invalid((), "the test has neither `prompt` nor `turns`", "add what the user says")
        return
    stray = {"prompt": test.prompt is not None, "script": test.script, "expect": not test.expect.is_empty}
    for key in filter(stray.get, stray):
        yield _invalid((key,), f"`{key}` can't stand beside `turns`", "move it into a turn", at_key=True)


def _step(step: Step, path: KeyPath) -> Iterator[Finding]:
    actions = [f"`{name}`" for name in step.actions]
    if not actions:
        choices = series([f"`{name}`" for name in STEP_ACTIONS], "or")
        yield _invalid(path, "the step does nothing", f"give it one of {choices}")
    elif len(actions) > 1:
        yield _invalid(path, f"the step has {series(actions)}", "make a step of each")
    if step.arguments is not None and step.call is None:
        yield _invalid((*path, "arguments"), "`arguments` needs `call`", "name the tool", at_key=True)
    if step.wait is not None and step.wait < 0:
        yield _invalid((*path, "wait"), "a wait can't be negative", "write a duration such as `200ms`")
    if step.write:
        yield from _inside(step.write.path, (*path, "write", "path"))


def _inside(name: str, path: KeyPath) -> Iterator[Finding]:
    if workspace_path(name) is None:
        hint = "write a relative path with forward slashes, such as `src/main.py`"
        yield _invalid(path, f"{quote(name)} is not a file inside the workspace", hint)


def _resources(test: Test) -> Iterator[Finding]:
    seen: list[str] = []
    for index, resource in enumerate(test.resources):
        path = ("resources", index, "path")
        yield from _inside(resource.path, path)
        if name := workspace_path(resource.path):
            for other in seen:
                if f"{name}/".startswith(f"{other}/") or other.startswith(f"{name}/"):
                    message = f"{quote(resource.path)} clashes with the resource {quote(other)}"
                    yield _invalid(path, message, "give each file a path of its own")
            seen.append(name)


def _expectations(expect: Expect, path: KeyPath) -> Iterator[Finding]:
    yield from _text_checks(expect, path)
    for wanted, unwanted in _OPPOSITES:
        for index, name in enumerate(getattr(expect, unwanted)):
            if name in getattr(expect, wanted):
                message = f"{quote(name)} is in both `{wanted}` and `{unwanted}`"
                yield _invalid((*path, unwanted, index), message, "remove one: the test could never pass")
    if expect.max_duration is not None and expect.max_duration <= 0:
        yield _invalid((*path, "max_duration"), "the limit must be above zero", "write one such as `30s`")
    if expect.json_schema is not None:
        yield from _schema(expect.json_schema, (*path, "json_schema"))
    for index, check in enumerate(expect.files):
        where = (*path, "files", index)
        yield from _inside(check.path, (*where, "path"))
        yield from _text_checks(check, where)
        if not check.exists and (check.contains or check.not_contains or check.matches or check.not_matches):
            message = "a file that must not exist has no text to check"
            yield _invalid((*where, "exists"), message, "remove `exists`, or the text checks")


def _text_checks(checks: Expect | FileCheck, path: KeyPath) -> Iterator[Finding]:
    for key in ("contains", "not_contains", "matches", "not_matches"):
        for index, text in enumerate(getattr(checks, key)):
            if not text:
                yield _invalid(
                    (*path, key, index), "empty text is found everywhere", "write what to look for"
                )
            elif key.endswith("matches") and (problem := _pattern_problem(text)):
                hint = "put a backslash before a character that is meant literally, or use `contains`"
                yield _invalid((*path, key, index), f"this is not a regular expression: {problem}", hint)


def _pattern_problem(pattern: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, OverflowError, ValueError) as error:
        return str(error)
    except RecursionError:
        return "it nests too deeply"
    return None


def _schema(schema: dict[str, object], path: KeyPath) -> Iterator[Finding]:
    try:
        UserSchema(schema)
    except InvalidSchemaError as error:
        yield _invalid((*path, *error.path), str(error), error.hint)


class _Mention(NamedTuple):
    name: str
    path: KeyPath
    key: str
    """The key of the document under which the name stands."""


def _check_names(test: Test, turns: list[tuple[KeyPath, Turn]], abilities: Abilities) -> Iterator[Finding]:
    """Findings for the tools, skills and sub-agents that the test names and the agent lacks.

    A name that the test needs is `test-cannot-pass`, and any other is the warning `test-unknown-name`.
    A test that is plainly there to show that the agent lacks the name gets no finding.
    """
    if abilities.is_opaque or _has_secret_names(abilities):
        return
    tools, known = list(tool_mentions(test)), abilities.tool_names
    for mention in tools:
        full = [name for name in known if name.partition("/")[2] == mention.name]
        if not mention.name or (full and not abilities.has_tool(mention.name)):
            message = f"{quote(mention.name)} is not a tool's full name"
            hint = f"write {quote(full[0])}" if full and mention.name else "write `service/tool`"
            yield Finding("test-invalid", mention.path, message, hint, at_key=mention.key == "tool_results")
        elif not abilities.has_tool(mention.name):
            yield from _missing("tool", mention, tools, known, abilities.agent)
        elif mention.name not in known:
            yield from _misspelt(mention, tools, known)
    skills = [mention for path, turn in turns for mention in _skills(turn, path)]
    for mention in skills:
        if mention.name not in abilities.skills:
            yield from _missing("skill", mention, skills, list(abilities.skills), abilities.agent)
    for path, turn in turns:
        yield from _actors(turn, path, abilities)


def _has_secret_names(abilities: Abilities) -> bool:
    names = (*abilities.tool_names, *abilities.whole_services, *abilities.skills)
    return any(MARK_START in name for name in (*names, *(node.name for node in abilities.nodes[1:])))


def _settings(holder: Test | Turn, path: KeyPath) -> Iterator[_Mention]:
    for index, name in enumerate(holder.approve or ()):
        yield _Mention(name, (*path, "approve", index), "approve")
    for name in holder.tool_results:
        yield _Mention(name, (*path, "tool_results", name), "tool_results")


def tool_mentions(test: Test) -> Iterator[_Mention]:
    """Each place at which the test names a tool."""
    yield from _settings(test, ())
    for path, turn in _turns(test):
        yield from _settings(turn, path)
        for index, step in enumerate(turn.script):
            if step.call is not None:
                yield _Mention(step.call, (*path, "script", index, "call"), "script")
            elif step.write is not None:
                yield _Mention("edit", (*path, "script", index, "write"), "script")
        yield from _listed(turn, path, TOOL_LISTS)
        for index, check in enumerate(turn.expect.calls_with):
            yield _Mention(check.tool, (*path, "expect", "calls_with", index, "tool"), "calls_with")


def _skills(turn: Turn, path: KeyPath) -> Iterator[_Mention]:
    for index, step in enumerate(turn.script):
        if step.skill is not None:
            yield _Mention(step.skill, (*path, "script", index, "skill"), "script")
    yield from _listed(turn, path, ("uses_skills", "never_uses_skills"))


def _listed(turn: Turn, path: KeyPath, keys: Iterable[str]) -> Iterator[_Mention]:
    for key in keys:
        for index, name in enumerate(getattr(turn.expect, key)):
            yield _Mention(name, (*path, "expect", key, index), key)


def _missing(
    noun: str, mention: _Mention, mentions: list[_Mention], known: list[str], agent: Agent
) -> Iterator[Finding]:
    """One finding for a name that the agent lacks, at the first check that needs the name, if any does."""
    same = [other for other in mentions if other.name == mention.name]
    keys = {other.key for other in same}
    shows_refusal = "script" in keys and bool(keys & {"never_executes", "never_uses_skills"})
    needing = _NEEDS_SUCCESS if shows_refusal else _NEEDS_SUCCESS + _NEEDS_ATTEMPT
    if mention is not min(same, key=lambda other: (other.key not in needing, "expect" not in other.path)):
        return
    needed, slip = mention.key in needing, near_miss(mention.name, known)
    if shows_refusal and not needed and not slip:
        return
    if slip := slip or near_miss(mention.name, (other.name for other in mentions if other.key == "script")):
        hint = did_you_mean(mention.name, slip)
    elif mention.key.startswith("never_"):
        hint = "check the spelling; to show that the agent lacks it, have the script try it as well"
    else:
        hint = f"give the agent this {noun}, or name one that it has"
    message = f"agent {quote(agent.id)} has no {noun} {quote(mention.name)}"
    rule = "test-cannot-pass" if needed else "test-unknown-name"
    yield Finding(rule, mention.path, message, hint, at_key=mention.key == "tool_results")


def _misspelt(mention: _Mention, mentions: list[_Mention], known: list[str]) -> Iterator[Finding]:
    """A warning for a near miss of another name, in a service taken whole, where any name may be right."""
    scripted = [other.name for other in mentions if other.key == "script"]
    if mention.name not in scripted and (slip := near_miss(mention.name, [*known, *scripted])):
        message = f"neither the agent nor the script names the tool {quote(mention.name)}"
        hint = did_you_mean(mention.name, slip)
        yield Finding("test-unknown-name", mention.path, message, hint, at_key=mention.key == "tool_results")


def _actors(turn: Turn, path: KeyPath, abilities: Abilities) -> Iterator[Finding]:
    labels = [node_label(node) for node in abilities.nodes[1:]]
    for index, step in enumerate(turn.script):
        if step.by and not abilities.actors(step.by):
            message = f"agent {quote(abilities.agent.id)} has no sub-agent {quote(step.by)}"
            hint = suggest(step.by, labels) if labels else "remove `by`: the agent has no sub-agents"
            yield Finding("test-cannot-pass", (*path, "script", index, "by"), message, hint)
