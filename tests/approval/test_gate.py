"""Nothing is written without approval."""

import pytest

import agentcfg
from agentcfg.schema.check import schema_findings
from tests.support.builders import acp_agent, builtin_agent


def test_a_plan_is_held_then_approved_then_applied(project, sql_store):
    gated = project.start(store=sql_store)
    held = gated.apply("--format", "json", code=3)
    plan_id = held.json["plan_id"]
    assert held.json["status"] == "waiting" and not schema_findings("apply-output", held.json)
    assert f"agentcfg approvals approve {plan_id}" in held.err
    assert (gated.ask(), gated.statuses()) == (plan_id, ["pending"])
    assert gated.untouched

    answered = gated.answer("approve", plan_id[:6], "--note", "Agreed", "--format", "json").json
    assert not schema_findings("approvals-output", answered)
    assert (answered["requests"][0]["answered_by"], answered["requests"][0]["note"]) == ("bo", "Agreed")
    assert gated.untouched

    assert "Approved by bo" in gated.apply(code=0).out
    assert (gated.untouched, gated.statuses(), gated.approvers()) == (False, ["used"], ["bo", None])


def test_a_gateway_is_held_by_its_ledger(project, gateway):
    gateway.provide(builtin_agent(services=["tickets"]))
    gated = project.start(store=gateway.url, ledger="ledger.db")
    writes = len(gateway.writes)
    gated.answer("approve", gated.ask())
    assert len(gateway.writes) == writes
    gateway.fail(500, write=1)
    gated.apply(code=1)
    assert gated.untouched
    gated.answer("approve", gated.ask())
    gated.apply(code=0)
    assert gated.statuses() == ["used", "used"]


def test_risky_lets_a_harmless_change_through_and_always_does_not(gated):
    gated.ws.write("agents/a.yaml", builtin_agent(system_prompt="One."))
    gated.apply(code=0)
    gated.configure(approval={"require": "always"})
    gated.ws.write("agents/a.yaml", builtin_agent(system_prompt="Two."))
    gated.apply(code=3)


def test_without_a_terminal_asking_needs_no_yes_but_writing_does(gated):
    gated.ws.run("apply", "--as", "ann", code=3)
    gated.answer("approve", gated.ask())
    assert "not-confirmed" in gated.ws.run("apply", code=1).err
    assert gated.untouched
    gated.ws.run("apply", "--yes", code=0)


def test_a_saved_plan_is_held_too(gated):
    plan_id = gated.ws.run("plan", "--out", "saved.plan", "--format", "json", code=0).json["plan_id"]
    gated.apply("--plan", "saved.plan", code=3)
    assert gated.untouched
    gated.answer("approve", plan_id)
    gated.apply("--plan", "saved.plan", code=0)


def test_an_approval_does_not_cover_a_source_edited_after_it(gated):
    gated.answer("approve", approved := gated.ask())
    gated.give_tools("close_ticket", "delete_ticket")
    assert gated.ask() != approved
    assert gated.untouched


def test_an_approval_is_used_once(gated):
    def delete():
        (gated.ws.root / "agents/a.yaml").unlink()
        gated.answer("approve", gated.apply(*flags, code=3).json["plan_id"])
        gated.apply(*flags, code=0)
        gated.give_tools("close_ticket")

    flags = ("--prune", "--allow-mass-delete", "--format", "json")
    delete()
    gated.answer("approve", creation := gated.ask())
    gated.apply(code=0)
    delete()
    assert gated.ask() == creation
    assert gated.stored()["agents"] == []
    assert gated.statuses() == ["pending", "used", "used", "used"]


def test_an_expired_approval_is_no_approval(gated, minutes_pass):
    gated.answer("approve", gated.ask())
    minutes_pass(61)
    assert "has expired" in gated.apply(code=3).err
    assert (gated.untouched, gated.statuses()) == (True, ["pending", "expired"])


def test_an_expired_request_takes_no_answer(gated, minutes_pass):
    plan_id = gated.ask()
    minutes_pass(61)
    assert "has expired" in gated.answer("approve", plan_id, code=1).err


@pytest.mark.parametrize(("timeout", "minutes"), [("100h", 61), ("5m", 6)])
def test_the_shorter_timeout_holds(gated, minutes_pass, timeout, minutes):
    gated.ask()
    gated.configure(approval={"require": "risky", "timeout": timeout})
    gated.answer("approve", gated.ask())
    minutes_pass(minutes)
    gated.apply(code=3)
    assert gated.untouched


def test_a_rejection_is_final_and_the_next_apply_asks_anew(gated):
    gated.answer("reject", plan_id := gated.ask(), "--note", "Not today")
    assert 'rejected by "bo"' in gated.answer("approve", plan_id, name="cy", code=1).err
    assert "Not today" in gated.apply(code=3).err
    new, old = gated.requests()
    assert (new["status"], old["status"]) == ("pending", "rejected")
    assert new["plan_id"] == old["plan_id"] and new["correlation_id"] != old["correlation_id"]
    assert gated.untouched


def test_a_commit_that_removes_the_gate_is_held_by_it(gated):
    gated.configure(approval=None)
    plan_id = gated.ask()
    assert gated.untouched
    assert "gate-loosened" in gated.ws.run("approvals", "show", plan_id, code=0).out
    gated.answer("approve", plan_id)
    gated.apply(code=0)
    gated.give_tools("more")
    gated.apply(code=0)


