"""The entry point: finds a command, runs it, and turns any failure into output and an exit code."""

import gc
import io
import os
import signal
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from itertools import pairwise
from typing import NoReturn

import click

from agentcfg.cli.output import Exit, print_diagnostics, print_warnings
from agentcfg.data.system_text import from_system
from agentcfg.diagnostics import Diagnostic
from agentcfg.errors import AgentcfgError, UsageError, as_failure, system_failure
from agentcfg.interrupts import on_stop_signals
from agentcfg.text import quote, suggest
from agentcfg.version import __version__

_GROUPS = {
    "Write sources": ("init", "import", "lock", "validate", "fmt", "rename", "migrate", "lsp"),
    "Review a change": ("diff", "run", "test", "report"),
    "Deploy": ("plan", "apply", "approvals", "sync"),
    "Handle an incident": ("disable", "enable", "rollback", "rotate"),
    "Inspect": ("status", "get", "history", "access", "tools", "graph", "compile"),
    "Look up": ("explain", "schema"),
}
COMMANDS = tuple(name for names in _GROUPS.values() for name in names)
_SHARED_MODULES = {
    "new_project_commands": ("init", "import"),
    "test_commands": ("test", "report"),
    "incident_commands": ("disable", "enable", "rollback", "rotate"),
    "inspect_commands": ("get", "history", "access", "tools"),
    "compile_commands": ("compile", "graph"),
    "reference_commands": ("explain", "schema"),
}
"""Any other command has the module `<name>_command` to itself."""

# Made beforehand, since there is no room for it until the failed work has been let go.
_OUT_OF_MEMORY = AgentcfgError("out of memory", hint="give the process more memory", rule="system-error")


def _load(name: str) -> click.Command:
    home = next((module for module, names in _SHARED_MODULES.items() if name in names), f"{name}_command")
    members = vars(import_module(f"agentcfg.cli.{home}")).values()
    return next(each for each in members if isinstance(each, click.Command) and each.name == name)


def _repeated_options(command: click.Command, words: list[str]) -> Iterator[Diagnostic]:
    """A warning for each option that takes one value and is given several. The values may be secret."""
    context = click.Context(command, resilient_parsing=True, **cli.context_settings)
    _, rest, given = command.make_parser(context).parse_args(list(words))
    for option, count in Counter(given).items():
        if count > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            message = f"{max(option.opts, key=len)} is given {count} times, and only the last counts"
            yield Diagnostic("repeated-option", "warning", message, "it takes one value: give it once")
    if isinstance(command, click.Group) and rest and (inner := command.get_command(context, rest[0])):
        yield from _repeated_options(inner, rest[1:])


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing or cmd_name.startswith("-"):
                return None
            hint = suggest(cmd_name, COMMANDS, "`agentcfg --help` lists the commands")
            raise UsageError(f"there is no command {quote(cmd_name)}", hint=hint)
        return _load(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, names in _GROUPS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(width), _load(name).get_short_help_str(limit=200)) for name in names]
                )

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            print_warnings(list(_repeated_options(command, rest)))
        return name, command, rest


@click.group("agentcfg", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="agentcfg %(version)s")
def cli() -> None:
    """Validate, plan and apply AI agent definitions kept as YAML in git.

    \b
    Examples:
      agentcfg init
      agentcfg validate
      agentcfg plan --env dev
      agentcfg apply --env dev
    """


def main(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit code. A command's own return value is its code."""
    try:
        return int(cli.main(list(arguments), "agentcfg", standalone_mode=False) or Exit.OK)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return Exit.USAGE
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "agentcfg"
        hint = f"see `{command} --help`"
        if isinstance(error, click.NoSuchOption) and error.ctx and isinstance(error.ctx.command, click.Group):
            hint = f"write the command first, and then its options; `{command} --help` lists the commands"
        failure: AgentcfgError = UsageError(error.format_message(), hint=hint)
    except AgentcfgError as error:
        failure = error
    except (click.Abort, KeyboardInterrupt):
        failure = AgentcfgError("interrupted", rule="interrupted")
    except MemoryError:
        failure = _OUT_OF_MEMORY
    except OSError as error:
        failure = system_failure(error)
    print_diagnostics(failure.diagnostics, _requested_format(arguments))
    return Exit.USAGE if isinstance(failure, UsageError) else Exit.FAILED


def _requested_format(arguments: Sequence[str]) -> str:
    """The value of `--format`, read from the raw words: a failure may come before click has parsed them."""
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
    return dict(pairwise(words)).get("--format", "text")


def run() -> NoReturn:
    """The `agentcfg` program."""
    _print_utf8()
    if sys.platform != "win32":
        # A parent may pass it on as ignored, which loses the exit codes of children.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    # Looking for pydantic's plugins would read every package's metadata.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    try:
        with on_stop_signals(signal.default_int_handler):  # so that each command cleans up as for Ctrl-C
            code = _main_without_traceback([from_system(word) for word in sys.argv[1:]])
        sys.stdout.flush()
    except KeyboardInterrupt:  # another one, while the first was being reported
        code = Exit.FAILED
    except OSError as error:
        with suppress(OSError):
            print_diagnostics([Diagnostic("system-error", "error", f"can't print: {error.strerror}")])
        for stream in (sys.stdout, sys.stderr):  # keep Python from trying them again at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        code = Exit.FAILED
    gc.freeze()
    sys.exit(code)


def _print_utf8() -> None:
    """Make piped output UTF-8 whatever the locale, as sources are."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a terminal gets what it can show
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def _main_without_traceback(arguments: Sequence[str]) -> int:
    """Run `main`, and report a bug as a failure."""
    try:
        return main(arguments)
    except Exception as error:
        if isinstance(error, OSError) or os.environ.get("AGENTCFG_DEBUG"):
            raise
        failure = as_failure(error)
    print_diagnostics(failure.diagnostics, _requested_format(arguments))
    return Exit.FAILED
