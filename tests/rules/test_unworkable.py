"""Settings that a gateway stores, and that can't work."""

import pytest

from tests.support.builders import acp_agent, agent_route, builtin_agent

PROVIDER = {"kind": "Provider", "id": "main", "provider_type": "openai"}
ANTHROPIC = PROVIDER | {"provider_type": "Anthropic"}
STDIO = {"kind": "MCPService", "id": "docs", "name": "Docs", "transport": "stdio", "command": "docs"}
REMOTE = {"kind": "MCPService", "id": "docs", "name": "Docs", "transport": "sse", "url": "https://h.example"}
KEYED = {"auth_policy": {"require_virtual_key": True}}
ASKS = {"permissions": {"mode": "interactive"}}


def findings(ws, *documents):
    ws.write("agentcfg.yaml", {"name": "shop", "secrets": ["TOKEN"], "vars": {"LEVEL": "info"}})
    for number, document in enumerate(documents):
        ws.write(f"{number}.yaml", document)
    return ws.findings()


def rules(ws, *documents):
    return [found["rule"] for found in findings(ws, *documents)]


def routes(**match):
    llm = {"kind": "LLMRoute", "id": "chat", "protocol": "openai", "target_policy": {"provider_id": "main"}}
    each = (llm, {"kind": "MCPRoute", "service_id": "docs"}, agent_route("coder"))
    return [route | KEYED | {"match_policy": match} for route in each]


def with_tools(*names, **builtin):
    tools = [{"mcp_service_id": "docs", "tools": list(names)}]
    return builtin_agent(services=["docs"], tools=tools, **builtin)


@pytest.mark.parametrize(
    ("match", "said"),
    [
        ({"host": "h.example:8080"}, "port"),
        ({"host": "[::1]:8080"}, "port"),
        ({"host": "*.example.com"}, "wildcard"),
        ({"host": "https://h.example"}, "scheme"),
        ({"host": "a.example, b.example"}, "list"),
        ({"path_prefix": "mcp"}, "slash"),
        ({"path_prefix": "/mcp/*"}, "pattern"),
        ({"path_prefix": "/mcp/{id}"}, "pattern"),
        ({"path_prefix": "https://h.example/mcp"}, "URL"),
        ({"path_prefix": "/mcp?x=1"}, "query"),
        ({"methods": ["GET", ""]}, "blank"),
        ({"methods": ["GET,POST"]}, "this method"),
        ({"methods": ["*"]}, "this method"),
    ],
)
def test_a_route_of_any_kind_that_no_request_matches(ws, match, said):
    for route in routes(**match):
        [found] = findings(ws, route, acp_agent())
        assert found["rule"] == "unmatchable-route" and said in found["message"]


@pytest.mark.parametrize("host", ["H.example", "10.0.0.1", "::1", "2001:db8::1", "${TOKEN}"])
def test_a_route_that_matches(ws, host):
    assert rules(ws, routes(host=host, path_prefix="/v1/m:run@2", methods=["post"])[0]) == []


def test_a_blank_method_hides_no_open_route(ws):
    policy = {"kind": "Policy", "id": "closed", "message": "No.", "forbid": {"caller": "anyone"}}
    blank = agent_route(id="blank", match_policy={"path_prefix": "/agents/support", "methods": [""]})
    documents = (with_tools("read", **ASKS), agent_route(auth_policy={}), blank)
    assert "closed" in rules(ws, *documents, policy)
    (ws.root / "3.yaml").unlink()
    assert "docs/read" in ws.run("access", "--caller", "anyone", code=0).out


@pytest.mark.parametrize(
    "form",
    [
        *(
            "${env:X}",
            "${env.X}",
            "${localEnv:X}",
            "${ENV:X}",
            "${input:X}",
            "${X:-d}",
            "${X-d}",
            "${X:d}",
            "${X:?unset}",
            "${ X }",
            "a ${{ secrets.X }}",
        ),
        *("$X", "Bearer $X", "$env:X", "$(X)", "%X%", "{env:X}", "{$X}", "{{ X }}", "{{ .Env.X }}"),
    ],
)
def test_a_placeholder_warns_and_is_an_error_where_its_name_is_declared(ws, form):
    for name, rule, severity in (
        ("OTHER", "foreign-placeholder", "warning"),
        ("TOKEN", "unfilled-placeholder", "error"),
        ("LEVEL", "unfilled-placeholder", "error"),
    ):
        [found] = findings(ws, STDIO | {"env": {"SETTING": form.replace("X", name)}})
        assert (found["rule"], found["severity"], found["path"]) == (rule, severity, "env.SETTING")


