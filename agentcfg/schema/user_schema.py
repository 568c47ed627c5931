"""JSON Schemas that users write, in policies and tests, and those of MCP tools."""

import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any

import jsonschema_rs

from agentcfg.data.trees import KeyPath, children, format_path, map_text
from agentcfg.schema.violations import Violation, find_violations
from agentcfg.secrets.by_value import MASK_START
from agentcfg.text import did_you_mean, nearest

_ONE_SCHEMA = (
    *("items", "contains", "not", "if", "then", "else", "additionalProperties", "propertyNames"),
    *("unevaluatedItems", "unevaluatedProperties", "additionalItems"),
)
_MANY_SCHEMAS = (
    *("allOf", "anyOf", "oneOf", "prefixItems", "properties", "patternProperties", "$defs", "definitions"),
    *("dependentSchemas", "dependencies"),
)
_KEYWORDS = (
    *_ONE_SCHEMA,
    *_MANY_SCHEMAS,
    *("type", "enum", "const", "required", "pattern", "format", "multipleOf", "uniqueItems", "minimum"),
    *("maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems"),
    *("minContains", "maxContains", "minProperties", "maxProperties", "dependentRequired"),
    *("title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "contentSchema"),
    *("contentEncoding", "contentMediaType", "$schema", "$id", "$ref", "$comment", "$anchor", "$dynamicRef"),
    *("$dynamicAnchor", "$vocabulary"),
)
_REMARKS = ("title", "description", "default", "examples", "$comment")
_REST_ON_OTHERS = ("not", "if", "oneOf", "maxContains", "unevaluatedItems", "unevaluatedProperties")
"""These may refuse more once another part of the schema checks less."""


class InvalidSchemaError(Exception):
    """The schema itself is wrong, at `path` within it."""

    def __init__(self, message: str, hint: str, path: KeyPath = ()) -> None:
        super().__init__(message)
        self.hint, self.path = hint, path


class PatternGaveUpError(Exception):
    """The engine could not decide whether a pattern matches the value at `path` in the data."""

    hint = "simplify the pattern: a leading `.*` is never needed, and is slow before a lookaround"

    def __init__(self, path: KeyPath) -> None:
        super().__init__("a pattern takes too many steps")
        self.path = path


class UserSchema:
    """A user's schema. It can't refer to files or to the network."""

    def __init__(self, schema: dict[str, Any], *, known_formats_only: bool = False) -> None:
        _refuse_unknown_keywords(schema)
        try:
            _check_against_metaschema(json.dumps(schema))
            self._validator = jsonschema_rs.validator_for(
                schema, offline=True, validate_formats=True, ignore_unknown_formats=not known_formats_only
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            path = tuple(getattr(error, "instance_path", ()))
            if str(error).startswith("Unknown format"):
                message = "the schema's draft has no such format, so it checks nothing"
                raise InvalidSchemaError(message, "check its spelling, or use `pattern`", path) from None
            raise _not_a_schema(path) from None

    def accepts(self, data: Any) -> bool:
        """Whether the data meets the schema. Raises `PatternGaveUpError`."""
        return not self.violations(data)

    def violations(self, data: Any) -> list[Violation]:
        """Each way in which the data fails the schema. Raises `PatternGaveUpError`."""
        found = find_violations(self._validator, data)
        for violation in found:
            if violation.keyword == "pattern" and "error" in violation.details:
                raise PatternGaveUpError(violation.path)
        return found


def argument_faults(schema: dict[str, Any], arguments: Any) -> str:
    """How a call breaks its tool's schema, which may have keywords of the server's own. Empty if it fits."""
    if not isinstance(arguments, dict):
        return "they are not a JSON object"
    try:
        validator = jsonschema_rs.validator_for(_without_masks(schema), offline=True, validate_formats=False)
    except (ValueError, jsonschema_rs.ReferencingError):
        raise InvalidSchemaError("the tool's schema is not a valid JSON Schema", "") from None
    try:
        found = find_violations(validator, arguments)
    except ValueError:
        return "they hold a value that JSON can't carry"
    return "; ".join(f"{format_path(each.path) or 'the top level'} {each.message}" for each in found)


def _without_masks(schema: dict[str, Any]) -> Any:
    """A copy of a tool's schema without the checks that rest on a masked text, whose value is not known."""
    copy = map_text(schema, str)
    parts = [part for _, part in schema_parts(copy)]
    masked = [(part, key) for part in parts for key in part if _is_masked(key, part[key])]
    for part, key in masked:
        if key in ("properties", "patternProperties"):
            part[key] = {name: each for name, each in children(part[key]) if MASK_START not in str(name)}
            part.pop("additionalProperties", None)
        else:
            del part[key]
    for part, key in product(parts, _REST_ON_OTHERS) if masked else ():
        part.pop(key, None)
    return copy


def _is_masked(keyword: str, value: Any) -> bool:
    """Whether a mask stands in the keyword's value, outside its subschemas."""
    if keyword in (*_REMARKS, *_ONE_SCHEMA):
        return False
    if keyword in _MANY_SCHEMAS:
        value = [(name, None if isinstance(part, dict) else part) for name, part in children(value)]
    return MASK_START in json.dumps(value)


def draft_of(schema: dict[str, Any], default: Any = None) -> Any:
    """jsonschema's validator for the draft that `$schema` names, or else `default`, or else draft 2020-12."""
    from jsonschema.validators import Draft202012Validator, validator_for  # slow to load

    return validator_for({"$schema": str(schema.get("$schema"))}, default or Draft202012Validator)


@lru_cache(maxsize=256)  # it is slow, and each environment has the same policies
def _check_against_metaschema(text: str) -> None:
    """Refuse a schema that breaks the rules of its draft. Patterns are checked when it is compiled."""
    schema = json.loads(text)
    draft = draft_of(schema)
    for error in draft(draft.META_SCHEMA).iter_errors(schema):
        raise _not_a_schema(tuple(error.absolute_path))


def _not_a_schema(path: KeyPath) -> InvalidSchemaError:
    hint = "check this keyword's value; a `$ref` can only point inside the same schema"
    return InvalidSchemaError("this is not a valid JSON Schema", hint, path)


def _refuse_unknown_keywords(schema: dict[str, Any]) -> None:
    """Refuse a misspelt keyword, which JSON Schema would ignore, so that the check always passed."""
    for path, part in schema_parts(schema):
        for key in part:
            if key not in _KEYWORDS and not key.startswith("x-"):
                match = nearest(key, _KEYWORDS)
                hint = did_you_mean(key, match) if match else "a field's name belongs under `properties`"
                raise InvalidSchemaError(f'"{key}" is not a JSON Schema keyword', hint, (*path, key))


def schema_parts(schema: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    """The schema and all schemas inside it, each with its path. `true` and `false` are left out."""
    if isinstance(schema, dict):
        yield path, schema
        for below, part in subschemas(schema):
            yield from schema_parts(part, (*path, *below))


def subschemas(schema: dict[str, Any]) -> Iterator[tuple[KeyPath, Any]]:
    """The schemas directly inside this one, each with its path."""
    for key, value in schema.items():
        if key in _MANY_SCHEMAS or (key == "items" and isinstance(value, list)):
            yield from (((key, place), part) for place, part in children(value))
        elif key in _ONE_SCHEMA:
            yield (key,), value
