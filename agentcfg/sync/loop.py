"""Running rounds until a signal comes."""

import gc
import select
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

from agentcfg.outputs.plan import Status
from agentcfg.source.reader import forget_files

_MOST_INTERVALS = 8


def repeat(run_round: Callable[[], Status], interval: float) -> None:
    """Run a round and pause, again and again. Each failure in a row doubles the pause, up to a limit.

    A gateway's apply takes the signals for its undo, so they are read from a socket, which sees all of them.
    """
    signals, sender = socket.socketpair()
    with signals, sender, suppress(KeyboardInterrupt):
        sender.setblocking(False)
        earlier, intervals = signal.set_wakeup_fd(sender.fileno()), 1
        try:
            while True:
                intervals = min(intervals * 2, _MOST_INTERVALS) if run_round() == "failed" else 1
                forget_files()
                gc.collect()  # the command line all but turns the collector off
                if select.select([signals], [], [], interval * intervals)[0]:
                    return
        finally:
            signal.set_wakeup_fd(earlier)
