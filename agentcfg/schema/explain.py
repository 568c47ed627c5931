"""A violation of one of our own schemas, as a finding with a hint."""

from functools import cache, lru_cache
from typing import Any

from agentcfg.data.scalars import DURATION_PATTERN, INT64_MAX, NOT_BLANK
from agentcfg.data.trees import KeyPath, format_path
from agentcfg.diagnostics import Finding, removal, setting
from agentcfg.model.kinds import KINDS
from agentcfg.model.versions import PREVIEW
from agentcfg.schema.files import dereference, load_schema, schema_at
from agentcfg.schema.violations import Violation
from agentcfg.secrets.marks import MARK_START
from agentcfg.text import did_you_mean, nearest, quote, series, suggest

MIGRATE_HINT = "convert the file with `agentcfg migrate FILE`"

_V04_KEYS = {("acp", "service_id"), ("", "owns_service"), ("routes", "acp_route_ids")}
_COMPOSING_KEYS = ("extends", "companions", "environments", "only_in")
_PREVIEW = PREVIEW + ": use `{}`"
_KNOWN_STRAYS = {
    "connector_id": _PREVIEW.format("mcp_service_id"),
    "connector_ids": _PREVIEW.format("mcp_service_ids"),
    "launcher": _PREVIEW.format("agent_type"),
    **dict.fromkeys(
        ("source", "read_only", "runtime_status", "capabilities"),
        "the gateway adds this key when it shows an object: remove it",
    ),
    **dict.fromkeys(
        _COMPOSING_KEYS,
        "this key can't be used here: it belongs at the top of an Agent that is not in a bundle",
    ),
}
_STRAYS_BY_SCHEMA: dict[str, dict[KeyPath, str]] = {
    "compiled-virtual-key": {
        ("key",): "only a gateway makes a key's secret, and it ignores this one: remove it, apply, and read "
        "the secret with `agentcfg get virtual_key/ID --show-secrets`",
    },
    "compiled-managed-model": {
        ("id",): "a model's id is made from `provider_id` and `upstream_model`: remove it",
        ("disabled",): "to disable a model, write `enabled: false` and `capability_overrides: {}`",
        ("capabilities",): "the gateway discovers these; to replace them, write `capability_overrides`",
        **{
            (key,): "the gateway adds this key when it shows a model: remove it"
            for key in KINDS["managed_model"].view_fields - {"capabilities"}
        },
    },
    "compiled-provider": {("headers",): "write them under `network.extra_headers`"},
    "compiled-mcp-service": {("headers",): "a service can't have headers: put its credential in `auth`"},
    "compiled-mcp-route": {("connector_id",): _PREVIEW.format("service_id")},
    "compiled-llm-route": {
        ("target_policy", "kind"): did_you_mean("kind", "type"),
        **{
            ("target_policy", "model_targets", key): f"{PREVIEW}: list the target's `candidates`, each with "
            "`provider_id` and `upstream_model`"
            for key in ("kind", "provider_id", "upstream_model")
        },
    },
}
"""Hints by schema, and by key path without its indexes."""
_OTHER_NAMES = {"connector_id": "mcp_service_id", "connector_ids": "mcp_service_ids"}
_OTHER_NAMES |= {"level": "severity", "agent_id": "agent", "agent": "agent_id"}
_DIRECTIVES = {
    "$file": "stands for text",
    "$join": "stands for text",
    "$skill": "is an item of `skills`",
    "$replace": "stands for a whole value",
    "$append": "stands for a list",
    "$remove": "marks an item of a list (to remove a key, set it to null)",
}
_BOOLEAN_WORDS = {"yes": "true", "y": "true", "on": "true", "no": "false", "n": "false", "off": "false"}
_DURATION_HINT = "write a number and a unit, such as 90s, 5m or 1h30m"


def subject(path: KeyPath) -> str:
    """How a message names the value at a path."""
    if not path:
        return "the document"
    return f"an item of {subject(path[:-1])}" if isinstance(path[-1], int) else f"`{path[-1]}`"


