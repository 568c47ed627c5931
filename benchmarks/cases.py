"""What `make bench` measures, and the targets."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from benchmarks import loads, scaling
from benchmarks.fleets import (
    commit_and_edit,
    write_files,
    write_served,
    write_teams,
    write_with_services,
)
from benchmarks.process import NO_STORE, REPO, Case, agentcfg, script

PEER = REPO / ".tools/peer/bin/jsonschema"
PEER_SCHEMA = REPO / "benchmarks/agent.schema.json"
"""A fixed schema. It is never regenerated, so that a larger one can't slow the peer."""

ONE = "`validate`, one agent"
THOUSAND = "`validate`, 1,000 agents"
UNLOCKED = "`validate`, 50 services"
LOCKED = "`validate`, 50 services with 2,000 locked tools"
ONE_PROJECT = "`validate`, one project of 1,000"
TEN_PROJECTS = "`validate --all-projects`, ten projects of 100"
CLEAN_BUNDLE = "`validate`, a 5 MB bundle"
TINY_ITEMS = "`validate`, 63 MiB of one-letter items"
LATE_ROLLBACK = "`rollback`, after 1,000 applies"
LATE_ENTRY = "`history --number`, after 1,000 applies"

# A case, what it is measured against, and the most that their ratio may be.
TARGETS = {
    THOUSAND: ("jsonschema, 1,000 agents", 1.0),
    ONE: (f"{ONE}, the other release", 1.0),
    f"{THOUSAND}, again": (f"{THOUSAND}, the other release", 1.0),
    "`plan`, no changes": (THOUSAND, 1.6),
    "first `apply`": (THOUSAND, 3.0),
    "`disable`, one of 1,000": (THOUSAND, 1.0),
    "`validate`, an error each": (THOUSAND, 4.0),
    "`validate`, templates, three environments": (THOUSAND, 2.0),
    "`validate`, three companions each": (THOUSAND, 2.0),
    LOCKED: (UNLOCKED, 1.25),
    TEN_PROJECTS: (ONE_PROJECT, 1.5),
    "`diff`, a tenth edited": ("`validate`, three companions each", 2.5),
    "`access`, three companions each": ("`validate`, three companions each", 1.5),
    f"{CLEAN_BUNDLE} with `[llama3:8b]`": (CLEAN_BUNDLE, 2.0),
    LATE_ROLLBACK: ("`rollback`, after 10 applies", 1.5),
    LATE_ENTRY: ("`history --number`, after 10 applies", 1.5),
    **scaling.TARGETS,
}
# The cases whose target holds for the ratio of peak memory too.
MEMORY_TARGETS = {LATE_ROLLBACK, LATE_ENTRY}
# A case, and the most seconds that it may take.
DEADLINES = {TINY_ITEMS: 5.0}
# The cases that run in the first round only.
ONCE = {
    "first `plan`, 20,000 agents",
    "`plan`, 20,000 agents, no changes",
    "`get`, 20,000 agents",
    "`import`, 20,000 agents",
}
# A case, and the earlier one that fills its store.
NEEDS = {"`plan`, no changes": "first `apply`", "`disable`, one of 1,000": "first `apply`"}


def _ours(folder: Path, *words: str, exit_code: int = 0, before: str = "") -> Case:
    return agentcfg(folder, *(words or ["validate"]), "agents", exit_code=exit_code, before=before)


def _rollback(folder: Path) -> Case:
    """A fleet that is applied, edited and applied again. Each run takes back the one before."""
    _ours(folder, "apply", "--yes").run()
    _ours(commit_and_edit(folder), "apply", "--yes").run()
    return agentcfg(folder, "rollback", "--yes")


def _peer(folder: Path) -> Case:
    files = sorted(str(path.relative_to(folder)) for path in folder.rglob("*.yaml"))
    return Case(folder, [str(PEER), "validate", str(PEER_SCHEMA), *files])


def all_cases(root: Path, other: Path | None) -> dict[str, Callable[[], Case]]:
    """For each case, the function that writes its files. Only those of the chosen cases are called.

    `other` is the program of another release, against which `validate` is then measured too.
    """
    groups = (_load_cases, scaling.all_cases, _history_cases, _memory_cases)
    return _fleet_cases(root, other) | {name: case for group in groups for name, case in group(root).items()}


