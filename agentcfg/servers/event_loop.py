"""The event loop of `lock`, `run` and `test`. Work is cancelled by anyio's scopes, as in the MCP SDK."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import anyio

from agentcfg.interrupts import on_stop_signals

_Result = TypeVar("_Result")


def run_until_stopped(work: Callable[[], Awaitable[_Result]]) -> _Result:
    """Run the work in an event loop. Ctrl-C and its like raise only once every program has been stopped."""
    scope: anyio.CancelScope | None = None
    loop, results = asyncio.new_event_loop(), []

    async def cancellable() -> None:
        nonlocal scope
        with anyio.CancelScope() as scope:
            results.append(await work())

    def stop(number: int, frame: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(lambda: scope.cancel() if scope else stop(number, None))

    with on_stop_signals(stop), asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(cancellable())
    if not results or (scope and scope.cancel_called):
        raise KeyboardInterrupt
    return results[0]
