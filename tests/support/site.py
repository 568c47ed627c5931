"""A project with one store, for tests of plan and apply."""

import hashlib
import shutil
from contextlib import contextmanager

import pytest

from agentcfg import Manager
from agentcfg.compiler import load_environment
from agentcfg.compose.project import Options
from agentcfg.ledger.target import open_target

_SQLITE_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table'"
_POSTGRES_TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"


class Site:
    def __init__(self, ws, store=None, *, gateway=None, name="shop", ledger=None):
        self.ws, self.gateway, self.name = ws, gateway, name
        self.store = store or str(ws.root / ".agentcfg" / "default.db")
        self._fixed = {key: value for key, value in (("store", store), ("ledger", ledger)) if value}
        self.configure()

    def configure(self, **settings):
        """Write the project file anew."""
        self.ws.write("agentcfg.yaml", {"name": self.name, "sources": ["agents"], **self._fixed, **settings})

    def define(self, *documents):
        """Make these the whole sources, one file each."""
        shutil.rmtree(self.ws.root / "agents", ignore_errors=True)
        (self.ws.root / "agents").mkdir()
        for number, document in enumerate(documents):
            self.ws.write(f"agents/{number}.json", document)
        if self.gateway:
            self.gateway.provide(*(document for document in documents if "runtime" in document))

    def plan(self, *arguments, env=None):
        return self.ws.run("plan", *arguments, "--format", "json", env=env, code=0).json

    def changes(self, *arguments, env=None):
        """The plan, as an action for each id."""
        return {change["id"]: change["action"] for change in self.plan(*arguments, env=env)["changes"]}

    def apply(self, *arguments, env=None, code=0):
        return self.ws.run("apply", "--yes", *arguments, env=env, code=code)

    def deploy(self, *documents, env=None):
        self.define(*documents)
        return self.apply(env=env)

    def refusal(self, command, *arguments, env=None):
        """The first diagnostic of a command that must fail."""
        return self.ws.run(command, *arguments, "--format", "json", env=env, code=1).json["diagnostics"][0]

    def stored(self):
        """Every stored object by id, in clear."""
        output = self.ws.run("get", "--show-secrets", "--format", "json", code=0).json
        return {item["id"]: item for item in (*output["agents"], *output["agent_routes"])}

    def history(self):
        return self.ws.run("history", "--format", "json", code=0).json["applies"]

    def hotfix(self, agent_id, **fields):
        """Change an agent behind the project's back."""
        with Manager(self.store) as manager:
            manager.update(agent_id, manager.get(agent_id).to_wire() | fields)

    @contextmanager
    def target(self):
        with open_target(load_environment(Options(project=self.ws.root))) as target:
            yield target

    def ledger_text(self):
        """All that the ledger's database holds, by its own catalog, but for a SQL store's objects."""
        with self.target() as target:
            database = target.ledger.database
            catalog = _POSTGRES_TABLES if database.identity.startswith("postgres") else _SQLITE_TABLES
            tables = sorted({name for (name,) in database.query(catalog)} - {"agentcfg_objects"})
            return repr({name: database.query(f"SELECT * FROM {name}") for name in tables})


@pytest.fixture
def quick_scrypt(monkeypatch):
    """scrypt at its lowest cost, for tests that make many plans with literal credentials.

    Such a plan then has another id than in a process of its own.
    """
    real = hashlib.scrypt
    monkeypatch.setattr(hashlib, "scrypt", lambda password, **cost: real(password, **cost | {"n": 2}))


@pytest.fixture
def site(ws):
    """On the embedded store."""
    return Site(ws)


@pytest.fixture
def sql_site(ws, sql_store):
    """On SQLite, then on PostgreSQL."""
    return Site(ws, sql_store)


@pytest.fixture
def gateway_site(ws, gateway):
    """On the gateway double."""
    return Site(ws, gateway.url, gateway=gateway, ledger="ledger.db")


@pytest.fixture(params=["sqlite", "postgres", "gateway"])
def any_site(request, ws):
    """On each kind of store."""
    if request.param == "gateway":
        return request.getfixturevalue("gateway_site")
    return Site(ws, request.getfixturevalue("postgres_url") if request.param == "postgres" else None)
