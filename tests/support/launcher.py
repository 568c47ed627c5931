"""Commands in processes of their own, to be stalled or killed at a chosen write."""

import json
import os
import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress

import pytest

from tests.support.workspace import REPO, Result

PATIENCE = 120
"""Seconds after which a command counts as hanging."""


class Hold:
    """Has a gateway double keep its Nth write from now waiting, before that takes effect."""

    def __init__(self, gateway, number):
        self.reached, self._ended = threading.Event(), threading.Event()
        self._gateway, self._request = gateway, None
        gateway.fail(self._wait, write=number)
        self._fault = gateway.faults[-1]

    def _wait(self, request):
        self._request = request
        self.reached.set()
        self._ended.wait(PATIENCE)
        if self._request is None:
            raise ConnectionAbortedError  # the double closes the connection

    def release(self):
        self._fault.times = 0
        self._ended.set()

    def cut(self, *, lands):
        """Leave the write unanswered. If it lands, it has done so on return."""
        request, self._request = self._request, None
        if request and lands:
            self._gateway.answer(request.method, request.path, request.body)
        self.release()


class Command:
    """A command under way. `code` is None until it has ended."""

    def __init__(self, server, out, err, hold=None):
        self.server, self._out, self._err, self._hold = server, out, err, hold
        self.code, self._stopped = None, False
        self.pid = json.loads(server.stdout.readline())

    def until(self, condition):
        """Wait for the condition or the command's end, and say whether the command still runs."""
        deadline = time.monotonic() + PATIENCE
        while self.code is None and not condition():
            assert time.monotonic() < deadline, f"it hangs:\n{self._err.read_text()}"
            if select.select([self.server.stdout], [], [], 0.005)[0]:
                event = json.loads(self.server.stdout.readline())
                if event == "stalled":
                    self._stopped = True
                else:
                    self.code = event
        return self.code is None

    def stalls(self):
        """Whether it got as far as the write at which it is held."""
        return self.until(self._hold.reached.is_set if self._hold else lambda: self._stopped)

    def waits_for_lock(self):
        return self.until(lambda: "Waiting for the lock" in self._err.read_text())

    def send(self, number):
        if self.code is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def finish(self):
        """Let it go on, and return its result."""
        if self._hold:
            self._hold.release()
        self.send(signal.SIGCONT)
        self.until(lambda: False)
        return Result(self.code, self._out.read_text(), self._err.read_text())

    def kill(self, *, lands=False, by=signal.SIGKILL):
        """`lands` says whether the write that a gateway holds takes effect all the same."""
        self.send(by)
        self.until(lambda: False)
        if self._hold:
            self._hold.cut(lands=lands)
        return self.finish()


class Launcher:
    def __init__(self, servers, folder):
        self._servers, self._folder, self._commands = servers, folder, []

    def start(self, ws, *arguments, env=None, trip=None, hold=None):
        """Start a command. `hold` is a `Hold` that is meant for it.

        `trip` is a number and a signal's name: the command gets that signal before that SQL write.
        """
        busy = [command.server for command in self._commands if command.code is None]
        server = self._servers.other_than(busy)
        out, err = (self._folder / f"{len(self._commands)}.{name}" for name in ("out", "err"))
        out.touch()
        err.touch()
        order = {"cwd": str(ws.root), "arguments": list(map(str, arguments)), "trip": trip}
        order |= {
            "env": {**os.environ, "AGENTCFG_DEBUG": "1", **(env or {})},
            "out": str(out),
            "err": str(err),
        }
        server.stdin.write(f"{json.dumps(order)}\n".encode())
        self._commands.append(Command(server, out, err, hold))
        return self._commands[-1]

    def close(self):
        for command in self._commands:
            if command.code is None:
                command.kill()


class Servers(ExitStack):
    """Each runs one command at a time."""

    def __init__(self):
        super().__init__()
        self._all = []

    def other_than(self, busy):
        if len(busy) == len(self._all):
            command = [sys.executable, "-m", "tests.support.fork_server"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
            server = subprocess.Popen(command, cwd=REPO, **pipes)
            self._all.append(self.enter_context(server))
        return next(server for server in self._all if server not in busy)


@pytest.fixture(scope="session")
def fork_servers():
    with Servers() as servers:
        yield servers


@pytest.fixture
def launcher(fork_servers, tmp_path_factory):
    launcher = Launcher(fork_servers, tmp_path_factory.mktemp("commands"))
    yield launcher
    launcher.close()
