"""The folded part of a Markdown plan: each change's diff, and a picture of a topology that changes."""

import html
from collections.abc import Iterator, Sequence

from agentcfg.diff.model import Change
from agentcfg.render.graph.mermaid import graph_mermaid
from agentcfg.render.graph.outline import mark_changes, outline, shape
from agentcfg.render.lines import clip, paint
from agentcfg.render.markdown import fence, sentence
from agentcfg.render.plan.changes import change_lines
from agentcfg.render.plan.markdown_fit import size
from agentcfg.text import plural, series

_ROOM_FOR_DIFFS = 40_000
_LEAST_FOR_A_DIFF = 6_000
_LARGEST_PICTURE = 8_000
_LONGEST_LINE = 1_400
_MOST_NAMED = 200


def folded_changes(groups: Sequence[Sequence[Change]]) -> Iterator[tuple[str, int]]:
    """One block for each group of objects that change in the same way, with the size of the group."""
    room = max(_LEAST_FOR_A_DIFF, _ROOM_FOR_DIFFS // max(len(groups), 1))
    for group in groups:
        for start in range(0, len(group), _MOST_NAMED):
            part = group[start : start + _MOST_NAMED]
            blocks = [*_facts(part), _picture(part), _diff(part[0], room)]
            body = "\n\n".join(filter(None, blocks))
            yield f"<details><summary>{_summary(part)}</summary>\n\n{body}\n\n</details>", len(part)


def _summary(group: Sequence[Change]) -> str:
    first = group[0]
    name = html.escape(paint(clip(first.key.id, 200)))
    text = f"{first.action} {first.key.spec.noun} <code>{name}</code>"
    text += f" and {len(group) - 1:,} more in the same way" if len(group) > 1 else ""
    text += f" ({plural(len(first.fields), 'field')})" if first.action == "update" else ""
    return text + (" <b>drift</b>" if any(change.drift for change in group) else "")


def _facts(group: Sequence[Change]) -> Iterator[str]:
    if len(group) > 1:
        names = series([str(change.key) for change in group], limit=len(group))
        yield f"For {sentence(names, len(names))}."
    effects = list(dict.fromkeys(effect for change in group for effect in change.effects))
    if effects:
        yield f"When applied: {sentence('; '.join(effects), _LONGEST_LINE)}."


def _picture(group: Sequence[Change]) -> str:
    """A Mermaid graph of the group's first agent, if the change gives it a new topology."""
    change = group[0]
    after = outline(change.after) if change.after and change.key.kind == "agent" else None
    before = outline(change.before) if change.before and after else None
    if after is None or (before and shape(before) == shape(after)):
        return ""
    if before:
        mark_changes(before, after)
    if not after.children:
        return ""
    picture = fence("mermaid", graph_mermaid(after))
    if size(picture) > _LARGEST_PICTURE:
        return "The picture of its topology is left out as too large: `agentcfg graph` draws it."
    return picture


def _diff(change: Change, room: int) -> str:
    lines = [paint(line) for line in change_lines(change)]
    shown = []
    for line in lines:
        # A character takes up to four bytes, so the first line always fits.
        line = clip(line, max(_LONGEST_LINE, room // 4))
        room -= size(line) + 1
        if room < 0:
            break
        shown.append(line)
    block, missing = fence("diff", shown), len(lines) - len(shown)
    return f"{block}\n\n_{plural(missing, 'more line')} left out._" if missing else block
