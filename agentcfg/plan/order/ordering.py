"""The order of writes for a store that checks its rules after each one.

Where writes wait for each other in a circle, an agent or a route is parked to break it. The store takes every
state on the way, so it also takes the undo, which goes back through the same states.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from graphlib import TopologicalSorter
from heapq import heappop, heappush
from typing import Any, NamedTuple

from agentcfg.model.kinds import KINDS, ROUTE_KINDS, Key, required_targets
from agentcfg.model.matching import RouteMatch
from agentcfg.model.switching import is_off
from agentcfg.plan.order.cycles import Graph, add_unless_cyclic, fewest_to_break, groups
from agentcfg.plan.order.parking import parked_wire, stopgaps
from agentcfg.plan.order.waits import PLACE, Waits, is_final
from agentcfg.store.protocol import Existing, Write


class _Step(NamedTuple):
    """One write of an object: its last, or the temporary one before that."""

    key: Key
    parks: bool = False


def order_writes(writes: Sequence[Write], existing: Existing) -> list[Write]:
    """The writes, one an object, in an order in which each is allowed, with the parking that this takes."""
    waits = Waits({write.key: write for write in writes}, existing)
    steps = {_Step(write.key): write for write in writes}
    wires = [*existing.wires.items(), *waits.new.items()]
    taken = {name for key, wire in wires for _, _, name in key.spec.referenced(wire)}
    taken.update((key.id for key, _ in wires), *existing.inventory.values())

    parked = _choose_parked(waits, {})
    stopgap_needs = _add_stopgaps(steps, waits, existing, taken) if waits.ties else {}
    if stopgap_needs:
        parked = _choose_parked(waits, stopgap_needs)
    for key in sorted(parked):
        steps[_Step(key, parks=True)] = Write(key, "update", parked_wire(key, waits, taken), parks=True)

    needs = _needs(waits, stopgap_needs, parked, set())
    for edges in waits.preferred:
        add_unless_cyclic(needs, [(_Step(key), _Step(other)) for key, other in edges])
    group = _groups(waits, stopgap_needs)
    givers = waits.match_givers - parked

    def rank(step: _Step) -> tuple[int, Key, int, int]:
        """To keep outages short, related writes stay together, and one that starts an outage comes late."""
        write = steps[step]
        lateness = 2 if write.parks and write.action == "create" else int(write.parks or step.key in givers)
        return _stage(write), group[step.key], lateness, _phase(write)

    return [steps[step] for step in _schedule(needs, rank)]


def _add_stopgaps(
    steps: dict[_Step, Write], waits: Waits, existing: Existing, taken: set[str]
) -> Graph[_Step]:
    """Add the writes of stopgap routes, and return their waits: each lasts until its match is taken again."""
    needs: Graph[_Step] = defaultdict(set)
    takers = defaultdict(set)
    for taker, giver in waits.ties:
        takers[RouteMatch.of(waits.old[giver]).rank].add(_Step(taker))
    for key, wire, givers in stopgaps(waits, existing, taken):
        create, delete = _Step(key, parks=True), _Step(key)
        steps[create], steps[delete] = Write(key, "create", wire, parks=True), Write(key, "delete", None)
        needs[create] = set()
        needs[delete] = {create, *takers[RouteMatch.of(waits.old[givers[0]]).rank]}
        for giver in givers:
            needs[_Step(giver)].add(create)
        for _, target in waits.targets(key, wire):
            if target not in waits.new:
                needs[_Step(target)].add(delete)
    return dict(needs)


def _choose_parked(waits: Waits, stopgap_needs: Graph[_Step]) -> set[Key]:
    """The fewest objects to park. One that is disabled, or about to go, is missed least."""
    costs = {key: 0 if is_off(waits.old[key]) else 2 if key in waits.new else 1 for _, key in waits.parkable}
    if not costs:
        return set()
    awaited = {other for _, other in waits.firm} | {step.key for s in stopgap_needs.values() for step in s}
    split = costs.keys() & awaited
    candidates = {_Step(key, key in split): cost for key, cost in costs.items()}
    parked = {step.key for step in fewest_to_break(_needs(waits, stopgap_needs, set(), split), candidates)}
    return parked.union(*(waits.a2a_routes[key] for key in parked))


def _needs(waits: Waits, stopgap_needs: Graph[_Step], parked: set[Key], split: set[Key]) -> Graph[_Step]:
    """The steps that each step must follow.

    Parking does not end every wait for an object. One in `split` has a node for the waits that it would end.
    """
    needs = {_Step(key): set[_Step]() for key in waits.writes}
    needs |= {step: set(others) for step, others in stopgap_needs.items()}
    for key, other in waits.firm:
        needs[_Step(key)].add(_Step(other))
    for key, other in waits.parkable:
        needs[_Step(key)].add(_Step(other, other in parked or other in split))
    needs |= {_Step(key, parks=True): {_Step(key)} for key in split}
    for key in parked:
        stopgap = {step for step in stopgap_needs.get(_Step(key), ()) if step.parks}
        needs[_Step(key, parks=True)] = stopgap | {
            _Step(route, parks=True) for route in waits.a2a_routes[key]
        }
        needs[_Step(key)].add(_Step(key, parks=True))
    return needs


def _groups(waits: Waits, stopgap_needs: Graph[_Step]) -> dict[Key, Key]:
    """For each object, the least of those whose writes are related to its own."""
    edges = waits.firm.union(*waits.preferred, waits.parkable)
    edges |= {(step.key, other.key) for step, others in stopgap_needs.items() for other in others}
    for key, wire in (*waits.old.items(), *waits.new.items()):
        edges |= {(key, target) for target in required_targets(key.kind, wire) if target in waits.writes}
    related = {key: set[Key]() for key in (*waits.writes, *(step.key for step in stopgap_needs))}
    for key, other in edges:
        if not (key.spec.shared or other.spec.shared):
            related[key].add(other)
    return groups(related)


def _stage(write: Write) -> int:
    """Shared objects, then the groups, then deleted shared objects, and last what can't be undone."""
    if write.key.spec.shared:
        return 2 if write.action == "delete" else 0
    return 3 if is_final(write) else 1


def _phase(write: Write) -> int:
    """The rank among writes that wait for nothing: deleted routes, then each kind, then other deletions."""
    if write.action != "delete":
        return PLACE[write.key.kind]
    return -1 if write.key.kind in ROUTE_KINDS else 2 * len(KINDS) - PLACE[write.key.kind]


def _schedule(needs: Graph[_Step], rank: Callable[[_Step], Any]) -> Iterator[_Step]:
    """Sort topologically, taking the step of least rank among those that are ready."""
    sorter, ready = TopologicalSorter(needs), list[tuple[Any, _Step]]()
    sorter.prepare()
    while sorter.is_active():
        for step in sorter.get_ready():
            heappush(ready, (rank(step), step))
        _, step = heappop(ready)
        yield step
        sorter.done(step)
