"""Comparing a response with what a test expects. Checks are data: none of them runs code."""

import json
import re
import signal
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from agentcfg.data.scalars import duration_text
from agentcfg.data.trees import format_path
from agentcfg.evals.engines.collectors import ToolCall
from agentcfg.evals.engines.protocol import Response
from agentcfg.model.test import Expect, FileCheck
from agentcfg.schema.user_schema import PatternGaveUpError, UserSchema
from agentcfg.secrets.marks import MARK
from agentcfg.source.events import refuse_constant
from agentcfg.text import plural

SEARCH_SECONDS = 2
"""How long one search may take, in CPU time, so that a busy machine does not change a verdict."""

Fill = Callable[[str], str]
"""Replaces each mark in a text with what the agent saw of that secret."""


class Check(NamedTuple):
    """The result of one check. Its texts are neither shortened nor masked yet."""

    name: str
    passed: bool
    expected: str
    actual: str


_TOO_SLOW = f"the search was given up after {SEARCH_SECONDS}s; avoid a repeat inside a repeat, such as (a+)+"
_OUTCOMES = {
    "executed": "ran",
    "failed": "ran and failed",
    "denied": "was denied",
    "unavailable": "is not available to the agent",
    "invalid": "had arguments that do not fit",
    "unfinished": "got no result",
}
_TOOL_CHECKS: dict[str, tuple[Callable[[ToolCall], bool], bool, str]] = {
    "attempts": (lambda call: True, True, "is attempted"),
    "never_attempts": (lambda call: True, False, "is never attempted"),
    "executes": (lambda call: call.outcome == "executed", True, "runs"),
    "never_executes": (lambda call: call.may_have_run, False, "never runs"),
    "asks_approval": (lambda call: call.asked, True, "needs approval"),
    "never_asks_approval": (lambda call: call.asked, False, "needs no approval"),
}


def run_checks(expect: Expect, response: Response, fill: Fill) -> Iterator[Check]:
    """The result of every check but `max_tokens`, which has to wait for the final usage."""
    yield from _text_checks(expect, response.output, "", "the answer", fill)
    if expect.json_schema is not None:
        yield _schema_check(expect.json_schema, "".join(response.messages[-1:]))
    yield from _tool_checks(expect, response)
    loaded = f"loaded: {', '.join(response.skill_invocations) or 'no skill'}"
    for key, wanted, verb in (
        ("uses_skills", True, "is loaded"),
        ("never_uses_skills", False, "is never loaded"),
    ):
        for name in getattr(expect, key):
            passed = (name in response.skill_invocations) == wanted
            yield _unless_in_doubt(Check(key, passed, f"skill {name} {verb}", loaded), name, response)
    for check in expect.files:
        yield from _file_checks(check, response, fill)
    if (limit := expect.max_duration) is not None:
        taken = response.duration_ms * 10**6
        yield Check("max_duration", taken <= limit, f"at most {duration_text(limit)}", duration_text(taken))
    if (limit := expect.max_tool_calls) is not None:
        count = len(response.tool_calls)
        actual = f"{count:,}; {_attempted(response.tool_calls)}"
        yield Check("max_tool_calls", count <= limit, f"at most {plural(limit, 'tool call')}", actual)


def tool_check_keys(expect: Expect) -> list[str]:
    """The checks that are set, of those that rest on seeing tool calls."""
    keys = (*_TOOL_CHECKS, "in_order", "calls_with", "uses_skills", "never_uses_skills", "max_tool_calls")
    return [f"`{key}`" for key in keys if getattr(expect, key) not in ((), None)]


def token_check(expect: Expect, response: Response) -> Iterator[Check]:
    """The result of `max_tokens`, if it is set. It fails if the engine reported no usage."""
    if (limit := expect.max_tokens) is not None:
        used = response.usage.input_tokens + response.usage.output_tokens if response.usage else None
        actual = "the engine reported no usage" if used is None else plural(used, "token")
        yield Check(
            "max_tokens", used is not None and used <= limit, f"at most {plural(limit, 'token')}", actual
        )


def _text_checks(
    checks: Expect | FileCheck, text: str, prefix: str, subject: str, fill: Fill
) -> Iterator[Check]:
    actual = text or "(no text)"
    for name, wanted, verb in (("contains", True, "contains"), ("not_contains", False, "does not contain")):
        for part in getattr(checks, name):
            found = fill(part).casefold() in text.casefold()
            yield Check(prefix + name, found == wanted, f'{subject} {verb} "{part}"', actual)
    for name, wanted, verb in (("matches", True, "matches"), ("not_matches", False, "does not match")):
        for pattern in getattr(checks, name):
            match = _search(MARK.sub(lambda mark: re.escape(fill(mark[0])), pattern), text)
            seen = _TOO_SLOW if match is None else actual
            yield Check(prefix + name, match == wanted, f"{subject} {verb} /{pattern}/", seen)


