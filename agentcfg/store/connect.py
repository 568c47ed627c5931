"""Where an environment's settings lead: to a gateway, a PostgreSQL database or a SQLite file."""

import os
import re
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from agentcfg.data.system_text import to_system
from agentcfg.errors import AgentcfgError, StoreError, install_hint
from agentcfg.files import STATE_FOLDER
from agentcfg.model.environment import Environment
from agentcfg.model.project import is_gateway
from agentcfg.net import same_endpoint
from agentcfg.store.sql.database import Database
from agentcfg.store.sql.sqlite import SqliteDatabase

if TYPE_CHECKING:
    from agentcfg.store.gateway.store import GatewayStore

_FORMS = {
    "store": "write a file path, a postgresql:// URL, or a gateway's URL that starts with http:// or https://",
    "ledger": "write a file path or a postgresql:// URL",
}
# Taken for a path, each of these would be an empty store, named after what may hold a password.
_NO_PATH = re.compile(
    r"""://|\0|^:memory:$|^(?:https?|postgres(?:ql)?|sqlite|file):
    |(?:^|\s)(?:host|dbname|password)=|^[\w.-]+:(?:\d+(?:/|$)|[^\\/].*@)""",
    re.VERBOSE | re.IGNORECASE,
)


def default_store(environment: Environment) -> str:
    """The embedded store's path."""
    return f"{STATE_FOLDER}/{environment.name}.db"


def open_gateway(environment: Environment) -> "GatewayStore | None":
    """The environment's store, if that is a gateway. Nothing is contacted yet."""
    if not is_gateway(location := store_location(environment)):
        return None
    from agentcfg.store.gateway.store import GatewayStore

    return GatewayStore(location, environment)


def leads_to_gateway(environment: Environment, identity: str) -> bool | None:
    """Whether the environment's store is this gateway. None if that rests on a variable that is not set."""
    try:
        gateway = open_gateway(environment)
        return gateway is not None and same_endpoint(gateway.identity, identity)
    except AgentcfgError as error:
        written = environment.settings.store.strip()
        may_be_one = is_gateway(written) or written.startswith("${")
        return None if may_be_one and error.rule == "unknown-variable" else False


def store_identity(environment: Environment) -> str:
    """A text that is the same for all environments with this store, whichever folder they are in."""
    if gateway := open_gateway(environment):
        return gateway.identity
    with closing(open_database("store", store_location(environment), environment.root)) as database:
        return str(database.path) if isinstance(database, SqliteDatabase) else database.identity


def store_location(environment: Environment) -> str:
    """The store's path or URL. It may hold credentials."""
    return location_of("store", environment.settings.store, default_store(environment), environment)


def location_of(setting: str, written: str, default: str, environment: Environment) -> str:
    """What is `written` for a setting, with its variables filled in, or else the default."""
    location = environment.expand(written).strip() if written else default
    if not location:
        raise StoreError(f"`{setting}` is empty once its variables are filled in", hint=_FORMS[setting])
    return location


def open_database(setting: str, location: str, root: Path) -> Database:
    """The database at a URL, or at a path relative to `root`. Nothing is contacted or created yet."""
    if location.lower().startswith(("postgresql://", "postgres://")):
        try:
            from agentcfg.store.sql.postgres import PostgresDatabase
        except ImportError:
            raise StoreError(
                f"a PostgreSQL {setting} needs psycopg, which is not installed",
                hint=install_hint("postgres"),
            ) from None
        return PostgresDatabase(location)
    if _NO_PATH.search(location.removeprefix(f"{Path.cwd()}{os.sep}")):  # `--store` comes made absolute
        raise StoreError(f"`{setting}` is neither a file path nor a URL that it takes", hint=_FORMS[setting])
    root = Path(os.path.realpath(root))
    path = Path(os.path.realpath(root / os.path.expanduser(to_system(location))))  # noqa: PTH111 (Path's can raise)
    return SqliteDatabase(path, (path.relative_to(root) if path.is_relative_to(root) else path).as_posix())
