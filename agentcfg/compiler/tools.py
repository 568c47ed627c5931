"""Holding one agent to a catalog: whole services and globs become names, and each name is checked."""

from collections import defaultdict
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from agentcfg.data.trees import KeyPath
from agentcfg.diagnostics import Finding
from agentcfg.model.agent import Agent
from agentcfg.model.builtin import AUTO_APPROVED, ToolSelection
from agentcfg.model.catalog import LOCK_FILE, ToolCatalog
from agentcfg.model.globs import fits_any
from agentcfg.model.inheritance import resolve_nodes
from agentcfg.model.tool import Tool
from agentcfg.rules.tool_names import name_findings, unknown_tool
from agentcfg.secrets.marks import MARK_START
from agentcfg.text import Message, quote


class Compiled(NamedTuple):
    """An agent with names for its globs and for the locked services that it takes whole."""

    agent: Agent
    unmatched: list[Finding]
    """What gives no tool, at paths of the agent that was given."""
    faults: list[Finding]
    """What is wrong with the names that result, at paths of this `agent`."""
    unlocked: dict[str, KeyPath]
    """The services that it selects and that are not locked, each with its first place."""


class ToolCompiler:
    """Compiles the agents of one environment. The tools of a service that is not locked stay as they are."""

    def __init__(self, catalog: ToolCatalog) -> None:
        self._catalog = catalog
        self._matches: dict[tuple[str, str], tuple[str, ...]] = {}

    def compile(self, agent: Agent) -> Compiled:
        """What matches nothing stays as it is written, so that no list of tools ever becomes empty."""
        unmatched: list[Finding] = []
        unlocked: dict[str, KeyPath] = {}
        selected: dict[str, set[str]] = defaultdict(set)
        for node in resolve_nodes(agent):
            for path, selection in node.selections():
                if selection.mcp_service_id not in self._catalog:
                    unlocked.setdefault(selection.mcp_service_id, (*path, "mcp_service_id"))
                if (names := self._selection(selection, path, unmatched)) != selection.tools:
                    agent = _with(agent, (*path, "tools"), names)
                selected[selection.mcp_service_id].update(names)
        permissions = agent.runtime.builtin and agent.runtime.builtin.permissions
        if permissions and (entries := permissions.auto_approve_tools) and not unmatched:
            exempt: list[str] = []
            for index, entry in enumerate(entries):
                exempt += self._entry(entry, (*AUTO_APPROVED, index), selected, unmatched)
            if (names := tuple(dict.fromkeys(exempt))) != entries:
                agent = _with(agent, AUTO_APPROVED, names)
        if not (builtin := agent.runtime.builtin):
            return Compiled(agent, unmatched, [], unlocked)
        faults = name_findings(builtin, resolve_nodes(agent), self._is_unlocked, "tool-clash")
        return Compiled(agent, unmatched, [finding for _, finding in faults], unlocked)

    def _is_unlocked(self, tool: Tool) -> bool:
        return tool.service not in self._catalog

    def _names(self, service: str, glob: str) -> tuple[str, ...]:
        """What a name or a glob gives an agent. A tool's own name is never read as a glob."""
        if (tools := self._catalog.get(service)) is None:
            return (glob,)
        if glob in tools:
            return (glob,) if tools[glob].first_page else ()
        if (service, glob) not in self._matches:
            offered = (name for name, tool in tools.items() if tool.first_page)
            self._matches[service, glob] = tuple(name for name in offered if fnmatchcase(name, glob or "*"))
        return self._matches[service, glob]

    def _selection(self, selection: ToolSelection, path: KeyPath, found: list[Finding]) -> tuple[str, ...]:
        service, names = selection.mcp_service_id, list[str]()
        if MARK_START in service:
            found.append(_hidden((*path, "mcp_service_id")))
        elif not selection.tools and service in self._catalog:
            if not (offered := self._names(service, "")):
                message = Message("the MCP service {} has no tool for an agent", quote(service))
                hint = "remove the selection, which would allow every tool that the service gains"
                found.append(Finding("unknown-tool", (*path, "mcp_service_id"), message, hint))
            return offered
        for index, name in enumerate(selection.tools):
            if not (matches := self._names(service, name)):
                found.append(self._unmatched((*path, "tools", index), service, name))
            names += matches or (name,)
        return tuple(dict.fromkeys(names))

    def _entry(
        self, entry: str, path: KeyPath, selected: Mapping[str, set[str]], found: list[Finding]
    ) -> list[str]:
        """What an entry of `auto_approve_tools` becomes. A glob covers only tools that some node selects."""
        service, _, name = entry.partition("/")
        own, matches = selected.get(service, ()), self._names(service, name) if name else ()
        if entries := [f"{service}/{each}" for each in matches if each in own]:
            return entries
        if MARK_START in (entry if service in self._catalog else service):
            found.append(_hidden(path))
        elif name and own and not matches:
            found.append(self._unmatched(path, service, name))
        return [entry]

    def _unmatched(self, path: KeyPath, service: str, glob: str) -> Finding:
        """The error for a name or a glob that gives no tool of a locked service."""
        tools = self._catalog[service]
        if MARK_START in glob:
            return _hidden(path)
        if any(fits_any(name, [glob]) for name in tools):
            message = Message("{} is not on the first page of the tools of {}", quote(glob), quote(service))
            hint = "a gateway gives its agents only the first page; an MCP route offers every page"
            return Finding("unknown-tool", path, message, hint)
        hint = "`agentcfg tools` lists the locked tools; if the server has changed, run `agentcfg lock`"
        return unknown_tool(path, service, glob, tools, hint)


def _hidden(path: KeyPath) -> Finding:
    message = f"a secret hides which tool this is, so it can't be held to {LOCK_FILE}"
    return Finding("misplaced-secret", path, message, "write the name, or move it from `secrets` to `vars`")


def _with(part: Any, path: KeyPath, value: object) -> Any:
    """A copy of a model, or of a tuple of models, with another value at the path."""
    if not path:
        return value
    if isinstance(step := path[0], int):
        return (*part[:step], _with(part[step], path[1:], value), *part[step + 1 :])
    return part.model_copy(update={step: _with(getattr(part, step), path[1:], value)})
