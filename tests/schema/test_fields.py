"""The field reference, and `explain FIELD.PATH`."""

import re

import pytest

from agentcfg.model.documents import DOCUMENTS
from agentcfg.rules.pages import load_pages
from agentcfg.schema.fields import all_fields, documents, find_fields
from agentcfg.schema.files import load_schema
from scripts.field_reference import FOLDER, pages


def test_the_reference_is_current():
    current = {path.name: path.read_text("utf-8") for path in FOLDER.iterdir()} == pages()
    assert current, "run: make generate"


@pytest.mark.parametrize("name", [*(kind.slug for kind in DOCUMENTS.values()), "bundle", "project"])
def test_explain_prints_a_page_which_has_every_field_of_the_schema(ws, name):
    page = (FOLDER / f"{name}.md").read_text("utf-8")
    assert ws.run("explain", name, "--format", "markdown", code=0).out.startswith(page.partition("\n\n")[2])
    inner = (
        () if name in ("template", "bundle") else load_schema(f"compiled-{name}").get("$defs", {}).values()
    )
    for model in (load_schema(name), *inner):
        for key, field in model["properties"].items():
            start = field["description"].partition(" Required.")[0]
            assert re.search(rf"(?m)^\| `{key}` \| .* \| {re.escape(start)}", page), key


def test_every_path_finds_its_field_and_no_rule_hides_a_document():
    for field in all_fields():
        assert find_fields(field.path)[0].path == field.path
    assert load_pages().keys().isdisjoint(documents())


def test_a_block_shows_its_fields_with_their_types_and_values(ws):
    out = ws.run("explain", "agent.runtime.builtin.permissions", code=0).out
    assert "\n  auto_approve_tools  list of text\n" in out
    assert "`interactive`" in out
    assert "`planexecute`" in ws.run("explain", "runtime.builtin.topology.kind", code=0).out


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("LLMRoute.protocol", "llm-route.protocol  text"),
        ("virtual_key.expires_at", "virtual-key.expires_at  text"),
        ("runtime.builtin.tools[0].tools", "agent.runtime.builtin.tools.tools  list of text"),
        ("runtime.acp.env.HOME", "agent.runtime.acp.env  map of text"),
        ("environments.prod.approval.timeout", "project.environments.NAME.approval.timeout  duration"),
        ("agent.environments.prod.disabled", "agent.disabled  true or false"),
        ("policy.budget", "agent.policy.budget  block"),
        ("max_deletes", "project.max_deletes  integer from 0"),
    ],
)
def test_a_path_may_be_written_as_in_a_file_or_a_plan(ws, written, meant):
    assert ws.run("explain", written, code=0).out.splitlines()[0] == meant


def test_a_path_of_several_kinds_shows_each(ws):
    out = ws.run("explain", "match_policy.host", code=0).out
    assert re.findall(r"(?m)^(\S+)\.match_policy", out) == ["llm-route", "mcp-route", "agent-route"]


@pytest.mark.parametrize(
    ("written", "hint"),
    [
        ("agnet.runtime.bultin.modle", 'did you mean "agent.runtime.builtin.model"?'),
        ("agent.system_prompt", 'the nearest is "agent.runtime.builtin.system_prompt"'),
        ("auto_approve_tool", 'the nearest is "agent.runtime.builtin.permissions.auto_approve_tools"'),
        ("provider.network.zzz", "`agentcfg explain provider.network`"),
        (".", "`agentcfg explain agent`"),
    ],
)
def test_a_wrong_path_gets_a_hint(ws, written, hint):
    assert hint in ws.run("explain", written, code=64).err


def test_a_template_needs_less_than_an_agent(ws):
    assert "Required." in ws.run("explain", "agent.runtime", code=0).out.splitlines()[1]
    assert "Required." not in ws.run("explain", "template.runtime", code=0).out.splitlines()[1]
    assert "Required." in ws.run("explain", "template.id", code=0).out
