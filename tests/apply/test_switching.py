"""`disable` and `enable`."""

import socket

import pytest

import agentcfg
from tests.support.builders import acp_agent, agent_route, builtin_agent, card_agent
from tests.support.every_kind import define_all, every_kind
from tests.support.gateway_double import GatewayDouble
from tests.support.site import Site

pytestmark = pytest.mark.usefixtures("quick_scrypt")

KEY = {"KEY": "planted"}
RISKY = {"require": "risky"}
ONE_DATABASE_AND_A_GATEWAY = pytest.mark.parametrize("any_site", ["sqlite", "gateway"], indirect=True)
"""For a test of planning, whose statements other tests run on PostgreSQL."""


def disable(site, *words, code=0):
    return site.ws.run("disable", *words, "--reason", "it leaks", "--as", "ann", "--yes", code=code)


def enable(site, *words, code=0):
    return site.ws.run("enable", *words, "--as", "ann", "--yes", code=code)


def is_off(site, name="coder"):
    return site.stored()[name]["disabled"]


def everything(site):
    output = site.ws.run("get", "--show-secrets", "--format", "json", code=0).json
    lists = {name: items for name, items in output.items() if isinstance(items, list)}
    return {
        (name, index): {key: value for key, value in item.items() if key != "updated_at"}
        for name, items in lists.items()
        for index, item in enumerate(items)
    }


def test_it_needs_no_source_secret_or_approval_and_survives_applies(any_site):
    site = any_site
    site.configure(secrets=["KEY"])
    site.deploy(acp_agent(cwd="/${KEY}"), env=KEY)
    site.configure(secrets=["KEY"], approval={"require": "always"})
    site.apply(env=KEY)
    broken = site.ws.write("agents/broken.yaml", "id: [")
    assert "planted" not in disable(site, "coder").text
    assert site.stored()["coder"]["runtime"]["acp"]["cwd"] == "/planted"
    last = site.history()[0]
    assert (last["actor"], last["outcome"], len(last["changes"])) == ("ann", "applied", 1)
    broken.unlink()
    said = site.apply(env=KEY).out
    assert "No changes" in said
    assert '"ann"' in said
    assert "it leaks" in said
    assert is_off(site)


def test_its_entry_shows_its_field_and_can_be_rolled_back_to(any_site):
    site = any_site
    site.deploy(acp_agent(cwd="/first"))
    disable(site, "coder")
    assert "disabled: false -> true" in site.ws.run("history", "--number", "2", code=0).out
    site.deploy(acp_agent(cwd="/second"))
    site.ws.run("rollback", "2", "--yes", code=0)
    assert site.stored()["coder"]["runtime"]["acp"]["cwd"] == "/first"
    enable(site, "coder")
    assert not is_off(site)
    assert "disabled: true -> false" in site.ws.run("history", "--number", "5", code=0).out


@ONE_DATABASE_AND_A_GATEWAY
def test_edits_reach_an_object_that_is_kept_off(any_site):
    site = any_site
    site.deploy(acp_agent())
    disable(site, "coder")
    site.define(acp_agent() | {"name": "New"})
    site.ws.run("plan", "--out", "a.plan", code=0)
    assert "drift" not in site.ws.run("apply", "--plan", "a.plan", code=0).out
    assert (site.stored()["coder"]["name"], is_off(site)) == ("New", True)
    enable(site, "coder")
    assert not is_off(site)
    assert site.changes() == {}


@ONE_DATABASE_AND_A_GATEWAY
def test_every_kind_goes_off_and_comes_back_as_it_was(any_site):
    site = any_site
    define_all(site, every_kind())
    site.apply()
    before = everything(site)
    assert "planted" not in disable(site, "*", "managed_model/*").text
    for place, item in everything(site).items():
        off = {"enabled": False, "capability_overrides": {}} if "enabled" in item else {"disabled": True}
        assert item == before[place] | off
    assert site.changes() == {}
    assert "stays off" in enable(site, "*", "managed_model/*").out
    assert everything(site) == before
    assert site.changes() == {}


@ONE_DATABASE_AND_A_GATEWAY
def test_another_project_disables_without_taking_over(any_site):
    site = any_site
    site.deploy(acp_agent())
    site.configure(name="on-call")
    disable(site, "agent/cod*")
    site.configure()
    assert "No changes" in site.apply().out
    assert is_off(site)
    site.define(acp_agent("other"))
    assert site.plan()["leftovers"] == [{"kind": "agent", "id": "coder"}]


def test_enable_waits_for_an_approval_that_counts_once(any_site):
    site = any_site
    site.deploy(acp_agent())
    site.configure(approval=RISKY)
    site.apply()
    disable(site, "coder")
    site.configure()  # the ledger remembers the gate
    plan = enable(site, "coder", "--format", "json", code=3).json
    assert [risk["rule"] for risk in plan["changes"][0]["risks"]] == ["enabled"]
    assert is_off(site)
    site.ws.run("approvals", "approve", plan["plan_id"], "--as", "bo", code=0)
    enable(site, "coder")
    assert not is_off(site)
    assert site.history()[0]["approved_by"] == "bo"
    disable(site, "coder")
    enable(site, "coder", code=3)


