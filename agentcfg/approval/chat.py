"""The telegram-executor channel: post a request, and listen for the callback that carries its secret."""

import hashlib
import hmac
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from agentcfg.approval.answers import settle
from agentcfg.approval.executor import ChannelError, Endpoints, read_callback, send
from agentcfg.approval.registry import Registry
from agentcfg.approval.request import Result, StoredRequest
from agentcfg.errors import StoreError
from agentcfg.model.project import TelegramExecutor
from agentcfg.net import json_object

_LONGEST_BODY = 2**16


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
            self._registry.set_message(name, number, send(self._endpoints, entry, chat_id, secret))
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
        if (body := json_object(content)) is None or (result := read_callback(body)) is None:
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
def open_chat(registry: Registry, settings: TelegramExecutor) -> Iterator[Chat]:
    """The chat, which takes callbacks for the length of the block."""
    endpoints = Endpoints.of(settings)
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
