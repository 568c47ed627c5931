"""The parts of a risk's sentence."""

from collections.abc import Iterable

from agentcfg.data.trees import KeyPath
from agentcfg.diff.model import Risk
from agentcfg.model.builtin import ROLES
from agentcfg.model.inheritance import Node
from agentcfg.reach.fleet import UNKNOWN_KEY
from agentcfg.secrets.by_name import shown_part
from agentcfg.secrets.by_value import SENSITIVE
from agentcfg.text import Message, quote, series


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


def callers_name(callers: list[str | None]) -> str:
    """What a sentence calls these values of `Caller.key`."""
    if None in callers:
        return Message("anyone", needs_key=False)
    if UNKNOWN_KEY in callers:
        return Message("whoever has a key for it", needs_key=True)
    keys = series([quote(str(key)) for key in callers], limit=3)
    return Message("the keys {}" if len(callers) > 1 else "the key {}", keys)


def node_name(node: Node) -> str:
    """What a sentence calls one of an agent's nodes."""
    if node.parent is None:
        return Message("the root node")
    if node.kind not in ROLES:
        return Message("sub-agent {}", named(node.name))
    if node.parent.parent:
        return Message("the {} in {}", node.kind, named(node.parent.name))
    return Message("the {}", node.kind)
