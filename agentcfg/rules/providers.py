"""Rules for one provider, and for one managed model."""

import re
from collections.abc import Iterator

from agentcfg.data.scalars import trim
from agentcfg.diagnostics import Finding, removal
from agentcfg.model.provider import NETWORK_DEFAULTS, PROVIDER_TYPES, ManagedModel, Provider, type_name
from agentcfg.rules.common import (
    Context,
    doubled_scheme,
    doubtful_negatives,
    not_a_url,
    not_one_of,
    own_id,
    path_segment,
    untrimmed,
)

_TYPE, _ENABLED, _OVERRIDES = ("provider_type",), ("enabled",), ("capability_overrides",)
_ENDPOINTS = r"(?:/chat)?/completions|/responses|/embeddings|/messages|/api/(?:chat|generate)"
_ADD_VERSION = ("anthropic", "claudecode")
"""The types for which the gateway adds `/v1` too."""


def provider(value: Provider, context: Context) -> Iterator[Finding]:
    """A provider's id, type, addresses, numbers and credentials."""
    yield from own_id(value.id, "provider")
    if (name := type_name(value.provider_type)) not in PROVIDER_TYPES:
        yield not_one_of(_TYPE, trim(value.provider_type), PROVIDER_TYPES)
    elif name == "grok" and not context.version.has_grok:
        hint = "this type came with gateway v0.6: set `gateway.version`, or use another type"
        yield Finding("invalid-value", _TYPE, f"gateway {context.version} has no type `grok`", hint)
    yield from not_a_url(("base_url",), value.base_url)
    yield from _doubled_path(value.base_url, name)
    yield from doubled_scheme(("api_key",), value.api_key)
    yield from untrimmed(("default_model",), value.default_model)
    yield from _network(value, context)


def _doubled_path(url: str, provider_type: str) -> Iterator[Finding]:
    """The lint for an address that ends in a path which the gateway adds for each request."""
    added = r"/v1(?:/messages)?|/chat/completions" if provider_type in _ADD_VERSION else _ENDPOINTS
    if found := re.search(rf"(?<!/)({added})/*(?:\?.*)?$", url):
        message = f"`base_url` ends in `{found[1]}`, and the gateway adds each request's path to it"
        yield Finding("doubled-part", ("base_url",), message, f"remove `{found[1]}`", (_TYPE,))


def _network(value: Provider, context: Context) -> Iterator[Finding]:
    if proxy := value.network.proxy_url:
        scheme, found, rest = proxy.partition("://")
        as_http = f"http://{rest}" if found and scheme.lower().startswith("socks") else proxy
        yield from not_a_url(("network", "proxy_url"), as_http, "http://, https:// or socks5://")
    yield from doubtful_negatives(("network",), value.network, *NETWORK_DEFAULTS)
    for name, usual in NETWORK_DEFAULTS.items():
        if context.written.get("network", {}).get(name) == 0:
            message = f"the gateway takes 0 to mean the default, so `{name}` would be {usual}"
            hint, fix = "write 1 or more, or leave it out", removal(name, safe=True)
            yield Finding("doubtful-number", ("network", name), message, hint, fix=fix)


def managed_model(value: ManagedModel, context: Context) -> Iterator[Finding]:
    """A model's two names, and that the gateway would switch it on or off as it is written."""
    yield from path_segment("provider_id", value.provider_id, "name the provider that serves the model")
    yield from path_segment("upstream_model", value.upstream_model, "write the provider's name for the model")
    enabled, overrides = context.written.get("enabled"), value.capability_overrides
    if enabled is False and overrides is None:
        message = "the gateway would enable this model, because it has no `capability_overrides`"
        hint = "to disable it, add `capability_overrides: {}`"
        yield Finding("reversed-enabled", _ENABLED, message, hint, (_OVERRIDES,))
    elif enabled is None and overrides is not None:
        message = (
            "the gateway would disable this model, because it has `capability_overrides` and no `enabled`"
        )
        hint = "add `enabled: true`, or `enabled: false` if that is meant"
        yield Finding("reversed-enabled", _OVERRIDES, message, hint, (_ENABLED,), at_key=True)
    yield from doubtful_negatives(_OVERRIDES, overrides, "context_window", "max_output_tokens")
