"""What differs between the versions of agent-gateway. No other module compares version numbers."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agentcfg.model.kinds import Reference

_DIALECT_STARTS = ((0, 5), (0, 6), (0, 7, 3), (0, 8))
_SPELLING = r"v?([0-9]{1,6})\.([0-9]{1,6})(?:\.([0-9]{1,6}))?(-[\w.]+)?"


class _Since:
    """An attribute of `GatewayVersion` that is true from the given version on."""

    def __init__(self, *number: int) -> None:
        self._number = number

    def __get__(self, version: "GatewayVersion", owner: type) -> bool:
        return version.number >= self._number


@dataclass(frozen=True, order=True)
class GatewayVersion:
    """A version, as exactly as it is known: `(0, 7)` may be any v0.7."""

    number: tuple[int, ...]

    has_agent_routes = _Since(0, 5)
    """The gateway has agent routes, builtin agents, and ACP settings inside the agent."""
    runs_http_agents = _Since(0, 6)
    """The gateway runs turns on http agents, which then have a `card_url` in place of `endpoint`."""
    has_a2a_routes = _Since(0, 6)
    """An agent route keeps its `protocol`, which may be `a2a`."""
    has_grok = _Since(0, 6)
    has_manifest = _Since(0, 7)
    """The gateway tells its own version, at `/admin/manifest`."""
    has_extensions = _Since(0, 7)
    """A bundle may have the section `extensions`."""
    cuts_agent_docs = _Since(0, 7, 2)
    """`agentsmd.max_total_bytes` cuts the document that crosses it."""
    shares_llm_routes = _Since(0, 7, 3)
    """Several agents may list one LLM route. Every listed route must then exist."""
    checks_listed_routes = _Since(0, 7, 3)
    """The routes that an agent lists must exist, and can't be deleted while it lists them."""
    refuses_ties = _Since(0, 7, 3)
    """The gateway refuses each write that would leave two routes, of any kinds, tied."""
    refuses_outer_provider_id = _Since(0, 7, 3)
    """The gateway refuses `target_policy.provider_id`, which earlier versions add to a direct route."""
    stores_agent_credentials = _Since(0, 7, 3)
    """The gateway can store the credential that an http agent's `auth_ref` names."""
    refuses_budget = _Since(0, 7, 3)
    has_connectors = _Since(0, 8)
    """The gateway has connectors in place of MCP services."""

    def __str__(self) -> str:
        return f"v{'.'.join(map(str, self.number))}"

    @property
    def spelling(self) -> str:
        """The version as a project declares it. In a project, a bare `0.7` would mean v0.7.3."""
        return "0.7.0" if self.number == (0, 7) else str(self).removeprefix("v")

    @property
    def dialect(self) -> int:
        """Equal for versions that take the same objects: 1 from v0.5, 2 from v0.6, 3 from v0.7.3."""
        return sum(self.number >= start for start in _DIALECT_STARTS)

    def is_exclusive(self, reference: "Reference") -> bool:
        """Whether this version lets only one object name the reference's target."""
        return reference.exclusive and not (reference.target == "llm_route" and self.shares_llm_routes)


PREVIEW = "this belongs to gateway v0.8, a preview that agentcfg does not write for"
"""The start of the hint for a key or a value of that version."""
DEFAULT_VERSION = GatewayVersion((0, 5))
"""The version that sources are written for, unless the project declares another."""


def parse_version(text: str) -> GatewayVersion:
    """The version that a user declares. A `ValueError` says what is wrong, to follow the setting's name."""
    found = re.fullmatch(_SPELLING, text.strip())
    number = tuple(int(digits) for digits in found.groups()[:3] if digits) if found else ()
    if number[:2] == (0, 8):
        raise ValueError("can't be v0.8, a preview that is still changing")
    if not found or found[4] or not (0, 5) <= number < (0, 8):
        raise ValueError("must be a released version from 0.5 to 0.7, such as 0.5, 0.6 or 0.7.3")
    return GatewayVersion((0, 7, 3) if number == (0, 7) else number)
