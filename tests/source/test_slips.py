"""Valid YAML that does not say what it seems to, and valid YAML that the parsers misread."""

import pytest

from agentcfg.source.reader import read_text

AGENT = """\
id: a
name: A
routes: {llm_route_ids: [chat]}
resources: {mcp_service_ids: [docs]}
runtime:
  type: builtin
  builtin:
    model: {llm_route_id: chat}
"""
ASKS = "    tools: [{mcp_service_id: docs, tools: [search]}]\n    permissions: {mode: interactive}\n"
IN_PROD = "environments:\n  prod:\n    runtime:\n      builtin:\n"


def found(ws, more):
    settings = {"rules": {"no-permissions": "off"}, "environments": {"dev": {}, "prod": {}}}
    ws.write("agentcfg.yaml", {"name": "demo", **settings})
    ws.write("a.yaml", (AGENT + more).encode())
    return [(item["rule"], item["line"]) for item in ws.findings()]


@pytest.mark.parametrize(
    ("more", "rule", "line"),
    [
        ("    system_prompt: Post in #billing and wait.\n", "cut-text", 9),
        ("    system_prompt: Post it\n      in #billing.\n", "cut-text", 9),
        ("    system_prompt: #billing is your channel.\n", "cut-text", 9),
        ("description: Order #123\n", "cut-text", 9),
        (f"{ASKS}{IN_PROD}        permissions:\n          # timeout_seconds: 60\n", "bare-key", 15),
        (f"    system_prompt: Hi.\n{IN_PROD}        system_prompt:\n", "bare-key", 14),
        ("    tools:\n      - mcp_service_id: docs\n        tools:\n          # - search\n", "bare-key", 11),
        ("    tools: [{mcp_service_id: docs, tools: []}]\n", "empty-tool-list", 9),
        ("    system_prompt:\n      # Your role\n", "bare-key", 9),
        ("    permissions:\n      mode: # interactive\n", "bare-key", 10),
        ("environments:\n  prod:\n    name: Helper #2\n", "cut-text", 11),
        ("only_in:\n  # - dev\n", "bare-key", 9),
    ],
)
def test_a_slip_is_one_error_until_the_project_lowers_it(ws, more, rule, line):
    assert found(ws, more) == [(rule, line)]
    assert f"error[{rule}]" in ws.run("apply", "--env", "prod", "--yes", code=1).err
    ws.write(
        "agentcfg.yaml", {"name": "demo", "environments": {"dev": {}, "prod": {}}, "rules": {rule: "warning"}}
    )
    assert f"warning[{rule}]" in ws.run("plan", "--env", "prod", code=0).err


@pytest.mark.parametrize(
    "more",
    [
        "    system_prompt: Be brief. # a comment\n",
        "    system_prompt: Be brief.  #a comment\n",
        '    system_prompt: "Post in #billing." #a comment\n',
        "    system_prompt: |\n      Post in #billing.\n",
        "    system_prompt: Write C# and a#b.\n",
        "disabled: false #for now\n",
        "environments:\n  prod:\n    name: Helper #for now\n",
        f"{ASKS}{IN_PROD}        permissions: null\n",
        f"{ASKS}{IN_PROD}        permissions: ~\n",
        "    generation:\n      # temperature: 0\n",
        "    tools:\n      # - mcp_service_id: docs\n",
        "    tools: [{mcp_service_id: docs, tools: null}]\n",
        "environments:\n  prod:\n",
    ],
)
def test_what_is_meant_gets_none(ws, more):
    assert found(ws, more) == []


KEY = "kind: VirtualKey\nid: k\n"
ROUTE = "kind: AgentRoute\nagent_id: a\nmatch_policy: {path_prefix: /a}\n"
TEST = "kind: Test\nid: t\nagent: a\nprompt: Hi.\nexpect:\n  contains: [Hello]\n"


@pytest.mark.parametrize(
    ("text", "path", "effect"),
    [
        (f"{KEY}allowed_route_ids:\n  # - chat\n", "allowed_route_ids", "lets the key use every route"),
        (f"{KEY}expires_at: # 2099-01-01T00:00:00Z\n", "expires_at", "removes the setting"),
        (f"{KEY}rate_limits:\n  llm:\n    # burst: 1\n", "rate_limits.llm", "removes the setting"),
        (f"{ROUTE}auth_policy:\n  # require_virtual_key: true\n", "auth_policy", "without a key"),
        (
            f"{ROUTE}auth_policy:\n  require_virtual_key:\n",
            "auth_policy.require_virtual_key",
            "without a key",
        ),
        (f"{KEY}disabled: # true\n", "disabled", "removes the setting"),
        (ROUTE.replace("}", ", host: }"), "match_policy.host", "removes the setting"),
        (f"{TEST}  never_calls:\n    # - docs/delete\n", "expect.never_calls", "removes the setting"),
    ],
)
def test_a_bare_restriction_of_another_kind_is_found(ws, text, path, effect):
    ws.write("agentcfg.yaml", {"name": "demo"})
    ws.write("a.yaml", AGENT)
    ws.write("b.yaml", text.encode())
    (finding,) = [item for item in ws.findings() if item["rule"] == "bare-key"]
    assert finding["path"] == path and finding["message"].endswith(effect)


def test_a_bare_key_that_erases_a_template_is_found(ws):
    ws.write("t.yaml", {"kind": "Template", "id": "t", "policy": {"max_agent_depth": 2}})
    assert found(ws, "extends: [t]\npolicy:\n  # max_agent_depth: 1\n") == [("bare-key", 10)]


