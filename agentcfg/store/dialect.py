"""A store's objects as a project sees them, in the dialect that it declares."""

from dataclasses import replace

from agentcfg.data.trees import value_at
from agentcfg.errors import RefusedError
from agentcfg.model.agent import CARD_KEYS
from agentcfg.model.environment import Environment
from agentcfg.model.versions import GatewayVersion
from agentcfg.rules.versions import declare_hint
from agentcfg.store.protocol import Existing, Store, Stored
from agentcfg.text import names, series


def in_dialect(existing: Existing, store: Store, environment: Environment) -> Existing:
    """What a plan compares its sources with. A gateway of another dialect than the declared one is refused.

    A database has no version of its own, so it takes the environment's.
    """
    version = environment.gateway_version
    if store.gateway and environment.declared_version and version.dialect != existing.version.dialect:
        message = (
            f"the sources are declared for gateway {version}, but {store.identity} is {existing.version}"
        )
        hint = declare_hint(existing.version)
        if existing.version < version and existing.version.has_agent_routes:
            hint = f"upgrade the gateway first, or set `gateway.version` to {existing.version.spelling}"
        raise RefusedError(message, hint=hint, rule="gateway-version")
    objects, newer = dict(existing.objects), []
    for key, stored in existing.objects.items():
        if later := _later_fields(stored, version):
            reason = f"it has fields of gateway v0.6, and `gateway.version` is {version.spelling}: {later}"
            objects[key] = replace(_converted(stored, version), unwritable=stored.unwritable or reason)
            newer += [] if stored.unwritable else [key]
        elif not store.gateway and key.kind == "llm_route":
            objects[key] = _converted(stored, version)
    notices = list(existing.notices)
    if store.gateway and not environment.declared_version and existing.version.has_manifest:
        notices.append(
            f"The gateway is {existing.version}, and without `gateway.version` sources are for {version}. "
            "Objects with newer fields are left alone, what it is known to refuse is an error, "
            "and a write that it stores differently is undone."
        )
    notice = f"Never written, for fields that need a later `gateway.version`: {names(newer)}."
    return replace(
        existing,
        objects=objects,
        notices=(*notices, notice) if newer else tuple(notices),
        version=existing.version if store.gateway else version,
    )


def _later_fields(stored: Stored, version: GatewayVersion) -> str:
    """The fields that a write in this dialect would lose, in words."""
    if stored.key.kind == "agent_route" and not version.has_a2a_routes:
        return "protocol" if (stored.wire.get("protocol") or "agent") != "agent" else ""
    if stored.key.kind == "agent" and not version.runs_http_agents:
        block = value_at(stored.wire, ("runtime", "http"))
        return (
            series([f"runtime.http.{key}" for key in CARD_KEYS if value_at(block, (key,))]) if block else ""
        )
    return ""


def _converted(stored: Stored, version: GatewayVersion) -> Stored:
    value = replace(stored, unwritable=None).value
    return replace(stored, wire=value.in_dialect(version).to_wire()) if value else stored
