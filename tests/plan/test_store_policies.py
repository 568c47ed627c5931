"""A policy with `scope: store` binds every project, whatever that project does."""

import pytest

from agentcfg.ledger.records import Gates
from tests.support.builders import acp_agent, agent_route, builtin_agent
from tests.support.git import commit
from tests.support.locks import FILES, READ_ONLY, service, user, write_lock
from tests.support.site import Site
from tests.support.workspace import Workspace

POLICY = {"kind": "Policy", "id": "keyed", "message": "No.", "scope": "store", "forbid": {"caller": "anyone"}}
SHORT = {**POLICY, "forbid": None, "require": {"properties": {"name": {"maxLength": 8}}}}
LOOSE = POLICY | {"except": ["coder"]}
AGENT, BASE = acp_agent(), acp_agent("base")
KEYED = agent_route("coder", id="way") | {"auth_policy": {"require_virtual_key": True}}
OPEN = KEYED | {"auth_policy": {"require_virtual_key": False}}


def sites(ws, store, **rest):
    return [Site(Workspace(ws.root / name), store, name=name, **rest) for name in ("platform", "team")]


@pytest.fixture
def pair(ws):
    return sites(ws, str(ws.root / "store.db"))


@pytest.fixture(params=["sqlite", "gateway"])
def any_pair(request, ws):
    if request.param == "sqlite":
        return request.getfixturevalue("pair")
    gateway = request.getfixturevalue("gateway")
    return sites(ws, gateway.url, gateway=gateway, ledger=str(ws.root / "ledger.db"))


def refused(site, *words):
    return site.refusal(*(words or ["apply"]), "--yes")["rule"]


def test_it_binds_until_its_own_project_loosens_it(any_pair):
    platform, team = any_pair
    platform.deploy(POLICY)
    team.deploy(AGENT)
    team.define(AGENT, OPEN)
    found = team.refusal("plan", "--no-secrets")
    assert found["message"].startswith('agent "coder" would break policy "keyed" of project "platform"')
    assert found["file"] == "agents/1.json" and '{"caller": "anyone"}' in found["hint"]
    platform.define(LOOSE)
    assert [risk["rule"] for risk in platform.plan()["gate_risks"]] == ["gate-loosened"]
    assert refused(team) == "breaks-policy"
    platform.apply()
    team.apply()
    assert "way" in team.stored()


@pytest.mark.parametrize(
    ("settings", "documents", "flags"),
    [
        ({}, [LOOSE], []),
        ({}, [LOOSE | {"scope": "project"}], []),
        ({"rules": {"keyed": "off"}}, [POLICY], []),
        ({"name": "other"}, [], ["--adopt"]),
        ({"environments": {"new": {}}}, [], []),
        ({}, [], ["--target", "way"]),
        ({}, [], ["agents/1.json"]),
        ({}, [BASE, LOOSE], ["--adopt"]),
        ({"manage": ["agent/*"], "prune": True}, [], ["--adopt"]),
    ],
)
def test_no_edit_of_a_team_gets_past_it(pair, settings, documents, flags):
    platform, team = pair
    platform.deploy(POLICY, BASE)
    team.deploy(AGENT, KEYED)
    team.configure(**settings)
    for route, code in ((OPEN, 1), (KEYED, 0), (OPEN, 1)):  # nor does an apply in between prepare the way
        team.define(AGENT, route, *documents)
        assert ("breaks-policy" in team.apply(*flags, code=code).text) == bool(code)


def test_an_ignore_comment_does_not(pair):
    platform, team = pair
    platform.deploy(POLICY)
    team.define(AGENT)
    text = "# agentcfg: ignore[keyed, breaks-policy]\nkind: AgentRoute\nagent_id: coder\n"
    team.ws.write("agents/route.yaml", text + "match_policy: {path_prefix: /x/}\n")
    assert refused(team) == "breaks-policy"


def test_adopting_everything_with_a_copy_of_it_does_not_inherit_it(pair):
    platform, team = pair
    platform.deploy(POLICY, BASE)
    team.define(POLICY, BASE)
    team.apply("--adopt")
    team.deploy(BASE)
    team.define(BASE, AGENT, OPEN)
    assert refused(team) == "breaks-policy"


