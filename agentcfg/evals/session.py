"""One `agentcfg test`: choose the tests and the engine, run the tests, and save the reports."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from pathlib import Path

from agentcfg.compiler import compile_sources
from agentcfg.compose.project import Options
from agentcfg.diagnostics import Diagnostic
from agentcfg.errors import UsageError
from agentcfg.evals.engines.credentials import header_value, url_credentials
from agentcfg.evals.engines.mock import MockEngine
from agentcfg.evals.engines.protocol import Engine
from agentcfg.evals.reports.build import build_reports
from agentcfg.evals.reports.files import prepare_folder, save_reports
from agentcfg.evals.runner import plan_trials, run_trials, select_tests
from agentcfg.files import STATE_FOLDER
from agentcfg.model.desired import Desired
from agentcfg.model.kinds import Key
from agentcfg.model.project import GatewaySettings
from agentcfg.model.route import AgentRoute
from agentcfg.model.test import EngineName
from agentcfg.net import http_url
from agentcfg.outputs.reports import TestOutput
from agentcfg.reach.fleet import Reach
from agentcfg.reach.routing import CallerRequest
from agentcfg.secrets.by_value import is_hidden
from agentcfg.text import quote


@dataclass(frozen=True)
class EngineSettings:
    """What the command line says about reaching models and gateways. It wins over the project file."""

    model_url: str = field(default="", repr=False)
    model_api_key: str = field(default="", repr=False)
    turns_url: str = field(default="", repr=False)
    virtual_key: str = field(default="", repr=False)


def make_engine(
    name: EngineName,
    desired: Desired,
    connection: EngineSettings,
    agents: Collection[str],
    *,
    fetch_key: bool = False,
) -> Engine:
    """An engine for these agents, not yet initialized. Only the chosen one's libraries are loaded.

    With `fetch_key`, a virtual key that is needed and not given is read from the gateway's Admin API.
    """
    if name == "local":
        from agentcfg.evals.engines.local.engine import LocalEngine

        return LocalEngine(desired, agents, connection.model_url, connection.model_api_key)
    if name == "copilot":
        from agentcfg.evals.engines.copilot.engine import CopilotEngine

        in_url = url_credentials(connection.model_url, "the model URL") if connection.model_url else []
        key = header_value(connection.model_api_key, "the model's API key")
        return CopilotEngine(connection.model_url, key, in_url, desired.environment)
    if name == "gateway":
        return _gateway(desired, connection, agents, fetch_key)
    return MockEngine()


def _gateway(
    desired: Desired, connection: EngineSettings, agents: Collection[str], fetch_key: bool
) -> Engine:
    from agentcfg.evals.engines.gateway.engine import KEY_HINT, GatewayEngine
    from agentcfg.store.gateway.connection import tls_context

    environment = desired.environment
    settings = environment.settings.gateway or GatewaySettings()
    url = connection.turns_url or environment.expand(settings.turns_url)
    if not url:
        message = f"environment {quote(environment.name)} does not say where its gateway serves turns"
        raise UsageError(message, hint="set `gateway.turns_url` in the project file, or pass --turns-url")
    reach = Reach({key: item.marked for key, item in desired.objects.items()})
    routes = [
        route for route in desired.agent_routes if route.agent_id in agents and _gets_turns(route, url, reach)
    ]
    key = connection.virtual_key or environment.expand(settings.virtual_key)
    tls = tls_context(url, settings, environment)
    if url_credentials(url, "the turns URL"):
        raise UsageError("the turns URL holds a user or password, which turns do not use", hint=KEY_HINT)
    if fetch_key and not key:
        key, routes = _own_key(desired, reach, routes)
    return GatewayEngine(url, header_value(key, "the virtual key"), routes, tls, environment)


def _gets_turns(route: AgentRoute, url: str, reach: Reach) -> bool:
    """Whether the route is enabled, and no other one of the sources wins a turn that is sent to it."""
    match, address = route.match_policy, http_url(url)
    host = match.host or (address and address.hostname) or ""
    method = next(filter(is_hidden, match.methods), "POST")  # a secret may stand for POST
    winners = reach.routing.winners(CallerRequest(f"{match.path_prefix.rstrip('/')}/turn", host, method))
    return not route.disabled and any(each.key == Key("agent_route", route.id) for each in winners)


def _own_key(desired: Desired, reach: Reach, routes: list[AgentRoute]) -> tuple[str, list[AgentRoute]]:
    """The secret of the sources' narrowest working key for these routes, and the routes to use with it."""
    from agentcfg.store.connect import open_gateway

    usable = [route for route in routes if route.protocol == "agent"]
    needs_key = all(route.auth_policy.require_virtual_key for route in usable)
    if not (needs_key and (gateway := open_gateway(desired.environment))):
        return "", routes
    ways_in = (reach.entrance(reach.routing.routes[Key("agent_route", route.id)]) for route in usable)
    callers = {caller for entrance in ways_in for caller in entrance.callers()}
    with closing(gateway):
        live = gateway.read(frozenset(["virtual_key"])).objects if callers else {}
    for key in sorted(desired.virtual_keys, key=lambda key: len(key.allowed_route_ids)):
        listed = (route for route in usable if route.id in key.allowed_route_ids)
        allowed = [route for route in listed if (route.id, key.id) in callers]
        stored = live.get(Key("virtual_key", key.id))
        if allowed and stored and isinstance(secret := stored.view.get("key"), str):
            return secret, allowed
    return "", routes


def run_session(
    options: Options,
    engine: EngineName,
    settings: EngineSettings,
    *,
    models: Sequence[str],
    targets: Sequence[str],
    report_dir: Path | None,
    jobs: int,
    warn: Callable[[Sequence[Diagnostic]], None],
    progress: Callable[[str, int], AbstractContextManager[Callable[[], None]]],
) -> TestOutput:
    """The session's report, with the names of the files that were saved."""
    desired = compile_sources(options, read_secrets=False)
    warn([warning for warning in desired.warnings if warning.rule.startswith("test-")])
    tests = select_tests(desired, targets, engine)
    groups = plan_trials(desired, tests, engine, models)
    runner = make_engine(engine, desired, settings, {item.test.agent for item in tests})
    folder = report_dir or desired.environment.root / STATE_FOLDER / "reports"
    prepare_folder(folder)
    with progress("Testing", sum(map(len, groups))) as advance:
        run_trials(runner, groups, jobs, advance)
    session, runs = build_reports(desired, runner, tests, groups)
    here = Path.cwd()
    paths = save_reports(folder, session, runs)
    first, *rest = (str(path.relative_to(here) if path.is_relative_to(here) else path) for path in paths)
    return {**session, "session_report": first, "run_reports": rest}
