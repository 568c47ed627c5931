"""The exceptions that a caller can catch."""

from collections.abc import Iterable, Sequence
from typing import Self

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

    @classmethod
    def of(cls, problems: Sequence[Diagnostic]) -> Self:
        """The error for these diagnostics, with the message and the rule of the first."""
        return cls(problems[0].message, rule=problems[0].rule, diagnostics=problems)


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


class StalePlanError(RefusedError):
    """The plan no longer fits the sources or the store. Plan again."""

    rule = "stale-plan"


class ApprovalRequiredError(RefusedError):
    """The plan needs an approval that it does not have."""

    rule = "approval-required"


class LockedError(RefusedError):
    """Another apply holds the store's lock."""

    rule = "locked"


class InvalidAgentError(AgentcfgError):
    """An agent given to the Manager, or found in its store, breaks a rule."""

    rule = "invalid-agent"


class AgentNotFoundError(AgentcfgError, LookupError):
    """The store has no agent with this id."""

    rule = "agent-not-found"


class ConflictError(RefusedError):
    """The change would break a rule across agents, such as one owner for each route."""

    rule = "conflict"


class AgentExistsError(ConflictError):
    """The store already has an agent with this id."""

    rule = "agent-exists"


class AgentInUseError(ConflictError):
    """An agent route leads to the agent, so it can't be deleted."""

    rule = "agent-in-use"


def as_failure(error: Exception) -> AgentcfgError:
    """An expected failure as it is, and a bug by its type alone, since its text may hold a secret."""
    if isinstance(error, AgentcfgError):
        return error
    hint = "run it again with AGENTCFG_DEBUG=1 for a traceback, and check that for secrets before sharing it"
    return AgentcfgError(f"agentcfg itself failed: {type(error).__name__}", hint=hint, rule="internal-error")


def install_hint(extra: str) -> str:
    """How to install one of agentcfg's optional parts."""
    return f"install agentcfg[{extra}], the `{extra}` extra: in a clone, `pip install '.[{extra}]'`"


def missing_extra(extra: str, message: str) -> AgentcfgError:
    """The error for a command that needs an optional part which is not installed."""
    return AgentcfgError(message, hint=install_hint(extra), rule="missing-extra")


def system_failure(error: OSError) -> AgentcfgError:
    """The error for something that the system refused, with the file's name if there is one."""
    subject = f"{error.filename}: " if error.filename else ""
    return AgentcfgError(f"{subject}{error.strerror or error}", rule="system-error")


def interruption(interrupt: KeyboardInterrupt, hint: str | None = None) -> AgentcfgError:
    """The error for Ctrl-C. The exception's notes say what was written by then."""
    message = "; ".join(["interrupted", *getattr(interrupt, "__notes__", ())])
    return AgentcfgError(message, hint=hint, rule="interrupted")
