"""`agentcfg validate`."""

from collections import Counter
from dataclasses import replace

import click

from agentcfg.cli.options import all_projects_option, format_option, project_options, tracked_option
from agentcfg.cli.output import WARNINGS_SHOWN, Exit, print_diagnostics, print_lines
from agentcfg.compiler import Validation, validate_sources
from agentcfg.compiler.run import validate_projects
from agentcfg.compose.all_projects import all_projects
from agentcfg.compose.project import Options
from agentcfg.model.kinds import counted
from agentcfg.render.lines import Line
from agentcfg.source.host import Files
from agentcfg.text import plural, series


@click.command("validate")
@project_options()
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--all", "show_all", is_flag=True, help="Print every warning, not the first five of each rule.")
@click.option("--fix", is_flag=True, help="Make the safe fixes, which leave the compiled objects the same.")
@click.option("--unsafe-fixes", is_flag=True, help="Make the other fixes too, such as of a misspelt key.")
@click.option("--add-ignores", is_flag=True, help="Write an ignore comment for each warning.")
@all_projects_option
@tracked_option
@format_option("text", "json", "sarif", "github", "junit")
def command(
    options: Options,
    strict: bool,
    show_all: bool,
    fix: bool,
    unsafe_fixes: bool,
    add_ignores: bool,
    every: bool,
    files: Files,
    output_format: str,
) -> Exit:
    """Report every problem in the sources, offline.

    Checks every environment unless --env names one, and needs no secret. In a project, PATHS narrow what
    is reported; without a project file they are the sources.

    \b
    Examples:
      agentcfg validate
      agentcfg validate agents/support.yaml --env prod
      agentcfg validate --all-projects
      agentcfg validate --fix --unsafe-fixes
      agentcfg validate --strict --format sarif > agentcfg.sarif
    """
    limit = None if show_all or output_format != "text" else WARNINGS_SHOWN
    options = replace(options, host=replace(options.host, files=files))
    projects = all_projects(options) if every else [options]
    if fix or unsafe_fixes or add_ignores:
        from agentcfg.editing.fixing import fix_sources

        done = fix_sources(projects, safe=fix or unsafe_fixes, unsafe=unsafe_fixes, add_ignores=add_ignores)
        print_lines([*done, ""] if done else ["No file was changed.", ""], err=True)
    if every:
        result = validate_projects(projects, warnings_per_rule=limit)
    else:
        result = validate_sources(options, warnings_per_rule=limit)
    errors = sum(diagnostic.severity == "error" for diagnostic in result.diagnostics)
    failed = bool(errors or (strict and result.diagnostics))
    shown = result.diagnostics
    if strict and output_format == "junit":  # JUnit has no warnings: a case fails or it passes
        shown = tuple(replace(diagnostic, severity="error") for diagnostic in shown)
    print_diagnostics(shown, output_format, err=False)
    if output_format == "text":
        print_lines(
            [
                *([""] if result.diagnostics else []),
                *_left_out(result),
                _summary(result, errors, failed, len(projects) if every else 0),
                *_fixable(result),
            ]
        )
    return Exit.FAILED if failed else Exit.OK


def _left_out(result: Validation) -> list[Line]:
    lines = [
        f"... and up to {plural(count, f'more {rule} warning')}."
        for rule, count in sorted(result.left_out.items())
    ]
    return [*lines, "Add --all to print every warning.", ""] if lines else []


def _fixable(result: Validation) -> list[Line]:
    """The line that counts the findings with a fix, if there are any."""
    fixes = Counter(diagnostic.fix.safe for diagnostic in result.diagnostics if diagnostic.fix)
    counts = [f"{fixes[True]:,} with --fix"] if fixes[True] else []
    if fixes[False]:
        counts.append(f"{fixes[False]:,} {'more ' if counts else ''}with --fix --unsafe-fixes")
    which = ", of those shown" if result.left_out else ""
    return [f"Can be fixed{which}: {series(counts)}."] if counts else []


def _summary(result: Validation, errors: int, failed: bool, projects: int) -> Line:
    warnings = len(result.diagnostics) - errors + result.left_out.total()
    counts = [plural(errors, "error")] if errors else []
    if warnings:
        counts.append(("up to " if result.left_out else "") + plural(warnings, "warning"))
    found = series(counts)
    if failed:
        return [(f"Found {found}{'' if errors else ', and --strict allows none'}.", "bold red")]
    checked = counted(result.counts) + (f" of {plural(projects, 'project')}" if projects else "")
    checked += f" in {series(result.environments)}" if result.environments != ("default",) else ""
    return [("Valid", "bold green"), f": {checked}{f', with {found}' if found else ''}."]
