"""`status`."""

import shutil

import pytest

from agentcfg.schema.check import schema_findings
from tests.support.builders import acp_agent
from tests.support.git import commit

QUIET = {"commit": None, "changes": 0, "drift": 0, "waiting": 0, "disabled": 0, "error": None}


def status(site, *words, code=0, env=None):
    output = site.ws.run("status", *words, "--format", "json", code=code, env=env).json
    assert not list(schema_findings("status-output", output))
    return {row["environment"]: {key: row[key] for key in QUIET} for row in output["environments"]}


def committed(site, *documents):
    site.define(*documents)
    return commit(site.ws.root, "agents", "agentcfg.yaml")


def files(site):
    return {path: path.read_bytes() for path in site.ws.root.rglob("*") if path.is_file()}


def test_it_needs_no_secret_and_writes_nothing(any_site):
    site = any_site
    site.configure(secrets=["KEY"])
    site.define(acp_agent(env={"A": "${KEY}"}))
    before = files(site)
    assert status(site) == {"default": QUIET | {"changes": 1}} and files(site) == before
    site.apply(env={"KEY": "planted"})
    before = site.ledger_text(), site.gateway and site.gateway.writes
    assert status(site) == {"default": QUIET}
    assert "secrets were not compared" in site.ws.run("status", code=0).err
    assert (site.ledger_text(), site.gateway and site.gateway.writes) == before


def test_each_environment_has_its_own_row(site):
    site.configure(environments={"dev": {}, "prod": {}})
    first = committed(site, acp_agent(), acp_agent("b"))
    site.apply("--env", "prod")
    site.configure(environments={"dev": {}, "prod": {"approval": {"require": "risky"}}})
    second = committed(site, acp_agent(permission_mode="auto_approve"), acp_agent("b"))
    site.apply("--env", "dev")
    site.ws.run("disable", "b", "--env", "prod", "--reason", "leak", "--yes", code=0)
    plan_id = site.apply("--env", "prod", "--format", "json", code=3).json["plan_id"]
    site.store = str(site.ws.root / ".agentcfg/dev.db")
    site.hotfix("b", name="Edited")
    assert status(site, env={"AGENTCFG_ENV": "dev"}) == {
        "dev": QUIET | {"commit": second, "changes": 1, "drift": 1},
        "prod": QUIET | {"commit": first, "changes": 1, "waiting": 1, "disabled": 1},
    }
    assert site.ws.run("status", code=0).out.splitlines() == [
        "ENVIRONMENT  COMMIT    BEHIND  CHANGES  DRIFT  WAITING  DISABLED",
        f"dev          {second[:8]}  0       1        1      0        0",
        f"prod         {first[:8]}  1       1        0      1        1",
        "",
        'dev: changed in the store: agent "b"',
        f"prod: waiting for approval: plan {plan_id[:12]}",
        'prod: kept off: agent "b"',
    ]
    assert list(status(site, "--env", "prod")) == ["prod"]
    site.ws.run("status", "--store", "other.db", code=64)


def test_the_commit_follows_rollbacks_and_applies_that_change_nothing(site):
    first = committed(site, acp_agent())
    site.apply()
    committed(site, acp_agent(cwd="/new"))
    site.apply()
    site.ws.run("rollback", "--yes", code=0)
    assert status(site)["default"] == QUIET | {"commit": first, "changes": 1}
    third = committed(site, acp_agent())
    site.apply()
    assert status(site)["default"] == QUIET | {"commit": third}
    site.deploy(acp_agent(cwd="/uncommitted"))
    assert f"{third[:8]}+dirty" in site.ws.run("status", code=0).out
    [row] = site.ws.run("status", "--format", "json", code=0).json["environments"]
    assert (row["dirty"], row["behind"]) == (True, 0)
    shutil.rmtree(site.ws.root / ".git")
    site.deploy(acp_agent(cwd="/elsewhere"))
    assert status(site)["default"] == QUIET


def test_another_projects_drift_and_switches_do_not_count(site):
    site.deploy(acp_agent("theirs"), acp_agent("off"))
    site.hotfix("theirs", name="Edited")
    site.ws.run("disable", "off", "--reason", "leak", "--yes", code=0)
    site.name = "ours"
    site.configure()
    site.deploy(acp_agent())
    assert status(site) == {"default": QUIET}


@pytest.mark.parametrize("fault", ["gateway", "database", "variable", "sources"])
def test_a_fault_spoils_only_its_row(site, gateway, fault, short_pauses):
    prod = {
        "gateway": {"store": gateway.url, "ledger": "ledger.db"},
        "database": {"store": "agentcfg.yaml"},
        "variable": {"store": "${URL}"},
        "sources": {"vars": {"TYPE": "none"}},
    }[fault]
    gateway.fail(503, times=float("inf"))
    site.configure(environments={"prod": prod, "dev": {}}, vars={"TYPE": "codex"}, secrets=["URL"])
    site.define(acp_agent(agent_type="${TYPE}"))
    found = status(site, code=1)
    assert found["dev"] == QUIET | {"changes": 1}
    assert (found["prod"]["changes"], found["prod"]["drift"]) == (None, None)
    assert found["prod"]["error"] in site.ws.run("status", code=1).out


def test_sources_that_are_gone_do_not_pass_for_no_changes(site):
    site.deploy(acp_agent())
    site.define()
    row = status(site, code=1)["default"]
    assert row["changes"] is None and row["error"]
