"""Each kind of risk, as the sentence that a reviewer reads, and the edits that must give none."""

import pytest

from agentcfg.diff.compare import Compared, compare
from agentcfg.diff.risks import object_risks
from agentcfg.model.kinds import KINDS, Key
from tests.support.builders import acp_agent as acp
from tests.support.builders import agent_route
from tests.support.builders import builtin_agent as builtin

ASKS = {"mode": "interactive"}
ROOT = ("runtime", "builtin")


def risks(before, after, secret_paths=()):
    kind = "agent_route" if "agent_id" in (after or before) else "agent"
    sides = [side and KINDS[kind].model.model_validate(side).to_wire() for side in (before, after)]
    return said(kind, *sides, secret_paths)


def said(kind, before, after, secret_paths=()):
    key = Key(kind, "x")
    found = object_risks(key, before, after)
    if secret_paths:
        [change] = compare(*({key: Compared(side, frozenset(secret_paths))} for side in (before, after)))
        assert [risk.rule for risk in change.risks] == [risk.rule for risk in found]
        found = change.risks
    assert all(risk.message.startswith(f"{key} ") for risk in found)
    return [f"{risk.rule}: {risk.message.removeprefix(f'{key} ')}" for risk in found]


def tools(*names, service="t"):
    return [{"mcp_service_id": service, "tools": list(names)}]


def node(kind, *children, **settings):
    return {"kind": kind, "sub_agents": list(children), **settings}


def sub(name, **fields):
    return {"name": name, **fields}


def loop(name, rounds, *children, **fields):
    return sub(name, topology=node("loop", *children or [sub("step")], max_iterations=rounds), **fields)


def team(*children, kind="sequential", **fields):
    return builtin(topology=node(kind, *children), **fields)


def capped(name, tokens, **fields):
    return sub(name, generation={"max_tokens": tokens}, **fields)


def exempting(*entries):
    return {**ASKS, "auto_approve_tools": list(entries)}


def planner(**executor):
    return {"kind": "planexecute", "plan_execute": {"executor": executor}}


def http(endpoint="https://a.test", **fields):
    return {"id": "x", "name": "X", "runtime": {"type": "http", "http": {"endpoint": endpoint, **fields}}}


def route(*, key=True, agent="support", disabled=False, **match):
    return agent_route(
        agent, id="r", match_policy=match, auth_policy={"require_virtual_key": key}, disabled=disabled
    )


