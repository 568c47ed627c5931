"""Nested mappings and lists: key paths, the names of list items, and walks."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from agentcfg.data.scalars import clean_label, trim

KeyPath = tuple[str | int, ...]

_PLAIN_KEY = re.compile(r"[\w$-]+")

Wire = dict[str, Any]
"""An object as the gateway's JSON has it: normalized, without timestamps. Treat it as read-only."""

ITEM_KEYS = {"sub_agents": "name", "skills": "name", "docs": "path", "tools": "mcp_service_id"}
"""For each list of objects, the key that names an item. (`tools` inside a selection holds plain names.)"""

UNORDERED = frozenset(
    {"llm_route_ids", "mcp_route_ids", "provider_ids", "mcp_service_ids", "virtual_key_ids"}
    | {"tools", "auto_approve_tools", "clear_exclude_tools"}
)
"""The lists of plain names in which order means nothing."""


ANY = "*"
"""In a pattern of key paths, stands for every key of a mapping or item of a list."""


@lru_cache(maxsize=256)
def format_path(path: KeyPath) -> str:
    """Write a key path as `topology.sub_agents[0].name`."""
    text = ""
    for part in path:
        if isinstance(part, str) and _PLAIN_KEY.fullmatch(part):
            text += f".{part}" if text else part
        else:
            text += f"[{json.dumps(part, ensure_ascii=False)}]"
    return text


def value_at(data: Any, path: KeyPath) -> Any:
    """The value at a path, or None."""
    for part in path:
        try:
            data = data[part]
        except (LookupError, TypeError):
            return None
    return data


def item_name(list_key: object, item: Any) -> str | None:
    """The normalized name of an item of the list under `list_key`, if it has one."""
    name_key = ITEM_KEYS.get(list_key) if isinstance(list_key, str) else None
    name = item.get(name_key) if name_key and isinstance(item, dict) else None
    if not isinstance(name, str) or not (name := trim(name)):
        return None
    return clean_label(name) if name_key == "path" else name


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """A copy with every string value changed. Keys stay."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    return value


def map_leaves(value: Any, change: Callable[[KeyPath, Any], Any], path: KeyPath = ()) -> Any:
    """A copy with each scalar replaced by what `change` gives for its path and value."""
    if isinstance(value, dict):
        return {key: map_leaves(item, change, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [map_leaves(item, change, (*path, index)) for index, item in enumerate(value)]
    return change(path, value)


def without_nulls(value: Any, keep: Callable[[KeyPath], bool] = lambda _: False, path: KeyPath = ()) -> Any:
    """A copy without the keys whose value is null, except those whose path `keep` accepts."""
    if isinstance(value, dict):
        kept = (key for key, item in value.items() if item is not None or keep((*path, key)))
        return {key: without_nulls(value[key], keep, (*path, key)) for key in kept}
    if isinstance(value, list):
        return [without_nulls(item, keep, (*path, index)) for index, item in enumerate(value)]
    return value


def texts_at(value: Any, pattern: tuple[str, ...], path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    """The strings whose path fits the pattern, with their paths. `value` is plain data or a model."""
    for depth, part in enumerate(pattern):
        if part == ANY:
            for step, item in children(value):
                yield from texts_at(item, pattern[depth + 1 :], (*path, *pattern[:depth], step))
            return
        value = value.get(part) if isinstance(value, dict) else getattr(value, "__dict__", {}).get(part)
    if isinstance(value, str):
        yield (*path, *pattern), value


def text_at(value: Any, *path: str) -> str:
    """The string at a path of plain data or a model. Empty if there is none."""
    return next((text for _, text in texts_at(value, path)), "")


def children(value: Any) -> Iterable[tuple[str | int, Any]]:
    """A mapping's values by key, or a list's items by index. Anything else has none."""
    if isinstance(value, dict):
        return value.items()
    return enumerate(value) if isinstance(value, list | tuple) else ()


def leaves(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Each scalar, empty list and empty mapping, with its path."""
    if value and isinstance(value, dict | list):
        for step, item in children(value):
            yield from leaves(item, (*path, step))
    else:
        yield path, value


def all_texts(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    """Each string, with its path."""
    return ((where, leaf) for where, leaf in leaves(value, path) if isinstance(leaf, str))
