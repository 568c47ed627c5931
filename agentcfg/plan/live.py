"""What a plan learns from a running gateway: its version, its tools, and what each write interrupts."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Protocol, runtime_checkable

from agentcfg.data.trees import KeyPath, Wire
from agentcfg.diagnostics import Diagnostic, Finding
from agentcfg.model.agent import Agent
from agentcfg.model.desired import DesiredObject
from agentcfg.model.inheritance import resolve_nodes
from agentcfg.model.kinds import Key
from agentcfg.plan.final_state import FinalState
from agentcfg.plan.placing import placed
from agentcfg.rules.versions import version_findings
from agentcfg.secrets.marks import MARK_START
from agentcfg.store.protocol import Activity, Existing, Stored, Write
from agentcfg.text import Message, plural, quote, suggest


@runtime_checkable
class ToolSource(Protocol):
    """A store that can ask MCP services for their tools."""

    def tool_names(self, service_id: str) -> frozenset[str] | None:
        """The names on the first page of the service's tools, or None if it does not answer."""


def check_version(
    written: Iterable[DesiredObject], deleted: Iterable[Key], existing: Existing
) -> list[Diagnostic]:
    """Errors for what a gateway of this version would refuse or misread."""
    if existing.inventory is None:
        return []
    version = existing.version
    found = ((item, found) for item in written for found in version_findings(item.key, item.value, version))
    refused = (finding for key in deleted for finding in version_findings(key, None, version))
    return [*placed(found, "error"), *dict.fromkeys(finding.placed(None) for finding in refused)]


def check_a2a_writes(final: FinalState) -> list[Diagnostic]:
    """An error for each write of an `a2a` route to a disabled agent. A gateway keeps one that it has."""
    found = []
    for key, wire in final.written.items() if final.place == "gateway" else ():
        if key.kind != "agent_route" or not wire or wire.get("protocol") != "a2a":
            continue
        if final.wires.get(agent := Key("agent", wire["agent_id"]), {}).get("disabled"):
            message = f"the gateway refuses to write an `a2a` route while the {agent} is disabled"
            hint = "apply the route with the agent enabled, and disable only the agent afterwards"
            finding = Finding("bad-a2a-route", ("agent_id",), message, hint)
            found.append((final.scope.desired.objects[key], finding))
    return placed(found, "error")


def check_tools(objects: Iterable[DesiredObject], store: object) -> list[Diagnostic]:
    """Warnings for tools that their service does not list. Each service is asked once."""
    if not isinstance(store, ToolSource):
        message = "tool names were not checked: only a gateway can ask MCP services for them"
        return [
            Diagnostic("tools-not-checked", "warning", message, "leave out `--check-tools` for this store")
        ]
    offered = cache(store.tool_names)
    silent: set[str] = set()
    found = [
        (item, finding)
        for item in objects
        if isinstance(item.marked, Agent)
        for finding in _unknown_tools(item.marked, offered, silent)
    ]
    return placed(found, "warning")


def _unknown_tools(
    agent: Agent, offered: Callable[[str], frozenset[str] | None], silent: set[str]
) -> Iterator[Finding]:
    for path, service, tool in _named_tools(agent):
        if MARK_START in service + tool or service in silent:
            continue
        if (names := offered(service)) is None:
            silent.add(service)
            message = f"tool names were not checked: the MCP service {quote(service)} did not list its tools"
            yield Finding("tools-not-checked", path, message, "see the gateway's log for that service")
        elif tool not in names:
            caveat = "check the name; the gateway shows only the first page of a service's tools"
            message = Message("the MCP service {} does not list a tool {}", quote(service), quote(tool))
            yield Finding("unknown-tool", path, message, suggest(tool, names, caveat))


def _named_tools(agent: Agent) -> Iterator[tuple[KeyPath, str, str]]:
    for node in resolve_nodes(agent):
        for index, selection in enumerate(node.spec.tools if node.spec else ()):
            for position, tool in enumerate(selection.tools):
                yield (*node.path, "tools", index, "tools", position), selection.mcp_service_id, tool
    permissions = agent.runtime.builtin and agent.runtime.builtin.permissions
    for index, entry in enumerate(permissions.auto_approve_tools if permissions else ()):
        service, _, tool = entry.partition("/")
        yield ("runtime", "builtin", "permissions", "auto_approve_tools", index), service, tool


def effects(write: Write, stored: Stored | None) -> Iterator[str]:
    """What the write does to live work. Counts are those at the time of the plan."""
    if stored is None or write.key.kind != "agent":
        return
    before, activity = stored.wire, stored.activity
    if write.parks and before.get("disabled"):
        yield "is parked first, to free its routes; it is disabled already"
    elif write.parks:
        yield "outage: it is parked first (disabled, to free its routes), and refuses turns meanwhile"
    if activity and activity.pending_permissions:
        yield f"drops {plural(activity.pending_permissions, 'pending approval')}"
    elif activity is None and _is_interactive(before["runtime"]) and not before.get("disabled"):
        yield "drops any pending approvals"
    yield from _turns(before, write.wire, activity)


def _is_interactive(runtime: Wire) -> bool:
    builtin_mode = runtime.get("builtin", {}).get("permissions", {}).get("mode")
    return "interactive" in (builtin_mode, runtime.get("acp", {}).get("permission_mode"))


def _turns(before: Wire, after: Wire | None, activity: Activity | None) -> Iterator[str]:
    runtime = before["runtime"]
    if before.get("disabled"):
        return
    if runtime["type"] == "http":
        if "card_url" in runtime.get("http", ()) and (
            not after or after.get("disabled") or after["runtime"] != runtime
        ):
            yield "cancels any running turns, and forgets its sessions"
        return
    is_acp = runtime["type"] == "acp"
    running = plural(activity.active_runs, "running turn") if activity and activity.active_runs else None
    if after is None or after["runtime"]["type"] != runtime["type"] or (is_acp and after.get("disabled")):
        if running or activity is None:
            yield f"cancels {running or 'any running turns'}"
        if is_acp:
            yield "stops its processes"
    elif is_acp and after["runtime"] != runtime:
        yield "restarts its processes" + (f", after {running}" if running else "")
    elif running and not is_acp:
        yield f"{running} will finish on the old definition"
