"""Which writes of a plan wait for which others, and why."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from agentcfg.data.trees import Wire
from agentcfg.model.kinds import KINDS, ROUTE_KINDS, Key, Reference
from agentcfg.model.matching import RouteMatch
from agentcfg.store.protocol import Existing, Write

PLACE = {kind: place for place, kind in enumerate(KINDS)}

Edges = set[tuple[Key, Key]]
"""Pairs of an object and another whose write comes before its own."""


class Waits:
    """The waits among the writes of one plan, which has one write for an object."""

    def __init__(self, writes: Mapping[Key, Write], existing: Existing) -> None:
        self.writes, self.version = writes, existing.version
        self.old = {key: existing.objects[key].wire for key in writes if key in existing.objects}
        self.new = {key: write.wire for key, write in writes.items() if write.wire}
        self.id_takers = {
            Key(kind, key.id): key
            for key in self.new.keys() - self.old.keys()
            for kind in ROUTE_KINDS
            if key.kind in ROUTE_KINDS and self._action(Key(kind, key.id)) == "delete"
        }
        """For a deleted route, the route of another kind that gets its id."""
        self.firm: Edges = {(taker, giver) for giver, taker in self.id_takers.items()}
        """The gateway insists on these."""
        self.ties: Edges = set(self._ties()) if self.version.refuses_ties else set()
        """The first route gets a match that the second has now."""
        self.match_givers = {giver for _, giver in self.ties}
        self.a2a_routes: dict[Key, set[Key]] = defaultdict(set)
        """For an agent, the written routes that are now its `a2a` routes."""
        self.parkable: Edges = self.ties | set(self._claims())
        """The gateway insists on these, but parking the second object is enough."""
        self.preferred: tuple[Edges, Edges, Edges] = (set(), set(), set())
        """The gateway does not check these. The most important come first."""
        for key in writes:
            self._add_references(key)
            self._add_a2a_targets(key)

    def targets(self, key: Key, wire: Wire | None) -> Iterator[tuple[Reference, Key]]:
        """The written objects that this content names."""
        for reference, _, name in key.spec.referenced(wire):
            yield from ((reference, Key(k, name)) for k in reference.kinds if Key(k, name) in self.writes)

    def _action(self, key: Key) -> str | None:
        return self.writes[key].action if key in self.writes else None

    def _is_checked(self, reference: Reference) -> bool:
        """Whether the gateway checks it. Providers are left out, since a wait for one is on no cycle."""
        return reference.required or (reference.exclusive and self.version.checks_listed_routes)

    def _add_references(self, key: Key) -> None:
        """A target is created before what names it, and deleted after."""
        for reference, target in self.targets(key, self.new.get(key)):
            if self._action(target) == "create":
                # An agent may name a key that names the agent's route. The key is the one to come last.
                preferred = self.preferred[0 if PLACE[target.kind] < PLACE[key.kind] else 2]
                (self.firm if self._is_checked(reference) else preferred).add((key, target))
            elif reference.target == "llm_route":  # written before its route, an agent would need a refresh
                self.preferred[2].add((key, target))
        if is_final(self.writes[key]):
            return
        for reference, target in self.targets(key, self.old.get(key)):
            if self._action(target) != "delete":
                continue
            if not self._is_checked(reference):
                self.preferred[1].add((target, key))
            elif key.kind == "agent" and target in self.id_takers:
                self.parkable.add((target, key))
            else:
                self.firm.add((target, key))

    def _add_a2a_targets(self, key: Key) -> None:
        """An a2a route is taken only while its agent is ready, and that goes for an undo too."""
        before, after = (
            Key("agent", wire["agent_id"]) if key.kind == "agent_route" and _is_a2a(wire) else None
            for wire in (self.old.get(key, {}), self.new.get(key, {}))
        )
        if after and after in self.new:
            self.firm.add((key, after))
        if before and before in self.writes:
            self.a2a_routes[before].add(key)
            if before != after:
                self.parkable.add((before, key))

    def _claims(self) -> Iterator[tuple[Key, Key]]:
        """Each object that claims a target which only one may name, with the one that gives it up."""

        def claims(key: Key, wire: Wire | None) -> set[tuple[str, str]]:
            return {
                (KINDS[reference.target].id_space, name)
                for reference, _, name in key.spec.referenced(wire)
                if self.version.is_exclusive(reference)
            }

        givers = defaultdict(list)
        for key, wire in self.old.items():
            for claim in claims(key, wire) - claims(key, self.new.get(key)):
                givers[claim].append(key)
        for key, wire in self.new.items():
            yield from ((key, giver) for claim in claims(key, wire) for giver in givers[claim])

    def _ties(self) -> Iterator[tuple[Key, Key]]:
        holders = defaultdict(list)
        for key, wire in self.old.items():
            if key.kind in ROUTE_KINDS:
                held = RouteMatch.of(wire)
                holders[held.rank].append((key, held))
        for key, wire in self.new.items():
            if key.kind in ROUTE_KINDS:
                match = RouteMatch.of(wire)
                for other, held in holders[match.rank]:
                    if other != key and match.ties_with(held):
                        yield key, other


def is_final(write: Write) -> bool:
    """Whether the write can't be undone: a key that is created again has a new secret."""
    return write.action == "delete" and bool(write.key.spec.lost_on_delete)


def _is_a2a(route: Wire) -> bool:
    return route.get("protocol") == "a2a"
