"""Following the sources from a node, through its LLM route, to a provider's address and model."""

from typing import Any, NamedTuple

from agentcfg.evals.engines.credentials import header_value, url_credentials, with_secrets
from agentcfg.evals.engines.protocol import EngineError
from agentcfg.model.builtin import Model
from agentcfg.model.desired import Desired
from agentcfg.model.kinds import Key, Kind
from agentcfg.model.provider import Provider, type_name
from agentcfg.reach.fleet import Reach
from agentcfg.secrets.marks import spell
from agentcfg.secrets.redaction import SHORTEST_SECRET
from agentcfg.text import quote

USUAL_URLS = {
    "anthropic": "https://api.anthropic.com",
    "deepseek": "https://api.deepseek.com",
    "grok": "https://api.x.ai/v1",
    "ollama": "http://localhost:11434",
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "qwen": "https://dashscope.aliyuncs.com/compatible-mode/v1",
    "zhipu": "https://open.bigmodel.cn/api/paas/v4",
}
"""The provider types that the engine can call, each with the address that an absent `base_url` means."""
_WITHOUT_V1 = ("anthropic", "ollama")
"""For these types, `base_url` is the server's root. The Anthropic SDK adds `/v1` itself."""
_OTHER_MODEL = "name an OpenAI-compatible endpoint with --model-url, and its model with --model"


class Endpoint(NamedTuple):
    """Where a node's model is. The provider has its secrets, and the type and address that the SDKs take."""

    provider: Provider
    model: str
    label: str
    """The provider's name in a message."""
    address: str
    """Its address as it is written, with the names of secrets."""
    credentials: list[str]


def follow_route(desired: Desired, wanted: Model, chosen: str) -> tuple[str, str]:
    """The provider's id and its name for the model. `chosen` is a model of the route, or of the provider."""
    policy = _enabled(desired, "llm_route", wanted.llm_route_id).target_policy
    if policy.provider_target:
        return policy.provider_target.provider_id, chosen or wanted.model
    if chosen and policy.target(chosen):
        name, upstream = chosen, ""
    else:
        name, upstream = wanted.model or policy.default_model, chosen
    reach = Reach({key: item.marked for key, item in desired.objects.items()}, known=())
    if (target := policy.target(name)) and (candidates := reach.candidates(target)):
        best = max(candidates, key=lambda each: (each.priority, each.weight))
        return best.provider_id, upstream or best.upstream_model
    message = f"LLM route {quote(wanted.llm_route_id)} has no enabled candidate for the model {quote(name)}"
    raise EngineError(message, hint=f"mend its `model_targets`, or {_OTHER_MODEL}")


def find_endpoint(desired: Desired, wanted: Model, chosen: str, url: str, key: str) -> Endpoint:
    """The node's provider, or else the one at `url`, which gets `key` and no secret of the sources."""
    if url:
        label, provider = "the model endpoint", Provider(provider_type="openai", base_url=url, api_key=key)
        try:
            model = chosen or follow_route(desired, wanted, "")[1] or "default"
        except EngineError:
            model = wanted.model or "default"
    else:
        provider_id, model = follow_route(desired, wanted, chosen)
        label = f"provider {quote(provider_id)}"
        marked = _enabled(desired, "provider", provider_id)
        url, provider = marked.base_url, with_secrets(marked, desired.environment, label)
    kind = type_name(provider.provider_type)
    if kind not in USUAL_URLS:
        raise EngineError(f"the local engine can't call {label}, of type {quote(kind)}", hint=_OTHER_MODEL)
    if not (model := model or provider.default_model):
        raise EngineError(f"neither the agent nor {label} names a model", hint="name one with --model")
    address = spell(url or USUAL_URLS[kind])
    url = (provider.base_url.strip() or USUAL_URLS[kind]).rstrip("/")
    url = url.removesuffix("/v1") + ("/v1" if kind == "ollama" else "") if kind in _WITHOUT_V1 else url
    key = header_value(provider.api_key, f"the key for {label}")
    headers = [
        header_value(text, f"a header for {label}") for text in provider.network.extra_headers.values()
    ]
    # A stand-in such as `none` is no secret, and masking it would hide that word in every answer.
    secrets = [text for text in (key, *headers) if len(text) >= SHORTEST_SECRET and text != kind]
    provider = provider.model_copy(update={"provider_type": kind, "base_url": url, "api_key": key})
    return Endpoint(
        provider, model, label, address, [*secrets, *url_credentials(url, f"the address of {label}")]
    )


def _enabled(desired: Desired, kind: Kind, name: str) -> Any:
    item = desired.objects.get(Key(kind, name))
    found: Any = item and item.marked
    if not found:
        raise EngineError(f"the sources do not define the {Key(kind, name)}", hint=_OTHER_MODEL)
    if found.disabled:
        raise EngineError(f"the {Key(kind, name)} is disabled", hint=f"enable it, or {_OTHER_MODEL}")
    return found
