"""`disable` exits 0 only if the object is off and stays off."""

import signal

import pytest

from tests.support.builders import acp_agent, agent_route
from tests.support.incidents import both, pair

DISABLE = ("disable", "--reason", "leaks data", "--lock-timeout", "10ms")


@pytest.mark.parametrize("write", [1, 2, 3])
@pytest.mark.parametrize("name", ["sales", "support"])
def test_an_apply_that_parks_agents_does_not_switch_a_disabled_one_on(on_gateway, name, write):
    on_gateway.deploy(*pair("first"))
    on_gateway.define(*pair("first", swapped=True))
    applying = on_gateway.stalled(write, "apply")
    result = on_gateway.run(*DISABLE, f"agent/{name}", code=None)
    assert result.code == 0 or "error[locked]" in result.err, result.text
    applying.finish()
    assert name in on_gateway.switched_off()
    on_gateway.apply()
    assert on_gateway.switched_off() == {name}


def test_it_does_not_exit_0_if_the_write_of_a_killed_apply_can_still_switch_the_agent_on(on_gateway):
    on_gateway.deploy(*pair("first"))
    on_gateway.define(*pair("second"))
    applying = on_gateway.stalled(1, "apply")
    result = on_gateway.run(*DISABLE, "sales", "support", code=None)
    applying.kill(lands=True)
    assert result.code != 0 or on_gateway.switched_off() == {"sales", "support"}
    on_gateway.run(*DISABLE, "sales", "support")
    assert on_gateway.switched_off() == {"sales", "support"}


def test_an_agent_that_a_killed_apply_left_parked_stays_off(on_gateway):
    on_gateway.deploy(*pair("first"))
    on_gateway.define(*pair("first", swapped=True))
    on_gateway.stalled(2, "apply").kill()
    [parked] = on_gateway.switched_off()
    on_gateway.run(*DISABLE, f"agent/{parked}")
    on_gateway.apply()
    assert on_gateway.switched_off() == {parked}
    assert on_gateway.changes() == {}


