"""Findings in each format of `validate`: a compiler's text, JSON, GitHub's annotations, JUnit and SARIF."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from textwrap import wrap
from typing import Any
from urllib.parse import quote as percent_encode

from agentcfg.data.hashes import hash_text
from agentcfg.diagnostics import Diagnostic, Edit, Fix, Location
from agentcfg.files import checkout_root
from agentcfg.model.project import PROJECT_FILE
from agentcfg.outputs.validate import DiagnosticOutput, EditOutput, ValidateOutput
from agentcfg.render.junit import Case, junit_xml
from agentcfg.render.lines import Line, width
from agentcfg.render.rule_pages import page_markdown
from agentcfg.rules.pages import load_pages
from agentcfg.text import plural, printable, quote, series
from agentcfg.version import __version__

_COLOURS = {"error": "bold red", "warning": "bold yellow"}
_FRAME = "blue"
_MOST_SHOWN_WHOLE = 5
"""More findings than this, of a sort that can be listed, are printed as one list."""
_MOST_LISTED = 50
_DATA = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})
Json = dict[str, Any]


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
    for index, diagnostic in enumerate(shown):
        if index:
            yield ""
        yield from _diagnostic_text(diagnostic)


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


def diagnostics_json(diagnostics: Sequence[Diagnostic]) -> ValidateOutput:
    """What `validate` prints as JSON, as does any command that fails."""
    errors = sum(diagnostic.severity == "error" for diagnostic in diagnostics)
    return {
        "format_version": 1,
        "diagnostics": [_diagnostic_json(diagnostic) for diagnostic in diagnostics],
        "summary": {"errors": errors, "warnings": len(diagnostics) - errors},
    }


def _diagnostic_json(diagnostic: Diagnostic) -> DiagnosticOutput:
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


def _edit_json(edit: Edit) -> EditOutput:
    file, (line, column), (end_line, end_column) = edit.range
    return {
        "file": file,
        "line": line + 1,
        "column": column + 1,
        "end_line": end_line + 1,
        "end_column": end_column + 1,
        "text": edit.text,
    }


def diagnostics_github(diagnostics: Iterable[Diagnostic]) -> str:
    """A line for each finding. Errors come first, as GitHub shows only so many annotations of a step."""
    root = checkout_root(Path.cwd())
    ordered = sorted(diagnostics, key=lambda diagnostic: diagnostic.severity != "error")
    return "".join(_workflow_command(diagnostic, root) for diagnostic in ordered)


def _workflow_command(diagnostic: Diagnostic, root: Path) -> str:
    properties: dict[str, object] = {}
    if where := diagnostic.location:
        properties["file"] = _checkout_path(where.file, root).as_posix()
        if where.line:
            properties["line"] = where.line
            if where.column:
                properties |= {"col": where.column, "endColumn": where.column + max(where.width, 1) - 1}
    properties["title"] = diagnostic.rule
    listed = ",".join(
        f"{key}={printable(str(value)).translate(_PROPERTY)}" for key, value in properties.items()
    )
    return f"::{diagnostic.severity} {listed}::{describe(diagnostic).translate(_DATA)}\n"


def diagnostics_junit(diagnostics: Iterable[Diagnostic]) -> str:
    """A suite for each file and a case for each finding. Errors fail; a warning passes, with its text."""
    suites: dict[str, list[Case]] = defaultdict(list)
    for diagnostic in diagnostics:
        case = _finding_case(diagnostic)
        suites[case.classname].append(case)
    # Several CI systems take a report without any case for a broken one.
    return junit_xml("agentcfg", suites or {"agentcfg": [Case("validate", "agentcfg")]})


def _finding_case(diagnostic: Diagnostic) -> Case:
    where, failed = diagnostic.location, diagnostic.severity == "error"
    text = describe(diagnostic)
    # The message is part of the name because viewers fold cases of the same name into one.
    place = f" at {position(where)}" if where else ""
    return Case(
        f"{diagnostic.rule}{place}: {diagnostic.message}",
        where.file if where else "agentcfg",
        "failure" if failed else "passed",
        message=diagnostic.message,
        detail=text,
        type=diagnostic.rule,
        output="" if failed else f"warning: {text}",
        file=where.file if where else None,
        line=where.line if where else None,
    )


def diagnostics_sarif(diagnostics: Sequence[Diagnostic]) -> Json:
    """A SARIF log of one run. It describes only the rules that have a finding."""
    root = checkout_root(Path.cwd())
    examples = {diagnostic.rule: diagnostic for diagnostic in diagnostics}
    indexes = {rule: index for index, rule in enumerate(sorted(examples))}
    seen: Counter[str] = Counter()
    results = []
    for diagnostic in diagnostics:
        seen[identity := _fingerprint(diagnostic, root)] += 1
        results.append(
            _sarif_result(diagnostic, indexes[diagnostic.rule], f"{identity}:{seen[identity]}", root)
        )
    driver = {
        "name": "agentcfg",
        "version": __version__,
        "rules": [_sarif_rule(examples[rule]) for rule in indexes],
    }
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}],
    }


def _sarif_rule(example: Diagnostic) -> Json:
    """The description of the finding's rule. A team's policy has no page, and is described by its id."""
    page, name = load_pages().get(example.rule), printable(example.rule)
    summary = page.summary if page else f"The sources break the rule {name}"
    why = page.why if page else summary
    return {
        "id": example.rule,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": why},
        "help": {"text": why, **({"markdown": page_markdown(page)} if page else {})},
        "defaultConfiguration": {"level": "warning" if page and page.level == "warning" else "error"},
    }


def _fingerprint(diagnostic: Diagnostic, root: Path) -> str:
    """A hash of the rule, file and key path, so that an alert outlives an edit of the lines above it."""
    file = _checkout_path(diagnostic.location.file, root).as_posix() if diagnostic.location else ""
    return hash_text(ascii((diagnostic.rule, file, diagnostic.path)))


def _sarif_result(diagnostic: Diagnostic, rule_index: int, fingerprint: str, root: Path) -> Json:
    result = {
        "ruleId": diagnostic.rule,
        "ruleIndex": rule_index,
        "level": diagnostic.severity,
        "message": _sarif_message(describe(diagnostic)),
        # GitHub refuses the whole file if one result has no location.
        "locations": [_sarif_location(diagnostic.location or Location(PROJECT_FILE), root)],
        "partialFingerprints": {"agentcfg/v1": fingerprint, "primaryLocationLineHash": fingerprint},
    }
    if diagnostic.related:
        result["relatedLocations"] = [
            {
                "id": number,
                **_sarif_location(place, root),
                "message": _sarif_message(printable(place.label or "see also")),
            }
            for number, place in enumerate(diagnostic.related, 1)
        ]
    if diagnostic.fix:
        result["fixes"] = [_sarif_fix(diagnostic.fix, root)]
    return result


def _sarif_fix(fix: Fix, root: Path) -> Json:
    """A fix's edits all lie in one file."""
    names = {"startLine": "line", "startColumn": "column", "endLine": "end_line", "endColumn": "end_column"}
    replacements = [
        {
            "deletedRegion": {name: edit[key] for name, key in names.items()},
            "insertedContent": {"text": edit["text"]},
        }
        for edit in (dict(_edit_json(edit)) for edit in fix.edits)
    ]
    file = _sarif_location(Location(fix.edits[0].range.file), root)["physicalLocation"]["artifactLocation"]
    return {
        "description": _sarif_message(printable(fix.title)),
        "artifactChanges": [{"artifactLocation": file, "replacements": replacements}],
        "properties": {"safe": fix.safe},
    }


def _sarif_message(text: str) -> Json:
    """A SARIF message, escaped where `[text](target)` would become a link, and `{0}` a placeholder."""
    if "](" in text:
        text = text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _sarif_location(location: Location, root: Path) -> Json:
    path = _checkout_path(location.file, root)
    uri = path.as_uri() if path.is_absolute() else percent_encode(path.as_posix(), errors="surrogateescape")
    region = {"startLine": location.line or 1}
    if location.line and location.column:
        region |= {"startColumn": location.column, "endColumn": location.column + max(location.width, 1)}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _checkout_path(file: str, root: Path) -> Path:
    """The file's path from the top of the checkout, which is how GitHub places a finding."""
    path = Path(os.path.normpath(Path.cwd() / file))
    return path.relative_to(root) if path.is_relative_to(root) else path
