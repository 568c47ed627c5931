"""Searching with a test's regular expression, which may backtrack for ever on a model's answer."""

import re
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

SEARCH_SECONDS = 2
"""Of CPU time, so that a busy machine does not change a verdict."""


def search(pattern: str, text: str) -> bool | None:
    """Whether the pattern is found. None if the search was given up."""
    try:
        with warnings.catch_warnings(action="ignore"), _cpu_limit(SEARCH_SECONDS):
            return re.search(pattern, text) is not None
    except TimeoutError:
        return None


def _give_up(*_: object) -> None:
    raise TimeoutError


@contextmanager
def _cpu_limit(seconds: float) -> Iterator[None]:
    """Only a signal can stop `re`. Without one, the turn's timeout and Ctrl-C would both wait for it."""
    if not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGVTALRM, _give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
