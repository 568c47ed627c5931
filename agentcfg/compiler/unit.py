"""One entry or companion, composed for one environment."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from agentcfg.compose.companions import is_companions
from agentcfg.compose.entries import Entry
from agentcfg.compose.layers import Origin, Stack, Tracer
from agentcfg.compose.variables import Expanded, VariableScope
from agentcfg.data.scalars import trim
from agentcfg.data.trees import KeyPath, Wire, value_at
from agentcfg.model.derived import derived_from
from agentcfg.model.globs import fits_any
from agentcfg.model.kinds import Key


@dataclass(eq=False, slots=True)
class Unit:
    """A composed document, with what is needed to trace a finding in it."""

    entry: Entry
    environment: str
    scope: VariableScope = field(repr=False)
    stack: Stack = field(repr=False)
    expanded: Expanded = field(repr=False)
    id: str
    kind: str
    """The document's `kind`. A companion has its own kind, but its agent's entry and stack."""
    base: KeyPath = ()
    """For a companion, its path in the agent's merged data, such as `companions[0]`."""
    agent_id: str | None = None
    """An agent's own id or, for a companion, the id of its agent."""
    companions: object = field(default=None, repr=False)
    """An agent's merged `companions`, before variables are filled in."""
    broken: bool = False
    """Whether a template or a part of the entry could not be read, so that no rule may judge the unit."""

    @property
    def companion_of(self) -> Key | None:
        """The agent among whose companions the unit is."""
        return Key("agent", self.agent_id) if self.base and self.agent_id else None

    def origin(self, tracer: Tracer, path: KeyPath) -> Origin:
        """Where the value at a path of the unit is written."""
        return tracer.origin(self.stack, (*self.base, *path))

    def written_path(self, path: KeyPath, wire: Wire) -> KeyPath:
        """Where a path of the wire form is written. That form trims keys, and drops blanks and repeats."""
        if origin := derived_from(path, self.expanded.data, wire):
            return origin
        parent = value_at(self.expanded.data, path[:-1]) if path else None
        if isinstance(parent, dict) and path[-1] not in parent:
            return (*path[:-1], next((key for key in parent if trim(key) == path[-1]), path[-1]))
        if isinstance(parent, list) and isinstance(start := path[-1], int):
            value, later = value_at(wire, path), range(start, len(parent))
            found: Iterator[int] = (
                i for i in later if isinstance(parent[i], str) and trim(parent[i]) == value
            )
            if path[-2] in ("tools", "auto_approve_tools") and isinstance(value, str):  # a glob may give it
                names = [trim(str(name)) for name in parent]
                globs = (i for i, name in enumerate(names) if fits_any(value, [name]))
                found = iter([names.index(value)]) if value in names else globs
            return (*path[:-1], next(found, start))
        return path

    def files(self) -> set[Path]:
        """Every source file and included file that goes into the unit."""
        files = {layer.entry.document.file.path for layer in self.stack}
        for entry, _ in self.stack:
            files.update(
                file
                for path, file in entry.includes.items()
                if (path[0] != "environments" or path[1] == self.environment)
                and (is_companions(path[:1]) or is_companions(path[:3])) == bool(self.base)
            )
        return files
