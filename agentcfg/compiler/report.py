"""Collecting a run's findings, and tracing each to its line, be that in a template or in `vars`."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from agentcfg.compiler.unit import Unit
from agentcfg.compose.companions import AGENT_ID
from agentcfg.compose.entries import Entry
from agentcfg.compose.layers import Layer, Origin, Tracer
from agentcfg.compose.project import Project
from agentcfg.data.scalars import path_contains
from agentcfg.data.trees import KeyPath, value_at
from agentcfg.diagnostics import Diagnostic, Finding, Fix, Location, Severity
from agentcfg.model.kinds import KINDS, SENSITIVE_KEYS
from agentcfg.rules.catalog import RULES
from agentcfg.secrets.by_span import star, star_spans
from agentcfg.secrets.marks import MARK_START, spell
from agentcfg.source.discover import SourceTree
from agentcfg.source.parallel import parallel_map
from agentcfg.source.reader import Document, SourceFile, load_text
from agentcfg.text import Message, quote, replace_word, series, values_of

_NOUNS = {spec.document: spec.short_noun for spec in KINDS.values()} | {"Policy": "policy", "Test": "test"}
_NOT_IN_A_LIST = ("unlisted-route", "unlisted-service", "cwd-outside-roots")
_ABOUT_ALL = ("no-sources", "bad-lock", "stale-lock")
"""The rules that PATHS do not hide, since they keep other checks from running."""
_BEFORE = 60
"""How much of an included line is shown on each side of a credential."""


class _Unplaced(NamedTuple):
    """A finding at a path of a composed document. Its related paths lie in `other`."""

    unit: Unit
    finding: Finding
    severity: Severity
    other: Unit


@dataclass(eq=False, slots=True)
class _Fault:
    """A finding that has been traced to its line."""

    diagnostic: Diagnostic
    indirect: bool = False
    """Whether the value comes from a template, a block or a var. The message then names the objects."""
    units: list[Unit] = field(default_factory=list)
    """The units in which the fault showed."""


def _position(entry: Entry) -> tuple[str, int, KeyPath]:
    """The file, the document and the place in a bundle."""
    return entry.document.file.name, entry.document.index, entry.base


class Report:
    """The diagnostics of one run."""

    def __init__(self, project: Project) -> None:
        self.tracer = Tracer(project.tree)
        self.failed = False
        self._project, self._cache = project, project.options.cache
        self._faults: dict[tuple[object, ...], _Fault] = {}
        self._unplaced: dict[SourceFile, list[_Unplaced]] = {}

    def add(self, diagnostics: Iterable[Diagnostic]) -> None:
        """Record diagnostics that have their place already."""
        for diagnostic in diagnostics:
            self._fault(diagnostic)

    def in_document(self, document: Document, finding: Finding) -> None:
        """Record a finding at a path of a document as it is written."""
        if severity := self.level(finding.rule):
            self.add(self._cache.get((document, finding), lambda: _in_document(document, finding, severity)))

    def in_layer(self, unit: Unit, layer: Layer, finding: Finding) -> None:
        """Record a fault that showed when a layer was merged. Its path lies in that layer's document."""
        where = layer.entry.document.locate(finding.path, finding.at_key)
        diagnostic = _to_diagnostic(finding, "error", where, fix=layer.entry.document.fix(finding))
        self._record(unit, _Fault(diagnostic, layer != Layer(unit.entry)))

    def in_unit(
        self, unit: Unit, finding: Finding, *, other: Unit | None = None, severity: Severity = "error"
    ) -> None:
        """Record a finding in a composed document. `severity` serves rules outside the catalog."""
        if level := self.level(finding.rule, severity):
            self.failed |= level == "error"
            waiting = self._unplaced.setdefault(unit.entry.document.file, [])
            waiting.append(_Unplaced(unit, finding, level, other or unit))

    def diagnose(self, unit: Unit, finding: Finding, severity: Severity) -> Diagnostic:
        """Place a later stage's finding, without recording it."""
        placed = _place(self.tracer, _Unplaced(unit, finding, severity, unit))
        return self._finish(replace(placed, units=[unit]))

    def diagnostics(self, *, hidden_errors: bool = False) -> list[Diagnostic]:
        """The diagnostics that PATHS cover, in file order. `hidden_errors` adds the errors elsewhere."""
        faults = (
            fault
            for fault in self._all_faults()
            if self._is_covered(fault) or (hidden_errors and fault.diagnostic.severity == "error")
        )
        return sorted(map(self._finish, faults), key=Diagnostic.sort_key)

    def errors_of(self, unit: Unit) -> list[Diagnostic]:
        """The errors that showed in one composed document or, failing those, all errors."""
        errors = [each for each in self._all_faults() if each.diagnostic.severity == "error"]
        return [self._finish(fault) for fault in [each for each in errors if unit in each.units] or errors]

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
        warnings: dict[Entry, list[_Unplaced]] = defaultdict(list)
        for file, items in self._unplaced.items():
            if self._project.covers(file.path):  # in other files, the places decide what PATHS cover
                for item in items:
                    if item.severity == "warning":
                        warnings[item.unit.entry].append(item)
                items[:] = [item for item in items if item.severity == "error"]
        faults, shared, counted = defaultdict[str, set[_Fault]](set), set[str](), set()
        for entry in sorted(warnings, key=_position):
            full = {rule for rule in faults if len(faults[rule]) >= limit and rule not in shared}
            for item in warnings[entry]:
                if (rule := item.finding.rule) in full:
                    counted.add((rule, entry, item.unit.base, item.finding.path, item.finding.message))
                elif not (placed := _place(self.tracer, item)).diagnostic.ignored:
                    faults[rule].add(self._record(item.unit, placed))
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

    def _all_faults(self) -> Iterable[_Fault]:
        """Every fault. Waiting findings get their lines file by file, since each file is parsed again."""
        batches, self._unplaced = list(filter(None, self._unplaced.values())), {}
        results = parallel_map(self._project.options.host, lambda batch: [*map(self._place, batch)], batches)
        for batch, places in zip(batches, results, strict=True):
            for item, placed in zip(batch, places, strict=True):
                if not placed.diagnostic.ignored:
                    self._record(item.unit, placed)
        return dict.fromkeys(self._faults.values())

    def _place(self, item: _Unplaced) -> _Fault:
        return self._cache.get(item, lambda: _place(self.tracer, item))

    def _fault(self, diagnostic: Diagnostic) -> _Fault:
        self.failed |= diagnostic.severity == "error"
        where = diagnostic.location or Location("")
        place = (diagnostic.rule, where.file, where.line, where.column)
        fault = self._faults.get((*place, diagnostic.message)) or _Fault(diagnostic)
        if diagnostic.shared_message:
            fault = self._faults.setdefault((*place, diagnostic.shared_message), fault)
        return self._faults.setdefault((*place, diagnostic.message), fault)

    def _record(self, unit: Unit, placed: _Fault) -> _Fault:
        fault = self._fault(placed.diagnostic)
        fix, other = fault.diagnostic.fix, placed.diagnostic.fix
        if fix and fix != other:  # it must suit every unit
            agreed = fix._replace(safe=False) if other and other.edits == fix.edits else None
            fault.diagnostic = replace(fault.diagnostic, fix=agreed)
        if unit.entry.kind in _NOUNS:
            fault.indirect |= placed.indirect
            fault.units.append(unit)
        return fault

    def _is_covered(self, fault: _Fault) -> bool:
        project, diagnostic = self._project, fault.diagnostic
        if not project.narrowed or diagnostic.location is None or diagnostic.rule in _ABOUT_ALL:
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
        fix = fault.diagnostic.fix
        if fix and fix.safe and reached != _environments_with(fault.units, self._project):
            fix = fix._replace(safe=False)  # the value may count in another environment
        named = replace(fault.diagnostic, message=message, bare_message=fault.diagnostic.message)
        return replace(named, objects=objects, environments=environments, fix=fix)


