"""The objects that the ledger keeps for each apply."""

import json
import math

import pytest

from agentcfg.data.trees import value_at
from agentcfg.ledger.states import last_states
from agentcfg.secrets.by_name import UNNAMED
from agentcfg.secrets.marks import mark
from tests.apply.test_failures import SECRET, changing, kill_at_write  # noqa: F401
from tests.support.builders import acp_agent, builtin_agent

PROMPT = ("runtime", "builtin", "system_prompt")


def table(site):
    with site.target() as target:
        return target.ledger.select("number, id, stage, body", "agentcfg_states", "ORDER BY sequence")


def rows(site, stage="written"):
    return [(number, name) for number, name, found, _ in table(site) if found == stage]


def kept(site, *number):
    with site.target() as target:
        return {key.id: item for key, item in last_states(target.ledger, *number)}


def test_each_apply_adds_only_what_it_changes(any_site):
    any_site.deploy(builtin_agent("a", system_prompt="one"), builtin_agent("b"), builtin_agent("c"))
    any_site.define(builtin_agent("a", system_prompt="two"), builtin_agent("b"))
    any_site.apply("--prune")
    any_site.apply("--prune")
    assert sorted(rows(any_site)) == [(1, "a"), (1, "b"), (1, "c"), (2, "a"), (2, "c")]
    assert [value_at(kept(any_site, number)["a"].wire, PROMPT) for number in (1, 2)] == ["one", "two"]
    assert (kept(any_site)["c"].wire, kept(any_site)["b"].project) == (None, "shop")


def test_secrets_are_names_and_literal_values_are_lacking(site):
    site.configure(secrets=["KEY"])
    env = {"A": "${KEY}", "B": "written-out", "C": "written-too ${KEY}"}
    site.deploy(acp_agent(env=env, config_overrides={"api_key": "written-key", "model": "m"}), env=SECRET)
    snapshot = kept(site)["coder"]
    assert snapshot.wire["runtime"]["acp"]["env"] == {
        "A": mark("KEY"),
        "B": "(sensitive)",
        "C": f"(sensitive){mark('KEY')}",
    }
    assert {path[-1] for path in snapshot.lacks} == {"B", "C", "api_key"}
    assert "written-" not in site.ledger_text()
    assert "planted" not in site.ledger_text()


def test_a_secret_that_is_written_out_is_not_kept(site):
    site.configure(secrets=["KEY"])
    site.deploy(builtin_agent(system_prompt="Use ${KEY}"), env=SECRET)
    site.deploy(builtin_agent(system_prompt="Use planted"))
    assert value_at(kept(site)["support"].wire, PROMPT) == UNNAMED
    assert "planted" not in site.ledger_text()


def test_rows_are_only_ever_added(any_site):
    site, earlier = any_site, []
    steps = [
        lambda: site.deploy(builtin_agent(system_prompt="one")),
        lambda: site.ws.run("disable", "support", "--reason", "leak", "--yes", code=0),
        lambda: site.deploy(builtin_agent(system_prompt="two")),
        lambda: site.ws.run("enable", "support", "--yes", code=0),
        lambda: site.ws.run("rollback", "--yes", code=0),
    ]
    for step in steps:
        step()
        now = table(site)
        assert len(now) > len(earlier) and now[: len(earlier)] == earlier
        earlier = now


def test_a_secret_that_a_hotfix_copied_is_kept_by_name(site):
    site.configure(secrets=["KEY"])
    site.deploy(builtin_agent(system_prompt="Use ${KEY}"), env=SECRET)
    site.hotfix(
        "support", description="see planted", runtime=builtin_agent(system_prompt="Hide planted")["runtime"]
    )
    site.apply("--allow-overwrite-drift", env=SECRET)
    assert "planted" not in site.ledger_text()
    site.ws.run("rollback", "--yes", env=SECRET, code=0)
    stored = site.stored()["support"]
    assert (stored["description"], value_at(stored, PROMPT)) == ("see planted", "Hide planted")


@pytest.mark.parametrize(("name", "key"), [("gates", "approval"), ("states", "secret_paths")])
def test_a_row_that_lacks_a_key_is_damage(site, name, key):
    site.configure(protect=["support"])
    site.deploy(builtin_agent())
    with site.target() as target:
        [(body,)] = target.ledger.select("body", f"agentcfg_{name}")
        damaged = {each: value for each, value in json.loads(body).items() if each != key}
        target.ledger.database.execute(f"UPDATE agentcfg_{name} SET body = ?", (json.dumps(damaged),))
    assert "is damaged" in site.refusal("plan")["message"]


def test_an_undone_apply_leaves_the_objects_as_they_were(changing):  # noqa: F811
    before = {name: item.wire for name, item in kept(changing).items()}
    changing.gateway.fail(400, write=5)
    changing.apply(env=SECRET, code=1)
    assert {name: item.wire for name, item in kept(changing).items()} == before


@pytest.mark.parametrize("stop", ["refused", 1, 4])
def test_after_an_apply_that_stops_its_rows_are_true(changing, launcher, stop):  # noqa: F811
    def routes(wires):
        return {name: wire["routes"] for name, wire in wires.items()}

    if stop == "refused":
        changing.gateway.fail(400, write=5, times=math.inf)
        changing.apply(env=SECRET, code=1)
    else:
        kill_at_write(launcher, changing, stop)
    changing.gateway.faults.clear()
    then = routes(changing.stored())
    changing.apply("--lock-timeout", "0", env=SECRET)
    assert routes({name: item.wire for name, item in kept(changing, 2).items()}) == then
    assert routes({name: item.wire for name, item in kept(changing).items()}) == routes(changing.stored())
    assert "planted" not in changing.ledger_text()
