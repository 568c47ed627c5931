"""Choosing an engine and giving it its settings."""

from dataclasses import dataclass, field
from urllib.parse import unquote

from agentcfg.data.trees import map_text
from agentcfg.errors import UsageError
from agentcfg.evals.engines.mock import MockEngine
from agentcfg.evals.engines.protocol import Engine
from agentcfg.model.desired import Desired
from agentcfg.model.project import GatewaySettings
from agentcfg.model.route import AgentRoute
from agentcfg.model.test import EngineName
from agentcfg.net import http_url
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
        return CopilotEngine(connection.model_url, key, in_url)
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
    routes = [
        AgentRoute.model_validate(map_text(route.to_wire(), GatewayEngine.fill))
        for route in desired.agent_routes
        if route.agent_id in tested
    ]
    key = connection.virtual_key or environment.expand(settings.virtual_key)
    tls = tls_context(url, settings, environment)
    if _url_credentials(url, "the turns URL"):
        raise UsageError("the turns URL holds a user or password, which turns do not use", hint=KEY_HINT)
    return GatewayEngine(url, _header_value(key, "the virtual key"), routes, tls)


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
