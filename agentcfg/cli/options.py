"""Options that several commands share."""

import functools
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

from agentcfg.cli.output import print_warnings
from agentcfg.compose.project import Options
from agentcfg.data.system_text import from_system, to_system
from agentcfg.diagnostics import Diagnostic
from agentcfg.model.project import VARIABLE_PATTERN
from agentcfg.source.host import Files, Host
from agentcfg.source.secret_files import read_env_file
from agentcfg.text import quote, series

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]
_ENV_VARIABLE = "AGENTCFG_ENV"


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
project_option = click.option(
    "--project", type=PATH, help="The project file or its folder. Default: the nearest agentcfg.yaml."
)
_OPTIONS = {
    "paths": click.argument("paths", nargs=-1, type=PATH),
    "project": project_option,
    "env": click.option(
        "--env",
        metavar="NAME",
        help=f"The environment. Where one is needed, the default is ${_ENV_VARIABLE}.",
    ),
    "vars": click.option(
        "--var", "vars", metavar="NAME=VALUE", multiple=True, callback=_parse_vars, help="Set a variable."
    ),
    "env_files": click.option(
        "--env-file",
        "env_files",
        type=PATH,
        metavar="FILE",
        multiple=True,
        help="Read secrets from this dotenv file.",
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


def gathered(argument: str, build: Callable[..., object], options: Mapping[str, Decorator]) -> Decorator:
    """Add the options, and hand the command `build(**their values)` as one argument."""

    def decorate(function: Command) -> Command:
        @functools.wraps(function)
        def with_argument(**given: Any) -> Any:
            value = build(**{name: given.pop(name) for name in options})
            return function(**given, **{argument: value})

        command: Command = with_argument
        for option in reversed(list(options.values())):
            command = option(command)
        return command

    return decorate


def project_options(
    *, paths: bool = True, project: bool = True, env: bool = True, store: bool = False
) -> Decorator:
    """Add the options that choose a project, as the argument `options`."""
    offered = {"paths": paths, "project": project, "env": env, "store": store, "ledger": store}
    chosen = {name: option for name, option in _OPTIONS.items() if offered.get(name, True)}
    return gathered("options", _project_options, chosen)


def _project_options(env_files: tuple[Path, ...], **given: Any) -> Options:
    host = Host(may_fork=True, env_files=tuple(map(read_env_file, env_files)))
    for path, variables in host.env_files:
        if hidden := [name for name, value in variables.items() if _is_overridden(name, value)]:
            message = f"the process environment overrides {series(hidden)} of {quote(str(path), 200)}"
            hint = "to use the file's value, unset the variable"
            print_warnings([Diagnostic("overridden-secret", "warning", message, hint)])
    return Options(**given, default_env=from_system(os.environ.get(_ENV_VARIABLE, "")) or None, host=host)


def _is_overridden(name: str, value: str) -> bool:
    other_form = name.removesuffix("_FILE") if name.endswith("_FILE") else f"{name}_FILE"
    return bool(os.environ.get(other_form)) or from_system(os.environ.get(name) or value) != value


def _chosen_files(ctx: click.Context, param: click.Parameter, tracked: bool) -> Files:
    if not tracked:
        return Files()
    from agentcfg.source.tracked import TrackedFiles

    return TrackedFiles()


tracked_option = click.option(
    "--tracked", "files", is_flag=True, callback=_chosen_files, help="See only the files that git tracks."
)
"""Adds `--tracked`, as the argument `files`."""


all_projects_option = click.option(
    "--all-projects", "every", is_flag=True, help="Take every project below the working directory."
)
"""Adds `--all-projects`, as the argument `every`."""


def format_option(*formats: str) -> Decorator:
    """Add `--format`, as the argument `output_format`. The first format is the default."""
    return click.option(
        "--format", "output_format", type=click.Choice(formats), default=formats[0], help="The output format."
    )
