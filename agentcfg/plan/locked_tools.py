"""Comparing the lock file's tools with those that the project last applied, which the ledger keeps."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from agentcfg.diagnostics import Diagnostic, Severity
from agentcfg.diff.model import Change
from agentcfg.diff.risks.catalog import with_tool_changes
from agentcfg.ledger.states import ObjectState
from agentcfg.model.catalog import ToolCatalog
from agentcfg.model.kinds import Key
from agentcfg.model.lock import same_server
from agentcfg.model.tool import Tool
from agentcfg.plan.final_state import FinalState
from agentcfg.plan.scope import PlanScope
from agentcfg.reach.fleet import Reach
from agentcfg.text import names, quote


def applied_catalog(scope: PlanScope) -> ToolCatalog:
    """The tools as last applied. A service that the project takes over comes with its owner's record."""
    project, state = scope.desired.environment.project, scope.state
    taken = (key for key in scope.desired.objects if key.kind == "mcp_service" and scope.other_owner(key))
    owners = state.owners_catalog()
    theirs = {
        key.id: owners[key.id]
        for key in taken
        if (scope.options.adopt or scope.inherits(key)) and key.id in owners
    }
    return ToolCatalog(theirs | state.catalog(project))


def _services(scope: PlanScope) -> list[str]:
    """The services that are or were locked, as far as PATHS and `--target` leave them in."""
    selected, defined = scope.selected, scope.desired.objects
    keys = (Key("mcp_service", name) for name in sorted({*scope.desired.catalog, *applied_catalog(scope)}))
    return [key.id for key in keys if key in selected or (key not in defined and scope.reaches(key))]


def with_other_tools(scope: PlanScope) -> set[Key]:
    """The locked services whose tools differ from those last applied."""
    old, new = applied_catalog(scope), scope.desired.catalog
    return {Key("mcp_service", name) for name in new if name in old and old[name] != new[name]}


def lost_tools(final: FinalState, severity: Severity) -> Iterator[Diagnostic]:
    """A finding for each tool that a service loses while agents name it, such as another project's.

    It is only a warning if the plan is not the cause, since the server has changed by itself.
    """
    scope, reach = final.scope, Reach(final.wires, ())
    old, new = applied_catalog(scope), scope.desired.catalog
    for service in (name for name in _services(scope) if name in old and name in new):
        key, kept = Key("mcp_service", service), {n for n, tool in new[service].items() if tool.first_page}
        is_cause = not same_server(scope.state.existing.known_wires.get(key), final.wires.get(key))
        for name in (name for name, tool in old[service].items() if tool.first_page and name not in kept):
            if ids := reach.users.get(Tool(service, name)):
                agents = [Key("agent", each) for each in ids]
                message = f"{key} loses the tool {quote(name)}, so {names(agents)} would fail to build"
                hint = f"take the tool away first; {agents[0]} {scope.why_it_stays(agents[0])}"
                level = severity if is_cause else "warning"
                yield Diagnostic("unknown-tool", level, message, hint, objects=tuple(ids))


def with_lock_changes(changes: list[Change], final: FinalState) -> list[Change]:
    """The changes, with the risks of the tools that differ from those last applied."""
    scope = final.scope
    return with_tool_changes(
        changes, _services(scope), applied_catalog(scope), scope.desired.catalog, final.wires
    )


def with_locked_tools(states: Mapping[Key, ObjectState], scope: PlanScope) -> dict[Key, ObjectState]:
    """The states that a plan leaves, with the project's locked tools on those of the services."""
    project, catalog, final = scope.desired.environment.project, scope.desired.catalog, dict(states)
    for key in (Key("mcp_service", name) for name in _services(scope)):
        state = final.get(key) or scope.state.of(key)
        tools = {name: each for name, each in state.tools.items() if name != project}
        tools |= {project: dict(catalog[key.id])} if key.id in catalog else {}
        if tools != state.tools:
            final[key] = replace(state, tools=tools)
    return final
