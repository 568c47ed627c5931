"""The gateway's Agent, with the runtimes `acp` and `http`."""

from typing import Self

from pydantic import Field, model_validator

from agentcfg.model.base import (
    FrozenMap,
    GatewayObject,
    IdList,
    Int64,
    Lowered,
    Nanoseconds,
    StringMap,
    Timestamp,
    Trimmed,
    TrimmedKeyMap,
    WireModel,
    choice,
)
from agentcfg.model.builtin import Builtin

AGENT_TYPES = ("codex", "opencode")
PERMISSION_MODES = ("deny", "interactive", "auto_approve")
"""From the strictest to the loosest."""
CODEX_ADAPTER = "codex-acp"

_UNREAD = "The gateway stores this, but its launcher does not read it."
RUNTIMES = ("acp", "http", "builtin")
HTTP_PROTOCOLS = ("a2a",)
CARD_KEYS = ("card_url", "protocol", "timeout_seconds")
"""The keys of `runtime.http` that came with gateway v0.6."""


class Codex(WireModel):
    """How to launch Codex."""

    mode: Trimmed = choice("", ("adapter",), "How Codex is reached. Only `adapter`, the default, works.")
    adapter_command: Trimmed = Field("", description="`codex-acp`, the default, or a path that ends in it.")
    adapter_args: tuple[str, ...] = Field((), description="Arguments passed to the adapter.")
    app_server_command: Trimmed = Field("", description=f"The app server's command. {_UNREAD}")
    app_server_args: tuple[str, ...] = Field((), description=f"The app server's arguments. {_UNREAD}")
    default_profile: Trimmed = Field("", description=f"A Codex profile. {_UNREAD}")
    initial_auth_mode: Trimmed = Field("", description=f"How Codex first signs in. {_UNREAD}")
    trace_json: bool = Field(False, description=f"Trace protocol messages. {_UNREAD}")
    retry_turn_on_crash: bool = Field(False, description=f"Repeat a turn after a crash. {_UNREAD}")

    @model_validator(mode="after")
    def _fill_defaults(self) -> Self:
        self.__dict__["mode"] = self.mode or "adapter"
        if self.mode == "adapter":
            self.__dict__["adapter_command"] = self.adapter_command or CODEX_ADAPTER
        return self


class Acp(WireModel):
    """A coding agent, run as a process on the gateway's host."""

    ALWAYS = ("agent_type", "cwd")

    agent_type: Trimmed = choice("", AGENT_TYPES, "Which coding agent to run. Required.")
    cwd: Trimmed = Field("", description="The absolute working directory on the gateway's host. Required.")
    allowed_roots: tuple[Trimmed, ...] = Field(
        (), description="Absolute directories that a turn may work under. One must hold `cwd`, the default."
    )
    default_model: Trimmed = Field("", description="The model for turns that name none.")
    env: TrimmedKeyMap = Field(
        default_factory=FrozenMap,
        description="Variables added to the process's environment. The store keeps them in clear text; "
        "agentcfg masks every value in its output.",
        repr=False,
    )
    config_overrides: StringMap = Field(
        default_factory=FrozenMap, description="ACP options set on each new session."
    )
    idle_ttl: Nanoseconds = Field(
        0, description="How long a process may idle: a duration such as `5m`, or nanoseconds. 0 is for ever."
    )
    max_instances: Int64 = Field(0, description="The most processes at once. 0 is no limit.")
    permission_mode: Trimmed = choice(
        "", PERMISSION_MODES, "How the process's permission requests are answered. Default `deny`."
    )
    codex: Codex | None = Field(None, description="Launch settings for `agent_type: codex`.")

    @model_validator(mode="after")
    def _fill_defaults(self) -> Self:
        self.__dict__["permission_mode"] = self.permission_mode or "deny"
        if self.cwd and not self.allowed_roots:
            self.__dict__["allowed_roots"] = (self.cwd,)
        return self


