"""The table of the kinds of gateway object. The compiler, plans, stores and output all work from it."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Literal, NamedTuple

from agentcfg.data.trees import ANY, KeyPath, Wire, texts_at
from agentcfg.model.base import GatewayObject
from agentcfg.secrets.by_path import SecretPath, mask
from agentcfg.text import Message, plural, quote, series

Kind = Literal[
    "provider",
    "managed_model",
    "llm_route",
    "mcp_service",
    "mcp_route",
    "agent",
    "agent_route",
    "virtual_key",
]
Action = Literal["create", "update", "delete"]


class Reference(NamedTuple):
    """A field that holds the id of another object."""

    path: tuple[str, ...]
    """`ANY` stands for each item of a list."""
    target: Kind
    exclusive: bool = False
    """No two objects may name the same target."""
    required: bool = False
    """A store refuses the object while its target is missing, and keeps the target from being deleted."""
    any_route: bool = False

    @property
    def kinds(self) -> tuple[Kind, ...]:
        """The kinds that the target may have."""
        return ROUTE_KINDS if self.any_route else (self.target,)

    def keys(self, name: str) -> list["Key"]:
        """The objects that this id may stand for."""
        return [Key(kind, name) for kind in self.kinds]

    def names(self, value: GatewayObject | Wire | None) -> Iterator[tuple[KeyPath, str]]:
        """The ids in an object, by path. A managed model's starts with the `provider_id` beside it."""
        found = texts_at(value, self.path)
        if self.target != "managed_model":
            return found
        providers = {path[:-1]: name for path, name in texts_at(value, (*self.path[:-1], "provider_id"))}
        return (
            (path, f"{owner}/{name}") for path, name in found if name and (owner := providers.get(path[:-1]))
        )

    @property
    def noun(self) -> str:
        """What messages call the target."""
        return "route" if self.any_route else KINDS[self.target].noun


class KindSpec(NamedTuple):
    """One kind: what it is called, where a gateway keeps it, and what its fields mean to a plan."""

    name: Kind
    """The kind's name in plans, JSON and stored rows, such as `llm_route`."""
    noun: str
    """The kind's name in messages, such as `LLM route`."""
    section: str
    """The key of the kind's list in a bundle."""
    api_path: str
    id_space: str
    """Kinds with the same id space can't use the same id."""
    document: str
    """The `kind` that source documents give, such as `LLMRoute`."""
    module: str
    """The module of `agentcfg.model` that holds the model class. The class is named like `document`."""
    telling_key: str
    """A key that only this kind has, by which a document without a `kind` is recognized."""
    folder: str
    """The folder in which `import` writes this kind's files."""
    address: tuple[str, ...] = ("id",)
    """The fields that name an object in the Admin API's paths. Joined by `/`, they are its id."""
    references: tuple[Reference, ...] = ()
    shared: bool = False
    """Many objects refer to this kind, so its objects are written first and deleted last."""
    sensitive: tuple[SecretPath, ...] = ()
    """The values that are always masked, whether or not they come from a secret."""
    free_maps: tuple[str, ...] = ()
    """The names of the maps, such as `env`, whose keys are the user's own and not field names."""
    view_fields: frozenset[str] = frozenset()
    """What the Admin API adds when it shows an object."""
    taken_id_status: int = 400
    """The status with which the Admin API refuses to create an object whose id is taken."""
    id_parts: tuple[KeyPath, ...] = ()
    """The fields from which an id is made when none is written."""
    id_start: str = ""
    """The start of a generated id, with `{}` for the first of `id_parts`."""
    lost_on_delete: str = ""
    """What a plan says of a deletion that can't be undone."""

    @property
    def model(self) -> type[GatewayObject]:
        """The model class. It is imported on first use, so a project loads only the kinds that it has."""
        return _model(self.module, self.document)

    @property
    def short_noun(self) -> str:
        """The noun where the context is clear: `route` for an agent route."""
        return self.noun.removeprefix("agent ")

    @property
    def json_key(self) -> str:
        """The name of the kind's list in JSON output."""
        return f"{self.name}s"

    @property
    def slug(self) -> str:
        """The name of the kind's schema for editors."""
        return self.name.replace("_", "-")

    @property
    def schema(self) -> str:
        """The name of the schema that a composed document must meet."""
        return f"compiled-{self.slug}"

    def mask(self, wire: Wire, secret_paths: Iterable[SecretPath] = ()) -> Wire:
        """A copy that is safe to show, given the paths at which secrets went into the object."""
        return mask(wire, (*self.sensitive, *secret_paths))

    def is_sensitive(self, path: KeyPath) -> bool:
        """Whether the value at the path is always masked."""
        return any(
            len(path) >= len(pattern)
            and all(want in (ANY, part) for want, part in zip(pattern, path, strict=False))
            for pattern in self.sensitive
        )

    def referenced(self, value: GatewayObject | Wire | None) -> Iterator[tuple[Reference, KeyPath, str]]:
        """Each id that the object names, with its reference and its path."""
        for reference in self.references:
            for path, name in reference.names(value):
                if name:
                    yield reference, path, name

    def id_paths(self, *, has_id: bool) -> list[KeyPath]:
        """The fields whose values are shown as ids, and so can't be masked."""
        targets = [reference.path for reference in self.references if reference.required]
        return list(dict.fromkeys([("id",), *targets, *(() if has_id else self.id_parts)]))

    def as_document(self, wire: Wire) -> Wire:
        """The object with the `kind` that a source gives it. An agent needs none."""
        rest = {key: value for key, value in wire.items() if key != "kind"}
        return wire if self.name == "agent" else {"kind": self.document, **rest}


