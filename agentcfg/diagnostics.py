"""Findings as data."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from agentcfg.data.trees import KeyPath, format_path

Severity = Literal["error", "warning"]


class Listed(NamedTuple):
    """How a finding appears where many like it are printed as one list."""

    title: str
    noun: str
    name: str


class Finding(NamedTuple):
    """What a rule found, at a key path of one document. The compiler gives the finding its line."""

    rule: str
    path: KeyPath
    message: str
    hint: str
    reads: tuple[KeyPath, ...] = ()
    """Other values that the verdict rests on. If one is a secret or is broken, the finding is withheld."""
    related: tuple[tuple[KeyPath, str], ...] = ()
    """Further places to show, each with a label."""
    at_key: bool = False
    """Point at the key rather than at its value."""
    listed: Listed | None = None
    inside: "Location | None" = None
    """The place in an included file. The path then names the include."""

    def placed(
        self, where: "Location | None", related: "tuple[Location, ...]" = (), severity: Severity = "error"
    ) -> "Diagnostic":
        """The finding, ready to show."""
        if self.inside and where:
            where, related = self.inside, (replace(where, label="included here"), *related)
        return Diagnostic(
            self.rule, severity, self.message, self.hint, where, format_path(self.path) or None, related
        )


@dataclass(frozen=True)
class Location:
    """A place in a file. Lines and columns count from 1, in characters."""

    file: str
    line: int | None = None
    column: int | None = None
    width: int = 1
    snippet: str | None = None
    """The line, with sensitive values starred out character for character."""
    label: str = ""
    snippet_column: int = 1
    """Where the snippet starts. Only a window of a very long line is kept."""


@dataclass(frozen=True)
class Diagnostic:
    """One problem, ready to show."""

    rule: str
    severity: Severity
    message: str
    hint: str | None = None
    location: Location | None = None
    path: str | None = None
    related: tuple[Location, ...] = ()
    objects: tuple[str, ...] = ()
    """The ids of the agents or routes that the problem reached."""
    environments: tuple[str, ...] = ()
    listed: Listed | None = field(default=None, repr=False, compare=False)
    shared_message: str = field(default="", repr=False, compare=False)
    """A key that is the same for the findings that one line of a template gives for several agents."""
    ignored: bool = field(default=False, repr=False, compare=False)
    """Whether an ignore comment silences this warning."""

    def sort_key(self) -> tuple[bool, str, int, int, str]:
        """File order, with problems that have no place last."""
        where = self.location or Location("")
        return (self.location is None, where.file, where.line or 0, where.column or 0, self.rule)
