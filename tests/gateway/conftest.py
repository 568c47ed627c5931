import pytest

from agentcfg.store.gateway import client, objects


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    """The same number of retries, without the waiting."""
    monkeypatch.setattr(client, "READ_PAUSES", (0.001,) * len(client.READ_PAUSES))
    monkeypatch.setattr(objects, "SETTLE_PAUSES", (0.001,) * len(objects.SETTLE_PAUSES))
