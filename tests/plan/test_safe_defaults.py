"""What an apply refuses by default. Each refusal writes nothing, and names the way on."""

import json
import sqlite3
from contextlib import closing

import pytest

import agentcfg
from tests.support.builders import acp_agent, agent_route, builtin_agent
from tests.support.gateway_double import GatewayDouble
from tests.support.git import commit, git
from tests.support.site import Site

KEY = {"kind": "VirtualKey", "id": "partner", "allowed_route_ids": ["door"]}
DOOR = agent_route("coder", id="door")


def refusal(site, *arguments, env=None):
    before = site.stored(), site.ledger_text()
    found = site.refusal("apply", "--yes", *arguments, env=env)
    assert (site.stored(), site.ledger_text()) == before
    return found


def test_a_hotfix_is_overwritten_only_with_the_flag(any_site):
    any_site.deploy(acp_agent())
    any_site.hotfix("coder", name="Fixed")
    assert any_site.changes() == {"coder": "update"}
    found = refusal(any_site)
    assert found["rule"] == "drift-overwritten" and "--allow-overwrite-drift" in found["hint"]
    any_site.plan("--out", "saved.plan", "--allow-overwrite-drift")
    any_site.ws.run("apply", "--plan", "saved.plan", code=0)
    assert any_site.stored()["coder"]["name"] == "Coder"


def test_an_edit_in_plain_sql_is_drift_and_makes_a_saved_plan_stale(site):
    site.deploy(acp_agent())
    site.define(acp_agent(cwd="/new"))
    site.plan("--out", "saved.plan", "--allow-overwrite-drift")
    with closing(sqlite3.connect(site.store)) as database, database:
        database.execute("UPDATE agentcfg_objects SET body = replace(body, 'Coder', 'Fixed')")
    assert refusal(site)["rule"] == "drift-overwritten"
    assert site.refusal("apply", "--plan", "saved.plan")["rule"] == "stale-plan"


@pytest.fixture
def by_hand(any_site):
    with agentcfg.Manager(any_site.store) as manager:
        manager.create(acp_agent(cwd="/planted", config_overrides={"model": "planted-model"}))
    return any_site


def test_an_object_without_an_owner_is_changed_only_with_adopt(by_hand):
    by_hand.define(acp_agent(cwd="/srv/new"))
    found = refusal(by_hand)
    assert found["rule"] == "unowned-object" and "--adopt" in found["hint"]
    for name in ("text", "markdown", "json"):
        shown = by_hand.ws.run("plan", "--adopt", "--format", name, code=0).text
        assert "planted" not in shown and "/srv/new" in shown
    by_hand.apply("--adopt")
    assert "planted" not in by_hand.ws.run("history", "--changes", code=0).text
    by_hand.ws.run("rollback", "--yes", code=0)
    assert by_hand.stored()["coder"]["runtime"]["acp"]["cwd"] == "/planted"


def test_manage_claims_it_too_and_its_deletion_shows_no_text(by_hand):
    by_hand.configure(manage=["agent/*"])
    by_hand.define(acp_agent(cwd="/srv/new"))
    assert by_hand.changes() == {"coder": "update"}
    by_hand.define(acp_agent("other"))
    plan = by_hand.plan("--prune", "--allow-mass-delete")
    assert plan["summary"]["delete"] == 1 and "planted" not in json.dumps(plan)


def test_a_declared_secret_is_masked_wherever_the_store_or_the_sources_have_it(either_site):
    site, env = either_site, {"KEY": "planted-value"}
    site.configure(secrets=["KEY"])
    site.deploy(acp_agent(), builtin_agent())
    site.hotfix("coder", description="the key is planted-value")
    site.define(acp_agent(), builtin_agent(system_prompt="Use planted-value"))
    for words in (["plan"], ["plan", "--no-secrets", "--format=markdown"], ["get", "--format=yaml"]):
        assert "planted" not in site.ws.run(*words, env=env, code=0).text
    site.ws.run("import", "copy", env=env, code=0)
    assert "planted" not in (site.ws.root / "copy/agents/coder.yaml").read_text()