def _environments_with(units: list[Unit], project: Project) -> set[str]:
    return {name for unit in units for name in unit.entry.only_in or project.environment_names}


def _can_be_ignored(finding: Finding, severity: Severity) -> bool:
    return severity == "warning" or (finding.rule in RULES and RULES[finding.rule].may_be_meant)


def _in_document(document: Document, finding: Finding, severity: Severity) -> list[Diagnostic]:
    """The diagnostic for a finding in a document as it is written, unless a comment silences it."""
    if _can_be_ignored(finding, severity) and document.ignores(finding.rule, finding.path):
        return []
    where = document.locate(finding.path, finding.at_key)
    return [_to_diagnostic(finding, severity, where, fix=document.fix(finding))]


def _place(tracer: Tracer, item: _Unplaced) -> _Fault:
    """Trace a finding to its line."""
    unit, finding, severity, other = item
    entry, origin = unit.entry, unit.origin(tracer, finding.path)
    where, related, by_variable = _through_variables(unit, origin, finding)
    fix = _fix(tracer, unit, finding)
    if finding.rule == "literal-credential":
        where = _starred(where)
        if inside := _credential_in(origin.included, tracer.tree):
            where, related = inside, [replace(where, label="included here"), *related]
    elif replacing := _replacing_list(tracer, unit, finding, origin):
        hint = "this list replaces the inherited one, which has it; write {$append: [...]} to add to that"
        where, related = replacing.locate(at_key=True), [replace(where, label="needed here"), *related]
        finding = finding._replace(hint=hint, related=())
    elif not finding.inside:
        related += _included_files(origin, tracer.tree)
    for path, label in finding.related:
        beside = other.origin(tracer, path)
        if not unit.base or beside.locate(label=where.label) != where:
            related += [beside.locate(label=label), *_included_files(beside, tracer.tree)]
    own_path = _own_path(tracer, unit, finding.path)
    finding = finding._replace(path=(*origin.path, *origin.rest) if unit.base else own_path)
    # A comment counts where the value is written, and on the way to it in the object's own document.
    ignored = _can_be_ignored(finding, severity) and (
        origin.layer.entry.document.ignores(finding.rule, origin.path)
        or entry.document.ignores(finding.rule, own_path)
        or any(
            variable.document and variable.document.ignores(finding.rule, (*variable.path, *origin.rest))
            for variable in (origin.variables(unit.scope).values() if by_variable else ())
        )
    )
    indirect = by_variable or origin.layer != Layer(entry)
    shared = _without_agents(finding.message, unit, other) if unit.base or AGENT_ID in origin.names else ""
    diagnostic = _to_diagnostic(finding, severity, where, tuple(related), fix)
    if shared or ignored:
        diagnostic = replace(diagnostic, shared_message=shared, ignored=ignored)
    return _Fault(diagnostic, indirect)


