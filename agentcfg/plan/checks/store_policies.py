"""The guard that keeps a project from shedding a store's policies by taking the name of their project."""

import os
from collections.abc import Iterator

from agentcfg.diagnostics import Diagnostic
from agentcfg.ledger.records import Gates
from agentcfg.plan.checks.deletions import other_projects
from agentcfg.plan.scope import PlanScope, names
from agentcfg.text import quote, series


def borrowed_name(scope: PlanScope, wanted: Gates) -> Iterator[Diagnostic]:
    """An error if the plan loosens a store's policy, and these may not be the sources of its project."""
    ours, state, defined = scope.desired.environment, scope.state, scope.desired.objects
    now = wanted.store_policies
    lost = [quote(key[1]) for key, checks in state.gates.store_policies.items() if now.get(key) != checks]
    if not lost:
        return
    owned = [key for key in state.existing.objects if scope.our_record(key) and not state.of(key).dropped_by]
    if twins := [other for other in other_projects(ours.root) if other.model.name == ours.project]:
        why = f"the project in {quote(os.path.relpath(twins[0].root), 200)} has the same name"
    elif owned and defined.keys().isdisjoint(owned):
        why = f"these sources define none of its objects, such as {min(owned)}"
    elif theirs := [
        key for key in defined if scope.other_owner(key) and ours.project not in state.of(key).defined_by
    ]:
        why = f"these sources newly define {names(theirs)} of another project"
    else:
        return
    message = f"only project {quote(ours.project)} can loosen policy {series(lost)}, and {why}"
    hint = (
        "give each project its own `name`; if this is that project, change the policy in an apply by itself"
    )
    yield Diagnostic("owned-elsewhere", "error", message, hint)
