"""The ledger of one store: its rows in general, the gates, the history and the apply lock."""

import json
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from agentcfg.errors import LockedError, RefusedError, StoreError
from agentcfg.ledger.records import ApprovalGate, Gates, HistoryEntry, Safeguards
from agentcfg.net import same_endpoint
from agentcfg.store.sql.database import Database
from agentcfg.store.sql.tables import TABLES, Row, from_column, to_column, to_json

NEWEST = 2**31 - 1
"""A number that no history entry exceeds."""

_Body = TypeVar("_Body")
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)
_POLL_SECONDS = 0.05
_FIRST_PAGE, _LARGEST_PAGE = 4, 256
_SAVE_GATES = """INSERT INTO agentcfg_gates (store, body) VALUES (?, ?)
    ON CONFLICT (store) DO UPDATE SET body = excluded.body"""
_SAVE_ENTRY = """INSERT INTO agentcfg_history (store, number, body, is_open) VALUES (?, ?, ?, ?)
    ON CONFLICT (store, number) DO UPDATE SET body = excluded.body, is_open = excluded.is_open"""


@dataclass
class _GatesRow:
    """`Gates` without its defaults: a row that lacks a key is damaged, and must not open the gates."""

    approval: ApprovalGate | None
    protect: dict[str, tuple[str, ...]]
    ledger_id: str = ""
    policies: dict[str, dict[str, str]] = field(default_factory=dict)
    safeguards: dict[str, Safeguards] = field(default_factory=dict)


