"""`agentcfg get`, `history`, `access` and `tools`: the commands that answer questions."""

from typing import Any

import click

from agentcfg.cli.options import format_option, project_options
from agentcfg.cli.output import print_lines, print_result
from agentcfg.compiler import load_environment
from agentcfg.compose.project import Options
from agentcfg.errors import UsageError
from agentcfg.model.globs import respelt
from agentcfg.queries.access import find_access
from agentcfg.reach.access import Filters
from agentcfg.render.access import access_csv, access_json, access_table
from agentcfg.text import quote


@click.command("get")
@click.argument("selector", metavar="[SELECTOR]", required=False)
@project_options(paths=False, store=True)
@click.option("--show-secrets", is_flag=True, help="Print sensitive values in clear.")
@click.option("--wide", is_flag=True, help="List the agents with their models, providers, tools and callers.")
@format_option("table", "text", "yaml", "json", "csv")
def get(options: Options, selector: str | None, show_secrets: bool, wide: bool, output_format: str) -> None:
    """Show what the store holds.

    It shows objects of every kind. A SELECTOR narrows that to an id, a glob of ids, or KIND/GLOB.
    --wide and CSV give the inventory: one table, of the agents or of the SELECTOR's kind.

    \b
    Examples:
      agentcfg get --env prod
      agentcfg get --env prod --wide
      agentcfg get --env prod --format csv > inventory.csv
      agentcfg get support --env prod --format yaml
      agentcfg get virtual_key/support-key --env prod --show-secrets
      agentcfg get --store agents.db --format json
    """
    from agentcfg.queries.listing import list_store
    from agentcfg.render.objects import objects_json, objects_table, objects_yaml

    if wide and output_format in ("yaml", "json"):
        raise UsageError(f"--wide has no effect on {output_format}", hint="for a script, use `--format csv`")
    if wide or output_format == "csv":
        return _print_inventory(options, selector, show_secrets, output_format)
    listing = list_store(options, selector, show_secrets=show_secrets)
    if output_format == "json":
        print_result(objects_json(listing.objects))
    elif not listing.objects:
        print_lines([listing.if_empty], err=True)
    else:
        print_result(objects_yaml(listing.objects) if output_format == "yaml" else objects_table(listing))
    return print_lines(listing.notices, err=True)


def _print_inventory(options: Options, selector: str | None, show_secrets: bool, output_format: str) -> None:
    from agentcfg.queries.inventory import take_inventory
    from agentcfg.render.inventory import inventory_csv, inventory_table

    inventory = take_inventory(options, selector, show_secrets=show_secrets)
    listing = inventory.listing
    if output_format == "csv":
        print_result(inventory_csv(inventory))
    elif listing.objects:
        print_lines(inventory_table(inventory))
    print_lines([*([] if listing.objects else [listing.if_empty]), *listing.notices], err=True)


@click.command("history")
@click.argument("selector", metavar="[SELECTOR]", required=False)
@project_options(paths=False, store=True)
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Show only the newest N.")
@click.option("--number", type=int, metavar="N", help="Show entry N, with its field changes and risks.")
@click.option("--changes", is_flag=True, help="Show the field changes and risks of each entry.")
@format_option("table", "text", "json")
def history(
    options: Options,
    selector: str | None,
    limit: int | None,
    number: int | None,
    changes: bool,
    output_format: str,
) -> None:
    """Show who applied what, when, and from which commit.

    With a SELECTOR (an id, a glob or KIND/GLOB), only the applies that changed an object that it fits.

    \b
    Examples:
      agentcfg history --env prod
      agentcfg history support --env prod --limit 5
      agentcfg history support --env prod --changes
      agentcfg history --env prod --number 12
      agentcfg history 'provider/*' --env prod --format json
    """
    from agentcfg.ledger.target import open_target
    from agentcfg.queries.past import chosen_entries, with_details
    from agentcfg.render.history import history_json, history_table, history_text

    with open_target(load_environment(options)) as target:
        entries, store = chosen_entries(target.ledger, selector, number, limit), target.store.identity
        detailed = with_details(target.ledger, entries, selector) if changes or number is not None else []
    if output_format == "json":
        print_result(history_json(store, detailed or entries))
    elif entries:
        print_lines(history_text(detailed) if detailed else history_table(entries))
    else:
        which = "" if selector is None else f" that changed {quote(selector)}"
        meant = f" Did you mean {quote(corrected)}?" if (corrected := respelt(selector or "")) else ""
        if selector and selector.lstrip("#").isdecimal():
            meant = f" To see that entry, pass --number {selector.lstrip('#')}."
        which = which if number is None else f" with number {number}{which}"
        print_lines([f"The ledger has no apply to {store}{which}.{meant}"], err=True)


@click.command("access")
@project_options(store=True)
@click.option("--tool", metavar="GLOB", help="Only these tools, as SERVICE/NAME.")
@click.option("--agent", metavar="GLOB", help="Only these agents.")
@click.option("--caller", metavar="anyone|KEY", help="Only what anyone, or this virtual key, can reach.")
@click.option("--unasked", is_flag=True, help="Only tools that run without approval.")
@click.option("--destructive", is_flag=True, help="Only tools that are locked as destructive, or not locked.")
@click.option(
    "--from", "origin", type=click.Choice(["sources", "store"]), default="sources", help="What to read."
)
@format_option("table", "json", "csv")
def access(options: Options, origin: str, output_format: str, **filters: Any) -> None:
    """Show who can make which tool run.

    It reads the sources. With `--from store` it reads all that the store holds, and shows which apply
    granted each power, and who approved it.

    \b
    Examples:
      agentcfg access --env prod --caller anyone
      agentcfg access --env prod --tool 'tickets/close*' --unasked --from store
    """
    rows, notices = find_access(options, Filters(**filters), origin)
    if rows or output_format != "table":
        print_result({"table": access_table, "json": access_json, "csv": access_csv}[output_format](rows))
    else:
        print_lines([f"Nothing in the {origin} gives such access."], err=True)
    print_lines(notices, err=True)


@click.command("tools")
@click.argument("glob", metavar="[GLOB]", required=False)
@project_options(paths=False)
@format_option("table", "json", "csv")
def tools(options: Options, glob: str | None, output_format: str) -> None:
    """List the locked tools, and the agents that have them.

    It reads the lock file and the sources, and asks no server. GLOB picks by SERVICE/NAME, or by either.

    \b
    Examples:
      agentcfg tools --env prod
      agentcfg tools 'tickets/close*' --env prod --format json
    """
    from agentcfg.queries.tools import list_tools
    from agentcfg.render.tools import tools_csv, tools_json, tools_table

    rows, notices = list_tools(options, glob)
    print_result({"table": tools_table, "json": tools_json, "csv": tools_csv}[output_format](rows))
    print_lines(notices, err=True)
