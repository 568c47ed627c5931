"""Rules for tool selections, and for which calls need approval."""

from collections.abc import Iterator
from functools import lru_cache

from agentcfg.data.trees import KeyPath, value_at
from agentcfg.diagnostics import Finding
from agentcfg.model.builtin import (
    AUTO_APPROVED,
    BUILTIN,
    PERMISSION_MODES,
    PERMISSIONS,
    Builtin,
    ToolSelection,
)
from agentcfg.model.derived import SERVICES
from agentcfg.rules.common import CheckedAgent, missing, negatives, not_one_of, unlisted
from agentcfg.text import Message, quote

_MODE = (*PERMISSIONS, "mode")


def selections(subject: CheckedAgent) -> Iterator[Finding]:
    """Each node's tools come from listed services, each of which it selects once."""
    for node in subject.nodes:
        chosen = node.selections()
        for path, selection in chosen:
            yield from _selection(subject, selection, path)
        if len(chosen) > 1:
            yield from _repeated_services(chosen)


def _selection(subject: CheckedAgent, selection: ToolSelection, path: KeyPath) -> Iterator[Finding]:
    service, listed = selection.mcp_service_id, subject.agent.resources.mcp_service_ids
    if not service:
        yield missing((*path, "mcp_service_id"), "name the MCP service that the tools come from")
    elif service not in listed:
        yield unlisted("unlisted-service", "service", (*path, "mcp_service_id"), service, SERVICES, listed)
    names = (*path, "tools")
    for name, bare in _qualified(service, selection.tools):
        message = Message("{} has a service in front, so the server has no tool of that name", quote(name))
        hint = f"write {quote(bare)}" if bare.strip("*") else "to select all, leave `tools` out"
        yield Finding("qualified-tool", subject.item_path(names, name), message, hint)
    if not selection.tools and (written := value_at(subject.written, names)) is not None:
        yield _no_names(names, service, written)


def _no_names(path: KeyPath, service: str, written: list[str]) -> Finding:
    """The finding for a list of tools that is written, and names none."""
    if written:
        message = "every name in this list is blank, so the gateway would grant every tool of the service"
        hint = "name the tools, or leave `tools` out to grant all"
        return Finding("blank-tool-list", path, message, hint, (path,))
    message = Message("an empty list allows every tool of {}", quote(service))
    hint = "name the tools, or remove the selection; leave `tools` out if all are meant"
    return Finding("empty-tool-list", path, message, hint, (path,))


@lru_cache(maxsize=1024)  # templates repeat most selections
def _qualified(service: str, names: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each name with a service in front, as other lists and programs write it, and the bare name."""
    prefixes = (f"{service}/", f"{service}:", f"{service}__")
    found = [(name, name[len(start) :]) for name in names for start in prefixes if name.startswith(start)]
    return found + [(name, name[5:].partition("__")[2]) for name in names if name.startswith("mcp__")]


def unasked(subject: CheckedAgent, builtin: Builtin) -> Iterator[Finding]:
    """The lint for tools with no permission setting at all. A `custom` topology could not ask."""
    if (builtin.permissions and any(vars(builtin.permissions).values())) or builtin.topology.kind == "custom":
        return
    if node := next((node for node in subject.nodes if node.tools), None):
        node = node if node.spec and node.spec.tools else node.parent or node  # an executor inherits them
        message = "the agent has tools and no `permissions`, so it runs them all without asking"
        hint = "set `runtime.builtin.permissions.mode` to `interactive`, or to `auto_approve` if it is meant"
        yield Finding("no-permissions", (*node.path, "tools"), message, hint, (PERMISSIONS,), at_key=True)


def _repeated_services(chosen: list[tuple[KeyPath, ToolSelection]]) -> Iterator[Finding]:
    """Services that a node selects twice."""
    first: dict[str, KeyPath] = {}
    for path, selection in chosen:
        service, here = selection.mcp_service_id, (*path, "mcp_service_id")
        if service and first.setdefault(service, here) != here:
            wording = "the service {} is selected twice, so its tools may be loaded twice"
            message, related = Message(wording, quote(service)), ((first[service], "first selected here"),)
            yield Finding("repeated-service", here, message, "join the two lists", (), related)


def permissions(subject: CheckedAgent, builtin: Builtin) -> Iterator[Finding]:
    """The limits are not negative, and the permission settings fit their mode."""
    yield from negatives((*BUILTIN, "limits"), builtin.limits, "max_concurrent_turns", "turn_timeout_seconds")
    block = builtin.permissions
    if block is None:
        return
    yield from negatives(PERMISSIONS, block, "timeout_seconds", "max_pending")
    if block.mode and block.mode not in PERMISSION_MODES:
        hint = "to deny a tool, leave it out of `tools`" if block.mode == "deny" else ""
        yield not_one_of(_MODE, block.mode, PERMISSION_MODES, hint)
    elif block.mode != "interactive":
        hint = "set `mode: interactive`, or remove it: as it is, every tool runs without asking"
        if block.auto_approve_tools:
            message = "`auto_approve_tools` needs `mode: interactive`"
            yield Finding("misplaced-setting", AUTO_APPROVED, message, hint, (_MODE,), at_key=True)
        for key in ("timeout_seconds", "max_pending"):
            if getattr(block, key) > 0:
                message = f"`{key}` has no effect unless the mode is `interactive`"
                yield Finding("unused-permission", (*PERMISSIONS, key), message, hint, (_MODE,))
    elif builtin.topology.kind == "custom":
        message = "the gateway puts no approval gate on a `custom` topology"
        yield Finding("unused-permission", _MODE, message, "tools run without asking unless the factory asks")
