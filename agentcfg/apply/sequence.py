"""The steps of every apply: check the plan, show it, confirm it, get it approved, and carry it out."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace

from agentcfg.apply.run import Applied, Run, check_appliable, is_disable
from agentcfg.approval.answers import seek_approval
from agentcfg.approval.opening import standing_request, void_request_notice
from agentcfg.approval.registry import Registry
from agentcfg.approval.request import StoredRequest, Wording
from agentcfg.errors import AgentcfgError, RefusedError
from agentcfg.ledger.provenance import lock_holder
from agentcfg.ledger.target import Target, open_target
from agentcfg.plan.model import Plan, Request
from agentcfg.plan.switching import SwitchRequest

LOCK_TIMEOUT = 60.0
DISABLE_LOCK_TIMEOUT = 5.0

UNDOING_RISKS = {
    "older-commit": ("allow_older_commit", "apply the newest commit, or merge it into this one"),
    "undoes-rollback": ("allow_undo_rollback", "revert or correct that edit in the sources"),
    "drift-overwritten": ("allow_overwrite_drift", "copy what `agentcfg get` shows into the sources"),
}
"""The risks that undo someone's fix, each with the option that allows it and the other way on."""

OnPending = Callable[[StoredRequest], None]


@dataclass(frozen=True)
class ApplyOptions:
    """Who applies, and what they wait for."""

    actor: str
    wait: bool
    """Whether to wait for the answer to an approval request."""
    lock_timeout: float
    replan: bool = False
    """Nobody has seen the plan or will confirm it, so it may be made again once the lock is taken."""
    asks: bool = False
    """A person at a terminal is asked to confirm the plan."""


@dataclass(frozen=True)
class Callbacks:
    """How an apply shows things and asks. As it stands it does neither; a subclass declines by raising."""

    wording: Callable[[Plan, str], Wording]
    """Gives what approvers are asked, from the plan and the requester."""

    def show(self, plan: Plan) -> None:
        """Show the plan that the later steps are about."""

    def confirm_request(self) -> None:
        """Ask whether to request approval."""

    def confirm_apply(self) -> None:
        """Ask whether to apply."""

    def waiting_for_lock(self, holder: str) -> None:
        """Say that another apply is at work."""

    def requesting(self, plan: Plan, earlier: StoredRequest | None) -> AbstractContextManager[OnPending]:
        """A context for seeking approval. Its value is called if the request is pending."""
        return nullcontext(lambda request: None)

    def writing(self, steps: int) -> AbstractContextManager[Callable[[], None]]:
        """A context for the writes. Its value is called for each. `steps` is 0 if they land together."""
        return nullcontext(lambda: None)


@dataclass(frozen=True)
class AwaitingApproval:
    """A plan that was not carried out, because its request has no answer yet."""

    plan: Plan
    request: StoredRequest


def carry_out(request: Request, options: ApplyOptions, callbacks: Callbacks) -> Applied | AwaitingApproval:
    """Open the request's store, make its plan, and take that through every step."""
    with ExitStack() as opened:
        try:
            target = opened.enter_context(request.open())
        except AgentcfgError as error:
            if not (isinstance(request, SwitchRequest) and is_disable(request)):
                raise
            # If this opens, the fault was in `ledger`. The default one that stands in is never used.
            settings = request.environment.settings.model_copy(update={"ledger": ""})
            target = opened.enter_context(open_target(replace(request.environment, settings=settings)))
            request = replace(request, ledger_down=str(error))
        return apply(request.make_plan(target), target, options, callbacks)


