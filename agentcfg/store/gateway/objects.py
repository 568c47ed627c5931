"""Reading and writing one object, and finding out what a write really did."""

import time
from dataclasses import dataclass, field
from typing import Any

from agentcfg.errors import StoreError
from agentcfg.model.base import Wire
from agentcfg.model.objects import Key, Kind
from agentcfg.store.gateway.client import AdminClient, Answer, NoAnswerError, segment
from agentcfg.store.gateway.views import from_view, is_view
from agentcfg.store.protocol import Stored

PATHS: dict[Kind, str] = {"agent": "/admin/agents", "agent_route": "/admin/agents/routes"}
SETTLE_PAUSES = (0.1, 0.3, 0.9, 2.7)
"""Seconds between the reads that wait for an unanswered write to show. The timeout caps their sum."""


class ChangedError(StoreError):
    """An object is not as it was last seen."""

    rule = "changed-meanwhile"


@dataclass
class Attempt:
    """One write, and what is known of it. It is kept up to date, so that it holds after any interruption."""

    key: Key
    before: Stored | None
    wire: Wire | None = field(repr=False)
    """None deletes."""
    checked: bool = False
    """The read before it found the object as expected."""
    in_doubt: bool = False
    """It was sent, and may yet take effect."""
    landed: bool = False
    after: Stored | None = None
    """What it left, if it landed."""
    receipt: str | None = None
    """The `updated_at` that the gateway answered with."""

    def explains(self, current: Stored | None) -> bool:
        """Whether this write accounts for what now stands."""
        if current is None or self.wire is None:
            return current is None and self.wire is None
        if same(current, self.before):
            return False
        return current.wire == self.wire or current.updated_at == self.receipt


def wire_of(stored: Stored | None) -> Wire | None:
    """None stands for an object that is not there."""
    return stored.wire if stored else None


def same(one: Stored | None, other: Stored | None) -> bool:
    """Whether two reads saw one version of an object."""
    if one is None or other is None:
        return one is other
    return (one.updated_at, one.wire, one.unwritable) == (other.updated_at, other.wire, other.unwritable)


def fetch(client: AdminClient, key: Key) -> Stored | None:
    """The object as it stands, on the way to or from writing it."""
    answer = client.get(_path(key))
    if answer.body and answer.body.get("pending_mutation"):
        # From v0.7.3, an agent whose last write failed half-way may not be what its view shows.
        if (recovery := client.repeat("POST", f"{_path(key)}/recover")).status != 200:
            raise client.unexpected(recovery, [answer.body])
        answer = client.get(_path(key))
    if answer.is_absence or (answer.status == 404 and answer.error and not _is_listed(client, key)):
        return None
    if answer.status != 200 or answer.body is None or not is_view(answer.body):
        raise client.unexpected(answer)
    return from_view(key.kind, answer.body)


def items_of(client: AdminClient, answer: Answer) -> list[dict[str, Any]]:
    """The objects of a list. Any other answer is an error, never an empty list."""
    items = answer.body.get("items") if answer.status == 200 and answer.body else None
    if not isinstance(items, list) or not all(map(is_view, items)):
        raise client.unexpected(answer)
    return items


def _is_listed(client: AdminClient, key: Key) -> bool:
    """Settles a 404 in words that we don't know, which may be another build's or a proxy's."""
    return any(view["id"] == key.id for view in items_of(client, client.get(PATHS[key.kind])))


def carry_out(client: AdminClient, attempt: Attempt) -> None:
    """Check the object, send the write once, and read it back. Returns only if the object is as wanted."""
    if not same(fetch(client, attempt.key), attempt.before):
        raise _changed("since it was read")
    attempt.checked = True
    failure = _send(client, attempt)
    may_be_on_its_way, attempt.in_doubt = attempt.in_doubt, True
    try:
        current = settle(client, attempt, patient=may_be_on_its_way)
    except StoreError as error:
        raise failure or error from None
    if attempt.landed:
        if current and current.wire != attempt.wire:
            raise StoreError(
                f"{client.name} stored something other than what was sent",
                hint="it may be a version with other fields: this agentcfg is made for v0.5",
            )
    elif same(current, attempt.before):
        attempt.in_doubt = may_be_on_its_way
        raise failure or StoreError(
            f"{client.name} accepted the write, but does not show it",
            hint="check for a cache, or several gateways with separate stores, behind that address",
        )
    else:
        if failure is None:
            attempt.landed = True
            attempt.after = (
                Stored(attempt.key, attempt.wire, "", attempt.receipt or "") if attempt.wire else None
            )
        attempt.in_doubt = may_be_on_its_way
        raise _changed("while it was being written")


def settle(client: AdminClient, attempt: Attempt, *, patient: bool) -> Stored | None:
    """Read what stands, and note whether the write landed. If `patient`, give it a little time."""
    deadline = time.monotonic() + client.timeout
    pauses = list(SETTLE_PAUSES if patient else ())
    current = fetch(client, attempt.key)
    while same(current, attempt.before) and pauses and (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pauses.pop(0), left))
        current = fetch(client, attempt.key)
    if attempt.explains(current):
        attempt.after, attempt.landed, attempt.in_doubt = current, True, False
    return current


def _send(client: AdminClient, attempt: Attempt) -> StoreError | None:
    """Even an error of the gateway's own may follow a commit, but then the write is no longer on its way."""
    method = "DELETE" if attempt.wire is None else "PUT" if attempt.before else "POST"
    path = PATHS[attempt.key.kind] if method == "POST" else _path(attempt.key)
    attempt.in_doubt = True
    try:
        answer = client.send(method, path, attempt.wire)
    except NoAnswerError as error:
        if not error.sent:
            attempt.in_doubt = False
            raise
        return error
    attempt.in_doubt = _gave_up_waiting(answer)
    if answer.status < 300 and answer.body is not None:
        attempt.receipt = answer.body.get("updated_at")
        return None
    return client.unexpected(answer, [attempt.wire, wire_of(attempt.before)])


def _gave_up_waiting(answer: Answer) -> bool:
    """Whether this is a proxy's answer, given while the gateway may still be at work."""
    return answer.status in (408, 502, 504) or (answer.status >= 500 and answer.error is None)


def _path(key: Key) -> str:
    return f"{PATHS[key.kind]}/{segment(key.id)}"


def _changed(when: str) -> ChangedError:
    return ChangedError(
        f"someone else changed it in the gateway {when}", hint="plan again, to see that change first"
    )
