"""The lock file, `agentcfg.lock`: the tools that each MCP service had when `agentcfg lock` asked it."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from agentcfg.data.hashes import canonical, hash_text
from agentcfg.data.scalars import well_formed
from agentcfg.data.trees import Wire, map_text
from agentcfg.model.base import Frozen
from agentcfg.model.kinds import KINDS
from agentcfg.model.mcp import MCPService
from agentcfg.secrets.by_name import without_literals
from agentcfg.secrets.by_value import SENSITIVE, hide_literals
from agentcfg.secrets.marks import MARK, spell
from agentcfg.text import quote

LOCK_VERSION = 1

_OF_STDIO = ("command", "args", "env")
_OF_HTTP = ("url", "post_url", "auth")
SERVER_KEYS = ("transport", *_OF_STDIO, *_OF_HTTP)
"""The settings of an MCP service that decide which server answers, and as whom it is asked."""


def same_server(one: Wire | None, other: Wire | None) -> bool:
    """Whether two forms of an MCP service have the same settings for reaching its server."""
    return all((one or {}).get(key) == (other or {}).get(key) for key in SERVER_KEYS)


class _Strict(Frozen):
    """A part of the lock file. A program wrote it, so no value is converted."""

    model_config = ConfigDict(strict=True)


class LockedTool(_Strict):
    """One tool. Its hints have the specification's defaults filled in."""

    name: str
    description: str = ""
    read_only: bool = False
    destructive: bool = True
    idempotent: bool = False
    open_world: bool = True
    first_page: bool = True
    """Whether the tool is on the first page of the server's list, which is all that some gateways read."""
    input_schema: Wire = Field(default_factory=dict)

    @field_validator("name")
    @classmethod
    def _can_be_selected(cls, name: str) -> str:
        # The gateway trims the names of a selection, and a selection of blank names grants every tool.
        if not name or name != name.strip() or not name.isprintable():
            raise ValueError("a tool's name is blank, has white space around it, or holds a hidden character")
        return name

    @property
    def effect(self) -> str:
        """The hints in one word."""
        return "destructive" if self.destructive else "read-only" if self.read_only else "writing"

    @classmethod
    def from_listing(cls, tool: Mapping[str, Any], *, first_page: bool = True) -> Self:
        """The tool from an item of `tools/list`, in the protocol's JSON form. Raises `ValidationError`."""
        hints = tool.get("annotations") or {}
        read_only = hints.get("readOnlyHint") is True
        return cls(
            name=tool.get("name", ""),
            description=map_text(tool.get("description") or "", well_formed),
            read_only=read_only,
            destructive=not read_only and hints.get("destructiveHint") is not False,
            idempotent=read_only or hints.get("idempotentHint") is True,
            open_world=hints.get("openWorldHint") is not False,
            first_page=first_page,
            input_schema=tool.get("inputSchema") or {},
        )


class LockEntry(_Strict):
    """The tools of one service, for every environment in which it has these settings."""

    settings: Wire | None = None
    """What `locked_settings` gave. None for a service that the sources do not define."""
    environments: list[str] = Field(default_factory=list)
    """Only for an entry without settings: the environments whose gateways listed these tools."""
    through_gateway: bool = False
    """Whether the gateway's Admin API gave the list. It tells no hints."""
    tools: list[LockedTool]

    @field_validator("environments")
    @classmethod
    def _sorted_environments(cls, names: list[str]) -> list[str]:
        return sorted(set(names))

    @field_validator("tools")
    @classmethod
    def _sorted_tools(cls, tools: list[LockedTool]) -> list[LockedTool]:
        by_name: dict[str, LockedTool] = {}
        for tool in tools:
            if by_name.setdefault(tool.name, tool) is not tool:
                raise ValueError(f"the tool {quote(tool.name)} is listed twice")
        return [by_name[name] for name in sorted(by_name)]

    @model_validator(mode="after")
    def _says_where_it_holds(self) -> Self:
        if (self.settings is None) != bool(self.environments):
            raise ValueError("an entry needs either `settings` or `environments`")
        return self


class Lock(_Strict):
    """The whole file. Services, entries and tools are sorted on construction."""

    format_version: Literal[1] = 1
    services: dict[str, list[LockEntry]]

    @field_validator("services")
    @classmethod
    def _sorted_services(cls, services: dict[str, list[LockEntry]]) -> dict[str, list[LockEntry]]:
        for service, entries in services.items():
            places = [place for entry in entries for place in _places(entry)]
            if len(set(places)) < len(places):
                raise ValueError(f"{quote(service)} has two entries for the same settings or environment")
        return {name: sorted(services[name], key=_places) for name in sorted(services) if services[name]}

    def entry(self, service: str, settings: Wire | None, environment: str) -> LockEntry | None:
        """The entry with these settings or, for a service that the sources lack, for this environment."""
        for entry in self.services.get(service, ()):
            if entry.settings == settings and (settings is not None or environment in entry.environments):
                return entry
        return None


def _places(entry: LockEntry) -> list[str]:
    return entry.environments or [canonical(entry.settings)]


def locked_settings(marked: MCPService) -> Wire:
    """The settings that decide which server answers, from a service that has marks for its secrets.

    A secret stands as `${NAME}`, and a literal credential as `(sensitive)`. Any other literal value in `env`
    is never shown either, but it may choose the tools, so it stands as a short hash.
    """
    keys = ("transport", *(_OF_STDIO if marked.transport == "stdio" else _OF_HTTP))
    wire = {key: value for key, value in marked.to_wire().items() if key in keys}
    settings: Wire = map_text(without_literals(wire, KINDS["mcp_service"].mask(wire)), spell)
    for name, value in wire.get("env", {}).items():
        if MARK.sub("", value) and (shown := hide_literals(name, value)) != SENSITIVE:
            settings["env"][name] = f"(hash {hash_text(spell(shown))[:8]})"
    return settings
