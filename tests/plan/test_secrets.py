import hashlib
from pathlib import Path

import pytest

import agentcfg
from agentcfg.ledger.states import last_states
from tests.support.builders import acp_agent, builtin_agent
from tests.support.site import Site

pytestmark = pytest.mark.usefixtures("quick_scrypt")

OLD, NEW = {"KEY": "planted-old"}, {"KEY": "planted-new"}
PROMPT = "runtime.builtin.system_prompt"
READERS = (
    *(["plan", "--prune", "--format", name] for name in ("text", "json", "markdown")),
    ["plan", "--no-secrets"],
    *(["get", "--format", name] for name in ("table", "yaml", "json")),
    *(["history", "--format", name] for name in ("table", "json")),
)


@pytest.fixture
def site(site):
    site.configure(secrets=["KEY"])
    return site


def team(name, prompt):
    children = [{"name": name, "system_prompt": prompt}, {"name": "other", "system_prompt": "plain"}]
    return builtin_agent(topology={"kind": "sequential", "sub_agents": children})


def assert_hidden(site, env):
    texts = [site.ws.run(*command, env=env, code=0).text for command in READERS]
    site.ws.run("plan", "--prune", "--out", "saved.plan", env=env, code=0)
    texts += [(site.ws.root / "saved.plan").read_text(), site.ledger_text()]
    for text in texts:
        assert "planted" not in text
        assert not any(hashlib.sha256(env["KEY"].encode()).hexdigest()[:8] in text for env in (OLD, NEW))


def fields(site, *arguments, env=None):
    changes = site.plan(*arguments, env=env)["changes"]
    return [(item["path"], item["before"], item["after"]) for change in changes for item in change["fields"]]


def test_a_secret_stays_hidden_through_its_whole_life(any_site):
    any_site.configure(secrets=["KEY"])
    keeper = builtin_agent("keeper")
    holders = [builtin_agent(system_prompt="Use ${KEY}\nwell"), acp_agent(env={"A": "${KEY}"}, cwd="/${KEY}")]
    steps = [(holders, OLD), (holders, NEW), ([builtin_agent(system_prompt="plain")], NEW)]
    for documents, env in steps:
        any_site.define(keeper, *documents)
        assert_hidden(any_site, env)
        assert "planted" not in any_site.apply("--prune", env=env).text
    assert "plain" in any_site.ws.run("get", "--format", "yaml").out


def test_a_rotation_is_a_change_with_both_sides_masked(site):
    site.deploy(builtin_agent(system_prompt="Use ${KEY}"), env=OLD)
    assert fields(site, env=OLD) == []
    assert fields(site, env=NEW) == [(PROMPT, "(sensitive)", "(sensitive)")]
    assert f"{PROMPT}: (sensitive) -> (sensitive)" in site.ws.run("plan", env=NEW).out
    site.apply(env=NEW)
    assert site.stored()["support"]["runtime"]["builtin"]["system_prompt"] == "Use planted-new"
    assert b"planted-old" not in Path(site.store).read_bytes()


def test_a_secret_is_bound_by_name_and_read_at_apply(site):
    site.define(builtin_agent(system_prompt="${KEY}"))
    assert site.plan(env=OLD) == site.plan(env=NEW)
    site.ws.run("plan", "--out", "saved.plan", env=OLD, code=0)
    assert site.refusal("apply", "--plan", "saved.plan")["rule"] == "missing-secret"
    site.ws.run("apply", "--plan", "saved.plan", env=NEW, code=0)
    assert site.changes(env=NEW) == {}


def test_the_ledger_does_not_depend_on_a_secrets_value(site):
    kept = []
    for value, env in (("planted-1", OLD), ("planted-2", NEW)):
        site.deploy(builtin_agent(system_prompt="${KEY}"), acp_agent(env={"A": value}), env=env)
        with site.target() as target:
            kept.append({key: (each.wire, each.digest) for key, each in last_states(target.ledger)})
    assert kept[0] == kept[1]


def test_it_stays_hidden_when_its_item_is_renamed_in_the_store(site):
    site.deploy(team("writer", "${KEY}"), env=OLD)
    site.hotfix("support", runtime=team("renamed", "planted-old")["runtime"])
    site.define(team("writer", "plain"))
    assert_hidden(site, OLD)


def test_it_stays_hidden_when_items_trade_names_in_the_store(site):
    site.deploy(team("writer", "${KEY}"), env=OLD)
    runtime = team("writer", "planted-old")["runtime"]
    first, second = runtime["builtin"]["topology"]["sub_agents"]
    first["name"], second["name"] = second["name"], first["name"]
    site.hotfix("support", runtime=runtime)
    assert_hidden(site, OLD)


def test_import_learns_of_it_from_the_sources_when_the_ledger_is_gone(ws, gateway):
    site = Site(ws, gateway.url, gateway=gateway, ledger=".agentcfg/ledger.db")
    site.configure(secrets=["KEY"])
    site.deploy(builtin_agent(system_prompt="Use ${KEY}."), env=OLD)
    (ws.root / ".agentcfg" / "ledger.db").unlink()
    ws.run("import", "copy", code=0)
    assert "planted" not in (ws.root / "copy" / "agents" / "support.yaml").read_text()


