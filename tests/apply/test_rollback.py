"""`rollback`: what it restores, what it leaves, and the gates that it meets."""

import shutil
from random import Random

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import agentcfg
from agentcfg.apply.sequence import Callbacks
from agentcfg.data.trees import map_leaves
from agentcfg.ledger.records import Gates
from tests.support.builders import acp_agent, agent_route, builtin_agent
from tests.support.every_kind import define_all, every_kind
from tests.support.gateway_double import GatewayDouble
from tests.support.gateway_project import write_project
from tests.support.git import commit
from tests.support.site import Site
from tests.support.strategies import SCALE, VERSIONS, fleets, whole_gateway
from tests.support.workspace import REPO

pytestmark = pytest.mark.usefixtures("quick_scrypt")

EVERYTHING = ("--prune", "--allow-mass-delete")
GATE = {"require": "always"}
ONE_DATABASE_AND_A_GATEWAY = pytest.mark.parametrize("any_site", ["sqlite", "gateway"], indirect=True)
"""For a test of planning, whose statements other tests run on PostgreSQL."""


def roll_back(site, *arguments, env=None, code=0):
    return site.ws.run(
        "rollback", *arguments, "--yes", "--as", "ann", "--format", "json", env=env, code=code
    ).json


def refusal(site, *arguments):
    """The error of a rollback that must change nothing."""
    before = site.stored(), site.ledger_text()
    found = roll_back(site, *arguments, code=1)["diagnostics"][0]
    assert (site.stored(), site.ledger_text()) == before
    return f"{found['rule']}: {found['message']}"


def content(site):
    return {
        name: {key: value for key, value in item.items() if key not in ("created_at", "updated_at")}
        for name, item in site.stored().items()
    }


def prompt(site, name="support"):
    return site.stored()[name]["runtime"]["builtin"]["system_prompt"]


def two_applies(site):
    for text in ("good", "bad"):
        site.deploy(builtin_agent(system_prompt=text))


def with_gate(site, **approval):
    """Two applies, after which the ledger remembers the gate."""
    two_applies(site)
    site.configure(approval=GATE | approval)
    site.apply()


def with_secrets(documents):
    """The documents with a secret for each literal sensitive value, which no ledger keeps."""
    return map_leaves(documents, lambda path, value: "${KEY}" if {"env", "api_key"} & {*path} else value)


def test_any_fleet_comes_back_as_it_was(any_site):
    past, env = {}, {"KEY": "k"}
    any_site.configure(secrets=["KEY"])
    examples = 5 if any_site.store.endswith(".db") else 3

    @settings(max_examples=examples * SCALE, phases=[Phase.generate])
    @given(st.lists(fleets(), min_size=2, max_size=3), st.integers(0, 1000))
    def apply_and_go_back(some, choice):
        for fleet in some:
            any_site.define(*with_secrets(fleet))
            any_site.apply(*EVERYTHING, "--allow-undo-rollback", env=env)
            past[any_site.history()[0]["number"]] = content(any_site)
        number = list(past)[choice % len(past)]
        roll_back(any_site, str(number), "--allow-mass-delete", env=env)
        assert content(any_site) == past[number]
        assert roll_back(any_site, str(number))["status"] == "unchanged"

    apply_and_go_back()


@pytest.mark.parametrize("version", VERSIONS)
def test_any_whole_gateway_comes_back_as_it_was(ws, version):
    random, past = Random(version), []
    with GatewayDouble(version) as gateway:
        for _ in range(4):
            documents = with_secrets(whole_gateway(random, version))
            write_project(ws, gateway.url, documents, gateway={"version": version}, secrets=["KEY"])
            ws.run("apply", "--yes", *EVERYTHING, env={"KEY": "k"}, code=0)
            past.append(gateway.everything())
        for number in random.sample(range(1, 5), 4):
            ws.run("rollback", str(number), "--yes", "--allow-mass-delete", env={"KEY": "k"}, code=0)
            assert gateway.everything() == past[number - 1]


def test_it_takes_back_the_last_apply_without_sources(any_site):
    any_site.deploy(builtin_agent(system_prompt="good"))
    any_site.deploy(builtin_agent(system_prompt="bad"), builtin_agent("new"))
    any_site.ws.write("agents/0.json", "{broken")
    roll_back(any_site)
    assert (prompt(any_site), list(any_site.stored())) == ("good", ["support"])
    entry = any_site.history()[0]
    assert (entry["command"], entry["rolled_back_to"], entry["emergency"]) == ("rollback", 1, False)
    assert "No changes. 1 object matches entry 1." in any_site.ws.run("rollback", "1", code=0).out
    roll_back(any_site)
    assert prompt(any_site) == "bad"