@lru_cache(maxsize=64)
def intended_key(name: str, path: KeyPath) -> str | None:
    """The known key that the unknown one at the end of `path` was probably meant to be."""
    if _stray_hint(name, path):
        return "service_id" if path == ("connector_id",) else None
    key, known = str(path[-1]), _known_keys(name, path[:-1])
    return _OTHER_NAMES[key] if _OTHER_NAMES.get(key) in known else nearest(key, known)


def _stray_hint(name: str, path: KeyPath) -> str | None:
    return _STRAYS_BY_SCHEMA.get(name, {}).get(tuple(part for part in path if isinstance(part, str)))


def left_incomplete(name: str, path: KeyPath) -> list[KeyPath]:
    """The block that an unknown key would have filled in: with templates, or from a v0.4 service."""
    extends = len(path) == 1 and nearest(str(path[0]), ["extends"])
    return [path[:-1]] if name == "compiled-agent" and (extends or path[-2:] == ("acp", "service_id")) else []


def explain(name: str, violation: Violation, value: Any) -> Finding:
    """The finding for a violation. The `value` at its path shapes the hint, and is never quoted."""
    path, keyword, details = violation
    expected = schema_at(name, path) or {}
    if keyword == "additionalProperties":
        return _unknown_key(name, path)
    if keyword == "required":
        hint = f"add it. {expected.get('description', '')}".strip()
        return Finding("missing-key", path, f"{subject(path)} is missing", hint)
    if keyword == "type":
        message = f"{subject(path)} {violation.message}, not {_describe(value)}"
        if "boolean" in details["types"] and isinstance(value, str) and value.lower() in _BOOLEAN_WORDS:
            word = _BOOLEAN_WORDS[value.lower()]
            hint = f"write {word}: in YAML 1.2 this word is text"
            return Finding("wrong-type", path, message, hint, fix=setting(path[-1], word == "true"))
        hint = _layout_hint(path, value, expected) or _type_hint(details["types"], value, expected)
        return Finding("wrong-type", path, message, hint)
    if keyword == "propertyNames":
        hint = "use letters, digits and underscores, starting with a letter"
        return Finding(
            "invalid-value", path, f"{quote(str(path[-1]))} can't be a name here", hint, at_key=True
        )
    message, hint = _bad_value(violation, value)
    return Finding("invalid-value", path, f"{subject(path)} {message}", hint or _field_hint(name, path))


def _field_hint(name: str, path: KeyPath) -> str:
    path = path[:-1] if path and isinstance(path[-1], int) else path
    return f"change or remove it. {(schema_at(name, path) or {}).get('description', '')}".strip()


def _bad_value(violation: Violation, value: Any) -> tuple[str, str]:
    details = violation.details
    if isinstance(value, str) and MARK_START in value:
        return "can't come from a secret", "set it in `vars`, or with --var"
    if details.get("pattern") == DURATION_PATTERN:
        return "is not a duration", _DURATION_HINT
    if details.get("pattern") == NOT_BLANK:
        return "is blank", ""
    if violation.path[-1:] in (("created_at",), ("updated_at",)):
        return "is not an RFC 3339 time", "remove it: the store sets it"
    if violation.path == ("expires_at",):
        return "is not an RFC 3339 time", "write a date, a time and a zone, such as 2030-01-01T00:00:00Z"
    if abs(details.get("limit", 0)) >= INT64_MAX:
        return "is too large for the gateway to hold", "use a smaller number"
    if isinstance(value, str) and all(isinstance(option, str) for option in details.get("options", [0])):
        return violation.message, suggest(value, details["options"])
    return violation.message, ""


def _describe(value: Any) -> str:
    if isinstance(value, bool):
        return "a boolean"
    if isinstance(value, float):
        return "a fraction" if not value.is_integer() else "a number"
    kinds = {int: "a number", str: "text", list: "a list", dict: "a mapping"}
    return kinds.get(type(value), "empty")


def _layout_hint(path: KeyPath, value: Any, expected: dict[str, Any]) -> str:
    """The slip in spacing that put text where a mapping belongs, if the mapping's keys show one."""
    keys = expected.get("properties", ())
    if not isinstance(value, str):
        return ""
    key, colon, _ = value.partition(":")
    if colon and key in keys:
        return f"put a space after `{key}:`"
    if path[:-1] == ("environments",) and path[-1] in keys:
        return "here it is taken for an environment's name: indent it further, under the name of one"
    return ""


