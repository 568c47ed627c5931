"""The double is only worth testing against if it is right, and independent."""

import json
import re

import httpx2
import pytest

from tests.support.builders import acp_agent, agent_route, builtin_agent
from tests.support.gateway_admin import Admin
from tests.support.gateway_agent_rules import validate
from tests.support.gateway_objects import Refused, decode
from tests.support.gateway_whole import managed_model, provider, six_kinds
from tests.support.workspace import REPO

MODULES = ["double", "admin", "resources", "state", "objects", "rules", "agent_rules", "serving"]
VERSION_CASES = list(map(json.loads, (REPO / "tests/data/version-cases.jsonl").read_bytes().splitlines()))
CARD = {"card_url": "https://review.example.com/card.json", "protocol": "a2a"}


def _to(target):
    return {"protocol": "openai", "target_policy": target}


@pytest.fixture
def http(gateway):
    with httpx2.Client(base_url=f"{gateway.url}/admin") as client:
        yield client


def test_it_gives_the_gateways_verdict_and_normal_form_for_every_conformance_case():
    cases = [json.loads(line) for line in (REPO / "tests/data/conformance.jsonl").read_bytes().splitlines()]
    assert len(cases) == 200
    for case in cases:
        try:
            agent = decode(case["input"], "Agent")
            validate(agent, ["linked-factory"])
        except Refused:
            assert not case["accept"], case["name"]
        else:
            assert case["accept"], case["name"]
            assert {k: v for k, v in agent.items() if not k.endswith("_at")} == case["normalized"], case[
                "name"
            ]


@pytest.mark.parametrize("case", VERSION_CASES, ids=lambda case: case["name"])
def test_each_dialect_gives_the_verdict_and_normal_form_of_its_cases(case):
    double, given, sent = Admin(case["version"].removeprefix("v")), case.get("given", {}), case["input"]
    double.not_ready = set(given.get("not_ready", ()))
    if not given:
        double.provide(sent)
    for section in ("llm_routes", "mcp_routes"):
        getattr(double, section).update({route["id"]: route for route in given.get(section, ())})
    if case["kind"] == "agent_route":
        runtime = {"type": "http", "http": {"endpoint": "https://review.example.com", **CARD}}
        double.put_agent({"id": sent["agent_id"].strip(), "name": "Target", "runtime": runtime})
    for agent in given.get("agents", ()):
        double.put_agent(agent)
    for route in given.get("agent_routes", ()):
        double.put_route(route)
    path = "/admin/agents" if case["kind"] == "agent" else "/admin/agents/routes"
    status, view = double.answer("POST", path, json.dumps(sent).encode())
    assert (status == 201) == case["accept"], view
    if case["accept"]:
        assert double.contents()[case["kind"], view["id"]] == case["normalized"]


@pytest.mark.parametrize("module", MODULES)
def test_it_imports_nothing_from_agentcfg(module):
    text = (REPO / f"tests/support/gateway_{module}.py").read_text()
    ours = re.findall(r"^\s*(?:from|import) ((?:agentcfg|tests)\S*)", text, re.MULTILINE)
    assert set(ours) <= {"tests.support", *(f"tests.support.gateway_{name}" for name in MODULES)}


def test_it_has_the_quirks_of_agents(http):
    created = http.post("/agents", json={**builtin_agent("a"), "typo": 1})
    assert created.status_code == 201 and "typo" not in created.json()
    assert http.post("/agents", json=builtin_agent("a")).status_code == 400
    assert "already bound" in http.post("/agents", json=builtin_agent("b", route="llm-a")).json()["error"]
    assert http.put("/agents/b", json=builtin_agent("b")).status_code == 404
    assert http.put("/agents/a", json=builtin_agent("a")).json()["updated_at"] != created.json()["updated_at"]
    assert http.delete("/agents/never-there").status_code == 200
    assert http.patch("/agents/a").status_code == 405
    assert http.get("/nothing").text == "404 page not found\n"


def test_it_has_the_quirks_of_agent_routes(gateway, http):
    gateway.put_agent(acp_agent("a"))
    gateway.llm_routes["chat"] = {"id": "chat"}
    view = http.post("/agents/routes", json=agent_route("a", prefix="/Agents/My_Bot/")).json()
    assert view["id"] == "agent:a:agents-my-bot"
    assert http.put(f"/agents/routes/{view['id']}", json=view).status_code == 400
    assert "must match" in http.put(f"/agents/routes/{view['id']}", json=agent_route("a")).json()["error"]
    assert http.post("/agents/routes", json=agent_route("a", id="chat")).status_code == 400
    assert http.post("/agents/routes", json=agent_route("nobody")).status_code == 400
    assert http.delete("/agents/a").status_code == 409
    gateway.read_only.add(view["id"])
    assert http.delete(f"/agents/routes/{view['id']}").status_code == 500
    assert len({request.connection for request in gateway.log}) == 1


@pytest.mark.parametrize(
    ("method", "path", "body", "earlier", "later"),
    [
        ("DELETE", "llm/routes/chat", None, 200, 409),
        ("DELETE", "mcp/routes/tools", None, 200, 409),
        ("POST", "llm/models/managed", managed_model("nobody"), 201, 400),
        ("PUT", "llm/routes/chat", _to({"provider_target": {"provider_id": "nobody"}}), 200, 400),
        ("PUT", "llm/routes/chat", _to({"provider_target": {"provider_id": "main"}}), 200, 200),
        (
            "PUT",
            "llm/routes/chat",
            _to({"provider_target": {"provider_id": "main"}, "Provider_ID": None}),
            200,
            400,
        ),
        ("POST", "mcp/routes", {"service_id": "tools", "match_policy": {"path_prefix": "/chat"}}, 201, 409),
        ("POST", "mcp/routes", {"id": "chat", "service_id": "tools"}, 500, 409),
        ("DELETE", "llm/providers/main", None, 409, 409),
        ("DELETE", "llm/providers/spare", None, 200, 409),
        ("PUT", "llm/providers/spare", {"provider_type": "grok"}, 200, 409),
        ("DELETE", "mcp/services/tools", None, 200, 200),
    ],
)
def test_it_has_the_guards_that_came_with_the_last_dialect(method, path, body, earlier, later):
    for version, status in (("0.7.2", earlier), ("0.7.3", later)):
        double = Admin(version)
        agent = acp_agent() | {"routes": {"llm_route_ids": ["chat"], "mcp_route_ids": ["tools"]}}
        for document in (*six_kinds(), provider("spare"), agent):
            double.put(document)
        double.credentials["c1"] = {"provider_id": "spare", "provider_type": "openai"}
        assert double.answer(method, f"/admin/{path}", json.dumps(body).encode())[0] == status, version
