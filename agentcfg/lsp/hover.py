"""What a tool or an agent is, in Markdown."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence

from agentcfg.compiler.build import Build
from agentcfg.model.kinds import Key
from agentcfg.model.lock import LockedTool
from agentcfg.model.names import Symbol
from agentcfg.queries.access import known_kinds
from agentcfg.reach.access import Filters, access_rows
from agentcfg.reach.fleet import Reach
from agentcfg.render.access import access_table
from agentcfg.render.lines import paint
from agentcfg.render.markdown import code, fence
from agentcfg.text import series


def symbol_markdown(symbol: Symbol, builds: Sequence[Build]) -> str:
    """A locked tool's description or an agent's powers, by environment where they differ. Otherwise empty."""
    environments = defaultdict(list)
    for build in builds:
        service, _, name = symbol.name.partition("/")
        if symbol.kind == "tool" and (tool := build.catalog.find(service, name)):
            environments[tool_markdown(symbol.name, tool)].append(build.environment)
        elif symbol.kind == "agent" and Key("agent", symbol.name) in build.objects:
            environments[_powers(symbol.name, build)].append(build.environment)
    return "\n\n".join(
        text if len(names) == len(builds) else f"In {series([*map(code, names)], limit=len(names))}: {text}"
        for text, names in environments.items()
    )


def tool_markdown(name: str, tool: LockedTool) -> str:
    """A server wrote the description, so none of it may be markup."""
    lines = [part for line in tool.description.splitlines() for part in textwrap.wrap(line, 90) or [""]]
    return f"{code(name)} ({tool.effect})" + (f"\n\n{fence('text', lines)}" if lines else "")


def _powers(agent: str, build: Build) -> str:
    """The agent's rows of `access`."""
    if not build.objects[Key("agent", agent)].sound:
        return f"{code(agent)} has errors, so its powers are not known."
    objects = {key: built.marked for key, built in build.objects.items()}
    rows = access_rows(Reach(objects, known_kinds(objects), catalog=build.catalog), Filters(agent=agent))
    if not (own := [row.access for row in rows if row.access.agent == agent]):
        return f"{code(agent)} can call no MCP tool."
    return f"{code(agent)} can call these tools.\n\n{fence('text', map(paint, access_table(own)))}"
