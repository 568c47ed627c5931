"""Findings as SARIF, for code scanning."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote as percent_encode

from agentcfg.data.hashes import hash_text
from agentcfg.diagnostics import Diagnostic, Edit, Fix, Location
from agentcfg.files import checkout_root
from agentcfg.model.project import PROJECT_FILE
from agentcfg.render.diagnostics import describe
from agentcfg.render.github import checkout_path
from agentcfg.render.rule_pages import page_markdown
from agentcfg.rules.pages import load_pages
from agentcfg.text import printable
from agentcfg.version import __version__

Json = dict[str, Any]


def diagnostics_sarif(diagnostics: Sequence[Diagnostic]) -> Json:
    """A SARIF log of one run. It describes only the rules that have a finding."""
    root = checkout_root(Path.cwd())
    indexes = {rule: index for index, rule in enumerate(sorted({each.rule for each in diagnostics}))}
    seen: Counter[str] = Counter()
    results = []
    for diagnostic in diagnostics:
        seen[identity := _fingerprint(diagnostic, root)] += 1
        results.append(_result(diagnostic, indexes[diagnostic.rule], f"{identity}:{seen[identity]}", root))
    driver = {"name": "agentcfg", "version": __version__, "rules": [*map(_rule, indexes)]}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}],
    }


def _rule(rule: str) -> Json:
    """A rule's description. A team's policy has no page, and is described by its id."""
    page, name = load_pages().get(rule), printable(rule)
    summary = page.summary if page else f"The sources break the rule {name}"
    why = page.why if page else summary
    return {
        "id": rule,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": why},
        "help": {"text": why, **({"markdown": page_markdown(page)} if page else {})},
        "defaultConfiguration": {"level": "warning" if page and page.level == "warning" else "error"},
    }


def _fingerprint(diagnostic: Diagnostic, root: Path) -> str:
    """A hash of the rule, file and key path, so that an alert outlives an edit of the lines above it."""
    file = checkout_path(diagnostic.location.file, root).as_posix() if diagnostic.location else ""
    return hash_text(ascii((diagnostic.rule, file, diagnostic.path)))


def _result(diagnostic: Diagnostic, rule_index: int, fingerprint: str, root: Path) -> Json:
    result = {
        "ruleId": diagnostic.rule,
        "ruleIndex": rule_index,
        "level": diagnostic.severity,
        "message": _message(describe(diagnostic)),
        # GitHub refuses the whole file if one result has no location.
        "locations": [_location(diagnostic.location or Location(PROJECT_FILE), root)],
        "partialFingerprints": {"agentcfg/v1": fingerprint, "primaryLocationLineHash": fingerprint},
    }
    if diagnostic.related:
        result["relatedLocations"] = [
            {
                "id": number,
                **_location(place, root),
                "message": _message(printable(place.label or "see also")),
            }
            for number, place in enumerate(diagnostic.related, 1)
        ]
    if diagnostic.fix:
        result["fixes"] = [_fix(diagnostic.fix, root)]
    return result


def _fix(fix: Fix, root: Path) -> Json:
    """A fix's edits all lie in one file."""
    file = _artifact(fix.edits[0].range.file, root)
    return {
        "description": _message(printable(fix.title)),
        "artifactChanges": [{"artifactLocation": file, "replacements": [*map(_replacement, fix.edits)]}],
        "properties": {"safe": fix.safe},
    }


def _replacement(edit: Edit) -> Json:
    names = ("startLine", "startColumn", "endLine", "endColumn")
    numbers = (number + 1 for number in (*edit.range.start, *edit.range.end))
    return {"deletedRegion": dict(zip(names, numbers, strict=True)), "insertedContent": {"text": edit.text}}


def _message(text: str) -> Json:
    """A SARIF message, escaped where `[text](target)` would become a link, and `{0}` a placeholder."""
    if "](" in text:
        text = text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _location(location: Location, root: Path) -> Json:
    region = {"startLine": location.line or 1}
    if location.line and location.column:
        region |= {"startColumn": location.column, "endColumn": location.column + max(location.width, 1)}
    return {"physicalLocation": {"artifactLocation": _artifact(location.file, root), "region": region}}


def _artifact(file: str, root: Path) -> Json:
    path = checkout_path(file, root)
    uri = path.as_uri() if path.is_absolute() else percent_encode(path.as_posix(), errors="surrogateescape")
    return {"uri": uri}
