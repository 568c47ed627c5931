"""The local engine's loop: call the model, settle each of its tool calls, and repeat until it answers."""

from collections.abc import Collection
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from agentcfg.errors import AgentcfgError, missing_extra
from agentcfg.evals.engines.folding import OfferedTool, offered_tools, shortfalls, system_prompt
from agentcfg.evals.engines.local.endpoint import Endpoint, find_endpoint
from agentcfg.evals.engines.protocol import DENIED, Engine, EngineError, Exchange, TurnError
from agentcfg.model.agent import Agent
from agentcfg.model.desired import Desired
from agentcfg.model.inheritance import Node, resolve_nodes
from agentcfg.net import ProxySettingError, network_fault
from agentcfg.secrets.redaction import Redactor
from agentcfg.text import quote

if TYPE_CHECKING:
    from agentcfg.evals.engines.local.models import Call

_LONGEST_ERROR = 300


class LocalEngine(Engine):
    """Runs turns on the provider that the sources name, or on the OpenAI-compatible endpoint at `url`."""

    name = "local"

    def __init__(self, desired: Desired, agents: Collection[str], url: str, key: str) -> None:
        if not all(map(find_spec, ("openai", "anthropic"))):
            raise missing_extra("local", "the local engine needs the providers' SDKs")
        super().__init__([key])
        self._desired, self._agents, self._url, self._key = desired, agents, url, key

    def model_label(self, agent: Agent, chosen: str = "") -> str:
        try:
            return self._endpoint(agent, chosen).model
        except AgentcfgError:
            return super().model_label(agent, chosen)

    def check(self, agent: Agent, model: str) -> None:
        super().check(agent, model)
        self.credentials += set(self._endpoint(agent, model).credentials).difference(self.credentials)

    def _endpoint(self, agent: Agent, model: str) -> Endpoint:
        if not agent.runtime.builtin:
            message = f"the local engine runs only builtin agents, and {quote(agent.id)} is none"
            raise EngineError(message, hint="use `--engine copilot` or `--engine gateway`")
        return find_endpoint(self._desired, _lead(agent).model, model, self._url, self._key)

    async def _start(self) -> None:
        """Load the SDKs that are needed. That takes seconds, which must not count as a turn's."""
        for agent in (agent for agent in self._desired.agents if agent.id in self._agents):
            with suppress(AgentcfgError):  # its turns will say so
                is_anthropic = self._endpoint(agent, "").provider.provider_type == "anthropic"
                import_module("anthropic.resources.messages" if is_anthropic else "openai.resources.chat")

    async def _converse(self, turn: Exchange) -> None:
        from agentcfg.evals.engines.local.models import Prompt, Reply, call_model

        agent, tools = turn.request.agent, offered_tools(turn) | _skill_tool(turn)
        endpoint, generation = self._endpoint(agent, turn.request.model), _lead(agent).generation
        turn.notes += shortfalls(turn)
        if agent.disabled:
            turn.notes.append("the agent is disabled, so a gateway would refuse this turn")
        if endpoint.provider.options:
            turn.notes.append(f"the `options` of {endpoint.label} were not applied")
        if not (self._url or endpoint.provider.api_key):
            turn.notes.append(
                f"{endpoint.label} has no `api_key`, so a gateway needs a stored credential for it"
            )
        history = [*turn.session.messages, turn.request.message]
        prompt = Prompt(system_prompt(turn), history, tools, generation.to_wire() if generation else {})
        while True:
            reply = Reply(turn.seen.fragment)
            try:
                await call_model(endpoint, prompt, reply)
            except Exception as error:
                raise error if isinstance(error, TurnError) else self._explained(error, endpoint) from None
            if not reply.stop_reason:
                raise TurnError(f"the answer of {endpoint.label} broke off, or is not in its API's form")
            turn.seen.message()
            if reply.usage.input_tokens or reply.usage.output_tokens:
                turn.session.count(reply.usage)
            if reply.stop_reason in ("length", "max_tokens"):
                turn.notes.append("the model was cut off at its limit of tokens")
            history.append(reply)
            if not reply.calls:
                break
            turn.count_round(len(reply.calls))
            for call in reply.calls:
                await _settle(turn, call, tools.get(call.name))
        turn.session.messages = history

    def _explained(self, error: Exception, endpoint: Endpoint) -> TurnError:
        """What an SDK's exception means. Both SDKs give their exceptions the same attributes."""
        status, body = getattr(error, "status_code", None), getattr(error, "body", None)
        if not status and not body:
            fault = network_fault(error.__cause__ or error)
            hint = (
                error.hint if isinstance(error, ProxySettingError) else "check its address, and that it runs"
            )
            return TurnError(f"{endpoint.label} at {endpoint.address} failed: {fault.reason}; {hint}")
        while isinstance(body, dict):
            body = body.get("message") or body.get("error") or ""
        said = " ".join(Redactor(self.credentials).text(str(body or "")).split())[:_LONGEST_ERROR]
        message = f"{endpoint.label} answered with {f'HTTP {status}' if status else 'an error'}"
        message += f" ({said})" if said else ""
        if status in (401, 403):
            message += "; check AGENTCFG_MODEL_API_KEY" if self._url else "; check its `api_key`"
        elif status == 404:
            message += "; check the model's name, and the address, which for most servers ends in /v1"
        return TurnError(message)


def _lead(agent: Agent) -> Node:
    """The node whose model and `generation` stand for all."""
    return next(node for node in resolve_nodes(agent) if node.calls_model)


def _skill_tool(turn: Exchange) -> dict[str, OfferedTool]:
    if not (skills := turn.abilities.skills):
        return {}
    listed = "".join(f"\n- {skill.name}: {skill.description}" for skill in skills.values())
    schema = {"properties": {"skill": {"type": "string", "enum": list(skills)}}, "required": ["skill"]}
    description = f"Load a skill's instructions, before a task that it fits. The skills are:{listed}"
    return {"skill": OfferedTool("skill", description, {"type": "object", **schema})}


async def _settle(turn: Exchange, call: "Call", tool: OfferedTool | None) -> None:
    """Run the call or refuse it, and write down what the model is to be told."""
    call_id, arguments = str(len(turn.seen.calls)), call.arguments if call.parsed is None else call.parsed
    turn.seen.attempt(call_id, tool.full_name if tool else call.name, arguments)
    if not tool:
        turn.seen.finish(call_id, "unavailable", "the agent has no such tool")
    elif tool.full_name == "skill":
        turn.load_skill(call_id)
    elif await turn.permits(call_id):
        text, failed = await turn.run_tool(tool.full_name, arguments)
        turn.seen.finish(call_id, "failed" if failed else "executed", text)
    ended = turn.seen.calls[call_id]
    call.result, call.failed = (
        DENIED if ended.outcome == "denied" else ended.result,
        ended.outcome != "executed",
    )
