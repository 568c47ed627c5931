"""Taking back the writes of an apply that failed, last first."""

from collections.abc import Sequence
from contextlib import suppress

from agentcfg.data.trees import Wire
from agentcfg.errors import StoreError
from agentcfg.model.kinds import Key
from agentcfg.store.gateway.attempt import Attempt
from agentcfg.store.gateway.client import AdminClient
from agentcfg.store.gateway.objects import read_lists, same_content, wire_of
from agentcfg.store.protocol import ChangedError, Guard, Stored

_MOST_FAILED_READS = 3
"""After this many in a row the gateway is gone, and each further object would only wait out its retries."""


class Undo:
    """Undoes the attempts that landed, last first, so the gateway has accepted each state before."""

    def __init__(self, client: AdminClient, attempts: Sequence[Attempt], guard: Guard) -> None:
        self._client = client
        self._guard = guard
        self._attempts = attempts
        self._last = attempts[-1] if attempts else None
        """Of the apply's writes, only the last can be in doubt."""
        self._reversals: list[Attempt] = []
        self._failed_reads = 0
        self.standing: dict[Key, Stored | None] = {a.key: a.after for a in attempts if a.status == "landed"}
        """What our latest write to each object left."""
        self.problems: dict[Key, str] = {}
        """Why an object could not be put back."""
        self.theirs: set[Key] = set()
        """Objects that someone else changed after we did. Their change stays."""
        self.lost: set[Key] = set()
        """Deleted objects that are not created again, since they would not be the same."""
        self.stopped: str | None = None
        """Why the undo ended early."""

    @property
    def in_doubt(self) -> set[Key]:
        """Objects with a write, or a write that undoes one, that may have landed unseen or may yet."""
        return {
            attempt.key
            for attempt in (*self._attempts[-1:], *self._reversals)
            if attempt.status == "in doubt"
        }

    def run(self, *, wait_for_last: bool) -> None:
        """Undo all that can be undone. Nothing is raised: the attributes tell how far the undo got."""
        try:
            if self._last and self._last.status == "in doubt" and wait_for_last:
                self._wait_for(self._last)
            for attempt in [attempt for attempt in reversed(self._attempts) if attempt.status == "landed"]:
                self._reverse(attempt)
            self._catch_late_write()
            self._read_versions()
        except StoreError as error:
            self.stopped = str(error)
        except KeyboardInterrupt:
            self.stopped = "the undo was interrupted too"

    def _read_versions(self) -> None:
        """Give each object in `standing` its `updated_at` from the lists. A managed model has none."""
        with suppress(StoreError):
            listed = read_lists(self._client, (key for key in self.standing if key.kind != "managed_model"))
            self.standing |= {
                key: item for key, item in listed.items() if same_content(item, self.standing[key])
            }

    def _check_guard(self, key: Key, wire: Wire | None) -> None:
        try:
            self._guard(key, wire)
        except ChangedError:
            raise
        except StoreError as error:
            self.stopped = str(error)
            raise

    def _wait_for(self, attempt: Attempt) -> None:
        with suppress(StoreError):
            attempt.look(wait=True)
        if attempt.status == "landed":
            self.standing[attempt.key] = attempt.after

    def _reverse(self, attempt: Attempt) -> None:
        """Undo one write. It is tried a second time only if the first is known not to have landed."""
        for _ in range(2):
            self._catch_late_write()
            if attempt.key in self.theirs or self._put_back(attempt.key, wire_of(attempt.before)):
                return
            if attempt.key in self.lost or self._reversals[-1].status == "in doubt":
                return

    def _catch_late_write(self) -> None:
        """If the write in doubt has landed by now, take it back first: it may stand in the others' way."""
        late = self._last if self._last and self._last.status == "in doubt" else None
        if late is None:
            return
        expected = self.standing.get(late.key, late.before)
        try:
            current = late.read()
        except StoreError:
            return  # it stays in doubt, and the other objects may still be within reach
        if not same_content(current, expected):
            late.observe(current)
        if late.status == "landed":
            self.standing[late.key] = current
            self.theirs.discard(late.key)
            self._put_back(late.key, wire_of(expected))

    def _put_back(self, key: Key, wire: Wire | None) -> bool:
        """Write this content, or delete for None. Returns whether the object then has it."""
        standing = self.standing[key]
        if wire == wire_of(standing):
            return True
        if standing is None and key.spec.lost_on_delete:
            self.lost.add(key)
            self.problems[key] = key.spec.lost_on_delete
            return False
        reversal = Attempt(self._client, key, standing, wire, goal=wire)
        self._reversals.append(reversal)
        try:
            reversal.run(self._check_guard)
        except StoreError as error:
            if self.stopped:
                raise
            self.problems[key] = str(error)
            if isinstance(error, ChangedError):
                self.theirs |= {key} - self.in_doubt
            elif not reversal.was_read:
                self._failed_reads += 1
                if self._failed_reads >= _MOST_FAILED_READS:
                    raise
            return False
        finally:
            if reversal.done:
                self.standing[key] = reversal.after
        self.problems.pop(key, None)
        self._failed_reads = 0
        return True
