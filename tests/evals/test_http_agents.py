"""Turns on an http agent, which only a gateway from v0.6 runs."""

import pytest

from tests.support.bench import SAY
from tests.support.builders import agent_route, card_agent

LATER = {"gateway": {"version": "0.6"}}
DONE = {"contains": ["Done"]}
TWO_TURNS = [
    {"prompt": "Review this.", "script": [{"say": "Which file?"}], "expect": {"contains": ["which"]}},
    {
        "prompt": "This.",
        "script": [{"say": "Reading."}, SAY],
        "expect": {"contains": ["Reading", "Done"]},
    },
]


def test_a_question_is_answered_by_the_next_turn(on_gateway):
    on_gateway.write(card_agent(), project=LATER, turns=TWO_TURNS)
    assert "waits for more input" in on_gateway.run(code=0).out


def test_a_forgotten_session_is_an_error(on_gateway):
    on_gateway.write(card_agent(), project=LATER, turns=TWO_TURNS)
    on_gateway.double.forgets = True
    assert "binding_expired" in on_gateway.run(code=1).out


def test_a_remote_failure_is_an_error(on_gateway):
    on_gateway.write(card_agent(), project=LATER, script=[{"fail": "task rejected"}], expect=DONE)
    assert "task rejected" in on_gateway.run(code=1).out


@pytest.mark.parametrize("check", [{"never_executes": ["bank/pay"]}, {"max_tool_calls": 0}])
def test_a_check_on_tools_that_are_not_shown_does_not_pass(on_gateway, check):
    on_gateway.write(card_agent(), project=LATER, script=[SAY], expect=check)
    assert "shows no tool calls" in on_gateway.run(code=1).out


def test_an_a2a_route_serves_no_turns(on_gateway):
    on_gateway.write(card_agent(), project=LATER, script=[SAY], expect=DONE)
    a2a = agent_route("remote", id="a2a", protocol="a2a", match_policy={"host": "gw", "path_prefix": "/a2a"})
    on_gateway.ws.write("a2a.yaml", a2a)
    on_gateway.run(code=0)
    (on_gateway.ws.root / "route.yaml").unlink()
    assert "only `a2a` routes" in on_gateway.run(code=1).out


def test_another_engine_points_to_the_gateway(on_mock):
    on_mock.write(card_agent(), project=LATER, script=[SAY], expect=DONE)
    assert "--engine gateway" in on_mock.run(code=1).out


def test_another_model_is_refused_before_any_turn(on_gateway):
    on_gateway.write(card_agent(), project=LATER, script=[SAY], expect=DONE)
    assert 'http agent "remote" only on its own model' in on_gateway.run("--model", "x", code=64).err
