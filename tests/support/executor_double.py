"""A stand-in for telegram-executor on a loopback port. The real one needs a Telegram bot.

It checks requests as the real one does, and refuses what Telegram would refuse.
"""

import http.client
import json
import queue
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import urlsplit

from tests.support.loopback import Served


def call(url, body=b"", method="POST"):
    """One attempt, as the executor makes. Returns the status."""
    parts = urlsplit(url)
    assert parts.hostname == "127.0.0.1"
    connection = http.client.HTTPConnection(parts.netloc, timeout=10)
    try:
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        connection.request(method, parts._replace(scheme="", netloc="").geturl(), content)
        return connection.getresponse().status
    finally:
        connection.close()


def _invalid(body):
    if not isinstance(body, dict) or type(body.get("timeout_sec", 0)) is not int:
        return "invalid json payload"
    arguments = body.get("arguments", {})
    question, options = arguments.get("question", "").strip(), arguments.get("options")
    checks = {
        "correlation_id is required": body.get("correlation_id", "").strip(),
        "tool.name is required": body.get("tool", {}).get("name", "").strip(),
        "markup must be markdown or html": body.get("markup", "markdown") in ("markdown", "html"),
        "callback.url is required for async execution": body.get("callback", {}).get("url", "").strip(),
        "question must be 10-1000 characters": 10 <= len(question) <= 1000,
        "context must be <= 2000 characters": len(arguments.get("context", "").strip()) <= 2000,
        "options count must be 2-5": isinstance(options, list) and 2 <= len(options) <= 5,
    }
    return next((problem for problem, passed in checks.items() if not passed), None)


def _telegram_takes(body):
    name, arguments = body["correlation_id"], body["arguments"]
    text = "\n".join([arguments["question"], arguments.get("context", ""), *arguments["options"], name])
    fits = len(text.encode("utf-16-le")) // 2 <= 4096 - 200 and len(name.encode()) <= 50
    return fits and "|" not in name and body.get("markup") != "html"


class Question:
    """One message in the chat."""

    def __init__(self, body):
        self.body, self.id, self.url = body, body["correlation_id"], body["callback"]["url"]

    def callback(self, index=0, **result):
        options = self.body["arguments"]["options"]
        chosen = {"selected_option": options[index], "selected_index": index, "custom": False}
        result = {"question": self.body["arguments"]["question"], **chosen, "input_mode": "button", **result}
        return {
            "correlation_id": self.id,
            "status": "success",
            "tool": self.body["tool"]["name"],
            "result": result,
        }

    def press(self, index):
        return call(self.url, self.callback(index))

    def type(self, text):
        typed = {"selected_option": text, "selected_index": None, "custom": True, "input_mode": "text"}
        return call(self.url, self.callback(**typed))

    def time_out(self):
        return call(self.url, {**self.callback(), "status": "error", "result": "execution timeout"})


class ExecutorDouble(Served):
    def __init__(self):
        self.questions = []
        self.reply = None
        """A status and a body, or a function of the request that gives them, in place of the usual."""
        self.before_replying = lambda question: None
        self._arrivals = queue.Queue()
        double = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status, reply = double._execute(body) if self.path == "/execute" else (404, "not found")
                content = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *arguments):
                pass

        self._server = ThreadingTCPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"

    def next_question(self):
        return self._arrivals.get(timeout=60)

    def _execute(self, body):
        if problem := _invalid(body):
            return 400, {"status": "error", "result": problem}
        if self.reply:
            return self.reply(body) if callable(self.reply) else self.reply
        question = Question(body)
        if any(other.id == question.id for other in self.questions):
            return 202, {
                "status": "error",
                "result": "execution already exists",
                "correlation_id": question.id,
            }
        if not _telegram_takes(body):
            return 202, {"status": "error", "result": "failed to send telegram message"}
        self.questions.append(question)
        self.before_replying(question)
        self._arrivals.put(question)
        return 202, {"status": "pending", "result": "queued", "correlation_id": question.id}
