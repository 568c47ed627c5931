"""`diff --all-projects`: the diffs of several projects, as one."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from agentcfg.compose.all_projects import all_projects, has_environment, in_project, is_searched
from agentcfg.compose.project import Options
from agentcfg.diagnostics import Diagnostic
from agentcfg.errors import AgentcfgError, UsageError
from agentcfg.model.project import PROJECT_FILE
from agentcfg.queries.source_diff import (
    SourceDiff,
    diff_environments,
    diff_files,
    project_if_any,
    project_name,
)
from agentcfg.source.cache import FileCache
from agentcfg.source.revision import Revision, merge_base
from agentcfg.text import Message, quote


def diff_all_revision(options: Options, revision: str, limit: int | None, *, prune: bool) -> SourceDiff:
    """Every project that the work tree or the merge base has. `limit` is that of each rule's warnings."""
    present = all_projects(replace(options, env=None), may_be_none=True)
    with merge_base(options.host.cwd, revision) as files:
        then = replace(options.host, files=files)
        projects = [
            replace(each, env=options.env, cache=FileCache())
            for each in (*present, *_removed(options, present, files))
            if any(has_environment(side, options.env) for side in (each, replace(each, host=then)))
        ]
        return _joined(
            f"commit {files.commit[:12]}",
            projects or all_projects(options),  # which says why there is none
            lambda each: diff_files(each, project_if_any(each), files, limit, prune=prune),
        )


def diff_all_environments(options: Options, to_env: str, limit: int | None) -> SourceDiff:
    """Every project that has both environments."""
    name = options.env or options.default_env or ""
    projects = [each for each in all_projects(replace(options, env=name)) if has_environment(each, to_env)]
    if not projects:
        message = f"no project has both {quote(name)} and {quote(to_env)}"
        raise UsageError(message, hint="check --to-env", rule="unknown-environment")
    old_side = Message("environment {}", quote(name))
    return _joined(old_side, projects, lambda each: diff_environments(each, to_env, limit))


def _removed(options: Options, present: Sequence[Options], files: Revision) -> list[Options]:
    """The projects that only the base has. One that has moved is compared from its new place."""
    cwd, then = options.host.cwd, replace(options, host=replace(options.host, files=files))
    below = (path for path in files.listings()[0] if path.name == PROJECT_FILE and path.is_relative_to(cwd))
    had = {path for path in below if all(map(is_searched, path.relative_to(cwd).parts))}
    now = {each.project for each in present if each.project}
    moved = {project_name(options, path) for path in now - had} - {None}
    return [
        replace(options, project=path) for path in sorted(had - now) if project_name(then, path) not in moved
    ]


def _joined(old_side: str, projects: Sequence[Options], diff: Callable[[Options], SourceDiff]) -> SourceDiff:
    """One diff of all. A project that can't be compared is an error, and does not stop the others."""
    diffs, failed, errors, doubts = [], list[Diagnostic](), list[Diagnostic](), list[Diagnostic]()
    for options in projects:
        try:
            diffs.append(found := diff(options))
        except AgentcfgError as error:
            message, hint = "this project can't be compared, so its changes are not shown", "mend its errors"
            failed += in_project(options, [Diagnostic(error.rule, "error", message, hint)])
            errors += in_project(options, (each for each in error.diagnostics if each.severity == "error"))
        else:
            errors += in_project(options, found.errors)
            doubts += in_project(options, found.doubts)
            name = found.comparisons[0].project
            if any(other.comparisons[0].project == name for other in diffs[:-1]):
                message = f"another project is named {quote(name)} too, so their changes can't be told apart"
                twin = Diagnostic("duplicate-id", "error", message, "give each project its own `name`")
                doubts += in_project(options, [twin])
    return SourceDiff(
        old_side,
        tuple(plan for each in diffs for plan in each.comparisons),
        sum(each.more_warnings for each in diffs),
        [*failed, *dict.fromkeys(errors)],
        list(dict.fromkeys(doubts)),
        any(each.is_partial for each in diffs),
        of_several=True,
    )
