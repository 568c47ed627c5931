"""Turning findings into diagnostics: their places, their levels, and one diagnostic for one fault."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from agentcfg.compiler.unit import Unit
from agentcfg.compose.layers import Layer
from agentcfg.compose.origins import Origin, Tracer
from agentcfg.compose.project import Project
from agentcfg.diagnostics import Diagnostic, Finding, Location, Severity, format_path
from agentcfg.model.secrets import spell
from agentcfg.rules.catalog import RULES
from agentcfg.source.reader import Document
from agentcfg.source.snippets import star
from agentcfg.text import quote, series

_NOUNS = {"Agent": "agent", "AgentRoute": "route", "Policy": "policy", "Test": "test"}


@dataclass
class _Fault:
    diagnostic: Diagnostic
    shown: bool
    indirect: bool = False
    """The value is not written in the object's own body, so the message must say whom it reached."""
    noun: str = ""
    objects: dict[str, None] = field(default_factory=dict)
    environments: dict[str, None] = field(default_factory=dict)


class Report:
    """Collects the diagnostics of one run."""

    def __init__(self, project: Project) -> None:
        self.tracer = Tracer()
        self._project = project
        self._faults: dict[tuple[object, ...], _Fault] = {}

    def add(self, diagnostics: Iterable[Diagnostic]) -> None:
        """Diagnostics that have their place already."""
        for diagnostic in diagnostics:
            self._file(diagnostic)

    def in_document(self, document: Document, finding: Finding) -> None:
        """A finding at a path of a document as it is written."""
        severity = self.level(finding.rule)
        if severity and not (severity == "warning" and document.ignores(finding.rule, finding.path)):
            where = document.locate(finding.path, finding.at_key)
            self._file(_diagnostic(finding, severity, where, ()))

    def in_layer(self, unit: Unit, layer: Layer, finding: Finding) -> None:
        """A fault that showed when a layer was merged. Its path lies in that layer's document."""
        where = layer.entry.document.locate(finding.path, finding.at_key)
        self._reach(self._file(_diagnostic(finding, "error", where, ())), unit, layer != Layer(unit.entry))

    def in_unit(
        self, unit: Unit, finding: Finding, *, other: Unit | None = None, severity: Severity = "error"
    ) -> None:
        """A finding at a path of a composed document. `severity` serves rules outside the catalog."""
        level = self.level(finding.rule, severity)
        if level is None:
            return
        origin = self.tracer.origin(unit.stack, finding.path)
        if level == "error" or not _ignored(unit, origin, finding):
            diagnostic, indirect = self._place(unit, origin, finding, level, other or unit)
            self._reach(self._file(diagnostic), unit, indirect)

    def diagnose(self, unit: Unit, finding: Finding, severity: Severity) -> Diagnostic:
        """Place a later stage's finding, without recording it."""
        origin = self.tracer.origin(unit.stack, finding.path)
        diagnostic, indirect = self._place(unit, origin, finding, severity, unit)
        fault = _Fault(diagnostic, True)
        self._reach(fault, unit, indirect)
        return self._finish(fault)

    def level(self, rule: str, otherwise: Severity = "error") -> Severity | None:
        """A rule's severity in this project, or None if it is off."""
        known = RULES.get(rule)
        if known and known.fixed:
            return "error"
        level = self._project.model.rules.get(rule, known.severity if known else otherwise)
        return None if level == "off" else level

    @property
    def failed(self) -> bool:
        """Whether there is an error anywhere."""
        return any(fault.diagnostic.severity == "error" for fault in self._faults.values())

    def diagnostics(self, *, hidden_errors: bool = False) -> list[Diagnostic]:
        """In file order, for what PATHS cover. `hidden_errors` adds the errors that lie elsewhere."""
        faults = (
            fault
            for fault in self._faults.values()
            if fault.shown or (hidden_errors and fault.diagnostic.severity == "error")
        )
        return sorted(map(self._finish, faults), key=Diagnostic.sort_key)

    def _place(
        self, unit: Unit, origin: Origin, finding: Finding, severity: Severity, other: Unit
    ) -> tuple[Diagnostic, bool]:
        where, related = origin.locate(finding.at_key), []
        indirect = origin.layer != Layer(unit.entry)
        whole = origin.whole_variable(unit.scope)
        private = "env" in finding.path or finding.rule == "literal-credential"
        for name, variable in (
            origin.variables(unit.scope).items() if origin.rest or not finding.at_key else ()
        ):
            indirect = True
            if variable.document is None:
                where = replace(where, label=f"{name} is set by --var")
            elif whole:
                related.append(replace(where, label="used here"))
                where = variable.document.locate((*variable.path, *origin.rest), finding.at_key)
                where = _starred(where) if private else where
            else:
                setting = variable.document.locate(variable.path, label=f"{name} is set here")
                related.append(_starred(setting) if private else setting)
        if finding.rule == "literal-credential":
            where = _starred(where)
        related += [
            self.tracer.origin(other.stack, path).locate(label=label) for path, label in finding.related
        ]
        finding = finding._replace(path=(*unit.entry.base, *finding.path))
        return _diagnostic(finding, severity, where, tuple(related)), indirect

    def _file(self, diagnostic: Diagnostic) -> _Fault:
        where = diagnostic.location or Location("")
        key = (diagnostic.rule, where.file, where.line, where.column, diagnostic.message)
        if key not in self._faults:
            self._faults[key] = _Fault(diagnostic, self._covers(diagnostic))
        return self._faults[key]

    def _covers(self, diagnostic: Diagnostic) -> bool:
        project, where = self._project, diagnostic.location
        if not project.narrowed or where is None or diagnostic.rule == "no-sources":
            return True
        in_project_file = project.document and where.file == project.document.file.name
        return bool(in_project_file and not diagnostic.related) or any(
            project.covers(project.tree.path(place.file)) for place in (where, *diagnostic.related)
        )

    def _reach(self, fault: _Fault, unit: Unit, indirect: bool) -> None:
        fault.shown = fault.shown or any(map(self._project.covers, unit.files()))
        if unit.entry.kind in _NOUNS:
            fault.indirect |= indirect
            fault.noun = _NOUNS[unit.entry.kind]
            fault.environments[unit.environment] = None
            if unit.id:
                fault.objects[spell(unit.id)] = None

    def _finish(self, fault: _Fault) -> Diagnostic:
        diagnostic, objects, environments = fault.diagnostic, list(fault.objects), list(fault.environments)
        if not environments:
            return diagnostic
        places = f" in {series(environments)}" if self._project.model.environments else ""
        message = diagnostic.message
        if objects and (fault.indirect or len(environments) < len(self._project.chosen_environments())):
            names = series([quote(name) for name in objects], limit=3)
            message += f" ({fault.noun}{'s' if objects[1:] else ''} {names}{places})"
        return replace(diagnostic, message=message, objects=tuple(objects), environments=tuple(environments))


def _diagnostic(
    finding: Finding, severity: Severity, where: Location, related: tuple[Location, ...]
) -> Diagnostic:
    path = format_path(finding.path) or None
    return Diagnostic(
        finding.rule, severity, spell(finding.message), spell(finding.hint), where, path, related
    )


def _ignored(unit: Unit, origin: Origin, finding: Finding) -> bool:
    """By a comment where the value is written, or on the way to it in the object's own document."""
    entry = unit.entry
    return origin.layer.entry.document.ignores(finding.rule, origin.path) or entry.document.ignores(
        finding.rule, (*entry.base, *finding.path)
    )


def _starred(where: Location) -> Location:
    """The place with its value hidden, and all that follows on the line."""
    if where.snippet is None or where.column is None:
        return where
    start = where.column - where.snippet_column
    return replace(where, snippet=where.snippet[:start] + star(where.snippet[start:]))
