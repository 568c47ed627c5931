"""Carrying out a plan, whichever request made it: lock, read, plan again, compare, write and record."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from agentcfg.apply.journal import Journal, needs_recording, note_commit
from agentcfg.apply.single_writes import at_risk_from_others, rotate, switch
from agentcfg.approval.answers import use_approval
from agentcfg.approval.registry import Registry
from agentcfg.data.trees import Wire
from agentcfg.errors import LockedError, StalePlanError, StoreError, UsageError
from agentcfg.ledger.provenance import lock_holder
from agentcfg.ledger.records import HistoryEntry
from agentcfg.ledger.target import Target
from agentcfg.model.kinds import Key
from agentcfg.model.switching import is_off, switched_off
from agentcfg.plan.gates import check_emergency
from agentcfg.plan.model import HeldBack, Plan, Request
from agentcfg.plan.rotation import RotateRequest
from agentcfg.plan.saved import refuse_moved
from agentcfg.plan.sources import SourcesRequest
from agentcfg.plan.switching import SwitchRequest, ledger_notice
from agentcfg.store.protocol import ChangedError, Stored, WritesFailedError
from agentcfg.store.stale_agents import StaleAgents


@dataclass(frozen=True)
class Applied:
    """A plan that was carried out."""

    plan: Plan
    entry: HistoryEntry | None = None
    """What it set out to record, or None if there was nothing."""

    @property
    def approved_by(self) -> str | None:
        """Who approved the plan, if it needed that."""
        return self.entry.approved_by if self.entry else None


def is_disable(request: Request) -> bool:
    """Whether nothing may stand in the request's way: no gate, no lock, and no gateway's ledger."""
    return isinstance(request, SwitchRequest) and not request.on


def check_appliable(plan: Plan, target: Target) -> None:
    """Raise what would stop the apply in any case, before anyone is asked to agree to it."""
    basis = plan.basis
    if isinstance(basis.request, SourcesRequest) and not basis.request.desired.secrets_read:
        raise UsageError(
            "a plan made without secrets can't be applied", hint="plan again, with the secrets set"
        )
    if target.store.identity != plan.store:
        raise StalePlanError(f"the plan is for {plan.store}, not {target.store.identity}", hint="plan again")
    if basis.cause.emergency:
        check_emergency(basis.approval)


@dataclass
class Run:
    """One attempt to carry out a plan that has passed `check_appliable`."""

    plan: Plan
    target: Target
    actor: str
    lock_timeout: float
    on_write: Callable[[], None] = lambda: None
    on_wait: Callable[[str], None] = lambda holder: None

    def __post_init__(self) -> None:
        self._request = self.plan.basis.request
        self._notices: list[str] = []

    @property
    def _has_ledger(self) -> bool:
        return not (isinstance(self._request, SwitchRequest) and self._request.ledger_down)

    def carry_out(self) -> Applied:
        """Carry out the plan, or raise. What could not be done is in the result's `held_back`."""
        store, ledger = self.target.store, self.target.ledger
        if not (self.plan.has_changes or (self._has_ledger and needs_recording(self.plan, ledger))):
            note_commit(self.plan, ledger, self.actor)
            return Applied(self.plan)
        with ExitStack() as held:
            locked = self._lock(held)
            with ExitStack() as transaction:
                self._begin(transaction, locked=locked)
                journal = self._start(locked=locked)
                stale = self._stale_agents()
                failed = self._write(journal, stale)
            note_commit(self.plan, ledger, self.actor)
        unsure = [] if locked else at_risk_from_others(self.plan, store)
        unrefreshed = [HeldBack.of(each.key, each.rule, str(each), each.hint) for each in stale.errors]
        done = replace(
            self.plan,
            changes=tuple(change for change in self.plan.changes if change.key not in failed),
            held_back=(*self.plan.held_back, *failed.values(), *unrefreshed, *unsure),
            refreshes=tuple(each for each in self.plan.refreshes if each.key not in stale.now),
            notices=(*self.plan.notices, *self._notices),
        )
        return Applied(done, journal.entry)

    def _lock(self, held: ExitStack) -> bool:
        """Take the lock. `disable` goes on without it."""
        with self._unless_ledger_fails():
            try:
                if self._has_ledger:
                    lock = self.target.ledger.lock(lock_holder(self.actor), self.lock_timeout, self.on_wait)
                    held.enter_context(lock)
                    return True
            except LockedError as error:
                if not is_disable(self._request):
                    raise
                self._notices.append(f"This was done without the lock, since {error}.")
        return False

    def _begin(self, transaction: ExitStack, *, locked: bool) -> None:
        """Begin a database's transaction. Without the lock, another's that has stalled may be in the way."""
        store, ledger = self.target.store, self.target.ledger
        if not (locked or self._has_ledger):
            return
        if not locked:
            ledger.database.end_stalled_write()
        try:
            transaction.enter_context(store.transaction())
        except StoreError as error:
            if locked:
                raise
            holder = ledger.database.lock_holder(ledger.key)
            hint = (
                f"if it has stalled, end the process of {holder}, which rolls its apply back, and try again"
            )
            raise StoreError(str(error), hint=hint) from None
        if not store.gateway:
            transaction.enter_context(_nothing_changed_if_interrupted())

    @contextmanager
    def _unless_ledger_fails(self) -> Iterator[None]:
        """Let `disable` go on if a gateway's ledger fails."""
        try:
            yield
        except StoreError as error:
            if not (is_disable(self._request) and self.target.store.gateway):
                raise
            assert isinstance(self._request, SwitchRequest)
            self._request = replace(self._request, ledger_down=str(error))
            self._notices.append(ledger_notice(str(error)))

    def _start(self, *, locked: bool) -> Journal:
        """Plan again, and record the start. A `disable` may come in between, and then both are repeated."""
        while True:
            self._plan_again()
            journal = Journal(self.plan, self.target, self.actor, locked=locked)
            if not self._has_ledger:
                return journal
            with self._unless_ledger_fails(), _nothing_changed_if_interrupted(), journal.transaction():
                if journal.is_current():
                    journal.start(self._approver())
                    return journal

    def _plan_again(self) -> None:
        """`disable` takes the objects as they are by now. Any other plan must still be the one shown."""
        shown, request = self.plan, self._request
        if (state := request.read(self.target)) == shown.basis.state:
            return
        if is_disable(request):
            self.plan = request.plan(self.target, state)
            return
        versions = {change.key: shown.basis.state.content_version(change.key) for change in shown.changes}
        refuse_moved(versions, state)
        fresh = request.plan(self.target, state, only=versions)
        if _substance(fresh) != _substance(shown):
            message = "the plan is stale: the store, its gates or its ownership changed since it was made"
            raise StalePlanError(message, hint="plan again")
        check_appliable(fresh, self.target)
        self.plan = fresh

    def _approver(self) -> str | None:
        """Inside the ledger's transaction: use up the plan's approval and say who gave it, or raise."""
        if not self.plan.needs_approval or self.plan.basis.cause.emergency:
            return None
        return use_approval(Registry(self.target.ledger), self.plan)

    def _stale_agents(self) -> StaleAgents:
        """A switch refreshes once, after its writes. Any other plan has the store follow each write."""
        basis = self.plan.basis
        if isinstance(self._request, SwitchRequest):
            return StaleAgents({}, (each.key for each in self.plan.refreshes))
        return StaleAgents(basis.state.existing.wires, basis.refreshes.stale_at_start)

    def _write(self, journal: Journal, stale: StaleAgents) -> dict[Key, HeldBack]:
        """Write, record the end, and return the objects that were not written while others were."""
        failed: dict[Key, HeldBack] = {}
        try:
            if isinstance(self._request, SwitchRequest):
                live, failed = switch(self.plan, self._request, self.target.store, self.on_write)
                if gateway := self.target.store.gateway:
                    gateway.refresh(stale)
            elif isinstance(self._request, RotateRequest):
                live = rotate(self.plan, self.target.store, self.on_write)
            else:
                live = self._write_all_or_none(journal, stale)
        finally:
            if self._has_ledger and self.target.store.gateway:
                with suppress(StoreError):
                    self._switch_off_again(journal)
        try:
            with self._unless_ledger_fails():
                if self._has_ledger:
                    journal.end(live, failed.keys(), stale)
        except StoreError as error:
            if not (self.target.store.gateway and self.plan.writes):
                raise
            raise StoreError(
                f"every change was written, but the ledger does not say so yet: {error}",
                hint="run the same command again once the ledger works",
            ) from None
        return failed

    def _write_all_or_none(self, journal: Journal, stale: StaleAgents) -> Mapping[Key, Stored]:
        basis, guard = self.plan.basis, partial(self._guard, journal)
        if not (basis.writes or self.plan.refreshes):
            return {}
        try:
            return self.target.store.write(
                basis.writes, basis.state.existing, lambda _: self.on_write(), guard=guard, stale=stale
            )
        except WritesFailedError as failure:
            with suppress(StoreError):  # the entry then stays open, and the store's failure matters more
                journal.fail(failure, stale)
            raise

    def _guard(self, journal: Journal, key: Key, wire: Wire | None) -> None:
        """Before each write to a gateway: the lock must be held, and no `disable` be overruled."""
        self.target.ledger.check_lock()
        if wire and not is_off(wire) and key in journal.disabled_meanwhile():
            message = "`agentcfg disable` has switched it off meanwhile"
            raise ChangedError(message, hint="run the same command again, which keeps it off")

    def _switch_off_again(self, journal: Journal) -> None:
        """A write that was on its way may have landed after that of a `disable`."""
        if keys := journal.disabled_meanwhile():
            stored = self.target.store.read(frozenset(key.kind for key in keys)).objects
            for key in (key for key in keys if key in stored and not is_off(stored[key].wire)):
                self.target.store.switch(stored[key], partial(switched_off, key.kind))


def _substance(plan: Plan) -> object:
    """What whoever saw the plan has agreed to."""
    return plan.id, plan.risks, plan.basis.writes, plan.basis.cause


@contextmanager
def _nothing_changed_if_interrupted() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as interrupt:
        interrupt.__notes__ = ["nothing was changed"]
        raise
