"""A running agent-gateway as a store: reading it, and writing a plan."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Self

from agentcfg.data.trees import Wire
from agentcfg.errors import AgentcfgError, RefusedError, StoreError
from agentcfg.interrupts import Interrupts
from agentcfg.model.environment import Environment
from agentcfg.model.kinds import AGENT_KINDS, Key, Kind
from agentcfg.model.switching import is_off
from agentcfg.store.gateway.attempt import CACHE_HINT, Attempt
from agentcfg.store.gateway.client import AdminClient
from agentcfg.store.gateway.connection import parse_address
from agentcfg.store.gateway.objects import (
    fetch,
    object_path,
    read_lists,
    recover,
    same_content,
    whole_body,
    wire_of,
)
from agentcfg.store.gateway.reading import read_gateway
from agentcfg.store.gateway.refresh import refresh_stale
from agentcfg.store.gateway.undo import RevertedError, Undo, failure_report, unconfirmed_report
from agentcfg.store.protocol import Existing, Guard, Stored, Write, WritesFailedError
from agentcfg.store.stale_agents import StaleAgents, needs_fresh_agents
from agentcfg.text import names

_WITH_OWN_CALLS = ("provider", "llm_route", "virtual_key")
_FROM_API_KEY = "provider-config-api-key:"
"""The start of the id of a credential that a gateway makes from a provider's `api_key`."""