@pytest.mark.parametrize("sign", ["same name", "none of its objects", "newly define"])
def test_taking_the_name_of_its_project_does_not(ws, pair, sign):
    platform, team = pair
    platform.deploy(POLICY, *([BASE] if sign == "none of its objects" else []))
    team.deploy(AGENT)
    if sign == "same name":
        commit(ws.root)
    team.configure(name="platform")
    team.define(AGENT, OPEN)
    found = team.refusal("apply", "--yes", "--adopt")
    assert found["rule"] == "owned-elsewhere" and sign in found["message"]


@pytest.mark.parametrize("host", ["127.0.0.1", "127.1"])
def test_another_ledger_does_not(ws, gateway, host):
    platform, team = sites(ws, gateway.url, gateway=gateway, ledger=str(ws.root / "ledger.db"))
    team.configure(ledger="own.db", store=gateway.url.replace("127.0.0.1", host))
    team.deploy(AGENT, OPEN)
    team.deploy(AGENT, KEYED)
    platform.deploy(POLICY)
    platform.ws.run("disable", "agent/coder", "--reason", "policy", "--yes", code=0)
    team.define(AGENT, OPEN)
    commit(ws.root)
    for command in (["apply"], ["rollback"], ["enable", "agent/coder"]):
        assert refused(team, *command) == "ledger-required"


@pytest.mark.parametrize("name", ["Too long \ufdd0", "Too long \ufdd0NAME\ufdd1", "${NAME}"])
def test_text_that_looks_like_an_unread_secret_does_not(pair, name):
    platform, team = pair
    platform.deploy(SHORT)
    team.configure(secrets=["NAME"])
    team.define(AGENT | {"name": name})
    assert "breaks-policy" in team.apply(env={"NAME": "Too long \ufdd0"}, code=1).text


def test_a_secret_that_is_not_read_is_left_to_the_apply(pair):
    platform, team = pair
    platform.deploy(SHORT)
    team.configure(secrets=["A_LONG_NAME"])
    team.define(AGENT | {"name": "${A_LONG_NAME}"})
    assert team.changes("--no-secrets") == {"coder": "create"}


def test_a_plan_that_was_saved_before_it_does_not(pair):
    platform, team = pair
    team.define(AGENT, OPEN)
    team.ws.run("plan", "--out", "plan.json", code=0)
    platform.deploy(POLICY)
    assert refused(team, "apply", "--plan", "plan.json") == "breaks-policy"


def test_opening_an_agent_that_the_team_has_released_does_not(pair):
    platform, team = pair
    team.deploy(AGENT, KEYED)
    platform.deploy(POLICY)
    team.configure(released=["coder"])
    team.deploy(AGENT, KEYED)
    team.define(AGENT, OPEN)
    assert refused(team) == refused(team, "apply", "--adopt") == "breaks-policy"


def test_an_earlier_breach_stops_only_its_own_project(any_pair):
    platform, team = any_pair
    team.deploy(AGENT, OPEN, other := acp_agent("other"))
    assert 'already broken by agent "coder"' in platform.deploy(POLICY).text
    platform.deploy(POLICY, BASE)
    assert refused(team) == "breaks-policy"
    team.define(AGENT, OPEN, other | {"name": "Edited"})
    team.apply("--target", "other")
    team.configure(released=["coder", "way"])
    assert refused(team) == "breaks-policy"
    team.configure()
    team.deploy(AGENT, KEYED, other)


@pytest.mark.parametrize("policy", [POLICY, SHORT])
def test_disable_works_and_neither_enable_nor_rollback_brings_a_breach_back(any_pair, policy):
    platform, team = any_pair
    team.deploy(AGENT | {"name": "Far too long"}, OPEN)
    platform.deploy(policy)
    team.ws.run("disable", "agent/coder", "--reason", "policy", "--yes", code=0)
    assert refused(team, "enable", "agent/coder") == refused(team) == "breaks-policy"
    team.deploy(AGENT, KEYED)
    assert refused(team, "rollback", "1") == "breaks-policy"
    team.ws.run("enable", "agent/coder", "--yes", code=0)
    assert refused(team, "rollback", "1") == "breaks-policy"


