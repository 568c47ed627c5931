"""What each node of a builtin agent really gets, after inheritance."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from agentcfg.data.trees import KeyPath
from agentcfg.model.agent import Agent
from agentcfg.model.builtin import (
    ADDED_TOOLS,
    BUILTIN,
    ROLES,
    Builtin,
    Generation,
    Model,
    Role,
    SubAgent,
    ToolSelection,
    Topology,
)
from agentcfg.model.tool import Tool

WORKFLOW_KINDS = ("sequential", "parallel", "loop")
"""The kinds that only run their children: their own prompt, generation and tools have no effect."""
HEAD_KINDS = ("single", "supervisor", "deep")
"""The kinds that call a model themselves. At the root, they take the middlewares."""
HOST_ITERATIONS = {"loop": None, "planexecute": 10, "deep": 20, "executor": 20}
"""The kinds that heed `max_iterations`, with what 0 means. None is no limit."""
GENERAL_PURPOSE = "general-purpose"


class ToolApproval(NamedTuple):
    """Which MCP tool calls wait for a person. It is the same for all of an agent's nodes."""

    interactive: bool = False
    exempt: frozenset[Tool] = frozenset()

    def asks(self, tool: Tool) -> bool:
        """Whether a call of this tool needs approval."""
        return self.interactive and tool not in self.exempt


@dataclass(slots=True, eq=False, repr=False)
class Node:
    """The root, a sub-agent, a `planexecute` role, or the helper that a `deep` node adds for itself."""

    name: str
    kind: str
    """A topology kind, or one of `ROLES`."""
    path: KeyPath
    spec: Builtin | SubAgent | Role | None
    """What is written at `path`. None for a role without a block, and for a deep node's own helper."""
    topology: Topology | None
    parent: "Node | None"
    depth: int
    """The depth of the node's topology. The root's is 1."""
    model: Model
    model_path: KeyPath
    """Where the effective model is written."""
    calls_model: bool = False
    system_prompt: str = ""
    generation: Generation | None = None
    tools: tuple[ToolSelection, ...] = ()
    """The tools that the node can call. An executor without its own has those of its parent."""
    middlewares: tuple[str, ...] = ()
    max_iterations: int | None = None
    """The limit in force. None is no limit, or a kind that does not repeat."""
    in_custom: bool = False
    """Whether the node is at or below a `custom` root, whose factory may use anything that is written."""
    children: list["Node"] = field(default_factory=list)

    @property
    def may_call_model(self) -> bool:
        """Whether the node calls a model, or a factory may use its settings to do so."""
        return self.calls_model or self.in_custom

    @property
    def model_label(self) -> str:
        """The effective model and its LLM route, for people."""
        return f"{self.model.model or 'default'} on {self.model.llm_route_id or 'no route'}"

    def selections(self) -> list[tuple[KeyPath, ToolSelection]]:
        """The tool selections that are written on the node, with their paths, even if it can't use them."""
        written = self.spec.tools if self.spec else ()
        return [((*self.path, "tools", index), selection) for index, selection in enumerate(written)]

    def added_tools(self) -> dict[str, str]:
        """Each tool that a middleware gives the node, with that middleware's name."""
        return {tool: name for name in self.middlewares for tool in ADDED_TOOLS.get(name, ())}

    def granted(self, exempt: Iterable[Tool] = ()) -> dict[Tool, KeyPath]:
        """Each tool that the node can call, with the path that grants it.

        A whole service is a tool without a name, after those of its tools that are in `exempt`.
        """
        inherited = self.kind == "executor" and not (self.spec and self.spec.tools)
        owner = self.parent if inherited and self.parent else self
        found: dict[Tool, KeyPath] = {}
        for index, selection in enumerate(self.tools):
            service, path = selection.mcp_service_id, (*owner.path, "tools", index)
            for position, name in enumerate(selection.tools):
                found.setdefault(Tool(service, name), (*path, "tools", position))
            if not selection.tools:
                for tool in (*sorted(tool for tool in exempt if tool.service == service), Tool(service)):
                    found.setdefault(tool, path)
        return found


