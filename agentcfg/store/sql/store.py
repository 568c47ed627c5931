"""The objects of every kind in SQLite or PostgreSQL."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta

from agentcfg.data.hashes import hash_text
from agentcfg.data.trees import Wire
from agentcfg.model.kinds import AGENT_KINDS, Key, Kind
from agentcfg.store.protocol import Existing, Guard, Stored, Write
from agentcfg.store.sql.database import Database
from agentcfg.store.sql.tables import Row, from_column, to_column, to_json
from agentcfg.store.stale_agents import StaleAgents

_SELECT = "SELECT kind, id, body, created_at, updated_at FROM agentcfg_objects"
_UPSERT = """INSERT INTO agentcfg_objects (kind, id, body, created_at, updated_at) VALUES (?, ?, ?, ?, ?)
    ON CONFLICT (kind, id) DO UPDATE SET body = excluded.body, updated_at = excluded.updated_at"""


def format_time(moment: datetime) -> str:
    """RFC 3339 in UTC, of a fixed width, so that text order is time order."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


class SqlStore:
    """A store whose writes land together. Its callers check the rules, on the final state."""

    gateway = None

    def __init__(self, database: Database) -> None:
        self.identity = database.identity
        self._database = database
        self._decoded: dict[str, Stored] = {}
        """The objects of the last reading, by the hash of their row, so that two readings share memory."""

    def read(self, kinds: frozenset[Kind] = AGENT_KINDS, *, skip_closed: bool = False) -> Existing:
        with self._database.reading():
            rows = self._database.query(_SELECT)
            known = {
                hash_text(ascii(row)): row for row in rows if row[0] in kinds or not isinstance(row[0], str)
            }
            earlier = self._decoded
            self._decoded = {name: earlier.get(name) or self._decode(row) for name, row in known.items()}
            return Existing(dict(sorted((stored.key, stored) for stored in self._decoded.values())))

    def read_one(self, key: Key) -> Stored | None:
        """The object with this key, if there is one."""
        rows = self._database.query(f"{_SELECT} WHERE kind = ? AND id = ?", (key.kind, to_column(key.id)))
        return self._decode(rows[0]) if rows else None

    def _decode(self, row: Row) -> Stored:
        kind, column, body, created_at, updated_at = row
        if not all(isinstance(value, str) for value in row):
            raise self._database.damaged("an object's row holds something other than text")
        try:
            key = Key(kind, from_column(column))
        except (ValueError, TypeError):
            raise self._database.damaged("an object's id can't be read") from None
        try:
            wire = json.loads(body)
        except (ValueError, RecursionError):
            wire = None
        if isinstance(wire, dict):
            return Stored(key, wire, created_at, updated_at)
        return Stored(key, {"id": key.id}, created_at, updated_at, "its row in the database is damaged")

    def transaction(self) -> AbstractContextManager[object]:
        return self._database.transaction()

    def write(
        self,
        writes: Sequence[Write],
        existing: Existing,
        on_write: Callable[[Write], None],
        *,
        guard: Guard = lambda key, wire: None,
        stale: StaleAgents | None = None,
    ) -> Mapping[Key, Stored]:
        if not writes:
            return {}
        now = format_time(datetime.now(UTC))
        written: dict[Key, Stored] = {}
        for write in writes:
            if write.wire is None:
                written.pop(write.key, None)
            elif old := existing.objects.get(write.key):
                written[write.key] = Stored(
                    write.key, write.wire, old.created_at, _after(old.updated_at, now)
                )
            else:
                written[write.key] = Stored(write.key, write.wire, write.created_at or now, now)
        gone = [(write.key.kind, to_column(write.key.id)) for write in writes if write.key not in written]
        rows = [
            (key.kind, to_column(key.id), to_json(new.wire), new.created_at, new.updated_at)
            for key, new in written.items()
        ]
        with self._database.transaction():
            self._database.execute_many("DELETE FROM agentcfg_objects WHERE kind = ? AND id = ?", gone)
            self._database.execute_many(_UPSERT, rows)
            self._database.execute("UPDATE agentcfg_meta SET revision = ?", (os.urandom(8).hex(),))
            self._database.announce()
            for write in writes:
                on_write(write)
        return written

    def switch(self, stored: Stored, change: Callable[[Wire], Wire]) -> None:
        write = Write(stored.key, "update", change(stored.wire))
        self.write([write], Existing({stored.key: stored}), lambda write: None)

    def revision(self) -> str:
        """A text that every write of objects changes."""
        return "".join(str(row[0]) for row in self._database.query("SELECT revision FROM agentcfg_meta"))


def _after(previous: str, now: str) -> str:
    """`now`, or just after `previous` if the clock has not moved on: `updated_at` is a version."""
    try:
        return now if now > previous else format_time(datetime.fromisoformat(previous) + timedelta.resolution)
    except (ValueError, OverflowError):
        return now