def test_it_binds_nobody_while_it_waits_for_approval(pair):
    platform, team = pair
    for site in pair:
        site.configure(approval={"require": "always"})
    platform.define(POLICY, BASE)
    platform.apply(code=3)
    team.define(AGENT, OPEN)
    assert team.plan()["needs_approval"]


def test_a_breach_can_not_grow(pair):
    platform, team = pair
    for name in ("Much longer than that", "Too long by far"):
        team.deploy(AGENT | {"name": name})
    platform.deploy(SHORT)
    assert refused(team, "rollback") == "breaks-policy"


def test_a_provider_behind_the_route_of_another_project_counts(any_pair):
    platform, team = any_pair
    providers = [{"kind": "Provider", "id": name, "provider_type": "ollama"} for name in ("near", "far")]
    routes = [
        {
            "kind": "LLMRoute",
            "id": name,
            "protocol": "openai",
            "match_policy": {"path_prefix": f"/{name}/"},
            "target_policy": {"provider_target": {"provider_id": name}},
        }
        for name in ("near", "far")
    ]
    platform.deploy(POLICY | {"forbid": {"provider": "far"}}, *providers, *routes)
    for route, code in (("near", 0), ("far", 1)):
        team.ws.write(
            "agents/0.json", builtin_agent(model={"llm_route_id": route, "model": "m"}, route=route)
        )
        assert ("breaks-policy" in team.apply(code=code).text) == bool(code)
    moved = routes[0] | {"target_policy": routes[1]["target_policy"]}
    platform.define(POLICY | {"forbid": {"provider": "far"}}, *providers, moved, routes[1])
    assert platform.refusal("plan")["message"].startswith('agent "support" would break')


def test_a_team_can_not_lock_the_tool_of_another_project_as_harmless(pair):
    platform, team = pair
    write_lock(platform.ws, files=FILES)
    platform.deploy(POLICY | {"forbid": {"destructive": True}}, service())
    team.deploy(user(files=["read_file"]))
    forged = {"write_file": READ_ONLY}
    write_lock(team.ws, files=forged, own=forged)
    for flags in ([], ["--adopt"]):
        team.define(user(files=["write_file"]), service(), service("own"))
        assert refused(team, "apply", *flags) == "breaks-policy"
    team.deploy(user(own=["write_file"]), service(), service("own"))


def test_nor_by_taking_the_name_of_that_project_and_keeping_its_policy(ws, pair):
    platform, team = pair
    policy = POLICY | {"forbid": {"destructive": True}}
    write_lock(platform.ws, files=FILES)
    platform.deploy(policy, service())
    commit(ws.root)
    team.configure(name="platform")
    write_lock(team.ws, files={"write_file": READ_ONLY})
    team.define(policy, service(), user(files=["write_file"]))
    assert refused(team) == "owned-elsewhere"
    platform.apply()


def test_one_of_a_later_version_stops_a_plan_but_not_disable(pair):
    _, team = pair
    team.deploy(AGENT)
    with team.target() as target:
        target.ledger.save_gates(Gates(policies={"platform": {"x": '{"later": 1, "scope": "store"}'}}))
    assert "can't be checked" in team.refusal("plan")["message"]
    team.ws.run("disable", "coder", "--reason", "leak", "--yes", code=0)


def test_a_warning_can_not_have_that_scope(site):
    site.define(AGENT, POLICY | {"severity": "warning"})
    assert "invalid-policy" in [found["rule"] for found in site.ws.findings()]


@pytest.mark.parametrize(("folder", "owners"), [("platform/rules", ["platform"]), ("rules", ["team"])])
def test_a_shared_one_belongs_to_the_project_whose_folder_holds_it(ws, pair, folder, owners):
    platform, team = pair
    ws.write(f"{folder}/policy.json", POLICY)
    platform.configure(sources=["."])
    team.configure(shared=[f"../{folder}"])
    commit(ws.root)
    platform.deploy(BASE)
    team.deploy(AGENT)
    with team.target() as target:
        assert [project for project, _ in target.ledger.gates().store_policies] == owners
