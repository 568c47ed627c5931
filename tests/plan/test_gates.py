import pytest

import agentcfg
from agentcfg.apply.run import Run
from agentcfg.model.globs import covers
from tests.support.builders import builtin_agent
from tests.support.site import Site

HARMLESS = builtin_agent(system_prompt="new")
RISKY = builtin_agent(services=["s"], tools=[{"mcp_service_id": "s"}])
CHAT = {"url": "http://127.0.0.1:1", "listen": "127.0.0.1:0", "callback_url": "http://127.0.0.1:2"}


def gated(site, **settings):
    site.deploy(builtin_agent())
    site.configure(**settings)
    site.apply()


def current_plan():
    return agentcfg.plan_project(agentcfg.compile_project())


def loosenings(site, *arguments):
    return [risk["message"] for risk in site.plan(*arguments)["gate_risks"]]


@pytest.mark.parametrize(
    ("require", "agent", "needed"),
    [("risky", HARMLESS, False), ("risky", RISKY, True), ("always", HARMLESS, True), ("never", RISKY, False)],
)
def test_which_plans_need_approval(site, require, agent, needed):
    gated(site, approval={"require": require})
    assert not site.plan()["needs_approval"]
    site.define(agent)
    assert site.plan()["needs_approval"] is needed


def test_without_approval_nothing_is_written(site):
    gated(site, approval={"require": "always"})
    before = site.stored()
    site.define(HARMLESS)
    assert site.apply(code=None).code != 0
    with pytest.raises(agentcfg.ApprovalRequiredError):
        agentcfg.apply_plan(current_plan())
    with site.target() as target, pytest.raises(agentcfg.ApprovalRequiredError):
        Run(current_plan(), target, "ann", 0).carry_out()
    assert site.stored() == before


def test_loosening_is_a_change_of_its_own_under_the_old_gate(any_site):
    gated(any_site, approval={"require": "risky"})
    unchanged = any_site.plan()
    any_site.configure()
    plan = any_site.plan()
    assert plan["gate_risks"] == [
        {"rule": "gate-loosened", "message": "`approval.require` goes from risky to never"}
    ]
    assert (plan["changes"], plan["needs_approval"]) == ([], True)
    assert plan["plan_id"] != unchanged["plan_id"]
    any_site.ws.run("plan", "--detailed-exitcode", code=2)
    any_site.ws.run("plan", "--fail-on-risk", code=1)

    any_site.apply("--as", "ann", code=3)
    any_site.ws.run("approvals", "approve", plan["plan_id"], "--as", "bob", code=0)
    any_site.apply("--as", "ann")
    last = any_site.history()[0]
    assert (last["actor"], last["approved_by"], last["risk_rules"]) == ("ann", "bob", ["gate-loosened"])
    any_site.deploy(RISKY)


def test_an_approval_of_one_loosening_does_not_cover_another(site):
    gated(site, approval={"require": "always"})
    site.configure(approval={"require": "risky"})
    milder = site.plan()["plan_id"]
    site.configure()
    assert site.plan()["plan_id"] != milder


def test_the_gate_belongs_to_the_store(site):
    gated(site, approval={"require": "risky"})
    site.define(HARMLESS)
    site.configure(environments={"sandbox": {"store": site.store}})
    assert site.plan("--env", "sandbox")["needs_approval"]
    site.configure(name="renamed")
    assert site.plan("--adopt")["needs_approval"]
    (site.ws.root / "agentcfg.yaml").unlink()
    assert site.plan("agents", "--adopt", "--store", site.store)["needs_approval"]


def test_the_remembered_timeout_and_channel_hold(site):
    gated(site, approval={"require": "risky", "timeout": "10m", "telegram_executor": CHAT})
    elsewhere = CHAT | {"url": "http://127.0.0.1:3"}
    site.configure(approval={"require": "always", "timeout": "2h", "telegram_executor": elsewhere})
    assert loosenings(site) == [
        "`approval.timeout` grows from 10m to 2h",
        "`approval.telegram_executor` changes, so other people may be able to approve",
    ]
    gate = current_plan().approval
    assert (gate.require, gate.timeout, gate.telegram_executor.url) == ("always", 600 * 10**9, CHAT["url"])


