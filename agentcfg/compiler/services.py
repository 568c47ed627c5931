"""The MCP services of each environment, for `lock`, which must work while the agents do not compile."""

from dataclasses import dataclass, field

from agentcfg.compiler.build import Build, Built, secret_findings
from agentcfg.compiler.sources import Sources
from agentcfg.data.trees import Wire, texts_at
from agentcfg.diagnostics import Diagnostic
from agentcfg.model.lock import locked_settings
from agentcfg.model.mcp import MCPService
from agentcfg.secrets.marks import MARK_START


@dataclass(frozen=True)
class Service:
    """An MCP service in one environment. One that the sources only name has no `marked` and no `value`."""

    id: str
    environment: str
    marked: MCPService | None = field(default=None, repr=False)
    value: MCPService | None = field(default=None, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """The values of the secrets that it uses."""
    errors: tuple[Diagnostic, ...] = ()
    """What is wrong with its definition."""
    missing_secrets: tuple[Diagnostic, ...] = ()

    @property
    def settings(self) -> Wire | None:
        """What the lock file knows it by."""
        return locked_settings(self.marked) if self.marked else None


def compile_services(sources: Sources, environment: str) -> list[Service]:
    """Each service that the environment defines or names, with whichever secrets are set."""
    build = Build(sources, environment)
    build.read_secrets(key for key in build.objects if key.kind == "mcp_service")
    services = {
        name: Service(name, environment)
        for key, built in build.objects.items()
        for reference in key.spec.references
        if reference.target == "mcp_service"
        for _, name in texts_at(built.marked, reference.path)
        if name and MARK_START not in name
    }
    defined = (built for key, built in build.objects.items() if key.kind == "mcp_service")
    return list((services | {built.marked.id: _service(build, built) for built in defined}).values())


def _service(build: Build, built: Built) -> Service:
    assert isinstance(built.marked, MCPService) and isinstance(built.value, MCPService)
    unit, host = built.unit, build.sources.project.options.host
    names = {name for used in unit.expanded.secrets.values() for name in used}
    missing = (found for found in secret_findings(unit, host) if found.rule == "missing-secret")
    hint = "set it, pass --env-file, or name the other services"
    return Service(
        built.marked.id,
        build.environment,
        built.marked,
        built.value,
        tuple(map(build.sources.project.environment(build.environment).secret_to_mask, names)),
        () if built.sound else tuple(build.report.errors_of(unit)),
        tuple(build.report.diagnose(unit, found._replace(hint=hint), "error") for found in missing),
    )
