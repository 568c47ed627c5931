"""From an environment's settings to its store and ledger. Opening them creates and contacts nothing."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from agentcfg.errors import AgentcfgError, StoreError
from agentcfg.model.desired import Environment
from agentcfg.model.project import is_gateway
from agentcfg.store.database import Database
from agentcfg.store.ledger import Ledger
from agentcfg.store.protocol import Store
from agentcfg.store.sql_store import SqlStore
from agentcfg.store.sqlite import SqliteDatabase
from agentcfg.store.state_folder import STATE_FOLDER

DEFAULT_LEDGER = f"{STATE_FOLDER}/ledger.db"
"""One for all of a project's gateways, so that two environments on one gateway share its gates."""

_FORMS = {
    "store": "write a file path, a postgresql:// URL, or a gateway's http(s):// URL",
    "ledger": "write a file path or a postgresql:// URL",
}
# Taken for a path, each of these would be an empty store, named after what may hold a password.
_NO_PATH = re.compile(
    r"""://|\0|^:memory:$|^(?:https?|postgres(?:ql)?|sqlite|file):
    |(?:^|\s)(?:host|dbname|password)=|^[\w.-]+:(?:\d+(?:/|$)|[^\\/].*@)""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Target:
    """A store and the ledger that goes with it."""

    store: Store
    ledger: Ledger


@contextmanager
def open_target(environment: Environment) -> Iterator[Target]:
    """The environment's store and ledger, for the length of the block."""
    location = _store_location(environment)
    if not is_gateway(location):
        with closing(_database("store", location, environment.root)) as database:
            yield Target(SqlStore(database), Ledger(database))
        return
    from agentcfg.store.gateway import GatewayStore

    with (
        closing(_gateway_ledger(environment)) as database,
        closing(GatewayStore(location, environment)) as store,
    ):
        yield Target(store, Ledger(database, store.identity))


def default_store(environment: Environment) -> str:
    """The embedded store's path."""
    return f"{STATE_FOLDER}/{environment.name}.db"


def leads_to_gateway(environment: Environment, identity: str) -> bool:
    """Whether the environment's store is this gateway, as far as the variables that are set can tell."""
    from agentcfg.store.gateway.connection import parse_address

    try:
        location = _store_location(environment)
        return is_gateway(location) and parse_address(location).identity == identity
    except AgentcfgError:
        return False


def ledger_identity(environment: Environment) -> str | None:
    """The ledger that the environment would use for a gateway. None if its setting can't be read here."""
    try:
        with closing(_gateway_ledger(environment)) as database:
            return database.identity
    except AgentcfgError:
        return None


def _store_location(environment: Environment) -> str:
    return _location("store", environment.settings.store, default_store(environment), environment)


def _gateway_ledger(environment: Environment) -> Database:
    location = _location("ledger", environment.settings.ledger, DEFAULT_LEDGER, environment)
    return _database("ledger", location, environment.root)


def _location(setting: str, written: str, default: str, environment: Environment) -> str:
    location = environment.expand(written).strip() if written else default
    if not location:
        raise StoreError(f"`{setting}` is empty once its variables are filled in", hint=_FORMS[setting])
    return location


def _database(setting: str, location: str, root: Path) -> Database:
    if location.lower().startswith(("postgresql://", "postgres://")):
        try:
            from agentcfg.store.postgres import PostgresDatabase
        except ImportError:
            raise StoreError(
                f"a PostgreSQL {setting} needs psycopg, which is not installed",
                hint="install agentcfg with its `postgres` extra",
            ) from None
        return PostgresDatabase(location)
    if _NO_PATH.search(location.removeprefix(f"{Path.cwd()}{os.sep}")):  # `--store` comes made absolute
        raise StoreError(f"`{setting}` is neither a file path nor a URL that it takes", hint=_FORMS[setting])
    root = Path(os.path.realpath(root))
    path = Path(os.path.realpath(root / os.path.expanduser(location)))  # noqa: PTH111 (Path's can raise)
    return SqliteDatabase(path, (path.relative_to(root) if path.is_relative_to(root) else path).as_posix())
