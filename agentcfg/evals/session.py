"""One `agentcfg test`: choose the tests and the engine, run the tests, and save the reports."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from agentcfg.compiler import compile_sources
from agentcfg.compose.project import Options
from agentcfg.compose.project_file import load_project
from agentcfg.diagnostics import Diagnostic
from agentcfg.errors import UsageError
from agentcfg.evals.engines.mock import MockEngine
from agentcfg.evals.engines.protocol import Engine
from agentcfg.evals.reports.build import build_reports
from agentcfg.evals.reports.files import prepare_folder, save_reports
from agentcfg.evals.runner import plan_trials, run_trials, select_tests
from agentcfg.files import STATE_FOLDER
from agentcfg.model.desired import Desired
from agentcfg.model.project import GatewaySettings
from agentcfg.model.test import EngineName
from agentcfg.net import http_url
from agentcfg.outputs.reports import TestOutput
from agentcfg.text import quote


@dataclass(frozen=True)
class EngineSettings:
    """What the command line says about reaching models and gateways. It wins over the project file."""

    model_url: str = field(default="", repr=False)
    model_api_key: str = field(default="", repr=False)
    turns_url: str = field(default="", repr=False)
    virtual_key: str = field(default="", repr=False)


def make_engine(name: EngineName, desired: Desired, connection: EngineSettings) -> Engine:
    """An engine that is not yet initialized. Only the chosen one's libraries are loaded."""
    if name == "copilot":
        from agentcfg.evals.engines.copilot.engine import CopilotEngine

        in_url = _url_credentials(connection.model_url, "the model URL") if connection.model_url else []
        key = _header_value(connection.model_api_key, "the model's API key")
        return CopilotEngine(connection.model_url, key, in_url, desired.environment)
    if name == "gateway":
        return _gateway(desired, connection)
    return MockEngine()


def _gateway(desired: Desired, connection: EngineSettings) -> Engine:
    from agentcfg.evals.engines.gateway.engine import KEY_HINT, GatewayEngine
    from agentcfg.store.gateway.connection import tls_context

    environment = desired.environment
    settings = environment.settings.gateway or GatewaySettings()
    url = connection.turns_url or environment.expand(settings.turns_url)
    if not url:
        message = f"environment {quote(environment.name)} does not say where its gateway serves turns"
        raise UsageError(message, hint="set `gateway.turns_url` in the project file, or pass --turns-url")
    tested = {item.test.agent for item in desired.tests if item.selected}
    routes = [route for route in desired.agent_routes if route.agent_id in tested]
    key = connection.virtual_key or environment.expand(settings.virtual_key)
    tls = tls_context(url, settings, environment)
    if _url_credentials(url, "the turns URL"):
        raise UsageError("the turns URL holds a user or password, which turns do not use", hint=KEY_HINT)
    return GatewayEngine(url, _header_value(key, "the virtual key"), routes, tls, environment)


def _url_credentials(url: str, what: str) -> list[str]:
    """Check that this is an http(s) URL, and return the credentials that it holds."""
    parts = http_url(url)
    if not parts or not url.isprintable() or " " in url or parts.query or parts.fragment:
        raise UsageError(f"{what} is not a usable URL", hint="write http(s)://HOST[:PORT][/PATH]")
    return [unquote(part) for part in (parts.username, parts.password) if part]


def _header_value(key: str, what: str) -> str:
    """A key, fit to be sent. The line end that a secret file often has is dropped."""
    if not (key.strip().isascii() and key.strip().isprintable()):
        raise UsageError(f"{what} has characters that a header can't hold", hint="check how it is set")
    return key.strip()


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
    secret_names = load_project(options).model.secrets
    warn([warning for warning in desired.warnings if warning.rule.startswith("test-")])
    tests = select_tests(desired, targets, engine)
    groups = plan_trials(desired, tests, engine, models)
    runner = make_engine(engine, desired, settings)
    folder = report_dir or desired.environment.root / STATE_FOLDER / "reports"
    prepare_folder(folder)
    with progress("Testing", sum(map(len, groups))) as advance:
        run_trials(runner, groups, jobs, advance)
    session, runs = build_reports(desired, runner, tests, groups, secret_names)
    here = Path.cwd()
    paths = save_reports(folder, session, runs)
    first, *rest = (str(path.relative_to(here) if path.is_relative_to(here) else path) for path in paths)
    return {**session, "session_report": first, "run_reports": rest}
