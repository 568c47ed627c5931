"""Asking services for their tools, directly or through a gateway, as entries of the lock file."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import anyio
from anyio.to_thread import run_sync
from pydantic import ValidationError

from agentcfg.compiler.services import Service
from agentcfg.compose.project import Project
from agentcfg.data.trees import Wire
from agentcfg.diagnostics import Diagnostic
from agentcfg.errors import AgentcfgError
from agentcfg.model.lock import SERVER_KEYS, Lock, LockedTool, LockEntry
from agentcfg.model.project import is_gateway
from agentcfg.secrets.by_name import filling
from agentcfg.secrets.by_value import SENSITIVE, hide_literals
from agentcfg.secrets.redaction import SHORTEST_SECRET, Redactor
from agentcfg.servers import MAX_TOOLS, ServerError
from agentcfg.servers.client import connect, credentials
from agentcfg.servers.event_loop import run_until_stopped
from agentcfg.servers.locking import Answer, Question
from agentcfg.source.lock_file import lock_text, parse_lock
from agentcfg.store.connect import store_location
from agentcfg.store.gateway.store import GatewayStore
from agentcfg.text import quote

_AT_ONCE = 8
_DEEPEST = 100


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
        pages = await connection.list_tools()
        try:
            return as_entry(service, pages, [*service.secrets, *credentials(service.value.to_wire())], False)
        except ValueError as error:
            raise connection.error(f"its list can't be locked: {error}") from None


def _from_gateway(project: Project, service: Service) -> LockEntry:
    environment, hint = project.environment(service.environment), None
    try:
        if not is_gateway(location := store_location(environment)):
            hint = "choose an environment with a gateway by --env, or give its URL by --store"
            raise ValueError(f"the store of {quote(environment.name)} is no gateway")
        with closing(GatewayStore(location, environment)) as store:
            stored = store.service(service.id)
            # The gateway's own values of the secrets, so that none is needed here.
            secrets = filling(_server(service.marked.to_wire()), _server(stored)) if service.marked else []
            if secrets is None:
                hint = "apply the new settings under another id, lock that, and then move the agents to it"
                raise ValueError("the gateway has other settings for it, so it would list another server")
            values = [json.loads(f'"{text}"') for text in secrets]
            return as_entry(service, [store.tools(service.id)], [*values, *credentials(stored)], True)
    except (AgentcfgError, ValueError) as error:
        message = f"MCP service {quote(service.id)} failed through the gateway: {error}"
        found = Diagnostic(ServerError.rule, "error", message, getattr(error, "hint", hint))
        raise ServerError(message, diagnostics=[found]) from None


def _server(wire: Wire) -> str:
    return json.dumps([wire.get(key) or None for key in SERVER_KEYS], sort_keys=True, ensure_ascii=False)


def as_entry(service: Service, pages: list[list[Wire]], secrets: list[str], by_gateway: bool) -> LockEntry:
    """The entry, without any secret. Raises `ValueError` unless the lock file could be read with it."""
    redactor = Redactor(secrets)
    if sum(map(len, pages)) > MAX_TOOLS:
        raise ValueError(f"it has more than {MAX_TOOLS:,} tools")
    try:
        tools = [_tool(tool, redactor, not number) for number, page in enumerate(pages) for tool in page]
        environments = [] if service.marked else [service.environment]
        entry = LockEntry(
            settings=service.settings, environments=environments, through_gateway=by_gateway, tools=tools
        )
        return parse_lock(lock_text(Lock(services={service.id: [entry]}))).services[service.id][0]
    except ValidationError as error:
        raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


def _tool(tool: Wire, redactor: Redactor, first_page: bool) -> LockedTool:
    if _masked(tool.get("name"), redactor) != tool.get("name"):
        raise ValueError("a tool's name holds the value of a secret")
    texts = {key: _masked(tool.get(key), redactor) for key in ("description", "inputSchema")}
    return LockedTool.from_listing(tool | texts, first_page=first_page)


def _masked(value: Any, redactor: Redactor, depth: int = 0) -> Any:
    if depth > _DEEPEST:
        raise ValueError(f"a tool's schema has more than {_DEEPEST} levels")
    if isinstance(value, dict):
        return {_masked(key, redactor): _masked(item, redactor, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, redactor, depth + 1) for item in value]
    if not isinstance(value, str):
        is_secret = len(str(value)) >= SHORTEST_SECRET and SENSITIVE in redactor.known(str(value))
        return SENSITIVE if is_secret else value
    # Word by word, since a server could hide instructions from review in what looks like a private key.
    text = re.sub(r"\S+", lambda word: hide_literals(None, word[0]), redactor.known(value))
    return re.sub(r"[A-Za-z0-9+/=]{40,}", SENSITIVE, text) if "PRIVATE KEY-----" in text else text
