"""The fields of one change as diff lines. Each starts with `+`, `-`, `~` or a space."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from agentcfg.data.trees import Wire, map_leaves
from agentcfg.diff.model import Change, FieldChange
from agentcfg.diff.shared_risks import id_placeholder, without_own_id
from agentcfg.diff.words import Matcher, Pieces, changed_words, visible
from agentcfg.model.defaults import without_defaults
from agentcfg.model.kinds import KINDS, Key
from agentcfg.model.versions import DEFAULT_VERSION
from agentcfg.render.lines import Span
from agentcfg.secrets.by_value import SENSITIVE
from agentcfg.source.quoting import inline
from agentcfg.text import plural
from agentcfg.yamledit.writer import dump_yaml

COLOURS = {"+": "green", "-": "red", "~": "yellow", " ": "dim"}
_CONTEXT = 2
_ONE_LINE = 72
"""The most characters that both sides of a change may have and still share a line."""

Spans = list[Span]


def change_lines(change: Change) -> Iterator[Spans]:
    """Every field of an update, a new object without its defaults, or the whole of a deleted one."""
    if change.action == "update":
        for field in change.fields:
            yield from _field_lines(field)
    elif change.after is not None:
        yield from _marked("+", _yaml(_as_written(change.key, change.after)))
    else:
        yield from _marked("-", _yaml(change.before))


def group_lines(group: Sequence[Change]) -> Iterator[Spans]:
    """The lines that the changes of a group from `alike` share, indented to stand under their names."""
    if len(group) > 1:
        yield [(f"    each of these {len(group):,}:", "dim")]
    yield from (["      ", *spans] for spans in change_lines(group[0]))


def _as_written(key: Key, wire: Wire) -> Wire:
    try:
        return without_defaults(key, wire, DEFAULT_VERSION)
    except ValidationError:  # a mask stands where the model takes no such text
        return wire


def alike(changes: Sequence[Change]) -> list[list[Change]]:
    """The changes in groups of one kind and the same fields, so that an edit of a template is shown once.

    Changes that differ only by their own or their agents' ids are one group too, with a placeholder there.
    """
    same: dict[str, list[Change]] = {}
    for change in changes:
        same.setdefault(_edits(change), []).append(change)
    groups: dict[tuple[str, bool], list[Change]] = {}
    for edits, group in same.items():
        general = len(group) == 1 and id_placeholder(group[0]) not in edits
        groups.setdefault((_edits(_general(group[0])) if general else edits, general), []).extend(group)
    return [
        [*map(_general, group)] if general and group[1:] else group for (_, general), group in groups.items()
    ]


def _edits(change: Change) -> str:
    return json.dumps(
        [change.key.kind, *((field.label, field.before, field.after) for field in change.fields)]
    )


def _general(change: Change) -> Change:
    """The change with its `id_placeholder` in the values of its fields."""

    def general(value: Any) -> Any:
        return map_leaves(
            value, lambda _, leaf: without_own_id(leaf, change) if isinstance(leaf, str) else leaf
        )

    fields = (
        replace(field, before=general(field.before), after=general(field.after)) for field in change.fields
    )
    return replace(change, fields=tuple(fields))


def by_kind(changes: Sequence[Change]) -> list[list[Change]]:
    """The changes of each kind that has any, in the order of the table of kinds."""
    return [some for kind in KINDS if (some := [change for change in changes if change.key.kind == kind])]


def _yaml(value: Any) -> list[str]:
    return dump_yaml(value).removesuffix("\n").split("\n")


def _marked(sign: str, lines: Sequence[str], indent: str = "") -> Iterator[Spans]:
    for line in lines:
        # GitHub Actions obeys a log line that starts with `::`, however far it is indented.
        lead = "." if sign == " " and line.lstrip().startswith("::") else sign
        line = line if sign == " " else visible(line)
        yield [(f"{lead} {indent}{line}" if line else sign, COLOURS[sign])]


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
    if before == after and before != SENSITIVE:
        yield [*head, f" a {SENSITIVE} part changes"]
    elif old and new and len(old) + len(new) <= _ONE_LINE and not field.unordered:
        old, new = ("".join(text for text, _ in side) for side in changed_words(old, new, brackets=False))
        yield [*head, " ", (old, COLOURS["-"]), " -> ", (new, COLOURS["+"])]
    elif field.unordered:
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
    for hunk in Matcher(before, after).get_grouped_opcodes(_CONTEXT):
        yield from _skipped(hunk[0][1] - shown)
        for tag, old_start, old_end, new_start, new_end in hunk:
            old, new = before[old_start:old_end], after[new_start:new_end]
            if tag == "equal":
                yield from _marked(" ", old, "  ")
            else:
                yield from _replaced(old, new)
        shown = hunk[-1][2]
    yield from _skipped(len(before) - shown)


def _replaced(old: list[str], new: list[str]) -> Iterator[Spans]:
    """The old lines and then the new, each compared with the one at its place on the other side."""
    pairs = [
        (*changed_words(was, now), was.rstrip() == now.rstrip()) for was, now in zip(old, new, strict=False)
    ]
    yield from (_edited("-", pieces, quoted) for pieces, _, quoted in pairs)
    yield from _marked("-", old[len(pairs) :], "  ")
    yield from (_edited("+", pieces, quoted) for _, pieces, quoted in pairs)
    yield from _marked("+", new[len(pairs) :], "  ")


def _edited(sign: str, pieces: Pieces, quoted: bool) -> Spans:
    """A line with its changed words in bold. Quotes show where it ends, if it ends in a space."""
    colour = COLOURS[sign]
    text = "".join(text for text, _ in pieces)
    mark = '"' if quoted or text.endswith(" ") else ""
    spans = [(text, f"bold {colour}" if changed else colour) for text, changed in pieces]
    return [(f"{sign}   {mark}" if text or mark else sign, colour), *spans, (mark, colour)]


def _skipped(count: int) -> Iterator[Spans]:
    return _marked(" ", [f"({plural(count, 'unchanged line')})"] if count else [], "  ")
