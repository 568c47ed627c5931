"""Asking services for their tools, directly or through a gateway, as entries of the lock file."""

import json
from collections.abc import Callable, Sequence
from contextlib import closing

import anyio
from anyio.to_thread import run_sync

from agentcfg.compiler.services import Service
from agentcfg.compose.project import Project
from agentcfg.data.trees import Wire
from agentcfg.diagnostics import Diagnostic
from agentcfg.errors import AgentcfgError
from agentcfg.model.lock import SERVER_KEYS, LockEntry
from agentcfg.secrets.by_name import filling
from agentcfg.secrets.of_services import credentials
from agentcfg.servers import ServerError
from agentcfg.servers.client import connect
from agentcfg.servers.entries import as_entry, list_entry
from agentcfg.servers.event_loop import run_until_stopped
from agentcfg.servers.locking import Answer, Question
from agentcfg.store.connect import open_gateway
from agentcfg.text import quote

_AT_ONCE = 8


def ask(
    project: Project, questions: Sequence[Question], seconds: float, advance: Callable[[], None]
) -> list[Answer]:
    """Each question's entry or errors, in order. One server's failure does not disturb the others."""
    answers: dict[int, Answer] = {}

    async def one(number: int, question: Question, limiter: anyio.CapacityLimiter) -> None:
        async with limiter:
            try:
                answers[number] = question.errors or await _entry(project, question, seconds)
            except AgentcfgError as error:
                answers[number] = error.diagnostics
        advance()

    async def every() -> None:
        limiter = anyio.CapacityLimiter(_AT_ONCE)
        async with anyio.create_task_group() as tasks:
            for number, question in enumerate(questions):
                tasks.start_soon(one, number, question, limiter)

    run_until_stopped(every)
    return [answers[number] for number in range(len(questions))]


async def _entry(project: Project, question: Question, seconds: float) -> LockEntry:
    service = question.service
    if question.through_gateway:
        return await run_sync(_from_gateway, project, service, abandon_on_cancel=True)
    assert service.value
    async with connect(service.value, project.root, service.secrets, seconds=seconds) as connection:
        return await list_entry(connection, service, "its list can't be locked")


def _from_gateway(project: Project, service: Service) -> LockEntry:
    environment, hint = project.environment(service.environment), None
    try:
        if not (gateway := open_gateway(environment)):
            hint = "choose an environment with a gateway by --env, or give its URL by --store"
            raise ValueError(f"the store of {quote(environment.name)} is no gateway")
        with closing(gateway):
            stored = gateway.service(service.id)
            # The gateway's own values of the secrets, so that none is needed here.
            secrets = filling(_server(service.marked.to_wire()), _server(stored)) if service.marked else []
            if secrets is None:
                hint = "apply the new settings under another id, lock that, and then move the agents to it"
                raise ValueError("the gateway has other settings for it, so it would list another server")
            values = [json.loads(f'"{text}"') for text in secrets]
            return as_entry(service, [gateway.tools(service.id)], [*values, *credentials(stored)], True)
    except (AgentcfgError, ValueError) as error:
        message = f"MCP service {quote(service.id)} failed through the gateway: {error}"
        found = Diagnostic(ServerError.rule, "error", message, getattr(error, "hint", hint))
        raise ServerError(message, diagnostics=[found]) from None


def _server(wire: Wire) -> str:
    return json.dumps([wire.get(key) or None for key in SERVER_KEYS], sort_keys=True, ensure_ascii=False)
