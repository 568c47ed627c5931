"""Findings as a compiler's text, and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from textwrap import wrap
from typing import TYPE_CHECKING

from agentcfg.diagnostics import Diagnostic, Edit, Location
from agentcfg.render.lines import Line, paragraphs, width
from agentcfg.text import plural, printable, quote, series

if TYPE_CHECKING:
    from agentcfg.outputs.validate import DiagnosticOutput, EditOutput, ValidateOutput

_COLOURS = {"error": "bold red", "warning": "bold yellow"}
_FRAME = "blue"
_MOST_SHOWN_WHOLE = 5
"""More findings than this, of a sort that can be listed, are printed as one list."""
_MOST_LISTED = 50


def diagnostics_text(diagnostics: Sequence[Diagnostic]) -> Iterator[Line]:
    """Each finding with its snippet and hint, and a blank line between findings."""
    alike: dict[object, list[Diagnostic]] = {}
    for index, diagnostic in enumerate(diagnostics):
        listed = diagnostic.listed
        alike.setdefault((diagnostic.severity, listed.title) if listed else index, []).append(diagnostic)
    shown = [
        diagnostic
        for group in alike.values()
        for diagnostic in (group if len(group) <= _MOST_SHOWN_WHOLE else [_as_list(group)])
    ]
    return paragraphs(map(_diagnostic_text, shown))


def _as_list(group: Sequence[Diagnostic]) -> Diagnostic:
    """One diagnostic that names the objects of many, by kind, and shows the place of the first."""
    items = dict.fromkeys(diagnostic.listed for diagnostic in group if diagnostic.listed)
    names: dict[str, list[str]] = {}
    for item in items:
        names.setdefault(item.noun, []).append(printable(quote(item.name)))
    lines = [next(iter(items)).title]
    for noun, some in names.items():
        text = f"{plural(len(some), noun)}: {series(some, limit=_MOST_LISTED)}"
        lines += wrap(text, 100, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    first = group[0]
    hint = min((diagnostic.hint or "" for diagnostic in group), key=len)
    hint += f". `--format json` has all {len(group):,} findings in full"
    related = (replace(first.location, label="the first of them"),) if first.location else ()
    return Diagnostic(first.rule, first.severity, "\n".join(lines), hint, related=related)


def _diagnostic_text(diagnostic: Diagnostic) -> Iterator[Line]:
    colour = _COLOURS[diagnostic.severity]
    first, *more = diagnostic.message.split("\n") if diagnostic.location is None else [diagnostic.message]
    yield [(f"{diagnostic.severity}[{diagnostic.rule}]", colour), (f": {first}", "bold")]
    yield from (f"  {line}" for line in more)
    places = [diagnostic.location, *diagnostic.related] if diagnostic.location else diagnostic.related
    margin = " " * max((len(str(where.line or "")) for where in places), default=1)
    for where in places:
        primary = where is diagnostic.location
        yield [(f"{margin}{'-->' if primary else ':::'} ", _FRAME), position(where)]
        yield from _snippet(where, margin, "^" if primary else "-", colour if primary else _FRAME)
    if diagnostic.path:
        yield [(f"{margin} = ", _FRAME), ("path", "bold"), f": {diagnostic.path}"]
    if diagnostic.hint:
        yield [(f"{margin} = ", _FRAME), ("hint", "bold"), f": {diagnostic.hint}"]


def _snippet(where: Location, margin: str, marker: str, style: str) -> Iterator[Line]:
    if where.snippet is None or where.column is None:
        if where.label:
            yield [(f"{margin} | ", _FRAME), where.label]
        return
    line = where.snippet.replace("\t", " ")
    start = where.column - where.snippet_column
    cut = "..." if where.snippet_column > 1 else ""
    underline = marker * max(width(line[start : start + where.width]), 1)
    yield [(f"{where.line:>{len(margin)}} | ", _FRAME), cut + line]
    indent = " " * width(cut + line[:start])
    yield [(f"{margin} | ", _FRAME), indent, (f"{underline} {where.label}".rstrip(), style)]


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


def diagnostics_json(diagnostics: Sequence[Diagnostic]) -> "ValidateOutput":
    """What `validate` prints as JSON, as does any command that fails."""
    errors = sum(diagnostic.severity == "error" for diagnostic in diagnostics)
    return {
        "format_version": 1,
        "diagnostics": [_diagnostic_json(diagnostic) for diagnostic in diagnostics],
        "summary": {"errors": errors, "warnings": len(diagnostics) - errors},
    }


def _diagnostic_json(diagnostic: Diagnostic) -> "DiagnosticOutput":
    where = diagnostic.location
    output: DiagnosticOutput = {
        "rule": diagnostic.rule,
        "severity": diagnostic.severity,
        "message": diagnostic.message,
        "file": where.file if where else None,
        "line": where.line if where else None,
        "column": where.column if where else None,
        "path": diagnostic.path,
        "hint": diagnostic.hint,
        "related": [
            {"file": other.file, "line": other.line, "column": other.column, "message": other.label}
            for other in diagnostic.related
        ],
        "objects": list(diagnostic.objects),
        "environments": list(diagnostic.environments),
    }
    if fix := diagnostic.fix:
        output["fix"] = {"title": fix.title, "safe": fix.safe, "edits": [*map(_edit_json, fix.edits)]}
    return output


def _edit_json(edit: Edit) -> "EditOutput":
    file, (line, column), (end_line, end_column) = edit.range
    return {
        "file": file,
        "line": line + 1,
        "column": column + 1,
        "end_line": end_line + 1,
        "end_column": end_column + 1,
        "text": edit.text,
    }
