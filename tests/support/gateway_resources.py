"""The gateway double's providers, managed models, LLM routes, MCP services, MCP routes and virtual keys."""

import json
import secrets
from contextlib import suppress
from typing import NamedTuple

from tests.support import gateway_rules as rules
from tests.support.gateway_objects import BLANKS, ZERO_TIME, Refused, decode, need, parse
from tests.support.gateway_state import NO_METHOD, NO_PAGE, ROUTE_KINDS, STAMPS, State

LIST_SECRET = "sk-inventory-5ecret"
"""Stands in every secret field of the objects that `provide` makes."""
DISCOVERED = {"streaming": True, "tools": True, "vision": True, "embeddings": True}


class Kind(NamedTuple):
    name: str
    shape: str
    duplicate: int
    """The status of a create whose id is taken."""
    put_missing: int
    delete_missing: int
    switches: bool
    """Whether it has `enable` and `disable` calls."""


KINDS = {
    "llm/providers": Kind("provider", "Provider", 500, 500, 200, switches=True),
    "llm/models/managed": Kind("managed_model", "ManagedModel", 400, 404, 200, switches=False),
    "llm/routes": Kind("llm_route", "LLMRoute", 500, 404, 404, switches=True),
    "mcp/services": Kind("mcp_service", "MCPService", 400, 404, 200, switches=False),
    "mcp/routes": Kind("mcp_route", "MCPRoute", 500, 404, 404, switches=False),
    "virtual_keys": Kind("virtual_key", "VirtualKey", 500, 404, 500, switches=True),
}
BY_SHAPE = {kind.shape: kind for kind in KINDS.values()}


def _name(item):
    return item["id"] if "id" in item else (item["provider_id"], item["upstream_model"])


