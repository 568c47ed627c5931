"""Widenings that no single field shows: a caller's models, a project's safeguards, and risks on request."""

import pytest

from tests.support.builders import acp_agent, builtin_agent
from tests.support.every_kind import as_bundle, define_all
from tests.support.git import commit

PROVIDERS = [{"kind": "Provider", "id": name, "provider_type": "openai"} for name in ("main", "vendor")]
MODELS = [
    {"kind": "ManagedModel", "provider_id": owner, "upstream_model": name}
    for owner, name in (("main", "mini"), ("main", "pro"), ("vendor", "mini"))
]
KEY = {"kind": "VirtualKey", "id": "app"}
RISKY = {"require": "risky"}


def route(name, *models, keyed=True):
    """An LLM route to each `PROVIDER/MODEL`, or straight to one provider."""
    pairs = [dict(zip(("provider_id", "upstream_model"), each.split("/"), strict=False)) for each in models]
    logical = {"model_targets": [{"name": "m", "candidates": pairs}]}
    return {
        "kind": "LLMRoute",
        "id": name,
        "protocol": "openai",
        "match_policy": {"path_prefix": f"/{name}"},
        "auth_policy": {"require_virtual_key": keyed},
        "target_policy": logical if "/" in models[0] else {"provider_target": pairs[0]},
    }


def service(name):
    return {"kind": "MCPService", "id": name, "name": "S", "transport": "stdio", "command": "s"}


def risks(plan):
    found = [*plan["gate_risks"], *(risk for change in plan["changes"] for risk in change["risks"])]
    return [f"{risk['rule']}: {risk['message']}" for risk in found]


def diff(site):
    return site.ws.run("diff", "--base", "HEAD", "--format", "json", code=0).json["environments"][0]


MINI = route("a", "main/mini")
TAKES = 'LLM route "{}" can now take the key "app" to {}'.format


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([MINI], [route("a", "vendor/mini")], "provider-added: " + TAKES("a", 'provider "vendor"')),
        ([MINI], [MINI, route("b", "vendor")], "provider-added: " + TAKES("b", 'provider "vendor"')),
        (
            [MINI],
            [route("a", "main/mini", "main/pro")],
            "route-opened: " + TAKES("a", '"pro" of provider "main"'),
        ),
        ([MINI], [MINI, route("b", "main")], "route-opened: " + TAKES("b", 'every model of provider "main"')),
        (
            [route("b", "vendor") | {"disabled": True}, MINI],
            [route("b", "vendor") | {"disabled": True}, route("a", "vendor/mini")],
            "provider-added: " + TAKES("a", 'provider "vendor"'),
        ),
        ([route("a", "main")], [MINI], None),
        ([MINI | {"disabled": True}], [MINI | {"disabled": True, "description": "Off."}], None),
        ([MINI], [MINI, route("b", "main/mini")], None),
        (
            [route("b", "vendor", keyed=False), MINI],
            [route("b", "vendor", keyed=False), route("a", "vendor")],
            None,
        ),
    ],
)
def test_a_key_gains_what_none_of_its_routes_gave(site, before, after, expected):
    site.deploy(*PROVIDERS, *MODELS, KEY, *before)
    site.define(*PROVIDERS, *MODELS, KEY, *after)
    assert risks(site.plan()) == ([expected] if expected else [])


def test_a_route_that_no_key_allows_gives_nobody_a_model(site):
    rest = [*PROVIDERS, *MODELS, KEY | {"allowed_route_ids": ["a"]}, MINI]
    site.deploy(*rest, route("b", "main/mini"))
    site.define(*rest, route("b", "vendor"))
    assert risks(site.plan()) == []


def test_erasing_the_key_of_a_hand_made_provider_is_a_risk(gateway_site):
    site = gateway_site
    define_all(site, [PROVIDERS[0] | {"api_key": "planted"}])
    site.apply()
    define_all(site, [PROVIDERS[0]])
    plan = site.plan("--ledger", "fresh.db", "--adopt")
    lost = 'runtime-changed: provider "main" loses its stored api_key, of which the ledger has no copy'
    assert risks(plan) == [lost] and "planted" not in str(plan)


@pytest.mark.parametrize(("proxy", "count"), [("http://ann:new@p.test", 0), ("http://ann@p.test", 1)])
def test_a_proxys_password_may_change_but_not_go(site, proxy, count):
    site.deploy(PROVIDERS[0] | {"network": {"proxy_url": "http://ann:old@p.test"}})
    site.define(PROVIDERS[0] | {"network": {"proxy_url": proxy}})
    assert len(risks(site.plan())) == count


