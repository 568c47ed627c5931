"""A store together with its ledger. Opening them creates and contacts nothing."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

from agentcfg.errors import AgentcfgError
from agentcfg.files import STATE_FOLDER
from agentcfg.ledger.ledger import Ledger
from agentcfg.model.environment import Environment
from agentcfg.store.connect import location_of, open_database, open_gateway, store_location
from agentcfg.store.protocol import Store
from agentcfg.store.sql.database import Database
from agentcfg.store.sql.store import SqlStore

DEFAULT_LEDGER = f"{STATE_FOLDER}/ledger.db"
"""What `import` suggests as a gateway's `ledger`, and what `disable` and readers use if none is set."""


@dataclass(frozen=True)
class Target:
    """A store and the ledger that goes with it."""

    store: Store
    ledger: Ledger
    secrets: Mapping[str, str] = field(repr=False)
    """The values of the project's secrets, which are masked wherever the store holds them."""

    @property
    def has_moved(self) -> bool:
        """Whether the ledger's rows are still under an earlier address of the gateway."""
        return bool(self.store.gateway) and self.ledger.address != self.store.identity

    def is_absent(self) -> bool:
        """Whether the store is a database to which nothing was ever written."""
        return not (self.store.gateway or self.ledger.database.exists())


@contextmanager
def open_target(environment: Environment) -> Iterator[Target]:
    """The environment's store and ledger, for the length of the block."""
    if gateway := open_gateway(environment):
        with closing(_gateway_ledger(environment)) as database, closing(gateway):
            yield Target(gateway, Ledger(database, gateway.identity), environment.secret_values)
    else:
        with closing(open_database("store", store_location(environment), environment.root)) as database:
            yield Target(SqlStore(database), Ledger(database), environment.secret_values)


def ledger_identity(environment: Environment) -> str | None:
    """The ledger that the environment would use for a gateway. None if its setting can't be read here."""
    try:
        with closing(_gateway_ledger(environment)) as database:
            return database.identity
    except AgentcfgError:
        return None


def _gateway_ledger(environment: Environment) -> Database:
    location = location_of("ledger", environment.settings.ledger, DEFAULT_LEDGER, environment)
    return open_database("ledger", location, environment.root)
