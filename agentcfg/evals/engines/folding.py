"""An agent as one model gets it, with its sub-agents folded in: the prompt, the tools, and what is lost."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from agentcfg.data.trees import Wire
from agentcfg.evals.engines.collectors import bare_name
from agentcfg.evals.engines.protocol import Exchange
from agentcfg.model.abilities import node_label
from agentcfg.model.inheritance import GENERAL_PURPOSE
from agentcfg.text import quote, series, unused_name

_ANY_ARGUMENTS = {"type": "object", "properties": {}, "additionalProperties": True}


class OfferedTool(NamedTuple):
    """A tool as the model is told of it."""

    full_name: str
    description: str
    schema: Wire


def system_prompt(turn: Exchange) -> str:
    """The root's prompt, then each sub-agent's, then the `agentsmd` documents."""
    if turn.request.agent.runtime.acp:
        return f"You are a coding agent. Work only on the files in {turn.session.workspace.root}."
    parts = [
        f"When you act as {node_label(node)}:\n{node.system_prompt}" if node.parent else node.system_prompt
        for node in turn.abilities.nodes
        if node.system_prompt and not (node.name == GENERAL_PURPOSE and node.spec is None)
    ]
    return "\n\n".join([*parts, *turn.abilities.documents])


def offered_tools(turn: Exchange) -> dict[str, OfferedTool]:
    """The MCP tools by the name that the model sees: the bare one, as on a gateway, unless two share it."""
    catalog, abilities = turn.request.catalog, turn.abilities
    listed = (
        f"{service}/{name}" for service in abilities.whole_services for name in catalog.get(service, ())
    )
    known = (*abilities.tool_names, *listed, *turn.request.named_tools, *turn.request.tool_results)
    tools = [name for name in dict.fromkeys(known) if "/" in name and abilities.has_tool(name)]
    uses = Counter(["skill", *(bare_name(name) for name in tools)])
    offered: dict[str, OfferedTool] = {}
    for name in tools:
        service, _, bare = name.partition("/")
        tool = catalog.find(service, bare)
        description = tool.description if tool else f"The tool {name}."
        shown = offered_name(bare if uses[bare] == 1 else name.replace("/", "__"), offered)
        offered[shown] = OfferedTool(name, description, (tool and tool.input_schema) or _ANY_ARGUMENTS)
    return offered


def offered_name(name: str, taken: Collection[str]) -> str:
    """The name in the characters that providers take, with a number if it is taken."""
    return unused_name(re.sub(r"[^A-Za-z0-9_-]", "_", name)[:56], taken, "_")


def shortfalls(turn: Exchange) -> Iterator[str]:
    """What one model can't reproduce of the definition."""
    abilities, catalog = turn.abilities, turn.request.catalog
    if acp := turn.request.agent.runtime.acp:
        yield f"{acp.agent_type} was not run: a model with file tools, and no shell, stood in for it"
        return
    root = abilities.nodes[0]
    if root.kind != "single":
        yield f"the {root.kind} topology was not run: one model got every node's prompt and tools"
    if skipped := [name for name in root.middlewares if name not in ("skill", "agentsmd")]:
        yield f"these middlewares were not run: {series(skipped)}"
    if any(service not in catalog for service in abilities.services):
        yield "tools were offered by name alone: `agentcfg lock` records their descriptions and schemas"
    for service in (service for service in abilities.whole_services if service not in catalog):
        yield f"of the service {quote(service)}, only the tools that the test names were offered"
    if turn.request.resources:
        yield "a builtin agent has no file tools, so the model could not read `resources`"
