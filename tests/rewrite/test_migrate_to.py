"""`migrate --to`, for projects and bundles."""

import json
import re

import pytest
import yaml

from agentcfg.yamledit import text_file
from tests.support.builders import agent_route, builtin_agent

PROJECT = """\
name: shop
gateway:
  version: 0.5  # until May
environments:
  dev:
    gateway: {version: v0.6, timeout: 5s}
  prod: {}
"""
TEMPLATE = """\
kind: Template
id: served
policy:
  # Agreed with finance.
  budget: {max_turns_per_day: 5}
companions:
  - kind: LLMRoute
    id: ${AGENT_ID}-chat
    protocol: openai
    match_policy: {path_prefix: "/llm/${AGENT_ID}"}
    auth_policy: {require_virtual_key: true}
    target_policy:
      provider_id: main  # the cheap one
environments:
  prod:
    companions:
      - kind: LLMRoute
        id: ${AGENT_ID}-chat
        target_policy: {provider_id: big}
"""
HTTP = {"id": "far", "name": "Far", "runtime": {"type": "http", "http": {"endpoint": "https://example.com"}}}


def llm_route(name="r", **policy):
    match = {"path_prefix": f"/{name}"}
    return {"id": name, "protocol": "openai", "match_policy": match, "target_policy": policy}


def bundle(**sections):
    return {"apiVersion": "gateway.agw/v1alpha1", "kind": "GatewayBundle", **sections}


def texts(ws):
    return {path.name: path.read_text() for path in ws.root.rglob("*") if path.is_file()}


def errors(ws, *arguments):
    return [found for found in ws.findings(*arguments) if found["severity"] == "error"]


@pytest.fixture
def project(ws):
    ws.write("agentcfg.yaml", PROJECT)
    ws.write("served.yaml", TEMPLATE)
    blocks = {"prod": {"policy": {"$replace": {"budget": {"max_turns_per_day": 9}}}}}
    ws.write("a.json", builtin_agent("a") | {"extends": ["served"], "environments": blocks})
    ws.write("untouched.yaml", "kind:    Template\nid: other\n")
    assert errors(ws) == []
    return texts(ws)


def test_a_project_goes_forward_with_its_comments(ws, project):
    preview = ws.run("migrate", "--to", "0.7", code=0)
    assert "+++ served.yaml" in preview.out and texts(ws) == project
    said = ws.run("migrate", "--to", "0.7.3", "--write", code=0).err
    assert "Converted 3 files to v0.7.3" in said and 'the sources lack "main" and "big"' in said
    assert "delete the http agents" in said and "repair-architecture-config" in said
    assert "served.yaml: `policy.budget` is removed" in said
    after = texts(ws)
    assert after["agentcfg.yaml"] == re.sub(r"v?0\.[56]", '"0.7.3"', PROJECT)
    assert "      provider_target:\n        provider_id: main  # the cheap one\n" in after["served.yaml"]
    assert "{provider_target: {provider_id: big}}" in after["served.yaml"]
    assert "# Agreed with finance." in after["served.yaml"] and "budget" not in str(after)
    assert json.loads(after["a.json"])["environments"]["prod"] == {"policy": {"$replace": {}}}
    assert after["untouched.yaml"] == project["untouched.yaml"]
    assert errors(ws) == []
    assert ws.run("migrate", "--to", "0.7.3", "--write", code=0).err == "Nothing to convert for v0.7.3.\n"
    assert "only goes forward" in ws.run("migrate", "--to", "0.6", code=64).err


def test_an_environment_that_is_ahead_stays_there(ws):
    ws.write("p/agentcfg.yaml", "name: p\nenvironments:\n  dev: {gateway: {version: 0.7.3}}\n  prod:\n")
    ws.write("p/a.json", builtin_agent("a") | {"policy": {"budget": {"max_turns_per_day": 1}}})
    assert "repair" not in ws.run("migrate", "p", "--to", "0.6", "--write", code=0).err
    settings = yaml.safe_load(texts(ws)["agentcfg.yaml"])
    assert settings["gateway"] == {"version": "0.6"} and "budget" in texts(ws)["a.json"]
    assert settings["environments"]["dev"]["gateway"] == {"version": "0.7.3"}


def test_what_needs_a_person_is_listed_with_its_place(ws):
    ws.write("agentcfg.yaml", "name: p\n")
    ws.write("http.json", HTTP)
    ws.write("a.json", builtin_agent("a"))
    ws.write("one.json", agent_route("a", id="one", protocol="rest"))
    ws.write("tie.json", agent_route("a", id="two"))
    ws.write("a2a.json", agent_route("far", protocol="a2a"))
    ws.write(
        "both.json", llm_route(provider_id="x", provider_target={"provider_id": "y"}) | {"kind": "LLMRoute"}
    )
    for _ in range(2):
        said = ws.run("migrate", "--to", "0.7.3", "--write", code=1).err
        assert set(re.findall(r"(\w+)\.json:\d+:\d+", said)) >= {"http", "tie", "a2a", "both"}
        assert "card_url" in said and "A person must still mend" in said
    assert json.loads(texts(ws)["one.json"])["protocol"] == "agent"


def test_keys_that_gain_a_meaning_are_pointed_out(ws):
    http = HTTP | {"runtime": {"type": "http", "http": {"auth_ref": "c"}}}
    docs = {"agentsmd": {"docs": [{"path": "a", "content": "b"}], "max_total_bytes": 9}}
    agents = [http, builtin_agent("a", middlewares=docs)]
    ws.write("b.json", bundle(agents=agents, agentRoutes=[{"agent_id": "far", "protocol": "a2a"}]))
    said = ws.run("migrate", "b.json", "--to", "0.7.2").err
    assert all(words in said for words in ("`auth_ref` was ignored", "`protocol` was ignored", "hard cap"))


