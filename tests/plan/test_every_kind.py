"""Plans for every kind: selectors, references on the final state, guards and warnings."""

import pytest

from agentcfg.model.globs import covers, matches, respelt
from agentcfg.model.kinds import BY_DOCUMENT, Key
from tests.support.builders import acp_agent, agent_route, builtin_agent, card_agent
from tests.support.gateway_double import GatewayDouble
from tests.support.gateway_project import write_project
from tests.support.site import Site

pytestmark = pytest.mark.usefixtures("quick_scrypt")

KEYED = {"auth_policy": {"require_virtual_key": True}}
PROVIDER = {"kind": "Provider", "id": "main", "provider_type": "openai"}
SPARE = {**PROVIDER, "id": "spare"}
MODEL = {"kind": "ManagedModel", "provider_id": "main", "upstream_model": "org/big"}
SERVICE = {"kind": "MCPService", "id": "docs", "name": "Docs", "transport": "stdio", "command": "serve"}
TOOLS = {
    "kind": "MCPRoute",
    "id": "tools",
    "service_id": "docs",
    "match_policy": {"path_prefix": "/t"},
} | KEYED
KEY = {"kind": "VirtualKey", "id": "team", "allowed_route_ids": ["door", "tools"]}
AGENT = builtin_agent(route="chat", services=["docs"])
DOOR = agent_route(id="door")


def llm_route(name="chat", **fields):
    route = {
        "kind": "LLMRoute",
        "id": name,
        "protocol": "openai",
        "match_policy": {"path_prefix": f"/{name}"},
    }
    return route | KEYED | {"target_policy": {"provider_target": {"provider_id": "main"}}} | fields


WHOLE = [PROVIDER, MODEL, llm_route(), SERVICE, TOOLS, AGENT, DOOR, KEY]


def without(*gone):
    return [document for document in WHOLE if document not in gone]


def bundle(documents):
    sections = {}
    for document in documents:
        item = {key: value for key, value in document.items() if key != "kind"}
        sections.setdefault(BY_DOCUMENT[document.get("kind", "Agent")].section, []).append(item)
    return {"apiVersion": "gateway.agw/v1alpha1", "kind": "GatewayBundle", **sections}


def bare(site):
    """The site, without the objects that a gateway double would make up, and with a credential."""
    if site.gateway:
        site.gateway.credentials["main"] = {"provider_id": "main", "provider_type": "openai"}
    site.gateway = None
    return site


@pytest.fixture
def whole(any_site):
    bare(any_site).configure(prune=True, max_deletes=20)
    any_site.deploy(*WHOLE)
    return any_site


def warnings(site, *arguments):
    return [(found["rule"], found["message"]) for found in site.plan(*arguments)["diagnostics"]]


@pytest.mark.parametrize(
    ("key", "selector", "fits"),
    [
        (Key("provider", "main"), "*", True),
        (Key("provider", "main"), "provider/m*", True),
        (Key("agent", "main"), "provider/m*", False),
        (Key("agent_route", "a"), "agent/*", False),
        (Key("managed_model", "main/org/big"), "main/*", True),
        (Key("managed_model", "main/org/big"), "managed_model/main/org/big", True),
        (Key("agent", "team/a"), "team/*", True),
        (Key("agent", "provider/a"), "provider/a", False),
    ],
)
def test_selectors(key, selector, fits):
    assert matches(key, [selector]) == fits


def test_a_selector_covers_only_its_own_kind():
    assert covers("a*", "provider/ab") and covers("provider/*", "provider/a*") and covers("*", "agent/*")
    assert not (covers("agent/*", "a") or covers("agent/*", "provider/a") or covers("prov*", "provider/a"))


def test_only_what_looks_like_a_kind_is_taken_for_a_misspelling():
    meant = [
        respelt(text) for text in ("LLMRoute/a", "keys/*", "mcp-services/a", "prod/*", "agent/a", "keys")
    ]
    assert meant == ["llm_route/a", "virtual_key/*", "mcp_service/a", None, None, None]


