"""Applies that are killed, interrupted or refused part-way."""

import math
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from agentcfg.ledger.ledger import Ledger
from agentcfg.ledger.states import last_states
from tests.support.builders import builtin_agent
from tests.support.launcher import Hold

DIES_AFTER = """
import os, signal, sys
from agentcfg.cli.main import main
from agentcfg.ledger.ledger import Ledger

method = getattr(Ledger, sys.argv[1])
setattr(Ledger, sys.argv[1], lambda *arguments: (method(*arguments), os.kill(os.getpid(), signal.SIGKILL)))
main(["apply", "--yes", "--prune"])
"""
SECRET = {"KEY": "planted"}


def kill_after(site, method):
    done = subprocess.run([sys.executable, "-c", DIES_AFTER, method], cwd=site.ws.root, capture_output=True)
    assert done.returncode == -signal.SIGKILL, done.stderr


def big_fleet(site, letter):
    """On SQLite, larger than its cache, so that the file itself is written to before the commit."""
    prompt = letter * (1 if "://" in site.store else 300_000)
    return [builtin_agent(f"big-{number}", system_prompt=prompt) for number in range(5)]


def file_content(site):
    return b"" if "://" in site.store else Path(site.store).read_bytes()


def test_kill_9_just_before_the_commit_leaves_the_store_as_it_was(sql_site):
    sql_site.deploy(builtin_agent("old"), *big_fleet(sql_site, "a"))
    before, content = (sql_site.stored(), sql_site.ledger_text()), file_content(sql_site)
    sql_site.define(builtin_agent("new"), *big_fleet(sql_site, "b"))
    kill_after(sql_site, "save_entry")
    assert "://" in sql_site.store or Path(f"{sql_site.store}-journal").exists()
    assert "://" in sql_site.store or file_content(sql_site) != content
    assert (sql_site.stored(), sql_site.ledger_text()) == before
    sql_site.apply("--prune", "--lock-timeout", "10s")
    assert sql_site.changes("--prune") == {}


def test_kill_9_in_the_very_first_apply_leaves_a_usable_store(sql_site):
    sql_site.define(*big_fleet(sql_site, "a"))
    kill_after(sql_site, "save_entry")
    assert (sql_site.stored(), sql_site.history()) == ({}, [])
    sql_site.apply()
    assert len(sql_site.stored()) == 5


def test_ctrl_c_rolls_back_and_says_so(sql_site, monkeypatch):
    sql_site.deploy(builtin_agent())
    before = sql_site.stored()
    sql_site.define(builtin_agent(system_prompt="new"))
    monkeypatch.setattr(Ledger, "save_entry", lambda *arguments: signal.raise_signal(signal.SIGINT))
    assert sql_site.refusal("apply", "--yes")["message"] == "interrupted; nothing was changed"
    assert sql_site.stored() == before


@pytest.fixture
def changing(gateway_site):
    """A swap, which parks one agent, and two new agents, of which one takes a secret."""
    gateway_site.configure(secrets=["KEY"])
    gateway_site.deploy(builtin_agent("a"), builtin_agent("b"))
    swapped = [builtin_agent("a", route="llm-b"), builtin_agent("b", route="llm-a")]
    gateway_site.define(*swapped, builtin_agent("c", system_prompt="${KEY}"), builtin_agent("d"))
    return gateway_site


def drifted(site, *arguments):
    return [change["id"] for change in site.plan(*arguments, env=SECRET)["changes"] if change["drift"]]


def kill_at_write(launcher, site, number):
    command = launcher.start(site.ws, "apply", "--yes", env=SECRET, hold=Hold(site.gateway, number))
    assert command.stalls() and command.kill(lands=True).code == -signal.SIGKILL


@pytest.mark.parametrize("number", [1, 3])
def test_after_kill_9_on_a_gateway_the_next_apply_converges_without_drift(changing, launcher, number):
    kill_at_write(launcher, changing, number)
    assert changing.history()[0]["outcome"] == "unfinished"
    assert drifted(changing) == []
    changing.apply("--lock-timeout", "0", env=SECRET)
    assert changing.changes(env=SECRET) == {}


def test_kill_9_on_a_gateway_loses_neither_ownership_nor_secrets_nor_later_drift(changing, launcher):
    kill_at_write(launcher, changing, 4)
    changing.hotfix("a", description="hotfix")
    changing.define(builtin_agent("a"), builtin_agent("b"))
    assert changing.changes("--prune") == {"a": "update", "b": "update", "c": "delete"}
    assert drifted(changing, "--prune") == ["a"]
    assert "planted" not in changing.ws.run("plan", "--prune", "--format", "json").text


def test_an_undone_apply_is_in_the_history_and_is_no_drift(changing):
    before = changing.stored()
    changing.gateway.fail(400, write=5)
    changing.apply(env=SECRET, code=1)
    assert (changing.stored(), drifted(changing)) == (before, [])
    assert [entry["outcome"] for entry in changing.history()] == ["undone", "applied"]
    with changing.target() as target:
        assert sorted(key.id for key, _ in last_states(target.ledger)) == ["a", "b"]


def test_an_undone_apply_does_not_hide_earlier_drift(changing):
    changing.hotfix("a", description="hotfix")
    changing.gateway.fail(400, write=5)
    changing.apply(env=SECRET, code=1)
    assert drifted(changing) == ["a"]


def test_an_apply_that_cant_be_undone_is_partial(changing):
    changing.gateway.fail(400, write=5, times=math.inf)
    changing.apply(env=SECRET, code=1)
    assert (changing.history()[0]["outcome"], drifted(changing)) == ("partial", [])
    changing.gateway.faults.clear()
    changing.apply(env=SECRET)
    assert changing.changes(env=SECRET) == {}
