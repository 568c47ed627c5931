"""Risks and ties that depend on objects outside the change, or outside the project."""

from tests.plan.test_every_kind import (
    AGENT,
    DOOR,
    KEY,
    PROVIDER,
    SPARE,
    WHOLE,
    bare,
    llm_route,
    warnings,
    without,
)
from tests.support.builders import acp_agent, agent_route


def risks(site):
    changes = site.plan()["changes"]
    return [risk["message"] for change in changes for risk in change["risks"]]


def as_another_project(site, *documents):
    site.configure(name="other")
    site.define(*documents)
    return site


def test_a_project_of_agents_sees_the_routes_and_keys_of_another(either_site):
    bare(either_site).deploy(*without(KEY), KEY | {"allowed_route_ids": None})
    site = as_another_project(either_site, acp_agent("b"), agent_route("b", id="new", prefix="/t/x"))
    assert (
        'agent route "new" takes requests from MCP route "tools", and lets the key "team" reach agent "b"'
        in risks(site)
    )


def test_a_tie_with_another_projects_route_is_not_made(either_site):
    bare(either_site).deploy(*WHOLE)
    site = as_another_project(either_site, acp_agent("b"), agent_route("b", id="new", prefix="/t"))
    tie = ("tied-routes", 'this route ties with the MCP route "tools", so the gateway picks either')
    found = site.refusal("apply", "--yes")
    assert (found["rule"], found["message"]) == tie and "new" not in site.stored()
    site.configure(name="other", rules={"tied-routes": "off"})
    site.apply()
    site.configure(name="other")
    site.define(acp_agent("b"), agent_route("b", id="new", prefix="/t", description="Edited"))
    assert tie in warnings(site)


def test_a_tie_within_the_sources_is_not_made(site):
    site.define(acp_agent("b"), agent_route("b", id="keyed"), agent_route("b", id="open", auth_policy={}))
    assert site.refusal("apply", "--yes")["rule"] == "tied-routes"


def test_llm_routes_without_a_prefix_may_tie_with_each_other_only(site):
    route = {"kind": "LLMRoute", "protocol": "openai", "target_policy": {"provider_id": "p"}}
    documents = [{"kind": "Provider", "id": "p", "provider_type": "openai"}, acp_agent("b")]
    documents += [route | {"id": name} for name in "xy"]
    site.deploy(*documents)
    site.define(*documents, agent_route("b", match_policy={}))
    assert site.refusal("apply", "--yes")["rule"] == "tied-routes"


def test_a_narrowed_plan_makes_no_tie_with_a_route_that_it_leaves_out(site):
    site.deploy(acp_agent("b"), agent_route("b", id="x", prefix="/1"), agent_route("b", id="y", prefix="/2"))
    site.define(acp_agent("b"), agent_route("b", id="x", prefix="/2"), agent_route("b", id="y", prefix="/1"))
    assert site.refusal("apply", "--yes", "--target", "x")["rule"] == "tied-routes"
    site.apply()


def test_a_deleted_route_carries_the_risk_of_the_one_behind_it(site):
    behind = agent_route(id="open", prefix="/") | {"auth_policy": {"require_virtual_key": False}}
    site.configure(prune=True)
    site.deploy(*WHOLE, behind)
    site.define(*without(DOOR), behind)
    assert risks(site) == [
        'agent route "door" is deleted',
        'agent route "door" leaves requests to agent route "open", which lets anyone reach agent "support"',
    ]


def test_another_provider_is_the_risk_of_the_route_and_another_address_that_of_the_provider(site):
    site.deploy(*WHOLE, SPARE)
    moved = llm_route(target_policy={"provider_target": {"provider_id": "spare"}})
    site.define(*without(llm_route()), moved, SPARE)
    sending = f'can now send the conversations of agent "{AGENT["id"]}" to'
    assert risks(site) == [f'LLM route "chat" {sending} provider "spare"']
    site.define(*without(PROVIDER), PROVIDER | {"base_url": "https://b.test"}, SPARE)
    assert risks(site)[1:] == [f'provider "main" {sending} another address']
