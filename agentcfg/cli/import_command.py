"""`agentcfg import`."""

from collections.abc import Mapping
from pathlib import Path

import click

from agentcfg.cli.known_secrets import defined_objects
from agentcfg.cli.options import format_option, project_options
from agentcfg.cli.output import Exit, print_json, print_lines
from agentcfg.compiler import load_environment
from agentcfg.compose.project import Options
from agentcfg.errors import UsageError
from agentcfg.model.objects import Key
from agentcfg.render.imported import import_json, import_text
from agentcfg.rewrite.importer import Found, NewProject, check_folder, import_project
from agentcfg.rewrite.importing.names import Names, file_stem
from agentcfg.rewrite.importing.settings import Connection
from agentcfg.store.connect import DEFAULT_LEDGER, default_store, open_target
from agentcfg.store.records import Record
from agentcfg.store.state import normalized, read_state
from agentcfg.text import plural, quote, series


@click.command("import")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path, readable=False))
@project_options(paths=False, store=True)
@click.option("--name", metavar="NAME", help="The new project's name. Default: DIR's.")
@format_option("text", "json")
def command(folder: Path, options: Options, name: str | None, output_format: str) -> Exit:
    """Write what a store holds as a project whose first plan is empty.

    Each agent and agent route gets a file, and long prompts become Markdown files. Secrets stay out: the
    variables to set are listed. No file is overwritten, and the store is only read.

    \b
    Examples:
      agentcfg import support-agents --store http://localhost:8019
      agentcfg import recovered --env prod --format json
    """
    if name is not None and not name.strip():
        raise UsageError("the project's name is empty", hint="give `--name` a name, or leave it out")
    check_folder(folder)
    environment = load_environment(options)
    with open_target(environment) as target:
        state = read_state(target)
    existing, records, gates = state.existing, state.records, state.gates

    name = name or file_stem(folder.resolve().name)
    variables = Names("_")
    connection = Connection(environment, folder, variables)
    settings = connection.settings(
        default_store(environment), DEFAULT_LEDGER, gates.approval, gates.protect.get(name, ())
    )
    project = NewProject(name, environment.name, settings)
    defined = defined_objects(options)
    found = [
        Found(item.key, item.wire, state.sensitive_paths(item.key, defined.get(item.key)), item.unwritable)
        for item in map(normalized, existing.objects.values())
    ]
    imported = import_project(folder, found, project, variables)

    owned = {key: records[key] for key in imported.files if key in records and records[key].project != name}
    notices = [*existing.notices, *_ownership(owned)]
    output = import_json(folder, project, imported, connection.variables, notices)
    if output_format == "json":
        print_json(output)
    else:
        print_lines(import_text(output))
    return Exit.OK


def _ownership(owned: Mapping[Key, Record]) -> list[str]:
    if not owned:
        return []
    owners = series(sorted({quote(record.project) for record in owned.values()}))
    return [
        f"The ledger gives {plural(len(owned), 'object')} to {owners}: taking over needs `apply --adopt`."
    ]
