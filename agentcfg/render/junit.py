"""JUnit XML, which most CI systems show as a test report."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from agentcfg.diagnostics import Diagnostic
from agentcfg.render.diagnostics import describe, position
from agentcfg.text import printable

CaseOutcome = Literal["passed", "failure", "error", "skipped"]

_COUNTERS: dict[str, CaseOutcome] = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_NONCHARACTERS = re.compile("[\ufffe\uffff]")


@dataclass(frozen=True)
class Case:
    """One test case. Its text may hold anything."""

    name: str
    classname: str
    outcome: CaseOutcome = "passed"
    message: str = ""
    """One line on why it did not pass."""
    detail: str = ""
    type: str = ""
    output: str = ""
    seconds: float | None = None
    file: str | None = None
    line: int | None = None


def diagnostics_junit(diagnostics: Iterable[Diagnostic]) -> str:
    """A suite for each file and a case for each finding. Errors fail; a warning passes, with its text."""
    # Several CI systems take a report without any case for a broken one.
    return junit_xml("agentcfg", [*map(_finding_case, diagnostics)] or [Case("validate", "agentcfg")])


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


def junit_xml(name: str, cases: Sequence[Case]) -> str:
    """An XML report with one suite for each class name."""
    suites: dict[str, list[Case]] = {}
    for case in cases:
        suites.setdefault(case.classname, []).append(case)
    root = Element("testsuites", _totals(name, cases))
    for title, own in suites.items():
        SubElement(root, "testsuite", _totals(title, own)).extend([_element(case) for case in own])
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _totals(name: str, cases: Sequence[Case]) -> dict[str, str]:
    counts = {key: sum(case.outcome == outcome for case in cases) for key, outcome in _COUNTERS.items()}
    seconds = sum(case.seconds or 0 for case in cases)
    return _attributes(name=name, tests=len(cases), **counts, time=f"{seconds:.3f}")


def _element(case: Case) -> Element:
    time = None if case.seconds is None else f"{case.seconds:.3f}"
    element = Element(
        "testcase",
        _attributes(name=case.name, classname=case.classname, file=case.file, line=case.line, time=time),
    )
    if case.outcome != "passed":
        kind = case.type if case.type and case.outcome != "skipped" else None
        reason = SubElement(element, case.outcome, _attributes(message=case.message, type=kind))
        reason.text = _block(case.detail)
    if case.output:
        SubElement(element, "system-out").text = _block(case.output)
    return element


def _attributes(**values: object) -> dict[str, str]:
    return {key: _legal(str(value)) for key, value in values.items() if value is not None}


def _block(text: str) -> str:
    return "\n".join(map(_legal, text.split("\n")))


def _legal(text: str) -> str:
    """The text with escapes in place of the characters that XML 1.0 has no way to write."""
    return _NONCHARACTERS.sub(lambda match: ascii(match[0])[1:-1], printable(text))
