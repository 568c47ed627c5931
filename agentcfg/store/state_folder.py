"""The folder in a project where agentcfg keeps local stores and reports."""

from contextlib import suppress
from pathlib import Path

STATE_FOLDER = ".agentcfg"


def keep_out_of_git(folder: Path) -> None:
    """If this is the state folder, or directly in it, have git ignore that: a store holds secrets."""
    for state in (folder, folder.parent):
        if state.name == STATE_FOLDER:
            with suppress(FileExistsError), (state / ".gitignore").open("x", encoding="utf-8") as file:
                file.write("*\n")
