import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentcfg.diagnostics import Edit, Range
from agentcfg.source.edits import apply_edits
from agentcfg.yamledit.writer import dump_yaml
from tests.support.git import commit
from tests.support.locks import FILES, service, user, write_lock, write_sources

AGENT = "id: a\nname: A\nruntime: {type: acp, acp: {agent_type: codex, cwd: /srv}}\n"
ROUTE = "kind: AgentRoute\nagent_id: a\n"
KEYED = "auth_policy: {require_virtual_key: true}\n"


def project(ws, settings="", **files):
    ws.write("agentcfg.yaml", f"name: p\n{settings}")
    return [ws.write(f"{name}.yaml", text) for name, text in files.items()]


def test_a_safe_fix_changes_only_its_own_bytes(ws):
    text = "\ufeff# é😀\r\nkind:   AgentRoute\r\nprotocol: http\r\nagent_id: a  # who\r\n"
    text += "auth_policy: {require_virtual_key: false}"
    _, path = project(ws, a=AGENT, r=text.encode())
    before = path.read_bytes()
    assert "Can be fixed: 1 with --fix and 1 more with --fix --unsafe-fixes." in ws.run("validate").out
    assert path.read_bytes() == before
    result = ws.run("validate", "--fix", code=0)
    assert result.err == 'r.yaml:3: Remove "protocol"\nFixed 1 finding in 1 file.\n\n'
    assert "open-route" in result.out
    assert path.read_bytes() == before.replace(b"protocol: http\r\n", b"")
    assert "No file was changed." in ws.run("validate", "--fix", code=0).err


@pytest.mark.unmeasured
@pytest.mark.parametrize(
    ("file", "right", "wrong"),
    [
        ("agents/support.yaml", "system_prompt:", "system_promt:"),
        ("agents/support.yaml", "served]", "servd]"),
        ("agents/support.yaml", "support.md", "suport.md"),
        ("agents/support.yaml", "read_page]", "read_pag]"),
        ("agents/support.yaml", "tickets/get_ticket", "tickets/get_tiket"),
        ("agents/support.yaml", "mode: interactive", "mode: interactiv"),
        ("agents/support.yaml", "enabled: true", "enabled: yes"),
        ("agents/front-desk.yaml", "  prod:", "  prd:"),
        ("templates/baseline.yaml", "${MODEL}", "${MODLE}"),
        ("templates/served.yaml", "match_policy", "match_polcy"),
        ("templates/own-llm-route.yaml", "provider_id: main", "provider_id: mian"),
        ("policies/prod-asks-first.yaml", "[prod]", "[prd]"),
        ("policies/prod-asks-first.yaml", "billing/", "biling/"),
        ("policies/name-each-tool.yaml", "dependentRequired", "dependantRequired"),
        ("services/tickets.yaml", "kind: MCPService", "kind: MCPServce"),
        ("tests/only-billing-reads-invoices.yaml", "agent: front-desk", "agent: frontdesk"),
        ("agentcfg.yaml", "factories:", "factorys:"),
        ("agentcfg.yaml", "unbounded-loop", "unbound-loop"),
    ],
)
def test_a_misspelling_is_corrected_only_when_asked(ws, file, right, wrong):
    ws.copy_example()
    good = (ws.root / file).read_text()
    assert right in good
    (ws.root / file).write_text(good.replace(right, wrong, 1))
    assert "1 with --fix --unsafe-fixes" in ws.run("validate").out
    ws.run("validate", "--fix", "--unsafe-fixes", "--strict", code=0)
    assert (ws.root / file).read_text() == good


def test_a_value_is_fixed_in_its_var_and_a_fix_may_uncover_another(ws):
    (path,) = project(ws, "vars: {TYPE: codx}", a=AGENT.replace("agent_type: codex", 'agent_typ: "${TYPE}"'))
    ws.run("validate", "--unsafe-fixes", code=0)
    assert 'agent_type: "${TYPE}"' in path.read_text()
    assert "TYPE: codex" in (ws.root / "agentcfg.yaml").read_text()


@pytest.mark.parametrize(("overlay", "safe"), [("{}", True), ("{network: {max_retries: 3}}", False)])
def test_a_fix_is_not_safe_if_the_value_counts_in_another_environment(ws, overlay, safe):
    provider = "kind: Provider\nid: p\nprovider_type: openai\n"
    provider += "network:\n  retry_delay_seconds: 1\n  max_retries: 0\n"
    provider += f"environments:\n  two: {overlay}\n"
    project(ws, "environments: {one: {}, two: {}}", p=provider)
    assert [found["fix"]["safe"] for found in ws.findings() if "fix" in found] == [safe]


