"""Findings as data."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from agentcfg.data.trees import KeyPath, format_path
from agentcfg.secrets.by_value import hide_literals
from agentcfg.secrets.marks import MARK_START
from agentcfg.text import correction, quote

Severity = Literal["error", "warning"]
Point = tuple[int, int]
"""A line and a column, both counted from 0. Columns count characters, and a BOM is none."""


class Range(NamedTuple):
    """The characters of a file from `start` up to `end`. The file is named as findings show it."""

    file: str
    start: Point
    end: Point


class Edit(NamedTuple):
    """New text for a range. A line feed in it stands for the file's own line end."""

    range: Range
    text: str


class Fix(NamedTuple):
    """The edits that mend one finding. A safe fix leaves the compiled objects the same."""

    title: str
    edits: tuple[Edit, ...]
    safe: bool = False


class Repair(NamedTuple):
    """A change that would mend a finding, at a key path. The compiler turns it into a `Fix`."""

    title: str
    action: Literal["respell", "set", "append", "remove"]
    value: Any = None
    word: str = ""
    """For `respell`: the part of the key or value that `value` replaces."""
    path: KeyPath | None = None
    """Default: the finding's own."""
    safe: bool = False
    """Whether the object stays the same, provided that no other layer or environment bears on the value."""


def removal(key: str | int, *, safe: bool = False) -> Repair:
    """The repair that removes the finding's key, with its value."""
    return Repair(f"Remove {quote(str(key))}", "remove", safe=safe)


def setting(key: str | int, value: bool, path: KeyPath | None = None) -> Repair:
    """The repair that sets a switch."""
    return Repair(f"Set {quote(str(key))} to {str(value).lower()}", "set", value, path=path)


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
    fix: Repair | None = None

    @property
    def repair(self) -> Repair | None:
        """The finding's `fix` or, for any hint from `did_you_mean`, the correction of that word."""
        repair = self.fix
        if not repair and (words := correction(self.hint)):
            repair = Repair(f"Change {quote(words[0])} to {quote(words[1])}", "respell", words[1], words[0])
        text = repair.value if repair else None
        private = isinstance(text, str) and (MARK_START in text or hide_literals(None, text) != text)
        return None if private else repair

    def placed(
        self,
        where: "Location | None",
        related: "tuple[Location, ...]" = (),
        severity: Severity = "error",
        fix: Fix | None = None,
    ) -> "Diagnostic":
        """The finding, ready to show."""
        if self.inside and where:
            where, related = self.inside, (replace(where, label="included here"), *related)
        path = format_path(self.path) or None
        return Diagnostic(self.rule, severity, self.message, self.hint, where, path, related, fix=fix)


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
    end: Point | None = None
    """The end of a text that goes on past its first line."""

    @property
    def range(self) -> Range:
        """The characters that are meant. Without a line, that is the start of the file."""
        line, column = (self.line or 1) - 1, (self.column or 1) - 1
        return Range(self.file, (line, column), self.end or (line, column + (self.width if self.line else 0)))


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
    bare_message: str = field(default="", repr=False, compare=False)
    """The message without the objects that it may go on to name. Empty if it reached none."""
    ignored: bool = field(default=False, repr=False, compare=False)
    """Whether an ignore comment silences this warning."""
    fix: Fix | None = field(default=None, repr=False, compare=False)

    def sort_key(self) -> tuple[bool, str, int, int, str]:
        """File order, with problems that have no place last."""
        where = self.location or Location("")
        return (self.location is None, where.file, where.line or 0, where.column or 0, self.rule)
