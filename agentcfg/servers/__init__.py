"""Talking to the MCP servers that the sources name. Only `client` and `transports` import the SDK."""

from importlib.util import find_spec

from agentcfg.errors import AgentcfgError, missing_extra

WAIT_SECONDS = 60
"""The default time for a server to start and greet, and again for its whole list or for one call."""
MAX_PAGES = 100
MAX_TOOLS = 2_000
MAX_BYTES = 8 * 2**20
"""What a server may send for its greeting, for its whole list, or for one call."""


class ServerError(AgentcfgError):
    """An MCP server could not be started or reached, or its answer can't be used."""

    rule = "server-failure"


def require_sdk(command: str) -> None:
    """Say which extra to install, if the command can't import the client."""
    if find_spec("mcp") is None:
        raise missing_extra("mcp", f"`agentcfg {command}` needs the MCP SDK, which is not installed")
