"""Running rounds until a signal comes."""

import gc
import select
from collections.abc import Callable
from contextlib import suppress

from agentcfg.interrupts import signal_socket
from agentcfg.outputs.plan import Status
from agentcfg.source.reader import forget_files

_MOST_INTERVALS = 8


def repeat(run_round: Callable[[], Status], interval: float) -> None:
    """Run a round and pause, again and again. Each failure in a row doubles the pause, up to a limit.

    A gateway's apply takes the signals for its undo, so they are read from a socket, which sees all of them.
    """
    intervals = 1
    with signal_socket() as signals, suppress(KeyboardInterrupt):
        while True:
            intervals = min(intervals * 2, _MOST_INTERVALS) if run_round() == "failed" else 1
            forget_files()
            gc.collect()  # the command line all but turns the collector off
            if select.select([signals], [], [], interval * intervals)[0]:
                return
