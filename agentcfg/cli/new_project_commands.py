"""`agentcfg init` and `import`: the commands that write a new project."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

import click

from agentcfg.cli.options import PATH, format_option, project_options
from agentcfg.cli.output import print_json, print_lines
from agentcfg.compose.project import Options
from agentcfg.errors import UsageError
from agentcfg.render.imported import import_text
from agentcfg.render.lines import Line
from agentcfg.rewrite.scaffold import Scaffold, init_project


@click.command("init")
@click.argument("folder", metavar="[DIR]", default=".", type=PATH)
def init(folder: Path) -> None:
    """Write a small project that works at once.

    It has one agent with a route and a test, schemas for your editor, a .gitignore and pre-commit hooks.
    No existing file is changed: where one needs a few more lines, they are shown.

    \b
    Examples:
      agentcfg init
      agentcfg init support-agents
    """
    print_lines(_report(init_project(folder)))


def _report(scaffold: Scaffold) -> Iterator[Line]:
    def shown(name: str) -> str:
        return os.path.normpath(scaffold.root / name)

    for name in scaffold.created:
        yield [("created", "green"), f"  {shown(name)}"]
    for name in scaffold.kept:
        yield [("kept", "yellow"), f"     {shown(name)}"]
    for name, text in scaffold.to_add.items():
        yield ""
        yield [(f"Add this to {shown(name)}:", "bold")]
        yield from ("", *text.splitlines())
    yield ""
    yield [("Next:", "bold")]
    if scaffold.root.resolve() != Path.cwd():
        yield f"  cd {shlex.quote(str(scaffold.root))}"
    yield from (f"  agentcfg {name}" for name in ("validate", "test", "plan", "apply"))


@click.command("import")
@click.argument("folder", metavar="DIR", type=PATH)
@project_options(paths=False, store=True)
@click.option("--name", metavar="NAME", help="The new project's name. Default: DIR's.")
@format_option("text", "json")
def import_store(folder: Path, options: Options, name: str | None, output_format: str) -> None:
    """Write what a store holds as a new project.

    Its first plan is empty. Each object gets a file, and long prompts become Markdown files.
    Secrets stay out: the variables to set are listed. No file is overwritten, and the store is only read.

    \b
    Examples:
      agentcfg import support-agents --store http://localhost:8019
      agentcfg import ../recovered --env prod --format json
    """
    from agentcfg.rewrite.importing.export import export_store

    if name is not None and not name.strip():
        raise UsageError("the project's name is empty", hint="give `--name` a name, or leave it out")
    output = export_store(options, folder, name)
    if output_format == "json":
        print_json(output)
    else:
        print_lines(import_text(output))
