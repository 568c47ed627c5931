"""Every published schema, generated from its model."""

import json
from pkgutil import resolve_name
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from agentcfg.model.kinds import KINDS
from agentcfg.schema.authoring import authoring_schemas
from agentcfg.schema.files import Schema, file_name

SCHEMAS = {
    # Documents after composition. The schemas for editors are derived from these.
    **{spec.schema: f"agentcfg.model.{spec.module}:{spec.document}" for spec in KINDS.values()},
    "compiled-policy": "agentcfg.model.policy:Policy",
    "compiled-test": "agentcfg.model.test:Test",
    "compiled-project": "agentcfg.model.project:ProjectFile",
    "compiled-composition": "agentcfg.model.documents:Composition",
    "compiled-bundle": "agentcfg.model.documents:Bundle",
    # What commands print and save.
    "validate-output": "agentcfg.outputs.validate:ValidateOutput",
    "import-output": "agentcfg.outputs.imported:ImportOutput",
    "compile-output": "agentcfg.outputs.objects:ObjectsOutput",
    "plan-output": "agentcfg.outputs.plan:PlanOutput",
    "diff-output": "agentcfg.outputs.plan:DiffOutput",
    "plan-file": "agentcfg.outputs.plan:PlanFile",
    "apply-output": "agentcfg.outputs.plan:ApplyOutput",
    "approvals-output": "agentcfg.outputs.approvals:ApprovalsOutput",
    "test-output": "agentcfg.outputs.reports:TestOutput",
    "run-report": "agentcfg.outputs.reports:RunReport",
    "session-report": "agentcfg.outputs.reports:SessionReport",
    "access-output": "agentcfg.outputs.access:AccessOutput",
    "sync-output": "agentcfg.outputs.sync:SyncOutput",
    "history-output": "agentcfg.outputs.plan:HistoryOutput",
}
"""`schemas/<name>.schema.json`, from a pydantic model or a `typing_extensions.TypedDict`."""


class _Plain(GenerateJsonSchema):
    """Keeps keys in the models' order, without titles made from their names."""

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class _ForDocuments(_Plain):
    """Also leaves out nulls, which are gone before a document is checked, and defaults."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])


def _generate(name: str, target: str) -> Schema:
    is_document = name.startswith("compiled-")
    adapter: TypeAdapter[Any] = TypeAdapter(resolve_name(target))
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
