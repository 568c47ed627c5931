"""Requests to the Admin API, and what their failures mean. Response bodies hold secrets: none is shown."""

import json
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx2

from agentcfg.data.trees import children
from agentcfg.errors import StoreError
from agentcfg.model.environment import Environment
from agentcfg.model.kinds import FREE_MAPS, KINDS
from agentcfg.model.project import AUTH_VARIABLE
from agentcfg.net import json_object, network_fault
from agentcfg.secrets.redaction import mask_gateway_error
from agentcfg.store.gateway.connection import Address, open_client

READ_PAUSES = (0.1, 0.4, 1.5)
"""Seconds between the attempts of one read."""
_LONGEST_PAUSE = 30
_NAMING_KEY = r"(\w+_)?ids?|type|kind|protocol|factory"
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_ABSENCES = frozenset(f"{spec.noun.lower()} not found" for spec in KINDS.values())
_BAD_INPUT_HINT = "a gateway also answers 500 to bad input: check this object, and the gateway's log"
_LOG_HINT = "see the gateway's log, and that of any proxy in front of it"
_URL_HINT = "`store` must be the Admin API's address (port 8019 by default), without /admin at its end"
_CONNECT_HINTS = {
    "certificate": "check the host name, or name its authority's PEM file in `gateway.ca_file`",
    "tls": "check that it serves https, and whether it asks for `gateway.client_cert`",
    "connect": f"check that it is running; {_URL_HINT}",
}


class NoAnswerError(StoreError):
    """A request got no response."""

    rule = "gateway-unreachable"

    def __init__(self, message: str, hint: str, *, sent: bool, lasting: bool = False) -> None:
        super().__init__(message, hint=hint)
        self.sent = sent
        """Whether the gateway may have got the request."""
        self.lasting = lasting
        """Whether asking again is of no use."""


@dataclass(frozen=True)
class Answer:
    """A response from the Admin API, or from a proxy in front of it."""

    request: str
    status: int
    headers: httpx2.Headers = field(repr=False)
    body: dict[str, Any] | None = field(repr=False)
    """The body if it is a JSON object, as all of the gateway's own answers are."""
    is_page: bool

    @property
    def error(self) -> str | None:
        """The gateway's own words, not yet safe to show."""
        text = self.body.get("error") if self.body else None
        return text if isinstance(text, str) else None

    @property
    def items(self) -> list[dict[str, Any]] | None:
        """The objects of a list, or None if this is no list. The gateway may write an empty one as null."""
        if self.status != 200 or not self.body or "items" not in self.body:
            return None
        items = [] if self.body["items"] is None else self.body["items"]
        return items if isinstance(items, list) and all(isinstance(item, dict) for item in items) else None

    @property
    def is_absence(self) -> bool:
        """Whether the gateway itself says that there is no such object. A proxy's 404 does not."""
        return self.status == 404 and self.error in _ABSENCES


def segment(name: str) -> str:
    """An id as one part of a path."""
    return name.replace(".", "%2E") if name in (".", "..") else quote(name, safe="", errors="replace")


