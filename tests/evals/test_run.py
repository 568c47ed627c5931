"""`agentcfg run`, with a scripted model on loopback and real MCP servers."""

import asyncio
import io
import json
import os
import pty
import signal
import socket
import sys
import time
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from agentcfg.cli.main import main
from agentcfg.render.conversation import AnswerStream
from agentcfg.schema.check import schema_findings
from agentcfg.secrets.redaction import Redactor
from tests.support.bench import CLOSE, GET, SAY, support_agent
from tests.support.builders import agent_route, builtin_agent
from tests.support.mcp_servers import filesystem, scripted, tool
from tests.support.model_double import ModelDouble

KEY, TOKEN = "planted-key-0123", "planted two words"
BY_ID = {"type": "object", "properties": {"id": {"type": "integer"}}}
READS = {"annotations": {"readOnlyHint": True}}
TOOLS = [
    tool("get_ticket", "Reads a ticket.", inputSchema=BY_ID, **READS),
    tool("close_ticket", "Closes a ticket.", inputSchema=BY_ID),
    tool("purge"),
]
ROUTE = {"kind": "LLMRoute", "id": "llm-support", "protocol": "openai"}
DIRECT = {"provider_target": {"provider_id": "main"}}


class Desk:
    """A project with the agent `support`, its provider, and a service `tickets` that echoes each call."""

    def __init__(self, ws, model):
        self.ws, self.model = ws, model
        self.env = {"KEY": KEY, "TOKEN": TOKEN}
        self.calls = ws.root.parent / "calls"
        ws.write("agentcfg.yaml", {"name": "desk", "secrets": ["KEY", "TOKEN", "UNSET"]})
        ws.write(
            "other.yaml", {"kind": "Provider", "id": "b", "provider_type": "openai", "api_key": "${UNSET}"}
        )
        ws.write("agent.yaml", support_agent())
        self.provider()
        self.route(DIRECT)
        self.serve()

    def provider(self, **changes):
        fields = {"provider_type": "openai", "api_key": "${KEY}", "base_url": f"{self.model.url}/v1"}
        fields |= {"default_model": "gpt-4o", "network": {"max_retries": 1}}
        self.ws.write("provider.yaml", {"kind": "Provider", "id": "main", **fields, **changes})

    def route(self, policy, **changes):
        self.ws.write("route.yaml", {**ROUTE, "target_policy": policy, **changes})

    def serve(self, settings=None, **script):
        script = {"pages": [TOOLS], "calls": str(self.calls), **script}
        settings = settings or scripted(self.ws.root.parent / "script", **script)
        self.ws.write("service.yaml", {"kind": "MCPService", "id": "tickets", "name": "Tickets", **settings})

    def lock(self):
        self.ws.run("lock", "--yes", code=0)

    def run(self, steps, *words, code=0):
        self.model.plays["Help me."] = steps
        return self.ws.run("run", "support", "Help me.", "--yes", *words, env=self.env, code=code)

    def output(self, steps, *words, code=0):
        output = self.run(steps, "--format", "json", *words, code=code).json
        assert not list(schema_findings("run-output", output))
        return output

    def outcomes(self, steps, *words):
        return [
            (call["asked"], call["outcome"]) for call in self.output(steps, *words)["turns"][0]["tool_calls"]
        ]

    @property
    def ran(self):
        """The tools that the server was really asked to run."""
        return self.calls.read_text().split() if self.calls.exists() else []

    @property
    def sent(self):
        return self.model.requests[-1]["body"]


@pytest.fixture
def desk(ws, scratch):
    with ModelDouble() as model:
        yield Desk(ws, model)
    assert not list(scratch.iterdir())


@pytest.fixture
def keyboard(monkeypatch):
    """Makes stdin a terminal, on which the next of the given answers is typed at each prompt."""
    keys, terminal = pty.openpty()
    with os.fdopen(keys, "wb", buffering=0) as typed, os.fdopen(terminal) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        for name, value in {"KEY": KEY, "TOKEN": TOKEN}.items():
            monkeypatch.setenv(name, value)

        def answer(*answers):
            waiting, write = list(answers), sys.stderr.write

            def watch(text):
                if text.endswith(("[y/N] ", "\n> ")):
                    typed.write(waiting.pop(0).encode())
                return write(text)

            monkeypatch.setattr(sys.stderr, "write", watch)

        yield answer


