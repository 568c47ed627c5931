import pytest
from hypothesis import given, settings

from tests.support.builders import agent_route, builtin_agent
from tests.support.strategies import SCALE, fleets

pytestmark = pytest.mark.usefixtures("quick_scrypt")


def test_any_fleet_over_any_other_then_plans_empty(any_site):
    examples = 12 if any_site.store.endswith(".db") else 8 if any_site.gateway else 3

    @settings(max_examples=examples * SCALE)
    @given(fleets())
    def apply_over_the_last(fleet):
        any_site.define(*fleet)
        applied = any_site.apply("--prune", "--allow-mass-delete", "--format", "json").json
        assert not any(change["drift"] for change in applied["changes"])
        plan = any_site.plan("--prune")
        assert (plan["changes"], plan["leftovers"], plan["summary"]["unchanged"]) == ([], [], len(fleet))
        assert len(any_site.stored()) == len(fleet)

    apply_over_the_last()


@pytest.mark.parametrize(
    "after",
    [
        [builtin_agent("a", route="llm-b"), builtin_agent("b", route="llm-a"), agent_route("a", id="door")],
        [builtin_agent("renamed", route="llm-a"), builtin_agent("b"), agent_route("renamed", id="door")],
    ],
    ids=["swap", "rename"],
)
def test_rules_are_checked_on_the_final_state(any_site, after):
    any_site.deploy(builtin_agent("a"), builtin_agent("b"), agent_route("a", id="door"))
    any_site.define(*after)
    any_site.apply("--prune")
    assert sorted(any_site.stored()) == sorted(document["id"] for document in after)
    assert any_site.changes("--prune") == {}


def test_a_new_order_of_names_is_not_written(any_site):
    any_site.deploy(builtin_agent(services="ab"))
    any_site.deploy(builtin_agent(services="ba"))
    assert any_site.stored()["support"]["resources"] == {"mcp_service_ids": ["a", "b"]}
    assert len(any_site.history()) == 1


def test_an_id_may_hold_any_character(sql_site):
    name = "a\0'; DROP TABLE agentcfg_objects; --\\%s?é"
    sql_site.deploy(builtin_agent(name, route="llm"), builtin_agent("keeper"))
    assert (name in sql_site.stored(), sql_site.changes()) == (True, {})
    sql_site.define(builtin_agent("keeper"))
    sql_site.apply("--prune")
    assert list(sql_site.stored()) == ["keeper"]
