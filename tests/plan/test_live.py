"""What a plan knows of the running gateway."""

import json
import math
import re

import pytest

from tests.support.builders import acp_agent, agent_route, builtin_agent
from tests.support.gateway_double import GatewayDouble
from tests.support.gateway_project import assert_settled, deploy, stage, write_project
from tests.support.gateway_resources import LIST_SECRET
from tests.support.locks import service, user
from tests.support.workspace import REPO

pytestmark = pytest.mark.usefixtures("quick_scrypt")

HTTP_AGENT = {"id": "far", "name": "Far", "runtime": {"type": "http", "http": {"endpoint": "https://a.test"}}}


def errors(ws, *arguments, env=None):
    return ws.run("plan", "--format", "json", *arguments, env=env, code=1).json["diagnostics"]


def test_an_apply_without_changes_sends_no_write(ws, gateway):
    cases = map(json.loads, (REPO / "tests/data/conformance.jsonl").read_bytes().splitlines())
    agents = []
    for number, case in enumerate(case for case in cases if case["accept"] and not case.get("lenient")):
        text = json.dumps({**case["input"], "id": f"a{number}"}).replace("${", "$${")
        for route in {route for routes in case["normalized"]["routes"].values() for route in routes}:
            text = text.replace(route, f"{route}{number:03}") if len(route) > 4 else text
        agents.append(json.loads(text))
    stage(ws, gateway, agents, factories=["linked-factory"], rules={"empty-tool-list": "warning"})
    gateway.factories.add("linked-factory")
    for agent in ws.run("compile", "--format", "json", code=0).json["agents"]:
        gateway.provide(agent)
    ws.run("apply", "--yes", code=0)
    assert len(gateway.writes) == len(agents) > 30
    gateway.log.clear()
    gateway.activity["a0"] = {"active_runs": 3, "last_activity_at": "2026-08-28T10:00:00Z"}
    ws.run("apply", "--yes", code=0)
    assert gateway.log and gateway.writes == []


def test_a_plan_makes_as_many_requests_for_a_thousand_agents_as_for_ten(ws, gateway):
    counts = []
    for size in (10, 1000):
        agents = [builtin_agent(f"a{n}", services=["tickets"]) for n in range(size)]
        gateway.agents = {agent["id"]: {**agent, "policy": {}, "disabled": False} for agent in agents}
        stage(ws, gateway, [{**agents[0], "name": "New"}, *agents[1:]])
        gateway.log.clear()
        assert ws.run("plan", "--adopt", "--format", "json", code=0).json["summary"]["unchanged"] == size - 1
        counts.append(len(gateway.log))
    assert counts == [9, 9] and gateway.writes == []


def test_every_kind_of_missing_reference_is_an_error_at_its_line(ws, gateway):
    write_project(ws, gateway.url, [])
    ws.write(
        "agents/all.yaml",
        """
        id: support
        name: Support
        runtime: {type: builtin, builtin: {model: {llm_route_id: chat}}}
        routes:
          llm_route_ids:
            - chat
            - chat
            - suport-chat
          mcp_route_ids: [tools]
        resources:
          provider_ids: [openai]
          mcp_service_ids: [tickets]
          virtual_key_ids: [team]
        """,
    )
    gateway.provide({"routes": {"llm_route_ids": ["chat", "support-chat", "tools"]}})
    found = errors(ws)
    assert [(item["line"], item["message"].removeprefix("the gateway has no ")) for item in found] == [
        (8, 'LLM route "suport-chat"'),
        (9, 'MCP route "tools"'),
        (11, 'provider "openai"'),
        (12, 'MCP service "tickets"'),
        (13, 'virtual key "team"'),
    ]
    assert found[0]["hint"].startswith('did you mean "support-chat"?')
    ws.run("apply", "--yes", code=1)
    assert gateway.writes == []


def test_a_missing_reference_in_a_template_is_one_error(ws, gateway):
    template = {"kind": "Template", "id": "base", "resources": {"provider_ids": ["gone"]}}
    write_project(
        ws, gateway.url, [template, *({**acp_agent(name), "extends": ["base"]} for name in "abcde")]
    )
    (error,) = errors(ws)
    assert error["message"] == 'the gateway has no provider "gone" (reaches "a", "b", "c" and 2 more)'


