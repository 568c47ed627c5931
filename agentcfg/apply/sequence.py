"""The steps of every apply: check the plan, show it, confirm it, get it approved, and carry it out."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial

from agentcfg.apply.run import Applied, carry_out, check_appliable
from agentcfg.apply.switching import Switching
from agentcfg.approval.answers import use_approval
from agentcfg.approval.opening import standing_request, void_request_notice
from agentcfg.approval.registry import Registry
from agentcfg.approval.request import StoredRequest, Wording
from agentcfg.approval.waiting import seek_approval
from agentcfg.ledger.provenance import lock_holder
from agentcfg.ledger.records import Cause
from agentcfg.ledger.state import read_state_for
from agentcfg.ledger.target import Target
from agentcfg.plan.gates import check_emergency
from agentcfg.plan.model import Plan
from agentcfg.plan.older_commit import refuse_older_commit
from agentcfg.plan.planner import make_plan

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
    cause: Cause = field(default_factory=Cause)
    """What the history is to say of it."""
    refuse_older_commit: bool = False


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


def apply(
    plan: Plan, target: Target, options: ApplyOptions, callbacks: Callbacks
) -> Applied | AwaitingApproval:
    """Take the plan through every step. A refusal or a failure is raised."""
    switch = plan.basis.switch
    if not switch or switch.on:  # nothing stands in the way of `disable`
        check_appliable(plan, target)
    if options.cause.emergency:
        check_emergency(plan.approval)
        notice = "This is an emergency: no approval is asked for, and the history will say so."
        plan = replace(plan, needs_approval=False, notices=(*plan.notices, notice))
    registry = Registry(target.ledger)
    with ExitStack() as lock:
        if options.replan and plan.has_changes and not plan.needs_approval:
            holder = lock_holder(options.actor)
            lock.enter_context(target.ledger.lock(holder, options.lock_timeout, callbacks.waiting_for_lock))
            plan = _made_again(plan, target)
        if options.refuse_older_commit:
            refuse_older_commit(plan)
        if plan.needs_approval:
            lock.close()  # an answer may take hours
            if void := void_request_notice(registry, plan):
                plan = replace(plan, notices=(*plan.notices, void))
        earlier = standing_request(registry, plan) if plan.needs_approval else None
        callbacks.show(
            replace(plan, needs_approval=False) if earlier and earlier.state == "approved" else plan
        )
        if plan.needs_approval:
            request = _request_approval(plan, earlier, registry, options, callbacks)
            if request.result.status == "pending":
                return AwaitingApproval(plan, request)
        elif plan.has_changes:
            callbacks.confirm_apply()
        with callbacks.writing(0 if target.store.transactional else len(plan.writes)) as advance:
            if switch:
                run = Switching(plan, switch, target, partial(use_approval, registry), advance)
                return run.carry_out(
                    options.actor, options.cause, options.lock_timeout, callbacks.waiting_for_lock
                )
            return carry_out(
                plan,
                target,
                actor=options.actor,
                cause=options.cause,
                lock_timeout=options.lock_timeout,
                approve=partial(use_approval, registry),
                on_write=lambda write: advance(),
                on_wait=callbacks.waiting_for_lock,
            )


def _made_again(plan: Plan, target: Target) -> Plan:
    """The plan for what the store holds now: another apply may have ended since it was read.

    The first reading takes no lock, so that an apply without changes neither waits nor creates anything.
    `carry_out` reads once more, since showing the plan can take long and the lock stops only other applies.
    """
    basis, state = plan.basis, read_state_for(target, plan.basis.desired)
    return plan if state == basis.state else make_plan(basis.desired, target.store, state, basis.options)


def _request_approval(
    plan: Plan, earlier: StoredRequest | None, registry: Registry, options: ApplyOptions, callbacks: Callbacks
) -> StoredRequest:
    """The plan's request, pending or approved. No question follows a wait: the user may have left."""
    if not (earlier and earlier.state == "approved"):
        callbacks.confirm_request()
    elif options.wait:
        callbacks.confirm_apply()
    wording = callbacks.wording(plan, options.actor)
    with callbacks.requesting(plan, earlier) as announce:
        request = seek_approval(
            registry, plan, options.actor, wording, wait=options.wait, on_pending=announce
        )
    if request.result.status != "pending" and not options.wait:
        callbacks.confirm_apply()
    return request
