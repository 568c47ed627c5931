"""Which fields of an object differ. The real values are compared, and the result holds masked ones."""

from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

from agentcfg.data.scalars import instant
from agentcfg.data.trees import UNORDERED, KeyPath, Wire, format_path, item_name
from agentcfg.diff.model import FieldChange
from agentcfg.model.kinds import FREE_MAPS
from agentcfg.secrets.by_value import SENSITIVE

_Name = tuple[str, int]
"""A list item's name, and how many items before it have the same one."""
_ORDER: _Name = ("", -1)
"""The key under which a list of named objects has the order of its names."""
_Positions = dict[tuple[int, KeyPath], dict[str | _Name, int]]
"""For each mapping or list, by its id and path, the position of each key or name."""


def same(before: Wire, after: Wire) -> bool:
    """Whether two normalized objects mean the same."""
    old, new = _aligned(before, after)
    return bool(old == new)


def field_changes(
    before: Wire, after: Wire, masked_before: Wire, masked_after: Wire
) -> tuple[FieldChange, ...]:
    """The differences, in the order of the object's keys. A masked side has the shape of its real one."""
    from deepdiff import DeepDiff

    report = DeepDiff(
        *_aligned(before, after), view="tree", threshold_to_diff_deeper=0, ignore_private_variables=False
    )
    ranked = []
    positions: _Positions = {}
    for steps in (level.path(output_format="list") for levels in report.values() for level in levels):
        was = _find(steps, before, masked_before, positions)
        now = _find(steps, after, masked_after, positions)
        place = now or was
        assert place is not None
        unordered = steps[-1] in UNORDERED and isinstance(place.value, list) and steps[0] != "options"
        change = FieldChange(
            format_path(place.path), place.label, was and was.value, now and now.value, unordered
        )
        ranked.append((place.rank, change))
    return tuple(change for _, change in sorted(ranked, key=lambda pair: (pair[0], pair[1].label)))


def _item_names(key: object, items: Any) -> list[_Name]:
    """The names of a list's items. Empty unless it is a list of named objects."""
    seen: Counter[str] = Counter()
    names = []
    for item in items if isinstance(items, list) else ():
        if (name := item_name(key, item)) is None:
            return []
        names.append((name, seen[name]))
        seen[name] += 1
    return names


def _aligned(before: Any, after: Any, key: object = None) -> tuple[Any, Any]:
    """Both sides as deepdiff is to see them, without the equal branches, which it is slow to walk.

    Named items go by name, so that an insertion does not shift what follows. Any other list, and any text,
    becomes one line, so that it counts as one value.
    """
    if key in FREE_MAPS:
        return _aligned_exactly(before, after)
    if key == "expires_at":
        with suppress(TypeError, ValueError):  # a store may hold what is no time
            before, after = instant(before), instant(after)
    elif (old_names := _item_names(key, before)) and (new_names := _item_names(key, after)):
        before, after = dict(zip(old_names, before, strict=True)), dict(zip(new_names, after, strict=True))
        before[_ORDER] = [name for name in old_names if name in after]
        after[_ORDER] = [name for name in new_names if name in before]
    elif key in UNORDERED and isinstance(before, list) and isinstance(after, list):
        before, after = sorted(before, key=str), sorted(after, key=str)
    elif key == "content" and isinstance(before, str) and isinstance(after, str):
        # Editors add and drop the last line break.
        before, after = before.removesuffix("\n"), after.removesuffix("\n")
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return repr(before), repr(after)
    old, new = dict.fromkeys(before.keys() - after.keys()), dict.fromkeys(after.keys() - before.keys())
    for step in before.keys() & after.keys():
        if before[step] != after[step] or step == "options":
            old[step], new[step] = _aligned(before[step], after[step], step)
    return old, new


def _aligned_exactly(before: Any, after: Any) -> tuple[Any, Any]:
    """As `_aligned`, for a map whose keys the user chooses. No key has a meaning, and `true` is not 1."""
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return repr(before), repr(after)
    old, new = dict.fromkeys(before), dict.fromkeys(after)
    for step in before.keys() & after.keys():
        old[step], new[step] = _aligned_exactly(before[step], after[step])
    return old, new


def identical(before: Wire, after: Wire) -> bool:
    """Whether two objects are equal as JSON. To Python, a provider's option `true` equals 1."""
    return before == after and ("options" not in before or same(before, after))


class _Place(NamedTuple):
    """Where a difference lies in one side of a change, and the masked value there."""

    path: KeyPath
    label: str
    rank: tuple[int, ...]
    value: Any


def _find(steps: list[str | _Name], real: Any, masked: Any, positions: _Positions) -> _Place | None:
    """The place to which deepdiff's steps lead, if this side has it."""
    path: KeyPath = ()
    rank: tuple[int, ...] = ()
    label = ""
    for step in steps:
        if step == _ORDER:
            return _Place(path, f"{label} (order)", rank, [item_name(path[-1], item) for item in masked])
        if (id(real), path) not in positions:
            known = real if isinstance(step, str) else _item_names(path[-1], real)
            positions[id(real), path] = {name: number for number, name in enumerate(known)}
        if (position := positions[id(real), path].get(step)) is None:
            return None
        if isinstance(step, str):
            text = format_path((step,))
            label += text if not label or text.startswith("[") else f".{text}"
        else:
            name = item_name(path[-1], masked[position])
            label += f"[{position if name == SENSITIVE else name}]"
        part = step if isinstance(step, str) else position
        real, masked, path, rank = real[part], masked[part], (*path, part), (*rank, position)
    return _Place(path, label, rank, masked)
