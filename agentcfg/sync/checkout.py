"""sync's own checkout of a repository. The real git fetches it, with its own settings and credentials."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from agentcfg.errors import AgentcfgError
from agentcfg.secrets.by_value import SENSITIVE, hide_url_credentials
from agentcfg.source.git import GitResult, run_git
from agentcfg.source.host import Files
from agentcfg.text import quote

_FETCHED = "refs/agentcfg/fetched"
_TIMEOUT = 300
_NO_HOOKS = f"core.hooksPath={os.devnull}"
_HASH_BY_LENGTH = {40: "sha1", 64: "sha256"}
_REMOTE_HINT = "check --repo and --ref, and that git has credentials that need no prompt"


class GitError(AgentcfgError):
    """git could not give the commit. The message holds no credential."""

    rule = "git-failure"


class RemoteError(GitError):
    """The repository can't be reached, or lacks the ref. The checkout has no part in that."""


class Checkout(Files):
    """A folder that holds one ref of a repository. A submodule is fetched when it is first read."""

    def __init__(self, url: str, ref: str, folder: Path) -> None:
        self.folder = folder
        self._url, self._ref = url, ref
        self._local_hint = f"sync's checkout is {folder}"
        self._unfetched: dict[Path, Path] = {}
        """Each submodule that this round has not read yet, with the repository that names it."""

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make other copies of sync wait until the block ends."""
        import fcntl

        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # git's config may hold a credential
        with self.folder.with_suffix(".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def update(self) -> str:
        """Check out the ref's commit, and return its id."""
        self._prepare()
        hash_name = self._git("rev-parse", "--show-object-format")
        name, tip = self._find_ref()
        if hash_name != (wanted := _HASH_BY_LENGTH[len(tip)]):
            self.clear()
            self._prepare(f"--object-format={wanted}")
        commit = self._fetch(name, tip)
        head = self._run("rev-parse", "HEAD").output.strip()
        if head != commit or self._git("status", "--porcelain", "--ignored", "--ignore-submodules=none"):
            for module in self._submodules(self.folder):  # their objects stay, in .git
                if module.resolve() == module:
                    shutil.rmtree(module, ignore_errors=True)
            self._git("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit)
        self._unfetched = self._tidy(self.folder)
        return commit

    def is_damaged(self) -> bool:
        """Whether git finds a fault in its own files, or in those of a submodule."""
        top = self.folder / ".git"
        modules = [path.parent for path in top.glob("modules/**/objects") if path.with_name("refs").is_dir()]
        return any(self._run("fsck", "--no-dangling", git_dir=each).failed for each in (top, *modules))

    def clear(self) -> None:
        """Delete everything, so that the next update fetches it all."""
        shutil.rmtree(self.folder)
        self.folder.mkdir(mode=0o700)

    def real(self, path: str | Path) -> str:
        real = super().real(path)
        while self._unfetched and (module := self._unfetched.keys() & Path(real).parents):
            self.provide(module.pop())
            real = super().real(path)
        return real

    def exists(self, path: str | Path, *, follow_links: bool = True) -> bool:
        self.real(path)
        return super().exists(path, follow_links=follow_links)

    def is_folder(self, path: str | Path) -> bool:
        return super().is_folder(self.real(path))

    def provide(self, folder: str | Path) -> None:
        if not (holder := self._unfetched.pop(module := Path(self.real(folder)), None)):
            return
        name = str(module.relative_to(holder))
        # A gitlink that `.gitmodules` does not name has no URL, and is empty in every clone.
        paths = self._run("config", "-z", "--file=.gitmodules", "--get-regexp", r"\.path$", folder=holder)
        if f"\n{name}\0" in paths.output or paths.complaint:
            try:
                # A new URL reaches only a submodule that is in place, as it is after a failed update.
                update = ("submodule", "--quiet", "update", "--init", "--force", "--checkout")
                self._git("submodule", "--quiet", "sync", "--", name, folder=holder)
                if self._run(*update, "--", name, folder=holder).failed:
                    self._git("submodule", "--quiet", "sync", "--", name, folder=holder)
                    self._git(*update, "--", name, folder=holder)
                self._unfetched |= self._tidy(module)
            except GitError as error:
                message = f"the project reads the submodule {quote(name, 200)}, and {error}"
                hint = "give git access to it, and push its commit; if it holds no source, `exclude` it"
                raise GitError(message, hint=hint) from None

    def _prepare(self, *init_flags: str) -> None:
        if not os.path.lexists(top := self.folder / ".git"):
            top.mkdir()
            self._git("init", "--quiet", *init_flags)
        for left in top.rglob("*.lock"):  # by a git that was killed
            left.unlink()
        if self._run("config", "--local", "remote.origin.url").output != f"{self._url}\n":
            self._git("config", "--", "remote.origin.url", self._url)

    def _find_ref(self) -> tuple[str, str]:
        """The ref's full name and its object. A tag comes last, since pushing one needs no review."""
        ref = self._ref
        if len(ref) in _HASH_BY_LENGTH and re.fullmatch("[0-9a-fA-F]+", ref):
            return ref, ref.lower()
        names = [f"refs/{space}{ref}" for space in ("heads/", "", "remotes/", "tags/")]
        names = [ref] if ref == "HEAD" or ref.startswith("refs/") else names
        if (listed := self._run("ls-remote", "origin", *names)).failed:
            raise RemoteError(f"git ls-remote failed: {self._reason(listed.complaint)}", hint=_REMOTE_HINT)
        tips = {name: tip for tip, name in re.findall(r"(\w+)\t(.+)", listed.output)}
        if not (name := next((name for name in names if name in tips), None)):
            hint = "--ref takes a branch, a tag or a whole commit id; `git ls-remote` lists the first two"
            raise RemoteError(f"the repository has no ref {quote(ref, 200)}", hint=hint)
        was_branch = self.folder.with_suffix(".branch")
        if name == f"refs/heads/{ref}":
            was_branch.open("a").close()  # unlike `touch`, this leaves an existing file's time alone
        elif was_branch.exists():
            message = f"the branch {quote(ref, 200)} is gone, and a tag or another ref now has its name"
            raise RemoteError(message, hint=f"bring the branch back; to follow that ref, pass --ref {name}")
        return name, tips[name]

    def _fetch(self, name: str, tip: str) -> str:
        """The id of the ref's commit, which is fetched unless it was the last one."""
        if (before := self._fetched()) != tip:
            flags = ("--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--update-shallow")
            done = self._run("fetch", "--quiet", *flags, "origin", f"+{name}:{_FETCHED}")
            if done.failed or self._fetched() == before:  # git can refuse a ref and exit 0
                reason = self._reason(done.complaint) or f"it did not take {quote(name, 200)}"
                raise GitError(f"git fetch failed: {reason}", hint=_REMOTE_HINT)
        return self._git("rev-parse", "--verify", f"{_FETCHED}^{{commit}}")

    def _fetched(self) -> str:
        return self._git("for-each-ref", "--format=%(objectname)", _FETCHED)

    def _tidy(self, folder: Path) -> dict[Path, Path]:
        """Delete what the commit lacks, and return its submodules. git can leave out a file and exit 0."""
        self._git("clean", "-ffdxq", folder=folder)
        if missing := self._git("ls-files", "-z", "--deleted", folder=folder).partition("\0")[0]:
            raise GitError(f"git did not check out {quote(missing, 200)}", hint=self._local_hint)
        return self._submodules(folder)

    def _submodules(self, folder: Path) -> dict[Path, Path]:
        index = self._git("ls-files", "-z", "--stage", folder=folder)
        return {folder / name: folder for name in re.findall(r"(?:^|\0)160000 [^\t]+\t([^\0]+)", index)}

    def _git(self, *arguments: str, folder: Path | None = None) -> str:
        """What git prints, or a `GitError`."""
        if (done := self._run(*arguments, folder=folder)).failed:
            message = f"git {arguments[0]} failed: {self._reason(done.complaint)}"
            raise GitError(message, hint=self._local_hint)
        return done.output.strip()

    def _run(self, *arguments: str, folder: Path | None = None, git_dir: Path = Path(".git")) -> GitResult:
        """Run git with no hook. Were its folder not named, damage would send it to a repository above."""
        fixed = (f"--git-dir={git_dir}", "--work-tree=.", "--literal-pathspecs", "-c", _NO_HOOKS)
        try:
            return run_git(folder or self.folder, *fixed, *arguments, may_fetch=True, timeout=_TIMEOUT)
        except TimeoutError:
            raise RemoteError(f"git {arguments[0]} did not end within {_TIMEOUT} seconds") from None
        except OSError as error:
            raise GitError(f"git can't be run: {error.strerror}", hint="put it on the PATH") from None

    def _reason(self, complaint: str) -> str:
        """The start of git's complaint, masked. The server's words are left out: they may echo a token."""
        lines = [
            line for line in complaint.splitlines() if line and not line.startswith(("remote:", "hint:"))
        ]
        text = hide_url_credentials("; ".join(line.removeprefix("fatal: ") for line in lines[:2]))
        for password in re.findall(r"://[^/:]*:([^/]+)@", self._url):
            text = text.replace(password, SENSITIVE).replace(unquote(password), SENSITIVE)
        return text
