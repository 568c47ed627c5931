"""`agentcfg disable`, `enable`, `rollback` and `rotate`: the commands that write without reading sources."""

import shlex
from typing import Any

import click

from agentcfg.apply.sequence import DISABLE_LOCK_TIMEOUT
from agentcfg.cli.applying import ApplyFlags, apply_options, run_request
from agentcfg.cli.options import project_options
from agentcfg.cli.output import Exit, print_lines
from agentcfg.cli.plan_options import PLAN_OPTIONS, as_arguments
from agentcfg.compiler import load_environment
from agentcfg.compose.project import Options
from agentcfg.compose.project_file import load_connection
from agentcfg.plan.model import PlanOptions
from agentcfg.plan.rollback import RollbackRequest
from agentcfg.plan.rotation import RotateRequest
from agentcfg.plan.switching import SwitchRequest


@click.command("disable")
@click.argument("selectors", metavar="ID...", nargs=-1, required=True)
@click.option("--reason", metavar="TEXT", required=True, help="Why. Later plans and the history show it.")
@project_options(paths=False, store=True)
@apply_options(wait=False, lock_timeout=DISABLE_LOCK_TIMEOUT)
def disable(options: Options, selectors: tuple[str, ...], reason: str, how: ApplyFlags) -> Exit:
    """Switch objects off now, and keep them off until `enable`.

    An ID may be a glob or KIND/GLOB, of any project's objects. No source is read, and no secret or
    approval is needed. If another apply still holds the lock after --lock-timeout, it goes on without.

    \b
    Examples:
      agentcfg disable support --env prod --reason "leaks order numbers" --yes
      agentcfg disable 'virtual_key/partner-*' --env prod --reason "keys were posted"
    """
    environment, flags = load_connection(options), PlanOptions(targets=selectors)
    request = SwitchRequest(environment, flags, on=False, actor=how.actor(environment), reason=reason)
    return run_request(request, options, how)


@click.command("enable")
@click.argument("selectors", metavar="ID...", nargs=-1, required=True)
@click.option("--reason", metavar="TEXT", help="Why, for the history.")
@project_options(paths=False, store=True)
@apply_options()
def enable(options: Options, selectors: tuple[str, ...], reason: str | None, how: ApplyFlags) -> Exit:
    """End a `disable`, through the approval gate.

    An ID may be a glob or KIND/GLOB. No source is read, and no secret is needed.

    \b
    Examples:
      agentcfg enable support --env prod
      agentcfg enable 'virtual_key/partner-*' --env prod --yes --wait
    """
    environment, flags = load_environment(options), PlanOptions(targets=selectors)
    request = SwitchRequest(environment, flags, on=True, actor=how.actor(environment), reason=reason)
    return run_request(request, options, how)


@click.command("rollback")
@click.argument("number", metavar="[NUMBER]", type=int, required=False)
@project_options(paths=False, store=True)
@click.option("--emergency", metavar="REASON", help="Skip the approval, if `approval.emergency` allows it.")
@PLAN_OPTIONS["targets"]
@PLAN_OPTIONS["allow_mass_delete"]
@apply_options()
def rollback(
    options: Options, number: int | None, emergency: str | None, how: ApplyFlags, **flags: Any
) -> Exit:
    """Make the project's objects as they were after an earlier apply.

    NUMBER is an entry of `agentcfg history`. Without it, the last change is taken back, or a
    rollback that failed is finished. No source is read. Guards and gates hold.

    \b
    Examples:
      agentcfg rollback --env prod
      agentcfg rollback 12 --env prod --target support
      agentcfg rollback --env prod --emergency "refunds go out unasked" --yes
    """
    environment = load_environment(options)
    request = RollbackRequest(environment, PlanOptions(**flags), number=number, emergency=emergency)
    return run_request(request, options, how)


@click.command("rotate")
@click.argument("selector", metavar="virtual_key/ID")
@click.option("--reason", metavar="TEXT", help="Why, for the history.")
@project_options(paths=False, store=True)
@apply_options(wait=False)
def rotate(options: Options, selector: str, reason: str | None, how: ApplyFlags) -> Exit:
    """Give a virtual key a new secret.

    The key keeps its id and settings, and its old secret stops working at once. No source is read, and
    no approval is needed. It works only on a gateway.

    \b
    Examples:
      agentcfg rotate virtual_key/partner --env prod --reason "it was posted in a ticket"
    """
    request = RotateRequest(load_connection(options), PlanOptions(targets=(selector,)), reason=reason)
    code = run_request(request, options, how)
    arguments = as_arguments(options, request.environment, sources=False)
    get = shlex.join(["agentcfg", "get", "/".join(request.key), *arguments, "--show-secrets"])
    print_lines(["Read the new secret with:", f"  {get}"], err=True)
    return code
