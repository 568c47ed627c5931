"""Connecting to PostgreSQL, with a limit on every wait, and what its failures mean.

The driver's text can quote a user or a row, so none of it is shown.
"""

import logging
import re
import threading
import time
from contextlib import closing
from contextvars import ContextVar
from typing import Any

import psycopg
from psycopg.abc import RV, PQGen

from agentcfg.errors import StoreError
from agentcfg.store.sql.database import BUSY_SECONDS
from agentcfg.store.sql.tables import Row

SILENT_SECONDS: float = BUSY_SECONDS + 5
"""How long the server may say nothing. One that is waiting for another transaction answers sooner."""
BRIEF_SECONDS = 2

watch_stop: ContextVar[threading.Event | None] = ContextVar("watch_stop", default=None)
"""In the thread of a watch, the event that ends it. Once it is set, that thread waits only briefly."""

# Without a handler, Python prints psycopg's warnings, which quote the server.
logging.getLogger("psycopg").addHandler(logging.NullHandler())

# With these, the server drops the locks of a machine that vanished after about a minute, not two hours.
_KEEPALIVES = "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3"
_QUOTED = re.compile(r""""[^"\n]*"|'[^'\n]*'""")
_SESSION_POOLING = "connect to the server directly, or set PgBouncer's `pool_mode = session`"
_SEE_OUTCOME = "a transaction lands whole or not at all; plan again to see"

# libpq gives no code for a failure to connect. The first pattern that its text holds names the cause.
_CONNECT_CAUSES = {
    "does not match host name": (
        "the server's certificate is for another host name",
        "connect by a name that the certificate holds",
    ),
    "certificate verify failed": (
        "the server's certificate is not trusted, or has expired",
        "name its authority's certificate with `sslrootcert`",
    ),
    "certificate file|private key file": (
        "a certificate or key file is missing or can't be used",
        "check `sslrootcert`, `sslcert` and `sslkey`; a key must have mode 0600",
    ),
    "too many|connection slots|no more connections": (
        "the limit on connections is reached",
        "try again, or raise the limit of the server, the database, the user or the pooler",
    ),
    "unsupported startup parameter": (
        "a pooler such as PgBouncer refuses the URL's `options`, which carry `search_path`",
        "connect to the server directly, or add `options` to PgBouncer's `ignore_startup_parameters`",
    ),
    "password|authentication failed": (
        "the user or password was not accepted",
        "check the URL's credentials, or PGPASSWORD",
    ),
    "pg_hba": ("the server does not admit this user from this host", "check the server's pg_hba.conf"),
    'role ""|no such user': ("the server does not admit this user", "check the user in the URL"),
    "permission denied for database": ("this user may not connect", "grant it CONNECT on the database"),
    'database "" does not exist|no such database': (
        "the database does not exist",
        "create it first; agentcfg creates only its tables",
    ),
    "not currently accepting": ("the database is closed to connections", "check its ALLOW_CONNECTIONS"),
    "system is": ("the server is starting or stopping", "try again"),
    'parameter ""|command-line argument': ("the server refuses a setting", "check `options` in the URL"),
    r"invalid \w+ value|bad value|invalid port|could not match": (
        "a parameter has a value that is not valid",
        "check the URL and the PG* variables",
    ),
    "session is|hot standby mode": ("no server is of the kind asked for", "check `target_session_attrs`"),
    "ssl": ("TLS could not be set up", "check `sslmode` and the certificates in the URL"),
    "refused": ("the connection was refused", "check the host and port, and that the server is running"),
    "no such file": ("no server listens on that socket", "check the host, and that the server is running"),
    "timeout": ("the server did not answer in time", "check the host and port, and any firewall"),
    "translate host name|resolve host|idna": ("the host name is not known", "check its spelling"),
    "": ("the connection failed", "check the URL, for example with psql"),
}
_CAUSES = {
    "42501": (
        "permission denied",
        "grant this user USAGE on the schema and the agentcfg_* tables, and CREATE for the first apply",
    ),
    "25006": ("the database is read-only", "use the primary server, and a user who may write"),
    "53100": ("the server's disk is full", "free some space and try again"),
    "55P03": (f"another transaction has kept it locked for {BUSY_SECONDS} s", "try again"),
    "42P07": ("a table named agentcfg_* is not ours", "use another database or schema"),
    "42P01": ("one of the agentcfg_* tables is missing", "restore it from a backup"),
    "57014": ("the server cancelled a statement", "check its `statement_timeout`, and try again"),
}


class SilentServerError(psycopg.Error):
    """The connection was open, but the server said nothing for too long."""


