"""`agentcfg disable`."""

import click

from agentcfg.apply.sequence import DISABLE_LOCK_TIMEOUT
from agentcfg.cli.applying import ApplyFlags, apply_options, run_request
from agentcfg.cli.options import project_options
from agentcfg.cli.output import Exit
from agentcfg.compose.project import Options
from agentcfg.compose.project_file import load_connection
from agentcfg.plan.model import PlanOptions
from agentcfg.plan.switching import SwitchRequest


@click.command("disable")
@click.argument("selectors", metavar="ID...", nargs=-1, required=True)
@click.option("--reason", metavar="TEXT", required=True, help="Why. Later plans and the history show it.")
@project_options(paths=False, store=True)
@apply_options(wait=False, lock_timeout=DISABLE_LOCK_TIMEOUT)
def command(options: Options, selectors: tuple[str, ...], reason: str, how: ApplyFlags) -> Exit:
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
