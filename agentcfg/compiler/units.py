"""Composing the entries of one environment, and their companions, into units."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from agentcfg.compiler.report import Report
from agentcfg.compiler.unit import Unit
from agentcfg.compose.companions import companion_problem
from agentcfg.compose.entries import Entry
from agentcfg.compose.layers import Composer, Layer, Stack
from agentcfg.compose.project import Project
from agentcfg.compose.variables import Expanded, expand
from agentcfg.data.scalars import trim
from agentcfg.data.trees import KeyPath, Wire
from agentcfg.diagnostics import Finding
from agentcfg.model.documents import COMPANIONS, DOCUMENTS
from agentcfg.source.slips import is_bare


class Units:
    """Makes the units of one environment. What goes wrong in that goes to the report."""

    def __init__(self, project: Project, composer: Composer, report: Report, environment: str) -> None:
        self._composer, self._report, self._environment = composer, report, environment
        self._scope, self._cache = project.scope(environment), project.options.cache

    def entries(self, *kinds: str) -> Iterable[Entry]:
        """The entries of these kinds that this environment has."""
        return (
            entry
            for entry in self._composer.index.entries
            if entry.kind in kinds and (not entry.only_in or self._environment in entry.only_in)
        )

    def compose(self, entry: Entry) -> Unit:
        """Merge and expand an entry, and report what goes wrong in that."""
        composer = self._composer
        stack = composer.stack(entry, self._environment)
        broken = bool(entry.extends or entry.incomplete) and composer.lineage(entry).broken
        unit, problems = self._cache.get(
            ("unit", stack, self._environment, broken), lambda: self._merge(entry, stack, broken)
        )
        for layer, finding in problems:  # an agent may yet supply the item that a template removes
            if finding.rule == "bare-key":
                if is_bare(layer.entry.document, finding.path):
                    self._report.in_document(layer.entry.document, finding)
            elif finding.rule != "unmatched-remove" or not (entry.kind == "Template" or broken):
                self._report.in_layer(unit, layer, finding)
        return self._report_variables(unit)

    def _merge(
        self, entry: Entry, stack: Stack, broken: bool
    ) -> tuple[Unit, Sequence[tuple[Layer, Finding]]]:
        data, problems = self._composer.merged(stack)
        companions = agent_id = None
        if entry.kind in ("Agent", "Template"):
            agent_id = self._agent_id(data.get("id"))
            if COMPANIONS in data and not entry.base:
                data = data.copy()
                companions = data.pop(COMPANIONS)
        unit = Unit(
            entry, self._environment, self._scope, stack, Expanded(data), "", entry.kind, (), agent_id
        )
        unit.companions, unit.broken = companions, broken
        return self._expand(unit), problems

    def _agent_id(self, written: object) -> str:
        """The id with its vars filled in, or nothing if it is faulty."""
        if type(written) is not str or "$" in written:
            expanded = expand({"id": written}, self._scope, DOCUMENTS["Agent"].schema)
            written = None if expanded.unknown or expanded.secrets else expanded.data.get("id")
        return trim(written) if isinstance(written, str) else ""

    def _expand(self, unit: Unit) -> Unit:
        """Fill in the unit's variables, and give it its id."""
        schema = DOCUMENTS[unit.kind].schema
        if not all(layer.entry.document.file.literal for layer in unit.stack):
            unit.expanded = expand(unit.expanded.data, self._scope, schema, unit.agent_id)
        name = unit.expanded.data.get("id")
        unit.id = name.strip() if type(name) is str else ""
        if unit.broken:
            unit.expanded.unknown.append(())
        return unit

    def _report_variables(self, unit: Unit) -> Unit:
        # An agent may yet override a template's variable.
        for finding in () if unit.entry.kind == "Template" else unit.expanded.findings:
            self._report.in_unit(unit, finding)
        return unit

    def companions(self, owner: Unit) -> Iterator[Unit]:
        """A unit for each companion of an agent or a template."""
        if not isinstance(owner.companions, list | None):
            message, hint = "`companions` must be a list", "start each item with `- kind:`"
            self._report.in_unit(owner, Finding("wrong-type", (COMPANIONS,), message, hint))
            return
        for index, item in enumerate(owner.companions or ()):
            base = (COMPANIONS, index)
            if problem := companion_problem(item):
                self._report.in_unit(owner, problem._replace(path=(*base, *problem.path)))
            else:
                companion = self._cache.get((owner, base), partial(self._companion, owner, base, item))
                yield self._report_variables(companion)

    def _companion(self, owner: Unit, base: KeyPath, item: Wire) -> Unit:
        data = item.copy()
        kind = str(data.pop("kind"))
        return self._expand(replace(owner, expanded=Expanded(data), kind=kind, base=base, companions=None))
