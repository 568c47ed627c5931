"""A PostgreSQL URL, and what can be said of it and its failures without showing a credential."""

import getpass
import os
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from agentcfg.errors import StoreError
from agentcfg.store.database import BUSY_SECONDS

# libpq gives no code for a failure to connect, and its text names the user.
_CONNECT_CAUSES = (
    ("password", "the user or password was not accepted", "check the URL's credentials, or PGPASSWORD"),
    ("pg_hba", "the server does not admit this user from this host", "check the server's pg_hba.conf"),
    ('role "', "the server does not admit this user", "check the user in the URL"),
    ("permission denied", "this user may not connect", "grant it CONNECT on the database"),
    ('database "', "the database does not exist", "create it first; agentcfg creates only its tables"),
    ("refused", "the connection was refused", "check the host and port, and that the server is running"),
    ("no such file", "no server listens on that socket", "check the host, and that the server is running"),
    ("timeout", "the server did not answer in time", "check the host and port, and any firewall"),
    ("host name", "the host name is not known", "check its spelling"),
    ("resolve host", "the host name is not known", "check its spelling"),
    ("too many", "the server has no connection to spare", "try again"),
    ("system is", "the server is starting or stopping", "try again"),
    ("ssl", "TLS could not be set up", "check `sslmode` and the certificates in the URL"),
    ("", "the connection failed", "check the URL, for example with psql"),
)
_CAUSES = {
    "42501": ("permission denied", "grant this user the agentcfg_* tables, and CREATE for the first apply"),
    "25006": ("the database is read-only", "use the primary server, and a user who may write"),
    "53100": ("the server's disk is full", "free some space and try again"),
    "55P03": (f"another transaction has kept it locked for {BUSY_SECONDS} s", "try again"),
    "42P07": ("a table named agentcfg_* is not ours", "use another database or schema"),
}


def parse_url(url: str) -> dict[str, Any]:
    """libpq's connection parameters."""
    unreadable = StoreError(
        "the PostgreSQL URL can't be read",
        hint="write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
        "with special characters in the password percent-encoded (@ as %40, / as %2F)",
    )
    try:
        parameters = conninfo_to_dict("postgresql://" + url.partition("://")[2])
    except (psycopg.Error, UnicodeError):
        raise unreadable from None
    # A bare @ or / in a password spills the rest of it into these, which are shown.
    host, port, name = (str(parameters.get(key, "")) for key in ("host", "port", "dbname"))
    if "@" in host + name or port.strip("0123456789,"):
        raise unreadable
    return parameters


def url_identity(parameters: dict[str, Any]) -> str:
    """One spelling for each database, without credentials."""

    def setting(key: str, variable: str) -> str:
        return str(parameters.get(key) or os.environ.get(variable, ""))

    host = setting("host", "PGHOST") or setting("hostaddr", "PGHOSTADDR")
    if host.startswith("/"):
        host = host.rstrip("/").replace("/", "%2F")
    elif host in ("127.0.0.1", "::1"):
        host = "localhost"
    else:
        host = f"[{host.lower()}]" if ":" in host else host.lower()
    port = setting("port", "PGPORT") or "5432"
    name = setting("dbname", "PGDATABASE") or setting("user", "PGUSER") or getpass.getuser()
    options = setting("options", "PGOPTIONS").split()
    schema = next(
        (f"?{word[word.index('search_path=') :]}" for word in options if "search_path=" in word), ""
    )
    return f"postgresql://{host}{'' if port == '5432' else f':{port}'}/{name}{schema}"


def connect_failure(identity: str, error: psycopg.Error) -> StoreError:
    """Why a connection could not be made."""
    text = str(error).lower()
    cause, hint = next((cause, hint) for sign, cause, hint in _CONNECT_CAUSES if sign in text)
    return StoreError(f"can't connect to {identity}: {cause}", hint=hint)


def statement_failure(identity: str, error: psycopg.Error, *, write: bool) -> StoreError:
    """Why a statement failed. The server's DETAIL can quote a row, so it is left out."""
    if error.sqlstate in _CAUSES:
        cause, hint = _CAUSES[error.sqlstate]
    elif error.sqlstate is None or error.sqlstate.startswith(("08", "57P")):
        cause, hint = "the connection was lost", "a transaction lands whole or not at all; plan again to see"
    else:
        cause, hint = error.diag.message_primary or error.sqlstate, "see the server's log"
    return StoreError(f"can't {'write to' if write else 'read'} {identity}: {cause}", hint=hint)
