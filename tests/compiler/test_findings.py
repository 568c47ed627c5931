"""What findings say, which are withheld, and how a team steers them."""

import pytest

from tests.support.builders import acp_agent, agent_route, builtin_agent

MANY_FAULTS = """
id: support
name: 支援 desk
runtime:
  type: builtin
  builtin:
    model: {llm_route_idd: suport-chat}
    generation: {temperature: warm, max_tokens: -1}
    topology:
      kind: supervisor
      sub_agents:
        - {name: 担当, description: Reads}
        - {name: 担当, description: Writes, limits: {}}
routes:
  llm_route_ids: [support-chat]
disabled: no
"""


def rules(ws, *documents):
    for number, document in enumerate(documents):
        ws.write(f"a/{number}.yaml", document)
    return [found["rule"] for found in ws.findings("a")]


def test_every_problem_in_one_run(ws, snapshot):
    ws.write("agents/support.yaml", MANY_FAULTS)
    ws.write("agents/broken.yaml", "id: b\nname: [oops\n")
    assert ws.run("validate", "agents", code=1).out == snapshot


def test_colour_only_when_wanted(ws):
    ws.write("a.yaml", MANY_FAULTS + 'description: "\\e[2J"\n"\\e[2J": 1\n')
    assert "\x1b" not in ws.run("validate", "a.yaml").out
    assert "\x1b" not in ws.run("validate", "a.yaml", env={"FORCE_COLOR": "1", "NO_COLOR": "1"}).out
    coloured = ws.run("validate", "a.yaml", env={"FORCE_COLOR": "1"}).out
    assert "\x1b[31m" in coloured
    assert "\x1b[2J" not in coloured


def test_a_broken_value_brings_no_follow_on_errors(ws):
    assert rules(ws, builtin_agent() | {"routes": {"llm_route_ids": "llm-support"}}) == ["wrong-type"]
    assert rules(ws, "id: support\nname: [\n", agent_route()) == ["yaml-syntax"]
    assert rules(ws, "id: support\nname: [\n", agent_route("other")) == ["yaml-syntax", "unknown-agent"]


def test_rules_across_objects_show_both_places(ws):
    assert rules(ws, builtin_agent(), builtin_agent()) == ["duplicate-id"]
    second = acp_agent() | {"routes": {"mcp_route_ids": ["llm-support"]}, "disabled": True}
    assert rules(ws, builtin_agent(), second) == ["route-conflict"]
    [found] = ws.findings("a")
    assert (found["file"], found["related"][0]["file"]) == ("a/1.yaml", "a/0.yaml")


@pytest.mark.parametrize(
    ("block", "key", "label"), [("agentsmd", "docs", "path"), ("skill", "skills", "name")]
)
def test_content_is_capped_in_bytes(ws, block, key, label):
    def sized(extra):
        items = [{label: "a", "content": "é" * 2**18}, {label: "b", "content": "x" * (2**19 + extra)}]
        return builtin_agent(middlewares={block: {"enabled": False, key: items}})

    assert rules(ws, sized(0)) == []
    assert rules(ws, sized(1)) == ["content-too-large"]


def nested(middle, leaf):
    inner = {
        "name": "middle",
        **middle,
        "topology": {"kind": "sequential", "sub_agents": [{"name": "leaf", **leaf}]},
    }
    return {"kind": "sequential", "sub_agents": [inner]}


def test_models_that_fail_only_when_the_gateway_builds_the_agent(ws):
    own, retrying = (
        {"llm_route_id": "llm-support"},
        {"llm_route_id": "llm-support", "retry": {"max_retries": 1}},
    )
    plans = {"topology": {"kind": "planexecute"}}
    shielded = {
        "topology": {
            "kind": "planexecute",
            "plan_execute": {r: {"model": own} for r in ("planner", "executor", "replanner")},
        }
    }
    assert rules(ws, builtin_agent(model=retrying, topology=nested({}, plans))) == ["planexecute-retry"]
    assert rules(ws, builtin_agent(model=retrying, topology=nested({}, shielded))) == []
    assert rules(ws, builtin_agent(model=retrying, topology=nested({"model": own}, plans))) == []
    for leaf in ({}, plans):
        assert "no-model-route" in rules(ws, builtin_agent(topology=nested({"model": {}}, leaf)))
    assert rules(ws, builtin_agent(topology=nested({"model": {}}, {"model": own}))) == ["routeless-model"]


