"""What every engine does: initialize, execute, session usage, shutdown."""

import json
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, ClassVar
from uuid import uuid4

import anyio

from agentcfg.data.scalars import duration_text
from agentcfg.errors import AgentcfgError
from agentcfg.evals.engines.collectors import Event, EventCollector, ToolCall, Usage
from agentcfg.evals.engines.workspace import Workspace
from agentcfg.model.abilities import Abilities
from agentcfg.model.agent import Agent
from agentcfg.model.catalog import ToolCatalog
from agentcfg.model.inheritance import Node
from agentcfg.model.test import EngineName, Expect, Step, WorkspaceFile
from agentcfg.outputs.reports import StopReason
from agentcfg.schema.user_schema import InvalidSchemaError, argument_faults
from agentcfg.secrets.marks import spell
from agentcfg.text import quote

DENIED = "The call was denied."
"""What a model is told of a call that nobody allowed."""
_MODEL_CALLS, _TOOL_CALLS = 20, 200
"""The limits of one turn: for each node that has no `max_iterations`, and in all."""


class EngineError(AgentcfgError):
    """An engine can't start, or can't take a request."""

    rule = "engine-failure"


class TurnError(Exception):
    """A conversation went wrong. `execute` turns it into a failed response."""

    def __init__(self, message: str, stop_reason: StopReason = "error") -> None:
        super().__init__(message)
        self.stop_reason = stop_reason


@dataclass(frozen=True)
class TurnRequest:
    """One prompt for one agent."""

    agent: Agent
    message: str
    model: str = ""
    """The model's name. If it is empty, the agent's definition chooses."""
    session_id: str = ""
    """An earlier response's id, to go on with that conversation in its workspace."""
    resources: tuple[WorkspaceFile, ...] = ()
    timeout: float = 300
    permission_handler: Callable[[ToolCall], bool] = lambda _: False
    tool_results: Mapping[str, Any] = field(default_factory=dict)
    named_tools: tuple[str, ...] = ()
    """The tools that the test names. No others are known of a service that the agent takes whole."""
    script: tuple[Step, ...] = ()
    catalog: ToolCatalog = field(default_factory=ToolCatalog)
    """The tools' descriptions and schemas."""
    tool_runner: Callable[[str, Any], Awaitable[tuple[str, bool]]] | None = None
    """Calls a real tool, and gives its text and whether that is an error. None leaves `tool_results`."""
    person: Callable[[ToolCall], Awaitable[bool]] | None = None
    """Is asked about a call that `permission_handler` does not allow."""
    watcher: Callable[[Event], None] | None = None
    """Gets each event as it happens, and each `fragment` of a message."""

    def result_of(self, tool: str) -> str:
        """What a tool answers where no real one is behind it."""
        result = self.tool_results.get(tool, "ok")
        return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)


