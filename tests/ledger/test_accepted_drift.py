"""A change made in the store, and then copied into the sources."""

from agentcfg import Manager
from tests.support.builders import acp_agent, builtin_agent

WIDER = acp_agent(permission_mode="auto_approve")


def rules(site, *arguments, env=None):
    changes = site.plan(*arguments, env=env)["changes"]
    return {change["id"]: {risk["rule"] for risk in change["risks"]} for change in changes}


def last_risks(site):
    with site.target() as target:
        return next(target.ledger.history()).risks


def copy_hotfix(site, *others):
    site.deploy(acp_agent(permission_mode="deny"), *others)
    site.hotfix("coder", runtime=WIDER["runtime"])
    site.define(WIDER, *others)


def test_it_has_its_own_risks_and_goes_into_the_history_without_a_write(any_site):
    copy_hotfix(any_site)
    assert rules(any_site) == {"coder": {"drift-accepted", "approval-removed"}}
    assert any_site.plan()["writes"] == []
    any_site.apply()
    assert last_risks(any_site) == ("approval-removed", "drift-accepted")
    assert any_site.changes() == {}


def test_it_passes_the_gate(site):
    copy_hotfix(site)
    site.configure(approval={"require": "risky"})
    site.apply("--as", "ann", code=3)
    site.ws.run("approvals", "approve", site.plan()["plan_id"], "--as", "bob", code=0)
    site.apply("--as", "ann")
    assert site.history()[0]["approved_by"] == "bob"


def test_another_edit_beside_it_does_not_hide_its_risks(site):
    copy_hotfix(site)
    site.define(WIDER | {"description": "new"})
    assert rules(site)["coder"] >= {"drift-accepted", "approval-removed"}


def test_a_plan_that_leaves_it_out_does_not_take_it_over(site):
    site.deploy(acp_agent(permission_mode="deny"))
    site.hotfix("coder", runtime=WIDER["runtime"])
    site.define(WIDER, builtin_agent())
    site.apply("--target", "support")
    assert rules(site) == {"coder": {"drift-accepted", "approval-removed"}}


def test_a_saved_plan_carries_it_out(site):
    copy_hotfix(site)
    site.plan("--out", "saved.plan")
    site.apply("--plan", "saved.plan")
    assert site.changes() == {}


def test_a_deletion_is_taken_over_too(site):
    site.deploy(acp_agent(), builtin_agent())
    with Manager(site.store) as manager:
        manager.delete("coder")
    site.deploy(builtin_agent())
    assert last_risks(site) == ("deleted", "drift-accepted")
    assert site.changes() == {}


def test_an_edit_beside_a_secret_is_seen_and_a_rotation_is_not(site):
    site.configure(secrets=["KEY"])
    site.deploy(builtin_agent(system_prompt="Use ${KEY}"), env={"KEY": "planted-1"})
    site.hotfix("support", runtime=builtin_agent(system_prompt="Use planted-2")["runtime"])
    assert rules(site, env={"KEY": "planted-2"}) == {}
    site.hotfix("support", runtime=builtin_agent(system_prompt="Use planted-2 freely")["runtime"])
    site.define(builtin_agent(system_prompt="Use ${KEY} freely"))
    assert rules(site, env={"KEY": "planted-2"}) == {"support": {"drift-accepted"}}
    assert "Use ${KEY} -> Use ${KEY} freely" in site.ws.run("plan", env={"KEY": "planted-2"}).out


def test_a_hotfix_that_is_undone_whole_is_not_taken_over(site):
    site.deploy(acp_agent(env={"MODE": "quiet"}))
    site.hotfix("coder", runtime=acp_agent()["runtime"])
    assert rules(site) == {"coder": {"drift-overwritten", "runtime-changed"}}
