"""The tables of a store and its ledger, in SQL that both SQLite and PostgreSQL accept."""

import json
from typing import Any

SCHEMA_VERSION = 3

Row = tuple[Any, ...]

TABLES = {
    # One row. `revision` changes whenever an object does.
    "agentcfg_meta": "schema_version INTEGER NOT NULL, revision TEXT NOT NULL",
    "agentcfg_objects": """kind TEXT NOT NULL, id TEXT NOT NULL, body TEXT NOT NULL,
        created_at TEXT NOT NULL, updated_at TEXT NOT NULL, PRIMARY KEY (kind, id)""",
    # The rest is the ledger. `store` is a gateway's URL, or empty for the objects in this very database.
    # `number` is a history entry's. The UNIQUE index finds an object's last row without reading a body.
    "agentcfg_states": """store TEXT NOT NULL, sequence BIGINT NOT NULL, kind TEXT NOT NULL, id TEXT NOT NULL,
        number INTEGER NOT NULL, stage TEXT NOT NULL, body TEXT NOT NULL,
        PRIMARY KEY (store, sequence), UNIQUE (store, stage, kind, id, number, sequence)""",
    "agentcfg_gates": "store TEXT NOT NULL PRIMARY KEY, body TEXT NOT NULL",
    # An entry is open while a write that it intended is neither confirmed nor ruled out.
    "agentcfg_history": """store TEXT NOT NULL, number INTEGER NOT NULL, body TEXT NOT NULL,
        is_open INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (store, number)""",
    "agentcfg_requests": """store TEXT NOT NULL, number INTEGER NOT NULL, correlation_id TEXT NOT NULL,
        plan_id TEXT NOT NULL, status TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (store, number)""",
    # The one approval request of a store that awaits typed text.
    "agentcfg_prompts": """store TEXT NOT NULL PRIMARY KEY, correlation_id TEXT NOT NULL,
        message_id BIGINT NOT NULL""",
}
"""The columns of each table."""

to_json = json.JSONEncoder(separators=(",", ":")).encode
"""A `body` column. It is ASCII, so no database encoding can refuse or alter it."""


def to_column(text: str) -> str:
    """A user's text for a column of its own, escaped as in JSON: PostgreSQL can't hold a NUL."""
    return to_json(text)[1:-1]


def from_column(column: str) -> str:
    """The reverse of `to_column`."""
    return str(json.loads(f'"{column}"')) if "\\" in column else column
