"""Ordinary commits, re-runs and flags do not get past a gate."""

import re
from pathlib import Path
from typing import get_args

import pytest

import agentcfg
from agentcfg.diff.risks import tools
from agentcfg.model.project import RiskRule
from agentcfg.text import Message
from tests.support.builders import acp_agent, builtin_agent


def gate_risks(gated):
    return [risk["message"] for risk in gated.ws.run("plan", "--format", "json", code=0).json["gate_risks"]]


def test_a_gate_is_remembered_once_it_holds_an_apply(project):
    gated = project.start({"require": "never"})
    gated.configure(approval={"require": "risky"})
    gated.answer("reject", gated.ask())
    gated.configure(approval=None)
    assert "gate-loosened" in gated.apply(code=3).out
    assert gated.untouched


def test_recording_a_gate_keeps_the_id_of_a_plan_that_also_loosens_one(project):
    gated = project.start({"require": "never"}, protect=["a*"])
    gated.configure(approval={"require": "risky"}, protect=[])
    plan_id = gated.ws.run("plan", "--out", "saved.plan", "--format", "json", code=0).json["plan_id"]
    assert gated.ask() == gated.ask() == plan_id
    gated.answer("approve", plan_id)
    gated.apply("--plan", "saved.plan", code=0)


def test_nobody_who_ever_asked_approves_and_earlier_rejections_are_shown(gated):
    gated.answer("reject", plan_id := gated.ask(), "--note", "Too broad", name="cy")
    gated.ws.run("apply", "--as", "reopener", code=3)
    gated.ws.run("apply", "--as", "joiner", code=3)
    for name in ("ann.lee@example.com", "reopener", "joiner"):
        assert "self-approval" in gated.answer("approve", plan_id, name=name, code=1).err
    assert 'by cy: "Too broad"' in gated.ws.run("approvals", "show", plan_id, code=0).out
    newest = gated.requests()[0]
    assert [(each["by"], each["note"]) for each in newest["earlier_rejections"]] == [("cy", "Too broad")]
    assert 'Rejected before by "cy"' in newest["summary_text"]


def test_an_approval_can_be_revoked_until_it_is_used(gated):
    gated.answer("approve", plan_id := gated.ask())
    assert 'by "bo" was revoked by "cy"' in gated.answer("reject", plan_id, name="cy").out
    assert "needs approval" in gated.apply(code=3).out
    gated.answer("approve", plan_id)
    assert "needs approval" not in gated.apply(code=0).text
    assert "already used" in gated.answer("reject", plan_id, code=1).err


@pytest.mark.parametrize("approved", [False, True])
def test_a_newer_request_ends_the_older(gated, approved):
    older = gated.ask()
    if approved:
        gated.answer("approve", older)
    gated.give_tools("another")
    newer = gated.ask()
    assert gated.statuses() == ["pending", "expired"]
    assert f"superseded by that for plan {newer}" in gated.answer("approve", older, code=1).err
    gated.give_tools("close_ticket")
    assert gated.ask() == older


def test_a_rerun_on_github_is_by_whoever_started_it(gated):
    gated.ws.run("apply", env={"GITHUB_ACTOR": "pusher", "GITHUB_TRIGGERING_ACTOR": "rerunner"}, code=3)
    assert gated.requests()[0]["requested_by"] == "rerunner"


def test_an_approval_does_not_cover_a_risk_that_it_did_not_show(project):
    gated = project.start(secrets=["MODE"])
    gated.ws.write("agents/b.yaml", acp_agent("coder", permission_mode="${MODE}"))
    plan_id = gated.apply("--format", "json", env={"MODE": "deny"}, code=3).json["plan_id"]
    gated.answer("approve", plan_id)
    held = gated.apply("--format", "json", env={"MODE": "auto_approve"}, code=3)
    assert held.json["plan_id"] == plan_id and "did not show a risk of `approval-removed`" in held.err
    gated.answer("approve", plan_id)
    gated.apply(env={"MODE": "deny"}, code=0)


def test_rewording_a_risk_voids_no_approval(gated, monkeypatch):
    gated.answer("approve", gated.ask())
    monkeypatch.setitem(tools._MANNERS, False, Message("and nobody is asked", asks=False))
    monkeypatch.setattr(tools, "ForAnyNumber", lambda _, *values: Message("({1}) may use {0}", *values))
    said = gated.apply(code=0).out
    assert '(and nobody is asked) may use "tickets/close_ticket"' in said and "Approved by bo" in said


def test_only_the_listed_risks_need_approval(project):
    gated = project.start({"risks": ["deleted"]})
    gated.apply(code=0)
    gated.configure(approval={"require": "risky", "risks": ["deleted", "tool-added"]})
    gated.give_tools("another")
    gated.apply(code=3)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ({}, {"risks": ["deleted"]}, "`approval.risks` no longer holds `secret-exposed`"),
        ({"risks": ["enabled"]}, {"risks": []}, "`approval.risks` no longer holds `enabled`"),
        ({"risks": []}, {"risks": [], "emergency": True}, "`approval.emergency` is turned on"),
        ({"risks": ["enabled"], "emergency": True}, {}, None),
    ],
)
def test_a_weaker_key_loosens_the_gate(project, old, new, said):
    gated = project.start(old)
    gated.ws.write("agents/a.yaml", builtin_agent())
    gated.configure(approval={"require": "risky", **new})
    assert [message[: len(said)] for message in gate_risks(gated)] == ([said] if said else [])
    gated.apply(code=3 if said else 0)


def test_a_misspelt_risk_is_an_error_and_every_risk_can_be_named(gated):
    gated.configure(approval={"require": "risky", "risks": ["tool-addded"]})
    assert "tool-added" in gated.ws.run("validate", code=1).text
    pages = Path(agentcfg.__file__).parent / "rules/pages/risks.md"
    assert set(re.findall("^## (.+)", pages.read_text(), re.MULTILINE)) <= set(get_args(RiskRule))


def test_store_does_not_reach_a_gateway_whose_variable_is_unset(project, gateway):
    gateway.provide(builtin_agent(services=["tickets"]))
    prod = {"store": "${PROD_URL}", "ledger": "prod.db", "approval": {"require": "always"}}
    project.configure(name="p", sources=["agents"], environments={"dev": {"ledger": "dev.db"}, "prod": prod})
    project.give_tools("close_ticket")
    writes = len(gateway.writes)
    assert "ledger-required" in project.apply("--env", "dev", "--store", gateway.url, code=1).err
    project.apply("--env", "prod", "--store", gateway.url, code=3)
    assert len(gateway.writes) == writes
    project.configure(environments={"dev": {"store": gateway.url, "ledger": "dev.db"}, "prod": prod})
    project.apply("--env", "dev", code=0)
