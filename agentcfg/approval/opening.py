"""Opening an approval request: reusing the plan's earlier request, and ending those of other plans."""

import secrets
from collections import Counter
from dataclasses import replace

from agentcfg.approval.approvers import approval_fault
from agentcfg.approval.registry import Registry
from agentcfg.approval.request import Counts, Rejection, Request, Result, StoredRequest, Wording
from agentcfg.ledger.provenance import known_names
from agentcfg.plan.gates import stricter, without_store_policies
from agentcfg.plan.model import Plan


def standing_request(registry: Registry, plan: Plan) -> StoredRequest | None:
    """The plan's newest request, as it stands under today's gate and risks. Nothing is written."""
    if not (entry := registry.latest(plan.id)):
        return None
    timeout = min(_timeout(plan), entry.request.timeout)
    entry = replace(entry, expires_at=min(entry.expires_at, entry.created_at + timeout))
    if entry.is_open and entry.request.outdated:
        return entry.ended(Result.superseded(", as an older agentcfg made it"))
    if entry.state == "approved" and (fault := approval_fault(registry, entry, plan)):
        return entry.ended(Result("error", note=fault))
    if entry.is_open and (rule := _unshown_risk(entry.request, plan)):
        return entry.ended(Result.superseded(f", as it did not show a risk of `{rule}`"))
    if entry.state == "pending" and entry.request.signers != _signers(plan):
        return entry.ended(Result.superseded(", as the signers changed"))
    return entry


def _unshown_risk(request: Request, plan: Plan) -> str | None:
    """The rule of a risk that the plan has, and that the request did not show."""
    unshown = Counter(_risks(plan)) - Counter(request.risks)
    return next((rule for rule, _ in unshown), None)


def _risks(plan: Plan) -> tuple[tuple[str, str], ...]:
    return tuple((risk.rule, risk.identity) for risk in plan.risks)


def void_request_notice(registry: Registry, plan: Plan) -> str | None:
    """A notice if the environment's newest request looks open, and yet can't count for any plan."""
    entry = next(iter(registry.of_environment(plan.project, plan.environment)), None)
    if not (entry and entry.is_open):
        return None
    void = f"the request for plan {entry.request.plan_id} does not count"
    if entry.request.outdated:
        return f"agentcfg was upgraded, so {void}: plan again, and have the new request approved."
    return f"The store's identity changed, so {void}." if entry.request.store != plan.store else None


def open_request(registry: Registry, plan: Plan, requester: str, wording: Wording) -> StoredRequest:
    """The plan's pending or approved request, or else a new one. The ledger records the plan's gates."""
    root = plan.basis.request.environment.root
    names = [requester, *(known_names(root) if _signers(plan) is not None else ())]
    with registry.transaction():
        entry = standing_request(registry, plan)
        remembered = registry.ledger.gates()
        if (held := stricter(remembered, without_store_policies(plan.basis.gates))) != remembered:
            registry.ledger.save_gates(held)
        if entry:
            entry = registry.save(entry.also_asked_by(names) if entry.state == "pending" else entry)
            if entry.is_open:
                return entry
            expire(registry, entry)
        request = _new_request(registry, plan, requester, wording)
        _end_superseded(registry, plan, request)
        return registry.save(registry.add(request).also_asked_by(names))


def _new_request(registry: Registry, plan: Plan, requester: str, wording: Wording) -> Request:
    rejections = tuple(
        Rejection(entry.result.by or "", entry.resolved_at or entry.created_at, entry.result.note)
        for entry in registry.of_plan(plan.id)
        if entry.state == "rejected"
    )
    commit, dirty = plan.basis.request.commit()
    return Request(
        f"{plan.id[:12]}-{secrets.token_hex(6)}",  # short: Telegram has only 64 bytes for a button's data
        plan.id,
        plan.project,
        plan.environment,
        requester,
        wording,
        _timeout(plan),
        command=plan.basis.cause.command,
        store=plan.store,
        commit=commit.id if commit else None,
        dirty=dirty,
        counts=Counts(plan.count("create"), plan.count("update"), plan.count("delete"), len(plan.risks)),
        risks=_risks(plan),
        objects=tuple(str(change.key) for change in plan.changes),
        signers=_signers(plan),
        rejections=rejections,
    )


def _end_superseded(registry: Registry, plan: Plan, request: Request) -> None:
    """End the environment's open requests of the same command, so that `sync` never cancels a rollback.

    A plan of a part ends only those that share an object with it.
    """
    for entry in registry.of_environment(plan.project, plan.environment):
        overlaps = plan.basis.request.is_whole or set(entry.request.objects) & set(request.objects)
        if entry.is_open and entry.request.command == request.command and overlaps:
            registry.save(entry.ended(Result.superseded(f" by that for plan {plan.id}")))


def _timeout(plan: Plan) -> float:
    return plan.approval.timeout / 10**9 if plan.approval else 0


def _signers(plan: Plan) -> tuple[str, ...] | None:
    return plan.approval.allowed if plan.approval and plan.approval.signers else None


def expire(registry: Registry, entry: StoredRequest) -> None:
    """Record the request as timed out, unless it has an answer."""
    registry.resolve(entry.request.correlation_id, Result.timed_out())
