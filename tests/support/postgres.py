"""A PostgreSQL server of the tests' own: in a temporary folder, on a free loopback port."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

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
        (folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # the server refuses to run as root
            self._run_as |= {"user": "nobody", "extra_groups": []}
            shutil.chown(folder, "nobody")
            shutil.chown(folder / "password", "nobody")
        options = ["--username=tester", "--pwfile=password", "--auth=password", "--no-sync", "--no-locale"]
        command = [programs / "initdb", *options, "--encoding=UTF8", self._data]
        subprocess.run(command, check=True, capture_output=True, **self._run_as)

    def start(self):
        import psycopg

        settings = [
            "listen_addresses=127.0.0.1",
            f"port={self.port}",
            "unix_socket_directories=",
            "fsync=off",
        ]
        command = [self._programs / "postgres", "-D", self._data, *(f"--{setting}" for setting in settings)]
        with self._log.open("a") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, **self._run_as)
        while self._process.poll() is None:
            try:
                return self.sql("SELECT 1")
            except psycopg.OperationalError:
                time.sleep(0.05)
        raise RuntimeError(f"PostgreSQL did not start:\n{self._log.read_text()}")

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
        self.sql(f"CREATE DATABASE {name}")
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
    """An empty database."""
    return postgres.new_database()


@pytest.fixture(params=["sqlite", "postgres"])
def sql_store(request, tmp_path):
    """What to pass as `--store` or `--ledger`: a path where no file is yet, then an empty database."""
    return (
        str(tmp_path / "store.db") if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    )
