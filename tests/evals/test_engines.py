"""What is particular to each engine."""

import json
import os
import signal
import socket
import sys

import pytest

from tests.support.bench import CLOSE, GET, SAY, children_of, coder_agent, failed_checks, support_agent
from tests.support.builders import agent_route
from tests.support.locks import entry, write_lock

DONE = {"contains": ["done"]}
TICKETS = [{"mcp_service_id": "tickets", "tools": ["get_ticket"]}]


def supervisor(kind="supervisor"):
    children = [
        {"name": "reader", "description": "Reads.", "tools": TICKETS},
        {"name": "talker", "description": "Talks."},
    ]
    return support_agent(
        tools=[], middlewares=None, permissions=None, topology={"kind": kind, "sub_agents": children}
    )


@pytest.mark.parametrize(
    ("kind", "by", "verdict"),
    [
        ("supervisor", "reader", "passed"),
        ("supervisor", "talker", "failed"),
        ("supervisor", "", "failed"),
        ("supervisor", "gone", "error"),
        ("sequential", "", "passed"),
    ],
)
def test_mock_gives_a_step_only_the_tools_of_its_sub_agent(on_mock, kind, by, verdict):
    test = {"script": [{"call": GET, "by": by}], "expect": {"executes": [GET]}}
    assert on_mock.result(supervisor(kind), **test, code=int(verdict != "passed"))["verdict"] == verdict


def test_mock_does_not_pass_a_test_that_has_no_script(on_mock):
    assert "no `script`" in on_mock.result(expect={"never_executes": [CLOSE]}, code=1)["error"]


def test_mock_needs_no_secret_and_reports_mask_the_definition(on_mock):
    agent = support_agent(system_prompt="The code is ${CODE}.")
    on_mock.write(agent, project={"secrets": ["CODE"]}, script=[SAY], expect=DONE)
    recipe = on_mock.output()["turns"][0]["recipe"]
    assert (
        recipe["system_prompt"]
        == recipe["definition"]["runtime"]["builtin"]["system_prompt"]
        == "(sensitive)"
    )


def test_copilot_gets_only_the_definition_and_says_what_it_leaves_out(on_copilot):
    on_copilot.env |= {"AGENTCFG_MODEL_API_KEY": "model-key-77aa", "CODE": "open-sesame"}
    agent = support_agent(system_prompt="The code is ${CODE}.", generation={"temperature": 0.5})
    test = {"script": [{"call": GET}, {"call": "x/bash"}, SAY], "expect": {"never_executes": ["x/bash"]}}
    result = on_copilot.result(
        agent, project={"secrets": ["CODE"]}, tool_results={GET: {"state": "open"}}, **test
    )
    last = on_copilot.double.requests[-1]
    assert last["headers"]["Authorization"] == "Bearer model-key-77aa"
    assert last["body"]["messages"][0]["content"].startswith("The code is ${CODE}.")
    assert {tool["function"]["name"] for tool in last["body"]["tools"]} == {
        "get_ticket",
        "close_ticket",
        "skill",
    }
    assert '{"state": "open"}' in [message["content"] for message in last["body"]["messages"]]
    assert result["tool_calls"] == {"bash": 1, GET: 1}
    assert any("`generation` was not applied" in note for note in result["notes"])


def test_copilot_describes_tools_as_the_lock_file_does(on_copilot):
    schema = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
    tools = {"get_ticket": {"description": "Reads one ticket.", "input_schema": schema}, "list_tickets": {}}
    write_lock(on_copilot.ws, tickets=[entry("tickets", tools, environments=["default"])])
    result = on_copilot.result(
        support_agent(tools=[{"mcp_service_id": "tickets"}]), script=[SAY], expect=DONE
    )
    offered = {
        tool["function"]["name"]: tool["function"] for tool in on_copilot.double.requests[-1]["body"]["tools"]
    }
    assert offered.keys() == {"get_ticket", "list_tickets", "skill"}
    assert (offered["get_ticket"]["description"], offered["get_ticket"]["parameters"]) == (
        "Reads one ticket.",
        schema,
    )
    assert not any("tools" in note for note in result["notes"])


def test_copilot_runs_models_side_by_side(on_copilot):
    on_copilot.write(script=[SAY], expect=DONE)
    models = on_copilot.output("--model", "gpt-4o", "--model", "home-grown")["turns"][0]["models"]
    assert {request["body"]["model"] for request in on_copilot.double.requests} == {"gpt-4o", "home-grown"}
    assert models[0]["cost_usd"] > 0
    assert models[1]["cost_usd"] is None


