"""The three transports to an MCP server, with limits on time and bytes."""

import json
import os
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import httpx2
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp.client.sse import sse_client
from mcp.client.stdio import get_default_environment
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from agentcfg.data.scalars import well_formed
from agentcfg.data.trees import map_text
from agentcfg.model.mcp import MCPService
from agentcfg.net import http_client, http_url
from agentcfg.servers import MAX_BYTES
from agentcfg.servers.processes import GRACE_SECONDS, exit_of, stop

Streams = tuple[Any, Any]
"""The streams of messages from and to a server, as the SDK's session takes them."""

_INHERITED = re.compile(
    r"(?i)LANG|LC_\w+|TMPDIR|XDG_\w+|(https?|all|no)_proxy|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS"
    r"|npm_config_registry|(PIP|UV)_INDEX_URL|UV_DEFAULT_INDEX|DOCKER_(HOST|CONTEXT)"
)
"""What launchers such as npx need besides the SDK's few variables. Any other may be someone else's secret."""
STDERR_KEPT = 2**16
NO_MESSAGE = "its answer is no MCP message"
_CHECK_ADDRESS = "check the service's `url` and `transport`"
_TOO_MUCH = f"it sent more than {MAX_BYTES // 2**20} MiB"


class Watch:
    """Holds a server to the limits, and keeps what the SDK would lose of a failure's cause."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.fault = self.hint = ""
        self.stderr = b""
        self._received = 0
        self._waiting: set[anyio.CancelScope] = set()

    def start(self, scope: anyio.CancelScope) -> None:
        """Cancel the scope when the time is up, or at a fault."""
        self._received, scope.deadline = 0, anyio.current_time() + self.seconds
        self._waiting.add(scope)
        if self.fault:
            scope.cancel()

    def finish(self, scope: anyio.CancelScope) -> None:
        """Let the scope run on."""
        scope.deadline = float("inf")
        self._waiting.discard(scope)

    @contextmanager
    def limited(self) -> Iterator[None]:
        """Raise `TimeoutError` if the block is cut short, by the time or by a fault."""
        with anyio.CancelScope() as scope:
            self.start(scope)
            try:
                yield
            finally:
                self.finish(scope)
        if scope.cancelled_caught:
            raise TimeoutError

    def fail(self, fault: str, hint: str = "") -> None:
        """End every wait, now and later. The first fault is the one to report."""
        if not self.fault:
            self.fault, self.hint = fault, hint
        for scope in self._waiting:
            scope.cancel()

    def admits(self, size: int) -> bool:
        """Count bytes from the server, and fail if they are too many."""
        self._received += size
        if self._received > MAX_BYTES:
            self.fail(_TOO_MUCH)
        return self._received <= MAX_BYTES


def open_transport(service: MCPService, folder: Path, watch: Watch) -> AbstractAsyncContextManager[Streams]:
    """Start the service's program in the folder, or connect to its URL."""
    return _stdio(service, folder, watch) if service.transport == "stdio" else _http(service, watch)


@asynccontextmanager
async def _stdio(service: MCPService, folder: Path, watch: Watch) -> AsyncIterator[Streams]:
    """The SDK's own transport reads a line of any length, and leaves a program's children running."""
    inherited = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    env = {**get_default_environment(), **inherited, **service.env}
    try:
        with anyio.CancelScope(shield=True):
            command = [service.command, *service.args]
            process = await anyio.open_process(command, env=env, cwd=folder, start_new_session=True)
    except (OSError, ValueError) as error:
        hint = "`command` is one program, on the PATH or relative to the project; its arguments go in `args`"
        watch.fail(f"its program can't be started: {getattr(error, 'strerror', error)}".lower(), hint)
        raise
    assert process.stdin and process.stdout and process.stderr
    stdin, lines, stderr = process.stdin, BufferedByteReceiveStream(process.stdout), process.stderr
    to_session, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, from_session = anyio.create_memory_object_stream[SessionMessage]()
    stderr_ended = anyio.Event()

    async def read_messages() -> None:
        try:
            while watch.admits(len(line := await lines.receive_until(b"\n", MAX_BYTES)) + 1):
                if message := _message(line, watch):
                    with suppress(anyio.BrokenResourceError):
                        await to_session.send(message)
        except anyio.DelimiterNotFound:
            watch.fail(_TOO_MUCH)
        except anyio.IncompleteRead:
            with anyio.move_on_after(GRACE_SECONDS):
                await exit_of(process)
                await stderr_ended.wait()
            report_end()

    async def watch_program() -> None:
        """A child may keep the output open. After code 0, that child may be the server."""
        await exit_of(process)
        if process.returncode:
            await anyio.sleep(GRACE_SECONDS / 4)  # so that its last answer and its stderr are read
            report_end()

    def report_end() -> None:
        code = process.returncode
        watch.fail("it closed its output" if code is None else f"it exited early, with code {code}")

    async def write_messages() -> None:
        async for item in from_session:
            text = item.message.model_dump_json(by_alias=True, exclude_unset=True)
            with suppress(OSError, anyio.BrokenResourceError, anyio.ClosedResourceError):
                await stdin.send(f"{text}\n".encode())

    async def read_stderr() -> None:
        async for chunk in stderr:
            watch.stderr = (watch.stderr + chunk)[-STDERR_KEPT:]
        stderr_ended.set()

    try:
        with to_session, incoming, outgoing, from_session:
            async with anyio.create_task_group() as tasks:
                for task in (read_messages, write_messages, read_stderr, watch_program):
                    tasks.start_soon(task)
                yield incoming, outgoing
                tasks.cancel_scope.cancel()
    finally:
        with anyio.CancelScope(shield=True):
            await stop(process)


