"""Holding one agent to a catalog: whole services and globs become names, and each name is checked."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from agentcfg.data.trees import KeyPath
from agentcfg.diagnostics import Finding
from agentcfg.model.agent import Agent
from agentcfg.model.builtin import Builtin, Role, SubAgent, ToolSelection
from agentcfg.model.catalog import LOCK_FILE, ToolCatalog
from agentcfg.model.globs import fits_any, has_wildcard
from agentcfg.model.inheritance import resolve_nodes
from agentcfg.rules.tools import ENTRIES, not_selected, unknown_tool
from agentcfg.secrets.marks import MARK_START
from agentcfg.text import Message, quote

_Selected = Mapping[str, set[str] | None]
"""By service, the names that an agent's nodes select. None is a whole service that is not locked."""


class Compiled(NamedTuple):
    """An agent with names for its globs and for the locked services that it takes whole."""

    agent: Agent
    findings: list[Finding]
    """At paths of the agent that was given."""
    unlocked: dict[str, KeyPath]
    """The services that it selects and that are not locked, each with its first place."""


class ToolCompiler:
    """Compiles the agents of one environment. Without a lock file it only refuses globs."""

    def __init__(self, catalog: ToolCatalog, *, has_lock: bool = True) -> None:
        self._catalog, self._has_lock = catalog, has_lock
        self._matches: dict[tuple[str, str], tuple[str, ...]] = {}

    def compile(self, agent: Agent) -> Compiled:
        """What matches nothing stays as it is written, so that no list of tools ever becomes empty."""
        findings: list[Finding] = []
        unlocked: dict[str, KeyPath] = {}
        selected: dict[str, set[str] | None] = {}
        for node in resolve_nodes(agent):
            for path, selection in node.selections():
                service = selection.mcp_service_id
                if service not in self._catalog:
                    unlocked.setdefault(service, (*path, "mcp_service_id"))
                if (names := self._selection(selection, path, findings)) != selection.tools:
                    agent = _with(agent, (*path, "tools"), names)
                before = selected.get(service, set())
                selected[service] = before.union(names) if names and before is not None else None
        permissions = agent.runtime.builtin and agent.runtime.builtin.permissions
        if permissions and (entries := permissions.auto_approve_tools) and not findings:
            exempt: list[str] = []
            for index, entry in enumerate(entries):
                exempt += self._entry(entry, (*ENTRIES, index), selected, findings)
            if (names := tuple(dict.fromkeys(exempt))) != entries:
                agent = _with(agent, ENTRIES, names)
        return Compiled(agent, findings, unlocked)

    def _names(self, service: str, glob: str) -> tuple[str, ...]:
        """What a name or a glob gives an agent. A tool's own name is never read as a glob."""
        if (tools := self._catalog.get(service)) is None:
            return () if has_wildcard(glob) else (glob,)
        if glob in tools:
            return (glob,) if tools[glob].first_page else ()
        if (service, glob) not in self._matches:
            offered = (name for name, tool in tools.items() if tool.first_page)
            self._matches[service, glob] = tuple(name for name in offered if fnmatchcase(name, glob or "*"))
        return self._matches[service, glob]

    def _selection(self, selection: ToolSelection, path: KeyPath, found: list[Finding]) -> tuple[str, ...]:
        service, names = selection.mcp_service_id, list[str]()
        if self._has_lock and MARK_START in service:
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

    def _entry(self, entry: str, path: KeyPath, selected: _Selected, found: list[Finding]) -> list[str]:
        """What an entry of `auto_approve_tools` becomes. A glob covers only tools that some node selects."""
        service, _, name = entry.partition("/")
        own, matches = selected.get(service, set()), self._names(service, name) if name else ()
        if entries := [f"{service}/{each}" for each in matches if own is None or each in own]:
            return entries
        if self._has_lock and MARK_START in entry:
            found.append(_hidden(path))
        elif name and not matches and (own is None or (own and self._has_lock)):
            found.append(self._unmatched(path, service, name))
        elif self._has_lock:
            known = [f"{each}/{tool}" for each, tools in selected.items() for tool in sorted(tools or ())]
            found.append(not_selected(path, entry, known))
        return [entry]

    def _unmatched(self, path: KeyPath, service: str, glob: str) -> Finding:
        """The error for a name or a glob that gives no tool."""
        if (tools := self._catalog.get(service)) is None:
            message = Message("the glob {} needs {} to be in the lock file", quote(glob), quote(service))
            return Finding("unknown-tool", path, message, "run `agentcfg lock`, or name the tools")
        if MARK_START in glob:
            return _hidden(path)
        if any(fits_any(name, [glob]) for name in tools):
            message = Message("{} is not on the first page of the tools of {}", quote(glob), quote(service))
            hint = "a gateway gives its agents only the first page; an MCP route offers every page"
            return Finding("unknown-tool", path, message, hint)
        hint = "`agentcfg tools` lists the locked tools; if the server has changed, run `agentcfg lock`"
        return unknown_tool(path, service, glob, tools, hint)


def has_glob(builtin: Builtin) -> bool:
    """Whether a glob is written in any node. It spares a project without a lock file the rest."""
    names = list(builtin.permissions.auto_approve_tools if builtin.permissions else ())
    nodes: list[Builtin | SubAgent | Role] = [builtin]
    for node in nodes:
        for selection in node.tools:
            names += selection.tools
        if topology := vars(node).get("topology"):  # a role has none
            nodes += topology.sub_agents
            nodes += filter(None, vars(topology.plan_execute).values()) if topology.plan_execute else ()
    return has_wildcard("".join(names))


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
