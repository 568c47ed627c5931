"""Every write is one that the gateway accepts when it comes, and as few agents as possible are parked."""

import itertools
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentcfg.compiler import load_environment
from agentcfg.compose.project import Options
from agentcfg.ledger.target import open_target
from agentcfg.model.kinds import KINDS, Key
from agentcfg.plan.order.ordering import order_writes
from agentcfg.store.protocol import Existing, Stored, Write
from tests.support.builders import acp_agent, agent_route, builtin_agent
from tests.support.gateway_admin import Admin
from tests.support.gateway_double import GatewayDouble
from tests.support.gateway_project import assert_settled, deploy, stage, write_project
from tests.support.strategies import SCALE
from tests.support.workspace import Workspace


def owner(name, *routes, mcp=(), **fields):
    """A builtin agent whose sub-agents use each further LLM route; without any, an ACP agent."""
    children = [{"name": route, "model": {"llm_route_id": route}} for route in routes[1:]]
    topology = {"topology": {"kind": "sequential", "sub_agents": children}} if children else {}
    agent = builtin_agent(name, route=routes[0], **topology) if routes else acp_agent(name)
    return {**agent, "routes": {"llm_route_ids": list(routes), "mcp_route_ids": list(mcp)}, **fields}


def wires(documents):
    kinds = ["agent_route" if "agent_id" in item else "agent" for item in documents]
    values = [KINDS[kind].model.model_validate(item) for kind, item in zip(kinds, documents, strict=True)]
    return {Key(kind, value.id): value.to_wire() for kind, value in zip(kinds, values, strict=True)}


def ordered(before, after):
    old, new = wires(before), wires(after)
    writes = [
        Write(key, "create" if key not in old else "update" if key in new else "delete", new.get(key))
        for key in sorted(old.keys() | new.keys())
        if old.get(key) != new.get(key)
    ]
    return order_writes(writes, Existing({key: Stored(key, wire, "", "") for key, wire in old.items()}))


def replay(before, writes):
    """Send the writes to the double's own logic, which must accept each."""
    admin = Admin()
    for item in sorted(before, key=lambda item: "agent_id" in item):
        (admin.put_route if "agent_id" in item else admin.put_agent)(item)
    for write in writes:
        path = "/admin/agents" + "/routes" * (write.key.kind == "agent_route")
        method = {"create": "POST", "update": "PUT", "delete": "DELETE"}[write.action]
        path += "" if method == "POST" else f"/{write.key.id}"
        status, answer = admin.answer(method, path, json.dumps(write.wire).encode())
        assert status < 300, answer
    return admin.contents()


def ring(names, shift):
    return [owner(name, f"r-{names[(n + shift) % len(names)]}") for n, name in enumerate(names)]


CASES = {
    "move": (
        [owner("a", "1"), owner("b", "2", "3")],
        [owner("a", "1", "3"), owner("b", "2")],
        "update b, update a",
    ),
    "swap": (ring("ab", 0), ring("ab", 1), "park a, update b, update a"),
    "ring": (ring("abc", 0), ring("abc", 1), "park a, update c, update b, update a"),
    "two swaps, one after the other": (
        ring("ac", 0) + ring("bd", 0),
        ring("ac", 1) + ring("bd", 1),
        "park a, update c, update a, park b, update d, update b",
    ),
    "two cycles through one agent": (
        [owner("a", "1"), owner("b", "2"), owner("z", "3", "4")],
        [owner("a", "3"), owner("b", "4"), owner("z", "1", "2")],
        "park z, update a, update b, update z",
    ),
    "a disabled agent is the one to park": (
        [owner("a", "1"), owner("b", "2", disabled=True)],
        [owner("a", "2"), owner("b", "1", disabled=True)],
        "park b, update a, update b",
    ),
    "MCP routes": (
        [owner("a", mcp="1"), owner("b", "x", mcp="2")],
        [owner("a", mcp="2"), owner("b", "x", mcp="1")],
        "park a, update b, update a",
    ),
    "rename, with the route's id generated": (
        [owner("old", "1"), agent_route("old", prefix="/x")],
        [owner("new", "1"), agent_route("new", prefix="/x")],
        "delete agent:old:x, delete old, create new, create agent:new:x",
    ),
    "rename, with the route's id kept": (
        [owner("old", "1"), agent_route("old", id="door")],
        [owner("new", "1"), agent_route("new", id="door")],
        "park old, create new, update door, delete old",
    ),
    "rename to another LLM route": (
        [owner("old", "1"), agent_route("old", id="door")],
        [owner("new", "2"), agent_route("new", id="door")],
        "create new, update door, delete old",
    ),
}


