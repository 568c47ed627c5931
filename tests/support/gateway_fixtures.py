"""Fixtures that give a test a gateway."""

import os
import uuid
from dataclasses import dataclass
from urllib.parse import quote

import httpx2
import pytest

from agentcfg.store.gateway import attempt, client
from tests.support.gateway_double import GatewayDouble


@pytest.fixture
def gateway():
    """An empty v0.5 double. It is never a real gateway, so a test may seed it and inject faults."""
    with GatewayDouble() as double:
        yield double


@dataclass(frozen=True)
class SharedGateway:
    """A gateway that may hold other people's objects."""

    url: str
    prefix: str
    """Every id that the test makes must start with this. For a generated id, its target's must."""


@pytest.fixture
def any_gateway():
    """The gateway at AGENTCFG_TEST_GATEWAY (credentials go in that URL), or else a double."""
    prefix = f"agentcfg-test-{uuid.uuid4().hex[:8]}-"
    if url := os.environ.get("AGENTCFG_TEST_GATEWAY"):
        yield SharedGateway(url, prefix)
        _remove_own_objects(url, prefix)
    else:
        with GatewayDouble() as double:
            yield SharedGateway(double.url, prefix)
            _remove_own_objects(double.url, prefix)
            assert double.everything() == {}


def _remove_own_objects(url, prefix):
    # A provider's models go with it, which saves listing them.
    paths = (
        "virtual_keys",
        "agents/routes",
        "agents",
        "mcp/routes",
        "mcp/services",
        "llm/routes",
        "llm/providers",
    )
    with httpx2.Client(base_url=f"{url.rstrip('/')}/admin/") as client:
        for path in paths:
            for item in client.get(path).raise_for_status().json()["items"] or ():
                if any(item.get(key, "").startswith(prefix) for key in ("id", "agent_id", "service_id")):
                    client.delete(f"{path}/{quote(item['id'], safe='')}").raise_for_status()


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    """The same number of retries, without the waiting."""
    monkeypatch.setattr(client, "READ_PAUSES", (0.001,) * len(client.READ_PAUSES))
    monkeypatch.setattr(attempt, "SETTLE_PAUSES", (0.001,) * len(attempt.SETTLE_PAUSES))
