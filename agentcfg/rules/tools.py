"""Rules for tool selections, and for which calls need approval."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from agentcfg.data.scalars import trim
from agentcfg.data.trees import KeyPath, value_at
from agentcfg.diagnostics import Finding
from agentcfg.model.builtin import BUILTIN, PERMISSION_MODES, Builtin, ToolSelection
from agentcfg.model.derived import SERVICES
from agentcfg.model.inheritance import Node
from agentcfg.model.tool import Tool
from agentcfg.rules.common import CheckedAgent, missing, negatives, not_one_of, unlisted
from agentcfg.text import Message, quote, suggest

_PERMISSIONS = (*BUILTIN, "permissions")
_MODE = (*_PERMISSIONS, "mode")
ENTRIES = (*_PERMISSIONS, "auto_approve_tools")


def selections(subject: CheckedAgent) -> Iterator[Finding]:
    """Each node's tools come from listed services, and do not clash."""
    for node in subject.nodes:
        chosen = node.selections()
        for path, selection in chosen:
            yield from _selection(subject, selection, path)
        if len(chosen) > 1:
            yield from _repeated_services(chosen)
    for name, finding in clashes(subject.nodes, "tool-name-clash"):
        yield finding._replace(path=subject.item_path(finding.path[:-1], name))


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
        yield Finding("no-permissions", (*node.path, "tools"), message, hint, (_PERMISSIONS,), at_key=True)


def _repeated_services(chosen: list[tuple[KeyPath, ToolSelection]]) -> Iterator[Finding]:
    """Services that a node selects twice."""
    first: dict[str, KeyPath] = {}
    for path, selection in chosen:
        service, here = selection.mcp_service_id, (*path, "mcp_service_id")
        if service and first.setdefault(service, here) != here:
            wording = "the service {} is selected twice, so its tools may be loaded twice"
            message, related = Message(wording, quote(service)), ((first[service], "first selected here"),)
            yield Finding("repeated-service", here, message, "join the two lists", (), related)


def clashes(nodes: Iterable[Node], rule: str) -> list[tuple[str, Finding]]:
    """Each name that a node gets twice, with its finding. Nodes that share their tools share that."""
    found = []
    for node in (node for node in nodes if len(node.tools) > 1 or node.middlewares):
        owners = {tool: f"the {name} middleware" for tool, name in node.added_tools().items()}
        names = [*owners, *(name for selection in node.tools for name in selection.tools)]
        for (service, name), path in node.granted().items() if len(set(names)) < len(names) else ():
            if name and (first := owners.setdefault(name, quote(service))) != quote(service):
                message = Message("the tool {} comes from both {} and {}", quote(name), first, quote(service))
                hint = "the model sees bare names: leave one out of `tools`, or give it to a sub-agent"
                found.append((name, Finding(rule, path, message, hint)))
    return list(dict.fromkeys(found))


def permissions(subject: CheckedAgent, builtin: Builtin) -> Iterator[Finding]:
    """The limits are not negative, and the permission settings fit their mode."""
    yield from negatives((*BUILTIN, "limits"), builtin.limits, "max_concurrent_turns", "turn_timeout_seconds")
    block = builtin.permissions
    if block is None:
        return
    yield from negatives(_PERMISSIONS, block, "timeout_seconds", "max_pending")
    if block.mode and block.mode not in PERMISSION_MODES:
        hint = "to deny a tool, leave it out of `tools`" if block.mode == "deny" else ""
        yield not_one_of(_MODE, block.mode, PERMISSION_MODES, hint)
    elif block.mode != "interactive":
        hint = "set `mode: interactive`, or remove it: as it is, every tool runs without asking"
        if block.auto_approve_tools:
            message = "`auto_approve_tools` needs `mode: interactive`"
            yield Finding("misplaced-setting", ENTRIES, message, hint, (_MODE,), at_key=True)
        for key in ("timeout_seconds", "max_pending"):
            if getattr(block, key) > 0:
                message = f"`{key}` has no effect unless the mode is `interactive`"
                yield Finding("unused-permission", (*_PERMISSIONS, key), message, hint, (_MODE,))
    elif builtin.topology.kind == "custom":
        message = "the gateway puts no approval gate on a `custom` topology"
        yield Finding("unused-permission", _MODE, message, "tools run without asking unless the factory asks")
    if block.auto_approve_tools:
        yield from _auto_approved(subject, block.auto_approve_tools)


def _auto_approved(subject: CheckedAgent, entries: tuple[str, ...]) -> Iterator[Finding]:
    """Each entry names a tool that some node selects, even a node that can't use it."""
    chosen = [selection for node in subject.nodes if node.spec for selection in node.spec.tools]
    pairs = {(each.mcp_service_id, name): None for each in chosen for name in each.tools or [""]}
    for entry in entries:
        service, _, name = entry.partition("/")
        if not (trim(service) and trim(name) and Tool(service, name).is_among(pairs)):
            known = [str(tool) for tool in map(Tool._make, pairs) if tool.name]
            reads = tuple((*node.path, "tools") for node in subject.nodes)
            yield not_selected(subject.item_path(ENTRIES, entry), entry, known)._replace(reads=reads)


def not_selected(path: KeyPath, entry: str, known: Iterable[str]) -> Finding:
    """The error for an entry of `auto_approve_tools` that is none of the `known` tools."""
    service, _, tool = entry.partition("/")
    fault = "among the agent's tools" if trim(service) and trim(tool) else "of the form `service/tool`"
    hint = "name a service and a tool that a `tools` list selects; a glob of tools needs `agentcfg lock`"
    message = Message("{} is not {}", quote(entry), Message(fault))
    return Finding("bad-auto-approve", path, message, hint if "*" in entry else suggest(entry, known, hint))


def unknown_tool(path: KeyPath, service: str, name: str, known: Iterable[str], otherwise: str) -> Finding:
    """The error for a name, or a glob, that fits none of a service's `known` tools."""
    message = Message("the MCP service {} has no tool {}", quote(service), quote(name))
    return Finding("unknown-tool", path, message, suggest(name, known, otherwise))
