"""Comparing two states of the sources, with no store and no secret: two commits, or two environments."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from agentcfg.compiler.run import compile_environments
from agentcfg.compose.project import Options, Project
from agentcfg.compose.project_file import load_project
from agentcfg.diagnostics import Diagnostic, Finding
from agentcfg.diff.compare import Compared, compare
from agentcfg.diff.risks.catalog import with_tool_changes
from agentcfg.diff.risks.on_request import with_requested_risks
from agentcfg.errors import InvalidSourcesError
from agentcfg.ledger.records import Gates
from agentcfg.model.catalog import NO_TOOLS
from agentcfg.model.desired import Desired, DesiredObject
from agentcfg.model.globs import matches
from agentcfg.model.kinds import Key
from agentcfg.model.project import PROJECT_FILE, is_gateway
from agentcfg.plan import gates, scope
from agentcfg.plan.checks.deletions import serving_leftovers
from agentcfg.plan.checks.references import DELETED_ROUTE_HINT
from agentcfg.plan.model import Comparison, with_loss
from agentcfg.plan.placing import placed, with_sources
from agentcfg.plan.safeguards import disarmed_policies, moved_target
from agentcfg.source.cache import FileCache
from agentcfg.source.discover import SUFFIXES
from agentcfg.source.revision import Revision, RevisionError, merge_base
from agentcfg.text import Message, names, quote, series

_PRUNE = "set `prune: true`, or pass --prune here and to apply; to keep it, use `protect` or `released`"
_PRUNE_FIRST = "prune or release an environment's objects, and remove the environment in a later change"


@dataclass(frozen=True)
class SourceDiff:
    """For each environment, what an apply would do to a store that holds the old side."""

    old_side: str
    """In words, such as `commit 1f0c2a9b7e31`."""
    comparisons: tuple[Comparison, ...]
    more_warnings: int = 0
    """How many warnings were only counted."""
    errors: Sequence[Diagnostic] = ()
    """What the change breaks."""
    doubts: Sequence[Diagnostic] = ()
    """Why the list of risks is no all-clear. These are warnings, and errors under `--fail-on-risk`."""
    is_partial: bool = False
    """Whether some of the old side did not compile."""
    of_several: bool = False
    """Whether it is of `--all-projects`."""

    def label(self, plan: Comparison) -> str:
        """What the output calls one of the comparisons."""
        return f"{plan.project}/{plan.environment}" if self.of_several else plan.environment

    @property
    def warnings(self) -> list[Diagnostic]:
        """The warnings of the new side, each once."""
        broken = {("undefined-reference", each.location) for each in self.errors}
        found = (warning for each in self.comparisons for warning in each.warnings)
        return _once(each for each in found if (each.rule, each.location) not in broken)


def diff_environments(options: Options, to_env: str, warnings_per_rule: int | None = None) -> SourceDiff:
    """The environment of `options` as the old side, against another of the work tree."""
    names = [load_project(replace(options, env=name)).chosen_environment() for name in (options.env, to_env)]
    project = load_project(replace(options, env=None))
    old, new = compile_environments(project, names, warnings_per_rule=warnings_per_rule)
    comparison = _comparison(old, new, _Dropped())
    return SourceDiff(Message("environment {}", quote(names[0])), (comparison,), new.more_warnings)


def diff_revision(
    options: Options, revision: str, warnings_per_rule: int | None = None, *, prune: bool = False
) -> SourceDiff:
    """The sources at the merge base of a revision and HEAD, against the work tree."""
    options = replace(options, cache=FileCache())
    here = project_if_any(options)
    with merge_base(here.root if here else options.host.absolute(options.project or "."), revision) as files:
        return diff_files(options, here, files, warnings_per_rule, prune=prune)


def diff_files(
    options: Options, here: Project | None, files: Revision, warnings_per_rule: int | None, *, prune: bool
) -> SourceDiff:
    """A project in a commit's files against `here`, which is None if the work tree lacks it."""
    commit, faults = f"commit {files.commit[:12]}", list[Diagnostic]()
    try:
        base = _base_project(options, here, files)
    except InvalidSourcesError as error:
        base, faults = None, list(error.diagnostics)
    if base and base.file and not here and (file := _same_project(base, options, files)):
        here = project_if_any(replace(options, project=file))
    if not (known := here or base):
        hint = "name the files or folders to use, or pass --project or --all-projects"
        message = f"neither the work tree nor {commit} has this {PROJECT_FILE}"
        raise InvalidSourcesError(message, hint=hint, rule="no-sources", diagnostics=_at(commit, faults))
    new_names, old_names = _environments(here), _environments(base)
    names = list(dict.fromkeys((*new_names, *old_names))) or known.chosen_environments()
    old_names = [name for name in names if name in old_names]
    new = compile_environments(here, new_names, warnings_per_rule=warnings_per_rule) if here else iter(())
    old = compile_environments(base, old_names, warnings_per_rule=0, sound_part=True) if base else iter(())
    comparisons, more_warnings, errors, doubts = [], 0, list[Diagnostic](), list[Diagnostic]()
    for name in names:
        after = next(new) if name in new_names else None
        if before := next(old) if name in old_names else None:
            faults = [each for each in before.warnings if each.severity == "error"]  # they add up
        dropped = _Dropped.between(before, after, prune)
        comparisons.append(_comparison(before, after, dropped))
        more_warnings += after.more_warnings if after else 0
        errors += _still_named(after, dropped) if after else ()
        if before and not dropped.prunes:
            left = {key: before.objects[key].marked_wire for key in dropped.unprotected}
            doubts += serving_leftovers(left, _PRUNE if after else _PRUNE_FIRST)
    doubts = [*_at(commit, faults), *doubts]
    return SourceDiff(commit, tuple(comparisons), more_warnings, _once(errors), _once(doubts), bool(faults))