def test_a_bundle_with_all_eight_sections_applies_and_then_sends_no_write(gateway_site, gateway):
    site = bare(gateway_site)
    site.define(bundle(WHOLE))
    assert "8 created" in site.apply().out and len(gateway.writes) == 8
    gateway.log.clear()
    plan = site.plan()
    assert (plan["changes"], plan["diagnostics"], plan["summary"]["unchanged"]) == ([], [], 8)
    site.apply()
    assert gateway.writes == []


def test_a_project_of_agents_touches_no_other_kind(gateway_site, gateway):
    site = bare(gateway_site)
    site.configure(ledger="elsewhere.db")
    site.deploy(*without(AGENT, DOOR, KEY), SPARE, {**KEY, "allowed_route_ids": ["tools"]})
    site.configure(manage=["agent/*", "agent_route/*"], prune=True)
    site.define(bundle([AGENT, DOOR]))
    gateway.log.clear()
    site.apply()
    assert [path for _, path in gateway.writes] == ["/admin/agents", "/admin/agents/routes"]
    assert not [request for request in gateway.log if "models" in request.path]
    assert (site.changes(), site.plan()["leftovers"]) == ({}, [])


def test_manage_claims_only_the_kinds_that_it_names(gateway_site, gateway):
    site = bare(gateway_site)
    site.configure(ledger="elsewhere.db")
    site.deploy(PROVIDER, SERVICE)
    site.define(acp_agent())
    site.configure(manage=["mcp_service/*"], prune=True)
    assert site.changes("--allow-mass-delete") == {"coder": "create", "docs": "delete"}


def test_a_target_picks_a_kind_and_needs_what_it_names(site):
    site.define(*WHOLE, {**SERVICE, "id": "main"})
    assert [change["kind"] for change in site.plan("--target", "provider/main")["changes"]] == ["provider"]
    assert len(site.plan("--target", "main")["changes"]) == 2
    assert site.refusal("plan", "--target", "providers/main")["hint"] == 'did you mean "provider/main"?'
    assert "bring it into the same plan" in site.refusal("plan", "--target", "llm_route/*")["hint"]


def test_a_misspelt_kind_in_protect_is_a_warning_until_it_would_cost_an_object(site):
    site.configure(protect=["virtual_keys/*"], prune=True)
    assert "warning[misspelt-kind]" in site.deploy(*WHOLE).err
    site.define(*without(KEY))
    assert site.refusal("plan")["rule"] == "misspelt-kind"


def test_protect_that_stops_matching_an_id_with_a_slash_is_a_loosening(site):
    site.configure(protect=["agent/provider/a"])
    site.deploy({**acp_agent(), "id": "provider/a"})
    site.configure(protect=["a"])
    assert [risk["rule"] for risk in site.plan()["gate_risks"]] == ["gate-loosened"]


def test_sources_need_no_agent_but_are_not_emptied_by_mistake(site):
    site.configure(prune=True)
    site.deploy(PROVIDER, SERVICE)
    site.define(SPARE)
    assert "every object that the project owns (2)" in site.refusal("plan")["message"]
    site.define(PROVIDER)
    assert site.changes() == {"docs": "delete"}


def test_a_sql_store_checks_an_agents_references_once_the_project_has_their_kind(site):
    site.deploy(AGENT, PROVIDER)
    site.define(builtin_agent(route="caht"), PROVIDER, llm_route())
    site.ws.run("validate", code=0)
    found = site.refusal("plan")
    assert found["message"] == 'the store has no LLM route "caht"' and '"chat"?' in found["hint"]
    site.define(TOOLS)
    assert site.refusal("plan")["message"] == 'the store has no MCP service "docs"'


