"""Rules for agent, MCP and LLM routes, and for the virtual keys that open routes."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from agentcfg.data.scalars import trim
from agentcfg.data.trees import KeyPath, all_texts, value_at
from agentcfg.diagnostics import Finding, removal, setting
from agentcfg.model.llm_route import (
    CREDENTIAL_SCOPES,
    CREDENTIAL_SELECTORS,
    CREDENTIAL_TYPES,
    DIRECT,
    KEYS_OF_TYPE,
    LOGICAL,
    PROTOCOLS,
    SELECTOR_STRATEGIES,
    LLMRoute,
    ModelTarget,
    TargetPolicy,
)
from agentcfg.model.mcp import MCPRoute
from agentcfg.model.route import PROTOCOLS as AGENT_PROTOCOLS
from agentcfg.model.route import AgentRoute, AuthPolicy
from agentcfg.model.versions import PREVIEW
from agentcfg.model.virtual_key import VirtualKey
from agentcfg.rules.common import (
    Context,
    doubtful_negatives,
    missing,
    not_one_of,
    own_id,
    repeats,
    untrimmed,
)
from agentcfg.rules.matching import unmatchable
from agentcfg.text import Message, quote, suggest

_POLICY = ("target_policy",)
_TYPE, _TARGETS = (*_POLICY, "type"), (*_POLICY, "model_targets")
_OUTER, _INNER = (*_POLICY, "provider_id"), (*_POLICY, "provider_target", "provider_id")
_SCOPES = (*_POLICY, "credential_scope_order")
_MOST_FALLBACKS = 5
_LATER_PROTOCOLS = {"a2a": "`a2a` came with gateway v0.6: set `gateway.version`, or ", "at": f"{PREVIEW}: "}
_ROUTES = ("allowed_route_ids",)
_SLASH = r"(?i)[/\\]|%2f|%5c"


def agent_route(value: AgentRoute, context: Context) -> Iterator[Finding]:
    """A route's id and target, what the gateway would overwrite, and whether it is open."""
    if not value.agent_id:
        yield missing(("agent_id",), "name the agent that the route leads to")
    yield from _route_id(value.id, context, "agent_id")
    yield from _overwritten(context, "agent", "kind")
    for found in () if context.version.has_a2a_routes else _overwritten(context, "agent", "protocol"):
        yield found._replace(hint=_LATER_PROTOCOLS.get(context.written["protocol"].strip(), "") + found.hint)
    yield from _protocol(value)
    yield from unmatchable(value.match_policy)
    yield from _open_route(value.auth_policy)


def _protocol(value: AgentRoute) -> Iterator[Finding]:
    match, reads = value.match_policy, (("protocol",),)
    if value.protocol not in AGENT_PROTOCOLS:
        hint = f"{PREVIEW}: remove it" if value.protocol == "at" else ""
        yield not_one_of(("protocol",), value.protocol, AGENT_PROTOCOLS, hint)
    if value.protocol != "a2a":
        return
    if not match.host:
        message, hint = "an `a2a` route needs a host", "set `match_policy.host` to the name that callers use"
        yield Finding("bad-a2a-route", ("match_policy", "host"), message, hint, reads)
    if match.methods and not {"GET", "POST"} <= {method.upper() for method in match.methods}:
        path = ("match_policy", "methods")
        message = "an `a2a` route must take both GET and POST"
        yield Finding("bad-a2a-route", path, message, "list both, or remove `methods`", (*reads, path))


def mcp_route(value: MCPRoute, context: Context) -> Iterator[Finding]:
    """A route's id and target, what the gateway would overwrite, and whether it is open."""
    if not value.service_id:
        yield missing(("service_id",), "name the MCP service that the route leads to")
    yield from _route_id(value.id, context, "service_id")
    yield from _overwritten(context, "mcp", "kind", "protocol")
    yield from unmatchable(value.match_policy)
    yield from _open_route(value.auth_policy)


def _route_id(text: str, context: Context, target: str) -> Iterator[Finding]:
    """An agent or MCP route's id is one segment of a URL. If none is written, it is made from `target`."""
    if re.search(_SLASH, text) or text in (".", ".."):
        message = Message("the route id {} can't be one segment of a URL", quote(text))
        path = ("id",) if trim(context.written.get("id", "")) else (target,)
        yield Finding("reserved-id", path, message, "give the route an `id` without /, \\, %2f or %5c")


def _overwritten(context: Context, stored: str, *keys: str) -> Iterator[Finding]:
    """A warning for each of a route's keys whose value the gateway would replace with `stored`."""
    for key in keys:
        if (text := context.written.get(key, "")) not in ("", stored):
            message = Message(
                "gateway {} would replace the {} {} with `{}`", context.version, key, quote(text), stored
            )
            fix = removal(key, safe=trim(text) != "a2a")  # which a later version keeps
            yield Finding("overwritten-protocol", (key,), message, f"remove `{key}`", fix=fix)


