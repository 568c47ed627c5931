"""`tool-added` and `approval-removed` for builtin agents."""

from collections.abc import Iterable, Iterator

from agentcfg.data.trees import KeyPath
from agentcfg.diff.model import ForAnyNumber, Risk
from agentcfg.diff.risks.pairing import Measured, pair_nodes
from agentcfg.diff.risks.wording import named, node_name, risk
from agentcfg.model.agent import Agent
from agentcfg.model.catalog import ToolCatalog
from agentcfg.model.inheritance import Node, ToolApproval, resolve_nodes, tool_approval
from agentcfg.model.tool import Tool
from agentcfg.reach.tools import agent_powers
from agentcfg.text import Message, series

_MANNERS = {False: Message("without approval", asks=False), True: Message("asking first", asks=True)}


class _AgentTools:
    """All that some node of an agent can call."""

    def __init__(self, agent: Agent | None) -> None:
        self.gate = tool_approval(agent) if agent else ToolApproval()
        self.powers = {power.tool: power for power in reversed(agent_powers(agent))}
        """The first power for each tool, and for each whole service."""
        self.listed = {tool for tool in self.powers if tool.name}
        self.whole_services = {tool.service for tool in self.powers if not tool.name}

    def holds(self, tool: Tool) -> bool:
        return tool.is_among(self.powers)


def tool_risks(old: Agent | None, new: Agent, catalog: ToolCatalog) -> Iterator[Risk]:
    """Tools that become callable, and tools that stop asking."""
    if new.runtime.builtin is None:
        return
    before, after = _AgentTools(old), _AgentTools(new)
    yield from _added(before, after, catalog)
    if old and before.powers:
        yield from _passed_on(_same_nodes(old, new), before, after, catalog)
    if before.gate.interactive and (freed := _freed(before, after, catalog)):
        wording = "no longer asks before it calls {}"
        if new.runtime.builtin.topology.kind == "custom":
            wording += ": a custom topology has no approval gate"
        yield from (risk("approval-removed", path, wording, tools) for tools, path in freed)


def _added(before: _AgentTools, after: _AgentTools, catalog: ToolCatalog) -> Iterator[Risk]:
    opened = after.whole_services - before.whole_services
    for service in sorted(opened):
        path, manner = after.powers[Tool(service)].path, _MANNERS[after.gate.interactive]
        yield Risk(
            "tool-added", ForAnyNumber("can now call every tool of {}, {}", named(service), manner), path
        )
    # Of a service that is opened whole, only the exceptions to the sentence above are worth naming.
    listed = {tool for tool in after.listed if tool.service not in opened or tool in after.gate.exempt}
    for asks, manner in _MANNERS.items():
        if tools := [tool for tool in listed if not before.holds(tool) and after.gate.asks(tool) == asks]:
            predicate = ForAnyNumber("can now call {}, {}", _names(tools, catalog), manner)
            yield Risk("tool-added", predicate, after.powers[min(tools)].path)


def _passed_on(
    nodes: Iterable[tuple[Node | None, Node]], before: _AgentTools, after: _AgentTools, catalog: ToolCatalog
) -> Iterator[Risk]:
    """Tools that a node gains, and that another node had."""
    for earlier, node in nodes:
        had = earlier.granted() if earlier else {}
        gained = {tool for tool in node.granted() if before.holds(tool) and not tool.is_among(had)}
        services = {service for service, name in gained if not name}
        listed = {tool for tool in gained if tool.service not in services}
        listed |= {tool for tool in after.gate.exempt if tool.service in services and tool not in had}
        for asks, manner in _MANNERS.items():
            whole = sorted(services) if after.gate.interactive == asks else ()
            phrases: list[str] = [Message("every tool of {}", named(service)) for service in whole]
            if tools := [tool for tool in listed if after.gate.asks(tool) == asks]:
                phrases.append(_names(tools, catalog))
            for phrase in phrases:
                path = (*node.path, "tools")
                yield risk("tool-added", path, "now lets {} call {}, {}", node_name(node), phrase, manner)


def _names(tools: Iterable[Tool], catalog: ToolCatalog) -> str:
    """The tools as a series. It is never cut short, since any one may be the dangerous one."""
    labels = {"/".join(tool): Message(catalog.label(*tool)) for tool in sorted(tools)}
    names = [Message("{}{}", named(name), label) if label else named(name) for name, label in labels.items()]
    return series(names, limit=len(names))


def _same_nodes(old: Agent, new: Agent) -> Iterator[tuple[Node | None, Node]]:
    """Each node that could hold tools, with its old self. A `deep` node's helper only copies its parent."""
    sides = [
        [n for n in resolve_nodes(agent) if n.may_call_model and (n.spec or n.kind == "executor")]
        for agent in (old, new)
    ]
    # Nodes pair up by a number, which here stands for their set of tools.
    tools = {node: frozenset(node.granted()) for side in sides for node in side}
    sets = sorted({*tools.values()}, key=lambda each: (len(each), sorted(each)))
    numbers = {each: number for number, each in enumerate(sets)}
    before, after = ([Measured(node, numbers[tools[node]], 0) for node in side] for side in sides)
    for earlier, item in pair_nodes(before, after):
        yield earlier.node if earlier else None, item.node


def _freed(before: _AgentTools, after: _AgentTools, catalog: ToolCatalog) -> list[tuple[str, KeyPath]]:
    """Phrases for the tools that no longer need approval, each with the path of the setting that decides."""
    services = set() if after.gate.interactive else before.whole_services & after.whole_services
    listed = {
        tool
        for tool in before.listed | after.listed
        if tool.service not in services
        and before.holds(tool)
        and after.holds(tool)
        and before.gate.asks(tool)
        and not after.gate.asks(tool)
    }
    phrases: dict[Tool, str] = {
        Tool(name): Message("any tool of {}", named(name)) for name in sorted(services)
    }
    if listed:
        phrases[min(listed)] = _names(listed, catalog)
    return [
        (text, (after.powers.get(t) or after.powers[Tool(t.service)]).approval_path)
        for t, text in phrases.items()
    ]
