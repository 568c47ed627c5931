"""`agentcfg enable`."""

import click

from agentcfg.cli.applying import ApplyFlags, apply_options, run_request
from agentcfg.cli.options import project_options
from agentcfg.cli.output import Exit
from agentcfg.compiler import load_environment
from agentcfg.compose.project import Options
from agentcfg.plan.model import PlanOptions
from agentcfg.plan.switching import SwitchRequest


@click.command("enable")
@click.argument("selectors", metavar="ID...", nargs=-1, required=True)
@click.option("--reason", metavar="TEXT", help="Why, for the history.")
@project_options(paths=False, store=True)
@apply_options()
def command(options: Options, selectors: tuple[str, ...], reason: str | None, how: ApplyFlags) -> Exit:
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
