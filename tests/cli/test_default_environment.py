"""AGENTCFG_ENV chooses where a command needs one environment, and narrows no check."""

import pytest

from tests.support.builders import acp_agent
from tests.support.git import commit

PROD = {"AGENTCFG_ENV": "prod"}


@pytest.fixture
def two(site):
    site.configure(environments={"dev": {}, "prod": {"store": "prod.db"}})
    site.define(acp_agent())
    return site


def test_it_is_the_default_and_the_flag_wins(two):
    assert two.plan(env=PROD)["environment"] == "prod"
    assert two.plan("--env", "dev", env=PROD)["environment"] == "dev"
    two.ws.run("plan", env={"AGENTCFG_ENV": ""}, code=64)
    two.ws.run("diff", "--to-env", "dev", env=PROD, code=0)
    two.apply(env=PROD)
    two.ws.run("disable", "coder", "--reason", "leak", "--yes", env=PROD, code=0)
    assert "disabled" in two.ws.run("get", "--env", "prod", code=0).out


def test_a_name_that_the_project_lacks_is_refused_even_if_it_has_only_one(site):
    site.define(acp_agent())
    assert '"prod", which AGENTCFG_ENV names' in site.apply(env=PROD, code=64).err


def test_validate_and_diff_still_take_every_environment(two):
    base = commit(two.ws.root)
    two.define(acp_agent() | {"environments": {"dev": {"name": "Edited"}}})
    two.ws.run("diff", "--base", base, "--detailed-exitcode", env=PROD, code=2)
    two.define(acp_agent() | {"environments": {"dev": {"runtime": {"acp": {"agent_type": "none"}}}}})
    two.ws.run("validate", env=PROD, code=1)


def test_a_saved_plan_keeps_its_own_and_printed_commands_name_it(two):
    said = two.ws.run("plan", "--out", "a.plan", env=PROD, code=0).err
    assert "--plan a.plan --env prod" in said
    two.apply("--plan", "a.plan", env={"AGENTCFG_ENV": "dev"})
    assert two.changes("--env", "prod") == {}
