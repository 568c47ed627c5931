"""The telegram-executor channel: post a request, and listen for the callback that carries its secret."""

import hashlib
import hmac
import json
import math
import re
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import SplitResult

from agentcfg.approval import request as requests
from agentcfg.approval.answers import settle
from agentcfg.approval.registry import Registry
from agentcfg.approval.request import APPROVE, OPTIONS, REJECT, TIMED_OUT, Result, StoredRequest
from agentcfg.errors import AgentcfgError, StoreError
from agentcfg.model.environment import Environment
from agentcfg.model.project import TelegramExecutor
from agentcfg.net import ProxySettingError, http_client, http_url, json_object, listen_address, network_fault
from agentcfg.secrets.by_value import hide_url_credentials
from agentcfg.secrets.marks import expand_setting
from agentcfg.text import printable, shortened

TOOL = "agentcfg_apply"
CHAT = "telegram chat"
"""Stands for the approver. The executor does not say who pressed the button."""

SEND_SECONDS = 30.0
_LONGEST_RESPONSE = 2**16
# Telegram counts up to two units a character, and takes 4,096 with the executor's own labels.
_LONGEST_QUESTION, _LONGEST_CONTEXT = 400, 1400
_STALE_BUTTONS = (
    'A button counts only while this apply is waiting, though the chat shows "Selected" even later. '
    "To see what was recorded: agentcfg approvals show {plan}"
)
_PLAIN_REASON = re.compile(r"[a-z0-9 ._<=\[\]-]{1,80}")
_LONGEST_BODY = 2**16


class ChannelError(AgentcfgError):
    """The question could not be put to the chat."""

    rule = "approval-channel"


@dataclass(frozen=True)
class Endpoints:
    """`approval.telegram_executor`, filled in and checked."""

    executor: SplitResult
    callback: SplitResult
    host: str
    """Empty for every interface."""
    port: int

    @classmethod
    def of(cls, settings: TelegramExecutor, environment: Environment) -> "Endpoints":
        """The settings' endpoints. One that can't work raises `ChannelError`, which repeats no value."""
        listen = listen_address(_filled("listen", settings.listen, environment))
        if listen is None:
            raise ChannelError(f"{_key('listen')} is not host:port", hint="write it like `0.0.0.0:8090`")
        executor, callback = (
            _checked_url(name, _filled(name, getattr(settings, name), environment))
            for name in ("url", "callback_url")
        )
        return cls(executor, callback, *listen)

    @property
    def name(self) -> str:
        """The executor as messages name it, without credentials."""
        return f"the telegram-executor at {self.executor.netloc.rpartition('@')[2]}"


def _key(name: str) -> str:
    return f"`approval.telegram_executor.{name}`"


def _filled(name: str, text: str, environment: Environment) -> str:
    """A setting with its variables read as secrets. With `vars`, a commit could redirect a stored gate."""

    def value(variable: str) -> str:
        if not (found := environment.secret(variable)):
            hint = f"set {variable} in the environment of `apply`"
            raise ChannelError(f"{_key(name)} needs `${{{variable}}}`, which is not set", hint=hint)
        return found

    return expand_setting(text, value).strip()


def _checked_url(name: str, text: str) -> SplitResult:
    if (url := http_url(text)) is None:
        raise ChannelError(f"{_key(name)} is not an http(s) URL", hint="write it like `https://host:8080`")
    return url


def _below(url: SplitResult, segment: str) -> str:
    return url._replace(path=f"{url.path.rstrip('/')}/{segment}", fragment="").geturl()


def _send(endpoints: Endpoints, entry: StoredRequest, chat_id: str, secret: str) -> str:
    """Put the question to the chat, and return it as it was sent."""
    question = shortened(entry.request.wording.question, _LONGEST_QUESTION)
    caveat = _STALE_BUTTONS.format(plan=entry.request.plan_id[:12])
    context = f"{shortened(entry.request.summary, _LONGEST_CONTEXT)}\n\n{caveat}"
    body = {
        "correlation_id": chat_id,
        "tool": {"name": TOOL},
        "arguments": {"question": question, "context": context, "options": OPTIONS, "allow_custom": False},
        "markup": "markdown",  # Telegram refuses what the executor writes as `html`
        "timeout_sec": max(math.ceil(entry.expires_at - requests.now()), 1),
        "callback": {"url": _below(endpoints.callback, secret)},
    }
    code, reply = _post(endpoints, body)
    # 202 alone is not acceptance: it also carries a duplicate id, or Telegram's refusal.
    if code != 202 or str(reply.get("status")).strip().lower() != "pending":
        reason = str(reply.get("result", ""))
        said = f": {reason}" if _PLAIN_REASON.fullmatch(reason) else ""  # more might repeat the secret
        raise ChannelError(f"{endpoints.name} did not take the request (HTTP {code}{said})")
    return f"{question}\n\n{context}"


def _post(endpoints: Endpoints, body: object) -> tuple[int, dict[str, Any]]:
    import httpx2

    executor = endpoints.executor
    url = executor.geturl() if executor.path.endswith("/execute") else _below(executor, "execute")
    headers, received = {"content-type": "application/json"}, b""
    try:
        with (
            http_client(httpx2.Client, url, headers=headers, timeout=SEND_SECONDS) as client,
            client.stream("POST", url, content=json.dumps(body)) as reply,
        ):
            for chunk in reply.iter_bytes():
                if len(received := received + chunk) > _LONGEST_RESPONSE:
                    break
    except httpx2.TimeoutException:
        raise ChannelError(f"{endpoints.name} did not answer within {SEND_SECONDS:g} s") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError, ProxySettingError) as error:
        raise ChannelError(f"{endpoints.name} can't be reached: {network_fault(error).reason}") from None
    return reply.status_code, json_object(received) or {}


