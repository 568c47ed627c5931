"""`migrate --to`: a bundle or a whole project, with what that leaves to a person."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from agentcfg.compiler.build import Build, build_environments
from agentcfg.compiler.run import errors_of, new_errors
from agentcfg.compose.project import Options, Project
from agentcfg.compose.project_file import load_project
from agentcfg.compose.project_sources import read_sources
from agentcfg.data.trees import value_at
from agentcfg.diagnostics import Diagnostic, Finding
from agentcfg.errors import InvalidSourcesError, UsageError
from agentcfg.model.globs import matches
from agentcfg.model.kinds import KINDS, Key, Kind
from agentcfg.model.project import PROJECT_FILE
from agentcfg.model.versions import DEFAULT_VERSION, GatewayVersion, parse_version
from agentcfg.rewrite.changes import Changes, changed
from agentcfg.rewrite.migration.forward import REVIEW, VersionStep
from agentcfg.rewrite.migration.migrate import Migration, migrate, require_bundle
from agentcfg.source.overlay import overlaid
from agentcfg.text import quote, series
from agentcfg.yamledit.text_file import TextFile

_V04 = GatewayVersion((0, 4))
_STORE_STEPS = {
    "has_agent_routes": (
        "v0.5: apply the converted LLM routes, since a stored `cliauth_token` is refused at the next write. "
        "Credentials are in no bundle: store those of that type again, as `oauth_token`."
    ),
    "runs_http_agents": (
        "v0.6: before the upgrade, delete the http agents and their routes, and apply them again after it. "
        "One that v0.5 stored is expected to keep the new gateway from starting."
    ),
    "has_manifest": "v0.7: check that each object is under 4 MiB, the new limit on a request.",
    "refuses_budget": (
        "v0.7.3: a stored budget, tie between routes or `target_policy.provider_id` keeps it from starting, "
        "and older gateways add that key to every direct route. Resolve the ties, stop the old gateway, "
        "back up its store, and run the gateway's `scripts/repair-architecture-config` on it."
    ),
}
"""What must be done to the gateway's own store, in order, by the `GatewayVersion` attribute that needs it."""


@dataclass(frozen=True)
class Upgrade:
    """The files in their new form, and what is left to do."""

    files: list[Migration]
    """The project file comes last, so that it never declares a version that the sources have not reached."""
    findings: list[Diagnostic]
    """What needs a person, placed at the lines of the converted texts."""
    store_steps: list[str]


def upgrade_project(path: Path | None, target: GatewayVersion) -> Upgrade:
    """Every source and the project file. Raises `InvalidSourcesError` with all that can't be converted."""
    project = load_project(Options(project=path))
    if project.file is None:
        raise UsageError(f"no {PROJECT_FILE} is here or above", hint="name a bundle, or a project's folder")
    step = VersionStep(
        min(project.environment(name).gateway_version for name in project.environment_names), target
    )
    if step.start > target and step.start.dialect > target.dialect:
        raise UsageError(f"the project is on {step.start} already", hint="`migrate` only goes forward")
    found, _ = read_sources(project)
    files, problems = [], list(found.diagnostics)
    for source in found.files:
        try:
            files.append(migrate(TextFile.read(source, project.tree.name(source)), step))
        except InvalidSourcesError as error:
            problems += error.diagnostics
    if problems:
        raise InvalidSourcesError("the project can't be converted", diagnostics=problems)
    file = TextFile.read(project.file, project.tree.name(project.file))
    declared = changed(file, [_declare(project, target)], project_file=True)
    return _reviewed(Options(project=project.file), [*files, Migration(file, declared.source)], step)


def upgrade_bundle(file: TextFile, target: GatewayVersion) -> Upgrade:
    """Upgrade one bundle. A bundle does not name its version, so every step from v0.5 on is taken."""
    require_bundle(file)
    step = VersionStep(DEFAULT_VERSION, target)
    return _reviewed(Options(paths=(file.path,)), [migrate(file, step)], step)


