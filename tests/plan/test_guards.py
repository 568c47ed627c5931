import shutil

import pytest

from agentcfg import Manager
from tests.support.builders import agent_route, builtin_agent
from tests.support.site import Site


def fleet(names):
    return [builtin_agent(name) for name in names]


def add_stranger(site, agent):
    with Manager(site.store) as manager:
        manager.create(agent)


def test_deleting_needs_prune(site):
    site.deploy(*fleet("ab"))
    site.deploy(*fleet("a"))
    assert site.plan()["leftovers"] == [{"kind": "agent", "id": "b"}]
    assert site.changes("--prune") == {"b": "delete"}
    site.configure(prune=True)
    site.apply()
    assert list(site.stored()) == ["a"]


def test_prune_reaches_only_what_the_project_owns(site):
    site.deploy(*fleet("a"))
    for name in ("shop-x", "other"):
        add_stranger(site, builtin_agent(name))
    assert (site.changes("--prune"), site.plan()["leftovers"]) == ({}, [])
    site.configure(manage=["agent/shop-*"])
    assert site.changes("--prune") == {"shop-x": "delete"}


def test_an_apply_without_changes_records_ownership_and_writes_no_object(site):
    add_stranger(site, builtin_agent("b"))
    add_stranger(site, builtin_agent("a"))
    with Manager(site.store) as manager:
        before = manager.list()
        site.deploy(*fleet("ab"))
        assert manager.list() == before
    assert [(entry["claimed"], entry["changes"]) for entry in site.history()] == [(2, [])]
    site.define(*fleet("a"))
    assert site.changes("--prune") == {"b": "delete"}


def test_a_deleted_object_is_no_longer_owned(site):
    site.deploy(*fleet("abc"))
    with Manager(site.store) as manager:
        manager.delete("c")
    site.define(*fleet("a"))
    site.apply("--prune")
    for agent in fleet("bc"):
        add_stranger(site, agent)
    assert site.changes("--prune") == {}


@pytest.mark.parametrize(
    ("kept", "settings", "reason"),
    [("z", {}, "every agent"), ("a", {}, "`max_deletes` is 5"), ("abcdef", {"max_deletes": 0}, "is 0")],
)
def test_mass_deletion_needs_its_flag(site, kept, settings, reason):
    site.deploy(*fleet("abcdefg"))
    site.configure(prune=True, **settings)
    site.define(*fleet(kept))
    assert reason in site.refusal("plan")["message"]
    assert site.refusal("apply", "--yes")["rule"] == "mass-delete"
    assert len(site.stored()) == 7
    site.apply("--allow-mass-delete")
    assert list(site.stored()) == list(kept)


def test_exactly_max_deletes_is_allowed(site):
    site.deploy(*fleet("abcdef"))
    site.define(*fleet("a"))
    assert len(site.changes("--prune")) == 5


def test_a_missing_or_empty_source_folder_deletes_nothing(site):
    site.deploy(*fleet("ab"))
    site.define()
    site.apply("--prune", code=1)
    shutil.rmtree(site.ws.root / "agents")
    site.apply("--prune", code=1)
    site.apply("--prune", "--allow-mass-delete", code=1)
    assert len(site.stored()) == 2
    site.define()
    site.apply("--prune", "--allow-mass-delete")
    assert site.stored() == {}


def test_one_empty_source_folder_among_others_deletes_nothing(site):
    site.configure(sources=["agents", "vendor"], prune=True)
    vendored = site.ws.write("vendor/v.json", builtin_agent("v"))
    site.deploy(*fleet("ab"))
    vendored.unlink()
    assert 'no source file in "vendor"' in site.refusal("plan")["message"]


def test_one_invalid_file_changes_nothing(site):
    site.deploy(*fleet("a"))
    before = site.stored()
    site.define(builtin_agent("a", system_prompt="new"), {"id": "b"})
    site.apply(code=1)
    site.apply("--target", "a", code=1)
    assert site.stored() == before


def test_paths_narrow_the_plan_and_never_delete(site):
    site.deploy(*fleet("abc"))
    site.define(*(builtin_agent(name, system_prompt="new") for name in "ab"))
    assert site.changes("agents/0.json", "--prune") == {"a": "update"}
    assert site.changes("agents", "--prune") == {"a": "update", "b": "update"}


def test_a_target_deletes_only_what_it_names(site):
    site.deploy(*fleet(["web-1", "web-2", "db-1", "db-2"]))
    site.define(*(builtin_agent(name, system_prompt="new") for name in ("web-1", "db-1")))
    assert site.changes("--target", "web-1", "--prune") == {"web-1": "update"}
    site.apply("--target", "web-*", "--prune")
    assert site.changes("--prune") == {"db-1": "update", "db-2": "delete"}


def test_a_misspelt_target_is_refused(site):
    site.define(builtin_agent())
    assert site.refusal("plan", "--target", "suport")["hint"] == 'did you mean "support"?'


def test_another_projects_objects_need_adopt(site):
    site.deploy(*fleet("abc"))
    rival = Site(site.ws, name="rival")
    rival.deploy(*fleet("abz"))
    rival.define(builtin_agent("a", system_prompt="new"), *fleet("z"))
    assert 'gives to project "shop"' in rival.refusal("plan")["message"]
    rival.apply("--adopt", "--prune")
    assert list(rival.stored()) == ["a", "b", "c", "z"]
    assert rival.changes() == {}
    shop = Site(site.ws)
    shop.define(*fleet("abc"))
    assert shop.refusal("apply", "--yes")["rule"] == "owned-elsewhere"


def test_manage_does_not_reach_another_projects_objects(site):
    site.deploy(*fleet("a"))
    rival = Site(site.ws, name="rival")
    rival.configure(manage=["agent/*", "agent_route/*"], prune=True)
    rival.deploy(*fleet("z"))
    assert list(rival.stored()) == ["a", "z"]
    assert rival.changes("--adopt") == {"a": "delete"}


def test_a_route_held_by_an_object_that_stays_is_refused_at_plan_time(site):
    site.deploy(*fleet("ab"))
    add_stranger(site, builtin_agent("stranger"))
    site.define(builtin_agent("a", route="llm-stranger"))
    problem = site.refusal("plan")
    assert (problem["rule"], problem["file"]) == ("route-conflict", "agents/0.json")
    assert "not this project's" in problem["hint"]
    site.define(builtin_agent("a", route="llm-b"))
    assert "--prune" in site.refusal("plan")["hint"]
    site.apply("--prune")


def test_narrowing_cant_break_a_rule_across_agents(site):
    site.deploy(*fleet("abk"), agent_route("a", id="door"))
    site.define(builtin_agent("a", route="llm-b"), builtin_agent("b", route="llm-a"))
    assert site.refusal("plan", "--target", "a")["rule"] == "route-conflict"
    site.define(*fleet("bkn"), agent_route("n", id="door"))
    assert site.refusal("plan", "--target", "door")["rule"] == "unknown-agent"
    assert site.refusal("plan", "--target", "a", "--prune")["rule"] == "agent-in-use"


@pytest.mark.parametrize(("agents", "needs_flag"), [("a", True), ("ab", False)])
def test_rename_says_when_the_next_apply_deletes_every_agent(site, agents, needs_flag):
    site.deploy(*fleet(agents))
    assert ("--allow-mass-delete" in site.ws.run("rename", "agent/a", "c", code=0).err) == needs_flag
    assert ("mass-delete" in site.apply("--prune", code=int(needs_flag)).err) == needs_flag
