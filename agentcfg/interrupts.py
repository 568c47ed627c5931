"""Turning Ctrl-C, a CI runner's SIGTERM and a closed terminal's SIGHUP into an orderly undo."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import socket

_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
"""Windows has no SIGHUP."""


@contextmanager
def on_stop_signals(handler: Callable[[int, FrameType | None], object] | signal.Handlers) -> Iterator[None]:
    """Inside, the signals go to `handler`, but for those that `nohup` ignores or a host program handles."""
    usual = (signal.SIG_DFL, signal.default_int_handler)
    taken = [number for number in _SIGNALS if _in_main_thread() and signal.getsignal(number) in usual]
    previous = {number: signal.signal(number, handler) for number in taken}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


@contextmanager
def signal_socket() -> Iterator["socket.socket"]:
    """A socket that gets a byte for each signal that has a handler, so that a wait on it misses none.

    If a signal comes just before any other wait begins, its handler runs only once that has ended.
    """
    import socket

    receiver, sender = socket.socketpair()
    with receiver, sender, ExitStack() as undo:
        receiver.setblocking(False)
        sender.setblocking(False)
        if _in_main_thread():
            undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(sender.fileno()))
        yield receiver


def _in_main_thread() -> bool:
    """No other thread may handle signals."""
    return threading.current_thread() is threading.main_thread()


@contextmanager
def undone_on_failure(undo: Callable[[], None]) -> Iterator[None]:
    """If the block fails or a signal stops it, `undo` runs before the error goes on."""
    interrupts = Interrupts()
    with interrupts.caught():
        try:
            yield
        except BaseException:
            interrupts.shield_undo()
            undo()
            raise


class Interrupts:
    """The first signal stops the writes. One more is let pass, and the third stops the undo too.

    A second signal is seldom meant: wrappers pass Ctrl-C on twice, and runners follow SIGINT with SIGTERM.
    SIGHUP never stops an undo: a closed terminal sends it more than once, and nobody is left to finish.
    """

    def __init__(self) -> None:
        self._undoing = False
        self._to_ignore = 0

    @contextmanager
    def caught(self) -> Iterator[None]:
        """Inside, the signals raise `KeyboardInterrupt`."""
        with on_stop_signals(self._handle):
            yield

    def shield_undo(self) -> None:
        """Let the next signal pass."""
        self._undoing, self._to_ignore = True, 1

    def _handle(self, number: int, frame: object) -> None:
        if self._undoing and number not in (signal.SIGINT, signal.SIGTERM):
            return
        if self._to_ignore:
            self._to_ignore -= 1
            return
        self.shield_undo()
        raise KeyboardInterrupt
