"""The plan of `disable` or `enable`. It rests on the store and the ledger, and on no source."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from agentcfg.data.hashes import digest
from agentcfg.data.trees import Wire, value_at
from agentcfg.diff.fields import field_changes
from agentcfg.diff.model import Change, Risk
from agentcfg.errors import RefusedError, StoreError
from agentcfg.ledger.object_rows import Disabled, read_rows
from agentcfg.ledger.records import Gates
from agentcfg.ledger.snapshots import snapshots
from agentcfg.ledger.state import State
from agentcfg.ledger.target import Target
from agentcfg.model.desired import Desired
from agentcfg.model.environment import Environment
from agentcfg.model.globs import matches, named_kinds, split
from agentcfg.model.kinds import AGENT_KINDS, ALL_KINDS, KINDS, ROUTE_KINDS, Key, Kind
from agentcfg.model.switching import OVERRIDES, is_off, switched_off, switched_on
from agentcfg.plan import gates, live
from agentcfg.plan.model import Basis, HeldBack, Plan, PlannedWrite, PlanOptions, Switch, keep_basis
from agentcfg.plan.overruled import kept_off_notices
from agentcfg.plan.scope import unmatched
from agentcfg.store.protocol import Existing, Store, Write
from agentcfg.text import Message, series

_SHOWN = ("disabled", "enabled")
"""A change shows only these fields: without the ledger, nothing says where the others hold secrets."""


def plan_switch(environment: Environment, target: Target, switch: Switch) -> Plan:
    """The plan that switches the selected objects, whichever project owns them."""
    store = target.store
    state, switch = _read(target, switch)
    stored = state.existing.objects
    known = stored.keys() | state.disabled.keys() if switch.on else stored.keys()
    if problems := list(
        unmatched(switch.selectors, list(known), f"{{}} matches nothing in {store.identity}")
    ):
        raise RefusedError(problems[0].message, rule=problems[0].rule, diagnostics=problems)
    matched = sorted(key for key in known if matches(key, switch.selectors))
    keys = [key for key in matched if _is_due(key, state, switch)]
    held = {key: why for key in keys if key in stored and (why := _obstacle(key, state, store))}
    wires = {key: switched(key, stored[key].wire, state, switch) for key in keys if key in stored}
    changes = [_change(key, wires.get(key), state, switch, store) for key in keys if key not in held]
    writes = [Write(key, "update", wire) for key, wire in wires.items() if wire != stored[key].wire]
    # A gateway writes an `a2a` route only while its agent is on.
    order = list(KINDS) if switch.on else list(reversed(KINDS))
    writes = sorted((each for each in writes if each.key not in held), key=lambda w: order.index(w.key.kind))
    in_force, approval = state.gates, None
    if switch.on:
        in_force = gates.stricter(state.gates, gates.wanted_gates(environment, state.gates, (), {}))
        approval = gates.approval_in_force(in_force, environment)
    versions = [(*each.key, state.version(each.key), str(state.disabled.get(each.key))) for each in changes]
    desired = Desired(environment, {}, frozenset(keys), secrets_read=True, from_sources=False)
    options = PlanOptions(targets=switch.selectors)
    return Plan(
        id=digest([environment.name, store.identity, switch.on, versions]),
        project=environment.project,
        environment=environment.name,
        store=store.identity,
        changes=tuple(changes),
        unchanged=len(matched) - len(keys),
        notices=tuple(_notices(environment, store, state, switch, set(matched) - set(keys))),
        needs_approval=gates.needs_approval(approval, changes, ()),
        writes=tuple(PlannedWrite(write.key, write.action, parks=False) for write in writes),
        held_back=tuple(
            not_switched(key, why, "change it in the store's own configuration") for key, why in held.items()
        ),
        handle=keep_basis(
            Basis(desired, options, state, (), in_force, tuple(writes), approval, switch=switch)
        ),
    )


def switched(key: Key, wire: Wire, state: State, switch: Switch) -> Wire:
    """Any form of the object, as the switch leaves it."""
    if not switch.on:
        return switched_off(key.kind, wire)
    row = disabled_row(key, state, Disabled("", "", ""))
    return wire if row.off_anyway else switched_on(key.kind, wire, had_overrides=row.had_overrides)


def disabled_row(key: Key, state: State, new: Disabled) -> Disabled:
    """The ledger's row for an object that is kept off, or else `new` with what `enable` goes back to."""
    if key in state.disabled:
        return state.disabled[key]
    last = state.last_applied(key)
    wire = last or state.existing.objects[key].wire
    return replace(new, off_anyway=bool(last and is_off(last)), had_overrides=OVERRIDES in wire)