def tool_approval(agent: Agent) -> ToolApproval:
    """Which of the agent's tool calls wait for a person. In a `custom` topology none does."""
    builtin = agent.runtime.builtin
    permissions = builtin and builtin.topology.kind != "custom" and builtin.permissions
    if not permissions or permissions.mode != "interactive":
        return ToolApproval()
    entries = (entry.partition("/") for entry in permissions.auto_approve_tools)
    return ToolApproval(True, frozenset(Tool(service, tool) for service, _, tool in entries))


def resolve_nodes(agent: Agent) -> list[Node]:
    """Every node, parents first and the root at index 0. Empty unless the agent is builtin."""
    nodes: list[Node] = []
    if builtin := agent.runtime.builtin:
        _add_node(nodes, agent.name, builtin, BUILTIN, None, builtin.model, (*BUILTIN, "model"))
    return nodes


def _add_node(
    nodes: list[Node],
    name: str,
    spec: Builtin | SubAgent,
    path: KeyPath,
    parent: Node | None,
    handed: Model,
    handed_path: KeyPath,
) -> None:
    topology = spec.topology
    kind = topology.kind if topology else "single"
    node = Node(
        name, kind, path, spec, topology, parent, parent.depth + 1 if parent else 1, handed, handed_path
    )
    if spec.model is not None:
        # A block without a route is ignored by its own node, yet handed down to the children.
        handed, handed_path = spec.model, (*path, "model")
        if handed.llm_route_id:
            node.model, node.model_path = handed, handed_path
    node.in_custom = parent.in_custom if parent else kind == "custom"
    node.calls_model = kind in HEAD_KINDS or kind == "custom"
    if node.may_call_model:
        node.system_prompt, node.generation, node.tools = spec.system_prompt, spec.generation, spec.tools
    if parent is None and kind in HEAD_KINDS and isinstance(spec, Builtin) and spec.middlewares:
        node.middlewares = spec.middlewares.enabled()
    _attach(nodes, node)
    if topology is None:
        return
    if kind in HOST_ITERATIONS:
        node.max_iterations = topology.max_iterations or HOST_ITERATIONS[kind]
    if kind == "planexecute":
        for role in ROLES:
            _attach(nodes, _role(node, spec, topology, role))
    for index, child in enumerate(topology.sub_agents):
        _add_node(
            nodes, child.name, child, (*path, "topology", "sub_agents", index), node, handed, handed_path
        )
    if kind == "deep":
        _attach(nodes, _general_purpose(node))


def _attach(nodes: list[Node], node: Node) -> None:
    nodes.append(node)
    if node.parent:
        node.parent.children.append(node)


def _role(owner: Node, spec: Builtin | SubAgent, topology: Topology, name: str) -> Node:
    role: Role | None = getattr(topology.plan_execute, name, None)
    path = (*owner.path, "topology", "plan_execute", name)
    node = Node(name, name, path, role, None, owner, owner.depth, owner.model, owner.model_path, True)
    node.in_custom = owner.in_custom
    if role and role.model and role.model.llm_route_id:
        node.model, node.model_path = role.model, (*path, "model")
    node.generation = role.generation if role and role.generation else spec.generation
    if name == "executor":
        node.tools = role.tools if role and role.tools else spec.tools
        node.max_iterations = role.max_iterations if role and role.max_iterations else HOST_ITERATIONS[name]
    return node


def _general_purpose(head: Node) -> Node:
    node = Node(
        GENERAL_PURPOSE, "single", head.path, None, None, head, head.depth, head.model, head.model_path
    )
    node.calls_model, node.in_custom, node.middlewares = True, head.in_custom, head.middlewares
    node.system_prompt, node.generation, node.tools = head.system_prompt, head.generation, head.tools
    return node