class Resources(State):
    def put(self, document, *, read_only=False):
        """Create or replace an object behind the client's back. Its `kind` is as in a source file."""
        with self.lock:
            kind = BY_SHAPE[document["kind"]]
            item = self._parse(kind, json.dumps(document).encode())
            name = self._store(kind, item, replace=_name(item) in self.held(kind.name))
            if read_only:
                self._static(kind).add(name)
                self._switch_to_listed_times(kind.name)
                self.held(kind.name)[name] |= dict.fromkeys(STAMPS, ZERO_TIME)
            return self.held(kind.name)[name]

    def provide(self, *documents):
        """Create every object that the agents among the documents list, and that none of them defines."""
        defined = {(document.get("kind"), document.get("id")) for document in documents}

        def add(shape, name, secret=(), /, **fields):
            if (shape, name) not in defined:
                item = self._for_dialect(decode(fields | {"id": name}, shape)) | dict(secret)
                times = dict.fromkeys(STAMPS, "2026-08-01T00:00:00Z")
                self.held(BY_SHAPE[shape].name).setdefault(name, item | times)

        def provider(name):
            add("Provider", name, provider_type="openai", api_key=LIST_SECRET)
            return name

        def service(name):
            add("MCPService", name, name=name, transport="stdio", command="serve", env={"TOKEN": LIST_SECRET})
            return name

        for agent in documents:
            listed = {**(agent.get("routes") or {}), **(agent.get("resources") or {})}
            for name in listed.get("llm_route_ids") or ():
                if ("LLMRoute", name) not in defined:
                    target, match = (
                        {"provider_id": provider("provided")},
                        {"path_prefix": f"/provided/{name}"},
                    )
                    add("LLMRoute", name, protocol="openai", target_policy=target, match_policy=match)
            for name in listed.get("mcp_route_ids") or ():
                if ("MCPRoute", name) not in defined:
                    match = {"path_prefix": f"/provided/{name}"}
                    add("MCPRoute", name, service_id=service("provided"), match_policy=match)
            for name in listed.get("mcp_service_ids") or ():
                service(name)
            for name in listed.get("provider_ids") or ():
                provider(name)
            for name in listed.get("virtual_key_ids") or ():
                add("VirtualKey", name, {"key": LIST_SECRET})

    def provider_types(self):
        return sorted(rules.PROVIDER_TYPES.split() + ["grok"] * self.since(0, 6))

    def _resource(self, kind, method, rest, query, body):
        """Answer a call. `rest` is what follows the kind's path."""
        if not rest:
            if method == "POST":
                name = self._store(kind, self._parse(kind, body), replace=False)
                self._tags[kind.name, name] = query.get("tag")
                return 201, self._receipt(kind, name)
            return self._list(kind, query) if method == "GET" else NO_METHOD
        name, action = rest[0], rest[1:]
        if kind.name == "managed_model":
            if not action:
                return NO_PAGE
            name, action = tuple(rest[:2]), rest[2:]
        elif kind.name == "mcp_service":
            name = name.strip(BLANKS)
        match method, action:
            case "GET", []:
                self._find(kind, name)
                if kind.name == "provider":
                    self._check_not_pending(name)
                return 200, self._view(kind, name)
            case "PUT", []:
                return 200, self._receipt(kind, self._replace(kind, name, self._parse(kind, body)))
            case "DELETE", []:
                return 200, self._delete(kind, name)
            case _, []:
                return NO_METHOD
            case "POST", ["enable" | "disable" as switch] if kind.switches:
                self._store(kind, self._find(kind, name) | {"disabled": switch == "disable"}, replace=True)
                return 200, self._view(kind, name)
            case "GET", ["tools"] if kind.name == "mcp_service":
                return self._tools(self._find(kind, name))
        return NO_PAGE

    def _find(self, kind, name, status=404):
        need(name in self.held(kind.name), f"{kind.name.replace('_', ' ')} not found", status)
        return self.held(kind.name)[name]

    def _static(self, kind):
        if kind.name == "provider":
            return self.read_only_providers
        return self.read_only if kind.name in ROUTE_KINDS else set()

    def _parse(self, kind, body):
        if kind.name == "llm_route" and self.since(0, 7, 3):
            outer = parse(body, "OuterProvider").get("target_policy", {})
            need("provider_id" not in map(str.lower, outer), "target_policy.provider_id was removed")
        item = parse(body, kind.shape)
        stamped = [item.pop(stamp) for stamp in STAMPS if stamp in item]
        ignores_times = kind.name in ("provider", "mcp_service")
        need(ignores_times or not stamped, "created_at and updated_at are managed by the server")
        return self._for_dialect(item)

    def _for_dialect(self, item):
        if self.since(0, 7, 3):
            item.get("target_policy", {}).pop("provider_id", None)
        return item

    def _replace(self, kind, name, item):
        if kind.name == "managed_model":
            item |= {"provider_id": name[0], "upstream_model": name[1]}
        else:
            need(kind.name == "mcp_service" or item["id"] in ("", name), "id in body must match path")
            item["id"] = name
        if kind.name == "virtual_key":
            need("key" not in item, "virtual key key is generated and must be omitted")
            rules.check_virtual_key(item)
        self._find(kind, name, kind.put_missing)
        self._tags.pop((kind.name, name), None)
        return self._store(kind, item, replace=True)

    def _store(self, kind, item, *, replace):
        name, held = _name(item), self.held(kind.name)
        if kind.name == "provider":
            rules.check_provider(item, self.provider_types())
            written = item["provider_type"]
            need(written not in self.types_off, f"provider type is disabled: {written}", 500)
        else:
            getattr(rules, f"check_{kind.name}")(item)
        status = 500 if kind.name == "provider" and not replace else 409
        need(name not in self._static(kind), f'static {kind.name} is read-only: "{name}"', status)
        if self.since(0, 7, 3):
            self._check_references(kind, item)
        if kind.name in ROUTE_KINDS:
            self._check_among_routes(item, replace=replace, duplicate_status=kind.duplicate)
        need(replace or name not in held, f"UNIQUE constraint failed: {kind.name}s.id", kind.duplicate)
        if kind.name == "virtual_key":
            item["key"] = held[name]["key"] if replace else f"vk-{secrets.token_urlsafe(32)}"
        if kind.name == "managed_model":
            held[name] = item
        elif kind.name == "mcp_service":
            held[name] = self._stamped(item, held.get(name))
        else:
            self._store_with_two_times(kind.name, item)
        return name

    def _check_references(self, kind, item):
        for provider in [item["provider_id"]] if kind.name == "managed_model" else rules.providers_of(item):
            need(provider in self.providers, f'referenced resource is not configured: provider "{provider}"')
        if kind.name == "managed_model":
            self._check_not_pending(item["provider_id"])
        elif kind.name == "provider":
            self._check_not_pending(item["id"])
            for name, credential in self._credentials_of(item["id"]).items():
                wanted = credential["provider_type"]
                message = f'resource is referenced: credential "{name}" requires provider type "{wanted}"'
                need(wanted == item["provider_type"], message, 409)

    def _check_not_pending(self, provider):
        need(provider not in self.pending_providers, "provider mutation is pending recovery", 503)

    def _credentials_of(self, provider):
        return {name: item for name, item in self.credentials.items() if item["provider_id"] == provider}

    def _delete(self, kind, name):
        if kind.delete_missing != 200:
            self._find(kind, name, kind.delete_missing)
        if kind.name == "provider":
            self._check_provider_unused(name)
        need(name not in self._static(kind), f'static {kind.name} is read-only: "{name}"', 409)
        if kind.name in ROUTE_KINDS and self.since(0, 7, 3):
            listing = f"{kind.name}_ids"
            users = sorted(a["id"] for a in self.agents.values() if name in a["routes"].get(listing, ()))
            need(not users, f'route "{name}" is still referenced by agents: {", ".join(users)}', 409)
        if kind.name == "managed_model":
            self._check_not_pending(name[0])
        elif kind.name == "provider":
            for pair in [pair for pair in self.managed_models if pair[0] == name]:
                del self.managed_models[pair]
        self.held(kind.name).pop(name, None)
        return {"status": "deleted"} | ({} if kind.name in ("managed_model", "mcp_service") else {"id": name})

    def _check_provider_unused(self, name):
        self._check_not_pending(name)
        routes = sorted(key for key, route in self.llm_routes.items() if name in rules.providers_of(route))
        if self.since(0, 7, 3):
            users = [f"credential:{key}" for key in sorted(self._credentials_of(name))]
            users += [f"route:{key}" for key in routes]
            need(not users, f'resource is referenced: provider "{name}": {", ".join(users)}', 409)
        need(not routes, f'provider "{name}" is still referenced by llm routes: {", ".join(routes)}', 409)

    def _list(self, kind, query):
        self._switch_to_listed_times(kind.name)
        views = [
            self._view(kind, name)
            for name, item in sorted(self.held(kind.name).items())
            if query.items() <= ({"tag": self._tags.get((kind.name, name))} | item).items()
        ]
        return (
            (200, {"items": views})
            if kind.name in ("managed_model", "mcp_service")
            else self._shuffled(views)
        )

    def _receipt(self, kind, name):
        return self._before_listing(kind.name, name) if kind.name == "virtual_key" else self._view(kind, name)

    def _view(self, kind, name):
        if kind.name == "managed_model":
            return self._model_view(*name)
        static = name in self._static(kind)
        source = "caddyfile" if static else "config_store" if kind.name == "mcp_service" else "store"
        view = {**self._before_listing(kind.name, name), "source": source, "read_only": static}
        if kind.name == "provider" and name in self.pending_providers:
            view["pending_mutation"] = self._pending(name, self.pending_providers)
        return view

    def _model_view(self, provider, model):
        if (provider, model) not in self._discovered:
            with suppress(Refused):
                self._discover(provider)
        view = {**self.managed_models[provider, model], "capabilities": {}, "fetched_at": ZERO_TIME}
        if provider in self.providers:
            view["provider_type"] = self.providers[provider]["provider_type"]
        if (provider, model) in self._discovered:
            view |= self._snapshot(model) | {"snapshot_status": "ok"}
        return view | {"capabilities": view.get("capability_overrides", view["capabilities"])}

    def _discover(self, name):
        """Ask the provider for its models, and return a view of each."""
        provider = self.providers.get(name)
        need(provider and not provider["disabled"], f'provider is not configured: "{name}"', 502)
        self.provider_calls.append(name)
        models = self.upstreams.get(provider.get("base_url"))
        usable = provider.get("options", {}).get("compact", "none") in ("cc", "codex", "none")
        need(usable and models is not None, "provider: listing its models failed", 502)
        self._discovered |= {(name, model) for model in models}
        shared = {"provider_id": name, "provider_type": provider["provider_type"], "status": "ok"}
        return [shared | {"upstream_model": model} | self._snapshot(model) for model in models]

    @staticmethod
    def _snapshot(model):
        return {"display_name": model, "capabilities": DISCOVERED, "fetched_at": "2026-08-28T09:00:00Z"}

    def _tools(self, service):
        names = self.tools.get(service["id"], self.tools.get(service.get("url")))
        need(not service["disabled"], "mcp service is disabled", 502)
        need(names is not None, f"start process with TOKEN={LIST_SECRET}: exit status 1", 502)
        return 200, {
            "items": [{"name": n, "description": "d", "inputSchema": {"type": "object"}} for n in names]
        }
