"""A round of sync, as a line of text or JSON."""

from collections.abc import Sequence

from agentcfg.data.scalars import timestamp
from agentcfg.diagnostics import Diagnostic
from agentcfg.outputs.plan import SyncOutput
from agentcfg.render.diagnostics import diagnostics_json, position
from agentcfg.render.plan.text import applied_counts
from agentcfg.sync.rounds import Round
from agentcfg.text import plural


def round_json(done: Round, warnings: Sequence[Diagnostic] = ()) -> SyncOutput:
    """What `sync --format json` prints. `warnings` are those of the plan, if they are to be shown."""
    changes = done.plan.changes if done.plan else ()
    found = [*(done.error.diagnostics if done.error else warnings), *([done.warning] if done.warning else ())]
    return {
        "format_version": 1,
        "time": timestamp(),
        "status": done.status,
        "commit": done.commit,
        "plan_id": done.plan.id if done.plan else None,
        "changes": [{"kind": each.key.kind, "id": each.key.id, "action": each.action} for each in changes],
        "drift": done.drift,
        "approved_by": done.approved_by,
        "diagnostics": diagnostics_json(found)["diagnostics"],
    }


def round_text(done: Round) -> str:
    """The time, the commit, the status and what there is to say of it."""
    warning = f"; {done.warning.message}" if done.warning else ""
    return f"{timestamp()} {(done.commit or '-')[:8]:8} {done.status}: {_detail(done)}{warning}"


def _detail(done: Round) -> str:
    if done.error:
        first = next((d for d in done.error.diagnostics if d.severity == "error"), done.error.diagnostics[0])
        place = f"{position(first.location)}: " if first.location else ""
        return f"{place}{first.message} [{first.rule}]"
    plan = done.plan
    assert plan
    if done.status == "waiting":
        return f"plan {plan.id} needs approval; see `agentcfg approvals show {plan.id[:12]}`"
    if done.status == "unchanged":
        return plural(plan.unchanged, "object") + (
            "; deletions can't be seen" if plan.deletions_unknown else ""
        )
    parts = [applied_counts(plan)]
    parts += [f"{done.drift:,} had drifted"] if done.drift else []
    parts += ["the gates are loosened"] if plan.gate_risks else []
    parts += [f"approved by {done.approved_by}"] if done.approved_by else []
    return "; ".join(parts)
