"""`released`, objects that pass between projects, and objects without an owner."""

import pytest

from agentcfg.ledger.states import state_as_of
from agentcfg.model.kinds import Key
from tests.support.builders import acp_agent, agent_route

MOVED, OURS, THEIRS = acp_agent("moved"), acp_agent("ours"), acp_agent("theirs")
RISKY = {"require": "risky"}
POLICY = {"kind": "Policy", "id": "no-refunds", "message": "No.", "forbid": {"tool": "billing/refund"}}


def apply_as(site, name, *documents, code=0, env=None, **settings):
    site.configure(name=name, **settings)
    site.define(*documents)
    return site.apply(code=code, env=env).text


def owner(site):
    with site.target() as target:
        return state_as_of(target.ledger, Key("agent", "moved")).project


def owner_changes(site):
    with site.target() as target:
        return [change[1:] for entry in reversed([*target.ledger.history()]) for change in entry.owners]


@pytest.mark.parametrize("manage", [[], ["agent/*", "agent_route/*"]])
def test_it_passes_when_the_new_project_applies_first(either_site, manage):
    site = either_site
    apply_as(site, "old", MOVED, OURS)
    before = site.stored()
    apply_as(site, "new", MOVED)
    assert owner(site) == "old"
    assert 'passes agent "moved" to project "new"' in apply_as(site, "old", OURS, prune=True, manage=manage)
    assert site.stored() == before
    assert owner_changes(site) == [("moved", "old", "new")]
    assert "drift" not in apply_as(site, "new", MOVED | {"name": "Edited"})


def test_it_passes_when_the_old_project_applies_first(any_site):
    site = any_site
    apply_as(site, "old", MOVED, OURS)
    apply_as(site, "old", OURS)
    assert 'takes agent "moved" over' in apply_as(site, "new", MOVED)
    apply_as(site, "old", OURS, prune=True)
    assert "moved" in site.stored()
    assert owner_changes(site) == [("moved", "old", "new")]


def test_released_keeps_it_from_a_project_that_prunes(either_site):
    site = either_site
    apply_as(site, "old", MOVED, OURS)
    for _ in range(2):
        said = apply_as(
            site, "old", OURS, prune=True, manage=["agent/*", "agent_route/*"], released=["agent/mov*"]
        )
        assert "No project owns 1 object" in said
    apply_as(site, "old", OURS, prune=True)
    apply_as(site, "new", MOVED | {"name": "Edited"})
    assert owner_changes(site) == [("moved", "old", None), ("moved", None, "new")]


def test_nothing_passes_once_a_project_has_changed_its_mind(site):
    apply_as(site, "old", MOVED, OURS)
    apply_as(site, "old", OURS)
    apply_as(site, "old", MOVED, OURS)
    apply_as(site, "new", MOVED, THEIRS)
    assert owner(site) == "old"
    apply_as(site, "new", THEIRS)
    apply_as(site, "old", OURS, prune=True)
    assert "moved" not in site.stored()


def test_a_released_object_in_the_sources_is_left_out(site):
    apply_as(site, "old", MOVED, OURS)
    assert "`released` leaves out" in apply_as(
        site, "old", MOVED | {"name": "Edited"}, OURS, released=["moved"]
    )
    assert site.stored()["moved"]["name"] == "Moved"
    assert not owner(site)


def test_a_released_object_stays_protected(site):
    apply_as(site, "old", MOVED, protect=["moved"])
    site.configure(name="old", protect=["moved"], released=["moved"])
    site.define()
    site.apply("--allow-mass-delete")
    site.configure(name="new", manage=["agent/*", "agent_route/*"], prune=True)
    site.define(THEIRS)
    for _ in range(2):
        site.apply("--adopt", "--allow-mass-delete")
    assert "moved" in site.stored()


def test_a_released_object_keeps_its_masks_and_its_drift(site):
    secret = acp_agent("moved", cwd="/${KEY}")
    apply_as(site, "old", secret, OURS, secrets=["KEY"], env={"KEY": "planted"})
    apply_as(site, "old", OURS, released=["moved"], approval=RISKY)
    assert "planted" not in site.ws.run("get", "moved", "--format", "json", code=0).text
    site.hotfix("moved", name="Edited")
    edited = secret | {"name": "Edited"}
    said = apply_as(
        site, "old", edited, OURS, secrets=["KEY"], env={"KEY": "planted"}, approval=RISKY, code=3
    )
    assert "drift-accepted" in said


def test_leaving_a_policy_behind_needs_approval(site):
    apply_as(site, "old", MOVED, OURS, POLICY)
    assert "gate-loosened" in apply_as(site, "old", OURS, POLICY, released=["moved"], approval=RISKY, code=3)
    apply_as(site, "old", OURS, POLICY, approval=RISKY)
    assert "gate-loosened" in apply_as(site, "new", MOVED, approval=RISKY, code=3)
    apply_as(site, "new", MOVED, POLICY, approval=RISKY)
    assert owner(site) == "new"


def test_a_plan_counts_unowned_objects_and_names_the_open_ones(gateway_site):
    site = gateway_site
    site.define(OURS)
    before = site.plan()["plan_id"]
    for name, keyed in (("open", False), ("keyed", True)):
        site.gateway.put(acp_agent(name))
        site.gateway.put(agent_route(name, id=name, auth_policy={"require_virtual_key": keyed}))
    plan = site.plan()
    assert plan["plan_id"] == before
    assert plan["notices"] == [
        "No project owns 4 objects in the gateway.",
        'Owned by no project, and open without a key: agent "open" (through agent route "open").',
    ]


def test_an_approval_releases_only_what_it_was_for(site):
    apply_as(site, "old", MOVED, OURS, POLICY)
    apply_as(site, "old", OURS, POLICY, released=["moved"], approval=RISKY, code=3)
    approved = site.plan()["plan_id"]
    site.ws.run("approvals", "approve", approved, "--as", "bo", code=0)
    site.configure(name="old", released=["*"], approval=RISKY)
    assert site.plan()["plan_id"] != approved
    apply_as(site, "old", OURS, POLICY, released=["moved"], approval=RISKY)
    assert owner_changes(site) == [("moved", "old", None)]
    assert site.history()[0]["approved_by"] == "bo"
