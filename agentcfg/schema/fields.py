"""The fields of each document and of the project file, as the shipped schemas describe them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from agentcfg.model.documents import BUNDLE, COMPANIONS, DOCUMENTS, MERGE_DIRECTIVES, PROJECT
from agentcfg.model.kinds import BY_SECTION
from agentcfg.schema.files import Schema, dereference, load_schema
from agentcfg.text import nearest

_COMPILED = {kind.slug: kind.schema for kind in DOCUMENTS.values()} | {
    "bundle": "compiled-bundle",
    "project": "compiled-project",
}
_SLUGS = {name: kind.slug for name, kind in DOCUMENTS.items()} | {BUNDLE: "bundle", PROJECT: "project"}


@dataclass(frozen=True)
class Field:
    """A field, or a whole document if its path has one part."""

    path: str
    """Such as `agent.runtime.type`. `NAME` stands for any key of a map, and a list adds no part."""
    schema: Schema
    root: Schema
    required: bool = False

    @property
    def name(self) -> str:
        """The last part of its path."""
        return self.path.rpartition(".")[2]

    @property
    def is_map(self) -> bool:
        """Whether the user chooses its keys."""
        return self.schema.get("type") == "object" and "properties" not in self.schema

    @property
    def content(self) -> Schema:
        """The schema of its value, or of each value if it is a list or a map."""
        inner = self.schema.get("additionalProperties" if self.is_map else "items", self.schema)
        return dereference(self.root, inner)

    @cached_property
    def children(self) -> dict[str, "Field"]:
        """The fields directly inside it, by name."""
        start, required = f"{self.path}.NAME" if self.is_map else self.path, self.content.get("required", ())
        return {
            name: Field(f"{start}.{name}", schema, self.root, name in required)
            for name, schema in self.content.get("properties", {}).items()
        }

    @cached_property
    def item(self) -> "Field":
        """One value of the list or the map, as a field of its own."""
        return Field(self.path, {"description": self.schema["description"]} | self.content, self.root)

    def inside(self, step: str | int, kind: str = "") -> "Field | None":
        """The field at one step into its value, as sources write that. A companion there has this `kind`."""
        document, _, key = self.path.partition(".")
        if step in ("<<", *MERGE_DIRECTIVES):
            return self
        if key == COMPANIONS:
            return document_field(kind)
        if key == "environments" and document != "project":
            return _document(document)
        if document == "bundle" and key in BY_SECTION:
            return _bundle_item(key)
        if isinstance(step, int):
            return self.item if self.schema.get("type") == "array" else self
        return self.item if self.is_map else self.children.get(step)


def document_field(kind: str) -> Field | None:
    """The whole of a document with this `kind`, or of the project file."""
    return _document(_SLUGS[kind]) if kind in _SLUGS else None


@cache
def _bundle_item(section: str) -> Field:
    spec = BY_SECTION[section]
    return Field(spec.slug, load_schema(spec.schema), load_schema(spec.schema))


def documents() -> dict[str, Field]:
    """Every kind of document and the project file, by the name of its schema."""
    return {name: _document(name) for name in _COMPILED}


@cache
def _document(name: str) -> Field:
    """The keys that an editor offers, with the types that they have once variables are filled in."""
    written, compiled = load_schema(name), load_schema(_COMPILED[name])
    types = load_schema("compiled-composition")["properties"] | compiled["properties"]
    types |= {"kind": written["properties"].get("kind"), COMPANIONS: {"type": "array"}}
    properties = {
        key: types[key] | {"description": field["description"]}
        for key, field in written["properties"].items()
    }
    return Field(name, written | {"properties": properties}, compiled)


def blocks(document: Field) -> dict[str, Field]:
    """The first field that holds each block of a document, by the block's title. Outer blocks come first."""
    found, waiting = {}, [document]
    for field in waiting:
        if field.children and field.content["title"] not in found:
            found[field.content["title"]] = field
            waiting += field.children.values()
    return found


def all_fields() -> Iterator[Field]:
    """Every document and field. A block that can stand in several places is taken once a document."""
    for document in documents().values():
        yield document
        for block in blocks(document).values():
            yield from block.children.values()


def find_fields(path: str, *, misspelt: bool = False) -> list[Field]:
    """The fields that a path can mean, with or without a document's name at its start.

    With `misspelt`, each part may be a misspelling.
    """
    parts = [part for part in re.sub(r"\[[^\]]*\]", "", path).split(".") if part and not part.isdigit()]
    if not parts:
        return []
    named = nearest(parts[0], documents(), 0.75 if misspelt else 1)
    found = [_follow(documents()[named], parts[1:], misspelt)] if named else []
    found += [_follow(start, parts, misspelt) for name, start in documents().items() if name != "template"]
    return [field for field in found if field]


def _follow(field: Field, parts: list[str], misspelt: bool) -> Field | None:
    if field.is_map and parts and parts[0] not in field.children:
        key, *parts = parts
        if parts and not field.children:  # an environment's block holds the document's own keys
            field = field.inside(key) or field
    if not parts:
        return field
    name = nearest(parts[0], field.children, 0.75) if misspelt else parts[0]
    return _follow(field.children[name], parts[1:], misspelt) if name in field.children else None
