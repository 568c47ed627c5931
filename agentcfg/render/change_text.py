"""The fields of one change as diff lines. Each starts with `+`, `-`, `~` or a space."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any

from agentcfg.plan.diff import UNORDERED
from agentcfg.plan.model import Change, FieldChange
from agentcfg.render.lines import Span
from agentcfg.rewrite.yaml_writer import dump_yaml, inline
from agentcfg.text import SENSITIVE, plural

COLOURS = {"+": "green", "-": "red", "~": "yellow", " ": "dim"}
_CONTEXT = 2
_ONE_LINE = 72
"""The most characters that both sides of a change may have and still share a line."""

Spans = list[Span]


def change_lines(change: Change) -> Iterator[Spans]:
    """Every field of an update, or the whole of an object that comes or goes."""
    if change.action == "update":
        for field in change.fields:
            yield from _field_lines(field)
    elif change.after is not None:
        yield from _marked("+", _yaml(change.after))
    else:
        yield from _marked("-", _yaml(change.before))


def _yaml(value: Any) -> list[str]:
    return dump_yaml(value).removesuffix("\n").split("\n")


def _marked(sign: str, lines: Sequence[str], indent: str = "") -> Iterator[Spans]:
    for line in lines:
        yield [(f"{sign} {indent}{line}" if line else sign, COLOURS[sign])]


def _short(value: Any) -> str | None:
    """The value on one line, if it suits one."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        text = f"[{', '.join(inline(item) for item in value)}]"
    elif (isinstance(value, dict | list) and value) or (isinstance(value, str) and "\n" in value):
        return None
    else:
        text = inline(value)
    return text if len(text) <= _ONE_LINE else None


def _field_lines(field: FieldChange) -> Iterator[Spans]:
    before, after = field.before, field.after
    if before is None or after is None:
        sign, value = ("+", after) if before is None else ("-", before)
        if short := _short(value):
            yield from _marked(sign, [f"{field.label}: {short}"])
        else:
            yield from _marked(sign, [f"{field.label}:"])
            yield from _marked(sign, _body(value), "  ")
        return
    head: Spans = [("~ ", COLOURS["~"]), f"{field.label}:"]
    old, new = _short(before), _short(after)
    is_set = isinstance(after, list) and field.label.rpartition(".")[2] in UNORDERED
    if before == after and before != SENSITIVE:
        yield [*head, f" a {SENSITIVE} part changes"]
    elif old and new and len(old) + len(new) <= _ONE_LINE and not is_set:
        yield [*head, " ", (old, COLOURS["-"]), " -> ", (new, COLOURS["+"])]
    elif is_set:
        yield head
        yield from _line_diff(sorted(_body(before)), sorted(_body(after)))
    else:
        yield head
        yield from _line_diff(_body(before), _body(after))


def _body(value: Any) -> list[str]:
    if isinstance(value, str):
        return value.split("\n")
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return [inline(item) for item in value]
    return _yaml(value)


def _line_diff(before: list[str], after: list[str]) -> Iterator[Spans]:
    shown = 0
    for hunk in SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT):
        yield from _skipped(hunk[0][1] - shown)
        for tag, old_start, old_end, new_start, new_end in hunk:
            yield from _marked(" " if tag == "equal" else "-", before[old_start:old_end], "  ")
            if tag != "equal":
                yield from _marked("+", after[new_start:new_end], "  ")
        shown = hunk[-1][2]
    yield from _skipped(len(before) - shown)


def _skipped(count: int) -> Iterator[Spans]:
    return _marked(" ", [f"({plural(count, 'unchanged line')})"] if count else [], "  ")
