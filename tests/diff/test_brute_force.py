"""Risks against a second model that shares no code with the first, and tries every tool and request."""

import copy
import itertools
import random
import re

import pytest

from agentcfg.diff.compare import Compared, compare
from agentcfg.diff.risks import object_risks
from agentcfg.model.kinds import KINDS, Key
from tests.support.strategies import SCALE

SERVICES, NAMED = ("s", "t"), ("a", "b", "c")
EVERY_TOOL = list(itertools.product(SERVICES, (*NAMED, "never-listed")))
PARENT_KINDS = ("sequential", "parallel", "loop", "supervisor", "deep")


def risks(kind, before, after):
    sides = [side and KINDS[kind].model.model_validate(side).to_wire() for side in (before, after)]
    return object_risks(Key(kind, "x"), *sides)


def random_tools(rng):
    return [
        {"mcp_service_id": rng.choice(SERVICES), "tools": rng.sample(NAMED, rng.choice((0, 1, 1, 1, 2)))}
        for _ in range(rng.choice((0, 0, 1, 1, 2)))
    ]


def random_topology(rng, depth):
    kinds = ["single", "single", "planexecute", *PARENT_KINDS * (depth < 3), *["custom"] * (depth == 1)]
    topology = {"kind": rng.choice(kinds), "max_iterations": rng.choice((0, 2, 5, 30))}
    if topology["kind"] == "planexecute":
        topology["plan_execute"] = rng.choice(({}, {"executor": {"tools": random_tools(rng)}}))
    elif topology["kind"] != "single":
        topology["sub_agents"] = [
            {"name": name, **random_node(rng, depth + 1)} for name in rng.sample("pqr", rng.randint(1, 2))
        ]
    return topology


def random_node(rng, depth):
    generation = {"max_tokens": rng.choice((0, 10, 20))}
    return {"tools": random_tools(rng), "generation": generation, "topology": random_topology(rng, depth)}


def random_permissions(rng):
    entries = [f"{service}/{tool}" for service in SERVICES for tool in NAMED if rng.random() < 0.3]
    asking = {"mode": "interactive", "auto_approve_tools": entries}
    return rng.choice(({}, {"mode": "auto_approve"}, asking, asking, asking))


def random_root(rng):
    return {"model": {"llm_route_id": "r"}, "permissions": random_permissions(rng), **random_node(rng, 1)}


def nodes(node):
    yield node
    for child in node["topology"].get("sub_agents", ()):
        yield from nodes(child)


def edited(rng, root):
    root = copy.deepcopy(root)
    for _ in range(rng.randint(1, 2)):
        node, edit = rng.choice(list(nodes(root))), rng.randrange(4)
        if edit == 0:
            node["tools"] = random_tools(rng)
        elif edit == 1:
            root["permissions"] = random_permissions(rng)
        elif edit == 2 and node["topology"].get("sub_agents"):
            node["topology"]["kind"] = rng.choice(PARENT_KINDS + ("custom",) * (node is root))
        else:
            node["topology"] = random_topology(rng, 1 if node is root else 2)
    return root


def agent(root):
    return root and {"id": "x", "name": "X", "runtime": {"type": "builtin", "builtin": root}}


def can_call(root, service, tool):
    for node in nodes(root):
        kind = node["topology"]["kind"]
        executor = node["topology"].get("plan_execute", {}).get("executor", {}).get("tools", [])
        if root["topology"]["kind"] == "custom":
            live = node["tools"] + executor
        elif kind == "planexecute":
            live = executor or node["tools"]
        else:
            live = node["tools"] if kind in ("single", "supervisor", "deep") else []
        if any(s["mcp_service_id"] == service and (s["tools"] == [] or tool in s["tools"]) for s in live):
            return True
    return False


def must_ask(root, service, tool):
    permissions = root["permissions"]
    gated = root["topology"]["kind"] != "custom" and permissions.get("mode") == "interactive"
    return gated and f"{service}/{tool}" not in permissions["auto_approve_tools"]


