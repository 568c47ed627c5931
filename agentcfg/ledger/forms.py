"""The named form of an object: a mark in place of each secret, and no literal sensitive value.

It is all that a ledger keeps of an object's content.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from agentcfg.data.hashes import canonical
from agentcfg.data.trees import UNORDERED, KeyPath, Wire, all_texts, item_name, map_leaves, value_at
from agentcfg.diff.fields import identical, same
from agentcfg.model.kinds import Key
from agentcfg.model.reading import exact_object
from agentcfg.model.versions import DEFAULT_VERSION
from agentcfg.secrets.by_name import UNNAMED, filling, without_literals
from agentcfg.secrets.by_path import SecretPath, marked_paths, mask_paths
from agentcfg.secrets.by_value import SENSITIVE
from agentcfg.secrets.marks import MARK_START, mark
from agentcfg.secrets.redaction import SHORTEST_SECRET


def named_form(key: Key, marked: Wire, paths: Iterable[SecretPath]) -> Wire:
    """The named form of an object with marks. A text without one at any of the `paths` becomes `UNNAMED`."""
    unmarked = set(paths)
    if unmarked:
        unmarked -= set(marked_paths(marked))
    named = without_literals(marked, key.spec.mask(marked))
    if not unmarked:
        return named
    hidden = mask_paths(marked, unmarked)

    def keep(path: KeyPath, text: object) -> object:
        is_secret = isinstance(text, str) and value_at(hidden, path) != value_at(marked, path)
        return UNNAMED if is_secret and MARK_START not in str(text) else text

    kept: Wire = map_leaves(named, keep)
    return kept


def with_marks(
    wire: Wire, paths: Iterable[SecretPath], earlier: Wire | None, secrets: Mapping[str, str] | None = None
) -> Wire:
    """A stored object with marks for its secrets.

    A secret's name comes from the `earlier` named form, where that still fits, or else from its value in
    `secrets`. Any other text at one of the `paths` becomes `UNNAMED`.
    """
    hidden = mask_paths(wire, paths)
    by_length = sorted((secrets or {}).items(), key=lambda pair: -len(pair[1]))
    values = [(name, value) for name, value in by_length if len(value) >= SHORTEST_SECRET]

    def name(path: KeyPath, real: object) -> object:
        if not isinstance(real, str):
            return real
        is_secret, text = value_at(hidden, path) != real, value_at(earlier, path)
        if is_secret and isinstance(text, str) and text != UNNAMED and filling(text, real) is not None:
            return text
        for secret, value in values:
            real = real.replace(value, mark(secret))
        return UNNAMED if is_secret and MARK_START not in real else real

    marked: Wire = map_leaves(wire, name)
    return marked


def paths_holding(wire: Wire, secrets: Mapping[str, str]) -> frozenset[SecretPath]:
    """The paths of the texts that have one of the secrets' values in them."""
    text = canonical(wire) if secrets else ""
    found = {name: value for name, value in secrets.items() if canonical(value)[1:-1] in text}
    return frozenset(marked_paths(with_marks(wire, (), None, found)) if found else ())


def lacking_paths(named: Wire, wire: Wire) -> tuple[KeyPath, ...]:
    """The texts of a named form that no secret's value would make into those of the real object."""
    if named == wire:
        return ()
    return tuple(
        path
        for path, text in all_texts(named)
        if (UNNAMED in text or SENSITIVE in text) and text != value_at(wire, path)
    )


def fits(key: Key, named: Wire, wire: Wire) -> bool:
    """Whether an object equals a named form, apart from the values that the form leaves out."""
    if identical(named, wire):
        return True
    filled = with_texts_of(named, wire, lambda text, real, path: filling(text, real) is not None)
    return same(filled, wire) or same(_normalized(key, filled), _normalized(key, wire))


def _normalized(key: Key, wire: Wire) -> Wire:
    """The object in one dialect, since an upgrade of the gateway is no edit."""
    value = exact_object(key.kind, wire)
    return value.in_dialect(DEFAULT_VERSION).to_wire() if value else wire


def with_texts_of(
    own: Any, stored: Any, takes: Callable[[str, str, KeyPath], bool], path: KeyPath = ()
) -> Any:
    """A copy of `own` with each text of `stored` that `takes` accepts, given both and the stored path."""
    if isinstance(own, str):
        return stored if isinstance(stored, str) and takes(own, stored, path) else own
    if isinstance(own, dict) and isinstance(stored, dict):
        return {key: with_texts_of(item, stored.get(key), takes, (*path, key)) for key, item in own.items()}
    if isinstance(own, list) and isinstance(stored, list):
        return [
            item if index is None else with_texts_of(item, stored[index], takes, (*path, index))
            for item, index in zip(own, _partners(own, stored, str(path[-1])), strict=True)
        ]
    return own


def _partners(own: list[Any], stored: list[Any], key: str) -> list[int | None]:
    """For each item of `own`, the index of the stored item of its name. Marked names take the rest."""

    def names(items: list[Any]) -> list[str]:
        by_value = key in UNORDERED
        return [
            item_name(key, item) or (item if by_value and isinstance(item, str) else str(index))
            for index, item in enumerate(items)
        ]

    rest = list(zip(names(stored), range(len(stored)), strict=True))
    partners = []
    for name in names(own):
        index = next((index for index, (other, _) in enumerate(rest) if other == name), None)
        partners.append(None if index is None else rest.pop(index)[1])
    for index, name in enumerate(names(own)):
        if partners[index] is None and (MARK_START in name or SENSITIVE in name) and rest:
            partners[index] = rest.pop(0)[1]
    return partners
