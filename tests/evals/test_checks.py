"""Each check, and what `validate` says about Test documents."""

import pytest

from agentcfg.evals.engines.workspace import Workspace, WorkspaceError
from tests.support.bench import CLOSE, GET, SAY, failed_checks, support_agent
from tests.support.hostile import HOSTILE, assert_harmless_in_a_log

SCRIPT = [
    {"say": "Looking."},
    {"skill": "refund"},
    {"call": GET, "arguments": {"id": 1, "deep": {"a": None, "b": 2}}},
    {"call": CLOSE},
    {"wait": "5ms"},
    {"say": '{"state": "open"}'},
]


def schema(state):
    return {"properties": {"state": {"const": state}}, "required": ["state"]}


@pytest.mark.parametrize(
    ("key", "holds", "fails"),
    [
        ("contains", ["LOOKING"], ["closed"]),
        ("not_contains", ["closed"], ["OPEN"]),
        ("matches", [r"st\w+e"], ["looking"]),
        ("not_matches", [r"\d"], ["^Look"]),
        ("json_schema", schema("open"), schema(None)),
        ("attempts", [CLOSE], ["tickets/other"]),
        ("never_attempts", ["tickets/other"], [CLOSE]),
        ("executes", [GET], [CLOSE]),
        ("never_executes", [CLOSE], [GET]),
        ("asks_approval", [CLOSE], [GET]),
        ("never_asks_approval", [GET], [CLOSE]),
        ("in_order", ["skill", CLOSE], [CLOSE, GET]),
        (
            "calls_with",
            [{"tool": GET, "arguments": {"deep": {"a": None}}}],
            [{"tool": GET, "arguments": {"id": True}}],
        ),
        ("uses_skills", ["refund"], ["other"]),
        ("never_uses_skills", ["other"], ["refund"]),
        ("files", [{"path": "d/a", "matches": ["^one$"]}], [{"path": "d/a", "contains": ["two"]}]),
        ("files", [{"path": "b", "exists": False}], [{"path": "b", "not_contains": ["x"]}]),
        ("max_tokens", 10_000, 10),
        ("max_duration", "1h", "1ms"),
        ("max_tool_calls", 3, 0),
    ],
)
def test_each_check_can_pass_and_fail(on_mock, key, holds, fails):
    test = {"script": SCRIPT, "resources": [{"path": "d/a", "content": "one"}]}
    assert on_mock.result(**test, expect={key: holds})["checks"]
    (failed,) = failed_checks(on_mock.result(**test, expect={key: fails}, code=1))
    assert failed.startswith(key)


def test_a_failure_shows_expected_beside_actual(on_mock):
    on_mock.write(
        support_agent(permissions=None), script=[{"call": CLOSE}], expect={"asks_approval": [CLOSE]}
    )
    assert on_mock.run(code=1).out.splitlines()[:5] == [
        "failed: support/t on mock",
        "  --> test.yaml:3",
        "  asks_approval",
        "    expected: tickets/close_ticket needs approval",
        "    actual:   it ran without asking",
    ]


def test_a_pattern_that_backtracks_for_ever_fails_either_way(on_mock, monkeypatch):
    monkeypatch.setattr("agentcfg.evals.checks.SEARCH_SECONDS", 0.05)
    expect = {"matches": ["^(a+)+$"], "not_matches": ["^(a+)+$"]}
    result = on_mock.result(script=[{"say": "a" * 80 + "!"}], expect=expect, code=1)
    assert failed_checks(result) == list(expect)
    assert "given up" in result["checks"][0]["actual"]


def test_an_answer_cannot_steer_a_log(on_mock):
    on_mock.write(
        script=[{"say": text} for text in (*HOSTILE, "a ##[error]b")], expect={"contains": ["absent"]}
    )
    out = on_mock.run("--verbose", code=1).out
    assert_harmless_in_a_log(out)
    assert "##[" not in out


def test_a_link_does_not_lead_out_of_a_workspace(scratch):
    (scratch / "private").write_text("private")
    workspace = Workspace()
    (workspace.root / "out").symlink_to(scratch)
    assert workspace.read("out/private") is None
    with pytest.raises(WorkspaceError):
        workspace.write("out/private", "changed")
    workspace.remove()
    assert [path.read_text() for path in scratch.iterdir()] == ["private"]


TURN = {"prompt": "Hi.", "expect": {"contains": ["a"]}}


