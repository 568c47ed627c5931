"""The risk `limit-raised`. A limit of zero counts as the host's default, or as no limit."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from agentcfg.data.scalars import format_duration
from agentcfg.data.trees import KeyPath
from agentcfg.diff.model import Risk
from agentcfg.diff.risks.pairing import Measured, lineage, pair_nodes
from agentcfg.diff.risks.wording import node_name, risk
from agentcfg.model.agent import Agent, Budget
from agentcfg.model.builtin import BUILTIN, ROLES, Limits
from agentcfg.model.inheritance import HOST_ITERATIONS, Node, resolve_nodes, tool_approval
from agentcfg.text import Message, series

NO_LIMIT = math.inf
_HOST_TURNS, _HOST_TURN_SECONDS, _HOST_DECISION_SECONDS, _HOST_PENDING = 4, 600, 600, 32
_HOST_CALL_SECONDS = 120


def limit_risks(old: Agent, new: Agent) -> Iterator[Risk]:
    """Limits that rise or go, of the whole agent and of its nodes."""
    before = {path: _in_force(written, default) for path, written, default in _agent_limits(old)}
    for path, written, default in _agent_limits(new):
        if (now := _in_force(written, default)) > before.get(path, NO_LIMIT):
            name = ".".join(path[-2:]) if "permissions" in path else path[-1]
            yield _raised(name, before[path], now, path)
    if old.runtime.builtin and new.runtime.builtin and old.runtime.builtin != new.runtime.builtin:
        yield from _node_risks(resolve_nodes(old), resolve_nodes(new))


def _in_force(written: int, otherwise: float = NO_LIMIT) -> float:
    return written if written > 0 else otherwise


def _agent_limits(agent: Agent) -> Iterator[tuple[tuple[str, ...], int, float]]:
    """Each limit's key path, its written value, and the value that holds if none is written."""
    budget = agent.policy.budget or Budget()
    yield ("policy", "max_agent_depth"), agent.policy.max_agent_depth, NO_LIMIT
    yield ("policy", "budget", "max_turns_per_day"), budget.max_turns_per_day, NO_LIMIT
    yield ("policy", "budget", "max_tokens_per_day"), budget.max_tokens_per_day, NO_LIMIT
    if acp := agent.runtime.acp:
        yield ("runtime", "acp", "max_instances"), acp.max_instances, NO_LIMIT
        yield ("runtime", "acp", "idle_ttl"), acp.idle_ttl, NO_LIMIT
    if (http := agent.runtime.http) and http.card_url:
        yield ("runtime", "http", "timeout_seconds"), http.timeout_seconds, _HOST_CALL_SECONDS
    if builtin := agent.runtime.builtin:
        limits = builtin.limits or Limits()
        yield (*BUILTIN, "limits", "max_concurrent_turns"), limits.max_concurrent_turns, _HOST_TURNS
        yield (*BUILTIN, "limits", "turn_timeout_seconds"), limits.turn_timeout_seconds, _HOST_TURN_SECONDS
        if (asks := builtin.permissions) and tool_approval(agent).interactive:
            yield (*BUILTIN, "permissions", "timeout_seconds"), asks.timeout_seconds, _HOST_DECISION_SECONDS
            yield (*BUILTIN, "permissions", "max_pending"), asks.max_pending, _HOST_PENDING


def _raised(name: str, was: float, now: float, path: KeyPath, nodes: str = "") -> Risk:
    limit = Message("{} of {}", name, nodes) if nodes else name
    figure: Callable[[Any], str] = format_duration if name == "idle_ttl" else partial(Message, "{:,}")
    if now == NO_LIMIT:
        return risk("limit-raised", path, "no longer limits {} (was {})", limit, figure(was))
    return risk("limit-raised", path, "raises {} from {} to {}", limit, figure(was), figure(now))


def _rounds(node: Node) -> Measured | None:
    if node.kind == "custom" and node.topology:
        return Measured(node, _in_force(node.topology.max_iterations), NO_LIMIT)
    if node.kind not in HOST_ITERATIONS or node.kind == "executor":
        return None
    # What no loop repeats runs once.
    return Measured(node, _in_force(node.max_iterations or 0), HOST_ITERATIONS[node.kind] or 1)


def _executor_rounds(node: Node) -> Measured | None:
    if node.kind != "executor":
        return None
    return Measured(node, _in_force(node.max_iterations or 0), HOST_ITERATIONS["executor"] or 1)


