"""The HTTP client for a gateway's URL and settings. No message repeats a value, which may be a credential."""

import os
import re
import ssl
from base64 import b64encode
from dataclasses import dataclass, field
from pathlib import Path

import httpx2

from agentcfg.data.system_text import to_system
from agentcfg.errors import StoreError
from agentcfg.model.environment import Environment
from agentcfg.model.project import AUTH_VARIABLE, GatewaySettings
from agentcfg.net import ProxySettingError, http_client, http_url
from agentcfg.text import quote
from agentcfg.version import __version__

_LONGEST_TIMEOUT = 86_400.0
"""A day, in seconds. Sockets refuse some of the longer ones."""
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


@dataclass(frozen=True)
class Address:
    """A gateway's URL, taken apart."""

    base: str
    """The URL without credentials or a last slash."""
    identity: str
    """One spelling for one gateway, since the ledger keeps its rows, and its gates, under this name."""
    basic_auth: str = field(repr=False)


def parse_address(url: str) -> Address:
    """Check the URL, and take the credentials out of it."""
    try:
        parsed = httpx2.URL(url.strip()) if http_url(url.strip()) else None
    except (httpx2.InvalidURL, UnicodeError):
        parsed = None
    # An unescaped / ? or # in a password pushes the rest of it, and the @, out of the authority.
    if parsed is None or parsed.query or parsed.fragment or b"@" in parsed.raw_path:
        raise _bad_setting(
            "the gateway's URL is not valid",
            "write it as https://host:port, with no query; percent-encode a password that it holds",
        )
    base = parsed.copy_with(userinfo=b"", query=None, fragment=None)
    identity = base.copy_with(host="localhost") if base.host in ("127.0.0.1", "::1") else base
    basic_auth = f"{parsed.username}:{parsed.password}" if parsed.userinfo else ""
    return Address(str(base).rstrip("/"), str(identity).rstrip("/"), basic_auth)


def open_client(address: Address, environment: Environment) -> tuple[httpx2.Client, list[str], float]:
    """A client that keeps its connection, the credentials that it sends, and its timeout in seconds."""
    settings = environment.settings.gateway or GatewaySettings()
    if settings.timeout <= 0:
        raise _bad_setting("`gateway.timeout` must be more than zero", "write a duration such as 30s")
    timeout, limits = min(settings.timeout / 1e9, _LONGEST_TIMEOUT), httpx2.Limits(keepalive_expiry=60)
    headers, credentials = _headers(address, settings, environment)
    tls = tls_context(address.base, settings, environment)
    try:
        client = http_client(
            httpx2.Client, address.base, tls, headers=headers, timeout=timeout, limits=limits
        )
    except ProxySettingError as error:
        raise _bad_setting(str(error), error.hint) from None
    return client, credentials, timeout


def _headers(
    address: Address, settings: GatewaySettings, environment: Environment
) -> tuple[dict[bytes, bytes], list[str]]:
    headers = {"accept": "application/json", "user-agent": f"agentcfg/{__version__}"}
    credentials = []
    if pair := _basic_auth(address, settings, environment):
        token = b64encode(os.fsencode(pair)).decode()
        headers["authorization"] = f"Basic {token}"
        credentials += [pair, pair.partition(":")[2], token]
    for name, template in settings.headers.items():
        value = environment.expand(template).strip()
        if not _HEADER_NAME.fullmatch(name):
            raise _bad_setting("a name in `gateway.headers` is not a header name", "write `X-Name: value`")
        if _CONTROL.search(value):
            raise _bad_setting(
                f"the value of the header {quote(name)} holds a line break or a control character",
                "check `gateway.headers`, and the variable that fills it",
            )
        headers[name.lower()] = value
        credentials += [value, value.rpartition(" ")[2]]
    return {name.encode(): os.fsencode(value) for name, value in headers.items()}, credentials


def _basic_auth(address: Address, settings: GatewaySettings, environment: Environment) -> str:
    if address.basic_auth:
        return address.basic_auth
    if settings.basic_auth:
        origin, pair = "`gateway.basic_auth`", environment.expand(settings.basic_auth)
    else:
        origin, pair = AUTH_VARIABLE, environment.secret(AUTH_VARIABLE) or ""
    if pair and ":" not in pair:
        raise _bad_setting(f"{origin} has no colon", "write it as user:password")
    return pair.rstrip("\r\n")


def tls_context(url: str, settings: GatewaySettings, environment: Environment) -> ssl.SSLContext | None:
    """The authorities and the client certificate that the settings name, or None for a plain http URL."""
    if not url.lower().startswith("https:"):
        return None
    authorities, certificate, key = (
        _file(name, getattr(settings, name), environment) for name in ("ca_file", "client_cert", "client_key")
    )
    try:
        context = ssl.create_default_context(cafile=authorities) if authorities else _usual_trust()
    except OSError:
        origin = "`gateway.ca_file`" if authorities else "SSL_CERT_FILE"
        raise _bad_setting(f"no certificate can be read from {origin}", "it must be a PEM file") from None
    if key and not certificate:
        raise _bad_setting("`gateway.client_key` is set without a certificate", "set `gateway.client_cert`")
    if certificate:
        try:
            context.load_cert_chain(certificate, key, password="")  # never prompt
        except OSError:
            raise _bad_setting(
                "the client certificate can't be loaded",
                "`gateway.client_cert` and `client_key` must be a PEM certificate and its unencrypted key",
            ) from None
    return context


def _usual_trust() -> ssl.SSLContext:
    context = httpx2.create_ssl_context()
    context.load_default_certs()
    return context


def _file(name: str, template: str, environment: Environment) -> Path | None:
    if not (text := environment.expand(template)):
        return None
    path = environment.root / to_system(text)
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises if a PEM's text is given as the name)
        shown = "" if "\n" in template else f": {quote(template)}"
        raise _bad_setting(
            f"`gateway.{name}` names no file{shown}", "give a path, absolute or from the project's folder"
        )
    return path


def _bad_setting(message: str, hint: str) -> StoreError:
    return StoreError(message, hint=hint, rule="gateway-settings")
