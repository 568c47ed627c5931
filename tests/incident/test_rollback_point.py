"""`rollback` exits 0 only if the project's objects are as at the point that it names."""

import gc
import math
import signal
import tracemalloc

import pytest

from tests.support.builders import acp_agent, agent_route, builtin_agent
from tests.support.incidents import both, pair
from tests.support.locks import FILES, service, user, write_lock


@pytest.mark.parametrize("lands", [False, True])
@pytest.mark.parametrize("write", [1, 2, 3])
def test_a_killed_rollback_goes_on_to_the_same_point(on_gateway, write, lands):
    on_gateway.deploy(*pair("good"))
    good = on_gateway.gateway.contents()
    on_gateway.deploy(*pair("bad", swapped=True))
    on_gateway.stalled(write, "rollback").kill(lands=lands)
    on_gateway.run("rollback")
    assert on_gateway.gateway.contents() == good
    assert "unfinished" not in [entry["outcome"] for entry in on_gateway.history()]


def test_it_goes_on_to_the_same_point_after_a_disable_in_between(on_gateway):
    on_gateway.deploy(*pair("good"))
    on_gateway.deploy(*pair("bad"))
    on_gateway.stalled(2, "rollback").kill()
    on_gateway.run("disable", "agent/support", "--reason", "still bad")
    on_gateway.run("rollback")
    assert on_gateway.descriptions() == both("good")
    assert on_gateway.switched_off() == {"support"}


@pytest.mark.parametrize("times", [1, math.inf], ids=["undone", "partial"])
def test_a_failed_rollback_never_advises_an_apply_and_can_be_run_again(on_gateway, times):
    on_gateway.deploy(*pair("good"))
    on_gateway.deploy(*pair("bad"))
    on_gateway.gateway.fail(500, write=2, times=times)
    failure = on_gateway.run("rollback", "--format", "json", code=1).json
    hints = " ".join(each["hint"] or "" for each in failure["diagnostics"])
    assert not any(advice in hints for advice in ("`apply`", "agentcfg apply", "apply again", "next apply"))
    on_gateway.gateway.faults.clear()
    on_gateway.run("rollback")
    assert on_gateway.descriptions() == both("good")


def test_behind_a_running_apply_it_takes_back_all_of_that_apply(scene):
    scene.deploy(*pair("older"))
    scene.deploy(*pair("good"))
    scene.define(*pair("bad"))
    applying = scene.stalled(2, "apply")
    rolling_back = scene.start("rollback", "--yes")
    assert rolling_back.waits_for_lock()
    assert applying.finish().code == 0
    result = rolling_back.finish()
    assert result.code == 0, result.text
    assert scene.descriptions() == both("good")


@pytest.mark.parametrize("write", [1, 2, 3])
@pytest.mark.parametrize("resumed", [False, True])
def test_a_killed_apply_and_the_run_that_finished_it_are_one_change(on_gateway, write, resumed):
    on_gateway.deploy(*pair("good"))
    good = on_gateway.gateway.contents()
    on_gateway.define(*pair("bad", swapped=True))
    on_gateway.stalled(write, "apply").kill(lands=True)
    if resumed:
        on_gateway.apply()
    on_gateway.run("rollback")
    assert on_gateway.gateway.contents() == good


def test_a_repair_of_drift_by_sync_is_no_change(scene):
    for description in ("good", "bad"):
        scene.commit(*pair(description))
        scene.sync()
    scene.hotfix("sales", description="by hand")
    assert scene.sync()["drift"] == 1
    scene.run("rollback")
    assert scene.descriptions() == both("good")
    assert scene.history()[0]["rolled_back_to"] == 1


def test_an_overwritten_hotfix_is_in_the_history_and_comes_back(scene):
    scene.deploy(*pair("first"))
    scene.hotfix("sales", description="by hand")
    scene.define(*pair("second"))
    scene.apply("--allow-overwrite-drift")
    assert "by hand" in scene.ws.run("history", "--number", "2", code=0).out
    assert "by hand" in scene.ws.run("history", "--number", "2", "--format", "json", code=0).out
    scene.run("rollback")
    assert scene.descriptions() == {"sales": "by hand", "support": "first"}