# fmt: off
WIDENINGS = {
    "a listed tool": (builtin(tools=tools("a")), builtin(tools=tools("a", "b")),
        'tool-added: can now call "t/b", without approval'),
    "an emptied list": (builtin(tools=tools("a")), builtin(tools=tools()),
        'tool-added: can now call every tool of "t", without approval'),
    "a whole service behind a gate": (None, builtin(tools=tools(), permissions=exempting("t/a")),
        'tool-added: can now call every tool of "t", asking first',
        'tool-added: can now call "t/a", without approval'),
    "tools that a change of kind wakes": (
        team(sub("a"), tools=tools("a")), team(sub("a"), kind="supervisor", tools=tools("a")),
        'tool-added: can now call "t/a", without approval'),
    "an executor that falls back on its node": (
        builtin(tools=tools("a"), topology=planner(tools=tools("b")), permissions=ASKS),
        builtin(tools=tools("a"), topology=planner(), permissions=ASKS),
        'tool-added: can now call "t/a", asking first'),
    "an exemption": (
        builtin(tools=tools(), permissions=ASKS), builtin(tools=tools(), permissions=exempting("t/a/b")),
        'approval-removed: no longer asks before it calls "t/a/b"'),
    "a dropped gate": (builtin(tools=tools(), permissions=ASKS), builtin(tools=tools()),
        'approval-removed: no longer asks before it calls any tool of "t"'),
    "a custom topology": (
        builtin(tools=tools("a"), permissions=ASKS),
        builtin(tools=tools("a"), permissions=ASKS, topology={"kind": "custom", "factory": "f"}),
        'approval-removed: no longer asks before it calls "t/a": a custom topology has no approval gate',
        'runtime-changed: now runs the factory "f", whose code no approval gate covers'),
    "another factory": (
        builtin(topology={"kind": "custom", "factory": "f"}),
        builtin(topology={"kind": "custom", "factory": "g"}),
        'runtime-changed: now runs the factory "g" in place of "f"'),
    "no factory": (builtin(topology={"kind": "custom", "factory": "f"}), builtin(),
        'runtime-changed: no longer runs the factory "f", nor any check in its code'),
    "acp asks": (acp(), acp(permission_mode="interactive"),
        'approval-removed: can now be granted the permissions that it asks for '
        '(permission_mode "interactive", was "deny")'),
    "a new acp agent": (None, acp(permission_mode="auto_approve", max_instances=9),
        'approval-removed: now gets every permission that it asks for, without approval '
        '(permission_mode "auto_approve")',
        'root-widened: can now work under "/srv/work"'),
    "a root that climbs": (acp(), acp(allowed_roots=["/srv/work/.."]),
        'root-widened: can now work under "/srv/work/.."'),
    "a root that only starts alike": (acp(), acp(allowed_roots=["/srv/work", "/srv/work2"]),
        'root-widened: can now work under "/srv/work2"'),
    "a default root that moves": (acp(), acp(cwd="/etc"), 'root-widened: can now work under "/etc"'),
    "another runtime": (builtin(), acp(),
        'root-widened: can now work under "/srv/work"',
        'runtime-changed: changes its runtime from "builtin" to "acp"'),
    "another coding agent": (acp(), acp(agent_type="opencode"),
        'runtime-changed: now runs "opencode" in place of "codex"'),
    "a command": (acp(), acp(codex={"adapter_command": "/opt/codex-acp", "adapter_args": ["-x"]}),
        'runtime-changed: is now started by the command "/opt/codex-acp"',
        "runtime-changed: is started with other arguments (adapter_args)"),
    "env": (acp(env={"A": "1", "B": "2"}), acp(env={"A": "3", "C": "4"}, config_overrides={"k": "v"}),
        'runtime-changed: sets "C", changes "A" and removes "B" in its process\'s env',
        'runtime-changed: sets "k" in its config_overrides'),
    "an endpoint": (http(), http("https://b.test", auth_ref="r"),
        'runtime-changed: now sends its turns to "https://b.test", not "https://a.test"',
        "runtime-changed: changes the credential that it presents (auth_ref)"),
    "a password in an endpoint": (http("https://u:one@a.test"), http("https://u:two@a.test"),
        "runtime-changed: changes its endpoint"),
    "back to the host's limit": (builtin(limits={"max_concurrent_turns": 2}), builtin(),
        "limit-raised: raises max_concurrent_turns from 2 to 4"),
    "above the host's limit": (builtin(permissions=ASKS), builtin(permissions={**ASKS, "max_pending": 33}),
        "limit-raised: raises permissions.max_pending from 32 to 33"),
    "policy": (
        {**acp(), "policy": {"max_agent_depth": 2, "budget": {"max_tokens_per_day": 1000}}},
        {**acp(), "policy": {"max_agent_depth": 3}},
        "limit-raised: raises max_agent_depth from 2 to 3",
        "limit-raised: no longer limits max_tokens_per_day (was 1,000)"),
    "a pool": (acp(idle_ttl="90s", max_instances=2), acp(idle_ttl=-1),
        "limit-raised: no longer limits max_instances (was 2)",
        "limit-raised: no longer limits idle_ttl (was 90s)"),
    "tokens": (builtin(generation={"max_tokens": 100}), builtin(),
        "limit-raised: no longer limits max_tokens (was 100)"),
    "a cap that a change of kind puts to sleep": (
        builtin(generation={"max_tokens": 100}), team(sub("a"), generation={"max_tokens": 100}),
        'limit-raised: no longer limits max_tokens of sub-agent "a" (was 100)'),
    "a new node without the cap of the others": (
        builtin(generation={"max_tokens": 100}),
        builtin(generation={"max_tokens": 100}, topology={"kind": "supervisor", "sub_agents": [sub("a")]}),
        'limit-raised: gets sub-agent "a", with no limit on max_tokens (no node had more than 100)'),
    "inherited retries": (
        team(sub("a"), sub("b")),
        team(sub("a"), sub("b"), model={"llm_route_id": "llm-support", "retry": {"max_retries": 2}}),
        'limit-raised: raises max_retries of sub-agent "a" and sub-agent "b" from 0 to 2'),
    "a loop beside a longer one": (team(loop("a", 3), loop("b", 9)), team(loop("a", 5), loop("b", 9)),
        'limit-raised: raises max_iterations of sub-agent "a" from 3 to 5'),
    "limits that trade places": (team(loop("a", 3), loop("b", 9)), team(loop("a", 9), loop("b", 3)),
        'limit-raised: raises max_iterations of sub-agent "a" from 3 to 9'),
    "a rise behind a rename": (team(loop("a", 3), loop("b", 9)), team(loop("c", 9), loop("d", 5)),
        'limit-raised: raises max_iterations of sub-agent "d" from 3 to 5'),
    "a new endless loop": (team(sub("a")), team(sub("a"), kind="loop"),
        "limit-raised: no longer limits max_iterations of the root node (was 1)"),
    "a loop moved into another": (team(loop("a", 3), loop("b", 4)), team(loop("a", 3, loop("b", 4))),
        "limit-raised: raises the total rounds of its loops from 4 to 12"),
    "an executor's rounds": (builtin(topology=planner(max_iterations=5)), builtin(topology=planner()),
        "limit-raised: raises max_iterations of the executor from 5 to 20"),
    "a deep node's limit, no longer heeded": (
        builtin(topology={"kind": "deep", "max_iterations": 5}), builtin(topology={"max_iterations": 5}),
        "limit-raised: no longer limits max_iterations (was 5)"),
    "a cap that goes with planexecute": (builtin(topology=planner(max_iterations=2)), builtin(),
        "limit-raised: no longer limits max_iterations (was 2)"),
    "more nodes at once": (team(sub("a"), sub("b")), team(sub("a"), sub("b"), kind="parallel"),
        "limit-raised: raises the number of nodes that run at once from 1 to 2"),
    "a tool that another node had": (
        team(sub("a"), sub("b", tools=tools("x"))),
        team(sub("a", tools=tools("x")), sub("b", tools=tools("x"))),
        'tool-added: now lets sub-agent "a" call "t/x", without approval'),
    "enabled": ({**acp(), "disabled": True}, acp(), "enabled: is switched on"),
    "deleted": (acp(), None, "deleted: is deleted"),
    "a new open route": (None, route(key=False),
        'route-opened: is new and needs no key: anyone who reaches the gateway can use agent "support"'),
    "a dropped key": (route(), route(key=False, disabled=True),
        'route-opened: no longer needs a key: anyone who reaches the gateway can use agent "support" '
        "once the route is enabled"),
    "an open route switched on": (route(key=False, disabled=True), route(key=False),
        "enabled: is switched on, and needs no key"),
    "another agent": (route(), route(agent="admin"),
        'route-opened: now leads to agent "admin", not "support"'),
    "a shorter prefix": (route(path_prefix="/a/"), route(path_prefix="/a"),
        'route-opened: now matches paths that start with "/a" (was "/a/")'),
    "a prefix in another case": (route(path_prefix="/a"), route(path_prefix="/A"),
        'route-opened: now matches paths that start with "/A" (was "/a")'),
    "every match dropped": (route(host="h", path_prefix="/a", methods=["GET"]), route(),
        'route-opened: now matches every host (was "h"), every path (was "/a") and every method'),
    "a host and a method": (route(host="h", methods=["GET"]), route(host="i", methods=["get", "POST"]),
        'route-opened: now matches the host "i" (was "h") and "POST" requests'),
}

