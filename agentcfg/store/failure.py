"""How a store without transactions reports an apply that stopped part-way."""

from collections.abc import Iterable, Mapping

from agentcfg.diagnostics import Diagnostic
from agentcfg.errors import StoreError
from agentcfg.model.objects import Key
from agentcfg.store.protocol import Stored


class WritesFailedError(StoreError):
    """A write failed or was interrupted. The diagnostics say what was done, undone and left."""

    rule = "apply-failed"

    def __init__(
        self,
        message: str,
        *,
        diagnostics: Iterable[Diagnostic],
        restored: Mapping[Key, Stored],
        left: Mapping[Key, Stored | None],
        unknown: frozenset[Key],
        interrupted: bool,
    ) -> None:
        super().__init__(message, diagnostics=diagnostics)
        self.restored = restored
        """Objects that are again as they began, but for a new `updated_at`. That move is no drift."""
        self.left = left
        """Objects that stay as this apply wrote them. None is a deletion."""
        self.unknown = unknown
        """Objects that may hold what this apply sent, now or later."""
        self.interrupted = interrupted
