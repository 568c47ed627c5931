"""Completion, hover, navigation, fixes, renames and formatting, on the example project."""

import sys

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

pytestmark = pytest.mark.asyncio(loop_scope="module")
each_encoding = pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])

SUPPORT, NEW = "agents/support.yaml", "agents/new.yaml"
HEAD = "id: new\nname: New\n"
BUILTIN = f"{HEAD}runtime:\n  builtin:\n"
TOOLS = f"{BUILTIN}    tools:\n      - mcp_service_id: docs\n"
# A buffer, some of what is offered, and some of what is not.
COMPLETIONS = [
    ("‸", "id kind runtime extends", "builtin"),
    (f"{HEAD}ru‸\ndescription: x\n", "runtime", "id name description"),
    (f"{HEAD}runtime:\n  ty‸pe: acp\n", "type builtin", "id"),
    (f"{HEAD}runtime:\n  type: ‸\n", "acp builtin http", "type"),
    (f"{HEAD}runtime: {{type: acp, acp: {{‸", "agent_type cwd", "type"),
    (f"{HEAD}disabled: ‸", "true false", ""),
    ("kind: ‸", "Template Policy MCPService", ""),
    (f"{HEAD}---\nkind: MCPService\n‸\n---\n[", "transport", "runtime"),
    (f"{HEAD}extends: [baseline, ‸\nruntime: {{}}\n", "served long-conversation", "support"),
    (f"{HEAD}extends:\n  - 'se‸", "served", ""),
    (f"{HEAD}only_in: [‸]\n", "dev staging prod", ""),
    (f"{HEAD}environments:\n  dev: {{}}\n  ‸\n", "staging prod", "dev"),
    (f"{HEAD}environments:\n  prod:\n    runtime:\n      ‸\n", "builtin", "prod"),
    (f"{HEAD}environments:\n  prod:\n    ‸\n", "id runtime companions", "kind extends only_in environments"),
    (f"{HEAD}description: On ${{MO‸\n", "MODEL OPENAI_API_KEY AGENT_ID", ""),
    (f"{BUILTIN}    tools:\n      - ‸\n", "mcp_service_id tools", "docs"),
    (f"{BUILTIN}    tools:\n      - ‸\n        tools: [search]\n", "mcp_service_id", "tools"),
    (f"{BUILTIN}    tools:\n      - mcp_service_id: ‸\n", "docs tickets", "support"),
    (f"{TOOLS}        tools: [search, ‸\n", "read_page", "get_ticket docs/search"),
    (f"{TOOLS}        tools: [‸".replace("name: New", "name: [{'"), "read_page", "get_ticket"),
    (
        f"{BUILTIN}    permissions: {{auto_approve_tools: [docs/‸]}}\n",
        "docs/search tickets/get_ticket",
        "search",
    ),
    (f"{BUILTIN}    model: {{llm_route_id: ‸}}\n", "support-chat", "docs"),
    (f"{BUILTIN}    system_prompt: {{‸}}\n", "$file $join", ""),
    (f"{BUILTIN}    system_prompt: {{$file: ../‸}}\n", "../prompts/ ../skills/", ""),
    (f"{BUILTIN}    system_prompt: {{$file: ../prompts/s‸\n", "../prompts/support.md", ""),
    (f"{BUILTIN}    system_prompt: {{$file: ../../‸}}\n", "", ""),
    (f"{BUILTIN}    system_prompt: |\n      Be kind.\n      ‸\n", "", ""),
    (f"{HEAD}# extends: [‸\n", "", ""),
    (f"{HEAD}companions:\n  - ‸\n", "kind", "runtime"),
    (f"{HEAD}companions:\n  - kind: ‸\n", "VirtualKey", "Agent"),
    (f"{HEAD}companions:\n  - kind: VirtualKey\n    ‸\n", "allowed_route_ids", "runtime"),
    ("kind: Test\nagent: ‸\n", "support triage", "docs"),
    ("kind: GatewayBundle\nproviders:\n  - id: p\n    ‸\n", "provider_type", "runtime"),
    ("id: ‸\n", "", ""),
    ("ki‸", "kind", ""),
    ("kind: Te‸\n", "Template Test", ""),
    ("kind: Template\ni‸\n", "id", ""),
    ("version: 3\nservices: {}\nna‸: x\n", "", ""),
    (f"{HEAD}extends: [\n  baseline,  # first\n  ‸\n]\n", "served", "$file"),
    (f"{HEAD}description: First,\n‸\n", "runtime", "name"),
]


