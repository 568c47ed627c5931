"""Where secrets sit in an object, and masking them by those paths."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from agentcfg.data.trees import ANY, KeyPath, Wire, children, item_name, map_text
from agentcfg.secrets.by_value import SENSITIVE, hide_literals
from agentcfg.secrets.in_arguments import (
    FREE_SETTINGS,
    hide_arguments,
    hide_command,
    hide_settings,
    holds_arguments,
    holds_command,
)
from agentcfg.secrets.marks import MARK_START

SecretPath = tuple[str, ...]
"""Mapping keys, and for a list `=name` or `*` (every item). Names outlive reordering; indexes would not."""
Hide = Callable[[str | None, str], str]
"""Masks a text, given the key that it stands under."""


def _item_step(parent: str | None, item: Any) -> str:
    """The part of a `SecretPath` for an item of the list under the key `parent`."""
    return f"={item_name(parent, item)}"


def placed_values(
    value: Any, place: SecretPath = (), path: KeyPath = ()
) -> Iterator[tuple[SecretPath, KeyPath, Any]]:
    """Each scalar with its place, which names list items, and its key path."""
    if not isinstance(value, dict | list):
        yield place, path, value
    for key, item in children(value):
        step = key if isinstance(key, str) else _item_step(place[-1], item)
        yield from placed_values(item, (*place, step), (*path, key))


def marked_paths(value: Any) -> Iterator[SecretPath]:
    """The paths of the strings that hold a mark."""
    for place, _, text in placed_values(value):
        if isinstance(text, str) and MARK_START in text:
            yield tuple(ANY if _is_vague(part) else part for part in place)


def _is_vague(part: str) -> bool:
    """Whether the part stands for a list item that has no name, or a secret in its name."""
    return part == "=None" or (part.startswith("=") and MARK_START in part)


def secret_values(value: Any, path: SecretPath) -> Iterator[Any]:
    """The scalars at the path or below it, and one that stands where the path expects a mapping or list."""
    for place, _, scalar in placed_values(value):
        if all(wanted in (part, ANY) for wanted, part in zip(path, place, strict=False)):
            yield scalar


def in_any_item(path: SecretPath) -> SecretPath:
    """The path with every item of a list in place of the one that it names."""
    return tuple(ANY if part.startswith("=") else part for part in path)


def widen(paths: Iterable[SecretPath], wire: Wire) -> frozenset[SecretPath]:
    """The ledger's paths, adjusted to an object that may have been edited in the store since.

    Where a path names a list item that is gone, it may have been renamed, so all items are covered.
    """
    return frozenset(_widen(path, wire) for path in paths)


def _widen(path: SecretPath, value: Any) -> SecretPath:
    for depth, part in enumerate(path):
        if isinstance(value, list):
            value = next((item for item in value if _item_step(path[depth - 1], item) == part), None)
            if value is None:
                return (*path[:depth], *in_any_item(path[depth:]))
        else:
            value = value.get(part) if isinstance(value, dict) else None
    return path


def mask(wire: Wire, paths: Iterable[SecretPath]) -> Wire:
    """A copy of the same shape, without the values at the paths or any literal credential."""
    return mask_paths(wire, paths, hide_literals, in_arguments=True)


def mask_paths(
    wire: Wire,
    paths: Iterable[SecretPath],
    hide: Hide = lambda key, text: text,
    *,
    in_arguments: bool = False,
) -> Wire:
    """A copy of the same shape without the values at the paths. Each other text goes through `hide`.

    With `in_arguments`, credentials inside a program's command, arguments and free settings are masked too.
    """

    def walk(value: Any, paths: list[SecretPath], parent: str | None) -> Any:
        if () in paths:
            return map_text(value, lambda _: SENSITIVE) if isinstance(value, dict | list) else SENSITIVE
        if isinstance(value, dict):
            shown = {key: walk(item, paths and _below(paths, key), key) for key, item in value.items()}
            return map_text(shown, hide_settings) if in_arguments and parent in FREE_SETTINGS else shown
        if in_arguments and holds_arguments(parent) and not paths and isinstance(value, list):
            words = hide_arguments([item if isinstance(item, str) else "" for item in value])
            pairs = zip(value, words, strict=True)
            return [word if isinstance(item, str) else walk(item, paths, None) for item, word in pairs]
        if in_arguments and holds_command(parent) and isinstance(value, str):
            return hide_command(value)
        if isinstance(value, list):
            return [walk(item, paths and _below(paths, _item_step(parent, item)), None) for item in value]
        return hide(parent, value) if isinstance(value, str) else value

    masked: Wire = walk(wire, list(paths), None)
    return masked


def _below(paths: list[SecretPath], part: str) -> list[SecretPath]:
    return [path[1:] for path in paths if path[0] in (part, ANY)]
