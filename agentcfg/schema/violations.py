"""What a validator objects to, in words that never repeat the value: it may be a secret."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

import jsonschema_rs

from agentcfg.data.trees import KeyPath
from agentcfg.text import plural, series

_MOST_KEYS = 100
_LARGE = 10_000
"""Data with more nodes gets only its first violation, since aliases can repeat one a million times."""

TYPE_NAMES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping",
    "null": "null",
}
_LIMITS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be more than {}",
    "exclusiveMaximum": "must be less than {}",
}
_COUNTED = {"Length": "character", "Items": "item", "Properties": "key"}
_PHRASES = {
    "required": "is required",
    "additionalProperties": "is not allowed",
    "unevaluatedProperties": "is not allowed",
    "falseSchema": "is not allowed",
    "not": "is not allowed as it is",
    "anyOf": "fits none of the allowed forms",
    "oneOf": "must fit exactly one of the allowed forms",
    "contains": "lacks a required item",
    "uniqueItems": "must not repeat an item",
    "propertyNames": "is not an allowed name",
}


class Violation(NamedTuple):
    """One way in which data fails a schema. For a missing or unwanted key, the path ends in that key."""

    path: KeyPath
    keyword: str
    details: dict[str, Any]

    @property
    def message(self) -> str:
        """What is asked of the value, as the end of a sentence: `must be at most 5`."""
        details = self.details
        if self.keyword in _LIMITS:
            return _LIMITS[self.keyword].format(details["limit"])
        if noun := _COUNTED.get(self.keyword[3:]):  # `minLength`, `maxItems` and the like
            bound = "least" if self.keyword.startswith("min") else "most"
            return f"must have at {bound} {plural(details['limit'], noun)}"
        if self.keyword == "type":
            return f"must be {series([TYPE_NAMES[name] for name in details['types']], 'or')}"
        if "options" in details or "expected_value" in details:
            options = details.get("options") or [details.get("expected_value")]
            return f"must be {series([json.dumps(option, ensure_ascii=False) for option in options], 'or')}"
        if self.keyword in ("pattern", "format"):
            return f"must match the {self.keyword} {details[self.keyword]}"
        return _PHRASES.get(self.keyword, f"does not meet `{self.keyword}`")


def find_violations(validator: jsonschema_rs.Validator, data: Any) -> list[Violation]:
    """Every violation, one for each unwanted key. Of very large data, only the first."""
    found: list[Violation] = []
    for error in () if validator.is_valid(data) else _errors(validator, data):
        path = _true_path(data, error.instance_path)
        keyword, details = error.kind.name, error.kind.as_dict()
        if "unexpected" in details and keyword.endswith("Properties"):
            found += [Violation((*path, key), keyword, {}) for key in details["unexpected"][:_MOST_KEYS]]
        elif keyword == "required":
            found.append(Violation((*path, details["property"]), keyword, {}))
        elif keyword == "propertyNames":
            found.append(Violation((*path, details["error"].instance), keyword, {}))
        else:
            found.append(Violation(path, keyword, details))
    return found


def _errors(validator: jsonschema_rs.Validator, data: Any) -> Iterable[jsonschema_rs.ValidationError]:
    if not _is_large(data):
        return validator.iter_errors(data)
    try:
        validator.validate(data)
    except jsonschema_rs.ValidationError as error:
        return [error]
    return []


def _is_large(data: Any) -> bool:
    nodes = [data]
    for node in nodes:
        if isinstance(node, (dict, list)):
            if len(nodes) + len(node) > _LARGE:
                return True
            nodes.extend(node.values() if isinstance(node, dict) else node)
    return False


def _true_path(data: Any, reported: list[str | int]) -> KeyPath:
    """The path with its keys as written: the validator reports "007" as 7, and leaves an empty key out."""
    path: list[str | int] = []
    for part in reported:
        if isinstance(data, dict):
            if part not in data:
                digits = (key for key in data if key.lstrip("+").isdecimal() and int(key) == part)
                part = str(part) if str(part) in data else next(digits, part)
            if part not in data:
                break
        elif not (isinstance(data, list) and isinstance(part, int) and part < len(data)):
            break
        path.append(part)
        data = data[part]
    return tuple(path)
