"""What gateways other than v0.5 are known to refuse or to lose."""

from collections.abc import Iterator

from agentcfg.diagnostics import Finding
from agentcfg.model.agent import Agent
from agentcfg.model.objects import Managed

_RULE = "gateway-version"
_UPGRADE = "upgrade the gateway to v0.5; `agentcfg migrate` converts its bundle"


def shares_llm_routes(version: tuple[int, ...] | None) -> bool:
    """From v0.7.3 an LLM route may have several owners, and every route that an agent lists must exist."""
    return version is not None and version >= (0, 7, 3)


def version_findings(value: Managed, version: tuple[int, ...] | None) -> Iterator[Finding]:
    """Why this object can't be written to a gateway of this version."""
    if version is None:
        return
    gateway = f"the gateway is v{'.'.join(map(str, version))}"
    if not isinstance(value, Agent):
        if version < (0, 5):
            yield Finding(_RULE, ("agent_id",), f"{gateway}, which has no agent routes", _UPGRADE)
        return
    if version < (0, 5) and value.runtime.type != "http":
        problem = "has no builtin agents" if value.runtime.builtin else "keeps ACP settings outside the agent"
        yield Finding(_RULE, ("runtime", "type"), f"{gateway}, which {problem}", _UPGRADE)
    if version >= (0, 6) and value.runtime.http:
        message = f"{gateway}, where an http agent has a `card_url` in place of `endpoint`"
        hint = "agentcfg writes the v0.5 form: manage this agent with the gateway's own tools"
        yield Finding(_RULE, ("runtime", "http"), message, hint, at_key=True)
    if version >= (0, 7, 3) and value.policy.budget is not None:
        message = f"{gateway}, which refuses `policy.budget`"
        yield Finding(_RULE, ("policy", "budget"), message, "remove it: v0.5 never enforced it", at_key=True)
    if version >= (0, 8) and value.resources.mcp_service_ids:
        message = f"{gateway}, which has connectors in place of MCP services"
        hint = "agentcfg writes the v0.5 form: manage this agent with the gateway's own tools"
        yield Finding(_RULE, ("resources", "mcp_service_ids"), message, hint, at_key=True)
