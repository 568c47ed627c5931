"""`agentcfg fmt`."""

from pathlib import Path

import click

from agentcfg.cli.options import PATH, all_projects_option, project_option, tracked_option
from agentcfg.cli.output import Exit, print_diagnostics, print_lines
from agentcfg.compose.all_projects import all_projects
from agentcfg.compose.project import Options
from agentcfg.render.lines import diff_lines
from agentcfg.rewrite.formatter import Formatting, format_project, format_projects
from agentcfg.rewrite.preview import masked_diff
from agentcfg.source.host import Files, Host
from agentcfg.text import plural


@click.command("fmt")
@click.argument("paths", nargs=-1, type=PATH)
@project_option
@click.option("--check", is_flag=True, help="Write nothing. Exit 1 if a file would change.")
@click.option("--diff", is_flag=True, help="Write nothing. Show the changes, with sensitive values masked.")
@all_projects_option
@tracked_option
def command(
    paths: tuple[Path, ...], project: Path | None, check: bool, diff: bool, every: bool, files: Files
) -> Exit:
    """Put sources in one layout, keeping comments.

    Keys go in the schema's order and indentation is made even. No value changes: a file that would read
    differently is left alone, as is one that is no agentcfg document or that a source includes. The files
    that change are listed on stdout.

    \b
    Examples:
      agentcfg fmt
      agentcfg fmt agents/support.yaml --diff
      agentcfg fmt --check --all-projects
    """
    options = Options(paths=paths, project=project, host=Host(files))
    write = not (check or diff)
    result = (
        format_projects(all_projects(options), write=write) if every else format_project(options, write=write)
    )
    if diff:
        for change in result.changed:
            print_lines(diff_lines(masked_diff(change.file.name, change.file.text, change.text)))
    else:
        print_lines(change.file.name for change in result.changed)
    if result.diagnostics:
        print_diagnostics(result.diagnostics)
    if result.left_alone:
        note = f"Left {plural(result.left_alone, 'file')} alone: not agentcfg's, or included by a source."
        print_lines([note], err=True)
    print_lines(_summary(result, written=write), err=True)
    failed = any(diagnostic.severity == "error" for diagnostic in result.diagnostics)
    return Exit.FAILED if failed or (check and result.changed) else Exit.OK


def _summary(result: Formatting, *, written: bool) -> list[str]:
    files = plural(result.checked, "file")
    if result.changed:
        share = f"{len(result.changed):,} of {files}"
        return [f"Formatted {share}." if written else f"{share} would change. Run `agentcfg fmt`."]
    if result.diagnostics:
        return []
    return [
        f"Nothing to change in {files}." if result.checked else "There is no source file among these paths."
    ]