def test_a_reference_from_a_secret_is_checked_but_not_shown(ws, gateway):
    agent = {**acp_agent(), "resources": {"virtual_key_ids": ["${KEY_ID}"]}}
    write_project(ws, gateway.url, [agent], secrets=["KEY_ID"])
    gateway.provide({"resources": {"virtual_key_ids": ["hush-hush-1"]}})
    result = ws.run("plan", env={"KEY_ID": "hush-hush-2"}, code=1)
    assert "no virtual key with the id that ${KEY_ID} gives" in result.err and "hush" not in result.text
    ws.run("plan", env={"KEY_ID": "hush-hush-1"}, code=0)
    ws.run("plan", "--no-secrets", code=0)


def test_a_list_that_a_proxy_closes_is_said_to_be_unchecked(ws, gateway):
    write_project(ws, gateway.url, [{**acp_agent(), "resources": {"virtual_key_ids": ["team"]}}])
    gateway.fail(403, when=lambda request: request.path == "/admin/virtual_keys", times=math.inf)
    assert "GET /admin/virtual_keys gave 403" in ws.run("plan", code=0).out


def test_an_agent_route_cannot_take_the_id_of_an_llm_route(ws, gateway):
    stage(ws, gateway, [builtin_agent(route="chat"), agent_route(id="chat")])
    assert [item["rule"] for item in errors(ws)] == ["route-id-taken"]


def test_the_tools_of_written_agents_are_checked_against_the_live_lists(ws, gateway):
    tools = [{"mcp_service_id": "tickets", "tools": ["get_ticket", "close_tiket"]}]
    child = {
        "name": "child",
        "description": "Helps.",
        "tools": [{"mcp_service_id": "down", "tools": ["x", "y"]}],
    }
    agents = [
        builtin_agent(
            "a",
            services=["tickets", "down"],
            tools=tools,
            permissions={"mode": "interactive"},
            topology={"kind": "deep", "sub_agents": [child]},
        ),
        builtin_agent(
            "b",
            services=["tickets"],
            tools=[{"mcp_service_id": "tickets"}],
            permissions={"mode": "interactive", "auto_approve_tools": ["tickets/refund"]},
        ),
    ]
    stage(ws, gateway, agents)
    gateway.tools["tickets"] = ["get_ticket", "close_ticket"]
    shown = ws.run("apply", "--yes", code=1).text
    assert shown.count("error[unknown-tool]") == 2 and gateway.writes == []
    assert 'did you mean "close_ticket"?' in shown and 'no tool "refund"' in shown
    assert len([request for request in gateway.log if request.path.endswith("/tools")]) == 2
    assert "tool" not in ws.run("plan", "--store", "local.db", code=0).err
    gateway.tools["tickets"] += ["close_tiket", "refund"]
    shown = ws.run("apply", "--yes", code=0).text
    assert shown.count("warning[tools-not-checked]") == 1 and LIST_SECRET not in shown
    gateway.log.clear()
    assert_settled(ws)
    assert not [request for request in gateway.log if request.path.endswith("/tools")]


def test_a_service_is_not_asked_for_the_tools_of_its_next_server_and_no_rollback_is_stopped(ws, gateway):
    gateway.provide(user(files=["old"]))
    gateway.tools["files"] = ["old"]
    write_project(ws, gateway.url, [service(), user(files=["old"])], manage=["mcp_service/*"])
    ws.run("apply", "--yes", code=0)
    write_project(ws, gateway.url, [service(description="Files."), user(files=["new"])])
    assert [item["rule"] for item in errors(ws)] == ["unknown-tool"]
    write_project(ws, gateway.url, [service(args=["--v2"]), user(files=["new"])])
    ws.run("apply", "--yes", code=0)
    gateway.tools["files"] = ["new"]
    assert "warning[unknown-tool]" in ws.run("rollback", "--yes", "--target", "agent/a", code=0).text


BUSY = {"active_runs": 2, "pending_permissions": 1}
ASKS = acp_agent("x", permission_mode="interactive")


