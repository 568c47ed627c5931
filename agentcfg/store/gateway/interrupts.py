"""Turning Ctrl-C, and a CI runner's SIGTERM, into an orderly undo."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupts:
    """The first signal stops the writes. One more is let pass, and the third stops the undo too.

    A second signal is seldom meant: wrappers pass Ctrl-C on twice, and runners follow SIGINT with SIGTERM.
    """

    def __init__(self) -> None:
        self._to_ignore = 0

    @contextmanager
    def caught(self) -> Iterator[None]:
        """Inside, both signals raise `KeyboardInterrupt`. Handlers that a host program set stay."""
        usual = (signal.SIG_DFL, signal.default_int_handler)
        in_main_thread = threading.current_thread() is threading.main_thread()
        taken = [number for number in _SIGNALS if in_main_thread and signal.getsignal(number) in usual]
        previous = {number: signal.signal(number, self._handle) for number in taken}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def shield_undo(self) -> None:
        """Let the next signal pass."""
        self._to_ignore = 1

    def _handle(self, number: int, frame: object) -> None:
        if self._to_ignore:
            self._to_ignore -= 1
            return
        self._to_ignore = 1
        raise KeyboardInterrupt
