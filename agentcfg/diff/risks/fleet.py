"""The risks that no one object shows: `provider-added` and `route-opened`, from the model of reach."""

from collections.abc import Collection, Container, Iterator, Mapping

from agentcfg.data.trees import KeyPath, Wire
from agentcfg.diff.model import Change, ForAnyNumber, Risk
from agentcfg.diff.risks.models import models_gained
from agentcfg.diff.risks.runtime import provider_address
from agentcfg.diff.risks.wording import Callers, callers_name, named
from agentcfg.model.base import GatewayObject
from agentcfg.model.kinds import ROUTE_KINDS, Key, Kind
from agentcfg.reach.fleet import UNKNOWN_KEY, Reach
from agentcfg.reach.routing import Move, Route, Routing
from agentcfg.text import Message, series

Objects = Mapping[Key, GatewayObject | Wire]
_ADDRESS_PATHS = ("provider_type",), ("base_url",), ("network", "proxy_url")


def fleet_risks(changes: Collection[Change], before: Objects, after: Objects) -> dict[Key, list[Risk]]:
    """The risks that the changes cause among the other objects, by the object that causes them."""
    # Where there is no key at all, the keys are taken to be kept elsewhere.
    known: set[Kind] = {key.kind for key in (*before, *after) if key.kind == "virtual_key"}
    old, new = (Reach(side, known, as_enabled=True) for side in (before, after))
    changed = [change.key for change in changes]
    found = [*_providers_added(old, new, changed), *models_gained(old, new, changed)]
    if any(change.key.kind in ROUTE_KINDS for change in changes):
        told = {change.key for change in changes if any(r.rule == "route-opened" for r in change.risks)}
        found += _openings(old, new, told)
    risks: dict[Key, list[Risk]] = {}
    for key, risk in dict.fromkeys(found):
        risks.setdefault(key, []).append(risk)
    return risks


def _providers_added(old: Reach, new: Reach, changed: Collection[Key]) -> Iterator[tuple[Key, Risk]]:
    """New places for existing agents' conversations, each with the agent, route or provider that adds it."""
    shared = any(key.kind in ("llm_route", "provider") for key in changed)
    agents = (key for key in (new.objects if shared else changed) if key.kind == "agent")
    found: dict[tuple[Key, str], tuple[KeyPath, dict[str, None]]] = {}
    for agent in sorted(key for key in agents if key in old.objects and key in new.objects):
        for cause, place, path in _new_places(old, new, agent):
            found.setdefault((cause, place), (path, {}))[1][str(agent)] = None
    for (cause, place), (path, names) in found.items():
        predicate = Message("can now send its conversations to {}", place)
        if cause.kind != "agent":
            whose = series([*names], limit=3)
            predicate = ForAnyNumber("can now send the conversations of {} to {}", whose, place)
        yield cause, Risk.about(cause, "provider-added", predicate, path)


def _new_places(old: Reach, new: Reach, agent: Key) -> Iterator[tuple[Key, str, KeyPath]]:
    before = {use.route: use.providers or () for use in old.model_uses(agent.id)}
    had = {name for names in before.values() for name in names}
    for use in new.model_uses(agent.id):
        route = Key("llm_route", use.route)
        if use.providers is None and use.route not in before:
            unknown = Message("the LLM route {}, whose providers are not known", named(use.route))
            yield agent, unknown, use.path
        for name in use.providers or ():
            provider = Key("provider", name)
            if name not in had:
                place = Message("provider {}", named(name))
                if use.route in before:
                    targets = route.spec.referenced(new.model(route))
                    yield route, place, next(path for _, path, target in targets if target == name)
                else:
                    yield agent, place, use.path
            elif model := new.model(provider):
                parts = zip(provider_address(old.model(provider)), provider_address(model), strict=True)
                if moved := [_ADDRESS_PATHS[at] for at, (was, now) in enumerate(parts) if was != now]:
                    yield provider, Message("another address"), moved[0]


def _openings(old: Reach, new: Reach, told: Container[Key]) -> Iterator[tuple[Key, Risk]]:
    """Who gains by the requests that another route wins, or an edited one, with the route that causes it.

    The routes in `told` already have a `route-opened` risk for their own edit.
    """
    unrestricted = set(old.unrestricted_keys)
    for move in old.routing.moves_to(new.routing):
        for route in move.after:
            for target in new.served(route):
                others = [r for r in move.before if r.key != route.key and target not in r.targets]
                existed = target in old.objects or target not in new.objects
                if route.needs_key and not others and (target.kind == "provider" or not existed):
                    continue
                cause = _cause(move, route)
                if cause == route.key and cause in told and not others:
                    continue
                if callers := _gainers(old, new, move, route, target, unrestricted):
                    reach = Message(
                        "{} reach {} {}", callers_name(callers), target.spec.noun, named(target.id)
                    )
                    if cause != route.key:
                        predicate = Message("leaves requests to {}, which lets {}", route.key, reach)
                    elif others:
                        predicate = Message("takes requests from {}, and lets {}", others[0].key, reach)
                    else:
                        predicate = Message("lets {} with requests that did not get there before", reach)
                    yield cause, Risk.about(cause, "route-opened", predicate, ("match_policy",))


def _cause(move: Move, winner: Route) -> Key:
    """The route that made way, if it would still outrank the winner. Otherwise the winner."""
    rivals = [route for route in move.before if route.key != winner.key]
    return winner.key if winner in Routing([*rivals, winner]).winners(move.request) else rivals[0].key


def _gainers(
    old: Reach, new: Reach, move: Move, route: Route, target: Key, unrestricted: Container[str | None]
) -> list[Callers]:
    """The callers whose request gets to the target by this route, and did not before.

    `unrestricted` are the keys that could use every route before.
    """
    earlier = [
        each
        for each in move.before
        # A disabled route refuses all. Switching it on is the risk `enabled`.
        if each.key == route.key or not old.model(each.key).disabled
        if target in each.targets and each.match.is_a2a == route.match.is_a2a
    ]
    entrance = new.entrance(route)
    groups: list[Callers] = [entrance.keys, entrance.unrestricted]
    if earlier:
        # What a key gains on the earlier route is the risk `key-widened`.
        had = {key for each in earlier for side in (old, new) for key in side.entrance(each).keys}
        if None in had:
            return []
        groups = [[key for key in entrance.keys if key not in had and key not in unrestricted]]
        if route.needs_key and UNKNOWN_KEY in unrestricted and all(r.key != route.key for r in move.before):
            groups.append([UNKNOWN_KEY])  # another route may have other keys
    return [group for group in groups if group]
