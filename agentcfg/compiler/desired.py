"""A build as the desired state that plan, apply and test take."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from agentcfg.compiler.build import Build, Built
from agentcfg.compiler.skipped import check_deletions
from agentcfg.diagnostics import Diagnostic, Finding, Severity
from agentcfg.errors import InvalidSourcesError
from agentcfg.model.desired import Desired, DesiredObject, DesiredTest
from agentcfg.model.kinds import Key
from agentcfg.secrets.by_path import SecretPath, marked_paths
from agentcfg.text import plural


def to_desired(
    build: Build,
    policies: dict[str, str],
    tests: Sequence[DesiredTest],
    warnings_per_rule: int | None,
    *,
    secrets_read: bool = False,
    sound_part: bool = False,
) -> Desired:
    """Raises the errors of the sources or, with `sound_part`, leaves out the objects that have one."""
    sources, project, report = build.sources, build.sources.project, build.report
    found, left_out = list[Diagnostic](), Counter[str]()
    if report.failed or warnings_per_rule is None:
        found = report.diagnostics(hidden_errors=True)
    elif warnings_per_rule:
        found, left_out = report.abridged(warnings_per_rule)
    diagnostics = _outside_validate(found)
    errors = [diagnostic for diagnostic in diagnostics if diagnostic.severity == "error"]
    if errors and not sound_part:
        message = f"the sources have {plural(len(errors), 'error')}; the first: {errors[0].message}"
        raise InvalidSourcesError(message, diagnostics=diagnostics)
    if project.narrowed and report.failed:  # only by `test-cannot-pass`, which PATHS may hide
        diagnostics = _outside_validate(report.diagnostics())
    keys = (key for key in sorted(build.objects) if not errors or build.objects[key].sound)
    return Desired(
        environment=project.environment(build.environment),
        objects={key: _desired(build, key) for key in keys},
        selected=frozenset(build.selected()) if project.narrowed else None,
        secrets_read=secrets_read,
        tests=tuple(tests),
        shared=tuple(project.tree.shared),
        policies=policies,
        catalog=build.catalog,
        warnings=tuple(diagnostics),
        more_warnings=left_out.total(),
        files=(*([project.file] if project.file else []), *sources.used_files()),
        empty_sources=tuple(sources.found.empty_folders),
        check_deletions=partial(check_deletions, sources, build.environment),
    )


def _outside_validate(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """The diagnostics with `test-cannot-pass` as a warning: such a test must still run, and fail."""
    return [
        replace(found, severity="warning") if found.rule == "test-cannot-pass" else found
        for found in diagnostics
    ]


def _desired(build: Build, key: Key) -> DesiredObject:
    built = build.objects[key]

    def diagnose(finding: Finding, severity: Severity) -> Diagnostic:
        return build.report.diagnose(built.unit, built.as_written(finding), severity)

    paths, agent = _secret_paths(built), built.unit.companion_of
    file = build.sources.project.relative(built.unit.entry.document.file.path)
    return DesiredObject(key, built.value, built.marked, paths, diagnose, built.faulty_secrets, agent, file)


def _secret_paths(built: Built) -> frozenset[SecretPath]:
    """Where secrets stand, as written and as normalized: a secret `cwd` is also the default root."""
    if not built.unit.expanded.secrets:
        return frozenset()
    return frozenset((*marked_paths(built.unit.expanded.data), *marked_paths(built.marked.to_wire())))
