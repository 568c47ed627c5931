"""`agentcfg init` and `import`: the commands that write a new project."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from agentcfg.cli.options import PATH, format_option, project_options
from agentcfg.cli.output import print_lines, print_result
from agentcfg.compose.project import Options
from agentcfg.errors import UsageError
from agentcfg.model.kinds import Key, counted
from agentcfg.outputs.objects import ImportOutput
from agentcfg.render.lines import Line, table
from agentcfg.rewrite.scaffold import SAMPLE_SERVER, Scaffold, init_project
from agentcfg.text import plural


@click.command("init")
@click.argument("folder", metavar="[DIR]", default=".", type=PATH)
def init(folder: Path) -> None:
    """Write a small project that works at once.

    It has a template, one agent with a test and sample tools, schemas for your editor, a .gitignore and
    pre-commit hooks. No existing file is changed: where one needs a few more lines, they are shown.

    \b
    Examples:
      agentcfg init
      agentcfg init support-agents
    """
    print_lines(_init_report(init_project(folder)))


def _init_report(scaffold: Scaffold) -> Iterator[Line]:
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
    if SAMPLE_SERVER in scaffold.created:
        yield ""
        yield [(f"To talk to the agent, with Ollama and {SAMPLE_SERVER} running:", "bold")]
        yield '  agentcfg run assistant "What is ticket 7 about?"'


@click.command("import")
@click.argument("folder", metavar="DIR", type=PATH)
@project_options(paths=False, store=True)
@click.option(
    "--from", "file", metavar="FILE", type=PATH, help="Import the MCP servers of Claude, Cursor or VS Code."
)
@click.option("--name", metavar="NAME", help="The new project's name. Default: DIR's.")
@format_option("text", "json")
def import_store(
    folder: Path, options: Options, file: Path | None, name: str | None, output_format: str
) -> None:
    """Write a project from a store, or from a file of MCP servers.

    Each object gets a file, and long prompts become Markdown files. Secrets stay out: the variables to set
    are listed. No file is overwritten. A store is only read, and the new project's first plan is empty.
    With --from, DIR may be an existing project too, whose project file then gains those variables.

    \b
    Examples:
      agentcfg import support-agents --store http://localhost:8019
      agentcfg import ../recovered --env prod --format json
      agentcfg import . --from ~/.cursor/mcp.json
    """
    from agentcfg.rewrite.importing.export import export_store
    from agentcfg.rewrite.importing.servers import import_servers

    if name is not None and not name.strip():
        raise UsageError("the project's name is empty", hint="give `--name` a name, or leave it out")
    if file and options != Options():
        raise UsageError("--from reads no store and no other project", hint="give only DIR, FILE and --name")
    output = import_servers(file, folder, name) if file else export_store(options, folder, name)
    print_result(output if output_format == "json" else _import_report(output, file))


def _import_report(output: ImportOutput, file: Path | None) -> Iterator[Line]:
    """What was imported and left out, the variables to set, and what to do next."""
    counts = counted(Counter(item["kind"] for item in output["objects"]))
    place = "this folder" if output["directory"] == "." else output["directory"]
    yield [(f"Imported {counts} into {place}.", "bold green")]
    if output["factories"]:
        yield f"Custom factories: {', '.join(output['factories'])}"
    yield from output["notices"]
    yield from _skipped(output, "" if file else "; these stay in the store as they are")
    yield from _variables(output)
    if output["secrets"] and file:
        yield f"Their values are in {file}, or where its placeholders led."
    elif output["secrets"]:
        yield "`agentcfg get KIND/ID --format yaml --show-secrets` shows the values that the store holds."
    yield from ("", [("Next:", "bold")])
    if output["directory"] != ".":
        yield f"  cd {shlex.quote(output['directory'])}"
    if file:
        yield from ("  agentcfg validate", "  agentcfg lock    # asks each server for its tools")
        return
    apply = "agentcfg apply --adopt" if output["needs_adopt"] else "agentcfg apply"
    yield f"  {'agentcfg plan':{len(apply)}}    # shows no changes"
    yield f"  {apply}    # writes no object, and records that this project owns them"


def _skipped(output: ImportOutput, remark: str) -> Iterator[Line]:
    if not output["skipped"]:
        return
    yield from ("", [(f"Not imported{remark}:", "bold yellow")])
    for item in output["skipped"]:
        yield f"  {Key(item['kind'], item['id'])}: {item['reason']}"
        if item["file"]:
            yield f"    to manage it, mend {item['file']} and move it, with what it includes, up one folder"


def _variables(output: ImportOutput) -> Iterator[Line]:
    rows = [[item["name"], f"the setting {item['setting']}"] for item in output["connection_variables"]]
    for secret in output["secrets"]:
        first, *others = secret["uses"]
        more = f", and {plural(len(others), 'other place')}" if others else ""
        rows.append([secret["name"], f"{first['path']} of {Key(first['kind'], first['id'])}{more}"])
    if rows:
        yield from ("", [("Set these variables first:", "bold")])
        yield from (["  ", *line] for line in table(("NAME", "FILLS"), rows))
