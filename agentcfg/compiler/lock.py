"""Matching one environment's services with the lock file's entries, and compiling its agents' tools."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, cast

from agentcfg.compiler.sources import Sources
from agentcfg.compiler.tools import ToolCompiler
from agentcfg.data.trees import KeyPath
from agentcfg.diagnostics import Finding
from agentcfg.model.agent import Agent
from agentcfg.model.catalog import ToolCatalog
from agentcfg.model.kinds import Key
from agentcfg.schema.check import rests_on
from agentcfg.secrets.marks import MARK_START
from agentcfg.text import Message, quote, series

if TYPE_CHECKING:
    from agentcfg.compiler.build import Built
    from agentcfg.model.mcp import MCPService


def compile_tools(sources: Sources, environment: str, objects: Mapping[Key, "Built"]) -> ToolCatalog:
    """Give each agent the names of its tools, report what is wrong, and return the environment's catalog."""
    catalog, stale = _match(sources, environment, objects) if sources.lock else (ToolCatalog(), set())
    # The compiler holds the tools, so no other object can take their ids while it is kept.
    tools = tuple((service, *map(id, locked.values())) for service, locked in catalog.items())
    compiler = sources.cache.get(("tools", tools), partial(ToolCompiler, catalog))
    told = {"", *stale}
    for built in objects.values():
        if not (isinstance(agent := built.marked, Agent) and agent.runtime.builtin):
            continue
        compiled = sources.cache.get((compiler, built.unit), partial(compiler.compile, agent))
        if not sources.lock or not stale.isdisjoint(compiled.unlocked):
            built.sound = False  # its tools are not known, which another error says
            continue
        unmatched = [*map(built.as_written, compiled.unmatched)]
        built.marked = built.value = compiled.agent
        for service in compiled.unlocked.keys() - told:
            told.add(service)
            if Key("mcp_service", service) not in objects and MARK_START not in service:
                sources.report.in_unit(built.unit, _unlocked(service, compiled.unlocked[service]))
        paths = [finding.path for finding in unmatched]
        further = (each for each in map(built.as_written, compiled.faults) if not rests_on(each, paths))
        for finding in (*unmatched, *further):
            built.sound = False
            if not rests_on(finding, built.unit.expanded.unknown):
                sources.report.in_unit(built.unit, finding)
    return catalog


def _match(
    sources: Sources, environment: str, objects: Mapping[Key, "Built"]
) -> tuple[ToolCatalog, set[str]]:
    """The locked tools, and the services whose entries are for other settings."""
    from agentcfg.model.lock import locked_settings

    catalog, stale, lock = ToolCatalog(), set[str](), sources.lock
    assert lock
    for service in sorted({*lock.services, *(key.id for key in objects if key.kind == "mcp_service")}):
        built = objects.get(Key("mcp_service", service))
        value = cast("MCPService", built.marked) if built else None
        settings = locked_settings(value) if value else None
        others = [each.settings for each in lock.services.get(service, ()) if each.settings]
        if entry := lock.entry(service, settings, environment):
            catalog[service] = {tool.name: tool for tool in entry.tools}
        elif built and settings and others:
            stale.add(service)
            differing = (
                [key for key in settings | old if settings.get(key) != old.get(key)] for old in others
            )
            if built.sound:
                sources.report.in_unit(built.unit, _stale(service, min(differing, key=len)))
        elif built and value and not value.disabled:
            sources.report.in_unit(built.unit, _unlocked(service, ("id",)))
    return catalog, stale


def _stale(service: str, keys: list[str]) -> Finding:
    names = series([f"`{key}`" for key in keys])
    message = Message("the MCP service {} was locked with another value of {}", quote(service), names)
    hint = f"run `agentcfg lock {service}`, and commit the lock file"
    return Finding("stale-lock", (keys[0],), message, hint, at_key=True)


def _unlocked(service: str, path: KeyPath) -> Finding:
    how = "" if path == ("id",) else " with --through-gateway: no source defines it"
    message = Message("the MCP service {} is not in the lock file", quote(service))
    return Finding("unlocked-service", path, message, f"run `agentcfg lock`{how}")
