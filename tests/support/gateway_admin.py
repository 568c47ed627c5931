"""The gateway double's Admin API: where each call goes, and its agents and agent routes."""

import posixpath
from urllib.parse import parse_qsl, unquote

from tests.support.gateway_agent_rules import owned_routes, validate
from tests.support.gateway_objects import Refused, decode, need, parse
from tests.support.gateway_resources import KINDS, LIST_SECRET, Resources
from tests.support.gateway_rules import check_a2a_match, check_route_id
from tests.support.gateway_serving import Serving
from tests.support.gateway_state import NO_METHOD, NO_PAGE, STAMPS


class Admin(Resources, Serving):
    """`State` has the collections, `Resources` the six other kinds, and `Serving` the public listener."""

    def put_agent(self, agent):
        """Create or replace an agent behind the client's back, by the gateway's own rules."""
        with self.lock:
            agent = decode(agent, self._shape("Agent"))
            return self._store_agent(agent, replace=agent["id"] in self.agents)

    def put_route(self, route, *, read_only=False):
        """The same for an agent route."""
        with self.lock:
            route = decode(route, self._shape("Route"))
            stored = self._store_route(route, replace=route["id"] in self.routes)
            if read_only:
                self.read_only.add(route["id"])
            return stored

    def put(self, document, **options):
        """The same for a source document of any kind."""
        by_kind = {"Agent": self.put_agent, "AgentRoute": self.put_route}
        return by_kind.get(document.get("kind", "Agent"), super().put)(document, **options)

    def _shape(self, name):
        return f"Later{name}" if self.since(0, 6) else name

    def answer(self, method, path, body):
        """The status, and a JSON value or plain text."""
        path, _, query = path.partition("?")
        if {".", ".."} & set(path.split("/")):
            return 307, f'<a href="{posixpath.normpath(path)}">Temporary Redirect</a>.\n\n'
        parts = [unquote(part) for part in path.split("/")[1:]]
        if parts[0] != "admin":
            return NO_PAGE
        if self.since(0, 7) and len(body) > 4 * 2**20:
            return 413, {"error": "request body exceeds 4194304 bytes"}
        with self.lock:
            try:
                return self._dispatch(method, parts[1:], dict(parse_qsl(query)), body)
            except Refused as refusal:
                return refusal.status, {"error": str(refusal)}

    def _dispatch(self, method, parts, query, body):
        match parts:
            case ["agents", name] if name == "/" or (name.startswith("routes/") and self.since(0, 5)):
                return NO_PAGE
            case ["agents", "routes", *rest] if self.since(0, 5) and len(rest) < 2:
                return self._route(method, rest[0], body) if rest else self._route_list(method, body)
            case ["agents"]:
                return self._agent_list(method, body)
            case ["agents", name] if name:
                return self._agent(method, name.strip(), body)
            case ["agents", name, "recover"] | ["llm", "providers", name, "recover"] if self.since(0, 7, 3):
                if method != "POST":
                    return NO_METHOD
                (self.pending_mutations if parts[0] == "agents" else self.pending_providers).discard(name)
                return 200, {"id": name, "status": "recovered"}
            case ["llm", "models", "providers", name, "discovered" | "refresh"]:
                return 200, {"items": self._discover(name)}
            case ["mcp", "services", *_] | ["llm", "models", "managed", *_] if self.since(0, 8):
                return NO_PAGE
        if found := self._lookup(parts):
            return (200, found) if method == "GET" else NO_METHOD
        for length in (1, 2, 3):
            if kind := KINDS.get("/".join(parts[:length])):
                return self._resource(kind, method, parts[length:], query, body)
        return NO_PAGE

    def _lookup(self, parts):
        match parts:
            case ["health"]:
                return {"status": "ok"}
            case ["metrics"]:
                return {
                    key: {}
                    for key in ("llm", "mcp", "acp", "builtin", "pipeline", *["a2a"] * self.since(0, 6))
                }
            case ["llm", "provider_types"]:
                return {
                    "items": [
                        {"provider_type": name, "enabled": name not in self.types_off}
                        for name in self.provider_types()
                    ]
                }
            case ["credentials"]:
                keyed = [name for name, item in self.providers.items() if item.get("api_key")]
                made = {f"provider-config-api-key:{name}": {"provider_id": name} for name in keyed}
                items = (self.credentials | made).items()
                return {
                    "items": [
                        {"id": name, "attributes": {"api_key": LIST_SECRET}, **item} for name, item in items
                    ]
                }
            case ["manifest"] if self.since(0, 7):
                module = {"id": "online.agentguide.community.gateway", "version": self.version}
                edition = {"name": "community", **({"version": self.version} if self.since(0, 7, 1) else {})}
                return {"edition": edition, "modules": [module]}
            case ["agents", name, "mutation"] if self.since(0, 7, 3):
                return {"id": name, "pending_mutation": self._pending(name, self.pending_mutations)}
            case ["llm", "providers", name, "mutation"] if self.since(0, 7, 3):
                return {"id": name, "pending_mutation": self._pending(name, self.pending_providers)}
            case ["connectors"] if self.since(0, 8):
                return {"items": [{"id": name, "type": "mcp"} for name in self.mcp_services]}
        return None

    def _agent_list(self, method, body):
        if method == "GET":
            return 200, {"items": [self._agent_view(name) for name in sorted(self.agents)]}
        if method == "POST":
            return 201, self._agent_view(
                self._store_agent(parse(body, self._shape("Agent")), replace=False)["id"]
            )
        return NO_METHOD

    def _agent(self, method, name, body):
        if method in ("PUT", "DELETE") and name in self.pending_mutations:
            return 503, {"error": "agent mutation is pending recovery"}
        if not name and method in ("GET", "PUT", "DELETE"):
            return 400 if method == "PUT" else 500, {"error": "id is required"}
        if method == "DELETE":
            self._switch_to_listed_times("agent_route")
            if route := next((key for key, item in self.routes.items() if item["agent_id"] == name), None):
                problem = f'agent "{name}" is targeted by agent route "{route}"'
                return 409, {"error": f"agent is targeted by an agent route: {problem}"}
            self.agents.pop(name, None)
            self.activity.pop(name, None)
            return 200, {"id": name, "status": "deleted"}
        if method not in ("GET", "PUT"):
            return NO_METHOD
        agent = parse(body, self._shape("Agent")) if method == "PUT" else None
        if name not in self.agents:
            return 404, {"error": "agent not found"}
        if agent:
            self._store_agent({**agent, "id": name}, replace=True)
            self.activity.get(name, {}).pop("pending_permissions", None)
        return 200, self._agent_view(name)

    def _store_agent(self, agent, *, replace):
        name = agent["id"]
        need(self.since(0, 5) or agent["runtime"]["type"] == "http", "unsupported runtime.type")
        validate(agent, self.factories)
        exclusive = owned_routes(agent)
        if self.since(0, 7, 3):
            need("budget" not in agent["policy"], "policy.budget is not supported")
            for kind in ("llm_route", "mcp_route"):
                for route in agent["routes"].get(f"{kind}_ids", ()):
                    need(route in self.held(kind), f'route is not configured: "{route}"')
            exclusive = agent["routes"].get("mcp_route_ids", [])
        for other in self.agents.values():
            for route in set(exclusive).intersection(owned_routes(other)):
                need(other["id"] == name, f'route "{route}" is already bound by agent "{other["id"]}"')
        need(replace or name not in self.agents, "constraint failed: UNIQUE constraint failed: agents.id")
        self.agents[name] = self._stamped(agent, self.agents.get(name))
        return self.agents[name]

    def _agent_view(self, name):
        agent = self.agents[name]
        view = {**agent, "source": "config_store"}
        if name in self.pending_mutations:
            view["pending_mutation"] = self._pending(name, self.pending_mutations)
        if not self.runtime_views or not self.since(0, 5):
            return view
        kind = agent["runtime"]["type"]
        runs = self._is_ready(agent) if kind == "http" else not agent["disabled"]
        state = {"builtin": "unknown", "acp": "ready"}.get(kind, "ready" if runs else "not_executable")
        status = {"type": kind, "executable": runs, "healthy": runs}
        status |= {"state": "disabled" if agent["disabled"] else state}
        status |= {"active_runs": 0, "pending_permissions": 0, "session_count": 0}
        capabilities = {"executable": runs, "turn": {"streaming": runs}, "sessions": {"resume": runs}}
        return {**view, "runtime_status": status | self.activity.get(name, {}), "capabilities": capabilities}

    def _is_ready(self, agent):
        """Whether it is an http agent whose card the gateway has fetched."""
        has_card = "card_url" in agent["runtime"].get("http", ())
        return has_card and not agent["disabled"] and agent["id"] not in self.not_ready

    def _route_list(self, method, body):
        if method == "GET":
            self._switch_to_listed_times("agent_route")
            return self._shuffled(map(self._route_view, self.routes))
        if method == "POST":
            return 201, self._route_view(
                self._store_route(parse(body, self._shape("Route")), replace=False)["id"]
            )
        return NO_METHOD

    def _route(self, method, name, body):
        if method not in ("GET", "PUT", "DELETE"):
            return NO_METHOD
        if name not in self.routes:
            return 404, {"error": "agent route not found"}
        if method == "DELETE":
            if name in self.read_only:
                return 500, {"error": f'static route is read-only: "{name}"'}
            del self.routes[name]
            return 200, {"status": "deleted"}
        if method == "PUT":
            route = parse(body, self._shape("Route"))
            need(route["id"] in ("", name), "route id in body must match path")
            self._store_route({**route, "id": name}, replace=True)
        return 200, self._route_view(name)

    def _store_route(self, route, *, replace):
        name, target = route["id"], route["agent_id"]
        stamped = any(stamp in route for stamp in STAMPS)
        need(not stamped, "created_at and updated_at are managed by the server and must be omitted")
        need(name, "route id is required")
        check_route_id(name)
        need(route["protocol"] in ("agent", "a2a"), f'route "{name}" protocol must be "agent" or "a2a"')
        need(target, f'route "{name}" requires target_policy.agent_id')
        need(target in self.agents, f'route "{name}" targets unknown agent "{target}"')
        if route["protocol"] == "a2a":
            check_a2a_match(route)
            ready = self._is_ready(self.agents[target])
            need(ready, f'route "{name}" target agent "{target}" is not A2A proxy ready')
        need(name not in self.read_only, f'static route is read-only: "{name}"')
        self._check_among_routes(route, replace=replace, duplicate_status=400)
        self._store_with_two_times("agent_route", route)
        return self.routes[name]

    def _route_view(self, name):
        static = name in self.read_only
        route = self._before_listing("agent_route", name)
        return {**route, "source": "caddyfile" if static else "store", "read_only": static}
