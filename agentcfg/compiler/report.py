"""Collecting a run's diagnostics: their levels, what PATHS let through, and one diagnostic for one fault."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain, groupby

from agentcfg.compiler.parallel import parallel_map
from agentcfg.compiler.placing import Placed, Unplaced, place, to_diagnostic
from agentcfg.compiler.unit import Unit
from agentcfg.compose.layers import Layer
from agentcfg.compose.origins import Tracer
from agentcfg.compose.project import Project
from agentcfg.data.trees import KeyPath
from agentcfg.diagnostics import Diagnostic, Finding, Location, Severity
from agentcfg.model.kinds import KINDS
from agentcfg.rules.catalog import RULES
from agentcfg.secrets.marks import spell
from agentcfg.source.reader import Document, SourceFile
from agentcfg.text import quote, series

_NOUNS = {spec.document: spec.short_noun for spec in KINDS.values()} | {
    "Policy": "policy",
    "Test": "test",
}


@dataclass(eq=False, slots=True)
class _Fault:
    diagnostic: Diagnostic
    indirect: bool = False
    units: list[Unit] = field(default_factory=list)
    """The documents in which it showed."""


def _position(item: Unplaced) -> tuple[str, int, KeyPath]:
    """The file, the document and the place in a bundle of the entry that has the finding."""
    entry = item.unit.entry
    return entry.document.file.name, entry.document.index, entry.base


class Report:
    """The diagnostics of one run."""

    def __init__(self, project: Project) -> None:
        self.tracer = Tracer(project.tree)
        self.failed = False
        """Whether there is an error anywhere."""
        self._project = project
        self._faults: dict[tuple[object, ...], _Fault] = {}
        self._unplaced: dict[SourceFile, list[Unplaced]] = {}

    def add(self, diagnostics: Iterable[Diagnostic]) -> None:
        """Record diagnostics that have their place already."""
        for diagnostic in diagnostics:
            self._fault(diagnostic)

    def in_document(self, document: Document, finding: Finding) -> None:
        """Record a finding at a path of a document as it is written."""
        severity = self.level(finding.rule)
        if severity and not (severity == "warning" and document.ignores(finding.rule, finding.path)):
            self._fault(to_diagnostic(finding, severity, document.locate(finding.path, finding.at_key)))

    def in_layer(self, unit: Unit, layer: Layer, finding: Finding) -> None:
        """Record a fault that showed when a layer was merged. Its path lies in that layer's document."""
        where = layer.entry.document.locate(finding.path, finding.at_key)
        self._reached(unit, Placed(to_diagnostic(finding, "error", where), layer != Layer(unit.entry)))

    def in_unit(
        self, unit: Unit, finding: Finding, *, other: Unit | None = None, severity: Severity = "error"
    ) -> None:
        """Record a finding in a composed document. `severity` serves rules outside the catalog."""
        if level := self.level(finding.rule, severity):
            self.failed |= level == "error"
            waiting = self._unplaced.setdefault(unit.entry.document.file, [])
            waiting.append(Unplaced(unit, finding, level, other or unit))

    def diagnose(self, unit: Unit, finding: Finding, severity: Severity) -> Diagnostic:
        """Place a later stage's finding, without recording it."""
        placed = place(self.tracer, Unplaced(unit, finding, severity, unit))
        return self._finish(_Fault(placed.diagnostic, placed.indirect, [unit]))

    def diagnostics(self, *, hidden_errors: bool = False) -> list[Diagnostic]:
        """The diagnostics that PATHS cover, in file order. `hidden_errors` adds the errors elsewhere."""
        self._place_all()
        faults = (
            fault
            for fault in dict.fromkeys(self._faults.values())
            if self._is_covered(fault) or (hidden_errors and fault.diagnostic.severity == "error")
        )
        return sorted(map(self._finish, faults), key=Diagnostic.sort_key)

    def abridged(self, limit: int) -> tuple[list[Diagnostic], Counter[str]]:
        """Every error and the first `limit` warnings of each rule, and at most how many more each rule has.

        Call it last: the report forgets the warnings that it only counted.
        """
        left_out, seen = self._place_first_warnings(limit), Counter[str]()
        shown = []
        for diagnostic in self.diagnostics():
            seen[diagnostic.rule] += 1
            if diagnostic.severity == "error" or seen[diagnostic.rule] <= limit:
                shown.append(diagnostic)
            else:
                left_out[diagnostic.rule] += 1
        return shown, left_out

    def _place_first_warnings(self, limit: int) -> Counter[str]:
        """Place warnings entry by entry until each rule has `limit`, and count the rest by rule.

        The count can be too high, since only its line tells whether a comment silences a warning. A rule
        with a warning in a template is placed throughout, because that warning lists the agents it reaches.
        """
        warnings: list[Unplaced] = []
        for file, items in self._unplaced.items():
            if self._project.covers(file.path):  # in other files, the places decide what PATHS cover
                warnings += [item for item in items if item.severity == "warning"]
                items[:] = [item for item in items if item.severity == "error"]
        faults, shared, counted = defaultdict[str, set[_Fault]](set), set[str](), set()
        for position, group in groupby(sorted(warnings, key=_position), _position):
            full = {rule for rule in faults.keys() - shared if len(faults[rule]) >= limit}
            for item in group:
                if (rule := item.finding.rule) in full:
                    counted.add((rule, position, item.unit.base, item.finding.path, item.finding.message))
                elif not (placed := place(self.tracer, item)).diagnostic.ignored:
                    faults[rule].add(self._reached(item.unit, placed))
                    if placed.indirect:
                        shared.add(rule)
        return Counter(rule for rule, *_ in counted)

    def level(self, rule: str, otherwise: Severity = "error") -> Severity | None:
        """A rule's severity in this project, or None if it is off."""
        known = RULES.get(rule)
        if known and known.fixed:
            return "error"
        level = self._project.model.rules.get(rule, known.severity if known else otherwise)
        return None if level == "off" else level

    def _place_all(self) -> None:
        """Find the line of each waiting finding, file by file, since each file must be parsed again."""
        batches, self._unplaced = list(filter(None, self._unplaced.values())), {}
        results = parallel_map(
            self._project.options.host, lambda batch: [place(self.tracer, item) for item in batch], batches
        )
        for batch, places in zip(batches, results, strict=True):
            for item, placed in zip(batch, places, strict=True):
                if not placed.diagnostic.ignored:
                    self._reached(item.unit, placed)

    def _fault(self, diagnostic: Diagnostic) -> _Fault:
        self.failed |= diagnostic.severity == "error"
        where = diagnostic.location or Location("")
        place = (diagnostic.rule, where.file, where.line, where.column)
        fault = self._faults.get((*place, diagnostic.message)) or _Fault(diagnostic)
        if diagnostic.shared_message:
            fault = self._faults.setdefault((*place, diagnostic.shared_message), fault)
        return self._faults.setdefault((*place, diagnostic.message), fault)

    def _reached(self, unit: Unit, placed: Placed) -> _Fault:
        fault = self._fault(placed.diagnostic)
        if unit.entry.kind in _NOUNS:
            fault.indirect |= placed.indirect
            fault.units.append(unit)
        return fault

    def _is_covered(self, fault: _Fault) -> bool:
        project, diagnostic = self._project, fault.diagnostic
        if not project.narrowed or diagnostic.location is None or diagnostic.rule == "no-sources":
            return True
        files = {project.tree.path(where.file) for where in (diagnostic.location, *diagnostic.related)}
        reached = (file for unit in fault.units for file in unit.files())
        return files == {project.file} or any(map(project.covers, chain(files, reached)))

    def _finish(self, fault: _Fault) -> Diagnostic:
        if not fault.units:
            return fault.diagnostic
        chosen = self._project.chosen_environments()
        reached = {unit.environment for unit in fault.units}
        environments = tuple(name for name in chosen if name in reached)
        objects = tuple(dict.fromkeys(spell(unit.id) for unit in fault.units if unit.id))
        message = fault.diagnostic.message
        if objects and (fault.indirect or len(environments) < len(chosen)):
            noun = _NOUNS[fault.units[0].kind] + ("s" if objects[1:] else "")
            places = f" in {series(environments)}" if self._project.model.environments else ""
            message += f" ({noun} {series([quote(name) for name in objects], limit=3)}{places})"
        return replace(fault.diagnostic, message=message, objects=objects, environments=environments)
