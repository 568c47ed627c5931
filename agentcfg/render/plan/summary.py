"""The words that sum up a plan, shared by the formats for people."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

from agentcfg.diagnostics import Diagnostic
from agentcfg.diff.model import Risk
from agentcfg.model.kinds import AGENT_KINDS, Action, counted
from agentcfg.plan.model import Comparison, Plan, Refresh
from agentcfg.text import Message, names, plural, series

REFRESHED = "Written unchanged, so that the running agents follow"


def change_counts(plan: Comparison) -> str:
    """How many objects each action has. Deletions that can't be seen are not counted as none."""
    deletes = f"{plan.count('delete'):,} to delete"
    if plan.deletions_unknown:
        deletes = f"at least {deletes}" if plan.count("delete") else "deletions unknown"
    refreshes = f", {len(plan.refreshes):,} to refresh" if plan.refreshes else ""
    return f"{plan.count('create'):,} to create, {plan.count('update'):,} to update, {deletes}{refreshes}"


def refresh_reason(refresh: Refresh) -> str:
    """Why an agent is refreshed."""
    if not refresh.causes:
        return "an earlier command may not have refreshed it"
    return Message("holds a copy of {}", names(refresh.causes, 3))


def counts_by_kind(plan: Plan) -> list[str]:
    """A sentence of counts for each action, if the plan goes beyond agents and their routes."""
    if all(change.key.kind in AGENT_KINDS for change in plan.changes):
        return []
    return [
        f"{action.title()}s {counted(Counter(kinds))}."
        for action in get_args(Action)
        if (kinds := [change.key.kind for change in plan.changes if change.action == action])
    ]


def no_changes(plan: Plan) -> str:
    """The headline of a plan without changes. It claims no more than the plan could see."""
    if plan.deletions_unknown:
        return f"Nothing {'else ' if plan.held_back else ''}to create or update."
    return "No other changes." if plan.held_back else "No changes."


def cautions(plan: Plan) -> Iterator[tuple[str, str]]:
    """What a reader must know besides the counts: each sentence, with its style on a terminal."""
    if plan.deletions_unknown:
        unseen = "This plan can't see deletions: it lacks the ledger that says what the project owns."
        yield unseen, "bold yellow"
    if plan.needs_approval:
        yield "Applying it needs approval.", "bold yellow"
    if plan.held_back:
        yield f"{plural(len(plan.held_back), 'change')} held back: apply does the rest and exits 1.", "red"


def risky_plan(risks: Sequence[Risk], noun: str) -> Diagnostic:
    """The error of `--fail-on-risk`."""
    rules = series(sorted({risk.rule for risk in risks}))
    message = f"the {noun} has {plural(len(risks), 'risk')}, and --fail-on-risk is set: {rules}"
    return Diagnostic("risky-plan", "error", message, "`agentcfg explain RULE` says what a risk means")


def matching(plan: Plan) -> str:
    """A sentence on how many objects are unchanged."""
    verb = "matches" if plan.unchanged == 1 else "match"
    return f"{plural(plan.unchanged, 'object')} {verb} {plan.compared_with}."


def leftovers_title(plan: Comparison, flag: str) -> str:
    """The heading of the objects that stay. It points to the `flag` for pruning only if that would help."""
    return "No longer in the sources, and not deleted" + ("" if plan.prunes else f" (see {flag})")
