"""Applying a team's own rules: a schema under `require`, or powers under `forbid`."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from agentcfg.data.trees import KeyPath, Wire, format_path
from agentcfg.diagnostics import Finding
from agentcfg.model.agent import Agent
from agentcfg.model.globs import fits_any
from agentcfg.model.kinds import BY_DOCUMENT, Key
from agentcfg.model.policy import Forbid, Globs, Policy, as_globs
from agentcfg.model.provider import type_name
from agentcfg.model.tool import Tool
from agentcfg.reach.fleet import Reach
from agentcfg.reach.tools import Power
from agentcfg.rules.catalog import RULES
from agentcfg.schema.idle_keywords import (
    refuse_ignored_keywords,
    refuse_impossible_values,
    refuse_unknown_fields,
)
from agentcfg.schema.user_schema import InvalidSchemaError, PatternGaveUpError, UserSchema
from agentcfg.secrets.by_value import is_hidden
from agentcfg.text import Message, did_you_mean, near_miss, quote


@dataclass(frozen=True)
class ReadyPolicy:
    """A policy with its schemas compiled."""

    policy: Policy
    require: UserSchema | None
    when: UserSchema | None
    leaves_doubts: bool = False
    """Whether what the sources can't tell is left to the plan, which sees the whole store."""

    def covers(self, key: Key) -> bool:
        """Whether `applies_to`, `agents` and `except` pick the object."""
        policy = self.policy
        named = fits_any(key.id, policy.agents or ["*"]) and not fits_any(key.id, policy.except_)
        return named and key.spec.document == policy.applies_to

    def breaches(
        self, key: Key, wire: Wire, reach: Reach, lacks_secret: Callable[[Finding], bool]
    ) -> list[tuple[Key, Finding]]:
        """How an object that is covered breaks the policy, each with the object in which that is written.

        A value passes `require` while it `lacks_secret`. A pattern that can't be decided is a breach.
        """
        if key.kind == "provider":
            wire = wire | {"provider_type": type_name(wire["provider_type"])}  # `OpenAI` counts as `openai`
        try:
            if self.when and not self.when.accepts(wire):
                return []
            offending = [(key, each) for each in self._check_values(key, wire) if not lacks_secret(each)]
        except PatternGaveUpError as error:
            message = f"a pattern of policy {quote(self.policy.id)} takes too many steps on this value"
            return [(key, Finding("invalid-policy", error.path, message, error.hint))]
        return [*offending, *self._check_powers(key, reach)]

    def _check_values(self, key: Key, wire: Wire) -> Iterator[Finding]:
        """A finding, under the policy's own id, for each value that offends `require`."""
        for violation in self.require.violations(wire) if self.require else ():
            asked = f"`{format_path(violation.path)}`" if violation.path else f"the {key.spec.noun}"
            hint = self.policy.hint or f"{asked} {violation.message}"
            yield Finding(self.policy.id, violation.path, self.policy.message.strip(), hint)

    def _check_powers(self, key: Key, reach: Reach) -> Iterator[tuple[Key, Finding]]:
        """A finding for each grant that offends `forbid`, with the object in which it is written."""
        policy = self.policy
        for grants in _forbidden_grants(policy.forbid, key, reach) if policy.forbid else ():
            if doubt := next((grant for grant in grants if not grant.sure), None):
                if self.leaves_doubts:
                    continue
                message = Message("the sources can't tell whether this policy holds: {}", doubt.text)
                hint = "write that in the sources, or list the agent under the policy's `except`"
                yield doubt.key, Finding(policy.id, doubt.path, message, hint)
            else:
                first, hint = grants[0], policy.hint or "; ".join(grant.text for grant in grants)
                related = tuple((grant.path, grant.text) for grant in grants[1:] if grant.key == first.key)
                yield first.key, Finding(policy.id, first.path, policy.message.strip(), hint, related=related)


def prepare_policy(policy: Policy) -> ReadyPolicy | Finding:
    """The policy, or what is wrong with it."""
    if policy.id in RULES:
        return Finding("invalid-policy", ("id",), "this id belongs to a built-in rule", "choose another")
    for path, message, hint in _faults(policy):
        return Finding("invalid-policy", path, message, hint)
    schemas = {}
    for key in ("require", "when"):
        try:
            if (schema := getattr(policy, key)) is not None:
                schemas[key] = UserSchema(schema, known_formats_only=True)
                _refuse_idle_parts(json.dumps(schema), policy.applies_to, key)
        except InvalidSchemaError as error:
            return Finding("invalid-policy", (key, *error.path), str(error), error.hint, at_key=True)
    return ReadyPolicy(policy, schemas.get("require"), schemas.get("when"))


