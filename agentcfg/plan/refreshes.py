"""The agents that a plan writes unchanged, since they would miss its other writes."""

from collections.abc import Collection, Sequence

from agentcfg.model.kinds import Key
from agentcfg.plan.live import effects
from agentcfg.plan.model import Refresh, Refreshes
from agentcfg.plan.scope import PlanScope
from agentcfg.rules.agents import is_addressable
from agentcfg.store.protocol import Existing, Store, Write
from agentcfg.store.stale_agents import StaleAgents, needs_fresh_agents
from agentcfg.text import names


def plan_refreshes(
    store: Store,
    existing: Existing,
    writes: Sequence[Write],
    elsewhere: Collection[Key],
    left_stale: Collection[Key],
) -> Refreshes:
    """The refreshes that go with these writes, which are in order. A database needs none.

    `elsewhere` are objects that have changed without a write of ours: by hand, or in a server's tools.
    `left_stale` are the agents that an earlier command did not get to.
    """
    if not store.gateway or not (writes or elsewhere or left_stale):
        return Refreshes()
    wires = existing.wires
    stale = StaleAgents(wires, left_stale)
    for key in (key for key in elsewhere if key.kind != "agent"):
        stale.note_write(key, None, wires.get(key))
    at_start, made = frozenset(stale.now), dict[Key, set[Key]]()
    for write in writes:
        if needs_fresh_agents(write.key, write.wire):
            made, stale.now = made | stale.now, {}
        stale.note_write(write.key, wires.get(write.key), write.wire)
        wires[write.key] = write.wire or {}
    shown = tuple(_refresh(key, causes, existing) for key, causes in sorted((made | stale.now).items()))
    users = {user for key in (*elsewhere, *(write.key for write in writes)) for user in stale.users_of(key)}
    missed = names(user for user in users if not is_addressable(user.id))
    notice = f"Until the gateway restarts, this may not reach {missed}: the Admin API can't address that id."
    return Refreshes(shown, at_start, frozenset(stale.ever), (notice,) if missed else ())


def owed_refreshes(scope: PlanScope, writes: Sequence[Write]) -> set[Key]:
    """Of the agents that earlier commands left stale, those that this project's plan must refresh.

    An agent that the gateway refuses must not fail the applies of projects that have no part in it.
    """
    state, stale = scope.state, scope.state.left_stale()
    deletes_shared = any(each.wire is None and each.key.spec.shared for each in writes)
    if not stale or state.was_interrupted or deletes_shared:
        return stale
    ours = {*scope.desired.objects, *filter(scope.our_record, state.records)}
    return (stale & ours) | state.left_stale(using=ours)


def _refresh(key: Key, causes: set[Key], existing: Existing) -> Refresh:
    stored = existing.objects.get(key)
    said = effects(Write(key, "update", stored.wire if stored else None), stored)
    return Refresh(key, tuple(sorted(causes)), tuple(said))
