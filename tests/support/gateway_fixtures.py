"""Fixtures that give a test a gateway."""

import os
import uuid
from dataclasses import dataclass
from urllib.parse import quote

import httpx2
import pytest

from agentcfg.store.gateway import attempt, client
from tests.support.gateway_double import RUNNING, GatewayDouble, Request, encode

_OVER_A_SOCKET = httpx2.HTTPTransport.handle_request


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
def any_gateway(sockets_only):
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


def _hand_to_double(transport, request):
    double = RUNNING.get((request.url.host, request.url.port))
    if double is None or double.needs_socket or request.url.scheme != "http":
        return _OVER_A_SOCKET(transport, request)
    path, headers = request.url.raw_path.decode(), dict(request.headers.items())
    status, value, extra = double.respond(Request(request.method, path, headers, request.read(), None))
    content_type, content = encode(value)
    return httpx2.Response(status, headers={"Content-Type": content_type, **extra}, content=content)


@pytest.fixture(autouse=True)
def short_way(monkeypatch):
    """This process hands its requests straight to a gateway double, unless a fault needs the socket.

    To write and parse HTTP under coverage costs more than the rest of a small apply.
    """
    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", _hand_to_double)


@pytest.fixture
def sockets_only(short_way, monkeypatch):
    """For tests of connections and of what is sent: every request goes over a socket."""
    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", _OVER_A_SOCKET)


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    """The same number of retries, without the waiting."""
    monkeypatch.setattr(client, "READ_PAUSES", (0.001,) * len(client.READ_PAUSES))
    monkeypatch.setattr(attempt, "SETTLE_PAUSES", (0.001,) * len(attempt.SETTLE_PAUSES))
