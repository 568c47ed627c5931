"""Running the command line in a scratch folder."""

import io
import json
import os
import shutil
import subprocess
import sys
import textwrap
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pytest

from agentcfg.cli.main import main

REPO = Path(__file__).resolve().parents[2]
EXAMPLE = REPO / "examples/support-platform"
PROGRAM = [sys.executable, "-m", "agentcfg"]
MEASURED = {name: text for name, text in os.environ.items() if name == "COVERAGE_PROCESS_CONFIG"}
"""Has coverage measure a subprocess. It then loads sqlite3, writes a file and runs slower."""


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def text(self):
        return self.out + self.err


class Workspace:
    def __init__(self, root):
        self.root = root

    def write(self, name, content):
        """Write bytes as they are, text dedented, and anything else as JSON (which is YAML too)."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        elif not isinstance(content, bytes):
            content = json.dumps(content, indent=2).encode()
        path.write_bytes(content)
        return path

    def copy_example(self):
        shutil.copytree(EXAMPLE, self.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".agentcfg"))

    def run(self, *arguments, env=None, code=None, terminal=False, stdin=None):
        """Run a command in this process. With `code`, assert the exit code. `terminal` is for stdout."""
        out, err = io.StringIO(), io.StringIO()
        out.isatty = lambda: terminal
        with (
            chdir(self.root),
            pytest.MonkeyPatch.context() as patch,
            redirect_stdout(out),
            redirect_stderr(err),
        ):
            patch.setattr(sys, "stdin", stdin or io.StringIO())
            for name, value in (env or {}).items():
                patch.setenv(name, value)
            exit_code = main([str(argument) for argument in arguments])
        result = Result(exit_code, out.getvalue(), err.getvalue())
        assert code is None or result.code == code, f"exit {result.code}, not {code}:\n{result.text}"
        return result

    def spawn(self, *arguments, env=None, measured=True, **options):
        """Start a command as a process of its own."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        if measured and "preexec_fn" not in options:  # that sets limits, which coverage would run into
            env = MEASURED | (env or {})
        return subprocess.Popen(
            [*PROGRAM, *map(str, arguments)],
            cwd=self.root,
            env={**os.environ, "AGENTCFG_DEBUG": "1", **(env or {})},
            **{**pipes, "encoding": "utf-8", **options},
        )

    def findings(self, *arguments, env=None):
        """What `validate` reports."""
        return self.run("validate", *arguments, "--format", "json", env=env).json["diagnostics"]
