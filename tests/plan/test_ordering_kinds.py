"""The order of writes for all eight kinds, against the double's own rules for each dialect."""

import json
from random import Random
from urllib.parse import quote

import pytest

from agentcfg.model.kinds import KINDS, Key
from agentcfg.model.versions import parse_version
from agentcfg.plan.order.ordering import order_writes
from agentcfg.store.protocol import Existing, Stored, Write
from tests.support.builders import acp_agent, agent_route, builtin_agent
from tests.support.gateway_double import GatewayDouble
from tests.support.gateway_project import assert_settled, filled, write_project
from tests.support.gateway_state import ROUTE_KINDS
from tests.support.strategies import PREFIXES, SCALE, VERSIONS, whole_gateway


def provider(name="p"):
    return {"kind": "Provider", "id": name, "provider_type": "openai"}


def model(name="p"):
    return {"kind": "ManagedModel", "provider_id": name, "upstream_model": "m"}


def llm(name, prefix, to="p"):
    target = {"provider_target": {"provider_id": to}}
    route = {"kind": "LLMRoute", "id": name, "protocol": "openai", "target_policy": target}
    return route | {"match_policy": {"path_prefix": prefix}, "auth_policy": {"require_virtual_key": True}}


def mcp(name, prefix):
    return {"kind": "MCPRoute", "id": name, "service_id": "s", "match_policy": {"path_prefix": prefix}}


def key(name, *routes):
    return {"kind": "VirtualKey", "id": name, "allowed_route_ids": list(routes)}


def agent(route, *mcp_routes, name="a", **fields):
    routes = {"llm_route_ids": [route], "mcp_route_ids": list(mcp_routes)}
    return builtin_agent(name, route=route) | {"routes": routes} | fields


def ordered(old, new, version):
    writes = [
        Write(
            Key(*name), "create" if name not in old else "update" if name in new else "delete", new.get(name)
        )
        for name in sorted(old.keys() | new.keys())
        if old.get(name) != new.get(name)
    ]
    objects = {Key(*name): Stored(Key(*name), wire, "", "") for name, wire in old.items()}
    return order_writes(writes, Existing(objects, version=parse_version(version)))


def send(admin, name, wire):
    held, path = admin.contents([name.kind]).get(name), KINDS[name.kind].api_path
    if held:
        parts = (held["provider_id"], held["upstream_model"]) if name.kind == "managed_model" else (name.id,)
        path += "".join(f"/{quote(part, safe='')}" for part in parts)
    method = "DELETE" if wire is None else "PUT" if held else "POST"
    status, answer = admin.answer(method, path, json.dumps(wire).encode())
    assert status < 300, (method, name, answer)


def replay(before, after, version):
    """The writes and each state on the way. The double must accept them all, and then their undo."""
    admin, goal = filled(before, version), filled(after, version).everything()
    states = [admin.everything()]
    writes = ordered(states[0], goal, version)
    for write in writes:
        send(admin, write.key, write.wire)
        states.append(admin.everything())
    assert states[-1] == goal
    for write, state in reversed(list(zip(writes, states, strict=False))):
        send(admin, write.key, state.get(write.key))
        assert admin.everything() == state
    return writes, states


LISTED = [provider(), llm("old", "/x"), agent("old")], [provider(), llm("new", "/x"), agent("new")]
SWAP = [mcp("a", "/a"), mcp("b", "/b")], [mcp("a", "/b"), mcp("b", "/a")]
CASES = {
    "all is new": (
        [],
        [key("k", "door"), agent_route("a", id="door"), agent("r"), llm("r", "/r"), model(), provider()],
        "create p, create p/m, create r, create a, create door, create k",
        None,
    ),
    "all goes, and the key last": (
        [key("k", "door"), agent_route("a", id="door"), agent("r"), llm("r", "/r"), model(), provider()],
        [],
        "delete door, delete a, delete r, delete p/m, delete p, delete k",
        None,
    ),
    "a key comes before the agent that names it": (
        [],
        [acp_agent("a") | {"resources": {"virtual_key_ids": ["k"]}}, key("k")],
        "create k, create a",
        None,
    ),
    "unless it names the agent's route": (
        [],
        [acp_agent("a") | {"resources": {"virtual_key_ids": ["k"]}}, agent_route("a", id="r"), key("k", "r")],
        "create a, create r, create k",
        None,
    ),
    "an id passes to another kind": (
        [provider(), mcp("x", "/a")],
        [provider(), llm("x", "/b")],
        "delete x, create x",
        None,
    ),
    "a rename": ([mcp("z", "/x")], [mcp("a", "/x")], "create a, delete z", "delete z, create a"),
    "an agent route is renamed above a broader one": (
        *(
            [
                acp_agent(),
                agent_route("coder", id=name, match_policy={"path_prefix": "/x"}),
                agent_route("coder", id="rest", match_policy={"path_prefix": "/"}),
            ]
            for name in ("z", "a")
        ),
        "create a, delete z",
        "create agentcfg-stopgap:z, delete z, create a, delete agentcfg-stopgap:z",
    ),
    "a swap": (*SWAP, "update a, update b", "park a, update b, update a"),
    "a listed route is renamed": (
        *LISTED,
        "create new, update a, delete old",
        "park old, create new, update a, delete old",
    ),
    "a swap above a broader route": (
        [*SWAP[0], mcp("rest", "/")],
        [*SWAP[1], mcp("rest", "/")],
        "update a, update b",
        "create agentcfg-stopgap:a, park a, create agentcfg-stopgap:b, update b, "
        "delete agentcfg-stopgap:a, update a, delete agentcfg-stopgap:b",
    ),
    "an agent's two routes trade ids": (
        [provider(), llm("x", "/1"), mcp("y", "/2"), agent("x", "y")],
        [provider(), llm("z", "/3"), mcp("x", "/4"), agent("z", "x")],
        "delete x, create z, create x, update a, delete y",
        "create z, park a, delete x, create x, update a, delete y",
    ),
    "an agent's only LLM route becomes its MCP route": (
        [provider(), llm("x", "/1"), agent("x")],
        [provider(), mcp("x", "/1"), acp_agent("a") | {"routes": {"mcp_route_ids": ["x"]}}],
        "delete x, create x, update a",
        "park a, delete x, create x, update a",
    ),
}


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(("before", "after", "earlier", "latest"), CASES.values(), ids=CASES)
def test_the_order(before, after, earlier, latest, version):
    writes, _ = replay(before, after, version)
    shown = ", ".join(
        f"{'park' if w.parks and w.action == 'update' else w.action} {w.key.id}" for w in writes
    )
    assert shown == ((version == "0.7.3" and latest) or earlier)


