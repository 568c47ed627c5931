"""The URL check, the client builder and the names of failures that all HTTP clients share."""

import asyncio
import socket

import httpx2
import pytest
import trustme

from agentcfg.net import ProxySettingError, http_client, http_url, network_fault, same_endpoint
from tests.support.gateway_double import GatewayDouble, tls_context


@pytest.mark.parametrize(
    ("text", "host"),
    [
        ("HTTPS://Host:8019/a?b=c", "host"),
        ("http://[::1]:80", "::1"),
        ("http://my_service", "my_service"),
        ("https://bücher.example", "bücher.example"),
        ("http://admin:p[a ss@host", "host"),
        *((text, None) for text in ("", "host:80", "ftp://host", "http://", "http://[", "http://a b")),
        *(
            (text, None)
            for text in ("http://h:0", "http://h:65536", "http://h:x", "http://a..b", "http://h\n")
        ),
    ],
)
def test_which_urls_are_usable(text, host):
    assert getattr(http_url(text), "hostname", None) == host


def fault_of(kind, url):
    async def get():
        async with http_client(kind, url) as client:
            await client.get(url)

    with pytest.raises(httpx2.HTTPError) as raised:
        if kind is httpx2.AsyncClient:
            asyncio.run(get())
        else:
            with http_client(kind, url) as client:
                client.get(url)
    return network_fault(raised.value)


@pytest.mark.parametrize("kind", [httpx2.Client, httpx2.AsyncClient])
def test_both_kinds_of_client_name_a_failure_alike(kind):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert fault_of(kind, url) == ("connect", "connection refused")
    with GatewayDouble(tls=tls_context(trustme.CA())) as stranger:
        assert fault_of(kind, stranger.url).kind == "certificate"


def test_an_unusable_proxy_is_an_error_except_on_loopback(monkeypatch):
    monkeypatch.setenv("all_proxy", "gopher://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", "")
    http_client(httpx2.Client, "http://127.0.0.1").close()
    with pytest.raises(ProxySettingError):
        http_client(httpx2.Client, "http://gateway.test")  # building a client sends nothing


def test_no_proxy_may_hold_an_ipv6_range(monkeypatch):
    monkeypatch.setenv("no_proxy", "fd00::/8")
    http_client(httpx2.Client, "http://gateway.test").close()


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        *(
            ("http://localhost:1", f"http://{host}:1", True)
            for host in ("127.1", "0x7f.1", "2130706433", "LOCALHOST.", "[0::1]", "[::ffff:7f00:1]", "0")
        ),
        ("https://gw.example/a", "https://GW.example.:443//%61/", True),
        ("http://192.0.2.1", "http://192.0.513", True),
        ("http://localhost:1", "http://127.0.0.2:1", False),
        ("http://localhost:1", "http://localhost:2", False),
        ("https://gw.example/a", "https://gw.example/b", False),
        ("", "", False),
    ],
)
def test_which_urls_spell_one_endpoint(one, other, same):
    assert same_endpoint(one, other) == same


def test_ssl_cert_file_counts_on_loopback(tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    with (
        GatewayDouble(tls=tls_context(authority)) as server,
        http_client(httpx2.Client, server.url) as client,
    ):
        assert client.get(f"{server.url}/admin/agents").status_code == 200
