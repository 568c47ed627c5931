"""Running git. No other module starts it.

`validate` seldom needs git, so subprocess is imported only in the functions that use it.
"""

import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from agentcfg.data.system_text import from_system
from agentcfg.files import checkout_root

if TYPE_CHECKING:
    import subprocess

_SET_FOR_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class GitResult(NamedTuple):
    """How a git command ended."""

    failed: bool
    output: str
    complaint: str
    """What git wrote to stderr."""

    @property
    def cause(self) -> str:
        """The complaint's first line."""
        return self.complaint.strip().partition("\n")[0].removeprefix("fatal: ")


def start_git(
    folder: Path | str | None, *arguments: str, may_fetch: bool = False, pipe_stderr: bool = False
) -> "subprocess.Popen[bytes]":
    """Start git in the folder, with pipes. It raises `OSError` if there is no git or no folder.

    With no folder it runs as the caller's own git would, so in a hook it has that hook's index.
    With `may_fetch` it has no terminal, so that neither it nor ssh can wait for a password.
    Without, not even a partial clone fetches what it lacks.
    """
    import subprocess

    limit = {"GIT_TERMINAL_PROMPT": "0"} if may_fetch else {"GIT_ALLOW_PROTOCOL": "", "GIT_FLUSH": "1"}
    return subprocess.Popen(
        ["git", "--no-optional-locks", "-c", "gc.autoDetach=false", *arguments],
        cwd=folder,
        env=(dict(os.environ) if folder is None else _variables(Path(folder).absolute())) | limit,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE if pipe_stderr else subprocess.DEVNULL,
        start_new_session=may_fetch,
    )


def run_git(
    folder: Path | str | None, *arguments: str, may_fetch: bool = False, timeout: float | None = None
) -> GitResult:
    """Run git to its end, as `start_git` starts it. After `timeout` seconds it raises `TimeoutError`."""
    import subprocess

    with start_git(folder, *arguments, may_fetch=may_fetch, pipe_stderr=True) as process:
        try:
            output, complaint = map(os.fsdecode, process.communicate(timeout=timeout))
        except subprocess.TimeoutExpired:
            raise TimeoutError from None
        finally:
            if process.returncode is None and may_fetch:
                with suppress(ProcessLookupError):  # with its ssh, and so that it removes its locks
                    os.killpg(process.pid, signal.SIGTERM)
            elif process.returncode is None:
                process.kill()
    return GitResult(process.returncode != 0, output, from_system(complaint))


def ask_git(folder: Path | str, *arguments: str, timeout: float | None = 10) -> str:
    """What git prints, or nothing if there is no git, no repository or no answer in time."""
    try:
        result = run_git(folder, *arguments, timeout=timeout)
    except OSError:
        return ""
    return "" if result.failed else result.output.strip()


def may_be_in_repository(folder: Path) -> bool:
    """False if git would find no repository from the folder, which spares starting it."""
    real = folder.resolve()
    marks = (parent / name for parent in (real, *real.parents) for name in (".git", "HEAD"))
    return "GIT_DIR" in os.environ or any(map(os.path.lexists, marks))


def _variables(folder: Path) -> dict[str, str]:
    """The process's variables. In a repository, without those by which a hook would point git elsewhere."""
    in_repository = (checkout_root(folder) / ".git").exists() or (folder / "HEAD").is_file()
    return {name: text for name, text in os.environ.items() if not (in_repository and name in _SET_FOR_HOOKS)}