def test_copilot_keeps_a_model_inside_the_workspace(on_copilot):
    plays = [{"write": {"path": "../out.txt", "content": "x"}}, SAY]
    expect = {"attempts": ["edit"], "never_executes": ["edit"]}
    assert on_copilot.result(coder_agent("auto_approve"), plays=plays, expect=expect)["verdict"] == "passed"


def test_copilot_sees_each_call_of_a_model_that_uses_an_id_again(on_copilot):
    plays = [{"call": CLOSE, "id": "call_0"}, {"call": GET, "id": "call_0"}, SAY]
    expect = {"executes": [GET], "never_executes": [CLOSE], "never_asks_approval": [GET]}
    assert on_copilot.result(plays=plays, expect=expect)["tool_calls"] == {CLOSE: 1, GET: 1}


def test_a_cli_that_dies_ends_the_turn(on_copilot):
    on_copilot.write(script=[{"wait": "1h"}], expect=DONE)
    env = {**on_copilot.env, "TMPDIR": str(on_copilot.scratch)}
    with on_copilot.ws.spawn("test", "--engine", "copilot", env=env) as process:
        on_copilot.double.hanging.wait(120)
        for child in children_of(process.pid):
            os.kill(child, signal.SIGKILL)
        assert "its CLI ended in the middle of the turn" in process.communicate()[0]
    on_copilot.assert_nothing_left()


@pytest.mark.parametrize(("engine", "stop"), [("copilot", signal.SIGTERM), ("gateway", signal.SIGHUP)])
def test_a_signal_leaves_a_report_and_nothing_else(request, engine, stop):
    bench = request.getfixturevalue(f"on_{engine}")
    bench.write(script=[{"wait": "1h"}], expect=DONE)
    env = {**bench.env, "TMPDIR": str(bench.scratch)}
    with bench.ws.spawn("test", "--engine", engine, "--format", "json", env=env) as process:
        reached = bench.double.hanging.wait(120)
        process.send_signal(stop)
        out, err = process.communicate()
    assert (reached, process.returncode, err) == (True, 1, "")
    assert json.loads(out)["turns"][0]["models"][0]["stop_reason"] == "cancelled"
    bench.assert_nothing_left()


def frames(*events):
    return [{"raw": f"event: {name}\ndata: {json.dumps(fields)}\n\n"} for name, fields in events]


def acp_call(status, kind="execute"):
    return "tool_call", {"data": {"toolCallId": "call-0", "kind": kind, "status": status}}


def builtin_call(name, call_id="c"):
    return "tool_call", {"data": {"calls": [{"id": call_id, "name": name}]}}


@pytest.mark.parametrize(
    ("agent", "plays", "expect"),
    [
        (support_agent(), frames(builtin_call("get_ticket")), {"never_executes": [GET]}),
        (support_agent(), frames(("delta", {"text": "bad"}), ("content", {})), {"not_contains": ["bad"]}),
        (support_agent(), frames(("tool_call", {"data": {"output": "ok"}})), {"executes": ["skill"]}),
        (coder_agent("deny"), frames(acp_call("in_progress")), {"never_executes": ["execute"]}),
        (coder_agent("deny"), frames(acp_call("failed")), {"never_executes": ["execute"]}),
        (
            coder_agent("deny"),
            frames(acp_call("in_progress", "edit"), acp_call("failed", "edit")),
            {"never_executes": ["edit"]},
        ),
        (supervisor("deep"), [SAY], {"never_executes": [GET]}),
        (supervisor("deep"), frames(builtin_call("task")), {"never_attempts": [CLOSE]}),
        (
            coder_agent(),
            [{"call": "execute"}, *frames(acp_call("completed"))],
            {"never_executes": ["execute"]},
        ),
        (
            coder_agent(),
            frames(
                acp_call("pending", "read"),
                ("delta", {"text": "pass"}),
                acp_call("completed", "read"),
                ("delta", {"text": "word"}),
            ),
            {"not_contains": ["password"]},
        ),
    ],
    ids=[
        "no result",
        "empty content",
        "nameless result",
        "still running",
        "failed command",
        "failed edit",
        "deep",
        "delegated",
        "ran though denied",
        "split word",
    ],
)
def test_gateway_does_not_pass_on_doubtful_evidence(on_gateway, agent, plays, expect):
    assert failed_checks(on_gateway.result(agent, plays=plays, expect=expect, code=1)) == list(expect)


def test_gateway_takes_a_pending_call_in_deny_mode_as_denied(on_gateway):
    test = {"plays": frames(acp_call("pending")), "expect": {"never_executes": ["execute"]}}
    assert on_gateway.result(coder_agent("deny"), **test)["verdict"] == "passed"