def test_a_plan_holds_lints_and_max_deletes_to_the_last_apply(either_site):
    site = either_site
    site.configure(rules={"cut-text": "off"}, max_deletes=9)
    site.define(acp_agent())
    assert not site.plan()["gate_risks"]
    site.apply()
    site.configure(rules={"open-route": "error"})
    assert not site.plan()["gate_risks"]
    site.apply()
    assert len(site.history()) == 1
    site.configure(rules={"cut-text": "off", "empty-secret": "off"}, max_deletes=9)
    lints, deletes = risks(site.plan())
    assert all(f"`{name}`" in lints for name in ("cut-text", "empty-secret", "open-route"))
    assert deletes == "gate-loosened: `max_deletes` grows from 5 to 9"
    site.apply()
    assert site.history()[0]["risk_rules"] == ["gate-loosened"]
    assert not site.plan()["gate_risks"]


def test_a_higher_max_deletes_waits_for_approval_in_a_renamed_project_too(site):
    site.deploy(acp_agent())
    site.configure(approval=RISKY)
    site.apply()
    site.configure(approval=RISKY, max_deletes=9)
    site.apply(code=3)
    site.apply(code=3)
    site.configure(approval=RISKY, max_deletes=9, name="other")
    assert "gate-loosened: `max_deletes` grows from 5 to 9" in risks(site.plan("--adopt"))


@pytest.mark.parametrize(
    ("checks", "is_named"),
    [
        ({"forbid": {"tool": "tickets/close"}}, True),
        ({"forbid": {"together": ["web/*", ["tick*"]]}}, True),
        ({"forbid": {"provider": "vendor"}}, True),
        ({"applies_to": "MCPService", "when": {"properties": {"id": {"const": "tickets"}}}}, True),
        ({"forbid": {"tool": "*/close", "provider": "*"}}, False),
    ],
)
def test_renaming_what_a_policy_names_loosens_the_gates_once(site, checks, is_named):
    policy = {"kind": "Policy", "id": "p", "message": "No."} | checks
    policy |= {} if "forbid" in checks else {"require": {"required": ["command"]}}
    site.deploy(policy, service("tickets"), PROVIDERS[1])
    commit(site.ws.root, "agents", "agentcfg.yaml")
    site.define(policy, service("helpdesk"), PROVIDERS[0])
    for plan in (diff(site), site.plan(), site.plan("--prune", "--allow-mass-delete")):
        assert [risk["message"][:16] for risk in plan["gate_risks"]] == ['policy "p" names'] * is_named
    site.apply()
    assert not site.plan()["gate_risks"]


@pytest.mark.parametrize(
    ("old", "new", "count"),
    [
        ({"store": "${S}", "vars": {"S": "a.db"}}, {"store": "${S}", "vars": {"S": "b.db"}}, 1),
        ({"store": "postgresql://u:one@h/d"}, {"store": "postgresql://u:two@h/d"}, 0),
        ({}, {"store": ".agentcfg/default.db", "ledger": ".agentcfg/ledger.db"}, 0),
    ],
)
def test_diff_tells_another_store_from_another_spelling(site, old, new, count):
    site.define(acp_agent())
    site.configure(**old)
    commit(site.ws.root)
    site.configure(**new)
    assert len(risks(diff(site))) == count


def test_diff_and_access_read_every_section_of_a_bundle(site):
    door = {"kind": "MCPRoute", "id": "m", "service_id": "s", "match_policy": {"path_prefix": "/m"}}
    site.ws.write(
        "agents/b.yaml", as_bundle([service("s"), door | {"auth_policy": {"require_virtual_key": True}}])
    )
    commit(site.ws.root)
    site.ws.write("agents/b.yaml", as_bundle([service("s"), door]))
    assert risks(diff(site))[0].startswith('route-opened: MCP route "m" no longer needs a key')
    assert "s/*" in site.ws.run("access", "--caller", "anyone", code=0).out


def test_a_new_prompt_or_model_is_a_risk_only_where_it_is_named(site):
    site.configure(approval=RISKY)
    site.deploy(builtin_agent(system_prompt="Old."))
    commit(site.ws.root, "agents", "agentcfg.yaml")
    site.define(builtin_agent(system_prompt="New.", model={"llm_route_id": "llm-support", "model": "pro"}))
    assert risks(site.plan()) == risks(diff(site)) == []
    for rule, field in (("prompt-changed", "system_prompt"), ("model-changed", "model.model")):
        site.configure(approval=RISKY | {"risks": [rule]})
        for plan in (site.plan(), diff(site)):
            assert risks(plan)[1:] == [f'{rule}: agent "support" changes its runtime.builtin.{field}']


def test_a_risk_on_request_holds_until_its_removal_is_approved(site):
    site.configure(approval=RISKY | {"risks": ["prompt-changed"]})
    site.deploy(builtin_agent(system_prompt="Old."))
    site.define(builtin_agent(system_prompt="New."))
    site.apply(code=3)
    site.configure(approval=RISKY)
    first = site.plan()
    assert risks(first)[0] == "gate-loosened: `approval.risks` no longer holds `prompt-changed`"
    site.apply(code=3)
    second = site.plan()
    assert (second["plan_id"], risks(second)) == (first["plan_id"], risks(first))
