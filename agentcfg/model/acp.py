"""`runtime.acp`: a coding-agent process that the gateway starts and pools."""

from typing import Self

from pydantic import Field, model_validator

from agentcfg.model.base import (
    FrozenMap,
    Int64,
    Nanoseconds,
    StringMap,
    Trimmed,
    TrimmedKeyMap,
    WireModel,
    choice,
)

AGENT_TYPES = ("codex", "opencode")
PERMISSION_MODES = ("deny", "interactive", "auto_approve")
"""From the strictest to the loosest."""
CODEX_ADAPTER = "codex-acp"

_UNREAD = "The gateway stores this, but its launcher does not read it."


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
