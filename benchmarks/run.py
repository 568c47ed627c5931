"""`make bench`: whole-process medians, with every case and the peer taken in turn. Prints Markdown."""

import argparse
import compileall
import os
import platform
import statistics
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from benchmarks import editing, idle_sync
from benchmarks.cases import DEADLINES, MEMORY_TARGETS, NEEDS, ONCE, TARGETS, all_cases
from benchmarks.process import REPO, Case

MOST_MEGABYTES = 500


def _chosen(names: Iterable[str], parts: list[str]) -> set[str]:
    """The cases whose name holds one of the parts, with those that they need or are measured against."""
    chosen = {name for name in names if any(part.replace("`", "") in name.replace("`", "") for part in parts)}
    chosen |= {TARGETS[name][0] for name in chosen if name in TARGETS}
    return chosen | {NEEDS[name] for name in chosen if name in NEEDS}


def _print_table(cases: dict[str, Case]) -> None:
    medians = {name: statistics.median(case.seconds) for name, case in cases.items()}
    print("| Work | Median | CPU | Peak memory | Against | Ratio | Target |\n|---|--:|--:|--:|---|--:|---|")
    for name, case in cases.items():
        verdict = " | | "
        if name in TARGETS and TARGETS[name][0] in cases:
            other, most = TARGETS[name]
            ratio = medians[name] / medians[other]
            met = ratio <= most and case.megabytes < MOST_MEGABYTES
            shown = f"{ratio:.2f}"
            if name in MEMORY_TARGETS:
                memory = case.megabytes / cases[other].megabytes
                met, shown = met and memory <= most, f"{shown}; memory {memory:.2f}"
            verdict = f"{other} | {shown} | {most:g}{'' if met else ', missed'}"
        elif name in DEADLINES:
            met = medians[name] <= DEADLINES[name] and case.megabytes < MOST_MEGABYTES
            verdict = f" | | {DEADLINES[name]:g} s{'' if met else ', missed'}"
        cpu = statistics.median(case.cpu_seconds)
        print(f"| {name} | {medians[name]:.2f} s | {cpu:.2f} s | {case.megabytes:.0f} MB | {verdict} |")


def main() -> None:
    """Write the fleets, run every case in each round, and print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--only", action="append", metavar="TEXT", help="run the cases with this in their name"
    )
    parser.add_argument("--against", type=Path, metavar="PROGRAM", help="another release's agentcfg")
    arguments = parser.parse_args()
    rounds = arguments.rounds
    compileall.compile_dir(REPO / "agentcfg", quiet=1)  # as pip does for an installed package, like the peer
    with tempfile.TemporaryDirectory() as root:
        known = all_cases(Path(root), arguments.against and arguments.against.absolute())
        for part in arguments.only or ():
            if not _chosen(known, [part]):
                parser.error("\n  ".join([f"no case has {part!r} in its name. The cases are:", *known]))
        chosen = _chosen(known, arguments.only) if arguments.only else known
        cases = {name: prepare() for name, prepare in known.items() if name in chosen}
        for number in range(1, rounds + 1):
            print(f"round {number} of {rounds}", file=sys.stderr)
            for name, case in cases.items():
                if number == 1 or name not in ONCE:
                    case.run_for(0 if name in NEEDS else 1)  # a second `disable` would have nothing to do
    print(
        f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores, {rounds} rounds\n"
    )
    _print_table(cases)
    if sys.platform == "linux":
        print()
        idle_sync.main()
        if not arguments.only:
            print()
            editing.main(rounds)


if __name__ == "__main__":
    main()
