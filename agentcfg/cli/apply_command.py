"""`agentcfg apply`."""

import math
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click

from agentcfg.apply import LOCK_TIMEOUT, Applied, apply_plan, check_appliable, up_to_date
from agentcfg.approval.desk import use_approval
from agentcfg.approval.registry import Registry
from agentcfg.cli.apply_approval import obtain_approval
from agentcfg.cli.options import format_option, project_options
from agentcfg.cli.output import Exit, print_json, print_lines, print_warnings, progress
from agentcfg.cli.plan_options import plan_options
from agentcfg.compiler import compile_sources
from agentcfg.compose.project import Options
from agentcfg.errors import AgentcfgError, RefusedError
from agentcfg.model.scalars import parse_duration
from agentcfg.plan.model import Plan, PlanOptions
from agentcfg.plan.planner import make_plan
from agentcfg.plan.saved import read_plan_file, restore_plan, saved_options
from agentcfg.render.plan_json import apply_json
from agentcfg.render.plan_text import applied_text, plan_text
from agentcfg.store.connect import Target, open_target
from agentcfg.store.provenance import actor_name, lock_holder
from agentcfg.store.state import read_state


def _seconds(ctx: click.Context, param: click.Parameter, text: str) -> float:
    try:
        seconds = parse_duration(text) / 10**9 if text[-1:].isalpha() else float(text)
    except ValueError:
        seconds = math.nan
    if not seconds >= 0:
        raise click.BadParameter("write a number of seconds, or a duration such as 90s or 5m")
    return seconds


@click.command("apply")
@project_options(store=True)
@plan_options
@click.option("--yes", is_flag=True, help="Don't ask. This does not skip an approval.")
@click.option("--wait", is_flag=True, help="Wait for an approval, rather than exit with 3.")
@click.option(
    "--plan",
    "plan_path",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Carry out a saved plan, unasked.",
)
@click.option(
    "--as", "given_name", metavar="NAME", help="Who applies. Default: the CI actor, else git's user."
)
@click.option(
    "--lock-timeout",
    metavar="DURATION",
    default=f"{LOCK_TIMEOUT:g}s",
    show_default=True,
    callback=_seconds,
    help="How long to wait for another apply.",
)
@format_option("text", "json")
def command(
    options: Options,
    flags: PlanOptions,
    yes: bool,
    wait: bool,
    plan_path: Path | None,
    given_name: str | None,
    lock_timeout: float,
    output_format: str,
) -> Exit:
    """Show the plan, ask, and carry it out.

    \b
    Examples:
      agentcfg apply --env dev
      agentcfg apply --env prod --plan prod.plan
      agentcfg apply --env prod --prune --yes
      agentcfg apply --env prod --yes --wait
    """
    saved = read_plan_file(plan_path) if plan_path else None
    flags = saved_options(saved, flags) if saved else flags
    desired = compile_sources(options, read_secrets=True, allow_empty=flags.allow_mass_delete)
    actor = actor_name(given_name, desired.environment.root)
    with open_target(desired.environment) as target, ExitStack() as turn:
        if saved:
            plan = restore_plan(saved, desired, target.store, read_state(target), flags)
        else:
            plan = make_plan(desired, target.store, read_state(target), flags)
        check_appliable(plan, target)
        if yes and not saved and plan.has_changes and not plan.needs_approval:
            # Nobody has seen this plan yet, so it can wait its turn and be made anew, rather than go stale.
            turn.enter_context(target.ledger.lock(lock_holder(actor), lock_timeout, _say_waiting))
            plan = up_to_date(plan, target)
            if plan.needs_approval:
                turn.close()
        asks = plan.has_changes and not (yes or saved)
        # A job with no terminal may still open a request and leave: only writing needs the confirmation.
        asks_late = asks and plan.needs_approval and not wait and not _on_a_terminal()
        print_warnings(plan.warnings)
        if output_format == "text" or (asks and _on_a_terminal()):
            print_lines(plan_text(plan), err=output_format != "text")
        if asks and not asks_late:
            _confirm(plan, shown_elsewhere=output_format == "text" and not sys.stdout.isatty())
        if plan.needs_approval and not obtain_approval(plan, target, actor, options, wait=wait):
            if output_format == "json":
                print_json(apply_json(plan, "waiting"))
            return Exit.WAITING
        if asks_late:
            _confirm(plan, shown_elsewhere=False)
        applied = _carry_out(plan, target, actor, lock_timeout)
    return _report(applied, output_format)


def _say_waiting(holder: str) -> None:
    print_lines([f"Waiting for the lock, held by {holder}"], err=True)


def _on_a_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _confirm(plan: Plan, *, shown_elsewhere: bool) -> None:
    if not _on_a_terminal():
        raise RefusedError(
            "there is no terminal on which to ask, so nothing was changed",
            hint="pass --yes, or --plan with a saved plan",
            rule="not-confirmed",
        )
    if shown_elsewhere and sys.stderr.isatty():
        print_lines(plan_text(plan), err=True)
    click.echo("\nApply this plan? [y/N] ", err=True, nl=False)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise RefusedError("the answer was not yes, so nothing was changed", rule="not-confirmed")


def _carry_out(plan: Plan, target: Target, actor: str, lock_timeout: float) -> Applied:
    try:
        with progress("Applying", 0 if target.store.transactional else len(plan.writes)) as advance:
            return apply_plan(
                plan,
                target,
                actor=actor,
                lock_timeout=lock_timeout,
                approve=partial(use_approval, Registry(target.ledger)),
                on_write=lambda write: advance(),
                on_wait=_say_waiting,
            )
    except KeyboardInterrupt as interrupt:
        message = "; ".join(["interrupted", *getattr(interrupt, "__notes__", ())])
        raise AgentcfgError(
            message, hint="`agentcfg plan` shows what is left to do", rule="interrupted"
        ) from None


def _report(applied: Applied, output_format: str) -> Exit:
    plan = applied.plan
    if plan.has_changes and (output_format == "text" or plan.held_back):
        print_lines(applied_text(plan, applied.approved_by), err=output_format != "text")
    if plan.held_back:
        raise AgentcfgError(plan.held_back[0].message, diagnostics=plan.held_back)
    if output_format == "json":
        print_json(apply_json(plan, "applied" if plan.has_changes else "unchanged", applied.approved_by))
    return Exit.OK
