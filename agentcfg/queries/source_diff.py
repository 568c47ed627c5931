"""Comparing two states of the sources, with no store and no secret: two commits, or two environments."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from agentcfg.compiler.run import compile_environments
from agentcfg.compose.project import Options, Project
from agentcfg.compose.project_file import load_project
from agentcfg.diagnostics import Diagnostic
from agentcfg.diff.compare import Compared, compare
from agentcfg.errors import AgentcfgError, InvalidSourcesError
from agentcfg.ledger.records import Gates
from agentcfg.model.desired import Desired, DesiredObject
from agentcfg.model.project import PROJECT_FILE, is_gateway
from agentcfg.plan import gates
from agentcfg.plan.model import Plan, with_loss
from agentcfg.plan.placing import with_sources
from agentcfg.source.revision import Revision, merge_base
from agentcfg.text import Message, quote


@dataclass(frozen=True)
class SourceDiff:
    """For each environment, the plan for a store that holds the old side. No such plan can be applied."""

    old_side: str
    """In words, such as `commit 1f0c2a9b7e31`."""
    plans: tuple[Plan, ...]
    more_warnings: int = 0
    """How many warnings were only counted."""

    @property
    def warnings(self) -> list[Diagnostic]:
        """Those of the new side, each once."""
        found = (warning for plan in self.plans for warning in plan.warnings)
        return list({(each.rule, each.location, each.path or each.message): each for each in found}.values())


def diff_environments(options: Options, to_env: str, warnings_per_rule: int | None = None) -> SourceDiff:
    """The environment of `options` as the old side, against another of the work tree."""
    names = [load_project(replace(options, env=name)).chosen_environment() for name in (options.env, to_env)]
    project = load_project(replace(options, env=None))
    old, new = compile_environments(project, names, warnings_per_rule=warnings_per_rule)
    return SourceDiff(Message("environment {}", quote(names[0])), (_plan(old, new),), new.more_warnings)


def diff_revision(options: Options, revision: str, warnings_per_rule: int | None = None) -> SourceDiff:
    """The sources at the merge base of a revision and HEAD, against the work tree."""
    options = replace(options, parsed={})
    host = options.host
    here = _project(options)
    with merge_base(here.root if here else host.absolute(options.project or "."), revision) as files:
        # PATHS may not exist at the base. They narrow the new side, unless they are the sources themselves.
        then = replace(options, host=replace(host, files=files))
        if here:
            paths = () if here.file else tuple(filter(files.exists, here.paths))
            then = replace(then, project=here.file, paths=paths)
        try:
            base = _project(then)
        except InvalidSourcesError as error:
            raise _at_base(error, files) from None
        if not (known := here or base):
            hint = "name the files or folders to use, or pass --project"
            message = f"neither the work tree nor commit {files.commit[:12]} has this {PROJECT_FILE}"
            raise InvalidSourcesError(message, hint=hint, rule="no-sources")
        new_names, old_names = _environments(here), _environments(base)
        names = list(dict.fromkeys((*new_names, *old_names))) or known.chosen_environments()
        new = compile_environments(here, new_names, warnings_per_rule=warnings_per_rule) if here else iter(())
        old = _compile_base(base, [name for name in names if name in old_names], files)
        plans, more_warnings = [], 0
        for name in names:
            after = next(new) if name in new_names else None
            plans.append(_plan(next(old) if name in old_names else None, after))
            more_warnings += after.more_warnings if after else 0
        return SourceDiff(f"commit {files.commit[:12]}", tuple(plans), more_warnings)


def _project(options: Options) -> Project | None:
    """The project, unless this side has none."""
    host = options.host
    if options.project is not None:
        path = host.absolute(options.project)
        file = Path(path, PROJECT_FILE) if host.files.is_folder(path) else path
        if not host.files.exists(file, follow_links=False):
            return None
    project = load_project(options)
    return project if project.file or project.paths else None


def _environments(project: Project | None) -> list[str]:
    names = project.environment_names if project else []
    return [name for name in names if project and project.options.env in (None, name)]


def _compile_base(project: Project | None, names: list[str], files: Revision) -> Iterator[Desired]:
    try:
        yield from compile_environments(project, names, warnings_per_rule=0) if project else ()
    except InvalidSourcesError as error:
        raise _at_base(error, files) from None


def _at_base(error: InvalidSourcesError, files: Revision) -> AgentcfgError:
    """The error with its findings marked, since their lines are not those of the work tree."""
    commit = f"commit {files.commit[:12]}"
    message = f"the sources don't compile at the merge base, {commit}, so there is nothing to compare with"
    hint = "mend that branch first, or name an earlier commit with --base; `plan` needs no base"
    errors = [
        replace(d, message=f"in {commit}: {d.message}") for d in error.diagnostics if d.severity == "error"
    ]
    return InvalidSourcesError(
        message, diagnostics=[Diagnostic("invalid-base", "error", message, hint), *errors]
    )


def _plan(old: Desired | None, new: Desired | None) -> Plan:
    """The plan from one side to the other. A side that lacks the environment has no objects and no gates."""
    either = new or old
    assert either
    environment = either.environment
    before = {key: _compared(item, either) for key, item in old.objects.items()} if old else {}
    after = {key: _compared(item, either) for key, item in new.objects.items()} if new else {}
    selected, notices = after.keys(), []
    if new and new.selected is not None:
        after = {key: item for key, item in after.items() if key in new.selected}
        selected, after = after.keys(), before | after
        notices.append("Only what the paths define is compared, so no deletion is shown.")
    if not (old and new):
        notices.append("The environment is new." if new else "The environment is gone from the sources.")
    changes, store = compare(before, after), environment.settings.store or ""
    if is_gateway(store) or "${" in store:  # only a gateway holds a key's secret, and a variable may name one
        changes = [with_loss(change) for change in changes]
    warnings = list(new.warnings) if new else []
    if new and (deletes := [change.key for change in changes if change.action == "delete"]):
        warnings += [replace(doubt, severity="warning") for doubt in new.check_deletions(deletes)]
    remembered = gates.wanted_gates(old.environment, Gates(), (), old.policies) if old else Gates()
    wanted = gates.wanted_gates(new.environment, Gates(), (), new.policies) if new else Gates()
    return Plan(
        id="",
        project=environment.project,
        environment=environment.name,
        store="",
        changes=tuple(with_sources(changes, new.objects if new else {})),
        unchanged=len(selected - {change.key for change in changes}),
        gate_risks=gates.loosenings(remembered, wanted),
        notices=tuple(notices),
        warnings=tuple(warnings),
    )


def _compared(item: DesiredObject, target: Desired) -> Compared:
    """The object with its secrets as names. As in a store, an LLM route takes the target's dialect."""
    value = item.marked
    if item.key.kind == "llm_route":
        value = value.in_dialect(target.environment.gateway_version)
    return Compared(value.to_wire(), item.secret_paths, value)
