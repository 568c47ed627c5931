"""`agentcfg migrate`."""

from pathlib import Path

import click

from agentcfg.cli.options import PATH, project_option
from agentcfg.cli.output import Exit, print_diagnostics, print_lines, print_result
from agentcfg.errors import UsageError
from agentcfg.model.project import PROJECT_FILE
from agentcfg.model.versions import DEFAULT_VERSION, GatewayVersion, parse_version
from agentcfg.render.lines import diff_lines
from agentcfg.rewrite.migration.forward import VersionStep
from agentcfg.rewrite.migration.migrate import Migration, migrate, require_bundle
from agentcfg.rewrite.migration.project import Upgrade, upgrade_bundle, upgrade_project
from agentcfg.rewrite.preview import is_safe_to_print, masked_diff
from agentcfg.text import plural
from agentcfg.yamledit.text_file import TextFile, write_all


@click.command("migrate")
@click.argument("file", type=PATH, required=False)
@click.option(
    "--to", "target", type=parse_version, metavar="VERSION", help="The version, such as 0.6 or 0.7.3."
)
@project_option
@click.option("--write", is_flag=True, help="Replace the files. Without this, nothing is written.")
def command(file: Path | None, target: GatewayVersion | None, project: Path | None, write: bool) -> Exit:
    """Take a bundle or a project to a later gateway version, keeping comments.

    FILE is a bundle. Without --to it goes from v0.4 to v0.5. With --to and no FILE, the whole project is
    converted, all files or none. What needs a person is listed, and an error among that gives exit code 1.

    Without --write a converted bundle is printed. For a project, or a bundle that may hold a secret, a
    masked diff is printed instead, which can't be applied by mistake.

    \b
    Examples:
      agentcfg migrate gateway.bundle.yaml --write
      agentcfg migrate --to 0.7.3
      agentcfg migrate --to 0.7.3 --write
    """
    if file and project:
        raise UsageError("FILE and --project can't be used together", hint="name a bundle or a project")
    if file and not file.is_dir() and file.name != PROJECT_FILE:
        upgrade = _bundle(TextFile.read(file, file.as_posix()), target)
        closing = _finish_bundle(upgrade.files[0], target or DEFAULT_VERSION, write=write)
    elif target:
        upgrade = upgrade_project(file or project, target)
        closing = _finish_project([each for each in upgrade.files if each.needed], target, write=write)
    else:
        raise UsageError("name a bundle, or pass --to", hint="for a project: `agentcfg migrate --to 0.7.3`")
    errors = sum(found.severity == "error" for found in upgrade.findings)
    _print_rest(upgrade, write=write)
    print_lines([closing], err=True)
    if errors:
        print_lines([f"A person must still mend {plural(errors, 'error')}."], err=True)
    return Exit.FAILED if errors else Exit.OK


def _bundle(source: TextFile, target: GatewayVersion | None) -> Upgrade:
    if target:
        return upgrade_bundle(source, target)
    require_bundle(source)
    return Upgrade([migrate(source, VersionStep(DEFAULT_VERSION, DEFAULT_VERSION))], [], [])


def _finish_bundle(migration: Migration, target: GatewayVersion, *, write: bool) -> str:
    """Write the converted bundle, or print it or a masked diff. Returns the line that says which it was."""
    name, changed = migration.file.name, [migration] if migration.needed else []
    if write:
        write_all([each.file.rewrite(each.text) for each in changed])
        closing = f"Converted {name} to {target}. Check it with `agentcfg validate"
        closing += "`." if target == DEFAULT_VERSION else f" --gateway-version {target}`."
    elif is_safe_to_print(migration.result):
        print_result(migration.text)
        closing = f"Nothing was written. Add --write to replace {name}."
    else:
        _print_diffs(changed)
        closing = (
            f"The bundle may hold secrets, so this is only a masked diff. Add --write to convert {name}."
        )
    if migration.needed:
        return closing
    return (
        f"{name} is already a v0.5 bundle." if target == DEFAULT_VERSION else f"Nothing to convert in {name}."
    )


def _finish_project(changed: list[Migration], target: GatewayVersion, *, write: bool) -> str:
    """Write the files, or print masked diffs. Returns the line that says which it was."""
    files = plural(len(changed), "file")
    if not changed:
        return f"Nothing to convert for {target}."
    if write:
        write_all([each.file.rewrite(each.text) for each in changed])
        return f"Converted {files} to {target}. Check the project with `agentcfg validate`."
    _print_diffs(changed)
    return f"Nothing was written. Add --write to convert {files} to {target}."


def _print_diffs(migrations: list[Migration]) -> None:
    for each in migrations:
        print_lines(diff_lines(masked_diff(each.file.name, each.file.text, each.text)))


def _print_rest(upgrade: Upgrade, *, write: bool) -> None:
    """Print what was changed, and what is left to a person."""
    for each in upgrade.files:
        where = f"{each.file.name}: " if upgrade.files[1:] else ""
        print_lines((f"note: {where}{note}" for note in each.notes), err=True)
    if upgrade.findings:
        lines = "" if write else " (the lines are those of the converted files)"
        print_lines(["", [(f"These need a person{lines}:", "bold")], ""], err=True)
        print_diagnostics(upgrade.findings)
    if upgrade.store_steps:
        steps = (f"  {number}. {step}" for number, step in enumerate(upgrade.store_steps, 1))
        title = "On the gateway's own store, for each version that it has yet to reach:"
        print_lines(["", [(title, "bold")], *steps], err=True)
    if upgrade.findings or upgrade.store_steps:
        print_lines([""], err=True)