def _type_hint(wanted: list[str], value: Any, expected: dict[str, Any]) -> str:
    if isinstance(value, str) and MARK_START in value:
        return "a secret is always text: set this value in `vars`, or with --var"
    if isinstance(value, dict) and (stray := next((key for key in value if key.startswith("$")), None)):
        return _directive_hint(stray)
    if expected.get("pattern") == DURATION_PATTERN:
        return _DURATION_HINT
    if choices := expected.get("enum"):
        return f"write {series([f'`{choice}`' for choice in choices], 'or')}"
    if "boolean" in wanted:
        return "write true or false, without quotes"
    if "string" in wanted:
        if isinstance(value, dict) and value and value.keys() <= {"file", "path", "include"}:
            return "to include a file, write {$file: PATH}"
        return "put it in quotes" + (", if it is meant as text" if isinstance(value, dict | list) else "")
    if "array" in wanted:
        return "start each item with `- `, or write [a, b]"
    if "object" in wanted:
        keys = [f"`{key}`" for key in expected.get("properties", ())]
        return f"its keys are {series(keys)}" if keys else "write `key: value` lines below it"
    return "write the number in plain digits, without quotes, separators or a unit"


def _directive_hint(key: str) -> str:
    if key in _DIRECTIVES:
        return f"`{key}` {_DIRECTIVES[key]}; no directive works in a bundle or in `vars`"
    return suggest(key, _DIRECTIVES)


def _known_keys(name: str, parent: KeyPath) -> list[str]:
    keys = list((schema_at(name, parent) or {}).get("properties", ()))
    return [key for key in keys if key not in ("created_at", "updated_at")]


def _unknown_key(name: str, path: KeyPath) -> Finding:
    key, parent = str(path[-1]), str(path[-2]) if len(path) > 1 else ""
    if name == "compiled-agent" and (parent, key) in _V04_KEYS:
        return Finding("legacy-format", path, f"`{key}` is a key of gateway v0.4", MIGRATE_HINT, at_key=True)
    hint = _KNOWN_STRAYS.get(key) if name != "compiled-project" else None
    hint = _stray_hint(name, path) or hint
    message = f"unknown key {quote(key)}"
    fix = removal(key, safe=True) if hint and hint.startswith("the gateway adds") else None
    return Finding("unknown-key", path, message, hint or _key_hint(name, path), at_key=True, fix=fix)


@lru_cache(maxsize=64)
def _key_hint(name: str, path: KeyPath) -> str:
    key, known = str(path[-1]), _known_keys(name, path[:-1])
    if key == "$schema":
        return "name the schema in a `# yaml-language-server:` comment"
    if key.startswith("$"):
        return _directive_hint(key)
    if key.startswith("+ "):
        return "the `+` of a diff was copied into the file: remove it, and keep the spaces after it"
    if key[:1].isspace():
        return "it starts with a special space, as pasted text may: indent with plain spaces"
    if len(path) == 1 and name != "compiled-project":
        known += ["kind", *_COMPOSING_KEYS] if name == "compiled-agent" else ["only_in"]
    if key in known:
        return "this key can't be used here: it belongs at the top of a document"
    home = _key_paths(name).get(key, ())
    match = intended_key(name, path) or nearest(key, known)
    if match and (not home or key in match or match in key):
        return did_you_mean(key, match)
    if home[1:]:
        return f"it belongs under `{format_path(home[:-1])}`"
    if home:
        return "it belongs at the top of the document"
    return f"the keys here are {series([f'`{other}`' for other in known])}"


@cache
def _key_paths(name: str) -> dict[str, KeyPath]:
    """The shallowest path at which the schema has each key."""
    root = load_schema(name)
    homes: dict[str, KeyPath] = {}
    pending: list[tuple[KeyPath, Any]] = [((), root)]
    seen = set()
    for path, schema in pending:
        schema = dereference(root, schema)
        if id(schema) not in seen:
            seen.add(id(schema))
            homes = {key: (*path, key) for key in schema.get("properties", ())} | homes
            pending += [((*path, part), item) for part, item in schema.get("properties", {}).items()]
            pending += [((*path, 0), schema["items"])] if "items" in schema else []
    return homes
