"""Measuring one command line, as a process of its own."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
NO_STORE = "rm -rf .agentcfg"


@dataclass
class Case:
    """One command line, and what its runs took."""

    folder: Path
    command: list[str]
    exit_code: int = 0
    before: str = ""
    """A shell command that takes back the last run. It is not timed."""
    seconds: list[float] = field(default_factory=list)
    cpu_seconds: list[float] = field(default_factory=list)
    megabytes: float = 0

    def run_for(self, seconds: float) -> None:
        """Run it once, and again until that much time has passed. A short run's time varies most."""
        start = time.perf_counter()
        self.run()
        while time.perf_counter() - start < seconds:
            self.run()

    def run(self) -> None:
        """Run it once, as a process of its own."""
        if self.before:
            subprocess.run(self.before, shell=True, cwd=self.folder, check=True)
        start = time.perf_counter()
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(self.command, cwd=self.folder, stdin=quiet, stdout=quiet, stderr=quiet)
        _, status, usage = os.wait4(process.pid, 0)
        self.seconds.append(time.perf_counter() - start)
        self.cpu_seconds.append(usage.ru_utime + usage.ru_stime)
        self.megabytes = max(
            self.megabytes, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
        )
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != self.exit_code:
            sys.exit(
                f"{' '.join(self.command[:3])} in {self.folder.name} gave exit code {process.returncode}"
            )


def agentcfg(folder: Path, *words: str, exit_code: int = 0, before: str = "") -> Case:
    """A command of the agentcfg that is installed beside this Python."""
    return Case(folder, [str(Path(sys.executable).parent / "agentcfg"), *words], exit_code, before)


def script(folder: Path, module: str, argument: int | str) -> Case:
    """A module of this package, run in a folder without a store."""
    folder.mkdir(exist_ok=True)
    command = ["env", f"PYTHONPATH={REPO}", sys.executable, "-m", f"benchmarks.{module}", str(argument)]
    return Case(folder, command, before=NO_STORE)
