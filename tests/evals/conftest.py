import os
import shlex
import tempfile

import pytest

from tests.support.bench import Bench, copilot_cli
from tests.support.model_double import ModelDouble
from tests.support.turns_double import TurnsDouble


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The folder for temporary files, which every run must leave empty."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    for name in [name for name in os.environ if name.startswith("AGENTCFG_") and "_TEST_" not in name]:
        monkeypatch.delenv(name)
    return folder


@pytest.fixture
def on_mock(ws, scratch):
    return Bench(ws, scratch)


@pytest.fixture
def on_local(ws, scratch):
    with ModelDouble() as model:
        yield Bench(ws, scratch, "local", model, {"AGENTCFG_MODEL_URL": f"{model.url}/v1"})


@pytest.fixture(scope="session")
def copilot_program(tmp_path_factory):
    """The real CLI, with a cache of compiled JavaScript that outlasts each run's own temporary folder."""
    script = tmp_path_factory.mktemp("copilot") / "copilot"
    cache, program = shlex.quote(str(script.with_name("cache"))), shlex.quote(copilot_cli())
    script.write_text(f'#!/bin/sh\nNODE_COMPILE_CACHE={cache} exec {program} "$@"\n')
    script.chmod(0o755)
    return str(script)


@pytest.fixture
def on_copilot(ws, scratch, copilot_program):
    with ModelDouble() as model:
        env = {
            "COPILOT_CLI_PATH": copilot_program,
            "COPILOT_SKIP_CLI_DOWNLOAD": "1",
            "AGENTCFG_MODEL_URL": f"{model.url}/v1",
        }
        yield Bench(ws, scratch, "copilot", model, env)


@pytest.fixture
def on_gateway(ws, scratch, gateway):
    with TurnsDouble(gateway) as turns:
        env = {"AGENTCFG_TURNS_URL": turns.url, "AGENTCFG_VIRTUAL_KEY": turns.KEY}
        yield Bench(ws, scratch, "gateway", turns, env)


@pytest.fixture(params=["mock", "local", "copilot", "gateway"])
def bench(request):
    return request.getfixturevalue(f"on_{request.param}")