def test_switching_on_in_the_store_passes_no_gate(site):
    site.deploy(acp_agent())
    site.configure(approval=RISKY)
    disable(site, "coder")
    site.hotfix("coder", disabled=False)
    enable(site, "coder", code=3)
    assert site.plan()["changes"][0]["fields"] == [{"path": "disabled", "before": False, "after": True}]


@ONE_DATABASE_AND_A_GATEWAY
def test_a_plan_from_before_does_not_switch_it_on(any_site):
    site = any_site
    site.deploy(acp_agent())
    site.define(acp_agent() | {"name": "New"})
    site.ws.run("plan", "--out", "a.plan", code=0)
    disable(site, "coder")
    assert site.refusal("apply", "--plan", "a.plan")["rule"] == "stale-plan"
    assert is_off(site)


def test_drift_is_still_seen_afterwards(site):
    site.deploy(acp_agent())
    site.hotfix("coder", name="Edited")
    disable(site, "coder")
    enable(site, "coder")
    assert site.plan()["changes"][0]["drift"]


def test_enable_leaves_off_what_the_sources_disable(site):
    site.deploy(acp_agent(), builtin_agent() | {"disabled": True})
    assert "Left off" in enable(site, "support").out
    disable(site, "coder")
    site.deploy(acp_agent() | {"disabled": True})
    enable(site, "*")
    assert is_off(site)
    assert is_off(site, "support")
    site.deploy(acp_agent())
    assert not is_off(site)


def test_it_says_so_if_only_the_ledger_changes(site):
    site.deploy(acp_agent() | {"disabled": True})
    for command, words in ((disable, "keeps it off"), (enable, "no longer keeps it off")):
        assert "0 deleted, 1 changed only in the ledger." in command(site, "coder").out
        assert f"The ledger {words}." in site.ws.run("history", "--changes", "--limit=1", code=0).out


def test_a_deleted_object_comes_back_off_until_enable(site):
    site.deploy(acp_agent(), builtin_agent())
    disable(site, "coder")
    site.define(builtin_agent())
    site.apply("--prune")
    site.deploy(acp_agent(), builtin_agent())
    assert is_off(site)
    site.define(builtin_agent())
    site.apply("--prune")
    enable(site, "coder")
    site.deploy(acp_agent(), builtin_agent())
    assert not is_off(site)


def test_bad_input_changes_nothing(site):
    site.deploy(acp_agent())
    assert 'did you mean "coder"' in disable(site, "coder", "codre", code=1).text
    assert "reason is empty" in site.ws.run("disable", "coder", "--reason", " ", "--yes").text
    assert site.refusal("disable", "coder", "--reason", "x")["rule"] == "not-confirmed"
    assert not is_off(site)
    disable(site, "coder")
    assert "No changes" in disable(site, "coder").out
    assert len(site.history()) == 2


def test_a_held_lock_stops_only_enable(any_site):
    site = any_site
    site.deploy(acp_agent())
    with site.target() as target, target.ledger.lock("a stuck job", 0):
        assert "without the lock" in disable(site, "coder", "--lock-timeout", "0").err
        assert "holds the lock" in enable(site, "coder", "--lock-timeout", "0", code=1).err
    site.apply()
    assert is_off(site)


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield str(bound.getsockname()[1])


@pytest.mark.parametrize("ledger", ["damaged.db", "${UNSET_LEDGER}", "postgresql://127.0.0.1:PORT/ledger"])
def test_a_gateway_is_written_while_the_ledger_is_down(gateway_site, closed_port, ledger):
    site = gateway_site
    site.configure(secrets=["KEY"])
    site.deploy(acp_agent(cwd="/${KEY}"), env=KEY)
    site.ws.write("damaged.db", "no database, but long enough to be taken for the start of one" * 3)
    site.configure(ledger=ledger.replace("PORT", closed_port))
    said = disable(site, "coder", "--format", "json").text
    assert "the next apply may undo it" in said
    assert "planted" not in said
    enable(site, "coder", code=1)
    site.configure(secrets=["KEY"])
    assert is_off(site)
    disable(site, "coder")
    assert site.changes(env=KEY) == {}
    enable(site, "coder")
    assert not is_off(site)


def test_a_refusal_leaves_the_other_objects_off(gateway_site):
    site = gateway_site
    site.deploy(acp_agent("a"), acp_agent("b"))
    site.gateway.fail(400, write=2, body={"error": "no"})
    assert 'agent "b" is not switched' in disable(site, "a", "b", code=1).err
    assert (is_off(site, "a"), is_off(site, "b")) == (True, False)
    assert site.history()[0]["outcome"] == "partial"
    assert site.changes() == {}


