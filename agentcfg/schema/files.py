"""The generated schemas, as shipped. Reading one takes far less time than generating it."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from agentcfg.data.trees import KeyPath

Schema = dict[str, Any]


def file_name(name: str) -> str:
    """The name of a schema's file."""
    return f"{name}.schema.json"


def schema_text(name: str) -> str:
    """The text of the schema of this name, from the installed package or the checkout."""
    package = Path(__file__).parents[1]
    folder = package / "schemas" if (package / "schemas").is_dir() else package.parent / "schemas"
    return (folder / file_name(name)).read_text("utf-8")


@cache
def load_schema(name: str) -> Schema:
    """The schema of this name. Treat it as read-only."""
    schema: Schema = json.loads(schema_text(name))
    return schema


def dereference(root: Schema, schema: Any) -> Schema:
    """The definition that a `$ref` names. A schema of `true` is the empty one."""
    if not isinstance(schema, dict):
        return {}
    target: Schema = root["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    return target


def schema_at(name: str, path: KeyPath) -> Schema | None:
    """What belongs at a path: None if nothing may stand there, and `{}` if anything may."""
    root = schema = load_schema(name)
    for part in path:
        if isinstance(part, int):
            found = schema.get("items", True)
        else:
            found = schema.get("properties", {}).get(part, schema.get("additionalProperties", True))
        if found is False:
            return None
        schema = dereference(root, found)
    return schema


def is_field(name: str, path: KeyPath) -> bool:
    """Whether the schema gives the path a type: it is neither unknown nor inside free-form data."""
    return bool((schema_at(name, path) or {}).keys() - {"description"})
