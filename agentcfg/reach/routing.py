"""Which route wins a request. Agent, LLM and MCP routes all compete, and disabled ones too."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

from agentcfg.model.kinds import Key
from agentcfg.model.matching import RouteMatch
from agentcfg.secrets.by_value import is_hidden


class CallerRequest(NamedTuple):
    """A request on the gateway's listener. An empty host or method is one that no route names."""

    path: str
    host: str = ""
    method: str = ""


class Route(NamedTuple):
    """A route of any kind."""

    key: Key
    match: RouteMatch
    targets: tuple[Key, ...]
    """The route's agent, MCP service or providers."""
    needs_key: bool
    """An `a2a` route shows its agent's card to anyone even so."""
    disabled: bool


class Move(NamedTuple):
    """A request that a change gives to other routes, or to edited ones. Several routes on a side tie."""

    request: CallerRequest
    before: tuple[Route, ...]
    after: tuple[Route, ...]


class Routing:
    """The routes of one gateway, indexed by prefix and host."""

    def __init__(self, routes: Iterable[Route]) -> None:
        self.routes = {route.key: route for route in sorted(routes, key=lambda route: route.key)}
        self._index: dict[str, dict[str, list[Route]]] = {}
        for route in self.routes.values():
            prefix = route.match.path_prefix
            # Every path starts with a slash, so another prefix matches nothing.
            if prefix[:1] in ("", "/") or is_hidden(prefix):
                self._index.setdefault(prefix, {}).setdefault(route.match.host, []).append(route)
        self._lengths = sorted({len(prefix) for prefix in self._index}, reverse=True)

    def winners(self, request: CallerRequest) -> tuple[Route, ...]:
        """The routes that may get the request: the longest prefix, then a host, then methods.

        If there are several, they tie, and the gateway picks any.
        """
        method = request.method.upper()
        for by_host, host in product(self._matching(request.path), (request.host.lower(), "")):
            routes = by_host.get(host, ())
            listing = (route for route in routes if route.match.methods)
            if found := tuple(r for r in listing if (method and method in r.match.methods) or r.match.is_a2a):
                return found
            if found := tuple(route for route in routes if not route.match.methods):
                return found
        return ()

    def wins_any(self, route: Route) -> bool:
        """Whether there is a request that the route may get."""
        path, host = route.match.path_prefix or "/", route.match.host
        return any(route in self.winners(CallerRequest(path, host, m)) for m in ("", *route.match.methods))

    def moves_to(self, after: "Routing") -> Iterator[Move]:
        """A sample request for each pair of winners, here and in `after`, that differ."""
        changed = {*self.routes.values()} ^ {*after.routes.values()}
        seen = set()
        for path in sorted({route.match.path_prefix or "/" for route in changed}):
            # A longer path with unchanged routes is won by those, or goes where this one does.
            matching = [*self._matching(path), *after._matching(path)]
            for host in sorted({"", *(host for by_host in matching for host in by_host)}):
                routes = (r for by_host in matching for name in (host, "") for r in by_host.get(name, ()))
                for method in sorted({"", *(method for route in routes for method in route.match.methods)}):
                    request = CallerRequest(path, host, method)
                    pair = self.winners(request), after.winners(request)
                    if pair[0] != pair[1] and pair not in seen:
                        seen.add(pair)
                        yield Move(request, *pair)

    def _matching(self, path: str) -> list[dict[str, list[Route]]]:
        """The routes of each prefix of the path by host, from the longest to one that takes any request."""
        found = []
        for length in self._lengths:
            if length <= len(path) and (by_host := self._index.get(path[:length])):
                found.append(by_host)
                if any(not route.match.methods for route in by_host.get("", ())):
                    break
        return found
