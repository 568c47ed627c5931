"""Runners with separate ledgers share no lock. Neither takes back what the other reported as applied."""

import itertools
import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import agentcfg
from tests.support.builders import acp_agent, agent_route, builtin_agent
from tests.support.gateway_project import MIXED_AFTER, MIXED_BEFORE, assert_settled, deploy, stage

pytestmark = pytest.mark.usefixtures("quick_scrypt")

FLEET = [acp_agent("a"), agent_route("a"), acp_agent("b"), agent_route("b")]
PLANS = {
    "creates": ([], FLEET),
    "mixed": (MIXED_BEFORE, MIXED_AFTER),
    "rename": (
        [builtin_agent("old", route="chat"), agent_route("old", id="door")],
        [builtin_agent("new", route="chat"), agent_route("new", id="door")],
    ),
}


class Turns:
    """Lets one of two runners send at a time. `order` names the sender of each request, while both run."""

    def __init__(self, order):
        self._order = order
        self._turn = next(order)
        self._ended = set()
        self._changed = threading.Condition()
        self._last = None

    def wait(self, runner):
        with self._changed:
            if self._last == runner:  # its previous request has been answered
                self._turn, self._last = next(self._order), None
                self._changed.notify_all()
            assert self._changed.wait_for(lambda: self._turn == runner or self._ended, timeout=60)
            self._last = runner

    def end(self, runner):
        with self._changed:
            self._ended.add(runner)
            self._changed.notify_all()


class Race:
    """Two checkouts of one commit, each with its own copy of the ledger."""

    def __init__(self, ws, gateway, before, after):
        self.gateway, self.roots = gateway, [ws.root.parent / f"runner-{n}" for n in range(2)]
        deploy(ws, gateway, [*before, acp_agent("bystander")])
        self.began = dict(gateway.agents), dict(gateway.routes)
        self.ledger = (ws.root / "ledger.db").read_bytes()
        self.plans = []
        for runner, root in enumerate(self.roots):
            stage(ws, gateway, [*after, acp_agent("bystander")], gateway={"headers": {"Runner": str(runner)}})
            shutil.copytree(ws.root, root)
            self.plans.append(agentcfg.plan_project(agentcfg.compile_project(project=root)))
        ws.run("apply", "--yes", code=0)
        self.wanted = gateway.contents()

    def run(self, order):
        """For each runner, the error that it ended with, or None."""
        gateway, turns = self.gateway, Turns(order)
        gateway.agents, gateway.routes = map(dict, self.began)
        gateway.log.clear()
        gateway.before_each = lambda request: turns.wait(int(request.headers["runner"]))

        def apply(runner):
            (self.roots[runner] / "ledger.db").write_bytes(self.ledger)
            try:
                agentcfg.apply_plan(self.plans[runner], actor="runner")
            except agentcfg.AgentcfgError as error:
                return error
            finally:
                turns.end(runner)

        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(apply, range(2)))


def orders(requests):
    """The second runner does all, or every other request, after each request of the first. Then at random."""
    read = [1] * 8  # it has found its plan up to date
    for position in range(8, requests):
        yield itertools.chain([0] * position, itertools.repeat(1))
        yield itertools.chain(read, [0] * position, itertools.repeat(1))
        yield itertools.chain(read, [0] * position, itertools.cycle([1, 0]))
    for seed in range(8):
        yield itertools.chain(read, [0] * 8, random.Random(seed).choices([0, 1], k=200))


@pytest.mark.parametrize(("before", "after"), PLANS.values(), ids=PLANS)
def test_however_two_runners_interleave_the_whole_plan_stands(ws, gateway, before, after):
    race = Race(ws, gateway, before, after)
    race.run(itertools.repeat(0))
    requests = sum(request.headers["runner"] == "0" for request in gateway.log)
    for order in orders(requests):
        errors = race.run(order)
        log = [(request.headers["runner"], request.method, request.path) for request in gateway.log]
        assert None in errors and gateway.contents() == race.wanted, (errors, log)


