"""Telling which gateway version answers. Before v0.7 none says so itself."""

import re
from typing import Any

Version = tuple[int, ...]

V0_4: Version = (0, 4)
V0_5: Version = (0, 5)
"""Or v0.6: no read tells the two apart."""
V0_7: Version = (0, 7)

_GATEWAY_MODULE = "online.agentguide.community.gateway"
_NUMBER = re.compile(r"v?(\d{1,6})\.(\d{1,6})(?:\.(\d{1,6}))?")


def manifest_version(manifest: dict[str, Any] | None) -> Version | None:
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
            return max(V0_7, tuple(int(digits) for digits in number.groups() if digits))
    return V0_7


def version_notices(version: Version) -> list[str]:
    """What it means for a plan that the gateway is not the version that agentcfg is made for."""
    name = f"v{'.'.join(map(str, version))}"
    if version < V0_5:
        return [
            f"The gateway is {name}, and agentcfg is made for v0.5. It has no builtin agents and no agent "
            "routes, and keeps ACP settings apart, so only http agents can be applied. "
            "Upgrade it; `agentcfg migrate` converts its bundle."
        ]
    if version >= V0_7:
        return [
            f"The gateway is {name}{' or later' * (version == V0_7)}, and agentcfg is made for v0.5. "
            "Objects with newer fields are left alone, what it is known to refuse is an error, "
            "and a write that it stores differently is undone."
        ]
    return []
