"""The kinds of source document, and the keys that compose one."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import Field

from agentcfg.data.trees import ANY, KeyPath, children, value_at
from agentcfg.model.base import Frozen
from agentcfg.model.kinds import BY_SECTION, KINDS

BUNDLE, BUNDLE_VERSION = "GatewayBundle", "gateway.agw/v1alpha1"

LEADING_KEYS = ("kind", "id", "name", "description", "message", "hint", "severity", "extends", "only_in")
"""What a document starts with, as far as its kind has these keys. The model's other fields follow."""
LEADING_PROJECT_KEYS = ("name", "sources", "shared", "exclude", "vars", "secrets", "factories", "rules")

COMPANIONS = "companions"
"""The key under which an agent or a template lists the objects that exist with the agent."""
COMPANION_KINDS = {spec.document: spec for spec in KINDS.values() if spec.name != "agent"}

MERGE_DIRECTIVES = ("$replace", "$append")
"""The keys that stand around a value, and say how it is laid over that of an earlier layer."""

TOOL_LISTS = (
    *("attempts", "executes", "asks_approval", "in_order"),
    *("never_attempts", "never_executes", "never_asks_approval"),
)
"""The keys of a test's `expect` that list tools."""


class DocumentKind(NamedTuple):
    """One value of a document's `kind`."""

    slug: str
    """The name of the kind's schema for editors."""
    schema: str
    """The name of the schema that a composed document must meet."""
    composition: tuple[str, ...]
    """The keys of `Composition` that such a document may have."""


DOCUMENTS = {
    **{
        spec.document: DocumentKind(
            spec.slug,
            spec.schema,
            (*(["extends"] if spec.name == "agent" else []), "environments", "only_in"),
        )
        for spec in KINDS.values()
    },
    "Template": DocumentKind("template", KINDS["agent"].schema, ("extends", "environments")),
    "Policy": DocumentKind("policy", "compiled-policy", ("only_in",)),
    "Test": DocumentKind("test", "compiled-test", ("only_in",)),
}
KIND_NAMES = (*DOCUMENTS, BUNDLE)
PROJECT = "Project"
"""Stands for the `kind` of the project file."""


def document_kind(data: Any) -> str:
    """The `kind` of a source document, whether or not it is written."""
    if (kind := value_at(data, ("kind",))) is not None:
        return str(kind)
    return BUNDLE if isinstance(data, dict) and "apiVersion" in data else "Agent"


class WrittenObject(NamedTuple):
    """A document, an environment's block in it, a companion, or an item of a bundle."""

    kind: str
    path: KeyPath
    body: dict[str, Any]


def written_objects(kind: str, data: Any, path: KeyPath = ()) -> Iterator[WrittenObject]:
    """A document of this kind, and each object or part of one inside it. The data may be faulty."""
    if not isinstance(data, dict):
        return
    yield WrittenObject(kind, path, data)
    for key, value in data.items():
        if key == "environments" and isinstance(value, dict):
            for name, block in value.items():
                yield from written_objects(kind, block, (*path, key, name))
        elif key == COMPANIONS or (kind == BUNDLE and key in BY_SECTION):
            for where, item in written_values(value, (*path, key), ANY):
                own = BY_SECTION[key].document if key in BY_SECTION else str(value_at(item, ("kind",)))
                yield from written_objects(own, item, where)


def written_values(value: Any, path: KeyPath, *keys: str) -> Iterator[tuple[KeyPath, Any]]:
    """The values under these keys, with their paths. Merge directives are looked through."""
    if isinstance(value, dict) and (name := next((name for name in MERGE_DIRECTIVES if name in value), None)):
        yield from written_values(value[name], (*path, name), *keys)
    elif not keys:
        yield path, value
    else:
        for part, item in children(value):
            if keys[0] in (ANY, part):
                yield from written_values(item, (*path, part), *keys[1:])


def is_source(data: Any) -> bool:
    """Whether a document is beyond doubt one of agentcfg's."""
    if not isinstance(data, dict) or has_other_api(data):
        return False
    if data.get("kind") is not None:
        return data["kind"] in KIND_NAMES
    if "id" in data and not data.keys().isdisjoint(("runtime", "extends", "environments")):
        return True
    blocks = data["environments"].values() if isinstance(data.get("environments"), dict) else ()
    return any(isinstance(block, dict) and "id" in block for block in blocks) or (
        "apiVersion" in data and "id" not in data
    )


def has_other_api(data: dict[str, Any]) -> bool:
    """Whether a document's `apiVersion` is another program's. Kubernetes has `Agent` and `Policy` too."""
    if "apiVersion" not in data or "id" in data or data.get("kind") == BUNDLE:
        return False
    version = data["apiVersion"]
    return not isinstance(version, str) or (
        not version.startswith(BUNDLE_VERSION.partition("/")[0]) and data.keys().isdisjoint(BY_SECTION)
    )


class Composition(Frozen):
    """How a document is put together for each environment."""

    extends: tuple[str, ...] = Field((), description="Templates to start from. A later one wins.")
    environments: dict[str, dict[str, Any]] = Field({}, description="What differs in each environment.")
    only_in: tuple[str, ...] = Field(
        (), min_length=1, description="The environments that have it. Default: all."
    )
