"""Working out, on plain data, which edits a v0.4 bundle needs and what prevents them."""

from collections.abc import Iterator
from typing import Any

from agentcfg.compose.bundles import GONE_SECTIONS, manual_step
from agentcfg.data.scalars import route_slug, trim
from agentcfg.data.trees import KeyPath, text_at, value_at
from agentcfg.model.agent import Acp
from agentcfg.rewrite.migration.forward import Survey
from agentcfg.source.quoting import inline
from agentcfg.text import quote, suggest

Data = dict[str, Any]

_SETTINGS = tuple(Acp.model_fields)
"""A service's keys that move into `runtime.acp`."""
_DROPPED = ("id", "name", "description", "disabled", "created_at", "updated_at")
_SECTIONS = ("agents", "acpServices", "acpRoutes", "agentRoutes", "virtualKeys", "llmRoutes", "mcpRoutes")


def survey_v04(bundle: Data) -> Survey:
    """The edits that a bundle needs, and what prevents them. With any finding, they are incomplete."""
    found = Survey()
    _check_sections(bundle, found)
    if found.findings:
        return found
    heir = ("agents",) if "agents" in bundle else ()
    found.removals |= {(name,): heir for name in (*GONE_SECTIONS, "acpServices") if name in bundle}
    for name in GONE_SECTIONS:
        if hint := manual_step(name, bundle.get(name)):
            found.refuse((name,), f"v0.5 has no `{name}`, and refuses a bundle that has it", hint)
        elif bundle.get(name):
            found.notes.append(f"`{name}` is removed, since none of them is enabled")
    _index(bundle, "agents", found)
    services = _index(bundle, "acpServices", found)
    owners = _bind_agents(bundle, services, found)
    _convert_services(bundle, services, owners, found)
    renamed = _convert_routes(bundle, services, owners, found)
    if "agentRoutes" in bundle and not bundle.get("acpRoutes", True):
        found.removals["acpRoutes",] = ("agentRoutes",)
    elif "acpRoutes" in bundle:
        found.moves["acpRoutes",] = ("agentRoutes",)
    if "acpRoutes" in bundle or "acpServices" in bundle:
        _convert_keys(bundle, renamed, found)
    return found


def _text(value: Any, *path: str) -> str:
    return trim(text_at(value, *path))


def _items(bundle: Data, section: str) -> Iterator[tuple[int, Data]]:
    return enumerate(bundle.get(section) or [])


def _check_sections(bundle: Data, found: Survey) -> None:
    for section in _SECTIONS:
        if not isinstance(bundle.get(section), list | None):
            found.refuse((section,), f"`{section}` is not a list", "start each item with `- `")
            continue
        for place, item in _items(bundle, section):
            if not isinstance(item, dict):
                found.refuse(
                    (section, place), f"this item of `{section}` has no keys", "fill it in or remove it"
                )


def _index(bundle: Data, section: str, found: Survey) -> dict[str, int]:
    places: dict[str, int] = {}
    for place, item in _items(bundle, section):
        path = (section, place, "id")
        if not (item_id := _text(item, "id")):
            found.refuse(path, f"this item of `{section}` has no id", "give it an `id`, as text")
        elif (first := places.setdefault(item_id, place)) != place:
            message = f"the id {quote(item_id)} is used twice in `{section}`"
            found.refuse(path, message, "rename or remove one", (section, first, "id"))
    return places


def _bind_agents(bundle: Data, services: dict[str, int], found: Survey) -> dict[str, int]:
    """Record the edits of the agents. Returns the index of each service's agent, by the service's id."""
    owners: dict[str, int] = {}
    for place, agent in _items(bundle, "agents"):
        for path in (("owns_service",), ("routes", "acp_route_ids")):
            if isinstance(parent := value_at(agent, path[:-1]), dict) and path[-1] in parent:
                found.remove(("agents", place, *path))
        block = value_at(agent, ("runtime", "acp"))
        if not isinstance(block, dict) or "service_id" not in block:
            continue
        here = ("agents", place, "runtime", "acp")
        if _text(agent, "runtime", "type") != "acp":  # v0.4 dropped the block too
            found.remove(here)
            continue
        found.remove((*here, "service_id"))
        for key in (key for key in block if key != "service_id"):
            message = f"v0.4 ignores {quote(key)} here, but v0.5 might act on it"
            found.refuse((*here, key), message, "move it to the agent's service, or remove it")
        service_id = _text(block, "service_id")
        if service_id not in services:
            _refuse_unknown_service(found, (*here, "service_id"), service_id, services)
        elif (first := owners.setdefault(service_id, place)) != place:
            found.refuse(
                (*here, "service_id"),
                f"two agents use the service {quote(service_id)}, and its routes can lead to only one",
                "copy the service under a new id for this agent",
                ("agents", first, "runtime", "acp", "service_id"),
            )
    return owners


def _refuse_unknown_service(found: Survey, path: KeyPath, service_id: str, services: dict[str, int]) -> None:
    hint = suggest(service_id, services, "add the service to `acpServices`: its settings are needed here")
    message = f"this bundle has no service {quote(service_id)}" if service_id else "no service is named"
    found.refuse(path, message, hint)


