"""Where each value of a compiled object came from."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from agentcfg.compiler.build import Build
from agentcfg.compiler.unit import Unit
from agentcfg.compose.companions import AGENT_ID
from agentcfg.compose.layers import Origin
from agentcfg.data.trees import KeyPath, Wire, leaves, value_at
from agentcfg.diagnostics import Location
from agentcfg.model.catalog import LOCK_FILE
from agentcfg.model.kinds import Key


class ValueOrigin(NamedTuple):
    """One value of a compiled object, and where it was written."""

    key: Key
    path: KeyPath
    value: Any
    is_default: bool = True
    """Whether normalization filled it in."""
    location: Location | None = None
    template: str | None = None
    """The template that gave it, if the object's own document did not."""
    steps: tuple[str, ...] = ()
    """The environment block, included file, variables and secrets that it came through."""


def explain_object(build: Build, key: Key, shown: Wire) -> Iterator[ValueOrigin]:
    """The origin of each value of `shown`, the object as it may be printed."""
    built = build.objects[key]
    unit, marked = built.unit, built.marked.to_wire()
    for path, value in leaves(shown):
        written = unit.written_path(path, marked)
        if value_at(unit.expanded.data, written) is None and path[-4::2] != ("tools", "tools"):
            yield ValueOrigin(key, path, value)
            continue
        origin = unit.origin(build.report.tracer, written)
        entry, _ = origin.layer
        template = None if entry is unit.entry else entry.id
        steps = tuple(_steps(build, unit, origin, written))
        if written[0] != path[0]:
            steps = (f"derived from {written[-1]}", *steps)
        if path[-4::2] == ("tools", "tools") and value_at(unit.expanded.data, written) != value:
            steps += (LOCK_FILE,) if build.catalog else ()
        yield ValueOrigin(key, path, value, False, origin.locate(), template, steps)


def _steps(build: Build, unit: Unit, origin: Origin, path: KeyPath) -> Iterator[str]:
    _, environment = origin.layer
    if environment:
        yield f"block for {environment}"
    yield from (f"file {build.sources.project.tree.name(file)}" for file in origin.included)
    if AGENT_ID in origin.names and unit.scope.has_agent_id:
        yield f"id of agent {unit.agent_id}"
    for name, variable in origin.variables(unit.scope).items():
        where = variable.document and variable.document.locate(variable.path)
        yield f"var {name} at {where.file}:{where.line}" if where else f"--var {name}"
    yield from (f"secret {name}" for name in unit.expanded.secrets.get(path, ()))
