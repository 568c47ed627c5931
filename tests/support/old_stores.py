"""Stores and ledgers that earlier releases wrote, and how to open a copy of one.

`make_old_stores.py` made them, and tells each one's story. A folder of `STORIES` holds the projects'
sources, and under `sqlite/` and `postgres/`:

    store.db or dump.sql   the store, or a gateway's ledger
    gateway.json           the gateway's objects, and its URL
    printed.jsonl          commands that only read, each with the JSON that the release printed
    entries.jsonl          for each history entry, the objects that were new, changed or gone after it
    *.plan                 saved plans
"""

import json
import shutil
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

DATA = Path(__file__).resolve().parents[1] / "data"
STORIES = {
    "format-1-history/store": 1,
    "format-1-history/gateway": 1,
    "format-1-history/killed": 1,
    "format-2/store": 2,
    "format-2/gateway": 2,
    "format-2/killed": 2,
    "format-2/upgraded-store": 2,
    "format-2/upgraded-gateway": 2,
}
"""Each folder under tests/data, with the format of its tables."""
SECRETS = {"SHOP_CODE": "planted-shop-code", "MAIN_KEY": "planted-main-key"}
LITERAL = "planted-literal"
"""A sensitive value that the sources spell out."""
LISTS = {
    "providers": "provider",
    "managed_models": "managed_model",
    "llm_routes": "llm_route",
    "mcp_services": "mcp_service",
    "mcp_routes": "mcp_route",
    "agents": "agent",
    "agent_routes": "agent_route",
    "virtual_keys": "virtual_key",
}
"""The lists in the JSON of `get`, each with its kind."""


def by_key(printed):
    """The objects in the JSON of `get`, by `KIND/ID`."""
    return {
        f"{kind}/{item.get('id') or '/'.join(_model_name(item))}": item
        for name, kind in LISTS.items()
        for item in printed.get(name, ())
    }


def _model_name(item):
    return item["provider_id"], item["upstream_model"]


def gateway_state(gateway):
    """What a gateway double holds, as JSON data."""
    held = {name: list(gateway.held(kind).values()) for name, kind in LISTS.items()}
    return {"url": gateway.url, "clock": gateway.clock.isoformat(), **held}


def restore_gateway(gateway, state):
    """The reverse of `gateway_state`, into an empty double."""
    gateway.clock = datetime.fromisoformat(state["clock"])
    for name, kind in LISTS.items():
        gateway.held(kind).update({item.get("id") or _model_name(item): item for item in state[name]})


class OldStore:
    """A copy of one story in a workspace.

    With `postgres`, it goes into a new database of that server. A gateway's story needs an empty `gateway`,
    and its ledger is re-keyed to that double's URL.
    """

    def __init__(self, ws, story, *, postgres=None, gateway=None):
        self.ws, self.story, self.postgres, self.gateway = ws, story, postgres, gateway
        self._folder = DATA / story / ("postgres" if postgres else "sqlite")
        self._urls = ("", "")
        """The gateway's identity in the ledger, then and now."""
        shutil.copytree(
            DATA / story, ws.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("sqlite", "postgres")
        )
        for plan in self._folder.glob("*.plan"):
            shutil.copy(plan, ws.root / "shop")
        if gateway:
            state = json.loads((self._folder / "gateway.json").read_text())
            restore_gateway(gateway, state)
            self._urls = tuple(url.replace("127.0.0.1", "localhost") for url in (state["url"], gateway.url))
        self.file = ws.root / "shop/store.db"
        if postgres:
            self.database = postgres.new_database()
            postgres.sql(self._read("dump.sql"), self.database)
        else:
            self.database = "../shop/store.db"
            shutil.copy(self._folder / "store.db", self.file)
            if gateway:
                self._rekey_file()
        self.printed = {
            (line["project"], line["command"]): line["json"] for line in self._lines("printed.jsonl")
        }
        """By project and command, what the release printed."""

    def _read(self, name):
        return (self._folder / name).read_text().replace(*self._urls)

    def _lines(self, name):
        return [json.loads(line) for line in self._read(name).splitlines()]

    def _rekey_file(self):
        for table in self.tables():
            columns = {row[1] for row in self.sql(f"PRAGMA table_info({table})")}
            for column in columns & {"store", "body"}:
                self.sql("UPDATE {0} SET {1} = replace({1}, '{2}', '{3}')".format(table, column, *self._urls))

    @property
    def env(self):
        """The variables that the project files and the sources read."""
        store = self.gateway.url if self.gateway else self.database
        return {**SECRETS, "SHOP_STORE": store, "SHOP_LEDGER": self.database}

    def run(self, *arguments, project="shop", env=None, code=None):
        return self.ws.run(*arguments, "--project", project, env=self.env | (env or {}), code=code)

    def json(self, *arguments, code=0, **options):
        return self.run(*arguments, "--format", "json", code=code, **options).json

    def objects_after(self, number):
        """By `KIND/ID`, what the store held after that entry of the history."""
        objects = {}
        for line in self._lines("entries.jsonl"):
            if line["number"] <= number:
                objects |= line["objects"]
        return {key: item for key, item in objects.items() if item}

    def sql(self, statement):
        """Run a statement in the database, without agentcfg."""
        if self.postgres:
            return self.postgres.sql(statement, self.database)
        with closing(sqlite3.connect(self.file, isolation_level=None)) as connection:
            return connection.execute(statement).fetchall()

    def tables(self):
        catalog = (
            "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
            if self.postgres
            else "SELECT name FROM sqlite_master WHERE type = 'table'"
        )
        return sorted(name for (name,) in self.sql(catalog))

    def rows(self):
        """All that the database holds, by table."""
        return {table: sorted(self.sql(f"SELECT * FROM {table}"), key=repr) for table in self.tables()}

    def format(self):
        return self.sql("SELECT schema_version FROM agentcfg_meta")[0][0]
