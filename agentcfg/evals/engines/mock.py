"""The offline engine. A script plays the model; the compiled definition decides what comes of each step."""

from collections import Counter

import anyio

from agentcfg.evals.engines.collectors import Usage
from agentcfg.evals.engines.protocol import Engine, Exchange, TurnError
from agentcfg.evals.engines.workspace import WorkspaceError
from agentcfg.model.abilities import node_label
from agentcfg.model.agent import Agent
from agentcfg.model.inheritance import Node
from agentcfg.model.test import Step
from agentcfg.text import quote

_CHARACTERS_A_TOKEN = 4


class MockEngine(Engine):
    """Plays a test's `script`. It needs no network, no model and no secret."""

    name = "mock"

    def __init__(self) -> None:
        super().__init__()
        self._history: Counter[str] = Counter()
        """Characters said so far in each session, which every further model call would read again."""

    def model_label(self, agent: Agent, chosen: str = "") -> str:
        return chosen or "mock"

    async def _converse(self, turn: Exchange) -> None:
        if not turn.request.script:
            raise TurnError(
                "the mock engine has no `script` to play: add one, or leave `mock` out of `engines`"
            )
        if turn.request.model:
            turn.notes.append("the script played every model; --model only priced the estimated tokens")
        if turn.abilities.is_opaque:
            turn.notes.append("a custom topology runs code of its own; only what is written on it was used")
        if turn.request.agent.disabled:
            turn.notes.append("the agent is disabled, so a gateway would refuse this turn")
        for tool in turn.request.named_tools:
            if doubt := _why_it_may_run(turn, tool):
                turn.doubts["never_executes", tool] = doubt
        self._history[turn.session.id] += len(turn.request.message)
        for number, step in enumerate(turn.request.script):
            actors = turn.abilities.actors(step.by)
            if step.by and not actors:
                raise TurnError(f"agent {quote(turn.request.agent.id)} has no sub-agent {quote(step.by)}")
            if step.fail is not None:
                raise TurnError(f"the model failed: {step.fail}")
            if step.wait is not None:
                await anyio.sleep(step.wait / 1e9)
                continue
            earlier = len(turn.seen.events)
            await _play(turn, step, actors, str(number))
            self._count(turn, actors, [len(event.data) for event in turn.seen.events[earlier:]])

    def _count(self, turn: Exchange, actors: list[Node], sizes: list[int]) -> None:
        """Add a step's usage, estimated from lengths. It lets `max_tokens` catch a prompt that has grown."""
        read = self._history[turn.session.id] + sum(_prompt_size(turn, node) for node in actors[:1])
        written = sum(sizes[:1])
        turn.session.count(Usage(_tokens(read), _tokens(written), steps=1))
        self._history[turn.session.id] += sum(sizes)


def _why_it_may_run(turn: Exchange, tool: str) -> str | None:
    """Why another script than this one might run the tool."""
    abilities = turn.abilities
    is_about_one_node = any(step.by and step.call == tool for step in turn.request.script)
    if turn.would_run(tool) and not is_about_one_node:
        holders = [node for node in abilities.nodes if abilities.has_tool(tool, [node])]
        who = f"sub-agent {quote(node_label(holders[0]))}" if holders and holders[0].parent else "the agent"
        return f"it would run if {who} called it, and the script does not try that"
    if abilities.is_opaque:
        return "the mock can't see what a custom topology's code would run"
    if any("${" in name for name in (*abilities.tool_names, *abilities.whole_services)):
        return "a secret hides which tools the agent has"
    return None


def _tokens(characters: int) -> int:
    return -(-characters // _CHARACTERS_A_TOKEN)


def _prompt_size(turn: Exchange, node: Node) -> int:
    """The characters that each of the node's model calls reads besides the conversation."""
    skills = turn.abilities.skills.values() if "skill" in node.middlewares else ()
    docs = turn.abilities.documents if "agentsmd" in node.middlewares else ()
    return len(node.system_prompt) + sum(len(s.name + s.description) for s in skills) + sum(map(len, docs))


async def _play(turn: Exchange, step: Step, actors: list[Node], call_id: str) -> None:
    seen = turn.seen
    if step.say is not None:
        seen.message(step.say)
        return
    name = "edit" if step.write else "skill" if step.skill is not None else step.call or ""
    arguments = {"path": step.write.path} if step.write else step.arguments or {}
    arguments = {"skill": step.skill} if step.skill is not None else arguments
    seen.attempt(call_id, name, arguments)
    if not turn.abilities.has_tool(name, actors):
        seen.finish(call_id, "unavailable", f"{quote(step.by) if step.by else 'the agent'} has no such tool")
    elif name == "skill":
        turn.load_skill(call_id)
    elif await turn.permits(call_id):
        try:
            if step.write:
                turn.session.workspace.write(step.write.path, step.write.content)
        except WorkspaceError as error:
            seen.finish(call_id, "failed", str(error))
        else:
            seen.finish(call_id, "executed", turn.request.result_of(name))