class GatewayStore:
    """A store without transactions: writes go one by one, are confirmed together, and undone on failure."""

    def __init__(self, url: str, environment: Environment) -> None:
        self._address = parse_address(url)
        self._environment = environment
        self._services: dict[str, Wire] = {}

    @property
    def identity(self) -> str:
        """The URL without credentials, in one spelling."""
        return self._address.identity

    @property
    def gateway(self) -> Self:
        """The store itself."""
        return self

    @cached_property
    def _client(self) -> AdminClient:
        """The client, made at first use, since a command that reads only the ledger needs no credentials."""
        return AdminClient(self._address, self._environment)

    def read(self, kinds: frozenset[Kind] = AGENT_KINDS, *, skip_closed: bool = False) -> Existing:
        """The objects of these kinds, in one request for each list and a few for the version."""
        return read_gateway(self._client, kinds, self._environment.declared_version, skip_closed=skip_closed)

    def service(self, service_id: str) -> Wire:
        """An MCP service as the gateway holds it, with its credentials."""
        answer = self._client.get(object_path("mcp_service", {"id": service_id}))
        if answer.is_absence:
            raise StoreError(
                "the gateway has no such service", hint="apply the service first, and then lock it"
            )
        if answer.status != 200 or answer.body is None:
            raise self._client.unexpected(answer)
        self._services[service_id] = answer.body
        return answer.body

    def tools(self, service_id: str) -> list[Wire]:
        """The first page of an MCP service's tools. This may start the service."""
        answer = self._client.send("GET", object_path("mcp_service", {"id": service_id}) + "/tools")
        if (items := answer.items) is None:
            raise self._client.unexpected(answer, self._services.values())
        return items

    def tool_names(self, service_id: str) -> frozenset[str] | None:
        """The names among `tools`, or None if that fails."""
        try:
            return frozenset(str(item.get("name")) for item in self.tools(service_id))
        except StoreError:
            return None

    def provider_types(self) -> dict[str, bool] | None:
        """Whether each type of provider that it has is switched on. None if that can't be read."""
        items = self._client.get("/admin/llm/provider_types").items or ()
        return {str(item.get("provider_type")): item.get("enabled") is not False for item in items} or None

    def providers_with_credentials(self) -> set[str] | None:
        """The lower-case ids of the providers with an enabled credential besides their `api_key`, or None."""
        if (items := self._client.get("/admin/credentials").items) is None:
            return None
        own = (item for item in items if not str(item.get("id")).startswith(_FROM_API_KEY))
        return {str(item.get("provider_id")).lower() for item in own if not item.get("disabled")}

    def transaction(self) -> AbstractContextManager[object]:
        """Does nothing."""
        return nullcontext()

    def write(
        self,
        writes: Sequence[Write],
        existing: Existing,
        on_write: Callable[[Write], None],
        *,
        guard: Guard = lambda key, wire: None,
        stale: StaleAgents | None = None,
    ) -> Mapping[Key, Stored]:
        """Carry out the writes in order and confirm them, or raise `WritesFailedError`."""
        for write in writes:
            if (stored := existing.objects.get(write.key)) and stored.unwritable:
                raise RefusedError(f"{write.key} can't be changed: {stored.unwritable}")
            if existing.version.has_connectors and write.key.kind not in AGENT_KINDS:
                raise RefusedError(f"{write.key} is not written to {existing.version}, which is a preview")
        standing = {write.key: existing.objects.get(write.key) for write in writes}
        goals = {write.key: write.wire for write in writes}
        client, interrupts = self._client, Interrupts()
        attempts: list[Attempt] = []
        blocked, stale = set(existing.blocked), stale or StaleAgents(existing.wires)
        with interrupts.caught():
            try:
                for write in writes:
                    if needs_fresh_agents(write.key, write.wire):
                        self._refresh_or_raise(stale, guard, deleting=write.key)
                    goal = write.wire if write.action == "create" else goals[write.key]
                    attempt = Attempt(client, write.key, standing[write.key], write.wire, goal)
                    attempts.append(attempt)
                    self._unblock_provider(attempt, blocked)
                    try:
                        attempt.run(guard)
                    finally:
                        if attempt.status != "not done" and (attempt.done or write.key.kind != "agent"):
                            stale.note_write(write.key, wire_of(attempt.before), write.wire)
                    standing[write.key] = attempt.after
                    on_write(write)
                self._refresh_or_raise(stale, guard)
                return self._confirm(goals, existing)
            except WritesFailedError:
                raise
            except BaseException as cause:
                interrupts.shield_undo()
                undo = Undo(client, attempts, guard, stale)
                undo.run(wait_for_last=not isinstance(cause, AgentcfgError))
                if not isinstance(cause, AgentcfgError | OSError | KeyboardInterrupt):
                    raise
                raise failure_report(cause, writes, attempts, undo, existing) from None

    def _refresh_or_raise(self, stale: StaleAgents, guard: Guard, deleting: Key | None = None) -> None:
        """If the gateway refuses an agent, that is raised only before `deleting` what the agent may use."""
        refresh_stale(self._client, stale, guard)
        if failure := next((error for error in stale.errors if not error.lasting), None):
            raise failure
        if stale.errors and deleting and deleting.spec.shared:
            refusal = stale.errors[0]
            refusal.hint = f"{refusal.hint}; until then, keep {deleting}, which it may still use"
            raise refusal

    def refresh(self, stale: StaleAgents) -> None:
        """Write the stale agents unchanged. Those for which that fails stay stale."""
        refresh_stale(self._client, stale, lambda key, wire: None)

    def switch(self, stored: Stored, change: Callable[[Wire], Wire]) -> None:
        """Switch one object off or on. The caller confirms the result from the lists.

        A kind without calls for that gets a PUT of all that the gateway shows, as what is omitted is erased.
        """
        client = self._client
        key, off = stored.key, is_off(change(stored.wire))
        path = object_path(key.kind, stored.wire)
        fetch(client, key, path)  # recovers the object if it is blocked
        if key.kind in _WITH_OWN_CALLS:
            body, answer = stored.wire, client.repeat("POST", f"{path}/{'disable' if off else 'enable'}")
        else:
            body = change(whole_body(client, key, path))
            answer = client.send("PUT", path, body)
        if answer.status < 300:
            return
        error = client.unexpected(answer, [body])
        if answer.status == 400 and body.get("protocol") == "a2a":
            advice = "disable the agent, which stops the route too" if off else "enable the agent first"
            raise StoreError(
                str(error), hint=f"a gateway writes an `a2a` route only while its agent is ready: {advice}"
            )
        raise error

    def _unblock_provider(self, attempt: Attempt, blocked: set[Key]) -> None:
        """Recover a blocked provider before the first write to it or to one of its models."""
        wire = attempt.wire or wire_of(attempt.before) or {}
        name = wire["provider_id"] if attempt.key.kind == "managed_model" else attempt.key.id
        if attempt.key.kind in ("provider", "managed_model") and Key("provider", name) in blocked:
            recover(self._client, object_path("provider", {"id": name}))
            blocked.remove(Key("provider", name))

    def _confirm(self, goals: Mapping[Key, Wire | None], existing: Existing) -> dict[Key, Stored]:
        """The written objects with their versions, if the lists show each as in `goals`.

        If someone has given an object new content, no write is undone: the writer may be another apply of
        this plan, which counts on the other writes.
        """
        try:
            listed = read_lists(self._client, goals)
        except StoreError as error:
            raise unconfirmed_report(goals, f"the result could not be read: {error}") from None
        differing = [key for key, goal in goals.items() if wire_of(listed.get(key)) != goal]
        if reverted := [key for key in differing if same_content(listed.get(key), existing.objects.get(key))]:
            raise RevertedError(
                f"after the last write, {self._client.name} does not show the change to {names(reverted)}",
                hint=f"someone may have taken it back; if not, {CACHE_HINT}",
            )
        if differing:
            raise unconfirmed_report(goals, f"someone else seems to have changed {names(differing)} since")
        return listed

    def close(self) -> None:
        """Let go of the connection, if one was made."""
        if client := self.__dict__.pop("_client", None):
            client.close()
