"""Compiling one environment's Test documents."""

from functools import partial

from agentcfg.compiler.build import Build
from agentcfg.compose.entries import Entry, duplicate_id
from agentcfg.model.agent import Agent
from agentcfg.model.desired import DesiredTest
from agentcfg.model.documents import DOCUMENTS
from agentcfg.model.globs import fits_any, has_wildcard
from agentcfg.model.kinds import Key
from agentcfg.model.test import Test
from agentcfg.rules.tests import check_test
from agentcfg.schema.check import decode
from agentcfg.text import quote


def compile_tests(build: Build) -> list[DesiredTest]:
    """The environment's tests. A test is left out if its agent exists only in other environments."""
    index, project = build.sources.index, build.sources.project
    agent_ids = {key.id for key in build.objects if key.kind == "agent"}
    elsewhere = {entry.id for entry in index.entries if entry.kind == "Agent" and entry.id} - agent_ids
    tests = []
    seen: dict[tuple[str, str], Entry] = {}
    for entry in build.units.entries("Test"):
        name = entry.body.get("agent")
        if (
            not entry.only_in
            and isinstance(name, str)
            and _named(name, elsewhere)
            and not _named(name, agent_ids)
        ):
            continue
        unit = build.units.compose(entry)
        decoded = decode(DOCUMENTS["Test"].schema, Test, unit.expanded.data, unit.expanded.unknown)
        for test in _for_each_agent(decoded.value, agent_ids) if decoded.value else ():
            built = build.objects.get(Key("agent", test.agent))
            agent = built.marked if built and built.sound and isinstance(built.marked, Agent) else None
            known = {test.agent} if not built and index.may_define(test.agent) else agent_ids
            if not decoded.unknown or decoded.renamed:
                decoded.add(check_test(test, agent, known, agent_ids), [*unit.expanded.secrets])
            if (first := seen.setdefault((test.agent, test.id), entry)) is not entry:
                build.report.add([duplicate_id(f"test {quote(test.id)}", entry, first)])
            selected = any(map(project.covers, unit.files() | (built.unit.files() if built else set())))
            tests.append(DesiredTest(test, selected, partial(build.report.diagnose, unit)))
        for finding in decoded.findings:
            build.report.in_unit(unit, finding)
    return tests


def _named(glob: str, ids: set[str]) -> list[str]:
    if glob in ids or not has_wildcard(glob):
        return [glob] if glob in ids else []
    return sorted(name for name in ids if fits_any(name, [glob]))


def _for_each_agent(test: Test, ids: set[str]) -> list[Test]:
    """A copy for each agent that the test names, or else the test itself."""
    return [test.model_copy(update={"agent": name}) for name in _named(test.agent, ids)] or [test]