@pytest.mark.parametrize("by", [signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
@pytest.mark.parametrize("lands", [False, True])
def test_an_interrupted_disable_is_no_drift(on_gateway, by, lands):
    on_gateway.configure(approval={"require": "risky"})
    on_gateway.commit(*pair("first"))
    on_gateway.sync()
    assert on_gateway.stalled(2, *DISABLE, "sales", "support").kill(by=by, lands=lands).code != 0
    assert not any(change["drift"] for change in on_gateway.plan()["changes"])
    on_gateway.run(*DISABLE, "sales", "support")
    assert on_gateway.switched_off() == {"sales", "support"}
    assert on_gateway.changes() == {}
    assert on_gateway.sync()["status"] == "unchanged"
    assert "unfinished" not in [entry["outcome"] for entry in on_gateway.history()]


@pytest.mark.parametrize(
    "fault",
    [{"prnue": True}, {"max_deletes": "many"}, {"approval": {"require": "sometimes"}}, {"manage": ["bare"]}],
    ids=lambda fault: next(iter(fault)),
)
@pytest.mark.parametrize("store_given", [False, True])
def test_a_fault_elsewhere_in_the_project_file_does_not_stop_it(on_sqlite, fault, store_given):
    on_sqlite.deploy(*pair("first"))
    on_sqlite.configure(**fault)
    on_sqlite.ws.run("validate", code=1)
    on_sqlite.run(*DISABLE, "agent/sales", *(("--store", on_sqlite.store) if store_given else ()))
    on_sqlite.configure()
    on_sqlite.apply()
    assert on_sqlite.switched_off() == {"sales"}


def test_it_goes_on_behind_an_apply_that_has_stalled_in_postgresql(on_postgres, monkeypatch):
    monkeypatch.setattr("agentcfg.store.sql.postgres._STALLED_SECONDS", 1)
    on_postgres.deploy(*pair("first"))
    on_postgres.define(*pair("second"))
    applying = on_postgres.stalled(2, "apply")
    on_postgres.run(*DISABLE, "agent/sales")
    assert on_postgres.switched_off() == {"sales"}
    applied = applying.finish().code == 0
    assert on_postgres.switched_off() == {"sales"}
    assert on_postgres.descriptions() == both("second" if applied else "first")


@pytest.mark.parametrize("end", ["finish", "kill"])
def test_it_outlasts_an_apply_that_has_stalled_in_sqlite(on_sqlite, end):
    """SQLite has one writer at a time, so nothing can be written before that transaction ends."""
    on_sqlite.deploy(*pair("first"))
    on_sqlite.define(*pair("second"))
    applying = on_sqlite.stalled(2, "apply")
    disabling = on_sqlite.start(*DISABLE, "agent/sales", "--yes")
    assert disabling.waits_for_lock()
    applied = getattr(applying, end)().code == 0
    result = disabling.finish()
    assert result.code == 0, result.text
    assert on_sqlite.switched_off() == {"sales"}
    assert on_sqlite.descriptions() == both("second" if applied else "first")


def with_a_key(scene, standing):
    """Deploy the key `partner`, and then change it by hand or release it."""
    fleet = (acp_agent("coder"), agent_route("coder", id="door"))
    scene.deploy(*fleet, {"kind": "VirtualKey", "id": "partner", "allowed_route_ids": ["door"]})
    if standing == "drifted":
        scene.gateway.virtual_keys["partner"]["description"] = "A hotfix"
    elif standing == "released":
        scene.configure(released=["virtual_key/partner"])
        scene.deploy(*fleet)
    elif standing == "made by hand":
        keys = scene.gateway.virtual_keys
        keys["by-hand"] = keys["partner"] | {"id": "by-hand", "key": "vk-by-hand"}
        return "by-hand"
    return "partner"


STANDINGS = ["owned", "drifted", "released", "made by hand"]


@pytest.mark.parametrize("standing", STANDINGS)
def test_a_running_rotate_does_not_switch_the_key_on(on_gateway, standing):
    name = with_a_key(on_gateway, standing)
    rotating = on_gateway.stalled(1, "rotate", name)
    assert "error[locked]" in on_gateway.run(*DISABLE, f"virtual_key/{name}", code=1).err
    assert rotating.finish().code == 0
    assert on_gateway.gateway.virtual_keys[name]["disabled"]
    drifted = [change["id"] for change in on_gateway.plan()["changes"] if change["drift"]]
    assert drifted == ([name] if standing == "drifted" else [])


@pytest.mark.parametrize("standing", STANDINGS)
def test_a_killed_rotate_that_is_run_again_brings_the_key_back_switched_off(on_gateway, standing):
    name = with_a_key(on_gateway, standing)
    rotating = on_gateway.stalled(1, "rotate", name)
    on_gateway.run(*DISABLE, f"virtual_key/{name}", code=1)
    rotating.kill(lands=True)
    on_gateway.run("rotate", name)
    stored = on_gateway.gateway.virtual_keys[name]
    assert (stored["disabled"], stored["allowed_route_ids"]) == (True, ["door"])


@pytest.mark.parametrize("standing", STANDINGS)
def test_it_does_not_exit_0_while_an_enable_is_about_to_switch_the_key_on(on_gateway, standing):
    selector = f"virtual_key/{with_a_key(on_gateway, standing)}"
    on_gateway.run(*DISABLE, selector)
    on_gateway.stalled(1, "enable", selector)
    assert "error[locked]" in on_gateway.run(*DISABLE, selector, code=1).err


def test_enable_switches_on_an_agent_that_was_disabled_while_it_was_parked(on_gateway):
    on_gateway.deploy(*pair("first"))
    on_gateway.define(*pair("first", swapped=True))
    applying = on_gateway.stalled(3, "apply")
    [parked] = on_gateway.switched_off()
    on_gateway.run(*DISABLE, f"agent/{parked}", code=1)
    assert applying.finish().code == 0
    on_gateway.run("enable", f"agent/{parked}")
    assert on_gateway.switched_off() == set()
    assert on_gateway.changes() == {}


def test_a_write_that_landed_after_a_disable_is_no_drift_when_a_later_apply_is_killed(on_gateway):
    on_gateway.deploy(*pair("first"))
    on_gateway.define(*pair("second"))
    applying = on_gateway.stalled(2, "apply")
    on_gateway.run(*DISABLE, "support", code=1)
    applying.finish()
    on_gateway.define(*pair("third"))
    on_gateway.stalled(1, "apply").kill()
    assert not any(change["drift"] for change in on_gateway.plan()["changes"])
