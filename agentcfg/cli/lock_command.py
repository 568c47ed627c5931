"""`agentcfg lock`: asking each MCP service for its tools."""

from collections.abc import Iterable
from itertools import chain

import click

from agentcfg.cli.options import project_options
from agentcfg.cli.output import Exit, confirm, print_diagnostics, print_lines, progress
from agentcfg.compose.project import Options
from agentcfg.model.catalog import LOCK_FILE
from agentcfg.model.mcp import MCPService
from agentcfg.render.locking import outcomes_text, programs_text
from agentcfg.servers import WAIT_SECONDS, require_sdk
from agentcfg.servers.locking import Locking
from agentcfg.text import plural, series


def confirm_programs(services: Iterable[tuple[str, MCPService | None]], yes: bool) -> None:
    """Show the command line of each labelled service that is a program, and ask before any is started."""
    if programs := list(programs_text(services)):
        print_lines([[("Programs to start on this machine:", "bold")], *programs], err=True)
        if not yes:
            confirm(f"Start {plural(len(programs), 'program')}?", "pass --yes, if you trust these programs")
        print_lines([""], err=True)


@click.command("lock")
@click.argument("services", metavar="[SERVICE]...", nargs=-1)
@project_options(paths=False, store=True)
@click.option("--check", is_flag=True, help="Write nothing, and exit with 1 if a server differs.")
@click.option("--yes", "-y", is_flag=True, help="Start the services' programs without asking.")
@click.option("--through-gateway", is_flag=True, help="Ask the gateway's Admin API, which tells no hints.")
@click.option(
    "--timeout",
    "seconds",
    type=click.IntRange(1, 3600),
    default=WAIT_SECONDS,
    metavar="SECONDS",
    help=f"How long a server may take to start, and to list. Default: {WAIT_SECONDS}.",
)
def lock(
    services: tuple[str, ...], options: Options, check: bool, yes: bool, through_gateway: bool, seconds: int
) -> Exit:
    """Record each MCP service's tools in agentcfg.lock.

    It asks every service of every environment, or those named. Commit the file: a tool that a server
    gains then reaches no agent before that is reviewed.

    \b
    Examples:
      agentcfg lock
      agentcfg lock files --env dev
      agentcfg lock --check --yes
      agentcfg lock billing --env prod --through-gateway
    """
    require_sdk("lock")
    run = Locking(options, services, through_gateway=through_gateway)
    direct = [each for each in run.questions if not (each.through_gateway or each.errors)]
    confirm_programs([(each.label, each.service.marked) for each in direct], yes)

    from agentcfg.servers.listing import ask

    with progress("Asking servers", len(run.questions)) as advance:
        answers = ask(run.project, run.questions, seconds, advance)
    outcomes, dropped, differs = run.finish(answers, write=not check)
    print_lines([*outcomes_text(outcomes, dropped), *run.skipped])
    failures = {q.label: a for q, a in zip(run.questions, answers, strict=True) if isinstance(a, tuple)}
    if failures:
        print_diagnostics(list(dict.fromkeys(chain(*failures.values()))))
    if differs and check:
        summary = f"{LOCK_FILE} is out of date. Run `agentcfg lock`, and review the change."
    elif differs:
        summary = f"Wrote {LOCK_FILE}. Commit it; `agentcfg diff` shows what it changes for the agents."
    elif failures or not outcomes:
        summary = "Nothing was written." if failures else "There is no MCP service to ask."
    else:
        summary = f"{LOCK_FILE} matches {plural(len(outcomes), 'server')}."
    failed = f"Failed: {series(list(failures))}. " if failures else ""
    print_lines(["", [(failed + summary, "bold")]] if answers or dropped else [summary])
    return Exit.FAILED if failures or (differs and check) else Exit.OK