@pytest.mark.parametrize("pure", [False, True])
@pytest.mark.parametrize(
    ("name", "text", "data"),
    [
        ("a.yaml", "a: 1\n\t\nb: 2\n", {"a": 1, "b": 2}),
        (
            "a.yaml",
            "a: 'x'\n\t# note\nb:\n  \t\n  c: |\n    d\n    \t\n    e\n",
            {"a": "x", "b": {"c": "d\n\t\ne\n"}},
        ),
        ("a.yaml", "".join(f"k{n}: 'v'\n\t\n" for n in range(200)), {f"k{n}": "v" for n in range(200)}),
        ("a.yaml", "a: {?mode: fast, b: ?c, ? d : e}\n", {"a": {"?mode": "fast", "b": "?c", "d": "e"}}),
        ("a.yaml", "a: [?x, y?]\nb: is it ?yes\n", {"a": ["?x", "y?"], "b": "is it ?yes"}),
        ("a.json", '{"a"\n: "\\"", "b"\n\n  :\n[":"]}', {"a": '"', "b": [":"]}),
    ],
)
def test_valid_text_is_read_as_the_specifications_say(name, text, data, pure):
    source = read_text(text, name, pure=pure)
    assert (source.diagnostics, [document.data for document in source.documents]) == ([], [data])


def test_a_tab_before_content_is_still_refused():
    (problem,) = read_text("a:\n\t\n\tb: 1\n", "a.yaml").diagnostics
    assert (problem.rule, problem.location.line) == ("yaml-syntax", 3)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("protect:\n  # - billing\n", [("bare-key", "protect")]),
        ("approval:\n  require:\n", [("bare-key", "approval.require")]),
        ("environments:\n  prod:\n    approval:\n", [("bare-key", "environments.prod.approval")]),
        ("vars:\n  WHERE: Post in #billing\n", [("cut-text", "vars.WHERE")]),
        ("vars: {GREETING: Hello, world}\n", [("cut-text", "vars.GREETING")]),
        ("vars: {A: one,\n  two, three}\n", [("cut-text", "vars.A")]),
        ("vars: {A: 'Hello, world', B: x, C: null, D: x, E: }\n", []),
        ("environments: {dev, prod}\n", []),
        ("protect: null\napproval: ~\n", []),
        ("protect:  # agentcfg: ignore[bare-key]\n", [("bare-key", "protect")]),
        ("rules: {bare-key: warning}\nprotect:  # agentcfg: ignore[bare-key]\n", []),
        ("vars:\n  protect:\n  limits:\n  MODEL: qwen3 #cheap\nenvironments:\n  approval:\n", []),
    ],
)
def test_slips_in_the_project_file(ws, settings, expected):
    ws.write("agentcfg.yaml", f"name: demo\n{settings}")
    ws.write("a.yaml", AGENT)
    assert [(item["rule"], item["path"]) for item in ws.findings()] == expected


@pytest.mark.parametrize(
    "block",
    [
        "options: {region=eu}",
        "network: {extra_headers: {region=eu}}",
        "options: {a: {region=eu}}",
        "options: {a: [{region:eu}]}",
        "options: {env: {region=eu}}",
        "options: {$replace: {region=eu}}",
    ],
)
def test_an_entry_without_a_value_in_a_providers_map_is_an_error(ws, block):
    ws.write("main.yaml", f"kind: Provider\nid: main\nprovider_type: openai\n{block}\n")
    assert [(found["rule"], found["line"]) for found in ws.findings(".")] == [("yaml-syntax", 4)]


@pytest.mark.parametrize(
    "setting",
    [
        "gateway: {headers: {X-Team=hunter2}}",
        "rules: {open-route=error}",
        "vars: {A: {B=hunter2}}",
        "vars: {B=hunter2}",
    ],
)
def test_an_entry_without_a_value_in_the_project_file_is_an_error(ws, setting):
    ws.write("agentcfg.yaml", f"name: demo\n{setting}\n")
    assert [(found["rule"], found["line"]) for found in ws.findings()] == [("yaml-syntax", 2)]
    assert "hunter2" not in ws.run("validate", code=1).text


def test_a_nested_entry_without_a_value_is_hidden_in_every_finding_on_its_line(ws):
    ws.write("main.yaml", "{kind: Provider, id: a, provider_type: openai, options: {a: {b=hunter2}}, c: 1}")
    assert [found["rule"] for found in ws.findings(".")] == ["yaml-syntax", "unknown-key"]
    assert "hunter2" not in ws.run("validate", ".", code=1).text


def test_a_nested_key_with_a_written_null_may_hold_any_sign(ws):
    ws.write("main.yaml", "kind: Provider\nid: a\nprovider_type: openai\noptions: {a: {b=c: ~, 'd:e': }}\n")
    assert ws.findings(".") == []


def test_a_comma_that_cuts_a_prompt_is_the_first_finding(ws):
    more = "environments: {prod: {runtime: {builtin: {system_prompt: Be brief, and kind.}}}}\n"
    assert found(ws, more)[0] == ("cut-text", 9)


@pytest.mark.parametrize("note", ["Solved, thanks", "1,000"])
def test_a_comma_that_cuts_a_tools_argument_in_a_test(ws, note):
    ws.run("init", code=0)
    file = ws.root / "agents/assistant.test.yaml"
    file.write_text(file.read_text().replace("{id: 7}", f"{{id: 7, note: {note}}}", 1))
    assert [(each["rule"], each["path"]) for each in ws.findings()] == [
        ("cut-text", "script[0].arguments.note")
    ]
