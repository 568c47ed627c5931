"""Stopping a server's program, and the processes that it started."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import anyio
from anyio.abc import Process

GRACE_SECONDS = 2


async def exit_of(process: Process) -> None:
    """Unlike `process.wait`, this does not wait for children that hold the program's pipes."""
    while process.returncode is None:
        await anyio.sleep(0.01)


async def stop(process: Process) -> None:
    """Close the program's input, then ask it to end, then kill it and all that it started.

    The program must lead a session of its own.
    """
    groups = _groups({process.pid})  # now, since a child can't be traced to a parent that has ended

    def send(number: int) -> None:
        groups.update(_groups(groups))
        for group in groups:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, number) if hasattr(os, "killpg") else process.kill()

    assert process.stdin
    try:
        with anyio.move_on_after(GRACE_SECONDS / 4):
            await process.stdin.aclose()
            await exit_of(process)
        send(signal.SIGTERM)
        with anyio.move_on_after(GRACE_SECONDS):
            await exit_of(process)
    finally:
        send(getattr(signal, "SIGKILL", signal.SIGTERM))
    with anyio.move_on_after(GRACE_SECONDS):
        await process.aclose()


def _groups(known: set[int]) -> set[int]:
    """These process groups and, where there is a /proc, those that their processes made.

    A browser or a proxied server is usually started in a group or a session of its own.
    """
    if os.path.realpath("/proc/self") != f"/proc/{os.getpid()}":  # none, or that of another PID namespace
        return set(known)
    processes: dict[int, tuple[int, int, int]] = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):
            parent, group, session = map(int, (folder / "stat").read_bytes().rpartition(b")")[2].split()[1:4])
            processes[int(folder.name)] = parent, group, session
    groups, members = set(known), set[int]()
    while found := {
        pid: group
        for pid, (parent, group, session) in processes.items()
        if pid not in members and (parent in members or group in groups or session in groups)
    }:
        members.update(found)
        groups.update(found.values())
    return groups
