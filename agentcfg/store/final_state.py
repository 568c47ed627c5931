"""The rules across agents, checked on what a store would hold after some writes.

`apply` and the Manager both decide here.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from pydantic import ValidationError

from agentcfg.diagnostics import Finding
from agentcfg.model.agent import Agent
from agentcfg.model.objects import Key, Managed
from agentcfg.model.route import AgentRoute
from agentcfg.rules.fleet import check_fleet
from agentcfg.store.protocol import Stored


class Breach(NamedTuple):
    """A rule that the write of `key` would break."""

    key: Key
    finding: Finding
    other: Key | None
    """The route's other owner, or for a deletion the agent route that would be left without its target."""


def breaches(stored: Mapping[Key, Stored], written: Mapping[Key, Managed | None]) -> Iterator[Breach]:
    """What these writes would break; None is a deletion. Faults that they have no part in are left alone."""
    if not written:
        return
    staying = {
        key: outline for key, item in stored.items() if key not in written and (outline := _outline(item))
    }
    for conflict in check_fleet([*staying.values(), *filter(None, written.values())]):
        subject = staying.get(conflict.key)
        if conflict.key in written:
            yield Breach(conflict.key, conflict.finding, conflict.other)
        elif conflict.other and conflict.other in written:
            yield Breach(conflict.other, conflict.finding._replace(path=()), conflict.key)
        elif isinstance(subject, AgentRoute) and (target := Key("agent", subject.agent_id)) in written:
            message = f"{target} can't be deleted while {conflict.key} leads to it"
            hint = "delete that route too, or point it at another agent"
            yield Breach(target, Finding("agent-in-use", (), message, hint), conflict.key)


def _outline(stored: Stored) -> Managed | None:
    """Only what these rules read, so that an object which the model can't hold whole still counts."""
    wire, object_id = stored.wire, stored.key.id
    with suppress(ValidationError):
        if stored.key.kind == "agent_route":
            return AgentRoute.model_validate({"id": object_id, "agent_id": wire.get("agent_id", "")})
        return Agent.model_validate({"id": object_id, "routes": wire.get("routes") or {}}, extra="ignore")
    return Agent.model_validate({"id": object_id}) if stored.key.kind == "agent" else None
