"""Companions, `${AGENT_ID}`, `$join` and `expand`."""

import jsonschema
import pytest
from ruamel.yaml import YAML

from agentcfg.schema.files import load_schema

PROJECT = "name: p\nsources: [agents]\nvars: {TEAM: Finance}\nsecrets: [KEY]\n"
SERVED = """\
kind: Template
id: served
runtime: {type: builtin, builtin: {model: {llm_route_id: "${AGENT_ID}-chat"}}}
routes: {llm_route_ids: ["${AGENT_ID}-chat"]}
companions:
  - kind: LLMRoute
    id: ${AGENT_ID}-chat
    protocol: openai
    match_policy: {path_prefix: "/llm/${AGENT_ID}"}
    auth_policy: {require_virtual_key: true}
    target_policy: {provider_target: {provider_id: main}}
  - kind: AgentRoute
    id: ${AGENT_ID}
    agent_id: ${AGENT_ID}
    match_policy: {path_prefix: "/agents/${AGENT_ID}"}
    auth_policy: {require_virtual_key: true}
  - kind: VirtualKey
    id: ${AGENT_ID}-key
    allowed_route_ids: ["${AGENT_ID}"]
"""
OPEN = SERVED.replace(
    '/${AGENT_ID}"}\n    auth_policy: {require_virtual_key: true}\n  - kind: V',
    '/${AGENT_ID}"}\n    auth_policy: {require_virtual_key: false}\n  - kind: V',
)
PROVIDER = {"kind": "Provider", "id": "main", "provider_type": "ollama"}


def agent(ws, name, **keys):
    ws.write(f"agents/{name}.yaml", {"id": name, "name": name, "extends": ["served"], **keys})


def prompt(ws, text):
    agent(ws, "billing", runtime={"builtin": {"system_prompt": text}})


@pytest.fixture(autouse=True)
def project(ws):
    ws.write("agentcfg.yaml", PROJECT)
    ws.write("agents/served.yaml", SERVED)
    agent(ws, "billing")
    agent(ws, "sales")


def compiled(ws, name, *arguments):
    return {item["id"]: item for item in ws.run("compile", "--format", "json", *arguments, code=0).json[name]}


def errors(ws):
    return [found for found in ws.findings() if found["severity"] == "error"]


def test_each_agent_gets_its_own_companions(ws):
    assert compiled(ws, "llm_routes")["sales-chat"]["match_policy"] == {"path_prefix": "/llm/sales"}
    assert compiled(ws, "virtual_keys")["billing-key"]["allowed_route_ids"] == ["billing"]
    assert list(compiled(ws, "agent_routes")) == ["billing", "sales"]
    assert "2 virtual keys" in ws.run("validate", code=0).text


@pytest.mark.parametrize("name", ["${AGENT_ID}-key", "billing-key"])
def test_a_later_layer_changes_or_removes_one(ws, name):
    ws.write("agentcfg.yaml", PROJECT + "environments: {dev: {}, prod: {}}")
    key = {"kind": "VirtualKey", "id": name}
    blocks = {"prod": {"companions": [key | {"$remove": True}]}}
    agent(ws, "billing", companions=[key | {"tag": "t"}], environments=blocks)
    changed = compiled(ws, "virtual_keys", "--env", "dev")["billing-key"]
    assert (changed["tag"], changed["allowed_route_ids"]) == ("t", ["billing"])
    assert list(compiled(ws, "virtual_keys", "--env", "prod")) == ["sales-key"]


def test_companions_without_an_id_merge_by_the_one_they_get(ws):
    model = {"kind": "ManagedModel", "provider_id": "main", "upstream_model": "m"}
    route = {
        "kind": "AgentRoute",
        "agent_id": "${AGENT_ID}",
        "match_policy": {"path_prefix": "/x/${AGENT_ID}"},
    }
    ws.write("agents/t.yaml", {"kind": "Template", "id": "t", "companions": [model, route]})
    later = [
        model | {"$remove": True},
        {"kind": "AgentRoute", "id": "agent:billing:x-billing", "disabled": True},
    ]
    agent(ws, "billing", extends=["served", "t"], companions=later)
    assert compiled(ws, "agent_routes")["agent:billing:x-billing"]["disabled"]
    assert "main/m" not in ws.run("compile", "--explain", code=0).text


