"""One `agentcfg run`: an agent on a real engine, with its real tools, turn by turn."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import cast

from agentcfg.compiler.services import Service
from agentcfg.errors import UsageError
from agentcfg.evals.engines.collectors import Event, ToolCall, Usage, bare_name
from agentcfg.evals.engines.credentials import with_secrets
from agentcfg.evals.engines.protocol import Response, TurnRequest
from agentcfg.evals.masking import Masks
from agentcfg.evals.reports.build import estimate_cost
from agentcfg.evals.runner import check_model_choice, with_secret_names
from agentcfg.evals.session import EngineSettings, make_engine
from agentcfg.model.abilities import Abilities, node_label
from agentcfg.model.agent import Agent
from agentcfg.model.builtin import Topology
from agentcfg.model.desired import Desired
from agentcfg.model.globs import fits_any
from agentcfg.model.kinds import Key
from agentcfg.model.mcp import MCPService
from agentcfg.model.test import EngineName
from agentcfg.outputs.reports import RunOutput, StopReason, TurnOutput
from agentcfg.secrets.marks import MARK
from agentcfg.servers import ServerError, require_sdk
from agentcfg.servers.event_loop import run_until_stopped
from agentcfg.text import quote, series, suggest

_TURN_SECONDS = 600
"""The gateway's own limit, for an agent that sets none."""


