"""`agentcfg explain` and `schema`: the commands that print the reference, and need no project."""

import re
from pathlib import Path

import click

from agentcfg.cli.options import PATH, format_option
from agentcfg.cli.output import print_lines, print_result
from agentcfg.errors import AgentcfgError, UsageError
from agentcfg.files import create_file, replace_file
from agentcfg.render.fields import field_markdown, field_text
from agentcfg.render.lines import paragraphs
from agentcfg.render.rule_pages import page_markdown, page_text, pages_table, reference_markdown
from agentcfg.rules.catalog import RULES
from agentcfg.rules.pages import Page, load_pages
from agentcfg.schema.fields import all_fields, find_fields
from agentcfg.schema.files import file_name
from agentcfg.schema.generate import schema_files
from agentcfg.text import nearest, plural, quote, series, suggest

_CONTRACT_NUMBER = re.compile(r"([almnx])([0-9]{1,2})")


@click.command("explain")
@click.argument("name", metavar="[RULE|FIELD.PATH]", required=False)
@format_option("text", "markdown")
def explain(name: str | None, output_format: str) -> None:
    """Say what a rule, a risk or a field means.

    RULE is the id in a finding. FIELD.PATH is a kind of document or `project`, a field in one, or both.
    Without either, the rules are listed.

    \b
    Examples:
      agentcfg explain
      agentcfg explain unbounded-loop
      agentcfg explain virtual-key
      agentcfg explain agent.runtime.builtin.permissions
    """
    if name is None:
        every = load_pages().values()
        print_result(reference_markdown(every) if output_format == "markdown" else pages_table(every))
        return
    pages = _find_pages(name)
    fields = [] if pages else find_fields(name.strip())
    if not pages and not fields:
        raise UsageError(f"there is no rule or field {quote(name)}", hint=_hint(name))
    if output_format == "markdown":
        sections = [f"### {page.id}\n\n{page_markdown(page)}" for page in pages]
        print_result("\n\n".join([*sections, *map(field_markdown, fields)]))
    else:
        print_lines(paragraphs([*map(page_text, pages), *map(field_text, fields)]))


def _find_pages(name: str) -> list[Page]:
    """The page with this id, or those of the rules that cover a number of the gateway's Agent contract."""
    pages, wanted = load_pages(), name.strip().lower()
    if wanted in pages:
        return [pages[wanted]]
    if match := _CONTRACT_NUMBER.fullmatch(wanted):
        number = f"{match[1].upper()}{match[2]:0>2}"
        if covering := [
            page for page in pages.values() if page.id in RULES and number in RULES[page.id].contract
        ]:
            return covering
        hint = "only what can be seen in the sources has a rule; `agentcfg explain` lists them"
        raise UsageError(f"no rule covers {number}", hint=hint)
    return []


def _hint(name: str) -> str:
    """The rule or field that was most likely meant, or else where to look."""
    start, _, last = name.rpartition(".")
    if start and (corrected := find_fields(name, misspelt=True)):
        return f"did you mean {quote(corrected[0].path, 200)}?"
    outer = find_fields(start)
    paths: dict[str, str] = {} if start else {page: page for page in load_pages()}
    for field in all_fields():
        if not outer or field.path.startswith(f"{outer[0].path}."):
            paths.setdefault(field.name, field.path)
    if outer:
        elsewhere = f"`agentcfg explain {outer[0].path}` says what can stand there"
    else:
        elsewhere = (
            "`agentcfg explain` lists the rules, and `agentcfg explain agent` the fields of an agent; "
            "a team's policy has only its message"
        )
    closest = nearest(last, paths)
    return f"the nearest is {quote(paths[closest], 200)}; {elsewhere}" if closest else elsewhere


@click.command("schema")
@click.argument("name", required=False)
@click.option("--out", metavar="DIR", type=PATH, help="Write the schemas into this folder.")
@click.option("--check", is_flag=True, help="Write nothing; fail if the folder (default: schemas) is stale.")
def schema(name: str | None, out: Path | None, check: bool) -> None:
    """Print or write the JSON Schemas of sources and of JSON output.

    Prints the schema NAME, by default `agent`. With --out or --check, it takes them all unless NAME is given.

    \b
    Examples:
      agentcfg schema project
      agentcfg schema --out schemas
      agentcfg schema --out schemas --check
    """
    files = schema_files()
    if name is not None:
        if file_name(name) not in files:
            names = [file.removesuffix(file_name("")) for file in files]
            raise UsageError(
                f"there is no schema {quote(name)}",
                hint=suggest(name, names, f"use {series(names, 'or', 99)}"),
            )
        files = {file_name(name): files[file_name(name)]}
    if check:
        _check(out or Path("schemas"), files)
    elif out:
        for file, text in files.items():
            if not create_file(out / file, text):
                replace_file(out / file, text)
        print_lines([f"Wrote {plural(len(files), 'schema')} to {out}."])
    else:
        print_result(files[file_name(name or "agent")])


def _check(folder: Path, files: dict[str, str]) -> None:
    stale = [
        file
        for file, text in files.items()
        if not (folder / file).is_file() or (folder / file).read_text("utf-8", "replace") != text
    ]
    if stale:
        message = f"missing or stale in {folder}: {series(stale)}"
        raise AgentcfgError(message, hint=f"run `agentcfg schema --out {folder}`", rule="stale-schema")
    print_lines([f"The schemas in {folder} are up to date."])
