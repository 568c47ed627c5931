"""Giving a finding its place: the line where the value was written, be it in a template or in `vars`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from agentcfg.compiler.unit import Unit
from agentcfg.compose.companions import AGENT_ID
from agentcfg.compose.layers import Layer
from agentcfg.compose.origins import Origin, Tracer
from agentcfg.data.scalars import path_contains
from agentcfg.data.trees import KeyPath, value_at
from agentcfg.diagnostics import Diagnostic, Finding, Location, Severity
from agentcfg.model.kinds import SENSITIVE_KEYS
from agentcfg.secrets.by_span import star, star_spans
from agentcfg.secrets.marks import MARK_START, spell
from agentcfg.source.discover import SourceTree
from agentcfg.source.reader import load_text

_QUOTED = re.compile(r'`[^`]*`|"[^"]*"')
_NOT_IN_A_LIST = ("unlisted-route", "unlisted-service", "cwd-outside-roots")
_BEFORE = 60
"""How much of an included line is shown on each side of a credential."""


class Unplaced(NamedTuple):
    """A finding at a path of a composed document. Its related paths lie in `other`."""

    unit: Unit
    finding: Finding
    severity: Severity
    other: Unit


class Placed(NamedTuple):
    """A finding that has been traced to its line."""

    diagnostic: Diagnostic
    indirect: bool
    """The value is not written in the object's own body, so the message must say whom it reached."""


def place(tracer: Tracer, item: Unplaced) -> Placed:
    """Trace a finding to its line."""
    unit, finding, severity, other = item
    entry, origin = unit.entry, tracer.origin(unit.stack, (*unit.base, *finding.path))
    where, related, by_variable = _through_variables(unit, origin, finding)
    if finding.rule == "literal-credential":
        where = _starred(where)
        if inside := _credential_in(origin.included, tracer.tree):
            where, related = inside, [replace(where, label="included here"), *related]
    elif replacing := _replacing_list(tracer, unit, finding, origin):
        hint = "this list replaces the inherited one, which has it; write {$append: [...]} to add to that"
        where, related = replacing.locate(at_key=True), [replace(where, label="needed here"), *related]
        finding = finding._replace(hint=hint, related=())
    elif not finding.inside:
        related += _included_files(origin, tracer.tree)
    for path, label in finding.related:
        beside = tracer.origin(other.stack, (*other.base, *path))
        if not unit.base or beside.locate(label=where.label) != where:
            related += [beside.locate(label=label), *_included_files(beside, tracer.tree)]
    own_path = _own_path(tracer, unit, finding.path)
    finding = finding._replace(path=(*origin.path, *origin.rest) if unit.base else own_path)
    # A comment counts where the value is written, and on the way to it in the object's own document.
    ignored = severity == "warning" and (
        origin.layer.entry.document.ignores(finding.rule, origin.path)
        or entry.document.ignores(finding.rule, own_path)
        or any(
            variable.document and variable.document.ignores(finding.rule, (*variable.path, *origin.rest))
            for variable in (origin.variables(unit.scope).values() if by_variable else ())
        )
    )
    indirect = by_variable or origin.layer != Layer(entry)
    shared = _without_agents(finding.message, unit, other) if unit.base or AGENT_ID in origin.names else ""
    diagnostic = to_diagnostic(finding, severity, where, tuple(related))
    if shared or ignored:
        diagnostic = replace(diagnostic, shared_message=shared, ignored=ignored)
    return Placed(diagnostic, indirect)


def _included_files(origin: Origin, tree: SourceTree) -> list[Location]:
    return [Location(tree.name(file), label="included from this file") for file in origin.included]


def _replacing_list(tracer: Tracer, unit: Unit, finding: Finding, origin: Origin) -> Origin | None:
    """A list that the finding rests on, written in place of an inherited one that has the value."""
    for path in finding.reads if finding.rule in _NOT_IN_A_LIST else ():
        own = tracer.origin(unit.stack, path)
        below = unit.stack[: unit.stack.index(own.layer)]
        if isinstance(value_at(own.layer.entry.document.data, own.path), list) and not own.rest:
            inherited = value_at(tracer.merged(below), path)
            for item in inherited if isinstance(inherited, list) else ():
                if item == origin.written or path_contains(str(item), str(origin.written)):
                    return own
    return None


def _credential_in(files: list[Path], tree: SourceTree) -> Location | None:
    """The place of the first credential in these included files."""
    for path in files:
        for number, line in enumerate(load_text(tree.files, path).split("\n")):
            if (starred := star_spans(line, ())) != line:
                start = next(at for at, character in enumerate(line) if character != starred[at])
                end = len(starred) - len(starred[start:].lstrip("*"))
                first = max(start - _BEFORE, 0)
                shown = starred[first : end + _BEFORE]
                return Location(tree.name(path), number + 1, start + 1, end - start, shown, "", first + 1)
    return None


def _own_path(tracer: Tracer, unit: Unit, path: KeyPath) -> KeyPath:
    """Where a path of the unit would stand in its entry's document. That may not name a companion at all."""
    if not unit.base:
        return (*unit.entry.base, *path)
    item = tracer.origin(unit.stack, unit.base)
    return (*item.path, *path) if item.layer.entry is unit.entry else ()


def _without_agents(message: str, *units: Unit) -> str:
    """The message without the quoted texts that hold the id of one of these units' agents."""
    ids = [unit.agent_id for unit in units if unit.agent_id]
    shapes = [rf"(?<![^\W_]){re.escape(name)}(?![^\W_])" for name in ids]
    return _QUOTED.sub(
        lambda quoted: "" if any(re.search(s, quoted[0]) for s in shapes) else quoted[0], message
    )


def to_diagnostic(
    finding: Finding, severity: Severity, where: Location, related: tuple[Location, ...] = ()
) -> Diagnostic:
    """The diagnostic for a finding at this place, with secrets' marks spelt as `${NAME}`."""
    if MARK_START in finding.message or MARK_START in finding.hint:
        finding = finding._replace(message=spell(finding.message), hint=spell(finding.hint))
    return finding.placed(where, related, severity)


def _through_variables(unit: Unit, origin: Origin, finding: Finding) -> tuple[Location, list[Location], bool]:
    """The finding's place, its related places, and whether a var goes into the value.

    A value that is wholly a var is shown where that is set. A var that is a part of it is shown beside.
    """
    where, related = origin.locate(finding.at_key), []
    variables = origin.variables(unit.scope) if origin.rest or not finding.at_key else {}
    private = not SENSITIVE_KEYS.isdisjoint(finding.path) or finding.rule == "literal-credential"
    for name, variable in variables.items():
        if variable.document is None:
            where = replace(where, label=f"{name} is set by --var")
        elif origin.written == f"${{{name}}}":
            related.append(replace(where, label="used here"))
            where = variable.document.locate((*variable.path, *origin.rest), finding.at_key)
            where = _starred(where) if private else where
        else:
            setting = variable.document.locate(variable.path, label=f"{name} is set here")
            related.append(_starred(setting) if private else setting)
    return where, related, bool(variables)


def _starred(where: Location) -> Location:
    """The place with its value hidden, and all that follows on the line."""
    if where.snippet is None or where.column is None:
        return where
    start = where.column - where.snippet_column
    return replace(where, snippet=where.snippet[:start] + star(where.snippet[start:]))