class TestBundles:
    def bundle(self, **sections):
        return {
            "apiVersion": "gateway.agw/v1alpha1",
            "kind": "GatewayBundle",
            "agents": [builtin_agent()],
            **sections,
        }

    def test_references_are_checked_only_against_sections_that_have_items(self, ws):
        assert rules(ws, self.bundle(llmRoutes=[])) == []
        route = {"protocol": "openai", "target_policy": {"provider_id": "p"}}
        route["auth_policy"] = {"require_virtual_key": True}
        assert rules(ws, self.bundle(llmRoutes=[route | {"id": "other"}])) == ["dangling-reference"]
        bundle = self.bundle(llmRoutes=[route | {"id": "llm-support"}])
        assert rules(ws, bundle, builtin_agent("b")) == ["undefined-reference"]

    def test_an_unknown_section_is_never_expanded_or_printed(self, ws):
        ws.write("b.yaml", str(self.bundle(extras=["private-words", "${UNSET}"])).encode())
        result = ws.run("apply", "b.yaml", "--yes", code=0)
        assert "unknown-section" in result.err
        assert "private-words" not in result.text

    def test_a_misspelt_agents_section_is_an_error(self, ws):
        assert rules(ws, self.bundle(agentroutes=[{"agent_id": "support"}])) == ["unknown-key"]

    def test_v04_points_to_migrate(self, ws):
        ws.write("b.yaml", self.bundle(acpServices=[]))
        assert "agentcfg migrate" in ws.run("validate", "b.yaml", code=1).out


class TestLevels:
    ROUTE = (
        "kind: AgentRoute{}\nagent_id: support\n{}auth_policy:{}\n"
        "  require_virtual_key: false{}\ndescription: {}\n"
    )

    @pytest.fixture(autouse=True)
    def agent(self, ws):
        ws.write("agent.yaml", builtin_agent())

    @pytest.mark.parametrize(
        ("before", "slots", "silenced"),
        [
            ("# {}\n", ("", "", "", "", "x"), True),
            ("", ("", "# {}\n", "", "", "x"), True),
            ("", ("", "", " # {}", "", "x"), True),
            ("", ("", "", "", " # on purpose, {}", "x"), True),
            ("", (" # {}", "", "", "", "x"), False),
            ("", ("", "", "", "", "x # {}"), False),
            ("", ("", "disabled: false\nid: |\n  # {}\n", "", "", "x"), False),
        ],
    )
    def test_where_an_ignore_comment_counts(self, ws, before, slots, silenced):
        ws.write(
            "route.yaml",
            (before + self.ROUTE.format(*slots)).format("agentcfg: ignore[tied-routes, open-route]"),
        )
        assert [found["rule"] for found in ws.findings(".")] == ([] if silenced else ["open-route"])

    def test_levels_and_strict(self, ws):
        ws.write("route.yaml", agent_route(auth_policy={}))
        for level, plain, strict in (("off", 0, 0), ("warning", 0, 1), ("error", 1, 1)):
            ws.write("agentcfg.yaml", f"name: p\nrules: {{open-route: {level}}}\n")
            assert (ws.run("validate").code, ws.run("validate", "--strict").code) == (plain, strict)

    def test_an_error_cannot_be_ignored(self, ws):
        ws.write(
            "route.yaml", "# agentcfg: ignore[unknown-agent, open-route]\nkind: AgentRoute\nagent_id: gone\n"
        )
        assert [found["rule"] for found in ws.findings(".")] == ["unknown-agent"]


class TestPolicies:
    def policy(self, ws, **fields):
        ws.write("agentcfg.yaml", "name: p\nsecrets: [DIR]\nenvironments: {dev: {}, prod: {}}\n")
        acp = {"properties": {"cwd": {"pattern": "^/opt/"}, "env": {"additionalProperties": {"const": None}}}}
        require = {"properties": {"runtime": {"properties": {"acp": acp}}}}
        ws.write(
            "policy.yaml",
            {"kind": "Policy", "id": "in-opt", "message": "Work in /opt.", "require": require, **fields},
        )

    def test_a_finding_stands_at_the_offending_line_and_quotes_no_value(self, ws):
        self.policy(ws, only_in=["prod"])
        ws.write("a.yaml", acp_agent(env={"A": "private-words"}))
        found = ws.findings()
        assert [(f["rule"], f["file"], f["line"], f["environments"]) for f in found] == [
            ("in-opt", "a.yaml", n, ["prod"]) for n in (8, 10)
        ]
        assert "private-words" not in ws.run("validate", code=1).text

    def test_when_and_severity(self, ws):
        self.policy(ws, severity="warning", when={"properties": {"id": {"const": "b"}}})
        ws.write("a.yaml", acp_agent("a"))
        ws.write("b.yaml", acp_agent("b"))
        assert [(found["file"], found["severity"]) for found in ws.findings()] == [("b.yaml", "warning")]

    def test_a_secret_is_judged_once_it_is_read(self, ws):
        self.policy(ws)
        ws.write("a.yaml", acp_agent(cwd="${DIR}"))
        assert ws.findings() == []
        ws.run("plan", "--env", "dev", env={"DIR": "/opt/a"}, code=0)
        refused = ws.run("plan", "--env", "dev", env={"DIR": "/private-words"}, code=1)
        assert "in-opt" in refused.err
        assert "private-words" not in refused.text

    @pytest.mark.parametrize(
        "require", [{"requierd": ["id"]}, {"type": "text"}, {"$ref": "other.json"}, {"pattern": "("}]
    )
    def test_a_schema_that_could_not_work_is_an_error(self, ws, require):
        self.policy(ws, require=require)
        ws.write("a.yaml", acp_agent())
        assert [(found["rule"], found["file"]) for found in ws.findings()] == [
            ("invalid-policy", "policy.yaml")
        ]