def test_a_channels_credential_is_used_but_not_remembered(site):
    chat = CHAT | {"url": "http://bot:hunter2@127.0.0.1:1"}
    gated(site, approval={"require": "risky", "telegram_executor": chat})
    assert "hunter2" not in site.ledger_text()
    assert (loosenings(site), current_plan().approval.telegram_executor.url) == ([], chat["url"])
    site.configure()
    assert current_plan().approval.telegram_executor is None


def test_a_gate_set_after_the_plan_was_made_holds(site):
    site.deploy(builtin_agent())
    site.define(HARMLESS)
    plan = current_plan()
    gated(site, approval={"require": "always"})
    with pytest.raises(agentcfg.StalePlanError):
        agentcfg.apply_plan(plan)


def test_an_id_cant_be_unprotected_and_deleted_in_one_apply(site):
    site.configure(protect=["bill*"], prune=True)
    site.deploy(builtin_agent(), builtin_agent("billing"))
    site.define(builtin_agent())
    assert "`protect` keeps" in site.apply("--allow-mass-delete").out
    site.configure(prune=True)
    assert (loosenings(site), site.changes()) == (['`protect` no longer covers "bill*"'], {})
    site.apply()
    assert "billing" in site.stored()
    assert (loosenings(site), site.changes()) == ([], {"billing": "delete"})


def test_projects_that_share_a_store_keep_each_others_protect(site):
    gated(site, protect=["support"])
    rival = Site(site.ws, name="rival")
    rival.configure(manage=["agent/*", "agent_route/*"], prune=True)
    rival.deploy(builtin_agent("z"))
    assert (loosenings(rival), rival.changes("--adopt")) == ([], {})


def test_a_renamed_project_takes_over_its_protect_with_adopt(site):
    gated(site, protect=["support"])
    site.configure(name="renamed")
    assert loosenings(site, "--adopt") == ['`protect` no longer covers "support"']


@pytest.mark.parametrize(
    ("wider", "glob", "expected"),
    [
        ("a-*", "a-b", True),
        ("a*", "a-*", True),
        ("*", "[ab]", True),
        ("a-?", "a-b", True),
        ("a-?", "a-*", False),
        ("a-b", "a-*", False),
        ("*]", "[ab]", False),
    ],
)
def test_a_wider_glob_is_no_loosening(wider, glob, expected):
    assert covers(wider, glob) is expected


def test_gates_are_recorded_once(site):
    gated(site, approval={"require": "risky", "telegram_executor": CHAT}, protect=["b", "a", "b"])
    site.apply()
    assert site.plan()["notices"] == []
    assert [entry["gates_changed"] for entry in site.history()] == [True, False]


def test_another_environment_cant_pass_a_gateways_gate_by_its_own_ledger(ws, gateway):
    site, own = Site(ws, gateway=gateway), {"ledger": "other.db"}
    prod = {"store": gateway.url, "ledger": "ledger.db", "approval": {"require": "always"}}
    site.configure(environments={"prod": prod, "twin": {"store": gateway.url + "/", **own}, "dev": own})
    site.define(builtin_agent())
    for arguments in (["--env", "twin"], ["--env", "dev", "--store", gateway.url]):
        assert site.refusal("plan", *arguments)["rule"] == "ledger-required"
        refusal = site.refusal("apply", "--yes", *arguments)
        assert (refusal["rule"], '"prod"' in refusal["message"]) == ("ledger-required", True)
    assert gateway.writes == []
    site.apply("--env", "dev")
    site.apply("--env", "prod", code=3)