@pytest.fixture
def dropped(site):
    site.deploy(acp_agent(), DOOR, KEY)
    site.define(acp_agent())
    return site


def test_a_dropped_route_or_key_must_not_go_on_serving(dropped):
    found = refusal(dropped)
    assert found["rule"] == "leftover-serves" and found["objects"] == ["door", "partner"]
    assert dropped.refusal("plan")["rule"] == "leftover-serves"


@pytest.mark.parametrize("way", ["--prune", "--target=coder", "agents", "protect", "released", "disable"])
def test_the_ways_on_from_a_leftover(dropped, way):
    if way == "disable":
        dropped.ws.run("disable", "door", "partner", "--reason", "retired", "--yes", code=0)
    elif way in ("protect", "released"):
        dropped.configure(**{way: ["door", "partner"]})
    dropped.apply(*([] if way in ("protect", "released", "disable") else [way]))
    assert ("door" in dropped.stored()) == (way != "--prune")


def test_a_dropped_agent_without_a_route_is_a_plain_leftover(site):
    site.deploy(acp_agent(), acp_agent("old"))
    assert "No changes" in site.deploy(acp_agent()).out


@pytest.mark.parametrize("content", ["", "\n# nothing here\n"])
def test_what_an_emptied_file_defined_is_not_pruned(site, content):
    site.define(acp_agent(), acp_agent("c"))
    site.ws.write("agents/b.yaml", acp_agent("b"))
    site.apply()
    site.ws.write("agents/b.yaml", content)
    (site.ws.root / "agents/1.json").unlink()
    found = refusal(site, "--prune")
    assert found["rule"] == "unread-deletion" and '"b"' in found["message"] and '"c"' not in found["message"]
    (site.ws.root / "agents/b.yaml").unlink()
    site.ws.write("agents/placeholder.yaml", "# Later.\n")
    site.apply("--prune")
    assert list(site.stored()) == ["coder"]


@pytest.mark.parametrize(
    ("store", "is_broken", "refused"),
    [("../s.db", False, True), ("../s.db", True, True), ("own.db", False, False)],
)
def test_what_moved_to_another_project_is_not_pruned(ws, store, is_broken, refused):
    for name, path in (("old", "../s.db"), ("new", store)):
        ws.write(f"{name}/agentcfg.yaml", {"name": name, "store": path, "prune": True})
        ws.write(f"{name}/own.json", acp_agent(name))
    ws.write("old/moved.json", acp_agent("moved"))
    commit(ws.root)
    ws.run("apply", "--yes", "--project", "old", code=0)
    (ws.root / "old/moved.json").unlink()
    ws.write("new/moved.json", acp_agent("moved") | ({"runtime": 5} if is_broken else {}))
    result = ws.run("apply", "--yes", "--project", "old", code=int(refused))
    assert ('which project "new" defines now' in result.err) == refused
    if refused and not is_broken:
        for name in ("new", "old"):
            ws.run("apply", "--yes", "--project", name, code=0)
        assert "moved" in ws.run("get", "--project", "new", code=0).out


@pytest.mark.parametrize(("folder", "git_works"), [(".new", True), ("new", False)])
def test_the_other_project_is_found_in_a_hidden_folder_and_without_git(ws, folder, git_works):
    for name, path in (("old", "old"), ("new", folder)):
        ws.write(f"{path}/agentcfg.yaml", {"name": name, "store": "../s.db", "prune": True})
        ws.write(f"{path}/own.json", acp_agent(name))
    moved = ws.write("old/moved.json", acp_agent("moved"))
    commit(ws.root)
    ws.run("apply", "--yes", "--project", "old", code=0)
    moved.rename(ws.root / folder / "moved.json")
    if not git_works:
        (ws.root / ".git/HEAD").unlink()
    result = ws.run("apply", "--yes", "--project", "old", "--allow-older-commit", code=1)
    assert 'which project "new" defines now' in result.err