def _convert_services(bundle: Data, services: dict[str, int], owners: dict[str, int], found: Survey) -> None:
    for service_id, place in services.items():
        service, here = bundle["acpServices"][place], ("acpServices", place)
        for key in (key for key in service if key not in (*_SETTINGS, *_DROPPED)):
            hint = suggest(key, (*_SETTINGS, *_DROPPED), "remove it: v0.4 ignored it too")
            found.refuse((*here, key), f"a service has no key {quote(key)}, so it has no place in v0.5", hint)
        if not isinstance(service.get("disabled"), bool | None):
            found.refuse((*here, "disabled"), "`disabled` must be true or false", "write `true` or `false`")
        if service_id not in owners:
            name = inline(service_id)
            found.refuse(
                (*here, "id"),
                f"no agent uses the service {quote(service_id)}, so v0.5 has no place for its settings",
                f"remove the service and its routes, or add this under `agents`: "
                f"- {{id: {name}, name: {name}, runtime: {{type: acp, acp: {{service_id: {name}}}}}}}",
            )
            continue
        agent, block = bundle["agents"][owners[service_id]], ("agents", owners[service_id], "runtime", "acp")
        found.moves |= {(*here, key): (*block, key) for key in service if key in _SETTINGS}
        found.removals[here] = block
        note = f"service {quote(service_id)} moves into agent {quote(_text(agent, 'id'))}"
        if service.get("disabled") is True and agent.get("disabled") is not True:
            found.values["agents", owners[service_id], "disabled"] = True
            note += ", which is now disabled as the service was"
        found.notes.append(note)


def _slug(route: Data) -> str:
    return route_slug(_text(route, "match_policy", "path_prefix"))


def _other_routes(bundle: Data) -> Iterator[tuple[str, KeyPath]]:
    for section in ("llmRoutes", "mcpRoutes", "agentRoutes"):
        for place, route in _items(bundle, section):
            generated = f"agent:{_text(route, 'agent_id')}:{_slug(route)}" if section == "agentRoutes" else ""
            yield _text(route, "id") or generated, (section, place, "id")


def _convert_routes(
    bundle: Data, services: dict[str, int], owners: dict[str, int], found: Survey
) -> dict[str, str]:
    """Record the edits of `acpRoutes`. Returns each route's id in v0.5, by its id in v0.4."""
    renamed: dict[str, str] = {}
    taken = dict(_other_routes(bundle))
    old_places: dict[str, KeyPath] = {}
    claims = _route_claims(bundle)
    for place, route in _items(bundle, "acpRoutes"):
        here, service_id = ("acpRoutes", place), _text(route, "service_id")
        generated = f"acp:{service_id}:{_slug(route)}"
        old_id = _text(route, "id") or generated
        renamed[old_id] = old_id
        if service_id not in services:
            _refuse_unknown_service(found, (*here, "service_id"), service_id, services)
            continue
        if service_id not in owners:
            message = f"this route has no agent to lead to, as none uses the service {quote(service_id)}"
            found.refuse((*here, "service_id"), message, "add an agent for the service, or remove the route")
            continue
        _check_route_owner(claims.get(old_id, {}), old_id, owners[service_id], found)
        agent_id = _text(bundle["agents"][owners[service_id]], "id")
        values = {"service_id": agent_id, "kind": "agent", "protocol": "agent"}
        if old_id == generated:
            renamed[old_id] = f"agent:{agent_id}:{_slug(route)}"
            found.notes.append(f"route {quote(old_id)} becomes {quote(renamed[old_id])}")
            values |= {"id": renamed[old_id]} if _text(route, "id") else {}
        found.values |= {(*here, key): value for key, value in values.items()}
        found.moves[*here, "service_id"] = (*here, "agent_id")
        for route_id, places in ((old_id, old_places), (renamed[old_id], taken)):
            if (other := places.setdefault(route_id, (*here, "id"))) != (*here, "id"):
                message = f"two routes would have the id {quote(route_id)}"
                found.refuse((*here, "id"), message, "give this one an `id` of its own", other)
                break
    return renamed


def _route_claims(bundle: Data) -> dict[str, dict[int, int]]:
    """For each ACP route, the place of each agent that lists it, with its place in that list."""
    claims: dict[str, dict[int, int]] = {}
    for place, agent in _items(bundle, "agents"):
        listed = value_at(agent, ("routes", "acp_route_ids"))
        for index, route_id in enumerate(listed if isinstance(listed, list) else []):
            if isinstance(route_id, str):
                claims.setdefault(route_id, {}).setdefault(place, index)
    return claims


def _check_route_owner(claims: dict[int, int], route_id: str, owner: int, found: Survey) -> None:
    for place, index in claims.items():
        if place != owner:
            found.refuse(
                ("agents", place, "routes", "acp_route_ids", index),
                f"this agent claims the route {quote(route_id)}, which leads to another agent's service",
                "remove it from this list, or correct the route's `service_id`",
            )


def _convert_keys(bundle: Data, renamed: dict[str, str], found: Survey) -> None:
    known = {*renamed, *(route_id for route_id, _ in _other_routes(bundle))}
    # An LLM or MCP route without an id gets one from the gateway, so such a bundle's ids can't be listed.
    all_known = "" not in known
    for place, key in _items(bundle, "virtualKeys"):
        allowed = key.get("allowed_route_ids")
        for index, written in enumerate(allowed if isinstance(allowed, list) else []):
            route_id = _text(written)
            if renamed.get(route_id, route_id) != route_id:
                found.values["virtualKeys", place, "allowed_route_ids", index] = renamed[route_id]
            elif route_id and route_id not in known and (all_known or route_id.startswith("acp:")):
                found.refuse(
                    ("virtualKeys", place, "allowed_route_ids", index),
                    "this virtual key allows a route that the bundle does not have",
                    "add the route to the bundle, or correct the id (an empty list would allow every route)",
                )
