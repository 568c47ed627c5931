"""Putting keys in the order in which the models declare them."""

from collections.abc import Mapping
from functools import cache
from typing import Any, get_args, get_origin, get_type_hints

from pydantic import BaseModel

from agentcfg.model.documents import COMPANIONS, LEADING_KEYS, LEADING_PROJECT_KEYS
from agentcfg.model.kinds import BY_DOCUMENT, KINDS
from agentcfg.model.policy import Policy
from agentcfg.model.project import ProjectFile
from agentcfg.model.test import Test
from agentcfg.yamledit.tree import IGNORE_COMMENT, Collection, Item, Value, YamlScalar, walk

Shape = Mapping[str, Any]
"""Known keys in order, each with its value's shape or type. A list has the shape of its items."""

_EACH = "*"
"""In a shape, stands for keys that the user chooses."""
_COMPANIONS: Shape = {_EACH: None}
"""The shape of a list whose items each have the shape of their own `kind`."""
_SAME_SHAPE = ("<<", "$replace", "$append")


def document_kind(root: Value | None) -> str:
    """What a document's `kind` says, or `Agent`."""
    entry = root.find("kind") if isinstance(root, Collection) else None
    return entry.value.name if entry and isinstance(entry.value, YamlScalar) else "Agent"


def sort_keys(root: Value | None, *, project_file: bool) -> None:
    """Reorder a document in place. Maps whose keys the user chooses, and unknown keys, keep their order."""
    _sort(root, _project_shape() if project_file else _document_shape(document_kind(root)), leads=True)


@cache
def _project_shape() -> Shape:
    return {**dict.fromkeys(LEADING_PROJECT_KEYS), **_shape_of(ProjectFile)}


@cache
def _document_shape(kind: str) -> Shape:
    if kind == "GatewayBundle":
        return {"apiVersion": None, "kind": None, **{spec.section: spec.model for spec in KINDS.values()}}
    first = dict.fromkeys(LEADING_KEYS)
    if kind in ("Policy", "Test"):
        return {**first, **_shape_of(Policy if kind == "Policy" else Test)}
    if not (spec := BY_DOCUMENT.get("Agent" if kind == "Template" else kind)):
        return {}
    layer = {**first, **_shape_of(spec.model), COMPANIONS: _COMPANIONS}
    return {**layer, "environments": {_EACH: layer}}


@cache
def _shape_of(annotation: Any) -> Shape:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        hints = get_type_hints(annotation)
        return {field.alias or name: hints[name] for name, field in annotation.model_fields.items()}
    if get_origin(annotation) in (dict, Mapping):
        return {_EACH: get_args(annotation)[1]}
    return {key: value for part in get_args(annotation) for key, value in _shape_of(part).items()}


def _sort(node: Value | None, shape: Any, *, leads: bool) -> None:
    """Sort at every depth. `leads` marks a document or list item, which its first line stands for."""
    if not isinstance(node, Collection):
        return
    if shape is _COMPANIONS and node.is_mapping and node.find("kind"):
        shape = _document_shape(document_kind(node))
    known: Shape = shape if isinstance(shape, dict) else _shape_of(shape)
    if not known:
        return
    for entry in node.entries:
        keeps_shape = entry.key is None or entry.key.name in _SAME_SHAPE
        _sort(
            entry.value,
            known if keeps_shape else known.get(_name(entry), known.get(_EACH)),
            leads=not entry.key,
        )
    if node.is_mapping and _EACH not in known:
        ranks = {name: rank for rank, name in enumerate(("$schema", "<<", *known))}
        wanted = sorted(node.entries, key=lambda entry: ranks.get(_name(entry), len(ranks)))
        if leads and wanted and any(map(_has_ignore_comment, (node.entries[0], wanted[0]))):
            wanted.sort(key=lambda entry: entry is not node.entries[0])
        if wanted != node.entries:
            node.entries = _anchors_first(node.entries, wanted)


def _has_ignore_comment(entry: Item) -> bool:
    """Whether it has an ignore comment. Moved to or from a first line, that would silence other warnings."""
    return any(IGNORE_COMMENT.search(comment) for comment in (*entry.before, entry.comment))


def _name(entry: Item) -> str:
    return entry.key.name if entry.key else ""


def _anchors_first(written: list[Item], wanted: list[Item]) -> list[Item]:
    """The order nearest to `wanted` in which every alias still refers to the same anchor."""
    parts = {entry: [*walk(entry.key), *walk(entry.value)] for entry in written}
    defines = {entry: {node.anchor for node in parts[entry]} - {None} for entry in written}
    if not any(defines.values()):
        return wanted
    names = {entry: defines[entry] | {node.alias for node in parts[entry]} - {None} for entry in written}
    linked = [entry for entry in written if names[entry]]
    waits_for = {
        entry: {e for e in linked[:index] if defines[e] & names[entry] or defines[entry] & names[e]}
        for index, entry in enumerate(linked)
    }
    placed: dict[Item, None] = {}
    while wanted:
        ready = next(entry for entry in wanted if placed.keys() >= waits_for.get(entry, set()))
        wanted.remove(ready)
        placed[ready] = None
    return list(placed)