def _message(line: bytes, watch: Watch) -> SessionMessage | None:
    """The message in a line of a program's output. Servers print other text too, which is passed over."""
    data = None
    try:
        # Not pydantic's parser: it refuses half of a surrogate pair, which a gateway takes.
        data = json.loads(line.decode(errors="replace"))
        return SessionMessage(jsonrpc_message_adapter.validate_python(map_text(data, well_formed)))
    except (ValueError, RecursionError):
        if isinstance(data, dict) and {"jsonrpc", "id"} <= data.keys() and data.keys() & {"result", "error"}:
            watch.fail(NO_MESSAGE)
        return None


class _CountedBody(httpx2.AsyncByteStream):
    def __init__(self, body: Any, watch: Watch) -> None:
        self._body, self._watch = body, watch

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._body:
            if not self._watch.admits(len(chunk)):
                raise httpx2.ReadError(_TOO_MUCH)
            yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()


@asynccontextmanager
async def _http(service: MCPService, watch: Watch) -> AsyncIterator[Streams]:
    is_sse = service.transport == "sse"
    if not all(
        map(http_url, (service.url, service.post_url if is_sse and service.post_url else service.url))
    ):
        raise ValueError("its address is no http(s) URL")

    async def before(request: httpx2.Request) -> None:
        if is_sse and service.post_url and request.method == "POST":
            request.url = httpx2.URL(service.post_url).copy_merge_params(request.url.params)
            request.headers["Host"] = request.url.netloc.decode()

    async def after(response: httpx2.Response) -> None:
        response.stream = _CountedBody(response.stream, watch)
        status, content_type = response.status_code, response.headers.get("Content-Type", "").lower()
        if response.request.method != "POST" and not is_sse:
            return  # a server need not offer the GET stream, nor DELETE
        if status in (401, 403):
            watch.fail(f"it refuses the credentials (HTTP {status})", "check the service's `auth`")
        elif status >= 400:
            watch.fail(f"it answered with HTTP {status}", _CHECK_ADDRESS if status < 500 else "")
        elif response.request.method == "GET" and status < 300 and "text/event-stream" not in content_type:
            watch.fail("its answer is no event stream", _CHECK_ADDRESS)
        elif response.headers.get("Content-Encoding", "identity") != "identity":
            watch.fail("it sent a compressed answer, though none was asked for")

    headers, basic = {"Accept-Encoding": "identity"}, None  # so that the bytes counted are the bytes held
    if service.auth and service.auth.type == "basic":
        basic = (service.auth.username, service.auth.password)
    elif service.auth and (key := service.auth.api_key.strip(" ")):
        if not (key.isascii() and key.isprintable()):
            watch.fail("its `auth.api_key` can't be sent in a header", "look for a line break at its end")
            raise ValueError
        headers["Authorization"] = f"Bearer {key}"
    hooks = {"request": [before], "response": [after]}
    client = http_client(
        httpx2.AsyncClient, service.url, headers=headers, auth=basic, timeout=None, event_hooks=hooks
    )
    if is_sse:
        async with sse_client(
            service.url, httpx_client_factory=lambda *_, **__: client, max_sse_event_size=None
        ) as streams:
            yield streams
    else:
        async with (
            client,
            streamable_http_client(service.url, http_client=client, max_sse_event_size=None) as streams,
        ):
            yield streams