def test_routes_of_all_kinds_share_their_ids(site):
    site.deploy(PROVIDER, llm_route("tools"))
    site.define(PROVIDER, llm_route("tools"), SERVICE, TOOLS)
    assert site.refusal("validate")["rule"] == "duplicate-id"
    site.define(PROVIDER, SERVICE, TOOLS)
    assert site.refusal("plan")["rule"] == "route-id-taken"
    site.apply("--prune")


def test_what_stays_keeps_what_it_names_from_being_deleted(whole):
    for gone, user in [(llm_route(), 'agent "support"'), (SERVICE, 'MCP route "tools"')]:
        whole.define(*without(gone))
        found = whole.refusal("apply", "--yes")
        assert found["rule"] == "still-referenced" and user in found["message"]


def test_another_projects_object_keeps_what_it_names(either_site):
    bare(either_site).deploy(PROVIDER, llm_route())
    either_site.configure(name="other")
    either_site.deploy(builtin_agent(route="chat"))
    either_site.configure(prune=True)
    either_site.define(PROVIDER)
    assert either_site.refusal("plan")["hint"].startswith('agent "support" is in the store and is not this')


def test_a_provider_goes_only_with_its_models_which_are_read_only_then(gateway_site, gateway):
    site = bare(gateway_site)
    site.deploy(PROVIDER, SPARE)
    site.configure(name="other")
    site.deploy(MODEL)
    site.configure()
    site.define(SPARE)
    gateway.log.clear()
    site.plan()
    assert not [request for request in gateway.log if "models" in request.path]
    assert 'managed model "main/org/big"' in site.refusal("plan", "--prune")["message"]
    site.configure(manage=["managed_model/*"])
    assert "2 deleted" in site.apply("--prune", "--adopt").out


def test_protect_keeps_all_that_a_kept_object_needs(whole):
    whole.configure(protect=["agent/support"], prune=True)
    whole.define(SPARE)
    assert whole.changes() == {"spare": "create", "tools": "delete", "main/org/big": "delete"}
    assert 'provider "main" with protected agent "support"' in whole.apply().out


def test_a_deleted_key_is_said_to_be_gone_for_good_where_it_has_a_secret(whole):
    whole.define(*without(KEY))
    for style in ("text", "markdown", "json"):
        out = whole.ws.run("plan", "--format", style, code=0).out
        assert ("its secret is gone for good" in out) == whole.store.startswith("http")


def test_a_key_that_names_a_deleted_route_is_a_warning_then_and_later(whole):
    whole.define(*without(TOOLS))
    message = 'virtual key "team" names MCP route "tools", which the plan deletes'
    assert warnings(whole) == [("deleted-route", message)]
    whole.apply()
    whole.define(*without(TOOLS, KEY), {**KEY, "tag": "new"})
    assert [rule for rule, _ in warnings(whole)] == ["deleted-route"]
    whole.define(*without(TOOLS, KEY), {**KEY, "allowed_route_ids": ["door", "typo"]})
    assert whole.refusal("plan")["message"].endswith('has no route "typo"')


def test_a_disabled_target_is_a_warning_for_whoever_names_it(either_site):
    off = llm_route(disabled=True)
    bare(either_site).deploy(PROVIDER, llm_route())
    either_site.configure(name="other")
    either_site.deploy(builtin_agent(route="chat"))
    either_site.configure()
    assert 'is disabled, and is named by agent "support"' in either_site.deploy(PROVIDER, off).err
    either_site.configure(name="other")
    either_site.define(builtin_agent(route="chat"))
    assert warnings(either_site) == [("disabled-target", 'LLM route "chat" is disabled')]


@pytest.mark.parametrize(
    ("fields", "unusable"),
    [
        ({}, 0),
        ({"allowed_route_ids": None}, 0),
        ({"expires_at": "2999-01-01T00:00:00Z"}, 0),
        ({"allowed_route_ids": ["door"]}, 1),
        ({"disabled": True}, 2),
        ({"expires_at": "2001-01-01T00:00:00+02:00"}, 2),
    ],
)
def test_a_keyed_route_that_no_key_can_use(site, fields, unusable):
    site.define(*without(KEY), KEY | fields)
    assert [rule for rule, _ in warnings(site)].count("unusable-route") == unusable