def test_target_narrows_it(site):
    for text in ("good", "bad"):
        site.deploy(*(builtin_agent(name, system_prompt=text) for name in "ab"))
    assert refusal(site, "--target", "c").startswith("unknown-target")
    roll_back(site, "--target", "a")
    assert (prompt(site, "a"), prompt(site, "b")) == ("good", "bad")


def test_what_is_no_point_to_go_back_to_is_refused(site):
    assert "has no apply" in site.refusal("rollback")["message"]
    site.deploy(builtin_agent())
    assert "entry 1 is the project's first apply" in refusal(site)
    assert refusal(site, "7") == "unknown-entry: the history has no entry 7"
    site.configure(name="other")
    assert refusal(site, "1") == 'no-rollback-point: entry 1 is of project "shop", not of "other"'


def test_an_entry_of_format_1_is_refused(ws):
    site = Site(ws, "store.db")
    shutil.copytree(REPO / "tests/data/format-1", ws.root, dirs_exist_ok=True)
    before = (ws.root / "store.db").read_bytes()
    assert all("does not have the objects of entry" in refusal(site, *words) for words in ((), ("1",)))
    assert "kept no fields" in ws.run("history", "--number", "1", code=0).out
    assert (ws.root / "store.db").read_bytes() == before


def test_it_deletes_only_what_the_project_created_since(site):
    site.configure(manage=["agent/*", "agent_route/*"])
    site.deploy(builtin_agent())
    with agentcfg.Manager(site.store) as manager:
        for name in ("adopted", "stray"):
            manager.create(builtin_agent(name))
    site.deploy(builtin_agent(), builtin_agent("adopted"), builtin_agent("new"))
    notices = roll_back(site)["notices"]
    assert sorted(site.stored()) == ["adopted", "stray", "support"]
    assert any("taken over since then" in notice and "adopted" in notice for notice in notices)


def test_it_leaves_what_another_project_has_taken(site):
    two_applies(site)
    site.configure(name="other")
    site.apply("--adopt")
    site.configure()
    result = roll_back(site, "1")
    assert (result["status"], prompt(site)) == ("unchanged", "bad")
    assert any("no longer the project's" in notice for notice in result["notices"])


def test_the_guards_on_deleting_hold(site):
    site.deploy(builtin_agent())
    site.configure(protect=["a"], max_deletes=1)
    site.deploy(builtin_agent(), *map(builtin_agent, "abc"))
    assert refusal(site).startswith("mass-delete")
    site.configure()
    assert [each["rule"] for each in roll_back(site, code=1)["diagnostics"]] == ["protected"]
    assert sorted(site.stored()) == ["a", "support"]


@ONE_DATABASE_AND_A_GATEWAY
def test_it_keeps_off_what_disable_switched_off(any_site):
    two_applies(any_site)
    any_site.ws.run("disable", "support", "--reason", "leak", "--yes", code=0)
    roll_back(any_site)
    assert (prompt(any_site), any_site.stored()["support"]["disabled"]) == ("good", True)


@ONE_DATABASE_AND_A_GATEWAY
def test_it_does_not_bring_back_a_disable_that_has_ended(any_site):
    site = any_site
    site.deploy(builtin_agent(system_prompt="good"))
    site.ws.run("disable", "support", "--reason", "leak", "--yes", code=0)
    site.deploy(builtin_agent(system_prompt="bad"))
    site.ws.run("enable", "support", "--yes", code=0)
    roll_back(site)
    assert (prompt(site), site.stored()["support"]["disabled"]) == ("good", False)


def test_it_needs_the_approval_that_the_ledger_remembers(any_site):
    with_gate(any_site)
    any_site.configure()
    plan_id = roll_back(any_site, code=3)["plan_id"]
    assert prompt(any_site) == "bad"
    any_site.ws.run("approvals", "approve", plan_id, "--as", "bo", code=0)
    assert (roll_back(any_site)["approved_by"], prompt(any_site)) == ("bo", "good")
    roll_back(any_site, code=3)


@pytest.mark.parametrize(("in_ledger", "in_file"), [(False, False), (False, True), (True, False)])
def test_an_emergency_must_be_allowed_by_both(site, in_ledger, in_file):
    with_gate(site, emergency=in_ledger)
    site.configure(approval=GATE | {"emergency": in_file})
    assert refusal(site, "--emergency", "fire").startswith("emergency-not-allowed")


