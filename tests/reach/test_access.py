"""`access`, and through it the model of reach."""

import pytest

import agentcfg
from agentcfg.model.kinds import Key
from agentcfg.reach.fleet import Reach
from agentcfg.reach.routing import CallerRequest
from agentcfg.schema.check import schema_findings
from tests.support.builders import acp_agent, agent_route, builtin_agent

ROUTE = agent_route(id="in")
OPEN = agent_route(id="open", prefix="/open", auth_policy={"require_virtual_key": False})
SERVICE = {"kind": "MCPService", "id": "tickets", "name": "T", "transport": "stdio", "command": "t"}
MCP_ROUTE = {"kind": "MCPRoute", "id": "mcp", "service_id": "tickets", "match_policy": {"path_prefix": "/m"}}


def support(*exempt, tools=("get", "close_ticket"), **more):
    permissions = {"mode": "interactive", "auto_approve_tools": [f"tickets/{name}" for name in exempt]}
    selection = {"mcp_service_id": "tickets", "tools": list(tools) or None}
    return builtin_agent(services=["tickets"], tools=[selection], permissions=permissions, **more)


def key(name, **fields):
    return {"kind": "VirtualKey", "id": name, **fields}


def rows(site, *words):
    output = site.ws.run("access", *words, "--format", "json", code=0).json
    assert not list(schema_findings("access-output", output))
    return output["access"]


def test_only_working_keys_are_callers(site):
    site.define(support("get"), ROUTE)
    assert rows(site, "--unasked")[0]["callers"] == [{"route": "in", "key": "*"}]
    dead = key("off", disabled=True), key("old", expires_at="2001-01-01T00:00:00Z")
    site.define(support("get"), ROUTE, key("all"), key("other", allowed_route_ids=["x"]), *dead)
    assert rows(site, "--unasked")[0]["callers"] == [{"route": "in", "key": "all"}]
    assert rows(site, "--caller", "old") == rows(site, "--caller", "anyone") == []
    found = agentcfg.project_access(project=site.ws.root, caller="all")
    assert [(row.tool, row.asks) for row in found] == [("tickets/get", False), ("tickets/close_ticket", True)]


def test_sources_without_a_key_do_not_say_that_nobody_can_call(site):
    site.define(support("get"), ROUTE)
    assert rows(site, "--unasked")[0]["callers"] == [{"route": "in", "key": "*"}]


def test_a_whole_service_fits_any_filter_on_it_until_it_is_disabled(site):
    site.define(support(tools=()), SERVICE, MCP_ROUTE)
    found = [(row["agent"], row["tool"], row["asks"]) for row in rows(site, "--tool", "tickets/purge")]
    assert found == [("support", "tickets/*", True), (None, "tickets/*", False)]
    site.define(support(tools=()), SERVICE | {"disabled": True}, MCP_ROUTE)
    assert rows(site, "--tool", "tickets/purge") == []


@pytest.mark.parametrize(
    "words",
    ["--tool tikets/get", "--tool tickets/close_tiket", "--tool get", "--agent suport", "--caller anyon"],
)
def test_a_misspelt_filter_is_an_error(site, words):
    site.define(support(), ROUTE)
    assert "did you mean" in site.refusal("access", *words.split())["hint"]


def test_since_is_the_apply_that_freed_the_tool(any_site):
    steps = [support("close_ticket"), support(), support("close_ticket"), support("close_ticket", "get")]
    for number, agent in enumerate(steps, 1):
        any_site.define(agent, ROUTE)
        any_site.apply("--as", f"dev{number}")
    words = "--tool", "tickets/close*", "--unasked", "--from", "store"
    [row] = rows(any_site, *words)
    assert (row["since"]["number"], row["since"]["actor"]) == (3, "dev3")
    assert "dev3" in any_site.ws.run("access", *words, code=0).out


def test_a_caller_without_a_key_approves_its_own_calls(site):
    site.deploy(support(), ROUTE)
    assert rows(site, "--unasked") == []
    site.deploy(support(), ROUTE, OPEN)
    found = rows(site, "--tool", "tickets/get", "--from", "store")
    assert [(row["asks"], row["callers"], row["since"]["number"]) for row in found] == [
        (False, [{"route": "open", "key": None}], 2),
        (True, [{"route": "in", "key": "*"}], 1),
    ]
    site.define(support(), ROUTE, OPEN | {"disabled": True})
    assert rows(site, "--unasked") == []


