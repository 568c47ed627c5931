"""Spreading work over cores. Workers are forked, so they need neither start-up nor copies of their input."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from agentcfg.source.host import Host

T = TypeVar("T")
R = TypeVar("R")

_ITEMS_A_WORKER = 64
_MOST_WORKERS = 8

_work: Callable[[int], list[Any]]
"""In a worker, the function that does one share. The fork hands it over, since it can't be pickled."""


def parallel_map(host: Host, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`function` of each item, in order. It must have no effects, and its results must pickle."""
    cores = min(_usable_cores() if host.may_fork else 1, len(items) // _ITEMS_A_WORKER, _MOST_WORKERS)
    if cores > 1:
        size = -(-len(items) // cores)
        # If a worker can't start or is killed, this process does the work alone.
        with suppress(OSError, RuntimeError):
            return _in_pool(lambda share: [function(item) for item in items[share * size :][:size]], cores)
    return [function(item) for item in items]


def _usable_cores() -> int:
    """One, unless forking is safe: on Linux, while no other thread could be holding a lock."""
    with suppress(OSError):
        if sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1:  # noqa: PTH208
            return len(os.sched_getaffinity(0))
    return 1


def _in_pool(work: Callable[[int], list[R]], shares: int) -> list[R]:
    """The results of every share. This process does the first, and a worker each of the others."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import active_children, get_context

    try:
        with ProcessPoolExecutor(shares - 1, get_context("fork"), _start_worker, (work,)) as pool:
            others = pool.map(_do_share, range(1, shares))
            return work(0) + [result for share in others for result in share]
    finally:
        for worker in active_children():  # left waiting if a later one could not be forked
            worker.kill()


def _start_worker(work: Callable[[int], list[Any]]) -> None:
    """Keep the work, leave Ctrl-C to the parent, and end if the parent is killed."""
    from multiprocessing import parent_process

    def end_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _do_share(share: int) -> list[Any]:
    return _work(share)