@pytest.fixture(params=["local", "copilot"])
def engine(request, desk):
    if request.param == "copilot":
        program = request.getfixturevalue("copilot_program")
        desk.env |= {"COPILOT_CLI_PATH": program, "AGENTCFG_MODEL_URL": f"{desk.model.url}/v1"}
    return request.param


def test_an_agent_answers_from_a_real_servers_tool(desk, tmp_path, engine):
    (tmp_path / "files").mkdir()
    note, new = tmp_path / "files/note.txt", tmp_path / "files/new.txt"
    note.write_text("The code word is heron.")
    desk.serve(filesystem("2026.8.31", note.parent))
    desk.ws.write("agent.yaml", builtin_agent(services=["tickets"], tools=[{"mcp_service_id": "tickets"}]))
    desk.lock()
    steps = [
        {"say": "Let me look.", "call": "read_text_file", "arguments": {"path": str(note)}},
        {"call": "read_text_file", "arguments": {"path": str(new)}},
        {"call": "write_file", "arguments": {"path": str(new), "content": "x"}},
        {"say": "It is heron, I read."},
    ]
    result = desk.run(steps, "--engine", engine, "--model", "gpt-4o")
    assert result.out == "Let me look.\nIt is heron, I read.\n"
    assert f'-> tickets/read_text_file {{"path": "{note}"}}\n' in result.err
    assert "<- tickets/read_text_file executed: The code word is heron.\n" in result.err
    assert "<- tickets/read_text_file failed: " in result.err
    assert "<- tickets/write_file denied\n" in result.err and not new.exists()
    assert result.err.endswith(f"gpt-4o on {engine}: 400 tokens in, 40 out, about $0.0014.\n")
    assert "The code word is heron." in str(desk.sent["messages"])
    offered = {each["function"]["name"]: each["function"] for each in desk.sent["tools"]}
    assert offered["write_file"]["parameters"]["required"] == ["path", "content"]


@pytest.mark.parametrize(
    ("kind", "address", "path"),
    [("ollama", "", "/v1/chat/completions"), ("DeepSeek", "/api/", "/api/chat/completions")],
)
def test_the_provider_gets_the_definition_and_only_its_own_credentials(desk, kind, address, path):
    agent = support_agent(generation={"temperature": 0.2, "max_tokens": 50}, system_prompt="Use ${TOKEN}.")
    docs = {"enabled": True, "docs": [{"path": "a.md", "content": "House rules."}]}
    agent["runtime"]["builtin"]["middlewares"] |= {"agentsmd": docs, "plantask": {"enabled": True}}
    desk.ws.write("agent.yaml", agent)
    desk.provider(
        provider_type=kind, base_url=desk.model.url + address, network={"extra_headers": {"X-A": "b"}}
    )
    desk.env |= dict.fromkeys(("OPENAI_API_KEY", "OPENAI_ORG_ID", "AGENTCFG_MODEL_API_KEY"), "foreign")
    desk.env["OPENAI_CUSTOM_HEADERS"] = "X-B: foreign"
    output = desk.output([{"skill": "refund"}, {**SAY, "whole": True}])
    request = desk.model.requests[-1]
    assert (request["path"], request["headers"]["Authorization"]) == (path, f"Bearer {KEY}")
    assert request["headers"]["X-A"] == "b" and "foreign" not in str(request["headers"])
    assert [desk.sent[key] for key in ("model", "temperature", "max_tokens")] == ["gpt-4o", 0.2, 50]
    contents = [message["content"] for message in desk.sent["messages"]]
    assert contents == ["Use ${TOKEN}.\n\nHouse rules.", "Help me.", "", "Refund within 30 days."]
    assert [each["function"]["name"] for each in desk.sent["tools"]] == [
        "get_ticket",
        "close_ticket",
        "skill",
    ]
    assert output["notes"] == ["these middlewares were not run: plantask"]


