"""Rules across objects. They hold for a project's sources, and for the state that a write would leave."""

from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from itertools import count
from typing import NamedTuple

from agentcfg.data.trees import KeyPath, Wire, text_at, texts_at
from agentcfg.diagnostics import Finding
from agentcfg.model.base import GatewayObject
from agentcfg.model.globs import matches
from agentcfg.model.kinds import KINDS, ROUTE_KINDS, Key, Kind, required_targets
from agentcfg.model.matching import RouteMatch
from agentcfg.model.project import PROJECT_FILE
from agentcfg.model.versions import DEFAULT_VERSION, GatewayVersion
from agentcfg.text import Message, did_you_mean, nearest, quote, suggest

MOST_SUGGESTIONS = 20
"""Looking for a near name reads the whole list, which is too slow for a thousand misses."""
_ONE_ID_SPACE = "agent, LLM and MCP routes share their ids: choose another"


class Conflict(NamedTuple):
    """A finding in the object `key`. Its `related` paths lie in the object `other`."""

    key: Key
    finding: Finding
    other: Key | None = None
    missing: Key | None = None


def check_fleet(
    objects: Mapping[Key, GatewayObject | Wire], version: GatewayVersion = DEFAULT_VERSION
) -> Iterator[Conflict]:
    """Targets that two objects claim, and required targets that are missing. The later claim is reported."""
    if version.refuses_ties:
        yield from tied_routes(objects, version)
    if version.has_a2a_routes:
        yield from _a2a_targets(objects)
    claims: dict[tuple[str, str], tuple[Key, KeyPath]] = {}
    exclusive = {kind: [*filter(version.is_exclusive, spec.references)] for kind, spec in KINDS.items()}
    for key, value in objects.items():
        for reference in exclusive[key.kind]:
            for path, name in (each for each in texts_at(value, reference.path) if each[1]):
                owner, first = claims.setdefault((KINDS[reference.target].id_space, name), (key, path))
                if owner != key:
                    message = Message("the route {} already belongs to the {}", quote(name), owner)
                    hint = "the gateway gives a route to one agent only: give each agent its own"
                    if reference.target == "llm_route":
                        hint += ". From `gateway.version` 0.7.3, agents can share an LLM route"
                    related = ((first, "first claimed here"),)
                    yield Conflict(
                        key, Finding("route-conflict", path, message, hint, related=related), owner
                    )
    known: dict[Kind, list[str]] = {}
    for key, value in objects.items():
        for target, path in required_targets(key.kind, value).items():
            if target not in objects:
                if target.kind not in known:
                    known[target.kind] = [other.id for other in objects if other.kind == target.kind]
                hint = suggest(
                    target.id,
                    known[target.kind],
                    "define the agent, or remove the route; mind `only_in` on both",
                )
                message = Message("the route leads to the {}, which does not exist", target)
                yield Conflict(key, Finding("unknown-agent", path, message, hint), missing=target)


def tied_routes(
    objects: Mapping[Key, GatewayObject | Wire], version: GatewayVersion = DEFAULT_VERSION
) -> Iterator[Conflict]:
    """Routes of any kinds that match the same requests equally well. A disabled route still matches."""
    alike: dict[tuple[str, str, bool], list[tuple[Key, RouteMatch]]] = {}
    for key, value in objects.items():
        if key.spec.id_space == "route":
            match = RouteMatch.of(value)
            alike.setdefault(match.rank, []).append((key, match))
    rule, outcome = "tied-routes", "so the gateway picks either"
    if version.refuses_ties:
        rule, outcome = "ambiguous-routes", f"which gateway {version} refuses"
    for routes in alike.values():
        for index, (key, match) in enumerate(routes):
            if first := next((other for other, theirs in routes[:index] if match.ties_with(theirs)), None):
                path = ("match_policy", "path_prefix")
                name = quote(first.id) if first.kind == key.kind else Message("the {}", first)
                hint = "give them different prefixes, hosts or methods"
                related = ((path, "the other route"),)
                message = Message("this route ties with {}, {}", name, outcome)
                yield Conflict(key, Finding(rule, path, message, hint, related=related), first)


def _a2a_targets(objects: Mapping[Key, GatewayObject | Wire]) -> Iterator[Conflict]:
    """Each `a2a` route that leads to another runtime than http."""
    for key, route in objects.items():
        if key.kind != "agent_route" or text_at(route, "protocol") != "a2a":
            continue
        if (agent := objects.get(target := Key("agent", text_at(route, "agent_id")))) is None:
            continue
        if (runtime := text_at(agent, "runtime", "type")) in ("acp", "builtin"):
            message = Message("an `a2a` route needs an http agent, and the {} is `{}`", target, runtime)
            hint = "remove `protocol`, so that the route serves turns"
            yield Conflict(key, Finding("bad-a2a-route", ("agent_id",), message, hint))


