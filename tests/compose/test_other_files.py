"""YAML and JSON files that lie among the sources, and are none."""

import pytest

from tests.support.builders import builtin_agent

AGENT = "id: a\nname: A\nruntime: {type: acp, acp: {agent_type: codex, cwd: /srv/work}}\n"
OTHERS = {
    "compose.yml": "services:\n    web: {image: web}\nname: shop\n",
    "node_modules/left/package.json": '{"version": "1.0.0",   "name": "left"}',
    "package.json": '{"description": "Small.",   "name": "small"}',
    "renovate.json": '{"extends": ["config:base"],   "$schema": "renovate-schema.json"}',
    "app.yaml": "runtime:   python313\nhandlers: []\n",
    "empty.json": "{ }",
    "list.json": '[{"name": "A",   "id": "a"}]',
    "user.json": '{"name": "Ann",   "id": "ann", "email": "ann@example.com"}',
    "pods.yaml": "kind:   Pod\napiVersion: v1\n---\nkind: Service\napiVersion: v1\n",
    "audit.yaml": "rules:   []\nkind: Policy\napiVersion: audit.k8s.io/v1\n",
    "dashboards.yaml": "providers:   [{name: main}]\napiVersion: 1\n",
    "pipeline.yml": "name:   build\nkind: pipeline\n",
    "server.json": '{"transport": "stdio",   "name": "files"}',
    "stack.yaml": "Resources:\n    A: !Ref B\n    A: !Ref C\n",
}
UNREADABLE = {
    "tsconfig.json": b'{\n  // strict\n  "strict": true\n}\n',
    "chart.yaml": b"{{- if .Values.on }}\nkind: Pod\n  client-id: x\n{{- end }}\n",
    "latin.json": b'{"city": "K\xf6ln"}',
}


def places(found):
    return [(each["rule"], each["file"]) for each in found]


def including(name):
    agent = builtin_agent("a")
    agent["runtime"]["builtin"]["system_prompt"] = {"$file": name}
    return agent


@pytest.fixture
def project(ws):
    ws.write("agentcfg.yaml", "name: p\n")
    ws.write("agents/a.yaml", AGENT)
    return ws


@pytest.mark.parametrize("name", [*OTHERS, *UNREADABLE])
def test_another_programs_file_gets_one_finding_and_is_not_rewritten(project, name):
    path = project.write(name, (OTHERS | UNREADABLE)[name])
    before = path.read_bytes()
    [found] = project.findings()
    assert (found["file"], found["severity"]) == (name, "error") and "`exclude`" in found["hint"]
    for arguments in ([], [name], ["--check"]):
        result = project.run("fmt", *arguments, code=int(name in UNREADABLE))
        assert ("`exclude`" if name in UNREADABLE else "Left 1 file alone") in result.err
    assert path.read_bytes() == before
    project.write("agentcfg.yaml", f"name: p\nexclude: [{name}]\n")
    assert project.findings() == []


def test_without_a_project_too(ws):
    path = ws.write("compose.yml", OTHERS["compose.yml"])
    ws.write("a.yaml", "\n".join(reversed(AGENT.splitlines())))
    assert ws.run("fmt", "compose.yml", "a.yaml", code=0).out == "a.yaml\n"
    assert path.read_text() == OTHERS["compose.yml"]


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        (AGENT.replace("id: a\n", ""), {"missing-key"}),
        ("id: a\nname: A\n", {"missing-key"}),
        ("name: A\nroutes: {llm_route_ids: [r]}\n", {"missing-key"}),
        ("id: a\nname: A\nsystem_prompt: Hi.\n", {"missing-key", "unknown-key"}),
        (AGENT.replace("runtime", "runtmie"), {"unknown-key"}),
        (AGENT.replace("runtime", "Runtime").replace("id:", "ID:"), {"unknown-key"}),
        (AGENT + "a: 1\nb: 2\nc: 3\nd: 4\n", {"unknown-key"}),
        ("kind: Agnet\n" + AGENT, {"unknown-kind"}),
        ("apiVersion: v1\nkind: Agent\n" + AGENT, {"unknown-key"}),
    ],
)
def test_an_agent_with_mistakes_gets_its_own_errors_and_is_formatted(project, text, rules):
    project.write("agents/a.yaml", text.replace("name: ", "name:   "))
    found = project.findings()
    assert {each["rule"] for each in found} == rules
    assert not any("exclude" in each["hint"] for each in found)
    assert project.run("fmt", code=0).out == "agents/a.yaml\n"


