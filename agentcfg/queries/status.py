"""What is deployed in each environment, how far it is from the sources, what waits and what is kept off."""

import os
from dataclasses import dataclass, replace

from agentcfg.approval.registry import Registry
from agentcfg.compiler import compile_sources
from agentcfg.compose.project import Options, Project
from agentcfg.compose.project_file import load_project
from agentcfg.errors import AgentcfgError, UsageError
from agentcfg.ledger.states import last_states
from agentcfg.ledger.target import open_target
from agentcfg.model.kinds import Key
from agentcfg.plan.model import PlanOptions
from agentcfg.plan.older_commit import deployed_commit
from agentcfg.plan.sources import SourcesRequest
from agentcfg.source.cache import FileCache
from agentcfg.source.git import ask_git


@dataclass
class EnvironmentStatus:
    """One row. What an error kept from being found out stays None."""

    environment: str
    commit: str | None = None
    dirty: bool = False
    behind: int | None = None
    """How many commits to the project's folder and its shared ones HEAD has beyond `commit`, if git knows."""
    changes: int | None = None
    drift: list[Key] | None = None
    waiting: list[str] | None = None
    """The plan ids of the requests that have no answer yet."""
    disabled: list[Key] | None = None
    secrets_uncompared: bool = False
    error: AgentcfgError | None = None


def find_status(options: Options) -> list[EnvironmentStatus]:
    """A row for each environment, or for the chosen one. No secret of the sources is read."""
    options = replace(options, cache=FileCache())
    project = load_project(options)
    if not project.file:
        raise UsageError("status needs a project file", hint="run it in a project, or pass --project")
    is_one = options.store is not None or options.ledger is not None
    names = [project.chosen_environment()] if is_one else project.chosen_environments()
    rows = [EnvironmentStatus(name) for name in names]
    for row in rows:
        try:
            _fill(row, replace(options, env=row.environment), project)
        except AgentcfgError as error:
            row.error = error
    return rows


def _fill(row: EnvironmentStatus, options: Options, project: Project) -> None:
    """The ledger is read first, so that its facts are shown even if the sources or the gateway fail."""
    environment = project.environment(row.environment)
    with open_target(environment) as target:
        with target.ledger.database.reading():
            row.commit, row.dirty = deployed_commit(environment, target.ledger)
            requests = Registry(target.ledger).of_environment(environment.project, environment.name)
            row.waiting = [each.request.plan_id for each in requests if each.state == "pending"]
            kept_off = {key: each.project for key, each in last_states(target.ledger) if each.kept_off}
        row.disabled = sorted(key for key, owner in kept_off.items() if owner == environment.project)
        if row.commit:
            folders = [f":(literal){os.path.relpath(each, project.root)}" for each in project.tree.shared]
            commits = "--end-of-options", f"{row.commit}..HEAD", "--", ".", *folders
            count = ask_git(project.root, "rev-list", "--count", *commits)
            row.behind = int(count) if count.isdecimal() else None
        desired = compile_sources(options, read_secrets=False, warnings_per_rule=0)
        row.disabled = sorted({*row.disabled, *(kept_off.keys() & desired.objects.keys())})
        request = SourcesRequest.of(desired, PlanOptions(allow_mass_delete=True))
        state = request.read(target)
        row.drift = sorted(key for key in state.drifted if state.of(key).project == environment.project)
        plan = request.plan(target, state)
    row.changes = len(plan.changes) + len(plan.held_back) + len(plan.gate_risks)
    row.secrets_uncompared = plan.secrets_uncompared
