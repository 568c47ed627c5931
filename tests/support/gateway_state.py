"""What the gateway double holds, and what its kinds have in common."""

import json
import random
import threading
from datetime import UTC, datetime, timedelta

from tests.support.gateway_objects import need
from tests.support.gateway_rules import tie

STAMPS = ("created_at", "updated_at")
NO_PAGE = (404, "404 page not found\n")
NO_METHOD = (405, "Method Not Allowed\n")
ROUTE_KINDS = ("llm_route", "mcp_route", "agent_route")


class State:
    """Every collection is a plain dict by id, which a test may read or change."""

    def __init__(self, version="0.5.1", *, runtime_views=True, factories=()):
        self.version = version
        self.runtime_views = runtime_views
        """Whether views carry `runtime_status` and `capabilities`. One early v0.5 handler sends neither."""
        self.factories = set(factories)
        self.agents, self.routes = {}, {}
        """Normalized, with timestamps and without view fields."""
        self.llm_routes, self.mcp_routes, self.mcp_services = {}, {}, {}
        self.providers, self.virtual_keys = {}, {}
        self.managed_models = {}
        """By the pair of provider and upstream model."""
        self.credentials = {}
        """By id, each with its `provider_id` and `provider_type`, and perhaps `disabled`."""
        self.types_off = set()
        """The provider types that startup configuration switches off."""
        self.read_only = set()
        """Ids of the routes, of any kind, that come from startup configuration."""
        self.read_only_providers = set()
        self.tools = {}
        """Tool names by MCP service's id or URL. A service without an entry is unreachable."""
        self.upstreams = {}
        """Model names by a provider's `base_url`. A provider without an entry is unreachable."""
        self.provider_calls = []
        """The provider's id, for each time that the gateway asked one for its models."""
        self.activity = {}
        """By agent id, values for `runtime_status`, such as `active_runs` and `pending_permissions`."""
        self.not_ready = set()
        """Ids of the http agents whose card can't be fetched."""
        self.pending_mutations, self.pending_providers = set(), set()
        """Ids of the agents, and of the providers, that v0.7.3 blocks until they are recovered."""
        self.lock = threading.RLock()
        self.clock = datetime(2026, 8, 28, 10, tzinfo=UTC)
        self.steps = (1, 250, 500_000, 1_000_000)
        """Each write moves the clock on by one of these, in microseconds."""
        self._first_stamps = {}
        """By kind and id, the timestamps that the last write answered with. They go when someone lists."""
        self._built = {}
        self._discovered = set()
        self._tags = {}
        self._random = random.Random(0)

    def held(self, kind):
        """The collection of a kind."""
        return self.routes if kind == "agent_route" else getattr(self, f"{kind}s")

    def contents(self, kinds=("agent", "agent_route")):
        """A copy of the objects of these kinds, by kind and id, without timestamps and keys' secrets."""
        with self.lock:
            return {
                (kind, "/".join(name) if kind == "managed_model" else name): json.loads(
                    json.dumps({k: v for k, v in item.items() if k not in (*STAMPS, "key")})
                )
                for kind in kinds
                for name, item in self.held(kind).items()
            }

    def everything(self):
        """The contents of all eight kinds."""
        return self.contents(
            ("provider", "managed_model", "mcp_service", "agent", "virtual_key", *ROUTE_KINDS)
        )

    def since(self, *version):
        return tuple(map(int, self.version.partition("-")[0].split("."))) >= version

    @staticmethod
    def format_time(moment):
        return moment.strftime("%Y-%m-%dT%H:%M:%S.%f").rstrip("0").rstrip(".") + "Z"

    def _stamped(self, item, previous, steps=None):
        self.clock += timedelta(microseconds=self._random.choice(steps or self.steps))
        now = self.format_time(self.clock)
        return {**item, "created_at": previous["created_at"] if previous else now, "updated_at": now}

    def _store_with_two_times(self, kind, item):
        """The write's answer gets one time, and lists a slightly later one."""
        previous = self.held(kind).get(item["id"])
        shown = previous and self._before_listing(kind, item["id"])
        self._first_stamps[kind, item["id"]] = self._stamped({}, shown)
        self.held(kind)[item["id"]] = self._stamped(item, previous, steps=(20, 45, 90))

    def _before_listing(self, kind, name):
        return self.held(kind)[name] | self._first_stamps.get((kind, name), {})

    def _switch_to_listed_times(self, kind):
        kinds = ROUTE_KINDS if kind in ROUTE_KINDS else (kind,)
        self._first_stamps = {key: times for key, times in self._first_stamps.items() if key[0] not in kinds}

    @staticmethod
    def _pending(name, blocked):
        mutation = {"resource_id": name, "action": "update", "state": "pending_recovery"}
        return mutation if name in blocked else None

    def _shuffled(self, items):
        items = list(items)
        self._random.shuffle(items)
        return 200, {"items": items}

    def _check_among_routes(self, route, *, replace, duplicate_status):
        name = route["id"]
        routes = [other for kind in ROUTE_KINDS for other in self.held(kind).values()]
        free = replace or all(other["id"] != name for other in routes)
        if self.since(0, 7, 3):
            start = "ambiguous route configuration:"
            need(free, f'{start} duplicate route ID "{name}" across configuration sources', 409)
            pairs = [
                sorted((name, other["id"])) for other in routes if other["id"] != name and tie(route, other)
            ]
            need(
                not pairs, f"{start} " + "\n".join(f'ambiguous routes "{a}" and "{b}"' for a, b in pairs), 409
            )
        need(free, "constraint failed: UNIQUE constraint failed: routes.id", duplicate_status)
