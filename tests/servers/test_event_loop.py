"""A signal to stop ends the work of `lock`, `run` and `test`, whenever it comes."""

import signal
import threading
import time

import anyio
import pytest

from agentcfg.servers.event_loop import run_until_stopped

PATIENCE = 20


def test_a_signal_that_does_not_interrupt_the_wait_still_ends_it():
    """One that another thread takes is like one that comes just before the wait: no system call fails."""
    timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])

    async def work():
        timer.start()
        await anyio.sleep(PATIENCE)

    started = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        run_until_stopped(work)
    assert time.monotonic() - started < PATIENCE