@pytest.mark.parametrize(
    ("before", "after", "activity", "expected"),
    [
        (builtin_agent("x"), {**builtin_agent("x"), "name": "New"}, {}, []),
        (
            builtin_agent("x"),
            {**builtin_agent("x"), "disabled": True},
            BUSY,
            ["drops 1 pending approval", "2 running turns will finish on the old definition"],
        ),
        (builtin_agent("x"), acp_agent("x"), BUSY, ["drops 1 pending approval", "cancels 2 running turns"]),
        (builtin_agent("x"), None, {"active_runs": 1}, ["cancels 1 running turn"]),
        (ASKS, {**ASKS, "name": "New"}, BUSY, ["drops 1 pending approval"]),
        (ASKS, acp_agent("x"), {}, ["restarts its processes"]),
        (ASKS, acp_agent("x"), {"active_runs": 1}, ["restarts its processes, after 1 running turn"]),
        (
            ASKS,
            {**ASKS, "disabled": True},
            {"active_runs": 1},
            ["cancels 1 running turn", "stops its processes"],
        ),
        (
            ASKS,
            None,
            None,
            ["drops any pending approvals", "cancels any running turns", "stops its processes"],
        ),
        ({**ASKS, "disabled": True}, acp_agent("x"), None, []),
    ],
)
def test_the_plan_says_what_a_write_interrupts(ws, gateway, before, after, activity, expected):
    deploy(ws, gateway, [before, HTTP_AGENT])
    gateway.runtime_views = activity is not None
    gateway.activity["x"] = activity
    stage(ws, gateway, [HTTP_AGENT, *filter(None, [after])])
    (change,) = ws.run("plan", "--format", "json", code=0).json["changes"]
    assert change["effects"] == expected
    shown = ws.run("plan", code=0).out
    assert all(effect in shown for effect in expected)


def test_traffic_does_not_spoil_a_saved_plan(ws, gateway):
    deploy(ws, gateway, [ASKS])
    stage(ws, gateway, [acp_agent("x")])
    ws.run("plan", "--out", "saved.plan", code=0)
    gateway.activity["x"] = dict(BUSY)
    ws.run("apply", "--plan", "saved.plan", code=0)
    assert_settled(ws)


def test_a_read_only_route_is_refused_at_plan_time(ws, gateway):
    deploy(ws, gateway, [acp_agent("a"), acp_agent("b")])
    gateway.put_route(agent_route("a", id="static"), read_only=True)
    stage(ws, gateway, [acp_agent("a"), acp_agent("b"), agent_route("a", id="static")])
    assert_settled(ws)
    stage(ws, gateway, [acp_agent("a"), acp_agent("b"), agent_route("b", id="static")])
    assert "it is read-only" in errors(ws)[0]["message"]
    stage(ws, gateway, [acp_agent("b")])
    assert "static" in errors(ws)[0]["message"]
    assert gateway.writes == []


STRANGE = {
    "a new field": lambda agent: agent.update(labels={"token": "unknown-value"}),
    "a nested one": lambda agent: agent["runtime"]["builtin"].update(
        tools=[{"connector_id": "unknown-value", "tools": ["a"]}]
    ),
    "a new runtime": lambda agent: agent.update(
        runtime={"type": "wasm", "wasm": {"module": "unknown-value"}}
    ),
    "another type": lambda agent: agent.update(
        routes={"llm_route_ids": [{"id": "unknown-value"}]}, policy=[1]
    ),
    "no runtime": lambda agent: agent.update(runtime="unknown-value"),
}


@pytest.mark.parametrize("change", STRANGE.values(), ids=STRANGE)
def test_an_object_with_unknown_fields_is_never_written_and_breaks_nothing_else(ws, gateway, change):
    deploy(ws, gateway, [builtin_agent("odd"), builtin_agent("plain")])
    change(gateway.agents["odd"])
    gateway.runtime_views = False
    odd = gateway.contents()["agent", "odd"]
    for number, documents in enumerate(([{**builtin_agent("odd"), "name": "New"}], [])):
        stage(ws, gateway, [*documents, builtin_agent("plain", system_prompt=f"Version {number}.")])
        result = ws.run("apply", "--yes", code=1)
        assert "fields that this agentcfg does not know" in result.text and "unknown-value" not in result.text
        assert gateway.agents["plain"]["runtime"]["builtin"]["system_prompt"] == f"Version {number}."
        assert gateway.contents()["agent", "odd"] == odd
    assert "odd" in ws.run("get", code=0).out


