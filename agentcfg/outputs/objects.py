"""What `compile` and `get` print as JSON, and how every output names an object."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic.json_schema import WithJsonSchema
from typing_extensions import TypedDict

from agentcfg.model.kinds import KINDS, Kind


class ObjectName(TypedDict):
    """The kind and id of an object. Later versions add kinds."""

    kind: Annotated[Kind, WithJsonSchema({"type": "string", "examples": list(KINDS)})]
    id: str


class OriginOutput(ObjectName):
    """Where one value came from. A value that normalization filled in has the source `default`."""

    path: str
    value: Any
    source: str
    file: str | None
    line: int | None
    column: int | None


ObjectsOutput = TypedDict(
    "ObjectsOutput",
    {
        "format_version": Literal[1],
        **{spec.json_key: list[dict[str, Any]] for spec in KINDS.values()},  # type: ignore[misc]
        "origins": NotRequired[list[OriginOutput]],
    },
)
ObjectsOutput.__doc__ = (
    "Objects in wire form, sorted by id, without timestamps. `compile --explain` adds `origins`."
)