@pytest.mark.parametrize(("version", "rule"), [("0.7.0", "tied-routes"), ("0.7.3", "ambiguous-routes")])
def test_a_tie_with_a_stored_route_of_an_unmanaged_kind(ws, version, rule):
    with GatewayDouble(version) as gateway:
        site = Site(ws, gateway.url, gateway=gateway, ledger="ledger.db")
        site.define(AGENT, agent_route(prefix="/provided/chat"))
        assert site.refusal("plan")["rule"] == rule


def test_many_missing_references_are_one_list_and_json_keeps_each(ws, gateway):
    agents = [builtin_agent(f"a{number}", services=["docs"]) for number in range(36)]
    write_project(ws, gateway.url, agents)
    shown = ws.run("plan", code=1).err
    assert shown.count("error[") == 1 and len(shown.splitlines()) < 16
    assert all(part in shown for part in ("36 LLM routes", '"llm-a35"', '"docs"', "define it in the sources"))
    found = ws.run("plan", "--format", "json", code=1).json["diagnostics"]
    assert len({diagnostic["line"] for diagnostic in found}) == 72


def test_a_plan_for_a_fleet_is_short_and_hides_no_kind(site):
    names = [f"a{number}" for number in range(200)]
    keys = [{"kind": "VirtualKey", "id": name, "allowed_route_ids": [name]} for name in names]
    site.define(
        bundle(
            [PROVIDER, *map(llm_route, names), *keys, *(builtin_agent(name, route=name) for name in names)]
        )
    )
    text = site.ws.run("plan", code=0).out
    comment = site.ws.run("plan", "--format", "markdown", code=0).out
    assert len(text.splitlines()) < 100 and text.count('"a199"') == 4 and "create virtual key" in comment
    for shown in (text, comment):
        assert "Creates 1 provider, 200 LLM routes, 200 agents and 200 virtual keys." in shown
        assert "provider_type: openai" in shown


def test_a_saved_plan_does_not_delete_a_provider_that_has_since_got_a_model(gateway_site):
    site = bare(gateway_site)
    site.deploy(PROVIDER, SPARE, SERVICE)
    site.define(SERVICE)
    site.plan("--prune", "--target", "main", "--out", "main.plan")
    site.plan("--prune", "--target", "spare", "--out", "spare.plan")
    site.configure(name="other")
    site.deploy(MODEL)
    site.configure()
    site.define(SERVICE)
    assert 'managed model "main/org/big"' in site.ws.run("apply", "--plan", "main.plan", code=1).err
    assert "1 deleted" in site.ws.run("apply", "--plan", "spare.plan", code=0).out


@pytest.mark.parametrize("version", ["0.5.1", "0.6.0"])
def test_a_project_of_agents_hears_of_the_keys_that_its_routes_need(ws, version):
    with GatewayDouble(version) as gateway:
        site = Site(ws, gateway.url, gateway=gateway, ledger="ledger.db")
        site.deploy(AGENT, DOOR)
        gateway.put(KEY)
        site.define(AGENT, agent_route(id="other"))
        plan = site.plan("--prune")
        assert {found["rule"] for found in plan["diagnostics"]} == {"deleted-route", "unusable-route"}


@pytest.mark.parametrize(("selector", "hint"), [("shop-*", '"agent/shop-*"'), ("agents/*", '"agent/*"?')])
def test_a_selector_without_a_kind_in_manage_is_an_error(site, selector, hint):
    site.define(acp_agent())
    site.configure(environments={"prod": {"manage": ["agent/a", selector]}})
    [found] = site.ws.findings()
    assert found["path"] == "environments.prod.manage[1]" and hint in found["hint"]
    assert "names no kind" in site.ws.run("apply", "--yes", code=1).err