def _declare(project: Project, target: GatewayVersion) -> Changes:
    """Sets the project's `gateway.version`, and each environment's own, where that is an earlier one.

    A project that declares none gets one only if an environment would inherit it.
    """
    changes, shared = Changes(), ("gateway", "version")
    own = [("environments", name, *shared) for name in project.environment_names]
    inherited = not all(value_at(project.data, path) for path in own)
    for path in (shared, *own):
        written = value_at(project.data, path)
        if (parse_version(str(written)) < target) if written else (path == shared and inherited):
            changes.values[path] = str(target).removeprefix("v")
    return changes


def _reviewed(options: Options, files: list[Migration], step: VersionStep) -> Upgrade:
    contents = {each.file.path: each.file.encode(each.text) for each in files if each.needed}
    findings = [*_review(options, contents, step), *(found for each in files for found in each.reviews)]
    whole = step._replace(start=_V04) if any(each.from_v04 for each in files) else step
    steps = [text for feature, text in _STORE_STEPS.items() if whole.gains(feature)]
    return Upgrade(files, sorted(findings, key=Diagnostic.sort_key), steps)


def _review(options: Options, contents: Mapping[Path, bytes], step: VersionStep) -> list[Diagnostic]:
    """The errors that the target finds in the new contents and v0.5 does not, and what it may miss.

    Raises `InvalidSourcesError` if the new contents would lead an LLM route to another provider.
    """

    # A bundle is checked by itself, even inside a project.
    starts = [Path(options.host.files.real(path)) for path in options.paths]
    folders = [
        folder for start in starts for folder in (*start.parents, options.host.cwd, *options.host.cwd.parents)
    ]
    project_files = [folder / PROJECT_FILE for folder in folders]

    def compiled(texts: Mapping[Path, bytes], version: GatewayVersion) -> list[Build]:
        host = overlaid(options.host, {**texts, **dict.fromkeys(project_files)})
        return build_environments(load_project(replace(options, host=host, gateway_version=str(version))))

    baseline, after = compiled(contents, DEFAULT_VERSION), compiled(contents, step.target)
    if step.target.refuses_outer_provider_id and (
        moved := list(_redirected(compiled({}, DEFAULT_VERSION), baseline))
    ):
        raise InvalidSourcesError("the sources can't be converted", diagnostics=moved)
    errors = new_errors(errors_of(baseline), errors_of(after))
    return [*errors, *(_undefined(baseline) if step.gains("checks_listed_routes") else ())]


def _redirected(before: list[Build], after: list[Build]) -> Iterator[Diagnostic]:
    """The routes whose two provider ids differ and come from separate layers, so that moving one matters."""
    path = ("target_policy", "provider_target", "provider_id")
    for old, new in zip(before, after, strict=True):
        for key, built in old.objects.items():
            if key.kind == "llm_route" and key in new.objects:
                was, becomes = (value_at(each.marked.to_wire(), path) for each in (built, new.objects[key]))
                if was != becomes:
                    message = (
                        f"moving `provider_id` into `provider_target` would change the provider of {key}"
                    )
                    hint = "its layers set both, and `provider_target` wins: use only that one"
                    finding = Finding("cannot-migrate", ("target_policy", "provider_id"), message, hint)
                    yield old.report.diagnose(built.unit, finding, "error")


def _undefined(builds: list[Build]) -> Iterator[Diagnostic]:
    """For each kind that must now exist when it is named, one warning with the ids that the sources lack."""
    missing: dict[Kind, dict[str, None]] = {}
    places: dict[Kind, Diagnostic] = {}
    for build in builds:
        for key, built in build.objects.items():
            for reference, path, name in key.spec.referenced(built.marked):
                kind = reference.target
                checked = path[0] == "routes" if key.kind == "agent" else kind == "provider"
                if (
                    checked
                    and (named := Key(kind, name)) not in build.objects
                    and not matches(named, build.external)
                ):
                    missing.setdefault(kind, {})[name] = None
                    if kind not in places:
                        finding = built.as_written(Finding(REVIEW, path, "", ""))
                        places[kind] = build.report.diagnose(built.unit, finding, "warning")
    for kind, names in missing.items():
        listed = series([quote(name) for name in names], limit=10)
        message = (
            f"from v0.7.3 each {KINDS[kind].noun} that is named must exist, and the sources lack {listed}"
        )
        yield replace(places[kind], message=message, hint="define what the gateway does not have already")