def test_a_misspelt_key_above_an_include_names_the_included_file(ws):
    ws.write("text.md", "Text")
    project(ws, a=AGENT + "descripton: {$file: text.md}\n")
    assert "::: text.md\n  | included from this file\n" in ws.run("validate", code=1).out


def test_keys_are_added_and_removed(ws):
    agent = user(files=["read_file"])
    agent["resources"]["mcp_service_ids"] = []
    agent["runtime"]["builtin"] |= {
        "topology": {"kind": "single", "max_iterations": 3},
        "middlewares": {"reduction": {"max_tokens_for_clear": 9}},
        "system_prompt": {"$file": "../p.md"},
    }
    ws.write("p.md", "Hello ${WHO}")
    write_sources(ws, dump_yaml(agent), service(url="https://x.example"), ROUTE, vars={"WHO": "you"})
    write_lock(ws, files=FILES)
    assert "Fixed 6 findings in 3 files." in ws.run("validate", "--unsafe-fixes", code=0).err
    assert (ws.root / "src/2.yaml").read_text() == ROUTE + "auth_policy:\n  require_virtual_key: true\n"
    assert "url" not in json.loads((ws.root / "src/1.yaml").read_text())
    assert not any("fix" in found for found in ws.findings())


def test_a_policys_constant_and_a_removed_companion_are_corrected(ws):
    template = "kind: Template\nid: t\ncompanions: [{kind: VirtualKey, id: the-key}]\n"
    agent = AGENT + "extends: [t]\ncompanions: [{kind: VirtualKey, id: the-kye, $remove: true}]\n"
    policy = "kind: Policy\nid: p\nmessage: No.\nrequire: {required: [id]}\n"
    policy += "when: {properties: {runtime: {properties: {type: {const: apc}}}}}\n"
    project(ws, t=template, a=agent, p=policy)
    assert "Fixed 2 findings" in ws.run("validate", "--unsafe-fixes", code=0).err


def test_the_files_of_all_projects_are_fixed_or_none(ws):
    template = "kind: Template\nid: base\nruntime: {type: acp, acp: {agent_type: codex, cdw: /srv}}\n"
    shared = ws.write("common/base.yaml", template)
    for name in "ab":
        ws.write(f"{name}/agentcfg.yaml", f"name: {name}\nshared: [../common]\n")
        last = ws.write(f"{name}/a.yaml", f"id: {name}\nnme: A\nextends: [base]\n")
    commit(ws.root)
    last.chmod(0o444)
    assert "read-only" in ws.run("validate", "--all-projects", "--unsafe-fixes", code=1).err
    assert "nme" in (ws.root / "a/a.yaml").read_text() and shared.read_text() == template
    last.chmod(0o644)
    ws.run("validate", "--all-projects", "--unsafe-fixes", code=0)
    assert shared.read_text() == template.replace("cdw", "cwd")


def test_two_keys_are_not_respelt_alike(ws):
    (path,) = project(ws, a=AGENT + "descriptio: x\ndescripton: y\n")
    ws.run("validate", "--unsafe-fixes", code=1)
    assert path.read_text() == AGENT + "description: x\ndescripton: y\n"


def test_json_and_sarif_carry_the_edits(ws):
    (path,) = project(ws, a=AGENT + "'descripton': 😀\n")
    (found,) = ws.findings()
    (edit,) = found["fix"]["edits"]
    assert edit == {
        "file": "a.yaml",
        "line": 4,
        "column": 2,
        "end_line": 4,
        "end_column": 12,
        "text": "description",
    }
    (fix,) = ws.run("validate", "--format", "sarif").json["runs"][0]["results"][0]["fixes"]
    (change,) = fix["artifactChanges"]
    assert change["artifactLocation"] == {"uri": "a.yaml"}
    region = {"startLine": 4, "startColumn": 2, "endLine": 4, "endColumn": 12}
    assert change["replacements"] == [{"deletedRegion": region, "insertedContent": {"text": "description"}}]
    assert ws.run("validate", "--unsafe-fixes", "--format", "json", code=0).json["diagnostics"] == []
    assert path.read_text() == AGENT + "'description': 😀\n"


