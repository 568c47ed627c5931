"""What SQLite and PostgreSQL share: transactions, and tables that the first write makes or upgrades."""

import sqlite3
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager

from agentcfg.errors import StoreError
from agentcfg.store.sql import upgrade
from agentcfg.store.sql.tables import SCHEMA_VERSION, TABLES, Row

Parameters = Sequence[str | int | None]

BUSY_SECONDS = 30
"""How long a transaction waits for another. Those are short: the apply lock covers the long waits."""


class Database(ABC):
    """One database. Statements take `?` placeholders, and every failure is a `StoreError`.

    Threads may share it: one transaction runs at a time.
    """

    def __init__(self, identity: str) -> None:
        self.identity = identity
        self._mutex = threading.RLock()
        self._open = False
        self._writing = False
        self._version = 0
        """The format that the open transaction sees. 0 if there are no tables."""
        self._failure: StoreError | None = None
        self._copy: sqlite3.Connection | None = None
        """For an older format: the upgraded tables, in memory, for the length of the open transaction."""
        self._upgraded: tuple[upgrade.Rows, upgrade.Rows] | None = None
        """The rows that were last upgraded, and the result."""
        self._cleanup = ExitStack()

    def reading(self) -> AbstractContextManager[None]:
        """Make the queries inside see one state of the database. Creates nothing."""
        return self._unit(write=False)

    def transaction(self) -> AbstractContextManager[None]:
        """Make the statements inside one unit, while other writers wait. An inner one joins the outer."""
        return self._unit(write=True)

    def query(self, sql: str, parameters: Parameters = ()) -> list[Row]:
        """The rows of a SELECT, in today's format. There are none before the first write."""
        with self.reading():
            if not self._version:
                return []
            if self.is_outdated() and any(table in sql for table in upgrade.REWRITTEN):
                return self._upgraded_copy().execute(sql, parameters).fetchall()
            return self._run(sql, parameters)[0]

    def is_outdated(self) -> bool:
        """Whether the next write would upgrade the tables, after which older programs refuse them."""
        with self.reading():
            return 0 < self._version < SCHEMA_VERSION

    def exists(self) -> bool:
        """Whether anything was ever written to the database."""
        with self.reading():
            return self._version > 0

    def execute(self, sql: str, parameters: Parameters = ()) -> int:
        """Run a statement that writes, and return how many rows it changed."""
        with self.transaction():
            self._upgrade()
            return self._run(sql, parameters)[1]

    def execute_many(self, sql: str, rows: Sequence[Parameters]) -> None:
        """Run a statement once for each row, as one batch."""
        if rows:
            with self.transaction():
                self._upgrade()
                self._run_many(sql, rows)

    @contextmanager
    def _unit(self, *, write: bool) -> Iterator[None]:
        with self._mutex:
            if self._open:
                if write and not self._writing:
                    raise RuntimeError("a write can't start inside a read")
                with self._all_or_nothing():
                    yield
                return
            with self._session(write=write) as has_tables, self._cleanup:
                self._open, self._writing, self._failure = True, write, None
                try:
                    self._version = self._stored_version() if has_tables else 0
                    if write and not has_tables:
                        self._upgrade()
                    with self._all_or_nothing():
                        yield
                finally:
                    self._open, self._copy = False, None

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Raise again a failure that a caller swallowed, since the engine may have rolled back after it."""
        if self._failure is None:
            try:
                yield
            except StoreError as error:
                self._failure = error
                raise
        if self._failure:
            raise self._failure

    def _upgrade(self) -> None:
        """Bring the tables to the present format, inside the open transaction."""
        if self._version == SCHEMA_VERSION:
            return
        if self._version:
            rows = self._upgraded_rows()
            for statement in upgrade.statements(self._version):
                self._run(statement, ())
            for table in (table for table in rows if rows[table]):
                self._run_many(_insert(table, rows[table]), rows[table])
            self._grant_like("agentcfg_states", "agentcfg_history")
            self._run("UPDATE agentcfg_meta SET schema_version = ?", (SCHEMA_VERSION,))
        else:
            for table, columns in TABLES.items():
                self._run(f"CREATE TABLE {table} ({columns})", ())
            self._run("INSERT INTO agentcfg_meta VALUES (?, '')", (SCHEMA_VERSION,))
        self._version = SCHEMA_VERSION

    def _upgraded_copy(self) -> sqlite3.Connection:
        if self._copy is None:
            copy = self._cleanup.enter_context(closing(sqlite3.connect(":memory:")))
            for table, rows in self._upgraded_rows().items():
                copy.execute(f"CREATE TABLE {table} ({TABLES[table]})")
                if rows:
                    copy.executemany(_insert(table, rows), rows)
            self._copy = copy
        return self._copy

    def _upgraded_rows(self) -> upgrade.Rows:
        try:
            old = upgrade.old_rows(self._version, lambda sql: self._run(sql, ())[0])
            if not (self._upgraded and self._upgraded[0] == old):
                self._upgraded = old, upgrade.upgraded_rows(old)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self.damaged("a row of its ledger can't be read") from None
        return self._upgraded[1]

    def _stored_version(self) -> int:
        rows, _ = self._run("SELECT schema_version FROM agentcfg_meta", ())
        if len(rows) != 1 or not isinstance(rows[0][0], int) or rows[0][0] < 1:
            raise self.damaged("its schema version is missing")
        if rows[0][0] > SCHEMA_VERSION:
            raise StoreError(
                f"{self.identity} has schema version {rows[0][0]}, "
                f"which is newer than the {SCHEMA_VERSION} that this agentcfg knows",
                hint="upgrade agentcfg",
                rule="store-too-new",
            )
        return rows[0][0]

    def damaged(self, how: str) -> StoreError:
        """The error for content that agentcfg did not write."""
        return StoreError(f"{self.identity} is damaged: {how}", hint="restore it from a backup")

    @abstractmethod
    def _session(self, *, write: bool) -> AbstractContextManager[bool]:
        """Begin, tell whether the tables exist, and then commit or roll back."""

    @abstractmethod
    def _run(self, sql: str, parameters: Parameters) -> tuple[list[Row], int]:
        """The rows, and the number of rows changed."""

    @abstractmethod
    def _run_many(self, sql: str, rows: Sequence[Parameters]) -> None: ...

    @abstractmethod
    def _grant_like(self, table: str, model: str) -> None:
        """Give a new table's rights to all who have them on another table."""

    @abstractmethod
    def end_stalled_write(self) -> None:
        """Roll back another process's transaction if that process has stalled, and the engine allows it."""

    @abstractmethod
    def try_lock(self, name: str, holder: str) -> bool:
        """Take the named lock if it is free. It ends with this process, however that ends."""

    @abstractmethod
    def holds_lock(self, name: str) -> bool:
        """Whether a lock that `try_lock` took still keeps others out. False if that can't be confirmed."""

    @abstractmethod
    def unlock(self, name: str) -> None:
        """Let go of a lock that `try_lock` took."""

    @abstractmethod
    def lock_holder(self, name: str) -> str | None:
        """What the lock's holder said of itself."""

    @abstractmethod
    def announce(self) -> None:
        """Wake the `wakeups` of other processes when the open transaction commits."""

    def wakeups(self, stop: threading.Event, interval: float) -> Iterator[None]:
        """Yield at once, and then whenever objects may have changed, until `stop` is set."""
        return ticks(stop, interval)

    @abstractmethod
    def close(self) -> None:
        """Let go of connections and locks."""


def _insert(table: str, rows: Sequence[Row]) -> str:
    return f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})"


def ticks(stop: threading.Event, interval: float) -> Iterator[None]:
    """Yield at once, and then after each interval, until `stop` is set."""
    yield
    while not stop.wait(interval):
        yield