def test_it_stays_hidden_while_its_value_is_still_there(site):
    site.deploy(builtin_agent(system_prompt="${KEY}"), env=OLD)
    site.deploy(builtin_agent(system_prompt="planted-old"))
    site.deploy(builtin_agent(system_prompt="planted-old, and more"))
    assert_hidden(site, OLD)


def test_it_stays_hidden_in_an_object_that_an_apply_leaves_out(site):
    site.deploy(
        builtin_agent("a", system_prompt="${KEY}"), builtin_agent("b", system_prompt="${KEY}"), env=OLD
    )
    site.define(builtin_agent("a"), builtin_agent("c"))
    site.apply("--target", "c")
    assert_hidden(site, OLD)


def test_it_stays_hidden_from_another_project(site):
    site.deploy(builtin_agent(system_prompt="${KEY}"), env=OLD)
    rival = Site(site.ws, name="rival")
    rival.define(builtin_agent())
    assert fields(rival, "--adopt") == [(PROMPT, "(sensitive)", None)]


def test_the_sources_hide_it_where_the_ledger_is_lost(gateway_site):
    gateway_site.configure(secrets=["KEY"])
    gateway_site.deploy(team("writer", "${KEY}"), env=OLD)
    (gateway_site.ws.root / "ledger.db").unlink()
    gateway_site.configure(secrets=["KEY"], manage=["agent/*"])
    gateway_site.define(team("renamed", "${KEY}"))
    assert_hidden(gateway_site, NEW)


def test_a_secret_name_of_an_item_or_a_route_is_hidden(site):
    site.deploy(team("${KEY}", "one"), builtin_agent("a", route="${KEY}"), env=OLD)
    site.define(team("${KEY}", "two"), builtin_agent("a", route="${KEY}"))
    assert_hidden(site, OLD)
    assert_hidden(site, NEW)
    site.define(builtin_agent("b", route="${KEY}"))
    assert "planted" not in site.ws.run("plan", env=OLD, code=1).text


def test_a_urls_credential_is_hidden_and_its_change_is_shown(site):
    def remote(password):
        return {
            "id": "r",
            "name": "R",
            "runtime": {"type": "http", "http": {"endpoint": f"https://u:{password}@h"}},
        }

    site.deploy(remote("planted-old"))
    site.define(remote("planted-new"))
    assert "endpoint: a (sensitive) part changes" in site.ws.run("plan").out
    assert_hidden(site, OLD)


def test_no_repr_shows_it(site, monkeypatch):
    monkeypatch.setenv("KEY", "planted-old")
    site.define(builtin_agent(system_prompt="${KEY}"))
    plan = agentcfg.plan_project(agentcfg.compile_project())
    assert "planted" not in repr(plan) + repr(plan.writes) + repr(agentcfg.apply_plan(plan)) + repr(
        plan.basis
    )


def test_no_secrets_leaves_only_those_fields_uncompared(site):
    def sources(model, names):
        tools = [{"mcp_service_id": "s", "tools": names}]
        coder = acp_agent(env={"A": "${KEY}"}, default_model=model, codex={"adapter_args": ["-k", "${KEY}"]})
        return team("${KEY}", "${KEY}"), coder, builtin_agent("t", services=["s"], tools=tools)

    site.deploy(*sources("fast", ["${KEY}", "get"]), env=OLD)
    assert site.refusal("plan")["rule"] == "missing-secret"
    site.define(*sources("smart", ["get", "${KEY}"]))
    assert fields(site, "--no-secrets", env=NEW) == [("runtime.acp.default_model", "fast", "smart")]
    assert "--no-secrets" in site.ws.run("plan", "--no-secrets").out


def test_no_secrets_shows_a_secret_field_that_is_new_and_cant_be_applied(site):
    site.deploy(builtin_agent())
    site.define(builtin_agent(system_prompt="${KEY}"))
    assert fields(site, "--no-secrets") == [(PROMPT, None, "(sensitive)")]
    with pytest.raises(agentcfg.UsageError):
        agentcfg.apply_plan(agentcfg.plan_project(agentcfg.compile_project(read_secrets=False)))


def test_broken_sources_and_a_lost_ledger_do_not_uncover_it(ws, gateway):
    site = Site(ws, gateway.url, gateway=gateway, ledger=".agentcfg/ledger.db")
    site.configure(secrets=["KEY"])
    site.deploy(builtin_agent(system_prompt="Use ${KEY}."), env=OLD)
    ws.write("agents/broken.yaml", "id: [")
    assert "planted" not in ws.run("get", "agent/*", "--format", "yaml", code=0).text
    (ws.root / ".agentcfg" / "ledger.db").unlink()
    for command in (["get", "--format", "yaml"], ["import", "copy"]):
        assert "can't tell where secrets are" in ws.run(*command, code=1).err
    assert not (ws.root / "copy").exists()
    ws.run("get", "--show-secrets", code=0)