def _fix(tracer: Tracer, unit: Unit, finding: Finding) -> Fix | None:
    """The edits that mend a finding where its value is written, be that in a template or in `vars`."""
    if not (repair := finding.repair):
        return None
    origin = unit.origin(tracer, repair.path or finding.path)
    document, path = origin.layer.entry.document, (*origin.path, *origin.rest)
    edits_value = repair.action != "remove" and not finding.at_key and finding.rule != "unknown-variable"
    if origin.rest or edits_value:
        for name, variable in origin.variables(unit.scope).items():
            if origin.written == f"${{{name}}}" and variable.document:
                document, path = variable.document, (*variable.path, *origin.rest)
    if repair.safe:  # a var may be set otherwise, an alias has other uses, and a lower value may show through
        below = tracer.merged(unit.stack[: unit.stack.index(origin.layer)])
        shifted = "$remove" in document.file.text and bool(below)
        hides = shifted or value_at(below, (*unit.base, *finding.path)) is not None
        repair = repair._replace(safe=not (hides or origin.names or document.file.positions().has_aliases))
    return document.repaired(path, repair, finding.at_key)


def _included_files(origin: Origin, tree: SourceTree) -> list[Location]:
    return [Location(tree.name(file), label="included from this file") for file in origin.included]


def _replacing_list(tracer: Tracer, unit: Unit, finding: Finding, origin: Origin) -> Origin | None:
    """The list that lacks the finding's value because it replaces an inherited list that has the value."""
    for path in finding.reads if finding.rule in _NOT_IN_A_LIST else ():
        own = tracer.origin(unit.stack, path)
        below = unit.stack[: unit.stack.index(own.layer)]
        if isinstance(value_at(own.layer.entry.document.data, own.path), list) and not own.rest:
            inherited = value_at(tracer.merged(below), path)
            for item in inherited if isinstance(inherited, list) else ():
                if item == origin.written or path_contains(str(item), str(origin.written)):
                    return own
    return None


