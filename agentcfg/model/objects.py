"""Naming the objects that a store holds, and the items of their lists."""

from typing import Any, Literal, NamedTuple

from agentcfg.model.agent import Agent
from agentcfg.model.route import AgentRoute
from agentcfg.model.scalars import clean_label, trim
from agentcfg.text import quote

Kind = Literal["agent", "agent_route"]
Action = Literal["create", "update", "delete"]
Managed = Agent | AgentRoute

MODELS: dict[Kind, type[Agent] | type[AgentRoute]] = {"agent": Agent, "agent_route": AgentRoute}

ITEM_KEYS = {"sub_agents": "name", "skills": "name", "docs": "path", "tools": "mcp_service_id"}
"""For each list of objects, the key that names an item. (`tools` inside a selection holds plain names.)"""


class Key(NamedTuple):
    """Names one object. Agents and agent routes have separate ids."""

    kind: Kind
    id: str

    def __str__(self) -> str:
        return f"{self.kind.replace('_', ' ')} {quote(self.id)}"


def item_name(list_key: object, item: Any) -> str | None:
    """The normalized name of an item of the list under `list_key`, if it has one."""
    name_key = ITEM_KEYS.get(list_key) if isinstance(list_key, str) else None
    name = item.get(name_key) if name_key and isinstance(item, dict) else None
    if not isinstance(name, str) or not (name := trim(name)):
        return None
    return clean_label(name) if name_key == "path" else name
