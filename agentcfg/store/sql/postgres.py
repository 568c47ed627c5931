"""The shared database: PostgreSQL, through psycopg."""

import hashlib
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress

import psycopg

from agentcfg.errors import StoreError
from agentcfg.store.sql.database import BUSY_SECONDS, Database, Parameters
from agentcfg.store.sql.postgres_connection import (
    Connection,
    open_connection,
    require_own_session,
    statement_failure,
    watch_stop,
)
from agentcfg.store.sql.postgres_location import Schema, find_schema, parse_url, url_identity
from agentcfg.store.sql.tables import Row

CHANNEL = "agentcfg"
_LOCK_CLASS = int.from_bytes(b"AGCF")
_WRITERS = 0
"""The advisory lock that lets one transaction write at a time, as SQLite does by itself."""
_STOP_CHECK_SECONDS = 0.2

_LOCK_TIMEOUT = f"SET LOCAL lock_timeout = '{BUSY_SECONDS}s'"
_BEGIN_READ = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_LOCK_TIMEOUT}"
_BEGIN_WRITE = f"""BEGIN ISOLATION LEVEL READ COMMITTED; {_LOCK_TIMEOUT};
    SELECT pg_advisory_xact_lock({_LOCK_CLASS}, {_WRITERS})"""
_FIND_HOLDER = """SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND classid::bigint = ? AND objid::bigint = ?
    AND datname = current_database()"""
_END_STALLED = f"""SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND classid::bigint = {_LOCK_CLASS} AND objid::bigint = {_WRITERS}
    AND datname = current_database() AND wait_event_type = 'Client'
    AND state_change < clock_timestamp() - ?::float * interval '1 second'"""
_STALLED_SECONDS = 5
"""How long a transaction must have waited for its own client to count as stalled."""
_GRANTS = """SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace,
    aclexplode(coalesce(relacl, acldefault('r', relowner))) WHERE nspname = ? AND relname = ?"""


def _lock_number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:4]) >> 1 or _WRITERS + 1


class PostgresDatabase(Database):
    """Keeps one connection, made on first use and made again if it breaks between transactions."""

    def __init__(self, url: str) -> None:
        self._parameters = parse_url(url)
        super().__init__(url_identity(self._parameters))
        self._connection: Connection | None = None
        self._lockable: Connection | None = None
        """The connection, once it is known to have a session to itself."""
        self._schema = Schema("", has_tables=False)
        self._locks: set[str] = set()

    @property
    def _live(self) -> Connection:
        """The connection. A lock or a transaction dies with it, so then no new one may take its place."""
        if self._connection is None or (self._connection.closed and not self._locks and not self._open):
            self._connection = open_connection(self._parameters, self.identity)
        return self._connection

    @contextmanager
    def _store_errors(self, *, write: bool) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            raise statement_failure(self.identity, error, write=write) from None

    @contextmanager
    def _session(self, *, write: bool) -> Iterator[bool]:
        try:
            with self._store_errors(write=write):
                connection = self._begin(_BEGIN_WRITE if write else _BEGIN_READ)
                self._schema = find_schema(connection, self._parameters, self.identity)
            yield self._schema.has_tables
            with self._store_errors(write=write):
                connection.commit()
        except BaseException:
            if self._connection:
                try:
                    self._connection.rollback()
                except psycopg.Error:
                    self._connection.close()
            raise

    def _begin(self, statement: str) -> Connection:
        connection = self._live
        try:
            connection.execute(statement)
        except psycopg.OperationalError:
            if not connection.closed:
                raise
            connection = self._live  # the server restarted, or dropped us, while we were idle
            connection.execute(statement)
        return connection

    def _statement(self, sql: str) -> str:
        return self._schema.qualify(sql.replace("%", "%%").replace("?", "%s"))

    def _run(self, sql: str, parameters: Parameters) -> tuple[list[Row], int]:
        with self._mutex, self._store_errors(write=self._writing):
            cursor = self._live.execute(self._statement(sql), parameters)
            return cursor.fetchall() if cursor.description else [], cursor.rowcount

    def _run_many(self, sql: str, rows: Sequence[Parameters]) -> None:
        with self._store_errors(write=True):
            self._live.cursor().executemany(self._statement(sql), rows)

    def _grant_like(self, table: str, model: str) -> None:
        for right, role in self._run(_GRANTS, (self._schema.name, model))[0]:
            with self._store_errors(write=True):
                self._live.execute(
                    self._statement(f"GRANT {right} ON {table} TO ") + role.replace("%", "%%"), ()
                )

    def end_stalled_write(self) -> None:
        """Our user must be the stalled process's, or have `pg_read_all_stats` and `pg_signal_backend`."""
        deadline = time.monotonic() + _STALLED_SECONDS + 1
        with suppress(StoreError):
            while self._run(_FIND_HOLDER, (_LOCK_CLASS, _WRITERS))[0] and time.monotonic() < deadline:
                self._run(_END_STALLED, (_STALLED_SECONDS,))
                time.sleep(_STOP_CHECK_SECONDS)

    def try_lock(self, name: str, holder: str) -> bool:
        """An advisory lock of the session, whose `application_name` tells others who holds it."""
        with self._mutex:
            if (connection := self._live) is not self._lockable:
                require_own_session(connection, self._parameters, self.identity)
                self._lockable = connection
        [(taken, _)], _ = self._run(
            "SELECT pg_try_advisory_lock(?::int, ?::int), set_config('application_name', ?, false)",
            (_LOCK_CLASS, _lock_number(name), holder.encode("ascii", "replace").decode()[:63]),
        )
        if taken:
            self._locks.add(name)
        return bool(taken)

    def holds_lock(self, name: str) -> bool:
        try:
            rows, _ = self._run(
                f"{_FIND_HOLDER} AND pid = pg_backend_pid()", (_LOCK_CLASS, _lock_number(name))
            )
        except StoreError:
            return False
        return bool(rows)

    def unlock(self, name: str) -> None:
        with suppress(StoreError):  # a lost connection has let go already
            self._run("SELECT pg_advisory_unlock(?::int, ?::int)", (_LOCK_CLASS, _lock_number(name)))
        self._locks.discard(name)

    def lock_holder(self, name: str) -> str | None:
        rows, _ = self._run(_FIND_HOLDER, (_LOCK_CLASS, _lock_number(name)))
        return rows[0][0] if rows else None

    def announce(self) -> None:
        self.execute(f"NOTIFY {CHANNEL}")

    def wakeups(self, stop: threading.Event, interval: float) -> Iterator[None]:
        """Listens on a connection of its own. It polls too, as a standby server passes on no notice."""
        watch_stop.set(stop)
        with (
            closing(open_connection(self._parameters, self.identity)) as listener,
            self._store_errors(write=False),
        ):
            with suppress(psycopg.errors.ReadOnlySqlTransaction):
                listener.execute(f"LISTEN {CHANNEL}")
            due = 0.0
            while not stop.is_set():
                if time.monotonic() >= due:
                    yield
                    due = time.monotonic() + interval
                if list(listener.notifies(timeout=min(interval, _STOP_CHECK_SECONDS), stop_after=1)):
                    due = 0.0

    def close(self) -> None:
        with self._mutex:
            self._locks.clear()
            if self._connection:
                self._connection.close()
