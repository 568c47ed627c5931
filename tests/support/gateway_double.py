"""A stand-in for agent-gateway's Admin API: a real HTTP/1.1 server on loopback that can fail on command.

The gateway itself can't be built where these tests run. Nothing here imports agentcfg.
"""

import base64
import json
import socket
import ssl
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.gateway_admin import Admin

HTML = "<!doctype html><html><head><title>Sign in</title></head><body>Sign in to continue</body></html>"


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    """With lower-case names."""
    body: bytes
    connection: int
    """The client's port, which tells connections apart."""

    @property
    def is_write(self):
        return self.method != "GET"


@dataclass
class Fault:
    how: object
    when: Callable[[Request], bool]
    skip: int
    times: float
    lands: object
    body: object
    headers: dict


class GatewayDouble(Admin):
    """Use it as a context manager. `Admin` has the state and the helpers that seed it."""

    def __init__(self, version="0.5.1", *, basic_auth=None, tls=None, base_path="", **options):
        super().__init__(version, **options)
        self.basic_auth = basic_auth
        self.base_path = base_path
        self.log = []
        self.faults = []
        self.before_each = lambda request: None
        """Called with every request, before it is served."""
        self._held = []
        self._closing = threading.Event()
        self._server = _Server(self, tls)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}{base_path}"
        self._thread = threading.Thread(target=self._accept, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *failure):
        self._closing.set()
        with suppress(ConnectionError):
            socket.create_connection(self._server.server_address).close()  # wakes `_accept`
        self._thread.join()
        self._server.drop_connections()
        self._server.server_close()

    def _accept(self):
        while not self._closing.is_set():
            self._server.handle_request()

    @property
    def writes(self):
        """The method and path of each write in the log."""
        return [(request.method, request.path) for request in self.log if request.is_write]

    def fail(self, how, *, write=None, when=None, times=1, lands=False, body=None, headers=None):
        """Arrange a fault for the `write`-th write from now, else for requests that `when` picks, else any.

        `how` is a status, "hang", "cut", or a function to call with the request before it is served as usual.
        `lands` says whether the request takes effect all the same: False, True, or "late", which is at
        `release()`. `times` may be `math.inf`.
        """
        when = when or (lambda request: write is None or request.is_write)
        self.faults.append(Fault(how, when, (write or 1) - 1, times, lands, body, headers or {}))

    def release(self):
        """Carry out the requests that were to land late."""
        while self._held:
            self._serve(self._held.pop(0))

    def respond(self, request):
        """The status, body and extra headers, or None to close the connection without an answer."""
        with self.lock:
            self.log.append(request)
            faults = [fault for fault in self.faults if self._strikes(fault, request)]
        self.before_each(request)
        for hook in (fault.how for fault in faults if callable(fault.how)):
            hook(request)
        fault = next((fault for fault in faults if not callable(fault.how)), None)
        if fault is None:
            return self._serve(request)
        if fault.lands == "late":
            self._held.append(request)
        elif fault.lands:
            self._serve(request)
        if fault.how == "hang":
            self._closing.wait()
        if fault.how in ("hang", "cut"):
            return None
        return fault.how, {"error": "database is locked"} if fault.body is None else fault.body, fault.headers

    @staticmethod
    def _strikes(fault, request):
        if fault.times <= 0 or not fault.when(request):
            return False
        fault.skip -= 1
        fault.times -= fault.skip < 0
        return fault.skip < 0

    def _serve(self, request):
        if not request.path.startswith(self.base_path + "/"):
            return 404, "404 page not found\n", {}
        path = request.path.removeprefix(self.base_path)
        if self.basic_auth and path != "/admin/health" and request.method != "OPTIONS":
            expected = "Basic " + base64.b64encode(self.basic_auth.encode()).decode()
            if request.headers.get("authorization") != expected:
                return 401, "Unauthorized\n", {"WWW-Authenticate": 'Basic realm="agent-gateway-admin"'}
        return *self.answer(request.method, path, request.body), {}


def tls_context(authority, *, clients=None):
    """A server context for 127.0.0.1 from a `trustme.CA`. With `clients`, that CA's certificate is needed."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    if clients:
        clients.configure_trust(context)
        context.verify_mode = ssl.CERT_REQUIRED
    return context


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, double, tls):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.double, self.tls, self.connections = double, tls, set()

    def finish_request(self, request, client_address):
        sys.settrace(None)  # coverage would slow this thread down
        # A client that hangs up, or fails the handshake, is part of many tests.
        with suppress(OSError), self.tls.wrap_socket(request, server_side=True) if self.tls else request as c:
            self.connections.add(c)
            try:
                _Handler(c, client_address, self)
            finally:
                self.connections.discard(c)

    def drop_connections(self):
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1  # an answer goes out in one piece

    def handle_any(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.double.respond(
            Request(self.command, self.path, headers, body, self.client_address[1])
        )
        if answer is None:
            self.close_connection = True
            return
        status, value, extra = answer
        content_type, content = _encode(value)
        self.send_response(status)
        for name, text in {"Content-Type": content_type, "Content-Length": len(content), **extra}.items():
            self.send_header(name, str(text))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = do_PATCH = do_OPTIONS = handle_any

    def log_message(self, *arguments):
        pass


def _encode(value):
    if isinstance(value, str):
        return "text/html" if value.startswith("<") else "text/plain; charset=utf-8", value.encode()
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    for character in "<>&\u2028\u2029":
        text = text.replace(character, f"\\u{ord(character):04x}")
    return "application/json", f"{text}\n".encode()