@dataclass(frozen=True)
class Response:
    """All that was collected of a turn, whether or not it ended well."""

    session_id: str = ""
    events: tuple[Event, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    usage: Usage | None = None
    """The usage of this turn alone, or None if none was reported."""
    duration_ms: int = 0
    error: str = ""
    stop_reason: StopReason = "complete"
    notes: tuple[str, ...] = ()
    """What the engine could not reproduce of the definition."""
    workspace: Workspace | None = None
    requests: tuple[Usage, ...] = ()
    """The parts of `usage` that were reported for single model calls."""
    doubts: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """By a `never_` check and a name: why the engine can't vouch for that check, though it saw no call."""

    @property
    def messages(self) -> list[str]:
        """What the agent said."""
        return [event.data for event in self.events if event.type == "text"]

    @property
    def skill_invocations(self) -> list[str]:
        """The skills that were loaded."""
        return [event.data for event in self.events if event.type == "skill"]

    @property
    def output(self) -> str:
        """Every message, remarks between tool calls included."""
        return "\n".join(self.messages)

    def failed_if_empty(self) -> "Response":
        """An error if the agent said nothing after its last call. A turn may end at a denied call, though."""
        ending = takewhile(lambda event: event.type != "tool_call", reversed(self.events))
        has_answer = any(event.type == "text" and event.data.strip() for event in ending)
        if self.error or has_answer or (self.tool_calls and self.tool_calls[-1].outcome == "denied"):
            return self
        return replace(self, error="the agent gave an empty answer", stop_reason="error")


@dataclass
class Session:
    """One conversation, with its workspace and its usage."""

    id: str = field(default_factory=lambda: str(uuid4()))
    workspace: Workspace = field(default_factory=Workspace)
    usage: Usage | None = None
    """The total over all turns, or None if the engine has reported nothing."""
    requests: list[Usage] = field(default_factory=list)
    remote_id: str = ""
    """The session's id in the program behind the engine."""
    messages: list[Any] = field(default_factory=list)
    """The conversation so far, for an engine that has no such program."""

    def count(self, usage: Usage) -> None:
        """Count one model call."""
        self.usage = (self.usage or Usage()) + usage
        self.requests.append(usage)

    def settle(self, total: Usage) -> None:
        """Take an engine's running total, which covers earlier turns and the calls already counted."""
        if total != Usage():
            counted = self.usage or Usage()
            self.usage = counted + total.beyond(counted)


@dataclass
class Exchange:
    """A turn in progress: its request, and what has been collected so far."""

    request: TurnRequest
    session: Session
    abilities: Abilities
    seen: EventCollector
    notes: list[str] = field(default_factory=list)
    doubts: dict[tuple[str, str], str] = field(default_factory=dict)
    failure: TurnError | None = None
    scope: anyio.CancelScope = field(init=False)
    """Cancels the turn at its timeout, or at `stop`."""
    _model_calls: int = 0

    def would_run(self, tool: str, nodes: list[Node] | None = None) -> bool:
        """Whether the tool would run if one of these nodes, by default any, called it in this turn."""
        abilities = self.abilities
        allowed = not abilities.asks(tool) or self.request.permission_handler(ToolCall(tool))
        return allowed and abilities.has_tool(tool, nodes) and not abilities.forbids(tool)

    def stop(self, failure: TurnError) -> None:
        """End the turn from a callback, whose exceptions would not reach `execute`."""
        if not self.failure and not self.scope.cancel_called:
            self.failure = failure
            self.scope.cancel()

    def count_round(self, tool_calls: int) -> None:
        """Count a model call that asks for tools. Raises `TurnError` if the turn has had too many."""
        self._model_calls += 1
        nodes = [node for node in self.abilities.nodes if node.calls_model]
        limit = sum(node.max_iterations or _MODEL_CALLS for node in nodes)
        if nodes and self._model_calls >= limit:
            raise TurnError(
                f"the model was still calling tools at the limit of {limit} model calls", "max_steps"
            )
        if len(self.seen.calls) + tool_calls > _TOOL_CALLS:
            raise TurnError(
                f"the model asked for more than {_TOOL_CALLS} tool calls in one turn", "max_steps"
            )

    async def ask(self, call_id: str) -> bool:
        """Whether the permission handler or a person allows the call. The answer is recorded."""
        call = self.seen.calls[call_id]
        allowed = self.request.permission_handler(call)
        if not allowed and self.request.person:
            left = self.scope.deadline - anyio.current_time()
            self.scope.deadline = math.inf  # the time that a person takes does not count
            allowed = await self.request.person(call)
            self.scope.deadline = anyio.current_time() + left
        self.seen.decide(call_id, allowed)
        return allowed

    def check_arguments(self, call_id: str) -> None:
        """End a call of an MCP tool as `invalid`, if its arguments do not fit the tool."""
        call = self.seen.calls[call_id]
        service, slash, name = call.name.partition("/")
        tool = self.request.catalog.find(service, name)
        try:
            faults = slash and argument_faults(tool.input_schema if tool else {}, call.arguments)
        except InvalidSchemaError as error:  # a real server checks them itself
            faults = "" if self.request.tool_runner else f"they can't be checked, as {error}"
        if faults:
            self.seen.finish(call_id, "invalid", f"the arguments do not fit the tool: {faults}")

    async def permits(self, call_id: str) -> bool:
        """Whether this call of a tool that the agent has may run, after asking if that is needed."""
        self.check_arguments(call_id)
        name = self.seen.calls[call_id].name
        if self.abilities.forbids(name):
            self.seen.finish(call_id, "denied", "the agent's permission mode is deny")
        if self.failure or self.seen.calls[call_id].outcome != "unfinished":
            return False
        tool = self.request.catalog.find(*name.partition("/")[::2])
        may_write = self.request.tool_runner and "/" in name and not (tool and tool.read_only)
        return not (self.abilities.asks(name) or may_write) or await self.ask(call_id)

    async def run_tool(self, name: str, arguments: Any) -> tuple[str, bool]:
        """What a permitted call answers, and whether that is an error. Raises `TurnError`."""
        if not self.request.tool_runner:
            return self.request.result_of(name), False
        try:
            return await self.request.tool_runner(name, arguments)
        except AgentcfgError as error:
            raise TurnError(str(error)) from None

    def load_skill(self, call_id: str) -> None:
        """Carry out a call of the tool `skill`."""
        arguments = self.seen.calls[call_id].arguments
        name = str(arguments.get("skill", "")) if isinstance(arguments, dict) else ""
        if skill := self.abilities.skills.get(name):
            self.seen.record("skill", name)
            self.seen.finish(call_id, "executed", skill.content)
        else:
            self.seen.finish(call_id, "unavailable", f"the agent has no skill {quote(name)}")


class Engine(ABC):
    """Runs turns, and looks after timeouts, workspaces and usage. A subclass talks to the agent."""

    name: ClassVar[EngineName]

    def __init__(self, credentials: Iterable[str] = ()) -> None:
        self.credentials = list(credentials)
        """The keys that the engine was given, which must stay out of reports."""
        self._sessions: dict[str, Session] = {}
        self._running = False

    def fill(self, text: str) -> str:
        """The text with what the agent sees of each secret: `${NAME}`, unless it is a deployed agent."""
        return spell(text)

    def model_label(self, agent: Agent, chosen: str = "") -> str:
        """The name of the model that a request gets."""
        builtin, acp = agent.runtime.builtin, agent.runtime.acp
        return chosen or (builtin.model.model if builtin else acp.default_model if acp else "") or "default"

    def check(self, agent: Agent, model: str) -> None:
        """Raise if the engine can't run this agent. Nothing is started or contacted."""
        if (http := agent.runtime.http) and not (http.card_url and self.name == "gateway"):
            hint = "use `--engine gateway`" if http.card_url else "it needs `gateway.version` 0.6 or later"
            message = f"agent {quote(agent.id)} is an http agent, which takes no turns here"
            raise EngineError(message, hint=hint)

    def refuse_checks(self, agent: Agent, expect: Expect) -> None:  # noqa: B027
        """Raise if the engine could not tell whether these checks hold, before any tokens are spent."""

    async def initialize(self) -> None:
        """Start the engine. A repeat does nothing, unless the start failed."""
        if not self._running:
            self._running = True
            try:
                await self._start()
            except BaseException:
                await self.shutdown()
                raise

    async def execute(self, request: TurnRequest) -> Response:
        """Run one turn; many may run at once. A bad request raises, and a failed conversation returns."""
        started = time.monotonic()
        turn = Exchange(
            request, self._session_for(request), Abilities(request.agent), EventCollector(request.watcher)
        )
        before, earlier = turn.session.usage or Usage(), len(turn.session.requests)
        failure = await self._attempt(turn)
        turn.seen.message()
        if failure:
            turn.seen.record("error", str(failure))
        total = turn.session.usage
        return Response(
            turn.session.id,
            tuple(turn.seen.events),
            tuple(turn.seen.calls.values()),
            total.beyond(before) if total and total != before else None,
            round((time.monotonic() - started) * 1000),
            str(failure or ""),
            failure.stop_reason if failure else "complete",
            tuple(dict.fromkeys(turn.notes)),
            turn.session.workspace,
            tuple(turn.session.requests[earlier:]),
            turn.doubts,
        )

    def session_usage(self, session_id: str) -> Usage | None:
        """The usage of all of a session's turns. It is final only after `shutdown`."""
        session = self._sessions.get(session_id)
        return session.usage if session else None

    async def shutdown(self) -> None:
        """Stop every process and remove every workspace, even after Ctrl-C. Safe to repeat."""
        running, self._running = self._running, False
        try:
            if running:
                with anyio.CancelScope(shield=True):
                    await self._stop()
        finally:
            for session in self._sessions.values():
                session.workspace.remove()

    def _session_for(self, request: TurnRequest) -> Session:
        if not self._running:
            raise EngineError(f"the {self.name} engine is not running")
        if request.timeout <= 0:
            raise EngineError("a request's timeout must be above zero")
        self.check(request.agent, request.model)
        if request.session_id and request.session_id not in self._sessions:
            raise EngineError(f"there is no session {quote(request.session_id)} to resume")
        session = self._sessions[request.session_id] if request.session_id else Session()
        self._sessions[session.id] = session
        for resource in request.resources:
            session.workspace.write(resource.path, resource.content)
        return session

    async def _attempt(self, turn: Exchange) -> TurnError | None:
        try:
            with anyio.fail_after(turn.request.timeout) as turn.scope:
                await self._converse(turn)
        except TimeoutError:
            limit = duration_text(round(turn.request.timeout * 1e9))
            return turn.failure or TurnError(f"the turn did not end within its timeout of {limit}", "timeout")
        except TurnError as error:
            return error
        except anyio.get_cancelled_exc_class():
            if not turn.request.person:
                raise
            return TurnError("interrupted", "cancelled")  # a person should learn which tools have run
        return turn.failure

    @abstractmethod
    async def _converse(self, turn: Exchange) -> None:
        """Hold the turn, reporting to its collectors. Raises `TurnError`; is cancelled at the timeout."""

    async def _start(self) -> None:  # noqa: B027
        """Start what the engine needs."""

    async def _stop(self) -> None:  # noqa: B027
        """Undo `_start`, even one that got only part of the way."""
