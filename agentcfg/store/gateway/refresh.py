"""Writing agents unchanged, so that the gateway builds them anew at their next turn."""

from contextlib import suppress

from agentcfg.data.trees import Wire
from agentcfg.errors import StoreError
from agentcfg.model.kinds import Key
from agentcfg.model.switching import is_off
from agentcfg.store.gateway.client import AdminClient
from agentcfg.store.gateway.objects import fetch, is_view, object_path, whole_body
from agentcfg.store.protocol import ChangedError, Guard
from agentcfg.store.stale_agents import NotRefreshedError, StaleAgents

_MOST_FAILURES = 3
"""After this many the gateway is not well, and each further agent would only wait out its retries."""
_TIME = "updated_at"
_REFUSED_HINT = "the gateway no longer takes the agent as it is stored: have its owner mend it"


def refresh_stale(client: AdminClient, stale: StaleAgents, guard: Guard) -> None:
    """Refresh each stale agent that can be. The others stay stale, each with an error."""
    errors: list[NotRefreshedError] = []
    failures: list[StoreError] = []
    for key in sorted(stale.now):
        if len(failures) >= _MOST_FAILURES:
            errors.append(NotRefreshedError(key, "the gateway failed for other agents", failures[-1].hint))
        elif error := _refresh(client, key, guard):
            errors.append(error)
            failures += [] if error.lasting else [error]
    stale.now, stale.errors = {error.key: stale.now[error.key] for error in errors}, errors


def _refresh(client: AdminClient, key: Key, guard: Guard) -> NotRefreshedError | None:
    """Send back what the gateway holds at this moment. An agent that is off or gone needs no write."""
    path = object_path("agent", {"id": key.id})
    try:
        if not (current := fetch(client, key, path)):
            return None
        body = whole_body(client, key, path) if current.unwritable else current.wire
    except StoreError as error:
        return NotRefreshedError(key, str(error), error.hint)
    if is_off(body):
        return None
    try:
        guard(key, body)
    except ChangedError:  # a `disable` is writing it
        return None
    failure = _put(client, key, path, body)
    with suppress(StoreError):  # the write may have landed all the same
        if failure and (now := fetch(client, key, path)) and now.view.get(_TIME) != current.view.get(_TIME):
            return None
    return failure


def _put(client: AdminClient, key: Key, path: str, body: Wire) -> NotRefreshedError | None:
    try:
        answer = client.send("PUT", path, body)
    except StoreError as error:
        return NotRefreshedError(key, str(error), error.hint)
    if answer.status < 300 and is_view("agent", answer.body):
        return None
    problem, lasting = client.unexpected(answer, [body]), answer.status == 400
    return NotRefreshedError(key, str(problem), _REFUSED_HINT if lasting else problem.hint, lasting=lasting)
