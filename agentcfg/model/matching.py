"""What a route of any kind matches, and when two routes tie."""

from typing import NamedTuple, Self

from agentcfg.data.trees import ANY, Wire, text_at, texts_at
from agentcfg.model.base import GatewayObject


class Rank(NamedTuple):
    """What two routes must share in order to tie."""

    prefix: str
    host: str
    lists_methods: bool


class RouteMatch(NamedTuple):
    """What a route of any kind matches, in the form in which the gateway compares routes."""

    path_prefix: str
    host: str
    methods: frozenset[str]
    is_a2a: bool

    @classmethod
    def of(cls, route: GatewayObject | Wire) -> Self:
        """The match of a route, given as a model or in wire form."""
        return cls(
            text_at(route, "match_policy", "path_prefix"),
            text_at(route, "match_policy", "host").lower(),
            frozenset(method.upper() for _, method in texts_at(route, ("match_policy", "methods", ANY))),
            text_at(route, "protocol") == "a2a",
        )

    @property
    def rank(self) -> Rank:
        """The part of the match that decides which of two routes wins."""
        return Rank(self.path_prefix, self.host, bool(self.methods))

    def ties_with(self, other: "RouteMatch") -> bool:
        """Whether neither route wins over the other. An `a2a` route claims every method."""
        overlap = not self.methods or self.is_a2a or other.is_a2a or bool(self.methods & other.methods)
        return self.rank == other.rank and overlap