def _open_route(policy: AuthPolicy) -> Iterator[Finding]:
    """The lint for a route that needs no key."""
    if not policy.require_virtual_key:
        message = "anyone who reaches the gateway can use this route, without a key"
        hint = "set `auth_policy.require_virtual_key: true`, or add `# agentcfg: ignore[open-route]`"
        path = ("auth_policy", "require_virtual_key")
        yield Finding("open-route", path, message, hint, fix=setting(path[-1], True))


def llm_route(value: LLMRoute, context: Context) -> Iterator[Finding]:
    """A route's id, protocol, match and target, and whether it is open."""
    yield from own_id(value.id, "route")
    if value.protocol not in PROTOCOLS:
        yield not_one_of(("protocol",), value.protocol, PROTOCOLS)
    yield from _overwritten(context, "llm", "kind")
    for path, text in all_texts(value.match_policy.to_wire(), ("match_policy",)):
        yield from untrimmed(path, text)
    yield from _target(value.target_policy, context.written)
    yield from unmatchable(value.match_policy)
    yield from _open_route(value.auth_policy)
    if context.version.refuses_outer_provider_id and value_at(context.written, _OUTER) is not None:
        message = f"gateway {context.version} refuses `target_policy.provider_id`"
        hint = (
            "this key ended with gateway v0.7.2: `provider_target: {provider_id: ID}` works on every version"
        )
        yield Finding("removed-key", _OUTER, message, hint, at_key=True)


def _target(policy: TargetPolicy, written: dict[str, Any]) -> Iterator[Finding]:
    if policy.credential_selector not in CREDENTIAL_SELECTORS:
        yield not_one_of((*_POLICY, "credential_selector"), policy.credential_selector, CREDENTIAL_SELECTORS)
    yield from _order((*_POLICY, "credential_type_order"), policy.credential_type_order, CREDENTIAL_TYPES)
    if not policy.type:
        hint = "in `target_policy`, write `provider_target: {provider_id: ID}`, or list `model_targets`"
        yield Finding("missing-key", _POLICY, "the route leads to no provider or model", hint, (_POLICY,))
    elif policy.type not in KEYS_OF_TYPE:
        hint = f"{PREVIEW}: use `{LOGICAL}`" if policy.type == "models" else ""
        yield not_one_of(_TYPE, policy.type, (DIRECT, LOGICAL), hint)
    else:
        yield from _foreign_keys(policy.type, written["target_policy"])
        yield from _direct(policy, written) if policy.type == DIRECT else _logical(policy, written)


def _order(path: KeyPath, names: Sequence[str], choices: Sequence[str]) -> Iterator[Finding]:
    """A list holds only known names, each once."""
    for index, name in enumerate(names):
        if name not in choices:
            renamed = name == "cliauth_token" and "oauth_token" in choices
            hint = "write `oauth_token`, its name since gateway v0.5" if renamed else ""
            yield not_one_of((*path, index), name, choices, hint)
        elif name in names[:index]:
            yield Finding(
                "invalid-value", (*path, index), Message("{} is listed twice", quote(name)), "remove one"
            )


def _foreign_keys(chosen: str, written: dict[str, Any]) -> Iterator[Finding]:
    other = LOGICAL if chosen == DIRECT else DIRECT
    cause = f"the type is `{chosen}`" if written.get("type") else f"the route counts as `{chosen}`"
    for key in KEYS_OF_TYPE[other]:
        if written.get(key):
            message = f"the gateway would drop `{key}`, because {cause}"
            hint = f"remove it, or set `type: {other}` and keep only that type's keys"
            yield Finding(
                "foreign-target", (*_POLICY, key), message, hint, (_TYPE,), at_key=True, fix=removal(key)
            )


def _direct(policy: TargetPolicy, written: dict[str, Any]) -> Iterator[Finding]:
    outer, inner = (trim(value_at(written, path) or "") for path in (_OUTER, _INNER))
    if not outer and not inner:
        yield missing(_INNER, "write `provider_target: {provider_id: ID}`", _OUTER)
    elif outer and inner and outer != inner:
        message = Message("the route names two providers, {} and {}", quote(outer), quote(inner))
        hint = "keep only `provider_target.provider_id`, which every gateway version takes"
        yield Finding("two-providers", _OUTER, message, hint, (_INNER,), ((_INNER, "the other one"),))
    yield from _order(_SCOPES, policy.credential_scope_order, ("provider_id",))


