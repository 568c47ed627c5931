"""What `compile`, `get`, `import` and `access` print as JSON, and how every output names an object.

The file names of `import` are relative to the new project.
"""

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


class ImportedObjectOutput(ObjectName):
    """An object that the project now defines."""

    file: str


class SecretUseOutput(ObjectName):
    """A field that a secret fills, wholly or in part."""

    path: str


class ImportedSecretOutput(TypedDict):
    """A variable to set before `plan`."""

    name: str
    uses: list[SecretUseOutput]


class ConnectionVariableOutput(TypedDict):
    """A variable that a connection setting reads."""

    name: str
    setting: str


class SkippedObjectOutput(ObjectName):
    """An object that stays in the store, unmanaged. If it can be mended, `file` holds it."""

    reason: str
    file: str | None


class ImportOutput(TypedDict):
    """The project that was written. `needs_adopt` says that another project owns some of its objects."""

    format_version: Literal[1]
    directory: str
    project: str
    environment: str
    objects: list[ImportedObjectOutput]
    secrets: list[ImportedSecretOutput]
    connection_variables: list[ConnectionVariableOutput]
    factories: list[str]
    skipped: list[SkippedObjectOutput]
    notices: list[str]
    needs_adopt: bool


class CallerOutput(TypedDict):
    """A way in. `key` is null for anyone, and `*` where keys are not known."""

    route: str
    key: str | None


class SinceOutput(TypedDict):
    """The history entry that granted a power."""

    number: int
    time: str
    actor: str
    approved_by: str | None


class AccessRowOutput(TypedDict):
    """A tool, or `SERVICE/*`, that a node can call. `agent` and `node` are null behind an MCP route.

    An ACP or http agent has the tool `*`, and no node.
    """

    agent: str | None
    node: str | None
    tool: str
    asks: bool
    callers: list[CallerOutput]
    since: SinceOutput | None


class AccessOutput(TypedDict):
    """Who can make which tool run."""

    format_version: Literal[1]
    access: list[AccessRowOutput]


class ToolOutput(TypedDict):
    """A locked tool, as `SERVICE/NAME`, with the ids of the enabled agents that can call it."""

    tool: str
    description: str
    read_only: bool
    destructive: bool
    open_world: bool
    agents: list[str]


class ToolsOutput(TypedDict):
    """The locked tools of one environment."""

    format_version: Literal[1]
    tools: list[ToolOutput]
