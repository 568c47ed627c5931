"""The content of temporary writes: parked agents, parked routes and stopgap routes."""

from collections.abc import Iterator, Sequence
from http import HTTPMethod
from typing import Any

from agentcfg.data.trees import Wire, map_leaves
from agentcfg.model.kinds import ROUTE_KINDS, Key
from agentcfg.model.matching import Rank, RouteMatch
from agentcfg.model.switching import is_off
from agentcfg.plan.order.waits import Waits
from agentcfg.store.protocol import Existing, Write
from agentcfg.text import unused_name

PLACEHOLDER = "agentcfg-parked"
"""A parked builtin agent must name some LLM route, so it names `agentcfg-parked:<its id>`."""
_NO_RUNTIME = {"type": "http", "http": {"card_url": f"https://{PLACEHOLDER}.invalid", "protocol": "a2a"}}
"""For a parked agent where a placeholder route is refused. The card of a disabled agent is never fetched."""
STOPGAP = "agentcfg-stopgap:"
"""How the id of a stopgap route starts."""


def is_stopgap(key: Key) -> bool:
    """Whether this is a route that exists only during an apply."""
    return key.kind in ROUTE_KINDS and key.id.startswith(STOPGAP)


def parked_wire(key: Key, waits: Waits, taken: set[str]) -> Wire:
    """The object as it stands, but disabled, and without the match or the routes that others need."""
    wire = waits.old[key]
    if key.kind != "agent":
        aside = {"path_prefix": f"/{PLACEHOLDER}/{key.id}"}
        return _closed(key, wire, aside if key in waits.match_givers else wire["match_policy"])
    parked = {**wire, "routes": {}, "disabled": True}
    builtin, llm_routes = wire["runtime"].get("builtin"), wire["routes"].get("llm_route_ids", ())
    if not waits.version.checks_listed_routes:
        if builtin:
            route = _unused(f"{PLACEHOLDER}:{key.id}", taken)
            parked["runtime"] = {**wire["runtime"], "builtin": _rerouted(builtin, route)}
            parked["routes"] = {"llm_route_ids": [route]}
    elif llm_routes and not any(Key("llm_route", name) in waits.id_takers for name in llm_routes):
        parked["routes"] = {"llm_route_ids": llm_routes}
    elif builtin:
        parked["runtime"] = _NO_RUNTIME
    return parked


def stopgaps(waits: Waits, existing: Existing, taken: set[str]) -> Iterator[tuple[Key, Wire, list[Key]]]:
    """A disabled route for each match that changes hands above a broader one, and the routes leaving it.

    Between the two writes, the broader route would get the requests. The stopgap refuses them instead.
    """
    wires = [wire for key, wire in (*existing.wires.items(), *waits.new.items()) if key.kind in ROUTE_KINDS]
    wires += [wire for kind in ROUTE_KINDS for wire in existing.inventory.get(kind, {}).values()]
    used = {RouteMatch.of(wire).rank for wire in wires}
    serving = {RouteMatch.of(wire).rank for wire in wires if not is_off(wire)}
    prefixes = {rank.prefix for rank in serving}
    givers: dict[Rank, list[Key]] = {}
    for key in sorted(giver for giver in waits.match_givers if not is_stopgap(giver)):
        givers.setdefault(RouteMatch.of(waits.old[key]).rank, []).append(key)
    for rank, keys in givers.items():
        prefix, host, lists_methods = rank
        broader = {Rank(prefix, host, False), Rank(prefix, "", False), Rank(prefix, "", bool(host))} - {rank}
        if not (broader & serving or any(prefix[:end] in prefixes for end in range(len(prefix)))):
            continue
        # A route that lists methods never ties with one that lists none.
        free = Rank(prefix, host, not lists_methods)
        while free in used:
            free = Rank(free.prefix + "/", host, False)
        used.add(free)
        match = {
            "host": host,
            "path_prefix": free.prefix,
            "methods": [*map(str, HTTPMethod)] if free.lists_methods else [],
        }
        key = Key(keys[0].kind, _unused(STOPGAP + keys[0].id, taken))
        wire = _closed(key, waits.old[keys[0]], {name: value for name, value in match.items() if value})
        yield key, {name: value for name, value in wire.items() if name != "description"}, keys


def route_outages(writes: Sequence[Write], existing: Existing) -> Iterator[tuple[Key, str]]:
    """Each route that is parked, or must leave its match before another takes it, with a sentence on that."""
    parked = {write.key for write in writes if write.parks and write.key.kind in ROUTE_KINDS}
    if not (parked or existing.version.refuses_ties):
        return
    waits = Waits({write.key: write for write in writes}, existing)
    for key in (parked & waits.old.keys()) - waits.match_givers:
        yield key, "outage: it is parked first (disabled), since its agent will not be ready meanwhile"
    for taker, giver in sorted(waits.ties):
        if giver in parked:
            yield giver, f"is parked first (disabled and moved aside), to free its match for {taker}"
        if not is_off(waits.old[giver]):
            yield giver, f"outage: its present match is not served until {taker} has it"


def _closed(key: Key, route: Wire, match: Wire) -> Wire:
    """The route with this id and match, refusing every request. As `a2a` it would need a ready agent."""
    closed = {
        "id": key.id,
        "disabled": True,
        "match_policy": match,
        "auth_policy": {"require_virtual_key": True},
    }
    return route | closed | ({"protocol": "agent"} if key.kind == "agent_route" else {})


def _unused(start: str, taken: set[str]) -> str:
    """A route id that is not in `taken`, and is added to it."""
    name = unused_name(start, taken, ":")
    taken.add(name)
    return name


def _rerouted(builtin: Wire, route: str) -> Any:
    return map_leaves(builtin, lambda path, value: route if path[-1] == "llm_route_id" and value else value)
