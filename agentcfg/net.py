"""What the HTTP clients share: checking a URL, building a client, and naming a failure.

`validate` checks URLs too, so httpx2 and ssl are imported only in the functions that need them.
"""

import json
import re
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar
from urllib.parse import SplitResult, quote, unquote, urlsplit

if TYPE_CHECKING:
    from ssl import SSLContext

    import httpx2

_Client = TypeVar("_Client", "httpx2.Client", "httpx2.AsyncClient")
_HOST = re.compile(r"[\w.:-]+")
_THIS_MACHINE = ("127.0.0.1", "::1", "0.0.0.0", "::")
_UP_TO_HOST = re.compile(r"^\w+://[^/?#]*@")


class ProxySettingError(Exception):
    """The environment names a proxy that httpx2 can't use, such as one for SOCKS."""

    hint = "set HTTPS_PROXY, HTTP_PROXY or ALL_PROXY to an http:// proxy, or unset them"


class NetworkFault(NamedTuple):
    """Why a request got no whole response. `reason` is safe to show, and reads well after a colon."""

    kind: Literal["certificate", "tls", "timeout", "connect", "broken"]
    reason: str


def http_url(text: str) -> SplitResult | None:
    """The parts of an http(s) URL with a usable host and port, or None. No name is looked up."""
    try:
        # `urlsplit` would take a bracket in a password for the start of an IPv6 address.
        text = _UP_TO_HOST.sub(lambda start: quote(start[0], safe="%/:@!$&'()*+,;="), text)
        url = urlsplit(text)
        usable = url.port != 0 and _HOST.fullmatch((url.hostname or "").encode("idna").decode())
    except ValueError:
        return None
    return url if usable and url.scheme in ("http", "https") and text.isprintable() else None


def listen_address(text: str) -> tuple[str, int] | None:
    """The parts of `HOST:PORT`, or None. The host may be empty."""
    found = re.fullmatch(r"\[?([^/]*?)]?:([0-9]{1,5})", text)
    return (found[1], int(found[2])) if found and 0 < int(found[2]) < 2**16 else None


def http_client(kind: type[_Client], url: str, tls: "SSLContext | None" = None, **options: Any) -> _Client:
    """A client for a checked URL, with httpx2's `options`. It follows no redirect.

    It takes no proxy to a loopback address: a proxy can't reach ours, and should not see its credentials.
    """
    import ssl

    import httpx2

    parts = http_url(url)
    assert parts
    # Loading the authorities is slow, and plain HTTP needs none. SSL_CERT_FILE counts on loopback too.
    is_plain = parts.scheme == "http"
    verify = tls or (ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_plain else httpx2.create_ssl_context())
    try:
        return kind(
            verify=verify, follow_redirects=False, trust_env=not _is_loopback(parts.hostname or ""), **options
        )
    except (ImportError, ValueError, httpx2.InvalidURL):
        raise ProxySettingError("the proxy that the environment names can't be used") from None


def _ip(host: str) -> IPv4Address | IPv6Address | None:
    """The address that a host spells, in any form that the system takes, such as `127.1`."""
    import socket

    try:
        address = ip_address(host if ":" in host else socket.inet_aton(host))
    except (OSError, ValueError):
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _is_loopback(host: str) -> bool:
    return plain_host(host) == "localhost" or bool((address := _ip(host)) and address.is_loopback)


def plain_host(host: str) -> str:
    """One spelling for all those of a host, and `localhost` for this machine. No name is looked up."""
    name = host.lower().removesuffix(".")
    name = str(_ip(name) or name)
    return "localhost" if name in _THIS_MACHINE or name.endswith(".localhost") else name


def same_endpoint(one: str, other: str) -> bool:
    """Whether two URLs differ at most in how they spell their host, their port and their slashes."""

    def plain(url: SplitResult) -> object:
        port = url.port or (443 if url.scheme == "https" else 80)
        return plain_host(url.hostname or ""), port, [part for part in unquote(url.path).split("/") if part]

    first, second = http_url(one), http_url(other)
    return bool(first and second and plain(first) == plain(second))


def network_fault(error: BaseException) -> NetworkFault:
    """What an exception from httpx2 means. Its own text is never used, since that may repeat the URL."""
    import socket
    import ssl

    import httpx2

    causes = [error]
    while earlier := causes[-1].__cause__ or causes[-1].__context__:
        causes.append(earlier)
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return NetworkFault("certificate", f"its certificate is not trusted: {cause.verify_message}")
        if isinstance(cause, ssl.SSLError) and cause.reason and not isinstance(cause, ssl.SSLEOFError):
            return NetworkFault("tls", f"TLS failed: {cause.reason.replace('_', ' ').lower()}")
    if isinstance(error, httpx2.TimeoutException):
        return NetworkFault("timeout", "it did not answer in time")
    if isinstance(error, ProxySettingError):
        return NetworkFault("connect", str(error))
    if isinstance(error, httpx2.ProxyError):
        return NetworkFault(
            "connect", "the proxy that the environment names would not pass the connection on"
        )
    if not isinstance(error, httpx2.ConnectError):
        return NetworkFault("broken", "no whole answer came")
    for cause in causes:
        if isinstance(cause, socket.gaierror):
            return NetworkFault("connect", "the host name is not known")
        if isinstance(cause, ConnectionRefusedError):  # asyncio has words of its own for it
            return NetworkFault("connect", "connection refused")
        if isinstance(cause, OSError) and cause.strerror:
            return NetworkFault("connect", cause.strerror.lower())
    return NetworkFault("connect", "the connection failed")


def json_object(content: bytes | str) -> dict[str, Any] | None:
    """The JSON object in a body, or None if it holds anything else."""
    try:
        value = json.loads(content)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
