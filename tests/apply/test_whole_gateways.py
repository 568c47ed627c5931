"""Random gateways of all eight kinds, applied over each other, with and without faults."""

from itertools import count
from random import Random

import pytest

from agentcfg.model.kinds import KINDS
from tests.support.gateway_double import GatewayDouble
from tests.support.gateway_project import assert_settled, filled, write_project
from tests.support.strategies import SCALE, VERSIONS, whole_gateway

pytestmark = pytest.mark.usefixtures("quick_scrypt")

APPLY = ("apply", "--yes", "--allow-mass-delete")


def stage(ws, store, random, version):
    documents = whole_gateway(random, version)
    write_project(ws, store, documents, gateway={"version": version})
    return filled(documents, version).everything()


def key_secrets(gateway):
    return {name: key["key"] for name, key in gateway.virtual_keys.items()}


@pytest.mark.parametrize("version", VERSIONS)
def test_they_converge_on_a_gateway(ws, version):
    random = Random(version)
    with GatewayDouble(version) as gateway:
        for _ in range(3 * SCALE):
            goal, secrets = stage(ws, gateway.url, random, version), key_secrets(gateway)
            ws.run(*APPLY, code=0)
            assert gateway.everything() == goal
            assert all(secrets.get(name, secret) == secret for name, secret in key_secrets(gateway).items())
            gateway.log.clear()
            assert_settled(ws)
            assert gateway.writes == []


@pytest.mark.parametrize("version", VERSIONS)
def test_they_converge_on_sqlite(ws, version):
    random = Random(version)
    for _ in range(3 * SCALE):
        goal = stage(ws, "store.db", random, version)
        ws.run(*APPLY, code=0)
        assert_settled(ws)
        held = ws.run("get", "--format", "json", code=0).json
        assert sum(len(held[spec.json_key]) for spec in KINDS.values()) == len(goal)


@pytest.mark.parametrize(("version", "seed"), [("0.5.1", 19), ("0.7.3", 8)])
def test_a_fault_at_each_write_ends_wholly_applied_or_as_it_began(ws, version, seed):
    """The seeds give plans that write every kind, and delete two keys. v0.6 has no rule that both lack."""
    random = Random(seed)
    with GatewayDouble(version) as gateway:
        stage(ws, gateway.url, random, version)
        ws.run(*APPLY, code=0)
        goal = stage(ws, gateway.url, random, version)
        ever_lost = set()
        for position in count(1):
            began, secrets = gateway.everything(), key_secrets(gateway)
            gateway.faults.clear()
            gateway.fail(random.choice([400, 500, 503]), write=position)
            result = ws.run(*APPLY)
            if result.code == 0:
                break
            assert "apply-failed" in result.err
            lost = secrets.keys() - gateway.virtual_keys.keys()
            assert key_secrets(gateway) == {name: secrets[name] for name in secrets.keys() - lost}
            ever_lost |= lost
            for name in lost:
                assert ("virtual_key", name) not in goal
                assert f'virtual key "{name}"' in result.err
                del began["virtual_key", name]
            assert gateway.everything() == began, result.err
        assert ever_lost
        assert gateway.everything() == goal
        assert_settled(ws)


@pytest.mark.parametrize("version", VERSIONS)
def test_an_apply_finishes_what_another_left_half_done(ws, version):
    """In the second apply each write lands, though its answer is lost or is an error."""
    random = Random(version)
    with GatewayDouble(version) as gateway:
        for fault in ("cut", 500, 502):
            stage(ws, gateway.url, random, version)
            gateway.fail(500, write=random.randint(4, 20), times=1000)
            ws.run(*APPLY)
            gateway.faults.clear()
            goal = stage(ws, gateway.url, random, version)
            gateway.fail(fault, write=1, times=1000, lands=True)
            ws.run(*APPLY, code=0)
            gateway.faults.clear()
            assert gateway.everything() == goal
            assert_settled(ws)