def _fleet_cases(root: Path, other: Path | None) -> dict[str, Callable[[], Case]]:
    one = cache(lambda: write_files(root / "one", 1))
    thousand = cache(lambda: write_files(root / "thousand", 1000))
    releases: dict[str, Callable[[], Case]] = {
        f"{ONE}, the other release": lambda: Case(one(), [str(other), "validate", "agents"]),
        f"{THOUSAND}, the other release": lambda: Case(thousand(), [str(other), "validate", "agents"]),
        f"{THOUSAND}, again": lambda: _ours(thousand()),
    }
    return (releases if other else {}) | {
        "jsonschema, 1,000 agents": lambda: _peer(thousand()),
        THOUSAND: lambda: _ours(thousand()),
        "jsonschema, one agent": lambda: _peer(one()),
        ONE: lambda: _ours(one()),
        "`validate --all`, 1,000 agents": lambda: _ours(thousand(), "validate", "--all"),
        "first `apply`": lambda: _ours(thousand(), "apply", "--yes", before=NO_STORE),
        "`plan`, no changes": lambda: _ours(thousand(), "plan", "--detailed-exitcode"),
        "`disable`, one of 1,000": lambda: agentcfg(
            thousand(), "disable", "desk-00500", "--reason=bench", "--yes"
        ),
        "`rollback`, a tenth of 1,000": lambda: _rollback(write_files(root / "rollback", 1000)),
        "`validate`, an error each": lambda: _ours(
            write_files(root / "broken", 1000, broken=True), exit_code=1
        ),
        "`validate`, templates, three environments": lambda: _ours(
            write_files(root / "layers", 1000, templated=True)
        ),
        "`validate`, three companions each": lambda: _ours(write_served(root / "served", 1000)),
        ONE_PROJECT: lambda: agentcfg(write_teams(root / "team", 1, 1000) / "team-0", "validate"),
        TEN_PROJECTS: lambda: agentcfg(write_teams(root / "teams", 10, 100), "validate", "--all-projects"),
        UNLOCKED: lambda: _ours(write_with_services(root / "unlocked", 1000, locked=False)),
        LOCKED: lambda: _ours(write_with_services(root / "locked", 1000, locked=True)),
        "`diff`, a tenth edited": lambda: _ours(
            commit_and_edit(write_served(root / "edited", 1000)), "diff", "--base=HEAD"
        ),
        "`access`, three companions each": lambda: _ours(write_served(root / "access", 1000), "access"),
    }


def _load_cases(root: Path) -> dict[str, Callable[[], Case]]:
    """Large files, with one odd thing in them."""

    def bundle(name: str, ending: str, exit_code: int = 0) -> Case:
        return _ours(loads.write_bundle_ending(root / name, ending), exit_code=exit_code)

    provider = "providers:\n  - id: local\n    provider_type: ollama\n    options: {models: [llama3:8b]}\n"
    return {
        CLEAN_BUNDLE: lambda: bundle("clean", ""),
        f"{CLEAN_BUNDLE} with `[llama3:8b]`": lambda: bundle("colon", provider),
        f"{CLEAN_BUNDLE} with a syntax error": lambda: bundle("unclosed", "  - id: [x\n", exit_code=1),
        TINY_ITEMS: lambda: _ours(loads.write_tiny_items(root / "tiny"), exit_code=1),
    }


def _history_cases(root: Path) -> dict[str, Callable[[], Case]]:
    """100 agents, all of which each apply has changed. Each run of `rollback` takes back the one before."""

    @cache
    def applied(count: int) -> Path:
        applies = script(root / f"history-{count}", "long_history", count)
        applies.run()
        return applies.folder

    def after(count: int, *words: str) -> Case:
        return agentcfg(applied(count), *words)

    return {
        "`history --number`, after 10 applies": lambda: after(10, "history", "--number=5"),
        LATE_ENTRY: lambda: after(1000, "history", "--number=500"),
        "`rollback`, after 10 applies": lambda: after(10, "rollback", "--yes"),
        LATE_ROLLBACK: lambda: after(1000, "rollback", "--yes"),
    }


def _memory_cases(root: Path) -> dict[str, Callable[[], Case]]:
    @cache
    def applied() -> Path:
        folder = write_files(root / "huge", 20_000)
        (folder / "agentcfg.yaml").write_text("name: huge\nsources: [agents]\n")
        _ours(folder, "apply", "--yes").run()
        return folder

    return {
        "first `plan`, 20,000 agents": lambda: _ours(applied(), "plan", "--store=absent.db"),
        "`plan`, 20,000 agents, no changes": lambda: _ours(applied(), "plan", "--detailed-exitcode"),
        "`get`, 20,000 agents": lambda: agentcfg(applied(), "get"),
        "`import`, 20,000 agents": lambda: agentcfg(applied(), "import", "../imported"),
    }