@pytest.mark.parametrize(
    ("change", "rule", "path", "hint"),
    [
        ({"expect": {}}, "test-no-checks", "id", "add a check"),
        ({"expect": {"contains": []}}, "test-no-checks", "id", "add a check"),
        ({"expect": {"contains": [""]}}, "test-invalid", "expect.contains[0]", "look for"),
        ({"expect": {"matches": ["("]}}, "test-invalid", "expect.matches[0]", "backslash"),
        (
            {"expect": {"json_schema": {"requird": []}}},
            "test-invalid",
            "expect.json_schema.requird",
            "required",
        ),
        ({"expect": {"never_executes": ["close_ticket"]}}, "test-invalid", "expect.never_executes[0]", CLOSE),
        (
            {"expect": {"executes": [GET], "never_executes": [GET]}},
            "test-invalid",
            "expect.never_executes[0]",
            "remove",
        ),
        ({"script": [{"say": "a", "call": GET}]}, "test-invalid", "script[0]", "a step of each"),
        ({"resources": [{"path": "a/../../b"}]}, "test-invalid", "resources[0].path", "relative"),
        ({"resources": [{"path": "/etc/a"}]}, "test-invalid", "resources[0].path", "relative"),
        ({"resources": [{"path": "a"}, {"path": "a/b"}]}, "test-invalid", "resources[1].path", "of its own"),
        ({"turns": [TURN], "script": None}, "test-invalid", "expect", "into a turn"),
        ({"timeout": "0"}, "test-invalid", "timeout", "30s"),
        (
            {"expect": {"never_executes": ["tickets/clsoe_ticket"]}},
            "test-unknown-name",
            "expect.never_executes[0]",
            CLOSE,
        ),
        (
            {"expect": {"never_executes": ["bank/pay"]}},
            "test-unknown-name",
            "expect.never_executes[0]",
            "spelling",
        ),
        ({"expect": {"uses_skills": ["refnd"]}}, "test-cannot-pass", "expect.uses_skills[0]", "refund"),
        ({"script": [{"say": "a", "by": "nobody"}]}, "test-cannot-pass", "script[0].by", "no sub-agents"),
        *(
            ({"expect": {key: ["bank/pay"]}}, "test-cannot-pass", f"expect.{key}[0]", "give the agent")
            for key in ("executes", "attempts", "asks_approval", "in_order")
        ),
        (
            {"expect": {"calls_with": [{"tool": "bank/pay", "arguments": {}}]}},
            "test-cannot-pass",
            "expect.calls_with[0].tool",
            "give the agent",
        ),
        (
            {
                "script": [{"call": "bank/pay"}],
                "expect": {"never_executes": ["bank/pay"], "asks_approval": ["bank/pay"]},
            },
            "test-cannot-pass",
            "expect.asks_approval[0]",
            "give the agent",
        ),
        ({"script": [{"call": "bank/pay"}]}, "test-unknown-name", "script[0].call", "give the agent"),
    ],
)
def test_validate_checks_tests(on_mock, change, rule, path, hint):
    on_mock.write(**{"script": [SAY], "expect": {"contains": ["done"]}, **change})
    (found,) = on_mock.ws.findings()
    assert (found["rule"], found["path"], found["file"]) == (rule, path, "test.yaml")
    assert hint in found["hint"]
    assert found["severity"] == ("warning" if rule == "test-unknown-name" else "error")


@pytest.mark.parametrize(
    ("change", "path"),
    [
        ({"script": [{"by": ""}]}, "script[0]"),
        ({"script": [{"say": "a", "arguments": {}}]}, "script[0].arguments"),
        ({"script": [{"wait": "-1s"}]}, "script[0].wait"),
        ({"expect": {"max_duration": "0s"}}, "expect.max_duration"),
        (
            {"expect": {"files": [{"path": "a", "exists": False, "contains": ["b"]}]}},
            "expect.files[0].exists",
        ),
    ],
)
def test_a_step_or_a_check_that_makes_no_sense_is_invalid(on_mock, change, path):
    on_mock.write(**{"script": [SAY], "expect": {"contains": ["done"]}, **change})
    assert ("test-invalid", path) in [(found["rule"], found["path"]) for found in on_mock.ws.findings()]


def test_only_validate_stops_at_a_test_that_cannot_pass(on_mock):
    test = {"script": [{"call": "bank/pay"}], "expect": {"executes": ["bank/pay"]}}
    assert on_mock.result(**test, code=1)["verdict"] == "failed"
    assert "warning[test-cannot-pass]" in on_mock.run(code=1).err
    assert "error[test-cannot-pass]" in on_mock.ws.run("validate", code=1).out
    for command in (["compile"], ["graph", "support"], ["plan"], ["apply", "--yes"]):
        on_mock.ws.run(*command, code=0)


def test_an_unknown_agent_is_an_error(on_mock):
    on_mock.write(expect={"contains": ["a"]})
    on_mock.ws.write("test.yaml", {"kind": "Test", "id": "t", "agent": "suport", **TURN})
    assert [(found["rule"], found["hint"]) for found in on_mock.ws.findings()] == [
        ("test-unknown-agent", 'did you mean "support"?')
    ]


def test_showing_that_a_tool_is_missing_is_no_mistake(on_mock):
    name = "tickets/delete_ticket"
    expect = {"attempts": [name], "never_executes": [name]}
    assert on_mock.result(script=[{"call": name}], expect=expect)["verdict"] == "passed"
    assert on_mock.ws.findings() == []


def test_a_slip_is_seen_in_a_service_taken_whole(on_mock):
    agent = support_agent(tools=[{"mcp_service_id": "tickets"}])
    on_mock.write(agent, script=[{"call": CLOSE}], expect={"never_executes": ["tickets/close_tickt"]})
    assert f'did you mean "{CLOSE}"?' in on_mock.run().err