@pytest.mark.parametrize(
    ("agent", "with_key", "without"),
    [
        (acp_agent("support", permission_mode="auto_approve"), False, False),
        (acp_agent("support", permission_mode="interactive"), True, False),
        (acp_agent("support"), True, True),
        (
            acp_agent("support") | {"runtime": {"type": "http", "http": {"endpoint": "https://a.example"}}},
            False,
            False,
        ),
    ],
)
def test_an_agent_that_names_no_tools_has_a_row(site, agent, with_key, without):
    site.deploy(agent, ROUTE)
    [row] = rows(site, "--from", "store", "--tool", "*")
    assert (row["tool"], row["node"], row["asks"], row["since"]["number"]) == ("*", None, with_key, 1)
    site.define(agent, OPEN)
    assert [row["asks"] for row in rows(site, "--caller", "anyone")] == [without]
    site.define(agent | {"disabled": True}, OPEN)
    assert rows(site) == []


def test_a_tool_filter_keeps_a_coding_agent_that_lists_the_service(site):
    site.define(acp_agent("other"), acp_agent() | {"resources": {"mcp_service_ids": ["tickets"]}})
    assert [row["agent"] for row in rows(site, "--tool", "tickets/*")] == ["coder"]
    assert '"other"' in site.ws.run("access", "--tool", "tickets/*", code=0).err


@pytest.mark.parametrize("agent", [support(), acp_agent("support", permission_mode="interactive")])
def test_a_policy_takes_a_question_to_anyone_as_unasked(site, agent):
    policy = {"kind": "Policy", "id": "asks", "message": "Ask first.", "forbid": {"unasked": True}}
    site.deploy(agent, ROUTE, policy)
    site.define(agent, ROUTE, OPEN, policy)
    [hint] = {item["hint"][:42] for item in site.ws.findings() if item["rule"] == "asks"}
    assert hint == 'anyone can call it through "open", and app'


def test_a_hotfix_has_no_since(site):
    site.deploy(support())
    site.hotfix("support", runtime=support("get")["runtime"])
    found = {row["tool"]: row["since"] for row in rows(site, "--from", "store")}
    assert found["tickets/get"] is None
    assert found["tickets/close_ticket"]["number"] == 1


def test_a_secret_name_is_masked(site):
    site.configure(secrets=["KEY"])
    site.deploy(support(tools=["${KEY}"]), env={"KEY": "planted"})
    for origin in ("sources", "store"):
        assert [row["tool"] for row in rows(site, "--from", origin)] == ["tickets/(sensitive)"]


def test_the_longest_prefix_wins_then_a_host_then_methods():
    matches = {
        "all": {},
        "long": {"path_prefix": "/a"},
        "tie": {"path_prefix": "/a"},
        "post": {"path_prefix": "/a", "methods": ["post"]},
        "host": {"path_prefix": "/a", "host": "H"},
    }
    routes = {Key("mcp_route", name): {"id": name, "match_policy": match} for name, match in matches.items()}
    routing = Reach(routes).routing
    requests = [
        CallerRequest("/b"),
        CallerRequest("/ab"),
        CallerRequest("/a", "", "POST"),
        CallerRequest("/a", "h", "POST"),
    ]
    winners = [[route.key.id for route in routing.winners(request)] for request in requests]
    assert winners == [["all"], ["long", "tie"], ["post"], ["host"]]
    del routes[Key("mcp_route", "host")]
    moves = routing.moves_to(Reach(routes).routing)
    assert [move.request for move in moves] == [CallerRequest("/a", "h"), CallerRequest("/a", "h", "POST")]


def test_a_table_counts_the_callers_that_it_does_not_name(site):
    keys = key("a"), key("b", allowed_route_ids=["in", "in"]), key("c"), key("d"), key("e")
    site.define(support("get", tools=["get"]), ROUTE, *keys)
    assert [caller["key"] for caller in rows(site)[0]["callers"]] == list("abcde")
    assert "key a via in, key b via in, key c via in and 2 more\n" in site.ws.run("access", code=0).out
    assert site.ws.run("access", "--caller", "e", code=0).out.endswith("  key e via in\n")


def test_routes_share_the_keys_that_may_use_them_all(site):
    site.define(
        support("get", tools=["get"]), ROUTE, agent_route(id="too", prefix="/too"), key("a"), key("b")
    )
    [row] = agentcfg.project_access(project=site.ws.root)
    assert row.callers == (("in", "a"), ("in", "b"), ("too", "a"), ("too", "b"))
    assert row.entrances[0].unrestricted is row.entrances[1].unrestricted
