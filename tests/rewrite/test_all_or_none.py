"""Commands that write several files leave no half of their work, and harm no project around them."""

import subprocess
import sys

import pytest

from tests.support.builders import acp_agent

SIGNALLED = """
import os, signal, sys
from agentcfg.cli.main import run

number, event, ending = signal.Signals[sys.argv.pop(1)], sys.argv.pop(1), sys.argv.pop(1)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
sent = []

def send(name, arguments):
    if name == event and not sent and any(str(part).endswith(ending) for part in arguments):
        sent.append(number)
        os.kill(os.getpid(), number)

sys.addaudithook(send)
run()
"""


def signalled(ws, name, event, ending, *arguments):
    """Run a command that gets the signal just before it opens or renames the file with this ending."""
    command = [sys.executable, "-c", SIGNALLED, name, event, ending, *arguments]
    return subprocess.run(command, cwd=ws.root, capture_output=True, text=True)


def tree(ws):
    return {path: path.is_file() and path.read_bytes() for path in ws.root.rglob("*")}


@pytest.fixture
def deployed(site):
    site.deploy(*(acp_agent(name) for name in "abc"))
    return site


@pytest.mark.parametrize(
    "name, event, ending, arguments",
    [
        ("SIGTERM", "open", "out/agents/b.yaml", ["import", "out"]),
        ("SIGHUP", "open", "out/.gitignore", ["import", "out"]),
        ("SIGTERM", "open", "out/.gitignore", ["init", "new/out"]),
        ("SIGHUP", "os.rename", "agentcfg.yaml", ["fmt"]),
    ],
)
def test_a_signal_leaves_nothing_behind(ws, deployed, name, event, ending, arguments):
    ws.write("agentcfg.yaml", "sources:   [agents]\nname: shop\n")
    (ws.root / "out").mkdir()
    before = tree(ws)
    done = signalled(ws, name, event, ending, *arguments)
    assert (done.returncode, tree(ws)) == (1, before)
    assert "interrupted" in done.stderr


def test_what_kill_9_leaves_of_an_import_is_no_project(ws, deployed):
    signalled(ws, "SIGKILL", "open", "out/agents/b.yaml", "import", "out")
    assert (ws.root / "out/agents/a.yaml").exists()
    assert "there is no project file" in ws.run("validate", "--project", "out", code=1).text


@pytest.mark.parametrize(
    "settings, folder",
    [({}, "agents/copy"), ({}, "link/copy"), ({"sources": ["."]}, "copy"), ({}, "other/../agents/deep/er")],
)
def test_import_into_the_sources_is_refused(ws, deployed, settings, folder):
    deployed.configure(**settings)
    (ws.root / "link").symlink_to("agents")
    before = tree(ws)
    assert "lies among the sources of agentcfg.yaml" in ws.run("import", folder, code=1).err
    assert tree(ws) == before


@pytest.mark.parametrize("folder", ["copy", "agents/.copy", "agents/excluded", "agents/excluded/copy"])
def test_import_beside_the_sources_leaves_the_project_valid(ws, deployed, folder):
    deployed.configure(exclude=["agents/excluded"])
    ws.run("import", folder, code=0)
    assert deployed.changes() == {}


@pytest.mark.parametrize("folder", ["agents/old", "agents/old/copy", "agents/old/2025/copy"])
def test_import_below_a_glob_of_exclude(ws, deployed, folder):
    deployed.configure(exclude=["agents/old/*"])
    ws.run("import", folder, code=0)
    assert deployed.changes() == {}


def test_import_reads_only_the_sources_of_a_project_above(ws, deployed):
    ws.write("other/agentcfg.yaml", "sources: [agents]\nbogus: 1\n")
    assert "lies among the sources" in ws.run("import", "other/agents/copy", code=1).err
    ws.run("import", "other/copy", code=0)
