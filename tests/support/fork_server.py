"""Runs commands in processes that are forked from a warm one, which spares each the start-up.

It reads one JSON order a line, and answers with a line for each event: the child's pid, "stalled" if the
child stops itself, and its exit code. `launcher.py` is the other end.
"""

import gc
import json
import os
import re
import signal
import sqlite3
import sys
import tempfile
import traceback
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from io import StringIO
from pathlib import Path

from agentcfg.cli.main import main, run
from tests.support.every_kind import as_bundle, every_kind

_WRITE = re.compile(r"\s*(INSERT|UPDATE|DELETE|CREATE|ALTER|DROP)\b[^(]{0,30}", re.IGNORECASE)


class Tripwire:
    """Sends this process a signal just before its Nth SQL write.

    A write is a statement that changes rows or tables, or the commit after one. A batch of rows counts once.
    """

    def __init__(self, number, signal_name):
        self._left, self._signal, self._last = number, signal.Signals[signal_name], None

    def see(self, statement):
        if write := _WRITE.match(statement):
            is_new, self._last = write[0] != self._last, write[0]
        elif statement.upper().startswith("COMMIT"):
            is_new, self._last = self._last is not None, None
        else:
            return
        self._left -= is_new
        if is_new and self._left == 0:
            os.kill(os.getpid(), self._signal)

    def lay(self):
        connect = sqlite3.connect

        def traced(database, *arguments, **options):
            connection = connect(database, *arguments, **options)
            if "memory" not in str(database).rpartition("/")[2]:
                connection.set_trace_callback(self.see)
            return connection

        sqlite3.connect = traced
        if psycopg := sys.modules.get("psycopg"):
            for name in ("execute", "executemany"):
                setattr(psycopg.Cursor, name, self._seeing(getattr(psycopg.Cursor, name)))
            psycopg.Connection.commit = self._seeing(psycopg.Connection.commit)

    def _seeing(self, method):
        def seen(target, *arguments, **options):
            self.see(str(arguments[0]) if arguments else "COMMIT")
            return method(target, *arguments, **options)

        return seen


def warm_up():
    """Load the modules and build the models that most commands need."""
    with suppress(ImportError):
        import psycopg  # noqa: F401
    import httpcore2  # noqa: F401

    import agentcfg.store.gateway.store  # noqa: F401

    agent = "id: a\nname: {}\nruntime: {{type: acp, acp: {{agent_type: codex, cwd: /srv}}}}\n"
    quiet = StringIO()
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        redirect_stdout(quiet),
        redirect_stderr(quiet),
    ):
        Path("agentcfg.yaml").write_text("name: warm\n")
        Path("kinds.json").write_text(json.dumps(as_bundle(every_kind())))
        for name in "AB":
            Path("a.yaml").write_text(agent.format(name))
            main(["apply", "--yes"])
        for line in ("rollback --yes", "disable a --reason=r --yes", "sync --help"):
            main(line.split())
    gc.freeze()  # or a child's first collection would copy every page


def be_the_command(order):
    code = 70
    try:
        os.chdir(order["cwd"])
        os.environ.clear()
        os.environ.update(order["env"])
        for number, path in enumerate((os.devnull, order["out"], order["err"])):
            os.dup2(os.open(path, os.O_RDWR), number)
        if order["trip"]:
            Tripwire(*order["trip"]).lay()
        sys.argv[1:] = order["arguments"]
        run()
    except SystemExit as end:
        code = end.code
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(code)


def tell(event):
    os.write(1, f"{json.dumps(event)}\n".encode())


def serve():
    warm_up()
    for line in sys.stdin:
        if not (pid := os.fork()):
            be_the_command(json.loads(line))
        tell(pid)
        while os.WIFSTOPPED(status := os.waitpid(pid, os.WUNTRACED)[1]):
            tell("stalled")
        tell(os.waitstatus_to_exitcode(status))


if __name__ == "__main__":
    serve()