def test_anthropic(desk):
    desk.provider(provider_type="anthropic")
    desk.ws.write("agent.yaml", support_agent(generation={"max_tokens": 50}))
    desk.env |= {"ANTHROPIC_AUTH_TOKEN": "foreign", "ANTHROPIC_CUSTOM_HEADERS": "X-B: foreign"}
    calls = [{"call": GET, "arguments": {"id": 7}}, {"call": CLOSE}]
    output = desk.output([{"say": "Looking.", "calls": calls}, SAY], "--approve", GET)
    request = desk.model.requests[-1]
    assert (request["path"], request["headers"]["Authorization"]) == ("/v1/messages", f"Bearer {KEY}")
    assert "foreign" not in str(request["headers"])
    assert (desk.sent["system"], desk.sent["max_tokens"]) == ("You help customers.", 50)
    assert desk.sent["tools"][0] == {
        "name": "get_ticket",
        "description": "Reads a ticket.",
        "input_schema": BY_ID,
    }
    said, results = (message["content"] for message in desk.sent["messages"][1:])
    assert [(part["tool_use_id"], part["is_error"]) for part in results] == [
        (said[1]["id"], False),
        (said[2]["id"], True),
    ]
    assert (output["turns"][0]["text"], output["input_tokens"], output["output_tokens"]) == (
        "Looking.\nDone.",
        200,
        20,
    )


def test_tools_whose_names_a_provider_would_refuse_stay_apart(desk):
    names = ["a.b", "a.b.2", "a:b"]
    desk.serve(pages=[[tool(name) for name in names]])
    desk.ws.write("agent.yaml", builtin_agent(services=["tickets"], tools=[{"mcp_service_id": "tickets"}]))
    desk.lock()
    desk.run([SAY])
    assert [each["function"]["name"] for each in desk.sent["tools"]] == ["a_b", "a_b_2", "a_b_3"]


def test_a_logical_route_gives_its_best_enabled_candidate(desk):
    names = {"low": 1, "high": 2, "off": 3}
    candidates = [{"provider_id": "main", "upstream_model": name, "priority": n} for name, n in names.items()]
    targets = [{"name": "smart", "candidates": candidates}, {"name": "fast", "candidates": candidates[:1]}]
    desk.route({"default_model": "smart", "model_targets": targets})
    desk.ws.write("agent.yaml", builtin_agent())
    for name in names:
        model = {"provider_id": "main", "upstream_model": name, "enabled": name != "off"}
        desk.ws.write(
            f"{name}.yaml", {"kind": "ManagedModel", **model, "capability_overrides": {"tools": True}}
        )
    for words, model in (((), "high"), (("--model", "fast"), "low"), (("--model", "other"), "other")):
        assert desk.output([SAY], *words)["model"] == desk.sent["model"] == model


def test_another_address_gets_no_key_of_the_sources(desk):
    desk.provider(provider_type="gemini", api_key="${UNSET}")
    desk.env["UNSET"] = KEY
    assert "--model-url" in desk.run([SAY], code=1).err and not desk.model.requests
    desk.run([SAY], "--model-url", desk.model.url)
    assert KEY not in str(desk.model.requests[0]["headers"])


def test_a_node_runs_alone(desk):
    tools = [{"mcp_service_id": "tickets", "tools": ["get_ticket"]}]
    reader = {"name": "reader", "system_prompt": "Read.", "tools": tools}
    steps = [reader, {"name": "writer", "system_prompt": "Write."}]
    topology = {"kind": "sequential", "sub_agents": steps}
    desk.ws.write("agent.yaml", builtin_agent(services=["tickets"], topology=topology))
    assert "the sequential topology was not run" in desk.run([SAY]).err
    assert "Read." in desk.sent["messages"][0]["content"] and len(desk.sent["tools"]) == 1
    result = desk.run([{"call": GET}, SAY], "--node", "writer", "--approve", "*")
    assert desk.sent["messages"][0]["content"] == "Write." and not desk.ran
    assert "unavailable" in result.err and "Programs to start" not in result.err
    assert '"reader" or "writer"' in desk.run([SAY], "--node", "x", code=64).err


NAMES = ("get_ticket", "close_ticket", "purge")
SOME = st.sets(st.sampled_from(NAMES))


