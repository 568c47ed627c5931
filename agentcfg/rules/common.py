"""What a rule looks at, and the findings that many rules share."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from agentcfg.data.scalars import trim
from agentcfg.data.trees import KeyPath, format_path, value_at
from agentcfg.diagnostics import Finding, Repair
from agentcfg.model.agent import Agent
from agentcfg.model.inheritance import Node
from agentcfg.model.versions import GatewayVersion
from agentcfg.net import http_url
from agentcfg.schema.explain import subject
from agentcfg.secrets.marks import MARK
from agentcfg.text import Message, did_you_mean, nearest, quote, series, suggest

_URL_SPECIAL = re.compile(r"[/\\?#%\"<>\[\]^`{|}\s\x00-\x1f\x7f]|^\.\.?$")


ToolNames = Literal["literal", "globs", "locked"]
"""How an agent's tools are named: as a gateway reads them; with globs, which are errors without a lock file;
or for a lock file to replace, after which the caller runs `name_findings`."""


@dataclass(eq=False, repr=False)
class Context:
    """What a rule knows besides the normalized object."""

    written: dict[str, Any]
    """The object before normalization, for the rules about what normalization would lose."""
    factories: Collection[str]
    version: GatewayVersion
    tool_names: ToolNames


@dataclass(eq=False, repr=False)
class CheckedAgent(Context):
    """An agent under check, with its nodes."""

    agent: Agent
    nodes: list[Node]
    _indexes: dict[KeyPath, dict[str, int]] = field(default_factory=dict, init=False)

    def item_path(self, path: KeyPath, value: str) -> KeyPath:
        """Where an entry of an id list is written. Dropped blanks and repeats shift the indexes."""
        if path not in self._indexes:
            items = list(enumerate(value_at(self.written, path)))
            self._indexes[path] = {trim(item): index for index, item in reversed(items)}
        return (*path, self._indexes[path][value])


def kind_path(node: Node) -> KeyPath:
    """Where a node's kind is written."""
    return (*node.path, "topology", "kind")


def missing(path: KeyPath, hint: str, *reads: KeyPath) -> Finding:
    """The finding for a required value that is absent or blank."""
    return Finding("missing-key", path, f"{subject(path)} is missing or blank", hint, reads)


def not_one_of(path: KeyPath, value: str, choices: Sequence[str], hint: str = "") -> Finding:
    """The finding for a value that is not among those allowed."""
    allowed = series([f"`{choice}`" for choice in choices], "or")
    if not value:
        return missing(path, f"set it to {allowed}")
    message = Message("{} can't be {}: it must be {}", subject(path), quote(value), allowed)
    return Finding("invalid-value", path, message, hint or suggest(value, choices))


def unlisted(rule: str, noun: str, path: KeyPath, name: str, among: KeyPath, ids: Sequence[str]) -> Finding:
    """The error for a name that is not among the `ids` which the agent lists at the path `among`."""
    message = Message(f"the {noun} {{}} is not in `{format_path(among)}`", quote(name))
    if match := nearest(name, ids):
        hint = did_you_mean(name, match, "add it there, or did you mean {}?")
        return Finding(rule, path, message, hint, (among,))
    hint = "add it there; an agent in a project, outside a bundle, can leave the list out"
    fix = Repair(f"Add {quote(name)} to `{among[-1]}`", "append", name, path=among)
    return Finding(rule, path, message, hint, (among,), fix=fix)


def negative(path: KeyPath) -> Finding:
    """The finding for a number below zero."""
    hint = "use 0 or leave it out for the default"
    return Finding("negative-number", path, f"`{path[-1]}` can't be negative", hint)


def negatives(path: KeyPath, block: object, *names: str) -> list[Finding]:
    """An error for each named number of the block that is below zero. The block may be None."""
    return [] if block is None else [negative((*path, name)) for name in names if getattr(block, name) < 0]


def doubtful_negatives(path: KeyPath, block: object, *names: str) -> Iterator[Finding]:
    """A warning for each negative number that the gateway would store unchecked."""
    for found in negatives(path, block, *names):
        message = f"{subject(found.path)} is negative, and the gateway stores it unchecked"
        yield Finding("doubtful-number", found.path, message, "write 1 or more, or leave it out")


def not_a_url(path: KeyPath, text: str, schemes: str = "https://") -> Iterator[Finding]:
    """The lint for an address that is given, and is no http(s) URL."""
    if text and (" " in text or not http_url(MARK.sub("1", text))):  # a secret may be the port
        hint = "remove the spaces" if " " in text and "://" in text else f"start it with {schemes}"
        yield Finding("invalid-endpoint", path, f"{subject(path)} is not a URL", hint)


def repeats(path: KeyPath, key: str, names: Sequence[str], noun: str) -> Iterator[Finding]:
    """Items of the list at `path` whose `key` an earlier item has too."""
    first: dict[str, int] = {}
    for index, name in enumerate(names):
        if name and first.setdefault(name, index) != index:
            message = Message("two {} have the {} {}", noun, key, quote(name))
            related = (((*path, first[name], key), "first used here"),)
            yield Finding("duplicate-name", (*path, index, key), message, "rename one of them", (), related)


def own_id(text: str, noun: str) -> Iterator[Finding]:
    """The object has an id, and one that is easy to put in a URL."""
    yield from list(path_segment("id", text, f"give the {noun} a unique `id`")) or awkward(text)


def awkward(text: str) -> Iterator[Finding]:
    """The lint for an id that needs escaping in a URL."""
    if _URL_SPECIAL.search(text):
        message = Message("the id {} needs escaping in a URL", quote(text))
        yield Finding("awkward-id", ("id",), message, "keep to letters, digits, `-` and `_`")


def path_segment(key: str, text: str, hint: str) -> Iterator[Finding]:
    """A value by which the Admin API finds the object is given, and a path can lead to it."""
    if not trim(text):
        yield missing((key,), hint)
    elif text == "/":
        message = f'an object whose `{key}` is "/" could never be read, changed or deleted'
        yield Finding("reserved-id", (key,), message, "choose another: the Admin API has no path for `/`")
    else:
        yield from untrimmed((key,), text)


def untrimmed(path: KeyPath, text: str) -> Iterator[Finding]:
    """A name that the gateway stores as it is written has no white space around it."""
    if text != trim(text):
        message = f"{subject(path)} has white space around it, which the gateway keeps"
        hint = f"remove it, or the value will not match {quote(trim(text))}"
        yield Finding("untrimmed-value", path, message, hint)


def doubled_scheme(path: KeyPath, key: str) -> Iterator[Finding]:
    """The lint for a key that starts with its header's scheme. That shows even before a secret is read."""
    if key[:7].lower() == "bearer ":
        message = (
            "the gateway writes the header itself, so the server would take `Bearer` for a part of the key"
        )
        yield Finding("doubled-part", path, message, "remove `Bearer `", at_key=bool(MARK.search(key)))
