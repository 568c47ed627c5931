"""Run and session reports: errata-cli's format, with a version and the verdicts added."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

StopReason = Literal["complete", "timeout", "max_steps", "context_overflow", "cancelled", "error"]
CallOutcome = Literal["executed", "failed", "denied", "unavailable", "invalid", "unfinished"]
"""How a tool call ended. `failed` ran and reported an error; the next three never ran."""
Verdict = Literal["passed", "failed", "error", "skipped", "unchecked"]


class Subject(TypedDict):
    """A turn of a test, counted from 1, and where it is written."""

    id: str
    agent: str
    turn: int
    turn_count: int
    file: str | None
    line: int | None


class Constraints(TypedDict, total=False):
    """The limits of a run."""

    max_steps: int
    timeout: str


class Recipe(TypedDict):
    """The agent as it was tested. `definition` is its wire form, with sensitive values masked."""

    name: str
    models: NotRequired[list[str]]
    system_prompt: NotRequired[str]
    tools: NotRequired[list[str]]
    constraints: NotRequired[Constraints]
    model_params: NotRequired[dict[str, float]]
    definition: NotRequired[dict[str, Any]]


class ReportEvent(TypedDict):
    """A line of the transcript."""

    type: str
    data: str


class CheckResult(TypedDict):
    """One check, named by its key under `expect`."""

    check: str
    passed: bool
    expected: str
    actual: str


class ModelResult(TypedDict):
    """One model's answer to one prompt. `cost_usd` is an estimate, and null when it is unknown."""

    model_id: str
    text: str
    latency_ms: int
    input_tokens: int
    output_tokens: int
    reasoning_tokens: NotRequired[int]
    cost_usd: float | None
    error: NotRequired[str]
    stop_reason: NotRequired[StopReason]
    steps: NotRequired[int]
    tool_calls: NotRequired[dict[str, int]]
    events: list[ReportEvent]
    verdict: Verdict
    checks: list[CheckResult]
    notes: list[str]


class Totals(TypedDict):
    """Sums. The cost is null if any part of it is unknown."""

    total_cost_usd: float | None
    total_input_tokens: int
    total_output_tokens: int


class RunAggregate(Totals):
    """Over the models of one prompt. A success is a result without an error, whatever its verdict."""

    model_count: int
    success_count: int
    fastest_model: NotRequired[str]
    fastest_ms: NotRequired[int]


class Selection(TypedDict):
    """The model that a person chose."""

    selected_model: str
    rating: NotRequired[str]
    timestamp: str


class Run(TypedDict):
    """One prompt, on one model or several."""

    timestamp: str
    test: Subject
    recipe: Recipe
    prompt: str
    models: list[ModelResult]
    aggregate: RunAggregate
    selection: NotRequired[Selection]


class Header(TypedDict):
    """What every report begins with."""

    format_version: Literal[1]
    kind: Literal["AgentcfgReport"]
    id: str
    session_id: str
    environment: str
    engine: str


class RunReport(Header, Run):
    """The report on one prompt."""


class SessionTurn(Run):
    """A run within a session report."""

    turn_index: int


class SessionAggregate(Totals):
    """Over all prompts."""

    turn_count: int


class Summary(TypedDict):
    """A test counts once for each model. One that is not for this engine counts once, as skipped."""

    passed: int
    failed: int
    errors: int
    skipped: int


class SessionReport(Header):
    """The report on one `agentcfg test`."""

    timestamp: str
    turns: list[SessionTurn]
    aggregate: SessionAggregate
    summary: Summary
    skipped: list[Subject]


class TestOutput(SessionReport):
    """What `agentcfg test --format json` prints: the session report, and the files that were written."""

    session_report: str
    run_reports: list[str]


class CallOutput(TypedDict):
    """A tool call. `result` is what the tool answered, or why it did not run."""

    tool: str
    arguments: Any
    asked: bool
    outcome: CallOutcome
    result: str


class TurnOutput(TypedDict):
    """One message, and what came of it."""

    prompt: str
    text: str
    tool_calls: list[CallOutput]
    stop_reason: StopReason
    error: str | None


class RunOutput(TypedDict):
    """What `run` prints. Tokens and the estimated cost are null where they are unknown."""

    format_version: Literal[1]
    agent: str
    environment: str
    engine: str
    model: str
    turns: list[TurnOutput]
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    notes: list[str]
