"""The parts of a valid JSON Schema that can check nothing: by its draft, or by the data that it is for."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import jsonschema_rs

from agentcfg.data.trees import KeyPath, children
from agentcfg.schema.files import Schema, dereference, load_schema
from agentcfg.schema.user_schema import InvalidSchemaError, draft_of, schema_parts, subschemas
from agentcfg.schema.violations import TYPE_NAMES
from agentcfg.text import quote, series, suggest

_NEEDS = {"then": "if", "else": "if", "minContains": "contains", "maxContains": "contains"}
_SAME_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies")
_NEGATING = ("not", "if")
_FOR_ITEMS = ("items", "prefixItems", "contains", "additionalItems", "unevaluatedItems")
_FOR_VALUES = ("additionalProperties", "patternProperties", "unevaluatedProperties")
_NAMING = ("properties", "required", "dependentRequired", "dependentSchemas", "dependencies")
_NUMERIC = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_BY_TYPE = {
    "object": {*_FOR_VALUES, *_NAMING, "propertyNames", "minProperties", "maxProperties"},
    "array": {*_FOR_ITEMS, "minItems", "maxItems", "uniqueItems"},
    "string": {"pattern", "format", "minLength", "maxLength"},
    "integer": {*_NUMERIC},
    "number": {*_NUMERIC},
}
_SAMPLES: dict[str, Any] = {
    "object": {},
    "array": [],
    "string": "",
    "integer": 1,
    "number": 1,
    "boolean": True,
}
_TYPED = set().union(*_BY_TYPE.values())


def refuse_ignored_keywords(schema: Any, path: KeyPath = (), draft: Any = None) -> None:
    """Refuse a keyword that the schema's draft passes over."""
    if not isinstance(schema, dict):
        return
    draft = draft_of(schema, draft)
    for key in schema:
        if reason := _why_ignored(key, schema, draft.VALIDATORS):
            raise InvalidSchemaError(f"`{key}` is ignored here, so it checks nothing", reason, (*path, key))
    for below, part in subschemas(schema):
        refuse_ignored_keywords(part, (*path, *below), draft)


def _why_ignored(key: str, schema: Schema, known: dict[str, Any]) -> str | None:
    is_recent = "dependentRequired" in known
    checks = key in draft_of({}).VALIDATORS or key in (*_NEEDS, *_TYPED)
    if key in _NEEDS and _NEEDS[key] not in schema:
        return f"it needs `{_NEEDS[key]}` beside it"
    if key == "if" and not schema.keys() & {"then", "else"}:
        return "it needs `then` or `else` beside it"
    if key == "additionalItems" and not isinstance(schema.get("items"), list):
        return "use `items`, after `prefixItems` if the first items differ"
    if key == "contentSchema" or (key in ("contentEncoding", "contentMediaType") and is_recent):
        return "it only describes the text; use `pattern`"
    if checks and key != "$ref" and "$ref" in schema and not is_recent:
        return "this draft reads nothing beside a `$ref`; put both in an `allOf`"
    lacking = _NEEDS.get(key, key) not in known or (key.endswith("Contains") and not is_recent)
    if checks and lacking and key != "dependencies":  # the validator applies that in every draft
        return "the draft that `$schema` names lacks it; remove `$schema`"
    return None


def refuse_unknown_fields(schema: Schema, name: str, noun: str) -> None:
    """Refuse what fits no data of the shipped schema `name`. A part used in many places must fit one."""
    for path, (part, shapes, _) in _places(schema, load_schema(name)).items():
        if not all("type" in shape for shape in shapes):
            continue
        typed = [key for key in part if key in _TYPED]
        if typed and not any(_BY_TYPE.get(_wire_type(shape), set()).intersection(typed) for shape in shapes):
            what = TYPE_NAMES[_wire_type(shapes[0])]
            message = f"`{typed[0]}` checks nothing here, since the value is {what}"
            hint = "use a keyword for that type; a list's items are under `items`"
            raise InvalidSchemaError(message, hint, (*path, typed[0]))
        mappings = [shape for shape in shapes if shape["type"] == "object"]
        if mappings and all(shape.get("additionalProperties") is False for shape in mappings):
            fields = [field for shape in mappings for field in shape.get("properties", ())]
            for below, field in _named_fields(part):
                if field not in fields:
                    hint = suggest(field, fields, "`agentcfg compile` prints what a policy sees")
                    raise InvalidSchemaError(f"no {noun} has {quote(field)} here", hint, (*path, *below))


