"""One round of sync: fetch, compile, plan and apply."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from agentcfg.apply.run import Applied
from agentcfg.apply.sequence import UNDOING_RISKS, ApplyOptions, Callbacks, OnPending, apply
from agentcfg.approval.answers import refusal
from agentcfg.approval.registry import Registry
from agentcfg.approval.request import StoredRequest, Wording
from agentcfg.compose.project import Options
from agentcfg.diagnostics import Diagnostic
from agentcfg.errors import (
    AgentcfgError,
    ApprovalRequiredError,
    InvalidSourcesError,
    RefusedError,
    interruption,
    system_failure,
)
from agentcfg.ledger.ledger import Ledger
from agentcfg.model.project import PROJECT_FILE
from agentcfg.outputs.plan import Status
from agentcfg.plan.model import Plan, PlanOptions
from agentcfg.plan.sources import SourcesRequest
from agentcfg.store.sql.sqlite import SqliteDatabase
from agentcfg.sync.checkout import Checkout, GitError, RemoteError
from agentcfg.text import quote


@dataclass
class Round:
    """How far a round came, and how it ended."""

    status: Status = "failed"
    commit: str | None = None
    plan: Plan | None = None
    approved_by: str | None = None
    error: AgentcfgError | None = None
    warning: Diagnostic | None = None

    @property
    def drift(self) -> int:
        """How many of the plan's objects were changed in the store."""
        return sum(change.drift for change in self.plan.changes) if self.plan else 0


class _StillPendingError(Exception):
    """Ends an apply whose request is open already, before that is written again."""


@dataclass(frozen=True)
class _Unattended(Callbacks):
    ledger: Ledger
    round: Round

    def show(self, plan: Plan) -> None:
        self.round.plan = plan

    def requesting(self, plan: Plan, earlier: StoredRequest | None) -> AbstractContextManager[OnPending]:
        if earlier:
            _refuse_asking_again(earlier, Registry(self.ledger))
            if earlier.state == "pending":
                raise _StillPendingError
        return super().requesting(plan, earlier)


@dataclass(frozen=True)
class Sync:
    """What every round does."""

    checkout: Checkout
    path: Path
    """The project's folder or file in the repository."""
    options: Options
    flags: PlanOptions
    how: ApplyOptions
    wording: Callable[[Plan, str], Wording]

    def run(self) -> Round:
        """Run a round. A failure is in the result, and is not raised."""
        done = Round()
        try:
            with self.checkout.locked():
                done.status = self._apply(self._sources(done), done)
        except _StillPendingError:
            done.status = "waiting"
        except AgentcfgError as error:
            held = isinstance(error, ApprovalRequiredError) or error.rule in UNDOING_RISKS
            done.status, done.error = "held" if held else "failed", error
        except OSError as error:
            done.error = system_failure(error)
        except KeyboardInterrupt as interrupt:
            done.error = interruption(interrupt)
        return done

    def _sources(self, done: Round) -> SourcesRequest:
        """The newest commit, compiled. A damaged checkout is fetched anew, once."""
        try:
            return self._compile(done)
        except GitError as error:
            if isinstance(error, RemoteError) or not self.checkout.is_damaged():
                raise
            message = "sync's checkout was damaged, so it was deleted and fetched anew"
            done.warning = Diagnostic(error.rule, "warning", message, str(error))
        self.checkout.clear()
        return self._compile(done)

    def _compile(self, done: Round) -> SourcesRequest:
        done.commit = self.checkout.update()
        return SourcesRequest.compiled(self._options(), self.flags, repairs_drift=True)

    def _apply(self, request: SourcesRequest, done: Round) -> Status:
        with request.open() as target:
            _refuse_ledger_in(self.checkout.folder, target.ledger)
            done.plan = request.make_plan(target)
            result = apply(done.plan, target, self.how, _Unattended(self.wording, target.ledger, done))
        if not isinstance(result, Applied):
            return "waiting"
        done.approved_by = result.approved_by
        if held := result.plan.held_back:
            raise AgentcfgError.of(held)
        return "applied" if result.plan.has_changes else "unchanged"

    def _options(self) -> Options:
        top, files = self.checkout.folder, self.checkout
        file = top / self.path / PROJECT_FILE if files.is_folder(top / self.path) else top / self.path
        if not ((real := Path(files.real(file))).is_file() and real.is_relative_to(top)):
            raise InvalidSourcesError(
                f"this commit has no project file at {quote(str(self.path), 200)}",
                hint=f"--path names the folder in the repository that holds {PROJECT_FILE}",
                rule="no-sources",
            )
        # A process that lives long, and may have the thread that serves metrics, does not fork.
        host = replace(self.options.host, files=files, cwd=top, may_fork=False)
        return replace(self.options, project=file, host=host)


def _refuse_ledger_in(checkout: Path, ledger: Ledger) -> None:
    """Raise if the ledger is a file in the checkout, where no other command would find it."""
    database = ledger.database
    if isinstance(database, SqliteDatabase) and database.path.is_relative_to(checkout):
        raise RefusedError(
            "the store or its ledger would be a file in sync's own checkout, which does not last",
            hint="give a URL or an absolute path: as `store` and `ledger`, or with --store and --ledger",
            rule="ledger-required",
        )


def _refuse_asking_again(earlier: StoredRequest, registry: Registry) -> None:
    """Raise if the plan's request ended without an approval.

    One that another plan's request displaced is asked again, once that is no longer open.
    """
    if earlier.is_open or earlier.state == "used":
        return
    request = earlier.request
    if earlier.result.ending != "superseded" or any(
        entry.is_open and entry.request.requester != request.requester
        for entry in registry.of_environment(request.project, request.environment)
    ):
        raise refusal(earlier)
