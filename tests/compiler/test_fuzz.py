"""Any input gives findings or a result, never a traceback."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentcfg.model.agent import Agent
from agentcfg.rules.check import check_object
from agentcfg.source.reader import read_text
from tests.rules.test_conformance import CASES
from tests.support.strategies import SCALE
from tests.support.workspace import REPO

PIECES = [
    *"ab1 :-,?[]{}#&*!|>'\"%@`\\\t\x85\u2028\ufeff\x00é🙂",
    "\n",
    "\n",
    "\n  ",
    "\n    ",
    "\n- ",
    ": ",
    "- ",
    "---\n",
    "...\n",
    "<<: ",
    "&a ",
    "*a",
    "*a ",
    "!!str ",
    "!!map ",
    "!!int ",
    "null",
    "1e999",
    "\\ud83d",
    "\\U99999999",
    "%YAML 1.1\n",
    "%YAML 1.3\n",
    "|\n  ",
    ">-\n  ",
    "? ",
    "key: ",
    "env: ",
    "# agentcfg: ignore[a]",
]
soup = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
SAMPLES = [path.read_text() for path in sorted((REPO / "examples/support-platform/agents").glob("*.yaml"))]


@st.composite
def damaged_files(draw):
    text = draw(st.sampled_from(SAMPLES))
    start = draw(st.integers(0, len(text)))
    return text[:start] + draw(soup) + text[start + draw(st.integers(0, 20)) :]


@settings(max_examples=400 * SCALE)
@given(soup | damaged_files(), st.sampled_from(["a.yaml", "a.yaml", "a.json"]))
def test_the_reader_takes_anything_and_both_parsers_agree(text, name):
    fast, pure = read_text(text, name), read_text(text, name, pure=True)
    assert fast.parsed or fast.diagnostics
    assert all(found.location.line and found.hint for found in fast.diagnostics)
    assert all(document.locate(("key", 0)).line for document in fast.documents)
    refused = fast.parsed and (fast.diagnostics or any(isinstance(d.data, str) for d in fast.documents))
    if pure.parsed and not pure.diagnostics and not refused:
        assert [d.data for d in fast.documents] == [d.data for d in pure.documents]


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.unmeasured
@settings(max_examples=150 * SCALE)
@given(json_values, st.booleans(), st.sampled_from([None, 2, "\t"]))
def test_json_reads_as_json_does(value, escaped, indent):
    source = read_text(json.dumps({"key": value}, ensure_ascii=escaped, indent=indent), "a.json")
    assert source.documents[0].data == {"key": value}


KEYS = [
    "$replace",
    "$append",
    "$remove",
    "$file",
    "$skill",
    "name",
    "id",
    "kind",
    "extends",
    "environments",
    "only_in",
    "dev",
    "tools",
    "sub_agents",
    "topology",
    "model",
    "env",
    "runtime",
    "acp",
    "agents",
    "require",
    "",
    "7",
    "toolz",
]
WORDS = [
    "",
    " ",
    "base",
    "dev",
    "${V}",
    "${L}",
    "a${N}",
    "${S}",
    "${U}",
    "p.md",
    "skill",
    "custom",
    "planexecute",
    "loop",
    "acp",
    "Template",
    "AgentRoute",
    "GatewayBundle",
    "Policy",
    "Test",
    float("nan"),
    "\0",
    "/",
    "a/b",
]
odd_values = st.recursive(
    st.sampled_from([None, True, -1, 0, 2**63, 1.5, 1e300, *WORDS]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=2),
    max_leaves=4,
)
VALID = [case["input"] for case in CASES if case["accept"]]


def slots(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from slots(item)


@st.composite
def mutated(draw, documents):
    document = copy.deepcopy(draw(documents))
    for _ in range(draw(st.integers(0, 3))):
        parent, key = draw(st.sampled_from(list(slots(document))))
        if isinstance(parent, dict) and draw(st.booleans()):
            key = draw(st.sampled_from(KEYS))
        parent[key] = draw(odd_values)
    return document


PROJECT = {
    "name": "p",
    "secrets": ["S"],
    "vars": {"V": "v", "N": 1, "L": [None, {"name": 1}]},
    "environments": {"dev": {}},
}
OTHERS = [
    {"kind": "AgentRoute", "agent_id": "support-bot", "match_policy": {"methods": ["GET"]}},
    {"kind": "Policy", "id": "p", "message": "m", "require": {"properties": {"name": {"maxLength": 1}}}},
    {"kind": "Test", "id": "t", "agent": "support-bot", "prompt": "p", "expect": {"executes": ["a/b"]}},
    {
        "apiVersion": "gateway.agw/v1alpha1",
        "kind": "GatewayBundle",
        "llmRoutes": [{"id": "a"}],
        "agents": [VALID[0]],
    },
]


@settings(max_examples=200 * SCALE)
@given(
    mutated(
        st.sampled_from(VALID).map(
            lambda agent: agent | {"extends": ["base"], "environments": {"dev": {"name": "N"}}}
        )
    ),
    mutated(st.sampled_from(VALID).map(lambda agent: agent | {"kind": "Template", "id": "base"})),
    mutated(st.sampled_from(OTHERS)),
    st.just(PROJECT) | mutated(st.just(PROJECT)),
)
def test_the_composer_takes_anything(ws, agent, template, other, project):
    ws.write("p.md", "Text")
    ws.write("skill/SKILL.md", "---\nname: s\n---\nText")
    for name, document in (("a", agent), ("t", template), ("o", other), ("agentcfg", project)):
        ws.write(f"{name}.yaml", json.dumps(document).replace("NaN", ".nan").encode())
    result = ws.run("compile", "--explain", "--show-secrets", "--format", "json", env={"S": "/s"})
    if result.code == 0:
        assert result.json["origins"] or not result.json["agents"]
    else:
        assert result.json["summary"]["errors"] > 0
        assert all(found["hint"] for found in result.json["diagnostics"])


@pytest.mark.unmeasured
@settings(max_examples=300 * SCALE)
@given(st.sampled_from(VALID), st.data())
def test_normalizing_twice_changes_nothing(agent, data):
    agent = copy.deepcopy(agent)
    noise = st.sampled_from(["", " ", "\u3000", "\x1c", "/", "/../", "./", "İ"])
    for parent, key in list(slots(agent)):
        if isinstance(parent[key], str) and data.draw(st.integers(0, 3)) == 0:
            parent[key] = data.draw(noise) + parent[key] + data.draw(noise)
        elif isinstance(parent[key], float):
            parent[key] = data.draw(st.floats(-1e38, 1e38))
    once = check_object("agent", agent, ()).value.to_wire()
    assert Agent.model_validate(json.loads(json.dumps(once))).to_wire() == once
