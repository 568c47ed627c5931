"""Each guide runs from an empty folder, and prints what it shows."""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.support.manual import Reader, blocks, shows
from tests.support.mcp_servers import filesystem
from tests.support.model_double import ModelDouble
from tests.support.turns_double import TurnsDouble
from tests.support.workspace import REPO

GUIDES = REPO / "docs/guides"
WITH_A_GATEWAY = {"first-agent.md", "adopt.md", "upgrade-gateway.md"}

pytestmark = pytest.mark.skipif(
    not (shutil.which("jq") and shutil.which("curl")), reason="jq or curl is not installed"
)


@pytest.mark.parametrize(
    "name", sorted({page.name for page in GUIDES.glob("*.md")} - WITH_A_GATEWAY - {"lock.md"})
)
def test_a_guide_that_needs_no_gateway(ws, name):
    Reader(ws).follow(GUIDES / name)


@contextmanager
def sample_services(ws):
    """Start the sample server and a scripted model, and point a new project at their ports."""
    command = [sys.executable, "tickets_server.py", "0"]
    with (
        ModelDouble() as model,
        subprocess.Popen(command, cwd=ws.root, stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            model.plays["ticket 7"] = [{"call": "get_ticket", "arguments": {"id": 7}}, {"say": "An export."}]
            path, address = ws.root / "agents/services.yaml", server.stdout.readline().split()[-1]
            text = path.read_text().replace("http://localhost:11434", model.url)
            path.write_text(text.replace("http://127.0.0.1:8765/mcp", address))
            assert model.url in text and address in path.read_text()
            yield model
        finally:
            server.kill()


def test_the_readmes_five_commands(ws):
    [text] = [text for _, _, text in blocks(REPO / "README.md") if text.startswith("agentcfg init")]
    init, pull, serve, lock, run = (shlex.split(line, comments=True) for line in text.splitlines())
    ws.run(*init[1:], code=0)
    assert serve == ["python3", "tickets_server.py", "&"]
    with sample_services(ws) as model:
        ws.run(*lock[1:], code=0)
        assert ws.run(*run[1:], code=0).out == "An export.\n"
    sent = model.requests[-1]["body"]
    assert sent["model"] == pull[-1] and "The export failed" in sent["messages"][-1]["content"]
    ws.run("test", code=0)


def test_first_agent(ws, gateway):
    with TurnsDouble(gateway) as turns:
        turns.plays["Hello"] = [{"say": "Hello. Which ticket?"}]
        reader, page = Reader(ws, {"8019": gateway.url, "8080": turns.url}), GUIDES / "first-agent.md"
        reader.follow(page, slice(1))
        with sample_services(ws):
            reader.follow(page, slice(1, None))
    [request] = turns.requests
    assert request["headers"]["Authorization"] == f"Bearer {gateway.virtual_keys['assistant-key']['key']}"
    assert gateway.turn("translator") == ("main", "qwen3", [])


def test_adopt(ws, gateway):
    ws.run("init", "earlier", code=0)
    ws.run("apply", "--project", "earlier", "--store", gateway.url, "--ledger", "earlier.db", "--yes", code=0)
    gateway.log.clear()
    Reader(ws, {"8019": gateway.url}).follow(GUIDES / "adopt.md")
    assert gateway.writes == [("PUT", "/admin/agents/assistant")]  # the colleague's


def test_upgrade_gateway(ws, gateway):
    """The gateway is upgraded before the page's last block."""
    reader, page = Reader(ws, {"8019": gateway.url}), GUIDES / "upgrade-gateway.md"
    reader.follow(page, slice(-1))
    gateway.version = "0.7.3"
    reader.follow(page, slice(-1, None))
    assert "budget" not in gateway.agents["assistant"]["policy"]


def test_lock(ws):
    """The page's `npx` leads to the releases that are installed, so that nothing is downloaded."""
    cases = (f"*@{each}) exec {filesystem(each, '.')['command']} $3;;" for each in ("2026.1.14", "2026.8.31"))
    npx = ws.write("../bin/npx", f"#!/bin/sh\ncase $2 in {' '.join(cases)} esac\n")
    npx.chmod(0o755)
    reader = Reader(ws)
    reader.env["PATH"] = f"{npx.parent}{os.pathsep}{reader.env['PATH']}"
    reader.follow(GUIDES / "lock.md")


def test_shown_lines_must_be_whole_and_in_order():
    assert shows("a ... c\n...\ne", "a b c\nd\ne")
    assert not shows("e\na b c", "a b c\nd\ne")
    assert not shows("a b", "a b c")