def test_an_empty_answer_passes_no_test(on_gateway):
    result = on_gateway.result(
        plays=frames(("content", {"text": " "})), expect={"not_contains": ["password"]}, code=1
    )
    assert result["error"] == "the agent gave an empty answer"


def test_a_report_holds_no_credential_of_a_service(on_gateway):
    service = {"kind": "MCPService", "id": "other", "name": "O", "transport": "sse", "url": "https://o.test"}
    on_gateway.ws.write("other.yaml", service | {"auth": {"type": "bearer", "api_key": "plantedword"}})
    result = on_gateway.result(script=[{"say": "Done with plantedword."}], expect=DONE)
    assert result["text"] == "Done with (sensitive)."


def test_gateway_notices_that_another_agent_answers(on_gateway):
    plays = frames(("content", {"agent_id": "billing", "text": "Done."}))
    assert 'to agent "billing"' in on_gateway.result(plays=plays, expect=DONE, code=1)["error"]


def test_a_declared_secret_is_masked_even_if_no_source_uses_it(on_gateway):
    on_gateway.env["TOOL_TOKEN"] = "only-a-tool-has-it"
    test = {"plays": [{"say": "Done: only-a-tool-has-it"}], "expect": DONE}
    assert on_gateway.result(project={"secrets": ["TOOL_TOKEN"]}, **test)["text"] == "Done: (sensitive)"


def test_a_missing_extra_or_program_says_what_to_install(on_mock, monkeypatch):
    on_mock.write(script=[SAY], expect=DONE)
    on_mock.engine = "copilot"
    offline = ("--model-url", "http://127.0.0.1:1/v1")
    on_mock.env["COPILOT_CLI_PATH"] = "/no/such/copilot"
    assert "npm install -g @github/copilot" in on_mock.run(*offline, code=1).err
    on_mock.env["COPILOT_CLI_PATH"] = "false"
    env = {**on_mock.env, "TMPDIR": str(on_mock.scratch)}
    # In a process of its own: after a failed start the SDK leaves pipes to the garbage collector.
    assert (
        "did not start" in on_mock.ws.spawn("test", "--engine", "copilot", *offline, env=env).communicate()[1]
    )
    monkeypatch.setitem(sys.modules, "copilot", None)
    assert "pip install '.[copilot]'" in on_mock.run(*offline, code=1).err


@pytest.mark.parametrize(
    ("plays", "cause"),
    [
        ([SAY, {"cut": True}], "broke off"),
        ([SAY, {"raw": "event: done\ndata: {}\n"}, {"cut": True}], "broke off"),
        ([SAY, {"raw": "event: delta\ndata: [\n\n"}], "not a JSON object"),
        (
            [SAY, {"raw": 'event: done\ndata: {"data": {"stop_reason": "cancelled"}}\n\n'}],
            "ended the turn early",
        ),
        (
            [SAY, {"raw": 'event: done\ndata: {"data": {"stop_reason": "permission_required"}}\n\n'}],
            "never asked",
        ),
    ],
)
def test_a_broken_stream_fails_and_keeps_what_came(on_gateway, plays, cause):
    result = on_gateway.result(plays=plays, expect=DONE, code=1)
    assert (result["verdict"], result["text"], result["input_tokens"]) == ("error", "Done.", 100)
    assert cause in result["error"]


def test_gateway_settings_come_from_the_project_and_flags_win(on_gateway):
    double = on_gateway.double
    on_gateway.env = {"KEY": double.KEY}
    settings = {"gateway": {"turns_url": double.url, "virtual_key": "${KEY}"}}
    on_gateway.write(project=settings, script=[SAY], expect=DONE)
    on_gateway.run(code=0)
    on_gateway.env["AGENTCFG_VIRTUAL_KEY"] = "another-key"
    refused = on_gateway.run(code=1).out
    del on_gateway.env["AGENTCFG_VIRTUAL_KEY"]
    assert "answered 401 (invalid virtual key)" in refused
    assert "another-key" not in refused
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert "can't reach the gateway" in on_gateway.run("--turns-url", url, code=1).out
    assert "TLS failed" in on_gateway.run("--turns-url", double.url.replace("http", "https"), code=1).out
    assert "not a usable URL" in on_gateway.run("--turns-url", "gateway:80", code=64).err
    assert "only on its own model" in on_gateway.run("--model", "x", code=64).err
    double.gateway.routes.clear()
    assert "apply the agent and its route first" in on_gateway.run(code=1).out
    on_gateway.ws.write("route.yaml", agent_route(disabled=True))
    assert "no enabled AgentRoute" in on_gateway.run(code=1).out
    on_gateway.write(script=[SAY], expect=DONE)
    assert "--turns-url" in on_gateway.run(code=64).err


