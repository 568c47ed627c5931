"""`agentcfg run`: talking to an agent."""

import io
import shlex
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

import anyio
import click

from agentcfg.cli.lock_command import confirm_programs
from agentcfg.cli.options import PATH, format_option, project_options
from agentcfg.cli.output import Exit, ask, on_a_terminal, print_diagnostics, print_lines, print_result
from agentcfg.cli.test_commands import engine_settings, model_url_option, turns_url_option
from agentcfg.compiler import compile_sources
from agentcfg.compose.project import Options
from agentcfg.data.scalars import well_formed
from agentcfg.diagnostics import Diagnostic
from agentcfg.errors import UsageError
from agentcfg.evals.conversation import Conversation
from agentcfg.evals.engines.collectors import Event, ToolCall
from agentcfg.evals.saving import new_test_id, save_test
from agentcfg.model.test import ENGINES, EngineName
from agentcfg.render.conversation import AnswerStream, closing_lines, event_lines, question_text
from agentcfg.rewrite.formatter import reformat
from agentcfg.yamledit.text_file import TextFile


@click.command("run")
@click.argument("agent")
@click.argument("message", required=False)
@project_options(paths=False)
@click.option(
    "--engine", type=click.Choice(ENGINES[1:]), default="local", help="What runs it. Default: local."
)
@click.option("--node", metavar="NAME", default="", help="Run this sub-agent alone.")
@click.option("--model", metavar="NAME", default="", help="The model, in place of the agent's.")
@model_url_option
@turns_url_option
@click.option(
    "--approve", metavar="GLOB", multiple=True, help="Allow calls of each SERVICE/TOOL that matches."
)
@click.option("--yes", "-y", is_flag=True, help="Start the services' programs without asking.")
@click.option(
    "--save-test", "test_file", metavar="FILE", type=PATH, help="Save the conversation as a new Test."
)
@format_option("text", "json")
def run(
    options: Options,
    agent: str,
    message: str | None,
    engine: EngineName,
    node: str,
    model: str,
    approve: tuple[str, ...],
    yes: bool,
    test_file: Path | None,
    output_format: str,
    **addresses: str | None,
) -> Exit:
    """Talk to an agent, with its real model and tools.

    With MESSAGE it takes one turn. Without, each line that you type is a turn, until Ctrl-D.

    \b
    Examples:
      agentcfg run assistant "What is ticket 7 about?"
      agentcfg run assistant --model-url http://localhost:8000/v1 --model qwen3
      agentcfg run assistant "Close ticket 7." --approve 'tickets/*' --save-test agents/closing.test.yaml
      agentcfg run assistant Hello --env staging --engine gateway
    """
    desired = compile_sources(options, read_secrets=False, warnings_per_rule=0)
    conversation = Conversation(
        desired, agent, node, engine, model.strip(), engine_settings(engine, addresses, options.host)
    )
    if test_file:
        new_test_id(conversation, test_file)
    given = _given_messages(message)
    confirm_programs([(service.id, service.marked) for service in conversation.services], yes)
    terminal = _Terminal(conversation, shows=output_format == "text")
    conversation.hold(terminal.messages(given), approve, terminal.allows, terminal.show)
    terminal.show(Event("text", ""))
    if test_file:
        conversation.notes.append(_save(conversation, test_file, options))
    output = conversation.output()
    failed = next((turn for turn in output["turns"] if turn["error"]), None)
    if output_format == "json":
        print_result(output)
    else:
        print_lines(closing_lines(output), err=True)
        if failed:
            rule = "interrupted" if failed["error"] == "interrupted" else "engine-failure"
            print_diagnostics([Diagnostic(rule, "error", failed["error"] or "")])
    return Exit.FAILED if failed else Exit.OK


def _given_messages(message: str | None) -> list[str]:
    """MESSAGE, or else the lines of a pipe. None are given if a person is to type them."""
    if isinstance(sys.stdin, io.TextIOWrapper) and message is None:
        sys.stdin.reconfigure(errors="replace")
    if message is None and on_a_terminal():
        return []
    lines = [message] if message is not None else sys.stdin or ()
    if not (messages := [well_formed(line.rstrip("\r\n")) for line in lines if line.strip()]):
        raise UsageError("there is no message for the agent", hint="give MESSAGE, or run this in a terminal")
    return messages


def _save(conversation: Conversation, path: Path, options: Options) -> str:
    """Save the test, and say whether the project now has it."""
    if not save_test(conversation, path):
        return "no turn ended well, so no test was saved"
    if tidy := reformat(TextFile.read(path, str(path))):
        tidy.file.rewrite(tidy.text).write()
    before = len(conversation.desired.tests)
    if len(compile_sources(options, read_secrets=False, warnings_per_rule=0).tests) == before:
        return f"saved {path}; move it into the project's `sources`, or `agentcfg test` will not find it"
    return f"saved {path}, which `agentcfg test` runs"


class _Terminal:
    """The person's side of a conversation. Answers go to stdout, and all else to stderr."""

    def __init__(self, conversation: Conversation, *, shows: bool) -> None:
        self._conversation, self._shows = conversation, shows
        self._answer = AnswerStream(conversation.hide)

    async def messages(self, given: list[str]) -> AsyncIterator[str]:
        for message in given:
            yield message
        if not given:
            print_lines(
                [f"Talking to {self._conversation.agent.id}. Ctrl-D ends the conversation."], err=True
            )
        while not given and (line := await _read_line("\n> ")):
            if line.strip():
                yield well_formed(line.strip())

    async def allows(self, call: ToolCall) -> bool:
        hide = self._conversation.hide
        if not on_a_terminal():
            note = f"with no terminal to ask on, {call.name} needs --approve {shlex.quote(call.name)}"
            self._conversation.notes.append(note)
            return False
        ask(question_text(call, hide))
        return (await _read_line()).strip().lower() in ("y", "yes")

    def show(self, event: Event) -> None:
        if self._shows and event.type in ("fragment", "text"):
            sys.stdout.write((self._answer.end if event.type == "text" else self._answer.add)(event.data))
            sys.stdout.flush()
        elif self._shows:
            print_lines(event_lines(event, self._conversation.hide), err=True)


async def _read_line(prompt: str = "") -> str:
    """A line from the terminal. The event loop goes on meanwhile, so that it sees Ctrl-C."""
    sys.stderr.write(prompt)
    sys.stderr.flush()
    with suppress(OSError):
        await anyio.wait_readable(sys.stdin.fileno())
    return sys.stdin.readline()
