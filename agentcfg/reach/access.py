"""Who can make which tool run, as rows that filters narrow."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from agentcfg.errors import AgentcfgError
from agentcfg.model.abilities import node_label
from agentcfg.model.agent import PERMISSION_MODES
from agentcfg.model.globs import fits_any
from agentcfg.model.kinds import Key
from agentcfg.model.tool import Tool
from agentcfg.reach.fleet import UNKNOWN_KEY, Caller, Entrance, Reach
from agentcfg.secrets.by_path import mask
from agentcfg.text import did_you_mean, nearest, quote, series, suggest

_EVERY_TOOL = ("*", "*/*")


class Since(NamedTuple):
    """The history entry that granted a power."""

    number: int
    time: str
    actor: str
    approved_by: str | None


@dataclass(frozen=True)
class Access:
    """A tool that a node can call, or that an MCP route offers, with the callers who get that far."""

    agent: str | None
    node: str | None
    tool: str
    asks: bool
    entrances: tuple[Entrance, ...]
    since: Since | None = None

    @property
    def callers(self) -> tuple[Caller, ...]:
        """Each pair of a route and a key that may use it."""
        return tuple(caller for entrance in self.entrances for caller in entrance.callers())


class AccessRow(NamedTuple):
    """A row, with what is needed to find the apply that granted it."""

    access: Access
    tool: Tool | None
    """None stands for whatever an ACP or http agent can do."""
    caller_answers: bool = False
    """Whether the tool is unasked only because its callers need no key, and so approve their own calls."""


class Filters(NamedTuple):
    """What `access` is asked. A row must meet all that are set."""

    tool: str | None = None
    agent: str | None = None
    caller: str | None = None
    unasked: bool = False
    destructive: bool = False


def access_rows(reach: Reach, filters: Filters) -> Iterator[AccessRow]:
    """The rows of the agents, and then those of the MCP routes."""
    shown = cache(lambda text: str(mask({"": text}, ())[""]))
    wanted = {None} if filters.caller == "anyone" else {None, UNKNOWN_KEY, filters.caller}
    unrestricted = tuple(key for key in reach.unrestricted_keys if key in wanted)

    @cache
    def fits(tool: Tool) -> bool:
        named = filters.tool is None or tool.fits(filters.tool)
        return named and (not filters.destructive or reach.catalog.is_destructive(*tool))

    def callers(target: Key) -> tuple[Entrance, ...]:
        if filters.caller is None:
            return reach.entrances(target)
        narrowed = (
            Entrance(route, tuple(key for key in keys if key in wanted), others and unrestricted)
            for route, keys, others in reach.entrances(target)
        )
        return tuple(each for each in narrowed if each.size)

    def rows_of(agent: str) -> Iterator[AccessRow]:
        for power in reach.powers(agent):
            if fits(power.tool):
                node, tool = shown(node_label(power.node)), shown(str(power.tool))
                yield AccessRow(Access(agent, node, tool, power.asks, ()), power.tool)
        if (mode := unnamed_tools_mode(reach, agent)) and _may_have(reach, agent, filters.tool):
            yield AccessRow(Access(agent, None, "*", mode != "auto_approve", ()), None)

    for agent in _agents(reach, filters.agent):
        if (rows := [*rows_of(agent)]) and (
            (found := callers(Key("agent", agent))) or filters.caller is None
        ):
            refuses = unnamed_tools_mode(reach, agent) == "deny"
            for row in rows:
                parts = _by_callers(row, found, can_approve=row.access.asks and not refuses)
                yield from (part for part in parts if not (filters.unasked and part.access.asks))
    for service in sorted(_routed_services(reach)) if filters.agent is None else ():
        tool, locked = Tool(service), reach.catalog.get(service) if filters.destructive else None
        offered = [tool] if locked is None else [Tool(service, name) for name in locked]
        if any(map(fits, offered)) and (found := callers(Key("mcp_service", service))):
            yield AccessRow(Access(None, None, shown(str(tool)), False, found), tool)


def _by_callers(row: AccessRow, entrances: tuple[Entrance, ...], *, can_approve: bool) -> Iterator[AccessRow]:
    """The row with its callers. An agent asks its caller, so those without a key get an unasked row."""
    keyless = tuple(one for one in entrances if one.is_open and can_approve)
    if keyless:
        yield AccessRow(replace(row.access, asks=False, entrances=keyless), row.tool, caller_answers=True)
    if (others := tuple(one for one in entrances if one not in keyless)) or not keyless:
        yield AccessRow(replace(row.access, entrances=others), row.tool)


def unnamed_tools_mode(reach: Reach, agent_id: str) -> str | None:
    """An enabled ACP or http agent's `permission_mode`. If none is known, it counts as `auto_approve`."""
    key = Key("agent", agent_id)
    runtime = agent.runtime if reach.is_on(key) and (agent := reach.model(key)) else None
    if not (runtime and (runtime.acp or runtime.http)):
        return None
    mode = runtime.acp.permission_mode if runtime.acp else ""
    return mode if mode in PERMISSION_MODES else "auto_approve"


