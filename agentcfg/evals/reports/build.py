"""Building reports from trials. Every text from a test, a model or a server is masked here, by value."""

import secrets
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from uuid import UUID

from agentcfg.data.scalars import duration_text
from agentcfg.diagnostics import Finding
from agentcfg.evals.checks import Check
from agentcfg.evals.engines.collectors import Usage
from agentcfg.evals.engines.protocol import Engine, Response
from agentcfg.evals.masking import Masks
from agentcfg.evals.reports.files import report_time
from agentcfg.evals.runner import Trial
from agentcfg.model.abilities import Abilities
from agentcfg.model.desired import Desired, DesiredTest
from agentcfg.model.kinds import Key
from agentcfg.outputs import reports as shapes
from agentcfg.secrets.marks import spell
from agentcfg.secrets.redaction import Redactor
from agentcfg.text import shortened

_ACTUAL_LIMIT = 1000
_NOT_RUN = Response(error="not run, because an earlier turn did not end", stop_reason="cancelled")


def build_reports(
    desired: Desired,
    engine: Engine,
    tests: Sequence[DesiredTest],
    groups: Sequence[Sequence[Trial]],
) -> tuple[shapes.SessionReport, list[shapes.RunReport]]:
    """The session report, and a run report for each prompt."""
    session_id, turns = _new_id("ses"), list[shapes.Run]()
    agents = {agent.id: agent for agent in desired.agents}
    masks = Masks(desired, engine.credentials)
    for group in groups:
        hide = masks.of(agents[group[0].item.test.agent])
        for index in range(len(group[0].item.test.conversation)):
            turns.append(_run(desired, engine, group, index, hide))
    skipped = [_subject(item, 0) for item in tests if engine.name not in item.test.engines]
    verdicts = Counter(verdict for _, _, verdict in worst_verdicts(turns))
    totals = [turn["aggregate"] for turn in turns]

    def header(prefix: str) -> shapes.Header:
        return {
            "format_version": 1,
            "kind": "AgentcfgReport",
            "id": _new_id(prefix),
            "session_id": session_id,
            "environment": desired.environment.name,
            "engine": engine.name,
        }

    session: shapes.SessionReport = {
        **header("srpt"),
        "timestamp": report_time(),
        "turns": [{"turn_index": index, **turn} for index, turn in enumerate(turns)],
        "aggregate": {
            "turn_count": len(turns),
            "total_cost_usd": _total(total["total_cost_usd"] for total in totals),
            "total_input_tokens": sum(total["total_input_tokens"] for total in totals),
            "total_output_tokens": sum(total["total_output_tokens"] for total in totals),
        },
        "summary": {
            "passed": verdicts["passed"],
            "failed": verdicts["failed"],
            "errors": verdicts["error"],
            "skipped": len(skipped),
        },
        "skipped": skipped,
    }
    return session, [{**header("rpt"), **turn} for turn in turns]


def worst_verdicts(turns: Iterable[shapes.Run]) -> list[tuple[shapes.Subject, str, shapes.Verdict]]:
    """For each test and model, the worst verdict of its turns."""
    order: list[shapes.Verdict] = ["error", "failed", "passed", "unchecked", "skipped"]
    worst: dict[tuple[str, str, str], tuple[shapes.Subject, str, shapes.Verdict]] = {}
    for turn in turns:
        for result in turn["models"]:
            key = (turn["test"]["agent"], turn["test"]["id"], result["model_id"])
            if key not in worst or order.index(result["verdict"]) < order.index(worst[key][2]):
                worst[key] = (turn["test"], result["model_id"], result["verdict"])
    return list(worst.values())


def _subject(item: DesiredTest, index: int) -> shapes.Subject:
    test = item.test
    where = item.diagnose(
        Finding("test-invalid", ("turns", index) if test.turns else ("id",), "", ""), "error"
    )
    return {
        "id": spell(test.id),
        "agent": spell(test.agent),
        "turn": index + 1,
        "turn_count": len(test.conversation),
        "file": where.location.file if where.location else None,
        "line": where.location.line if where.location else None,
    }


def _run(desired: Desired, engine: Engine, group: Sequence[Trial], index: int, hide: Redactor) -> shapes.Run:
    item = group[0].item
    results = [_result(trial, index, trial.model or engine.model_label(trial.agent), hide) for trial in group]
    return {
        "timestamp": report_time(),
        "test": _subject(item, index),
        "recipe": _recipe(desired, group[0], [result["model_id"] for result in results]),
        "prompt": hide.text(item.test.conversation[index].prompt),
        "models": results,
        "aggregate": _aggregate(results),
    }


