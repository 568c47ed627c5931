"""`agentcfg report`."""

from pathlib import Path

import click

from agentcfg.cli.options import PATH, format_option
from agentcfg.cli.output import print_document, print_json, print_lines
from agentcfg.evals.reports.files import load_report, select_model
from agentcfg.render.reports import runs_junit, runs_text
from agentcfg.text import plural

_FILE = click.argument("file", type=PATH)


@click.group("report")
def command() -> None:
    """Read a saved test report, or choose a model in it.

    \b
    Examples:
      agentcfg report show session_output_ID.json
      agentcfg report select session_output_ID.json gpt-5-mini --rating good
    """


@command.command("show")
@_FILE
@click.option("--verbose", "-v", is_flag=True, help="Show each conversation.")
@format_option("text", "json", "junit")
def show_report(file: Path, verbose: bool, output_format: str) -> None:
    """Print a run report or a session report.

    \b
    Examples:
      agentcfg report show session_output_ID.json --verbose
      agentcfg report show session_output_ID.json --format junit
    """
    report = load_report(file)
    if output_format == "json":
        print_json({"format_version": 1, **report.data})
    elif output_format == "junit":
        print_document(runs_junit(report.runs, report.skipped))
    else:
        print_lines(runs_text(report.runs, report.skipped, verbose=verbose))


@command.command()
@_FILE
@click.argument("model")
@click.option("--rating", type=click.Choice(["good", "bad"]), help="What you think of its answers.")
def select(file: Path, model: str, rating: str | None) -> None:
    """Record in a report which model you chose.

    \b
    Examples:
      agentcfg report select session_output_ID.json gpt-5-mini --rating good
    """
    print_lines([f"Selected {model} for {plural(select_model(file, model, rating), 'prompt')}."])
