"""Compiled objects as a GatewayBundle, for the gateway's own command line."""

import re
from typing import Any

from agentcfg.data.trees import KeyPath, Wire, all_texts, map_text, value_at
from agentcfg.diagnostics import Diagnostic, Finding
from agentcfg.errors import InvalidSourcesError, RefusedError
from agentcfg.model.desired import Desired, DesiredObject
from agentcfg.model.documents import BUNDLE, BUNDLE_VERSION
from agentcfg.model.kinds import required_targets
from agentcfg.secrets.marks import MARK, VARIABLE, spell


def to_bundle(desired: Desired, *, show_secrets: bool) -> dict[str, Any]:
    """The selected objects, with each secret as `${NAME}` whatever `show_secrets` says.

    A bundle is made to be applied, so a value that may not be shown is refused rather than masked.
    """
    wires = [(item, item.marked.to_wire()) for item in _selected(desired)]
    texts = [(item, path, text) for item, wire in wires for path, text in all_texts(wire)]
    if problems := [_inexpressible(item, path) for item, path, text in texts if re.search(VARIABLE, text)]:
        raise InvalidSourcesError("a bundle can't express these sources", diagnostics=problems)
    masked = {item.key: item.key.spec.mask(wire) for item, wire in wires}
    if not show_secrets and (
        problems := [
            _unprintable(item, path)
            for item, path, text in texts
            if _is_literal_secret(item, path, text, masked[item.key])
        ]
    ):
        raise RefusedError("the bundle would show sensitive values", diagnostics=problems)
    bundle: dict[str, Any] = {"apiVersion": BUNDLE_VERSION, "kind": BUNDLE}
    for item, wire in wires:
        bundle.setdefault(item.key.spec.section, []).append(map_text(wire, spell))
    return bundle


def _selected(desired: Desired) -> list[DesiredObject]:
    if desired.selected is None:
        return list(desired.objects.values())
    # The gateway refuses a bundle that has agents, but not the one that a route leads to.
    keys = desired.selected.union(
        *(required_targets(key.kind, desired.objects[key].marked) for key in desired.selected)
    )
    return [item for key, item in desired.objects.items() if key in keys]


def _is_literal_secret(item: DesiredObject, path: KeyPath, text: str, masked: Wire) -> bool:
    if item.key.spec.is_sensitive(path):
        return MARK.sub("", text) not in ("", "none")  # `api_key: none` is for a provider that needs no key
    return bool(value_at(masked, path) != text)


def _inexpressible(item: DesiredObject, path: KeyPath) -> Diagnostic:
    message = "a bundle can't hold a literal `${NAME}`: the gateway would expand it, and has no escape"
    hint = "reword the text, for example as `$NAME`, or use `agentcfg apply`, which sends it as it is"
    return item.diagnose(Finding("bundle-literal", path, message, hint), "error")


def _unprintable(item: DesiredObject, path: KeyPath) -> Diagnostic:
    message = "the bundle would show this sensitive value, and would be broken if the value were masked"
    hint = "write it as `${NAME}` and list NAME under `secrets`, or pass --show-secrets"
    return item.diagnose(Finding("bundle-sensitive", path, message, hint), "error")
