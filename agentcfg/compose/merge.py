"""Laying one document over another. Inputs are never changed, and what is untouched is shared.

The winning layer's key objects are kept, which is how the `Tracer` learns where a merged value came from.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from agentcfg.compose.companions import companion_name, is_companions
from agentcfg.data.trees import ITEM_KEYS, KeyPath, item_name
from agentcfg.diagnostics import Finding
from agentcfg.model.documents import MERGE_DIRECTIVES
from agentcfg.secrets.marks import REFERENCE
from agentcfg.source.slips import bare_key
from agentcfg.text import quote, suggest

Complain = Callable[[Finding], None]
"""Takes a finding whose path lies in the upper layer."""


def merge(base: Any, layer: Any, path: KeyPath, complain: Complain, agent_id: str = "") -> Any:
    """`layer` over `base`, with its directives carried out. Nulls stay until the end.

    In a companion's id, `${AGENT_ID}` and `agent_id` count as the same.
    """
    if type(base) is str and _needs_base(layer, path) and (whole := REFERENCE.fullmatch(base)) and whole[1]:
        message = f"this can't be merged into `{base}`, since variables are filled in after merging"
        hint = "write the earlier value out, or give the whole new value as {$replace: ...}"
        complain(Finding("bad-directive", path, message, hint, at_key=True))
        base = None
    if isinstance(layer, list):
        return _merge_list(base if isinstance(base, list) and layer else [], layer, path, complain, agent_id)
    if not isinstance(layer, dict):
        return layer
    if "$replace" in layer or "$append" in layer:
        return _directive(base, layer, path, complain)
    merged = base.copy() if isinstance(base, dict) else {}
    for key, value in layer.items():
        below = merged.pop(key, None)
        if value is None and below is not None:
            complain(bare_key((*path, key)))  # the compiler drops this where `null` is written
        nested = isinstance(value, dict | list)
        merged[key] = merge(below, value, (*path, key), complain, agent_id) if nested else value
    return merged


def _needs_base(layer: Any, path: KeyPath) -> bool:
    if isinstance(layer, dict):
        return "$replace" not in layer
    return isinstance(layer, list) and path[-1] in ITEM_KEYS and any(isinstance(item, dict) for item in layer)


def _directive(base: Any, layer: dict[str, Any], path: KeyPath, complain: Complain) -> Any:
    name = "$replace" if "$replace" in layer else "$append"
    path, value = (*path, name), layer[name]
    if len(layer) > 1:
        hint = f"move the other keys inside `{name}`, or remove them"
        complain(Finding("bad-directive", path, f"`{name}` must be the only key here", hint, at_key=True))
    if name == "$replace":
        return merge(None, value, path, complain)
    if not isinstance(value, list) or not isinstance(base, list | None):
        message = "`$append` takes a list" if not isinstance(value, list) else "there is no list to append to"
        complain(Finding("bad-directive", path, message, "write {$append: [a, b]} for a list", at_key=True))
        return base
    return [*(base or ()), *_merge_list([], value, path, complain)]


def _merge_list(
    base: list[Any], layer: list[Any], path: KeyPath, complain: Complain, agent_id: str = ""
) -> list[Any]:
    """The merged list. Named items merge by name, new items going last. Any other list replaces."""
    if not any(isinstance(item, dict | list) for item in layer):
        return layer
    list_key = _list_key(path)
    companions = is_companions(path)
    name_of = partial(companion_name, agent_id=agent_id) if companions else partial(item_name, list_key)
    inherited = base if companions or list_key in ITEM_KEYS else []
    slots: list[list[Any]] = [[item] for item in inherited]
    by_name: dict[str | None, list[int]] = {}
    for slot, item in enumerate(inherited):
        by_name.setdefault(name_of(item), []).append(slot)
    by_name.pop(None, None)
    for index, item in enumerate(layer):
        # A name matches once, so that one written twice in a layer stays twice, for the rules to find.
        named = item.get("$replace", item) if isinstance(item, dict) else item
        matches = by_name.pop(name_of(named), [])
        if isinstance(item, dict) and "$remove" in item:
            if problem := _removal_problem(item, name_of, bool(matches), inherited, (*path, index)):
                complain(problem)
            for slot in matches:
                slots[slot] = []
        elif matches:
            for slot in matches:
                slots[slot] = [merge(inherited[slot], item, (*path, index), complain)]
        else:
            slots.append([merge(None, item, (*path, index), complain)])
    return [item for slot in slots for item in slot]


def _list_key(path: KeyPath) -> str | int | None:
    """The key under which a list stands, whatever directives stand around it."""
    return next((part for part in reversed(path) if part not in MERGE_DIRECTIVES), None)


def _removal_problem(
    item: dict[str, Any],
    name_of: Callable[[Any], str | None],
    matched: bool,
    inherited: list[Any],
    path: KeyPath,
) -> Finding | None:
    name = name_of(item)
    if item["$remove"] is not True or name is None:
        hint = "write {name: NAME, $remove: true} in `sub_agents` or `skills`; `docs` go by `path`, "
        hint += "tool selections by `mcp_service_id`, and `companions` by `kind` and `id`"
        message = "`$remove` must be `true`, beside the name of an item"
        return Finding("bad-directive", (*path, "$remove"), message, hint, at_key=True)
    if matched:
        return None
    names = filter(None, map(name_of, inherited))
    hint = suggest(name, names, "no earlier layer has an item of this name: remove this one")
    where = (*path, ITEM_KEYS.get(str(_list_key(path[:-1])), "id"))
    return Finding("unmatched-remove", where, f"`$remove` of {quote(name)} matches nothing", hint)
