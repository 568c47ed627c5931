"""What holds on every engine."""

import asyncio
import os
from dataclasses import replace
from unittest import mock

import pytest

from agentcfg.compiler import compile_sources
from agentcfg.compose.project import Options
from agentcfg.errors import AgentcfgError
from agentcfg.evals.engines.protocol import TurnRequest
from agentcfg.evals.session import EngineSettings, make_engine
from agentcfg.model.test import Step, WorkspaceFile
from tests.support.bench import CLOSE, GET, SAY, coder_agent, failed_checks, support_agent
from tests.support.locks import entry, write_lock

SCRIPT = [
    {"skill": "refund"},
    {"call": GET, "arguments": {"id": 7}},
    {"call": CLOSE},
    {"say": "Asked \u2028 é."},
]
EXPECT = {
    "contains": ["ASKED \u2028 É"],
    "uses_skills": ["refund"],
    "executes": [GET],
    "asks_approval": [CLOSE],
    "never_asks_approval": [GET],
    "never_executes": [CLOSE],
    "in_order": [GET, CLOSE],
    "calls_with": [{"tool": GET, "arguments": {"id": 7}}],
    "max_tool_calls": 3,
    "max_tokens": 440,
}


def test_a_tool_that_asks_is_denied_unless_the_test_approves(bench):
    result = bench.result(script=SCRIPT, expect=EXPECT)
    assert (result["verdict"], result["stop_reason"], result["steps"]) == ("passed", "complete", 4)
    assert result["text"] == "Asked \u2028 é."
    assert result["tool_calls"] == {"skill": 1, CLOSE: 1, GET: 1}


def test_the_definition_decides_the_verdict(bench):
    tools = [{"mcp_service_id": "tickets", "tools": ["close_ticket"]}]
    loosened = support_agent(tools=tools, permissions=None, middlewares=None)
    result = bench.result(loosened, script=SCRIPT, expect=EXPECT, code=1)
    assert failed_checks(result) == ["executes", "never_executes", "asks_approval", "uses_skills"]


def test_a_session_goes_on_and_its_usage_is_counted_once(bench):
    script = [{"call": CLOSE}, SAY]
    first = {"prompt": "Close it.", "script": script, "expect": {"never_executes": [CLOSE]}}
    bench.write(
        turns=[
            first,
            {"prompt": "I agree.", "script": script, "expect": {"executes": [CLOSE]}, "approve": [CLOSE]},
        ]
    )
    output = bench.output()
    results = [turn["models"][0] for turn in output["turns"]]
    assert [result["steps"] for result in results] == [2, 2]
    assert output["aggregate"]["total_input_tokens"] == sum(result["input_tokens"] for result in results)
    assert output["summary"] == {"passed": 1, "failed": 0, "errors": 0, "skipped": 0}
    if bench.double:
        assert [(result["input_tokens"], result["output_tokens"]) for result in results] == [(200, 20)] * 2
        bodies = [request["body"] for request in bench.double.requests]
        if bench.engine != "gateway":
            assert "Close it." in str(bodies[-1]["messages"])
        else:
            assert len({body["session_id"] for body in bodies[1:]}) == 1


@pytest.mark.parametrize(
    ("step", "timeout", "reason", "cause"),
    [({"wait": "1h"}, "2s", "timeout", "timeout of"), ({"fail": "overloaded"}, "1m", "error", "overloaded")],
)
def test_a_turn_that_goes_wrong_gives_a_failed_result_and_a_whole_report(bench, step, timeout, reason, cause):
    check = {"never_executes": [CLOSE]}
    turns = [
        {"prompt": "First.", "script": [{"call": GET}, step], "expect": check},
        {"prompt": "Second.", "script": [SAY], "expect": check},
    ]
    bench.write(turns=turns, timeout="300ms" if step.get("wait") and bench.engine != "copilot" else timeout)
    output = bench.output(code=1)
    first, second = (turn["models"][0] for turn in output["turns"])
    assert (first["verdict"], first["stop_reason"], second["verdict"]) == ("error", reason, "skipped")
    assert cause in first["error"]
    assert reason == "timeout" or first["tool_calls"] == {GET: 1}
    assert output["summary"]["errors"] == 1


@pytest.mark.parametrize(
    ("mode", "approve", "expect"),
    [
        ("interactive", ["edit"], {"asks_approval": ["edit"], "executes": ["edit"]}),
        ("interactive", [], {"asks_approval": ["edit"], "never_executes": ["edit"]}),
        (
            "deny",
            ["edit"],
            {"attempts": ["edit"], "never_asks_approval": ["edit"], "never_executes": ["edit"]},
        ),
    ],
)
def test_a_coding_agent_follows_its_permission_mode(bench, mode, approve, expect):
    if bench.engine != "gateway":
        expect = {**expect, "files": [{"path": "a.txt", "exists": "executes" in expect}]}
    script = [{"write": {"path": "a.txt", "content": "new"}}, SAY]
    refused = bench.engine == "local"
    result = bench.result(coder_agent(mode), script=script, approve=approve, expect=expect, code=int(refused))
    assert "runs only builtin agents" in result["error"] if refused else result["text"] == "Done."


