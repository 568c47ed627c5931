"""`route-opened` for one route, judged as if no other route competed with it, and `key-widened`."""

from collections.abc import Iterator
from datetime import timedelta

from agentcfg.data.scalars import instant
from agentcfg.diff.model import Risk
from agentcfg.diff.risks.wording import all_named, named, risk
from agentcfg.model.llm_route import LLMRoute, UntrimmedMatchPolicy
from agentcfg.model.mcp import MCPRoute
from agentcfg.model.route import AgentRoute, MatchPolicy
from agentcfg.model.virtual_key import NEVER, RateLimits, VirtualKey
from agentcfg.text import Message, plural, series

_Route = AgentRoute | LLMRoute | MCPRoute
_Match = MatchPolicy | UntrimmedMatchPolicy
_OPENED, _WIDENED = "route-opened", "key-widened"


def route_risks(old: AgentRoute | None, new: AgentRoute) -> Iterator[Risk]:
    """Ways in which more callers, or more requests, reach an agent."""
    agent = Message("agent {}", named(new.agent_id))
    yield from _widenings(old, new, agent)
    if old and old.protocol != new.protocol:
        a2a = "now passes A2A calls on to {}, and shows its card to anyone"
        wording = a2a if new.protocol == "a2a" else "now serves turns of {}"
        yield risk(_OPENED, ("protocol",), wording, agent, a2a=new.protocol == "a2a")
    if old and old.agent_id != new.agent_id:
        yield risk(_OPENED, ("agent_id",), "now leads to {}, not {}", agent, named(old.agent_id))


def mcp_route_risks(old: MCPRoute | None, new: MCPRoute) -> Iterator[Risk]:
    """Ways in which more callers, or more requests, reach a service's tools."""
    tools = Message("every tool of {}", named(new.service_id))
    yield from _widenings(old, new, tools)
    if old and old.service_id != new.service_id:
        yield risk(_OPENED, ("service_id",), "now leads to {}, not {}", tools, named(old.service_id))


def llm_route_risks(old: LLMRoute | None, new: LLMRoute) -> Iterator[Risk]:
    """Ways in which more callers, or more requests, reach an LLM route's models."""
    return _widenings(old, new, Message("its models"))


def _widenings(old: _Route | None, new: _Route, target: str) -> Iterator[Risk]:
    if not new.auth_policy.require_virtual_key and (old is None or old.auth_policy.require_virtual_key):
        wording = "no longer needs a key" if old else "is new and needs no key"
        wording += ": anyone who reaches the gateway can use {}"
        wording += " once the route is enabled" if new.disabled else ""
        yield risk(_OPENED, ("auth_policy", "require_virtual_key"), wording, target)
    if old and (more := list(_further_matches(old.match_policy, new.match_policy))):
        yield risk(_OPENED, ("match_policy",), "now matches {}", series(more))


def _further_matches(old: _Match, new: _Match) -> Iterator[str]:
    if old.host and new.host.lower() != old.host.lower():
        wording = "the host {0} (was {1})" if new.host else "every host (was {1})"
        yield Message(wording, named(new.host), named(old.host))
    # Every request's path starts with a slash, so "/" and no prefix match the same.
    if not (new.path_prefix or "/").startswith(old.path_prefix):
        wording = "paths that start with {0} (was {1})" if new.path_prefix else "every path (was {1})"
        yield Message(wording, named(new.path_prefix), named(old.path_prefix))
    if known := {method.upper() for method in old.methods}:
        added = [method for method in new.methods if method.upper() not in known]
        if added or not new.methods:
            yield Message("{} requests" if added else "every method", all_named(added))


def key_risks(old: VirtualKey | None, new: VirtualKey) -> Iterator[Risk]:
    """A key that is new, allows more routes, lasts longer or can be used more often."""
    routes, path = new.allowed_route_ids, ("allowed_route_ids",)
    if old is None:
        # The routes are only counted, so that the keys of many new agents share one sentence.
        allowed = plural(len({*routes}), "route") if routes else Message("every route")
        yield risk(_WIDENED, path, "is new and allows {}", allowed)
        return
    if old.allowed_route_ids and not routes:
        yield risk(_WIDENED, path, "now allows every route")
    elif old.allowed_route_ids and (added := [name for name in routes if name not in old.allowed_route_ids]):
        wording = "now allows the routes {}" if len({*added}) > 1 else "now allows the route {}"
        yield risk(_WIDENED, path, wording, all_named(added))
    if _end(new) > _end(old):
        wording = "no longer expires (was {1})" if new.expires_at == NEVER else "lasts until {0} (was {1})"
        yield risk(_WIDENED, ("expires_at",), wording, named(new.expires_at), named(old.expires_at))
    yield from _higher_rates(old.rate_limits or RateLimits(), new.rate_limits or RateLimits())


def _end(key: VirtualKey) -> tuple[bool, tuple[timedelta, float]]:
    """When the key stops working. A key that never expires sorts last."""
    return key.expires_at == NEVER, instant(key.expires_at)


def _higher_rates(old: RateLimits, new: RateLimits) -> Iterator[Risk]:
    for kind, before in old:
        if before and not (after := getattr(new, kind)):
            yield risk(_WIDENED, ("rate_limits",), "no longer has rate_limits.{}", kind)
        elif before:
            for name, was in before:
                if (now := getattr(after, name)) > was:
                    wording = "raises rate_limits.{}.{} from {:,} to {:,}"
                    yield risk(_WIDENED, ("rate_limits",), wording, kind, name, was, now)
