"""Running tests on an engine: the models of a test side by side, and its turns in one session for each."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

import anyio

from agentcfg.data.trees import map_text
from agentcfg.errors import AgentcfgError, UsageError
from agentcfg.evals.checks import Check, run_checks, token_check
from agentcfg.evals.engines.collectors import Usage
from agentcfg.evals.engines.protocol import Engine, Response, TurnRequest
from agentcfg.model.agent import Agent
from agentcfg.model.base import Frozen
from agentcfg.model.catalog import ToolCatalog
from agentcfg.model.desired import Desired, DesiredTest
from agentcfg.model.globs import fits_any
from agentcfg.model.kinds import Key
from agentcfg.model.test import EngineName, Test, Turn
from agentcfg.rules.tests import tool_mentions
from agentcfg.secrets.marks import MARK_START, spell
from agentcfg.servers.event_loop import run_until_stopped
from agentcfg.text import plural, quote, suggest

_Document = TypeVar("_Document", bound=Frozen)


@dataclass
class Trial:
    """One test on one model. It has a response for each turn that was run."""

    item: DesiredTest
    agent: Agent
    model: str
    catalog: ToolCatalog
    responses: list[Response] = field(default_factory=list)
    checks: list[list[Check]] = field(default_factory=list)

    def add(self, response: Response, checks: Sequence[Check] = ()) -> None:
        """Record the next turn."""
        self.responses.append(response)
        self.checks.append(list(checks))


def select_tests(desired: Desired, globs: Sequence[str], engine: EngineName) -> list[DesiredTest]:
    """The tests that PATHS and `--target` choose. Having none to run is a failure, never a pass."""
    tests = [item for item in desired.tests if item.selected]
    if not tests:
        place = "under these paths" if desired.tests else f"in environment {quote(desired.environment.name)}"
        hint = "add a `kind: Test` document to a folder that the project's `sources` lists"
        raise AgentcfgError(f"there are no tests {place}", hint=hint, rule="no-tests")
    for glob in globs:
        if not any(_matches(item.test, glob) for item in tests):
            hint = suggest(glob, [item.test.id for item in tests], "give a test's id, or AGENT/ID")
            raise AgentcfgError(f"no test matches {quote(glob)}", hint=hint, rule="no-tests")
    tests = [item for item in tests if not globs or any(_matches(item.test, glob) for glob in globs)]
    if not any(engine in item.test.engines for item in tests):
        message = f"of {plural(len(tests), 'test')}, none is for the {engine} engine"
        raise AgentcfgError(message, hint="see their `engines`, or choose another --engine", rule="no-tests")
    return sorted(tests, key=lambda item: item.test.agent)


def _matches(test: Test, glob: str) -> bool:
    return any(fits_any(name, [glob]) for name in (test.id, f"{test.agent}/{test.id}"))


def plan_trials(
    desired: Desired, tests: Sequence[DesiredTest], engine: EngineName, models: Sequence[str]
) -> list[list[Trial]]:
    """For each test that the engine runs, a trial for each model."""
    groups = []
    for item in (item for item in tests if engine in item.test.engines):
        agent = desired.objects[Key("agent", item.test.agent)].marked
        assert isinstance(agent, Agent)
        if models:
            check_model_choice(engine, agent)
        groups.append(
            [
                Trial(item, with_secret_names(agent), model, desired.catalog)
                for model in dict.fromkeys(models or [""])
            ]
        )
    return groups


def check_model_choice(engine: EngineName, agent: Agent) -> None:
    """Raise unless the engine can run the agent on another model. A gateway can only for an ACP agent."""
    if engine == "gateway" and not agent.runtime.acp:
        message = f"a gateway runs the {agent.runtime.type} agent {quote(agent.id)} only on its own model"
        other = ", or use `--engine local`" if agent.runtime.builtin else ""
        raise UsageError(message, hint=f"leave out --model{other}")


def with_secret_names(document: _Document) -> _Document:
    """A copy with `${NAME}` for each secret, so that no value of one is ever sent to a model."""
    if MARK_START not in document.model_dump_json():
        return document
    return type(document).model_validate(map_text(document.model_dump(mode="json"), spell))


def run_trials(engine: Engine, groups: list[list[Trial]], jobs: int, advance: Callable[[], None]) -> None:
    """Fill in the trials. After Ctrl-C or another signal to stop, those that were cut short say so."""
    with suppress(KeyboardInterrupt):
        run_until_stopped(lambda: _run_all(engine, groups, jobs, advance))
    for trial in (trial for group in groups for trial in group):
        turns = trial.item.test.conversation
        if len(trial.responses) < len(turns) and not any(response.error for response in trial.responses):
            trial.add(Response(error="the run was interrupted", stop_reason="cancelled"))
        _add_late_usage(trial, engine)
        for turn, response, checks in zip(turns, trial.responses, trial.checks, strict=False):
            checks += () if response.error else token_check(turn.expect, response)


async def _run_all(engine: Engine, groups: list[list[Trial]], jobs: int, advance: Callable[[], None]) -> None:
    slots = anyio.Semaphore(jobs)
    # A gateway refuses turns beyond an agent's limit, so there an agent takes one test at a time.
    per_agent = 1 if engine.name == "gateway" else jobs
    agents: dict[str, anyio.Semaphore] = defaultdict(lambda: anyio.Semaphore(per_agent))

    async def run_one(trial: Trial) -> None:
        await _run_trial(engine, trial)
        advance()

    async def run_group(group: list[Trial]) -> None:
        async with agents[group[0].agent.id], slots, anyio.create_task_group() as trials:
            for trial in group:
                trials.start_soon(run_one, trial)

    await engine.initialize()
    try:
        async with anyio.create_task_group() as tests:
            for group in groups:
                tests.start_soon(run_group, group)
    finally:
        await engine.shutdown()


async def _run_trial(engine: Engine, trial: Trial) -> None:
    test, session_id = with_secret_names(trial.item.test), ""
    for turn, marked in zip(test.conversation, trial.item.test.conversation, strict=True):
        try:
            engine.refuse_checks(trial.agent, marked.expect)
            response = await engine.execute(_request(trial, test, turn, session_id))
        except AgentcfgError as error:
            response = Response(
                error=f"{error}: {error.hint}" if error.hint else str(error), stop_reason="error"
            )
        checks = [] if response.error else list(run_checks(marked.expect, response, engine.fill))
        if engine.name != "mock" and all(check.passed for check in checks):  # a script may end on a call
            response = response.failed_if_empty()
        if response.error:
            trial.add(response)
            return
        trial.add(response, checks)
        session_id = response.session_id


def _request(trial: Trial, test: Test, turn: Turn, session_id: str) -> TurnRequest:
    approved = test.approve if turn.approve is None else turn.approve
    return TurnRequest(
        trial.agent,
        turn.prompt,
        trial.model,
        session_id,
        resources=() if session_id else test.resources,
        timeout=test.timeout / 1e9,
        permission_handler=lambda call: call.name in approved,
        tool_results=test.tool_results | turn.tool_results,
        named_tools=tuple(mention.name for mention in tool_mentions(test)),
        script=turn.script,
        catalog=trial.catalog,
    )


def _add_late_usage(trial: Trial, engine: Engine) -> None:
    """Add to the last turn the usage that became known only at shutdown, so that it is counted once."""
    total = engine.session_usage(trial.responses[0].session_id)
    counted = sum((response.usage or Usage() for response in trial.responses), Usage())
    if total and (late := total.beyond(counted)) != Usage():
        last = trial.responses[-1]
        trial.responses[-1] = replace(last, usage=(last.usage or Usage()) + late)