class AdminClient:
    """Sends requests to a gateway's Admin API, over one connection."""

    def __init__(self, address: Address, environment: Environment) -> None:
        self.name = f"the gateway at {address.base}"
        self._base = address.base
        self.secrets: set[str] = set()
        """Values from the gateway's lists, which its error texts may repeat."""
        self._has_answered = False
        self._http, self._credentials, self.timeout = open_client(address, environment)

    def close(self) -> None:
        """Close the connection."""
        self._http.close()

    def get(self, path: str) -> Answer:
        """Read, and try again after a failure that may pass."""
        return self.repeat("GET", path)

    def repeat(self, method: str, path: str) -> Answer:
        """Send, with retries, a request that does no harm when it arrives twice."""
        for pause in READ_PAUSES:
            try:
                answer = self.send(method, path)
            except NoAnswerError as error:
                if error.lasting:
                    raise
            else:
                if answer.status not in _PASSING_STATUSES:
                    return answer
                if (asked := answer.headers.get("retry-after", "")).isdecimal():
                    pause = max(pause, min(float(asked), _LONGEST_PAUSE))
            time.sleep(min(pause, self.timeout))
        return self.send(method, path)

    def send(self, method: str, path: str, body: object = None) -> Answer:
        """Send a request once."""
        content = None if body is None else json.dumps(body, ensure_ascii=False, separators=(",", ":"))
        deadline = time.monotonic() + self.timeout
        try:
            with self._http.stream(
                method,
                self._base + path,
                content=content and content.encode(errors="backslashreplace"),
                headers={"content-type": "application/json"} if content else None,
            ) as response:
                received = b"".join(_until(deadline, response.iter_bytes()))
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
            raise self._no_answer(error) from None
        self._has_answered = True
        is_page = received.lstrip()[:1] == b"<"
        return Answer(
            f"{method} {path}", response.status_code, response.headers, json_object(received), is_page
        )

    def unexpected(self, answer: Answer, objects: Iterable[object] = ()) -> StoreError:
        """Explain an answer that is not the one hoped for. `objects` are those that its text may repeat."""
        status, asked = answer.status, answer.request
        if status in (401, 403, 407):
            problem = "refused the credentials" if self._credentials else "asks for credentials"
            return StoreError(
                f"{self.name} {problem} ({status} for {asked})",
                hint=f"set {AUTH_VARIABLE} to user:password, or `gateway.basic_auth` or `gateway.headers`",
                rule="gateway-unauthorized",
            )
        if 300 <= status < 400:
            return StoreError(
                f"{self.name} answered {asked} with a redirect ({status}){_destination(answer)}",
                hint="redirects are not followed, so that credentials stay with one host: "
                "set `store` to the final address, or get past the sign-in with `gateway.headers`",
                rule="not-a-gateway",
            )
        if answer.error is not None and (status not in (404, 405) or answer.is_absence):
            private = self.secrets.union(self._credentials, *map(_values_but_names, objects))
            text = mask_gateway_error(answer.error, private)
            may_be_refusal = status == 500 and asked.startswith(("POST ", "PUT "))
            hint = _BAD_INPUT_HINT if may_be_refusal else "see the gateway's log"
            return StoreError(f"{self.name} answered {asked} with {status}: {text}", hint=hint)
        form = "an HTML page" if answer.is_page else "an answer that is not the Admin API's"
        if status in _PASSING_STATUSES or status == 413:
            return StoreError(f"{self.name} answered {asked} with {status} and {form}", hint=_LOG_HINT)
        return StoreError(
            f"{self._base} does not answer like a gateway: {asked} gave {status} and {form}",
            hint=f"a proxy or a sign-in page may be in the way; {_URL_HINT}" if answer.is_page else _URL_HINT,
            rule="not-a-gateway",
        )

    def _no_answer(self, error: Exception) -> NoAnswerError:
        sent = not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
        kind, reason = network_fault(error)
        if kind == "timeout":
            message = f"{self.name} did not answer within {self.timeout:g}s"
            return NoAnswerError(message, "check that it is up, or raise `gateway.timeout`", sent=sent)
        if kind != "broken":
            message = f"can't connect to {self.name}: {reason}"
            return NoAnswerError(message, _CONNECT_HINTS[kind], sent=sent, lasting=kind != "connect")
        message = f"the connection to {self.name} broke before a whole answer came"
        hint = "check http against https in `store`, and whether it asks for `gateway.client_cert`"
        return NoAnswerError(message, _LOG_HINT if self._has_answered else hint, sent=True)


def _values_but_names(value: object, everything: bool = False) -> Iterator[str]:
    """An object's strings, without its ids and types. The keys of a user's own mapping name no field."""
    if isinstance(value, str):
        yield value
    for key, item in children(value):
        if everything or not re.fullmatch(_NAMING_KEY, str(key)):
            yield from _values_but_names(item, everything or key in FREE_MAPS)


def _until(deadline: float, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The chunks, or a timeout at the deadline. httpx2 itself limits only each single read."""
    for chunk in chunks:
        if time.monotonic() > deadline:
            raise httpx2.ReadTimeout("deadline")
        yield chunk


def _destination(answer: Answer) -> str:
    """` to ORIGIN` for a redirect. The rest of a sign-in page's URL may carry tokens."""
    try:
        url = httpx2.URL(answer.headers.get("location", ""))
    except httpx2.InvalidURL:
        return ""
    return f" to {url.scheme}://{url.netloc.decode()}" if url.is_absolute_url else ""
