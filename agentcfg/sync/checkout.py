"""sync's own checkout of a repository. The real git fetches it, with its own settings and credentials."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from agentcfg.errors import AgentcfgError
from agentcfg.ledger.provenance import read_commit
from agentcfg.secrets.by_value import SENSITIVE, hide_url_credentials
from agentcfg.source.git import run_git

_FETCHED = "refs/agentcfg/fetched"
_TIMEOUT = 300


class GitError(AgentcfgError):
    """git could not give the commit. The message holds no credential."""

    rule = "git-failure"


class Checkout:
    """A folder that holds one ref of a repository, with its submodules, and nothing else."""

    def __init__(self, url: str, ref: str, folder: Path) -> None:
        self.folder = folder
        self._url, self._ref = url, ref
        self._complete: str | None = None
        """The commit that this process last checked out to the end."""

    @contextmanager
    def newest(self) -> Iterator[str]:
        """Check out the ref's commit and yield its id. Other copies of sync wait until the block ends."""
        import fcntl

        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # git's config may hold a credential
        with self.folder.with_suffix(".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            last, self._complete = self._complete, None
            if not (last and (self.folder / ".git").is_dir()):
                self._prepare()
            self._complete = self._update(last)
            yield self._complete

    def _prepare(self) -> None:
        (self.folder / ".git").mkdir(exist_ok=True)
        for left in (self.folder / ".git").rglob("*.lock"):  # by a git that was killed
            left.unlink()
        self._git("init", "--quiet")
        self._git("config", "--", "remote.origin.url", self._url)

    def _update(self, last: str | None) -> str:
        flags = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
        self._git("fetch", *flags, "origin", f"+{self._ref}:{_FETCHED}")
        commit = self._git("rev-parse", "--verify", f"{_FETCHED}^{{commit}}")
        head = read_commit(self.folder) if commit == last else None
        if head and head.id == commit and not self._git("status", "--porcelain", "--ignored"):
            return commit
        self._git("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit)
        self._git("clean", "-ffdxq")
        if (self.folder / ".gitmodules").exists():
            self._git("submodule", "--quiet", "sync", "--recursive")
            self._git("submodule", "--quiet", "update", "--init", "--recursive", "--force", "--checkout")
            self._git("submodule", "--quiet", "foreach", "--recursive", "git clean -ffdxq")
        return commit

    def _git(self, *arguments: str) -> str:
        """What git prints, or a `GitError`."""
        try:
            result = run_git(self.folder, *arguments, may_fetch=True, timeout=_TIMEOUT)
        except TimeoutError:
            raise GitError(f"git {arguments[0]} did not end within {_TIMEOUT} seconds") from None
        except OSError as error:
            raise GitError(f"git can't be run: {error.strerror}", hint="put it on the PATH") from None
        if result.failed:
            hint = "check --repo and --ref, and that git has credentials that need no prompt"
            raise GitError(
                f"git {arguments[0]} failed: {self._reason(result.complaint)}",
                hint=hint if arguments[0] == "fetch" else f"sync's checkout is {self.folder}",
            )
        return result.output.strip()

    def _reason(self, complaint: str) -> str:
        """The start of git's complaint, masked. The server's words are left out: they may echo a token."""
        lines = [
            line for line in complaint.splitlines() if line and not line.startswith(("remote:", "hint:"))
        ]
        text = hide_url_credentials("; ".join(line.removeprefix("fatal: ") for line in lines[:2]))
        for password in re.findall(r"://[^/:]*:([^/]+)@", self._url):
            text = text.replace(password, SENSITIVE).replace(unquote(password), SENSITIVE)
        return text
