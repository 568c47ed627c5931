"""A client of `lsp`. Run as a module, it opens the file that is given, edits it once and leaves."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def start_server() -> "subprocess.Popen[bytes]":
    """Start `agentcfg lsp`, which ends when its input is closed."""
    command = [sys.executable, "-m", "agentcfg", "lsp"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


class Client:
    """An editor with one buffer. It does without pygls, whose parsing would count as the server's time."""

    def __init__(self, process: "subprocess.Popen[bytes]", file: Path) -> None:
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin, process.stdout
        self._text, self._document = file.read_text(), {"uri": file.as_uri(), "version": 0}
        self._version = 0
        self._send("initialize", {"capabilities": {}}, id=0)
        self._send(
            "textDocument/didOpen",
            {"textDocument": self._document | {"languageId": "yaml", "text": self._text}},
        )
        self._send("textDocument/hover", self._place(0, 0), id=1)
        self._receive(lambda message: message.get("id") == 1)

    def edit(self) -> float:
        """The seconds from typing a misspelt key to its finding."""
        start = self._type(f"descripton{self._version}: x")
        assert self.findings(), "the edit has no finding"
        return time.perf_counter() - start

    def complete(self, agents: int) -> float:
        """The seconds from typing the start of a route to the offer of every agent for it."""
        start = self._type(line := "companions: [{kind: AgentRoute, agent_id: ")
        self._send("textDocument/completion", self._place(self._text.count("\n"), len(line)), id=2)
        assert len(self._receive(lambda message: message.get("id") == 2)["result"]) == agents
        return time.perf_counter() - start

    def _type(self, line: str) -> float:
        self._version += 1
        document, start = self._document | {"version": self._version}, time.perf_counter()
        self._send(
            "textDocument/didChange",
            {"textDocument": document, "contentChanges": [{"text": self._text + line}]},
        )
        return start

    def findings(self) -> Any:
        """Wait for the findings of the last edit."""
        return self._receive(lambda message: message.get("params", {}).get("version") == self._version)[
            "params"
        ]["diagnostics"]

    def _place(self, line: int, character: int) -> dict[str, Any]:
        return {"textDocument": self._document, "position": {"line": line, "character": character}}

    def _send(self, method: str, params: object, **more: int) -> None:
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self._input.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._input.flush()

    def _receive(self, is_wanted: Callable[[Any], bool]) -> Any:
        while True:
            length = int(self._output.readline().partition(b":")[2])
            while self._output.readline().strip():
                pass
            if is_wanted(message := json.loads(self._output.read(length))):
                return message


if __name__ == "__main__":
    with start_server() as server:
        Client(server, Path(sys.argv[1]).absolute()).edit()
