"""The server's findings are those of `validate`, whatever happens in the editor and on the disk."""

import asyncio
import random
import re
import shutil
import signal
import sys

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from agentcfg.lsp import disk
from tests.support.strategies import SCALE
from tests.support.workspace import PROGRAM, Workspace

STEPS = 25 * SCALE
AGENT = (
    "id: a\nname: A\nruntime: {type: acp, acp: {agent_type: opencode, cwd: /srv/a, permission_mode: deny}}\n"
)
ANCHOR = "agents/triage.yaml"


def mutate(text, chance):
    """The text after one edit of the sort that people make, finished or not."""
    lines, words = text.split("\n"), re.findall(r"[\w-]{2,}", text) or ["id"]
    row, word = chance.randrange(len(lines)), chance.choice(words)
    line = lines[row]
    changed = chance.choice(
        [
            [],
            [line, line],
            [line[: chance.randrange(len(line) + 1)]],
            [f"{line}  # agentcfg: ignore[unused-middleware]"],
            ["# é😀", line],
            [re.sub(r"(?<=: ).*", chance.choice([word, "${MODEL}", "${NONE}", "'é😀'", "7", "a #b"]), line)],
            [re.sub(r"\w(?=\W*$)", "", line)],
            [re.sub(r"\w(?=:)", "", line, count=1)],
            [line, chance.choice(["${MODEL}", "<<<<<<< HEAD", "only_in: [dev]", "disabled: true"])],
        ]
    )
    return "\n".join([*lines[:row], *changed, *lines[row + 1 :]])


@pytest.mark.unmeasured
@pytest.mark.asyncio(loop_scope="module")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
async def test_after_any_edits_the_findings_equal_those_of_validate(ws, tmp_path, start_editor, encoding):
    ws.copy_example()
    ws.write(
        "agents/bundle.yaml",
        "apiVersion: gateway.agw/v1alpha1\nkind: GatewayBundle\nagents:\n  - {id: b, name: B}\n",
    )
    files = (path for path in sorted(ws.root.rglob("*")) if path.suffix in (".yaml", ".md", ".lock"))
    original = {str(path.relative_to(ws.root)): path.read_text("utf-8") for path in files}
    original["agents/new/unsaved.yaml"] = AGENT
    seen, chance, touched, rules = Workspace(tmp_path / "seen"), random.Random(encoding), [], set()
    async with start_editor(ws.root, encoding, PROGRAM) as editor:
        editor.type(ANCHOR)
        for step in range(STEPS):
            name = chance.choice([*original, "agentcfg.yaml", *touched * 4])
            action = chance.choice(["type"] * 5 + ["write", "write", "delete", "save", "close"])
            if len(touched) > 3:  # or some file would always be broken, and hide what others have
                name = touched.pop(0)
                ws.write(name, original[name].encode())
                editor.type(name, original[name])
            elif action in ("type", "write"):
                text = mutate(editor.texts.get(name, original[name]), chance)
                editor.type(name, text) if action == "type" else ws.write(name, text.encode())
                touched.append(name)
            elif action == "delete" and name != "agentcfg.yaml":
                (ws.root / name).unlink(missing_ok=True)
                touched.append(name)
            elif action == "save" and name in editor.texts:
                ws.write(name, editor.texts[name].encode())
            elif editor.texts.keys() - {ANCHOR}:
                editor.close(chance.choice(sorted(editor.texts.keys() - {ANCHOR})))
            shutil.rmtree(seen.root, ignore_errors=True)
            shutil.copytree(ws.root, seen.root)
            for name, text in editor.texts.items():
                seen.write(name, text.encode())
            shown = [
                (
                    name,
                    each.range.start.line + 1,
                    editor.column(name, each.range.start) + 1,
                    each.code,
                    each.severity.name.lower(),
                    each.message,
                )
                for name, found in (await editor.findings()).items()
                for each in found
            ]
            expected = [
                (
                    each["file"] or "agentcfg.yaml",
                    each["line"] or 1,
                    each["column"] or 1,
                    each["rule"],
                    each["severity"],
                    "\n".join(filter(None, (each["message"], each["hint"]))),
                )
                for each in seen.findings()
            ]
            assert sorted(shown) == sorted(expected), step
            rules |= {each[3] for each in shown}
    assert len(rules) > 6


