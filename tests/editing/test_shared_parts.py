import codecs

import pytest

from agentcfg.compiler import validate_sources
from agentcfg.compose.project import Options
from agentcfg.compose.project_file import load_project
from agentcfg.diagnostics import Edit, Range, Repair
from agentcfg.editing.index import Index
from agentcfg.model.names import Symbol
from agentcfg.source.edits import apply_edits, fix_for
from agentcfg.source.host import Host
from agentcfg.source.overlay import overlaid
from agentcfg.source.reader import read_text

AGENT = b"id: a\nname: A\nextends: [bass]\n"
BASE = b"kind: Template\nid: base\nruntime: {type: acp, acp: {agent_type: codex, cwd: /srv}}\n"


def test_an_overlay_changes_adds_and_hides_files(ws):
    ws.write("agentcfg.yaml", "name: p")
    ws.write("a.yaml", "broken: [")
    ws.write("gone.yaml", "broken: [")
    contents = {ws.root / "a.yaml": AGENT, ws.root / "new/er/t.yaml": BASE, ws.root / "gone.yaml": None}
    (found,) = validate_sources(Options(host=overlaid(Host(), contents))).diagnostics
    assert found.location.range == Range("a.yaml", (2, 10), (2, 14))
    assert found.fix == ('Change "bass" to "base"', (Edit(found.location.range, "base"),), False)
    assert not (ws.root / "new").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_edits_keep_the_encoding_and_each_line_end(encoding):
    edits = [Edit(Range("", (0, 3), (0, 4)), "x\nc: 3"), Edit(Range("", (1, 3), (1, 4)), "y")]
    content = "\ufeff😀: 1\r\n\ufeffb: 2\n".encode(encoding)
    assert apply_edits(content, edits) == "\ufeff😀: x\r\nc: 3\r\n\ufeffb: y\n".encode(encoding)
    assert apply_edits(codecs.BOM_UTF8, []) == codecs.BOM_UTF8


@pytest.mark.parametrize(
    ("text", "path", "repair", "expected"),
    [
        ("a: &old old # old\n", ("a",), ("respell", "new", "old"), "a: &old new # old\n"),
        ("a: ['x/old']", ("a", 0), ("respell", "new", "old"), "a: ['x/new']"),
        ("a: [old]", ("a", 0), ("respell", "on", "old"), 'a: ["on"]'),
        ("a: |\n  O\n  ${O} ${O}\n", ("a",), ("respell", "N", "O"), "a: |\n  O\n  ${N} ${N}\n"),
        ('a: "\\x6fld"', ("a",), ("respell", "new", "old"), None),
        ("old: 1\nnew: 2", ("old",), ("respell", "new", "old"), None),
        ("a: 1\nb:\n  - 2\nc: 3\n", ("b",), ("remove",), "a: 1\nc: 3\n"),
        ("a: 1\nb: |\n  x\nc: 3\n", ("b",), ("remove",), "a: 1\nc: 3\n"),
        ("a: 1\nb: 2  # why\n", ("b",), ("remove",), "a: 1\n# why\n"),
        ("a: 1\nb: 2", ("b",), ("remove",), "a: 1"),
        ("- a: 1\n  b: 2\n", (0, "a"), ("remove",), "- b: 2\n"),
        ("{a: 1, b: [2]}", ("b",), ("remove",), "{a: 1}"),
        ("{a: 1, b: [2]}", ("a",), ("remove",), "{b: [2]}"),
        ("a: {b: 1}", ("a", "b"), ("remove",), None),
        ("a: 1\nb:\n  # why\n  c: 2\n", ("b",), ("remove",), None),
        ("a: no # c\n", ("a",), ("set", False), "a: false # c\n"),
        ("a: [1] # c\n", ("b", "c"), ("set", True), "a: [1] # c\nb:\n  c: true\n"),
        ("- a: |\n    x\n- 2\n", (0, "b"), ("set", True), "- a: |\n    x\n  b: true\n- 2\n"),
        ("{a: 1}", ("b", "c"), ("set", True), "{a: 1, b: {c: true}}"),
        ("a: &m {b: 1}", ("a", "c"), ("set", True), "a: &m {b: 1, c: true}"),
        ("a: [b: 1]", ("a", 0, "c"), ("set", True), None),
        ("a: &x 1\nb: [*x]", ("b",), ("append", "z"), None),
        ("a:\n  - b:\n    - c\n", ("a",), ("append", "z"), "a:\n  - b:\n    - c\n  - z\n"),
        ("a: [x]", ("a",), ("append", "z"), "a: [x, z]"),
        ("a: []", ("a",), ("append", "z"), "a: [z]"),
        ("a:\n- x # c\nb: 1", ("a",), ("append", "z"), "a:\n- x # c\n- z\nb: 1"),
    ],
)
def test_a_repair_becomes_edits(text, path, repair, expected):
    fix = fix_for(read_text(text, "a.yaml").documents[0], path, Repair("", *repair))
    assert (fix and apply_edits(text.encode(), fix.edits).decode()) == expected


def test_the_index_of_the_example(ws):
    ws.copy_example()
    project = load_project(Options())
    index = Index(project)
    for each in index:
        (line, start), (_, end) = each.range[1:]
        assert each.document.file.text.split("\n")[line][start:end] == each.mention.text

    def files(kind, name):
        return {each.range.file for each in index.occurrences(Symbol(kind, name))}

    def definition(file, text):
        lines = (ws.root / file).read_text().split("\n")
        point = next((number, line.index(text)) for number, line in enumerate(lines) if text in line)
        return {each.range.file for each in index.definitions(index.at(ws.root / file, point).symbol)}

    assert files("mcp_service", "billing") >= {"policies/prod-asks-first.yaml", "agentcfg.lock"}
    assert "agentcfg.yaml" in files("agent", "support")
    assert "policies/prod-asks-first.yaml" in files("environment", "prod")
    assert definition("agents/support.yaml", "served") == {"templates/served.yaml"}
    assert definition("agents/support.yaml", "read_page") == {"agentcfg.lock"}
    assert definition("agents/support.yaml", "../skills/refund") == {"skills/refund/SKILL.md"}
    assert definition("templates/baseline.yaml", "MODEL") == {"agentcfg.yaml"}
    assert index.defined("environment") == ["dev", "prod", "staging"]
    again = Index(project, earlier=index)
    assert again.files[ws.root / "agents/support.yaml"] is index.files[ws.root / "agents/support.yaml"]