class Conversation:
    """Checks all that can be checked on construction. Only `hold` starts or calls a server or a model."""

    def __init__(
        self,
        desired: Desired,
        agent_id: str,
        node: str,
        engine: EngineName,
        model: str,
        settings: EngineSettings,
    ) -> None:
        if not (item := desired.objects.get(Key("agent", agent_id))):
            known = [agent.id for agent in desired.agents]
            choice = f"name {series([quote(each) for each in known], 'or', limit=6)}, or " if known else ""
            hint = suggest(agent_id, known, f"{choice}check --env")
            raise UsageError(f"the sources define no agent {quote(agent_id)}", hint=hint)
        self.desired, self.node, self._model = desired, node, model
        self.whole = with_secret_names(cast(Agent, item.marked))
        if model:
            check_model_choice(engine, self.whole)
        if node and engine == "gateway" and self.whole.runtime.builtin:
            hint = "leave out --node, or use `--engine local`"
            raise UsageError("a gateway runs a builtin agent whole", hint=hint)
        self.agent = _alone(self.whole, node) if node else self.whole
        self.engine = make_engine(engine, desired, settings, [agent_id], fetch_key=True)
        self.engine.check(self.agent, model)
        self.turns: list[tuple[str, Response]] = []
        self.notes: list[str] = []
        self._abilities = Abilities(self.agent)
        self.services = [] if engine == "gateway" else [*map(self._service, self._abilities.services)]
        self.hide = Masks(desired, self.engine.credentials).of(cast(Agent, item.marked))

    def _service(self, name: str) -> Service:
        require_sdk("run")
        key, environment = Key("mcp_service", name), self.desired.environment
        marked = cast(MCPService, self.desired.objects[key].marked) if key in self.desired.objects else None
        if not marked or marked.disabled:
            message = f"the agent's {key} is {'disabled' if marked else 'not defined in the sources'}"
            hint = "enable it" if marked else "define it, or use `--engine gateway`"
            raise ServerError(message, hint=hint)
        value, used = with_secrets(marked, environment, str(key)), MARK.findall(marked.model_dump_json())
        return Service(
            name, environment.name, marked, value, tuple(environment.secret(each) or "" for each in used)
        )

    def hold(
        self,
        messages: AsyncIterator[str],
        approved: Sequence[str],
        person: Callable[[ToolCall], Awaitable[bool]],
        watcher: Callable[[Event], None],
    ) -> None:
        """Take turns until the messages end, or a turn fails. After Ctrl-C, the last turn says so."""
        limits = self.agent.runtime.builtin and self.agent.runtime.builtin.limits
        request = TurnRequest(
            self.agent,
            "",
            self._model,
            timeout=(limits and limits.turn_timeout_seconds) or _TURN_SECONDS,
            permission_handler=lambda call: fits_any(call.name, approved),
            person=person,
            watcher=watcher,
        )
        try:
            run_until_stopped(lambda: self._hold(messages, request))
        except KeyboardInterrupt:
            self._end("interrupted", "cancelled")
        except ServerError as error:
            if not self.turns:
                raise
            self._end(str(error), "error")

    def _end(self, error: str, reason: StopReason) -> None:
        """Give the cause to the turn that it cut short, or to an empty one."""
        message, response = self.turns.pop() if self.turns and self.turns[-1][1].error else ("", Response())
        self.turns.append((message, replace(response, error=error, stop_reason=reason)))

    async def _hold(self, messages: AsyncIterator[str], request: TurnRequest) -> None:
        async with AsyncExitStack() as stack:
            if self.services:
                request = await self._with_tools(stack, request)
            stack.push_async_callback(self.engine.shutdown)
            await self.engine.initialize()
            async for message in messages:
                response = (await self.engine.execute(replace(request, message=message))).failed_if_empty()
                self.turns.append((message, response))
                if response.error:
                    return
                request = replace(request, session_id=response.session_id)

    async def _with_tools(self, stack: AsyncExitStack, request: TurnRequest) -> TurnRequest:
        from agentcfg.servers.toolbox import Toolbox

        toolbox = Toolbox(self.desired.catalog)
        for service in self.services:
            named = [
                bare_name(name) for name in self._abilities.tool_names if name.startswith(f"{service.id}/")
            ]
            await toolbox.open(stack, service, self.desired.environment.root, named)
        self.notes += toolbox.notes
        return replace(request, catalog=toolbox.catalog, tool_runner=toolbox.call)

    def output(self) -> RunOutput:
        """The conversation, masked."""
        responses = [response for _, response in self.turns]
        usages = [response.usage for response in responses if response.usage]
        usage = sum(usages, Usage()) if usages else None
        model = self.engine.model_label(self.agent, self._model)
        notes = dict.fromkeys([*self.notes, *(note for response in responses for note in response.notes)])
        return {
            "format_version": 1,
            "agent": self.agent.id,
            "environment": self.desired.environment.name,
            "engine": self.engine.name,
            "model": self.hide.text(model),
            "turns": [self._turn(*turn) for turn in self.turns],
            "input_tokens": usage.input_tokens if usage else None,
            "output_tokens": usage.output_tokens if usage else None,
            "cost_usd": estimate_cost(model, usage, [part for each in responses for part in each.requests]),
            "notes": [self.hide.text(note) for note in notes],
        }

    def _turn(self, message: str, response: Response) -> TurnOutput:
        hide = self.hide
        return {
            "prompt": hide.text(message),
            "text": (hide.cut_text if response.error else hide.text)(response.output),
            "tool_calls": [
                {
                    "tool": hide.text(call.name),
                    "arguments": hide.data(call.arguments),
                    "asked": call.asked,
                    "outcome": call.outcome,
                    "result": hide.text(call.result),
                }
                for call in response.tool_calls
            ],
            "stop_reason": response.stop_reason,
            "error": hide.text(response.error) or None,
        }


def _alone(agent: Agent, name: str) -> Agent:
    """The agent with nothing but one node: its model, prompt and tools, under the agent's permissions."""
    nodes = [node for node in Abilities(agent).nodes if node.calls_model]
    named = [node for node in nodes if node_label(node) == name] or [
        node for node in nodes if node.name == name
    ]
    if len(named) != 1 or not (builtin := agent.runtime.builtin):
        labels = series([quote(node_label(node)) for node in named or nodes], "or")
        message = f"agent {quote(agent.id)} has {'several nodes' if named else 'no node'} {quote(name)}"
        raise UsageError(
            message, hint=f"name one that calls a model: {labels}" if nodes else "leave out --node"
        )
    own = {key: getattr(named[0], key) for key in ("model", "system_prompt", "generation", "tools")}
    own |= {"topology": Topology(), "middlewares": builtin.middlewares if named[0].middlewares else None}
    runtime = agent.runtime.model_copy(update={"builtin": builtin.model_copy(update=own)})
    return agent.model_copy(update={"runtime": runtime})