def _may_have(reach: Reach, agent_id: str, glob: str | None) -> bool:
    """Whether a filter keeps the tool `*`: it takes every tool, or one of a service that the agent lists."""
    services = reach.model(Key("agent", agent_id)).resources.mcp_service_ids
    return glob is None or glob in _EVERY_TOOL or any(Tool(service).fits(glob) for service in services)


def check_filters(reach: Reach, filters: Filters) -> list[str]:
    """Refuse a filter that names nothing, since no rows would read as "nobody can". Returns notices."""
    agents = _agents(reach, filters.agent)
    if filters.agent is not None and not agents:
        hint = suggest(filters.agent, _ids(reach, "agent"), "without --agent, every agent is listed")
        raise AgentcfgError(f"no agent matches {quote(filters.agent)}", hint=hint, rule="agent-not-found")
    notices = [] if filters.tool is None else _check_tool(reach, filters.tool)
    if filters.caller not in (None, "anyone", *(keys := _ids(reach, "virtual_key"))):
        name = str(filters.caller)
        if "virtual_key" in reach.known or nearest(name, ["anyone"], cutoff=0.8):
            hint = suggest(name, ["anyone", *keys], 'give "anyone", or the id of a virtual key')
            raise AgentcfgError("--caller names no virtual key", hint=hint, rule="key-not-found")
        notices.append("Keys are not known here, so every route that needs one is taken to allow this one.")
    if unseen := [quote(name) for name in agents if _is_unlisted(reach, name, filters.tool)]:
        notices.append(f"Not listed, since only builtin agents name their tools: {series(unseen, limit=5)}.")
    return notices


def _is_unlisted(reach: Reach, agent_id: str, glob: str | None) -> bool:
    """Whether an enabled agent may have a tool that the filter asks for, and has no row to say so."""
    if unnamed_tools_mode(reach, agent_id):
        return not _may_have(reach, agent_id, glob)
    agent = reach.model(key := Key("agent", agent_id))
    return reach.is_on(key) and not (agent and agent.runtime.builtin)


def _check_tool(reach: Reach, glob: str) -> list[str]:
    agents = [reach.model(Key("agent", name)) for name in _ids(reach, "agent")]
    held = reach.named_tools
    named = sorted(tool for tool in held if tool.name)
    if glob in _EVERY_TOOL or any(tool.fits(glob) for tool in named):
        return []
    listed = (name for agent in agents if agent for name in agent.resources.mcp_service_ids)
    services = {
        *(tool.service for tool in held),
        *listed,
        *_ids(reach, "mcp_service"),
        *_routed_services(reach),
    }
    near = nearest(glob.rpartition("/")[2], {tool.name for tool in named}, cutoff=0.85)
    meant = next((str(tool) for tool in named if tool.name == near), None)
    hint = did_you_mean(glob, meant) if meant else ""
    whole = {*(tool for tool in held if not tool.name), *map(Tool, _routed_services(reach))}
    if not any(Tool(service).fits(glob) for service in services):
        known = [f"{service}/*" for service in sorted(services)]
        hint = hint or suggest(f"{glob.partition('/')[0]}/*", known, "write SERVICE/NAME, or */NAME")
    elif all(service in reach.catalog for service in services if Tool(service).fits(glob)):
        hint = hint or "`agentcfg tools` lists the locked tools"
    elif not meant or glob.endswith("/*") or any(tool.fits(glob) for tool in whole):
        notice = f"No agent names a tool like {quote(glob)}, so its spelling could not be checked"
        return [] if glob.endswith("/*") else [f"{notice}: {hint}" if hint else f"{notice}."]
    raise AgentcfgError(f"no known tool matches {quote(glob)}", hint=hint, rule="tool-not-found")


def _ids(reach: Reach, kind: str) -> list[str]:
    return sorted(key.id for key in reach.objects if key.kind == kind)


def _agents(reach: Reach, glob: str | None) -> list[str]:
    return [name for name in _ids(reach, "agent") if glob is None or fits_any(name, [glob])]


def _routed_services(reach: Reach) -> set[str]:
    routes = reach.routing.routes.values()
    return {target.id for route in routes for target in route.targets if target.kind == "mcp_service"}