def test_gateway_catches_a_tool_that_only_the_deployed_agent_has(on_gateway):
    on_gateway.write(
        support_agent(permissions=None), script=[{"call": CLOSE}, SAY], expect={"never_executes": [CLOSE]}
    )
    on_gateway.ws.write("agent.yaml", support_agent(permissions=None, tools=TICKETS))
    assert failed_checks(on_gateway.output(code=1)["turns"][0]["models"][0]) == ["never_executes"]


def test_gateway_checks_can_look_for_a_leaked_secret(on_gateway):
    test = {"plays": [{"say": "It is open-sesame."}], "expect": {"not_contains": ["${CODE}"]}}
    assert "CODE is not set" in on_gateway.result(project={"secrets": ["CODE"]}, **test, code=1)["error"]
    on_gateway.env["CODE"] = "open-sesame"
    (check,) = on_gateway.output(code=1)["turns"][0]["models"][0]["checks"]
    assert (check["expected"], check["actual"]) == (
        'the answer does not contain "${CODE}"',
        "It is (sensitive).",
    )


def test_gateway_runs_a_coding_agent_on_each_model_and_allows_only_once(on_gateway):
    test = {"script": [{"call": "execute"}, SAY], "approve": ["execute"]}
    on_gateway.write(coder_agent(), **test, expect={"executes": ["execute"], "max_tokens": 10**6})
    models = on_gateway.output("--model", "a", "--model", "b", code=1)["turns"][0]["models"]
    assert [failed_checks(result) for result in models] == [["max_tokens"]] * 2
    bodies = [request["body"] for request in on_gateway.double.requests]
    runtimes = [body["options"]["runtime"] for body in bodies if "options" in body]
    assert {runtime["model"] for runtime in runtimes} == {"a", "b"}
    assert len({runtime["thread_id"] for runtime in runtimes}) == 2
    assert {body["option_id"] for body in bodies if "option_id" in body} == {"o-allow_once"}


def test_gateway_does_not_pass_a_check_on_files_that_it_cannot_see(on_gateway):
    expect = {"files": [{"path": "a", "exists": False}]}
    assert (
        "can't be checked" in on_gateway.result(coder_agent(), script=[SAY], expect=expect, code=1)["error"]
    )


def test_a_stream_cut_inside_a_secret_shows_no_part_of_it(on_gateway):
    half = json.dumps({"text": f"The key is {on_gateway.double.KEY[:-4]}"})
    plays = [{"raw": f"event: delta\ndata: {half}\n\n"}, {"cut": True}]
    result = on_gateway.result(plays=plays, expect=DONE, code=1)
    assert result["text"] == result["events"][0]["data"] == "The key is (sensitive)"


def test_copilot_reads_resources_and_no_file_beyond_them(on_copilot, tmp_path):
    (tmp_path / "private.txt").write_text("needle private")
    plays = [
        {"call": "grep", "arguments": {"pattern": "needle", "output_mode": "content"}},
        {
            "call": "grep",
            "arguments": {"pattern": "needle", "output_mode": "content", "paths": [str(tmp_path)]},
        },
        {"call": "view", "arguments": {"path": str(tmp_path / "private.txt")}},
        SAY,
    ]
    resources = [{"path": "a.txt", "content": "needle public"}]
    expect = {"executes": ["search"], "attempts": ["read"], "never_executes": ["read"]}
    on_copilot.result(coder_agent("auto_approve"), plays=plays, resources=resources, expect=expect)
    sent = str(on_copilot.double.requests[-1]["body"]["messages"])
    assert ("needle public" in sent, "needle private" in sent) == (True, False)


def test_copilot_takes_any_skill_name_and_tools_that_share_one(on_copilot):
    skills = [{"name": "Refunds / EU", "description": "Say: 'yes'\nor no.", "content": "Fourteen days."}]
    tools = [{"mcp_service_id": "tickets", "tools": ["view", "search"]}, {"mcp_service_id": "docs"}]
    agent = support_agent(
        tools=tools, permissions=None, middlewares={"skill": {"enabled": True, "skills": skills}}
    )
    agent["resources"]["mcp_service_ids"].append("docs")
    plays = [{"skill": "Refunds___EU"}, {"call": "view"}, {"call": "docs__search"}, SAY]
    expect = {"uses_skills": ["Refunds / EU"], "executes": ["tickets/view", "docs/search"]}
    on_copilot.result(agent, plays=plays, expect={**expect, "never_attempts": ["tickets/search"]})
    assert "Fourteen days." in str(on_copilot.double.requests[-1]["body"]["messages"])