def refuse_impossible_values(schema: Schema, name: str, *, picks: bool) -> None:
    """Refuse a value that no data of the shipped schema `name` has, where objects would then go unchecked.

    That is anywhere in a schema that `picks` objects, and else under `not` and `if`.
    """
    for path, (part, shapes, negated) in _places(schema, load_schema(name)).items():
        if not ((picks or negated) and all("type" in shape for shape in shapes)):
            continue
        choices = list(dict.fromkeys(choice for shape in shapes for choice in _choices(shape)))
        noun = TYPE_NAMES[_wire_type(shapes[0])]
        known = series([f"`{choice}`" for choice in choices], "or") if choices else noun
        values = {("enum", index): value for index, value in enumerate(part.get("enum", ()))}
        for below, value in ({("const",): part["const"]} if "const" in part else values).items():
            if not any(_may_hold(shape, value) for shape in shapes):
                hint = f"it is always {known}"
                hint = suggest(value, choices, hint) if isinstance(value, str) and choices else hint
                message = f"this field is never {json.dumps(value)}, so this matches nothing"
                raise InvalidSchemaError(message, hint, (*path, *below))
        samples = [each for shape in shapes for each in _choices(shape) or [_SAMPLES[_wire_type(shape)]]]
        for key in ("type", "pattern") if all(map(_choices, shapes)) else ("type",):
            if key in part and not any(map(jsonschema_rs.validator_for({key: part[key]}).is_valid, samples)):
                message = f"no value of this field has this `{key}`, so this matches nothing"
                raise InvalidSchemaError(message, f"it is always {known}", (*path, key))


def _wire_type(shape: Schema) -> str:
    """The type in wire form. Where sources may use several, as for a duration, that is the first."""
    return str(shape["type"][0] if isinstance(shape["type"], list) else shape["type"])


def _choices(shape: Schema) -> list[str]:
    return list(shape.get("x-choices") or shape.get("x-choices-any-case") or shape.get("x-always") or ())


def _may_hold(shape: Schema, value: Any) -> bool:
    """Whether a field of this shape can have the value. Null and empty text are taken to mean unset."""
    if value in (None, ""):
        return True
    choices = _choices(shape)
    return value in choices if choices else jsonschema_rs.is_valid({"type": _wire_type(shape)}, value)


def _named_fields(part: Schema) -> Iterator[tuple[KeyPath, str]]:
    for key in _NAMING:
        for place, value in children(part.get(key)):
            if key != "properties" or value not in (True, {}):  # which only allows a field
                yield (key, place), str(value if key == "required" else place)
            if isinstance(value, list):
                yield from (((key, place, index), field) for index, field in enumerate(value))


class _Place(NamedTuple):
    """A part of a user's schema."""

    part: Schema
    shapes: list[Schema]
    """The parts of the shipped schema that describe the values on which it is used."""
    negated: bool
    """Whether data that fails it can pass the whole for that reason."""


def _places(schema: Schema, root: Schema) -> dict[KeyPath, _Place]:
    """Each part of `schema` that is used on data of `root`, by its path."""
    parts = dict(schema_parts(schema))
    targets = {"#" + "".join(f"/{step}" for step in path): path for path in parts}
    targets |= {f"#{part['$anchor']}": path for path, part in parts.items() if "$anchor" in part}
    found: dict[KeyPath, list[tuple[Schema, bool]]] = defaultdict(list)
    waiting: list[tuple[KeyPath, Schema, bool]] = [((), root, False)]
    for path, shape, negated in waiting:
        if path not in parts or (shape, negated) in found[path]:
            continue
        found[path].append((shape, negated))
        if (reference := parts[path].get("$ref")) in targets:
            waiting.append((targets[reference], shape, negated))
        for below, _ in subschemas(parts[path]):
            turned = negated or below[0] in _NEGATING
            waiting += [
                ((*path, *below), dereference(root, inner), turned) for inner in _inside(shape, below)
            ]
    return {
        path: _Place(parts[path], [shape for shape, _ in uses], any(negated for _, negated in uses))
        for path, uses in found.items()
    }


def _inside(shape: Schema, below: KeyPath) -> list[Any]:
    """The shapes of the values on which the subschema at `below` is used."""
    keyword, fields = below[0], shape.get("properties", {})
    if keyword in _SAME_VALUE:
        return [shape]
    if keyword in _FOR_ITEMS:
        return [shape.get("items")] if shape.get("type", "array") == "array" else []
    if shape.get("type", "object") != "object":
        return []
    others = [] if shape.get("additionalProperties") is False else [shape.get("additionalProperties")]
    if keyword == "properties":
        return [fields[below[1]]] if below[1] in fields else others
    return [*fields.values(), *others] if keyword in _FOR_VALUES else []
