"""The folder in which a session's files are written and checked."""

import shutil
import tempfile
from pathlib import Path

from agentcfg.data.system_text import to_system
from agentcfg.errors import AgentcfgError
from agentcfg.model.test import workspace_path
from agentcfg.text import quote


class WorkspaceError(AgentcfgError):
    """A file can't be put where it was asked for."""

    rule = "test-workspace"


class Workspace:
    """The temporary folder of one session, which only this user can read. It is no sandbox."""

    def __init__(self) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="agentcfg-test-")).resolve()

    def holds(self, path: str | Path) -> bool:
        """Whether the path stays inside once links are followed."""
        try:
            return (self.root / to_system(str(path))).resolve().is_relative_to(self.root)
        except (OSError, RuntimeError, ValueError):
            return False

    def _locate(self, name: str) -> Path:
        tidy = workspace_path(name)
        if tidy is None or not self.holds(tidy):
            raise WorkspaceError(f"{quote(name)} is not a file inside the workspace")
        return self.root / to_system(tidy)

    def write(self, name: str, content: str) -> None:
        """Write a file and its folders."""
        path = self._locate(name)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode(errors="replace"))
        except OSError as error:
            raise WorkspaceError(f"{quote(name)} can't be written: {error.strerror}") from None

    def read(self, name: str) -> str | None:
        """A file's text, or None if the workspace has no such file."""
        try:
            path = self._locate(name)
            return path.read_bytes().decode(errors="replace") if path.is_file() else None
        except (OSError, WorkspaceError):
            return None

    def remove(self) -> None:
        """Delete the folder. Safe to repeat."""
        shutil.rmtree(self.root, ignore_errors=True)
