"""`agentcfg status`."""

import click

from agentcfg.cli.options import format_option, project_options
from agentcfg.cli.output import Exit, print_lines, print_result
from agentcfg.compose.project import Options
from agentcfg.queries.status import find_status
from agentcfg.render.status import status_json, status_table


@click.command("status")
@project_options(paths=False, store=True)
@format_option("table", "json")
def command(options: Options, output_format: str) -> Exit:
    """Show what is deployed in each environment, and what waits.

    It writes nothing, and needs no secret of the sources. It exits with 1 if a row has an error.

    \b
    Examples:
      agentcfg status
      agentcfg status --env prod --format json
    """
    rows = find_status(options)
    print_result(status_json(rows) if output_format == "json" else status_table(rows))
    if any(row.secrets_uncompared for row in rows):
        print_lines(["The values of secrets were not compared; `agentcfg plan` does that."], err=True)
    return Exit.FAILED if any(row.error for row in rows) else Exit.OK
