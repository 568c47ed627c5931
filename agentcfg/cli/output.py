"""Printing: results to stdout, everything else to stderr."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from enum import IntEnum
from typing import TextIO

from agentcfg.diagnostics import Diagnostic
from agentcfg.errors import RefusedError
from agentcfg.render.diagnostics import diagnostics_json, diagnostics_text
from agentcfg.render.lines import Line, paint
from agentcfg.rules.catalog import RULES
from agentcfg.text import plural

WARNINGS_SHOWN = 5
Rendered = str | Mapping[str, object] | Iterable[Line]


class Exit(IntEnum):
    """The exit codes. A command that returns none exits with `OK`."""

    OK = 0
    FAILED = 1
    CHANGES = 2
    WAITING = 3
    USAGE = 64


def wants_colour(stream: TextIO) -> bool:
    """Whether to use colour: on a terminal, unless `NO_COLOR` or `FORCE_COLOR` says otherwise."""
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (stream.isatty() and os.environ.get("TERM") != "dumb")


def print_lines(lines: Iterable[Line], *, err: bool = False) -> None:
    """Print text for people. Control characters in it are shown as escapes."""
    stream = sys.stderr if err else sys.stdout
    colour = wants_colour(stream)
    stream.write("".join(paint(line, colour) + "\n" for line in lines))
    stream.flush()


def print_result(result: Rendered) -> None:
    """Print what a renderer returns: a finished and escaped document, a JSON object, or lines for people."""
    if isinstance(result, Mapping):
        result = json.dumps(result, indent=2)  # it is ASCII, so no locale or terminal can misread it
    if isinstance(result, str):
        sys.stdout.write(result if result.endswith("\n") or not result else result + "\n")
        sys.stdout.flush()
    else:
        print_lines(result)


def print_diagnostics(found: Sequence[Diagnostic], output_format: str = "text", *, err: bool = True) -> None:
    """Print findings in one of `validate`'s formats. Only text goes to stderr, and only with `err`."""
    if output_format == "json":
        print_result(diagnostics_json(found))
    elif output_format == "sarif":
        from agentcfg.render.sarif import diagnostics_sarif

        print_result(diagnostics_sarif(found))
    elif output_format == "github":
        from agentcfg.render.github import diagnostics_github

        print_result(diagnostics_github(found))
    elif output_format == "junit":
        from agentcfg.render.junit import diagnostics_junit

        print_result(diagnostics_junit(found))
    else:
        print_lines(diagnostics_text(found), err=err)


def print_warnings(warnings: Sequence[Diagnostic], more: int = 0) -> None:
    """Print a few of a command's warnings, so that they can't bury its result. `more` were only counted."""
    if not warnings:
        return
    ranked = sorted(warnings, key=lambda warning: warning.rule in RULES)  # `validate` can't show the others
    count = max(WARNINGS_SHOWN, sum(warning.rule not in RULES for warning in warnings))
    print_diagnostics(ranked[:count])
    print_lines([""], err=True)
    if total := more + len(ranked[count:]):
        rest = f"{'up to ' if more else ''}{plural(total, 'more warning')}"
        print_lines([f"... and {rest}; `agentcfg validate --all` shows them.", ""], err=True)


def on_a_terminal() -> bool:
    """Whether a person can be asked."""
    return sys.stdin is not None and sys.stdin.isatty()


def ask(question: str) -> None:
    """Print a question. What was typed before it is discarded, so that it approves nothing unseen."""
    with suppress(ImportError):  # Windows has no termios
        import termios

        with suppress(OSError, termios.error):  # there is no terminal, or it has hung up
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
    sys.stderr.write(question)
    sys.stderr.flush()


def confirm(question: str, hint: str) -> None:
    """Ask, and raise unless the answer is yes. The hint says how to do without a terminal."""
    if not on_a_terminal():
        message = "there is no terminal on which to ask, so nothing was changed"
        raise RefusedError(message, hint=hint, rule="not-confirmed")
    ask(f"\n{question} [y/N] ")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise RefusedError("the answer was not yes, so nothing was changed", rule="not-confirmed")


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    """A progress bar on stderr, if that is a terminal. Yields the function that advances it by one."""
    if not total or not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda: bar.advance(task)
