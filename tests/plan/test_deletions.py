"""Deletions that a plan can't see, and routes that stay with a protected agent."""

import pytest

from agentcfg.schema.check import schema_findings
from tests.support.builders import agent_route, builtin_agent
from tests.support.site import Site


@pytest.fixture
def dropped(ws, gateway):
    """The pipeline's ledger owns `a` and `b`, and the sources have dropped `b`."""
    site = Site(ws, gateway.url, gateway=gateway)
    site.configure(prune=True, ledger="fresh.db")
    site.define(builtin_agent("a"), builtin_agent("b"))
    site.apply("--ledger", "real.db")
    site.define(builtin_agent("a"))
    return site


@pytest.mark.parametrize(
    "settings",
    [{"ledger": "fresh.db"}, {"ledger": "fresh.db", "manage": ["agent/a"]}],
    ids=str,
)
def test_a_plan_without_the_real_ledger_says_that_it_cant_see_deletions(dropped, settings):
    dropped.configure(prune=True, **settings)
    for name in ("text", "markdown", "json"):
        out = dropped.ws.run("plan", "--format", name, "--detailed-exitcode", code=2).out
        assert "can't see deletions" in out and "No changes" not in out
    plan = dropped.plan()
    assert plan["deletions_unknown"] and not schema_findings("plan-output", plan)
    assert any('agent "b"' in notice for notice in plan["notices"])
    real = dropped.plan("--ledger", "real.db")
    assert real["summary"]["delete"] == 1 and "deletions_unknown" not in real


def test_a_plan_with_other_changes_does_not_count_deletions_that_it_cant_see(dropped):
    dropped.define(builtin_agent("a", system_prompt="new"))
    for name in ("text", "markdown"):
        out = dropped.ws.run("plan", "--adopt", "--format", name, code=0).out
        assert "1 to update" in out and "0 to delete" not in out and "can't see deletions" in out


@pytest.mark.parametrize(
    "command", [["plan"], ["apply", "--yes"], ["rollback", "--yes"], ["enable", "a", "--yes"]]
)
def test_a_gateway_needs_a_ledger_for_all_but_disable(dropped, command):
    dropped.configure()
    dropped.ws.run("disable", "a", "--reason", "leak", "--yes", code=0)
    writes = len(dropped.gateway.writes)
    refusal = dropped.refusal(*command)
    assert (refusal["rule"], len(dropped.gateway.writes)) == ("ledger-required", writes)


def test_the_exit_code_is_0_if_nothing_could_be_a_deletion(dropped):
    dropped.define(builtin_agent("a"), builtin_agent("b"))
    assert "No changes" in dropped.ws.run("plan", "--detailed-exitcode", code=0).out


@pytest.mark.parametrize(
    ("settings", "arguments"),
    [({}, []), ({"prune": True}, ["agents"])],
    ids=["no prune", "PATHS"],
)
def test_a_plan_that_deletes_nothing_has_no_changes(dropped, settings, arguments):
    dropped.configure(ledger="fresh.db", **settings)
    assert "No changes." in dropped.ws.run("plan", "--detailed-exitcode", *arguments, code=0).out


def test_a_ledger_that_knows_the_project_is_trusted_about_other_objects(dropped):
    dropped.apply("--ledger", "second.db")
    assert "No changes." in dropped.ws.run("plan", "--ledger", "second.db", code=0).out


def protect_billing(site):
    site.configure(protect=["billing"], prune=True)
    site.deploy(builtin_agent(), builtin_agent("billing"), agent_route("billing", id="door"))


def test_a_protected_agent_keeps_its_routes(either_site):
    protect_billing(either_site)
    either_site.define(builtin_agent())
    assert either_site.changes("--target", "door") == {}
    assert [item["id"] for item in either_site.plan()["leftovers"]] == ["billing", "door"]
    for name in ("text", "markdown"):
        assert "--prune" not in either_site.ws.run("plan", "--format", name, code=0).out
    assert 'route "door" with protected agent "billing"' in either_site.apply().out
    assert set(either_site.stored()) == {"support", "billing", "door"}

    either_site.configure(prune=True)
    either_site.apply()
    assert "door" in either_site.stored()
    assert either_site.changes() == {"billing": "delete", "door": "delete"}


def test_a_protected_agent_that_is_still_defined_can_lose_a_route(site):
    protect_billing(site)
    site.define(builtin_agent(), builtin_agent("billing"))
    assert site.changes() == {"door": "delete"}


def test_a_kept_route_that_ties_with_its_successor_is_named(site):
    protect_billing(site)
    site.define(builtin_agent(), agent_route("support", id="new", prefix="/agents/billing"))
    found = site.refusal("plan")
    assert found["rule"] == "tied-routes" and '"door"' in found["message"] and found["objects"] == ["new"]