@pytest.mark.unmeasured
@settings(max_examples=25)
@given(
    has=SOME,
    exempt=st.none() | SOME,
    read_only=SOME,
    locked=st.booleans(),
    approve=st.lists(
        st.sampled_from(["*", "tickets/*_ticket", "tickets/purge", "purge", "other/*"]), max_size=1
    ),
    tried=st.permutations([*NAMES, "tickets__purge", "skill", ""]),
)
def test_no_tool_runs_that_the_agent_lacks_or_that_nobody_approved(
    desk, has, exempt, read_only, locked, approve, tried
):
    """An empty `has` takes the service whole, and without `exempt` the agent never asks."""
    desk.calls.unlink(missing_ok=True)
    (desk.ws.root / "agentcfg.lock").unlink(missing_ok=True)
    desk.serve(pages=[[tool(name, **READS if name in read_only else {}) for name in NAMES]])
    selection = {"mcp_service_id": "tickets"} | ({"tools": sorted(has)} if has else {})
    has = has or set(NAMES)
    names = [f"tickets/{name}" for name in sorted(has & (exempt or set()))]
    permissions = None if exempt is None else {"mode": "interactive", "auto_approve_tools": names}
    desk.ws.write("agent.yaml", support_agent(tools=[selection], permissions=permissions))
    if locked:
        desk.lock()
    calls = [{"call": name} for name in tried]
    desk.run([{"calls": calls[:4]}, {"calls": calls[4:]}, SAY], *(f"--approve={glob}" for glob in approve))
    free = (set(NAMES) if exempt is None else exempt) & read_only if locked else set()
    approved = {name for name in NAMES for glob in approve if fnmatchcase(f"tickets/{name}", glob)}
    assert desk.ran == [name for name in tried if name in has & (free | approved)]


def test_a_skill_that_the_agent_lacks_is_unavailable(desk):
    desk.run([{"skill": "absent"}, SAY])
    assert 'the agent has no skill "absent"' in desk.sent["messages"][-1]["content"]


def test_a_tool_that_no_longer_says_that_it_only_reads_is_asked_about(desk):
    desk.lock()
    assert desk.outcomes([{"call": GET}, SAY]) == [(False, "executed")]
    desk.serve(pages=[[tool("get_ticket"), *TOOLS[1:]]])
    output = desk.output([{"call": GET}, SAY])
    assert output["turns"][0]["tool_calls"][0]["outcome"] == "denied"
    assert '"tickets" differs from the lock file in "get_ticket"' in output["notes"]


def test_a_conversation_at_the_terminal(desk, keyboard, capsys, monkeypatch, engine):
    for name, value in desk.env.items():
        monkeypatch.setenv(name, value)
    same = {"id": "same"} if engine == "local" else {}  # the Copilot CLI makes one call of the two
    calls = [{"call": CLOSE, "arguments": {"id": number}, **same} for number in (7, 8)]
    desk.model.plays = {"Close both.": [{"calls": calls}, SAY], "Thanks.": [{"say": "Bye."}]}
    keyboard("y\n", "Close both.\n", "\n", "yes\n", "\n", "Thanks.\n", "\x04")
    assert main(["run", "support", "--engine", engine]) == 0
    out, err = capsys.readouterr()
    assert out == "Done.\nBye.\n" and "Close both." in str(desk.sent["messages"])
    assert "Start 1 program? [y/N]" in err and desk.ran == ["close_ticket"]
    refused, allowed = (part.partition("?")[0] for part in err.split(f"Allow {CLOSE} ")[1:])
    assert {refused, allowed} == {'{"id": 7}', '{"id": 8}'}
    assert allowed in err.partition("executed: ")[2]


def test_what_is_typed_before_a_question_does_not_answer_it(desk, keyboard, capsys):
    desk.model.plays = {"Close it.": [{"call": CLOSE}, SAY]}
    keyboard("Close it.\nyes\n", "n\n", "\x04")
    assert main(["run", "support", "--yes"]) == 0
    assert f"{CLOSE} denied" in capsys.readouterr().err and not desk.ran


def test_a_call_that_approve_misses_is_denied_with_the_option_to_write(desk):
    said = desk.run([{"call": CLOSE}, SAY], "--approve", "close_ticket").err
    assert f"needs --approve {CLOSE}" in said and not desk.ran


