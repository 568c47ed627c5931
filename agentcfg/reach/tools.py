"""The MCP tools that each node can call, and whether a call asks first."""

from typing import NamedTuple

from agentcfg.data.trees import KeyPath
from agentcfg.model.agent import Agent
from agentcfg.model.builtin import AUTO_APPROVED, BUILTIN, PERMISSIONS
from agentcfg.model.inheritance import Node, resolve_nodes, tool_approval
from agentcfg.model.tool import Tool
from agentcfg.secrets.by_value import is_hidden


class Power(NamedTuple):
    """A tool that one node can call.

    A node with a whole service has a power for that, and one more for each of its tools that is exempt.
    """

    node: Node
    tool: Tool
    asks: bool
    """Whether a person surely approves each call."""
    path: KeyPath
    """Where in the agent the tool is granted."""
    approval_path: KeyPath
    """Where in the agent `asks` is decided. Nothing need be written there."""
    may_ask: bool = False
    """Whether a secret decides if the call needs approval. `asks` is then false."""


def agent_powers(agent: Agent | None) -> list[Power]:
    """The powers of all nodes, in the order written, be the agent or the service disabled or not."""
    return [power for powers in powers_by_node(agent).values() for power in powers] if agent else []


def powers_by_node(agent: Agent) -> dict[Node, list[Power]]:
    """The powers of each node, the root first."""
    gate, builtin = tool_approval(agent), agent.runtime.builtin
    powers: dict[Node, list[Power]] = {node: [] for node in resolve_nodes(agent)}
    permissions = builtin.permissions if builtin and builtin.topology.kind != "custom" else None
    entries = permissions.auto_approve_tools if permissions else ()
    places = {entry: place for place, entry in reversed(list(enumerate(entries)))}
    hidden_mode = permissions is not None and is_hidden(permissions.mode)
    hidden_entry = any(map(is_hidden, entries))
    for node, held in powers.items():
        for tool, path in node.granted(gate.exempt).items():
            asks = gate.asks(tool)
            decided: KeyPath = (*PERMISSIONS, "mode")
            if node.in_custom:
                decided = (*BUILTIN, "topology", "kind")
            elif tool in gate.exempt and str(tool) in places:
                decided = (*AUTO_APPROVED, places[str(tool)])
            unsure = hidden_mode or (asks and (hidden_entry or (bool(entries) and is_hidden(str(tool)))))
            held.append(Power(node, tool, asks and not unsure, path, decided, unsure))
    return powers