def test_a_gate_that_left_the_file_still_keeps_out_an_environment_without_its_ledger(ws, gateway):
    site = Site(ws, gateway=gateway)
    site.configure(environments={"prod": {"store": gateway.url, "ledger": "${UNSET_LEDGER}"}, "dev": {}})
    site.define(builtin_agent())
    site.apply("--env", "dev", "--store", gateway.url, code=1)
    site.apply("--env", "dev", "--store", gateway.url, "--ledger", "ledger.db")


def test_environments_may_share_a_gateway_and_its_ledger(ws, gateway):
    site = Site(ws, gateway=gateway)
    environments = {
        "prod": {"store": gateway.url, "ledger": "ledger.db", "protect": ["billing"]},
        "twin": {"store": gateway.url, "ledger": "./ledger.db"},
        "far": {"store": "${UNSET_STORE}", "ledger": "far.db", "protect": ["billing"]},
    }
    site.configure(environments=environments)
    site.define(builtin_agent())
    site.apply("--env", "twin")


@pytest.mark.parametrize("timeout", ["0s", "-1h"])
def test_a_timeout_in_which_nobody_could_answer_is_never_recorded(site, timeout):
    site.deploy(builtin_agent())
    site.configure(approval={"require": "always", "timeout": timeout})
    assert "more than zero" in site.refusal("apply", "--yes")["message"]
    site.configure()
    assert loosenings(site) == []


@pytest.mark.parametrize("mended", [{"approval": {"require": "always", "timeout": "1h"}}, {}])
def test_a_timeout_that_is_too_short_can_be_put_right(site, mended):
    gated(site, approval={"require": "always", "timeout": "1ns"})
    site.configure(**mended)
    site.define(HARMLESS)
    assert site.refusal("apply", "--yes")["rule"] == "approval-expired"
    site.define(builtin_agent())
    plan_id = site.apply("--as", "ann", "--format", "json", code=3).json["plan_id"]
    site.ws.run("approvals", "approve", plan_id, "--as", "bo", code=0)
    site.apply()
    assert loosenings(site) == []


def test_a_saved_plan_that_needed_approval_is_stale_once_the_gate_is_gone(site):
    site.configure(approval={"require": "always"})
    site.define(builtin_agent())
    site.ws.run("plan", "--out", "saved.plan", code=0)
    site.configure()
    assert site.refusal("apply", "--plan", "saved.plan")["rule"] == "stale-plan"


@pytest.mark.parametrize(("gated", "other"), [("localhost", "127.1"), ("127.1", "localhost")])
def test_another_spelling_of_a_gateways_address_does_not_pass_its_gate(ws, gateway, gated, other):
    gated, other = (gateway.url.replace("127.0.0.1", host) for host in (gated, other))
    site = Site(ws, gated, gateway=gateway, ledger="ledger.db")
    site.configure(approval={"require": "risky"})
    site.deploy(builtin_agent())
    site.configure()
    site.define(RISKY)
    writes = len(gateway.writes)
    refusal = site.refusal("apply", "--yes", "--store", other)
    assert refusal["rule"] == "store-moved" and gated in refusal["message"]
    site.apply(code=3)
    assert len(gateway.writes) == writes
    assert gated in ws.run("disable", "support", "--reason", "r", "--yes", "--store", other, code=0).text
    assert site.refusal("enable", "support", "--yes", "--store", other)["rule"] == "store-moved"
    site.configure(name="another")
    refusal = site.refusal("apply", "--yes", "--adopt", "--store", other)
    assert refusal["rule"] == "ledger-required" and gated in refusal["message"]


def test_another_spelling_does_not_hide_an_environment_with_another_ledger(ws, gateway):
    site = Site(ws, gateway=gateway)
    prod = {"store": gateway.url, "ledger": "ledger.db", "approval": {"require": "always"}}
    dev = {"store": gateway.url.replace("127.0.0.1", "127.1"), "ledger": "other.db"}
    site.configure(environments={"prod": prod, "dev": dev})
    site.define(builtin_agent())
    assert site.refusal("apply", "--yes", "--env", "dev")["rule"] == "ledger-required"
