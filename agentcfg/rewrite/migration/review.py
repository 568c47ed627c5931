"""What a migration leaves to a person. The migrated sources are compiled before any is written."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from agentcfg.compiler.build import Build
from agentcfg.compiler.sources import Sources
from agentcfg.compose.project import Options
from agentcfg.compose.project_file import load_project
from agentcfg.data.trees import value_at
from agentcfg.diagnostics import Diagnostic, Finding
from agentcfg.errors import InvalidSourcesError
from agentcfg.model.kinds import KINDS, Key, Kind
from agentcfg.model.project import PROJECT_FILE
from agentcfg.model.versions import DEFAULT_VERSION, GatewayVersion
from agentcfg.rewrite.migration.forward import REVIEW, VersionStep
from agentcfg.source.host import Files, Host
from agentcfg.text import quote, series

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
"""By the property of `GatewayVersion` that makes each necessary."""


def store_steps(step: VersionStep) -> list[str]:
    """What must be done to the gateway's own store, in order."""
    return [text for feature, text in _STORE_STEPS.items() if step.gains(feature)]


class _Rewritten(Files):
    """The disk with new content in some files. With `alone`, it has no project file."""

    def __init__(self, contents: Mapping[Path, bytes], *, alone: bool) -> None:
        self._contents = {self.real(path): content for path, content in contents.items()}
        self._alone = alone

    def exists(self, path: str | Path, *, follow_links: bool = True) -> bool:
        hidden = self._alone and Path(path).name == PROJECT_FILE
        return not hidden and super().exists(path, follow_links=follow_links)

    def read(self, path: Path) -> bytes:
        return self._contents.get(self.real(path)) or super().read(path)


def review(options: Options, contents: Mapping[Path, bytes], step: VersionStep) -> list[Diagnostic]:
    """The errors that the target finds in the new contents and v0.5 does not, and what it may miss.

    Raises `InvalidSourcesError` if the new contents would lead an LLM route to another provider.
    """

    def compiled(texts: Mapping[Path, bytes], version: GatewayVersion) -> list[Build]:
        host = Host(files=_Rewritten(texts, alone=options.project is None))
        project = load_project(replace(options, host=host, gateway_version=str(version)))
        sources = Sources(project)
        return [Build(sources, name) for name in project.environment_names]

    baseline, after = compiled(contents, DEFAULT_VERSION), compiled(contents, step.target)
    if step.target.refuses_outer_provider_id and (
        moved := list(_redirected(compiled({}, DEFAULT_VERSION), baseline))
    ):
        raise InvalidSourcesError("the sources can't be converted", diagnostics=moved)
    known = set(map(_identity, _errors(baseline)))
    errors = [error for error in _errors(after) if _identity(error) not in known]
    return [*errors, *(_undefined(baseline) if step.gains("checks_listed_routes") else ())]


def _errors(builds: list[Build]) -> list[Diagnostic]:
    return [found for found in builds[0].report.diagnostics() if found.severity == "error"]


def _identity(found: Diagnostic) -> tuple[object, ...]:
    """What makes two diagnostics the same fault. Their words may name the version."""
    return found.rule, found.path, found.sort_key()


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
                if checked and Key(kind, name) not in build.objects:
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