def _credential_in(files: list[Path], tree: SourceTree) -> Location | None:
    """The place of the first credential in these included files."""
    for path in files:
        for number, line in enumerate(load_text(tree.files, path).split("\n")):
            if (starred := star_spans(line, ())) != line:
                start = next(at for at, character in enumerate(line) if character != starred[at])
                end = len(starred) - len(starred[start:].lstrip("*"))
                first = max(start - _BEFORE, 0)
                shown = starred[first : end + _BEFORE]
                return Location(tree.name(path), number + 1, start + 1, end - start, shown, "", first + 1)
    return None


def _own_path(tracer: Tracer, unit: Unit, path: KeyPath) -> KeyPath:
    """A unit's path in its entry's own document. It is empty for a companion from a template."""
    if not unit.base:
        return (*unit.entry.base, *path)
    item = unit.origin(tracer, ())
    return (*item.path, *path) if item.layer.entry is unit.entry else ()


def _without_agents(message: str, *units: Unit) -> str:
    """A `Message` without the values that hold an agent's id, so that several agents can share a finding."""
    if not isinstance(message, Message):
        return ""
    ids, values = [unit.agent_id for unit in units if unit.agent_id], map(str, values_of(message))
    kept = [value for value in values if all(replace_word(value, name, "") == value for name in ids)]
    return repr([message.template, *kept])


def _to_diagnostic(
    finding: Finding,
    severity: Severity,
    where: Location,
    related: tuple[Location, ...] = (),
    fix: Fix | None = None,
) -> Diagnostic:
    """The diagnostic for a finding at this place, with secrets' marks spelt as `${NAME}`."""
    if MARK_START in finding.message or MARK_START in finding.hint:
        finding = finding._replace(message=spell(finding.message), hint=spell(finding.hint))
    return finding.placed(where, related, severity, fix)


def _through_variables(unit: Unit, origin: Origin, finding: Finding) -> tuple[Location, list[Location], bool]:
    """The finding's place, its related places, and whether a var goes into the value.

    A value that is wholly a var is shown where that is set. A var that is a part of it is shown beside.
    """
    where, related = origin.locate(finding.at_key), []
    variables = origin.variables(unit.scope) if origin.rest or not finding.at_key else {}
    private = not SENSITIVE_KEYS.isdisjoint(finding.path) or finding.rule == "literal-credential"
    for name, variable in variables.items():
        if variable.document is None:
            where = replace(where, label=f"{name} is set by --var")
        elif origin.written == f"${{{name}}}":
            related.append(replace(where, label="used here"))
            where = variable.document.locate((*variable.path, *origin.rest), finding.at_key)
            where = _starred(where) if private else where
        else:
            setting = variable.document.locate(variable.path, label=f"{name} is set here")
            related.append(_starred(setting) if private else setting)
    return where, related, bool(variables)


def _starred(where: Location) -> Location:
    """The place with its value hidden, and all that follows on the line."""
    if where.snippet is None or where.column is None:
        return where
    start = where.column - where.snippet_column
    return replace(where, snippet=where.snippet[:start] + star(where.snippet[start:]))
