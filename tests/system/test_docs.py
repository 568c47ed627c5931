"""The manual's commands parse, its YAML meets the schemas, and its paths exist."""

import re
import shlex

import click
import pytest

from agentcfg.cli.main import COMMANDS, cli
from agentcfg.schema.check import schema_findings
from agentcfg.source.reader import read_text
from tests.support.manual import blocks
from tests.support.workspace import REPO

PAGES = {name: REPO / name for name in ("README.md", "CHANGELOG.md")} | {
    path.relative_to(REPO / "docs").as_posix(): path for path in sorted((REPO / "docs").rglob("*.md"))
}
each_page = pytest.mark.parametrize("name", PAGES)


def parse(command, words, parent=None):
    if isinstance(command, click.Group) and words and not words[0].startswith("-"):
        context = click.Context(command, parent)
        return parse(command.get_command(context, words[0]), words[1:], context)
    return command.make_context(command.name, words, parent)


@each_page
def test_commands_parse_and_yaml_meets_its_schema(name):
    for language, _, text in blocks(PAGES[name]):
        for line in (
            re.findall(r"^\$ agentcfg ([^>|#\n]*)", text, re.MULTILINE) if language == "console" else ()
        ):
            assert parse(cli, shlex.split(line)), line
        if language == "yaml":
            source = read_text(text, name)
            assert source.diagnostics == []
            for data in (document.data for document in source.documents):
                schema = "project" if "name" in data and "id" not in data else "source"
                assert schema_findings(schema, data) == [], text


@each_page
def test_links_and_paths_lead_somewhere(name):
    prose = re.sub(r"(?ms)^```.*?^```$", "", PAGES[name].read_text("utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = PAGES[name].parent / target if target else PAGES[name]
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]
    for path in re.findall(r"`((?:agentcfg|tests|schemas|examples|benchmarks|docs|\.ci)/[\w./-]*)`", prose):
        assert (REPO / path).exists(), path


def test_the_readme_lists_every_page_and_the_command_page_every_command():
    readme, commands = (
        PAGES["README.md"].read_text("utf-8"),
        PAGES["reference/commands.md"].read_text("utf-8"),
    )
    listed = [
        name for name in PAGES if PAGES[name].parent != REPO and not name.startswith("reference/fields/")
    ]
    assert [name for name in listed if f"(docs/{name})" not in readme] == []
    assert [name for name in COMMANDS if f"| `{name}" not in commands] == []