def test_a_move_that_would_change_a_provider_is_refused(ws, project):
    blocks = {"environments": {"prod": {"target_policy": {"provider_id": "y"}}}}
    ws.write("r.json", llm_route(provider_target={"provider_id": "x"}) | {"kind": "LLMRoute"} | blocks)
    before = texts(ws)
    assert "would change the provider" in ws.run("migrate", "--to", "0.7.3", "--write", code=1).err
    assert texts(ws) == before


def test_a_block_that_unsets_the_provider_still_does(ws):
    targets = [{"name": "m", "candidates": [{"provider_id": "x", "upstream_model": "m"}]}]
    blocks = {"environments": {"default": {"target_policy": {"provider_id": None, "model_targets": targets}}}}
    ws.write("agentcfg.yaml", "name: p\n")
    ws.write("r.yaml", yaml.safe_dump(llm_route(provider_id="x") | {"kind": "LLMRoute"} | blocks))
    ws.run("migrate", "--to", "0.7.3", "--write", code=0)
    assert "logical-model" in ws.run("compile", code=0).out


def test_one_unreadable_file_stops_all(ws, project):
    ws.write("z.yaml", "a: [")
    assert "z.yaml" in ws.run("migrate", "--to", "0.7.3", "--write", code=1).err
    assert texts(ws) == project | {"z.yaml": "a: ["}


def test_a_file_that_cant_be_written_has_the_others_put_back(ws, project):
    (ws.root / "agentcfg.yaml").chmod(0o444)
    assert "read-only" in ws.run("migrate", "--to", "0.7.3", "--write", code=1).err
    assert texts(ws) == project


def test_an_interrupt_has_the_files_put_back(ws, project, monkeypatch):
    write = text_file.Rewrite.write

    def write_and_stop(file):
        write(file)
        if file.name == "served.yaml":
            raise KeyboardInterrupt

    monkeypatch.setattr(text_file.Rewrite, "write", write_and_stop)
    assert ws.run("migrate", "--to", "0.7.3", "--write").code != 0
    assert texts(ws) == project


@pytest.mark.parametrize("version", [None, "0.7.3"])
def test_an_export_of_v04(ws, version):
    order = ["api_key", "cliauth_token"]  # shared, so that it is written with an alias
    echoed = {"provider_id": "p", "provider_target": {"provider_id": "p"}, "credential_type_order": order}
    export = bundle(
        providers=[{"id": "p", "provider_type": "openai", "api_key": "planted-key"}],
        llmRoutes=[llm_route("r", **echoed), llm_route("s", provider_id="p", credential_type_order=order)],
        cliAuthAuthenticators=[{"name": name, "enabled": False} for name in ("claude", "codex", "gemini")],
    )
    path, to = ws.write("b.yaml", yaml.safe_dump(export)), ["--to", version] if version else []
    assert "agentcfg migrate" in errors(ws, "b.yaml")[0]["hint"]
    assert "planted-key" not in ws.run("migrate", "b.yaml", *to, code=0).text
    said = ws.run("migrate", "b.yaml", *to, "--write", code=0).err
    assert ("Credentials are in no bundle" in said) == bool(version)
    for route in yaml.safe_load(path.read_text())["llmRoutes"]:
        assert route["target_policy"]["credential_type_order"] == ["api_key", "oauth_token"]
        assert ("provider_id" in route["target_policy"]) == (not version)
    assert errors(ws, "b.yaml", "--gateway-version", version or "0.5") == []


@pytest.mark.parametrize("section", ["providerTypes", "builtinRoutes", "cliAuthAuthenticators"])
def test_validate_does_not_send_to_migrate_what_it_refuses(ws, section):
    ws.write("b.yaml", bundle(**{section: [{"enabled": True}]}))
    [found] = errors(ws, "b.yaml")
    assert "remove this section" in found["hint"] and "migrate" not in found["hint"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "pass --to"),
        (["--to", "0.8"], "preview"),
        (["--to", "x"], "released"),
        (["--to", "0.6"], "no agentcfg"),
    ],
)
def test_bad_arguments(ws, arguments, words):
    assert words in ws.run("migrate", *arguments, code=64).err


@pytest.mark.parametrize(("prod", "added"), [("{gateway: {version: 0.6}}", False), ("{}", True)])
def test_a_version_is_added_at_the_top_only_if_an_environment_inherits_it(ws, prod, added):
    ws.write(
        "agentcfg.yaml", f"name: x\nenvironments:\n  dev: {{gateway: {{version: 0.5}}}}\n  prod: {prod}\n"
    )
    ws.write("a.json", builtin_agent("a"))
    ws.run("migrate", "--to", "0.7.3", "--write", code=0)
    written = yaml.safe_load(texts(ws)["agentcfg.yaml"])
    declared = {"gateway": {"version": "0.7.3"}}
    assert written["environments"] == {"dev": declared, "prod": {} if added else declared}
    assert written.get("gateway") == (declared["gateway"] if added else None)


def test_a_policy_that_the_new_form_would_break_is_reported(ws, project):
    require = {"properties": {"target_policy": {"required": ["provider_id"]}}}
    policy = {"kind": "Policy", "id": "direct", "message": "Name it.", "applies_to": "LLMRoute"}
    ws.write("policy.json", policy | {"require": require})
    assert errors(ws) == []
    assert "error[direct]: Name it." in ws.run("migrate", "--to", "0.7", code=1).text