def test_removing_the_gate_alone_needs_approval_and_an_earlier_one_does_not_cover_it(gated):
    gated.answer("approve", gated.ask())
    gated.configure(approval=None)
    gated.apply(code=3)
    gated.ws.write("agents/a.yaml", builtin_agent())
    gated.apply(code=3)


def test_another_environment_on_the_same_store_is_held(gated):
    gated.answer("approve", gated.ask())
    gated.configure(approval=None, environments={"side": {"store": ".agentcfg/default.db"}})
    gated.apply(code=3)
    assert gated.untouched


@pytest.mark.unmeasured
@pytest.mark.parametrize("name", ["Ann Lee", "ann lee", " ANN  LEE ", "@ann-lee", "Ann\u200bLee", "Ａnn Lée"])
def test_the_requester_cannot_approve_under_any_spelling(gated, name):
    assert "self-approval" in gated.answer("approve", gated.ask(), name=name, code=1).err
    assert gated.statuses() == ["pending"]


def test_the_ci_actor_is_the_default_name_and_may_withdraw(gated):
    ci = {"GITHUB_ACTOR": "octo"}
    plan_id = gated.ws.run("apply", "--format", "json", env=ci, code=3).json["plan_id"]
    gated.ws.run("approvals", "approve", plan_id, env=ci, code=1)
    gated.answer("approve", plan_id, name="\u200b", code=64)
    gated.ws.run("approvals", "reject", plan_id, env=ci, code=0)


def test_two_answers_at_once_give_one_winner(project, sql_store):
    gated = project.start(store=sql_store)
    plan_id = gated.ask()
    racers = {name: gated.spawn("approvals", "approve", plan_id, "--as", name) for name in ("bo", "cy")}
    codes = {racer.wait(): name for name, racer in racers.items()}
    assert sorted(codes) == [0, 1]
    assert gated.requests()[0]["answered_by"] == codes[0]


def test_a_wait_holds_no_lock_and_of_two_waiters_one_applies(project, sql_store):
    gated = project.start(store=sql_store)
    waiters = [gated.wait(measured=True), gated.wait(measured=True)]
    gated.ws.write("agents/b.yaml", builtin_agent("other"))
    gated.apply("--target", "other", "--lock-timeout", "0", code=0)
    [pending] = gated.requests()
    gated.answer("approve", pending["plan_id"])
    assert sorted(waiter.wait() for waiter in waiters) == [0, 1]
    assert gated.approvers() == ["bo", None, None]


def test_a_wait_ends_with_a_rejection(gated):
    waiter = gated.wait()
    gated.answer("reject", gated.requests()[0]["plan_id"], "--note", "No")
    assert (waiter.wait(), gated.untouched) == (1, True)
    assert 'rejected by "bo": "No"' in waiter.stderr.read()


def test_a_store_that_changes_during_the_wait_makes_the_plan_stale(gated):
    waiter = gated.wait(measured=True)
    plan_id = gated.requests()[0]["plan_id"]
    gated.ws.write("agents/a.yaml", builtin_agent(system_prompt="A hotfix."))
    gated.apply(code=0)
    gated.answer("approve", plan_id)
    assert waiter.wait() == 1
    assert "tickets" not in str(gated.stored())


def test_silence_means_no(project):
    gated = project.start({"timeout": "50ms"})
    failure = gated.apply("--wait", "--format", "json", code=1).json
    assert failure["diagnostics"][0]["rule"] == "approval-expired"
    assert (gated.untouched, gated.statuses()) == (True, ["expired"])


def test_the_python_api_is_held_by_the_same_gate(gated):
    plan = agentcfg.plan_project(agentcfg.compile_project())
    with pytest.raises(agentcfg.ApprovalRequiredError, match="waiting for approval"):
        agentcfg.apply_plan(plan, actor="ann")
    assert gated.untouched
    gated.answer("approve", plan.id)
    assert agentcfg.apply_plan(plan, actor="ann", wait=True).approved_by == "bo"


def test_a_request_holds_no_secret_and_its_text_stays_text(project):
    gated = project.start(secrets=["TOKEN"])
    gated.give_tools("x\x1bc", system_prompt="${TOKEN}")
    gated.ws.write("agents/b.yaml", acp_agent(env={"A": "hunter3"}))
    secret = {"TOKEN": "hunter2"}
    held = gated.ws.run("apply", "--as", "a\x1b[31m\nb", "--format", "json", env=secret, code=3)
    plan_id = held.json["plan_id"]
    outputs = [held, gated.answer("reject", plan_id, "--note", "\x1b[0m https://u:hunter4@h")]
    for arguments in (("list", "--all"), ("show", plan_id)):
        outputs += [
            gated.ws.run("approvals", *arguments, "--format", form, code=0) for form in ("text", "json")
        ]
    for output in outputs:
        assert "hunter" not in output.text and "\x1b" not in output.text
    assert b"hunter" not in (gated.ws.root / ".agentcfg/default.db").read_bytes()


def test_a_request_from_before_the_stores_identity_changed_is_named(project, ws):
    gated = project.start(store="before.db")
    old = gated.ask()
    assert "identity" not in gated.apply(code=3).text
    for file in ws.root.glob("before.db*"):
        file.rename(file.with_name(file.name.replace("before", "after")))
    said = gated.apply("--store", "after.db", code=3).text
    assert f"identity changed, so the request for plan {old} does not count" in said