class Ledger:
    """The rows of `database` whose `store` column is `key`. Reading creates nothing."""

    def __init__(self, database: Database, key: str = "") -> None:
        self.database = database
        self.key = to_column(key)
        """A gateway's identity. Empty for the database's own objects, by whatever name it is reached."""
        self._locked = False
        self._lock_lost = False

    def select(self, columns: str, table: str, rest: str = "", *values: str | int) -> list[Row]:
        """This store's rows of a table. `rest` continues the WHERE clause, and takes the `values`."""
        sql = f"SELECT {columns} FROM {table} WHERE store = ? {rest}"
        return self.database.query(sql, (self.key, *values))

    def decode(self, shape: type[_Body], body: str, what: str, **columns: object) -> _Body:
        """A row's JSON, and any further `columns`, as a `shape`. `what` names the row if it is damaged."""
        try:
            value: _Body = _adapter(shape).validate_python(json.loads(body) | columns, extra="ignore")
        except (ValueError, TypeError):
            raise self.database.damaged(f"{what} can't be read") from None
        return value

    def last_number(self, table: str = "agentcfg_history", column: str = "number") -> int:
        """The number of this store's newest row in a table, or 0."""
        rows = self.select(f"max({column})", table)
        return int(rows[0][0] or 0) if rows else 0

    def gates(self) -> Gates:
        """The gates last applied, with what was tightened by plans that they held since."""
        rows = self.select("body", "agentcfg_gates")
        return Gates(**vars(self.decode(_GatesRow, rows[0][0], "its record of gates"))) if rows else Gates()

    def gated_spelling(self) -> str | None:
        """Another spelling of this gateway's URL, if the gates are kept under that one.

        Where several have gates, one counts, so that an apply is possible: the first by name, with those
        that ask for approval before the others.
        """
        rows = self.database.query("SELECT store FROM agentcfg_gates") if self.key else []
        own = self.address
        names = [name for (column,) in rows if same_endpoint(name := from_column(column), own)]
        if names in ([], [own]):
            return None
        gates = {name: Ledger(self.database, name).gates() for name in names}
        gated = sorted(
            (kept.approval is None, name)
            for name, kept in gates.items()
            if kept.approval or kept.protect or any(kept.policies.values())
        )
        return gated[0][1] if gated and gated[0][1] != own else None

    def other_addresses(self) -> list["Ledger"]:
        """The ledgers of the other gateways in the same database."""
        rows = self.database.query("SELECT DISTINCT store FROM agentcfg_history ORDER BY store")
        return [Ledger(self.database, from_column(name)) for (name,) in rows if name not in ("", self.key)]

    def move_to(self, address: str) -> None:
        """Give every row to another address of the same gateway, which must have no history of its own."""
        with self.database.transaction():
            if Ledger(self.database, address).last_number():
                raise RefusedError(
                    f"the ledger has a history for both {self.address} and {address}, and can't join them",
                    hint="go on with the earlier address",
                    rule="store-moved",
                )
            for table in (name for name, columns in TABLES.items() if columns.startswith("store ")):
                self.database.execute(f"DELETE FROM {table} WHERE store = ?", (to_column(address),))
                self.database.execute(
                    f"UPDATE {table} SET store = ? WHERE store = ?", (to_column(address), self.key)
                )
        self.key = to_column(address)

    @property
    def address(self) -> str:
        """The gateway's URL under which the rows are kept. Empty for a database's own objects."""
        return from_column(self.key)

    def save_gates(self, gates: Gates) -> None:
        """Remember these gates in place of the last."""
        body = gates.as_data() | {"safeguards": gates.safeguards}
        with self.database.transaction():
            if gates.approval and gates.approval.signers:
                body["ledger_id"] = self.gates().ledger_id or secrets.token_hex(16)
            self.database.execute(_SAVE_GATES, (self.key, to_json(body)))

    def history(self, number: int = NEWEST) -> Iterator[HistoryEntry]:
        """The entries up to this number, the newest first. They are read as they are needed."""
        size = _FIRST_PAGE
        while page := self._entries("AND number <= ? ORDER BY number DESC LIMIT ?", number, size):
            yield from page
            number, size = page[-1].number - 1, min(size * 4, _LARGEST_PAGE)

    def entry(self, number: int) -> HistoryEntry:
        """The entry that has this number, or an error."""
        if 0 < number < NEWEST and (found := self._entries("AND number = ?", number)):
            return found[0]
        last = self.last_number()
        hint = f"the newest is {last}" if last else "it is empty: check --env and --ledger"
        raise RefusedError(f"the history has no entry {number}", hint=hint, rule="unknown-entry")

    def open_entries(self) -> list[HistoryEntry]:
        """The entries of the commands that are running, or were stopped, the oldest first."""
        return self._entries("AND is_open = 1 ORDER BY number")

    def _entries(self, rest: str, *values: int) -> list[HistoryEntry]:
        rows = self.select("body", "agentcfg_history", rest, *values)
        return [self.decode(HistoryEntry, body, "its history") for (body,) in rows]

    def save_entry(self, entry: HistoryEntry, is_open: bool = False) -> None:
        """Add an entry to the history, or replace the one that has its number."""
        self.database.execute(_SAVE_ENTRY, (self.key, entry.number, to_json(vars(entry)), int(is_open)))

    def remove_entry(self, number: int) -> None:
        """Take out the newest entry, which must have no states."""
        self.database.execute(
            "DELETE FROM agentcfg_history WHERE store = ? AND number = ?", (self.key, number)
        )

    @contextmanager
    def lock(
        self, holder: str, timeout: float, on_wait: Callable[[str], None] = lambda holder: None
    ) -> Iterator[None]:
        """Hold the store's apply lock for the length of the block. A nested call does nothing."""
        if self._locked:
            yield
            return
        deadline, told = time.monotonic() + timeout, None
        while not self.database.try_lock(self.key, holder):
            other = self.database.lock_holder(self.key)
            if time.monotonic() >= deadline:
                raise LockedError(
                    f"another apply holds the lock: {other or told or 'its name is not known'}",
                    hint="try again, or wait longer with --lock-timeout; the lock ends with its process",
                )
            if other and other != told:
                on_wait(told := other)
            time.sleep(_POLL_SECONDS)
        self._locked, self._lock_lost, name = True, False, self.key
        try:
            yield
        finally:
            self._locked = False
            self.database.unlock(name)

    def check_lock(self) -> None:
        """Raise if the lock was lost at any time since it was taken: another apply may be at work."""
        self._lock_lost = self._lock_lost or not self.database.holds_lock(self.key)
        if self._lock_lost:
            raise StoreError(
                f"the lock in {self.database.identity} was lost, so another apply may be at work",
                hint="apply again once the ledger works",
            )
