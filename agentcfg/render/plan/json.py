"""A plan, and the result of applying it, as JSON."""

from collections.abc import Iterable, Sequence
from typing import Literal

from agentcfg.diagnostics import Diagnostic
from agentcfg.diff.model import Change, Risk
from agentcfg.outputs.plan import ApplyOutput, ChangeOutput, EnvironmentDiff, PlanOutput, RiskOutput
from agentcfg.plan.model import Comparison, Plan
from agentcfg.render.diagnostics import diagnostics_json


def comparison_json(plan: Comparison) -> EnvironmentDiff:
    """One environment of a diff. A plan has the same keys."""
    return {
        "environment": plan.environment,
        "summary": {
            "create": plan.count("create"),
            "update": plan.count("update"),
            "delete": plan.count("delete"),
            "unchanged": plan.unchanged,
        },
        "changes": [change_json(change) for change in plan.changes],
        "leftovers": [{"kind": key.kind, "id": key.id} for key in plan.leftovers],
        "gate_risks": risks_json(plan.gate_risks),
        "notices": list(plan.notices),
    }


def plan_json(plan: Plan) -> PlanOutput:
    """What `plan --format json` prints."""
    output: PlanOutput = {
        "format_version": 1,
        "plan_id": plan.id,
        "project": plan.project,
        "store": plan.store,
        **comparison_json(plan),  # type: ignore[typeddict-item]  # mypy wants the optional key too
        "needs_approval": plan.needs_approval,
        "writes": [
            {"kind": write.key.kind, "id": write.key.id, "action": write.action, "parks": write.parks}
            for write in plan.writes
        ],
        "held_back": [
            {"kind": held.key.kind, "id": held.key.id, "message": held.message} for held in plan.held_back
        ],
        "diagnostics": diagnostics_json(plan.warnings)["diagnostics"],
    }
    if plan.refreshes:
        output["refreshes"] = [
            {
                "kind": key.kind,
                "id": key.id,
                "causes": [{"kind": cause.kind, "id": cause.id} for cause in causes],
                "effects": list(effects),
            }
            for key, causes, effects in plan.refreshes
        ]
    if plan.deletions_unknown:
        output["deletions_unknown"] = True
    return output


def failed_plan_json(plan: Plan, failures: Sequence[Diagnostic]) -> PlanOutput:
    """A plan that `--fail-on-risk` refuses. It also has the keys that every failure has."""
    output, failed = plan_json(plan), diagnostics_json([*failures, *plan.warnings])
    output["diagnostics"] = failed["diagnostics"]
    output["summary"]["errors"] = failed["summary"]["errors"]
    output["summary"]["warnings"] = failed["summary"]["warnings"]
    return output


def apply_json(
    plan: Plan, status: Literal["applied", "unchanged", "waiting"], approved_by: str | None = None
) -> ApplyOutput:
    """What `apply --format json` prints."""
    return {**plan_json(plan), "status": status, "approved_by": approved_by}


def change_json(change: Change) -> ChangeOutput:
    """One change, with its fields and risks."""
    return {
        "kind": change.key.kind,
        "id": change.key.id,
        "action": change.action,
        "drift": change.drift,
        "fields": [{"path": item.path, "before": item.before, "after": item.after} for item in change.fields],
        "risks": risks_json(change.risks),
        "effects": list(change.effects),
    }


def risks_json(risks: Iterable[Risk]) -> list[RiskOutput]:
    """Each risk's rule and message."""
    return [{"rule": risk.rule, "message": risk.message} for risk in risks]
