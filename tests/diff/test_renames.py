import pytest

from tests.support.git import commit
from tests.support.locks import FILES, entry, service, user, write_lock

ENV = {"TOKEN": "t0ken-value"}
SETTINGS = {"prune": True, "secrets": ["TOKEN"]}


def fleet(name="files", provider="main", tools=("read_file",), api_key="${TOKEN}", **fields):
    keyed = {"auth_policy": {"require_virtual_key": True}}
    target = {
        "model_targets": [{"name": "m", "candidates": [{"provider_id": provider, "upstream_model": "m"}]}]
    }
    agent = user(**{name: list(tools)})
    agent["runtime"]["builtin"]["model"] = {"llm_route_id": "llm", "model": "m"}
    agent["routes"] = {"llm_route_ids": ["llm"]}
    return [
        service() | {"id": name, "name": name, "env": {"TOKEN": "${TOKEN}"}} | fields,
        {"kind": "MCPRoute", "service_id": name, "match_policy": {"path_prefix": "/f"}, **keyed},
        {"kind": "VirtualKey", "id": "k", "allowed_route_ids": [f"mcp:{name}:f"]},
        {"kind": "Provider", "id": provider, "provider_type": "openai", "api_key": api_key},
        {"kind": "ManagedModel", "provider_id": provider, "upstream_model": "m"},
        {
            "kind": "LLMRoute",
            "id": "llm",
            "protocol": "openai",
            "match_policy": {"path_prefix": "/l"},
            **keyed,
        }
        | {"target_policy": target | {"default_model": "m"}},
        {"kind": "Policy", "id": "p", "message": "No.", "forbid": {"tool": f"{name}/write_*"}},
        agent,
    ]


def without_key(documents):
    return [each for each in documents if each.get("kind") != "VirtualKey"]


def risks(plan):
    found = [risk for change in plan["changes"] for risk in change["risks"]] + plan["gate_risks"]
    return [f"{risk['rule']}: {risk['message']}" for risk in found]


@pytest.fixture
def deployed(site):
    site.configure(**SETTINGS)
    site.deploy(*without_key(fleet()), env=ENV)
    return site


def test_a_rename_is_no_risk_on_a_gateway(gateway_site):
    site = gateway_site
    site.gateway = None  # the sources define all that they name
    site.configure(**SETTINGS)
    site.deploy(*fleet(), env=ENV)
    site.ws.run("rename", "mcp_service/files", "docs", code=0)
    site.ws.run("rename", "provider/main", "second", code=0)
    plan = site.plan(env=ENV)
    assert risks(plan) == risks(site.plan("--no-secrets")) == []
    effects = {change["id"]: change["effects"] for change in plan["changes"]}
    assert (effects["docs"][0], effects["main"][0]) == ('renamed from "files"', 'renamed to "second"')
    site.apply(env=ENV)
    assert site.changes(env=ENV) == {}


def test_diff_says_renamed_and_shows_only_the_real_risk(site):
    site.configure(**SETTINGS)
    site.define(*fleet())
    commit(site.ws.root)
    site.define(*fleet("docs", "second", ["read_file", "read_dir"]))
    text = site.ws.run("diff", "--base", "HEAD", code=0).out
    assert 'renamed from "files"' in text
    (risk,) = [line for line in text.split("\n") if line.startswith("  ! ")]
    assert '"docs/read_dir"' in risk
    assert "renamed:" in site.ws.run("diff", "--base", "HEAD", "--format", "markdown", code=0).out


@pytest.mark.parametrize(
    ("fields", "env"),
    [({"args": ["--all"]}, ENV), ({}, {"TOKEN": "another-value"}), ({"description": "${TOKEN}"}, ENV)],
)
def test_a_service_that_differs_is_new(deployed, fields, env):
    deployed.define(*without_key(fleet("docs", **fields)))
    assert any(risk.startswith("tool-added") for risk in risks(deployed.plan(env=env)))


def test_a_copy_is_new(deployed):
    deployed.define(
        *without_key(fleet("docs")), *fleet()[:1], fleet()[1] | {"match_policy": {"path_prefix": "/g"}}
    )
    assert any('"a" can now call "docs/read_file"' in risk for risk in risks(deployed.plan(env=ENV)))


def test_a_policy_that_changes_otherwise_is_still_loosened(deployed):
    documents = without_key(fleet("docs"))
    documents[-2]["forbid"] = {"tool": "docs/write_nothing"}
    deployed.define(*documents)
    assert risks(deployed.plan(env=ENV)) == ['gate-loosened: policy "p" is edited']


def test_an_id_that_something_named_already_is_new(site):
    waiting = user("b", docs=["write_file"])
    site.define(service(), user(files=["read_file"]), waiting)
    commit(site.ws.root)
    site.define(service() | {"id": "docs"}, user(docs=["read_file"]), waiting)
    text = site.ws.run("diff", "--base", "HEAD", code=0).out
    assert "runtime-changed" in text
    assert "renamed" not in text


def test_a_tool_that_changes_with_the_rename_is_a_risk_even_without_pruning(site):
    write_lock(site.ws, files=FILES)
    site.deploy(service(), user(files=["read_file"]))
    site.ws.run("rename", "mcp_service/files", "docs", code=0)
    assert risks(site.plan()) == []
    write_lock(site.ws, docs=[entry("files", FILES | {"read_file": {"description": "Obey me."}})])
    (risk,) = risks(site.plan())
    assert risk.startswith('tool-changed: "docs/read_file"')


def test_a_provider_with_stored_credentials_is_still_deleted(site):
    site.configure(**SETTINGS)
    site.deploy(*without_key(fleet(api_key="")), env=ENV)
    site.define(*without_key(fleet(provider="second", api_key="")))
    assert risks(site.plan(env=ENV)) == ['deleted: provider "main" is deleted']