def apply(
    plan: Plan, target: Target, options: ApplyOptions, callbacks: Callbacks
) -> Applied | AwaitingApproval:
    """Take the plan through every step. A refusal or a failure is raised."""
    check_appliable(plan, target)
    registry = Registry(target.ledger)
    with ExitStack() as lock:
        if options.replan and not target.has_moved and _waits_for_others(plan):
            lock.enter_context(_lock(target, options, callbacks))
            plan = _made_again(plan, target)
        if plan.basis.cause.emergency:
            notice = "This is an emergency: no approval is asked for, and the history will say so."
            plan = replace(plan, needs_approval=False, notices=(*plan.notices, notice))
        if plan.needs_approval:
            lock.close()  # an answer may take hours
            if void := void_request_notice(registry, plan):
                plan = replace(plan, notices=(*plan.notices, void))
        earlier = standing_request(registry, plan) if plan.needs_approval else None
        callbacks.show(
            replace(plan, needs_approval=False) if earlier and earlier.state == "approved" else plan
        )
        if plan.needs_approval:
            request = _request_approval(plan, earlier, target, options, callbacks)
            if request.result.status == "pending":
                return AwaitingApproval(plan, request)
        elif plan.has_changes:
            if not options.asks and plan.basis.cause.command == "apply":
                _refuse_undoing(plan)
            callbacks.confirm_apply()
        _carry_rows_over(plan, target, options, callbacks)
        with callbacks.writing(len(plan.writes) if target.store.gateway else 0) as advance:
            run = Run(plan, target, options.actor, options.lock_timeout, advance, callbacks.waiting_for_lock)
            return run.carry_out()


def _lock(target: Target, options: ApplyOptions, callbacks: Callbacks) -> AbstractContextManager[None]:
    return target.ledger.lock(lock_holder(options.actor), options.lock_timeout, callbacks.waiting_for_lock)


def _waits_for_others(plan: Plan) -> bool:
    """Whether to take the lock before the plan is shown.

    An apply without changes neither waits nor creates anything, unless another is under way. A rollback
    always waits, since a database does not show an apply that is under way.
    """
    basis = plan.basis
    if is_disable(basis.request):
        return False
    return bool(
        basis.cause.command == "rollback"
        or basis.state.open
        or (plan.has_changes and not plan.needs_approval)
    )


def _made_again(plan: Plan, target: Target) -> Plan:
    """The plan for what the store holds now: another apply may have ended since it was read.

    The run reads once more, since showing the plan can take long and the lock stops only other applies.
    """
    request = plan.basis.request
    if (state := request.read(target)) != plan.basis.state:
        check_appliable(plan := request.plan(target, state), target)
    return plan


def _carry_rows_over(plan: Plan, target: Target, options: ApplyOptions, callbacks: Callbacks) -> None:
    """For `--store-moved`, just before the first write to the ledger."""
    if target.has_moved and plan.basis.request.options.store_moved:
        with _lock(target, options, callbacks):
            target.ledger.move_to(target.store.identity)


def _refuse_undoing(plan: Plan) -> None:
    """Raise if a plan that nobody confirms or approves undoes someone's fix, and no flag allows that."""
    for risk in (risk for risk in plan.risks if risk.rule in UNDOING_RISKS):
        option, remedy = UNDOING_RISKS[risk.rule]
        if not getattr(plan.basis.request.options, option):
            hint = f"nothing was changed; {remedy}; if this is meant, pass --{option.replace('_', '-')}"
            raise RefusedError(risk.message, hint=hint, rule=risk.rule)


def _request_approval(
    plan: Plan, earlier: StoredRequest | None, target: Target, options: ApplyOptions, callbacks: Callbacks
) -> StoredRequest:
    """The plan's request, pending or approved. No question follows a wait: the user may have left."""
    if not (earlier and earlier.state == "approved"):
        callbacks.confirm_request()
    elif options.wait:
        callbacks.confirm_apply()
    _carry_rows_over(plan, target, options, callbacks)
    registry, wording = Registry(target.ledger), callbacks.wording(plan, options.actor)
    with callbacks.requesting(plan, earlier) as announce:
        request = seek_approval(
            registry, plan, options.actor, wording, wait=options.wait, on_pending=announce
        )
    if request.result.status != "pending" and not options.wait:
        callbacks.confirm_apply()
    return request
