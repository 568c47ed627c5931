"""A connection to one MCP service, made as the gateway makes it: the handshake, with no capabilities."""

import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import anyio
import httpx2
from mcp import ClientSession, MCPError, types
from pydantic import ValidationError

from agentcfg.data.trees import Wire, format_path, value_at
from agentcfg.model.kinds import Key
from agentcfg.model.mcp import MCPService
from agentcfg.net import ProxySettingError, http_url, network_fault
from agentcfg.secrets.of_services import credentials
from agentcfg.secrets.redaction import Redactor
from agentcfg.servers import MAX_PAGES, MAX_TOOLS, WAIT_SECONDS, ServerError
from agentcfg.servers.transports import NO_MESSAGE, STDERR_KEPT, Watch, open_transport
from agentcfg.text import quote
from agentcfg.version import __version__

_STDERR_LINES, _LONGEST_TEXT = 8, 300

# With no handler, Python would print the SDK's log, which has tracebacks and a server's unmasked text.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class ToolResult(NamedTuple):
    """What a tool answered. The text is as the server sent it: mask it before it is shown or kept."""

    text: str
    is_error: bool


class Connection:
    """An open connection. Each method raises `ServerError`, or returns within the time limit."""

    _session: ClientSession

    def __init__(self, service: MCPService, secrets: Iterable[str], seconds: float) -> None:
        self.redactor = Redactor([*secrets, *service.env.values(), *credentials(service.to_wire())])
        """Masks the service's secrets and sensitive values."""
        self._key, self._watch = Key("mcp_service", service.id), Watch(seconds)
        self._listed: Wire = {}
        url = http_url(service.url) if self.redactor.text(service.url) == service.url else None
        self._at = f" at {url.netloc.rpartition('@')[2]}" if url else ""
        """The host and port for a message, unless the address holds a secret."""

    async def list_tools(self) -> list[list[Wire]]:
        """The pages of the server's list. Each tool is in the protocol's JSON form, as it was sent."""
        pages: list[list[Wire]] = []
        cursor = None
        with self._request():
            while not pages or cursor is not None:  # an empty text is a cursor too
                if len(pages) == MAX_PAGES:
                    raise self.error(f"its list of tools has more than {MAX_PAGES} pages")
                params = None if cursor is None else types.PaginatedRequestParams(cursor=cursor)
                try:
                    cursor = (await self._session.list_tools(params=params)).next_cursor
                except MCPError as error:
                    if error.code == types.METHOD_NOT_FOUND and not pages:
                        return [[]]  # a server of prompts or resources alone
                    raise
                pages.append(self._listed["tools"])
                if sum(map(len, pages)) > MAX_TOOLS:
                    raise self.error(f"it lists more than {MAX_TOOLS:,} tools")
        return pages

    async def call_tool(self, name: str, arguments: Wire) -> ToolResult:
        """Run a tool. A call that the server rejects is a result too, which a model can act on."""
        with self._request():
            try:
                result = await self._session.call_tool(name, arguments)
            except MCPError as error:
                if error.code == types.CONNECTION_CLOSED or self._watch.fault:
                    raise
                return ToolResult(error.message, True)
        parts = [part.text if part.type == "text" else f"[{part.type}]" for part in result.content]
        if not parts and result.structured_content is not None:
            parts = [json.dumps(result.structured_content, ensure_ascii=False)]
        return ToolResult("\n".join(parts), result.is_error)

    def error(self, reason: str, hint: str = "") -> ServerError:
        """An error with the service's name, and the masked end of its program's stderr."""
        message = f"{self._key} failed: {reason}"
        stderr = self.redactor.cut_text(self._watch.stderr.decode(errors="replace"))
        stderr = stderr[-STDERR_KEPT // 2 :]  # what was kept may start inside a secret
        if lines := [line[:_LONGEST_TEXT] for line in stderr.splitlines() if line.strip()]:
            message += "\nIts stderr ends with:" + "".join(f"\n  {line}" for line in lines[-_STDERR_LINES:])
        return ServerError(message, hint=hint or None)

    async def _keep_listed(self, message: Any, send: Callable[[Any], Awaitable[Wire]]) -> Wire:
        """The SDK's models would turn a hint such as `readOnlyHint: "yes"` into true."""
        answer = await send(message)
        if message.method == "tools/list":
            self._listed = answer
        return answer

    @contextmanager
    def _request(self) -> Iterator[None]:
        try:
            with self._watch.limited():
                yield
        except ServerError:
            raise
        except Exception as error:
            raise self._explained(error) from None

    def _explained(self, error: BaseException) -> ServerError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self._watch.fault:
            return self.error(self._watch.fault, self._watch.hint)
        if isinstance(error, TimeoutError):
            return self.error(f"it did not answer within {self._watch.seconds:g} s")
        if isinstance(error, httpx2.TransportError | ProxySettingError):
            reason = f"it can't be reached{self._at}: {network_fault(error).reason}"
            return self.error(reason, "start it, or correct its `url`")
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            path, what = first["loc"], "its answer"
            if isinstance(name := value_at(self._listed, (*path[:2], "name")), str):
                path, what = path[2:], f"its tool {quote(self.redactor.text(name))}"
            fault = self.redactor.text(f"{format_path(path)}: {first['msg'].lower()}")
            return self.error(f"{what} breaks the protocol, at {fault[:_LONGEST_TEXT]}")
        if "validation error" in (text := str(error)):  # pydantic quotes a cut answer, which can't be masked
            return self.error(NO_MESSAGE)
        if not text.strip() or "task_status" in text:  # anyio's words for a stream that ends at once
            return self.error("it hung up")
        return self.error(" ".join(self.redactor.text(text).split())[:_LONGEST_TEXT])


@asynccontextmanager
async def connect(
    service: MCPService, folder: Path, secrets: Iterable[str] = (), *, seconds: float = WAIT_SECONDS
) -> AsyncIterator[Connection]:
    """Start or reach a service whose secrets are filled in. The caller has asked before a program starts.

    A program runs in `folder`, and ends with the block, as do its children. `secrets` are values to mask,
    besides those of `env` and `auth`. An exception of the block comes out as it is, in no group.
    """
    connection = Connection(service, secrets, seconds)
    watch, raised = connection._watch, None
    client = types.Implementation(name="agentcfg", version=__version__)
    try:
        with anyio.CancelScope() as greeting:
            watch.start(greeting)
            async with (
                open_transport(service, folder, watch) as streams,
                ClientSession(
                    *streams,
                    client_info=client,
                    middleware=[connection._keep_listed],
                    validate_tool_results=False,
                ) as connection._session,
            ):
                await connection._session.initialize()
                watch.finish(greeting)
                try:
                    yield connection
                except Exception as error:
                    raised = error
        if greeting.cancelled_caught:
            raise TimeoutError
    except Exception as error:
        raised = raised or connection._explained(error)
    if raised:
        raise raised
