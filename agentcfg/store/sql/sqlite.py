"""The embedded database: one SQLite file."""

import errno
import hashlib
import os
import sqlite3
import stat
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from agentcfg.errors import StoreError
from agentcfg.files import keep_out_of_git
from agentcfg.store.sql.database import BUSY_SECONDS, Database, Parameters
from agentcfg.store.sql.tables import Row

APPLICATION_ID = int.from_bytes(b"AGCF")
"""Stands in the file's header, and tells our files from other programs' databases."""

_ACCESS = "check the permissions of the file and its folder"
_SPACE = "free some space and try again"
_RESTORE = "restore it from a backup"
_CAUSES = {
    sqlite3.SQLITE_BUSY: (f"another program has kept it locked for {BUSY_SECONDS} s", "try again"),
    sqlite3.SQLITE_READONLY: ("it is read-only", _ACCESS),
    sqlite3.SQLITE_PERM: ("access is denied", _ACCESS),
    sqlite3.SQLITE_CANTOPEN: ("it can't be opened", _ACCESS),
    sqlite3.SQLITE_FULL: ("the disk is full", _SPACE),
    sqlite3.SQLITE_IOERR: ("the disk failed, or is full", "check the disk and its quota, and try again"),
    sqlite3.SQLITE_CORRUPT: ("the file is damaged", _RESTORE),
}

# Closing any descriptor of a file drops all of this process's locks on it. So only SQLite opens the
# files, and no thread may do so between our creating one and closing it.
_creating = threading.Lock()


def _connect(path: Path, mode: str = "mode=rw", timeout: float = BUSY_SECONDS) -> sqlite3.Connection:
    with _creating:
        uri = f"{path.as_uri()}?{mode}"
        return sqlite3.connect(uri, timeout=timeout, uri=True, isolation_level=None, check_same_thread=False)


def _create_private(path: Path) -> None:
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
    keep_out_of_git(path.parent)
    with _creating, suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


def _code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