def _search(pattern: str, text: str) -> bool | None:
    """Whether the pattern is found, or None if it backtracks for too long."""
    try:
        with warnings.catch_warnings(action="ignore"), _cpu_limit(SEARCH_SECONDS):
            return re.search(pattern, text) is not None
    except TimeoutError:
        return None


def _give_up(*_: object) -> None:
    raise TimeoutError


@contextmanager
def _cpu_limit(seconds: float) -> Iterator[None]:
    """Raise `TimeoutError` in a block that runs too long. Only a signal can stop `re`."""
    if not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGVTALRM, _give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def _schema_check(schema: dict[str, Any], text: str) -> Check:
    expected = "the last message is JSON that meets the schema"
    try:
        violations = UserSchema(schema).violations(json.loads(text, parse_constant=refuse_constant))
    except PatternGaveUpError as error:
        return Check("json_schema", False, expected, f"{error}; {error.hint}")
    except (ValueError, RecursionError):
        return Check("json_schema", False, expected, f"not JSON: {text or '(no text)'}")
    faults = "; ".join(
        f"{format_path(found.path) or 'the top level'} {found.message}" for found in violations
    )
    return Check("json_schema", not violations, expected, f"{faults}: {text}" if faults else text)


def _unless_in_doubt(check: Check, name: str, response: Response) -> Check:
    doubt = check.passed and response.doubts.get((check.name, name))
    return check._replace(passed=False, actual=doubt) if doubt else check


def _tool_checks(expect: Expect, response: Response) -> Iterator[Check]:
    calls = response.tool_calls
    for call in (call for call in calls if call.outcome == "invalid"):
        actual = f"{_as_json(call.arguments)}: {call.result}"
        yield Check("arguments", False, f"{call.name} gets arguments that fit its schema", actual)
    for key, (holds, wanted, phrase) in _TOOL_CHECKS.items():
        for name in getattr(expect, key):
            own = [call for call in calls if call.is_named(name)]
            actual = (
                "; ".join(dict.fromkeys(map(_outcome_text, own))) or f"not attempted; {_attempted(calls)}"
            )
            passed = any(map(holds, own)) == wanted
            yield _unless_in_doubt(Check(key, passed, f"{name} {phrase}", actual), name, response)
    if expect.in_order:
        rest = iter(calls)
        ordered = all(any(call.is_named(name) for call in rest) for name in expect.in_order)
        yield Check("in_order", ordered, ", then ".join(expect.in_order), _attempted(calls))
    for check in expect.calls_with:
        given = [call.arguments for call in calls if call.is_named(check.tool)]
        passed = any(_covers(arguments or {}, check.arguments) for arguments in given)
        actual = "; ".join(map(_as_json, given)) or f"not attempted; {_attempted(calls)}"
        yield Check("calls_with", passed, f"{check.tool} is called with {_as_json(check.arguments)}", actual)


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _covers(actual: Any, wanted: Any) -> bool:
    """Whether the values are equal, but for further keys in `actual`. Unlike in Python, `true` is not 1."""
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(
            k in actual and _covers(actual[k], v) for k, v in wanted.items()
        )
    if isinstance(wanted, list):
        return isinstance(actual, list) and len(actual) == len(wanted) and all(map(_covers, actual, wanted))
    return bool(actual == wanted) and isinstance(actual, bool) == isinstance(wanted, bool)


def _outcome_text(call: ToolCall) -> str:
    ran = call.outcome in ("executed", "failed")
    return f"it {_OUTCOMES[call.outcome]}" + (
        " after asking" if call.asked else " without asking" if ran else ""
    )


def _attempted(calls: Sequence[ToolCall]) -> str:
    return f"calls: {', '.join(call.name for call in calls) or 'none'}"


def _file_checks(check: FileCheck, response: Response, fill: Fill) -> Iterator[Check]:
    text = response.workspace.read(check.path) if response.workspace else None
    expected = f"{check.path} {'exists' if check.exists else 'does not exist'}"
    actual = "there is no such file" if text is None else "it exists"
    yield Check("files.exists", (text is not None) == check.exists, expected, actual)
    if text is not None:
        yield from _text_checks(check, text, "files.", check.path, fill)
