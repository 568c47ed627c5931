"""A gateway apply that loses its lock or its ledger, and the history that the next apply puts right."""

import pytest

from agentcfg.errors import StoreError
from agentcfg.ledger.ledger import Ledger
from tests.support.builders import acp_agent
from tests.support.site import Site

FLEET = [acp_agent(name) for name in "abcd"]


@pytest.fixture
def site(ws, gateway, sql_store):
    site = Site(ws, gateway.url, gateway=gateway, ledger=sql_store)
    site.define(*FLEET)
    return site


@pytest.fixture
def lose_lock(request, sql_store, tmp_path):
    if "://" in sql_store:
        postgres = request.getfixturevalue("postgres")
        end = "SELECT pg_terminate_backend(pid, 30000) FROM pg_locks WHERE locktype = 'advisory'"
        return lambda request: postgres.sql(end)
    return lambda request: next(tmp_path.glob("store.db*.lock")).unlink()


def outcomes(site):
    return [entry["outcome"] for entry in reversed(site.history())]


def test_nothing_is_written_or_undone_without_the_lock(site, gateway, lose_lock):
    gateway.fail(lose_lock, write=2)
    assert "was lost, so another apply may be at work" in site.apply(code=1).err
    assert [method for method, _ in gateway.writes] == ["POST", "POST"]
    site.apply()
    assert (set(site.stored()), outcomes(site)) == (set("abcd"), ["partial", "applied"])


def test_an_undo_stops_when_the_lock_is_lost(site, gateway, lose_lock):
    gateway.fail(400, write=4)
    gateway.fail(lose_lock, when=lambda request: request.method == "DELETE")
    assert "was lost" in site.apply(code=1).err
    assert set(site.stored()) == {"a", "b"}


def test_the_next_holder_keeps_its_objects_and_its_records(site, gateway, lose_lock, launcher):
    seen = []

    def take_over(request):
        lose_lock(request)
        second = launcher.start(site.ws, "apply", "--yes").finish()
        seen.extend([second.code, site.ledger_text()])

    gateway.fail(take_over, write=2)
    site.apply(code=1)
    assert seen == [0, site.ledger_text()]
    assert (set(site.stored()), site.changes()) == (set("abcd"), {})


def test_history_is_put_right_after_the_ledger_was_lost_at_the_end(site, gateway, lose_lock):
    gateway.fail(lose_lock, write=4)
    assert "every change was written" in site.apply(code=1).err
    assert outcomes(site) == ["unfinished"]
    assert "No changes" in site.apply().out
    assert (outcomes(site), len(gateway.writes)) == (["applied"], 4)


def apply_without_recording_the_end(site, *arguments, env=None):
    save = Ledger.save_entry

    def save_only_the_start(ledger, entry, is_open=False):
        if entry.outcome != "unfinished":
            raise StoreError("the ledger is down")
        return save(ledger, entry, is_open)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Ledger, "save_entry", save_only_the_start)
        site.apply(*arguments, env=env, code=1)


@pytest.mark.parametrize("refused, outcome", [(None, "applied"), (3, "undone")])
def test_the_outcome_of_creates_updates_and_deletes_is_found(gateway_site, gateway, refused, outcome):
    gateway_site.deploy(acp_agent("a"), acp_agent("b"), acp_agent("c"))
    gateway_site.define(acp_agent("a", cwd="/other"), acp_agent("b"), acp_agent("d"))
    if refused:
        gateway.fail(400, write=refused)
    apply_without_recording_the_end(gateway_site, "--prune")
    gateway_site.apply("--prune")
    assert outcomes(gateway_site)[1] == outcome


@pytest.mark.parametrize("refused, outcome", [(False, "applied"), (True, "undone")])
def test_the_outcome_of_a_new_secret_is_found(gateway_site, gateway, refused, outcome):
    gateway_site.configure(secrets=["KEY"])
    gateway_site.deploy(acp_agent(env={"TOKEN": "${KEY}"}), env={"KEY": "first-value"})
    if refused:
        gateway.fail(400, write=1)
    apply_without_recording_the_end(gateway_site, env={"KEY": "second-value"})
    gateway_site.apply(env={"KEY": "second-value"})
    assert outcomes(gateway_site)[1] == outcome


def test_an_outcome_that_can_not_be_told_is_not_guessed(gateway_site):
    gateway_site.define(acp_agent("a"))
    apply_without_recording_the_end(gateway_site)
    gateway_site.define(acp_agent("a", cwd="/edited"))
    gateway_site.apply("--ledger", "someone-elses.db", "--adopt")
    assert "drift-accepted" in gateway_site.apply().out
    assert outcomes(gateway_site) == ["unfinished", "applied"]