@ONE_DATABASE_AND_A_GATEWAY
def test_an_allowed_emergency_is_marked_in_history(any_site):
    with_gate(any_site, emergency=True)
    roll_back(any_site, "--emergency", " ", code=64)
    roll_back(any_site, "--emergency", "refunds go out")
    entry = any_site.history()[0]
    assert (entry["emergency"], entry["reason"], entry["approved_by"]) == (True, "refunds go out", None)
    assert "EMERGENCY rollback to 1" in any_site.ws.run("history", code=0).out
    assert prompt(any_site) == "good"
    any_site.apply(code=3)


def test_an_emergency_is_checked_again_under_the_lock(site, monkeypatch):
    with_gate(site, emergency=True)

    def tighten(self):
        site.configure(approval=GATE)
        site.apply()

    monkeypatch.setattr(Callbacks, "confirm_apply", tighten)
    with pytest.raises(agentcfg.RefusedError, match="not allowed"):
        agentcfg.rollback_project(project=site.ws.root, emergency="fire")
    assert prompt(site) == "bad"


@ONE_DATABASE_AND_A_GATEWAY
def test_a_secret_comes_from_the_environment_or_else_stays_as_it_is_live(any_site):
    any_site.configure(secrets=["KEY"])
    for text, value in (("Use ${KEY} well", "one"), ("Shout ${KEY}", "two")):
        any_site.deploy(builtin_agent(system_prompt=text), env={"KEY": value})
    notices = roll_back(any_site)["notices"]
    assert prompt(any_site) == "Use two well"
    assert any("KEY is not set" in notice for notice in notices)
    roll_back(any_site, "1", env={"KEY": "three"})
    assert prompt(any_site) == "Use three well"
    assert "three" not in any_site.ledger_text()


def test_a_secret_with_no_value_anywhere_is_refused(site):
    site.configure(secrets=["KEY", "OTHER"])
    for name in ("KEY", "OTHER"):
        site.deploy(builtin_agent(system_prompt=f"Use ${{{name}}}"), env={name: name.lower()})
    assert refusal(site).startswith("missing-secret: the secret KEY is not set")
    roll_back(site, env={"KEY": ""}, code=1)


@pytest.mark.parametrize("later", ["planted-new", "${KEY}"])
@ONE_DATABASE_AND_A_GATEWAY
def test_a_literal_that_was_changed_stays_as_it_is_live_and_fails_the_rollback(any_site, later):
    any_site.configure(secrets=["KEY"])
    any_site.deploy(acp_agent(cwd="/old", env={"A": "planted-old"}))
    any_site.deploy(acp_agent(cwd="/new", env={"A": later}), env={"KEY": "planted-new"})
    result = roll_back(any_site, code=1)
    acp = any_site.stored()["coder"]["runtime"]["acp"]
    assert (acp["cwd"], acp["env"]) == ("/old", {"A": "planted-new"})
    assert "entry 2 changed its runtime.acp.env.A" in result["diagnostics"][0]["message"]
    assert "planted" not in f"{result} {any_site.ledger_text()}"


@ONE_DATABASE_AND_A_GATEWAY
def test_a_literal_that_no_apply_changed_is_no_obstacle(any_site):
    for folder in ("/old", "/new"):
        any_site.deploy(acp_agent(cwd=folder, env={"A": "planted"}))
    assert any("lacks runtime.acp.env.A" in notice for notice in roll_back(any_site)["notices"])
    acp = any_site.stored()["coder"]["runtime"]["acp"]
    assert (acp["cwd"], acp["env"]) == ("/old", {"A": "planted"})


def test_an_argument_beside_a_secret_comes_back(site):
    site.configure(secrets=["KEY"])
    service = {"kind": "MCPService", "id": "s", "name": "S", "transport": "stdio", "command": "run"}
    for folder in ("/docs", "/"):
        site.deploy(service | {"args": ["--token", "${KEY}", folder]}, env={"KEY": "planted"})
    roll_back(site)
    [stored] = site.ws.run("get", "--show-secrets", "--format", "json", code=0).json["mcp_services"]
    assert stored["args"] == ["--token", "planted", "/docs"]


