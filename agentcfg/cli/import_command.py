"""`agentcfg import`."""

from pathlib import Path

import click

from agentcfg.cli.options import PATH, format_option, project_options
from agentcfg.cli.output import print_json, print_lines
from agentcfg.compose.project import Options
from agentcfg.errors import UsageError
from agentcfg.render.imported import import_text
from agentcfg.rewrite.importing.export import export_store


@click.command("import")
@click.argument("folder", metavar="DIR", type=PATH)
@project_options(paths=False, store=True)
@click.option("--name", metavar="NAME", help="The new project's name. Default: DIR's.")
@format_option("text", "json")
def command(folder: Path, options: Options, name: str | None, output_format: str) -> None:
    """Write what a store holds as a new project.

    Its first plan is empty. Each object gets a file, and long prompts become Markdown files.
    Secrets stay out: the variables to set are listed. No file is overwritten, and the store is only read.

    \b
    Examples:
      agentcfg import support-agents --store http://localhost:8019
      agentcfg import ../recovered --env prod --format json
    """
    if name is not None and not name.strip():
        raise UsageError("the project's name is empty", hint="give `--name` a name, or leave it out")
    output = export_store(options, folder, name)
    if output_format == "json":
        print_json(output)
    else:
        print_lines(import_text(output))
