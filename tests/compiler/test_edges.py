"""Input at the edges: one finding for one fault, at the right place, and nothing lost in silence."""

import pytest

from agentcfg.source.reader import read_text
from tests.support.builders import acp_agent, agent_route, builtin_agent

ACP = "id: a\nname: A\nruntime:\n  type: acp\n  acp:\n    agent_type: codex\n    cwd: /x\n"
POLICY = {"kind": "Policy", "id": "rule", "message": "No."}
PROJECT = "name: p\nvars: {GATE: {mode: interactive}, IDS: [a]}\nsecrets: [KEY]\nenvironments: {dev: }\n"


def findings(ws, *documents, project=PROJECT):
    ws.write("agentcfg.yaml", project)
    for number, document in enumerate(documents):
        ws.write(f"{number}.yaml", document)
    return ws.findings()


def parallel(*children):
    return {"kind": "parallel", "sub_agents": list(children)}


def in_dev(**builtin):
    return {"environments": {"dev": {"runtime": {"builtin": builtin}}}}


@pytest.mark.parametrize(
    ("document", "rule", "words"),
    [
        ("id: a\nname: A\n", "missing-key", "no `runtime`"),
        ("id: a\nname: A\nextend: [base]\n", "unknown-key", '"extends"'),
        ("version: 3\nservices: {}\n", "unknown-kind", "`exclude`"),
        (agent_route(kind=None), "unknown-kind", "AgentRoute"),
        ("id: a\nname: A\nruntime: {type: acp, acp: {service_id: s}}\n", "legacy-format", "migrate"),
        ("agents: [{id: a}]\n", "unknown-kind", "GatewayBundle"),
        (ACP + "environments: {dev: {kind: Agent}}\n", "unknown-key", "top of a document"),
        (ACP + "policy: {$remove: true}\n", "unknown-key", "set it to null"),
        ("id: a\nname: A\nruntime: {type: http, http: {card_url: 'https://a'}}\n", "unknown-key", "v0.6"),
        (ACP + "    env: {A=b}\n", "yaml-syntax", "no value"),
        (ACP + "    config_overrides: {A: b,c}\n", "yaml-syntax", "no value"),
        (
            builtin_agent(permissions="${GATE}") | in_dev(permissions={"max_pending": 1}),
            "bad-directive",
            "GATE",
        ),
        (
            builtin_agent(
                topology=parallel(
                    {"name": "p", "model": {}, "topology": parallel({"name": "c"}, {"name": "d"})}
                )
            ),
            "no-model-route",
            "handed down",
        ),
    ],
)
def test_one_fault_is_one_error(ws, document, rule, words):
    [error] = [found for found in findings(ws, document) if found["severity"] == "error"]
    assert error["rule"] == rule
    assert words in error["message"] + error["hint"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name: ' '", "is blank"),
        ("name: p\nrules: {open-route: false}", "`off`, `warning` or `error`"),
        ("name: p\napproval: {require: always, timeout: -1h}", "more than zero"),
        ("name: p\nsources: []", "at least 1 item"),
    ],
)
def test_the_project_file(ws, text, words):
    [error] = findings(ws, ACP, project=text)
    assert words in error["message"] + error["hint"]


def test_a_null_entry_is_absent(ws):
    assert findings(ws, ACP + "    env: {A: , B: null, C: ''}\n") == []
    [agent] = ws.run("compile", "--format", "json", "--show-secrets", code=0).json["agents"]
    assert agent["runtime"]["acp"]["env"] == {"C": ""}


def test_replacing_a_var_or_a_named_item(ws):
    agent = builtin_agent(
        permissions="${GATE}", topology=parallel({"name": "a", "description": "x"}, {"name": "b"})
    )
    block = in_dev(permissions={"$replace": {}}, topology={"sub_agents": [{"$replace": {"name": "a"}}]})
    assert findings(ws, agent | block) == []
    builtin = ws.run("compile", "--format", "json", code=0).json["agents"][0]["runtime"]["builtin"]
    assert builtin["permissions"] == {}
    assert builtin["topology"]["sub_agents"] == [{"name": "a"}, {"name": "b"}]


def test_places_survive_the_dropping_of_blanks_and_repeats(ws):
    first = ACP + "routes:\n  llm_route_ids:\n    - ''\n    - shared\n"
    second = first.replace("id: a", "id: b").replace("- ''", "- own\n    - own")
    [conflict] = findings(ws, first, second)
    assert (conflict["line"], conflict["related"][0]["line"]) == (12, 11)
    ids = {"properties": {"llm_route_ids": {"items": {"const": "own"}}}}
    [found] = findings(ws, POLICY | {"require": {"properties": {"routes": ids}}}, second)
    assert (found["line"], found["path"]) == (12, "routes.llm_route_ids[2]")


@pytest.mark.parametrize(
    "schema", [{"properties": {"id": {"const": "${KEY}"}}}, {"definitions": {"a": {"requird": ["id"]}}}]
)
def test_a_policy_that_could_not_do_its_work(ws, schema):
    assert [found["rule"] for found in findings(ws, ACP, POLICY | {"require": schema})] == ["invalid-policy"]