def winner(state, path):
    """The route that serves a POST to the path, or None if it is refused."""
    routes = [
        (wire["match_policy"], wire)
        for (kind, _), wire in state.items()
        if kind in ROUTE_KINDS and path.startswith(wire["match_policy"]["path_prefix"])
    ]
    ranked = sorted(routes, key=lambda pair: (len(pair[0]["path_prefix"]), "methods" in pair[0]))
    return ranked[-1][1] if ranked and not ranked[-1][1]["disabled"] else None


@pytest.mark.parametrize("version", VERSIONS)
def test_any_gateway_follows_any_other_and_can_be_undone(version):
    for seed in range(20 * SCALE):
        random = Random(seed)
        writes, states = replay(whole_gateway(random, version), whole_gateway(random, version), version)
        final = [write.action == "delete" and write.key.kind == "virtual_key" for write in writes]
        assert final == sorted(final)
        assert all(write.wire["disabled"] for write in writes if write.parks)
        for prefix in PREFIXES if version == "0.7.3" else ():
            ends = [winner(state, prefix) for state in (states[0], states[-1])]
            if all(ends) and ends[0]["match_policy"] == ends[1]["match_policy"]:
                assert all(winner(state, prefix) in (*ends, None) for state in states), (seed, prefix)


def test_thousands_of_renamed_routes_are_each_down_for_one_write():
    def fleet(name):
        documents = [
            d for n in range(2000) for d in (llm(f"{name}{n}", f"/{n}/"), agent(f"{name}{n}", name=f"a{n}"))
        ]
        return {("llm_route" if "kind" in d else "agent", d["id"]): d for d in documents}

    shared = {("virtual_key", "k"): key("k", *(f"new{n}" for n in range(2000)))}
    writes = ordered(fleet("old"), fleet("new") | shared, "0.7.3")
    steps = [write.key.id.rstrip("0123456789") for write in writes if write.key.id != "k"]
    assert steps == ["old", "new", "a", "old"] * 2000


def deploy(ws, gateway, documents, *command, code=0):
    write_project(ws, gateway.url, documents, gateway={"version": "0.7.3"})
    return ws.run(*command or ("apply", "--yes"), "--allow-mass-delete", code=code)


def test_the_plan_shows_the_outage_of_a_route(ws):
    with GatewayDouble("0.7.3") as gateway:
        deploy(ws, gateway, [*LISTED[0], llm("rest", "/")])
        for output_format in ("text", "json", "markdown"):
            shown = deploy(ws, gateway, [*LISTED[1], llm("rest", "/")], "plan", "--format", output_format).out
            assert "parked first" in shown
            assert "its present match is not served until LLM route" in shown
            assert "agentcfg-stopgap:old" in shown
        ws.run("apply", "--yes", "--allow-mass-delete", code=0)
        assert set(gateway.llm_routes) == {"new", "rest"}
        assert_settled(ws)


def test_a_stopgap_that_is_left_behind_goes_with_the_next_apply_without_prune(ws):
    before, after = (
        [provider(), llm("a", a), llm("b", b), llm("rest", "/")] for a, b in (("/a", "/b"), ("/b", "/a"))
    )
    with GatewayDouble("0.7.3") as gateway:
        deploy(ws, gateway, before)
        gateway.fail(500, write=7, times=1000)
        deploy(ws, gateway, after, code=1)
        assert "agentcfg-stopgap:b" in gateway.llm_routes
        gateway.faults.clear()
        write_project(ws, gateway.url, after, gateway={"version": "0.7.3"}, prune=False)
        ws.run("apply", "--yes", code=0)
        assert gateway.everything() == filled(after, "0.7.3").everything()