def test_a_placeholder_is_no_literal_credential_and_its_default_is_not_shown(ws):
    assert rules(ws, PROVIDER | {"api_key": "${env:OTHER}"}) == ["foreign-placeholder"]
    for key in ("${TOKEN:-hunter2}", "${hunter2:x}", "$HUNTER2"):
        assert findings(ws, PROVIDER | {"api_key": key})
        assert "hunter2" not in ws.run("validate").text.lower()


def test_prose_and_escaped_text_may_quote_code(ws):
    script = STDIO | {"command": "sh", "args": ["-c", "exec docs $TOKEN $${LEVEL:-none}"]}
    prompt = "Explain ${PORT:-80}, ${{ github.sha }}, $TOKEN and {{ name }}."
    assert rules(ws, script, builtin_agent(system_prompt=prompt)) == []
    joined = builtin_agent(system_prompt={"$join": ["Hello.", "Log at ${env:LEVEL}."]})
    assert rules(ws, script, joined) == ["unfilled-placeholder"]


@pytest.mark.parametrize(
    "setting", [{"ledger": "${{ secrets.LEDGER }}"}, {"store": "$STORE"}, {"vars": {"A": "${env:A}"}}]
)
def test_a_placeholder_in_the_project_file(ws, setting):
    ws.write("a.yaml", PROVIDER)
    ws.write("agentcfg.yaml", {"name": "shop", "environments": {"prod": setting}})
    assert [found["rule"] for found in ws.findings()] == ["foreign-placeholder"]


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ({"command": "npx docs-server"}, "has arguments"),
        ({"command": "/opt/docs --stdio"}, "has arguments"),
        ({"command": "/usr/bin/python3 serve"}, "has arguments"),
        ({"command": "/usr/local/bin/docs-server stdio"}, "has arguments"),
        ({"command": "cd /srv && ./docs"}, "shell's syntax"),
        ({"command": "LOG=1 docs"}, "shell's syntax"),
        ({"command": '"/opt/my docs/run"'}, "shell's syntax"),
        ({"command": "~/bin/docs"}, "expands"),
        ({"command": "$HOME/bin/docs"}, "expands"),
        ({"command": "C:\tools\bin\node.exe"}, "control character"),
        ({"command": "./bin\tools"}, "control character"),
        ({"args": ["C:\new\files"]}, "control character"),
        ({"args": ["--port 80"]}, "one argument"),
        ({"args": ["a", "&&", "b"]}, "no shell"),
        ({"args": ["~"]}, "expands"),
        ({"args": ["-c", "~/docs.toml"]}, "expands"),
        ({"args": ["--root=$HOME/notes"]}, "expands"),
        ({"args": ["%USERPROFILE%\\notes"]}, "expands"),
    ],
)
def test_a_command_that_only_a_shell_could_start(ws, setting, said):
    [found] = findings(ws, STDIO | setting)
    assert found["rule"] == "unstartable-command" and said in found["message"]


@pytest.mark.parametrize(
    ("document", "rule", "path"),
    [
        (REMOTE | {"env": {"KEY": "${TOKEN}"}}, "other-transport", "env"),
        (REMOTE | {"transport": "streamable_http", "post_url": "/post"}, "other-transport", "post_url"),
        (STDIO | {"auth": {"type": "bearer", "api_key": "${TOKEN}"}}, "other-transport", "auth"),
        (ANTHROPIC | {"base_url": "https://h.example/v1/"}, "doubled-part", "base_url"),
        (ANTHROPIC | {"base_url": "https://h.example/v1/messages"}, "doubled-part", "base_url"),
        (PROVIDER | {"base_url": "https://h.example/v1/chat/completions"}, "doubled-part", "base_url"),
        (PROVIDER | {"base_url": "https://h.example/chat/completions?v=1"}, "doubled-part", "base_url"),
        (PROVIDER | {"base_url": "http://h.example/api/generate"}, "doubled-part", "base_url"),
        (REMOTE | {"url": "https://h.example/sse?k=$TOKEN"}, "unfilled-placeholder", "url"),
        (STDIO | {"env": {"DB": "postgres://ann:$TOKEN@db/a"}}, "unfilled-placeholder", "env.DB"),
        (STDIO | {"env": {"TOKEN": "${TOKEN:-none}"}}, "unfilled-placeholder", "env.TOKEN"),
        (STDIO | {"args": ["--token", "${TOKEN:-none}"]}, "unfilled-placeholder", "args[1]"),
        (STDIO | {"args": ["--token=${OTHER:-}"]}, "foreign-placeholder", "args[0]"),
        (STDIO | {"args": ["-c", "docs $${TOKEN:-hunter2}"]}, "literal-credential", "args[1]"),
        (STDIO | {"args": ["-c", "docs --token $${A:-none}hunter2"]}, "literal-credential", "args[1]"),
        (PROVIDER | {"api_key": "Bearer ${TOKEN}"}, "doubled-part", "api_key"),
        (REMOTE | {"auth": {"type": "bearer", "api_key": "bearer ${TOKEN}"}}, "doubled-part", "api_key"),
        (with_tools("read"), "no-permissions", "builtin.tools"),
        (with_tools("read", permissions={}), "no-permissions", "builtin.tools"),
        (with_tools("read", topology={"kind": "planexecute"}), "no-permissions", "builtin.tools"),
    ],
)
def test_one_fault_gives_one_finding(ws, document, rule, path):
    [found] = findings(ws, document)
    assert found["rule"] == rule and found["path"].endswith(path)


