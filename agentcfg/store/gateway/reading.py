"""One reading of a gateway: its lists, its version, and what a plan should say about them.

In telling the version, the paths that a gateway has count for more than what it calls itself.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from agentcfg.data.trees import Wire
from agentcfg.errors import StoreError
from agentcfg.model.kinds import AGENT_KINDS, KINDS, Key, Kind
from agentcfg.model.versions import DEFAULT_VERSION, GatewayVersion
from agentcfg.store.gateway.client import AdminClient, Answer, NoAnswerError
from agentcfg.store.gateway.objects import items_of, key_of, object_path, objects_in, without_view_fields
from agentcfg.store.protocol import Existing, Stored
from agentcfg.text import names

_Views = dict[Kind, list[dict[str, Any]]]
_FIRST_WITH_A2A = GatewayVersion((0, 6))
_FIRST_WITH_MANIFEST = GatewayVersion((0, 7))
_LATER_PATHS = (
    ("/admin/connectors", GatewayVersion((0, 8))),
    ("/admin/agents/x/mutation", GatewayVersion((0, 7, 3))),
)
"""A path that each dialect after v0.7.0 added, newest first. The second needs no agent `x`."""
_GATEWAY_MODULE = "online.agentguide.community.gateway"
_NUMBER = re.compile(r"v?(\d{1,6})\.(\d{1,6})(?:\.(\d{1,6}))?")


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
        notices=(*_version_notices(found, declared), *_notices(objects, blocked)),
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
    if lacks_routes and not (_detect_version(client) or DEFAULT_VERSION).has_manifest:
        return views, GatewayVersion((0, 4))
    views["agent_route"] = items_of(client, "agent_route", answer)
    return views, _detect_version(client)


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
    return {key_of(kind, view).id: KINDS[kind].mask(without_view_fields(kind, view)) for view in views}


def _notices(objects: Mapping[Key, Stored], blocked: Mapping[Key, str]) -> Iterator[str]:
    for key, path in sorted(blocked.items()):
        yield (
            f"The gateway blocks {key} after a write that failed half-way. "
            f"A change to it recovers it first; so does POST {path}/recover."
        )
    # Only the known fields are compared, so without this notice a plan would hide the others.
    if unknown := [key for key, stored in objects.items() if stored.unwritable and not stored.read_only]:
        yield f"Never written, for fields that this agentcfg does not know: {names(unknown)}."


def _detect_version(client: AdminClient) -> GatewayVersion | None:
    """The version of a gateway that has agent routes, or None if a proxy hides what would tell it."""
    answer = client.get("/admin/manifest")
    if answer.status >= 500 or answer.status == 429:
        raise client.unexpected(answer)
    if answer.status == 200 and (named := _manifest_version(answer.body)):
        return _version_by_paths(client, named)
    return _version_without_manifest(client) if answer.status == 404 else None


def _version_by_paths(client: AdminClient, named: GatewayVersion) -> GatewayVersion:
    """The newest version whose path answers. `named` adds the patch number, and decides for a closed path."""
    found = _FIRST_WITH_MANIFEST
    for path, first in _LATER_PATHS:
        has_path = _has_path(client, path)
        if has_path or (has_path is None and named >= first):
            found = first
            break
    return named if named.dialect == found.dialect else found


def _has_path(client: AdminClient, path: str) -> bool | None:
    """Whether the gateway has this path, or None if its answer does not tell."""
    with suppress(NoAnswerError):
        answer = client.get(path)
        if answer.status == 404 or (answer.status == 200 and answer.body is not None):
            return answer.status == 200
    return None


def _version_without_manifest(client: AdminClient) -> GatewayVersion | None:
    """v0.6 has metrics for A2A. If metrics fail, its provider type `grok` tells it too."""
    with suppress(NoAnswerError):
        answer = client.send("GET", "/admin/metrics")
        if answer.status == 200 and answer.body:
            return _FIRST_WITH_A2A if "a2a" in answer.body else DEFAULT_VERSION
    if not (types := client.get("/admin/llm/provider_types").items):
        return None
    return _FIRST_WITH_A2A if any(item.get("provider_type") == "grok" for item in types) else DEFAULT_VERSION


def _manifest_version(manifest: dict[str, Any] | None) -> GatewayVersion | None:
    """The version in an answer to `GET /admin/manifest`, or None if that is no manifest."""
    if not manifest or not manifest.keys() & {"edition", "modules"}:
        return None
    modules = manifest.get("modules")
    parts = [manifest.get("edition")]
    if isinstance(modules, list):
        parts += [
            module for module in modules if isinstance(module, dict) and module.get("id") == _GATEWAY_MODULE
        ]
    for part in parts:
        if isinstance(part, dict) and (number := _NUMBER.match(str(part.get("version")))):
            # A development build may call itself 0.0.0, yet it has a manifest.
            named = GatewayVersion(tuple(int(digits) for digits in number.groups() if digits))
            return max(_FIRST_WITH_MANIFEST, named)
    return _FIRST_WITH_MANIFEST


def _version_notices(version: GatewayVersion | None, declared: GatewayVersion | None) -> list[str]:
    """What a plan should say of the version that was found. None is one that could not be told."""
    if version is None:
        unchecked = f"The gateway did not tell its version, so it is taken to be {declared}, as declared."
        return [unchecked] if declared else []
    if not version.has_agent_routes:
        return [
            f"The gateway is {version}, and agentcfg is made for v0.5. It has no builtin agents and no agent "
            "routes, and keeps ACP settings apart, so only http agents can be applied. "
            "Upgrade it; `agentcfg migrate` converts its bundle."
        ]
    return []
