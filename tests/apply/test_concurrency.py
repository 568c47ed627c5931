import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

import agentcfg
from agentcfg.ledger import ledger
from tests.support.builders import builtin_agent


def at_once(site, arguments):
    words = ("apply", "--yes", "--format", "json")
    processes = [site.ws.spawn(*words, *more, measured=more is arguments[0]) for more in arguments]
    outputs = [process.communicate() for process in processes]
    assert [process.returncode for process in processes] == [0] * len(processes), outputs
    return [json.loads(out) for out, _ in outputs]


def test_four_applies_at_once_lose_nothing_and_history_agrees(sql_site):
    """They race to create the store, each adds an agent, and all of them fight over one more."""
    shared = builtin_agent("shared", system_prompt="by ${WHO}")
    sql_site.define(shared, *(builtin_agent(f"own-{number}") for number in range(8)))
    runs = [
        ["--as", n, "--var", f"WHO=run {n}", "--target", "shared", "--target", f"own-{n}"] for n in range(4)
    ]
    results = at_once(sql_site, runs)

    stored, history = sql_site.stored(), sql_site.history()[::-1]
    assert sorted(stored) == [*(f"own-{number}" for number in range(4)), "shared"]
    assert [entry["number"] for entry in history] == [1, 2, 3, 4]
    assert [entry["changes"][1]["action"] for entry in history] == ["create", *["update"] * 3]
    last = None
    for entry in history:
        result = results[int(entry["actor"])]
        assert result["plan_id"] == entry["plan_id"]
        assert result["changes"][1]["fields"][0]["before"] == last
        last = f"by run {entry['actor']}"
    assert stored["shared"]["runtime"]["builtin"]["system_prompt"] == last


def test_one_plan_applied_from_eight_threads_lands_once(any_site):
    any_site.define(builtin_agent())
    plan = agentcfg.plan_project(agentcfg.compile_project())
    with ThreadPoolExecutor(8) as pool:
        attempts = [pool.submit(agentcfg.apply_plan, plan, actor="robot") for _ in range(8)]
    failures = [type(attempt.exception()) for attempt in attempts if attempt.exception()]
    assert failures == [agentcfg.StalePlanError] * 7
    assert len(any_site.history()) == 1


def test_the_lock_names_its_holder(any_site):
    any_site.define(builtin_agent())
    with any_site.target() as target, target.ledger.lock("ann (pid 7)", 0):
        assert any_site.changes() == {"support": "create"}
        result = any_site.apply("--lock-timeout", "0.1", code=1)
    assert "another apply holds the lock: ann (pid 7)" in result.err
    assert any_site.stored() == {}
    any_site.apply("--lock-timeout", "0")


@pytest.mark.parametrize(("flags", "code"), [([], 1), (["--allow-overwrite-drift"], 0)])
def test_an_apply_waits_its_turn_and_then_plans_anew(sql_site, monkeypatch, flags, code):
    def end_the_turn(seconds):
        sql_site.hotfix("support", description="hotfix")
        lock.close()

    sql_site.deploy(builtin_agent())
    sql_site.define(builtin_agent(system_prompt="new"))
    monkeypatch.setattr(ledger, "time", SimpleNamespace(monotonic=time.monotonic, sleep=end_the_turn))
    with sql_site.target() as target, ExitStack() as lock:
        lock.enter_context(target.ledger.lock("ann", 0))
        result = sql_site.apply(*flags, code=code)
    assert result.err.startswith("Waiting for the lock, held by ann\n")
    assert "- description: hotfix" in result.out
    assert ("description" in sql_site.stored()["support"]) == bool(code)