def _read_callback(body: dict[str, Any]) -> Result | None:
    """What a callback says, or None if it is not one. The option's text is never looked at."""
    status, result = body.get("status"), body.get("result")
    if status == "error":
        failure = Result("error", channel="telegram-executor", note="the executor reported an error")
        return Result.timed_out("telegram-executor") if result == TIMED_OUT else failure
    if status != "success" or not isinstance(result, dict):
        return None
    index = result.get("selected_index")
    if type(index) is int and index in (APPROVE, REJECT) and result.get("custom", False) is False:
        return Result("success", index, CHAT, "telegram-executor")
    typed = hide_url_credentials(printable(str(result.get("selected_option") or "")))
    return Result("success", None, CHAT, "telegram-executor", shortened(typed, _LONGEST_QUESTION))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Chat:
    """Posts one request to the chat, and records the answer that comes back."""

    def __init__(self, registry: Registry, endpoints: Endpoints) -> None:
        self._registry, self._endpoints = registry, endpoints
        self._entry: StoredRequest | None = None
        self._unrecorded: list[Result] = []

    def ask(self, entry: StoredRequest) -> None:
        """Post the request. If posting fails, the request ends as failed, unless it has an answer by then.

        A later wait posts it again, since a button may have been pressed while nobody listened. The
        executor would refuse the same id, so each posting has its own, and an answer to any of them counts.
        """
        name, secret = entry.request.correlation_id, secrets.token_urlsafe(32)
        with self._registry.transaction():  # before sending, as the callback may overtake the response
            entry = self._registry.reload(entry)
            if entry.state != "pending":
                return
            number = len(entry.callbacks) + 1
            chat_id = name if number == 1 else f"{name}-{number}"
            callbacks = (*entry.callbacks, (chat_id, _digest(secret)))
            self._entry = self._registry.save(replace(entry, callbacks=callbacks))
        try:
            self._registry.set_message(name, number, _send(self._endpoints, entry, chat_id, secret))
        except ChannelError as error:
            if settle(self._registry, entry, Result("error", channel="telegram-executor", note=str(error))):
                raise ChannelError(
                    f"{error}; nothing was changed",
                    hint="see its log and try again, or apply without --wait and use `agentcfg approvals`",
                ) from None

    def receive(self, secret: str, content: bytes) -> HTTPStatus:
        """Take a callback. A wrong secret, id or body changes nothing."""
        entry, digest = self._entry, _digest(secret)
        callbacks = entry.callbacks if entry else ()
        chat_ids = [chat_id for chat_id, known in callbacks if hmac.compare_digest(known, digest)]
        if not entry or not chat_ids:
            return HTTPStatus.NOT_FOUND
        if (body := json_object(content)) is None or (result := _read_callback(body)) is None:
            return HTTPStatus.BAD_REQUEST
        if body.get("correlation_id") not in chat_ids:
            return HTTPStatus.NOT_FOUND
        if self._unrecorded:  # the first answer wins
            return HTTPStatus.NOT_FOUND
        try:
            return HTTPStatus.OK if settle(self._registry, entry, result) else HTTPStatus.NOT_FOUND
        except StoreError:  # the executor never calls again, whatever the status
            self._unrecorded.append(result)
            return HTTPStatus.ACCEPTED

    def record_kept_answer(self, entry: StoredRequest) -> None:
        """Try again to record an answer that the ledger did not take. Raises if the request has expired."""
        if not self._unrecorded:
            return
        if entry.state == "expired":
            raise ChannelError(
                "the chat answered, but the ledger could not be written in time; nothing was changed",
                hint="check the ledger's database, and apply again",
            )
        with suppress(StoreError):
            settle(self._registry, entry, self._unrecorded[0])
            self._unrecorded.clear()


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, host: str, port: int, chat: Chat) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.chat = chat
        super().__init__((host, port), _Handler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Ignore a caller that breaks off: it has given no answer, and the wait goes on."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not (length.isascii() and length.isdigit()):
            return self._reply(HTTPStatus.LENGTH_REQUIRED)
        if len(length) > 9 or int(length) > _LONGEST_BODY:
            return self._reply(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        secret = self.path.partition("?")[0].rpartition("/")[2]  # a proxy may have changed the rest
        return self._reply(self.server.chat.receive(secret, self.rfile.read(int(length))))

    def _refuse_method(self) -> None:
        self._reply(HTTPStatus.METHOD_NOT_ALLOWED)

    do_GET = do_HEAD = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _refuse_method

    def _reply(self, status: HTTPStatus) -> None:
        self.send_response_only(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since paths hold secrets."""


@contextmanager
def open_chat(registry: Registry, settings: TelegramExecutor, environment: Environment) -> Iterator[Chat]:
    """The chat, which takes callbacks for the length of the block."""
    endpoints = Endpoints.of(settings, environment)
    chat = Chat(registry, endpoints)
    try:
        server = _Server(endpoints.host, endpoints.port, chat)
    except (OSError, UnicodeError) as error:
        reason = (getattr(error, "strerror", None) or "the host name is not valid").lower()
        raise ChannelError(
            f"can't listen on port {endpoints.port} for the chat's answer: {reason}",
            hint="check `approval.telegram_executor.listen`, and that no other `apply --wait` is using it",
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield chat
        finally:
            server.shutdown()
