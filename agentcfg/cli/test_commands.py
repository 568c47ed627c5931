"""`agentcfg test` and `report`: running the tests of agents, and reading their reports."""

from collections.abc import Sequence
from pathlib import Path

import click
from click.core import ParameterSource

from agentcfg.cli.options import PATH, format_option, project_options
from agentcfg.cli.output import Exit, print_lines, print_result, print_warnings, progress
from agentcfg.compose.project import Options
from agentcfg.errors import UsageError
from agentcfg.evals.reports.build import prices_installed
from agentcfg.evals.reports.files import load_report, select_model
from agentcfg.evals.session import EngineSettings, run_session
from agentcfg.model.test import ENGINES, EngineName
from agentcfg.outputs.reports import Run, Subject
from agentcfg.render.reports import runs_junit, runs_text
from agentcfg.source.host import Host
from agentcfg.text import plural, series

_ENGINES_OF = {"model_url": ("local", "copilot"), "turns_url": ("gateway",)}
_FILE = click.argument("file", type=PATH)
model_url_option = click.option(
    "--model-url",
    metavar="URL",
    envvar="AGENTCFG_MODEL_URL",
    show_envvar=True,
    help="An OpenAI-compatible endpoint to use instead. Its key is read from AGENTCFG_MODEL_API_KEY.",
)
turns_url_option = click.option(
    "--turns-url",
    metavar="URL",
    envvar="AGENTCFG_TURNS_URL",
    show_envvar=True,
    help="For gateway: its listener. A virtual key is read from AGENTCFG_VIRTUAL_KEY.",
)


@click.command("test")
@project_options()
@click.option(
    "--engine", type=click.Choice(ENGINES), default="mock", help="What runs the tests. Default: mock."
)
@click.option(
    "--model", "models", metavar="NAME", multiple=True, help="The model. Repeat it to compare several."
)
@click.option(
    "--target", "targets", metavar="GLOB", multiple=True, help="Run the tests whose ID or AGENT/ID matches."
)
@click.option("--report-dir", type=PATH, help="Where reports go. Default: .agentcfg/reports.")
@click.option("--jobs", type=click.IntRange(1), default=4, metavar="N", help="Tests at once. Default: 4.")
@model_url_option
@turns_url_option
@click.option("--verbose", "-v", is_flag=True, help="Show each conversation.")
@format_option("text", "json", "junit")
def test(
    options: Options,
    engine: EngineName,
    models: tuple[str, ...],
    targets: tuple[str, ...],
    report_dir: Path | None,
    jobs: int,
    verbose: bool,
    output_format: str,
    **addresses: str | None,
) -> Exit:
    """Check how agents behave, and keep a report.

    Runs the Test documents under PATHS, and those of the agents under PATHS.

    \b
    Examples:
      agentcfg test --env dev
      agentcfg test --env dev --target 'support/*' --verbose
      agentcfg test --env dev --engine local --model gpt-5 --model gpt-5-mini
      agentcfg test --env staging --engine gateway --format junit
    """
    connection = engine_settings(engine, addresses, options.host)
    if not all(model.strip() for model in models):
        raise UsageError("--model is empty", hint="name a model, or leave the option out")
    session = run_session(
        options,
        engine,
        connection,
        models=models,
        targets=targets,
        report_dir=report_dir,
        jobs=jobs,
        warn=print_warnings,
        progress=progress,
    )
    if output_format == "json":
        print_result(session)
    else:
        _print_runs(session["turns"], session["skipped"], output_format, verbose)
        print_lines([f"Report: {session['session_report']}"], err=output_format == "junit")
    if session["aggregate"]["total_cost_usd"] is None and not prices_installed():
        print_lines(
            ["For estimates of cost, install agentcfg with its `cost` extra: agentcfg[cost]."], err=True
        )
    return Exit.FAILED if session["summary"]["failed"] or session["summary"]["errors"] else Exit.OK


def engine_settings(engine: EngineName, addresses: dict[str, str | None], host: Host) -> EngineSettings:
    """The engine's addresses and keys. An address for another engine is refused: `--engine` was forgotten."""
    for name, owners in _ENGINES_OF.items():
        source = click.get_current_context().get_parameter_source(name)
        if engine not in owners and source is ParameterSource.COMMANDLINE:
            flag = f"--{name.replace('_', '-')}"
            hint = "add " + series([f"`--engine {owner}`" for owner in owners], "or")
            raise UsageError(f"{flag} has no effect on the {engine} engine", hint=hint)
    given = {name: value or "" for name, value in addresses.items()}
    # Keys have no flags: other users of a machine can read a command line.
    keys = {name: host.secret(f"AGENTCFG_{name.upper()}") or "" for name in ("model_api_key", "virtual_key")}
    return EngineSettings(**given, **keys)


def _print_runs(runs: Sequence[Run], skipped: Sequence[Subject], output_format: str, verbose: bool) -> None:
    as_junit = output_format == "junit"
    print_result(runs_junit(runs, skipped) if as_junit else runs_text(runs, skipped, verbose=verbose))


@click.group("report")
def report() -> None:
    """Read a saved test report, or choose a model in it.

    \b
    Examples:
      agentcfg report show session_output_ID.json
      agentcfg report select session_output_ID.json gpt-5-mini --rating good
    """


@report.command("show")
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
    saved = load_report(file)
    if output_format == "json":
        print_result({"format_version": 1, **saved.data})
    else:
        _print_runs(saved.runs, saved.skipped, output_format, verbose)


@report.command()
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