async def test_completion_offers_what_fits_the_place_in_a_half_typed_buffer(ws, start_editor):
    ws.copy_example()
    async with start_editor(ws.root) as editor:
        for text, offered, not_offered in COMPLETIONS:
            editor.type(NEW, text)
            await editor.findings()  # as after a pause in the typing
            found = (await editor.complete(NEW, text)).keys()
            assert found >= {*offered.split()} and found.isdisjoint(not_offered.split()), (text, found)
            assert offered or not found, (text, found)
        editor.close(NEW)
        items = await editor.complete("agents/new.json", '{\n  "id": "j",\n  "runtime": {\n    "ty‸')
        assert items["type"].text_edit.new_text == "type"
        assert "served" in await editor.complete("agents/new.json", '{"id": "j", "extends": ["‸"]}')
        for text, choice, written in [
            ("{\n  ‸\n}", "id", '"id": '),
            ('{"id": "j", "extends": [‸]}', "served", '"served"'),
            ('{"id": "j", "disabled": ‸}', "true", "true"),
            ('{"id": "j", "name": "On ${‸}"}', "MODEL", "MODEL"),
        ]:
            assert (await editor.complete("agents/new.json", text))[choice].text_edit.new_text == written
        project = editor.text("agentcfg.yaml")
        assert "AGENT_ID" not in await editor.complete("agentcfg.yaml", f"{project}ledger: ${{‸\n")
        assert "agent/support" in await editor.complete("agentcfg.yaml", f"{project}external: [‸\n")
        assert "unused-middleware" in await editor.complete("agentcfg.yaml", "rules:\n  ‸\n")
        assert "store" in await editor.complete("agentcfg.yaml", "environments:\n  dev:\n    ‸\n")


@each_encoding
async def test_completion_replaces_the_word_and_knows_other_buffers(ws, start_editor, encoding):
    ws.copy_example()
    async with start_editor(ws.root, encoding) as editor:
        editor.type("templates/new.yaml", "kind: Template\nid: unsaved\n")
        await editor.findings()
        editor.type("templates/new.yaml", "kind: Template\nid: unsaved\nruntime: {")
        for text, choice, result in [
            ("\ufeff{name: é😀, extends: [un‸sa]}", "unsaved", "\ufeff{name: é😀, extends: [unsaved]}"),
            ("name: a\u2028b\r\nrun‸\r\n", "runtime", "name: a\u2028b\r\nruntime: \r\n"),
            (f"{BUILTIN}    tools:\n      ‸", "tools", f"{BUILTIN}    tools:\n      - tools: "),
        ]:
            editor.edit(NEW, [(await editor.complete(NEW, text))[choice].text_edit])
            assert editor.text(NEW) == result


async def test_hover_explains_fields_tools_and_agents(ws, start_editor):
    ws.copy_example()
    async with start_editor(ws.root) as editor:
        field = await editor.hover(editor.replace(SUPPORT, "temperature", "temper‸ature"))
        assert field.startswith("`temperature` (number") and len(field.split("\n\n")[1]) > 10
        assert "`interactive`" in await editor.hover(editor.replace(SUPPORT, "interactive", "inter‸active"))
        tool = await editor.hover(editor.replace(SUPPORT, "read_page", "read‸_page"))
        [row] = ws.run("tools", "docs/read_page", "--env=dev", "--format=json").json["tools"]
        assert tool.startswith("`docs/read_page` (") and f"```text\n{row['description'][:40]}" in tool
        powers = await editor.hover(editor.replace(SUPPORT, "id: support", "id: sup‸port"))
        assert ws.run("access", "--agent=support", "--env=dev").out in powers
        assert await editor.hover(editor.replace(SUPPORT, "# yaml", "# ya‸ml")) is None
        editor.replace(SUPPORT, "mode: interactive", "mode: 7")
        assert "powers are not known" in await editor.hover(editor.replace(SUPPORT, "id: sup", "id: s‸up"))
        half_typed = editor.type(NEW, f"{TOOLS}        tools: [sea‸rch, \n")
        assert (await editor.hover(half_typed)).startswith("`docs/search` (read-only)")


async def test_definitions_and_references_cross_files(ws, start_editor):
    ws.copy_example()
    async with start_editor(ws.root) as editor:

        def places(locations):
            return {(name := editor.name(each.uri), editor.at(name, each.range)) for each in locations}

        async def definition(place):
            return places(await editor.client.text_document_definition_async(types.DefinitionParams(**place)))

        assert await definition(editor.replace(SUPPORT, "served", "ser‸ved")) == {
            ("templates/served.yaml", "served")
        }
        assert await definition(editor.replace(SUPPORT, "support.md", "supp‸ort.md")) == {
            ("prompts/support.md", "")
        }
        assert await definition(editor.replace(SUPPORT, "read_page", "read‸_page")) == {
            ("agentcfg.lock", "read_page")
        }
        assert await definition(editor.type(NEW, f"{HEAD}description: é😀 ${{MO‸DEL}}\n")) == {
            ("agentcfg.yaml", "MODEL")
        }
        assert await definition(editor.type(NEW, f"{HEAD}extends: [ser‸ved, \n")) == {
            ("templates/served.yaml", "served")
        }
        [(_, made_from)] = await definition(
            editor.type(NEW, f"{HEAD}routes: {{llm_route_ids: [support‸-chat]}}\n")
        )
        assert made_from == "${AGENT_ID}-chat"
        assert await definition(editor.type(NEW, "name: Ne‸w\n")) == set()

        place = editor.type(NEW, f"{HEAD}extends: [ser‸ved]\n")
        uses = {(name, "served") for name in (NEW, SUPPORT, "agents/front-desk.yaml")}
        for with_definition in (False, True):
            asked = types.ReferenceParams(types.ReferenceContext(with_definition), **place)
            found = places(await editor.client.text_document_references_async(asked))
            assert found == uses | ({("templates/served.yaml", "served")} if with_definition else set())