@cache
def _model(module: str, name: str) -> type[GatewayObject]:
    model: type[GatewayObject] = getattr(import_module(f"agentcfg.model.{module}"), name)
    return model


_TIMES_AND_SOURCE = frozenset({"created_at", "updated_at", "source"})

_VIEW = _TIMES_AND_SOURCE | {"read_only"}

_ALL = (
    KindSpec(
        name="provider",
        noun="provider",
        document="Provider",
        section="providers",
        api_path="/admin/llm/providers",
        id_space="provider",
        module="provider",
        telling_key="provider_type",
        folder="providers",
        shared=True,
        taken_id_status=500,
        sensitive=(("api_key",), ("network", "extra_headers", ANY)),
        free_maps=("extra_headers", "options"),
        view_fields=_VIEW | {"pending_mutation"},
    ),
    KindSpec(
        name="managed_model",
        noun="managed model",
        document="ManagedModel",
        section="managedModels",
        api_path="/admin/llm/models/managed",
        address=("provider_id", "upstream_model"),
        id_space="managed_model",
        module="provider",
        telling_key="upstream_model",
        folder="models",
        shared=True,
        references=(Reference(("provider_id",), "provider"),),
        view_fields=frozenset(
            {"provider_type", "display_name", "description", "capabilities"}
            | {"snapshot_status", "fetched_at", "last_error"}
        ),
        id_parts=(("provider_id",), ("upstream_model",)),
        id_start="{}/",
    ),
    KindSpec(
        name="llm_route",
        noun="LLM route",
        document="LLMRoute",
        section="llmRoutes",
        api_path="/admin/llm/routes",
        id_space="route",
        module="llm_route",
        telling_key="target_policy",
        folder="llm-routes",
        taken_id_status=500,
        references=(
            Reference(("target_policy", "provider_target", "provider_id"), "provider"),
            Reference(("target_policy", "model_targets", ANY, "candidates", ANY, "provider_id"), "provider"),
            Reference(
                ("target_policy", "model_targets", ANY, "candidates", ANY, "upstream_model"), "managed_model"
            ),
        ),
        view_fields=_VIEW,
    ),
    KindSpec(
        name="mcp_service",
        noun="MCP service",
        document="MCPService",
        section="mcpServices",
        api_path="/admin/mcp/services",
        id_space="mcp_service",
        module="mcp",
        telling_key="transport",
        folder="mcp-services",
        shared=True,
        sensitive=(("env", ANY), ("auth", "api_key"), ("auth", "password")),
        free_maps=("env",),
        view_fields=_VIEW,
    ),
    KindSpec(
        name="mcp_route",
        noun="MCP route",
        document="MCPRoute",
        section="mcpRoutes",
        api_path="/admin/mcp/routes",
        id_space="route",
        module="mcp",
        telling_key="service_id",
        folder="mcp-routes",
        taken_id_status=500,
        references=(Reference(("service_id",), "mcp_service"),),
        view_fields=_VIEW,
        id_parts=(("service_id",), ("match_policy", "path_prefix")),
        id_start="mcp:{}:",
    ),
    KindSpec(
        name="agent",
        noun="agent",
        document="Agent",
        section="agents",
        api_path="/admin/agents",
        id_space="agent",
        module="agent",
        telling_key="runtime",
        folder="agents",
        references=(
            Reference(("routes", "llm_route_ids", ANY), "llm_route", exclusive=True),
            Reference(("routes", "mcp_route_ids", ANY), "mcp_route", exclusive=True),
            Reference(("resources", "provider_ids", ANY), "provider"),
            Reference(("resources", "mcp_service_ids", ANY), "mcp_service"),
            Reference(("resources", "virtual_key_ids", ANY), "virtual_key"),
        ),
        sensitive=(("runtime", "acp", "env", ANY),),
        free_maps=("env", "config_overrides"),
        view_fields=_TIMES_AND_SOURCE | {"runtime_status", "capabilities", "pending_mutation"},
    ),
    KindSpec(
        name="agent_route",
        noun="agent route",
        document="AgentRoute",
        section="agentRoutes",
        api_path="/admin/agents/routes",
        id_space="route",
        module="route",
        telling_key="agent_id",
        folder="routes",
        references=(Reference(("agent_id",), "agent", required=True),),
        view_fields=_VIEW,
        id_parts=(("agent_id",), ("match_policy", "path_prefix")),
        id_start="agent:{}:",
    ),
    KindSpec(
        name="virtual_key",
        noun="virtual key",
        document="VirtualKey",
        section="virtualKeys",
        api_path="/admin/virtual_keys",
        id_space="virtual_key",
        module="virtual_key",
        telling_key="allowed_route_ids",
        folder="keys",
        lost_on_delete="its secret is gone for good: a key that is created again gets a new one",
        taken_id_status=500,
        references=(Reference(("allowed_route_ids", ANY), "agent_route", any_route=True),),
        sensitive=(("key",),),
        view_fields=_VIEW | {"key"},
    ),
)

