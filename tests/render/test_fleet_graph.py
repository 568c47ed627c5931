"""`agentcfg graph` without an id."""

import re
import shutil
import subprocess
from itertools import combinations
from xml.etree import ElementTree

import pytest

from agentcfg.text import printable
from tests.support.builders import acp_agent, agent_route, builtin_agent
from tests.support.hostile import HOSTILE, assert_harmless_in_a_log
from tests.support.locks import service
from tests.support.workspace import REPO

PROVIDER = {"kind": "Provider", "id": "main", "provider_type": "ollama", "api_key": "none"}


def key(name, *routes):
    return {"kind": "VirtualKey", "id": name, "allowed_route_ids": list(routes) or None}


def served(name, services=("docs",), *, needs_key=True):
    """An agent with its two routes."""
    model_route = {
        "kind": "LLMRoute",
        "id": f"llm-{name}",
        "protocol": "openai",
        "match_policy": {"path_prefix": f"/llm/{name}/"},
        "auth_policy": {"require_virtual_key": True},
        "target_policy": {"provider_target": {"provider_id": "main"}},
    }
    agent = builtin_agent(name, services=services, tools=[{"mcp_service_id": each} for each in services])
    return agent, model_route, agent_route(name, id=name, auth_policy={"require_virtual_key": needs_key})


def fleet(names):
    return [PROVIDER, service("docs"), *(document for name in names for document in served(name))]


def arrows(site, *words):
    """Each arrow of the DOT graph, as the titles of its boxes and its label."""
    dot = site.ws.run("graph", *words, "--format", "dot", code=0).out
    titles = dict(re.findall(r"(n\d+) \[label=<.*?<b>(.*?)</b>", dot))
    found = re.findall(r'(n\d+) -> (n\d+) \[(?:label="(.*?)")?', dot)
    return sorted(
        " > ".join(filter(None, (titles[start], label, titles[end]))) for start, end, label in found
    )


def test_alike_agents_share_a_box_and_an_open_one_stands_out(site):
    names = [f"a{number}" for number in range(6)]
    site.define(
        *fleet(names), *(key(f"{name}-key", name) for name in names), *served("public", needs_key=False)
    )
    assert (
        f"```text\n{site.ws.run('graph', code=0).out}```"
        in (REPO / "docs/reference/inventory.md").read_text()
    )
    assert arrows(site) == [
        "6 agent routes > 6 agents",
        "6 agents > docs",
        "6 agents > main",
        "6 virtual keys > 6 agent routes",
        "anyone > public",
        "public > docs",
        "public > main",
        "public > public",
    ]
    assert arrows(site, "a[0]") == ["a0 > a0", "a0 > docs", "a0 > main", "a0-key > a0"]
    assert arrows(site, "agents/2.json") == arrows(site, "a[0]")
    assert 'no agent "z*"' in site.ws.run("graph", "z*", code=1).err


def test_two_teams_keys_are_not_merged(site):
    site.define(*fleet("abcdefg"), key("red", *"abc"), key("blue", *"defg"))
    assert {"red > 3 agent routes", "blue > 4 agent routes"} < set(arrows(site))


def test_keys_for_every_route_reach_providers_and_services_directly(site):
    direct = {"kind": "MCPRoute", "id": "mcp", "service_id": "docs", "match_policy": {"path_prefix": "/m"}}
    site.define(*fleet("a"), direct, key("k1"), key("k2"))
    expected = {"2 virtual keys > a", "2 virtual keys > llm-a", "llm-a > main", "anyone > mcp", "mcp > docs"}
    assert expected < set(arrows(site))
    assert "mcp (MCP route)\n  callers: anyone\n  uses: MCP service docs" in site.ws.run("graph", code=0).out
    site.define(*fleet("a"))
    assert "any key > a" in arrows(site)


def test_too_many_groups_are_merged_and_their_arrows_counted(site):
    pairs = list(combinations("stuvwxy", 2))
    site.define(PROVIDER, *(each for pair in pairs for each in served("".join(pair), pair)))
    assert {"21 agents > 6 of 21 > s", "21 agents > main"} < set(arrows(site))
    assert "MCP service s for 6 of 21" in site.ws.run("graph", code=0).out
    assert "-->|6 of 21|" in site.ws.run("graph", "--format", "mermaid", code=0).out


def test_a_disabled_agent_has_no_arrow_and_a_folder_needs_no_project(ws):
    ws.write("all/a.json", acp_agent() | {"disabled": True})
    ws.write("all/b.json", agent_route("coder"))
    assert ws.run("graph", "all/", code=0).out == "coder (agent, disabled)\n"


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_draws_hostile_ids_as_they_are(site):
    names = [f"x{text}x" for text in HOSTILE if "${" not in text and "\uffff" not in text]
    site.define(builtin_agent(services=names, tools=[{"mcp_service_id": name} for name in names]))
    assert_harmless_in_a_log(site.ws.run("graph", code=0).out)
    dot = site.ws.run("graph", "--format", "dot", code=0).out
    svg = subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True, check=True).stdout
    drawn = "".join("".join(ElementTree.fromstring(svg).itertext()).split())
    assert [name for name in names if "".join(printable(name).split()) not in drawn] == []


def test_keys_for_one_agents_routes_are_alike(site):
    site.define(*fleet("abcdef"), *(key(f"{name}-key", name, f"llm-{name}") for name in "abcdef"))
    assert {"6 virtual keys > 6 agent routes", "6 virtual keys > 6 LLM routes"} < set(arrows(site))
