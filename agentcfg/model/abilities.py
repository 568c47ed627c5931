"""An agent's tools, skills and nodes, under the names by which a Test document refers to them."""

from agentcfg.model.agent import Agent
from agentcfg.model.builtin import InlineSkill
from agentcfg.model.inheritance import Node, resolve_nodes, tool_approval
from agentcfg.model.test import ACP_TOOLS
from agentcfg.model.tool import Tool


class Abilities:
    """What one agent can do. A tool is `service/tool`, a middleware's bare name, or an ACP kind."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.nodes = resolve_nodes(agent)
        self.gate = tool_approval(agent)
        self._granted = {node: node.granted(self.gate.exempt) for node in self.nodes}
        self._tools = [tool for tools in self._granted.values() for tool in tools]

    @property
    def is_opaque(self) -> bool:
        """Whether code that agentcfg can't see decides what the agent has."""
        return self.agent.runtime.http is not None or any(node.kind == "custom" for node in self.nodes)

    @property
    def skills(self) -> dict[str, InlineSkill]:
        """The skills that can be loaded, by name."""
        builtin = self.agent.runtime.builtin
        block = builtin and builtin.middlewares and builtin.middlewares.skill
        if not block or "skill" not in self.nodes[0].middlewares:
            return {}
        return {skill.name: skill for skill in block.skills}

    @property
    def documents(self) -> list[str]:
        """The text that `agentsmd` adds to each of the root's model calls."""
        builtin = self.agent.runtime.builtin
        block = builtin and builtin.middlewares and builtin.middlewares.agentsmd
        return (
            [doc.content for doc in block.docs] if block and "agentsmd" in self.nodes[0].middlewares else []
        )

    @property
    def tool_names(self) -> list[str]:
        """The tools that the definition names. A service taken whole has others too."""
        if self.agent.runtime.acp:
            return list(ACP_TOOLS)
        names = [str(tool) for tool in self._tools if tool.name]
        return list(dict.fromkeys([*names, *(tool for node in self.nodes for tool in node.added_tools())]))

    @property
    def services(self) -> list[str]:
        """The services of which some node may call a tool."""
        return list(dict.fromkeys(tool.service for tool in self._tools))

    @property
    def whole_services(self) -> list[str]:
        """The services of which some node may call every tool."""
        return list(dict.fromkeys(tool.service for tool in self._tools if not tool.name))

    def has_tool(self, name: str, nodes: list[Node] | None = None) -> bool:
        """Whether one of these nodes, by default any, can call the tool."""
        if self.agent.runtime.acp:
            return name in ACP_TOOLS
        service, slash, tool = name.partition("/")
        nodes = self.nodes if nodes is None else nodes
        if slash:
            return bool(tool) and any(Tool(service, tool).is_among(self._granted[node]) for node in nodes)
        return any(name in node.added_tools() for node in nodes)

    def may_have_tool(self, name: str) -> bool:
        """Whether the agent might have the tool, whose name may lack its service. An opaque agent might."""
        return self.is_opaque or any(
            map(self.has_tool, (name, *(f"{service}/{name}" for service in self.services)))
        )

    def asks(self, name: str) -> bool:
        """Whether a person is asked before the tool runs."""
        if acp := self.agent.runtime.acp:
            return acp.permission_mode == "interactive" and needs_acp_permission(name)
        service, slash, tool = name.partition("/")
        return bool(slash) and self.gate.asks(Tool(service, tool))

    def forbids(self, name: str) -> bool:
        """Whether the gateway refuses the tool without asking anyone."""
        acp = self.agent.runtime.acp
        return acp is not None and acp.permission_mode == "deny" and needs_acp_permission(name)

    def actors(self, by: str) -> list[Node]:
        """The nodes that may take a step of `by`. Empty is the root; a workflow acts by its children."""
        named = [node for node in self.nodes[1:] if f"/{node_label(node)}".endswith(f"/{by}")]
        if not by or (not named and by == self.agent.name):
            named = self.nodes[:1]
        return [actor for node in named for actor in _model_callers(node)]


def needs_acp_permission(kind: str) -> bool:
    """Whether a coding agent is taken to ask before this kind of tool. Looking around is free."""
    return kind not in ("read", "search", "think")


def node_label(node: Node) -> str:
    """The node's path as `parent/name`, without the root."""
    return f"{node_label(node.parent)}/{node.name}" if node.parent and node.parent.parent else node.name


def _model_callers(node: Node) -> list[Node]:
    if node.calls_model:
        return [node]
    return [caller for child in node.children for caller in _model_callers(child)]
