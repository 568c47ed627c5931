"""The request of `rotate`. A gateway has no call for it, so the key is deleted and created again."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

from agentcfg.data.hashes import digest
from agentcfg.data.trees import Wire
from agentcfg.diff.model import Change
from agentcfg.errors import RefusedError, UsageError
from agentcfg.ledger.records import Cause
from agentcfg.ledger.state import State, read_state
from agentcfg.ledger.states import ObjectState, rows_of_entry
from agentcfg.ledger.target import Target
from agentcfg.model.globs import split
from agentcfg.model.kinds import AGENT_KINDS, Key
from agentcfg.model.switching import switched_off
from agentcfg.plan.checks.ledger import check_address
from agentcfg.plan.model import Basis, Plan, PlannedWrite, Private, Recording, Request
from agentcfg.plan.recording import as_found
from agentcfg.plan.restoring import restore
from agentcfg.store.protocol import Write
from agentcfg.text import quote, suggest

_EFFECTS = (
    "gets a new secret, and keeps its id and settings",
    "outage: the old secret is refused at once, so its callers are locked out until they have the new one",
)


@dataclass(frozen=True, kw_only=True)
class RotateRequest(Request):
    """Give the virtual key that `options.targets` names a new secret."""

    reason: str | None = None

    @property
    def key(self) -> Key:
        """The key to rotate."""
        kind, name = split(selector := self.options.targets[0])
        if kind not in (None, "virtual_key"):
            message = (
                f"{quote(selector)} is no virtual key, and only those have a secret that a gateway makes"
            )
            raise UsageError(message, hint="for any other secret, set its new value and run `agentcfg apply`")
        return Key("virtual_key", name)

    def read(self, target: Target) -> State:
        key = self.key
        if not target.store.gateway:
            raise RefusedError(
                f"{key} has no secret in {target.store.identity}: only a gateway makes one",
                hint="choose the environment whose `store` is the gateway",
                rule="not-a-gateway",
            )
        check_address(self.environment, target)
        return read_state(target, lambda _: AGENT_KINDS | {key.kind})

    def plan(self, target: Target, state: State, only: Collection[Key] | None = None) -> Plan:
        """If an earlier run was stopped after the deletion, the plan creates the key as that run found it."""
        key, environment, identity = self.key, self.environment, target.store.identity
        if stored := state.existing.objects.get(key):
            if stored.unwritable:
                message = f"{key} can't be rotated: {stored.unwritable}"
                raise RefusedError(message, hint="`agentcfg disable` switches it off", rule="unwritable")
            found, wire = as_found(key, state), stored.wire
        else:
            found, wire = self._lost(target, state)
        writes = (*([Write(key, "delete", None)] if stored else []), Write(key, "create", wire))
        record = partial(_recording, key, found, state)
        cause = Cause(command="rotate", reason=self.reason)
        return Plan(
            id=digest([environment.name, identity, cause.command, *key, state.version(key)]),
            project=environment.project,
            environment=environment.name,
            store=identity,
            changes=(Change(key, "update", {}, {}, (), effects=_EFFECTS),),
            unchanged=0,
            writes=tuple(PlannedWrite(key, write.action, parks=False) for write in writes),
            private=Private(Basis(self, state, cause, state.gates, writes, None, record)),
        )

    def _lost(self, target: Target, state: State) -> tuple[ObjectState, Wire]:
        key, ledger = self.key, target.ledger
        entries = (each for each in ledger.history() if each.command not in ("disable", "enable"))
        entry = next((each for each in entries if key in each.keys), None)
        if entry and entry.command == "rotate" and not entry.complete:
            found = next(row.state for row in rows_of_entry(ledger, entry.number) if row.stage == "found")
            if key in state.kept_off and found.wire:
                found = replace(found, wire=switched_off(key.kind, found.wire))
            if item := restore(key, found, state, self.environment.secret).item:
                return found, item.wire
            message = f"{key} was deleted by entry {entry.number}, and the ledger lacks one of its values"
            raise RefusedError(message, hint="apply it from the sources", rule="value-not-kept")
        ids = [each.id for each in state.existing.objects if each.kind == key.kind]
        hint = suggest(key.id, ids, "name one key by its id; `agentcfg get 'virtual_key/*'` lists them")
        raise RefusedError(f"{target.store.identity} has no {key}", hint=hint, rule="unknown-target")


def _recording(key: Key, found: ObjectState, state: State) -> Recording:
    """The key is always recorded as found, for a run that must create it again. Owner and drift stay."""
    old = state.of(key)
    if key in state.drifted or old.project is None:
        return Recording({key: found}, [], {})
    kept = replace(found, kept_off=old.kept_off)
    return Recording({key: found}, [(key, old.holding(key, None, None, ())), (key, kept)], {})