@pytest.mark.parametrize(
    "text",
    [
        ACP + "    env:\n      A: b\n    DB_URL: hunter2\n",
        ACP + "    variables: {DB_URL: hunter2}\n",
        ACP + "    env: {A: b,hunter2}\n",
        ACP + "    env: {A=hunter2}\n",
        ACP + "description: ['postgresql://me:a/hunter2@db/x']\n",
    ],
)
def test_a_misplaced_secret_stays_out_of_the_snippet(ws, text):
    ws.write("a.yaml", text)
    assert "hunter2" not in ws.run("validate", "a.yaml", code=1).text


def test_an_anchor_with_a_colon_is_not_read_as_text():
    assert read_text("a: &x:y text", "a.yaml").documents[0].data == {"a": "text"}


def test_a_fault_that_aliases_repeat_a_million_times(ws):
    children = "".join(f"        - {{name: s{number}, tools: *t}}\n" for number in range(900))
    text = f"""
id: a
name: A
runtime:
  type: builtin
  builtin:
    tools: &t [{{mcp_service_id: s, tools: [{"1," * 1000}]}}]
    topology:
      sub_agents:
{children}"""
    found = findings(ws, text)
    assert {each["rule"] for each in found} == {"wrong-type"}
    assert len(found) < 100


@pytest.mark.unmeasured
def test_thousands_of_faults_in_one_agent_are_all_reported(ws):
    assert len(findings(ws, acp_agent() | {"resources": {"provider_ids": [1] * 3000}})) == 3000


@pytest.mark.parametrize(
    ("count", "expected"), [pytest.param(9, [], marks=pytest.mark.unmeasured), (12, ["limit-exceeded"])]
)
def test_one_template_in_many_agents_of_a_file(ws, count, expected):
    template = acp_agent() | {"kind": "Template", "resources": {"provider_ids": ["p"] * 100_000}}
    agents = "".join(f"---\nid: a{number}\nextends: [coder]\n" for number in range(count))
    assert [found["rule"] for found in findings(ws, template, agents)] == expected


@pytest.mark.parametrize(("count", "expected"), [(60, []), (70, ["limit-exceeded"])])
@pytest.mark.parametrize("value", ["${TEXT}", "x${TEXT}", {"$file": "text.md"}])
def test_one_text_named_many_times(ws, value, count, expected):
    ws.write("text.md", "x" * 2**20)
    agent = acp_agent(config_overrides={f"k{number}": value for number in range(count)})
    project = {"name": "p", "vars": {"TEXT": "x" * 2**20}}
    assert [found["rule"] for found in findings(ws, agent, project=project)] == expected


def test_a_comment_silences_a_warning_at_the_var_where_it_is_shown(ws):
    agent, project = builtin_agent(generation={"top_p": "${P}"}), "name: p\nvars:\n  P: 5"
    assert [found["file"] for found in findings(ws, agent, project=project)] == ["agentcfg.yaml"]
    assert findings(ws, agent, project=project + "  # agentcfg: ignore[sampling-range]") == []


def test_a_credential_is_told_from_the_path_of_its_file(ws):
    env = {"DB_PASS": "hunter2", "STRIPE_KEY": "abc123", "APP_CREDENTIALS": "/etc/app/key.json"}
    paths = [found["path"] for found in findings(ws, acp_agent(env=env))]
    assert paths == ["runtime.acp.env.DB_PASS", "runtime.acp.env.STRIPE_KEY"]


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (ACP + "description: {file: p.md}\n", "{$file: PATH}"),
        (ACP + "description: $file: p.md\n", "{$file: PATH}"),
        (ACP + "kind: AgentRoute\nagent_id: a\nmatch_policy: {}\n", "`---`"),
        (POLICY | {"require": {}, "level": "warning"}, '"severity"'),
        ({"kind": "AgentRoute", "agent": "b", "auth_policy": {"require_virtual_key": True}}, '"agent_id"'),
    ],
)
def test_a_common_slip_gives_one_finding_that_says_what_to_write(ws, document, words):
    [found] = findings(ws, document, acp_agent("b"))
    assert words in found["hint"]


def test_a_syntax_error_in_a_private_file_keeps_its_punctuation(ws):
    ws.write("a.yaml", ACP + "    env:\n      A: one: 'two' ${B}\n")
    assert "      A: ***: '***' ${B}\n" in ws.run("validate", "a.yaml", code=1).out


def test_a_path_that_cleaning_leaves_with_a_space_settles(ws):
    docs = [{"path": "./ a/b /", "content": "Text"}]
    ws.write("a.yaml", builtin_agent(middlewares={"agentsmd": {"enabled": True, "docs": docs}}))
    [agent] = ws.run("compile", "a.yaml", "--format", "json", code=0).json["agents"]
    assert agent["runtime"]["builtin"]["middlewares"]["agentsmd"]["docs"][0]["path"] == "a/b"