def _logical(policy: TargetPolicy, written: dict[str, Any]) -> Iterator[Finding]:
    yield from _order(_SCOPES, policy.credential_scope_order, CREDENTIAL_SCOPES)
    if [trim(scope) for scope in value_at(written, _SCOPES) or ()] == ["provider_id"]:
        message = "the gateway would replace this list with `[model_custom, provider_id]`"
        hint = "to try the provider's credentials first, write `[provider_id, model_custom]`"
        yield Finding("invalid-value", _SCOPES, message, hint, (_TYPE,))
    if (strategy := policy.model_selector_strategy) and strategy not in SELECTOR_STRATEGIES:
        yield not_one_of((*_POLICY, "model_selector_strategy"), strategy, SELECTOR_STRATEGIES)
    if policy.fallback and not 0 <= policy.fallback.max_num <= _MOST_FALLBACKS:
        message = f"`max_num` must be from 0 to {_MOST_FALLBACKS}"
        yield Finding(
            "invalid-value", (*_POLICY, "fallback", "max_num"), message, "use a number in that range"
        )
    if not policy.model_targets:
        yield missing(_TARGETS, "list the models that the route offers, each with `name` and `candidates`")
        return
    yield from repeats(_TARGETS, "name", [target.name for target in policy.model_targets], "model targets")
    for index, target in enumerate(policy.model_targets):
        yield from _model_target((*_TARGETS, index), target)
    yield from _defaults(policy)


def _model_target(path: KeyPath, target: ModelTarget) -> Iterator[Finding]:
    if not target.name:
        yield missing((*path, "name"), "write the model name that callers will ask for")
    if not target.candidates:
        yield missing((*path, "candidates"), "list one or more, each with `provider_id` and `upstream_model`")
    first: dict[tuple[str, str], KeyPath] = {}
    for index, candidate in enumerate(target.candidates):
        here, pair = (*path, "candidates", index), (candidate.provider_id, candidate.upstream_model)
        if not candidate.provider_id:
            yield missing((*here, "provider_id"), "name the provider that serves the model")
        if not candidate.upstream_model:
            yield missing((*here, "upstream_model"), "write the provider's name for the model")
        if all(pair) and first.setdefault(pair, here) != here:
            message = Message("the target has the candidate {} twice", quote("/".join(pair)))
            related = ((first[pair], "first listed here"),)
            yield Finding("duplicate-name", here, message, "remove one of them", (), related)
        yield from doubtful_negatives(here, candidate, "weight")


def _defaults(policy: TargetPolicy) -> Iterator[Finding]:
    """One candidate at most is the default, and `default_model` names the target that has it."""
    path, names = (*_POLICY, "default_model"), [target.name for target in policy.model_targets]
    marked = [
        (target.name, (*_TARGETS, index, "candidates", number, "default"))
        for index, target in enumerate(policy.model_targets)
        for number, candidate in enumerate(target.candidates)
        if candidate.default
    ]
    related = tuple((first, "the default candidate") for _, first in marked[:1])
    for _, later in marked[1:]:
        message = "the route has a default candidate already"
        yield Finding(
            "bad-default-model", later, message, "keep one `default: true` in the route", (), related
        )
    if not policy.default_model or not all(names):
        return
    reads = tuple((*_TARGETS, index, "name") for index in range(len(names)))
    if policy.default_model not in names:
        message = Message("no model target is named {}", quote(policy.default_model))
        yield Finding("bad-default-model", path, message, suggest(policy.default_model, names), reads)
    elif len(marked) == 1 and (holder := marked[0][0]) != policy.default_model:
        message = Message(
            "the default candidate belongs to {}, not to {}", quote(holder), quote(policy.default_model)
        )
        hint = "name that target here, or move `default: true` to a candidate of this one"
        yield Finding("bad-default-model", path, message, hint, reads, related)


def virtual_key(value: VirtualKey, context: Context) -> Iterator[Finding]:
    """A key's id, routes and limits."""
    yield from own_id(value.id, "key")
    if "allowed_route_ids" in context.written and not value.allowed_route_ids:
        message = "an empty `allowed_route_ids` allows every route"
        hint = "list the routes; to allow none, set `disabled: true`; to allow all, remove the list"
        yield Finding("empty-route-list", _ROUTES, message, hint)
    for index, name in enumerate(value.allowed_route_ids):
        if trim(name):
            yield from untrimmed((*_ROUTES, index), name)
        else:
            yield missing((*_ROUTES, index), "write a route's id; a list with no item allows every route")
    for kind, limit in value.rate_limits or ():
        for key, number in limit or ():
            if number <= 0:
                given = key in context.written["rate_limits"][kind]
                path, hint = ("rate_limits", kind, key), f"write 1 or more; for no limit, remove `{kind}`"
                wrong = Finding("invalid-value", path, f"`{key}` must be above 0", hint)
                yield wrong if given else missing(path, hint)
