"""Compiling one environment: every check runs on marks, and then the secrets' values are filled in."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from agentcfg.compiler.lock import compile_tools
from agentcfg.compiler.report import Report
from agentcfg.compiler.sources import Sources
from agentcfg.compiler.tools import ToolCompiler
from agentcfg.compiler.unit import Unit
from agentcfg.compiler.units import Units
from agentcfg.compose.bundles import later_sections
from agentcfg.compose.entries import Entry, duplicate_id
from agentcfg.compose.project import Project
from agentcfg.data.scalars import trim, well_formed
from agentcfg.data.trees import KeyPath, Wire, map_text
from agentcfg.diagnostics import Finding
from agentcfg.errors import AgentcfgError
from agentcfg.model.agent import Agent
from agentcfg.model.base import GatewayObject
from agentcfg.model.catalog import NO_TOOLS
from agentcfg.model.kinds import BY_DOCUMENT, Key
from agentcfg.rules.catalog import RULES
from agentcfg.rules.check import Checked, check_object
from agentcfg.rules.fleet import (
    Conflict,
    check_fleet,
    misfiled_routes,
    shared_ids,
    tied_routes,
    undefined_references,
)
from agentcfg.schema.check import decode, rests_on
from agentcfg.secrets.marks import MARK, fill_marks
from agentcfg.source.host import Host
from agentcfg.text import Message, quote, series


@dataclass(slots=True, eq=False)
class Built:
    """One compiled object. `value` is `marked` until secrets are read."""

    unit: Unit
    marked: GatewayObject = field(repr=False)
    value: GatewayObject = field(repr=False)
    sound: bool
    """Whether the object itself has no error."""
    faulty_secrets: tuple[Finding, ...] = ()

    def as_written(self, finding: Finding) -> Finding:
        """A finding about the normalized object, at the path where its value is written."""
        return finding._replace(path=self.unit.written_path(finding.path, self.marked.to_wire()))


class Build:
    """The objects of one environment. Their findings go to the report."""

    def __init__(self, sources: Sources, environment: str) -> None:
        self.sources, self.environment, self._cache = sources, environment, sources.cache
        self.report: Report = sources.report
        self.objects: dict[Key, Built] = {}
        self.units = Units(sources.project, sources.composer, sources.report, environment)
        chosen = sources.project.environment(environment)
        self._version, self._factories = chosen.gateway_version, chosen.factories
        self.external = (*chosen.settings.external, *chosen.settings.released)
        """Selectors of the objects that others own."""
        for entry in self.units.entries(*BY_DOCUMENT):
            self._add_object(self.units.compose(entry))
        for template in sources.index.templates.values():
            self._check_template(template)
        for document in sources.bundles:
            for finding in later_sections(document, self._version):
                self.report.in_document(document, finding)
        self.catalog = compile_tools(sources, environment, self.objects) if sources.has_lock else NO_TOOLS
        self._check_fleet()
        sources.check_selectors(self.objects, environment)

    def selected(self) -> list[Key]:
        """The objects that PATHS cover."""
        project = self.sources.project
        if not project.narrowed:
            return list(self.objects)
        return [key for key, built in self.objects.items() if any(map(project.covers, built.unit.files()))]

    def _add_object(self, unit: Unit) -> None:
        kind, expanded = BY_DOCUMENT[unit.kind].name, unit.expanded
        checked = self._cache.get(
            ("checked", unit, self.sources.has_lock),
            lambda: self._check(unit, expanded.data, [*expanded.secrets]),
        )
        value, findings = checked.value, checked.findings
        if expanded.secrets:
            findings = [*findings, *_misplaced_secrets(unit)]
        unit.id = value.id if value else unit.id
        for finding in findings:
            self.report.in_unit(unit, finding)
        if value is None or not value.id:
            self.sources.index.unread.add(unit.entry.document.file.text)
            return
        key = Key(kind, value.id)
        if key in self.objects:
            self._duplicate(key, unit, self.objects[key].unit)
        else:
            sound = not checked.unknown and not any(RULES[finding.rule].fixed for finding in findings)
            self.objects[key] = Built(unit, value, value, sound)
            if unit.companions is not None and unit.agent_id:
                for companion in self.units.companions(unit):
                    self._add_object(companion)

    def _check(self, unit: Unit, data: Wire, secret: Sequence[KeyPath] = ()) -> Checked:
        return check_object(
            BY_DOCUMENT[unit.kind].name,
            data,
            self._factories,
            self._version,
            unknown=unit.expanded.unknown,
            secret=secret,
            # Bundles and files outside a project may go to a gateway as they are, so they must be complete.
            derives=self.sources.project.file is not None and not unit.entry.base,
            declared=unit.scope.declared,
            tool_names="locked" if self.sources.has_lock else "globs",
        )

    def _duplicate(self, key: Key, unit: Unit, first: Unit) -> None:
        if not unit.base and not first.base:
            return self.report.add([duplicate_id(str(key), unit.entry, first.entry)])
        wording = "the {} is defined twice" + (", first as a companion of {}" if first.base else "")
        message = Message(wording, key, quote(first.agent_id or ""))
        hint = "give one of them another `id`, or remove it"
        if unit.base and first.base and unit.entry is not first.entry:
            hint = "put `${AGENT_ID}` in its id; if the agents share it, give it a document of its own"
        finding = Finding("duplicate-id", ("id",), message, hint, related=((("id",), "first defined here"),))
        return self.report.in_unit(unit, finding, other=first)

    def _check_template(self, template: Entry) -> None:
        """Check a template's keys and types, even if no agent uses it or all override the faulty part."""
        owner = self.units.compose(template)
        for unit in (owner, *self.units.companions(owner)):
            spec = BY_DOCUMENT[unit.kind if unit.base else "Agent"]
            for finding in decode(
                spec.schema, spec.model, unit.expanded.data, unit.expanded.unknown
            ).findings:
                if not (unit.base and finding.rule == "missing-key"):  # an agent may add the rest
                    self.report.in_unit(unit, finding)

    def _model_faults(self) -> Iterable[Conflict]:
        """The models that agents ask of LLM routes in vain. That code is loaded only if there is a route."""
        if not any(key.kind == "llm_route" for key in self.objects):
            return ()
        from agentcfg.reach.fleet import Reach
        from agentcfg.rules.models import model_faults

        sound = {key: built.marked for key, built in self.objects.items() if built.sound}
        return model_faults(Reach(sound, known=()))

    def _check_fleet(self) -> None:
        values = {key: built.marked for key, built in self.objects.items()}
        conflicts = (
            *check_fleet(values, self._version),
            *shared_ids(values),
            *misfiled_routes(values, self._version),
            *(() if self._version.refuses_ties else tied_routes(values)),
            *self._model_faults(),
        )
        for conflict in conflicts:
            if not (conflict.missing and self.sources.index.may_define(conflict.missing.id)):
                self._conflict(conflict)
        for key, built in self.objects.items():  # the gateway's own CLI compares ids after trimming
            if (bare := trim(key.id)) != key.id and (twin := Key(key.kind, bare)) in self.objects:
                self._duplicate(twin, built.unit, self.objects[twin].unit)
        self._check_references(values)

    def _check_references(self, values: dict[Key, GatewayObject]) -> None:
        """Report each id that nothing defines, unless an unreadable file or value may explain it."""
        sections = {
            document: {BY_DOCUMENT[entry.kind].name for entry in entries}
            for document, entries in self.sources.bundles.items()
        }
        agents = ((key, built) for key, built in self.objects.items() if sections and key.kind == "agent")
        bundled = {key: sections.get(built.unit.entry.document, ()) for key, built in agents}
        for key, finding, _, missing in undefined_references(values, self.external, bundled):
            built = self.objects[key]
            if missing and not (MARK.search(missing.id) or self.sources.index.may_define(missing.id)):
                finding = built.as_written(finding)
                if not rests_on(finding, built.unit.expanded.unknown):
                    self.report.in_unit(built.unit, finding)

    def _conflict(self, conflict: Conflict) -> None:
        built, other = self.objects[conflict.key], self.objects[conflict.other or conflict.key]
        finding, wire = built.as_written(conflict.finding), other.marked.to_wire()
        related = tuple((other.unit.written_path(path, wire), label) for path, label in finding.related)
        self.report.in_unit(built.unit, finding._replace(related=related), other=other.unit)

    def read_secrets(self, keys: Iterable[Key]) -> None:
        """Fill in the secrets of these objects, and make the checks that had to wait for their values."""
        host = self.sources.project.options.host
        waiting = [self.objects[key] for key in keys if self.objects[key].unit.expanded.secrets]
        for built in waiting:
            findings = list(secret_findings(built.unit, host))
            for finding in findings:
                self.report.in_unit(built.unit, finding)
            built.faulty_secrets = tuple(found for found in findings if self.report.level(found.rule))
            if built.sound and not any(finding.rule == "missing-secret" for finding in findings):
                self._fill(built, _with_secrets(built.unit, host))
        if waiting and not self.report.failed:
            for conflict in check_fleet(
                {key: built.value for key, built in self.objects.items()}, self._version
            ):
                finding = _without_values(self.objects[conflict.key].unit, conflict.finding)
                self._conflict(conflict._replace(finding=finding))

    def _fill(self, built: Built, data: Wire) -> None:
        checked = self._check(built.unit, data)
        for finding in checked.findings:
            rule = RULES[finding.rule]
            withheld = rule.id != "literal-credential" and rests_on(finding, [*built.unit.expanded.secrets])
            if rule.fixed or withheld:
                self.report.in_unit(built.unit, _without_values(built.unit, finding))
        built.value = checked.value or built.value
        if self.catalog and isinstance(built.value, Agent):
            built.value = ToolCompiler(self.catalog).compile(built.value).agent


