"""An apply that fails part-way ends wholly applied or as it began, and says which."""

import math
import signal
from itertools import product

import pytest

from tests.support.builders import acp_agent, builtin_agent
from tests.support.gateway_double import HTML, GatewayDouble
from tests.support.gateway_project import (
    MIXED_AFTER,
    MIXED_BEFORE,
    MIXED_WRITES,
    assert_settled,
    deploy,
    stage,
    write_project,
)
from tests.support.launcher import Hold

pytestmark = pytest.mark.usefixtures("quick_scrypt")

POSITIONS = range(1, MIXED_WRITES + 1)
POST, PUT, DELETE = 1, 5, 8
"""The position of a write with that method in the mixed plan."""
EACH_WRITE = pytest.mark.parametrize("position", POSITIONS)


@pytest.fixture
def began(ws, gateway):
    """What the gateway holds before the mixed plan, which is staged."""
    deploy(ws, gateway, MIXED_BEFORE)
    stage(ws, gateway, MIXED_AFTER)
    return gateway.contents()


def be_impatient(ws, gateway):
    write_project(ws, gateway.url, MIXED_AFTER, gateway={"timeout": "400ms"})


def messages(result):
    found = {}
    for item in result.json["diagnostics"]:
        found[item["rule"]] = found.get(item["rule"], "") + item["message"]
    return found


def apply_json(ws, code):
    return ws.run("apply", "--yes", "--format", "json", code=code)


def assert_no_drift(ws):
    plan = ws.run("plan", "--format", "json", code=0).json
    assert plan["changes"] and not any(change["drift"] for change in plan["changes"])


def test_the_mixed_plan_has_every_kind_of_write(ws, gateway, began):
    ws.run("apply", "--yes", code=0)
    kinds = {(method, "/routes" in path) for method, path in gateway.writes}
    assert len(gateway.writes) == MIXED_WRITES and len(kinds) == 6
    assert [gateway.writes[position - 1][0] for position in (POST, PUT, DELETE)] == ["POST", "PUT", "DELETE"]
    assert_settled(ws)


@pytest.mark.parametrize(
    ("fault", "position"),
    [*product([500], POSITIONS), *product([400, "cut"], (POST, PUT, DELETE)), ("hang", PUT)],
)
def test_a_write_that_did_not_land_undoes_the_rest(ws, gateway, began, fault, position):
    if fault == "hang":
        be_impatient(ws, gateway)
    gateway.fail(fault, write=position)
    said = messages(apply_json(ws, 1))
    assert gateway.contents() == began
    assert len(gateway.writes) == 2 * position - 1, "the failed write is not sent again"
    assert f"write {position} of {MIXED_WRITES}" in said["apply-failed"]
    assert said.get("writes-undone", "").count("\n") == position - 1
    assert ("write-unknown" in said) == (fault in ("cut", "hang"))
    assert_no_drift(ws)


@pytest.mark.parametrize("fault", [400, 500, "cut", "hang"])
def test_a_write_that_landed_despite_its_answer_counts(ws, gateway, began, fault):
    """Every write meets the fault, but only the first one hangs."""
    if fault == "hang":
        be_impatient(ws, gateway)
    gateway.fail(fault, write=1, lands=True, times=1 if fault == "hang" else math.inf)
    apply_json(ws, 0)
    assert len(gateway.writes) == MIXED_WRITES
    assert_settled(ws)


def test_the_account_names_every_write(ws, gateway, began, snapshot):
    gateway.fail(500, write=5)
    result = ws.run("apply", "--yes", code=1)
    assert result.err.replace(gateway.url, "URL") == snapshot


def test_a_write_that_lands_while_it_is_waited_for_counts(ws, gateway, began):
    gateway.fail(504, write=2, lands="late", body=HTML)
    reads = []
    gateway.fail(
        lambda request: reads.append(request) or (len(reads) == 3 and gateway.release()),
        when=lambda request: len(gateway.writes) == 2 and not request.is_write,
        times=3,
    )
    apply_json(ws, 0)
    assert len(gateway.writes) == MIXED_WRITES
    assert_settled(ws)


@pytest.mark.parametrize("position", range(2, MIXED_WRITES + 1))
@pytest.mark.parametrize("moment", ["first", "last"])
def test_a_write_that_lands_during_the_undo_is_undone_too(ws, gateway, began, position, moment):
    gateway.fail("cut", write=position, lands="late")
    gateway.fail(lambda _: gateway.release(), write=position + 1 if moment == "first" else 2 * position - 1)
    apply_json(ws, 1)
    assert gateway.contents() == began


