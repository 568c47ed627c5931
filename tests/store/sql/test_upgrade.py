"""From format 1 to the present one. The release made tests/data/format-1-pending: never regenerate it."""

import shutil

import pytest

from agentcfg import Manager, StoreError
from tests.support.builders import builtin_agent
from tests.support.site import Site
from tests.support.workspace import REPO

DATA = REPO / "tests/data/format-1-pending"


@pytest.fixture(params=["sqlite", "postgres"])
def old(request, ws):
    """A store in format 1, with one agent and a pending approval for its change."""
    store = str(ws.root / "store.db")
    if request.param == "postgres":
        store = request.getfixturevalue("postgres_url")
        request.getfixturevalue("postgres").sql((DATA / "postgres.sql").read_text(), store)
    site = Site(ws, store)
    shutil.copytree(DATA, ws.root, dirs_exist_ok=True)
    site.configure(sources=["support.yaml"])
    return site


def stored_format(site):
    with site.target() as target:
        return target.ledger.database.query("SELECT schema_version FROM agentcfg_meta")[0][0]


def test_it_is_read_whole_without_a_write(old):
    before = (old.ws.root / "store.db").read_bytes()
    if old.store.startswith("postgres"):
        old.configure(
            sources=["support.yaml"], store=f"{old.store}?options=-cdefault_transaction_read_only%3Don"
        )
    assert old.stored()["support"]["name"] == "Support"
    assert old.changes() == {"support": "update"}
    assert [entry["actor"] for entry in old.history()] == ["ann"]
    assert "pending" in old.ws.run("approvals", "list", code=0).out
    old.ws.run("import", "out", code=0)
    assert stored_format(old) == 1
    assert (old.ws.root / "store.db").read_bytes() == before


def test_an_apply_upgrades_it_only_if_it_writes(old):
    source = old.ws.root / "support.yaml"
    source.write_text(source.read_text().replace("Support desk", "Support"))
    assert "No changes" in old.apply().out
    assert stored_format(old) == 1
    source.write_text(source.read_text() + "---\nkind: VirtualKey\nid: k\n")
    old.apply()
    assert stored_format(old) == 3
    assert len(old.history()) == 2


def test_a_first_write_that_fails_upgrades_nothing(old):
    with old.target() as target, pytest.raises(StoreError):
        target.ledger.database.execute("INSERT INTO agentcfg_gates VALUES (NULL, NULL)")
    assert stored_format(old) == 1
    assert old.changes() == {"support": "update"}


def test_the_manager_upgrades_it_by_writing(old):
    with Manager(old.store) as manager:
        assert [agent.id for agent in manager.refresh()] == ["support"]
        assert stored_format(old) == 1
        manager.create(builtin_agent("other"))
    assert stored_format(old) == 3


def test_its_pending_request_can_be_answered(old):
    [row] = old.ws.run("approvals", "list", code=0).out.splitlines()[1:]
    old.ws.run("approvals", "approve", row.split()[0], "--as", "bob", code=0)
    assert "approved" in old.ws.run("approvals", "list", "--all", code=0).out
    assert stored_format(old) == 3
