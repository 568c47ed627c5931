import pytest

from tests.support.git import commit
from tests.support.launcher import Hold
from tests.support.site import Site


class Scene(Site):
    """A site in a git repository, whose store and ledger lie outside it, so that `sync` can use them too."""

    def __init__(self, ws, launcher, store=None, gateway=None, postgres=None):
        outside = ws.root.parent
        store = gateway.url if gateway else store or str(outside / "store.db")
        super().__init__(ws, store, gateway=gateway, ledger=gateway and str(outside / "ledger.db"))
        self.launcher, self.postgres = launcher, postgres
        self.sync_words = ("sync", "--repo", ws.root, "--dir", outside / "cache", "--once")

    def configure(self, **settings):
        super().configure(prune=True, **settings)

    def commit(self, *documents):
        self.define(*documents)
        commit(self.ws.root)

    def run(self, *words, code=0):
        return self.ws.run(*words, "--yes", code=code)

    def sync(self, code=0):
        return self.ws.run(*self.sync_words, "--format", "json", code=code).json

    def start(self, *words, **options):
        return self.launcher.start(self.ws, *words, **options)

    def held_at(self, number, *words):
        """Start a command that is held at a write: to the gateway if there is one, and else in SQL."""
        if self.gateway:
            return self.start(*words, hold=Hold(self.gateway, number))
        return self.start(*words, trip=(number, "SIGSTOP"))

    def stalled(self, number, *words):
        """The same, once the command has got there."""
        command = self.held_at(number, *words, "--yes")
        assert command.stalls(), command.finish().text
        return command

    def hotfix(self, agent_id, **fields):
        if self.gateway:
            self.gateway.put_agent(self.gateway.contents()["agent", agent_id] | fields)
        else:
            super().hotfix(agent_id, **fields)

    def descriptions(self):
        return {name: item["description"] for name, item in self.stored().items()}

    def switched_off(self):
        return {name for name, item in self.stored().items() if item["disabled"]}


@pytest.fixture
def on_sqlite(ws, launcher):
    return Scene(ws, launcher)


@pytest.fixture
def on_postgres(ws, launcher, postgres, postgres_url):
    return Scene(ws, launcher, postgres_url, postgres=postgres)


@pytest.fixture
def on_gateway(ws, launcher, gateway):
    return Scene(ws, launcher, gateway=gateway)


@pytest.fixture(params=["on_sqlite", "on_gateway"])
def scene(request):
    return request.getfixturevalue(request.param)
