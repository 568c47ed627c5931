"""`agentcfg rollback`."""

import click

from agentcfg.cli.applying import ApplyFlags, apply_options, run_request
from agentcfg.cli.options import project_options
from agentcfg.cli.output import Exit
from agentcfg.cli.plan_options import PLAN_OPTIONS
from agentcfg.compiler import load_environment
from agentcfg.compose.project import Options
from agentcfg.plan.model import PlanOptions
from agentcfg.plan.rollback import RollbackRequest


@click.command("rollback")
@click.argument("number", metavar="[NUMBER]", type=int, required=False)
@project_options(paths=False, store=True)
@click.option("--emergency", metavar="REASON", help="Skip the approval, if `approval.emergency` allows it.")
@PLAN_OPTIONS["targets"]
@PLAN_OPTIONS["allow_mass_delete"]
@apply_options()
def command(
    options: Options,
    number: int | None,
    emergency: str | None,
    targets: tuple[str, ...],
    allow_mass_delete: bool,
    how: ApplyFlags,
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
    flags = PlanOptions(targets=targets, allow_mass_delete=allow_mass_delete)
    request = RollbackRequest(load_environment(options), flags, number=number, emergency=emergency)
    return run_request(request, options, how)
