"""One reading of a gateway: its lists, its version, and what a plan should say about them."""

from collections.abc import Iterator, Mapping
from typing import Any

from agentcfg.data.trees import Wire
from agentcfg.errors import StoreError
from agentcfg.model.kinds import AGENT_KINDS, KINDS, Key, Kind
from agentcfg.model.versions import DEFAULT_VERSION, GatewayVersion
from agentcfg.store.gateway.client import AdminClient, Answer
from agentcfg.store.gateway.objects import items_of, key_of, object_path, objects_in
from agentcfg.store.gateway.versions import detect_version, version_notices
from agentcfg.store.protocol import Existing, Stored
from agentcfg.text import series

_Views = dict[Kind, list[dict[str, Any]]]


def read_gateway(
    client: AdminClient, kinds: frozenset[Kind], declared: GatewayVersion | None, *, skip_closed: bool
) -> Existing:
    """The objects of these kinds, and the inventory that references are checked against.

    Each list is read once. Managed models are read only if asked for, since the gateway then calls providers.
    """
    views, found = _read_agents_and_version(client)
    version = found or declared or DEFAULT_VERSION
    closed: dict[Kind, str] = {}
    for kind in sorted((kinds | KINDS.keys() - {"managed_model"}) - AGENT_KINDS):
        answer = client.get(KINDS[kind].api_path)
        if answer.status not in (403, 404):
            views[kind] = items_of(client, kind, answer)
        elif kind in kinds and not skip_closed:
            raise _needed_list(client, kind, answer, version)
        else:
            closed[kind] = f"{answer.request} gave {answer.status}"
    objects = {key: item for kind in kinds for key, item in objects_in(kind, views.get(kind, ())).items()}
    objects = {key: objects[key] for key in sorted(objects)}
    blocked = {
        key_of(kind, view): object_path(kind, view)
        for kind, items in views.items()
        if kind in kinds or (kind == "provider" and "managed_model" in kinds)
        for view in items
        if view.get("pending_mutation")
    }
    return Existing(
        objects,
        inventory={kind: _masked(kind, items) for kind, items in views.items() if kind not in AGENT_KINDS},
        notices=(*version_notices(found, declared), *_notices(objects, blocked)),
        version=version,
        unlisted=closed,
        blocked=frozenset(blocked),
    )


def _read_agents_and_version(client: AdminClient) -> tuple[_Views, GatewayVersion | None]:
    """The lists of agents and agent routes, read first as they show best whether a gateway answers."""
    views: _Views = {"agent": items_of(client, "agent", client.get(KINDS["agent"].api_path))}
    answer = client.get(KINDS["agent_route"].api_path)
    # Gateway v0.4 has no agent routes, and takes the `routes` of that path for an agent's id.
    lacks_routes = answer.status == 404 and answer.error == "agent not found"
    if lacks_routes and not (detect_version(client) or DEFAULT_VERSION).has_manifest:
        return views, GatewayVersion((0, 4))
    views["agent_route"] = items_of(client, "agent_route", answer)
    return views, detect_version(client)


def _needed_list(client: AdminClient, kind: Kind, answer: Answer, version: GatewayVersion) -> StoreError:
    nouns = f"{KINDS[kind].noun}s"
    if version.has_connectors:
        return StoreError(
            f"{client.name} is {version}, a preview that has no list of {nouns}",
            hint="`gateway.version` can't name it, and agentcfg manages only its agents and agent routes",
            rule="gateway-version",
        )
    return StoreError(
        f"the {nouns} can't be read: {client.name} answered {answer.request} with {answer.status}",
        hint="open that path in the proxy in front of it, or leave that kind out of this work",
        rule="gateway-unauthorized",
    )


def _masked(kind: Kind, views: list[dict[str, Any]]) -> dict[str, Wire]:
    spec = KINDS[kind]
    return {
        key_of(kind, view).id: spec.mask({name: view[name] for name in view.keys() - spec.view_fields})
        for view in views
    }


def _notices(objects: Mapping[Key, Stored], blocked: Mapping[Key, str]) -> Iterator[str]:
    for key, path in sorted(blocked.items()):
        yield (
            f"The gateway blocks {key} after a write that failed half-way. "
            f"A change to it recovers it first; so does POST {path}/recover."
        )
    # Only the known fields are compared, so without this notice a plan would hide the others.
    if unknown := [str(key) for key, stored in objects.items() if stored.unwritable and not stored.read_only]:
        yield f"Never written, for fields that this agentcfg does not know: {series(unknown, limit=6)}."
