"""`agentcfg graph`."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from agentcfg.text import printable
from tests.support.builders import acp_agent, builtin_agent
from tests.support.hostile import HOSTILE, assert_harmless_in_a_log
from tests.support.workspace import REPO

SUPPORT = """
id: support
name: Support
runtime:
  type: builtin
  builtin:
    model: {llm_route_id: support-chat, model: smart}
    tools: [{mcp_service_id: tickets}]
    permissions: {mode: interactive, auto_approve_tools: [tickets/get_ticket]}
    topology:
      kind: supervisor
      sub_agents:
        - name: refine
          tools: [{mcp_service_id: tickets, tools: [never_used]}]
          topology:
            kind: loop
            max_iterations: 3
            sub_agents:
              - name: writer
              - name: critic
                model: {llm_route_id: support-chat, model: fast}
                tools: [{mcp_service_id: kb, tools: [search]}]
routes: {llm_route_ids: [support-chat]}
resources: {mcp_service_ids: [tickets, kb]}
"""
TOOLS = {"services": ["t"], "tools": [{"mcp_service_id": "t", "tools": ["a"]}]}


def graph(ws, agent, *arguments):
    ws.write("a.json", agent)
    return ws.run("graph", agent["id"], ".", *arguments, code=0).out


def test_the_tree_is_the_one_in_the_manual(ws):
    ws.write("a.yaml", SUPPORT)
    assert f"```text\n{ws.run('graph', 'support', '.', code=0).out}```" in (
        REPO / "docs/reference/risks.md"
    ).read_text("utf-8")


def test_the_executor_gets_its_nodes_tools(ws):
    assert graph(ws, builtin_agent(topology={"kind": "planexecute"}, **TOOLS)).splitlines() == [
        "support (planexecute, up to 10 rounds)",
        "├── planner (role)",
        "│     model: default on llm-support (inherited)",
        "├── executor (role, up to 20 rounds)",
        "│     model: default on llm-support (inherited)",
        "│     runs: t/a",
        "└── replanner (role)",
        "      model: default on llm-support (inherited)",
    ]


def test_nothing_asks_under_a_custom_topology(ws):
    custom = builtin_agent(
        topology={"kind": "custom", "factory": "f"}, permissions={"mode": "interactive"}, **TOOLS
    )
    out = graph(ws, custom, "--factory", "f")
    assert "no approval gate" in out and "runs: t/a" in out


@pytest.mark.parametrize("form", ["tree", "mermaid", "dot"])
def test_other_runtimes_are_drawn_without_their_secrets(ws, form):
    coder = acp_agent(env={"KEY": "hunter2"}, default_model="${M}", permission_mode="interactive")
    out = graph(ws, coder, "--format", form)
    assert all(
        part in out for part in ("acp, codex", "model: (sensitive)", "permissions: asks first", "env: KEY")
    )
    remote = {
        "id": "r",
        "name": "R",
        "runtime": {"type": "http", "http": {"endpoint": "https://u:hunter2@a.test"}},
    }
    out += graph(ws, remote, "--format", form)
    assert "a.test" in out and "hunter2" not in out


def test_no_promise_is_made_where_a_secret_decides(ws):
    permissions = {"mode": "interactive", "auto_approve_tools": ["${ENTRY}"]}
    assert "may ask: t/a" in graph(ws, builtin_agent(permissions=permissions, **TOOLS))


def test_an_unknown_id_suggests_the_nearest(ws):
    ws.write("a.yaml", SUPPORT)
    assert 'did you mean "support"?' in ws.run("graph", "suport", ".", code=1).err


def with_child(name):
    return builtin_agent(topology={"kind": "sequential", "sub_agents": [{"name": name}]})


@pytest.mark.parametrize("hostile", HOSTILE)
def test_hostile_names_stay_text_in_the_tree_and_in_mermaid(ws, hostile):
    name = f"x{hostile}x"
    tree, mermaid = graph(ws, with_child(name)), graph(ws, with_child(name), "--format", "mermaid")
    assert_harmless_in_a_log(tree + mermaid)
    assert printable(name) in tree
    label = re.search(r'n1\["<b>(.*?)</b>', mermaid)[1]
    assert re.fullmatch(r"(?:#\d+;|[\w ,./():-])+", label) and "direction " not in label
    decoded = re.sub(r"#(\d+);", lambda match: chr(int(match[1])), label)
    assert not any(markup in decoded for markup in ("$$", "\\n", "fa:fa-"))
    assert decoded.replace("\u2060", "") == printable(name)


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
@pytest.mark.parametrize("hostile", HOSTILE)
def test_graphviz_draws_hostile_names_as_they_are(ws, hostile):
    name = f"x{hostile}x"
    dot = graph(ws, with_child(name), "--format", "dot")
    assert_harmless_in_a_log(dot)
    drawn = subprocess.run(["dot", "-Tsvg"], input=dot.encode(), capture_output=True, check=True)
    texts = [
        element.text.replace("\xa0", " ")
        for element in ElementTree.fromstring(drawn.stdout).findall(".//{*}text")
    ]
    assert printable(name).replace("\uffff", "\ufffd") in texts
