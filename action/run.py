"""The action's main step: runs one agentcfg command, and turns its exit code into a result."""

import os
import secrets
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from agentcfg.cli.output import Exit
from agentcfg.diagnostics import Diagnostic, Severity
from agentcfg.errors import UsageError
from agentcfg.interrupts import on_stop_signals
from agentcfg.render.github import diagnostics_github
from agentcfg.render.markdown import fence
from agentcfg.text import quote, suggest

# -I, because the working directory is the repository under review, and may hold an `agentcfg` folder.
AGENTCFG = (sys.executable, "-I", "-m", "agentcfg")
EXCERPT_BYTES = 15_000
"""Escapes and the fence can make it four times as long, and it must still fit a comment."""


class Outcome(NamedTuple):
    """How a command ended."""

    result: str
    code: int
    report: str
    passed: bool


def text_input(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def switch(name: str) -> bool:
    value = text_input(name).lower()
    if value not in ("true", "false"):
        raise UsageError(f"the input {name} is {quote(value)}", hint="use true or false")
    return value == "true"


def annotate(severity: Severity, message: str, hint: str | None = None) -> None:
    print(diagnostics_github([Diagnostic("agentcfg", severity, message, hint)]), end="", flush=True)


@contextmanager
def plain_log() -> Iterator[None]:
    """The runner obeys commands that it finds in the log, and a prompt may hold anything."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        print(f"\n::{token}::", flush=True)


@contextmanager
def running(arguments: Sequence[str], stderr: int) -> Iterator["subprocess.Popen[str]"]:
    """Start agentcfg. If the job is cancelled, tell it once, and go on reading while it undoes its work."""
    told = False

    def pass_on(number: int, frame: object) -> None:
        nonlocal told
        if not told:
            told = True
            process.terminate()

    command = [*AGENTCFG, *arguments]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, encoding="utf-8") as process,
        on_stop_signals(pass_on),
    ):
        yield process
        process.wait()


def stream(*arguments: str) -> tuple[int, str]:
    """Run agentcfg with its output in the log as it comes, since an apply may wait for a long time."""
    lines = []
    with plain_log(), running(arguments, subprocess.STDOUT) as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            lines.append(line)
    return process.returncode, "".join(lines)


def capture(*arguments: str) -> "subprocess.CompletedProcess[str]":
    with running(arguments, subprocess.PIPE) as process:
        output, errors = process.communicate()
    return subprocess.CompletedProcess(arguments, process.returncode, output, errors)


def excerpt(title: str, output: str) -> str:
    """The start says what was planned and the end what came of it, so the middle is what goes."""
    data, half = output.strip("\n").encode(), EXCERPT_BYTES // 2
    if len(data) > EXCERPT_BYTES:
        data = data[:half] + b"\n... the job's log has the rest ...\n" + data[-half:]
    block = fence("text", data.decode(errors="ignore").split("\n"))
    return f"### {title}\n\n{block}\n"


def validate(arguments: list[str]) -> Outcome:
    code, output = stream("validate", *arguments)
    print(capture("validate", "--format", "github", *arguments).stdout, end="", flush=True)
    if name := text_input("sarif-file"):
        path = Path(os.environ["GITHUB_WORKSPACE"], name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(capture("validate", "--format", "sarif", *arguments).stdout, encoding="utf-8")
    return Outcome("failed" if code else "valid", code, excerpt("agentcfg validate", output), not code)


def compare(command: str, arguments: list[str]) -> Outcome:
    done = capture(command, "--format", "markdown", "--detailed-exitcode", *arguments)
    with plain_log():
        print(done.stdout + done.stderr, end="", flush=True)
    results: dict[int, str] = {Exit.OK: "unchanged", Exit.CHANGES: "changes"}
    result = results.get(done.returncode, "failed")
    # With --fail-on-risk there is a plan although the command failed.
    report = done.stdout or excerpt(f"agentcfg {command} failed", done.stderr)
    return Outcome(result, done.returncode, report, result != "failed")


def diff(arguments: list[str]) -> Outcome:
    base = text_input("base") or os.environ["PULL_REQUEST_BASE"]
    if any(word.partition("=")[0] in ("--base", "--to-env") for word in arguments):
        return compare("diff", arguments)
    if not base:
        raise UsageError("outside a pull request, diff has no base", hint="set the input base")
    return compare("diff", [f"--base={base}", *arguments])


def test(arguments: list[str]) -> Outcome:
    code, output = stream("test", *arguments)
    return Outcome("failed" if code else "passed", code, excerpt("agentcfg test", output), not code)


def plan(arguments: list[str]) -> Outcome:
    return compare("plan", ["--no-secrets", *arguments] if switch("no-secrets") else arguments)


def drift(arguments: list[str]) -> Outcome:
    outcome = compare("plan", arguments)
    if outcome.result != "changes":
        return outcome
    annotate("error", "the store differs from the sources", "the job's summary shows how")
    return outcome._replace(result="drift", passed=False)


def lock(arguments: list[str]) -> Outcome:
    if os.environ.get("GITHUB_EVENT_NAME", "").startswith(("pull_request", "merge_group")):
        message = "lock would start the programs that a pull request names"
        raise UsageError(message, hint="run it on a schedule; diff shows a change of the lock file")
    code, output = stream("lock", "--check", "--yes", *arguments)
    return Outcome(
        "failed" if code else "unchanged", code, excerpt("agentcfg lock --check", output), not code
    )


def apply(arguments: list[str]) -> Outcome:
    must_finish = switch("fail-when-waiting")
    if switch("allow-older-commit"):
        arguments = ["--allow-older-commit", *arguments]
    code, output = stream("apply", "--yes", *arguments)
    if code == Exit.WAITING:
        hint = "someone else answers with `agentcfg approvals approve`; then run the newest commit's job"
        annotate(
            "error" if must_finish else "warning", "nothing is applied: the plan waits for approval", hint
        )
        return Outcome("waiting", code, excerpt("agentcfg apply waits for approval", output), not must_finish)
    title = "agentcfg apply failed" if code else "agentcfg apply"
    return Outcome("failed" if code else "applied", code, excerpt(title, output), not code)


COMMANDS: dict[str, Callable[[list[str]], Outcome]] = {
    "validate": validate,
    "diff": diff,
    "test": test,
    "plan": plan,
    "apply": apply,
    "drift": drift,
    "lock": lock,
}


def extra_arguments() -> list[str]:
    try:
        arguments = shlex.split(text_input("args"))
    except ValueError:
        raise UsageError("the input args ends inside quotes", hint="close them") from None
    environment = text_input("environment")
    return [f"--env={environment}", *arguments] if environment else arguments


def publish(outcome: Outcome, comment: bool) -> None:
    handle, report = tempfile.mkstemp(".md", "agentcfg-", os.environ["RUNNER_TEMP"])
    with os.fdopen(handle, "w", encoding="utf-8") as file:
        file.write(outcome.report)
    with Path(os.environ["GITHUB_STEP_SUMMARY"]).open("a", encoding="utf-8") as file:
        file.write(outcome.report)
    with Path(os.environ["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as file:
        file.write(f"result={outcome.result}\nexit-code={outcome.code}\nreport={report}\n")
        file.write(f"comment={str(comment).lower()}\n")


def main() -> int:
    name = text_input("command")
    try:
        if name not in COMMANDS:
            raise UsageError(f"the action has no command {quote(name)}", hint=suggest(name, COMMANDS))
        comment = switch("comment") and name in ("diff", "plan")
        outcome = COMMANDS[name](extra_arguments())
    except UsageError as error:
        annotate("error", str(error), error.hint)
        comment, outcome = False, Outcome("failed", Exit.USAGE.value, excerpt("agentcfg", str(error)), False)
    publish(outcome, comment)
    return 0 if outcome.passed else 1


if __name__ == "__main__":
    sys.exit(main())
