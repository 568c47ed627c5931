"""The guard that keeps a project from shedding a store's policies by taking the name of their project."""

import os
from collections.abc import Iterator

from agentcfg.compose.all_projects import other_projects
from agentcfg.diagnostics import Diagnostic
from agentcfg.ledger.records import Gates
from agentcfg.model.policy import Policy
from agentcfg.plan.scope import PlanScope, names
from agentcfg.text import quote, series


def borrowed_name(scope: PlanScope, wanted: Gates) -> Iterator[Diagnostic]:
    """An error if the plan loosens a store's policy, and these may not be the sources of its project."""
    ours, state, defined = scope.desired.environment, scope.state, scope.desired.objects
    if not (lost := [quote(name) for name in _loosened(scope, wanted)]):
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
        "give each project its own `name`; "
        "if this is that project, change the policy or the lock file in an apply by itself"
    )
    yield Diagnostic("owned-elsewhere", "error", message, hint)


def _loosened(scope: PlanScope, wanted: Gates) -> Iterator[str]:
    """The policies that the plan edits or removes, or whose project it lets lock more tools as harmless."""
    ours, locked = scope.desired.environment.project, scope.desired.catalog
    applied = scope.state.catalog(ours)
    tools = ((service, name) for service, names in locked.items() for name in names)
    relocks = any(applied.is_destructive(*tool) and not locked.is_destructive(*tool) for tool in tools)
    for (project, name), checks in scope.state.gates.store_policies.items():
        forbid = (policy := Policy.from_checks(checks)) and policy.forbid
        rests_on_lock = project == ours and forbid and forbid.destructive
        if wanted.store_policies.get((project, name)) != checks or (relocks and rests_on_lock):
            yield name