@pytest.mark.parametrize(("before", "after", "expected"), CASES.values(), ids=CASES)
def test_the_order(before, after, expected):
    writes = ordered(before, after)
    assert ", ".join(f"{'park' if w.parks else w.action} {w.key.id}" for w in writes) == expected
    assert replay(before, writes) == wires(after)


@pytest.mark.parametrize(("before", "after", "expected"), CASES.values(), ids=CASES)
def test_it_takes_one_apply_and_the_plan_shows_any_outage(ws, gateway, before, after, expected):
    deploy(ws, gateway, before)
    stage(ws, gateway, after)
    shown = ws.run("apply", "--yes", "--allow-mass-delete", code=0).out
    assert ("parked first" in shown) == ("park" in expected)
    assert gateway.contents() == wires(after)
    assert len(gateway.writes) == expected.count(",") + 1


def test_every_format_shows_the_outage(ws, gateway):
    deploy(ws, gateway, ring("ab", 0))
    stage(ws, gateway, ring("ab", 1))
    for output_format in ("text", "json", "markdown"):
        assert "parked first" in ws.run("plan", "--format", output_format, code=0).out


def test_a_swap_and_a_rename_on_any_gateway(ws, any_gateway):
    """The store is called directly, since a plan would refuse LLM routes that a real gateway lacks."""
    a, b, c, one, two, door = (any_gateway.prefix + name for name in ("a", "b", "c", "1", "2", "door"))
    fleets = [
        [],
        [owner(a, one), owner(b, two), agent_route(a, id=door)],
        [owner(a, two), owner(b, one), agent_route(a, id=door)],
        [owner(c, two), owner(b, one), agent_route(c, id=door)],
    ]
    with open_target(load_environment(Options(store=any_gateway.url))) as target:
        for before, after in itertools.pairwise(fleets):
            target.store.write(ordered(before, after), target.store.read(), lambda write: None)
            held = target.store.read().objects
            assert {k: v.wire for k, v in held.items() if k.id.startswith(any_gateway.prefix)} == wires(after)


def test_an_apply_settles_on_any_gateway(ws, any_gateway):
    name = any_gateway.prefix + "coder"
    for agent in (acp_agent(name, idle_ttl="5m"), acp_agent(name, env={"A": "<&>"}, codex={})):
        write_project(ws, any_gateway.url, [{**agent, "disabled": True}, agent_route(name)])
        ws.run("apply", "--yes", code=0)
        assert_settled(ws)


def test_a_placeholder_is_no_route_that_is_in_use():
    before = [*ring("ab", 0), owner("x", "agentcfg-parked:a")]
    after = [*ring("ab", 1), owner("x", "agentcfg-parked:a", description="New.")]
    assert replay(before, ordered(before, after)) == wires(after)


def test_a_ring_longer_than_the_stack_parks_one_agent():
    names = [f"a{n}" for n in range(1500)]
    assert sum(write.parks for write in ordered(ring(names, 0), ring(names, 1))) == 1


