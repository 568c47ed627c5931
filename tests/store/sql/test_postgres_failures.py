"""Servers that stall or refuse, and poolers: each failure ends, and names its cause."""

import os
import queue
import signal
import threading
from contextlib import ExitStack, contextmanager, suppress

import pytest
import trustme

from agentcfg import Manager, StoreError
from tests.support.builders import builtin_agent
from tests.support.postgres import PASSWORD
from tests.support.site import Site

SILENT_SECONDS = "agentcfg.store.sql.postgres_connection.SILENT_SECONDS"
LISTENERS = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN %'"
IN_STAGING = "?options=-csearch_path%3Dstaging"


@pytest.fixture
def site(ws, postgres_url):
    site = Site(ws, postgres_url)
    site.define(builtin_agent())
    return site


def database_of(site):
    return site.store.rpartition("/")[2]


@contextmanager
def stalled(postgres, site):
    """Stop the server's processes for the site's database. Their connections stay open."""
    rows = postgres.sql(f"SELECT pid FROM pg_stat_activity WHERE datname = '{database_of(site)}'")
    with ExitStack() as stack:
        for (pid,) in rows:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGSTOP)
                stack.callback(os.kill, pid, signal.SIGCONT)
        yield


def test_a_write_to_a_stalled_server_fails_and_leaves_nothing(site, postgres, monkeypatch):
    with Manager(site.store) as manager:
        manager.create(builtin_agent("a"))
        with monkeypatch.context() as patch, stalled(postgres, site):
            patch.setattr(SILENT_SECONDS, 0.3)
            with pytest.raises(StoreError, match="stopped answering"):
                manager.create(builtin_agent("b"))
        manager.create(builtin_agent("c"))
    assert list(site.stored()) == ["a", "c"]


def test_a_lock_on_a_stalled_server_counts_as_lost(site, postgres, monkeypatch):
    with site.target() as target:
        database = target.ledger.database
        assert database.try_lock("", "ann")
        assert database.holds_lock("")
        monkeypatch.setattr(SILENT_SECONDS, 0.3)
        with stalled(postgres, site):
            assert not database.holds_lock("")
            database.unlock("")


def test_a_watch_reports_a_stalled_server_and_goes_on(site, postgres, monkeypatch):
    errors, snapshots = queue.Queue(), queue.Queue()
    with Manager(site.store) as manager:
        manager.watch(0.05, on_error=errors.put)
        while not postgres.sql(LISTENERS, site.store):  # or the stall would meet the watch as it connects
            assert errors.empty()
        with stalled(postgres, site):
            with monkeypatch.context() as patch:
                patch.setattr(SILENT_SECONDS, 0.3)
                assert "stopped answering" in str(errors.get(timeout=60))
            manager.add_listener(snapshots.put)
            site.apply()
            while not manager.list():
                snapshots.get(timeout=60)


def test_closing_does_not_wait_out_a_stalled_watch(site, postgres, monkeypatch):
    monkeypatch.setattr(SILENT_SECONDS, 3600)
    monkeypatch.setattr("agentcfg.store.sql.postgres_connection.BRIEF_SECONDS", 0.3)
    manager = Manager(site.store)
    manager.watch(0.01)
    with stalled(postgres, site):
        closing = threading.Timer(0.3, manager.close)
        closing.start()
        closing.join(60)
        assert not closing.is_alive()


