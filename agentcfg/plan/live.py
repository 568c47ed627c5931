"""What a plan learns from a running gateway: its version, its tools, and what each write interrupts."""

from collections.abc import Iterator
from functools import cache
from typing import cast

from agentcfg.data.trees import Wire
from agentcfg.diagnostics import Diagnostic, Finding, Severity
from agentcfg.model.agent import Agent
from agentcfg.model.kinds import Key
from agentcfg.model.lock import same_server
from agentcfg.model.switching import is_off
from agentcfg.plan.final_state import FinalState
from agentcfg.plan.placing import Found, placed
from agentcfg.reach.tools import agent_powers
from agentcfg.rules.tool_names import unknown_tool
from agentcfg.rules.versions import version_findings
from agentcfg.secrets.by_value import is_hidden
from agentcfg.store.protocol import Activity, Stored, Write
from agentcfg.text import plural, quote


def check_version(final: FinalState) -> list[Diagnostic]:
    """Errors for what a gateway of this version would refuse or misread."""
    if not final.scope.store.gateway:
        return []
    version = final.scope.state.existing.version
    written = (item for key, item in final.scope.selected.items() if key in final.written)
    found = ((item, found) for item in written for found in version_findings(item.key, item.value, version))
    refused = (finding for key in final.deleted for finding in version_findings(key, None, version))
    return [*placed(found, "error"), *dict.fromkeys(finding.placed(None) for finding in refused)]


def check_a2a_writes(final: FinalState) -> list[Diagnostic]:
    """An error for each write of an `a2a` route to a disabled agent. A gateway keeps one that it has."""
    found = []
    for key, wire in final.written.items() if final.scope.store.gateway else ():
        if key.kind != "agent_route" or not wire or wire.get("protocol") != "a2a":
            continue
        if is_off(final.wires.get(agent := Key("agent", wire["agent_id"]), {})):
            message = f"the gateway refuses to write an `a2a` route while the {agent} is disabled"
            hint = "apply the route with the agent enabled, and disable only the agent afterwards"
            finding = Finding("bad-a2a-route", ("agent_id",), message, hint)
            found.append((final.scope.desired.objects[key], finding))
    return placed(found, "error")


def check_tools(final: FinalState, severity: Severity) -> list[Diagnostic]:
    """What a gateway's services lack of the written agents' tools. Each service is asked once.

    A service that the plan leads to another server is not asked, since the old one would answer.
    """
    if not (gateway := final.scope.store.gateway):
        return []
    can_ask = cache(lambda service: _serves_as_now(Key("mcp_service", service), final))
    listed: dict[str, frozenset[str] | None] = {}
    unknown, unchecked = list[Found](), list[Found]()
    for key, wire in final.written.items():
        if key.kind != "agent" or wire is None or is_off(wire):
            continue
        item = final.scope.desired.objects[key]
        for power in agent_powers(cast(Agent, item.marked)):
            service, name = power.tool
            if not name or is_hidden(str(power.tool)) or not can_ask(service):
                continue
            if service not in listed and listed.setdefault(service, gateway.tool_names(service)) is None:
                message = (
                    f"tool names were not checked: the MCP service {quote(service)} did not list its tools"
                )
                hint = "see the gateway's log for that service"
                unchecked.append((item, Finding("tools-not-checked", power.path, message, hint)))
            elif (names := listed[service]) is not None and name not in names:
                hint, known = "the agent would fail to build;", sorted(names)
                if final.scope.desired.catalog.find(service, name):  # so it is not misspelt
                    hint, known = "it is locked, but the gateway's server lacks it: apply the service, or", []
                hint += " if the server has changed, run `agentcfg lock`"
                unknown.append((item, unknown_tool(power.path, service, name, known, hint)))
    return [*placed(unknown, severity), *placed(unchecked, "warning")]


def _serves_as_now(service: Key, final: FinalState) -> bool:
    """Whether the service is on, and leads to the same server before and after the plan."""
    old, new = (wires.get(service, {}) for wires in (final.scope.state.existing.known_wires, final.wires))
    return not (is_off(old) or is_off(new)) and same_server(old, new)


def effects(write: Write, stored: Stored | None) -> Iterator[str]:
    """What the write does to live work. Counts are those at the time of the plan."""
    if stored is None or write.key.kind != "agent":
        return
    before, activity = stored.wire, stored.activity
    if write.parks and is_off(before):
        yield "is parked first, to free its routes; it is disabled already"
    elif write.parks:
        yield "outage: it is parked first (disabled, to free its routes), and refuses turns meanwhile"
    if activity and activity.pending_permissions:
        yield f"drops {plural(activity.pending_permissions, 'pending approval')}"
    elif activity is None and _is_interactive(before["runtime"]) and not is_off(before):
        yield "drops any pending approvals"
    yield from _turns(before, write.wire, activity)


def _is_interactive(runtime: Wire) -> bool:
    builtin_mode = runtime.get("builtin", {}).get("permissions", {}).get("mode")
    return "interactive" in (builtin_mode, runtime.get("acp", {}).get("permission_mode"))


def _turns(before: Wire, after: Wire | None, activity: Activity | None) -> Iterator[str]:
    runtime = before["runtime"]
    if is_off(before):
        return
    if runtime["type"] == "http":
        if "card_url" in runtime.get("http", ()) and (
            not after or is_off(after) or after["runtime"] != runtime
        ):
            yield "cancels any running turns, and forgets its sessions"
        return
    is_acp = runtime["type"] == "acp"
    running = plural(activity.active_runs, "running turn") if activity and activity.active_runs else None
    if after is None or after["runtime"]["type"] != runtime["type"] or (is_acp and is_off(after)):
        if running or activity is None:
            yield f"cancels {running or 'any running turns'}"
        if is_acp:
            yield "stops its processes"
    elif is_acp and after["runtime"] != runtime:
        yield "restarts its processes" + (f", after {running}" if running else "")
    elif running and not is_acp:
        yield f"{running} will finish on the old definition"
