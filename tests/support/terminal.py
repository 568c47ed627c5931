"""A terminal for a command that runs in the test's own process."""

import io
import os
import pty
from contextlib import contextmanager


@contextmanager
def typing(lines):
    """A stdin on which the next line is typed whenever the command reads, and Ctrl-D after the last."""
    keys, terminal = pty.openpty()
    waiting = lines.splitlines(keepends=True)

    class Stdin(io.TextIOWrapper):
        def readline(self):
            os.write(keys, waiting.pop(0).encode() if waiting else b"\x04")
            return super().readline()

    with os.fdopen(keys, "wb"), Stdin(io.FileIO(terminal), encoding="utf-8") as stdin:
        yield stdin
