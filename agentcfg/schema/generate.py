"""Every published schema, generated from its model.

The schemas for editors are looser: they allow the nulls, variables, includes and directives of sources.
"""

import json
from copy import deepcopy
from pkgutil import resolve_name
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from agentcfg.data.trees import ITEM_KEYS
from agentcfg.model.documents import (
    BUNDLE,
    COMPANION_KINDS,
    COMPANIONS,
    DOCUMENTS,
    LEADING_KEYS,
    LEADING_PROJECT_KEYS,
)
from agentcfg.model.kinds import BY_SECTION, KINDS
from agentcfg.schema.files import Schema, dereference, file_name
from agentcfg.secrets.marks import VARIABLE

SCHEMAS = {
    # Documents after composition. The schemas for editors are derived from these.
    **{spec.schema: f"agentcfg.model.{spec.module}:{spec.document}" for spec in KINDS.values()},
    "compiled-policy": "agentcfg.model.policy:Policy",
    "compiled-test": "agentcfg.model.test:Test",
    "compiled-project": "agentcfg.model.project:ProjectFile",
    "compiled-composition": "agentcfg.model.documents:Composition",
    "compiled-bundle": "agentcfg.model.bundle:Bundle",
    # What commands print and save.
    "validate-output": "agentcfg.outputs.validate:ValidateOutput",
    "import-output": "agentcfg.outputs.objects:ImportOutput",
    "compile-output": "agentcfg.outputs.objects:ObjectsOutput",
    "plan-output": "agentcfg.outputs.plan:PlanOutput",
    "diff-output": "agentcfg.outputs.plan:DiffOutput",
    "plan-file": "agentcfg.outputs.plan:PlanFile",
    "apply-output": "agentcfg.outputs.plan:ApplyOutput",
    "approvals-output": "agentcfg.outputs.plan:ApprovalsOutput",
    "test-output": "agentcfg.outputs.reports:TestOutput",
    "run-output": "agentcfg.outputs.reports:RunOutput",
    "run-report": "agentcfg.outputs.reports:RunReport",
    "session-report": "agentcfg.outputs.reports:SessionReport",
    "status-output": "agentcfg.outputs.plan:StatusOutput",
    "tools-output": "agentcfg.outputs.objects:ToolsOutput",
    "access-output": "agentcfg.outputs.objects:AccessOutput",
    "sync-output": "agentcfg.outputs.plan:SyncOutput",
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
    return dict(sorted((schemas | _editor_schemas(schemas)).items()))


def schema_files() -> dict[str, str]:
    """The text of every file of `schemas/`, by file name."""
    return {
        file_name(name): json.dumps(schema, indent=2) + "\n" for name, schema in generate_schemas().items()
    }


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _directive(key: str, description: str, value: Schema) -> Schema:
    properties = {key: {**value, "description": description}}
    return {"type": "object", "properties": properties, "required": [key], "additionalProperties": False}


_STAND_INS: dict[str, Schema] = {
    "StandIn": {
        "anyOf": [
            {"type": "null", "description": "Absent. It also removes what a template set."},
            {"type": "string", "pattern": VARIABLE, "description": "A variable."},
            _directive("$replace", "Replaces what the templates set, instead of merging with it.", {}),
        ]
    },
    "File": _directive("$file", "The text of a file, named relative to this one.", {"type": "string"}),
    "Join": _directive(
        "$join",
        "These texts, with a blank line between them.",
        {"type": "array", "items": {"anyOf": [{"type": "string"}, _ref("File"), _ref("Join")]}},
    ),
}
_STAND_INS["File"]["properties"]["expand"] = {
    "type": "boolean",
    "description": "Fills in vars, never secrets.",
}
_REMOVE = {"const": True, "description": "Removes the templates' item of this name."}


def _editor_schemas(compiled: dict[str, Schema]) -> dict[str, Schema]:
    """One schema a kind of document, `project` for the project file, and `source` for any kind."""
    keys = compiled["compiled-composition"]["properties"]
    schemas = {
        kind.slug: _document(compiled[kind.schema], name, {key: keys[key] for key in kind.composition})
        for name, kind in DOCUMENTS.items()
    }
    agent, template = schemas["agent"], schemas["template"]
    for schema in (agent, template):
        _add_companions(schema, compiled)
    agent["required"] = ["id"]
    agent["anyOf"] = [{"required": names} for names in (["name", "runtime"], ["extends"], ["environments"])]
    template["required"].append("id")
    template["description"] = "Any part of an agent, for agents to extend."
    template["properties"]["id"] = {"type": "string", "description": "The name that `extends` uses."}
    schemas["bundle"] = _bundle(compiled)
    return {**schemas, "source": _any_source(schemas), "project": _project(compiled["compiled-project"])}


def _led_by(leading: tuple[str, ...], properties: Schema) -> Schema:
    """The properties with the leading keys first, as `fmt` orders a source."""
    return {key: properties[key] for key in leading if key in properties} | properties


def _document(compiled: Schema, kind: str, composition: Schema) -> Schema:
    schema = _loosened(compiled)
    content = {key: value for key, value in schema["properties"].items() if key != "kind"}
    if "environments" in composition:
        block = {"type": ["object", "null"], "properties": content, "additionalProperties": False}
        schema["$defs"][f"{compiled['title']}Block"] = block
        blocks = {**composition["environments"], "additionalProperties": _ref(f"{compiled['title']}Block")}
        composition = {**composition, "environments": blocks}
    schema["title"] = kind
    schema["properties"] = {"kind": {"const": kind, "description": "What the document is."}}
    schema["properties"] = _led_by(LEADING_KEYS, schema["properties"] | content | composition)
    schema["required"] = [*([] if kind == "Agent" else ["kind"]), *schema.get("required", ())]
    return schema


def _add_companions(schema: Schema, compiled: dict[str, Schema]) -> None:
    """Allow `companions` in a document and in its blocks. A later layer may give just a part of one."""
    definitions, cases = schema["$defs"], []
    for kind, spec in COMPANION_KINDS.items():
        own = _embed(_document(compiled[spec.schema], kind, {}), definitions)
        own["properties"]["$remove"] = _REMOVE
        is_kind = {"properties": {"kind": {"const": kind}}, "required": ["kind"]}
        cases.append({"if": is_kind, "then": own | {"required": ["kind"]}})
    kinds = {"enum": list(COMPANION_KINDS), "description": "What the companion is."}
    definitions["Companion"] = {
        "type": "object",
        "properties": {"kind": kinds},
        "required": ["kind"],
        "allOf": cases,
    }
    description = "Objects of the other kinds that exist with the agent. They merge by `kind` and `id`."
    companions = _loose({"description": description, "type": "array", "items": _ref("Companion")})
    schema["properties"][COMPANIONS] = definitions["AgentBlock"]["properties"][COMPANIONS] = companions
    schema["properties"]["environments"] = schema["properties"].pop("environments")


def _loosened(compiled: Schema) -> Schema:
    schema = deepcopy(compiled)
    definitions = schema.setdefault("$defs", {})
    objects = [schema, *definitions.values()]
    for model in objects:
        model["properties"] = {key: _loose(value) for key, value in model.get("properties", {}).items()}
    for model in [compiled, *compiled.get("$defs", {}).values()]:
        for key, value in model.get("properties", {}).items():
            if key in ITEM_KEYS and "$ref" in value.get("items", {}):
                item = dereference(schema, value["items"])["properties"]
                item["$remove"] = _REMOVE
                if key == "skills":
                    item["$skill"] = {"type": "string", "description": "A folder that holds a SKILL.md."}
    definitions.update(_STAND_INS)
    return schema


def _loose(strict: Any) -> Any:
    """A field's schema that also allows nulls, variables and directives. The common case comes first."""
    if not isinstance(strict, dict) or not strict.keys() - {"description"}:
        return strict
    own = {key: value for key, value in strict.items() if key not in ("description", "x-always")}
    forms = [own]
    if any_case := own.get("x-choices-any-case"):
        forms = _choices(any_case, ["".join(f"[{c}{c.upper()}]" for c in word) for word in any_case])
    elif choices := own.get("x-choices"):
        forms = _choices(choices, choices)
    elif own.get("type") == "array":
        own["items"] = _loose(own.get("items", True))
        forms.append(_directive("$append", "Adds these items after the templates' own.", own))
    elif own.get("type") == "object" and "additionalProperties" in own:
        own["additionalProperties"] = _loose(own["additionalProperties"])
    forms += (
        [_ref("File"), _ref("Join"), _ref("StandIn")] if own.get("type") == "string" else [_ref("StandIn")]
    )
    return {**({"description": strict["description"]} if "description" in strict else {}), "anyOf": forms}


def _choices(choices: list[str], patterns: list[str]) -> list[Schema]:
    return [{"enum": choices}, {"type": "string", "pattern": rf"^\s*({'|'.join(patterns)})?\s*$"}]


def _project(compiled: Schema) -> Schema:
    schema = deepcopy(compiled)
    schema["properties"] = _led_by(LEADING_PROJECT_KEYS, schema["properties"])
    for model in [schema, *schema["$defs"].values()]:
        for key, value in model["properties"].items():
            if isinstance(value.get("additionalProperties"), dict):
                value["additionalProperties"] = {"anyOf": [value["additionalProperties"], {"type": "null"}]}
            if key not in model.get("required", ()):
                description = value.pop("description")
                model["properties"][key] = {"description": description, "anyOf": [value, {"type": "null"}]}
    return schema


def _bundle(compiled: dict[str, Schema]) -> Schema:
    schema = deepcopy(compiled["compiled-bundle"])
    schema["$defs"] = {}
    del schema["additionalProperties"]  # an unknown section is only a warning
    for section, spec in BY_SECTION.items():
        schema["properties"][section]["items"] = _embed(_loosened(compiled[spec.schema]), schema["$defs"])
    return schema


def _embed(schema: Schema, definitions: Schema) -> Schema:
    """A schema as a part of another, whose definitions take in its own."""
    definitions.update(schema["$defs"])
    return {key: value for key, value in schema.items() if key not in ("$schema", "$defs")}


def _any_source(schemas: dict[str, Schema]) -> Schema:
    definitions: Schema = {}
    kinds = {name: kind.slug for name, kind in DOCUMENTS.items()} | {BUNDLE: "bundle"}
    cases = [
        {
            "if": {"properties": {"kind": {"const": kind}}, "required": [] if kind == "Agent" else ["kind"]},
            "then": _embed(schemas[name], definitions),
        }
        for kind, name in kinds.items()
    ]
    return {
        "$schema": schemas["agent"]["$schema"],
        "title": "Source",
        "description": "Any agentcfg source document.",
        "type": "object",
        "properties": {
            "kind": {"enum": list(kinds), "description": "What the document is. Default `Agent`."}
        },
        "allOf": cases,
        "$defs": definitions,
    }