def _recipe(desired: Desired, trial: Trial, models: list[str]) -> shapes.Recipe:
    definition = desired.objects[Key("agent", trial.item.test.agent)].masked()
    builtin, abilities = definition["runtime"].get("builtin", {}), Abilities(trial.agent)
    recipe: shapes.Recipe = {"name": definition["name"] or "default", "models": models}
    if builtin.get("system_prompt"):
        recipe["system_prompt"] = builtin["system_prompt"]
    if builtin and (tools := [*abilities.tool_names, *(f"{name}/*" for name in abilities.whole_services)]):
        recipe["tools"] = tools
    recipe["constraints"] = {"timeout": duration_text(trial.item.test.timeout)}
    if steps := builtin and abilities.nodes[0].max_iterations:
        recipe["constraints"]["max_steps"] = steps
    generation = builtin.get("generation", {})
    if params := {key: generation[key] for key in ("temperature", "max_tokens") if key in generation}:
        recipe["model_params"] = params
    recipe["definition"] = definition
    return recipe


def _result(trial: Trial, index: int, model: str, hide: Redactor) -> shapes.ModelResult:
    ran = index < len(trial.responses)
    response, checks = (trial.responses[index], trial.checks[index]) if ran else (_NOT_RUN, [])
    usage, said = response.usage or Usage(), hide.cut_text if response.error else hide.text
    verdict: shapes.Verdict = "passed" if all(check.passed for check in checks) else "failed"
    result: shapes.ModelResult = {
        "model_id": model,
        "text": said(response.output),
        "latency_ms": response.duration_ms,
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cost_usd": 0
        if model == "mock" or not ran
        else estimate_cost(model, response.usage, response.requests),
        "stop_reason": response.stop_reason,
        "events": [{"type": event.type, "data": said(event.data)} for event in response.events],
        "verdict": "skipped" if not ran else "error" if response.error else verdict,
        "checks": [_check(check, hide) for check in checks],
        "notes": [hide.text(note) for note in response.notes],
    }
    if usage.reasoning_tokens:
        result["reasoning_tokens"] = usage.reasoning_tokens
    if response.error:
        result["error"] = hide.text(response.error)
    if usage.steps:
        result["steps"] = usage.steps
    if response.tool_calls:
        result["tool_calls"] = dict(
            sorted(Counter(hide.text(call.name) for call in response.tool_calls).items())
        )
    return result


def _check(check: Check, hide: Redactor) -> shapes.CheckResult:
    return {
        "check": check.name,
        "passed": check.passed,
        "expected": hide.text(check.expected),
        "actual": shortened(hide.text(check.actual), _ACTUAL_LIMIT),
    }


def _aggregate(results: Sequence[shapes.ModelResult]) -> shapes.RunAggregate:
    """Totals over all models. Success means only that the engine did not fail."""
    successes = [result for result in results if not result.get("error")]
    totals: shapes.RunAggregate = {
        "total_cost_usd": _total(result["cost_usd"] for result in results),
        "total_input_tokens": sum(result["input_tokens"] for result in results),
        "total_output_tokens": sum(result["output_tokens"] for result in results),
        "model_count": len(results),
        "success_count": len(successes),
    }
    if successes:
        fastest = min(successes, key=lambda result: result["latency_ms"])
        totals["fastest_model"] = fastest["model_id"]
        if fastest["latency_ms"]:
            totals["fastest_ms"] = fastest["latency_ms"]
    return totals


def _total(costs: Iterable[float | None]) -> float | None:
    """The sum, or None if any cost is unknown, since a partial sum would read as the whole."""
    parts = list(costs)
    return None if None in parts else sum(part or 0 for part in parts)


def _new_id(prefix: str) -> str:
    """The prefix and a UUID of version 7, which sorts by time. The standard library has it from 3.14."""
    high = (time.time_ns() // 10**6) << 16 | 7 << 12 | secrets.randbits(12)
    return f"{prefix}_{UUID(int=high << 64 | 2 << 62 | secrets.randbits(62))}"


def prices_installed() -> bool:
    """Whether the extra `cost` is there."""
    return find_spec("genai_prices") is not None


def estimate_cost(model: str, usage: Usage | None, requests: Sequence[Usage]) -> float | None:
    """The cost in US dollars, or None where the price or the usage is unknown.

    The size of a request decides its tier, so each is priced alone. What they leave of `usage` is one more.
    """
    if usage is None or model in ("mock", "default") or not prices_installed():
        return None
    try:
        return sum(
            _price(model, part)
            for part in (*requests, usage.beyond(sum(requests, Usage())))
            if part != Usage()
        )
    except (LookupError, ValueError):
        return None


def _price(model: str, usage: Usage) -> float:
    import genai_prices

    cached = min(usage.cache_read_tokens, usage.input_tokens)
    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=cached,
        cache_write_tokens=min(usage.cache_write_tokens, usage.input_tokens - cached),
    )
    provider, _, name = model.rpartition("/")
    return float(genai_prices.calc_price(tokens, name, provider_id=provider or None).total_price)
