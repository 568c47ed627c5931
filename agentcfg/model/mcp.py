"""The gateway's MCP service, a server of tools, and the MCP route that offers it to callers."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from agentcfg.data.scalars import route_slug
from agentcfg.model.base import (
    FrozenMap,
    GatewayObject,
    StringMap,
    Timestamp,
    Trimmed,
    WireModel,
    always,
    choice,
)
from agentcfg.model.route import AuthPolicy, MatchPolicy

TRANSPORTS = ("stdio", "sse", "streamable_http")
AUTH_TYPES = ("api_key", "basic", "bearer", "oauth2")

_AlwaysMcp = Annotated[str, AfterValidator(lambda _: "mcp")]


class ServiceAuth(WireModel):
    """How the gateway signs in to an MCP server."""

    ALWAYS = ("type",)

    type: Trimmed = choice("", AUTH_TYPES, "The scheme. Default: none.")
    api_key: str = Field("", description="The key or token. It is masked in all output.", repr=False)
    username: Trimmed = Field("", description="For `basic`: the user.")
    password: str = Field(
        "", description="For `basic`: the password. It is masked in all output.", repr=False
    )


class Audit(WireModel):
    """What the gateway records of tool calls."""

    capture_tool_args: bool = Field(False, description="Also record each call's arguments.")


class MCPService(GatewayObject):
    """An MCP server whose tools agents and MCP routes can use."""

    ALWAYS = ("id", "name", "transport", "disabled")

    id: Trimmed = Field("", description="The unique, case-sensitive key. Required.")
    name: Trimmed = Field("", description="A name for people. Required.")
    transport: Trimmed = choice("", TRANSPORTS, "How the gateway reaches it. Required.")
    command: Trimmed = Field("", description="For `stdio`: the program to start on the gateway's host.")
    args: tuple[str, ...] = Field((), description="For `stdio`: the program's arguments.")
    url: Trimmed = Field("", description="For `sse` and `streamable_http`: the server's address.")
    post_url: str = Field("", description="For `sse`: the address to which messages are posted.")
    env: StringMap = Field(
        default_factory=FrozenMap,
        description="The program's variables. Their values are masked.",
        repr=False,
    )
    auto_auth: bool = Field(False, description="Automatic authentication. The gateway stores it unchecked.")
    auth: ServiceAuth | None = Field(None, description="Credentials for the server.")
    audit: Audit = Field(default_factory=Audit, description="What is recorded of its calls.")
    disabled: bool = Field(False, description="A disabled service offers no tool.")
    description: Trimmed = Field("", description="What the service is for.")
    created_at: Timestamp | None = Field(None, description="Set by the store. Ignored in sources.")
    updated_at: Timestamp | None = Field(None, description="Set by the store. Ignored in sources.")


class MCPRoute(GatewayObject):
    """Leads requests on the gateway's listener to every tool of an MCP service."""

    ALWAYS = ("id", "kind", "protocol", "disabled", "service_id")

    id: Trimmed = Field("", description="Unique, without slashes. Default `mcp:<service_id>:<path slug>`.")
    kind: _AlwaysMcp = always("mcp")
    protocol: _AlwaysMcp = always("mcp")
    description: Trimmed = Field("", description="What the route is for.")
    disabled: bool = Field(False, description="Switches it off.")
    service_id: Trimmed = Field("", description="The MCP service that it leads to. Required.")
    match_policy: MatchPolicy = Field(default_factory=MatchPolicy, description="Which requests it takes.")
    auth_policy: AuthPolicy = Field(default_factory=AuthPolicy, description="Who may call it.")
    created_at: Timestamp | None = Field(None, description="Set by the store. Ignored in sources.")
    updated_at: Timestamp | None = Field(None, description="Set by the store. Ignored in sources.")

    @model_validator(mode="after")
    def _generate_id(self) -> Self:
        if self.service_id and not self.id:
            self.__dict__["id"] = f"mcp:{self.service_id}:{route_slug(self.match_policy.path_prefix)}"
        return self
