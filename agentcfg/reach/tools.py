"""The MCP tools that each node can call, and whether a call asks first."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from agentcfg.data.trees import KeyPath
from agentcfg.model.agent import Agent
from agentcfg.model.builtin import BUILTIN
from agentcfg.model.globs import fits_any
from agentcfg.model.inheritance import Node, resolve_nodes, tool_approval
from agentcfg.secrets.by_value import SENSITIVE
from agentcfg.secrets.marks import MARK_START

_PERMISSIONS: KeyPath = (*BUILTIN, "permissions")


def is_hidden(text: str) -> bool:
    """Whether a mask or a secret's mark stands in the text, so that its value is not known."""
    return SENSITIVE in text or MARK_START in text


class Tool(NamedTuple):
    """A tool of an MCP service. Without a name, every tool of the service."""

    service: str
    name: str = ""

    def __str__(self) -> str:
        return f"{self.service}/{self.name or '*'}"

    def fits(self, glob: str) -> bool:
        """Whether the glob matches this tool or, for a whole service, could match one of its tools."""
        if is_hidden(self.service):
            return True
        if self.name and not is_hidden(self.name):
            return fits_any(str(self), [glob])
        # The glob's part for the service ends at a slash. Without one, a star must take the slash.
        last = "/" if "/" in glob else "*"
        starts = (glob[:end] for end, character in enumerate(glob, 1) if character == last)
        service = f"{self.service}/"
        return glob.startswith(service) or any(fnmatchcase(service, start) for start in starts)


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
        for granted, path in node.granted(gate.exempt).items():
            tool, asks = Tool(*granted), gate.asks(*granted)
            decided: KeyPath = (*_PERMISSIONS, "mode")
            if node.in_custom:
                decided = (*BUILTIN, "topology", "kind")
            elif tool in gate.exempt and str(tool) in places:
                decided = (*_PERMISSIONS, "auto_approve_tools", places[str(tool)])
            unsure = hidden_mode or (asks and (hidden_entry or (bool(entries) and is_hidden(str(tool)))))
            held.append(Power(node, tool, asks and not unsure, path, decided, unsure))
    return powers
