"""Giving a plan's findings and risks their places in the sources."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from agentcfg.diagnostics import Diagnostic, Finding, Location, Severity
from agentcfg.diff.model import Change, Risk
from agentcfg.diff.shared_risks import shared_risks
from agentcfg.model.desired import DesiredObject
from agentcfg.model.kinds import Key
from agentcfg.text import quote, series

Found = tuple[DesiredObject, Finding]


def placed(found: Iterable[Found], severity: Severity) -> list[Diagnostic]:
    """The findings as sorted diagnostics. A template's line gives one, however many agents use it."""
    faults: dict[tuple[str, Location | None], tuple[str, list[Diagnostic]]] = {}
    for item, finding in found:
        diagnostic = replace(item.diagnose(finding, severity), listed=finding.listed)
        if not diagnostic.ignored:
            fault = (diagnostic.shared_message or finding.message, diagnostic.location)
            faults.setdefault(fault, (finding.message, []))[1].append(diagnostic)
    diagnostics = []
    for message, (first, *others) in faults.values():
        ids = tuple(dict.fromkeys(name for diagnostic in (first, *others) for name in diagnostic.objects))
        if ids != first.objects:
            names = series([quote(name) for name in ids], limit=3)
            listed = first.listed if all(other.listed == first.listed for other in others) else None
            first = replace(first, message=f"{message} (reaches {names})", objects=ids, listed=listed)
        diagnostics.append(first)
    return sorted(diagnostics, key=Diagnostic.sort_key)


_MOST_GROUPS = 20
"""How many of the gravest groups of risks get a line, and of the largest. Finding one parses a file again."""


def with_sources(changes: Sequence[Change], objects: Mapping[Key, DesiredObject]) -> list[Change]:
    """The changes with their agents' ids, and a source for the first, middle and last risk of a group."""
    found = {change.key: change for change in changes}
    for key in found.keys() & objects.keys():
        if agent := objects[key].companion_of:
            found[key] = replace(found[key], agent_id=agent.id)
    groups = shared_risks(change for change in found.values() if change.key in objects)
    largest = sorted(groups[_MOST_GROUPS:], key=lambda group: -len(group.members))
    for _, members in (*groups[:_MOST_GROUPS], *largest[:_MOST_GROUPS]):
        for index in {0, len(members) // 2, len(members) - 1}:
            change, risk = members[index]
            traced = replace(risk, source=_source(risk, objects[change.key]))
            risks = tuple(traced if each is risk else each for each in found[change.key].risks)
            found[change.key] = replace(found[change.key], risks=risks)
    return list(found.values())


def _source(risk: Risk, item: DesiredObject) -> str:
    """The line of the risk's value or, if that was removed, of the nearest key above it."""
    if not risk.path:
        return ""
    where = item.diagnose(Finding(risk.rule, risk.path, "", ""), "error").location
    return f"{where.file}:{where.line}" if where and where.line else ""
