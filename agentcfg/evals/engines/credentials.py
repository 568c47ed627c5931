"""Checking the addresses and keys that an engine is given, and filling in the secrets that it needs."""

from typing import TypeVar
from urllib.parse import unquote

from agentcfg.data.trees import map_text
from agentcfg.errors import AgentcfgError, UsageError
from agentcfg.model.base import GatewayObject
from agentcfg.model.environment import Environment
from agentcfg.net import http_url
from agentcfg.secrets.marks import fill_marks

_Object = TypeVar("_Object", bound=GatewayObject)


def url_credentials(url: str, what: str) -> list[str]:
    """Check that this is an http(s) URL, and return the credentials that it holds."""
    parts = http_url(url)
    if not parts or not url.isprintable() or " " in url or parts.query or parts.fragment:
        raise UsageError(f"{what} is not a usable URL", hint="write http(s)://HOST[:PORT][/PATH]")
    return [unquote(part) for part in (parts.username, parts.password) if part]


def header_value(key: str, what: str) -> str:
    """A key, fit to be sent. The line end that a secret file often has is dropped."""
    if not (key.strip().isascii() and key.strip().isprintable()):
        raise UsageError(f"{what} has characters that a header can't hold", hint="check how it is set")
    return key.strip()


def fill_secrets(text: str, environment: Environment, label: str) -> str:
    """The text with the values of its secrets, which must be set. `label` says who needs them."""

    def value(name: str) -> str:
        if not (found := environment.secret(name)):
            message = f"the secret {name} is not set, and {label} needs it"
            hint = f"set {name} or {name}_FILE, or pass --env-file"
            raise AgentcfgError(message, hint=hint, rule="missing-secret")
        return found

    return fill_marks(text, value)


def with_secrets(marked: _Object, environment: Environment, label: str) -> _Object:
    """One object with the values of its secrets, which must be set. The project's others need not be."""
    wire = map_text(marked.to_wire(), lambda text: fill_secrets(text, environment, label))
    return type(marked).model_validate(wire)
