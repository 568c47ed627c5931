"""What the gateway double does with requests to its routes: matching, models, keys, and built agents."""

from copy import deepcopy

from tests.support.gateway_objects import Refused, need
from tests.support.gateway_state import NO_PAGE, ROUTE_KINDS, State


class Serving(State):
    """Every provider and MCP server answers with its own id."""

    def serve(self, method, path, body, host=""):
        """The status and body for a request to the public listener. Virtual keys are not looked at."""
        with self.lock:
            kind, route = self._winner(method, path, host.rpartition(":")[0] or host)
            if route is None:
                return NO_PAGE
            try:
                need(not route["disabled"], "route is disabled", 403)
                need(not route["auth_policy"]["require_virtual_key"], "virtual key is required", 401)
                return 200, getattr(self, f"_serve_{kind}")(route, body)
            except Refused as refusal:
                error = {"message": str(refusal), "type": "api_error", "param": None, "code": None}
                return refusal.status, {"error": error if kind == "llm_route" else str(refusal)}

    def turn(self, name):
        """The provider, model and tools of a builtin agent's next turn, or `Refused`.

        The agent is built at its first turn, and kept until its own `updated_at` moves.
        """
        with self.lock:
            agent = self.agents[name]
            need(not agent["disabled"], "agent is disabled")
            builtin = agent["runtime"]["builtin"]
            if name not in self._built or self._built[name][0] != agent.get("updated_at"):
                self._built[name] = agent.get("updated_at"), *self._build(builtin)
            _, route, tools = self._built[name]
            try:
                return *self._choose(
                    route, builtin["model"].get("model", ""), bool(builtin.get("tools"))
                ), tools
            except Refused as refusal:
                raise Refused(f"model: {refusal}", 502) from None

    def _build(self, builtin):
        """Copies of the root node's LLM route and tools."""
        route, tools = self.llm_routes.get(builtin["model"]["llm_route_id"]), []
        need(route and not route["disabled"], "the LLM route is missing or disabled", 502)
        for selection in builtin.get("tools", ()):
            service = self.mcp_services.get(selection["mcp_service_id"])
            need(service and not service["disabled"], "the MCP service is missing or disabled", 502)
            named = selection.get("tools", [])
            offered = self.tools.get(service["id"], self.tools.get(service.get("url"), named))
            need(set(named) <= set(offered), "the MCP service lacks a tool", 502)
            tools += named or offered
        return deepcopy(route), tools

    def _choose(self, route, model, with_tools):
        """The provider and its model. Providers, managed models and credentials are read on each call."""
        policy = route["target_policy"]
        if "provider_target" in policy:
            name = policy["provider_target"]["provider_id"]
            need(self._is_on(name), f'provider is not configured: "{name}"', 502)
            model = model or self.providers[name].get("default_model", "")
        else:
            model = model or policy.get("default_model", "")
            target = next((each for each in policy["model_targets"] if each["name"] == model), None)
            need(target, f'model "{model}" is not allowed on route "{route["id"]}"', 403 if model else 400)
            eligible = [each for each in target["candidates"] if self._is_eligible(each, with_tools)]
            need(eligible, f'model target "{model}" has no eligible bindings', 502)
            chosen = max(eligible, key=lambda each: each.get("priority", 0))
            name, model = chosen["provider_id"], chosen["upstream_model"]
        stored = [each for each in self.credentials.values() if each["provider_id"] == name]
        lack = f'no managed credential available for provider "{name}" model "{model}"'
        has_key = self.providers[name].get("api_key") or any(not each.get("disabled") for each in stored)
        need(has_key, f"managed credential unavailable: {lack}", 502)
        return name, model

    def _is_on(self, provider):
        return provider in self.providers and not self.providers[provider]["disabled"]

    def _is_eligible(self, candidate, with_tools):
        model = self.managed_models.get((candidate["provider_id"], candidate["upstream_model"]))
        if not (model and model["enabled"] and self._is_on(candidate["provider_id"])):
            return False
        return not with_tools or model.get("capability_overrides", {"tools": True}).get("tools")

    def _winner(self, method, path, host):
        """The longest prefix wins, then a route with a host, then one with methods."""
        best = {}
        for kind in ROUTE_KINDS:
            for route in self.held(kind).values():
                match = route["match_policy"]
                prefix, wanted, methods = (
                    match.get("path_prefix", ""),
                    match.get("host", ""),
                    match.get("methods"),
                )
                takes_method = not methods or method in map(str.upper, methods)
                if path.startswith(prefix) and wanted.lower() in ("", host.lower()) and takes_method:
                    best[len(prefix), bool(wanted), bool(methods)] = kind, route
        return best[max(best)] if best else (None, None)

    def _serve_agent_route(self, route, body):
        provider, model, tools = self.turn(route["agent_id"])
        text = f"provider={provider} model={model}"
        return {"agent": route["agent_id"], "route": route["id"], "text": text, "tools": tools or None}

    def _serve_llm_route(self, route, body):
        provider, model = self._choose(route, body.get("model", ""), bool(body.get("tools")))
        message = {"role": "assistant", "content": f"provider={provider} model={model}"}
        return {"id": "", "object": "chat.completion", "created": 0, "model": model} | {
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
        }

    def _serve_mcp_route(self, route, body):
        content = [{"text": f"service={route['service_id']}", "type": "text"}]
        return {"id": body["id"], "jsonrpc": "2.0", "result": {"content": content, "is_error": False}}