@each_encoding
async def test_quick_fixes_change_the_characters_of_their_finding(ws, start_editor, encoding):
    ws.copy_example()
    text = "\ufeff{name: é😀, id: new, description: d, extends: [baselin],\r\n"
    text += " runtime: {builtin: {topology: {max_iterations: 3}}}}\r\n"
    async with start_editor(ws.root, encoding) as editor:

        async def actions(found):
            asked = types.CodeActionParams(
                editor.document(NEW), found.range, types.CodeActionContext([found])
            )
            return {each.title: each for each in await editor.client.text_document_code_action_async(asked)}

        editor.type(NEW, text)
        [found] = (await editor.findings())[NEW]
        assert editor.at(NEW, found.range) == "baselin"
        [(title, fix)] = (await actions(found)).items()
        assert (title, fix.is_preferred) == ('Change "baselin" to "baseline"', False)
        editor.apply(fix.edit)
        assert editor.text(NEW) == text.replace("baselin", "baseline")
        [warning] = (await editor.findings())[NEW]
        editor.apply((await actions(warning))[f"Ignore {warning.code} on this line"].edit)
        assert editor.text(NEW).endswith(f"}}}}  # agentcfg: ignore[{warning.code}]\r\n")
        assert await editor.findings() == {}


SHUT_IN_SERVER = """
import os, sys
from agentcfg.__main__ import start

def watch(event, arguments):
    is_program = event == "subprocess.Popen" and "git" not in arguments[0]  # git says what it ignores
    is_store = event == "sqlite3.connect" and ".coverage" not in str(arguments[0])
    if is_program or is_store or event in ("os.fork", "socket.connect"):
        os._exit(9)

sys.addaudithook(watch)
start()
"""


async def test_a_rename_makes_the_edits_of_the_command_and_nothing_is_written_or_started(ws, start_editor):
    ws.copy_example()
    before = {path: path.read_bytes() for path in ws.root.rglob("*") if path.is_file()}
    async with start_editor(ws.root, program=[sys.executable, "-c", SHUT_IN_SERVER]) as editor:
        client = editor.client

        async def rename(place, name):
            return await client.text_document_rename_async(types.RenameParams(new_name=name, **place))

        place = editor.replace(SUPPORT, "docs/search", "do‸cs/search")
        where = await client.text_document_prepare_rename_async(types.PrepareRenameParams(**place))
        assert editor.at(SUPPORT, where) == "docs"
        with pytest.raises(JsonRpcException, match='the id "tickets" is taken'):
            await rename(place, "tickets")
        with pytest.raises(JsonRpcException, match="only the id of an object or a template"):
            await rename(editor.replace(SUPPORT, "temperature", "temp‸erature"), "heat")
        editor.apply(await rename(place, "manual"))
        assert await editor.findings() == {} and client.messages == []

        await rename(editor.replace(SUPPORT, "id: support", "id: sup‸port"), "helpdesk")
        await editor.findings()
        assert (
            'At the next apply, virtual key "support-key" becomes "helpdesk-key"'
            in client.messages[0].message
        )
        assert {path: path.read_bytes() for path in ws.root.rglob("*") if path.is_file()} == before
        ws.run("rename", "mcp_service/docs", "manual", code=0)
        changed = (path for path, content in before.items() if path.read_bytes() != content)
        assert editor.texts == {str(path.relative_to(ws.root)): path.read_text("utf-8") for path in changed}


async def test_formatting_gives_the_layout_of_fmt(ws, start_editor):
    ws.write("agentcfg.yaml", "name: shop\n")
    async with start_editor(ws.root) as editor:

        async def formatted(name, text):
            asked = types.DocumentFormattingParams(
                editor.type(name, text)["text_document"], types.FormattingOptions(8, False)
            )
            editor.edit(name, await editor.client.text_document_formatting_async(asked) or ())
            return editor.text(name)

        untidy = "runtime:\r\n      type:   http  # é😀\r\nid: a"
        ws.write("a.yaml", untidy.encode())
        ws.run("fmt", code=0)
        assert await formatted("a.yaml", untidy) == (ws.root / "a.yaml").read_bytes().decode() != untidy
        for name, text in [("a.yaml", "id:   ["), ("a.yaml", "id: a\n"), ("ci.yaml", "jobs:    {}\n")]:
            assert await formatted(name, text) == text
        assert await formatted("agentcfg.yaml", "vars:   {}\nname: shop\n") == "name: shop\nvars: {}\n"