@pytest.fixture
def moved(ws, gateway, sql_store):
    """A gateway with a gate and a disabled agent, which now has another address."""
    site = Site(ws, gateway.url, gateway=gateway, ledger=sql_store)
    site.deploy(acp_agent(), acp_agent("other"))
    site.configure(approval={"require": "risky"})
    site.apply()
    ws.run("disable", "coder", "--reason", "leak", "--yes", code=0)
    with GatewayDouble() as second:
        second.agents = gateway.agents
        new = Site(ws, second.url, gateway=second, ledger=sql_store)
        new.configure(approval={"require": "risky"})
        new.earlier = gateway.url
        yield new


def test_another_address_is_refused_until_the_rows_are_carried_over(moved):
    found = refusal(moved)
    assert found["rule"] == "store-moved" and "--store-moved" in found["hint"]
    before = moved.ledger_text()
    assert moved.changes("--store-moved") == {} and moved.ledger_text() == before
    moved.apply("--store-moved")
    assert len(moved.history()) == 3
    assert "No changes" in moved.apply().out and moved.stored()["coder"]["disabled"]
    moved.ws.run("enable", "coder", "--yes", code=3)
    assert moved.refusal("plan", "--store", moved.earlier)["rule"] == "store-moved"


def test_the_gate_holds_for_the_apply_that_moves(moved):
    moved.define(acp_agent(), acp_agent("other", cwd="/"))
    plan_id = moved.apply("--store-moved", "--as", "ann", "--format", "json", code=3).json["plan_id"]
    moved.ws.run("approvals", "approve", plan_id, "--as", "bo", code=0)
    assert "Approved by bo" in moved.apply("--store-moved", "--as", "ann").out


def test_a_disable_at_the_new_address_lasts_and_does_not_disarm_the_check(moved):
    assert "earlier address" in moved.ws.run("disable", "other", "--reason", "leak", "--yes", code=0).out
    assert refusal(moved)["rule"] == "store-moved"
    assert refusal(moved, "--store-moved", "--target", "nothing")["rule"] == "unknown-target"
    assert "No changes" in moved.apply("--store-moved").out and moved.stored()["other"]["disabled"]


def step(site, **prompts):
    site.define(*(builtin_agent(name, system_prompt=text) for name, text in prompts.items()))
    return commit(site.ws.root)


@pytest.fixture
def fixed(ws, tmp_path):
    """Two commits are applied, of which the second is a fix. The branch `stale` is at the first."""
    site = Site(ws, str(tmp_path / "store.db"))
    step(site, a="broken", b="one")
    site.apply()
    git(ws.root, "branch", "stale")
    step(site, a="fixed", b="one")
    site.apply()
    return site


def test_a_stale_branch_is_refused_for_what_it_takes_back(fixed):
    git(fixed.ws.root, "checkout", "stale")
    step(fixed, a="broken", b="two")
    risks = {each["id"]: [risk["rule"] for risk in each["risks"]] for each in fixed.plan()["changes"]}
    assert risks == {"a": ["older-commit"], "b": []}
    assert "--allow-older-commit" in refusal(fixed)["hint"]
    fixed.apply("--allow-older-commit")


@pytest.mark.parametrize("prompt", ["fixed", "fixed better"])
def test_an_amended_or_squashed_commit_is_not(fixed, prompt):
    git(fixed.ws.root, "checkout", "stale")
    step(fixed, a=prompt, b="two")
    fixed.apply()
    assert fixed.changes() == {}


def test_a_revert_on_top_is_not(fixed):
    step(fixed, a="broken", b="one")
    fixed.apply()
    assert fixed.changes() == {}


@pytest.mark.parametrize("env", [{"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}, {"PATH": ""}])
def test_a_checkout_that_git_does_not_read_is_an_error(fixed, env):
    step(fixed, a="newer", b="one")
    assert "can't tell which commit" in refusal(fixed, env=env)["message"]
