"""The event loop of `lock`, `run` and `test`. Work is cancelled by anyio's scopes, as in the MCP SDK."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

from agentcfg.interrupts import on_stop_signals, signal_socket

_Result = TypeVar("_Result")


def run_until_stopped(work: Callable[[], Awaitable[_Result]]) -> _Result:
    """Run the work in an event loop. Ctrl-C and its like raise only once every program has been stopped."""
    stops, results = list[int](), list[_Result]()

    async def cancel_at_stop(scope: anyio.CancelScope) -> None:
        with signal_socket() as signals:
            while not stops:
                await asyncio.get_running_loop().sock_recv(signals, 1)
        scope.cancel()

    async def cancellable() -> None:
        with anyio.CancelScope() as scope:
            watcher = asyncio.create_task(cancel_at_stop(scope))
            results.append(await work())
        watcher.cancel()

    with on_stop_signals(lambda number, frame: stops.append(number)):
        asyncio.run(cancellable())
    if stops:
        raise KeyboardInterrupt
    return results[0]
