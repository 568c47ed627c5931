"""Findings for CI systems: GitHub's annotations, JUnit XML, and SARIF 2.1.0 for GitHub's code scanning."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote as percent_encode

from agentcfg.diagnostics import Diagnostic, Location
from agentcfg.files import checkout_root
from agentcfg.model.project import PROJECT_FILE
from agentcfg.render.diagnostics.plain import describe, position
from agentcfg.render.junit import Case, junit_xml
from agentcfg.render.rule_pages import page_markdown
from agentcfg.rules.pages import load_pages
from agentcfg.text import printable
from agentcfg.version import __version__

_DATA = str.maketrans({"%": "%25", "\n": "%0A"})
_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})
Json = dict[str, Any]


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
    return hashlib.sha256(ascii((diagnostic.rule, file, diagnostic.path)).encode()).hexdigest()[:32]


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
    return result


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