class Http(WireModel):
    """A remote agent. Gateway v0.5 stores it, but runs no turns on it. Later versions call it by A2A."""

    endpoint: Trimmed = Field("", description="On gateway v0.5: the service's URL. Required there.")
    card_url: Trimmed = Field("", description="From gateway v0.6: the URL of its Agent Card. Required there.")
    protocol: Lowered = choice("", HTTP_PROTOCOLS, "From gateway v0.6: `a2a`. Required there.", any_case=True)
    auth_ref: Trimmed = Field("", description="The name of a credential. The gateway does not check it.")
    timeout_seconds: Int64 = Field(0, description="From gateway v0.6: the limit for one call. 0 is 120.")

    @property
    def url(self) -> str:
        """Where the agent is, in either form."""
        return self.card_url or self.endpoint


class Runtime(WireModel):
    """Where and how the agent runs."""

    ALWAYS = ("type",)

    type: Trimmed = choice("", RUNTIMES, "Which of the three blocks applies. Required.")
    acp: Acp | None = Field(None, description="For `type: acp`: a coding-agent process.")
    http: Http | None = Field(None, description="For `type: http`: a remote service.")
    builtin: Builtin | None = Field(None, description="For `type: builtin`: a model run by the gateway.")

    @model_validator(mode="after")
    def _drop_other_blocks(self) -> Self:
        if self.type in RUNTIMES:
            self.__dict__.update({other: None for other in RUNTIMES if other != self.type})
        return self


class Routes(WireModel):
    """The gateway routes that the agent owns. A route has one owner, but v0.7.3 shares LLM routes."""

    llm_route_ids: IdList = Field(
        (), description="Every LLM route that its models use. In a project, it is derived if absent."
    )
    mcp_route_ids: IdList = Field((), description="MCP routes whose usage is put down to it.")


class Resources(WireModel):
    """What the agent declares that it uses. Agents may share these."""

    provider_ids: IdList = Field((), description="LLM providers.")
    mcp_service_ids: IdList = Field(
        (), description="Every MCP service that its tools come from. In a project, it is derived if absent."
    )
    virtual_key_ids: IdList = Field((), description="Virtual keys.")


class Budget(WireModel):
    """Daily allowances. Gateway v0.5 stores them, but does not enforce them."""

    max_turns_per_day: Int64 = Field(0, description="Turns a day. 0 is no limit.")
    max_tokens_per_day: Int64 = Field(0, description="Tokens a day. 0 is no limit.")


class AgentPolicy(WireModel):
    """Limits on how the agent is called."""

    max_agent_depth: Int64 = Field(0, description="How deep agents may call agents. 0 is no limit.")
    budget: Budget | None = Field(None, description="Daily allowances, never enforced. v0.7.3 refuses them.")


class Agent(GatewayObject):
    """An agent, as agent-gateway runs it."""

    ALWAYS = ("id", "name", "disabled")

    id: Trimmed = Field("", description="The unique, case-sensitive key. Required.")
    name: Trimmed = Field("", description="A name for people, and of a builtin agent's root node. Required.")
    description: Trimmed = Field("", description="What the agent is for.")
    runtime: Runtime = Field(default_factory=Runtime, description="Where and how it runs. Required.")
    routes: Routes = Field(default_factory=Routes, description="The LLM and MCP routes that it owns.")
    resources: Resources = Field(default_factory=Resources, description="What it declares that it uses.")
    policy: AgentPolicy = Field(default_factory=AgentPolicy, description="Limits on how it is called.")
    disabled: bool = Field(False, description="A disabled agent refuses turns, and keeps its routes.")
    created_at: Timestamp | None = Field(None, description="Set by the store. Ignored in sources.")
    updated_at: Timestamp | None = Field(None, description="Set by the store. Ignored in sources.")

    @property
    def route_ids(self) -> tuple[str, ...]:
        """The routes that it owns. LLM and MCP routes share one namespace."""
        return self.routes.llm_route_ids + self.routes.mcp_route_ids