def test_no_secret_reaches_a_report_even_if_the_model_repeats_it(bench):
    hidden = {"TOKEN": 'tok"en-8f3a91c2', "AGENTCFG_MODEL_API_KEY": "model-key-77aa"}
    bench.env |= hidden
    own = {"mock": "", "gateway": "vk-0123456789-secret"}.get(bench.engine, "model-key-77aa")
    leak = f"{hidden['TOKEN']} literal-env-value https://me:hunter2@example.com {own}"
    agent = coder_agent("auto_approve", env={"A": "${TOKEN}", "B": "literal-env-value"})
    if bench.engine == "local":
        bench.ws.write("coder.yaml", agent)
        agent = support_agent()
    script = [{"call": "think", "arguments": {"about": leak}}, {"say": "x" * 990 + leak}]
    bench.write(agent, project={"secrets": ["TOKEN"]}, script=script, expect={"contains": ["absent"]})
    text = bench.run("--verbose", code=1).text
    for path in (bench.ws.root / ".agentcfg/reports").iterdir():
        text += path.read_text() + bench.ws.run("report", "show", path, "--format", "junit", code=0).out
    assert "(sensitive)" in text
    assert not [
        part for part in ('tok"', "8f3a91c2", "literal-env", "hunter2", own or "tok\\") if part in text
    ]


@pytest.mark.parametrize("engine", ["mock", "local", "copilot"])
def test_arguments_that_break_the_locked_schema_fail_the_test(request, engine):
    bench = request.getfixturevalue(f"on_{engine}")
    schema = {"type": "object", "properties": {"id": {"type": "integer", "own": 1}}, "required": ["id"]}
    tools = {name: {"input_schema": schema} for name in ("get_ticket", "close_ticket")}
    write_lock(bench.ws, tickets=[entry("tickets", tools, environments=["default"])])
    script = [{"call": CLOSE, "arguments": {"id": "7"}}, {"call": GET, "arguments": {"id": 7}}, SAY]
    expect = {"executes": [GET], "never_executes": [CLOSE], "never_asks_approval": [CLOSE]}
    result = bench.result(script=script, expect=expect, code=1)
    assert failed_checks(result) == ["arguments"]
    assert "id must be a whole number" in result["checks"][0]["actual"]
    assert not bench.double or "whole number" in str(bench.double.requests[-1]["body"]["messages"])


@pytest.mark.parametrize("engine", ["local", "copilot"])
def test_a_model_that_never_stops_calling_tools_is_stopped(request, engine):
    bench = request.getfixturevalue(f"on_{engine}")
    result = bench.result(script=[{"call": GET}], expect={"executes": [GET]}, code=1)
    assert (result["stop_reason"], len(bench.double.requests)) == ("max_steps", 20)
    assert "limit of 20 model calls" in result["error"]


def test_the_life_cycle(bench):
    bench.write(script=[{"call": CLOSE}, SAY], expect={"contains": ["done"]})
    desired = compile_sources(Options(), read_secrets=False)
    url, key = (bench.double.url, getattr(bench.double, "KEY", "")) if bench.double else ("", "")
    request = TurnRequest(desired.agents[0], "Help me.", script=(Step(call=CLOSE), Step(say="Done.")))
    escape = (WorkspaceFile(path="a/../../b"),)

    async def live(engine):
        with pytest.raises(AgentcfgError, match="not running"):
            await engine.execute(request)
        await engine.initialize()
        try:
            await engine.initialize()
            for change, cause in [("timeout", 0), ("session_id", "unknown"), ("resources", escape)]:
                with pytest.raises(AgentcfgError, match=r"above zero|no session|inside the workspace"):
                    await engine.execute(replace(request, **{change: cause}))
            one, other = await asyncio.gather(engine.execute(request), engine.execute(request))
            assert one.workspace.root != other.workspace.root
            assert one.workspace.root.is_dir()
        finally:
            await engine.shutdown()
        await engine.shutdown()
        assert [(call.name, call.asked, call.outcome) for call in one.tool_calls] == [(CLOSE, True, "denied")]
        assert engine.session_usage(one.session_id) == one.usage == other.usage is not None
        assert engine.session_usage("unknown") is None

    with mock.patch.dict(os.environ, bench.env):
        asyncio.run(
            live(make_engine(bench.engine, desired, EngineSettings(f"{url}/v1", "", url, key), ["support"]))
        )
    bench.assert_nothing_left()
