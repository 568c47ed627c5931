"""The risks of a change to the lock file, which may come with no change to any object."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from agentcfg.diff.model import Change, FieldChange, Risk
from agentcfg.diff.risks.fleet import Objects
from agentcfg.diff.risks.wording import named
from agentcfg.diff.words import word_diff
from agentcfg.model.catalog import ToolCatalog
from agentcfg.model.kinds import Key
from agentcfg.model.tool import Tool
from agentcfg.reach.fleet import Reach
from agentcfg.text import Message, plural, quote, series

if TYPE_CHECKING:
    from agentcfg.model.lock import LockedTool

_LESS_SAFE = {
    "read_only": (False, "is no longer read-only"),
    "destructive": (True, "is now destructive"),
    "idempotent": (False, "is no longer idempotent"),
    "open_world": (True, "now reaches the open world"),
}
"""For each hint, its less safe value, and what a change to that is called."""
_NO_WRITE = ("it is not written: only its entry in the lock file changes",)


def with_tool_changes(
    changes: Iterable[Change], services: Iterable[str], old: ToolCatalog, new: ToolCatalog, after: Objects
) -> list[Change]:
    """The changes, with the risks of these services' tools for whoever can reach them in `after`.

    A service that has such a risk, and no change of its own, gets one.
    """
    by_key, reach = {change.key: change for change in changes}, Reach(after, (), as_enabled=True)
    renamed = {
        key.id: old[was.id]
        for key, change in by_key.items()
        if key.kind == "mcp_service" and (was := change.renamed_from) and was.id in old
    }
    services, old = {*services, *renamed}, ToolCatalog(old | renamed)
    for service in sorted(name for name in services if name in old and old[name] != new.get(name)):
        key, fields, risks = Key("mcp_service", service), list[FieldChange](), list[Risk]()
        change = by_key.get(key) or Change(key, "update", None, None, (), effects=_NO_WRITE)
        for risk, edits in _service_risks(service, old[service], new, reach):
            risks.append(risk)
            fields += edits if change.action == "update" else ()
        if risks and change.action != "delete":
            by_key[key] = replace(change, fields=(*change.fields, *fields), risks=(*change.risks, *risks))
    return [by_key[key] for key in sorted(by_key)]


def _service_risks(
    service: str, old: Mapping[str, "LockedTool"], new: ToolCatalog, reach: Reach
) -> Iterator[tuple[Risk, list[FieldChange]]]:
    routes = [route.key.id for route in reach.routes_to(Key("mcp_service", service))]
    if service not in new:
        agents = {agent for tool, ids in reach.users.items() if tool.service == service for agent in ids}
        if users := _users(sorted(agents), routes):
            wording = "{}, used by {}, is no longer locked, so changes to its tools would go unseen"
            yield Risk("tool-changed", Message(wording, Key("mcp_service", service), users)), []
        return
    for name, tool in new[service].items():
        full_name, whole = named(f"{service}/{name}"), reach.users.get(Tool(service), [])
        if name not in old:  # an agent that names the tool has a change, and a risk, of its own
            if users := _users(whole if tool.first_page else [], routes):
                label = Message(new.label(service, name))
                yield Risk("tool-added", Message("{} can now call {}{}", users, full_name, label)), []
        elif (edits := _edits(old[name], tool)) and (
            users := _users(reach.agents_with(Tool(service, name), first_page=tool.first_page), routes)
        ):
            message = Message("{}, used by {}, {}", full_name, users, series([*edits.values()]))
            paths = {key: f"tools[{name}].{key}" for key in edits}
            fields = [FieldChange(at, at, getattr(old[name], k), getattr(tool, k)) for k, at in paths.items()]
            yield Risk("tool-changed", message), fields


def _edits(old: "LockedTool", new: "LockedTool") -> dict[str, str]:
    """By field, a phrase for what a model now reads differently, and for each hint that is less safe."""
    edits: dict[str, str] = {
        hint: Message(phrase, hint=hint)
        for hint, (unsafe, phrase) in _LESS_SAFE.items()
        if getattr(new, hint) == unsafe != getattr(old, hint) and not (hint == "idempotent" and old.read_only)
    }
    if old.input_schema != new.input_schema:
        edits["input_schema"] = Message("has another input schema", schema=True)
    if old.description != new.description:
        words = quote(word_diff(old.description, new.description), 400)
        edits["description"] = Message("has another description: {}", words)
    return edits


def _users(agents: list[str], routes: list[str]) -> str:
    """Some agents and MCP routes in words. Empty if there are none."""
    phrases = []
    for noun, ids in (("agent", agents), ("MCP route", routes)):
        names = series([quote(each) for each in ids])
        if len(ids) > 1:
            phrases.append(Message("{} ({})", plural(len(ids), noun), names))
        elif ids:
            phrases.append(Message("{} {}", Message(noun), names))
    return series(phrases)
