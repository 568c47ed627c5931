"""What a store would hold after a plan."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from agentcfg.data.trees import Wire
from agentcfg.model.kinds import AGENT_KINDS, Key, Kind, Reference
from agentcfg.plan.scope import PlanScope


@dataclass(frozen=True)
class FinalState:
    """A store with a plan's writes laid over it."""

    scope: PlanScope
    written: Mapping[Key, Wire | None]
    """None is a deletion."""

    @cached_property
    def wires(self) -> dict[Key, Wire]:
        """Every object that is known to be there afterwards, of any kind and any project."""
        final = {**self.scope.state.existing.known_wires, **self.written}
        return {key: wire for key, wire in final.items() if wire is not None}

    @cached_property
    def deleted(self) -> list[Key]:
        """The objects that the plan deletes."""
        return [key for key, wire in self.written.items() if wire is None]

    @property
    def place(self) -> str:
        """What messages call the store."""
        return "gateway" if self.scope.store.gateway else "store"

    def knows(self, kind: Kind, asker: Kind) -> bool:
        """Whether an object of this kind that `wires` lacks is missing, for an object of the kind `asker`.

        Agents in a SQL store may rely on objects that are kept elsewhere, until their project has that kind.
        """
        state = self.scope.state
        if not self.scope.store.gateway:
            return asker not in AGENT_KINDS or kind in self.scope.desired.kinds_in_use
        return kind in state.kinds or kind in state.existing.inventory

    def target(self, reference: Reference, name: str) -> Key | None:
        """The object that a reference leads to afterwards."""
        return next((key for key in reference.keys(name) if key in self.wires), None)

    def broken_references(self) -> Iterator[tuple[Key, Reference, Key]]:
        """Each object that is there afterwards, with a reference of its own, and the deleted target."""
        deleted = set(self.deleted)
        for key, wire in self.wires.items() if deleted else ():
            for reference, _, name in key.spec.referenced(wire):
                if not self.target(reference, name):
                    yield from ((key, reference, gone) for gone in reference.keys(name) if gone in deleted)
