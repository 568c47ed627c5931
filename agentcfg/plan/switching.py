"""The request of `disable` and `enable`. It reads no source, and takes any project's objects."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from agentcfg.data.hashes import digest
from agentcfg.data.scalars import timestamp
from agentcfg.data.trees import Wire
from agentcfg.diff.fields import field_changes
from agentcfg.diff.model import Change, Risk
from agentcfg.diff.risks import enabled_wording
from agentcfg.errors import RefusedError, StoreError, UsageError
from agentcfg.ledger.records import Cause
from agentcfg.ledger.state import State, read_state
from agentcfg.ledger.states import KeptOff, ObjectState
from agentcfg.ledger.target import DEFAULT_LEDGER, Target
from agentcfg.model.globs import matches, named_kinds, split
from agentcfg.model.inheritance import resolve_nodes
from agentcfg.model.kinds import AGENT_KINDS, Key, Kind
from agentcfg.model.switching import OVERRIDES, is_off, switched_off
from agentcfg.plan import gates, live
from agentcfg.plan.checks.ledger import check_ledger
from agentcfg.plan.checks.policies import StoreChange, policy_kinds
from agentcfg.plan.model import Basis, HeldBack, Plan, PlannedWrite, Private, Recording, Request
from agentcfg.plan.order.waits import PLACE
from agentcfg.plan.recording import as_found
from agentcfg.plan.refreshes import plan_refreshes
from agentcfg.plan.scope import kept_off_notices, unmatched
from agentcfg.reach.fleet import Reach
from agentcfg.secrets.by_value import hide_literals
from agentcfg.store.protocol import Store, Write
from agentcfg.text import names, plural, quote, series

_SHOWN = ("disabled", "enabled")
"""A change shows only these fields: without the ledger, nothing says where the others hold secrets."""


@dataclass(frozen=True, kw_only=True)
class SwitchRequest(Request):
    """Switch the objects that `options.targets` select off or on."""

    on: bool
    actor: str
    reason: str | None = None
    ledger_down: str = ""
    """Why a `disable` does without a gateway's ledger."""

    def __post_init__(self) -> None:
        if not self.options.targets:
            raise UsageError("no object is named", hint="give an id, a glob or KIND/GLOB")
        if not self.on and not (self.reason or "").strip():
            raise UsageError("the reason is empty", hint="say why, for whoever finds the object off")

    @property
    def follows_move(self) -> bool:
        """`disable` does, so that the object is still kept off after `--store-moved`."""
        return not self.on

    def make_plan(self, target: Target) -> Plan:
        """`disable` goes on if a gateway's ledger can't be read."""
        try:
            if target.store.gateway and not (self.on or self.ledger_down):
                target.ledger.gates()
        except StoreError as error:
            return replace(self, ledger_down=str(error)).make_plan(target)
        return super().make_plan(target)

    def read(self, target: Target) -> State:
        """A gateway is asked only for kinds that can match: a list may be closed, or call providers."""

        def read(kinds: frozenset[Kind]) -> State:
            return (
                State(target.store.read(kinds), kinds)
                if self.ledger_down
                else read_state(target, lambda _: kinds)
            )

        selectors = self.options.targets
        kinds = AGENT_KINDS | named_kinds(selectors)
        if any(kind is None and "/" in glob for kind, glob in map(split, selectors)):
            kinds |= {"managed_model"}
        state = read(kinds | policy_kinds(target.ledger.gates()) if self.on else kinds)
        kinds |= state.kinds if self.on else set()
        needed = kinds | {key.kind for key in state.existing.known_wires if matches(key, selectors)}
        return state if needed <= state.kinds else read(needed)

    def plan(self, target: Target, state: State, only: Collection[Key] | None = None) -> Plan:
        environment, store, stored = self.environment, target.store, state.existing.objects
        matched = self.matched(state, store)
        due = [key for key in matched if self._is_due(key, state)]
        held = {key: why for key in due if key in stored and (why := _obstacle(key, state, store))}
        keys = [key for key in due if key not in held]
        wires = {key: self.switched(key, stored[key].wire, state) for key in keys if key in stored}
        changes = [self._change(key, wires.get(key), state, store) for key in keys]
        # A gateway writes an `a2a` route only while its agent is on.
        written = [key for key in wires if wires[key] != stored[key].wire]
        written.sort(key=lambda key: PLACE[key.kind], reverse=not self.on)
        writes = tuple(Write(key, "update", wires[key]) for key in written)
        approval = None
        if self.on:
            approval = gates.approval_in_force(gates.without_sources(environment, state.gates), environment)
            check_ledger(environment, state, target)
            before = state.existing.known_wires
            if broken := [*StoreChange(state, before, before | wires, written).check(state.gates)]:
                raise RefusedError.of(broken)
        cause = Cause(command="enable" if self.on else "disable", reason=self.reason)
        versions = [(*key, state.content_version(key), state.kept_off.get(key)) for key in keys]
        record = partial(self._recording, keys, written, state)
        notices = [*_stopped_agents(state, writes), *self._notices(store, state, set(matched) - set(due))]
        if target.has_moved:
            notices.append(f"This is recorded under the gateway's earlier address, {target.ledger.address}.")
        # Without a ledger, nothing says whether an earlier `disable` got as far as the agents.
        elsewhere = {*(matched if self.ledger_down else keys)} - {*written, *held}
        refreshes = plan_refreshes(store, state.existing, writes, elsewhere, state.left_stale(using=matched))
        return Plan(
            id=digest([environment.name, store.identity, cause.command, versions]),
            project=environment.project,
            environment=environment.name,
            store=store.identity,
            changes=tuple(changes),
            unchanged=len(matched) - len(due),
            notices=(*notices, *refreshes.notices),
            refreshes=refreshes.agents,
            needs_approval=gates.needs_approval(approval, changes, ()),
            writes=tuple(PlannedWrite(key, "update", parks=False) for key in written),
            held_back=tuple(
                not_switched(key, why, "change it in the store's own configuration")
                for key, why in held.items()
            ),
            private=Private(Basis(self, state, cause, state.gates, writes, approval, record, refreshes)),
        )

    def matched(self, state: State, store: Store) -> list[Key]:
        """The objects that the selectors fit, or an error for each selector that fits none."""
        known = sorted({*state.existing.objects, *(state.kept_off if self.on else ())})
        if problems := list(
            unmatched(self.options.targets, known, f"{{}} matches nothing in {store.identity}")
        ):
            raise RefusedError.of(problems)
        return [key for key in known if matches(key, self.options.targets)]

    def switched(self, key: Key, wire: Wire, state: State) -> Wire:
        """Any form of the object, as the switch leaves it."""
        return self._kept_off(key, state).enabled(key, wire) if self.on else switched_off(key.kind, wire)

    def _kept_off(self, key: Key, state: State) -> KeptOff:
        """The `disable` that keeps the object off, or else this one, with what `enable` goes back to."""
        if key in state.kept_off:
            return state.kept_off[key]
        last, reason = state.last_applied(key), hide_literals(None, (self.reason or "").strip())
        had_overrides = OVERRIDES in (last or state.existing.objects[key].wire)
        return KeptOff(self.actor, timestamp(), reason, bool(last and is_off(last)), had_overrides)

    def _is_due(self, key: Key, state: State) -> bool:
        """`enable` takes an object that is not kept off only by its id, and only if no apply left it off."""
        stored, kept_off = state.existing.objects.get(key), key in state.kept_off
        off = bool(stored and is_off(stored.wire))
        if not self.on:
            return not (off and (kept_off or self.ledger_down))
        named = any(key.id in (each, split(each)[1]) for each in self.options.targets)
        return kept_off or (off and named and not is_off(state.last_applied(key) or {}))

    def _change(self, key: Key, new: Wire | None, state: State, store: Store) -> Change:
        stored = state.existing.objects.get(key)
        old = stored.wire if stored else None
        before, after = (
            {name: wire[name] for name in _SHOWN if name in wire} for wire in (old or {}, new or {})
        )
        effects: list[str] = []
        if new is None:
            effects.append("it is not in the store, and an apply may create it as its sources say")
        elif self.on and is_off(new):
            effects.append("it stays off, since the sources disable it too")
        elif new == old:
            effects.append(f"nothing is written: it is {'on' if self.on else 'off'} already")
        elif store.gateway:
            effects += live.effects(Write(key, "update", new), stored)
        risks = []
        if self.on and new and not is_off(new):
            risks.append(Risk.about(key, "enabled", enabled_wording(key.kind, new)))
        fields = field_changes(before, after, before, after)
        return Change(key, "update", before, after, fields, tuple(risks), effects=tuple(effects))

    def _recording(self, keys: Sequence[Key], written: Collection[Key], state: State) -> Recording:
        """Owners stay, and so does any drift. `disable` holds from before its first write."""
        found, before, after = (dict[Key, ObjectState]() for _ in range(3))
        intended = []
        for key in keys:
            old, is_exact = state.of(key), key in state.records and key not in state.drifted
            if key in state.drifted or (is_exact and not old.known):
                found[key] = as_found(key, state)
            old = found[key] if is_exact and not old.known else old
            old = replace(old, kept_off=None if self.on else self._kept_off(key, state))
            new = replace(old, wire=old.wire and self.switched(key, old.wire, state))
            if is_exact and key in written:
                intended.append((key, new))
                before |= {} if self.on else {key: old}
            else:  # no write could confirm this state
                (after if self.on else before)[key] = new
        return Recording(found, intended, after, before)

    def _notices(self, store: Store, state: State, untouched: Collection[Key]) -> Iterator[str]:
        if self.ledger_down:
            yield ledger_notice(self.ledger_down)
        elif self.on:
            if off := [key for key in untouched if is_off(state.existing.objects[key].wire)]:
                yield f"Left off, since `disable` did not switch them off: {names(off)}."
        elif state.gated_spelling:
            yield f"An apply may undo this: run it again with the URL written as {state.gated_spelling}."
        elif not store.gateway or self.environment.settings.ledger:
            yield from kept_off_notices(state, untouched)
            yield "Later applies keep these objects off, until `agentcfg enable`."
        else:
            yield f"`ledger` is not set, so only an apply with the ledger {DEFAULT_LEDGER} keeps them off."


