"""The commands and the Python API, on objects of all eight kinds."""

import json
import re

import pytest

import agentcfg
from agentcfg.data.hashes import digest
from agentcfg.model.kinds import KINDS
from agentcfg.schema.check import schema_findings
from tests.support.builders import builtin_agent
from tests.support.every_kind import as_bundle, define_all, every_kind
from tests.support.site import Site

LISTS = {spec.json_key for spec in KINDS.values()}


def deployed(site):
    define_all(site, every_kind())
    site.apply()
    return site


def lists(site, *words):
    output = site.ws.run(*words, "--format", "json", code=0).json
    assert output.pop("format_version") == 1
    assert not list(schema_findings("compile-output", {"format_version": 1, **output}))
    return output


def table(site, *words):
    """Each row of `get` by its id, as its other cells."""
    rows = (re.split(" {2,}", line) for line in site.ws.run("get", *words, code=0).out.splitlines())
    return {row[0]: row[1:] for row in rows}


@pytest.mark.unmeasured
def test_get_shows_what_compile_does(any_site):
    site = deployed(any_site)
    compiled = lists(site, "compile")
    assert compiled.keys() == LISTS and lists(site, "get") == compiled
    assert site.ws.run("get", "--format", "yaml").out == site.ws.run("compile").out


def test_get_takes_every_kind_whoever_owns_it(site):
    other = Site(deployed(site).ws, site.store, name="other")
    assert lists(other, "get").keys() == LISTS and all(lists(other, "get").values())
    assert lists(other, "get", "provider/*").keys() == LISTS
    assert lists(other, "get", "main")["providers"]


@pytest.mark.unmeasured
@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("support", {"agents": 1, "virtual_keys": 1}),
        ("virtual_key/support", {"virtual_keys": 1}),
        ("*support", {"agents": 1, "virtual_keys": 1, "llm_routes": 1}),
        ("main/*", {"managed_models": 2}),
        ("managed_model/main/old/big", {"managed_models": 1}),
    ],
)
def test_get_takes_a_selector(site, selector, expected):
    found = lists(deployed(site), "get", selector)
    assert {name: len(items) for name, items in found.items() if items} == expected


def test_a_selector_that_fits_nothing_gets_a_hint(site):
    assert '"provider/main"' in deployed(site).refusal("get", "provder/main")["hint"]
    assert '"main"' in site.refusal("get", "provider/mian")["hint"]
    assert '"provider/main"' in site.ws.run("history", "provder/main", code=0).err


def test_the_tables_of_a_gateway(gateway_site):
    site = deployed(gateway_site)
    site.gateway.put({"kind": "Provider", "id": "fixed", "provider_type": "ollama"}, read_only=True)
    site.gateway.put({"kind": "VirtualKey", "id": "old", "expires_at": "2020-01-01T02:00:00+02:00"})
    rows = table(site)
    assert rows["main/old/big"] == ["no capability", "disabled", "shop", "-"]
    assert rows["main/small"] == ["-", "enabled", "shop", "-"]
    assert rows["fixed"] == ["ollama", "-", "enabled,read-only", "-", "-"]
    assert rows["old"][:4] == ["every route", "2020-01-01 00:00:00", "expired", "-"]
    assert rows["pool"][:5] == ["openai", "main", "/llm/pool", "key", "enabled"]


def test_a_keys_secret_is_printed_when_asked_for_and_no_model_is_listed_for_it(gateway_site):
    site = deployed(gateway_site)
    secret, start = site.gateway.held("virtual_key")["support"]["key"], len(site.gateway.log)
    asked = ("virtual_key/support", "--show-secrets")
    assert table(site, *asked)["support"][-1] == secret
    assert lists(site, "get", *asked)["virtual_keys"][0]["key"] == secret
    assert not [request for request in site.gateway.log[start:] if "models" in request.path]


def test_a_sql_store_says_why_a_key_has_no_secret(sql_site):
    result = deployed(sql_site).ws.run("get", "virtual_key/support", "--show-secrets", code=0)
    assert "only a gateway makes one" in result.err


