"""The tools that one environment's MCP services are known to have."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from agentcfg.data.hashes import digest

if TYPE_CHECKING:
    from agentcfg.model.lock import LockedTool

LOCK_FILE = "agentcfg.lock"


class ToolCatalog(dict[str, Mapping[str, "LockedTool"]]):
    """By service, its locked tools by name. A service that is not locked is absent."""

    def find(self, service: str, name: str) -> "LockedTool | None":
        """The tool, if it is locked."""
        return self[service].get(name) if service in self else None

    def is_destructive(self, service: str, name: str) -> bool:
        """Whether the tool may destroy something. One that is not locked may."""
        return (tool := self.find(service, name)) is None or tool.destructive

    def label(self, service: str, name: str) -> str:
        """What follows the tool's name for people: ` (destructive)` if it is locked as such."""
        return " (destructive)" if (tool := self.find(service, name)) and tool.destructive else ""

    def digest(self) -> str:
        """A hash of every tool."""
        return digest({service: [*map(vars, tools.values())] for service, tools in self.items()})


NO_TOOLS = ToolCatalog()
"""The catalog of a project without a lock file. Nothing may be added to it."""
