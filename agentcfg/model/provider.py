"""The gateway's provider, an account with an LLM service, and the settings of that account's models."""

import sys
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from agentcfg.data.scalars import trim
from agentcfg.model.base import (
    FrozenMap,
    GatewayObject,
    Int64,
    Lowered,
    StringMap,
    Timestamp,
    WireModel,
    choice,
    lower,
)

PROVIDER_TYPES = (
    *("anthropic", "claudecode", "codex", "deepseek", "gemini", "grok"),
    *("ollama", "openai", "openrouter", "qwen", "zhipu"),
)
NETWORK_DEFAULTS = {
    "request_timeout_seconds": 120,
    "max_retries": 3,
    "retry_delay_seconds": 1,
    "max_idle_connections": 100,
    "max_idle_connections_per_host": 20,
    "idle_keep_alive_timeout_seconds": 90,
}


def type_name(written: str) -> str:
    """The name by which the gateway looks up a `provider_type`, which it stores as written."""
    return lower(trim(written))


def _through_doubles(value: Any) -> Any:
    """Free-form JSON as the gateway gives it back: keys sorted, and every number rounded to a double."""
    if isinstance(value, dict):
        return {key: _through_doubles(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [_through_doubles(item) for item in value]
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    if not abs(value) <= sys.float_info.max:
        raise ValueError("holds a number that is too large")
    return int(float(value)) if float(value).is_integer() and abs(value) < 1e21 else float(value)


class Network(WireModel):
    """How the gateway connects to a provider. For each number, 0 means the default."""

    request_timeout_seconds: Int64 = Field(0, description="The limit for one request. Default 120.")
    max_retries: Int64 = Field(0, description="How often to retry. Default 3, also for 0.")
    retry_delay_seconds: Int64 = Field(0, description="The pause between attempts. Default 1.")
    max_idle_connections: Int64 = Field(0, description="Idle connections to keep in all. Default 100.")
    max_idle_connections_per_host: Int64 = Field(0, description="Idle connections for each host. Default 20.")
    idle_keep_alive_timeout_seconds: Int64 = Field(0, description="How long one may idle. Default 90.")
    proxy_url: str = Field(
        "", description="A proxy for its requests. Its credentials are masked.", repr=False
    )
    extra_headers: StringMap = Field(
        default_factory=FrozenMap,
        description="Headers for each request. Their values are masked.",
        repr=False,
    )

    @model_validator(mode="after")
    def _fill_defaults(self) -> Self:
        self.__dict__.update({name: getattr(self, name) or usual for name, usual in NETWORK_DEFAULTS.items()})
        return self


class Provider(GatewayObject):
    """An account with an LLM service."""

    ALWAYS = ("id", "provider_type", "disabled")

    id: str = Field("", description="The unique, case-sensitive key. Required.")
    provider_type: str = choice("", PROVIDER_TYPES, "Which service it is. Required.", any_case=True)
    disabled: bool = Field(False, description="Switches it off.")
    api_key: str = Field("", description="The account's key. It is masked in all output.", repr=False)
    base_url: str = Field("", description="The service's address. If it is left out, none is stored.")
    default_model: str = Field("", description="The model for requests that name none.")
    network: Network = Field(default_factory=Network, description="Timeouts, retries, a proxy and headers.")
    options: Annotated[dict[str, Any], AfterValidator(_through_doubles)] = Field(
        default_factory=dict,
        description="Settings of its type. The gateway does not check them until it uses them.",
    )
    created_at: Timestamp | None = Field(None, description="Set by the store. Ignored in sources.")
    updated_at: Timestamp | None = Field(None, description="Set by the store. Ignored in sources.")


class Capabilities(WireModel):
    """What a model can do. What is left out counts as false or 0."""

    streaming: bool = Field(False, description="It can stream its answers.")
    tools: bool = Field(False, description="It can call tools.")
    vision: bool = Field(False, description="It takes images.")
    embeddings: bool = Field(False, description="It makes embeddings.")
    context_window: Int64 = Field(0, description="The most tokens that it takes in.")
    max_output_tokens: Int64 = Field(0, description="The most tokens in one answer.")


class ManagedModel(GatewayObject):
    """Settings for one model of a provider."""

    ALWAYS = ("provider_id", "upstream_model", "enabled")

    provider_id: str = Field("", description="The provider that serves it. Required.")
    upstream_model: str = Field("", description="The provider's name for it. Required.")
    credential_scope: Lowered = Field(
        "", description="The scope of its own credentials. It is stored in lower case."
    )
    enabled: bool = Field(
        False,
        description="Required with `capability_overrides`. Without them, it can only be true.",
    )
    capability_overrides: Capabilities | None = Field(
        None, description="Replaces the capabilities that the gateway discovers, whole."
    )

    @property  # type: ignore[misc]
    def id(self) -> str:
        """`PROVIDER/MODEL`, or nothing while either is missing."""
        return f"{self.provider_id}/{self.upstream_model}" if self.provider_id and self.upstream_model else ""

    @property
    def disabled(self) -> bool:
        """Whether it is switched off, under the name that every other kind has for that."""
        return not self.enabled

    @model_validator(mode="after")
    def _enable_without_overrides(self) -> Self:
        self.__dict__["enabled"] = self.enabled or self.capability_overrides is None
        return self