@lru_cache(maxsize=256)  # each environment has the same policies
def _refuse_idle_parts(text: str, document: str, key: str) -> None:
    schema, spec = json.loads(text), BY_DOCUMENT[document]
    refuse_ignored_keywords(schema)
    refuse_unknown_fields(schema, spec.schema, spec.noun)
    refuse_impossible_values(schema, spec.schema, picks=key == "when")


def _faults(policy: Policy) -> Iterator[tuple[KeyPath, str, str]]:
    """Keys that don't go together, or with which the policy could never fail."""
    forbid = policy.forbid
    if forbid and policy.require is not None:
        yield ("forbid",), "`forbid` can't stand beside `require`", "make a policy of each"
    if not (policy.require or (forbid and any(value for _, value in forbid))):
        hint = "give it a schema under `require`, or a power under `forbid`, such as `tool: billing/refund`"
        yield ("forbid" if forbid else "id",), "the policy checks nothing", hint
    for key, value in (("forbid", forbid), ("agents", policy.agents), ("except", policy.except_)):
        if value and policy.applies_to != "Agent":
            yield (key,), f"`{key}` is only for policies on agents", "use `when` and `require`"
    if policy.scope == "store" and policy.severity != "error":
        yield ("scope",), "only an error can hold for the whole store", "remove `scope` or `severity`"
    if any(not glob.strip("*") for glob in policy.except_ if glob):
        yield ("except",), "`except` leaves no agent to check", "name the agents that are exempt"
    for key, entries in (("tool", [forbid.tool]), ("together", forbid.together)) if forbid else ():
        for glob in (glob for globs in entries for glob in as_globs(globs)):
            if not ("*" in glob or all(glob.partition("/"))) or glob.endswith("/"):
                hint = "write `service/tool`, with `*` for any service or any tool"
                yield ("forbid", key), f"{quote(glob)} can match no tool", hint


class Grant(NamedTuple):
    """A value in the sources that makes one key of `forbid` true of an agent."""

    key: Key
    path: KeyPath
    text: str
    sure: bool = True
    """False if the sources can't tell, which `text` then explains."""


def _forbidden_grants(forbid: Forbid, key: Key, reach: Reach) -> list[list[Grant]]:
    """How an agent offends `forbid`: for each grant of the first key, with one of every other key."""
    if not reach.is_on(key):
        return []
    tools = [as_globs(globs) for globs in (forbid.tool, *forbid.together) if globs]
    found = [_tools(key, reach, globs, forbid) for globs in tools]
    if (forbid.unasked or forbid.destructive) and not tools:
        found.append(_tools(key, reach, ("*",), forbid) + _coding_tools(key, reach, forbid))
    if forbid.provider:
        found.append(_providers(key, reach, as_globs(forbid.provider)))
    if forbid.caller:
        unknown = Grant(key, ("id",), "they define no agent route, so its callers are not known", sure=False)
        is_known = reach.agent_routes or "agent_route" in reach.known
        found.append(_open_routes(key, reach) if is_known else [unknown])
    if not all(found):
        return []
    others = [max(grants, key=lambda grant: grant.sure) for grants in found[1:]]
    return [[grant, *others] for grant in found[0]]


class NamesInUse:
    """The tools, services and providers that a set of objects names."""

    def __init__(self, reach: Reach) -> None:
        self._tools = reach.named_tools
        routed = (target for route in reach.routing.routes.values() for target in route.targets)
        keys = {*reach.objects, *routed, *(Key("mcp_service", tool.service) for tool in self._tools)}
        self._services, self._providers = (
            sorted(key.id for key in keys if key.kind == kind and not is_hidden(key.id))
            for kind in ("mcp_service", "provider")
        )

    def near_misses(self, forbid: Forbid) -> Iterator[Finding]:
        """A finding for each glob that matches nothing in use, and nearly does."""
        lists: dict[KeyPath, Globs | None] = {("tool",): forbid.tool, ("provider",): forbid.provider}
        lists |= {("together", index): globs for index, globs in enumerate(forbid.together)}
        for path, globs in lists.items():
            for index, glob in enumerate(as_globs(globs)):
                if meant := self._provider(glob) if path == ("provider",) else self._tool(glob):
                    place = ("forbid", *path) if isinstance(globs, str) else ("forbid", *path, index)
                    message = f"nothing in the sources matches {quote(glob)}, so it forbids nothing"
                    hint = "did you mean {}? If not, add `# agentcfg: ignore[misspelt-power]`"
                    yield Finding("misspelt-power", place, message, did_you_mean(glob, meant, hint))

    def _provider(self, glob: str) -> str | None:
        matched = any(fits_any(name, [glob]) for name in self._providers)
        return None if matched else near_miss(glob, self._providers)

    def _tool(self, glob: str) -> str | None:
        service, _, name = glob.partition("/")
        if any(tool.fits(glob) for tool in self._tools):
            return None
        if not any(Tool(known).fits(glob) for known in self._services):
            return (meant := near_miss(service, self._services)) and f"{meant}/{name}"
        offered = (tool.name for tool in self._tools if tool.name and Tool(tool.service).fits(glob))
        return (meant := near_miss(name, sorted(offered))) and f"{service}/{meant}"