def test_a_knot_too_large_to_search_is_still_untied():
    names = range(14)
    before = [owner(f"a{n}", *(f"{n}-{m}" for m in names)) for n in names]
    after = [owner(f"a{n}", *(f"{m}-{n}" for m in names)) for n in names]
    writes = ordered(before, after)
    assert replay(before, writes) == wires(after)
    assert sum(write.parks for write in writes) == 13


def test_where_llm_routes_may_be_shared_only_mcp_routes_need_parking(ws):
    with GatewayDouble("0.7.3") as gateway:
        deploy(ws, gateway, [owner("a", "1", mcp="x"), owner("b", "2", mcp="y")])
        for routes, writes in (("xy", 2), ("yx", 3)):
            stage(ws, gateway, [owner("a", "2", mcp=routes[0]), owner("b", "1", mcp=routes[1])])
            gateway.log.clear()
            ws.run("apply", "--yes", code=0)
            assert len(gateway.writes) == writes


@st.composite
def fleets(draw):
    names = sorted(draw(st.sets(st.sampled_from("abcde"), min_size=2)))
    pick = st.sampled_from(names)
    holders = {route: (draw(pick), draw(st.integers(0, 3)) == 0) for route in "1234567"}
    agents = [
        owner(
            name,
            *(route for route, holder in holders.items() if holder == (name, False)),
            mcp=[route for route, holder in holders.items() if holder == (name, True)],
            disabled=draw(st.integers(0, 4)) == 4,
        )
        for name in names
    ]
    doors = [
        agent_route(draw(pick), id=door, prefix=f"/{door}")
        for door in sorted(draw(st.sets(st.sampled_from("pq"))))
    ]
    return agents + doors + [agent_route(name) for name in sorted(draw(st.sets(pick, max_size=2)))]


def can_be_done(before, after, parked):
    """Try writes until none is allowed. Allowing one never forbids another, so their order is no matter."""
    state, goal = wires(before), wires(after)
    state |= {key: {**state[key], "routes": {}, "parked": True} for key in parked}

    def owned(wire):
        return {route for routes in wire.get("routes", {}).values() for route in routes}

    def allowed(key):
        if key not in goal:
            return key.kind == "agent_route" or all(w.get("agent_id") != key.id for w in state.values())
        if key.kind == "agent_route":
            return ("agent", goal[key]["agent_id"]) in state
        return not any(owned(goal[key]) & owned(wire) for other, wire in state.items() if other != key)

    while key := next((k for k in [*state, *goal] if state.get(k) != goal.get(k) and allowed(k)), None):
        state = {k: wire for k, wire in {**state, key: goal.get(key)}.items() if wire}
    return state == goal


@settings(max_examples=100 * SCALE)
@given(fleets(), fleets())
def test_any_fleet_follows_any_other_with_the_fewest_parked(before, after):
    writes = ordered(before, after)
    assert replay(before, writes) == wires(after)
    agents = [key for key in wires(before) if key.kind == "agent"]
    if parked := sum(write.parks for write in writes):
        assert not any(
            can_be_done(before, after, fewer) for fewer in itertools.combinations(agents, parked - 1)
        )


@settings(max_examples=5 * SCALE)
@given(st.lists(st.tuples(fleets(), st.integers(1, 8), st.booleans()), min_size=2, max_size=3))
def test_random_fleets_applied_over_each_other_always_converge(rounds):
    with tempfile.TemporaryDirectory() as folder, GatewayDouble() as gateway:
        ws = Workspace(Path(folder))
        for documents, position, dies in rounds:
            stage(ws, gateway, documents)
            if dies:  # every later write is refused, the undo's too, and the next round starts from that
                gateway.fail(500, write=position, times=1000)
                ws.run("apply", "--yes", "--allow-mass-delete")
                gateway.faults.clear()
                if documents is not rounds[-1][0]:
                    continue
            ws.run("apply", "--yes", "--allow-mass-delete", code=0)
            assert gateway.contents() == wires(documents)
            assert_settled(ws)
