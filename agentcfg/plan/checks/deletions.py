"""Guards on what the sources no longer define: a deletion that is likely a slip, and a route left open."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from agentcfg.compiler.build import Build
from agentcfg.compiler.sources import Sources
from agentcfg.compose.all_projects import other_projects
from agentcfg.compose.project import Project
from agentcfg.data.trees import Wire
from agentcfg.diagnostics import Diagnostic, Location
from agentcfg.errors import AgentcfgError
from agentcfg.model.environment import Environment
from agentcfg.model.kinds import ROUTE_KINDS, Key
from agentcfg.model.project import PROJECT_FILE
from agentcfg.model.switching import is_off
from agentcfg.net import same_endpoint
from agentcfg.plan.scope import PlanScope
from agentcfg.store.connect import store_identity
from agentcfg.text import names, quote

_RULE = "unread-deletion"


def serving_leftovers(leftovers: Mapping[Key, Wire], hint: str) -> Iterator[Diagnostic]:
    """An error if routes or keys among these leftovers would go on letting callers in."""
    kinds = (*ROUTE_KINDS, "virtual_key")
    if keys := [key for key, wire in leftovers.items() if key.kind in kinds and not is_off(wire)]:
        message = f"the sources no longer define {names(keys)}, which would go on letting callers in"
        yield Diagnostic("leftover-serves", "error", message, hint, objects=tuple(key.id for key in keys))


def slipped_deletions(scope: PlanScope, deletes: Sequence[Key]) -> Iterator[Diagnostic]:
    """An error for each other project that defines what the plan would delete."""
    environment = scope.desired.environment
    for project, sharing in neighbours(environment) if deletes else ():
        if keys := _defined(project, sharing, deletes):
            message = (
                f"the plan would delete {names(keys)}, which project {quote(project.model.name)} defines now"
            )
            hint = "apply that project first, which hands the objects over; or list them in `released`"
            yield Diagnostic(
                _RULE, "error", message, hint, Location(os.path.relpath(project.root / PROJECT_FILE))
            )


def neighbours(ours: Environment) -> Iterator[tuple[Project, list[str]]]:
    """The other projects in the same git checkout that use the same store, and in which environments."""
    for project in other_projects(ours.root) if ours.in_project else ():
        if sharing := [name for name in project.environment_names if _is_same_store(project, name, ours)]:
            yield project, sharing


def _is_same_store(project: Project, name: str, ours: Environment) -> bool:
    """By where both lead, or by the same text in both project files, which `--store` may replace in both."""
    theirs = project.environment(name)
    written = next(each for each in ours.declared() if each.name == ours.name).settings.store
    is_replaced = written != ours.settings.store
    if theirs.settings.store == written and ("${" in written or (is_replaced and name == ours.name)):
        return True
    with suppress(AgentcfgError):
        identities = store_identity(theirs), store_identity(ours)
        return identities[0] == identities[1] or same_endpoint(*identities)
    return False


def _defined(project: Project, environments: Sequence[str], keys: Sequence[Key]) -> list[Key]:
    """Those of the objects that the project defines. If it has errors, each whose id stands in a source."""
    sources = Sources(project)
    defined = {key for name in environments for key in Build(sources, name).objects}
    text = "\n".join(file.text for file in sources.files) if sources.report.failed else ""
    return [
        key for key in keys if key in defined or re.search(rf"(?<![\w-]){re.escape(key.id)}(?![\w-])", text)
    ]