def test_a_write_that_lands_after_the_end_was_announced_and_the_next_apply_converges(ws, gateway):
    deploy(ws, gateway, [acp_agent("a")])
    stage(ws, gateway, [acp_agent("a"), acp_agent("late")])
    gateway.fail("cut", write=1, lands="late")
    assert 'agent "late"' in messages(apply_json(ws, 1))["write-unknown"]
    gateway.release()
    assert "late" in gateway.agents
    deploy(ws, gateway, [acp_agent("a")])
    assert list(gateway.agents) == ["a"]


def test_an_undo_that_is_refused_once_is_tried_again(ws, gateway, began):
    gateway.fail(500, write=3, times=2)
    apply_json(ws, 1)
    assert gateway.contents() == began


def test_what_cannot_be_undone_is_named_and_the_next_apply_converges(ws, gateway, began):
    stage(ws, gateway, [*MIXED_AFTER[:2], *MIXED_BEFORE[2:]])
    gateway.fail(500, write=2, times=math.inf)
    said = messages(apply_json(ws, 1))
    assert "1 object could not be put back" in said["apply-failed"]
    assert 'agent "a" is left parked' in said["write-left"]
    assert gateway.agents["a"]["disabled"]
    gateway.faults.clear()
    assert_no_drift(ws)
    apply_json(ws, 0)
    assert_settled(ws)


@pytest.mark.parametrize("fault", ["cut", 502])
def test_a_gateway_that_goes_away_is_not_asked_about_every_object(ws, gateway, fault):
    stage(ws, gateway, [acp_agent(f"a{n:02}") for n in range(20)])
    gateway.fail(fault, when=lambda _: len(gateway.writes) >= 19, times=math.inf)
    said = messages(apply_json(ws, 1))
    assert said["write-left"].count("done, and not undone: create") == 18
    assert '"a18"' in said["write-unknown"] and '"a19"' in said["writes-not-done"]
    assert len(gateway.log) < 110


def test_an_edit_just_before_a_write_is_not_overwritten(ws, gateway):
    deploy(ws, gateway, [acp_agent("a"), acp_agent("b")])
    stage(ws, gateway, [acp_agent("a", cwd="/new"), acp_agent("b", cwd="/new")])
    gateway.fail(lambda _: gateway.put_agent(acp_agent("b", cwd="/hotfix")), write=1)
    assert "someone else changed it" in messages(apply_json(ws, 1))["apply-failed"]
    assert [agent["runtime"]["acp"]["cwd"] for agent in gateway.agents.values()] == ["/srv/work", "/hotfix"]


@pytest.mark.parametrize("moment", ["before the read back", "before the undo"])
def test_an_edit_after_our_write_is_not_undone(ws, gateway, moment):
    gateway.fail(200, write=1, lands=True, body={"status": "an answer that needs a read back"})
    stage(ws, gateway, [acp_agent("a"), acp_agent("b")])
    after = 1 if moment == "before the read back" else 2
    gateway.fail(
        lambda _: gateway.put_agent(acp_agent("a", cwd="/hotfix")),
        when=lambda r: len(gateway.writes) == after and not r.is_write,
    )
    gateway.fail(400, write=2)
    said = messages(apply_json(ws, 1))
    assert 'create agent "a": someone else has changed it' in said["write-left"]
    assert "could not be put back" in said["apply-failed"]
    assert gateway.agents["a"]["runtime"]["acp"]["cwd"] == "/hotfix"


def test_a_write_that_is_stored_differently_is_undone(ws, gateway):
    def lose_a_field(request):
        request.body = request.body.replace(b"max_instances", b"renamed")

    deploy(ws, gateway, [acp_agent()])
    began = gateway.contents()
    stage(ws, gateway, [acp_agent(cwd="/new", max_instances=2)])
    gateway.fail(lose_a_field, write=1)
    assert "stored something other than what was sent" in messages(apply_json(ws, 1))["apply-failed"]
    assert gateway.contents() == began


@pytest.mark.parametrize(("body", "words"), [(HTML, "an HTML page"), ({"id": "coder"}, "does not show it")])
def test_a_success_that_stored_nothing_is_a_failure(ws, gateway, body, words):
    stage(ws, gateway, [acp_agent()])
    gateway.fail(200, write=1, body=body)
    assert words in messages(apply_json(ws, 1))["apply-failed"]