def test_the_time_that_a_person_takes_is_not_the_turns(desk, monkeypatch):
    desk.ws.write("agent.yaml", support_agent(limits={"turn_timeout_seconds": 60}))
    desk.model.plays["Hi"] = [{"call": CLOSE}, {"wait": "1h"}]

    async def slow_yes():
        """The loop's clock jumps past the timeout now, and again once the model hangs."""
        loop, hanging = asyncio.get_running_loop(), desk.model.hanging
        loop.time = lambda: time.monotonic() + (200 if hanging.is_set() else 100)
        loop.run_in_executor(None, hanging.wait, 60)  # wakes the loop
        await asyncio.sleep(0.01)
        return "y"

    monkeypatch.setattr("agentcfg.cli.run_command._read_line", slow_yes)
    monkeypatch.setattr("agentcfg.cli.run_command.on_a_terminal", lambda: True)
    result = desk.ws.run("run", "support", "Hi", "--yes", env=desk.env, code=1)
    assert desk.ran == ["close_ticket"] and "within its timeout of 1m" in result.err


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ({"fail": f"Bad key {KEY}", "status": 401}, "HTTP 401 (Bad key (sensitive)); check its `api_key`"),
        ({"fail": "Not found", "status": 404}, "(Not found); check the model's name, and the address"),
        ({"fail": "Overloaded", "status": 503}, 'provider "main" answered with HTTP 503 (Overloaded)'),
        ({"say": f"It is {KEY[:-2]}", "then": "cut"}, "broke off"),
        ({"say": ""}, "an empty answer"),
        ({"calls": [{"call": "x"}] * 201}, "more than 200 tool calls"),
        ({"say": "x" * (2**20 + 1), "whole": True}, "more than 1,048,576 characters"),
    ],
)
def test_a_model_that_fails_gives_a_clear_error(desk, step, cause):
    result = desk.run([step], code=1)
    assert cause in result.err.partition("error[engine-failure]: ")[2] and "planted" not in result.text


def test_a_failure_is_not_preceded_by_unknown_figures(desk):
    assert "unknown" not in desk.run([{"fail": "No", "status": 401}], code=1).err


@pytest.mark.parametrize("remark", ["", "Let me look."])
def test_an_empty_answer_after_a_call_fails(desk, remark):
    steps = [{"call": "tickets/get_ticket", "say": remark}, {"say": " "}]
    err = desk.run(steps, "--approve", "*", code=1).err
    assert "an empty answer" in err and "200 tokens in" in err and desk.ran == ["get_ticket"]


def test_a_model_that_is_down(desk):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        desk.env["TOKEN"] = f"http://127.0.0.1:{closed.getsockname()[1]}/v1/"
        desk.provider(base_url="${TOKEN}")
        [turn] = desk.output([SAY], code=1)["turns"]
    assert turn["error"].startswith('provider "main" at ${TOKEN} failed: connection refused')


def test_the_model_is_told_of_calls_that_cant_run(desk):
    raws = ['{"id": ', "[7]", '{"id": NaN}', '{"a": "\\ud800"}', '{"id": "7"}']
    calls = [{"call": "purge"}, *({"call": CLOSE, "raw": raw} for raw in raws)]
    assert desk.outcomes([{"calls": calls}, SAY], "--approve", "*") == [
        (False, "unavailable"),
        *[(False, "invalid")] * 5,
    ]
    told = [message["content"] for message in desk.sent["messages"][3:]]
    assert "no such tool" in told[0] and "not a JSON object" in told[1] and "whole number" in told[5]
    assert not desk.ran


@pytest.mark.parametrize(
    ("change", "words", "code", "cause"),
    [
        (lambda desk: None, ["suport", "Hi", "-y"], 64, 'did you mean "support"'),
        (lambda desk: None, ["support", "-y"], 64, "there is no message"),
        (lambda desk: None, ["support", "Hi"], 1, "pass --yes"),
        (lambda desk: None, ["support", "Hi", "-y", "--save-test", "agent.yaml"], 64, "exists"),
        (lambda desk: None, ["support", "Hi", "-y", "--save-test", "agent.yaml/a/t.yaml"], 64, "no folder"),
        (lambda desk: None, ["support", "Hi", "--engine", "gateway", "--node", "a"], 64, "whole"),
        (lambda desk: desk.env.pop("KEY"), [], 1, 'KEY is not set, and provider "main" needs it'),
        (lambda desk: desk.env.update(KEY="a\nb"), [], 64, "a header can't hold"),
        (lambda desk: desk.route(DIRECT, disabled=True), [], 1, 'LLM route "llm-support" is disabled'),
        (lambda desk: desk.provider(default_model=""), [], 1, "name one with --model"),
        (lambda desk: (desk.ws.root / "provider.yaml").unlink(), [], 1, 'do not define the provider "main"'),
        (lambda desk: (desk.ws.root / "service.yaml").unlink(), [], 1, "not defined in the sources"),
        (lambda desk: desk.serve(pages=[TOOLS[1:]]), [], 1, 'it has no tool "get_ticket"'),
        (lambda desk: desk.serve(fault="exit"), [], 1, "exited early"),
    ],
)
def test_what_is_wrong_is_said_before_the_model_is_called(desk, change, words, code, cause):
    change(desk)
    assert cause in desk.ws.run("run", *words or ["support", "Hi", "-y"], env=desk.env, code=code).err
    assert not desk.model.requests


