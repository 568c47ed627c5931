"""A plan's risks for people: the gravest first, a shared one once, and few enough for one screen."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from agentcfg.diff.model import ForAnyNumber, Risk
from agentcfg.diff.shared_risks import SharedRisk, shared_risks
from agentcfg.plan.model import Comparison
from agentcfg.text import Message, plural, quote, series, shape_of

IN_FULL = "Risks in full"
"""The title of the section that has what the first list leaves out."""
_SCREEN = 12
"""With more lines than this, those that differ only in their values are folded."""
_FEW = 3
"""A sentence names this many objects, and this many like lines are never folded."""
_MANY = 10
"""A risk that this many objects share is never folded."""


class RiskLine(NamedTuple):
    """A sentence that stands for one or more risks."""

    risk: Risk
    """The first of those risks."""
    text: str
    total: int = 1
    ids: tuple[str, ...] = ()
    """The objects that the sentence counts and does not name."""


def risk_lines(plan: Comparison) -> tuple[list[RiskLine], list[RiskLine]]:
    """The lines of the summary of risks, and the full lines for what the summary counts or folds."""
    groups = shared_risks(plan.changes)
    lines = [_line(group) for group in groups]
    brief, folded = dict(enumerate(lines)), set()
    for places in _alike(groups):
        if len(brief) > _SCREEN:
            first, *rest = (brief.pop(place) for place in places)
            more = sum(line.total for line in rest)
            text = Message("{}, and {:,} more like it with other values", first.text, more)
            brief[places[0]] = RiskLine(first.risk, text, first.total + more)
            folded.update(places)
    gates = [RiskLine(risk, risk.message) for risk in plan.gate_risks]
    summary = [*gates, *(brief[place] for place in sorted(brief))]
    summary.sort(key=lambda line: line.risk.gravity)
    # The list of deletions names the objects of a `deleted` risk.
    full = [line for place, line in enumerate(lines) if line.ids or place in folded]
    return summary, [line for line in full if line.risk.rule != "deleted"]


def _line(group: SharedRisk) -> RiskLine:
    ids = tuple(change.key.id for change, _ in group.members)
    if len(ids) == 1:
        return RiskLine(group.first, Message("{}{}", group.first.message, _source(group)))
    subject = plural(len(ids), group.members[0][0].key.spec.noun)
    if few := len(ids) <= _FEW:
        subject = Message("{} ({})", subject, series([*map(quote, ids)]))
    wording = "{} {}{}" if isinstance(group.predicate, ForAnyNumber) else "each of {} {}{}"
    text = Message(wording, subject, group.predicate, _source(group))
    return RiskLine(group.first, text, len(ids), () if few else ids)


def _source(group: SharedRisk) -> str:
    sources = list(dict.fromkeys(risk.source for _, risk in group.members if risk.source))
    return f" ({sources[0]}{' and elsewhere' if sources[1:] else ''})" if sources else ""


def _alike(groups: list[SharedRisk]) -> Iterator[list[int]]:
    """The places of the groups whose sentences differ only in their values, the longest such list first."""
    shapes: dict[Hashable, list[int]] = {}
    for place, group in enumerate(groups):
        if len(group.members) < _MANY:
            shape = shape_of(group.predicate)
            shapes.setdefault((group.first.rule, group.members[0][0].key.kind, shape), []).append(place)
    return (places for places in sorted(shapes.values(), key=len, reverse=True) if len(places) > _FEW)