class SqliteDatabase(Database):
    """Connects anew for each transaction, so a long-lived reader notices a file that was replaced.

    It keeps SQLite's rollback journal: with a write-ahead log, even a reader would create files.
    """

    def __init__(self, path: Path, identity: str) -> None:
        super().__init__(identity)
        self.path = path
        self._connection: sqlite3.Connection
        self._locks: dict[str, tuple[sqlite3.Connection, os.stat_result]] = {}

    @contextmanager
    def _session(self, *, write: bool) -> Iterator[bool]:
        with self._store_errors(write=write):
            present = self._is_present()
            if write and not present:
                self._initialize()
            elif present:
                with suppress(OSError):  # a reader may have no right to
                    keep_out_of_git(self.path.parent, create=False)
            if write or present:
                self._connection = _connect(self.path)
        if not (write or present):
            yield False
            return
        with closing(self._connection):  # closing rolls back what was not committed
            with self._store_errors(write=write):
                has_tables = self._begin(write=write)
            yield has_tables
            with self._store_errors(write=write):
                self._connection.commit()

    def _begin(self, *, write: bool) -> bool:
        self._connection.execute("PRAGMA secure_delete = ON")  # a replaced secret leaves no trace in the file
        self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        if not self._connection.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall():
            if write:
                self._connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            return False
        if self._connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise self._foreign("another program's SQLite database")
        return True

    def _initialize(self) -> None:
        """Commit the header alone, so that the file is known as ours whenever a later write is killed."""
        _create_private(self.path)
        self.path.chmod(0o600)
        with closing(_connect(self.path)) as self._connection:
            self._begin(write=True)
            self._connection.commit()

    def _is_present(self) -> bool:
        """Whether a database is there. A foreign file is refused before SQLite can lock or repair it."""
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return False
        if not stat.S_ISREG(status.st_mode):
            raise self._foreign("a folder" if stat.S_ISDIR(status.st_mode) else "not a regular file")
        if status.st_size == 0:
            return False
        try:
            with closing(_connect(self.path, "immutable=1&mode=ro")) as glance:
                found = glance.execute("PRAGMA application_id").fetchone()[0]
        except sqlite3.DatabaseError as error:
            if _code(error) == sqlite3.SQLITE_CORRUPT:
                return True  # so it looks, without a lock, while a commit is under way
            raise
        if found != APPLICATION_ID and self.path.stat().st_size:
            raise self._foreign("another program's file")
        return True

    def _foreign(self, what: str) -> StoreError:
        return StoreError(
            f"{self.identity} is not an agentcfg store: it is {what}",
            hint="it was left untouched; name another path",
            rule="not-a-store",
        )

    @contextmanager
    def _store_errors(self, *, write: bool) -> Iterator[None]:
        """Raise failures as `StoreError`s. The driver's text can quote a row, so it is not even a context."""
        try:
            yield
        except (OSError, sqlite3.Error, UnicodeDecodeError) as error:
            failure = self._failure_for(error, write=write)
            try:
                raise failure from None
            finally:
                failure.__context__ = None

    def _failure_for(self, error: Exception, *, write: bool) -> StoreError:
        failed = f"can't {'write to' if write else 'read'} {self.identity}"
        if isinstance(error, OSError):
            reason = (error.strerror or "the system refused").lower()
            full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            return StoreError(
                f"{failed}: {reason}", hint=_SPACE if full else "check the path, and its permissions"
            )
        if _code(error) == sqlite3.SQLITE_NOTADB:
            return self._foreign("not a SQLite database")
        name = getattr(error, "sqlite_errorname", "text that is not UTF-8")
        cause, hint = _CAUSES.get(_code(error), (f"the file is damaged, or was edited ({name})", _RESTORE))
        return StoreError(f"{failed}: {cause}", hint=hint)

    def _run(self, sql: str, parameters: Parameters) -> tuple[list[Row], int]:
        with self._store_errors(write=self._writing):
            cursor = self._connection.execute(sql, parameters)
            return cursor.fetchall(), cursor.rowcount

    def _run_many(self, sql: str, rows: Sequence[Parameters]) -> None:
        with self._store_errors(write=True):
            self._connection.executemany(sql, rows)

    def _grant_like(self, table: str, model: str) -> None:
        """Does nothing: SQLite has no rights for single tables."""

    def end_stalled_write(self) -> None:
        """Does nothing: only the end of its process makes a SQLite writer let go."""

    def _beside(self, name: str, suffix: str) -> Path:
        tag = f".{hashlib.sha256(name.encode()).hexdigest()[:12]}" if name else ""
        return self.path.with_name(f"{self.path.name}{tag}.{suffix}")

    def try_lock(self, name: str, holder: str) -> bool:
        """The lock is SQLite's own, on an empty file: the system drops it when its process dies."""
        with self._store_errors(write=True):
            _create_private(self._beside(name, "lock"))
            file = self._beside(name, "lock").stat()
            connection = _connect(self._beside(name, "lock"), timeout=0)
            try:
                connection.execute("PRAGMA journal_mode = OFF")
                connection.execute("BEGIN IMMEDIATE")
            except sqlite3.Error as error:
                connection.close()
                if _code(error) == sqlite3.SQLITE_BUSY:
                    return False
                raise
        self._locks[name] = connection, file
        with suppress(OSError):
            self._beside(name, "holder").write_text(holder, "utf-8", "replace")
        return True

    def holds_lock(self, name: str) -> bool:
        """False once the locked file is deleted or replaced, since the next apply then locks another."""
        try:
            return os.path.samestat(self._locks[name][1], self._beside(name, "lock").stat())
        except OSError:
            return False

    def unlock(self, name: str) -> None:
        if self.holds_lock(name):
            with suppress(OSError):
                self._beside(name, "holder").unlink()
        self._locks.pop(name)[0].close()

    def lock_holder(self, name: str) -> str | None:
        try:
            return self._beside(name, "holder").read_text("utf-8", "replace") or None
        except OSError:
            return None

    def announce(self) -> None:
        """Does nothing: SQLite has no notices, so its watchers poll."""

    def close(self) -> None:
        for name in list(self._locks):
            self.unlock(name)
