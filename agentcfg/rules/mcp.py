"""Rules for one MCP service."""

from collections.abc import Iterator

from agentcfg.diagnostics import Finding, removal
from agentcfg.model.mcp import AUTH_TYPES, TRANSPORTS, MCPService
from agentcfg.rules.commands import unstartable
from agentcfg.rules.common import (
    Context,
    doubled_scheme,
    missing,
    not_a_url,
    not_one_of,
    own_id,
)
from agentcfg.rules.pinning import unpinned_server
from agentcfg.text import did_you_mean

_TRANSPORT = ("transport",)
_IGNORED_KEYS = {
    "stdio": ("url", "post_url", "auth"),
    "sse": ("command", "args", "env"),
    "streamable_http": ("command", "args", "env", "post_url"),
}
_INSTEAD = {
    "auth": "remove it: a program gets its credential through `env`",
    "env": "remove it: a remote server gets its credential through `auth`",
}


def mcp_service(value: MCPService, context: Context) -> Iterator[Finding]:
    """A service's names, how it is reached, and its credentials."""
    yield from own_id(value.id, "service")
    if not value.name:
        yield missing(("name",), "give the service a `name` for people to read")
    yield from _transport(value)
    if value.transport == "stdio":
        yield from unpinned_server(value.command, value.args)
    if value.auth and value.auth.type and value.auth.type not in AUTH_TYPES:
        yield not_one_of(("auth", "type"), value.auth.type, AUTH_TYPES)
    yield from doubled_scheme(("auth", "api_key"), value.auth.api_key if value.auth else "")


def _transport(value: MCPService) -> Iterator[Finding]:
    if value.transport not in TRANSPORTS:
        hint = did_you_mean("http", "streamable_http") if value.transport == "http" else ""
        yield not_one_of(_TRANSPORT, value.transport, TRANSPORTS, hint)
        return
    if value.transport == "stdio":
        needed = "command"
        yield from unstartable(value.command, value.args)
    else:
        needed = "url"
        yield from not_a_url(("url",), value.url)
    if not getattr(value, needed):
        yield missing((needed,), f"`transport: {value.transport}` needs a `{needed}`", _TRANSPORT)
    for key in _IGNORED_KEYS[value.transport]:
        if (setting := getattr(value, key)) and (key != "auth" or any(setting.to_wire().values())):
            message = f"`{key}` is for another transport than `{value.transport}`, so the gateway ignores it"
            hint = _INSTEAD.get(key, "remove it, or change the transport")
            yield Finding(
                "other-transport", (key,), message, hint, (_TRANSPORT,), at_key=True, fix=removal(key)
            )