@pytest.mark.asyncio(loop_scope="module")
async def test_each_project_has_its_own_findings_while_one_of_its_files_is_open(ws, start_editor):
    for team in ("one", "two"):
        ws.write(f"{team}/agentcfg.yaml", f"name: {team}\nsources: [agents]\n")
        ws.write(f"{team}/agents/a.yaml", f"{AGENT}extends: [base]\n")
    ws.write("one/agents/base.yaml", "kind: Template\nid: base\n")
    async with start_editor(ws.root) as editor:
        editor.type("one/agents/a.yaml")
        editor.type("one/compose.yaml", "services: [")
        editor.type("ci.yaml", "jobs: {}\n")
        editor.type("lone.yaml", f"{AGENT}nmae: A\n")
        editor.type("two/agentcfg.yaml")
        editor.client.text_document_did_open(
            types.DidOpenTextDocumentParams(types.TextDocumentItem("git:/a.yaml", "yaml", 1, "["))
        )
        assert await editor.rules() == {
            "two/agents/a.yaml": ["unknown-template"],
            "lone.yaml": ["unknown-key"],
        }
        assert await editor.complete("one/compose.yaml", "‸") == await editor.complete("ci.yaml", "‸") == {}
        editor.type("lone.yaml", "id: [")
        editor.close("two/agentcfg.yaml")
        assert await editor.rules() == {"lone.yaml": ["yaml-syntax"]}
        editor.type("lone.yaml", f"{AGENT}description: \ud800\n")
        assert await editor.rules() == {"lone.yaml": ["bad-encoding"]}
        editor.close("lone.yaml")
        assert await editor.rules() == {}

        (ws.root / "one/agents/base.yaml").unlink()  # and no word of it from the editor
        await asyncio.wait_for(
            editor.client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS), 60
        )
        assert await editor.rules() == {"one/agents/a.yaml": ["unknown-template"]}


@pytest.mark.asyncio(loop_scope="module")
async def test_an_edit_of_a_shared_template_reaches_each_open_project(ws, start_editor):
    (ws.root / ".git").mkdir()
    ws.write("common/base.yaml", "kind: Template\nid: base\n")
    async with start_editor(ws.root) as editor:
        editor.type("common/base.yaml", "kind: Template\nid: base\nnmae: A\n")
        for team in ("one", "two"):
            ws.write(f"{team}/agentcfg.yaml", f"name: {team}\nshared: [../common]\n")
            editor.type(f"{team}/a.yaml", f"{AGENT}extends: [base]\n")
        assert await editor.rules() == {"common/base.yaml": ["unknown-key"]}
        editor.type("common/base.yaml", "kind: Template\nid: other\n")
        assert await editor.rules() == {f"{team}/a.yaml": ["unknown-template"] for team in ("one", "two")}
        assert "runtime" in await editor.complete("common/base.yaml", "kind: Template\n‸")


@pytest.mark.asyncio(loop_scope="module")
async def test_files_are_named_through_the_link_that_the_editor_took(ws, tmp_path, start_editor):
    ws.write("agentcfg.yaml", "name: shop\n")
    ws.write("a.yaml", f"{AGENT}extends: [base]\n")
    (tmp_path / "link").symlink_to(ws.root)
    async with start_editor(tmp_path / "link") as editor:
        editor.type("base.yaml", "kind: Template\nid: other\n")
        assert await editor.rules() == {"a.yaml": ["unknown-template"]}


FAULTY_SERVER = """
from agentcfg.__main__ import start
from agentcfg.compiler import build
from agentcfg.lsp import requests

def fail(*arguments, **named):
    raise KeyError("sk-private")

check = build.check_object
build.check_object = lambda *given, **named: fail() if "crash" in given[1] else check(*given, **named)
requests.offers = fail
start()
"""


@pytest.mark.asyncio(loop_scope="module")
async def test_a_bug_is_reported_without_its_text_and_the_server_goes_on(ws, start_editor, capfd):
    ws.write("agentcfg.yaml", "name: shop\n")
    async with start_editor(ws.root, program=[sys.executable, "-c", FAULTY_SERVER]) as editor:
        editor.type("a.yaml", f"{AGENT}crash: 1\n")
        [found] = (await editor.findings())["agentcfg.yaml"]
        assert found.message.startswith("agentcfg itself failed: KeyError\n")
        with pytest.raises(JsonRpcException, match="agentcfg itself failed: KeyError; run it again"):
            await editor.complete("a.yaml", f"{AGENT}‸")
        editor.type("a.yaml", f"{AGENT}nmae: A\n")
        assert await editor.rules() == {"a.yaml": ["unknown-key"]}
    assert "sk-private" not in capfd.readouterr().err


def test_remembered_files_are_read_again_once_they_change(ws, monkeypatch):
    path, files = ws.write("agents/a.yaml", "id: a\n"), disk.WatchedFiles()
    files.read(path)
    assert files.refresh()  # it is so new that it could change again, and keep its time
    monkeypatch.setattr(disk, "_SETTLED_SECONDS", 0)
    assert (files.read(path), files.exists(ws.root / "b.yaml"), files.refresh()) == (b"id: a\n", False, False)
    ws.write("b.yaml", "")
    assert files.refresh() and files.read(path) == b"id: a\n"
    ws.write("agents/a.yaml", "id: other\n")
    assert files.refresh() and files.read(path) == b"id: other\n"


def test_the_server_ends_at_a_signal_and_at_the_end_of_its_input(ws):
    assert ws.spawn("lsp").communicate() == ("", "")
    with ws.spawn("lsp", stdin=-1) as process:
        body = '{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"capabilities": {}}}'
        process.stdin.write(f"Content-Length: {len(body)}\r\n\r\n{body}")
        process.stdin.flush()
        assert process.stdout.readline().startswith("Content-Length")
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM
