"""The compiler takes files, variables and its working directory only from the host that it is handed."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from agentcfg.compiler import compile_sources, validate_sources
from agentcfg.compose.project import Options
from agentcfg.model.kinds import Key
from agentcfg.source.host import Host
from agentcfg.source.revision import merge_base
from benchmarks.fleets import write_files
from tests.support.builders import builtin_agent
from tests.support.git import commit


@pytest.fixture
def repo(ws):
    """A broken commit, then a sound one, and a work tree that holds neither."""
    ws.write(
        "fleet/agentcfg.yaml", {"name": "p", "sources": ["agents"], "secrets": ["KEY"], "store": "${DB}"}
    )
    ws.write("fleet/prompt.md", "Committed.")
    ws.write("fleet/agents/.old/gone.yaml", builtin_agent("gone"))
    ws.write("fleet/agents/a.yaml", {"nmae": "x"} | builtin_agent("a"))
    commit(ws.root)
    agent = builtin_agent("a", system_prompt={"$file": "../prompt.md"}) | {"description": "${KEY}"}
    ws.write("fleet/agents/a.yaml", agent)
    commit(ws.root)
    shutil.rmtree(ws.root / "fleet")
    ws.write("agentcfg.yaml", {"name": "other"})
    ws.write("fleet/prompt.md", "Edited.")
    ws.write("fleet/agents/b.yaml", builtin_agent("b"))
    return ws.root.resolve()


@pytest.fixture
def revision(repo):
    with ExitStack() as stack:
        yield lambda name: stack.enter_context(merge_base(repo, name))


def test_a_revision_compiles_with_its_own_files_and_variables(repo, revision, monkeypatch):
    monkeypatch.setenv("KEY", "from the process")
    monkeypatch.setenv("DB", "process.db")
    host = Host(revision("HEAD"), repo / "fleet/agents", {"KEY": "handed in", "DB": "handed.db"})
    desired = compile_sources(Options(paths=(Path("a.yaml"),), host=host), read_secrets=True)
    [agent] = desired.agents
    assert (agent.id, agent.description, agent.runtime.builtin.system_prompt) == (
        "a",
        "handed in",
        "Committed.",
    )
    assert desired.selected == {Key("agent", "a")}
    environment = desired.environment
    assert (environment.project, environment.root) == ("p", repo / "fleet")
    assert environment.expand("${DB}") == "handed.db"
    [doubt] = desired.check_deletions([Key("agent", "gone")])
    assert (doubt.rule, doubt.location.file) == ("unread-deletion", ".old/gone.yaml")


def test_findings_in_a_revision_name_files_as_in_the_work_tree(repo, revision):
    host = Host(revision("HEAD~"), repo, {})
    [found] = validate_sources(Options(project=Path("fleet"), host=host)).diagnostics
    assert (found.rule, found.location.file, found.location.line) == ("unknown-key", "fleet/agents/a.yaml", 2)
    assert "nmae" in found.location.snippet


@pytest.mark.skipif(sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_the_command_forks_and_the_python_api_does_not(ws):
    write_files(ws.root, 130)
    script = """if True:
        import os, agentcfg, agentcfg.cli.main
        forks = []
        os.register_at_fork(before=lambda: forks.append(1))
        agentcfg.validate_project("agents")
        agentcfg.compile_project("agents", read_secrets=False)
        by_api = len(forks)
        agentcfg.cli.main.main(["validate", "agents"])
        print(by_api, bool(forks))
    """
    result = subprocess.run([sys.executable, "-c", script], cwd=ws.root, capture_output=True, text=True)
    assert result.stdout.splitlines()[-1] == "0 True"


@pytest.mark.skipif(sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
@pytest.mark.parametrize(("victim", "printed"), [("os.getpid()", "True\n"), ("parent", "")])
def test_a_killed_worker_or_parent_leaves_nothing_waiting(victim, printed):
    script = f"""if True:
        import os
        from agentcfg.source.parallel import parallel_map
        from agentcfg.source.host import Host
        parent = os.getpid()
        def work(item):
            if item == 199 and os.getpid() != parent:
                os.kill({victim}, 9)
            return item
        print(parallel_map(Host(may_fork=True), work, range(200)) == list(range(200)))
    """
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert (result.stdout, result.stderr) == (printed, "")
