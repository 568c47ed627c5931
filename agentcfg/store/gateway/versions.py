"""Telling which gateway version answers. Paths that it has count for more than what it calls itself."""

import re
from contextlib import suppress
from typing import Any

from agentcfg.model.versions import DEFAULT_VERSION, GatewayVersion
from agentcfg.store.gateway.client import AdminClient, NoAnswerError

_FIRST_WITH_A2A = GatewayVersion((0, 6))
_FIRST_WITH_MANIFEST = GatewayVersion((0, 7))
_LATER_PATHS = (
    ("/admin/connectors", GatewayVersion((0, 8))),
    ("/admin/agents/x/mutation", GatewayVersion((0, 7, 3))),
)
"""A path that each dialect after v0.7.0 added, newest first. The second needs no agent `x`."""
_GATEWAY_MODULE = "online.agentguide.community.gateway"
_NUMBER = re.compile(r"v?(\d{1,6})\.(\d{1,6})(?:\.(\d{1,6}))?")


def detect_version(client: AdminClient) -> GatewayVersion | None:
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
    answer = client.get("/admin/llm/provider_types")
    if answer.status != 200 or not isinstance(items := (answer.body or {}).get("items"), list):
        return None
    has_grok = any(isinstance(item, dict) and item.get("provider_type") == "grok" for item in items)
    return _FIRST_WITH_A2A if has_grok else DEFAULT_VERSION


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


def version_notices(version: GatewayVersion | None, declared: GatewayVersion | None) -> list[str]:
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