@pytest.mark.parametrize(
    ("old", "new", "rule", "line"),
    [
        ("protocol: openai", "protocl: openai", "unknown-key", 8),
        ("kind: VirtualKey", "kind: Agent", "unknown-kind", 17),
        ("agent_id: ${AGENT_ID}", "agent_id: ${AGENT_ID}-bot", "unknown-agent", 14),
        ("id: ${AGENT_ID}-key", "id: shared", "duplicate-id", 18),
        ("id: ${AGENT_ID}-key", "id: ${AGENT_ID}-${KEY}", "misplaced-secret", 18),
        ("/agents/${AGENT_ID}", "/agents/${AGENT}", "unknown-variable", 15),
        ("/agents/${AGENT_ID}", "/agents", "tied-routes", 15),
    ],
)
def test_a_fault_is_reported_once_at_the_templates_line(ws, old, new, rule, line):
    agent(ws, "legal")
    ws.write("agents/served.yaml", SERVED.replace(old, new))
    [found] = [found for found in ws.findings() if found["rule"] == rule]
    assert (found["file"], found["line"]) == ("agents/served.yaml", line)
    assert found["objects"][1:] or found["objects"] == ["shared"]


@pytest.mark.parametrize(
    ("companions", "rule"),
    [
        ("text", "wrong-type"),
        ([None], "wrong-type"),
        ([{"id": "k"}], "missing-key"),
        ([{"kind": ["VirtualKey"]}], "unknown-kind"),
        ([{"kind": "VirtualKey", "id": "billing-kye", "$remove": True}], "unmatched-remove"),
        ([{"kind": "VirtualKey", "id": "billing-key", "only_in": ["dev"]}], "unknown-key"),
    ],
)
def test_what_is_no_companion(ws, companions, rule):
    agent(ws, "billing", companions=companions)
    assert [(found["rule"], found["file"]) for found in errors(ws)] == [(rule, "agents/billing.yaml")]


def test_an_unused_templates_companions_are_checked(ws):
    ws.write(
        "agents/t.yaml", {"kind": "Template", "id": "t", "companions": [{"kind": "VirtualKey", "tag": 1}]}
    )
    assert [(found["rule"], found["path"]) for found in errors(ws)] == [("wrong-type", "companions[0].tag")]


def test_ignore_comments_count_in_the_template_and_in_the_agent(ws):
    ws.write("agents/served.yaml", OPEN)
    [found] = [found for found in ws.findings() if found["line"] == 16]
    comment = f"  # agentcfg: ignore[{found['rule']}]\n"
    own = "id: sales\nname: S\nextends: [served]\ncompanions:\n  - {kind: %s, id: %s}" + comment
    for kind, name, reached in (
        ("VirtualKey", "sales-key", ["billing", "sales"]),
        ("AgentRoute", "sales", ["billing"]),
    ):
        ws.write("agents/sales.yaml", own % (kind, name))
        assert [other["objects"] for other in ws.findings() if other["rule"] == found["rule"]] == [reached]
    agent(ws, "sales")
    ws.write("agents/served.yaml", OPEN.replace("kind: AgentRoute\n", "kind: AgentRoute" + comment))
    assert found["rule"] not in [other["rule"] for other in ws.findings()]


def test_paths_and_explain_follow_companions(ws):
    assert list(compiled(ws, "virtual_keys", "agents/sales.yaml")) == ["sales-key"]
    lines = ws.run("compile", "--explain", "agents/sales.yaml", code=0).out.splitlines()
    [line] = [line for line in lines if "/llm/sales" in line]
    assert "agents/served.yaml:9" in line


def test_a_var_named_agent_id_wins_and_other_documents_have_none(ws):
    (ws.root / "agents/sales.yaml").unlink()
    assert list(compiled(ws, "llm_routes", "--var", "AGENT_ID=billing")) == ["billing-chat"]
    ws.write("agents/key.yaml", {"kind": "VirtualKey", "id": "${AGENT_ID}", "allowed_route_ids": ["billing"]})
    assert [found["rule"] for found in errors(ws)] == ["unknown-variable"]
    ws.write("agents/billing.yaml", {"id": "${TEAM}", "name": "B", "extends": ["served"]})
    (ws.root / "agents/key.yaml").unlink()
    assert list(compiled(ws, "llm_routes")) == ["Finance-chat"]


