"""An object as its author would write it: without what normalization fills in."""

from collections.abc import Callable
from copy import deepcopy

from agentcfg.data.trees import Wire
from agentcfg.model.agent import Agent
from agentcfg.model.derived import derived_lists
from agentcfg.model.kinds import AGENT_KINDS, FREE_MAPS, Key
from agentcfg.model.versions import GatewayVersion

_ALWAYS_WRITTEN = ("id", "enabled", "auth_policy")
"""Kept although they may be defaults, so that no reader guesses."""


def normalized(key: Key, data: Wire, version: GatewayVersion) -> Wire:
    """The object as that version of the gateway would store it."""
    return key.spec.model.model_validate(data).in_dialect(version).to_wire()


def without_defaults(key: Key, wire: Wire, version: GatewayVersion) -> Wire:
    """The object less what normalization fills in. `permission_mode` stays, so that no reader guesses."""
    if key.kind not in AGENT_KINDS:
        tidy, whole = deepcopy(wire), normalized(key, wire, version)
        _drop_needless(tidy, lambda: normalized(key, tidy, version) == whole)
        return tidy
    if key.kind == "agent_route":
        return _without(wire, kind="agent", protocol="agent", disabled=False, match_policy={})
    tidy = dict(wire)
    for (block, name), ids in derived_lists(Agent.model_validate(wire)):
        tidy[block] = _without(wire.get(block, {}), **{name: list(ids)})
    tidy = _without(tidy, routes={}, resources={}, policy={}, disabled=False)
    runtime = tidy.get("runtime", {})
    if builtin := runtime.get("builtin"):
        tidy["runtime"] = {**runtime, "builtin": _without(builtin, topology={"kind": "single"})}
    if acp := runtime.get("acp"):
        tidy["runtime"] = {**runtime, "acp": _without(acp, allowed_roots=[acp["cwd"]])}
    return tidy


def _drop_needless(block: Wire, is_same: Callable[[], bool]) -> None:
    """Take each key out of the block, at any depth, if the object is the same without it."""
    for name, value in list(block.items()):
        del block[name]
        if name in _ALWAYS_WRITTEN or not is_same():
            block[name] = value
            if isinstance(value, dict) and name not in (*FREE_MAPS, *_ALWAYS_WRITTEN):
                _drop_needless(value, is_same)


def _without(block: Wire, **defaults: object) -> Wire:
    return {name: value for name, value in block.items() if name not in defaults or value != defaults[name]}