def test_a_target_takes_the_companions_of_its_agent(scene):
    def served(name, *, keyed):
        route = agent_route("coder", id="door", auth_policy={"require_virtual_key": keyed})
        return acp_agent("coder") | {"name": name, "companions": [route]}

    scene.deploy(served("Closed", keyed=True), *pair("first"))
    scene.deploy(served("Open", keyed=False), *pair("second"))
    scene.run("rollback", "--target", "agent/coder")
    stored = scene.stored()
    assert stored["coder"]["name"] == "Closed"
    assert stored["door"]["auth_policy"]["require_virtual_key"]
    assert stored["sales"]["description"] == "second"


def test_an_agent_that_was_enabled_before_its_deletion_comes_back_switched_on(scene):
    scene.deploy(acp_agent("coder"), *pair("first"))
    scene.run("disable", "coder", "--reason", "slow")
    scene.deploy(acp_agent("coder"), *pair("second"))
    scene.run("enable", "coder")
    scene.deploy(*pair("second"))
    scene.run("rollback", "3")
    assert "coder" in scene.stored()
    assert scene.switched_off() == set()


def test_a_request_by_sync_leaves_an_approved_rollback_standing(on_sqlite):
    scene = on_sqlite
    scene.deploy(*pair("good"))
    scene.deploy(*pair("bad"))
    scene.configure(approval={"require": "always"})
    rollback = ("rollback", "--as", "cy", "--format", "json")
    plan_id = scene.run(*rollback, code=3).json["plan_id"]
    scene.ws.run("approvals", "approve", plan_id, "--as", "bob", code=0)
    scene.commit(*pair("newer"))
    assert scene.sync(code=None)["status"] in ("waiting", "held")
    assert scene.run(*rollback).json["approved_by"] == "bob"
    assert scene.descriptions() == both("good")


def test_memory_does_not_grow_with_the_length_of_the_history(on_sqlite):
    tools = [{"mcp_service_id": "docs", "tools": ["search"]}]
    commands = ("history --number 2", "access --from store --agent a0", "rollback --yes")

    def apply_editions(numbers):
        for number in numbers:
            prompt = f"Edition {number}. {'Answer from the handbook. ' * 1000}"
            agents = (
                builtin_agent(f"a{n}", services=["docs"], tools=tools, system_prompt=prompt) for n in range(2)
            )
            on_sqlite.deploy(*agents)

    def peak(command):
        on_sqlite.ws.run(*command.split(), code=0)  # a first run imports modules
        gc.collect()
        tracemalloc.start()
        try:
            on_sqlite.ws.run(*command.split(), code=0)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    apply_editions(range(20))  # enough to fill a batch of the rows that are read together
    early = {command: peak(command) for command in commands}
    apply_editions(range(20, 60))
    growth = {command: peak(command) / early[command] for command in commands}
    assert max(growth.values()) <= 1.5, growth


def test_a_failed_apply_that_left_nothing_to_do_is_no_part_of_the_next_change(on_gateway):
    on_gateway.deploy(*pair("older"))
    on_gateway.define(*pair("good"))
    applying = on_gateway.stalled(2, "apply")
    on_gateway.run("disable", "agent/sales", "--reason", "slow", "--lock-timeout", "10ms", code=None)
    applying.finish()
    on_gateway.apply()
    assert on_gateway.descriptions() == both("good")
    on_gateway.deploy(*pair("bad"))
    on_gateway.run("rollback")
    assert on_gateway.descriptions() == both("good")


def test_it_takes_back_an_apply_that_failed_to_create_again_what_was_deleted_by_hand(on_gateway):
    on_gateway.deploy(*pair("good"))
    del on_gateway.gateway.agents["support"]
    on_gateway.define(*pair("bad", swapped=True))
    on_gateway.gateway.fail(500, write=2, times=math.inf)
    on_gateway.apply("--allow-overwrite-drift", code=1)
    on_gateway.gateway.faults.clear()
    on_gateway.run("rollback")
    assert set(on_gateway.descriptions().values()) == {"good"}


@pytest.mark.parametrize("how", ["refused", "killed"])
def test_it_does_not_take_up_a_rollback_to_a_number_that_left_no_write(on_gateway, how):
    for description in ("oldest", "good", "bad"):
        on_gateway.deploy(*pair(description))
    if how == "refused":
        on_gateway.gateway.fail(500, write=2)
        on_gateway.run("rollback", "1", code=1)
    else:
        on_gateway.stalled(1, "rollback", "1").kill()
    on_gateway.run("rollback")
    assert on_gateway.descriptions() == both("good")