HARMLESS = {
    "a new agent with ordinary limits": (None, team(loop("a", 50), limits={"max_concurrent_turns": 99})),
    "a new route with a key": (None, route()),
    "one retry": (builtin(), builtin(model={"llm_route_id": "llm-support", "retry": {"max_retries": 1}})),
    "fewer tools": (builtin(tools=tools()), builtin(tools=tools("a"))),
    "a tool that goes with its gate": (builtin(tools=tools("a"), permissions=ASKS), builtin()),
    "a gate that covered nothing": (
        builtin(tools=tools("a"), permissions=exempting("t/a")), builtin(tools=tools("a"))),
    "a new gate, however patient": (
        builtin(tools=tools()), builtin(tools=tools(), permissions={**ASKS, "timeout_seconds": 9999})),
    "tools on a node that calls none": (team(sub("a")), team(sub("a"), tools=tools())),
    "a tool moved to a child": (builtin(tools=tools("a")), team(sub("a", tools=tools("a")))),
    "rewording": (builtin(system_prompt="a"), {**builtin(system_prompt="b"), "name": "Other"}),
    "a skill": (builtin(), builtin(middlewares={"skill": {"enabled": True, "skills": [sub("s")]}})),
    "defaults spelled out": (
        builtin(topology={"kind": "planexecute"}),
        builtin(topology={**planner(max_iterations=20), "max_iterations": 10},
                limits={"max_concurrent_turns": 4, "turn_timeout_seconds": 600},
                permissions={"mode": "auto_approve"}, generation={})),
    "a high limit dropped for the host's": (builtin(limits={"turn_timeout_seconds": 900}), builtin()),
    "a limit that nothing heeds": (
        builtin(topology={"max_iterations": 1}), builtin(topology={"max_iterations": 9})),
    "renamed, reordered and reworded": (
        team(capped("a", 1, system_prompt="x"), capped("b", 9), loop("c", 2), loop("d", 5)),
        team(loop("h", 5), loop("g", 2), capped("f", 9), capped("e", 1, system_prompt="y"))),
    "names that trade places": (
        team(capped("a", 1, system_prompt="x"), capped("b", 9, system_prompt="y")),
        team(capped("b", 1, system_prompt="x"), capped("a", 9, system_prompt="y"))),
    "a loop moved down": (
        team(loop("a", 3), loop("b", 9)),
        team(loop("a", 3), sub("w", topology=node("parallel", loop("b", 9))))),
    "a loop that stops looping": (team(sub("a"), kind="loop"), team(sub("a"))),
    "a new deep node": (builtin(), builtin(topology={"kind": "deep"})),
    "acp defaults spelled out": (
        acp(), acp(codex={}, allowed_roots=["//srv/./work/"], permission_mode="deny")),
    "acp narrowed": (
        acp(allowed_roots=["/"], permission_mode="auto_approve"),
        acp(cwd="/srv/work/a", permission_mode="interactive", idle_ttl="1h", max_instances=3)),
    "a codex block that opencode ignores": (
        acp(agent_type="opencode"), acp(agent_type="opencode", codex={"adapter_args": ["-x"]})),
    "disabled": (acp(), {**acp(), "disabled": True}),
    "a narrower route": (route(key=False), route(host="h", path_prefix="/a", methods=["POST"])),
    "a route respelled": (
        route(host="H", path_prefix="/", methods=["get", "POST"]), route(host="h", methods=["post", "GET"])),
}
# fmt: on


