"""`agentcfg rotate`."""

import shlex

import click

from agentcfg.cli.applying import ApplyFlags, apply_options, run_request
from agentcfg.cli.options import project_options
from agentcfg.cli.output import Exit, print_lines
from agentcfg.cli.plan_options import as_arguments
from agentcfg.compose.project import Options
from agentcfg.compose.project_file import load_connection
from agentcfg.plan.model import PlanOptions
from agentcfg.plan.rotation import RotateRequest


@click.command("rotate")
@click.argument("selector", metavar="virtual_key/ID")
@click.option("--reason", metavar="TEXT", help="Why, for the history.")
@project_options(paths=False, store=True)
@apply_options(wait=False)
def command(options: Options, selector: str, reason: str | None, how: ApplyFlags) -> Exit:
    """Give a virtual key a new secret.

    The key keeps its id and settings, and its old secret stops working at once. No source is read, and
    no approval is needed. It works only on a gateway.

    \b
    Examples:
      agentcfg rotate virtual_key/partner --env prod --reason "it was posted in a ticket"
    """
    request = RotateRequest(load_connection(options), PlanOptions(targets=(selector,)), reason=reason)
    code = run_request(request, options, how)
    words = [
        "agentcfg",
        "get",
        "/".join(request.key),
        *as_arguments(options, sources=False),
        "--show-secrets",
    ]
    print_lines(["Read the new secret with:", f"  {shlex.join(words)}"], err=True)
    return code
