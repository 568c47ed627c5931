"""`agentcfg apply`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from agentcfg.apply.sequence import apply
from agentcfg.cli.applying import ApplyDialogue, ApplyFlags, apply_options, report
from agentcfg.cli.options import PATH, project_options
from agentcfg.cli.output import WARNINGS_SHOWN, Exit
from agentcfg.cli.plan_options import plan_options
from agentcfg.compose.project import Options
from agentcfg.errors import UsageError
from agentcfg.plan.model import PlanOptions
from agentcfg.plan.saved import looks_like_a_plan, read_plan_file, restore_plan, saved_options, saved_sources
from agentcfg.plan.sources import SourcesRequest
from agentcfg.render.approvals import request_wording


@click.command("apply")
@project_options(store=True)
@plan_options
@click.option("--plan", "plan_path", type=PATH, metavar="FILE", help="Carry out a saved plan, unasked.")
@apply_options()
def command(options: Options, flags: PlanOptions, plan_path: Path | None, how: ApplyFlags) -> Exit:
    """Show the plan, ask, and carry it out.

    \b
    Examples:
      agentcfg apply --env dev
      agentcfg apply --plan prod.plan
      agentcfg apply --env prod --prune --yes
      agentcfg apply --env prod --yes --wait
    """
    if saved := plan_path and read_plan_file(plan_path):
        options, flags = saved_sources(saved, options), saved_options(saved, flags)
        how = replace(how, saved=True)
    else:
        _refuse_plan_as_source(options)
    shown = WARNINGS_SHOWN if how.output_format == "text" else None
    request = SourcesRequest.compiled(options, flags, warnings_per_rule=shown)
    steps = how.steps(request.environment)
    with request.open() as target:
        plan = restore_plan(saved, request, target) if saved else request.make_plan(target)
        result = apply(plan, target, steps, ApplyDialogue(request_wording, options, how))
    return report(result, how.output_format)


def _refuse_plan_as_source(options: Options) -> None:
    with suppress(OSError):  # the compiler says why a path can't be read
        if len(options.paths) == 1 and looks_like_a_plan(path := options.paths[0]):
            raise UsageError(f"{path} is a saved plan, not a source", hint=f"write --plan {path}")