def test_an_agent_whose_id_is_only_in_its_environments(project):
    project.write("agents/a.yaml", {"environments": {"default": builtin_agent("a")}})
    assert [agent["id"] for agent in project.run("compile", "--format", "json").json["agents"]] == ["a"]


@pytest.mark.parametrize("text", ['{"name": "x",   "id": 1}', "[1,   2]", '{"a": <your answer>}'])
def test_an_included_file_is_no_source(project, text):
    project.write("agents/a.yaml", including("../data/reply.schema.json"))
    path = project.write("data/reply.schema.json", text)
    assert project.findings() == []
    project.run("fmt", code=0)
    project.run("fmt", "data", code=0)
    assert path.read_text() == text
    [agent] = project.run("compile", "--format", "json").json["agents"]
    assert agent["runtime"]["builtin"]["system_prompt"] == text


def test_a_syntax_error_does_not_turn_what_a_source_includes_into_a_source(project):
    project.write("agents/a.yaml", "id: a\nname: {$file: b.json}\nruntime: [\n")
    path = project.write("agents/b.json", '{"name": "x",   "id": "b"}')
    assert places(project.findings()) == [("yaml-syntax", "agents/a.yaml")]
    project.run("fmt", code=1)
    assert path.read_text() == '{"name": "x",   "id": "b"}'


@pytest.mark.parametrize(
    "content",
    [
        builtin_agent("b"),
        {"environments": {"default": builtin_agent("b")}},
        {"apiVersion": "gateway.agw/v1alpha1", "kind": "GatewayBundle", "agents": [builtin_agent("b")]},
    ],
)
def test_including_a_source_never_deletes_its_objects(site, content):
    site.configure(prune=True)
    site.ws.write("agents/a.json", builtin_agent("a"))
    site.ws.write("agents/b.json", content)
    site.apply()
    before = site.stored()
    site.ws.write("agents/a.json", including("b.json"))
    assert places(site.ws.findings()) == [("skipped-source", "agents/b.json")]
    assert site.refusal("apply", "--yes", "--allow-mass-delete")["rule"] == "unread-deletion"
    assert site.stored() == before
    site.configure(prune=True, sources=["agents", "agents/b.json"])
    assert site.changes() == {"a": "update"}
    site.configure(prune=True, exclude=["b.json"])
    assert site.changes() == {"a": "update", "b": "delete"}


def test_an_included_policy_still_holds_and_keeps_its_text(project):
    text = "id:   no-a\nkind: Policy\nmessage: No.\nrequire: {properties: {id: {const: b}}}\n"
    path = project.write("agents/policy.yaml", text)
    project.write("agents/a.yaml", including("policy.yaml"))
    assert places(project.findings()) == [("no-a", "agents/a.yaml")]
    project.run("fmt", code=0)
    assert path.read_text() == text


def test_an_agent_that_includes_itself_is_still_read(project):
    project.write("agents/a.yaml", including("a.yaml"))
    assert [agent["id"] for agent in project.run("compile", "--format", "json").json["agents"]] == ["a"]


def test_an_object_without_its_kind_is_told_which_to_add(project):
    project.write("route.yaml", "id: r\nservice_id: s\n")
    [found] = project.findings()
    assert found["hint"].startswith("if it is an MCP route, add `kind: MCPRoute`")