def _once(found: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Without the repeats that several environments give."""
    return list({(each.rule, each.location, each.path or each.message): each for each in found}.values())


def project_if_any(options: Options) -> Project | None:
    """The project, unless this side has none."""
    host = options.host
    if options.project is not None:
        path = host.absolute(options.project)
        file = Path(path, PROJECT_FILE) if host.files.is_folder(path) else path
        if not host.files.exists(file, follow_links=False):
            return None
    project = load_project(options)
    return project if project.file or project.paths else None


def _base_project(options: Options, here: Project | None, files: Revision) -> Project | None:
    """The project at the base. PATHS narrow only the new side, unless they are the sources themselves."""
    then = replace(options, host=replace(options.host, files=files))
    if here is None:
        return project_if_any(then)
    if here.file is None:
        return project_if_any(replace(then, paths=tuple(filter(files.exists, here.paths))))
    file = _same_project(here, then, files)
    return project_if_any(replace(then, project=file, paths=())) if file else None


def _same_project(project: Project, other: Options, files: Revision) -> Path | None:
    """The project's file on the other side, if it has one. Its folder or its name may differ there."""
    assert project.file
    file, name = project.file, project.model.name
    if project_name(other, file) == name:
        return file
    our_files, their_files = reversed(files.listings()) if other.host.files is files else files.listings()
    usual = (PROJECT_FILE, file.name)
    ours = {path: project_name(project.options, path) for path in our_files if path.name in usual} | {
        file: name
    }
    theirs = {path: project_name(other, path) for path in their_files if path.name in usual}
    theirs |= {file: project_name(other, file)} if other.host.files.exists(file) else {}
    renamed = (path for path in their_files - our_files if path.suffix in SUFFIXES)
    namesakes = [path for path in theirs if theirs[path] == name]
    namesakes = namesakes or [path for path in renamed if project_name(other, path) == name]
    unmatched = [path for path in theirs if theirs[path] is None or theirs[path] not in ours.values()]
    candidates = [path for path in namesakes if ours.get(path) != name] or namesakes
    if len(candidates) == 1 or (not candidates and file in unmatched):
        return candidates[0] if candidates else file
    if candidates := candidates or [path for path in unmatched if path not in ours]:
        paths = series(sorted(quote(project.tree.name(path), 200) for path in candidates), "or", limit=3)
        message = f"can't tell what to compare project {quote(name)} with: it may be {paths}"
        hint = "give each project its own `name`; move, rename, add and remove projects in separate changes"
        raise RevisionError(message, hint=hint)
    return None


def project_name(options: Options, file: Path) -> str | None:
    """The name in a project file, if that much of it can be read."""
    with suppress(InvalidSourcesError):
        return load_project(
            replace(options, project=file), lambda data: {"name": data.get("name")}
        ).model.name
    return None


def _environments(project: Project | None) -> list[str]:
    names = project.environment_names if project else []
    return [name for name in names if project and project.options.env in (None, name)]


def _at(commit: str, faults: list[Diagnostic]) -> list[Diagnostic]:
    """The base's errors, marked, since their lines are not those of the work tree."""
    message = f"the sources don't compile at the merge base, {commit}, so what fails there counts as new"
    hint = "review the branch's changes to the files below by eye, or run `plan`, which needs no base"
    marked = [replace(each, message=f"in {commit}: {each.message}") for each in faults]
    return [Diagnostic("invalid-base", "error", message, hint), *marked] if faults else []


@dataclass(frozen=True)
class _Dropped:
    """What becomes of the objects that the new side no longer defines, or releases."""

    prunes: bool = True
    released: Collection[Key] = ()
    protected: Collection[Key] = ()
    """With what those need."""
    unprotected: Collection[Key] = ()

    @classmethod
    def between(cls, old: Desired | None, new: Desired | None, prune: bool) -> "_Dropped":
        """As in a plan, the old `protect` holds too, and what was released is no longer the project's."""
        sides = [side.environment for side in (old, new) if side]
        stored, defined = (side.objects if side else {} for side in (old, new))
        gone = [key for key in stored if key not in defined]
        released = {key for key in gone if any(matches(key, side.settings.released) for side in sides)}
        owned = [key for key in gone if key not in released and not (new and new.selected is not None)]
        released.update(key for key in defined if matches(key, sides[-1].settings.released))
        protect = [glob for side in sides for glob in side.settings.protect]
        wires = {key: item.marked_wire for key, item in stored.items()} if owned and protect else {}
        protected = {key for key in owned if matches(key, protect)}
        protected.update(scope.kept_with_protected(wires, defined, owned, protect))
        prunes = bool(new and (prune or sides[-1].settings.prune) and sides[0].project == sides[-1].project)
        return cls(prunes, released, protected, {key for key in owned if key not in protected})

    @property
    def leftovers(self) -> list[Key]:
        """The objects that stay in the store as the project's own."""
        return sorted({*self.protected, *(() if self.prunes else self.unprotected)})


def _still_named(new: Desired, dropped: _Dropped) -> list[Diagnostic]:
    """An error at each place where the sources name an object that they have dropped.

    `external` does not keep an apply from pruning an object that the project still owns. A plan only warns of
    a key that names a deleted route, so that a key can't keep a route open. A branch can always mend its key.
    """
    external = () if dropped.prunes else new.environment.settings.external
    gone = {key for key in dropped.unprotected if not matches(key, external)}
    keep = "keep it, or change what names it; if another project takes it over, list it in `released`"
    found = []
    for item in new.objects.values() if gone else ():
        for reference, path, name in item.key.spec.referenced(item.marked):
            keys, hint = reference.keys(name), DELETED_ROUTE_HINT if reference.any_route else keep
            for key in gone.intersection(keys) if new.objects.keys().isdisjoint(keys) else ():
                message = f"the change removes {key}, which this still names"
                found.append((item, Finding("still-referenced", path, message, hint)))
    return placed(found, "error")


def _comparison(old: Desired | None, new: Desired | None, dropped: _Dropped) -> Comparison:
    """From one side to the other. A side that lacks the environment has no objects and no gates."""
    either = new or old
    assert either
    environment = either.environment
    before = {key: _compared(item, either) for key, item in old.objects.items()} if old else {}
    after = {key: _compared(item, either) for key, item in new.objects.items()} if new else {}
    selection = new.selected if new else None
    selected = {
        key for key in after if key not in dropped.released and (selection is None or key in selection)
    }
    kept = before if selection is not None else [*dropped.leftovers, *dropped.released]
    after = {key: before[key] for key in kept if key in before} | {key: after[key] for key in selected}
    catalog, store = new.catalog if new else NO_TOOLS, environment.settings.store or ""
    changes = compare(before, after, catalog)
    if old and new:
        services = [name for name in old.catalog if selection is None or Key("mcp_service", name) in selected]
        objects = {key: item.value or item.wire for key, item in after.items()}
        changes = with_tool_changes(changes, services, old.catalog, catalog, objects)
    if is_gateway(store) or "${" in store:  # only a gateway holds a key's secret, and a variable may name one
        changes = [with_loss(change) for change in changes]
    warnings = list(new.warnings) if new else []
    if old and new:
        deletes = {each.key: old.objects[each.key].file for each in changes if each.action == "delete"}
        warnings += [replace(doubt, severity="warning") for doubt in new.check_deletions(deletes)]
    loosened = gates.loosenings(_gates(old), wanted := _gates(new), changes)
    if old and new:
        loosened += (*disarmed_policies(wanted, old.objects.keys() - new.objects.keys()),)
        loosened += (*moved_target(old.environment, environment),)
    named = gates.named_risks(*(side.environment.settings.approval for side in (old, new) if side))
    return Comparison(
        project=environment.project,
        environment=environment.name,
        changes=tuple(with_sources(with_requested_risks(changes, named), new.objects if new else {})),
        unchanged=len(selected - {change.key for change in changes}),
        leftovers=tuple(dropped.leftovers),
        prunes=dropped.prunes or not new,
        gate_risks=loosened,
        notices=tuple(_notices(old, new, dropped)),
        warnings=tuple(warnings),
    )


def _gates(side: Desired | None) -> Gates:
    """The side's gates. If the base's signers can't be read, every signer counts as new."""
    if side is None:
        return Gates()
    with suppress(InvalidSourcesError):
        return gates.wanted_gates(side.environment, Gates(), (), side.policies)
    return gates.wanted_gates(replace(side.environment, signers=tuple), Gates(), (), side.policies)


def _notices(old: Desired | None, new: Desired | None, dropped: _Dropped) -> Iterator[str]:
    if new and new.selected is not None:
        yield "Only what the paths define is compared, so no deletion is shown."
    if not (old and new):
        yield (
            "The environment is new." if new else "The environment is gone, so no apply deletes its objects."
        )
        return
    if old.environment.project != new.environment.project:
        yield f"The project was named {quote(old.environment.project)}, so its first apply needs --adopt."
    if dropped.released:
        left_out = names(dropped.released)
        yield f"`released` leaves out {left_out}: an apply neither changes nor deletes them."
    if dropped.protected:
        yield f"`protect` keeps {names(dropped.protected)} from being deleted."
    was, now = ({(each.test.id, each.test.agent) for each in side.tests} for side in (old, new))
    gained = {test for test, _ in now - was}
    renamed = {
        (test, agent) for test, agent in was if test in gained and Key("agent", agent) not in new.objects
    }
    if tests := [f"{quote(test)} of agent {quote(agent)}" for test, agent in sorted(was - now - renamed)]:
        yield f"The sources drop the test{'s' if tests[1:] else ''} {series(tests, limit=6)}."


def _compared(item: DesiredObject, target: Desired) -> Compared:
    """The object with its secrets as names. As in a store, an LLM route takes the target's dialect."""
    value = item.marked
    if item.key.kind == "llm_route":
        value = value.in_dialect(target.environment.gateway_version)
    return Compared(value.to_wire(), item.secret_paths, value)
