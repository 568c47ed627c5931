"""What `validate --format json` prints, as does any command that fails."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict


class RelatedOutput(TypedDict):
    """Another place that a finding concerns."""

    file: str
    line: int | None
    column: int | None
    message: str


class EditOutput(TypedDict):
    """New text for the characters from one place up to another. Lines and columns count from 1."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int
    text: str


class FixOutput(TypedDict):
    """The edits that mend a finding. A `safe` fix leaves the compiled objects the same."""

    title: str
    safe: bool
    edits: list[EditOutput]


class DiagnosticOutput(TypedDict):
    """One finding. `objects` and `environments` are the ids and environments that it reached."""

    rule: str
    severity: Literal["error", "warning"]
    message: str
    file: str | None
    line: int | None
    column: int | None
    path: str | None
    hint: str | None
    related: list[RelatedOutput]
    objects: list[str]
    environments: list[str]
    fix: NotRequired[FixOutput]


class DiagnosticCounts(TypedDict):
    """How many findings there are."""

    errors: int
    warnings: int


class ValidateOutput(TypedDict):
    """Findings, in file order."""

    format_version: Literal[1]
    diagnostics: list[DiagnosticOutput]
    summary: DiagnosticCounts
