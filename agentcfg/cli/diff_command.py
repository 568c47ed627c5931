"""`agentcfg diff`."""

from dataclasses import replace

import click

from agentcfg.cli.options import all_projects_option, format_option, project_options
from agentcfg.cli.output import (
    WARNINGS_SHOWN,
    Exit,
    print_diagnostics,
    print_result,
    print_warnings,
)
from agentcfg.compose.project import Options
from agentcfg.errors import UsageError
from agentcfg.queries.projects_diff import diff_all_environments, diff_all_revision
from agentcfg.queries.source_diff import diff_environments, diff_revision
from agentcfg.render.plan.summary import risky_plan
from agentcfg.render.source_diff import diff_json, diff_markdown, diff_text


@click.command("diff")
@project_options()
@click.option("--base", metavar="REV", help="Compare the merge base of REV and HEAD with the work tree.")
@click.option("--to-env", metavar="NAME", help="Compare --env, as the old side, with this environment.")
@click.option("--prune", is_flag=True, help="Show the deletions of an apply that is given --prune.")
@click.option("--detailed-exitcode", is_flag=True, help="Exit with 2 if there are changes.")
@click.option("--fail-on-risk", is_flag=True, help="Exit with 1 if there is a risk, or may be one.")
@all_projects_option
@format_option("text", "json", "markdown")
def command(
    options: Options,
    base: str | None,
    to_env: str | None,
    prune: bool,
    detailed_exitcode: bool,
    fail_on_risk: bool,
    every: bool,
    output_format: str,
) -> Exit:
    """Show what a branch changes. Needs no store, secret or network.

    \b
    Examples:
      agentcfg diff --base origin/main
      agentcfg diff --base origin/main --all-projects
      agentcfg diff --base HEAD --env prod
      agentcfg diff --base origin/main --format markdown --fail-on-risk
      agentcfg diff --env staging --to-env prod
    """
    warnings_per_rule = WARNINGS_SHOWN if output_format == "text" else None
    if base is not None and to_env is None:
        diff = (diff_all_revision if every else diff_revision)(options, base, warnings_per_rule, prune=prune)
    elif base is None and to_env is not None and (options.env or options.default_env):
        diff = (diff_all_environments if every else diff_environments)(options, to_env, warnings_per_rule)
    else:
        hint = "pass either --base REV, as in `--base main`, or --env NAME with --to-env NAME"
        raise UsageError("diff needs one commit or one environment to compare with", hint=hint)
    risks = list(dict.fromkeys(risk for each in diff.comparisons for risk in each.risks))
    failures, warnings = list(diff.errors), diff.warnings
    if fail_on_risk:
        failures += [*diff.doubts, *([risky_plan(risks, "diff")] if risks else [])]
    else:
        warnings[:0] = [replace(doubt, severity="warning") for doubt in diff.doubts]
    print_warnings(warnings, diff.more_warnings)
    if output_format == "json":
        print_result(diff_json(diff, [*failures, *warnings]))
    else:
        print_result(diff_markdown(diff) if output_format == "markdown" else diff_text(diff))
    if failures:
        print_diagnostics(failures)
        return Exit.FAILED
    may_differ = diff.is_partial or any(each.has_changes for each in diff.comparisons)
    return Exit.CHANGES if detailed_exitcode and may_differ else Exit.OK
