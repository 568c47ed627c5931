"""`agentcfg rename`."""

import click

from agentcfg.cli.options import project_options
from agentcfg.cli.output import Exit, print_diagnostics, print_lines
from agentcfg.compose.project import Options
from agentcfg.editing.rename import rename
from agentcfg.errors import UsageError
from agentcfg.model.names import Symbol
from agentcfg.render.lines import diff_lines
from agentcfg.rewrite.preview import masked_diff
from agentcfg.source.reader import decode_text
from agentcfg.text import plural, quote
from agentcfg.yamledit.text_file import write_all


@click.command("rename")
@click.argument("old", metavar="KIND/OLD")
@click.argument("new")
@project_options(paths=False, env=False)
@click.option("--diff", is_flag=True, help="Write nothing. Show the changes, with sensitive values masked.")
def command(old: str, new: str, options: Options, diff: bool) -> Exit:
    """Give an object or a template another id, wherever it is used.

    That takes in tool names, policies, tests, the project file and the lock file. It writes all files or
    none, and lists them on stdout. A use that it can't rewrite is listed, and gives exit code 1.

    \b
    Examples:
      agentcfg rename mcp_service/files documents --diff
      agentcfg rename agent/support helpdesk
      agentcfg rename template/base baseline
    """
    kind, slash, name = old.partition("/")
    if not slash:
        raise UsageError(f"{quote(old)} names no kind", hint=f"write KIND/ID, as in {quote(f'agent/{old}')}")
    result = rename(options, Symbol(kind, name), new.removeprefix(f"{kind}/"))
    if result.effects:
        title = [("At the next apply:", "bold")]
        print_lines([title, *(f"  {effect}" for effect in result.effects), ""], err=True)
    if diff:
        for file in result.rewrites:
            print_lines(diff_lines(masked_diff(file.name, decode_text(file.before), decode_text(file.after))))
    else:
        write_all(result.rewrites)
        print_lines(file.name for file in result.rewrites)
    if result.left:
        print_lines(["", [("These need a person:", "bold")], ""], err=True)
        print_diagnostics(result.left)
        print_lines([""], err=True)
    what = f"{quote(old)} to {quote(new)} in {plural(len(result.rewrites), 'file')}"
    closing = f"Nothing was written. Without --diff, this renames {what}" if diff else f"Renamed {what}"
    rest = f", but for {plural(len(result.left), 'place')} above" if result.left else ""
    print_lines([f"{closing}{rest}."], err=True)
    return Exit.FAILED if result.left else Exit.OK
