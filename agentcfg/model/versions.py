"""What differs between the versions of agent-gateway. No other module compares version numbers."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agentcfg.model.kinds import Reference

_DIALECT_STARTS = ((0, 5), (0, 6), (0, 7, 3), (0, 8))
_SPELLING = re.compile(r"v?([0-9]{1,6})\.([0-9]{1,6})(?:\.([0-9]{1,6}))?(-[\w.]+)?")


@dataclass(frozen=True, order=True)
class GatewayVersion:
    """A version, as exactly as it is known: `(0, 7)` may be any v0.7."""

    number: tuple[int, ...]

    def __str__(self) -> str:
        return f"v{'.'.join(map(str, self.number))}"

    @property
    def spelling(self) -> str:
        """How a project declares it. There, a bare `0.7` would mean v0.7.3."""
        return "0.7.0" if self.number == (0, 7) else str(self).removeprefix("v")

    @property
    def dialect(self) -> int:
        """Equal for versions that take the same objects: 1 from v0.5, 2 from v0.6, 3 from v0.7.3."""
        return sum(self.number >= start for start in _DIALECT_STARTS)

    @property
    def has_agent_routes(self) -> bool:
        """Whether it has agent routes, builtin agents, and ACP settings inside the agent."""
        return self.number >= (0, 5)

    @property
    def runs_http_agents(self) -> bool:
        """Whether it runs turns on http agents, which then have a `card_url` in place of `endpoint`."""
        return self.number >= (0, 6)

    @property
    def has_a2a_routes(self) -> bool:
        """Whether an agent route keeps its `protocol`, which may be `a2a`."""
        return self.number >= (0, 6)

    @property
    def has_grok(self) -> bool:
        """Whether it has the provider type `grok`."""
        return self.number >= (0, 6)

    @property
    def has_manifest(self) -> bool:
        """Whether it tells its own version, at `/admin/manifest`."""
        return self.number >= (0, 7)

    @property
    def has_extensions(self) -> bool:
        """Whether a bundle may have the section `extensions`."""
        return self.number >= (0, 7)

    @property
    def cuts_agent_docs(self) -> bool:
        """Whether `agentsmd.max_total_bytes` cuts the document that crosses it."""
        return self.number >= (0, 7, 2)

    @property
    def shares_llm_routes(self) -> bool:
        """Whether several agents may list one LLM route. Every listed route must then exist."""
        return self.number >= (0, 7, 3)

    @property
    def checks_listed_routes(self) -> bool:
        """Whether the routes that an agent lists must exist, and can't be deleted while it lists them."""
        return self.number >= (0, 7, 3)

    @property
    def refuses_ties(self) -> bool:
        """Whether it refuses each write that would leave two routes, of any kinds, tied."""
        return self.number >= (0, 7, 3)

    @property
    def refuses_outer_provider_id(self) -> bool:
        """Whether it refuses `target_policy.provider_id`, which earlier versions add to a direct route."""
        return self.number >= (0, 7, 3)

    @property
    def stores_agent_credentials(self) -> bool:
        """Whether it can store the credential that an http agent's `auth_ref` names."""
        return self.number >= (0, 7, 3)

    @property
    def refuses_budget(self) -> bool:
        """Whether it refuses an agent that has `policy.budget`."""
        return self.number >= (0, 7, 3)

    @property
    def has_connectors(self) -> bool:
        """Whether it has connectors in place of MCP services."""
        return self.number >= (0, 8)

    def is_exclusive(self, reference: "Reference") -> bool:
        """Whether this version lets only one object name the reference's target."""
        return reference.exclusive and not (reference.target == "llm_route" and self.shares_llm_routes)


DEFAULT_VERSION = GatewayVersion((0, 5))
"""The version that sources are written for, unless the project declares another."""


def parse_version(text: str) -> GatewayVersion:
    """The version that a user declares. A `ValueError` says what is wrong, to follow the setting's name."""
    found = _SPELLING.fullmatch(text.strip())
    number = tuple(int(digits) for digits in found.groups()[:3] if digits) if found else ()
    if number[:2] == (0, 8):
        raise ValueError("can't be v0.8, a preview that is still changing")
    if not found or found[4] or not (0, 5) <= number < (0, 8):
        raise ValueError("must be a released version from 0.5 to 0.7, such as 0.5, 0.6 or 0.7.3")
    return GatewayVersion((0, 7, 3) if number == (0, 7) else number)