class Connection(psycopg.Connection[Row]):
    """Closes itself if the server is silent. Keepalives can't tell: a stalled server's host answers."""

    brief = False
    """Whether to wait only `BRIEF_SECONDS`."""

    def wait(self, gen: PQGen[RV], *args: Any, **kwargs: Any) -> RV:
        """Wait as psycopg does, but give up on a silent server. psycopg does all its waiting here."""
        try:
            return super().wait(self._until_silent(gen), *args, **kwargs)
        except SilentServerError:
            self.close()
            raise

    def _until_silent(self, steps: PQGen[RV]) -> PQGen[RV]:
        """The steps, ended by a long silence. psycopg tells several times a second if the socket is ready."""
        stop, heard = watch_stop.get(), time.monotonic()
        try:
            wanted = next(steps)
            while True:
                ready = yield wanted
                brief = self.brief or (stop and stop.is_set())
                if ready:
                    heard = time.monotonic()
                elif time.monotonic() - heard > (BRIEF_SECONDS if brief else SILENT_SECONDS):
                    raise SilentServerError("timeout")
                wanted = steps.send(ready)
        except StopIteration as end:
            result: RV = end.value
            return result

    def server_process(self) -> int:
        """The id of the server's process that answers now."""
        [(pid,)] = self.execute("SELECT pg_backend_pid()").fetchall()
        return int(pid)


def _connect(parameters: dict[str, Any]) -> Connection:
    """A new connection. It prepares no statements, which a pooler could pass on to its next client."""
    defaults = {"connect_timeout": "10", "application_name": "agentcfg", "keepalives_idle": "30"}
    settings: dict[str, Any] = defaults | parameters | {"client_encoding": "UTF8"}
    return Connection.connect(autocommit=True, prepare_threshold=None, **settings)


def open_connection(parameters: dict[str, Any], identity: str) -> Connection:
    """A new connection with our session settings, or a `StoreError` that says why there is none."""
    try:
        connection = _connect(parameters)
        connection.execute(_KEEPALIVES)
    except (psycopg.Error, UnicodeError) as error:
        raise _connect_failure(identity, error) from None
    return connection


def require_own_session(connection: Connection, parameters: dict[str, Any], identity: str) -> None:
    """Raise unless the connection has a server session to itself, as a lock needs."""
    try:
        shared = _shares_session(connection, parameters)
    except psycopg.Error as error:
        raise _connect_failure(identity, error) from None
    if shared:
        problem = "its pooler is in transaction mode, where a lock would pass to other clients"
        raise StoreError(f"can't lock {identity}: {problem}", hint=_SESSION_POOLING)


def _shares_session(connection: Connection, parameters: dict[str, Any]) -> bool:
    """Whether a pooler lends the connection's session to other clients between transactions.

    No pooler tells its mode. So a second client takes turns with this one: each must keep its process.
    """
    first = connection.server_process()
    if first == connection.info.backend_pid:  # a pooler makes up the id that it gives at login
        return False
    with closing(_connect(parameters)) as other:
        other.brief = True
        try:
            second = other.server_process()
        except SilentServerError:  # the pool is used up, and our idle session was not lent
            return connection.server_process() != first
        turns = [client.server_process() for client in (other, connection, connection, other)]
    return first == second or turns != [second, first, first, second]


def _connect_failure(identity: str, error: psycopg.Error | UnicodeError) -> StoreError:
    """Why a connection could not be made."""
    text = _QUOTED.sub('""', str(error).replace("'idna'", "idna")).lower()  # a name must not pass for a cause
    cause, hint = next(words for sign, words in _CONNECT_CAUSES.items() if re.search(sign, text))
    return StoreError(f"can't connect to {identity}: {cause}", hint=hint)


def statement_failure(identity: str, error: psycopg.Error, *, write: bool) -> StoreError:
    """Why a statement failed."""
    code = error.sqlstate or ""
    if code in _CAUSES:
        cause, hint = _CAUSES[code]
    elif isinstance(error, SilentServerError):
        cause, hint = "the server stopped answering", _SEE_OUTCOME if write else "check it, and try again"
    elif "statement pooling mode" in str(error):
        cause, hint = "its pooler is in statement mode, which allows no transaction", _SESSION_POOLING
    elif code.startswith(("08", "57P")) or (not code and isinstance(error, psycopg.OperationalError)):
        cause, hint = "the connection was lost", _SEE_OUTCOME
    else:
        condition = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(error).__name__).lower()
        cause, hint = condition + (f" (SQLSTATE {code})" if code else ""), "see the server's log"
    return StoreError(f"can't {'write to' if write else 'read'} {identity}: {cause}", hint=hint)