def abilities(root):
    return {tool: must_ask(root, *tool) for tool in EVERY_TOOL if root and can_call(root, *tool)}


def mentioned(found, rule):
    """What the sentences say of each tool: whether it asks. A tool that is named outranks its service."""
    whole, named = {}, {}
    for risk in (risk for risk in found if risk.rule == rule and " now lets " not in risk.message):
        asks = risk.message.endswith("asking first")
        named |= dict.fromkeys(re.findall(r'"(\w)/(\w)"', risk.message), asks)
        for service in re.findall(r'tool of "(\w)"', risk.message):
            whole |= {tool: asks for tool in EVERY_TOOL if tool[0] == service}
    return whole | named, named


@pytest.mark.parametrize("seed", range(2 * SCALE))
def test_tool_risks_appear_exactly_when_the_brute_force_model_sees_them(seed):
    rng, outcomes = random.Random(seed), set()
    for _ in range(600):
        before = random_root(rng) if rng.random() < 0.95 else None
        after = edited(rng, before) if before and rng.random() < 0.8 else random_root(rng)
        was, now = abilities(before), abilities(after)
        added = {tool: asks for tool, asks in now.items() if tool not in was}
        freed = {tool for tool, asks in now.items() if was.get(tool) and not asks}
        found = risks("agent", agent(before), agent(after))

        told, named = mentioned(found, "tool-added")
        assert bool(told) == bool(added), (before, after)
        assert named.items() <= added.items() <= told.items(), (before, after)
        told, named = mentioned(found, "approval-removed")
        assert bool(told) == bool(freed), (before, after)
        assert set(named) <= freed <= set(told), (before, after)
        outcomes.add((bool(added), bool(freed)))
    assert len(outcomes) == 4


def test_a_node_is_named_exactly_when_it_gains_a_tool_that_another_had():
    rng, outcomes = random.Random(0), set()

    def team(tools):
        subs = [
            {"name": n, "description": n, "tools": t, "topology": {"kind": "single"}}
            for n, t in tools.items()
        ]
        return {"tools": [], "topology": {"kind": "supervisor", "sub_agents": subs}}, subs

    for _ in range(300):
        tools = {name: random_tools(rng) for name in rng.sample("pqr", 3)}
        edit = {name: rng.choice((random_tools(rng), tools["p"])) for name in rng.sample("pqrn", 2)}
        (before, old), (after, new) = team(tools), team(tools | edit)
        was, now = (
            {(sub["name"], tool) for sub in subs for tool in EVERY_TOOL if can_call(sub, *tool)}
            for subs in (old, new)
        )
        found = risks("agent", agent(before), agent(after))
        named = set(re.findall(r'lets sub-agent "(\w)"', " ".join(risk.message for risk in found)))
        assert bool(found) == bool(now - was), (before, after)
        assert named <= {name for name, _ in now - was}, (before, after)
        if {tool for _, tool in now} <= {tool for _, tool in was}:
            assert named == {name for name, _ in now - was}, (before, after)
        outcomes.add((bool(found), bool(named)))
    assert len(outcomes) == 3


def disguised(rng, root):
    root = copy.deepcopy(root)
    for number, node in enumerate(list(nodes(root))):
        if node is not root and rng.random() < 0.6:
            node["name"] = f"renamed-{number}"
        if rng.random() < 0.4:
            node["system_prompt"] = f"reworded {number}"
        rng.shuffle(node["tools"])
        rng.shuffle(node["topology"].get("sub_agents", []))
    return root


def test_renaming_reordering_and_rewording_are_never_a_risk():
    rng = random.Random(0)
    for _ in range(500 * SCALE):
        before = random_root(rng)
        after = disguised(rng, before)
        assert risks("agent", agent(before), agent(after)) == [], (before, after)


