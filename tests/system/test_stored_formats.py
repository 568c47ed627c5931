"""What a release stored must open in every later one. Never regenerate these files."""

import shutil

import pytest

from tests.support.workspace import REPO

SECRET = {"SHOP_CODE": "first-code"}


@pytest.fixture
def old(ws):
    shutil.copytree(REPO / "tests/data/format-1", ws.root, dirs_exist_ok=True)
    return ws


def test_the_store_and_its_ledger(old):
    stored = old.run("get", "--show-secrets", "--format", "json", code=0).json
    assert stored["agents"][0]["runtime"]["builtin"]["system_prompt"] == "The shop's code is first-code."
    assert [route["id"] for route in stored["agent_routes"]] == ["agent:support:root"]
    assert all(name in old.run("history", code=0).out for name in ("ann", "bob"))
    assert "Fine" in old.run("approvals", "list", "--all", "--format", "json", code=0).out


def test_the_ledger_still_masks_and_gates_without_the_project(old):
    (old.root / "agentcfg.yaml").unlink()
    assert "first-code" not in old.run("get", "--store", "store.db", "--format", "yaml", code=0).text
    plan = old.run(
        "plan", "agents", "--store", "store.db", "--adopt", "--format", "json", env=SECRET, code=0
    ).json
    assert plan["needs_approval"]
    assert [change["drift"] for change in plan["changes"]] == [False]


def test_the_saved_plan(old):
    said = old.run("apply", "--plan", "saved.plan", env=SECRET, code=1).err
    assert "1 to update" in said and "plan again" in said


@pytest.mark.parametrize("name", ["run-report.json", "session-report.json"])
def test_the_reports(old, name):
    assert "Welcome" in old.run("report", "show", name, "--verbose", code=0).out
    old.run("report", "select", name, "mock", code=0)
