"""In a project, an agent's lists of LLM routes and MCP services are derived from its nodes."""

import pytest

from tests.support.builders import builtin_agent

ASKS = {"mode": "interactive"}


def agent(agent_id="support", **builtin):
    written = builtin_agent(agent_id, permissions=ASKS, **builtin)
    return {key: value for key, value in written.items() if key not in ("routes", "resources")}


def uses(service):
    return [{"mcp_service_id": service, "tools": ["read"]}]


def lists(ws):
    [compiled] = ws.run("compile", "--format", "json", code=0).json["agents"]
    return compiled["routes"], compiled["resources"]


def rules(ws, *arguments):
    return [finding["rule"] for finding in ws.findings(*arguments)]


@pytest.fixture
def project(ws):
    ws.write("agentcfg.yaml", "name: shop\nsecrets: [ROUTE]\n")
    return ws


def test_every_node_counts_once_and_the_other_lists_stay(project):
    roles = {"planner": {"model": {"llm_route_id": "plans"}}, "executor": {"tools": uses("logs")}}
    children = [
        {"name": "a", "model": {"llm_route_id": " chat "}, "tools": uses("docs")},
        {"name": "b", "topology": {"kind": "planexecute", "plan_execute": roles}},
    ]
    written = agent(route="chat", tools=uses("idle"), topology={"kind": "sequential", "sub_agents": children})
    project.write("a.yaml", written | {"routes": {"mcp_route_ids": ["own"]}})
    assert lists(project) == (
        {"llm_route_ids": ["chat", "plans"], "mcp_route_ids": ["own"]},
        {"mcp_service_ids": ["idle", "docs", "logs"]},
    )


@pytest.mark.parametrize("listed", [[], ["other"]])
def test_a_written_list_must_be_complete_until_null_removes_it(project, listed):
    written = {"routes": {"llm_route_ids": listed}, "resources": {"mcp_service_ids": listed}}
    project.write("t.yaml", {"kind": "Template", "id": "t", **written})
    own = agent(tools=uses("docs")) | {"extends": ["t"]}
    project.write("a.yaml", own)
    assert rules(project) == ["unlisted-route", "unlisted-service"]
    project.write("a.yaml", own | {"routes": {"llm_route_ids": None}, "resources": None})
    assert lists(project) == ({"llm_route_ids": ["llm-support"]}, {"mcp_service_ids": ["docs"]})


def test_nothing_is_derived_without_a_project_or_in_a_bundle(ws):
    ws.write("a.yaml", agent())
    assert rules(ws, "a.yaml") == ["unlisted-route"]
    ws.write("agentcfg.yaml", "name: shop\n")
    ws.write("a.yaml", {"apiVersion": "gateway.agw/v1alpha1", "kind": "GatewayBundle", "agents": [agent()]})
    assert rules(ws) == ["unlisted-route"]


def test_findings_and_explanations_point_at_the_node(project):
    project.write("a.yaml", agent("a", route="chat"))
    assert "derived from llm_route_id" in project.run("compile", "--explain", code=0).out
    project.write("b.yaml", agent("b", route="chat"))
    [conflict] = project.findings()
    assert (conflict["rule"], conflict["path"]) == ("route-conflict", "runtime.builtin.model.llm_route_id")


def test_a_misspelt_key_is_the_only_finding(project):
    project.write("a.yaml", agent(model={"llm_route": "chat"}))
    assert rules(project) == ["unknown-key"]


def test_writing_the_lists_changes_nothing_and_import_leaves_them_out(project):
    tools = [*uses("docs"), {"mcp_service_id": "logs"}]
    project.write("a.yaml", agent(tools=tools))
    project.run("apply", "--yes", code=0)
    project.write("a.yaml", builtin_agent(services=["logs", "docs"], tools=tools, permissions=ASKS))
    project.run("plan", "--detailed-exitcode", code=0)
    project.run("import", "../copy", code=0)
    assert "_ids" not in (project.root / "../copy/agents/support.yaml").read_text()
    project.run("plan", "--project", "../copy", "--detailed-exitcode", code=0)


def test_a_secret_stays_masked_in_a_derived_list(project):
    project.write("a.yaml", agent(route="${ROUTE}"))
    env = {"ROUTE": "hidden-route"}
    assert "hidden-route" not in project.run("apply", "--yes", env=env, code=0).text
    assert "hidden-route" not in project.run("get", "--format", "json", code=0).text
    [stored] = project.run("get", "--format", "json", "--show-secrets", code=0).json["agents"]
    assert stored["routes"] == {"llm_route_ids": ["hidden-route"]}