def _tools(key: Key, reach: Reach, globs: tuple[str, ...], forbid: Forbid) -> list[Grant]:
    grants, catalog = [], reach.catalog
    for power in reach.powers(key.id):
        is_harmless = forbid.destructive and not catalog.is_destructive(*power.tool)
        if is_harmless or not any(map(power.tool.fits, globs)):
            continue
        label = (catalog.label(*power.tool) or " (not locked)") if forbid.destructive else ""
        if forbid.unasked and power.asks:
            grants += _approved_by_anyone(key, reach, power.path, f"`{power.tool}`{label}")
        else:
            grants.append(_tool(key, reach.model(key), power, label, unasked=bool(forbid.unasked)))
    return grants


def _approved_by_anyone(key: Key, reach: Reach, path: KeyPath, what: str) -> list[Grant]:
    """An agent's question goes to its caller, so on a route without a key, asking holds nobody back."""
    ways_in = _open_routes(key, reach)[:1]
    text = "{}, and approve {}, since the caller answers its questions"
    return [Grant(key, path, text.format(way.text, what)) if way.sure else way for way in ways_in]


def _tool(key: Key, agent: Agent, power: Power, label: str, *, unasked: bool) -> Grant:
    if is_hidden(str(power.tool)):
        return Grant(key, power.path, "a secret hides which tool this is", sure=False)
    if unasked and power.may_ask:
        return Grant(key, power.path, f"a secret decides whether `{power.tool}` asks first", sure=False)
    if not unasked:
        return Grant(key, power.path, f"it can call `{power.tool}`{label}")
    builtin = agent.runtime.builtin
    is_written = builtin and builtin.permissions and builtin.permissions.mode
    path = power.approval_path if is_written else power.path
    return Grant(key, path, f"it can call `{power.tool}`{label} without asking")


def _coding_tools(key: Key, reach: Reach, forbid: Forbid) -> list[Grant]:
    mode = acp.permission_mode if (acp := reach.model(key).runtime.acp) else ""
    path = ("runtime", "acp", "permission_mode")
    if is_hidden(mode):
        return [Grant(key, path, "a secret decides whether it asks", sure=False)]
    if not forbid.unasked and acp and mode != "deny":
        return [Grant(key, path, "it can run a coding agent's tools, which are not locked")]
    if mode == "interactive":
        return _approved_by_anyone(key, reach, path, "its requests")
    return [Grant(key, path, "it approves its own requests")] if mode == "auto_approve" else []


def _providers(key: Key, reach: Reach, globs: tuple[str, ...]) -> list[Grant]:
    grants = []
    for route, path, providers in reach.model_uses(key.id):
        if providers is None:
            grants.append(Grant(key, path, f"they don't define the LLM route {quote(route)}", sure=False))
        for name in providers or ():
            if is_hidden(name):
                grants.append(Grant(key, path, f"a secret hides a provider of {quote(route)}", sure=False))
            elif fits_any(name, globs):
                grants.append(Grant(key, path, f"its conversations can go to the provider {quote(name)}"))
    return grants


def _open_routes(key: Key, reach: Reach) -> list[Grant]:
    path = ("auth_policy", "require_virtual_key")
    return [
        Grant(route.key, path, f"anyone can call it through {quote(route.key.id)}")
        for route in reach.routes_to(key)
        if not route.needs_key
    ] + [
        Grant(route.key, ("agent_id",), "a secret hides the agent of an open route", sure=False)
        for route in reach.open_to_hidden_agents
    ]
