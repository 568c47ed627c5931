"""Telling which node of the new topology is which node of the old one, through renames and moves."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache
from typing import NamedTuple

from agentcfg.model.inheritance import Node


class Measured(NamedTuple):
    """One limit of one node."""

    node: Node
    limit: float
    ordinary: float
    """The highest limit that a new node may have without being a risk."""


def lineage(node: Node) -> tuple[str, ...]:
    """The names from the root down. The root's own is the agent's display name, and is left out."""
    return (*lineage(node.parent), node.name) if node.parent else ()


def _content(node: Node) -> Hashable:
    """What a node does, without any name, order or limit."""
    tools = frozenset((selection.mcp_service_id, frozenset(selection.tools)) for selection in node.tools)
    description = getattr(node.spec, "description", "")
    return node.kind, description, node.system_prompt, tools, frozenset(map(_content, node.children))


def _own_name(node: Node) -> Hashable:
    """The node's name if the agent has no other node of that name, else a clue that matches no other node."""
    root = node
    while root.parent:
        root = root.parent
    return node.name if _name_counts(root)[node.name] == 1 else node


@lru_cache(maxsize=2)  # the old root and the new one
def _name_counts(root: Node) -> Counter[str]:
    nodes = [root]
    for node in nodes:
        nodes += node.children
    return Counter(node.name for node in nodes)


# From the surest sign that two nodes are the same to no sign at all.
_CLUES: tuple[Callable[[Measured], Hashable], ...] = (
    lambda item: (lineage(item.node), _content(item.node)),
    lambda item: (item.node.name, _content(item.node), item.limit),
    lambda item: (_content(item.node), item.limit),
    lambda item: lineage(item.node),
    lambda item: (item.node.name, item.limit),
    lambda item: _own_name(item.node),
    lambda item: _content(item.node),
    lambda item: item.limit,
    lambda item: None,
)


def pair_nodes(old: list[Measured], new: list[Measured]) -> Iterator[tuple[Measured | None, Measured]]:
    """Each new node with its old self, or None. Among equal candidates, the highest limits pair up."""
    old, new = (sorted(side, key=lambda item: -item.limit) for side in (old, new))
    for clue in _CLUES:
        candidates: dict[Hashable, list[Measured]] = defaultdict(list)
        for item in reversed(old):
            candidates[clue(item)].append(item)
        unpaired = []
        for item in new:
            if matches := candidates.get(clue(item)):
                yield matches.pop(), item
            else:
                unpaired.append(item)
        left = {item.node for group in candidates.values() for item in group}
        old, new = [item for item in old if item.node in left], unpaired
    for item in new:
        yield None, item
