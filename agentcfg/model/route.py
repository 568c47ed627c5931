"""The gateway's agent route: the way in to an agent."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from agentcfg.data.scalars import route_slug
from agentcfg.model.base import GatewayObject, Timestamp, Trimmed, WireModel, always, choice
from agentcfg.model.versions import GatewayVersion

PROTOCOLS = ("agent", "a2a")

_AlwaysAgent = Annotated[str, AfterValidator(lambda _: "agent")]


class MatchPolicy(WireModel):
    """Which requests a route takes. An empty field matches everything."""

    host: Trimmed = Field("", description="A host name without a port. Case is ignored.")
    path_prefix: Trimmed = Field("", description="The start of the path, as plain text. The longest wins.")
    methods: tuple[Trimmed, ...] = Field((), description="HTTP methods. Case is ignored.")


class AuthPolicy(WireModel):
    """Who may call a route."""

    ALWAYS = ("require_virtual_key",)

    require_virtual_key: bool = Field(
        False, description="Unless this is true, anyone who reaches the gateway can use the route."
    )


class AgentRoute(GatewayObject):
    """Leads requests on the gateway's listener to an agent."""

    ALWAYS = ("id", "kind", "protocol", "disabled", "agent_id")

    id: Trimmed = Field("", description="Unique, without slashes. Default `agent:<agent_id>:<path slug>`.")
    kind: _AlwaysAgent = always("agent")
    protocol: Annotated[Trimmed, AfterValidator(lambda text: text or "agent")] = choice(
        "agent", PROTOCOLS, "`agent` serves turns. From gateway v0.6, `a2a` passes A2A on to an http agent."
    )
    description: Trimmed = Field("", description="What the route is for.")
    disabled: bool = Field(False, description="A disabled route still matches, and answers 403.")
    agent_id: Trimmed = Field("", description="The agent that it leads to. Required.")
    match_policy: MatchPolicy = Field(default_factory=MatchPolicy, description="Which requests it takes.")
    auth_policy: AuthPolicy = Field(default_factory=AuthPolicy, description="Who may call it.")
    created_at: Timestamp | None = Field(None, description="Set by the store. Ignored in sources.")
    updated_at: Timestamp | None = Field(None, description="Set by the store. Ignored in sources.")

    @model_validator(mode="after")
    def _generate_id(self) -> Self:
        if self.agent_id and not self.id:
            self.__dict__["id"] = f"agent:{self.agent_id}:{route_slug(self.match_policy.path_prefix)}"
        return self

    def in_dialect(self, version: GatewayVersion) -> Self:
        """Before v0.6, every protocol becomes `agent`."""
        kept = version.has_a2a_routes or self.protocol == "agent"
        return self if kept else self.model_copy(update={"protocol": "agent"})
