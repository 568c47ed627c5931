"""What `sync` holds after 10 idle rounds and after 500, and whether it wrote anything. It needs Linux."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.fleets import commit_and_edit, write_files

AGENTS, EARLY, LATE = 20, 10, 500
NOISE_MEGABYTES = 1
"""Python takes memory from the system in blocks of this size."""


def held(pid: int) -> tuple[float, int]:
    """Resident megabytes, and open files, among which are the connections."""
    kilobytes = Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]
    return int(kilobytes) / 1024, len(list(Path(f"/proc/{pid}/fd").iterdir()))


def _files(folder: Path) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def measure(root: Path) -> str:
    """Run the rounds in an empty folder, and return the result as a line of Markdown."""
    repository, sizes, files = write_files(root / "fleet", AGENTS), [], []
    (repository / "agentcfg.yaml").write_text("name: fleet\nsources: [agents]\n")
    commit_and_edit(repository)
    command = [sys.executable, "-m", "agentcfg", "sync", f"--repo={repository}", "--interval=50ms"]
    command += ["--dir=cache", "--store=store.db", "--format=json"]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE) as process:
        assert process.stdout
        try:
            for number in range(LATE + 1):
                line = json.loads(process.stdout.readline())
                if line["status"] != ("unchanged" if number else "applied"):
                    sys.exit(f"sync's round {number} gave {line}")
                if number in (EARLY, LATE):
                    sizes.append(held(process.pid))
                if number in (0, LATE):
                    files.append(_files(root))
        finally:
            process.terminate()
    (memory, opened), (late_memory, late_opened) = sizes
    written = {path for path, _ in files[0].items() ^ files[1].items()}
    met = late_memory <= memory + NOISE_MEGABYTES and late_opened <= opened and not written
    return (
        f"`sync` of {AGENTS} agents, after {EARLY} and {LATE} idle rounds: {memory:.1f} and "
        f"{late_memory:.1f} MB, {opened} and {late_opened} open files and connections, "
        f"{len(written)} files written{'' if met else '; missed'}."
    )


def main() -> None:
    """Print the result."""
    with tempfile.TemporaryDirectory() as root:
        print(measure(Path(root)))


if __name__ == "__main__":
    main()