def test_no_disguise_hides_a_raised_limit():
    rng, tried = random.Random(0), 0
    for _ in range(600):
        before = random_root(rng)
        after = disguised(rng, before)
        node = rng.choice(list(nodes(after)))
        if node["topology"]["kind"] == "loop" and node["topology"]["max_iterations"]:
            node["topology"]["max_iterations"] = rng.choice((0, node["topology"]["max_iterations"] + 3))
        elif node["topology"]["kind"] == "single" and node["generation"]["max_tokens"]:
            node["generation"]["max_tokens"] = rng.choice((0, node["generation"]["max_tokens"] + 10))
        else:
            continue
        tried += 1
        found = risks("agent", agent(before), agent(after))
        assert {risk.rule for risk in found} == {"limit-raised"}, (before, after)
    assert tried > 100


def test_a_route_is_opened_exactly_when_some_request_newly_matches():
    paths = ("/", "/a", "/ab", "/a/b", "/A", "/z")
    requests = list(itertools.product(("h", "i", "other"), paths, ("GET", "POST", "PUT")))
    policies = [
        {"host": host, "path_prefix": prefix, "methods": methods}
        for host in ("", "h", "H", "i")
        for prefix in ("", "/", "/a", "/a/", "/A")
        for methods in ([], ["get"], ["POST", "GET"])
    ]

    def matched(policy):
        return {
            (host, path, method)
            for host, path, method in requests
            if policy["host"].lower() in ("", host)
            and path.startswith(policy["path_prefix"])
            and (not policy["methods"] or method in map(str.upper, policy["methods"]))
        }

    for before, after in itertools.product(policies, repeat=2):
        sides = ({"id": "x", "agent_id": "a", "match_policy": policy} for policy in (before, after))
        assert bool(risks("agent_route", *sides)) == bool(matched(after) - matched(before)), (before, after)


# A fleet here is plain data: a route is its kind, prefix, host, methods, need of a key, and target.
TARGETS = {"agent_route": ("a", "b"), "mcp_route": ("s", "t"), "llm_route": ("p", "q")}
ROUTES = {"r1": "agent_route", "r2": "agent_route", "r3": "agent_route", "m": "mcp_route", "l": "llm_route"}
REQUESTS = list(
    itertools.product(("/", "/a", "/ax", "/ab", "/abx", "/z"), ("h", "i", "x"), ("GET", "POST", "PUT"))
)


def random_route(rng, kind):
    return {
        "kind": kind,
        "prefix": rng.choice(("", "/", "/a", "/a", "/ab")),
        "host": rng.choice(("", "", "h", "i")),
        "methods": rng.choice(([], [], ["POST"], ["GET", "POST"])),
        "keyed": rng.random() < 0.7,
        "target": rng.choice(TARGETS[kind]),
    }


def random_fleet(rng):
    return {
        "routes": {
            n: random_route(rng, kind) for n, kind in ROUTES.items() if n == "l" or rng.random() < 0.7
        },
        "keys": {name: rng.sample(list(ROUTES), rng.randrange(4)) for name in ("k1", "k2")},
        "addresses": {"p": "https://p.test", "q": "https://q.test"},
    }


def with_one_edit(rng, fleet):
    fleet, name, edit = copy.deepcopy(fleet), rng.choice(list(ROUTES)), rng.randrange(10)
    routes, fresh = fleet["routes"], random_route(rng, ROUTES[name])
    if edit == 0:
        fleet["keys"][rng.choice(("k1", "k3"))] = rng.sample(list(ROUTES), rng.randrange(4))
    elif edit == 1:
        fleet["addresses"][rng.choice("pq")] = "https://other.test"
    elif name not in routes:
        routes[name] = fresh
    elif edit < 4 and name != "l":
        del routes[name]
    else:
        routes[name] |= {field: fresh[field] for field in rng.sample(list(fresh), 2)}
    return fleet