def test_a_runner_that_finds_an_agent_parked_again_takes_nothing_back(ws, gateway):
    deploy(ws, gateway, MIXED_BEFORE)
    stage(ws, gateway, MIXED_AFTER)

    def park_again(_):
        parking = next(request for request in gateway.log if b"agentcfg-parked" in request.body)
        gateway.answer(parking.method, parking.path, parking.body)

    gateway.fail(park_again, when=lambda r: gateway.writes and r.path == "/admin/agents" and not r.is_write)
    assert "nothing was undone" in ws.run("apply", "--yes", code=1).err
    assert sorted(gateway.agents) == ["a", "b", "new"]


def test_an_object_that_another_runner_made_is_not_undone(ws, gateway):
    stage(ws, gateway, [acp_agent(name) for name in "abz"])
    gateway.fail(lambda _: gateway.put_agent(acp_agent("b")), write=2)
    gateway.fail(400, write=3)
    said = ws.run("apply", "--yes", code=1).err
    assert list(gateway.agents) == ["b"]
    assert 'create agent "b": another apply may have done it' in said and "all that was written" not in said


def test_a_refused_create_is_not_undone_when_it_could_not_be_read_at_once(ws, gateway):
    stage(ws, gateway, [acp_agent("a")])
    gateway.fail(lambda _: gateway.put_agent(acp_agent("a")), write=1)
    gateway.fail(500, when=lambda request: request.path == "/admin/agents/a", times=4)
    ws.run("apply", "--yes", code=1)
    assert list(gateway.agents) == ["a"]


def test_an_update_and_a_delete_that_another_runner_made_are_neither_sent_nor_undone(ws, gateway):
    def other_runner(_):
        gateway.put_agent(acp_agent("b", cwd="/new"))
        del gateway.agents["c"]

    deploy(ws, gateway, [acp_agent(name) for name in "abcz"])
    stage(ws, gateway, [acp_agent(name, cwd="/new") for name in "ab"])
    gateway.fail(other_runner, write=1)
    gateway.fail(500, when=lambda request: (request.method, request.path) == ("DELETE", "/admin/agents/z"))
    ws.run("apply", "--yes", "--allow-mass-delete", code=1)
    folders = {name: agent["runtime"]["acp"]["cwd"] for name, agent in gateway.agents.items()}
    assert folders == {"a": "/srv/work", "b": "/new", "z": "/srv/work"} and len(gateway.writes) == 3


def test_a_different_object_that_another_runner_made_stops_the_apply(ws, gateway):
    stage(ws, gateway, [acp_agent("a"), acp_agent("b")])
    gateway.fail(lambda _: gateway.put_agent(acp_agent("b", cwd="/theirs")), write=2)
    assert "someone else changed it" in ws.run("apply", "--yes", code=1).err
    assert [agent["runtime"]["acp"]["cwd"] for agent in gateway.agents.values()] == ["/theirs"]


def test_an_object_that_is_gone_again_at_the_end_undoes_the_rest(ws, gateway):
    stage(ws, gateway, [acp_agent(name) for name in "abc"])
    gateway.fail(lambda _: gateway.agents.pop("a"), write=3)
    result = ws.run("apply", "--yes", code=1)
    assert 'agent "a"' in result.err and "Applied" not in result.text and gateway.agents == {}


@pytest.mark.parametrize("cause", ["an edit", "no list"])
def test_a_plan_that_cannot_be_confirmed_is_not_called_applied(ws, gateway, cause):
    stage(ws, gateway, [acp_agent("a"), acp_agent("b")])
    if cause == "an edit":
        gateway.fail(lambda _: gateway.put_agent(acp_agent("a", cwd="/hotfix")), write=2)
    else:
        gateway.fail(500, when=lambda r: gateway.writes and not r.is_write, times=4)
    result = ws.run("apply", "--yes", code=1)
    assert "nothing was undone" in result.err and "Applied" not in result.text
    assert list(gateway.agents) == ["a", "b"] and "partial" in ws.run("history", code=0).out
    ws.run("apply", "--yes", *(["--allow-overwrite-drift"] if cause == "an edit" else []), code=0)
    assert_settled(ws)