def build_environments(project: Project) -> list[Build]:
    """Every environment of the project, from one reading of the sources. Errors stay in their report."""
    sources = Sources(project)
    return [Build(sources, name) for name in project.environment_names]


def _misplaced_secrets(unit: Unit) -> Iterator[Finding]:
    """Errors for secrets in an id, or in what an id is made from, since ids are shown everywhere."""
    for path in BY_DOCUMENT[unit.kind].id_paths(has_id=bool(unit.expanded.data.get("id"))):
        for name in unit.expanded.secrets.get(path, ()):
            message = f"the secret `${{{name}}}` would become part of an id, which can't be masked"
            remedy = "move it from `secrets` to `vars`" if unit.scope.secrets else f"pass --var {name}=..."
            yield Finding("misplaced-secret", path, message, f"if it is no secret, {remedy}")


def secret_findings(unit: Unit, host: Host) -> Iterator[Finding]:
    """Secrets that the unit needs and that are unset, unreadable, empty or have white space around them."""
    for path, names in unit.expanded.secrets.items():
        for name in names:
            try:
                value = unit.scope.secret(name, host)
            except AgentcfgError as error:
                yield Finding("missing-secret", path, str(error), error.hint or "")
                continue
            if value is None:
                hint = f"set {name} or {name}_FILE, or pass --env-file; `plan --no-secrets` does without"
                yield Finding("missing-secret", path, f"the secret {name} is not set", hint)
            elif not value.strip():
                hint = "CI systems give an empty value for a secret that they do not have"
                yield Finding("empty-secret", path, f"the secret {name} is set, but empty", hint)
            elif value != value.strip() and "\n" not in value.strip():  # a PEM key ends in a line break
                side = "ends in" if value[-1].isspace() else "starts with"
                what = "a line break" if value[-1] in "\r\n" else "white space"
                hint = f"set {name} without it, or add `# agentcfg: ignore[untrimmed-secret]`"
                yield Finding("untrimmed-secret", path, f"the secret {name} {side} {what}", hint)


def _with_secrets(unit: Unit, host: Host) -> Wire:
    """The unit's data with each mark replaced by its value."""
    names = {name for used in unit.expanded.secrets.values() for name in used}
    values = {name: well_formed(unit.scope.secret(name, host) or "") for name in names}
    data: Wire = map_text(unit.expanded.data, lambda text: fill_marks(text, values.get))
    return data


def _without_values(unit: Unit, finding: Finding) -> Finding:
    """A finding that only a secret's value brought out, reworded so that it does not give the value away."""
    secrets = unit.expanded.secrets
    involved = [path for path in secrets if rests_on(finding, [path])] or secrets
    names = series(sorted({name for path in involved for name in secrets[path]}))
    if finding.rule not in RULES:
        return finding  # a policy's words never hold a value
    summary = RULES[finding.rule].summary
    message = f"{summary[0].lower()}{summary[1:]}, once {names or 'a secret'} is filled in"
    hint = f"check the secret's value; `agentcfg explain {finding.rule}` says what is asked of it"
    return finding._replace(message=message, hint=hint)
