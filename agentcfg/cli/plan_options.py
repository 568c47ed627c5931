"""What `plan` and `apply` share: their options, and how to pass those on to another command."""

from collections.abc import Iterator
from dataclasses import replace

import click

from agentcfg.cli.options import gathered
from agentcfg.compose.project import Options
from agentcfg.model.environment import Environment
from agentcfg.plan.model import PlanOptions
from agentcfg.secrets.by_value import SENSITIVE, hide_literals, hide_url_credentials

PLAN_OPTIONS = {
    "prune": click.option(
        "--prune", is_flag=True, help="Delete owned objects that the sources no longer define."
    ),
    "targets": click.option(
        "--target", "targets", metavar="[KIND/]GLOB", multiple=True, help="Touch only objects that match."
    ),
    "allow_mass_delete": click.option(
        "--allow-mass-delete",
        is_flag=True,
        help="Allow deleting every owned agent, or more than `max_deletes`.",
    ),
    "adopt": click.option("--adopt", is_flag=True, help="Take over objects of another project, or of none."),
    "allow_older_commit": click.option(
        "--allow-older-commit", is_flag=True, help="Allow taking back what a newer commit applied."
    ),
    "allow_overwrite_drift": click.option(
        "--allow-overwrite-drift", is_flag=True, help="Allow overwriting a change made in the store."
    ),
    "allow_undo_rollback": click.option(
        "--allow-undo-rollback", is_flag=True, help="Allow making an edit again that a rollback took back."
    ),
    "store_moved": click.option(
        "--store-moved", is_flag=True, help="Carry the ledger's rows over from the gateway's earlier address."
    ),
}
plan_options = gathered("flags", PlanOptions, PLAN_OPTIONS)
"""Adds the options that shape a plan, as the argument `flags`."""


def as_arguments(options: Options, environment: Environment, *, sources: bool) -> Iterator[str]:
    """The arguments that lead another command to the same ledger and, with `sources`, to the same objects."""
    if options.default_env and environment.in_project:  # whoever runs the other command may have another
        options = replace(options, env=environment.name)
    for name in ("project", "env", "store", "ledger", "gateway_version"):
        if (value := getattr(options, name)) is not None:
            yield from (f"--{name.replace('_', '-')}", hide_url_credentials(str(value)))
    if sources:
        for name, value in options.vars.items():
            is_secret = name in environment.secret_names
            yield from ("--var", f"{name}={SENSITIVE if is_secret else hide_literals(None, value)}")
        for file in options.host.env_files:
            yield from ("--env-file", str(file.path) if file.path.is_file() else "FILE")
        for name in options.factories:
            yield from ("--factory", name)
        yield from map(str, options.paths)