@EACH_WRITE
def test_a_write_that_is_acknowledged_and_lost_fails_the_apply(ws, gateway, began, position):
    def forget_it(request):
        agents, routes = dict(gateway.agents), dict(gateway.routes)
        gateway.faults[-1].how, gateway.faults[-1].body = gateway.answer(
            request.method, request.path, request.body
        )
        gateway.agents, gateway.routes = agents, routes

    gateway.fail(forget_it, write=position)
    gateway.fail(200, write=position)
    said = messages(apply_json(ws, 1))["apply-failed"]
    if position == 6:  # the parked agent's last write: it looks as if another runner had parked it again
        assert 'changed agent "a"' in said and "nothing was undone" in said
    else:
        assert gateway.contents() == began


def test_a_proxys_404_does_not_confirm_a_deletion(ws, gateway):
    deploy(ws, gateway, [acp_agent("a"), acp_agent("b")])
    stage(ws, gateway, [acp_agent("a")])
    gateway.fail(404, when=lambda _: bool(gateway.writes), body=HTML, times=math.inf)
    apply_json(ws, 1)
    assert "b" in gateway.agents


def test_a_404_in_other_words_is_settled_by_the_list(ws, gateway):
    def reads_b(request):
        return (request.method, request.path) == ("GET", "/admin/agents/b")

    stage(ws, gateway, [acp_agent("a"), acp_agent("b")])
    gateway.fail("cut", write=2, lands="late")
    gateway.fail(404, when=reads_b, body={"error": "no such thing"})
    gateway.fail(lambda _: gateway.release(), when=lambda request: sum(map(reads_b, gateway.log)) == 2)
    apply_json(ws, 0)
    stage(ws, gateway, [acp_agent("a")])
    gateway.fail(404, when=reads_b, body={"error": "no such thing"}, times=math.inf)
    apply_json(ws, 1)
    assert "b" in gateway.agents


def test_a_half_failed_write_on_a_later_gateway_is_recovered_not_repeated(ws):
    with GatewayDouble("0.7.3") as gateway:
        deploy(ws, gateway, [builtin_agent("a")])
        stage(ws, gateway, [builtin_agent("a", system_prompt="New.")])
        gateway.fail(503, write=1, lands=True)
        gateway.fail(
            lambda _: gateway.pending_mutations.add("a"), when=lambda r: gateway.writes and not r.is_write
        )
        apply_json(ws, 0)
        assert gateway.writes == [("PUT", "/admin/agents/a"), ("POST", "/admin/agents/a/recover")]


def signal_at(ws, gateway, numbers):
    """Run an apply that gets a signal while each of those writes is on the wire."""
    processes = []
    for position, number in numbers.items():
        gateway.fail(lambda _, number=number: processes[0].send_signal(number), write=position)
    processes.append(ws.spawn("apply", "--yes"))
    _, err = processes[0].communicate(timeout=120)
    return processes[0].returncode, err


@pytest.mark.parametrize(
    "numbers", [{2: signal.SIGINT}, {6: signal.SIGTERM}, {4: signal.SIGINT, 5: signal.SIGTERM}]
)
def test_an_interrupt_undoes_the_apply_and_a_second_does_not_stop_that(ws, gateway, began, numbers):
    code, err = signal_at(ws, gateway, numbers)
    assert code == 1 and gateway.contents() == began
    assert "error[interrupted]" in err and "all that was written has been undone" in err
    assert_no_drift(ws)


def test_a_third_interrupt_stops_the_undo_and_says_what_is_left(ws, gateway, began):
    code, err = signal_at(ws, gateway, dict.fromkeys((6, 7, 8), signal.SIGINT))
    assert code == 1 and "the undo was interrupted too" in err and "Traceback" not in err
    ws.run("apply", "--yes", code=0)
    assert_settled(ws)


@EACH_WRITE
def test_after_a_kill_the_next_apply_converges(ws, gateway, began, launcher, position):
    command = launcher.start(ws, "apply", "--yes", hold=Hold(gateway, position))
    assert command.stalls()
    assert command.kill(lands=True).code == -signal.SIGKILL and gateway.contents() != began
    assert not any(change["drift"] for change in ws.run("plan", "--format", "json", code=0).json["changes"])
    ws.run("apply", "--yes", "--lock-timeout", "5s", code=0)
    assert_settled(ws)
    assert sorted(gateway.agents) == ["a", "b", "new"] and not gateway.agents["a"]["disabled"]


def test_an_agent_that_was_created_despite_a_500_is_undone(ws, gateway):
    stage(ws, gateway, [builtin_agent("a"), builtin_agent("b")])
    gateway.fail(500, write=1, lands=True)
    gateway.fail(400, write=2)
    assert "another apply" not in ws.run("apply", "--yes", code=1).text
    assert not gateway.agents