def test_unknown_fields_are_sent_back(gateway_site):
    site = gateway_site
    site.deploy(acp_agent())
    site.gateway.agents["coder"]["later"] = {"kept": 1}
    disable(site, "coder")
    assert b'"later":{"kept":1}' in next(r.body for r in site.gateway.log if r.method == "PUT")


def test_an_a2a_route_is_written_while_its_agent_is_on(ws):
    with GatewayDouble("0.7.3") as gateway:
        site = Site(ws, gateway.url, gateway=gateway, ledger="ledger.db")
        site.configure(gateway={"version": "0.7.3"})
        route = agent_route("remote", id="remote", protocol="a2a")
        route["match_policy"]["host"] = "agents.example.com"
        site.deploy(card_agent(), route)
        before = gateway.contents()
        disable(site, "remote")
        assert all(item["disabled"] for item in gateway.contents().values())
        enable(site, "remote")
        assert gateway.contents() == before
        disable(site, "agent/remote")
        assert "disable the agent" in disable(site, "agent_route/remote", code=1).err
        assert site.changes() == {}


def test_the_python_api(site):
    site.deploy(acp_agent())
    applied = agentcfg.disable_objects("coder", reason="it leaks", project=site.ws.root, actor="ann")
    assert [change.key.id for change in applied.plan.changes] == ["coder"]
    site.configure(approval=RISKY)
    with pytest.raises(agentcfg.ApprovalRequiredError):
        agentcfg.enable_objects("coder", project=site.ws.root, actor="ann")
    assert is_off(site)


@pytest.mark.parametrize(
    "fault",
    [
        {"protcet": ["support"]},
        {"prune": "often", "approval": {"require": "sometimes"}},
        {"gateway": {"version": "next"}},
        {"environments": {"default": {"max_deletes": -1}, "other": {"store": 5}}},
    ],
)
def test_a_fault_in_the_project_file_that_is_not_about_the_connection_is_passed_by(site, fault):
    site.deploy(acp_agent())
    site.configure(**fault)
    disable(site, "coder", "--env", "default")
    site.configure()
    assert is_off(site)


@pytest.mark.parametrize("text", ["name: shop\nstroe: other.db", "name: [", "store: a.db\nstore: b.db"])
def test_if_the_store_is_in_doubt_it_must_be_named(site, text):
    site.deploy(acp_agent())
    site.ws.write("agentcfg.yaml", text)
    assert "name the store with --store" in disable(site, "coder", code=1).err
    disable(site, "coder", "--store", site.store)
    site.configure()
    assert is_off(site)


@pytest.mark.parametrize(
    ("kind", "why"),
    [
        ("agent", "being switched off"),
        ("provider", "for lack of a model"),
        ("managed_model", "for lack of a model"),
        ("llm_route", "for lack of a model"),
        ("mcp_service", "for lack of an MCP service"),
        ("agent_route", "since no caller is left"),
        ("virtual_key", "since no caller is left"),
        ("mcp_route", None),
    ],
)
@ONE_DATABASE_AND_A_GATEWAY
def test_it_lists_the_agents_that_will_stop_working(any_site, kind, why):
    agent = builtin_agent(route="pool", tools=[{"mcp_service_id": "docs"}])
    agent["runtime"]["builtin"]["model"]["model"] = "fast"
    agent["resources"] = {"mcp_service_ids": ["docs"]}
    define_all(any_site, [agent if "runtime" in each else each for each in every_kind()])
    any_site.apply()
    notices = disable(any_site, f"{kind}/*", "--format", "json").json["notices"]
    expected = [f'1 agent will stop working, {why}: "support".'] if why else []
    assert [notice for notice in notices if "will stop" in notice] == expected


def pool_user(site, *models, **builtin):
    """Apply an agent on the logical route `pool`, whose one target has `small` and these further models."""
    agent = builtin_agent(route="pool", **builtin)
    agent["runtime"]["builtin"]["model"]["model"] = "fast"
    agent["routes"]["llm_route_ids"].append("llm-support")
    documents = [agent if "runtime" in each else each for each in every_kind()]
    [pool] = (each["target_policy"] for each in documents if each.get("id") == "pool")
    for name in models:
        model = {"provider_id": "main", "upstream_model": name}
        pool["model_targets"][0]["candidates"].append(model)
        documents.append({"kind": "ManagedModel", **model})
    define_all(site, documents)
    site.apply()


@pytest.mark.parametrize("deleted", [False, True])
def test_a_candidate_without_a_managed_model_keeps_no_agent_working(gateway_site, deleted):
    pool_user(gateway_site, "spare")
    if deleted:
        del gateway_site.gateway.managed_models["main", "spare"]
    assert ("for lack of a model" in disable(gateway_site, "managed_model/main/small").text) == deleted


def test_an_agent_does_not_stop_for_a_model_that_no_node_calls(site):
    step = {"name": "step", "model": {"llm_route_id": "llm-support"}}
    pool_user(site, topology={"kind": "sequential", "sub_agents": [step]})
    assert "will stop" not in disable(site, "managed_model/main/small").text
