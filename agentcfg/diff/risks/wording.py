"""The parts of a risk's sentence."""

from collections.abc import Iterable, Sequence

from agentcfg.data.trees import KeyPath
from agentcfg.diff.model import Risk
from agentcfg.model.builtin import ROLES
from agentcfg.model.inheritance import Node
from agentcfg.reach.fleet import UNKNOWN_KEY
from agentcfg.secrets.by_name import shown_part
from agentcfg.secrets.by_value import SENSITIVE
from agentcfg.text import Message, quote, series

Callers = Sequence[str | None]
"""Values of `Caller.key`, in the order of `Entrance.callers`. Routes share a long one, and never copy it."""


def risk(rule: str, path: KeyPath, template: str, *values: object, **facts: object) -> Risk:
    """A risk whose sentence still lacks the object's name. `path` leads to the value that causes it."""
    return Risk(rule, Message(template, *values, **facts), path)


def named(text: str) -> str:
    """One of an object's texts, in quotes."""
    text = shown_part(text)
    return SENSITIVE if text == SENSITIVE else quote(text, 200)


def all_named(texts: Iterable[str]) -> str:
    """The texts as a series. It is never cut short, since any one may be the dangerous one."""
    names = [named(text) for text in dict.fromkeys(texts)]
    return series(names, limit=len(names))


def callers_name(groups: Sequence[Callers]) -> str:
    """What a sentence calls the callers of these groups, of which none is empty."""
    if any(group[0] is None for group in groups):
        return Message("anyone", needs_key=False)
    if any(group[-1] == UNKNOWN_KEY for group in groups):
        return Message("whoever has a key for it", needs_key=True)
    first, count = sorted(str(key) for group in groups for key in group[:3])[:3], sum(map(len, groups))
    keys = series([*map(quote, first), *([Message("{:,} more", count - 3)] if count > 3 else [])])
    return Message("the keys {}" if count > 1 else "the key {}", keys)


def node_name(node: Node) -> str:
    """What a sentence calls one of an agent's nodes."""
    if node.parent is None:
        return Message("the root node")
    if node.kind not in ROLES:
        return Message("sub-agent {}", named(node.name))
    if node.parent.parent:
        return Message("the {} in {}", node.kind, named(node.parent.name))
    return Message("the {}", node.kind)
