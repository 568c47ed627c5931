"""The result of a comparison. Every value in it is masked."""

from dataclasses import dataclass, field
from typing import Any, Self, get_args

from agentcfg.data.hashes import digest
from agentcfg.data.trees import KeyPath, Wire
from agentcfg.model.kinds import Action, Key
from agentcfg.model.project import RiskRule
from agentcfg.text import Message, quote, values_of

GRAVITY: tuple[str, ...] = get_args(RiskRule)
"""The rules of risks, the gravest first."""


class ForAnyNumber(Message):
    """A predicate that is as right after "3 agents" as after one agent's name: "can now call ..."."""

    __slots__ = ()


@dataclass(frozen=True)
class Risk:
    """A way in which a change lets an agent, or a caller, do more."""

    rule: str
    message: str
    """A `Message`. With a plain text, other wording is another risk to an approval."""
    path: KeyPath = field(default=(), compare=False)
    """Where the changed object has the value that causes the risk, or had it."""
    source: str = field(default="", compare=False, repr=False)
    """The file and line that cause the risk, as `templates/base.yaml:9`. Only a few risks get one."""
    predicate: str = field(default="", compare=False, repr=False)
    """The message without the object's name, by which the risks of several objects are grouped."""

    @classmethod
    def about(cls, key: Key, rule: str, predicate: str, path: KeyPath = ()) -> Self:
        """A risk whose sentence starts with the object's name, and goes on with a `Message`."""
        return cls(rule, Message("{} {}", key, predicate), path, predicate=predicate)

    @property
    def identity(self) -> str:
        """A digest of the rule, the object, the path and the values. The wording has no part in it."""
        return digest([self.rule, self.path, values_of(self.message)])

    @property
    def gravity(self) -> int:
        """The rule's place in `GRAVITY`. A rule that is not there comes first."""
        return GRAVITY.index(self.rule) if self.rule in GRAVITY else -1


@dataclass(frozen=True)
class FieldChange:
    """One changed value. An absent side is None."""

    path: str
    """With list items by index: `topology.sub_agents[0].system_prompt`."""
    label: str
    """With list items by name, for people: `topology.sub_agents[writer].system_prompt`."""
    before: Any
    after: Any
    unordered: bool = False
    """Whether the value is a list in which order means nothing."""


@dataclass(frozen=True)
class Change:
    """What happens to one object."""

    key: Key
    action: Action
    before: Wire | None
    after: Wire | None
    fields: tuple[FieldChange, ...]
    risks: tuple[Risk, ...] = ()
    drift: bool = False
    effects: tuple[str, ...] = ()
    """What the write does to live work: dropped approvals, cancelled turns, restarts, an outage."""
    agent_id: str = field(default="", compare=False, repr=False)
    """For a companion, the agent that it comes with."""
    renamed_from: Key | None = field(default=None, compare=False, repr=False)
    """For a new object, the one that it replaces under another id."""
    renamed_to: Key | None = field(default=None, compare=False, repr=False)
    """For a deleted object, the one that replaces it under another id."""

    @property
    def renaming(self) -> tuple[str, ...]:
        """The effect that tells of a rename, if this is one."""
        if self.renamed_from:
            return (Message("renamed from {}", quote(self.renamed_from.id)),)
        return (Message("renamed to {}", quote(self.renamed_to.id)),) if self.renamed_to else ()
