"""The gateway's LLM route: the way in to a provider's models."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from agentcfg.model.base import GatewayObject, Int64, Timestamp, Trimmed, WireModel, always, among, choice
from agentcfg.model.kinds import Key
from agentcfg.model.route import AuthPolicy
from agentcfg.model.versions import GatewayVersion

PROTOCOLS = ("openai", "anthropic", "cc")
DIRECT, LOGICAL = "direct-provider", "logical-model"
CREDENTIAL_SELECTORS = ("round_robin", "fill_first")
CREDENTIAL_TYPES = ("api_key", "oauth_token")
CREDENTIAL_SCOPES = ("model_custom", "provider_id")
SELECTOR_STRATEGIES = ("auto", "weighted", "priority")
KEYS_OF_TYPE = {
    DIRECT: ("provider_id", "provider_target"),
    LOGICAL: ("default_model", "model_selector_strategy", "fallback", "model_targets"),
}
"""The keys of `target_policy` that only one type has. The gateway drops those of the other."""


class UntrimmedMatchPolicy(WireModel):
    """Which requests an LLM route takes. An empty field matches everything, and nothing is trimmed."""

    host: str = Field("", description="A host name without a port. Case is ignored.")
    path_prefix: str = Field("", description="The start of the path, as plain text. The longest wins.")
    methods: tuple[str, ...] = Field((), description="HTTP methods. Case is ignored.")


class ProviderTarget(WireModel):
    """The provider of a direct route."""

    ALWAYS = ("provider_id",)

    provider_id: Trimmed = Field("", description="The provider that gets every request. Required.")


class Candidate(WireModel):
    """A model that can serve a target."""

    ALWAYS = ("provider_id", "upstream_model")

    provider_id: Trimmed = Field("", description="The provider. Required.")
    upstream_model: Trimmed = Field("", description="The provider's name for the model. Required.")
    weight: Int64 = Field(0, description="Its share of requests, with the `weighted` or `auto` strategy.")
    priority: Int64 = Field(0, description="The higher wins, with the `priority` or `auto` strategy.")
    default: bool = Field(False, description="A route marks one at most. It plays no part in the choice.")

    @property
    def managed_model(self) -> Key:
        """The managed model without which a gateway skips the candidate."""
        return Key("managed_model", f"{self.provider_id}/{self.upstream_model}")


class ModelTarget(WireModel):
    """A model name that callers can ask for."""

    ALWAYS = ("name",)

    name: Trimmed = Field("", description="The name that callers use. Unique in the route. Required.")
    strategy: Trimmed = Field("", description="How to choose a candidate. The gateway does not check it.")
    default_candidate: Trimmed = Field(
        "", description="A preferred candidate. The gateway does not check it."
    )
    candidates: tuple[Candidate, ...] = Field((), description="The models that can serve it. Required.")


class Fallback(WireModel):
    """Trying another candidate after a failure."""

    enabled: bool = Field(False, description="Switches it on.")
    max_num: Int64 = Field(0, description="How many others to try, from 0 to 5.")


class TargetPolicy(WireModel):
    """Where an LLM route's requests go: to one provider, or to the candidates of named models."""

    type: Trimmed = choice("", (DIRECT, LOGICAL), "Default: direct with a provider, or else logical.")
    provider_id: Trimmed = Field("", description="Direct: as `provider_target.provider_id`, before v0.7.3.")
    credential_selector: Trimmed = choice(
        "", CREDENTIAL_SELECTORS, "How one of several credentials is picked. Default `round_robin`."
    )
    credential_scope_order: tuple[Annotated[Trimmed, among(CREDENTIAL_SCOPES)], ...] = Field(
        (), description="Where to look for credentials: `model_custom` (logical only) and `provider_id`."
    )
    credential_type_order: tuple[Annotated[Trimmed, among(CREDENTIAL_TYPES)], ...] = Field(
        (), description="Which credentials to try first. Default `[api_key, oauth_token]`."
    )
    provider_target: ProviderTarget | None = Field(None, description="Direct: the provider.")
    default_model: Trimmed = Field("", description="Logical: the target for requests that name no model.")
    model_selector_strategy: Trimmed = choice("", SELECTOR_STRATEGIES, "Logical: how a candidate is picked.")
    fallback: Fallback | None = Field(None, description="Logical: try other candidates after a failure.")
    model_targets: tuple[ModelTarget, ...] = Field((), description="Logical: the models that it offers.")

    @model_validator(mode="after")
    def _fill_defaults(self) -> Self:
        inner = self.provider_target.provider_id if self.provider_target else ""
        kind = self.type or (DIRECT if self.provider_id or inner else LOGICAL if self.model_targets else "")
        filled: dict[str, object] = {
            "type": kind,
            "credential_selector": self.credential_selector or CREDENTIAL_SELECTORS[0],
            "credential_type_order": self.credential_type_order or CREDENTIAL_TYPES,
        }
        if kind == DIRECT:
            filled["provider_target"] = ProviderTarget(provider_id=inner or self.provider_id)
            filled["credential_scope_order"] = self.credential_scope_order or ("provider_id",)
        elif kind == LOGICAL:
            filled["fallback"] = self.fallback or Fallback()
            if self.credential_scope_order in ((), ("provider_id",)):
                filled["credential_scope_order"] = CREDENTIAL_SCOPES
        if kind in KEYS_OF_TYPE:
            other = KEYS_OF_TYPE[LOGICAL if kind == DIRECT else DIRECT]
            filled |= {name: TargetPolicy.model_fields[name].default for name in other}
        self.__dict__.update(filled)
        return self

    def target(self, name: str) -> ModelTarget | None:
        """The target for a request that names this model, or none. A direct route has no targets."""
        return next((each for each in self.model_targets if each.name == (name or self.default_model)), None)


class LLMRoute(GatewayObject):
    """Leads requests on the gateway's listener to a provider's models."""

    ALWAYS = ("id", "kind", "protocol", "disabled")

    id: Trimmed = Field("", description="Unique among all routes. Required.")
    kind: Annotated[str, AfterValidator(lambda _: "llm")] = always("llm")
    protocol: Trimmed = choice("", PROTOCOLS, "The API that callers speak. Required.")
    description: Trimmed = Field("", description="What the route is for.")
    disabled: bool = Field(False, description="Switches it off.")
    match_policy: UntrimmedMatchPolicy = Field(
        default_factory=UntrimmedMatchPolicy, description="Which requests it takes."
    )
    target_policy: TargetPolicy = Field(default_factory=TargetPolicy, description="Where they go. Required.")
    auth_policy: AuthPolicy = Field(default_factory=AuthPolicy, description="Who may call it.")
    created_at: Timestamp | None = Field(None, description="Set by the store. Ignored in sources.")
    updated_at: Timestamp | None = Field(None, description="Set by the store. Ignored in sources.")

    def in_dialect(self, version: GatewayVersion) -> Self:
        """Before v0.7.3, a direct route has its provider's id beside `provider_target` too."""
        policy = self.target_policy
        inner = policy.provider_target.provider_id if policy.provider_target else ""
        outer = "" if version.refuses_outer_provider_id else policy.provider_id or inner
        return self.model_copy(update={"target_policy": policy.model_copy(update={"provider_id": outer})})
