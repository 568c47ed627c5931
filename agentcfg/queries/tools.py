"""The locked tools of one environment, and the agents that have each."""

from typing import NamedTuple

from agentcfg.compiler import compile_sources
from agentcfg.compose.project import Options
from agentcfg.errors import AgentcfgError
from agentcfg.model.globs import fits_any
from agentcfg.model.lock import LockedTool
from agentcfg.model.tool import Tool
from agentcfg.reach.fleet import Reach
from agentcfg.text import quote, series, suggest


class ToolRow(NamedTuple):
    """A locked tool, under its name `service/tool`, with the enabled agents that can call it."""

    name: str
    tool: LockedTool
    agents: list[str]


def list_tools(options: Options, glob: str | None) -> tuple[list[ToolRow], list[str]]:
    """The tools whose full name, service or own name fits the glob, and a notice of what is not locked."""
    desired = compile_sources(options, read_secrets=False, warnings_per_rule=0)
    if not (catalog := desired.catalog):
        message = f"no MCP service is locked in environment {quote(desired.environment.name)}"
        raise AgentcfgError(message, hint="run `agentcfg lock`", rule="tool-not-found")
    reach = Reach({key: item.marked for key, item in desired.objects.items()}, known=())
    tools = {Tool(service, name): tool for service in catalog for name, tool in catalog[service].items()}
    rows = [
        ToolRow(str(key), tool, reach.users.get(key, []))
        for key, tool in tools.items()
        if glob is None or any(fits_any(text, [glob]) for text in (str(key), *key))
    ]
    if glob is not None and not rows:
        hint = suggest(glob, [*map(str, tools), *catalog], "without GLOB, every locked tool is listed")
        raise AgentcfgError(f"no locked tool matches {quote(glob)}", hint=hint, rule="tool-not-found")
    services = {*(tool.service for tool in reach.users), *(service.id for service in desired.mcp_services)}
    unlocked = series([quote(name) for name in sorted(services - catalog.keys())])
    return rows, [f"Not listed, since the lock file lacks them: the tools of {unlocked}."] if unlocked else []