def not_switched(key: Key, why: str, hint: str | None) -> HeldBack:
    """The error for an object that stays as it was."""
    return HeldBack.of(key, "unwritable", f"{key} is not switched: {why}", hint)


def ledger_notice(fault: str) -> str:
    """What `disable` says if it can't be recorded."""
    return (
        f"The ledger can't record this, so the next apply may undo it: {fault}. "
        "Run this command again once the ledger works."
    )


def _obstacle(key: Key, state: State, store: Store) -> str | None:
    """Why an object can't be switched. On a gateway, unknown fields are no reason: they are kept."""
    stored, version = state.existing.objects[key], state.existing.version
    if version.has_connectors and key.kind not in AGENT_KINDS:
        return f"agentcfg does not write it to {version}, which is a preview"
    return stored.unwritable if stored.read_only or not store.gateway else None


def _stopped_agents(state: State, writes: Sequence[Write]) -> Iterator[str]:
    """Notices on the agents that work now, and that these writes stop."""
    if not (off := {write.key: write.wire for write in writes if write.wire and is_off(write.wire)}):
        return
    wires = state.existing.known_wires
    known = {key.kind for key in wires} & {"virtual_key", "managed_model"}
    before, after = Reach(wires, known), Reach(wires | off, known)
    groups: dict[str, list[str]] = {}
    affected = off if all(key.kind == "agent" for key in off) else wires  # no agent needs another
    for key in sorted(key for key in affected if key.kind == "agent" and before.is_on(key)):
        if why := _why_it_stops(key, before, after):
            groups.setdefault(why, []).append(quote(key.id))
    for why, ids in groups.items():
        yield f"{plural(len(ids), 'agent')} will stop working, {why}: {series(ids, limit=len(ids))}."


def _why_it_stops(agent: Key, before: Reach, after: Reach) -> str | None:
    if not after.is_on(agent):
        return "being switched off"
    if _without_model(agent, after) - _without_model(agent, before):
        return "for lack of a model"
    if len(after.powers(agent.id)) < len(before.powers(agent.id)):
        return "for lack of an MCP service"
    return "since no caller is left" if before.entrances(agent) and not after.entrances(agent) else None


def _without_model(agent: Key, reach: Reach) -> set[str]:
    """The agent's LLM routes that are off, or have no provider or managed model that is on for it."""
    routes = {use.route for use in reach.model_uses(agent.id) if use.providers == ()}
    for node in resolve_nodes(model) if (model := reach.model(agent)) else ():
        route = reach.model(Key("llm_route", node.model.llm_route_id))
        target = route and route.target_policy.target(node.model.model)
        if node.may_call_model and target and not reach.candidates(target):
            routes.add(route.id)
    return routes