def test_it_says_that_a_secret_has_had_another_value(site):
    site.configure(secrets=["KEY"])
    for value in ("planted-1", "planted-2"):
        site.deploy(builtin_agent(system_prompt="Use ${KEY}"), env={"KEY": value})
    for env in ({}, {"KEY": "planted-2"}):  # the new value would stay live
        result = site.ws.run("rollback", "--yes", env=env, code=1)
        assert "KEY has got another value since" in result.out
        assert 'error[value-not-kept]: agent "support" keeps the new value of the secret KEY' in result.err
    roll_back(site, env={"KEY": "planted-1"})
    assert prompt(site) == "Use planted-1"


def test_a_secrets_new_value_does_not_fail_a_rollback_of_other_edits(site):
    site.configure(secrets=["KEY"])
    for value, text in (("planted-1", "good"), ("planted-2", "bad")):
        agent = acp_agent(env={"A": "${KEY}", "B": "${KEY}"}) | {"description": text}
        site.deploy(agent, env={"KEY": value})
    notice = (
        'The secret KEY has got another value since, in agent "coder". To go back, set it to the old one.'
    )
    assert notice in roll_back(site, env={"KEY": "planted-2"})["notices"]


def test_two_targets_of_one_change_go_back_to_the_same_point(site):
    for text in ("good", "bad"):
        site.deploy(*(builtin_agent(name, system_prompt=text) for name in "abc"))
    for words in (("--target", "a"), ("--target", "b"), ()):
        roll_back(site, *words)
    assert [prompt(site, name) for name in "abc"] == ["good"] * 3


def test_an_argument_is_not_taken_from_another_flag(site):
    service = {"kind": "MCPService", "id": "s", "name": "S", "transport": "stdio", "command": "run"}
    for flag in ("--token", "--password"):
        site.deploy(service | {"args": [flag, "planted-0123456789abcdef"]})
    assert roll_back(site, code=1)["diagnostics"][0]["rule"] == "value-not-kept"


@ONE_DATABASE_AND_A_GATEWAY
def test_what_lacks_a_value_everywhere_is_held_back_and_the_rest_is_done(any_site):
    any_site.deploy(builtin_agent(system_prompt="good"), acp_agent(env={"A": "x"}), agent_route("coder"))
    any_site.define(builtin_agent(system_prompt="bad"))
    any_site.apply("--prune")
    found = roll_back(any_site, code=1)["diagnostics"]
    assert [each["rule"] for each in found] == ["value-not-kept"] * 2
    assert (prompt(any_site), list(any_site.stored())) == ("good", ["support"])


def test_a_key_comes_back_with_a_new_secret_and_the_plan_says_so(gateway_site):
    site, documents = gateway_site, every_kind()
    define_all(site, documents)
    site.apply()
    old = site.gateway.virtual_keys["support"]["key"]
    define_all(site, documents[:-1])
    site.apply("--prune")
    for _ in range(2):
        assert any("old secret does not come back" in notice for notice in roll_back(site, "1")["notices"])
    assert site.gateway.virtual_keys["support"]["key"] != old


def test_its_entry_names_no_commit(site):
    site.deploy(builtin_agent(system_prompt="good"))
    site.define(builtin_agent(system_prompt="bad"))
    bad = commit(site.ws.root)
    site.apply()
    roll_back(site)
    assert [(entry["commit"], entry["dirty"]) for entry in site.history()[:2]] == [
        (None, False),
        (bad, False),
    ]


def test_its_plan_does_not_speak_of_sources(site):
    for text in ("good", "bad"):
        site.deploy(*(builtin_agent(name) | {"name": text} for name in ("support", "b")))
    site.hotfix("support", name="good")
    site.configure(released=["b"])
    out = site.ws.run("rollback", "--yes", code=0).out
    assert "and the rollback keeps that change" in out and '`released` leaves out agent "b".' in out
    assert "sources" not in out


def test_its_refusal_does_not_speak_of_sources(site):
    site.deploy(acp_agent())
    site.deploy(
        acp_agent(), {"kind": "MCPService", "id": "s", "name": "S", "transport": "stdio", "command": "run"}
    )
    site.configure(name="other")
    site.deploy({"kind": "MCPRoute", "id": "r", "service_id": "s", "match_policy": {"path_prefix": "/r"}})
    site.configure()
    assert "stays as it is in this rollback" in site.refusal("rollback", "--yes")["hint"]


def test_it_says_why_it_keeps_what_another_project_defines_too(site):
    site.deploy(builtin_agent())
    site.deploy(builtin_agent(), builtin_agent("new"))
    site.configure(name="other")
    site.deploy(builtin_agent("new"))
    site.configure()
    assert any('another project too: agent "new"' in notice for notice in roll_back(site)["notices"])
    assert "new" in site.stored()


