"""`lock`: which services to ask, and the lock file that their answers make."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from agentcfg.compiler.services import Service, compile_services
from agentcfg.compiler.sources import Sources
from agentcfg.compose.project import Options
from agentcfg.compose.project_file import load_project
from agentcfg.data.hashes import canonical
from agentcfg.diagnostics import Diagnostic
from agentcfg.errors import AgentcfgError, InvalidSourcesError, UsageError
from agentcfg.files import create_file, replace_file
from agentcfg.model.catalog import LOCK_FILE
from agentcfg.model.lock import Lock, LockedTool, LockEntry
from agentcfg.source.builder import MAX_FILE_BYTES
from agentcfg.source.lock_file import lock_text, read_lock
from agentcfg.text import quote, suggest

Answer = LockEntry | tuple[Diagnostic, ...]
"""A service's tools, or why there are none."""
_Place = tuple[str, str]
"""What an entry is kept under: a service's id, and its settings or, if it has none, an environment."""


@dataclass(frozen=True)
class Question:
    """One server to ask, for all environments that give the service the same settings."""

    service: Service
    label: str
    """The service's id, with the environments if it differs between them."""
    through_gateway: bool

    @property
    def errors(self) -> tuple[Diagnostic, ...]:
        """Why it can't be asked."""
        return self.service.errors or (() if self.through_gateway else self.service.missing_secrets)


class Outcome(NamedTuple):
    """What was locked for a question, and what is now."""

    label: str
    before: LockEntry | None
    after: LockEntry


class Locking:
    """One run of `lock`. It reads every environment, so that it knows which entries are still in use."""

    def __init__(self, options: Options, names: Sequence[str], *, through_gateway: bool) -> None:
        self.project = project = load_project(options)
        if not project.file:
            hint = "run it in the project's folder, pass --project, or start one with `agentcfg init`"
            raise UsageError("a lock file needs a project file", hint=hint)
        environments = [project.chosen_environment()] if through_gateway else project.chosen_environments()
        locked, self._names = self._read(), names
        self._sources = sources = Sources(project)
        if sources.report.failed:  # a file that can't be read may define a service
            raise InvalidSourcesError("the sources have errors", diagnostics=sources.report.diagnostics())
        self._places: dict[_Place, list[Service]] = {}
        for environment in project.environment_names:
            for service in compile_services(sources, environment):
                self._places.setdefault(_place(service), []).append(service)
        for name in names:
            self._look_up(name, environments, through_gateway)
        self.questions: list[Question] = []
        self.skipped: list[str] = []
        for place, services in sorted(self._places.items()):
            chosen = [service for service in services if service.environment in environments]
            if chosen and (not names or place[0] in names):
                entry = locked.get(place) or self._outdated(locked, place[0])
                # A service is asked as it was the last time, unless it is named and can be asked directly.
                as_before = entry and entry.through_gateway and not (names and chosen[0].marked)
                self._add(chosen, through_gateway or bool(as_before))

    def _look_up(self, name: str, environments: list[str], through_gateway: bool) -> None:
        """Refuse a name that the sources do not know, unless a gateway may."""
        known = {service.id for service in self._services() if service.environment in environments}
        if name not in known and not through_gateway:
            hint = suggest(name, sorted(known), "check --env; for another project's, add --through-gateway")
            raise UsageError(f"the sources define no MCP service {quote(name)}", hint=hint)
        if name not in known:
            self._places[name, environments[0]] = [Service(name, environments[0])]

    def _add(self, alike: list[Service], through_gateway: bool) -> None:
        """Add a question for services with the same settings, or the reason why there is none."""
        service, label = alike[0], alike[0].id
        if sum(name == label for name, _ in self._places) > 1:
            label += f" ({', '.join(each.environment for each in alike)})"
        if not service.marked and not through_gateway:
            if self._names:
                message = f"the sources name the MCP service {quote(service.id)}, but do not define it"
                raise UsageError(message, hint="add --through-gateway")
            self.skipped.append(f"{label}: skipped, as the sources only name it; try --through-gateway")
        elif not self._names and all(each.marked and each.marked.disabled for each in alike):
            self.skipped.append(f"{label}: skipped, as it is disabled; name it to ask it all the same")
        else:
            self.questions.append(Question(service, label, through_gateway))

    def _services(self) -> Iterator[Service]:
        return (service for services in self._places.values() for service in services)

    def _read(self) -> dict[_Place, LockEntry]:
        lock = read_lock(self.project.tree, self.project.root)
        return {
            (name, place): entry.model_copy(update={"environments": entry.environments and [place]})
            for name, entries in (lock.services.items() if lock else ())
            for entry in entries
            for place in entry.environments or [canonical(entry.settings)]
        }

    def _outdated(self, locked: dict[_Place, LockEntry], name: str) -> LockEntry | None:
        """An entry for settings that the service no longer has."""
        places = (place for place in locked if place[0] == name and place not in self._places)
        return next(map(locked.get, places), None)

    def finish(self, answers: Sequence[Answer], *, write: bool) -> tuple[list[Outcome], list[str], bool]:
        """Merge in the answers. Returns the outcomes, the services dropped, and whether the file differs."""
        old = self._read()  # again, since another run may have written it meanwhile
        new, outcomes = dict(old), []
        for question, answer in zip(self.questions, answers, strict=True):
            if isinstance(answer, LockEntry):
                place = _place(question.service)
                before = old.get(place)
                new[place] = before if before and _confirms(answer, before) else answer
                earlier = before or self._outdated(old, place[0])
                outcomes.append(Outcome(question.label, earlier, new[place]))
        failed = {q.service.id for q, a in zip(self.questions, answers, strict=True) if isinstance(a, tuple)}
        unsure = failed | {s.id for s in self._services() if s.errors or (s.marked and _place(s) not in new)}
        for name, unused in old.keys() - self._places.keys():
            asked = not self._names or name in self._names
            if asked and name not in unsure and not self._sources.index.may_define(name):
                del new[name, unused]
        if write and new != old:
            self._write(new)
        return outcomes, sorted({name for name, _ in old} - {name for name, _ in new}), new != old

    def _write(self, entries: dict[_Place, LockEntry]) -> None:
        services: dict[str, list[LockEntry]] = {}
        for (name, _), entry in entries.items():
            services.setdefault(name, []).append(entry)
        text, path = lock_text(Lock(services=services)).encode(), self.project.root / LOCK_FILE
        if len(text) > MAX_FILE_BYTES:
            message = f"the lock file would be larger than {MAX_FILE_BYTES >> 20} MiB"
            raise AgentcfgError(message, rule="bad-lock")
        if not create_file(path, text):
            replace_file(path, text)


def _place(service: Service) -> _Place:
    return service.id, canonical(service.settings) if service.marked else service.environment


def _confirms(answer: LockEntry, before: LockEntry) -> bool:
    """Whether a gateway lists what the server itself did. That entry then stays, since it has the hints."""

    def seen(tools: list[LockedTool]) -> object:
        return [(tool.name, tool.description, tool.input_schema) for tool in tools if tool.first_page]

    return answer.through_gateway and not before.through_gateway and seen(answer.tools) == seen(before.tools)
