"""The risk `undoes-rollback`: the sources make a part of an edit again that a rollback took back."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from agentcfg.data.hashes import canonical
from agentcfg.data.trees import KeyPath, Wire, format_path, item_name
from agentcfg.diff.model import Change, Risk
from agentcfg.diff.words import Matcher
from agentcfg.plan.scope import PlanScope
from agentcfg.text import Message

RULE = "undoes-rollback"


def with_undone_rollback(change: Change, scope: PlanScope) -> Change:
    """The change, with the risk if it has it."""
    key, state = change.key, scope.state.of(change.key)
    if not (state.rolled_back and state.known):
        return change
    good, new = state.wire, scope.named_form(key)
    if state.kept_off:
        good, new = (wire and state.kept_off.enabled(key, wire) for wire in (good, new))
    paths = (repeated_edit(good, bad, new) for bad in state.rolled_back)
    if (path := next((each for each in paths if each is not None), None)) is None:
        return change
    if good is None or new is None:
        what = Message("is {} again, which a rollback took back", "created" if new else "deleted")
    else:
        what = Message("gets an edit of {} again that a rollback took back", format_path(path))
    return replace(change, risks=(*change.risks, Risk.about(key, RULE, what, path)))


def repeated_edit(good: Wire | None, bad: Wire | None, new: Wire | None) -> KeyPath | None:
    """The first place where the edit from `good` to `new` repeats a part of that from `good` to `bad`."""
    return next(_repeated(good, bad, new, ()), None)


def _repeated(good: Any, bad: Any, new: Any, path: KeyPath) -> Iterator[KeyPath]:
    """None is an absent value."""
    if good not in (bad, new):
        inner = list(_repeated_inside(good, bad, new, path))
        yield from inner or ([path] if bad == new else [])


def _repeated_inside(good: Any, bad: Any, new: Any, path: KeyPath) -> Iterator[KeyPath]:
    kinds = {type(value) for value in (good, bad, new) if value is not None}
    if kinds == {dict} and bad is not None and new is not None:
        for name in dict.fromkeys([*new, *(good or ())]):
            yield from _repeated((good or {}).get(name), bad.get(name), new.get(name), (*path, name))
    elif kinds == {list}:
        yield from _in_lists(good or [], bad or [], new or [], path)
    elif kinds == {str} and any("\n" in (text or "") for text in (good, bad, new)):
        old, taken, wanted = _lines(good), _lines(bad), _lines(new)
        added = (Counter(taken) - Counter(old)) & (Counter(wanted) - Counter(old))
        if added or _dropped_lines(old, wanted) & (Counter(old) - Counter(taken)).keys():
            yield path


def _in_lists(good: list[Any], bad: list[Any], new: list[Any], path: KeyPath) -> Iterator[KeyPath]:
    """Items go by name or else by value. One that was replaced, and now is by another, is corrected."""
    old, taken, wanted = (
        {item_name(path[-1], item) or canonical(item): item for item in side} for side in (good, bad, new)
    )
    corrected = taken.keys() - old.keys() and wanted.keys() - old.keys()
    if not corrected and old.keys() - taken.keys() - wanted.keys():
        yield path
    for index, name in enumerate(wanted):
        if name in taken and name not in old:
            yield path
        elif name in taken:
            yield from _repeated(old[name], taken[name], wanted[name], (*path, index))


def _lines(text: str | None) -> list[str]:
    return [line.strip() for line in (text or "").splitlines() if line.strip()]


def _dropped_lines(old: list[str], new: list[str]) -> set[str]:
    """The lines that an edit removes without putting as many others in their place."""
    blocks = Matcher(old, new).get_opcodes()
    shrunk = (old[start:end] for _, start, end, first, last in blocks if end - start > last - first)
    return {line for lines in shrunk for line in lines} & (Counter(old) - Counter(new)).keys()