def gateway_objects(fleet):
    documents = [("agent", {**agent({"model": {"llm_route_id": "l"}}), "id": name}) for name in "ab"]
    documents += [("mcp_service", {"id": name}) for name in "st"]
    documents += [("provider", {"id": name, "base_url": url}) for name, url in fleet["addresses"].items()]
    documents += [("virtual_key", {"id": n, "allowed_route_ids": ids}) for n, ids in fleet["keys"].items()]
    for name, route in fleet["routes"].items():
        target = {
            "agent_route": {"agent_id": route["target"]},
            "mcp_route": {"service_id": route["target"]},
            "llm_route": {"target_policy": {"provider_id": route["target"]}},
        }[route["kind"]]
        match = {"path_prefix": route["prefix"], "host": route["host"], "methods": route["methods"]}
        policies = {"match_policy": match, "auth_policy": {"require_virtual_key": route["keyed"]}}
        documents.append((route["kind"], {"id": name, **target, **policies}))
    return {
        Key(kind, d["id"]): Compared(KINDS[kind].model.model_validate(d).to_wire()) for kind, d in documents
    }


def winners(routes, request):
    path, host, method = request
    ranks = {
        name: (len(route["prefix"]), bool(route["host"]), bool(route["methods"]))
        for name, route in routes.items()
        if path.startswith(route["prefix"])
        and route["host"] in ("", host)
        and method in (route["methods"] or [method])
    }
    return [name for name in ranks if ranks[name] == max(ranks.values())]


def arrivals(routes, keys):
    """Each request that gets through, with its caller and its target. None is a caller without a key."""
    return {
        (request, caller, routes[name]["target"])
        for request in REQUESTS
        for name in winners(routes, request)
        for caller in (None, *keys)
        if not routes[name]["keyed"] or (caller and name in (keys[caller] or [name]))
    }


def opens(before, after, keys):
    """Whether a caller gains. A key's way to a provider counts only if it takes another route's request."""
    return any(
        target not in TARGETS["llm_route"] or not after["l"]["keyed"] or set(winners(before, request)) - {"l"}
        for request, _, target in arrivals(after, keys) - arrivals(before, keys)
    )


def widens_alone(name, old, new):
    """Whether the route would let more through if it were the only one, and there were a key for it."""
    if not (old and new):
        return bool(new) and not new["keyed"]
    if new["kind"] == "llm_route":
        new = {**new, "target": old["target"]}
    return bool(arrivals({name: new}, {"k": []}) - arrivals({name: old}, {"k": []}))


@pytest.mark.parametrize("seed", range(2 * SCALE))
def test_fleet_risks_appear_exactly_when_sample_requests_gain(seed):
    rng, outcomes = random.Random(seed), set()
    for _ in range(250):
        before = random_fleet(rng)
        after = with_one_edit(rng, before)
        (old, old_keys, old_urls), (new, keys, urls) = before.values(), after.values()
        alone = any(widens_alone(name, old.get(name), new.get(name)) for name in ROUTES)
        allowed = [
            {(key, name) for key, ids in side.items() for name in ids or (*ROUTES, "later")}
            for side in (old_keys, keys)
        ]
        expected = {
            "route-opened": alone or opens(old, new, keys),
            "key-widened": allowed[1] - allowed[0],
            "provider-added": urls[new["l"]["target"]] != old_urls[old["l"]["target"]],
            "runtime-changed": urls != old_urls,
            "deleted": old.keys() - new.keys(),
        }
        changes = compare(gateway_objects(before), gateway_objects(after))
        rules = {risk.rule for change in changes for risk in change.risks}
        assert rules == {rule for rule in expected if expected[rule]}, (before, after)
        outcomes |= rules | {("route-opened" in rules, alone, change.action) for change in changes}
    assert outcomes >= {*expected, *((True, False, action) for action in ("create", "update", "delete"))}


def test_no_gain_goes_untold_when_many_objects_change_at_once():
    rng = random.Random(0)
    for _ in range(200 * SCALE):
        before = after = random_fleet(rng)
        for _ in range(3):
            after = with_one_edit(rng, after)
        was, now = (arrivals(fleet["routes"], fleet["keys"]) for fleet in (before, after))
        changes = compare(gateway_objects(before), gateway_objects(after))
        if any(caller is None or target not in TARGETS["llm_route"] for _, caller, target in now - was):
            rules = {risk.rule for change in changes for risk in change.risks}
            assert rules & {"route-opened", "key-widened"}, (before, after)