def test_each_tls_failure_has_its_own_cause(site, postgres):
    def url(host, authority):
        return [
            "--store",
            f"{site.store}?host={host}&hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert={authority}",
        ]

    stranger = site.ws.write("stranger.pem", trustme.CA().cert_pem.bytes())
    postgres.stop()
    postgres.start(tls=True)
    try:
        assert site.changes(*url("localhost", postgres.authority)) == {"support": "create"}
        assert (
            "for another host name" in site.refusal("plan", *url("127.0.0.1", postgres.authority))["message"]
        )
        assert "not trusted" in site.refusal("plan", *url("localhost", stranger))["message"]
        assert "file is missing" in site.refusal("plan", *url("localhost", "missing.pem"))["message"]
    finally:
        postgres.stop()
        postgres.start()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("ALTER DATABASE {database} CONNECTION LIMIT 0", "limit on connections"),
        ("ALTER ROLE {role} CONNECTION LIMIT 0", "limit on connections"),
        ("ALTER DATABASE {database} ALLOW_CONNECTIONS false", "closed to connections"),
        ("REVOKE CONNECT ON DATABASE {database} FROM PUBLIC", "may not connect"),
        ("ALTER ROLE {role} NOLOGIN", "does not admit this user"),
    ],
)
def test_a_refused_login_names_its_cause_whatever_the_user_is_called(site, postgres, change, cause):
    role = f"password_{database_of(site)}"
    postgres.sql(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
    postgres.sql(change.format(database=database_of(site), role=role))
    assert cause in site.refusal("plan", "--store", site.store.replace("tester", role))["message"]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("options=-cno_such%3D1", "refuses a setting"),
        ("sslmode=planted", "not valid"),
        ("connect_timeout=planted", "not valid"),
        ("target_session_attrs=standby", "of the kind asked for"),
    ],
)
def test_a_bad_parameter_names_its_cause(site, query, cause):
    result = site.ws.run("plan", "--store", f"{site.store}?{query}", code=1)
    assert cause in result.err
    assert "planted" not in result.text


def test_the_servers_words_are_not_shown(site, postgres):
    site.apply()
    postgres.sql("ALTER TABLE agentcfg_objects ADD CHECK (body::int > 0) NOT VALID", site.store)
    site.define(*(builtin_agent(f"a{number}", system_prompt="planted") for number in range(20)))
    out, err = site.ws.spawn("apply", "--yes").communicate()
    assert "invalid text representation (SQLSTATE 22P02)" in err
    assert "planted" not in err
    assert "tester" not in out + err


def test_session_pooling_works_even_with_one_session(site, postgres, monkeypatch):
    monkeypatch.setattr("agentcfg.store.sql.postgres_connection.BRIEF_SECONDS", 0.3)
    for size in (1, 5):
        with postgres.pooler(site.store, pool_mode="session", default_pool_size=size) as url:
            site.define(builtin_agent(system_prompt=str(size)))
            site.apply("--store", url)
    assert len(site.history()) == 2


@pytest.mark.parametrize("round_robin", [0, 1])
def test_transaction_pooling_reads_but_refuses_to_lock(site, postgres, round_robin):
    site.apply()
    site.define(builtin_agent(system_prompt="new"))
    with postgres.pooler(site.store, pool_mode="transaction", server_round_robin=round_robin) as url:
        with pytest.importorskip("psycopg").connect(url) as busy:
            busy.execute("SELECT 1")
            postgres.sql("SELECT 1", url)  # the pool now has two sessions
        for _ in range(3):
            assert site.changes("--store", url) == {"support": "update"}
            assert "transaction mode" in site.refusal("apply", "--yes", "--store", url)["message"]
        assert site.apply("--lock-timeout", "0s").code == 0


def test_a_pooler_with_no_room_to_check_its_mode_names_its_limit(site, postgres):
    with postgres.pooler(site.store, max_client_conn=1) as url:
        assert "limit on connections" in site.refusal("apply", "--yes", "--store", url)["message"]


def test_statement_pooling_is_named(site, postgres):
    with postgres.pooler(site.store, pool_mode="statement") as url:
        assert "statement mode" in site.refusal("plan", "--store", url)["message"]


def test_a_pooler_that_refuses_the_search_path_is_named(site, postgres):
    with postgres.pooler(site.store) as url:
        refusal = site.refusal("plan", "--store", url + IN_STAGING)
    assert "PgBouncer refuses" in refusal["message"]
    assert "ignore_startup_parameters" in refusal["hint"]


def test_a_pooler_that_drops_the_search_path_does_not_lead_to_public(site, postgres):
    site.apply()
    postgres.sql("CREATE SCHEMA staging", site.store)
    with postgres.pooler(site.store, ignore_startup_parameters="options") as url:
        assert 'has one in "public"' in site.refusal("plan", "--store", url + IN_STAGING)["message"]
        site.apply("--store", site.store + IN_STAGING)
        site.define(builtin_agent(system_prompt="for staging"))
        site.apply("--store", url + IN_STAGING)
    assert site.changes("--store", site.store + IN_STAGING) == {}
    assert site.changes() == {"support": "update"}
