"""Agents and agent routes as JSON."""

from agentcfg.model.base import Wire
from agentcfg.model.outputs.objects import ObjectsOutput


def objects_json(agents: list[Wire], routes: list[Wire]) -> ObjectsOutput:
    """The shape that `compile` and `get` share. The objects must be masked already."""
    return {"format_version": 1, "agents": agents, "agent_routes": routes}