def test_a_selector_that_starts_with_a_kind_means_that_kind(gateway_site):
    site = gateway_site
    for name in ("agent/old", "theirs"):
        site.gateway.put(acp_agent(name))
    site.define(acp_agent("agent/new"))
    assert site.refusal("plan", "--target", "agent/new")["rule"] == "unknown-target"
    site.configure(manage=["agent/agent/*"], prune=True)
    assert site.changes("--allow-mass-delete") == {"agent/new": "create", "agent/old": "delete"}


@pytest.mark.parametrize(("version", "count"), [("0.5", 1), ("0.6", 1), ("0.7.0", 0), ("0.7.3", 0)])
def test_a_bundle_may_have_extensions_from_v0_7(site, version, count):
    site.configure(gateway={"version": version}, environments={"dev": {}, "prod": {}})
    site.define(bundle([acp_agent()]) | {"extensions": {"audit": {}}})
    found = [each["message"] for each in site.ws.findings()]
    assert found == [f'gateway v{version} has no section "extensions"'] * count


def test_a_saved_plan_remembers_the_gateway_version(site):
    site.define(card_agent())
    site.plan("--gateway-version", "0.6", "--out", "saved.plan")
    assert site.refusal("apply", "--plan", "saved.plan", "--gateway-version", "0.7")["rule"] == "stale-plan"
    site.apply("--plan", "saved.plan")
    assert site.changes("--gateway-version", "v0.6") == {}


@pytest.mark.parametrize("version", ["0.6.0", "0.7.3"])
def test_the_agent_of_an_a2a_route_can_be_disabled_while_the_route_is_not_written(ws, version):
    route = agent_route("remote", protocol="a2a", match_policy={"host": "gw.example.com"})
    off = card_agent() | {"disabled": True}
    with GatewayDouble(version) as gateway:
        site = Site(ws, gateway.url, ledger="ledger.db")
        site.configure(gateway={"version": version})
        site.deploy(card_agent(), route)
        site.define(off, route | {"disabled": True})
        assert site.refusal("plan")["rule"] == "bad-a2a-route"
        site.deploy(off, route)
        assert site.stored()["remote"]["disabled"] and site.changes() == {}
        site.deploy(card_agent(), route | {"description": "back"})


def test_an_expiry_is_compared_as_a_moment(any_site):
    def key(moment):
        return {"kind": "VirtualKey", "id": "team", "expires_at": moment}

    any_site.deploy(key("2090-01-01T00:00:00Z"))
    any_site.define(key("2090-01-01T02:00:00+02:00"))
    assert any_site.changes() == {}
    any_site.apply()
    assert any_site.changes() == {}
    any_site.define(key("2090-01-01T02:00:00.000000001+02:00"))
    [change] = any_site.plan()["changes"]
    assert [risk["rule"] for risk in change["risks"]] == ["key-widened"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"vision": 1}, {"vision": True}),
        ({"a": [{"b": False}]}, {"a": [{"b": 0}]}),
        ({"tools": ["a", "b"]}, {"tools": ["b", "a"]}),
        ({"a": {"content": "x"}}, {"a": {"content": "x\n"}}),
        ({"expires_at": "2090-01-01T00:00:00Z"}, {"expires_at": "2090-01-01T02:00:00+02:00"}),
    ],
)
def test_every_edit_of_a_providers_options_is_written(any_site, before, after):
    any_site.deploy(PROVIDER | {"options": before})
    any_site.define(PROVIDER | {"options": after})
    [change] = any_site.plan()["changes"]
    assert [field["path"].split(".")[:2] for field in change["fields"]] == [["options", *before]]
    any_site.apply()
    [stored] = any_site.ws.run("get", "--format", "json", code=0).json["providers"]
    assert repr(stored["options"]) == repr(after) and any_site.changes() == {}
