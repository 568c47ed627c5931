"""`validate` prints the first few warnings of each rule, and says how many more there may be."""

import re
from collections import Counter

import pytest

from benchmarks.fleets import agent, write_bundle, write_files
from tests.support.git import commit

RULE = "unused-node-setting"
PROMPT = "    system_prompt: |\n"
PLANNER = agent(5).replace("desk-00005", "last").replace("chat-5", "last")
"""An agent whose `system_prompt` gets that warning."""
ALIASED = """\
apiVersion: gateway.agw/v1alpha1
kind: GatewayBundle
agents:
  - {id: x, name: X, runtime: &shared {type: http, http: {endpoint: "https://example.com"}}}
  - {id: y, name: Y, runtime: *shared}
"""
TEMPLATED = """\
kind: Template
id: remote
runtime: {type: http, http: {endpoint: "https://example.com"}}
---
{id: x, name: X, extends: [remote]}
---
{id: y, name: Y, extends: [remote]}
"""
EXTENDING = """\
kind: Template
id: named
description: Of another key than the warning
---
{id: x, name: X, extends: [named], runtime: {type: http, http: {endpoint: "https://example.com"}}}
---
{id: y, name: Y, extends: [named], runtime: {type: http, http: {endpoint: "https://example.com"}}}
"""
LAST_FILES = {
    "plain": PLANNER,
    "ignored": PLANNER.replace(PROMPT, f"    # agentcfg: ignore[{RULE}]\n{PROMPT}"),
    "ignored throughout": f"# agentcfg: ignore[{RULE}]\n{PLANNER}",
    "an error": PLANNER.replace("description:", "descripton:", 1),
    "one environment differs": PLANNER + "environments: {prod: {name: Other}}\n",
    "one environment only": PLANNER + "only_in: [prod]\n",
    "an alias": ALIASED,
    "a template": TEMPLATED,
    "beside a template": EXTENDING,
}


@pytest.fixture(autouse=True)
def fleet(ws):
    """Enough planners and HTTP agents for more than five warnings of three rules, and some others."""
    for number in {*range(5, 60, 7), *range(4, 80, 10), 0, 1, 2, 9, 25, 45}:
        ws.write(f"agents/team-{number % 20:02}/desk-{number:05}.yaml", agent(number))
    ws.write(
        "agentcfg.yaml", {"name": "fleet", "sources": ["agents"], "environments": {"dev": {}, "prod": {}}}
    )


def blocks(text, severity):
    return [block for block in text.split("\n\n") if block.startswith(f"{severity}[")]


def rule_of(block):
    return re.match(r"\w+\[(.*?)\]", block)[1]


@pytest.mark.parametrize(
    ("last", "paths"),
    [
        *((last, paths) for last in LAST_FILES for paths in ((), ("agents/team-05", "agents/zz.yaml"))),
        ("an alias", ("agents",)),
        ("ignored", ("agents",)),
    ],
    ids=str,
)
def test_it_shows_the_first_five_and_counts_what_all_would_add(ws, last, paths):
    ws.write("agents/zz.yaml", LAST_FILES[last])
    short, whole = ws.run("validate", *paths), ws.run("validate", "--all", *paths)
    seen, first = Counter(), []
    for block in blocks(whole.out, "warning"):
        seen[rule_of(block)] += 1
        first += [block] if seen[rule_of(block)] <= 5 else []
    assert blocks(short.out, "warning") == first
    assert blocks(short.out, "error") == blocks(whole.out, "error")
    rest = {rule: int(count) for count, rule in re.findall(r"and up to (\d+) more (\S+) warning", short.out)}
    assert all(0 <= rest[rule] - (count - 5) <= 1 for rule, count in seen.items() if count > 5)
    assert paths[1:] or rest.keys() == {RULE, "unused-middleware", "http-not-runnable"}
    assert short.code == whole.code == (last == "an error")


def test_other_formats_are_whole_and_strict_counts_every_warning(ws):
    write_files(ws.root, 60)
    total = len(blocks(ws.run("validate", "--all", code=0).out, "warning"))
    assert ws.run("validate", "--format", "github", code=0).out.count("::warning ") == total > 100
    strict = ws.run("validate", "--strict", code=1).out
    assert "Add --all" in strict and f"Found up to {total} warnings, and --strict allows none." in strict


@pytest.mark.unmeasured
@pytest.mark.parametrize("sides", ["--base HEAD", "--env dev --to-env prod"])
def test_diff_counts_the_warnings_of_every_environment(ws, sides):
    ws.write("agents/zz.yaml", PLANNER + "only_in: [dev]\n")
    commit(ws.root)
    whole = blocks(ws.run("validate", "--all", code=0).out, "warning")
    said = ws.run("diff", *sides.split(), code=0).err
    assert blocks(said, "warning") == whole[:5]
    assert f"... and up to {len(whole) - 5} more warnings" in said


def test_a_warning_raised_to_an_error_is_always_printed(ws):
    total = ws.run("validate", "--all").out.count(f"warning[{RULE}]")
    ws.write("agentcfg.yaml", {"name": "fleet", "sources": ["agents"], "rules": {RULE: "error"}})
    assert ws.run("validate", code=1).out.count(f"error[{RULE}]") == total > 5


def test_a_bundle_shows_its_first_warnings_and_counts_the_rest(ws):
    write_bundle(ws.root / "other", 60)
    ws.write("agentcfg.yaml", {"name": "fleet", "sources": ["other"]})
    short, whole = ws.run("validate", code=0).out, ws.run("validate", "--all", code=0).out
    of_rule = [
        [block for block in blocks(out, "warning") if rule_of(block) == RULE] for out in (short, whole)
    ]
    assert of_rule[0] == of_rule[1][:5]
    assert f"and up to {len(of_rule[1]) - 5} more {RULE} warnings" in short
    assert short.splitlines()[-1].replace("up to ", "") == whole.splitlines()[-1]