@pytest.mark.parametrize("name", ["docs/read", "docs:read", "docs__read", "mcp__my_docs__read"])
def test_a_tool_with_its_service_in_front(ws, name):
    [found] = findings(ws, with_tools("list", name, **ASKS))
    assert (found["rule"], found["hint"]) == ("qualified-tool", 'write "read"')
    assert found["path"].endswith("tools[1]")


def test_two_faults_in_one_list_each_have_their_own_place(ws):
    found = findings(ws, with_tools("docs/read", "list", "docs/write", **ASKS))
    assert [each["path"].rpartition(".")[2] for each in found] == ["tools[0]", "tools[2]"]


def test_a_secret_that_starts_with_bearer_is_reported_without_its_value(ws):
    assert findings(ws, PROVIDER | {"api_key": "${TOKEN}"}) == []
    result = ws.run("plan", env={"TOKEN": "Bearer hunter2"}, code=0)
    assert "warning[doubled-part]" in result.err and "hunter2" not in result.text


@pytest.mark.parametrize(
    "document",
    [
        STDIO | {"command": r"C:\Program Files (x86)\My Docs\docs.exe", "args": [r"C:\new", "-"]},
        STDIO | {"command": "/Applications/My Docs.app/Contents/MacOS/My Docs", "auth": {}},
        STDIO | {"command": "python3", "args": ["-c", "import docs\ndocs.serve()", "--header", "A: b"]},
        REMOTE | {"post_url": "https://h.example/post", "auth": {"type": "bearer", "api_key": "${TOKEN}"}},
        STDIO | {"command": "sh", "args": ["-c", 'docs $${TOKEN:-none} --token "$${TOKEN:?is not set}"']},
        REMOTE | {"url": "https://h.example/$metadata?$LEVEL=1"},
        PROVIDER | {"base_url": "https://h.example/v1"},
        PROVIDER | {"base_url": "http://embeddings", "network": {"extra_headers": {"A": "Bearer ${TOKEN}"}}},
        ANTHROPIC | {"base_url": "https://h.example/v1/anthropic"},
        with_tools("docs_read", "docs.read", "files/read", **ASKS),
        with_tools("read", permissions={"mode": "auto_approve"}),
    ],
)
def test_a_setting_that_works_gives_no_finding(ws, document):
    assert findings(ws, document) == []


def test_each_finding_in_a_bundle_for_the_preview_names_v08(ws):
    target = {"name": "m", "kind": "provider-model", "provider_id": "main", "upstream_model": "m"}
    llm = {"id": "chat", "protocol": "openai", "target_policy": {"type": "models", "model_targets": [target]}}
    bundle = {
        "apiVersion": "gateway.agw/v1alpha1",
        "kind": "GatewayBundle",
        **{section: [{"id": "a"}] for section in ("connectors", "providerModels", "logicalModels")},
        "llmRoutes": [llm | KEYED],
        "mcpRoutes": [{"connector_id": "a", "match_policy": {"path_prefix": "/mcp"}, **KEYED}],
        "agents": [acp_agent()],
        "agentRoutes": [agent_route("coder", kind="agent", protocol="at")],
    }
    assert ["v0.8" in found["hint"] for found in findings(ws, bundle)] == [True] * 9


def test_expires_at_takes_a_space_for_the_t(ws):
    ws.write("a.yaml", "kind: VirtualKey\nid: web\nexpires_at: 2030-01-01 02:00:00+00:00\n")
    [key] = ws.run("compile", ".", "--format", "json", code=0).json["virtual_keys"]
    assert key["expires_at"] == "2030-01-01T02:00:00Z"


@pytest.mark.parametrize(
    "setting",
    [
        {"command": "/bin/sh", "args": ["-c", "~/bin/docs"]},
        {"command": "env", "args": ["bash", "-c", "$HOME/bin/docs"]},
        {"command": "ssh", "args": ["docs.example", "~/bin/docs"]},
        {"args": ["~1.2", "/srv/~old/notes"]},
    ],
)
def test_a_tilde_that_a_shell_reads_or_that_starts_no_path(ws, setting):
    assert rules(ws, STDIO | setting) == []
