"""Cases that run on an input and on a tenth of it, to show that the cost grows no faster than the input."""

import atexit
import json
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import loads
from benchmarks.fleets import (
    SERVICE,
    commit,
    write_bundle,
    write_files,
    write_served,
    write_teams,
    write_with_services,
)
from benchmarks.process import REPO, Case, agentcfg, script
from tests.support.model_double import ModelDouble

MOST_RATIO = 12.0
Prepare = Callable[[Path, int], Case]
_RESTORE = "git checkout --quiet ."


def _on(write: Callable[[Path, int], Path], *words: str, exit_code: int = 0, before: str = "") -> Prepare:
    return lambda folder, count: agentcfg(write(folder, count), *words, exit_code=exit_code, before=before)


def _applied(folder: Path, count: int, *store: str) -> Path:
    documents = [
        "kind: Provider\nid: main\nprovider_type: ollama\n",
        *map(SERVICE.format, ("handbook", "cases")),
    ]
    (write_served(folder, count) / "agents" / "used.yaml").write_text("---\n".join(documents))
    agentcfg(commit(folder), "apply", "--yes", *store).run()
    return folder


def _rotation(folder: Path, count: int) -> Case:
    """The gateway has a process of its own, since a child's peak memory counts what the benchmark holds."""
    command = [sys.executable, "-m", "benchmarks.gateway"]
    gateway = subprocess.Popen(command, cwd=REPO, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(gateway.communicate)
    assert gateway.stdout
    store = (f"--store={gateway.stdout.readline().strip()}", "--ledger=ledger.db")
    return agentcfg(_applied(folder, count, *store), "rotate", "virtual_key/desk-00000-key", "--yes", *store)


def _turn(folder: Path, count: int) -> Case:
    """With the tests' model double, which answers at once."""
    model = ModelDouble().__enter__()
    model.plays["Hello"] = [{"say": "Hello."}]
    (loads.write_documents(folder, count) / "agentcfg.yaml").write_text("name: fleet\nsources: [agents]\n")
    return agentcfg(folder, "run", "desk-00000", "Hello", "--model=double", f"--model-url={model.url}/v1")


def _first_edit(folder: Path, count: int) -> Case:
    return script(write_served(folder, count), "editor", "agents/team-00/desk-00000.yaml")


def _edited(write: Callable[[Path, int, bool], Path], folder: Path, size: int) -> Path:
    """An edit, after what it edits has been applied."""
    agentcfg(write(folder, size, False), "apply", "--yes", "agents").run()
    return write(folder, size, True)


def _misspelt(folder: Path, count: int) -> Path:
    return commit(write_files(folder, count, broken=True))


def _servers(folder: Path, count: int) -> Path:
    """A client's file of MCP servers, each of them the example's."""
    server = {
        "command": sys.executable,
        "args": [f"{REPO}/examples/support-platform/servers/samples.py", "docs"],
    }
    folder.mkdir()
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": {f"docs-{n}": server for n in range(count)}}))
    return folder


def _services(folder: Path, count: int) -> Path:
    agentcfg(_servers(folder, count), "import", "project", "--from=mcp.json").run()
    return folder / "project"


_locked = partial(write_with_services, locked=True)
_PLAN = ("plan", "--detailed-exitcode", "agents")

# A case's name, with a place for its size; the larger size; and what prepares it.
CASES: dict[str, tuple[int, Prepare]] = {
    "`validate`, {:,} files": (10_000, _on(write_files, "validate", "agents")),
    "`validate`, a bundle of {:,}": (10_000, _on(write_bundle, "validate", "agents")),
    "`validate`, {:,} documents in one file": (10_000, _on(loads.write_documents, "validate", "agents")),
    "`validate`, {:,} routes to renamed agents": (
        2000,
        _on(loads.write_stale_routes, "validate", "agents", exit_code=1),
    ),
    "`validate --all-projects`, {:,} projects of 20": (
        100,
        _on(partial(write_teams, count=20), "validate", "--all-projects"),
    ),
    "`validate --unsafe-fixes`, {:,} misspelt keys": (
        2000,
        _on(_misspelt, "validate", "--fix", "--unsafe-fixes", "agents", before=_RESTORE),
    ),
    "`validate --add-ignores`, {:,} agents": (
        2000,
        _on(lambda *given: commit(write_served(*given)), "validate", "--add-ignores", before=_RESTORE),
    ),
    "`rename`, a service of {:,} agents": (2000, _on(_locked, "rename", "mcp_service/cases", "c", "--diff")),
    "`tools`, {:,} agents": (2000, _on(_locked, "tools")),
    "`lock`, {:,} services": (100, _on(_services, "lock", "--yes", before="rm -f agentcfg.lock")),
    "`import --from`, {:,} servers": (
        1000,
        _on(_servers, "import", "project", "--from=mcp.json", before="rm -rf project"),
    ),
    "`status`, {:,} agents": (2000, _on(_applied, "status")),
    "`get --wide`, {:,} agents": (2000, _on(_applied, "get", "--wide")),
    "`rotate`, among {:,} agents": (1000, _rotation),
    "`run`, one of {:,} agents": (2000, _turn),
    "`lsp`, from its start to a finding, {:,} agents": (2000, _first_edit),
    "`graph`, {:,} agents": (2000, _on(write_served, "graph")),
    "`access`, {:,} keys and agents": (3000, _on(loads.write_unrestricted_keys, "access", "agents")),
    "`plan`, a prompt of {:,} KB, half edited": (
        1000,
        _on(partial(_edited, loads.write_prompt), *_PLAN, exit_code=2),
    ),
    "`plan`, {:,} edited sub-agents": (
        3000,
        _on(partial(_edited, loads.write_sub_agents), *_PLAN, exit_code=2),
    ),
    "{:,} `Manager.create` calls": (1000, lambda folder, count: script(folder, "loads", count)),
}
TARGETS = {name.format(size): (name.format(size // 10), MOST_RATIO) for name, (size, _) in CASES.items()}


def all_cases(root: Path) -> dict[str, Callable[[], Case]]:
    """Each case in both of its sizes."""
    return {
        name.format(count): partial(prepare, root / f"scaling-{number}-{count}", count)
        for number, (name, (size, prepare)) in enumerate(CASES.items())
        for count in (size // 10, size)
    }