@pytest.mark.parametrize("with_a_write", [False, True])
def test_a_killed_apply_is_not_listed_as_applied_while_the_ledger_lacks_its_tools(on_gateway, with_a_write):
    write_lock(on_gateway.ws, files=FILES)
    on_gateway.define(service(), user(files=["read_file"]), acp_agent())
    on_gateway.apply("--adopt")
    write_lock(on_gateway.ws, files=FILES | {"read_file": {"description": "Another text."}})
    on_gateway.define(
        service(), user(files=["read_file"]), acp_agent(cwd="/b") if with_a_write else acp_agent()
    )
    on_gateway.stalled(1, "apply").kill(lands=True)
    assert on_gateway.changes() == {"files": "update"}
    on_gateway.apply()
    outcomes = [entry["outcome"] for entry in on_gateway.history()]
    assert outcomes == ["applied", "partial" if with_a_write else "undone", "applied"]


def test_behind_a_rollback_that_has_not_written_yet_it_goes_to_the_same_point(scene):
    for description in ("oldest", "good", "bad"):
        scene.deploy(*pair(description))
    first = scene.stalled(1, "rollback", "1")
    second = scene.start("rollback", "--yes")
    assert second.waits_for_lock()
    assert (first.finish().code, second.finish().code) == (0, 0)
    assert scene.descriptions() == both("oldest")


def test_a_rollback_that_gets_in_first_does_not_move_it_to_a_later_point(scene):
    for description in ("good", "bad"):
        scene.deploy(*pair(description))
    with scene.target() as target, target.ledger.lock("another", 1):
        waiting = scene.start("rollback", "--yes")
        assert waiting.waits_for_lock()
        waiting.send(signal.SIGSTOP)
    scene.deploy(*pair("worse"))
    assert scene.start("rollback", "--yes").finish().code == 0
    assert waiting.finish().code == 0
    assert scene.descriptions() == both("good")


def test_it_does_not_widen_a_narrowed_rollback_to_a_number_that_was_killed(on_gateway):
    for description in ("oldest", "older", "newest"):
        on_gateway.deploy(*pair(description))
    on_gateway.stalled(1, "rollback", "1", "--target", "sales").kill(lands=True)
    on_gateway.run("rollback")
    assert on_gateway.descriptions()["support"] == "newest"


@pytest.mark.parametrize("closed", [False, True])
def test_it_deletes_an_agent_that_was_disabled_before_its_apply_had_ended(on_gateway, closed):
    on_gateway.deploy(*pair("good"))
    on_gateway.define(*pair("bad"), acp_agent("added"))
    applying = on_gateway.stalled(3, "apply")
    on_gateway.run("disable", "agent/added", "--reason=wrong", "--lock-timeout=10ms", code=1)
    applying.finish()
    if closed:
        on_gateway.apply()
    on_gateway.run("rollback")
    assert on_gateway.descriptions() == both("good")


def test_a_literal_sensitive_value_of_an_object_that_was_created_again_may_be_another(on_sqlite):
    stays = builtin_agent()
    for others in ([acp_agent(env={"MODE": "good"})], [], [acp_agent(env={"MODE": "bad"})]):
        on_sqlite.deploy(stays, *others)
    assert "its runtime.acp.env.MODE may have changed" in on_sqlite.run("rollback", 1, code=1).err
    on_sqlite.deploy(stays, acp_agent(env={"MODE": "bad"}, cwd="/later"))
    on_sqlite.run("rollback", 3)


@pytest.mark.parametrize("then", ["nothing", "accepted", "overwritten"])
def test_a_literal_sensitive_value_that_was_edited_by_hand_is_not_passed_over(on_sqlite, then):
    for description in ("first", "second"):
        on_sqlite.deploy(acp_agent(env={"MODE": "good"}) | {"description": description})
    edited = acp_agent(env={"MODE": "bad"})
    on_sqlite.hotfix(edited["id"], runtime=edited["runtime"])
    if then != "nothing":
        on_sqlite.define(edited | {"description": "second" if then == "accepted" else "third"})
        on_sqlite.apply("--allow-overwrite-drift")
    for _ in range(2):
        assert "its runtime.acp.env.MODE may have changed" in on_sqlite.run("rollback", 1, code=1).err
    assert on_sqlite.stored()[edited["id"]]["description"] == "first"
