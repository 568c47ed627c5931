"""The double, and agentcfg's own model, held to what the gateway's real code answered."""

import json

import httpx2
import pytest

from agentcfg.model.route import AgentRoute
from tests.support.builders import acp_agent, agent_route
from tests.support.gateway_admin import Admin
from tests.support.gateway_objects import TIMESTAMP, ZERO_TIME
from tests.support.gateway_project import deploy, stage
from tests.support.gateway_state import STAMPS
from tests.support.workspace import REPO

SCENARIOS = {
    f"{path.stem}/{scenario['name']}": scenario
    for path in sorted((REPO / "tests/data/recorded").glob("*.jsonl"))
    for scenario in map(json.loads, path.read_bytes().splitlines())
    if "steps" in scenario
}
UPSTREAM = "http://127.0.0.1:18931"
"""Where the recordings had a stand-in provider and MCP server. Nothing is sent there."""


def comparable(value, times):
    """Without error wording and the order of unsorted lists. Each distinct time or secret gets a number."""
    if not isinstance(value, dict):
        return value
    if "error" in value:
        return {**value, "error": "..."}
    if "items" in value:
        items = value["items"]
        if all(item.get("source") in ("store", "caddyfile") for item in items):
            items = sorted(items, key=lambda item: item["id"])
        return {**value, "items": [comparable(item, times) for item in items]}
    stamps = [name for name in (*STAMPS, "fetched_at") if TIMESTAMP.fullmatch(value.get(name, ""))]
    ranks = {
        name: "discovery" if name == "fetched_at" else times.setdefault(value[name], len(times))
        for name in stamps
        if value[name] != ZERO_TIME
    }
    return value | ranks | ({"key": times.setdefault(value["key"], len(times))} if "key" in value else {})


def recorded_gateway(static_config):
    double = Admin(runtime_views=False)
    double.upstreams[f"{UPSTREAM}/v1"] = ["m1", "org/m2"]
    double.upstreams["http://127.0.0.1:28931/p/p/v1"] = ["m1"]
    double.tools = {f"{UPSTREAM}/mcp": ["search"], f"{UPSTREAM}/paged": ["search"], f"{UPSTREAM}/empty": []}
    for provider in static_config.get("providers", ()):
        double.put(provider | {"kind": "Provider"}, read_only=True)
    for route in static_config.get("llmRoutes", ()):
        double.put(route | {"kind": "LLMRoute"}, read_only=True)
        if "kind" not in route:
            del double.llm_routes[route["id"]]  # in no list, yet its id stays taken
    return double


def test_no_recording_is_missing():
    assert len(SCENARIOS) == 322


@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
def test_the_double_answers_as_recorded(scenario):
    double, our_times, recorded_times = recorded_gateway(scenario.get("static_config", {})), {}, {}
    build = scenario.get("build", "")
    if "v0.7.3" in build:
        double.version = "0.7.3"
    elif build:  # v0.5 renamed that credential type
        scenario = json.loads(json.dumps(scenario).replace("cliauth_token", "oauth_token"))
    if only := build.partition("--provider-type ")[2]:
        types = [item["provider_type"] for item in scenario["steps"][0]["response"]["items"]]
        double.provider_types, double.types_off = lambda: types, set(types) - {only}  # that build has fewer
    for step in scenario["steps"]:
        body = step.get("body", "")
        if step.get("listener") == "data":
            host = step.get("headers", {}).get("Host", "")
            assert double.serve(step["method"], step["path"], body, host) == (
                step["status"],
                step["response"],
            )
            continue
        content = body if isinstance(body, str) else json.dumps(body)
        status, answer = double.answer(step["method"], step["path"], content.encode())
        assert status == step["status"], step
        assert comparable(answer, our_times) == comparable(step["response"], recorded_times), step


def test_agentcfg_generates_the_recorded_route_ids():
    steps = SCENARIOS["agent-routes/generated-ids"]["steps"]
    created = [step for step in steps if step["status"] == 201 and "agent_id" in step["body"]]
    generated = [AgentRoute.model_validate(step["body"]).id for step in created]
    assert generated and generated == [step["response"]["id"] for step in created]


@pytest.mark.parametrize(
    "trigger", ["GET /agents/routes", "GET /llm/routes", "GET /mcp/routes", "DELETE /agents/other"]
)
def test_a_route_of_the_double_changes_its_time_without_a_write(gateway, trigger):
    gateway.put_agent(acp_agent("a"))
    with httpx2.Client(base_url=f"{gateway.url}/admin") as http:
        written = http.post("/agents/routes", json=agent_route("a", id="door")).json()
        assert http.get("/agents/routes/door").json() == written
        http.request(*trigger.split())
        later = http.get("/agents/routes/door").json()
        assert later["updated_at"] != written["updated_at"]
        assert http.get("/agents/routes").json()["items"] == [later]


@pytest.mark.parametrize("name", ["routes", "routes/x", "routes/", " routes/x/y", "/"])
def test_an_id_without_a_path_is_refused(ws, gateway, name):
    stage(ws, gateway, [acp_agent(name)])
    assert [item["rule"] for item in ws.findings() if item["severity"] == "error"] == ["reserved-id"]
    ws.run("apply", "--yes", code=1)
    assert gateway.writes == []


@pytest.mark.parametrize("name", ["routes/x", "/"])
def test_a_live_agent_without_a_path_is_not_imported(ws, gateway, name):
    gateway.put_agent(acp_agent(name))
    assert "can't address" in ws.run("import", "copy", "--store", gateway.url).text


@pytest.mark.parametrize("name", ["x/y", "x/routes", "routes-x", "Routes", ".."])
def test_any_other_id_can_be_created_changed_and_deleted(ws, gateway, name):
    deploy(ws, gateway, [acp_agent(name), acp_agent()])
    deploy(ws, gateway, [acp_agent(name, cwd="/new"), acp_agent()])
    assert gateway.agents[name]["runtime"]["acp"]["cwd"] == "/new"
    deploy(ws, gateway, [acp_agent()])
    assert list(gateway.agents) == ["coder"]