def shared_ids(keys: Iterable[Key]) -> Iterator[Conflict]:
    """Routes of different kinds that have one id. The later one is reported."""
    firsts: dict[str, Key] = {}
    for key in keys:
        if key.kind in ROUTE_KINDS and (first := firsts.setdefault(key.id, key)) != key:
            message = Message("the id is also that of the {}", first)
            related = ((("id",), "first used here"),)
            yield Conflict(
                key, Finding("duplicate-id", ("id",), message, _ONE_ID_SPACE, related=related), first
            )


def misfiled_routes(objects: Mapping[Key, GatewayObject], version: GatewayVersion) -> Iterator[Conflict]:
    """Ids in an agent's `routes` that belong to a route of another kind than the list takes."""
    for key, value in objects.items() if version.checks_listed_routes else ():
        for reference, path, name in key.spec.referenced(value):
            if not reference.exclusive or Key(reference.target, name) in objects:
                continue
            if other := next((Key(kind, name) for kind in ROUTE_KINDS if Key(kind, name) in objects), None):
                message = Message(
                    "the {} is no {}, so gateway {} refuses it in this list", other, reference.noun, version
                )
                hint, related = f"name an {reference.noun} here", ((("id",), "defined here"),)
                yield Conflict(key, Finding("invalid-value", path, message, hint, related=related), other)


def undefined_references(
    objects: Mapping[Key, GatewayObject], external: Collection[str], bundled: Mapping[Key, Container[Kind]]
) -> Iterator[Conflict]:
    """Ids that the objects name and lack, where they have others of that kind, unless those are `external`.

    `bundled` has the kinds that an agent's own bundle lists. Those give errors, as in the gateway's CLI.
    """
    ids: dict[Kind, list[str]] = {}
    for key in objects:
        ids.setdefault(key.kind, []).append(key.id)
    checked = {
        kind: [each for each in KINDS[kind].references if not each.required and ids.keys() & each.kinds]
        for kind in ids
    }
    misses = count()
    for key, value in objects.items():
        for reference, path, name in key.spec.referenced(value) if checked[key.kind] else ():
            if (reference.target, name) in objects or reference not in checked[key.kind]:
                continue
            if any(target in objects for target in reference.keys(name)):
                continue
            target = Key(reference.target, name)
            if target.kind in bundled.get(key, ()):
                rule, hint = "dangling-reference", f"add it to `{target.spec.section}`, or remove it here"
                message = Message("{} is not in `{}`", quote(name), target.spec.section)
            elif any(matches(each, external) for each in reference.keys(name)):
                continue
            else:
                selector = quote(name if reference.any_route else f"{target.kind}/{name}")
                rule = "undefined-reference"
                hint = f"define it; if others own it, list {selector} under `external` in {PROJECT_FILE}"
                message = Message("the sources define no {} {}", reference.noun, quote(name))
            known = (other for kind in reference.kinds for other in ids.get(kind, ()))
            if next(misses) < MOST_SUGGESTIONS and (near := nearest(name, known)):
                hint = did_you_mean(name, near, "did you mean {}? If not, {}", hint)
            yield Conflict(key, Finding(rule, path, message, hint), missing=target)


def breaches(
    stored: Mapping[Key, Wire],
    written: Mapping[Key, GatewayObject | None],
    version: GatewayVersion = DEFAULT_VERSION,
) -> Iterator[Conflict]:
    """The rules that these writes would break; None is a deletion. Faults of other objects are left out.

    A conflict's `key` is always a written object. For a deletion, `other` is the route that needs it.
    """
    if not written:
        return
    final: dict[Key, GatewayObject | Wire] = {key: wire for key, wire in stored.items() if key not in written}
    final |= {key: value for key, value in written.items() if value}
    for key, finding, other, missing in check_fleet(final, version):
        if key in written:
            yield Conflict(key, finding, other)
        elif other and other in written:
            yield Conflict(other, finding._replace(path=()), key)
        elif missing and missing in written:
            message = f"{missing} can't be deleted while {key} leads to it"
            hint = "delete that route too, or point it at another agent"
            yield Conflict(missing, Finding("agent-in-use", (), message, hint), key)
