"""The fleet as a picture, with a box for each group of callers, routes, agents, services or providers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle

from agentcfg.model.kinds import ROUTE_KINDS
from agentcfg.reach.groups import ANYONE, UNRESTRICTED, Group
from agentcfg.render.graph import Arrow, Box, Fact, Picture, Tone, graph_tree
from agentcfg.render.lines import Line, paragraphs
from agentcfg.text import plural, series

_AGENTS_NAMED, _OTHERS_NAMED = 12, 2
_FILLS = {"virtual_key": "#fff8c5", "agent": "#ddf4ff", "mcp_service": "#dafbe1", "provider": "#fbefff"}
_ARROW_COLOURS = ("#0969da", "#bc4c00", "#1a7f37", "#8250df", "#bf3989", "#1b7c83", "#7d4e00")
"""They tell apart the arrows from different groups of agents, which cross."""


def fleet_picture(groups: Sequence[Group]) -> Picture:
    """The boxes and arrows. An arrow has a label if only some of a group have it."""
    boxes = {
        group: _box(group, _AGENTS_NAMED if group.kind == "agent" else _OTHERS_NAMED) for group in groups
    }
    colours = dict(zip((each for each in groups if each.kind == "agent"), cycle(_ARROW_COLOURS)))
    picture: Picture = {box: [] for box in boxes.values()}
    for group, box in boxes.items():
        is_apart = group.kind in ("virtual_key", "agent")
        box.column = group.kind if is_apart else "routes" if group.leads_to else "used"
        for end in group.leads_to:
            picture[boxes[end]].append(Arrow(box, _share(group, end), colours.get(group, "#59636e")))
    return picture


def fleet_text(groups: Sequence[Group]) -> Iterator[Line]:
    """A paragraph for each group of agents, with all its ids, and for each of MCP or LLM routes."""
    before: dict[Group, list[Group]] = defaultdict(list)
    for group in groups:
        for end in group.leads_to:
            before[end].append(group)
    direct = (
        each for each in groups if each.kind in ROUTE_KINDS and each.kind != "agent_route" and each.leads_to
    )
    shown = [*(each for each in groups if each.kind == "agent"), *direct]
    return paragraphs(graph_tree(_described(group, before)) for group in shown)


def _described(group: Group, before: dict[Group, list[Group]]) -> Box:
    """The group's box, with its callers and what it uses in words."""
    box = _box(group, len(group.members))
    for route in before[group] if group.kind == "agent" else [group]:
        callers = tuple(_phrase(each) for each in before[route]) or ("none known",)
        tone: Tone = "unasked" if any(each.members == [ANYONE] for each in before[route]) else "plain"
        box.facts.append(Fact("callers" if route is group else f"callers of {_phrase(route)}", callers, tone))
    uses = [
        f"{_phrase(end)} for {part}" if (part := _share(group, end)) else _phrase(end)
        for end in group.leads_to
    ]
    box.facts += [Fact("uses", tuple(uses))] if uses else []
    return box


def _share(group: Group, end: Group) -> str:
    count, size = group.leads_to[end], len(group.members)
    return "" if count == size else f"{count:,} of {size:,}"


def _box(group: Group, most: int) -> Box:
    first, ids = group.members[0], [key.id for key in group.members]
    if first == ANYONE:
        return Box("anyone", "needs no key", fill="#ffcecb")
    if first == UNRESTRICTED:
        return Box("any key", "keys are not known here", fill=_FILLS[first.kind])
    box = Box(
        first.id, first.spec.noun, [group.state] if group.state else [], fill=_FILLS.get(first.kind, "")
    )
    if len(ids) > 1:
        box.name, box.kind, box.details = plural(len(ids), first.spec.noun), group.state, []
        box.facts = [Fact("ids", (*ids[:most], *([f"{len(ids) - most:,} more"] if ids[most:] else [])))]
    return box


def _phrase(group: Group) -> str:
    box, ids = _box(group, 0), [key.id for key in group.members]
    if len(ids) > 1:
        return f"{box.name} ({series(ids, limit=1)})"
    return box.name if group.members[0] in (ANYONE, UNRESTRICTED) else f"{box.kind} {box.name}"
