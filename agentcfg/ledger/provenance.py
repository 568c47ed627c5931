"""Who applies or approves, and from which commit."""

import getpass
import os
import platform
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from agentcfg.data.system_text import from_system
from agentcfg.errors import RefusedError, UsageError
from agentcfg.files import checkout_root
from agentcfg.source.git import ask_git, may_be_in_repository, run_git

_CI_ACTORS = (
    *("GITHUB_TRIGGERING_ACTOR", "GITHUB_ACTOR", "GITLAB_USER_LOGIN", "BUILDKITE_BUILD_CREATOR"),
    *("CIRCLE_USERNAME", "BUILD_REQUESTEDFOR"),
)


def actor_name(given: str | None, root: Path) -> str:
    """`--as`, else whoever started the CI job, else git's user, else the system's."""
    if given is not None:
        if not given.strip():
            raise UsageError("--as is blank", hint="give a name, or leave the option out")
        return given.strip()
    return next(known_names(root), None) or _system_user()


def known_names(root: Path) -> Iterator[str]:
    """The names that the CI job and git have for whoever runs this, whatever `--as` says."""
    in_ci = (from_system(os.environ.get(variable, "")).strip() for variable in _CI_ACTORS)
    in_git = (from_system(ask_git(root, "config", key)) for key in ("user.name", "user.email"))
    return filter(None, chain(in_ci, in_git))


def lock_holder(actor: str) -> str:
    """How this process names itself to others who wait for the lock. PostgreSQL keeps 63 characters."""
    return f"{actor} (pid {os.getpid()} on {platform.node()}, since {datetime.now(UTC):%H:%M} UTC)"


def _system_user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # a container may run under a number that has no name
        return "unknown"


class Commit(NamedTuple):
    """What even a checkout of depth 1 knows of a commit."""

    id: str
    time: int
    """When it was committed, in seconds since the epoch."""
    parents: tuple[str, ...]


def check_git(root: Path) -> None:
    """Raise if the folder lies in a checkout that git won't read, since its commit then can't be checked."""
    if not (checkout_root(root) / ".git").exists():
        return
    try:
        result = run_git(root, "rev-parse", "--git-dir", timeout=10)
        cause = (result.cause or "git failed") if result.failed else ""
    except OSError as error:
        cause = "git did not answer" if isinstance(error, TimeoutError) else "git is not installed"
    if cause:
        raise RefusedError(
            f"can't tell which commit is checked out: {cause}",
            hint="make `git status` work here; another user's checkout must be in git's `safe.directory`",
            rule="older-commit",
        )


def read_commit(root: Path, name: str = "HEAD") -> Commit | None:
    """The commit, if the repository around the folder has it."""
    if not (name.isalnum() and may_be_in_repository(root)):
        return None
    if not (found := ask_git(root, "rev-parse", "--verify", "--quiet", name)):
        return None
    header = ask_git(root, "cat-file", "commit", found).partition("\n\n")[0]  # `log` hides a shallow parent
    time = re.search(r"^committer .* (\d+) \S+$", header, re.MULTILINE)
    parents = re.findall(r"^parent (\w+)$", header, re.MULTILINE)
    return Commit(found, int(time[1]) if time else 0, tuple(parents)) if header else None


def is_dirty(root: Path, read: Iterable[Path], shared: Sequence[Path] = ()) -> bool:
    """Whether a tracked file under the folders has changed, or git does not track a file that was read."""
    if ask_git(root, "status", "--porcelain", "--untracked-files=no", "."):
        return True
    top = Path(ask_git(root, "rev-parse", "--show-toplevel"))
    changed = ask_git(top, "diff", "--name-only", "--no-renames", "-z", "HEAD", "--") if shared else ""
    for path in (top / name for name in changed.split("\0") if name):  # a submodule is listed as a whole
        if any(path.is_relative_to(folder) or folder.is_relative_to(path) for folder in shared):
            return True
    tracked = set(ask_git(top, "ls-files", "-z", "--recurse-submodules").split("\0"))
    return any(Path(os.path.relpath(path.resolve(), top)).as_posix() not in tracked for path in read)