def test_the_missing_extra_is_named(desk, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    assert "agentcfg[local]" in desk.run([SAY], code=1).err


def test_each_line_of_a_pipe_is_a_turn(desk, monkeypatch, capsys):
    desk.model.plays = {"One": [{"say": "1"}], "Two \ufffd": [{"say": "2"}]}
    monkeypatch.setenv("KEY", KEY)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"One\n\nTwo \xff"), "utf-8"))
    assert main(["run", "support", "--yes"]) == 0
    assert capsys.readouterr().out == "1\n2\n" and len(desk.sent["messages"]) == 4


def test_a_server_that_dies_ends_the_turn(desk, engine):
    desk.serve(fault="exit-on-call")
    [turn] = desk.output([{"call": GET}, SAY], "--approve", GET, "--engine", engine, code=1)["turns"]
    assert "exited early, with code 4" in turn["error"]


@pytest.mark.parametrize("asking", [False, True], ids=["streaming", "asking"])
def test_ctrl_c_leaves_no_server_running(desk, tmp_path, keyboard, asking):
    desk.serve(pids=str(tmp_path / "pids"))
    desk.model.plays["Hi"] = [{"call": CLOSE} if asking else {"say": "So far so good", "then": "hang"}]
    with desk.ws.spawn("run", "support", "Hi", "--yes", stdin=sys.stdin, measured=asking) as process:
        stream, wanted, seen = *((process.stderr, "[y/N]") if asking else (process.stdout, "So far so")), ""
        while wanted not in seen:
            seen += stream.read(1) or pytest.fail(seen)
        process.send_signal(signal.SIGINT)
        err = process.communicate(timeout=60)[1]
    assert process.returncode == 1 and "error[interrupted]" in err and not desk.ran
    assert not asking or "100 tokens in" in err
    for pid in (tmp_path / "pids").read_text().split():
        stat = Path(f"/proc/{pid}/stat")
        assert not stat.exists() or ") Z " in stat.read_text()


def test_what_a_model_or_a_tool_says_stays_text_and_is_masked(desk):
    nasty = f"\x1b[2J\u202e {TOKEN} {KEY}\r\n::error a b::x\n##[group]"
    steps = [{"call": GET, "arguments": {nasty: nasty}}, {"call": nasty}, {"say": nasty}]
    result = desk.run(steps, "--approve", GET)
    assert result.out == "\\x1b[2J\\u202e (sensitive) (sensitive)\n\\x3a:error a b::x\n\\x23#[group]\n"
    assert result.text.replace("\n", "").isprintable() and "planted" not in result.text
    assert "planted" not in json.dumps(desk.output(steps, "--approve", GET))


PEM = f"-----BEGIN PRIVATE KEY-----\n{'A' * 64}\n-----END PRIVATE KEY-----"
PIECES = st.sampled_from(
    [" ", "\n", "\r\n", "\t", "a", "::", TOKEN, "two\nlines", PEM, "http://u:pw@h", "planted"]
)


@given(st.lists(PIECES, max_size=8).map("".join), st.integers(1, 9))
def test_a_streamed_answer_reads_as_the_whole_one_does(text, size):
    hide = Redactor([TOKEN, "two\nlines"])
    stream = AnswerStream(hide)
    pieces = [stream.add(text[start : start + size]) for start in range(0, len(text), size)]
    assert "".join(pieces) + stream.end() == AnswerStream(hide).end(text)


def assert_saved_test_passes(desk):
    before = list(desk.ran)
    assert [found for found in desk.ws.findings() if found["file"] == "saved.test.yaml"] == []
    desk.ws.run("fmt", "--check", "saved.test.yaml", code=0)
    for engine in ("mock", "local"):
        assert "1 passed" in desk.ws.run("test", "--engine", engine, env=desk.env, code=0).out
    assert desk.ran == before


