"""A finding as plain text, for logs and for the formats of CI systems."""

from agentcfg.diagnostics import Diagnostic, Location
from agentcfg.text import printable


def position(location: Location) -> str:
    """The location as `file:line:column`, without the parts that are unknown."""
    return ":".join(str(part) for part in (location.file, location.line, location.column) if part)


def describe(diagnostic: Diagnostic) -> str:
    """A finding's message, hint, related places and environments, on a line each."""
    lines = [diagnostic.message]
    if diagnostic.hint:
        lines.append(f"hint: {diagnostic.hint}")
    lines += [f"{place.label or 'see also'}: {position(place)}" for place in diagnostic.related]
    if diagnostic.environments:
        lines.append(f"environments: {', '.join(diagnostic.environments)}")
    return "\n".join(map(printable, lines))
