"""`rotate` exits 0 only if the key has a new secret, and is otherwise as it was."""

import math

import pytest

from tests.support.builders import acp_agent, agent_route

ROTATE = ("rotate", "virtual_key/partner")
FLEET = (
    acp_agent("coder"),
    agent_route("coder", id="door", auth_policy={"require_virtual_key": True}),
    {"kind": "VirtualKey", "id": "partner", "description": "For the partner", "allowed_route_ids": ["door"]},
)


@pytest.fixture
def keyed(on_gateway):
    on_gateway.deploy(*FLEET)
    on_gateway.gateway.log.clear()
    return on_gateway


def key(scene):
    """Its secret, and its settings."""
    stored = scene.gateway.virtual_keys["partner"]
    made = ("key", "created_at", "updated_at")
    return stored["key"], {name: value for name, value in stored.items() if name not in made}


def assert_rotated(scene, before):
    secret, settings = key(scene)
    assert secret != before[0]
    assert settings == before[1]


def test_the_key_gets_a_new_secret_which_only_get_shows(keyed):
    before = key(keyed)
    result = keyed.run(*ROTATE, "--reason", "posted in a ticket", "--as", "ann")
    assert_rotated(keyed, before)
    secret = key(keyed)[0]
    assert "agentcfg get virtual_key/partner --show-secrets" in result.text
    assert secret in keyed.ws.run("get", "virtual_key/partner", "--show-secrets", code=0).out
    assert not [each for each in (secret, before[0]) if each in result.text + keyed.ledger_text()]
    entry = keyed.history()[0]
    assert (entry["command"], entry["actor"], entry["reason"]) == ("rotate", "ann", "posted in a ticket")
    assert entry["outcome"] == "applied"
    assert keyed.changes() == {}


def test_it_needs_no_source_and_no_approval(on_gateway):
    on_gateway.deploy(*FLEET)
    on_gateway.configure(approval={"require": "always"})
    on_gateway.apply(code=None)
    on_gateway.ws.write("agents/0.json", "{broken")
    before = key(on_gateway)
    on_gateway.run(*ROTATE)
    assert_rotated(on_gateway, before)


def test_a_disabled_key_stays_off(keyed):
    keyed.run("disable", "virtual_key/partner", "--reason", "leaked")
    before = key(keyed)
    keyed.run(*ROTATE)
    assert_rotated(keyed, before)
    keyed.apply()
    assert key(keyed)[1]["disabled"]


def test_rollback_passes_over_it_and_keeps_the_new_secret(keyed):
    keyed.deploy(FLEET[0] | {"description": "bad"}, *FLEET[1:])
    keyed.run(*ROTATE)
    rotated = key(keyed)
    keyed.run("rollback")
    assert keyed.stored()["coder"].get("description") != "bad"
    assert key(keyed) == rotated


def test_it_asks_first(keyed):
    before = key(keyed)
    assert keyed.refusal(*ROTATE)["rule"] == "not-confirmed"
    assert "locked out" in keyed.ws.run(*ROTATE, code=1).out
    assert key(keyed) == before


def test_a_database_has_no_secret_to_rotate(on_sqlite):
    on_sqlite.deploy(*FLEET)
    assert on_sqlite.refusal(*ROTATE, "--yes")["rule"] == "not-a-gateway"
    assert len(on_sqlite.history()) == 1


def test_anything_but_one_key_is_refused(keyed):
    assert "partner" in keyed.refusal("rotate", "virtual_key/partnr", "--yes")["hint"]
    assert keyed.refusal("rotate", "virtual_key/*", "--yes")["rule"] == "unknown-target"
    assert "no virtual key" in keyed.run("rotate", "agent/coder", code=64).err
    assert not keyed.gateway.writes


@pytest.mark.parametrize("lands", [False, True])
@pytest.mark.parametrize("write", [1, 2])
def test_a_killed_run_is_finished_by_the_next(keyed, write, lands):
    before = key(keyed)
    keyed.stalled(write, *ROTATE).kill(lands=lands)
    assert not any(change["drift"] for change in keyed.plan()["changes"])
    keyed.run(*ROTATE)
    assert_rotated(keyed, before)
    assert keyed.changes() == {}
    assert "unfinished" not in [entry["outcome"] for entry in keyed.history()]


def test_a_key_that_no_project_owns_comes_back_after_two_failures(keyed):
    keyed.configure(released=["virtual_key/partner"])
    keyed.deploy(*FLEET[:2])
    before = key(keyed)
    keyed.gateway.fail(500, when=lambda request: request.method == "POST", times=math.inf)
    for _ in range(2):
        assert "is deleted, and not back yet" in keyed.run(*ROTATE, code=1).err
    keyed.gateway.faults.clear()
    keyed.run(*ROTATE)
    assert_rotated(keyed, before)
