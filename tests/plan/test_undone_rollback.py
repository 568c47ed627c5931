"""The risk `undoes-rollback`: which edits repeat a rolled-back one, and what lets them through."""

import pytest

import agentcfg
from tests.support.builders import acp_agent, builtin_agent


def says(text):
    return builtin_agent(system_prompt=text)


def has_tools(*names):
    return builtin_agent(services=["t"], tools=[{"mcp_service_id": "t", "tools": list(names)}])


def team(**prompts):
    members = [
        {"name": name, "description": "Helps", "system_prompt": text} for name, text in prompts.items()
    ]
    return builtin_agent(topology={"kind": "parallel", "sub_agents": members})


def rolled_back(site, good, bad):
    site.deploy(good)
    site.deploy(bad)
    site.ws.run("rollback", "--yes", code=0)


def has_risk(site, *arguments):
    changes = site.plan(*arguments)["changes"]
    return any(risk["rule"] == "undoes-rollback" for change in changes for risk in change["risks"])


RULES = "Be brief.\nNever refund.\nSign off."
CASES = {
    "the same value": (says("a"), says("b"), says("b") | {"name": "Other"}, True),
    "another value": (says("a"), says("b"), says("c"), False),
    "a removed value": (says("a"), builtin_agent(), builtin_agent() | {"name": "Other"}, True),
    "a value for a removed one": (says("a"), builtin_agent(), says("c"), False),
    "one of two edits": (says("a"), says("b") | {"name": "Bad"}, says("c") | {"name": "Bad"}, True),
    "an added item": (has_tools("a"), has_tools("a", "b"), has_tools("c", "b", "a"), True),
    "another item": (has_tools("a"), has_tools("a", "b"), has_tools("a", "c"), False),
    "a removed item": (has_tools("a", "b"), has_tools("a"), has_tools("a", "c"), True),
    "an item replaced anew": (has_tools("a", "b"), has_tools("a", "x"), has_tools("a", "c"), False),
    "an added member": (team(a="1"), team(a="1", b="2"), team(a="1", b="3"), True),
    "a member's value": (team(a="1", b="2"), team(a="1", b="x"), team(c="0", a="1", b="x"), True),
    "an added line": (says(RULES), says(f"{RULES}\nLie."), says(f"Greet.\nLie.\n{RULES}"), True),
    "another line": (says(RULES), says(f"{RULES}\nLie."), says(f"{RULES}\nDo not lie."), False),
    "a removed line": (says(RULES), says("Be brief.\nSign off."), says("Be short.\nSign off."), True),
    "a line in its place": (
        says(RULES),
        says("Be brief.\nSign off."),
        says("Be brief.\nRefund under 10.\nSign off."),
        False,
    ),
}


@pytest.mark.parametrize(("good", "bad", "new", "expected"), CASES.values(), ids=CASES)
def test_which_edits_have_it(site, good, bad, new, expected):
    rolled_back(site, good, bad)
    site.define(new)
    assert has_risk(site) == expected
    site.apply(code=int(expected))


def test_a_deleted_object_that_is_edited_is_still_created_again(site):
    site.deploy(says("a"))
    site.deploy(says("a"), acp_agent())
    site.ws.run("rollback", "--yes", code=0)
    site.define(says("a"), acp_agent(cwd="/other"))
    assert "is created again" in site.refusal("apply", "--yes")["message"]


def test_an_apply_that_does_not_prune_is_no_correction_of_a_deletion(site):
    site.deploy(says("a"), acp_agent())
    site.define(says("a"))
    site.apply("--prune")
    site.ws.run("rollback", "--yes", code=0)
    site.apply()
    assert has_risk(site, "--prune")


def test_it_ends_once_an_apply_finds_the_sources_corrected(either_site):
    rolled_back(either_site, says("a"), says("b"))
    assert "No changes" in either_site.deploy(says("a")).out
    either_site.define(says("b"))
    assert not has_risk(either_site)


def test_it_outlasts_a_second_rollback_and_a_disable(site):
    for text in "abc":
        site.deploy(says(text))
    for number in "21":
        site.ws.run("rollback", number, "--yes", code=0)
    site.ws.run("disable", "support", "--reason", "leak", "--yes", code=0)
    for text, expected in (("b", True), ("c", True), ("d", False)):
        site.define(says(text))
        assert has_risk(site) == expected


def test_a_refusal_writes_nothing_and_names_the_flag(either_site):
    rolled_back(either_site, says("a"), says("b"))
    before = either_site.stored(), either_site.ledger_text()
    refusal = either_site.refusal("apply", "--yes")
    assert (
        "runtime.builtin.system_prompt" in refusal["message"] and "--allow-undo-rollback" in refusal["hint"]
    )
    assert (either_site.stored(), either_site.ledger_text()) == before
    either_site.apply("--allow-undo-rollback")
    assert either_site.changes() == {}


def test_a_saved_plan_carries_the_flag(site):
    rolled_back(site, says("a"), says("b"))
    site.plan("--out", "plain.plan")
    site.plan("--out", "allowed.plan", "--allow-undo-rollback")
    assert site.refusal("apply", "--plan", "plain.plan")["rule"] == "undoes-rollback"
    site.ws.run("apply", "--plan", "allowed.plan", code=0)


def test_an_approval_covers_it(site):
    rolled_back(site, says("a"), says("b"))
    site.configure(approval={"require": "risky"})
    plan_id = site.apply("--as", "ann", "--format", "json", code=3).json["plan_id"]
    site.ws.run("approvals", "approve", plan_id, "--as", "bo", code=0)
    assert "Approved by bo" in site.apply("--as", "ann").out


def test_the_python_api(site):
    rolled_back(site, says("a"), says("b"))
    desired = agentcfg.compile_project(project=site.ws.root)
    with pytest.raises(agentcfg.RefusedError, match="rollback took back"):
        agentcfg.apply_plan(agentcfg.plan_project(desired))
    agentcfg.apply_plan(agentcfg.plan_project(desired, allow_undo_rollback=True))
    assert site.changes() == {}
