"""A finding points at what must be changed, also when that is not where the value is written."""

import pytest

from tests.support.builders import acp_agent, builtin_agent

TOOLS = {"tools": [{"mcp_service_id": "docs"}], "permissions": {"mode": "interactive"}}
TEMPLATE = builtin_agent("base", services=["docs"], **TOOLS) | {"kind": "Template"}
ACP_TEMPLATE = acp_agent("base", cwd="/srv/app", allowed_roots=["/srv"]) | {"kind": "Template"}


def only_finding(ws, template, own):
    ws.write("agentcfg.yaml", {"name": "p"})
    ws.write("base.yaml", template)
    ws.write("a.yaml", f"id: a\nname: A\nextends: [base]\n{own}\n")
    (finding,) = ws.findings()
    return finding


@pytest.mark.parametrize(
    ("template", "own"),
    [
        (TEMPLATE, "routes: {llm_route_ids: [other]}"),
        (TEMPLATE, "resources: {mcp_service_ids: [other]}"),
        (ACP_TEMPLATE, "runtime: {acp: {allowed_roots: [/other]}}"),
    ],
)
def test_a_missing_append_is_shown_at_the_list_that_replaces(ws, template, own):
    finding = only_finding(ws, template, own)
    assert (finding["file"], finding["line"]) == ("a.yaml", 4)
    assert "{$append: [...]}" in finding["hint"]
    assert [place["file"] for place in finding["related"]] == ["base.yaml"]


@pytest.mark.parametrize(
    "own",
    [
        "routes: {llm_route_ids: {$replace: [other]}}",
        "routes: {llm_route_ids: [other]}\nruntime: {builtin: {model: {llm_route_id: third}}}",
    ],
)
def test_append_is_not_suggested_where_it_is_not_the_cause(ws, own):
    assert "$append" not in only_finding(ws, TEMPLATE, own)["hint"]


@pytest.mark.parametrize(
    ("rule", "name", "body", "files"),
    [
        ("missing-key", "b", "", ["b/SKILL.md"]),
        ("duplicate-name", "a", "Text.", ["b/SKILL.md", "a/SKILL.md"]),
        ("content-too-large", "b", "x" * 2**20, ["b/SKILL.md"]),
    ],
    ids=["blank", "twice", "large"],
)
def test_a_finding_about_an_included_value_names_its_file(ws, rule, name, body, files):
    ws.write("a/SKILL.md", "---\nname: a\ndescription: d\n---\nText.")
    ws.write("b/SKILL.md", f"---\nname: {name}\ndescription: d\n---\n{body}")
    skills = {"enabled": True, "skills": [{"$skill": "a"}, {"$skill": "b"}]}
    ws.write("agent.yaml", builtin_agent(middlewares={"skill": skills}))
    (finding,) = (found for found in ws.findings("agent.yaml") if found["rule"] == rule)
    assert [place["file"] for place in finding["related"] if place["file"] != "agent.yaml"] == files


@pytest.mark.parametrize(
    ("name", "said"), [("limit-raised", "is a risk"), ("mass-delete", "by a command"), ("nope", "no rule")]
)
def test_a_level_for_what_is_no_lint_says_what_it_is(ws, name, said):
    ws.write("agentcfg.yaml", f"name: p\nrules: {{{name}: off}}\n")
    ws.write("a.yaml", builtin_agent())
    (finding,) = ws.findings()
    assert finding["rule"] == "bad-rule-level" and said in finding["message"]