KINDS = {spec.name: spec for spec in _ALL}
"""Every kind, in an order in which a gateway of any version takes new objects."""
ALL_KINDS = frozenset(KINDS)
AGENT_KINDS: frozenset[Kind] = frozenset({"agent", "agent_route"})
"""An agent and its routes. The other kinds are what agents rely on, and the keys that callers hold."""
ROUTE_KINDS = tuple(spec.name for spec in _ALL if spec.id_space == "route")
FREE_MAPS = frozenset(name for spec in _ALL for name in spec.free_maps)
BY_DOCUMENT = {spec.document: spec for spec in _ALL}
BY_SECTION = {spec.section: spec for spec in _ALL}
SENSITIVE_KEYS = frozenset(
    [part for part in path if part != ANY][-1] for spec in _ALL for path in spec.sensitive
) | {"proxy_url"}
"""The keys that hold sensitive values, for sources, where a key may stand in the wrong place."""


class Key(NamedTuple):
    """The kind and id of one object."""

    kind: Kind
    id: str

    @property
    def spec(self) -> KindSpec:
        """The `KindSpec` of the object's kind."""
        return KINDS[self.kind]

    def __str__(self) -> str:
        return Message("{} {}", self.spec.noun, quote(self.id))


def required_targets(kind: Kind, value: GatewayObject | Wire | None) -> dict[Key, KeyPath]:
    """The objects that must exist before a store takes this object, each with the path that names it."""
    return {
        Key(reference.target, name): path
        for reference in KINDS[kind].references
        if reference.required
        for path, name in texts_at(value, reference.path)
        if name
    }


def counted(counts: Mapping[Kind, int]) -> str:
    """The counts in words: `2 agents and 1 agent route`. Without any object, `0 agents`."""
    return (
        series([plural(counts[kind], spec.noun) for kind, spec in KINDS.items() if counts.get(kind)])
        or "0 agents"
    )
