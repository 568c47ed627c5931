"""Approval requests: what approvers are asked, and the ledger's requests as text and as JSON."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from agentcfg.approval.request import Counts, StoredRequest, Wording
from agentcfg.data.scalars import timestamp
from agentcfg.outputs.plan import ApprovalsOutput, RequestOutput
from agentcfg.plan.model import Plan
from agentcfg.render.lines import Line, Span, clip, narrow_table, paint, utc_text
from agentcfg.render.plan.risks import risk_lines
from agentcfg.render.plan.text import plan_text
from agentcfg.text import plural, printable, quote

_STYLES = {"pending": "yellow", "approved": "green", "rejected": "red", "failed": "red"}
_ROOM_FOR_RISKS = 1000
"""In characters. A chat message is short, and must have room left to say what it leaves out."""


def request_wording(plan: Plan, requester: str) -> Wording:
    """The question, summary and plan text that approvers are shown."""
    what = plural(len(plan.changes), "change") if plan.changes else "looser gates"
    where = f"environment {quote(plan.environment)} of {quote(plan.project)}"
    question = f"Apply {what} to {where}? Asked by {quote(requester)}."
    return Wording(
        printable(question), "\n".join(map(printable, _context(plan))), "\n".join(map(paint, plan_text(plan)))
    )


def _context(plan: Plan) -> Iterator[str]:
    risks, _ = risk_lines(plan)
    lines = [f"! {clip(risk.text, _ROOM_FOR_RISKS // 3)}" for risk in risks]
    lines += [f"{item.action} {item.key}" for item in plan.changes]
    room = _ROOM_FOR_RISKS
    for shown, line in enumerate(lines):
        if (room := room - len(printable(line)) - 1) < 0:
            left_out = sum(risk.total for risk in risks[shown:])
            yield f"... and {plural(len(lines) - shown, 'more line')}, with {plural(left_out, 'risk')}"
            break
        yield line
    yield f"Store: {quote(plan.store, 150)}"
    yield f"Whole plan: agentcfg approvals show {plan.id[:12]}"


def pending_text(entry: StoredRequest, options: Sequence[str]) -> Iterator[Line]:
    """What a requester is told. `options` are those that lead an approver to the same ledger."""
    request = entry.request
    yield ""
    yield [("Waiting for approval", "bold yellow"), f" until {_readable(entry.expires_at)} UTC."]
    signed = request.signers is not None
    if request.signers == ():
        yield "Nobody can sign it, since it replaces every signer. Apply that change on its own first."
        return
    yield f"{'A signer' if signed else 'Someone'} other than {quote(request.requester)} can answer with:"
    for verb, flags in (("show", []), ("approve", ["--key", "FILE"] if signed else [])):
        yield "  " + shlex.join(["agentcfg", "approvals", verb, request.plan_id, *options, *flags])


def requests_table(entries: Sequence[StoredRequest], *, numbered: bool = False) -> Iterator[Line]:
    """A table with one line for each request."""
    header = ["PLAN", "STATUS", "ASKED BY", "EXPIRES (UTC)", "ANSWERED BY", "CHANGES"]
    rows = [_row(entry) for entry in entries]
    if numbered:
        return narrow_table(["#", *header], [[str(number), *row] for number, row in enumerate(rows, 1)])
    return narrow_table(header, rows)


def _row(entry: StoredRequest) -> list[Span]:
    request = entry.request
    return [
        request.plan_id,
        _status(entry),
        request.requester,
        utc_text(timestamp(entry.expires_at), seconds=False),
        entry.result.by or "-",
        ", ".join(_nonzero(request.counts)),
    ]


def _nonzero(counts: Counts) -> Iterator[str]:
    for name, count in asdict(counts).items():
        if count:
            yield plural(count, "risk") if name == "risks" else f"{count:,} {name}"


def _status(entry: StoredRequest) -> Span:
    return entry.state, _STYLES.get(entry.state, "dim")


def request_text(entry: StoredRequest) -> Iterator[Line]:
    """The plan as the requester saw it, and then where the request stands."""
    request, result = entry.request, entry.result
    yield from request.wording.details.split("\n")
    yield ""
    yield ["Status:    ", _status(entry)]
    yield f"Project:   {request.project}/{request.environment}"
    if request.commit:
        yield f"Commit:    {request.commit}{', with uncommitted changes' if request.dirty else ''}"
    yield f"Asked:     {_readable(entry.created_at)} UTC by {request.requester}"
    yield f"Expires:   {_readable(entry.expires_at)} UTC"
    yield f"Request:   {request.correlation_id}{' (also posted in the chat)' if entry.message_id else ''}"
    if request.risks or not request.outdated:
        rules = Counter(rule for rule, _ in request.risks)
        yield f"Covers:    {', '.join(f'{count:,} {rule}' for rule, count in rules.items()) or 'no risk'}"
    yield from cautions_text(entry)
    if entry.former_approver:
        yield f"Void:      the approval by {entry.former_approver}"
    if result.by and entry.resolved_at:
        signed = ", with a signature" if result.signature else ""
        yield f"Answered:  {_readable(entry.resolved_at)} UTC by {result.by}{signed}"
    if result.note:
        yield f"Note:      {result.note}"
    if entry.used_at:
        yield f"Used:      {_readable(entry.used_at)} UTC"
    if entry.awaiting_text and entry.state == "pending":
        yield "Someone has begun to answer it."


def cautions_text(entry: StoredRequest) -> Iterator[Line]:
    """A line for each earlier rejection of the plan, and one if the request can no longer count."""
    if entry.is_open and entry.request.outdated:
        yield [("Outdated:", "bold red"), "  an older agentcfg made this request; plan and apply again"]
    for earlier in entry.request.rejections:
        note = f": {quote(earlier.note, 300)}" if earlier.note else ""
        yield [("Earlier:", "bold red"), f"   rejected {_readable(earlier.at)} UTC by {earlier.by}{note}"]


def approvals_json(store: str, entries: Sequence[StoredRequest]) -> ApprovalsOutput:
    """What every `approvals` command prints with `--format json`."""
    return {"format_version": 1, "store": store, "requests": [_request(entry) for entry in entries]}


def _request(entry: StoredRequest) -> RequestOutput:
    request, result = entry.request, entry.result
    return {
        "plan_id": request.plan_id,
        "correlation_id": request.correlation_id,
        "status": entry.state,
        "project": request.project,
        "environment": request.environment,
        "commit": request.commit,
        "dirty": request.dirty,
        "requested_by": request.requester,
        "requested_at": timestamp(entry.created_at),
        "expires_at": timestamp(entry.expires_at),
        "asked_in_chat": bool(entry.message_id),
        "answered_by": result.by,
        "answered_at": timestamp(entry.resolved_at) if entry.resolved_at and result.by else None,
        "channel": result.channel,
        "note": result.note,
        "used_at": timestamp(entry.used_at) if entry.used_at else None,
        "summary_text": request.summary,
        "plan_text": request.wording.details,
        "earlier_rejections": [
            {"by": earlier.by, "at": timestamp(earlier.at), "note": earlier.note}
            for earlier in request.rejections
        ],
    }


def _readable(seconds: float) -> str:
    return utc_text(timestamp(seconds))