@pytest.mark.parametrize("name", WIDENINGS)
def test_a_widening_is_put_in_words(name):
    before, after, *sentences = WIDENINGS[name]
    assert risks(before, after) == sentences


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_edit_is_no_risk(name):
    assert risks(*HARMLESS[name]) == []


@pytest.mark.parametrize(
    ("before", "after", "path"),
    [
        (builtin(), builtin(tools=tools("s3cret")), (*ROOT, "tools", "=t", "tools", "*")),
        (builtin(), builtin(tools=tools(service="s3cret")), (*ROOT, "tools", "*", "mcp_service_id")),
        (
            builtin(tools=tools(), permissions=ASKS),
            builtin(tools=tools(), permissions=exempting("t/s3cret")),
            (*ROOT, "permissions", "auto_approve_tools", "*"),
        ),
        (team(loop("a", 1)), team(loop("s3cret", 2)), (*ROOT, "topology", "sub_agents", "*", "name")),
        (acp(), acp(cwd="/s3cret"), ("runtime", "acp", "cwd")),
        (acp(env={"A": "s3cret-old"}), acp(env={"A": "s3cret-new"}), ("description",)),
        (acp(idle_ttl="1s"), acp(idle_ttl="777s"), ("runtime", "acp", "idle_ttl")),
        (acp(), acp(permission_mode="auto_approve"), ("runtime", "acp", "permission_mode")),
        (http("https://s3cret.test"), http(), ("runtime", "http", "endpoint")),
        (http(), http("https://u:s3cret@b.test/?token=s3cret"), ("description",)),
        (route(path_prefix="/s3cret"), route(path_prefix="/s3cre"), ("match_policy", "path_prefix")),
    ],
)
def test_a_risk_is_still_told_but_without_the_secret(before, after, path):
    (sentence,) = risks(before, after, [path])
    assert not any(secret in sentence for secret in ("s3cre", "777", "auto_approve"))