def policy(**keys):
    return {"kind": "Policy", "id": "rule", "message": "No.", **keys}


@pytest.mark.parametrize("flags", [(), ("--emergency", "fire")])
@ONE_DATABASE_AND_A_GATEWAY
def test_a_policy_holds_for_an_entry_from_before_it(any_site, flags):
    site, short = any_site, policy(require={"properties": {"name": {"maxLength": 5}}})
    site.configure(secrets=["KEY"])
    site.deploy(builtin_agent() | {"name": "${KEY}"}, acp_agent() | {"name": "Old"}, env={"KEY": "planted"})
    site.deploy(builtin_agent() | {"name": "${KEY}"}, acp_agent() | {"name": "New"}, env={"KEY": "planted"})
    site.deploy(builtin_agent() | {"name": "Short"}, acp_agent() | {"name": "New"}, short)
    site.define()
    before = site.stored()
    result = roll_back(site, "1", *flags, env={"KEY": "planted"}, code=1)
    assert [each["message"] for each in result["diagnostics"]] == [
        'agent "support" would break policy "rule", at `name`'
    ]
    assert site.stored() == before and "planted" not in str(result)
    roll_back(site, "1", "--target", "coder")
    assert site.stored()["coder"]["name"] == "Old"


@pytest.mark.parametrize("kept_off", [False, True])
def test_a_policy_on_powers_holds_for_an_agent_whose_route_is_rolled_back(site, kept_off):
    for keyed, policies in ((False, []), (True, [policy(forbid={"caller": "anyone"})])):
        route = agent_route("support") | {"auth_policy": {"require_virtual_key": keyed}}
        site.deploy(builtin_agent(), route, *policies)
    if kept_off:
        site.ws.run("disable", "agent/support", "--reason", "leak", "--yes", code=0)
    assert refusal(site).startswith(
        'breaks-policy: agent "support" would break policy "rule", at `auth_policy'
    )


def test_the_spelling_of_a_type_does_not_get_it_past_a_policy(site):
    banned = {"properties": {"provider_type": {"not": {"const": "openai"}}}}
    provider = {"kind": "Provider", "id": "p", "api_key": "k"}
    site.deploy(provider | {"provider_type": "OpenAI"})
    site.deploy(provider | {"provider_type": "anthropic"}, policy(applies_to="Provider", require=banned))
    assert refusal(site).startswith('breaks-policy: provider "p"')


def test_a_breach_that_is_there_already_does_not_stop_it(site):
    short = policy(require={"properties": {"name": {"maxLength": 20}}})
    for text in ("good", "bad"):
        site.deploy(builtin_agent(system_prompt=text), builtin_agent("b"), short)
    site.hotfix("b", name="x" * 21)
    roll_back(site, "--target", "support")
    assert prompt(site) == "good"


def test_a_breach_that_is_there_already_excuses_no_other(site):
    short = policy(require={"properties": {"name": {"maxLength": 20}, "description": {"maxLength": 20}}})
    site.deploy(builtin_agent() | {"name": "x" * 21, "description": "y" * 21})
    site.deploy(builtin_agent(), short)
    site.hotfix("support", name="x" * 21)
    assert refusal(site) == 'breaks-policy: agent "support" would break policy "rule", at `description`'


def test_a_policy_of_a_later_version_stops_it(site):
    two_applies(site)
    with site.target() as target:
        checks = '{"forbid": {"caller": "anyone", "later": true}, "id": "rule"}'
        target.ledger.save_gates(Gates(policies={"shop": {"rule": checks}}))
    assert refusal(site).startswith('breaks-policy: policy "rule" can\'t be checked')


def test_the_python_api(site):
    with_gate(site, emergency=True)
    with pytest.raises(agentcfg.ApprovalRequiredError):
        agentcfg.rollback_project(project=site.ws.root)
    applied = agentcfg.rollback_project(1, project=site.ws.root, emergency="fire", actor="bot")
    assert [change.key.id for change in applied.plan.changes] == ["support"]
    [entry] = agentcfg.project_history("support", project=site.ws.root, limit=1)
    assert (entry.actor, entry.command, entry.emergency, entry.reason) == ("bot", "rollback", True, "fire")
    assert [(field.before, field.after) for field in entry.details[0].fields] == [("bad", "good")]
