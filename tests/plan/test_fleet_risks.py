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


def test_a_project_of_agents_sees_the_routes_and_keys_of_another(any_site):
    bare(any_site).deploy(*without(KEY), KEY | {"allowed_route_ids": None})
    site = as_another_project(any_site, acp_agent("b"), agent_route("b", id="new", prefix="/t/x"))
    assert (
        'agent route "new" takes requests from MCP route "tools", and lets the key "team" reach agent "b"'
        in risks(site)
    )


def test_a_tie_with_another_projects_route_is_a_warning(any_site):
    bare(any_site).deploy(*WHOLE)
    site = as_another_project(any_site, acp_agent("b"), agent_route("b", id="new", prefix="/t"))
    tie = ("tied-routes", 'this route ties with the MCP route "tools", so the gateway picks either')
    assert tie in warnings(site)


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