RATE = {"requests_per_minute": 5, "burst": 1}
KEYED = {"auth_policy": {"require_virtual_key": True}}

# fmt: off
OTHER_KINDS = [
    ("virtual_key", None, {}, "key-widened: is new and allows every route"),
    ("virtual_key", {"allowed_route_ids": ["a"]}, {"allowed_route_ids": ["b"]},
        'key-widened: now allows the route "b"'),
    ("virtual_key", {}, {"allowed_route_ids": ["a"], "expires_at": "2090-01-01T00:00:00Z"}),
    ("virtual_key", {"expires_at": "2090-01-01T01:00:00+02:00"}, {"expires_at": "2090-01-01T00:00:00Z"},
        'key-widened: lasts until "2090-01-01T00:00:00Z" (was "2090-01-01T01:00:00+02:00")'),
    ("virtual_key", {"rate_limits": {"llm": RATE, "mcp": RATE}},
        {"rate_limits": {"llm": {**RATE, "burst": 2}}},
        "key-widened: raises rate_limits.llm.burst from 1 to 2",
        "key-widened: no longer has rate_limits.mcp"),
    ("provider", {"api_key": "old"}, {"api_key": "new"}),
    ("provider", {"base_url": "https://a.test"}, {"base_url": "https://u:s3cret@b.test"},
        'runtime-changed: now connects to "https://(sensitive)@b.test", not "https://a.test" (base_url)'),
    ("provider", {}, {"network": {"proxy_url": "http://u:s3cret@p.test"}},
        "runtime-changed: now connects through a proxy (proxy_url)"),
    ("provider", {"network": {"proxy_url": "http://u:a@p.test"}},
        {"network": {"proxy_url": "http://u:b@p.test"}}),
    ("provider", {"network": {"proxy_url": "http://p.test:1/@q.test"}},
        {"network": {"proxy_url": "http://p.test:2/@q.test"}},
        "runtime-changed: now connects through another proxy (proxy_url)"),
    ("provider", {"provider_type": "openai"}, {"provider_type": " OpenAI "}),
    ("mcp_service", None, {"command": "npx", "env": {"A": "s3cret"}},
        'runtime-changed: is now started by the command "npx"',
        'runtime-changed: sets "A" in its process\'s env'),
    ("mcp_service", {}, {"args": ["s3cret"], "auth": {"type": "bearer", "api_key": "s3cret"}},
        "runtime-changed: is started with other arguments (args)",
        "runtime-changed: changes how it signs in (auth)"),
    ("mcp_route", None, {"service_id": "s"},
        'route-opened: is new and needs no key: anyone who reaches the gateway can use every tool of "s"'),
    ("llm_route", KEYED, {},
        "route-opened: no longer needs a key: anyone who reaches the gateway can use its models"),
    ("managed_model", {"capability_overrides": {}}, {}, "enabled: is switched on"),
    *((kind, {"disabled": True}, {}, "enabled: is switched on")
        for kind in ("provider", "mcp_service", "virtual_key")),
    *((kind, {"disabled": True, **KEYED}, KEYED, "enabled: is switched on")
        for kind in ("llm_route", "mcp_route")),
]
# fmt: on


@pytest.mark.parametrize("case", OTHER_KINDS)
def test_the_risks_of_the_other_kinds(case):
    kind, before, after, *sentences = case
    sides = [None if s is None else KINDS[kind].model.model_validate(s).to_wire() for s in (before, after)]
    assert said(kind, *sides) == sentences


def test_stored_keys_that_are_unknown_are_named_and_the_rest_is_compared():
    stored = builtin(tools=tools("a"), sandbox=True, generation=None)
    assert said("agent", stored, builtin(tools=tools("a", "b"))) == [
        'runtime-changed: loses stored settings that agentcfg can\'t assess: "runtime.builtin.sandbox"',
        'tool-added: can now call "t/b", without approval',
    ]


def test_a_stored_object_that_cannot_be_read_counts_as_nothing():
    stored = builtin(tools=[{"mcp_service_id": "t", "tools": 7}])
    unreadable, added = said("agent", stored, builtin(tools=tools("a")))
    assert "can't read" in unreadable
    assert added == 'tool-added: can now call "t/a", without approval'
