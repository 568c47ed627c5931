import json
from contextlib import contextmanager

import pytest

from tests.support.git import commit, git
from tests.support.site import Site


class Remote:
    """A bare repository to which a site pushes, and sync on it."""

    def __init__(self, site, folder):
        self.site, self.bare, self.cache = site, folder / "remote.git", folder / "cache"
        git(folder, "init", "--bare", "--initial-branch=main", self.bare)
        self.words = ("sync", "--repo", self.bare, "--dir", self.cache)

    def push(self, *documents):
        if documents:
            self.site.define(*documents)
        name = commit(self.site.ws.root)
        git(self.site.ws.root, "push", "--force", self.bare.as_uri(), "main")
        return name

    def once(self, *words, code=0, env=None):
        return self.site.ws.run(*self.words, "--once", "--format", "json", *words, code=code, env=env).json

    def rule(self, *words, env=None):
        return self.once(*words, code=1, env=env)["diagnostics"][0]["rule"]

    @contextmanager
    def running(self, *words):
        """Yields the process, and a function that reads its log up to a round with these values."""
        with self.site.ws.spawn(*self.words, "--format=json", "--interval=50ms", *words) as process:

            def until(status, **wanted):
                for _ in range(100):
                    line = json.loads(process.stdout.readline() or pytest.fail(process.stderr.read()))
                    if line.items() >= {"status": status, **wanted}.items():
                        return line
                pytest.fail(f"the last round: {line}")

            try:
                yield process, until
            finally:
                process.kill()


@pytest.fixture
def remote_of(tmp_path):
    return lambda site: Remote(site, tmp_path)


@pytest.fixture
def remote(ws, tmp_path, remote_of):
    return remote_of(Site(ws, str(tmp_path / "store.db")))