def test_ignores_silence_each_warning_and_change_no_object(ws):
    ws.write("marked.md", "<<<<<<< HEAD\nText.\n")
    files = project(
        ws,
        "protect: [agnt/x]",
        a=AGENT.replace("id: a", 'id: "a b"  # agentcfg: ignore[open-route]')
        + "description: {$file: marked.md}\n",
        r=b"kind: AgentRoute # why\r\nagent_id: a b\r\nprotocol: two\r\n  lines\r\n",
    )
    before = ws.run("compile", code=0).out
    assert "Ignored 5 warnings in 3 files." in ws.run("validate", "--add-ignores", "--strict", code=0).err
    assert ws.run("compile", code=0).out == before
    assert "ignore[open-route, awkward-id]" in files[0].read_text()
    assert files[1].read_bytes() == (
        b"kind: AgentRoute # why  # agentcfg: ignore[open-route]\r\nagent_id: a b\r\n"
        b"# agentcfg: ignore[overwritten-protocol]\r\nprotocol: two\r\n  lines\r\n"
    )


def test_a_rule_joins_the_comment_and_not_a_text_that_looks_like_one(ws):
    line = 'id: "a # agentcfg: ignore[x]"  # agentcfg: ignore[open-route]'
    (path,) = project(ws, a=AGENT.replace("id: a", line))
    ws.run("validate", "--add-ignores", "--strict", code=0)
    assert path.read_text().startswith(line.replace("route]", "route, awkward-id]"))


def test_errors_and_json_get_no_ignore(ws):
    project(ws, a=AGENT + "zzz: 1\n")
    ws.write("r.json", {"kind": "AgentRoute", "agent_id": "a"})
    result = ws.run("validate", "--add-ignores", code=1)
    assert "No file was changed." in result.err
    assert "1 error and 1 warning" in result.out


@pytest.mark.unmeasured
def test_a_valid_project_loads_no_editing_code(ws):
    ws.copy_example()
    _, err = ws.spawn("validate", env={"PYTHONPROFILEIMPORTTIME": "1"}).communicate(timeout=60)
    assert "agentcfg.compiler.report" in err
    assert not [
        name for name in (".editing", "source.edits", ".overlay", "model.names", ".yamledit") if name in err
    ]


_NUMBERS = st.dictionaries(
    st.sampled_from(["max_retries", "request_timeout_seconds", "retry_delay_seconds"]),
    st.sampled_from([0, 0, 7, "${N}"]),
)
_PROTOCOLS = st.sampled_from([{}, {"protocol": "http"}, {"protocol": "a2a"}, {"protocol": "agent"}])


@pytest.mark.unmeasured
@settings(max_examples=40)
@given(
    st.lists(st.tuples(_NUMBERS, _PROTOCOLS), min_size=3, max_size=3),
    st.sampled_from([dump_yaml, json.dumps]),
)
def test_a_safe_fix_never_changes_the_compiled_objects(ws, layers, dump):
    def companions(network, protocol):
        provider = {"kind": "Provider", "id": "p", "provider_type": "openai", "api_key": "${KEY}"}
        route = {"kind": "AgentRoute", "id": "r", "agent_id": "a", **protocol}
        return {"companions": [provider | ({"network": network} if network else {}), route]}

    template = {"kind": "Template", "id": "t", **companions(*layers[0])}
    agent = {"id": "a", "name": "A", "extends": ["t"], **companions(*layers[1])}
    agent["runtime"] = {"type": "acp", "acp": {"agent_type": "codex", "cwd": "/srv"}}
    agent["environments"] = {"two": companions(*layers[2])}
    environments = "secrets: [KEY]\nenvironments: {one: {vars: {N: 0}}, two: {vars: {N: 3}}}"
    project(ws, environments, a=dump(agent), t=dump(template))

    def compiled():
        return [ws.run("compile", "--env", name, code=0).out for name in ("one", "two")]

    before = compiled()
    for fix in (found["fix"] for found in ws.findings() if found.get("fix", {}).get("safe")):
        (edit,) = fix["edits"]
        where = Range(
            "", (edit["line"] - 1, edit["column"] - 1), (edit["end_line"] - 1, edit["end_column"] - 1)
        )
        content = (path := ws.root / edit["file"]).read_bytes()
        path.write_bytes(apply_edits(content, [Edit(where, edit["text"])]))
        assert compiled() == before
        path.write_bytes(content)
    ws.run("validate", "--fix", code=0)
    assert compiled() == before