def test_join_and_expand(ws):
    ws.write("agents/style.md", "Keep ${TEAM} as it is.\n\n")
    ws.write("agents/own.md", "You are ${AGENT_ID} of ${TEAM}, in ${CITY}. $${KEY}")
    prompt(
        ws,
        {
            "$join": [
                {"$file": "style.md", "expand": False},
                "",
                "Ask ${TEAM}.",
                {"$file": "own.md", "expand": True},
            ]
        },
    )
    text = compiled(ws, "agents", "--var", "CITY=Oslo")["billing"]["runtime"]["builtin"]["system_prompt"]
    assert text == "Keep ${TEAM} as it is.\n\nAsk Finance.\n\nYou are billing of Finance, in Oslo. ${KEY}"
    assert "unused-var" not in [found["rule"] for found in ws.findings("--var", "CITY=Oslo")]
    assert list(compiled(ws, "agents", "--var", "CITY=Oslo", "agents/own.md")) == ["billing"]


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ({"$file": "own.md", "expand": True}, "misplaced-secret"),
        ({"$file": "own.md", "expand": "yes"}, "bad-include"),
        ({"$join": ["a", {"$file": "gone.md"}]}, "bad-include"),
        ({"$join": "a"}, "bad-directive"),
        ({"$join": ["a", 1]}, "bad-directive"),
        ({"$join": ["a"], "expand": True}, "bad-directive"),
    ],
)
def test_faults_in_join_and_expand(ws, text, rule):
    ws.write("agents/own.md", "The key is ${KEY}.")
    prompt(ws, text)
    assert [found["rule"] for found in errors(ws)] == [rule]


def test_a_skipped_agents_companions_are_not_deleted(site):
    site.configure(prune=True)
    site.ws.write("agents/main.yaml", PROVIDER)
    site.apply()
    (site.ws.root / "agents/sales.yaml").rename(site.ws.root / "agents/sales.yaml.off")
    refusal = site.refusal("plan", "--target", "virtual_key/*")
    assert refusal["rule"] == "unread-deletion"
    assert "sales-key" in refusal["message"]


def test_a_plans_finding_is_reported_once_at_the_templates_line(site):
    site.configure()
    site.ws.write("agents/main.yaml", PROVIDER)
    site.ws.write("agents/served.yaml", SERVED.replace('["${AGENT_ID}"]', '["${AGENT_ID}-gone"]'))
    refusal = site.refusal("plan")
    assert (refusal["rule"], refusal["line"]) == ("missing-reference", 19)
    assert refusal["objects"] == ["billing-key", "sales-key"]


def test_a_comment_in_the_template_silences_a_plans_warning(ws):
    def warnings():
        found = ws.run("plan", "--format", "json", code=0).json["diagnostics"]
        return [(each["line"], each["objects"]) for each in found if each["rule"] == "unusable-route"]

    ws.write("agents/main.yaml", PROVIDER)
    ws.write("agents/key.yaml", {"kind": "VirtualKey", "id": "k", "allowed_route_ids": ["sales-chat"]})
    keyless = SERVED.partition("  - kind: VirtualKey")[0]
    ws.write("agents/served.yaml", keyless)
    assert warnings() == [(16, ["billing", "sales"])]
    ws.write(
        "agents/served.yaml", keyless.replace("AgentRoute", "AgentRoute  # agentcfg: ignore[unusable-route]")
    )
    assert warnings() == []


def test_editors_know_it_all():
    validator = jsonschema.Draft202012Validator(load_schema("source"))
    validator.validate(YAML(typ="safe").load(SERVED))
    text = {"$join": ["a", {"$file": "a.md", "expand": True}]}
    key = {"kind": "VirtualKey", "id": "k"}
    own = {"id": "a", "extends": ["served"], "description": text}
    validator.validate(own | {"environments": {"prod": {"companions": [key | {"$remove": True}]}}})
    assert not validator.is_valid(own | {"companions": [key | {"protocol": "openai"}]})


def test_fmt_orders_a_companions_keys(ws):
    own = "id: sales\nname: S\nextends: [served]\n"
    path = ws.write("agents/sales.yaml", "companions:\n  - tag: t\n    id: k\n    kind: VirtualKey\n" + own)
    ws.run("fmt", code=0)
    assert path.read_text() == own + "companions:\n  - kind: VirtualKey\n    id: k\n    tag: t\n"


def test_a_targeted_agent_brings_its_companions(site):
    site.ws.write("agents/main.yaml", PROVIDER)
    site.apply("--target", "main")
    changes = site.plan("--target", "agent/billing")["changes"]
    assert sorted(change["id"] for change in changes) == ["billing", "billing", "billing-chat", "billing-key"]
    assert list(site.changes("--target", "billing-chat")) == ["billing-chat"]
