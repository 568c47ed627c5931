"""Options that several commands share."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from agentcfg.compose.project import Options
from agentcfg.data.system_text import to_system
from agentcfg.model.project import VARIABLE_PATTERN
from agentcfg.source.host import Files, Host
from agentcfg.source.tracked import TrackedFiles

Command = Callable[..., Any]


def _parse_vars(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    parsed = [pair.partition("=") for pair in pairs]
    if not all(equals and re.fullmatch(VARIABLE_PATTERN, name) for name, equals, _ in parsed):
        raise click.BadParameter("write NAME=VALUE, with letters, digits and underscores in the name")
    return {name: value for name, _, value in parsed}


class PathType(click.Path):
    """A path on the command line, in the form that the system takes in any locale."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(to_system(str(value)), param, ctx)


PATH = PathType(path_type=Path, readable=False)
"""The type of a path that click leaves unchecked, so that the command's own error names the fault."""
_OPTIONS = {
    "paths": click.argument("paths", nargs=-1, type=PATH),
    "project": click.option(
        "--project", type=PATH, help="The project file or its folder. Default: the nearest agentcfg.yaml."
    ),
    "env": click.option("--env", metavar="NAME", help="The environment."),
    "vars": click.option(
        "--var", "vars", metavar="NAME=VALUE", multiple=True, callback=_parse_vars, help="Set a variable."
    ),
    "factories": click.option(
        "--factory",
        "factories",
        metavar="NAME",
        multiple=True,
        help="A custom topology that the gateway has.",
    ),
    "gateway_version": click.option(
        "--gateway-version", metavar="VERSION", help="The gateway's version, such as 0.5, 0.6 or 0.7.3."
    ),
    "store": click.option("--store", metavar="PATH|URL", help="Use this store, not the environment's."),
    "ledger": click.option("--ledger", metavar="PATH|URL", help="Use this ledger for a gateway."),
}


def project_options(
    *, paths: bool = True, project: bool = True, store: bool = False
) -> Callable[[Command], Command]:
    """Add the options that choose a project, and hand them to the command as one `options` argument."""
    offered = {"paths": paths, "project": project, "store": store, "ledger": store}
    names = [name for name in _OPTIONS if offered.get(name, True)]

    def decorate(function: Command) -> Command:
        @functools.wraps(function)
        def with_options(**arguments: Any) -> Any:
            options = Options(**{name: arguments.pop(name) for name in names}, host=Host(may_fork=True))
            return function(options=options, **arguments)

        command: Command = with_options
        for name in reversed(names):
            command = _OPTIONS[name](command)
        return command

    return decorate


def _chosen_files(ctx: click.Context, param: click.Parameter, tracked: bool) -> Files:
    if not tracked:
        return Files()
    return TrackedFiles()


tracked_option = click.option(
    "--tracked", "files", is_flag=True, callback=_chosen_files, help="See only the files that git tracks."
)
"""Adds `--tracked`, as the argument `files`."""


def format_option(*formats: str) -> Callable[[Command], Command]:
    """Add `--format`, as the argument `output_format`. The first format is the default."""
    return click.option(
        "--format", "output_format", type=click.Choice(formats), default=formats[0], help="The output format."
    )
