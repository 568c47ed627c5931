import shutil

import pytest

from agentcfg.schema.check import schema_findings
from tests.support.builders import acp_agent, agent_route, builtin_agent
from tests.support.workspace import Workspace

PROMPT = "\n".join(f"Rule {number}." for number in range(1, 13))


def support(prompt, tools, members, **builtin):
    return builtin_agent(
        services=["tickets"],
        system_prompt=prompt,
        tools=[{"mcp_service_id": "tickets", "tools": tools}],
        topology={"kind": "supervisor", "sub_agents": [{"name": n, "description": d} for n, d in members]},
        **builtin,
    )


@pytest.fixture
def mixed(site):
    """A store, and sources that differ from it in every way."""
    twins = ("twin-a", "twin-b")
    site.configure(protect=["billing"])
    site.deploy(
        support(PROMPT, ["get", "list"], [("writer", "Writes"), ("critic", "Checks")], limits={}),
        acp_agent(env={"TOKEN": "one"}),
        *(builtin_agent(name) for name in ("old", "billing", "same")),
        *(builtin_agent(name, system_prompt="Be brief.") for name in twins),
    )
    site.hotfix("coder", disabled=True)
    site.define(
        support(
            PROMPT.replace("Rule 6.", "Rule six.\nRule 6b."),
            ["list", "close", "get"],
            [("critic", "Checks facts"), ("scout", "Looks"), ("writer", "Writes")],
            generation={"temperature": 0.2},
        ),
        acp_agent(env={"TOKEN": "two"}),
        builtin_agent("same"),
        *(builtin_agent(name, system_prompt="Be kind.") for name in twins),
        agent_route(),
    )
    return site


def test_the_text_plan(mixed, snapshot):
    text = mixed.ws.run("plan", "--prune", code=0).out
    assert text.replace(mixed.plan("--prune")["plan_id"], "<id>") == snapshot


def test_json_outputs_fit_their_schemas(mixed):
    plan = mixed.plan("--prune", "--allow-overwrite-drift")
    assert schema_findings("plan-output", plan) == []
    assert plan["summary"] == {"create": 1, "update": 4, "delete": 1, "unchanged": 1}
    assert plan["leftovers"] == [{"kind": "agent", "id": "billing"}]
    by_id = {change["id"]: change for change in plan["changes"]}
    assert by_id["old"]["fields"] == [{"path": "", "before": mixed.stored()["old"], "after": None}]

    applied = mixed.apply("--prune", "--allow-overwrite-drift", "--format", "json").json
    assert schema_findings("apply-output", applied) == []
    assert (applied["status"], applied["plan_id"]) == ("applied", plan["plan_id"])
    assert mixed.apply("--format", "json").json["status"] == "unchanged"
    assert schema_findings("history-output", mixed.ws.run("history", "--format", "json").json) == []
    assert schema_findings("compile-output", mixed.ws.run("get", "--format", "json").json) == []


def test_many_new_objects_get_a_line_each(site):
    site.define(*(builtin_agent(f"a{number}") for number in range(30)))
    lines = site.ws.run("plan", code=0).out.splitlines()
    assert '  + agent "a29"  A29, builtin/single' in lines
    assert len(lines) < 40


def test_a_prompt_cant_steer_the_terminal(site):
    site.deploy(builtin_agent(system_prompt="a\nb"))
    site.define(builtin_agent(system_prompt="a\n\x1b[2Jb\rc"), builtin_agent("n", system_prompt="\x1b[2J"))
    text = site.ws.run("plan", code=0).out
    assert "\\x1b[2Jb\\rc" in text
    assert not {"\x1b", "\r"} & set(text)
    assert "\x1b[32m" in site.ws.run("plan", env={"FORCE_COLOR": "1"}).out


def test_a_small_edit_of_a_long_line_can_be_seen(site):
    site.deploy(builtin_agent(system_prompt="Always refund.\nsame\nSign off.\nend"))
    site.define(builtin_agent(system_prompt="Never refund.\nsame\nSign off. \nend"))
    assert '+   "Sign off. "' in site.ws.run("plan").out
    assert "\x1b[1mNever\x1b[0m" in site.ws.run("plan", env={"FORCE_COLOR": "1"}).out


def test_exit_codes(site):
    site.define(builtin_agent(services=["s"], tools=[{"mcp_service_id": "s"}]))
    site.ws.run("plan", code=0)
    site.ws.run("plan", "--detailed-exitcode", code=2)
    risky = site.ws.run("plan", "--detailed-exitcode", "--fail-on-risk", "--format", "json", code=1)
    assert risky.json["changes"][0]["risks"][0]["rule"] == "tool-added"
    assert "--fail-on-risk" in risky.err
    assert (risky.json["diagnostics"][0]["rule"], risky.json["summary"]["errors"]) == ("risky-plan", 1)
    assert not schema_findings("plan-output", risky.json)
    site.apply()
    site.ws.run("plan", "--detailed-exitcode", "--fail-on-risk", code=0)
    site.ws.run("apply", "--lock-timeout", "soon", code=64)


def test_the_plan_id_is_the_same_from_any_checkout(site, tmp_path):
    site.deploy(builtin_agent())
    site.define(builtin_agent(system_prompt="new"))
    copy = Workspace(shutil.copytree(site.ws.root, tmp_path / "elsewhere" / "copy"))
    assert copy.run("plan", "--format", "json").json["plan_id"] == site.plan()["plan_id"]


def test_the_plan_id_covers_the_store_the_old_version_and_hidden_values(site):
    site.deploy(acp_agent(env={"K": "one"}))
    site.define(acp_agent(env={"K": "two"}))
    ids = [site.plan()["plan_id"], site.plan("--store", "other.db")["plan_id"]]
    site.hotfix("coder")
    ids.append(site.plan()["plan_id"])
    site.define(acp_agent(env={"K": "three"}))
    assert len({*ids, site.plan()["plan_id"]}) == 4


def test_get(site):
    assert "holds no objects" in site.ws.run("get", code=0).err
    site.deploy(builtin_agent(), acp_agent(), agent_route())
    site.hotfix("coder", disabled=True)
    rows = [line.split()[:6] for line in site.ws.run("get", code=0).out.splitlines()]
    assert rows[1][:5] == ["coder", "Coder", "acp/codex", "disabled,drift", "shop"]
    assert rows[5] == ["agent:support:agents-support", "support", "/agents/support", "key", "enabled", "shop"]
    one = site.ws.run("get", "support", "--format", "json", code=0).json
    assert ([agent["id"] for agent in one["agents"]], one["agent_routes"]) == (["support"], [])
    assert site.refusal("get", "suport")["hint"] == 'did you mean "support"?'


def test_get_prints_yaml_that_serves_as_sources(site):
    site.deploy(builtin_agent(system_prompt="a\nb"), agent_route())
    text = site.ws.run("get", "--format", "yaml", code=0).out
    site.define()
    site.ws.write("agents/all.yaml", text)
    assert site.plan()["summary"] == {"create": 0, "update": 0, "delete": 0, "unchanged": 2}