def test_a_saved_conversation_passes_and_then_guards_the_agent(desk, keyboard):
    desk.lock()
    first = [
        {"skill": "refund"},
        {"call": GET, "arguments": {"id": 7, "k": KEY}},
        {"call": CLOSE},
        {"call": "purge"},
    ]
    desk.model.plays = {"Look": [*first, {"say": f"No: {TOKEN}"}], "Close": [{"call": CLOSE}, SAY]}
    keyboard(f"Look, {TOKEN}\n", "n\n", "Close\n", "y\n", "\x04")
    assert main(["run", "support", "--yes", "--save-test", "saved.test.yaml"]) == 0
    assert "planted" not in (desk.ws.root / "saved.test.yaml").read_text()
    assert_saved_test_passes(desk)
    desk.ws.write("agent.yaml", support_agent(permissions=None))
    assert "it ran without asking" in desk.ws.run("test", code=1).out


TEXTS = st.lists(
    st.sampled_from(["${KEY}", "$${", "$", " #", "\n", ": ", "\ufdd0", "\x00", "é", "null"]), max_size=4
).map("".join)


@settings(max_examples=4)
@given(text=TEXTS, key=TEXTS, approve=st.booleans())
@example(text="$KEY {{KEY}} ${env:KEY} %KEY% # c", key="$KEY", approve=True)
@example(text="$KEY", key="a", approve=False)
@example(text="agent.yaml", key="$file", approve=True)
@example(text="\ufdd0${KEY}\x00$${", key="\ufdd0${KEY}", approve=True)
def test_any_conversation_of_a_sub_agent_can_be_saved(desk, text, key, approve):
    (desk.ws.root / "saved.test.yaml").unlink(missing_ok=True)
    reader = {"name": "reader", "description": "Reads.", "tools": [{"mcp_service_id": "tickets"}]}
    topology = {"kind": "supervisor", "sub_agents": [reader]}
    desk.ws.write("agent.yaml", builtin_agent(services=["tickets"], topology=topology))
    desk.lock()
    steps = [{"call": CLOSE, "arguments": {key: text, "none": None}}, {"say": f"{text}."}]
    result = desk.run(steps, "--save-test", "saved.test.yaml", *["--approve", CLOSE] * approve)
    assert "which `agentcfg test` runs" in result.err
    assert "$file" not in (desk.ws.root / "saved.test.yaml").read_text().partition("script:")[2]
    assert_saved_test_passes(desk)


def test_a_failed_turn_is_not_saved(desk):
    assert "no test was saved" in desk.run([{"fail": "No."}], "--save-test", "saved.yaml", code=1).err
    assert not (desk.ws.root / "saved.yaml").exists()


def test_on_a_gateway_only_the_agents_questions_are_asked(on_gateway, keyboard, capsys, monkeypatch):
    on_gateway.write(script=[{"call": GET}, {"call": CLOSE}, SAY], expect={"contains": ["done"]})
    for name, value in on_gateway.env.items():
        monkeypatch.setenv(name, value)
    keyboard("y\n")
    assert main(["run", "support", "Help me.", "--engine", "gateway", "--save-test", "saved.yaml"]) == 0
    out, err = capsys.readouterr()
    assert out == "Done.\n" and err.count("[y/N]") == 1 and f"<- {CLOSE} executed" in err
    assert "300 tokens in, 30 out" in err
    assert "1 passed" in on_gateway.ws.run("test", "--target", "saved", code=0).out
    on_gateway.double.plays["Hi"] = []
    assert "empty answer" in on_gateway.ws.run("run", "support", "Hi", "--engine", "gateway", code=1).err


def test_on_a_gateway_the_key_is_one_that_works(on_gateway):
    gateway, route = on_gateway.double.gateway, "agent:support:agents-support"
    on_gateway.write(
        project={"store": gateway.url, "ledger": "ledger.db"}, script=[SAY], expect={"contains": ["done"]}
    )
    for name, more in (("expired", {"expires_at": "2020-01-01T00:00:00Z"}), ("working", {})):
        key = {"kind": "VirtualKey", "id": name, "allowed_route_ids": [route], **more}
        on_gateway.ws.write(f"{name}.yaml", key)
        gateway.put(key)
    env = {"AGENTCFG_TURNS_URL": on_gateway.double.url}
    on_gateway.ws.run("run", "support", "Help me.", "--engine", "gateway", env=env, code=0)
    [request] = on_gateway.double.requests
    assert request["headers"]["Authorization"] == f"Bearer {gateway.virtual_keys['working']['key']}"


