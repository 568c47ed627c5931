"""An HTTP server on a free loopback port, for the doubles that stream."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.double.requests.append({"path": self.path, "headers": self.headers, "body": self.body})
        with suppress(ConnectionError):  # a client that timed out has gone
            self.server.double.serve(self)

    def answer(self, status, value):
        content = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class Served:
    """Runs its `_server` for the length of a `with` block."""

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()


class LoopbackDouble(Served):
    """`plays` maps a prompt to what the model does, in the steps of a Test's `script`. Any `wait` hangs."""

    def __init__(self):
        self.plays = {}
        self.requests = []
        self.closing = threading.Event()
        self.hanging = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.double = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __exit__(self, *exception):
        self.closing.set()
        super().__exit__(*exception)

    def hang(self):
        self.hanging.set()
        self.closing.wait()