def _tokens(node: Node) -> Measured | None:
    if not _has_own_model_calls(node):
        return None
    return Measured(node, _in_force(node.generation.max_tokens if node.generation else 0), 0)


def _retries(node: Node) -> Measured | None:
    if not _has_own_model_calls(node):
        return None
    return Measured(node, node.model.retry.max_retries if node.model.retry else 0, 0)


def _has_own_model_calls(node: Node) -> bool:
    """Whether the node calls a model on its own settings. A `deep` node's helper copies its parent's."""
    return node.may_call_model and (node.spec is not None or node.kind in ROLES)


_MEASURES: tuple[tuple[str, Callable[[Node], Measured | None]], ...] = (
    ("max_iterations", _rounds),
    ("max_iterations", _executor_rounds),
    ("max_tokens", _tokens),
    ("max_retries", _retries),
)


def _node_risks(old: list[Node], new: list[Node]) -> Iterator[Risk]:
    rises: dict[tuple[str, float, float], list[Node]] = defaultdict(list)
    newcomers: set[Node] = set()
    for name, measure in _MEASURES:
        before, after = list(filter(None, map(measure, old))), list(filter(None, map(measure, new)))
        highest = max((item.limit for item in before), default=0)
        for earlier, item in pair_nodes(before, after):
            was = earlier.limit if earlier else max(highest, item.ordinary)
            if item.limit > (was + 1 if name == "max_retries" else was):  # one more retry is no risk
                rises[name, was, item.limit].append(item.node)
                if earlier is None and lineage(item.node) not in map(lineage, old):
                    newcomers.add(item.node)
    for was, node in _lost_iteration_limits(old, new):
        rises["max_iterations", was, NO_LIMIT].append(node)
    for (name, was, now), nodes in rises.items():
        names, path = series([node_name(node) for node in nodes]), _setting_path(nodes[0], name)
        if newcomers.issuperset(nodes):
            limit = Message("no limit on {}" if now == NO_LIMIT else "{} {:,}", name, now)
            yield risk(
                "limit-raised", path, "gets {}, with {} (no node had more than {:,})", names, limit, was
            )
        else:
            yield _raised(name, was, now, path, names if len(new) > 1 else "")
    if not any(name == "max_iterations" for name, _, _ in rises):
        was, now = max(map(_loop_rounds, old)), max(map(_loop_rounds, new))
        if now > was:
            yield _raised(
                Message("the total rounds of its loops", loops=True), was, now, (*BUILTIN, "topology")
            )
    if (now := _at_once(new[0])) > (was := _at_once(old[0])):
        yield _raised(Message("the number of nodes that run at once"), was, now, (*BUILTIN, "topology"))


def _setting_path(node: Node, name: str) -> KeyPath:
    """Where the node's limit is written, or would be."""
    if name == "max_retries":
        return (*node.model_path, "retry", name)
    if name == "max_tokens":
        inherits = node.parent and node.generation is node.parent.generation
        return (
            _setting_path(node.parent, name) if inherits and node.parent else (*node.path, "generation", name)
        )
    return (*node.path, name) if node.kind == "executor" else (*node.path, "topology", name)


def _at_once(node: Node) -> int:
    """How many nodes at or below this one can run at the same time."""
    below = [*map(_at_once, node.children)] or [1]
    return sum(below) if node.kind == "parallel" else max(below)


def _lost_iteration_limits(old: list[Node], new: list[Node]) -> Iterator[tuple[float, Node]]:
    """Each node that becomes a kind without `max_iterations`, with the low limit that it loses."""
    earlier = {lineage(node): node for node in old}
    for node in new:
        if node.kind in (*HOST_ITERATIONS, "custom") or not (was := earlier.get(lineage(node))):
            continue
        if was.kind == "loop" and node.kind != "supervisor":  # no other kind repeats its children
            continue
        for held in (was, *(child for child in was.children if child.kind == "executor")):
            if held.max_iterations and held.max_iterations < (HOST_ITERATIONS[held.kind] or NO_LIMIT):
                yield held.max_iterations, node
                break


def _loop_rounds(node: Node) -> float:
    """How often the node can run. Nested loops multiply, so moving one can raise this."""
    own = _in_force(node.max_iterations or 0) if node.kind == "loop" else 1
    return own * _loop_rounds(node.parent) if node.parent else own