def not_switched(key: Key, why: str, hint: str) -> HeldBack:
    """The error for an object that stays as it was."""
    return HeldBack("unwritable", "error", f"{key} is not switched: {why}", hint, objects=(key.id,), key=key)


def ledger_notice(fault: str) -> str:
    """What `disable` says if it can't be recorded."""
    return (
        f"The ledger can't record this, so the next apply may undo it: {fault}. "
        "Run this command again once the ledger works."
    )


def _read(target: Target, switch: Switch) -> tuple[State, Switch]:
    """The objects as they are stored, in whatever dialect. `disable` does without a gateway's ledger."""
    existing, kinds = _read_store(target.store, switch.selectors)
    ledger = target.ledger
    try:
        if not switch.ledger_fault:
            with ledger.database.reading():
                rows = (
                    ledger.records(),
                    ledger.gates(),
                    kinds,
                    snapshots(ledger),
                    read_rows(ledger, Disabled),
                )
                spelling = ledger.gated_spelling()
            return State(existing, *rows, gated_spelling=spelling), switch
    except StoreError as error:
        if switch.on or target.store.holds_ledger:
            raise
        switch = replace(switch, ledger_fault=str(error))
    return State(existing, {}, Gates(), kinds), switch


def _read_store(store: Store, selectors: Sequence[str]) -> tuple[Existing, frozenset[Kind]]:
    """A gateway is asked only for kinds that can match: a list may be closed, or call providers."""
    kinds = ALL_KINDS if store.holds_ledger else AGENT_KINDS | named_kinds(selectors)
    if any(kind is None and "/" in glob for kind, glob in map(split, selectors)):
        kinds |= {KINDS["managed_model"].name}
    existing = store.read(kinds)
    listed = (Key(kind, name) for kind, names in (existing.inventory or {}).items() for name in names)
    needed = kinds | {key.kind for key in listed if matches(key, selectors)}
    return existing if needed == kinds else store.read(needed), needed


def _is_due(key: Key, state: State, switch: Switch) -> bool:
    """`enable` takes an object that is not kept off only by its id, and only if no apply left it off."""
    stored, kept_off = state.existing.objects.get(key), key in state.disabled
    off = bool(stored and is_off(stored.wire))
    if not switch.on:
        return not (off and (kept_off or switch.ledger_fault))
    named = any(key.id in (each, split(each)[1]) for each in switch.selectors)
    return kept_off or (off and named and not is_off(state.last_applied(key) or {}))


def _obstacle(key: Key, state: State, store: Store) -> str | None:
    """Unknown fields are none, since a store switches an object without decoding it."""
    stored, version = state.existing.objects[key], state.existing.version
    if version.has_connectors and key.kind not in AGENT_KINDS:
        return f"agentcfg does not write it to {version}, which is a preview"
    return stored.unwritable if stored.read_only or store.holds_ledger else None


def _change(key: Key, new: Wire | None, state: State, switch: Switch, store: Store) -> Change:
    stored = state.existing.objects.get(key)
    old = stored.wire if stored else None
    before, after = ({name: wire[name] for name in _SHOWN if name in wire} for wire in (old or {}, new or {}))
    effects: list[str] = []
    if new is None:
        effects.append("it is not in the store, and an apply may create it as its sources say")
    elif switch.on and is_off(new):
        effects.append("it stays off, since the sources disable it too")
    elif new == old:
        effects.append(f"nothing is written: it is {'on' if switch.on else 'off'} already")
    elif not store.transactional:
        effects += live.effects(Write(key, "update", new), stored)
    risks = []
    if switch.on and new and not is_off(new):
        keyless = key.kind in ROUTE_KINDS and not value_at(new, ("auth_policy", "require_virtual_key"))
        wording = "is switched on, and needs no key" if keyless else "is switched on"
        risks.append(Risk.about(key, "enabled", Message(wording, keyless=keyless)))
    fields = field_changes(before, after, before, after)
    return Change(key, "update", before, after, fields, tuple(risks), effects=tuple(effects))


def _notices(
    environment: Environment, store: Store, state: State, switch: Switch, untouched: Collection[Key]
) -> Iterator[str]:
    if switch.ledger_fault:
        yield ledger_notice(switch.ledger_fault)
    elif switch.on:
        if off := [str(key) for key in sorted(untouched) if is_off(state.existing.objects[key].wire)]:
            yield f"Left off, since `disable` did not switch them off: {series(off, limit=6)}."
    elif state.gated_spelling:
        yield f"An apply may undo this: run it again with the URL written as {state.gated_spelling}."
    elif store.holds_ledger or environment.settings.ledger:
        yield from kept_off_notices(state, untouched)
        yield "Later applies keep these objects off, until `agentcfg enable`."
    else:
        yield "`ledger` is not set, so an apply from another machine may undo this."
