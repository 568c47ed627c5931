"""The compiler's entry points."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from agentcfg.compiler.build import Build
from agentcfg.compiler.skipped import warn_of_skipped
from agentcfg.compiler.sources import Sources
from agentcfg.compose.all_projects import in_project
from agentcfg.compose.project import Options, Project
from agentcfg.compose.project_file import load_project
from agentcfg.data.system_text import from_system
from agentcfg.diagnostics import Diagnostic
from agentcfg.errors import InvalidSourcesError
from agentcfg.model.environment import Environment
from agentcfg.model.kinds import Kind
from agentcfg.text import quote, series

if TYPE_CHECKING:  # `validate` does without these
    from agentcfg.model.desired import Desired, DesiredTest


class Validation(NamedTuple):
    """What `validate` found, and how many objects and which environments it checked."""

    diagnostics: tuple[Diagnostic, ...]
    counts: Counter[Kind]
    environments: tuple[str, ...]
    left_out: Counter[str]
    """At most how many more warnings each rule has than `diagnostics` holds."""


def load_environment(options: Options) -> Environment:
    """The chosen environment's settings. No source is read."""
    project = load_project(options)
    return project.environment(project.chosen_environment())


def validate_sources(
    options: Options, *, warnings_per_rule: int | None = None, builds: list[Build] | None = None
) -> Validation:
    """Check every environment, or the chosen one. No secret is read. `builds` is given each one's objects."""
    try:
        project = load_project(options)
    except InvalidSourcesError as error:
        return Validation(error.diagnostics, Counter(), (), Counter())
    names = project.chosen_environments()
    sources = Sources(project)
    sources.require_objects()
    warn_of_skipped(sources)
    kinds: dict[object, Kind] = {}
    for name in names:
        build = Build(sources, name)
        _policies_and_tests(build)
        for key in build.selected():  # an entry counts once, even if its id differs between environments
            unit = build.objects[key].unit
            kinds[key if unit.base else unit.entry] = key.kind
        if builds is not None:
            builds.append(build)
        del build  # so that only one environment's objects are in memory at a time
    if warnings_per_rule is None:
        found, left_out = sources.report.diagnostics(), Counter[str]()
    else:
        found, left_out = sources.report.abridged(warnings_per_rule)
    return Validation(tuple(found), Counter(kinds.values()), tuple(names), left_out)


def validate_projects(projects: Sequence[Options], *, warnings_per_rule: int | None = None) -> Validation:
    """Check several projects. A finding that several have in a shared file is given once."""
    results = [validate_sources(each, warnings_per_rule=warnings_per_rule) for each in projects]
    unused = Counter(found for each in results for found in each.diagnostics if found.rule == "unused-var")
    alike: dict[object, list[tuple[Options, Diagnostic]]] = {}
    for options, result in zip(projects, results, strict=True):
        own = (each for each in result.diagnostics if unused[each] in (0, len(projects)))
        for each in in_project(options, own):
            alike.setdefault((each.sort_key(), each.bare_message or each.message), []).append((options, each))
    return Validation(
        tuple(sorted(chain.from_iterable(map(_once, alike.values())), key=Diagnostic.sort_key)),
        sum((each.counts for each in results), Counter()),
        tuple(dict.fromkeys(name for each in results for name in each.environments)),
        sum((each.left_out for each in results), Counter()),
    )


def _once(alike: Sequence[tuple[Options, Diagnostic]]) -> list[Diagnostic]:
    """One finding for all projects that have it, and as an error if it is one for any."""
    found = [each for _, each in alike]
    folders = dict.fromkeys(os.path.relpath(each.project.parent) for each, _ in alike if each.project)
    if len(folders) < 2:
        return found
    first = min(found, key=lambda each: each.severity != "error")
    if any(each.message != first.message for each in found):
        where = series([quote(from_system(name), 200) for name in folders], limit=3)
        first = replace(first, message=f"{first.bare_message or first.message} (the projects in {where})")
    objects = dict.fromkeys(name for each in found for name in each.objects)
    environments = dict.fromkeys(name for each in found for name in each.environments)
    return [replace(first, objects=tuple(objects), environments=tuple(environments))]


def compile_sources(
    options: Options,
    *,
    read_secrets: bool,
    allow_empty: bool = False,
    warnings_per_rule: int | None = None,
    targets: Sequence[str] = (),
    builds: list[Build] | None = None,
) -> "Desired":
    """The chosen environment's desired state. An error anywhere stops it, whatever PATHS say.

    Warnings past `warnings_per_rule` are only counted, which saves finding their lines. 0 drops them all.
    Secrets are read only for what PATHS and `targets` leave in, so a plan must be given the same targets.
    `builds` is given the environment's objects.
    """
    from agentcfg.compiler.desired import to_desired
    from agentcfg.model.desired import is_targeted

    project = load_project(options)
    name = project.chosen_environment()
    sources = Sources(project)
    if not allow_empty:
        sources.require_objects()
    warn_of_skipped(sources)
    build = Build(sources, name)
    if builds is not None:
        builds.append(build)
    if read_secrets:
        build.read_secrets(
            key for key in build.selected() if is_targeted(key, build.objects[key].unit.companion_of, targets)
        )
    return to_desired(build, *_policies_and_tests(build), warnings_per_rule, secrets_read=read_secrets)


def compile_environments(
    project: Project, names: Sequence[str], *, warnings_per_rule: int | None = None, sound_part: bool = False
) -> Iterator["Desired"]:
    """Each environment in turn, without secrets, from one reading of the sources. They may be empty.

    With `warnings_per_rule`, the last environment has the warnings of all, and the others have none.
    With `sound_part`, an error is not raised: it joins the warnings, and its object is left out.
    """
    from agentcfg.compiler.desired import to_desired

    sources = Sources(project)
    warn_of_skipped(sources)
    for number, name in enumerate(names, 1):
        build, last = Build(sources, name), number == len(names)
        limit = warnings_per_rule if last or warnings_per_rule is None else 0
        # The errors add up, so the last environment raises those of all.
        with nullcontext() if last else suppress(InvalidSourcesError):
            yield to_desired(build, *_policies_and_tests(build), limit, sound_part=sound_part)


def errors_of(builds: Sequence[Build]) -> list[Diagnostic]:
    """The errors that `validate` would report for the result of `build_environments`. Call it once."""
    for build in builds:
        _policies_and_tests(build)
    return [found for found in builds[0].report.abridged(1)[0] if found.severity == "error"]


def new_errors(before: Sequence[Diagnostic], after: Sequence[Diagnostic]) -> list[Diagnostic]:
    """The errors of each rule and line that has more of them afterwards. An edit may change their words."""

    def place(found: Diagnostic) -> object:
        return found.rule, found.sort_key()[:3]

    more = Counter(map(place, after)) - Counter(map(place, before))
    return [found for found in after if place(found) in more]


def _policies_and_tests(build: Build) -> tuple[dict[str, str], list["DesiredTest"]]:
    """Enforce the policies, and return their checks and the tests. Their code is loaded only if needed."""
    policies = {}
    if any(build.units.entries("Policy")):
        from agentcfg.compiler.policies import enforce_policies

        policies = enforce_policies(build)
    if not any(build.units.entries("Test")):
        return policies, []
    from agentcfg.compiler.tests import compile_tests

    return policies, compile_tests(build)
