"""A PostgreSQL server of the tests' own: in a temporary folder, on a free loopback port."""

import hashlib
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import trustme

PASSWORD = "pg-planted-password"


def _programs():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = found[-1] if found else shutil.which("initdb")
    return initdb and Path(initdb).resolve().parent


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Postgres:
    def __init__(self, programs, folder):
        self.port = free_port()
        self._numbers = itertools.count()
        self._data = folder / "data"
        self._log = folder / "log"
        self._programs = programs
        self._run_as = {"cwd": folder}
        # The server would keep it in a form that is slow to check, at every connection.
        (folder / "password").write_text("md5" + hashlib.md5(f"{PASSWORD}tester".encode()).hexdigest())
        authority = trustme.CA()
        self.authority = folder / "authority.pem"
        """Has signed the server's certificate, which is for the name `localhost` alone."""
        authority.cert_pem.write_to_path(self.authority)
        self._certificate = folder / "server.pem"
        authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(self._certificate)
        self._certificate.chmod(0o600)
        if os.geteuid() == 0:  # the server refuses to run as root
            self._run_as |= {"user": "nobody", "extra_groups": []}
            for path in (folder, folder / "password", self._certificate):
                shutil.chown(path, "nobody")
        options = ["--username=tester", "--pwfile=password", "--auth=password", "--no-sync", "--no-locale"]
        command = [programs / "initdb", *options, "--encoding=UTF8", self._data]
        subprocess.run(command, check=True, capture_output=True, **self._run_as)

    def start(self, *, tls=False):
        settings = [
            "listen_addresses=127.0.0.1",
            f"port={self.port}",
            "unix_socket_directories=",
            "fsync=off",
            "autovacuum=off",
            "shared_buffers=16MB",
            "wal_level=minimal",
            "max_wal_senders=0",
            f"ssl={tls}",
            f"ssl_cert_file={self._certificate}",
            f"ssl_key_file={self._certificate}",
        ]
        command = [self._programs / "postgres", "-D", self._data, *(f"--{setting}" for setting in settings)]
        self._process = self._serve(command, self.url())

    def _serve(self, command, url):
        """Start a server, and return its process once it answers at the URL."""
        import psycopg

        with self._log.open("a") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, **self._run_as)
        while process.poll() is None:
            try:
                self.sql("SELECT 1", url)
            except psycopg.OperationalError:
                time.sleep(0.05)
            else:
                return process
        raise RuntimeError(f"{command[0]} did not start:\n{self._log.read_text()}")

    @contextmanager
    def pooler(self, url, **settings):
        """The same database's URL through a PgBouncer with these settings."""
        if not (program := shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")):
            pytest.skip("PgBouncer is not installed (on Debian, the package pgbouncer)")
        port, users, file = free_port(), self._log.with_name("users"), self._log.with_name("pgbouncer.ini")
        settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": ""}
        settings |= {"auth_type": "plain", "auth_file": users}
        users.write_text(f'"tester" "{PASSWORD}"\n')
        lines = ["[databases]", f"* = host=127.0.0.1 port={self.port}", "[pgbouncer]"]
        file.write_text("\n".join([*lines, *(f"{key} = {value}" for key, value in settings.items()), ""]))
        pooled = url.replace(f":{self.port}/", f":{port}/")
        with self._serve([program, file], pooled) as process:
            try:
                yield pooled
            finally:
                process.kill()

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    def url(self, database="postgres"):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def sql(self, statement, url=None):
        import psycopg

        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{next(self._numbers)}"
        version = float((self._data / "PG_VERSION").read_text())
        self.sql(f"CREATE DATABASE {name} {'STRATEGY file_copy' if version >= 15 else ''}")  # the quicker way
        return self.url(name)


@pytest.fixture(scope="session")
def postgres():
    pytest.importorskip("psycopg", reason="psycopg is not installed")
    if not (programs := _programs()):
        pytest.skip("PostgreSQL's server is not installed (on Debian, the package postgresql)")
    with tempfile.TemporaryDirectory(prefix="agentcfg-pg-") as folder:
        server = Postgres(programs, Path(folder))
        server.start()
        yield server
        server.stop()


@pytest.fixture
def postgres_url(postgres):
    """An empty database. It is dropped at once, since hundreds of them take a minute to delete."""
    url = postgres.new_database()
    yield url
    postgres.sql(f"DROP DATABASE IF EXISTS {url.rpartition('/')[2]} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def sql_store(request, tmp_path):
    """What to pass as `--store` or `--ledger`: a path where no file is yet, then an empty database."""
    return (
        str(tmp_path / "store.db") if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    )
