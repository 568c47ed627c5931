"""Which apply granted a power, from the objects as each write left them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

from agentcfg.data.hashes import canonical
from agentcfg.data.trees import Wire
from agentcfg.ledger.ledger import Ledger
from agentcfg.ledger.states import UNSEEN, states_of
from agentcfg.model.abilities import node_label
from agentcfg.model.inheritance import resolve_nodes
from agentcfg.model.kinds import Key
from agentcfg.model.tool import Tool
from agentcfg.reach.access import Access, AccessRow, Since, unnamed_tools_mode
from agentcfg.reach.fleet import Reach

_PROSE = ("system_prompt", "description", "content")
"""Texts that give no power. Most edits change only these."""


class _Period(NamedTuple):
    """A run of an object's states that differ only in prose."""

    since: int
    """The entry at which it starts."""
    reach: Reach | None
    """Of that object alone. None if the object was absent, or is not known."""
    is_origin: bool
    """False if the ledger does not know how the object was just before."""


def granted_since(ledger: Ledger, rows: Iterable[AccessRow]) -> Iterator[Access]:
    """The rows, each with the entry from which its power has been held without a break."""

    @lru_cache(maxsize=256)
    def periods(key: Key) -> Sequence[_Period]:
        return _periods(ledger, key)

    @cache
    def entry(number: int) -> Since:
        found = ledger.entry(number)
        return Since(number, found.time, found.actor, found.approved_by)

    with ledger.database.reading():
        for row, tool, caller_answers in rows:
            held = replace(row, asks=True) if caller_answers else row
            routes = {Key("mcp_route", each.route) for each in row.entrances}
            holders = routes if row.agent is None else {Key("agent", row.agent)}
            service = periods(Key("mcp_service", tool.service)) if tool else ()
            first = _earliest(_since(holder, periods(holder), service, held, tool) for holder in holders)
            if first and caller_answers:
                ways_in = (periods(Key("agent_route", each.route)) for each in row.entrances)
                opened = _earliest(_open_since(route, Key("agent", str(row.agent))) for route in ways_in)
                first = opened and max(first, opened)
            yield replace(row, since=entry(first) if first else None)


def _earliest(numbers: Iterable[int | None]) -> int | None:
    return min(filter(None, numbers), default=None)


def _first_of_run(periods: Sequence[_Period], holds: Callable[[Reach], object]) -> _Period | None:
    """The oldest period from which `holds` has been true without a break."""
    run = [*takewhile(lambda period: period.reach and holds(period.reach), periods)]
    return run[-1] if run else None


def _open_since(of_route: Sequence[_Period], agent: Key) -> int | None:
    """The entry from which a route has led to the agent without a key."""
    start = _first_of_run(of_route, lambda reach: any(not r.needs_key for r in reach.routes_to(agent)))
    return start.since if start and start.is_origin else None


def _periods(ledger: Ledger, key: Key) -> list[_Period]:
    """The newest first."""
    periods: list[_Period] = []
    newer = None
    for state in states_of(ledger, key):
        if key.kind == "mcp_service" and replace(state, tools={}) == UNSEEN:
            continue  # the row has only its locked tools
        if not state.known and periods:
            periods[-1] = periods[-1]._replace(is_origin=False)
        if (powers := canonical(_without_prose(state.wire))) == newer:
            periods[-1] = periods[-1]._replace(since=state.number)
        else:
            reach = Reach({key: state.wire}, known=()) if state.wire else None
            periods.append(_Period(state.number, reach, is_origin=True))
        newer = powers
    return periods


def _without_prose(value: Wire | Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_prose(item) for name, item in value.items() if name not in _PROSE}
    return [_without_prose(item) for item in value] if isinstance(value, list) else value


def _since(
    holder: Key, own: Sequence[_Period], of_service: Sequence[_Period], row: Access, tool: Tool | None
) -> int | None:
    """The entry from which an agent or an MCP route has had the power, with its service switched on."""
    service = Key("mcp_service", tool.service if tool else "")
    start = _first_of_run(
        own, lambda reach: reach.routes_to(service) if row.agent is None else _had(reach, holder, row, tool)
    )
    if start is None:
        return None
    number, is_known = start.since, start.is_origin
    for newer, period in zip([None, *of_service], of_service, strict=False):
        if newer and newer.since <= number:
            break
        if not (period.reach and period.reach.is_on(service)) and (newer is None or newer.is_origin):
            return newer.since if newer else None
    return number if is_known else None


def _had(reach: Reach, agent: Key, row: Access, tool: Tool | None) -> bool:
    """Whether the agent had the row's power. A node that had another name then may have been any."""
    if tool is None:
        mode = unnamed_tools_mode(reach, agent.id)
        return mode is not None and (row.asks or mode == "auto_approve")
    nodes = resolve_nodes(model) if (model := reach.model(agent)) else []
    is_named = any(node_label(node) == row.node for node in nodes)
    asking: dict[Tool, bool] = {}
    for power in reach.powers(agent.id):
        if not is_named or node_label(power.node) == row.node:
            asking.setdefault(power.tool, power.asks)
    asked = asking.get(tool, asking.get(Tool(tool.service)))
    return asked is not None and (row.asks or not asked)
