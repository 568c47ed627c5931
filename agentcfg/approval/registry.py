"""Requests by correlation id, kept in the ledger so that they outlive a process.

The registry only stores: it neither checks nor expires anything. Each operation is one transaction.
A resolved entry is no longer live, but stays on record.
"""

from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from typing import NamedTuple

from agentcfg.approval import request as requests
from agentcfg.approval.request import Request, Result, StoredRequest
from agentcfg.errors import RefusedError
from agentcfg.ledger.ledger import Ledger
from agentcfg.store.sql.tables import from_column, to_column, to_json

_SAVE = """INSERT INTO agentcfg_requests (store, number, correlation_id, plan_id, status, body)
    VALUES (?, ?, ?, ?, ?, ?)
    ON CONFLICT (store, number) DO UPDATE SET status = excluded.status, body = excluded.body"""
_TAKE_SLOT = """INSERT INTO agentcfg_prompts (store, correlation_id, message_id) VALUES (?, ?, ?)
    ON CONFLICT (store)
    DO UPDATE SET correlation_id = excluded.correlation_id, message_id = excluded.message_id"""


class Prompted(NamedTuple):
    """An entry, and the id of the message that prompts for its typed answer. 0 is no message."""

    entry: StoredRequest
    prompt_message_id: int


class Registry:
    """The approval requests of one store. Of all of them, one at a time may await typed text."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self._database, self._store = ledger, ledger.database, ledger.key

    def transaction(self) -> AbstractContextManager[None]:
        """Make several operations one."""
        return self._database.transaction()

    def add(self, request: Request) -> StoredRequest:
        """Register a request, unless a live one has its id."""
        with self.transaction():
            if self.get(request.correlation_id):
                raise RefusedError("execution already exists", rule="duplicate-request")
            number, created = self.ledger.last_number("agentcfg_requests") + 1, requests.now()
            return self.save(StoredRequest(number, request, created, created + request.timeout))

    def get(self, correlation_id: str) -> StoredRequest | None:
        """The live entry with this id."""
        return self._newest("correlation_id = ? AND status = 'pending'", to_column(correlation_id))

    def set_message(self, correlation_id: str, message_id: int, text: str) -> None:
        """Record the message that put the question. An unknown id is ignored."""
        with self.transaction():
            if entry := self.get(correlation_id):
                self.save(replace(entry, message_id=message_id, message_text=text))

    def start_custom_input(self, correlation_id: str) -> int | None:
        """Mark the request as awaiting text. Returns the displaced prompt's message or 0; None if unknown."""
        with self.transaction():
            if not (entry := self.get(correlation_id)):
                return None
            owner, _ = self._slot()
            previous = self.clear_prompt(owner) if owner is not None and owner != correlation_id else 0
            self._database.execute(_TAKE_SLOT, (self._store, to_column(correlation_id), 0))
            self.save(replace(entry, awaiting_text=True))
            return previous

    def set_prompt_message(self, correlation_id: str, message_id: int) -> None:
        """Record the prompt's message, if this request has the prompt."""
        sql = "UPDATE agentcfg_prompts SET message_id = ? WHERE store = ? AND correlation_id = ?"
        self._database.execute(sql, (message_id, self._store, to_column(correlation_id)))

    def current_prompt(self) -> Prompted | None:
        """The request that awaits typed text."""
        with self._database.reading():
            owner, message_id = self._slot()
            entry = None if owner is None else self.get(owner)
        return Prompted(entry, message_id) if entry and entry.awaiting_text else None

    def clear_prompt(self, correlation_id: str) -> int:
        """Give up the prompt and return its message id, or 0 if another request has the prompt."""
        with self.transaction():
            if (message_id := self._release_slot(correlation_id)) is None:
                return 0
            if entry := self.get(correlation_id):
                self.save(replace(entry, awaiting_text=False))
            return message_id

    def resolve(self, correlation_id: str, result: Result) -> Prompted | None:
        """End a live request. Of any number who try at once, all but one get None."""
        with self.transaction():
            if not (entry := self.get(correlation_id)):
                return None
            resolved = self.save(replace(entry, result=result, resolved_at=requests.now()))
            return Prompted(resolved, self._release_slot(correlation_id) or 0)

    def save(self, entry: StoredRequest) -> StoredRequest:
        """Store an entry that was read in this same transaction."""
        names = map(to_column, (entry.request.correlation_id, entry.request.plan_id))
        body = to_json(asdict(entry))
        self._database.execute(_SAVE, (self._store, entry.number, *names, entry.result.status, body))
        return entry

    def reload(self, entry: StoredRequest) -> StoredRequest:
        """The entry as it stands now, live or not."""
        if found := self._newest("number = ?", entry.number):
            return found
        raise self._database.damaged("an approval request has vanished")

    def latest(self, plan_id: str) -> StoredRequest | None:
        """The newest request for a plan, live or not."""
        return self._newest("plan_id = ?", to_column(plan_id))

    def of_plan(self, plan_id: str) -> list[StoredRequest]:
        """Every request for a plan, the newest first."""
        return self._select("AND plan_id = ? ORDER BY number DESC", to_column(plan_id))

    def of_environment(self, project: str, environment: str) -> list[StoredRequest]:
        """Every request for one environment of a project, the newest first."""
        ours = (project, environment)
        return [each for each in self.entries() if (each.request.project, each.request.environment) == ours]

    def names(self) -> list[tuple[str, str]]:
        """The plan id and correlation id of every request."""
        rows = self.ledger.select("plan_id, correlation_id", "agentcfg_requests", "ORDER BY number")
        return [(from_column(plan), from_column(name)) for plan, name in rows]

    def entries(self) -> list[StoredRequest]:
        """Every request, the newest first."""
        return self._select("ORDER BY number DESC")

    def _newest(self, condition: str, value: str | int) -> StoredRequest | None:
        return next(iter(self._select(f"AND {condition} ORDER BY number DESC LIMIT 1", value)), None)

    def _select(self, rest: str, *values: str | int) -> list[StoredRequest]:
        rows = self.ledger.select("body", "agentcfg_requests", rest, *values)
        return [self.ledger.decode(StoredRequest, body, "an approval request") for (body,) in rows]

    def _slot(self) -> tuple[str | None, int]:
        rows = self.ledger.select("correlation_id, message_id", "agentcfg_prompts")
        return (from_column(rows[0][0]), rows[0][1]) if rows else (None, 0)

    def _release_slot(self, correlation_id: str) -> int | None:
        owner, message_id = self._slot()
        if owner != correlation_id:
            return None
        self._database.execute("DELETE FROM agentcfg_prompts WHERE store = ?", (self._store,))
        return message_id