def test_history_takes_a_selector(site):
    deployed(site)
    define_all(site, [*every_kind()[:-1], {**every_kind()[-1], "disabled": True}])
    site.apply()
    for selector, numbers in {"sup*": [2, 1], "agent/support": [1], "virtual_key/*": [2, 1], "x": []}.items():
        applies = site.ws.run("history", selector, "--format", "json", code=0).json["applies"]
        assert [entry["number"] for entry in applies] == numbers
    assert "~virtual_key/support" in site.ws.run("history", code=0).out


@pytest.mark.parametrize("output_format", ["yaml", "bundle"])
def test_what_compile_prints_compiles_to_the_same(site, output_format):
    define_all(site, every_kind())
    expected = lists(site, "compile", "--show-secrets")
    text = site.ws.run("compile", "--show-secrets", "--format", output_format, code=0).out
    site.define()
    site.ws.write("agents/all.yaml", text)
    assert lists(site, "compile", "--show-secrets") == expected


def test_a_bundle_keeps_secrets_as_names_and_refuses_literal_ones(site):
    define_all(site, every_kind())
    refused = site.ws.run("compile", "--format", "bundle", code=1)
    assert refused.err.count("error[bundle-sensitive]") == 6 and "planted" not in refused.text
    site.configure(secrets=["KEY"])
    provider, *others = every_kind("${KEY}")
    provider["network"]["proxy_url"] = "ann:planted@proxy.invalid"
    define_all(site, [provider, *others])
    assert "planted" not in site.ws.run("compile", "--format", "bundle", code=1).text
    provider["network"]["proxy_url"] = "http://${KEY}@proxy.invalid"
    define_all(site, [provider, *others])
    assert site.ws.run("compile", "--format", "bundle", code=0).out.count("${KEY}") == 6


def test_fmt_orders_the_keys_of_documents_and_companions(ws):
    route = "target_policy: {provider_id: p}\nprotocol: openai\nid: r\nkind: LLMRoute\n"
    key = "companions:\n  - allowed_route_ids: [r]\n    id: k\n    kind: VirtualKey\nid: a\n"
    ws.write("a.yaml", f"{route}---\n{key}")
    ws.run("fmt", "a.yaml", code=0)
    keys = re.findall(r"(?m)^[ -]*(\w+):", (ws.root / "a.yaml").read_text())
    assert " ".join(keys) == "kind id protocol target_policy id companions kind id allowed_route_ids"


def test_a_saved_plan_holds_every_section_of_a_bundle(site):
    site.define(as_bundle(every_kind()))
    site.plan("--out", "all.plan")
    assert not list(schema_findings("plan-file", json.loads((site.ws.root / "all.plan").read_text())))
    assert "12 created" in site.ws.run("apply", "--plan", "all.plan", code=0).out


def test_a_saved_plan_with_a_later_kind_is_not_called_damaged(site):
    site.define(*every_kind())
    site.plan("--out", "a.plan")
    saved = json.loads((site.ws.root / "a.plan").read_text().replace('"provider"', '"skill"'))
    site.ws.write("later.plan", json.dumps(saved | {"checksum": digest(saved | {"checksum": ""})}))
    assert site.refusal("apply", "--plan", "later.plan")["hint"] == "upgrade agentcfg"


def test_the_python_api(site):
    site.define(as_bundle(every_kind()))
    desired = agentcfg.compile_project(project=site.ws.root)
    for spec in KINDS.values():
        assert {type(item) for item in getattr(desired, spec.json_key)} == {getattr(agentcfg, spec.document)}
    applied = agentcfg.apply_plan(agentcfg.plan_project(desired), actor="ann")
    assert len(applied.plan.changes) == 12
    assert "planted" not in repr([desired, applied, *(getattr(desired, name) for name in LISTS)])
    site.define(as_bundle([builtin_agent(), {"kind": "Provider", "id": "p"}]))
    assert agentcfg.validate_project(project=site.ws.root)


def test_the_manager_keeps_to_agents(any_site):
    before = lists(deployed(any_site), "get", "--show-secrets")
    with agentcfg.Manager(any_site.store) as manager:
        manager.create(builtin_agent("main"))
        assert [agent.id for agent in manager.list()] == ["main", "support"]
        assert [route.id for route in manager.snapshot().agent_routes] == ["way-in"]
        manager.delete("main")
    assert lists(any_site, "get", "--show-secrets") == before
