"""Risks that say the same of several objects, in groups."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from agentcfg.diff.model import Change, Risk
from agentcfg.text import map_quoted, replace_word

Member = tuple[Change, Risk]


class SharedRisk(NamedTuple):
    """One risk of one or more objects of a kind."""

    predicate: str
    """The sentence without the object's name."""
    members: list[Member]

    @property
    def first(self) -> Risk:
        """The risk of the first object."""
        return self.members[0][1]


def shared_risks(changes: Iterable[Change]) -> list[SharedRisk]:
    """Each risk in one group. The gravest rule comes first, and within a rule the rarest risk."""
    same: dict[tuple[str, str, str], list[Member]] = {}
    for change in changes:
        for risk in change.risks:
            same.setdefault((risk.rule, change.key.kind, risk.predicate), []).append((change, risk))
    groups: dict[tuple[str, str, str, bool], list[Member]] = {}
    apart: list[SharedRisk] = []
    for (rule, kind, predicate), members in same.items():
        if not predicate:  # the sentence has no subject to count
            apart += [SharedRisk(risk.message, [(change, risk)]) for change, risk in members]
        elif alone := len(members) == 1:
            general = map_quoted(predicate, partial(without_own_id, change=members[0][0]))
            groups.setdefault((rule, kind, general, alone), []).extend(members)
        else:
            groups[rule, kind, predicate, alone] = members
    found = (SharedRisk(predicate, members) for (_, _, predicate, _), members in groups.items())
    return sorted([*apart, *found], key=lambda group: (group.first.gravity, len(group.members)))


def id_placeholder(change: Change) -> str:
    """What stands for the id of the change's agent or, for an object without one, for its own id."""
    return "<agent>" if change.agent_id or change.key.kind == "agent" else "<id>"


def without_own_id(text: str, change: Change) -> str:
    """The text with the `id_placeholder` wherever that id stands in it as a word."""
    return replace_word(text, change.agent_id or change.key.id, id_placeholder(change))
