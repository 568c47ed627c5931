"""A gateway's listener for turns, serving the agents and routes that a `GatewayDouble` holds."""

import json
import queue
import uuid

from tests.support.gateway_objects import Refused
from tests.support.loopback import LoopbackDouble

_OPTIONS = [{"optionId": f"o-{kind}", "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]


class TurnsDouble(LoopbackDouble):
    """Besides a script's steps it knows `cut`, which drops the connection, and `raw`, bytes sent as they are.

    Each model call of a builtin agent costs 100 tokens in and 10 out.
    """

    KEY = "vk-0123456789-secret"

    def __init__(self, gateway):
        super().__init__()
        self.gateway = gateway
        self.pending = {}
        self.forgets = False
        """Whether an http agent's sessions expire between turns."""

    def serve(self, http):
        routes = [route for route in self.gateway.routes.values() if http.path.startswith(_prefix(route))]
        if not routes:
            return http.send_error(404)
        route = max(routes, key=lambda route: len(_prefix(route)))
        agent, body = self.gateway.agents[route["agent_id"]], http.body
        if route["auth_policy"]["require_virtual_key"] and not self._admits(http, route):
            error = "invalid virtual key" if http.headers["Authorization"] else "virtual key is required"
            return http.answer(401, {"error": error})
        if agent.get("disabled"):
            return http.answer(400, {"error": "agent is disabled"})
        if http.path == f"{_prefix(route)}/permission":
            self.pending.pop(body["request_id"]).put(body)
            return http.answer(200, {"status": "resolved"})
        acp, runtime = agent["runtime"].get("acp"), body.get("options", {}).get("runtime", {})
        if (
            http.path != f"{_prefix(route)}/turn"
            or route["protocol"] == "a2a"
            or set(body) - {"input", "session_id", "permission", "options"}
            or ("input" in body) == ("permission" in body)
            or (not runtime.get("thread_id") if acp else runtime)
        ):
            return http.answer(400, {"error": "invalid request"})
        try:
            if "builtin" in agent["runtime"]:
                self.gateway.turn(agent["id"])
        except Refused as refusal:
            return http.answer(refusal.status, {"error": str(refusal)})
        return self._stream(http, agent, body.get("session_id") or str(uuid.uuid4()))

    def _admits(self, http, route):
        """Whether the request has `KEY`, or the secret of one of the gateway's keys for this route."""
        keys = self.gateway.virtual_keys.values()
        made = [key["key"] for key in keys if route["id"] in (key.get("allowed_route_ids") or [route["id"]])]
        return http.headers["Authorization"] in [f"Bearer {secret}" for secret in (self.KEY, *made)]

    def _stream(self, http, agent, session_id):
        http.send_response(200)
        http.send_header("Content-Type", "text/event-stream")
        http.end_headers()
        if permission := http.body.get("permission"):
            events, decisions = self.pending.pop(permission["request_id"])
            decisions.update({item["action_id"]: item["outcome"] for item in permission["decisions"]})
        elif "http" in agent["runtime"]:
            events = self._remote(self.plays[http.body["input"]])
        else:
            play = self._acp if "acp" in agent["runtime"] else self._builtin
            events = self._run(play, agent["runtime"], self.plays[http.body["input"]])

        def send(name, fields):
            envelope = {"agent_id": agent["id"], "session_id": session_id, **fields}
            http.wfile.write(f"event: {name}\ndata: {json.dumps(envelope, ensure_ascii=False)}\n\n".encode())

        reset = "binding_expired" if self.forgets and "session_id" in http.body else ""
        send("session", {"data": {"reset_reason": reset}} if "http" in agent["runtime"] else {})
        for name, fields in events:
            if name == "raw":
                http.wfile.write(fields.encode())
            elif name == "suspend":
                self.pending[fields["request_id"]] = (events, fields["decisions"])
                return send("done", {"data": {"stop_reason": "permission_required"}})
            else:
                send(name, fields)
        return None

    def _run(self, play, runtime, steps):
        for number, step in enumerate(steps):
            if "wait" in step:
                self.hang()
            if "fail" in step:
                yield "error", {"data": {"message": step["fail"]}}
            if {"wait", "fail", "cut"} & set(step):
                return
            if "raw" in step:
                yield "raw", step["raw"]
                continue
            text = step.get("say", "")
            yield from (("delta", {"text": part}) for part in (text[:3], text[3:]) if part)
            yield from play(runtime[runtime["type"]], step, f"call-{number}")
        yield "done", {"data": {"stop_reason": "end_turn"}}

    def _remote(self, steps):
        """An http agent sends whole messages only. One that ends in a question waits for input."""
        for step in steps:
            if "fail" in step:
                yield "error", {"data": {"message": step["fail"]}}
                return
            yield "content", {"text": step["say"], "data": {"parts": [{"text": step["say"]}]}}
        yield "done", {"data": {"stop_reason": "input_required" if steps[-1]["say"][-1] == "?" else "stop"}}

    def _builtin(self, builtin, step, call_id):
        usage = "usage", {"data": {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}}
        if "say" in step:
            yield from [("content", {"text": step["say"]}), usage]
            return
        service, _, name = step.get("call", "/skill").partition("/")
        arguments = json.dumps({"skill": step["skill"]} if "skill" in step else step.get("arguments", {}))
        yield "tool_call", {"data": {"calls": [{"id": call_id, "name": name, "arguments": arguments}]}}
        yield usage
        if not _has(builtin, service, step.get("skill", name)):
            return
        permissions, output = builtin.get("permissions", {}), "ok"
        exempt = not service or step["call"] in permissions.get("auto_approve_tools", [])
        if permissions.get("mode") == "interactive" and not exempt:
            request_id, decisions = f"perm-{uuid.uuid4().hex}", {}
            calls = [{"call_id": call_id, "mcp_service_id": service, "name": name, "arguments": arguments}]
            yield "permission", {"request_id": request_id, "data": {"calls": calls}}
            yield "suspend", {"request_id": request_id, "decisions": decisions}
            output = "ok" if decisions.get(call_id) == "allow" else "the call was denied"
        yield "tool_call", {"data": {"name": name, "output": output}}

    def _acp(self, acp, step, call_id):
        if "say" in step:
            yield "usage", {"data": {"used": 5000, "size": 200000}}
            return
        call = {"toolCallId": call_id, "title": "Edit a file"}
        yield "tool_call", {"data": {**call, "kind": step.get("call", "edit"), "status": "pending"}}
        allowed = acp["permission_mode"] == "auto_approve"
        if acp["permission_mode"] == "interactive":
            request_id = f"perm-{uuid.uuid4().hex}"
            answers = self.pending[request_id] = queue.Queue()
            yield "permission", {"request_id": request_id, "data": {"toolCall": call, "options": _OPTIONS}}
            allowed = answers.get(timeout=60).get("option_id", "").startswith("o-allow")
        yield "tool_call", {"data": {"toolCallId": call_id, "status": "completed" if allowed else "failed"}}


def _prefix(route):
    return route["match_policy"].get("path_prefix", "")


def _has(builtin, service, name):
    if not service:
        skills = builtin.get("middlewares", {}).get("skill", {}).get("skills", [])
        return any(skill["name"] == name for skill in skills)
    selections = builtin.get("tools", [])
    return any(item["mcp_service_id"] == service and name in item.get("tools", [name]) for item in selections)
