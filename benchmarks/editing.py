"""How quickly `lsp` answers while one of 1,000 agents is edited, and its memory. It needs Linux."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.editor import Client, start_server
from benchmarks.fleets import write_files, write_served, write_with_services
from benchmarks.idle_sync import NOISE_MEGABYTES, held
from benchmarks.process import agentcfg

AGENTS, EARLY, LATE = 1000, 100, 1000
FINDINGS_TARGET, COMPLETION_TARGET = 0.25, 0.1
FLEETS: dict[str, Callable[[Path, int], Path]] = {
    "1,000 agents": write_files,
    "templates, three environments": partial(write_files, templated=True),
    "three companions each": write_served,
    "50 services with 2,000 locked tools": partial(write_with_services, locked=True),
}


def measure(folder: Path, rounds: int, *, memory: bool) -> tuple[str, str]:
    """The cells of a fleet's row, and the sentence on memory. `validate` and the edits take turns."""
    if not (folder / "agentcfg.yaml").exists():
        (folder / "agentcfg.yaml").write_text("name: fleet\nsources: [agents]\n")
    whole, findings, completions, sentence = agentcfg(folder, "validate"), [], [], ""
    time.sleep(2)  # the server does not trust the time of a file that is newer
    with start_server() as process:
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
                completions.append(client.complete(AGENTS))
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
