"""What a gateway refuses because it has another version than the sources are written for."""

from collections.abc import Iterator

from agentcfg.data.trees import value_at
from agentcfg.diagnostics import Finding
from agentcfg.model.agent import Agent
from agentcfg.model.base import GatewayObject
from agentcfg.model.kinds import AGENT_KINDS, Key
from agentcfg.model.versions import GatewayVersion

_RULE = "gateway-version"
_UPGRADE = "upgrade the gateway to v0.5; `agentcfg migrate` converts its bundle"
_PREVIEW = "`gateway.version` can't name a preview: manage this with the gateway's own tools"
_BUDGET = ("policy", "budget")
_OUTER_ID = ("target_policy", "provider_id")


def version_findings(key: Key, value: GatewayObject | None, version: GatewayVersion) -> Iterator[Finding]:
    """Why a gateway of another version than the sources' can't take a write. None is a deletion."""
    gateway = f"the gateway is {version}"
    declare = _PREVIEW if version.has_connectors else declare_hint(version)
    if key.kind not in AGENT_KINDS and version.has_connectors:
        yield Finding(_RULE, (), f"{gateway}, a preview, to which no {key.spec.noun} is written", _PREVIEW)
    elif key.kind == "agent_route" and not version.has_agent_routes:
        yield Finding(_RULE, ("agent_id",), f"{gateway}, which has no agent routes", _UPGRADE)
    elif key.kind == "llm_route" and version.refuses_outer_provider_id:
        if value and value_at(value.to_wire(), _OUTER_ID):
            message = f"{gateway}, which refuses the v0.5 form of a route to one provider"
            yield Finding(_RULE, ("target_policy",), message, declare, at_key=True)
    elif isinstance(value, Agent):
        yield from _agent_findings(value, version, gateway, declare)


def _agent_findings(agent: Agent, version: GatewayVersion, gateway: str, declare: str) -> Iterator[Finding]:
    if not version.has_agent_routes and agent.runtime.type != "http":
        problem = "has no builtin agents" if agent.runtime.builtin else "keeps ACP settings outside the agent"
        yield Finding(_RULE, ("runtime", "type"), f"{gateway}, which {problem}", _UPGRADE)
    if version.runs_http_agents and agent.runtime.http and agent.runtime.http.endpoint:
        message = f"{gateway}, where an http agent has a `card_url` in place of `endpoint`"
        yield Finding(_RULE, ("runtime", "http"), message, declare, at_key=True)
    if version.refuses_budget and agent.policy.budget is not None:
        hint = "remove it: v0.5 never enforced it. With `gateway.version` set, `validate` finds such keys"
        yield Finding(_RULE, _BUDGET, f"{gateway}, which refuses `policy.budget`", hint, at_key=True)
    if version.has_connectors and agent.resources.mcp_service_ids:
        message = f"{gateway}, which has connectors in place of MCP services"
        yield Finding(_RULE, ("resources", "mcp_service_ids"), message, _PREVIEW, at_key=True)


def declare_hint(version: GatewayVersion) -> str:
    """How to bring a project to the version that its gateway has."""
    if version.has_connectors or not version.has_agent_routes:
        return "`gateway.version` can name only 0.5 to 0.7: check the store's URL, or remove the setting"
    number = version.spelling
    return f"set `gateway.version` to {number}; `agentcfg migrate --to {number}` converts older sources"