def test_a_field_that_only_the_gateway_has_is_no_change(ws, gateway):
    deploy(ws, gateway, [builtin_agent("a"), agent_route("a", id="door")])
    gateway.agents["a"]["labels"] = {"team": "x"}
    gateway.routes["door"]["protocol"] = "a2a"
    assert_settled(ws)
    shown = ws.run("plan", code=0).out
    assert 'does not know: agent "a"' in shown and 'later `gateway.version`: agent route "door"' in shown
    stage(ws, gateway, [builtin_agent("a"), agent_route("a", id="door", description="New.")])
    assert ": protocol" in ws.run("apply", "--yes", code=1).text
    assert gateway.writes == []


def test_null_is_not_an_unknown_field(ws, gateway):
    deploy(ws, gateway, [acp_agent()])
    gateway.agents["coder"].update(description=None, resources={"provider_ids": None})
    deploy(ws, gateway, [acp_agent(cwd="/new")])
    assert gateway.agents["coder"]["runtime"]["acp"]["cwd"] == "/new"


def test_a_gateway_that_is_too_old(ws):
    with GatewayDouble("0.4.2") as gateway:
        gateway.agents["old"] = {
            "id": "old",
            "name": "Old",
            "runtime": {"type": "acp", "acp": {"service_id": "s"}},
        }
        stage(ws, gateway, [builtin_agent(), acp_agent(), agent_route(), HTTP_AGENT])
        found = errors(ws)
        assert [item["rule"] for item in found] == ["gateway-version"] * 3
        assert all("the gateway is v0.4" in item["message"] and "migrate" in item["hint"] for item in found)
        assert "The gateway is v0.4" in deploy(ws, gateway, [HTTP_AGENT]).text
        assert sorted(gateway.agents) == ["far", "old"]


@pytest.mark.parametrize(
    ("version", "refused"),
    [("0.5.1", []), ("0.7.0", ["far"]), ("0.7.3", ["far", "budget"]), ("0.8.0", ["far", "budget", "mcp"])],
)
def test_later_gateways(ws, version, refused):
    agents = [
        HTTP_AGENT,
        {**acp_agent("budget"), "policy": {"budget": {}}},
        builtin_agent("mcp", services=["s"]),
    ]
    with GatewayDouble(version) as gateway:
        stage(ws, gateway, agents)
        if refused:
            assert [item["rule"] for item in errors(ws)] == ["gateway-version"] * len(refused)
        shown = deploy(
            ws, gateway, [acp_agent(), *(agent for agent in agents if agent["id"] not in refused)]
        ).text
        assert (f"The gateway is v{version}" in shown) == bool(refused)


def test_a_reference_that_dangles_already_holds_up_only_a_change_of_its_agent(ws, gateway):
    broken, other = builtin_agent("a"), builtin_agent("b", system_prompt="New.")
    deploy(ws, gateway, [broken, builtin_agent("b")])
    del gateway.llm_routes["llm-a"]
    write_project(ws, gateway.url, [broken, other])
    assert "warning[missing-reference]" in ws.run("apply", "--yes", code=0).err
    ws.run("import", ws.root.parent / "copy", code=0)
    ws.run("plan", "--project", ws.root.parent / "copy", "--detailed-exitcode", "--no-secrets", code=0)

    write_project(ws, gateway.url, [{**broken, "name": "Renamed"}, other])
    assert [error["rule"] for error in errors(ws)] == ["missing-reference"]
    write_project(ws, gateway.url, [{**broken, "disabled": True}, other])
    ws.run("apply", "--yes", code=0)
    write_project(ws, gateway.url, [broken, other])
    assert [error["rule"] for error in errors(ws)] == ["missing-reference"]


@pytest.mark.parametrize("size", [2, 20])
def test_a_create_takes_one_request_and_an_update_or_a_delete_two(ws, gateway, size):
    def requests(documents):
        stage(ws, gateway, [*documents, acp_agent("bystander")])
        gateway.log.clear()
        ws.run("apply", "--yes", "--allow-mass-delete", code=0)
        lists = [r for r in gateway.log if not r.is_write and not re.search(r"a\d+$", r.path)]
        assert len(lists) <= 29  # three reads of everything, and the two lists that confirm
        return len(gateway.log) - len(lists)

    deploy(ws, gateway, [acp_agent("bystander")])
    objects = [build(f"a{n}") for n in range(size // 2) for build in (acp_agent, agent_route)]
    assert requests(objects) == size
    assert requests([{**item, "description": "New."} for item in objects]) == 2 * size
    assert requests([]) == 2 * size
