"""Hypothesis strategies for valid agents and fleets, as people write them: not yet normalized.

Ids and routes come from small pools, so two fleets overlap: they rename agents, swap routes and retarget.
"""

import os

from hypothesis import strategies as st

SCALE = int(os.environ.get("AGENTCFG_FUZZ_SCALE", "1"))
"""A factor for the number of examples."""
AGENT_IDS = ("ada", "bob", "cy", "dee", "é ve")
LLM_ROUTES = tuple(f"llm-{n}" for n in range(6))
SERVICES = ("docs", "tickets")
TOOLS = ("search", "read", "close")
NAMES = ("writer", "critic", "planner")

_ODD = st.sampled_from(["yes", "null", "1e3", "a: b #c", "<b>&", "é😀", "%s ?", "'\"\\", "x\u2028y"])
words = st.text("abc XYZ-", min_size=1, max_size=8).filter(str.strip) | _ODD
"""One line that is not blank, perhaps with spaces around it."""
prose = st.lists(words, min_size=1, max_size=4).map("\n".join)
counts = st.sampled_from([0, 1, 7, 2**40])


def _some(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


def _subset(pool, min_size=0):
    return st.lists(st.sampled_from(pool), min_size=min_size, unique=True)


def _named(key, names, rest, min_size=0):
    def items(chosen):
        return st.tuples(*(rest.map(lambda item, name=name: {key: name, **item}) for name in chosen)).map(
            list
        )

    return _subset(names, min_size).flatmap(items)


_generation = _some(max_tokens=counts, temperature=st.floats(0, 2), top_p=st.sampled_from([0, 0.1, 1.0]))
_tools = _named(
    "mcp_service_id", SERVICES, _some(tools=st.lists(st.sampled_from(TOOLS), min_size=1, max_size=4))
)
_NODE = {"system_prompt": prose, "generation": _generation, "tools": _tools}


def _topologies(depth):
    roles = _some(planner=_some(generation=_generation), executor=_some(tools=_tools, max_iterations=counts))
    leaves = _some() | _some({"kind": st.just("planexecute")}, plan_execute=roles)
    if depth == 0:
        return leaves
    children = _named("name", NAMES, _some(description=words, topology=_topologies(depth - 1), **_NODE), 1)
    kinds = st.sampled_from(["sequential", "parallel", "loop", "supervisor", "deep"])
    return leaves | _some({"kind": kinds, "sub_agents": children}, max_iterations=counts)


_switch = {"enabled": st.booleans()}
_middlewares = _some(
    summarization=_some(trigger_tokens=counts, **_switch),
    agentsmd=_some({"docs": _named("path", ("a.md", "./b//c.md"), _some({"content": prose}), 1)}, **_switch),
    reduction=_some(clear_exclude_tools=_subset(TOOLS), **_switch),
    skill=_some({"skills": _named("name", NAMES, _some({"content": prose}), 1)}, **_switch),
    plantask=_some(**_switch),
    patchtoolcalls=_some(**_switch),
)
_builtin = _some(
    topology=_topologies(2),
    middlewares=_middlewares,
    permissions=_some(mode=st.sampled_from(["auto_approve", "interactive"]), timeout_seconds=counts),
    limits=_some(max_concurrent_turns=counts, turn_timeout_seconds=counts),
    **_NODE,
)
_acp = _some(
    {"agent_type": st.sampled_from(["codex", "opencode"]), "cwd": st.sampled_from(["/srv/a", "/srv/b/"])},
    allowed_roots=_subset(("/srv", "/")),
    env=st.dictionaries(st.sampled_from(["TOKEN", "__X", "a.b"]), words),
    config_overrides=st.dictionaries(st.sampled_from(["effort", "tools", "__y"]), words),
    idle_ttl=st.sampled_from([0, 5 * 10**9]),
    permission_mode=st.sampled_from(["deny", "interactive", "auto_approve"]),
    codex=_some(adapter_args=st.lists(words, max_size=2)),
)
_http = _some({"endpoint": st.sampled_from(["https://a.example", "https://b.example/x"])}, auth_ref=words)
_common = _some(
    {"name": words},
    description=prose,
    disabled=st.booleans(),
    policy=_some(max_agent_depth=counts, budget=_some(max_turns_per_day=counts)),
)


@st.composite
def agents(draw, agent_id=None, route=None):
    """One valid agent, which owns the LLM route `route` or none."""
    agent = {"id": agent_id or draw(st.sampled_from(AGENT_IDS)), **draw(_common)}
    route = route or f"llm-{agent['id']}"
    runtime = draw(st.sampled_from(["builtin", "builtin", "acp", "http"]))
    block = draw({"builtin": _builtin, "acp": _acp, "http": _http}[runtime])
    if runtime == "builtin":
        block = {"model": {"llm_route_id": route, **draw(_some(model=words))}, **block}
        agent["resources"] = {"mcp_service_ids": list(draw(st.permutations(SERVICES)))}
    if runtime == "builtin" or draw(st.booleans()):
        agent["routes"] = {"llm_route_ids": [route]}
    return {**agent, "runtime": {"type": runtime, runtime: block}}


@st.composite
def fleets(draw, min_size=1, prefix=""):
    """Agents, then agent routes (`kind: AgentRoute`), that are valid together. Ids start with `prefix`."""
    ids = [prefix + name for name in draw(_subset(AGENT_IDS, min_size))]
    routes = draw(st.permutations(LLM_ROUTES))
    documents = [draw(agents(name, prefix + route)) for name, route in zip(ids, routes, strict=False)]
    for door in draw(_subset(("front", "side", "back"))) if ids else ():
        documents.append(
            {
                "kind": "AgentRoute",
                "agent_id": draw(st.sampled_from(ids)),
                "match_policy": {"path_prefix": f"/{prefix}{door}"},
                "auth_policy": {"require_virtual_key": draw(st.booleans())},
                **draw(_some(id=st.just(prefix + door), disabled=st.booleans())),
            }
        )
    return documents


VERSIONS = ("0.5.1", "0.6.1", "0.7.3")
"""One of each dialect."""
ROUTE_IDS = tuple(f"r{n}" for n in range(7))
PREFIXES = ("/", "/a", "/a/b", "/b", "/c", "/d", "/e")


def whole_gateway(random, version):
    """Documents of all eight kinds that are valid together on this version, drawn from a `random.Random`.

    Route ids and matches come from pools that the three kinds of route share, so they change hands.
    """

    def some(pool, least=0):
        return random.sample(list(pool), random.randint(least, len(pool)))

    providers, services, names = some(("p", "q", "P/x"), 1), some(SERVICES, 1), some(AGENT_IDS[:3], 1)
    documents = [_provider(random, name) for name in providers]
    documents += [
        {"kind": "ManagedModel", "provider_id": name, "upstream_model": model}
        | random.choice([{}, {"enabled": False, "capability_overrides": {"tools": True}}])
        for name in providers
        for model in some(("small", "org/large"))
    ]
    small = [
        {"kind": "ManagedModel", "provider_id": name, "upstream_model": "small"} for name in providers[:2]
    ]
    documents += [each for each in small if not any(each.items() <= other.items() for other in documents)]
    documents += [
        {"kind": "MCPService", "id": name, "name": name, "transport": "stdio", "command": "serve"}
        | random.choice([{}, {"env": {"TOKEN": random.choice("xy") * 12}}])
        for name in services
    ]
    kinds = {name: random.choice(["LLMRoute", "MCPRoute", "AgentRoute"]) for name in some(ROUTE_IDS, 3)}
    kinds[next(iter(kinds))] = "LLMRoute"
    keys = some(("k1", "k2", "k3"))
    free = {kind: [name for name in kinds if kinds[name] == kind] for kind in ("LLMRoute", "MCPRoute")}
    agents = {name: _listing_agent(random, name, free, version) for name in names}
    for agent in agents.values():
        listed = {"provider_ids": providers, "mcp_service_ids": services, "virtual_key_ids": keys}
        agent["resources"] = {field: some(pool) for field, pool in listed.items()}
    for (name, kind), prefix in zip(kinds.items(), random.sample(PREFIXES, len(kinds)), strict=True):
        route = {"kind": kind, "id": name, "match_policy": {"path_prefix": prefix}}
        route |= {"auth_policy": {"require_virtual_key": random.random() < 0.8}}
        if random.random() < 0.15:
            route["match_policy"]["methods"] = ["GET", "POST"]
        if kind == "LLMRoute":
            route |= {"protocol": "openai", "target_policy": _target_policy(random, providers)}
        elif kind == "MCPRoute":
            route["service_id"] = random.choice(services)
        else:
            route["agent_id"] = random.choice(names)
            if "card_url" in agents[route["agent_id"]]["runtime"].get("http", ()):
                route["protocol"] = "a2a"
                route["match_policy"]["host"] = "agents.example"
        documents.append(route)
    documents += [{"kind": "VirtualKey", "id": name, "allowed_route_ids": some(kinds, 1)} for name in keys]
    return [*documents, *agents.values()]


def _provider(random, name):
    provider = {"kind": "Provider", "id": name, "provider_type": random.choice(["openai", "ollama"])}
    return provider | random.choice([{}, {"api_key": "sk-" + random.choice("xy") * 12}])


def _target_policy(random, providers):
    direct = {"provider_target": {"provider_id": random.choice(providers)}}
    candidates = [{"provider_id": name, "upstream_model": "small"} for name in providers[:2]]
    logical = {"default_model": "fast", "model_targets": [{"name": "fast", "candidates": candidates}]}
    return random.choice([direct, logical])


def _listing_agent(random, name, free, version):
    """An agent that takes routes out of `free`. On v0.7.3 its LLM route stays there for others."""
    llm, mcp = free["LLMRoute"][:1], free["MCPRoute"][: random.randint(0, 2)]
    del free["MCPRoute"][: len(mcp)], free["LLMRoute"][: version != "0.7.3" or len(free["LLMRoute"]) > 1]
    remote = {"card_url": f"https://{name}.example/card", "protocol": "a2a"}
    runtimes = {
        "acp": {"agent_type": "codex", "cwd": "/srv/work"},
        "http": {"endpoint": "https://a.example"} if version.startswith("0.5") else remote,
    }
    if llm and random.random() < 0.7:
        runtimes = {"builtin": {"model": {"llm_route_id": llm[0]}}}
    runtime = random.choice(list(runtimes))
    agent = {"id": name, "name": name, "runtime": {"type": runtime, runtime: runtimes[runtime]}}
    return agent | {"routes": {"llm_route_ids": llm, "mcp_route_ids": mcp}}
