"""Generating the schemas from the models."""

import json
from importlib import import_module
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from agentcfg.schema.authoring import authoring_schemas
from agentcfg.schema.files import Schema, file_name
from agentcfg.schema.registry import SCHEMAS


class _Plain(GenerateJsonSchema):
    """Keeps keys in the models' order, without titles made from their names."""

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class _ForDocuments(_Plain):
    """Nulls are gone before a document is checked, and descriptions say what a default means."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])


def _generate(name: str, target: str) -> Schema:
    module, _, attribute = target.partition(":")
    is_document = name.startswith("compiled-")
    adapter: TypeAdapter[Any] = TypeAdapter(getattr(import_module(module), attribute))
    schema = adapter.json_schema(schema_generator=_ForDocuments if is_document else _Plain)
    definitions = {"$defs": dict(sorted(schema.pop("$defs").items()))} if "$defs" in schema else {}
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema, **definitions}


def generate_schemas() -> dict[str, Schema]:
    """Every published schema, by name."""
    schemas = {name: _generate(name, target) for name, target in SCHEMAS.items()}
    return dict(sorted((schemas | authoring_schemas(schemas)).items()))


def schema_files() -> dict[str, str]:
    """The text of every file of `schemas/`, by file name."""
    return {
        file_name(name): json.dumps(schema, indent=2) + "\n" for name, schema in generate_schemas().items()
    }
