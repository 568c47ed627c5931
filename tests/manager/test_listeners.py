import queue
import threading
from pathlib import Path

import pytest

from agentcfg import Manager, StoreError, UsageError
from tests.support.builders import builtin_agent

PATIENCE = 60
"""Only so that a broken test ends."""


@pytest.fixture
def manager(tmp_path):
    with Manager(tmp_path / "store.db") as manager:
        manager.refresh()
        yield manager


def test_the_stages_run_in_order_and_see_the_right_snapshot(manager):
    events = []

    def listener(name):
        def note(stage, following=None):
            events.append((stage, name, manager.has_agent("support")))
            return following

        return lambda snapshot: note("prepare", lambda: note("commit", lambda: note("cleanup")))

    manager.add_listener(listener("first"))
    remove = manager.add_listener(listener("second"))
    assert events == []
    manager.create(builtin_agent())
    stages = (("prepare", False), ("commit", True), ("cleanup", True))
    assert events == [(stage, name, visible) for stage, visible in stages for name in ("first", "second")]
    remove()
    manager.recommit()
    assert [name for _, name, _ in events[6:]] == ["first"] * 3


def test_readers_wait_while_commit_functions_run(manager):
    events = []
    reader = threading.Thread(target=lambda: events.append(manager.generation))

    def commit():
        reader.start()
        reader.join(0.1)
        events.append("committed")

    manager.add_listener(lambda snapshot: commit)
    manager.recommit()
    reader.join()
    assert events == ["committed", 2]


def test_a_listener_can_neither_veto_nor_deadlock(manager, caplog):
    seen = []
    manager.add_listener(lambda snapshot: 1 / 0)
    manager.add_listener(lambda snapshot: lambda: manager.delete("support"))
    manager.add_listener(lambda snapshot: seen.append(len(snapshot)))
    manager.create(builtin_agent())
    assert (seen, len(manager.list())) == ([1], 1)
    assert [record.exc_info[0] for record in caplog.records] == [ZeroDivisionError, UsageError]


def following(manager):
    snapshots = queue.Queue()
    manager.add_listener(lambda snapshot: lambda: snapshots.put([agent.id for agent in snapshot]))
    return lambda: snapshots.get(timeout=PATIENCE)


def test_watch_follows_applies(any_site):
    with Manager(any_site.store) as manager:
        published = following(manager)
        with manager.watch(0.02):
            assert published() == []
            any_site.deploy(builtin_agent("a"))
            assert published() == ["a"]
            manager.create(builtin_agent("b"))
            assert published() == ["a", "b"]
        assert manager.generation == 3
    assert "agentcfg-watch" not in [thread.name for thread in threading.enumerate()]


def test_postgres_tells_a_watcher_without_being_polled(postgres_url):
    with Manager(postgres_url) as manager, Manager(postgres_url) as other:
        published = following(manager)
        manager.watch(3600)
        assert published() == []
        for count, name in enumerate("abc", 1):
            other.create(builtin_agent(name))
            assert len(published()) == count


def test_a_watch_outlives_a_restart_of_the_server(postgres, postgres_url):
    errors = queue.Queue()
    with Manager(postgres_url) as manager:
        manager.create(builtin_agent("a"))
        published = following(manager)
        manager.watch(0.02, on_error=errors.put)
        postgres.stop()
        try:
            assert isinstance(errors.get(timeout=PATIENCE), StoreError)
            assert manager.has_agent("a")
        finally:
            postgres.start()
        with Manager(postgres_url) as other:
            other.create(builtin_agent("b"))
        assert published() == ["a", "b"]


def test_a_watch_notices_a_store_that_was_replaced(site):
    site.deploy(builtin_agent("a"))
    site.define(builtin_agent("b"))
    site.apply("--store", "other.db")
    with Manager(site.store) as manager, manager.watch(0.02):
        published = following(manager)
        Path("other.db").replace(site.store)
        assert published() == ["b"]
