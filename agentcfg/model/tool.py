"""A tool of an MCP service, as agents select it and as globs name it."""

from collections.abc import Container
from fnmatch import fnmatchcase
from typing import NamedTuple

from agentcfg.model.globs import fits_any
from agentcfg.secrets.by_value import is_hidden


class Tool(NamedTuple):
    """A tool of an MCP service. Without a name, every tool of the service."""

    service: str
    name: str = ""

    def __str__(self) -> str:
        return f"{self.service}/{self.name or '*'}"

    def is_among(self, granted: Container[tuple[str, str]]) -> bool:
        """Whether the grants have this tool, by its name or with its whole service."""
        return self in granted or Tool(self.service) in granted

    def fits(self, glob: str) -> bool:
        """Whether the glob matches this tool or, for a whole service, could match one of its tools."""
        if is_hidden(self.service):
            return True
        if self.name and not is_hidden(self.name):
            return fits_any(str(self), [glob])
        # The glob's part for the service ends at a slash. Without one, a star must take the slash.
        last = "/" if "/" in glob else "*"
        starts = (glob[:end] for end, character in enumerate(glob, 1) if character == last)
        service = f"{self.service}/"
        return glob.startswith(service) or any(fnmatchcase(service, start) for start in starts)