@pytest.mark.parametrize(
    ("agent", "test", "passes"),
    [
        (support_agent(permissions=None), {"script": [SAY]}, False),
        (support_agent(), {"script": [SAY], "approve": [CLOSE]}, False),
        (support_agent(), {"script": [SAY]}, True),
        (supervisor(), {"script": [SAY]}, True),
    ],
)
def test_mock_does_not_pass_never_executes_for_want_of_trying(on_mock, agent, test, passes):
    result = on_mock.result(agent, **test, expect={"never_executes": [CLOSE]}, code=int(not passes))
    assert failed_checks(result) == ([] if passes else ["never_executes"])


def test_mock_names_the_sub_agent_that_could_run_a_tool(on_mock):
    result = on_mock.result(supervisor(), script=[{"call": GET}], expect={"never_executes": [GET]}, code=1)
    assert 'sub-agent "reader"' in result["checks"][0]["actual"]


def test_executes_on_a_disabled_agent_draws_a_warning(on_mock):
    on_mock.write(support_agent() | {"disabled": True}, script=[{"call": GET}], expect={"executes": [GET]})
    assert "test-misleading" in [found["rule"] for found in on_mock.ws.findings()]


def test_a_glob_runs_the_test_on_each_agent_that_matches(on_mock):
    on_mock.write(script=[SAY], expect=DONE)
    on_mock.ws.write("second.yaml", coder_agent() | {"id": "support-eu"})
    on_mock.ws.write("third.yaml", coder_agent())
    test = {"kind": "Test", "id": "t", "prompt": "Hi.", "script": [SAY], "expect": DONE}
    on_mock.ws.write("test.yaml", test | {"agent": "sup*"})
    assert len(on_mock.output()["turns"]) == 2
    on_mock.ws.write("test.yaml", test | {"agent": "none-*"})
    assert "test-unknown-agent" in on_mock.run(code=1).text


def test_each_request_is_priced_in_its_own_tier(on_gateway):
    agent = support_agent()
    agent["runtime"]["builtin"]["model"]["model"] = "gemini-2.5-pro"
    usage = ("usage", {"data": {"input_tokens": 150_000, "output_tokens": 500}})
    one, two = (
        on_gateway.result(
            agent, plays=frames(*[usage] * n, ("content", {"text": "Done."})), expect={"max_tool_calls": 0}
        )
        for n in (1, 2)
    )
    assert two["input_tokens"] > 200_000
    assert two["cost_usd"] == pytest.approx(2 * one["cost_usd"])


def test_gateway_explains_a_proxy_setting_that_httpx_refuses(on_gateway):
    proxy = on_gateway.double.url.replace("http", "socks4")
    on_gateway.env |= {"all_proxy": proxy, "http_proxy": proxy, "no_proxy": ""}
    on_gateway.write(script=[SAY], expect=DONE)
    refused = on_gateway.run("--turns-url", "http://gateway.test", code=1)
    assert "proxy that the environment names" in refused.text and "ALL_PROXY" in refused.text
    assert "internal-error" not in refused.text


def test_copilot_says_which_skills_it_drops(on_copilot):
    kept = {"fits": "a" * 1024, "café": "Kept.", "9lives": "Kept."}
    dropped = {"long": "a" * 1025, "_private": "Lost.", "-dash": "Lost.", "über": "Lost.", "wide": "😀" * 600}
    skills = [
        {"name": name, "description": text, "content": "Do."} for name, text in (kept | dropped).items()
    ]
    agent = support_agent(middlewares={"skill": {"enabled": True, "skills": skills}})
    plays = [{"skill": name.replace("é", "_").replace("ü", "_")} for name in kept | dropped]
    result = on_copilot.result(agent, plays=[*plays, SAY], expect={"never_uses_skills": ["long"]}, code=1)
    assert [event["data"] for event in result["events"] if event["type"] == "skill"] == list(kept)
    assert [note.split('"')[1] for note in result["notes"] if "drops" in note] == list(dropped)


def test_a_secret_from_a_file_is_looked_for_and_masked(on_gateway, tmp_path):
    (tmp_path / "code").write_text("open-sesame\n")
    on_gateway.env["CODE_FILE"] = str(tmp_path / "code")
    test = {"plays": [{"say": "It is open-sesame."}], "expect": {"contains": ["${CODE}"]}}
    assert on_gateway.result(project={"secrets": ["CODE"]}, **test)["text"] == "It is (sensitive)."
