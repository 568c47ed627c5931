"""Gives the working directory a store with a long history."""

import sys
from dataclasses import replace
from pathlib import Path

import agentcfg
from agentcfg.compiler import load_environment
from agentcfg.compose.project import Options
from agentcfg.ledger.ledger import Ledger
from agentcfg.ledger.states import add_states, rows_of_entry
from agentcfg.ledger.target import open_target
from benchmarks.fleets import agent

AGENTS = 100
REAL_APPLIES = 4


def apply_editions() -> None:
    """Apply two editions of a fleet in turn. They differ in the description of every agent."""
    fleet = "".join(f"---\n{agent(number)}" for number in range(AGENTS))
    Path("agentcfg.yaml").write_text("name: fleet\nsources: [agents.yaml]\n")
    for number in range(REAL_APPLIES):
        Path("agents.yaml").write_text(fleet.replace("Serves region", f"Edition {number % 2} for region"))
        agentcfg.apply_plan(agentcfg.plan_project(agentcfg.compile_project()), actor="bench")


def repeat_entries(ledger: Ledger, count: int) -> None:
    """Copy the last two entries in turn, up to an even count. Real applies would take ten minutes."""
    originals = [
        (ledger.entry(number), [(row.key, row.state) for row in rows_of_entry(ledger, number)])
        for number in (REAL_APPLIES, REAL_APPLIES - 1)
    ]
    with ledger.database.transaction():
        for number in range(REAL_APPLIES + 1, count + 1):
            entry, states = originals[number % 2]
            ledger.save_entry(replace(entry, number=number))
            add_states(ledger, number, "written", states)


if __name__ == "__main__":
    apply_editions()
    with open_target(load_environment(Options())) as target:
        repeat_entries(target.ledger, int(sys.argv[1]))
