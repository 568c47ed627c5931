"""The exceptions that a caller can catch."""

from collections.abc import Iterable

from agentcfg.diagnostics import Diagnostic


class AgentcfgError(Exception):
    """Any expected failure. Its diagnostics say what happened, and never hold a secret."""

    rule = "failed"

    def __init__(
        self,
        message: str,
        *,
        hint: str | None = None,
        rule: str | None = None,
        diagnostics: Iterable[Diagnostic] = (),
    ) -> None:
        super().__init__(message)
        self.rule = rule or self.rule
        self.hint = hint
        self.diagnostics = tuple(diagnostics) or (Diagnostic(self.rule, "error", message, hint),)


class UsageError(AgentcfgError):
    """The arguments do not fit together, or do not fit the project."""

    rule = "usage"


class InvalidSourcesError(AgentcfgError):
    """The sources or the project file have errors."""

    rule = "invalid-sources"


class StoreError(AgentcfgError):
    """A store or ledger could not be opened, read or written."""

    rule = "store-failure"


class RefusedError(AgentcfgError):
    """A guard or a gate said no. Nothing was written."""

    rule = "refused"
