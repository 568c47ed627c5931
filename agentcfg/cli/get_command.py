"""`agentcfg get`."""

import click

from agentcfg.cli.options import format_option, project_options
from agentcfg.cli.output import print_document, print_json, print_lines
from agentcfg.compose.project import Options
from agentcfg.queries.listing import list_store
from agentcfg.render.objects import objects_json, objects_table, objects_yaml


@click.command("get")
@click.argument("selector", metavar="[SELECTOR]", required=False)
@project_options(paths=False, store=True)
@click.option("--show-secrets", is_flag=True, help="Print sensitive values in clear.")
@format_option("table", "text", "yaml", "json")
def command(options: Options, selector: str | None, show_secrets: bool, output_format: str) -> None:
    """Show what the store holds.

    It shows objects of every kind. A SELECTOR narrows that to an id, a glob of ids, or KIND/GLOB.

    \b
    Examples:
      agentcfg get --env prod
      agentcfg get support --env prod --format yaml
      agentcfg get virtual_key/support-key --env prod --show-secrets
      agentcfg get --store agents.db --format json
    """
    listing = list_store(options, selector, show_secrets=show_secrets)
    if output_format == "json":
        print_json(objects_json(listing.objects))
    elif not listing.objects:
        print_lines([listing.if_empty], err=True)
    elif output_format == "yaml":
        print_document(objects_yaml(listing.objects))
    else:
        print_lines(objects_table(listing))
    print_lines(listing.notices, err=True)
