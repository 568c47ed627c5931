"""Sending one write to the gateway, and finding out what it really did."""

import time
from dataclasses import dataclass, field
from typing import Any, Literal

from agentcfg.data.trees import Wire
from agentcfg.errors import StoreError
from agentcfg.model.kinds import Key
from agentcfg.store.gateway.client import AdminClient, NoAnswerError
from agentcfg.store.gateway.objects import (
    fetch,
    is_view,
    models_of,
    object_path,
    same_content,
    wire_of,
    without_version,
)
from agentcfg.store.protocol import ChangedError, Guard, Stored
from agentcfg.text import names

SETTLE_PAUSES = (0.1, 0.3, 0.9, 2.7)
"""Seconds between the reads that wait for an unanswered write to show. The timeout caps their sum."""
CACHE_HINT = "check for a cache, or several gateways with separate stores, behind that address"

WriteStatus = Literal["not done", "in doubt", "landed", "found"]
"""`in doubt`: it was sent, and may yet take effect. `landed`: it took effect, and is ours to undo.
`found`: the object is as wanted, but not provably by this write, so it is never undone."""


def _changed(when: str) -> ChangedError:
    return ChangedError(
        f"someone else changed it in the gateway {when}", hint="plan again, to see that change first"
    )


@dataclass
class Attempt:
    """One write. Its `status` is kept up to date, so that it holds after any interruption."""

    client: AdminClient
    key: Key
    before: Stored | None
    wire: Wire | None = field(repr=False)
    """None deletes."""
    goal: Wire | None = field(repr=False)
    """What the object is to hold in the end. It differs from `wire` if another write to it follows."""
    status: WriteStatus = "not done"
    after: Stored | None = None
    """The object in the gateway, once the write is done."""
    was_read: bool = False
    """The gateway answered a read of the object."""
    _refused: bool = False
    """The gateway turned the write down, so any change to the object is someone else's."""
    _receipt: Stored | None = None
    """What the gateway said that it stored."""

    @property
    def done(self) -> bool:
        """Whether the write landed, or the object was found as wanted."""
        return self.status in ("landed", "found")

    @property
    def _path(self) -> str:
        return object_path(self.key.kind, wire_of(self.before) or self.wire or {"id": self.key.id})

    def run(self, guard: Guard) -> None:
        """Send the write at most once, just after `guard`. Returns only if the object is as wanted.

        A create needs no read before it, since the gateway refuses an id that is taken. No write needs a
        read after it if the answer shows what was sent.
        """
        if self.before and not same_content(current := self.read(), self.before):
            self.observe(current)
            if self.done:
                return
            raise _changed("since it was read")
        if self.wire is None and self.key.kind == "provider":
            self._check_for_models()
        guard(self.key, self.wire)
        failure = self._send()
        if not self.done:
            self._read_back(failure)
        if self.status == "landed" and wire_of(self.after) != self.wire:
            raise StoreError(
                f"{self.client.name} stored something other than what was sent",
                hint="it may be a version with other fields: check the project's `gateway.version`",
            )

    def observe(self, current: Stored | None) -> None:
        """Mark the write as landed or found, if the object as it now stands shows that."""
        as_sent = wire_of(current) == self.wire or (current and same_content(current, self._receipt))
        may_be_ours = self.status == "in doubt" and not self._refused
        if may_be_ours and as_sent and not same_content(current, self.before):
            self.after, self.status = current, "landed"
        elif wire_of(current) in (self.wire, self.goal):
            self.after, self.status = current, "found"

    def look(self, *, wait: bool) -> Stored | None:
        """Read the object, `observe` it and return it. With `wait`, give the write a little time to show."""
        deadline = time.monotonic() + self.client.timeout
        current = self.read()
        for pause in SETTLE_PAUSES if wait else ():
            if not same_content(current, self.before) or (left := deadline - time.monotonic()) <= 0:
                break
            time.sleep(min(pause, left))
            current = self.read()
        self.observe(current)
        return current

    def read(self) -> Stored | None:
        """The object as it stands, or None."""
        current = fetch(self.client, self.key, self._path)
        self.was_read = True
        return current

    def _check_for_models(self) -> None:
        """The gateway would delete the provider's models with it, and no undo would know of them."""
        if models := models_of(self.client, self.key.id):
            raise StoreError(
                f"the gateway would delete {names(models, 3)} with it", hint="delete its models first"
            )

    def _send(self) -> StoreError | None:
        """Send the request, and return its failure if the write may have landed all the same.

        Even an error of the gateway's own may follow a commit, but then the write is no longer on its way.
        """
        method = "DELETE" if self.wire is None else "PUT" if self.before else "POST"
        path = self.key.spec.api_path if method == "POST" else self._path
        self.status = "in doubt"
        try:
            answer = self.client.send(method, path, self.wire)
        except NoAnswerError as error:
            if error.sent:
                return error
            self.status = "not done"
            raise
        if answer.status < 300 and answer.body is not None:
            self._note_success(answer.body)
            return None
        proxy_gave_up = answer.status in (408, 502, 504) or (answer.status >= 500 and answer.error is None)
        if not proxy_gave_up:
            may_be_taken = method == "POST" and answer.status == self.key.spec.taken_id_status
            self._refused = 400 <= answer.status < 500 or may_be_taken
            self.status = "not done"
        return self.client.unexpected(answer, [self.wire, wire_of(self.before)])

    def _note_success(self, body: dict[str, Any]) -> None:
        if self.wire is None:
            as_sent = body.get("status") == "deleted"
        else:
            self._receipt = without_version(self.key, body) if is_view(self.key.kind, body) else None
            as_sent = wire_of(self._receipt) == self.wire
        self.after, self.status = self._receipt, "landed" if as_sent else "not done"

    def _read_back(self, failure: StoreError | None) -> None:
        """Read the object after an answer that does not show the result. Raises unless the write is done."""
        as_answered, self.status = self.status, "in doubt"
        try:
            current = self.look(wait=as_answered == "in doubt")
        except StoreError as error:
            raise failure or error from None
        if self.done:
            return
        self.status = as_answered
        if same_content(current, self.before):
            message = f"{self.client.name} accepted the write, but does not show it"
            raise failure or StoreError(message, hint=CACHE_HINT)
        if failure is None:
            self.after, self.status = Stored(self.key, self.wire, "", "") if self.wire else None, "landed"
        raise _changed("while it was being written")
