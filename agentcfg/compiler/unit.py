"""One entry, composed for one environment."""

from dataclasses import dataclass, field
from pathlib import Path

from agentcfg.compose.entries import Entry
from agentcfg.compose.layers import Stack
from agentcfg.compose.variables import Expanded, Scope

SCHEMAS = {
    "Agent": "compiled-agent",
    "Template": "compiled-agent",
    "AgentRoute": "compiled-agent-route",
    "Policy": "compiled-policy",
    "Test": "compiled-test",
}


@dataclass(eq=False, slots=True)
class Unit:
    """A composed document, with what is needed to trace a finding in it."""

    entry: Entry
    environment: str
    scope: Scope = field(repr=False)
    stack: Stack = field(repr=False)
    expanded: Expanded = field(repr=False)
    id: str

    def files(self) -> set[Path]:
        """Every file that goes into it."""
        files = {layer.entry.document.file.path for layer in self.stack}
        for entry, _ in self.stack:
            files.update(
                file
                for path, file in entry.includes.items()
                if path[0] != "environments" or path[1] == self.environment
            )
        return files