@pytest.mark.parametrize(
    "match",
    [{"path_prefix": "/agents/support/turn"}, {"path_prefix": "/agents/support", "host": "127.0.0.1"}],
)
def test_on_a_gateway_no_turn_goes_to_a_route_that_another_agent_wins(on_gateway, match):
    on_gateway.write(script=[SAY], expect={"contains": ["done"]})
    on_gateway.ws.write("other.yaml", builtin_agent("other"))
    on_gateway.ws.write("longer.yaml", agent_route("other", match_policy=match))
    said = on_gateway.ws.run("run", "support", "Help me.", "--engine", "gateway", env=on_gateway.env, code=1)
    assert "that no other route outranks" in said.err and not on_gateway.double.requests


def test_the_providers_key_can_come_from_a_file_and_is_masked(desk):
    desk.ws.write(".env", "KEY_FILE=mounted\n")
    desk.ws.write("mounted", f"{KEY}\n")
    desk.env = {}
    said = desk.run([{"say": f"It is {KEY}."}], "--env-file", ".env").text
    assert KEY in str(desk.model.requests[-1]["headers"]) and "It is (sensitive)." in said


HOOK = "https://hooks.example/in?token=abc"
MASKED_CHECKS = {
    "enum": ({"properties": {"to": {"enum": [HOOK, "none"]}}}, {"to": HOOK}),
    "const": ({"properties": {"to": {"const": {"url": HOOK}}}}, {"to": {"url": HOOK}}),
    "pattern": (
        {"properties": {"to": {"pattern": r"^postgres://\w+:\w+@db$"}}},
        {"to": "postgres://ann:right@db"},
    ),
    "secret": ({"properties": {"to": {"enum": ["$ZONE"]}}}, {"to": "7654321"}),
    "number": ({"properties": {"to": {"maximum": 7654321}}}, {"to": 1}),
    "key": ({"properties": {HOOK: {}}, "required": [HOOK], "additionalProperties": False}, {HOOK: 1}),
    "choice": (
        {
            "$defs": {"a": {"const": HOOK}},
            "properties": {"to": {"oneOf": [{"$ref": "#/$defs/a"}, {"const": 1}]}},
        },
        {"to": 1},
    ),
    "negation": (
        {"$defs": {"a": {"const": HOOK}}, "properties": {"to": {"not": {"$ref": "#/$defs/a"}}}},
        {"to": 1},
    ),
}


def test_a_masked_word_in_a_schema_refuses_no_right_arguments(desk):
    schemas = {
        name: {"type": "object", **schema, "properties": schema["properties"] | BY_ID["properties"]}
        for name, (schema, _) in MASKED_CHECKS.items()
    }
    schemas["described"] = {**BY_ID, "description": HOOK, "not": {"required": ["to"]}}
    pages = [[tool(name, inputSchema=schema) for name, schema in schemas.items()]]
    script = scripted(desk.ws.root.parent / "script", pages=pages)
    desk.serve({**script, "env": {"ZONE": "${TOKEN}"}})
    desk.ws.write("agent.yaml", support_agent(tools=[{"mcp_service_id": "tickets"}], permissions={}))
    desk.env["TOKEN"] = "7654321"
    desk.ws.run("lock", "--yes", env=desk.env, code=0)
    right = [{"call": f"tickets/{name}", "arguments": given} for name, (_, given) in MASKED_CHECKS.items()]
    wrong = [{**call, "arguments": call["arguments"] | {"id": "7"}} for call in right]
    wrong.append({"call": "tickets/described", "arguments": {"to": 1}})
    expected = ["executed"] * len(right) + ["invalid"] * len(wrong)
    assert [end for _, end in desk.outcomes([{"calls": right + wrong}, SAY], "--approve", "*")] == expected
    test = {"kind": "Test", "id": "t", "agent": "support", "prompt": "Go.", "script": [*right, SAY]}
    desk.ws.write("test.yaml", {**test, "expect": {"executes": [call["call"] for call in right]}})
    desk.ws.run("test", code=0)
