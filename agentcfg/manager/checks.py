"""The compiler's rules, for agents that come from a caller or from a store."""

import math
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any

from agentcfg.data.scalars import parse_time, well_formed
from agentcfg.diagnostics import Finding
from agentcfg.errors import AgentInUseError, ConflictError, InvalidAgentError
from agentcfg.model.agent import Agent
from agentcfg.model.base import GatewayObject
from agentcfg.model.kinds import Key
from agentcfg.model.versions import GatewayVersion
from agentcfg.rules.catalog import RULES
from agentcfg.rules.check import check_object
from agentcfg.rules.fleet import breaches
from agentcfg.store.protocol import Existing, Stored

_REFUSED_ON_READ = frozenset(
    rule.id for rule in RULES.values() if rule.contract and all(n.startswith("A") for n in rule.contract)
)
"""The rules that a gateway enforces too. No other rule makes a stored agent unreadable."""


def checked_agent(data: Mapping[str, Any], factories: Collection[str], version: GatewayVersion) -> Agent:
    """The normalized agent, if it has no error. Lints don't count, whatever their level."""
    checked = check_object("agent", _plain(data), factories, version)
    errors = [found for found in checked.findings if found.rule not in RULES or RULES[found.rule].fixed]
    if errors or not isinstance(checked.value, Agent):
        raise _invalid("the agent", errors or checked.findings)
    return checked.value


def stored_value(stored: Stored, factories: Collection[str], version: GatewayVersion) -> GatewayObject:
    """A stored object as a model with its timestamps, if it passes the rules that a gateway enforces."""
    checked = check_object(stored.key.kind, _plain(stored.wire), factories, version)
    errors = [finding for finding in checked.findings if finding.rule in _REFUSED_ON_READ]
    if errors or checked.value is None:
        raise _invalid(f"the stored {stored.key}", errors or checked.findings)
    times = {"created_at": parse_time(stored.created_at), "updated_at": parse_time(stored.updated_at)}
    return checked.value.model_copy(update=times)


def refuse_conflicts(existing: Existing, key: Key, agent: Agent | None, version: GatewayVersion) -> None:
    """Raise if writing the agent, or deleting it, would break a rule across agents."""
    if found := [breach.finding.placed(None) for breach in breaches(existing.wires, {key: agent}, version)]:
        error = ConflictError if agent else AgentInUseError
        raise error.of(found)


def _plain(value: Any, depth: int = 0) -> Any:
    """A caller's data as JSON's types. As in a source, None means absent."""
    if depth > 64:
        raise InvalidAgentError(
            "the agent is nested more than 64 deep, or holds itself", rule="limit-exceeded"
        )
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise InvalidAgentError("the agent has a key that is not text", rule="wrong-type")
        return {key: _plain(item, depth + 1) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_plain(item, depth + 1) for item in value]
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.astimezone()).isoformat()
    if isinstance(value, str):
        return str.__str__(value) if value.isascii() else well_formed(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise InvalidAgentError("the agent holds a number that is not finite", rule="invalid-value")
    if value is None or isinstance(value, int | float):
        return value
    raise InvalidAgentError(
        f"the agent holds a {type(value).__name__}, which JSON has no form for", rule="wrong-type"
    )


def given_creation_time(given: object) -> datetime | None:
    """The `created_at` that a caller sent. Year 1 is the gateway's way of writing none."""
    moment = parse_time(given) if isinstance(given, str) else given
    return moment if isinstance(moment, datetime) and 1 < moment.year < 9999 else None


def _invalid(subject: str, findings: Iterable[Finding]) -> InvalidAgentError:
    diagnostics = [finding.placed(None) for finding in findings]
    problems = "; ".join(": ".join(filter(None, (item.path, item.message))) for item in diagnostics)
    return InvalidAgentError(f"{subject} is not valid: {problems}", diagnostics=diagnostics)
