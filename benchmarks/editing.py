"""How quickly `lsp` answers while one of 1,000 agents is edited, and its memory. It needs Linux."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.fleets import write_files, write_served, write_with_services
from benchmarks.idle_sync import NOISE_MEGABYTES, held
from benchmarks.process import Case

AGENTS, EARLY, LATE = 1000, 100, 1000
FINDINGS_TARGET, COMPLETION_TARGET = 0.25, 0.1
FLEETS: dict[str, Callable[[Path, int], Path]] = {
    "1,000 agents": write_files,
    "templates, three environments": partial(write_files, templated=True),
    "three companions each": write_served,
    "50 services with 2,000 locked tools": partial(write_with_services, locked=True),
}
_PROGRAM = [sys.executable, "-m", "agentcfg"]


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

    def complete(self) -> float:
        """The seconds from typing the start of a route to the offer of every agent for it."""
        start = self._type(line := "companions: [{kind: AgentRoute, agent_id: ")
        self._send("textDocument/completion", self._place(self._text.count("\n"), len(line)), id=2)
        assert len(self._receive(lambda message: message.get("id") == 2)["result"]) == AGENTS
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


def measure(folder: Path, rounds: int, *, memory: bool) -> tuple[str, str]:
    """The cells of a fleet's row, and the sentence on memory. `validate` and the edits take turns."""
    if not (folder / "agentcfg.yaml").exists():
        (folder / "agentcfg.yaml").write_text("name: fleet\nsources: [agents]\n")
    whole, findings, completions, sentence = Case(folder, [*_PROGRAM, "validate"]), [], [], ""
    time.sleep(2)  # the server does not trust the time of a file that is newer
    with subprocess.Popen([*_PROGRAM, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        client = Client(process, folder / "agents/team-00/desk-00500.yaml")
        if memory:
            sizes = []
            for _ in range(LATE):
                client.edit()
                sizes.append(held(process.pid)[0])
            early, late = max(sizes[:EARLY]), max(sizes[-EARLY:])
            sentence = f"`lsp` held at most {early:.1f} MB during the first {EARLY} of {LATE:,} edits, "
            sentence += f"and {late:.1f} MB during the last {EARLY}"
            sentence += "." if late <= early + NOISE_MEGABYTES else "; missed."
        for _ in range(rounds):
            whole.run()
            for _ in range(5):
                findings.append(client.edit())
                time.sleep(0.1)  # between two keys
                completions.append(client.complete())
                client.findings()
                time.sleep(0.1)
    cells = [f"{(validate := statistics.median(whole.seconds)):.2f} s"]
    for seconds, target in ((findings, FINDINGS_TARGET), (completions, COMPLETION_TARGET)):
        ratio = statistics.median(seconds) / validate
        cells += [
            f"{statistics.median(seconds) * 1000:.0f} ms",
            f"{ratio:.2f}{'' if ratio <= target else ', missed'}",
        ]
    return " | ".join(cells), sentence


def main(rounds: int) -> None:
    """Print a row for each fleet, and the memory on the first."""
    print("| Fleet | `validate` | Findings | Ratio | Completion | Ratio |")
    print("|---|--:|--:|--:|--:|--:|")
    sentences: list[str] = []
    for name, write in FLEETS.items():
        with tempfile.TemporaryDirectory() as root:
            cells, sentence = measure(write(Path(root), AGENTS), rounds, memory=not sentences)
        print(f"| {name} | {cells} |", flush=True)
        sentences.append(sentence)
    print(f"\n{sentences[0]}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    main(parser.parse_args().rounds)
