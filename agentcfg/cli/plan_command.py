"""`agentcfg plan`."""

import shlex
from pathlib import Path

import click

from agentcfg.cli.options import PATH, format_option, project_options
from agentcfg.cli.output import (
    WARNINGS_SHOWN,
    Exit,
    print_diagnostics,
    print_lines,
    print_result,
    print_warnings,
)
from agentcfg.cli.plan_options import as_arguments, plan_options
from agentcfg.compose.project import Options
from agentcfg.diagnostics import Diagnostic
from agentcfg.errors import UsageError
from agentcfg.plan.model import Plan, PlanOptions
from agentcfg.plan.saved import plan_file, write_plan_file
from agentcfg.plan.sources import SourcesRequest
from agentcfg.render.plan.json import failed_plan_json, plan_json
from agentcfg.render.plan.summary import risky_plan
from agentcfg.render.plan.text import plan_text


@click.command("plan")
@project_options(store=True)
@plan_options
@click.option("--out", type=PATH, metavar="FILE", help="Save the plan for `apply --plan`.")
@click.option("--detailed-exitcode", is_flag=True, help="Exit with 2 if the plan has changes.")
@click.option("--fail-on-risk", is_flag=True, help="Exit with 1 if the plan has a risk.")
@click.option("--no-secrets", is_flag=True, help="Read no secret, and compare secrets only by their names.")
@format_option("text", "json", "markdown")
def command(
    options: Options,
    flags: PlanOptions,
    out: Path | None,
    detailed_exitcode: bool,
    fail_on_risk: bool,
    no_secrets: bool,
    output_format: str,
) -> Exit:
    """Show what an apply would change. Writes nothing to the store.

    \b
    Examples:
      agentcfg plan --env dev
      agentcfg plan --env prod --out prod.plan
      agentcfg plan --env prod --no-secrets --format markdown
      agentcfg plan --env prod --target 'support-*'
    """
    if out and no_secrets:
        raise UsageError("a plan made with --no-secrets can't be saved", hint="leave out one of the two")
    shown = WARNINGS_SHOWN if output_format == "text" and not out else None
    request = SourcesRequest.compiled(options, flags, read_secrets=not no_secrets, warnings_per_rule=shown)
    with request.open() as target:
        plan = request.make_plan(target)
    failures = [risky_plan(plan.risks, "plan")] if fail_on_risk and plan.risks else []
    if out and not failures:
        write_plan_file(out, plan_file(plan, plan_json(plan), options))
    print_warnings(plan.warnings, request.desired.more_warnings)
    _print_plan(plan, failures, output_format)
    if failures:
        print_diagnostics(failures)
        print_lines([f"The plan was not saved as {out}."] if out else [], err=True)
        return Exit.FAILED
    if out:
        arguments = as_arguments(options, request.environment, sources=True)
        apply = shlex.join(["agentcfg", "apply", "--plan", str(out), *arguments])
        print_lines([f"Saved as {out}. Carry it out with:", f"  {apply}"], err=True)
    return Exit.CHANGES if detailed_exitcode and plan.may_differ else Exit.OK


def _print_plan(plan: Plan, failures: list[Diagnostic], output_format: str) -> None:
    if output_format == "json":
        print_result(failed_plan_json(plan, failures) if failures else plan_json(plan))
    elif output_format == "markdown":
        from agentcfg.render.plan.markdown import plan_markdown

        print_result(plan_markdown(plan))
    else:
        print_lines(plan_text(plan))
