"""Test results for people, and as JUnit XML with a suite for each agent."""

from collections import Counter
from collections.abc import Iterator, Sequence

from agentcfg.evals.reports.build import worst_verdicts
from agentcfg.outputs.reports import ModelResult, Run, Subject
from agentcfg.render.junit import Case, CaseOutcome, junit_xml
from agentcfg.render.lines import Line, Span, table
from agentcfg.text import plural

_COLOURS = {"passed": "green", "failed": "bold red", "error": "bold red", "skipped": "dim", "unchecked": ""}
_LONGEST_VALUE = 12
"""The most lines of one value that are shown."""
_OUTCOMES: dict[str, CaseOutcome] = {"failed": "failure", "error": "error", "skipped": "skipped"}


def _subject_name(test: Subject) -> str:
    """A test's name as `agent/id`, with the turn if the test has several."""
    name = f"{test['agent']}/{test['id']}" if test["agent"] else test["id"]
    return f"{name} (turn {test['turn']})" if test["turn_count"] > 1 else name


def runs_text(
    runs: Sequence[Run], skipped: Sequence[Subject] = (), *, verbose: bool = False
) -> Iterator[Line]:
    """Each failure, then a table of all results, the models compared, and a count."""
    results = [(run, result) for run in runs for result in run["models"]]
    for run, result in results:
        if verbose or result["verdict"] in ("failed", "error"):
            yield from _detail(run, result, verbose)
    rows = [
        [_subject_name(run["test"]), result["model_id"], _verdict(result["verdict"]), *_figures([result])]
        for run, result in results
    ]
    rows += [
        [_subject_name({**test, "turn_count": 1}), "", _verdict("skipped"), "", "", ""] for test in skipped
    ]
    yield from table(["TEST", "MODEL", "VERDICT", "LATENCY", "TOKENS", "EST. COST"], rows)
    if len(runs) > 1 and any(len(run["models"]) > 1 for run in runs):
        yield ""
        yield from _comparison(runs)
    yield ""
    notes = ((run["test"]["agent"], note) for run, result in results for note in result["notes"])
    for agent, note in dict.fromkeys(notes):
        yield [("note", "cyan"), f": {agent}: {note}"]
    choices = (
        (run["selection"]["selected_model"], run["selection"].get("rating"))
        for run in runs
        if "selection" in run
    )
    for model, rating in dict.fromkeys(choices):
        yield f"Selected: {model}" + (f", rated {rating}" if rating else "")
    yield _summary(runs, len(skipped))


def _problem_lines(result: ModelResult) -> Iterator[str]:
    """Why a result did not pass: expected beside actual."""
    if "error" in result:
        yield from _labelled("error: ", result["error"])
    for check in result["checks"]:
        if not check["passed"]:
            yield check["check"]
            yield from _labelled("  expected: ", check["expected"])
            yield from _labelled("  actual:   ", check["actual"])


def _transcript_lines(run: Run, result: ModelResult) -> Iterator[str]:
    """The lines of the prompt, and of each event and answer that followed it."""
    for kind, data in [("prompt", run["prompt"]), *((e["type"], e["data"]) for e in result["events"])]:
        yield from _labelled(f"{kind:<11} ", data)
    if result["text"] and not any(event["type"] == "text" for event in result["events"]):
        yield from _labelled(f"{'text':<11} ", result["text"])


def _labelled(label: str, text: str) -> Iterator[str]:
    lines = text.rstrip("\n").split("\n")
    if len(lines) > _LONGEST_VALUE:
        lines[_LONGEST_VALUE - 1 :] = [f"({plural(len(lines) - _LONGEST_VALUE + 1, 'more line')})"]
    for number, line in enumerate(lines):
        yield ((" " * len(label) if number else label) + line).rstrip()


def _detail(run: Run, result: ModelResult, verbose: bool) -> Iterator[Line]:
    test = run["test"]
    yield [_verdict(result["verdict"]), (f": {_subject_name(test)}", "bold"), f" on {result['model_id']}"]
    if test["file"]:
        yield [("  --> ", "blue"), test["file"] + (f":{test['line']}" if test["line"] else "")]
    yield from (f"  {line}" for line in _problem_lines(result))
    if verbose:
        for line in _transcript_lines(run, result):
            yield [("  | ", "blue"), line]
    yield ""


def _verdict(verdict: str) -> Span:
    return (verdict, _COLOURS[verdict])


def _figures(results: Sequence[ModelResult]) -> list[Span]:
    """The mean latency, and the tokens and cost in all."""
    ran = [result for result in results if result["verdict"] != "skipped"]
    if not ran:
        return ["", "", ""]
    latency = sum(result["latency_ms"] for result in ran) // len(ran)
    tokens = sum(result["input_tokens"] + result["output_tokens"] for result in ran)
    costs = [result["cost_usd"] for result in ran]
    cost = sum(part or 0 for part in costs)
    return [
        f"{latency}ms" if latency < 1000 else f"{latency / 1000:.1f}s",
        f"{tokens:,}" if tokens else "unknown",
        "unknown" if None in costs else "$0" if not cost else f"${cost:.4f}" if cost >= 1e-4 else "<$0.0001",
    ]


def _comparison(runs: Sequence[Run]) -> Iterator[Line]:
    verdicts, rows = worst_verdicts(runs), []
    for model in dict.fromkeys(model for _, model, _ in verdicts):
        own = [verdict for _, name, verdict in verdicts if name == model]
        results = [result for run in runs for result in run["models"] if result["model_id"] == model]
        rows.append([model, f"{own.count('passed')}/{len(own)}", *_figures(results)])
    yield from table(["MODEL", "PASSED", "MEAN LATENCY", "TOKENS", "EST. COST"], rows)


def _summary(runs: Sequence[Run], skipped: int) -> Line:
    counts = Counter[str](verdict for _, _, verdict in worst_verdicts(runs))
    counts["skipped"] += skipped
    parts = [
        plural(counts[verdict], "error") if verdict == "error" else f"{counts[verdict]:,} {verdict}"
        for verdict in _COLOURS
        if counts[verdict]
    ]
    style = "bold red" if counts["failed"] or counts["error"] else "bold green"
    return [(f"{', '.join(parts) or 'No results'}.", style)]


def runs_junit(runs: Sequence[Run], skipped: Sequence[Subject] = ()) -> str:
    """The XML document for these runs and skipped tests."""
    cases = [_case(run, result) for run in runs for result in run["models"]]
    cases += [Case(test["id"], test["agent"], "skipped", "not for this engine") for test in skipped]
    return junit_xml("agentcfg test", cases)


def _case(run: Run, result: ModelResult) -> Case:
    test = run["test"]
    name = _subject_name({**test, "agent": ""})
    failed = [check for check in result["checks"] if not check["passed"]]
    return Case(
        f"{name} [{result['model_id']}]" if len(run["models"]) > 1 else name,
        test["agent"] or run["recipe"]["name"],
        _OUTCOMES.get(result["verdict"], "passed"),
        message=result.get("error") or "; ".join(f"expected: {check['expected']}" for check in failed),
        detail="\n".join(_problem_lines(result)),
        type=failed[0]["check"] if failed else result.get("stop_reason", ""),
        output="\n".join([*_transcript_lines(run, result), *(f"note: {note}" for note in result["notes"])]),
        seconds=result["latency_ms"] / 1000,
        file=test["file"],
        line=test["line"],
    )
