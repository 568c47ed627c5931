"""YAML 1.2, encodings, and what is said when a file can't be read."""

import codecs
import json
import os

import pytest

from agentcfg.source.builder import MAX_FILE_BYTES, MAX_NODES
from agentcfg.source.reader import read_text
from tests.support.builders import acp_agent

AGENT = """\
id: coder
name: Zoë 支援 🙂
description: |
  Two
  lines
runtime:
  type: acp
  acp:
    agent_type: codex
    cwd: /srv/work
"""


def value(text):
    source = read_text(f"key: {text}\n", "a.yaml")
    assert source.diagnostics == []
    return source.documents[0].data["key"]


def compiled(ws, *arguments):
    return ws.run("compile", *arguments, "--show-secrets", "--format", "json", code=0).json["agents"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("yes", "yes"), ("off", "off"), ("true", True), ("False", False), ("010", 10), ("0o17", 15),
        ("0x1F", 31), ("1:30", "1:30"), ("2026-01-02", "2026-01-02"), ("1_000", "1_000"), ("3e+11", 3e11),
        ("~", None), ("'null'", "null"), ("!!str 5", "5"), ("!!int '5'", 5), ("[llama3:8b]", ["llama3:8b"]),
        ("{url: https://x}", {"url": "https://x"}), ("[what?]", ["what?"]), ("&a.b x", "x"),
        ("{a: &b: c}", {"a": "c"}),
        (r'"\ud83d\ude42"', "🙂"), (r'"\ud83d"', "\ufffd"), ('"a\x85b \u2028 c\x7f"', "a\x85b \u2028 c\x7f"),
        ("{1: a, true: b, null: c}", {"1": "a", "true": "b", "null": "c"}),
        ("{<<: [{a: 1, b: 1}, {a: 2, c: 2}], b: 3}", {"a": 1, "b": 3, "c": 2}), ("{'<<': 1}", {"<<": 1}),
    ],
)  # fmt: skip
def test_values(text, expected):
    assert value(text) == expected
    assert type(value(text)) is type(expected)


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + AGENT.encode(),
        AGENT.replace("\n", "\r\n").encode(),
        AGENT.replace("\n", "\r").encode(),
        codecs.BOM_UTF16_LE + AGENT.replace("\n", "\r\n").encode("utf-16-le"),
        codecs.BOM_UTF16_BE + AGENT.encode("utf-16-be"),
        AGENT.encode("utf-16-le"),
        AGENT.encode("utf-32"),
        f"%YAML 1.2\n---\n# nothing\n---\n\ufeff{AGENT}...\n".encode(),
        AGENT.rstrip().encode(),
    ],
)
def test_ways_of_saving_a_file_give_the_same_agent(ws, content):
    ws.write("a/Agent é.YML", content)
    [agent] = compiled(ws, "a")
    assert (agent["name"], agent["description"]) == ("Zoë 支援 🙂", "Two\nlines")


@pytest.mark.parametrize(
    ("content", "rule", "line", "words"),
    [
        ("id: a\nruntime:\n\ttype: acp\n", "yaml-syntax", 3, "tab"),
        ("id: a\nname: Help: fast\n", "yaml-syntax", 2, "in quotes"),
        ('id: a\nname: "open\ndisabled: true\n', "yaml-syntax", 2, "never closed"),
        ("id: a\ntools: [a, b\nname: c\n", "yaml-syntax", 2, "not closed"),
        ("id: a\nmodel: {model: ${M}}\n", "yaml-syntax", 2, "needs quotes"),
        ('id: a\ncwd: "C:\\work"\n', "yaml-syntax", 2, "backslash"),
        ("a:\n    b: 1\n  c: 2\n", "yaml-syntax", 3, "indentation"),
        ("id: a\n<<<<<<< HEAD\nname: a\n=======\n", "yaml-syntax", 2, "merge conflict"),
        ("```yaml\nid: a\n```\n", "yaml-syntax", 1, "code fence"),
        ("id:\xa0a\nname: b\n", "yaml-syntax", 1, "no-break"),
        (AGENT + "only_in: [.inf]\n", "invalid-value", 11, "finite"),
        ("id: a\nname: *missing\n", "yaml-syntax", 2, "no anchor"),
        ("id: &a [*a]\n", "yaml-syntax", 1, "no anchor"),
        ("id: a\nname: \x1b[31m\n", "yaml-syntax", 2, "U+001B"),
        (AGENT + "description: again\n", "duplicate-key", 11, "first on line 3"),
        (AGENT + "disabled: yes\n", "wrong-type", 11, "write true"),
        (AGENT + "    default_model: 4.1\n", "wrong-type", 11, "quotes"),
        (AGENT + "    max_instances: .nan\n", "invalid-value", 11, "finite"),
        (AGENT + "    idle_ttl: 5 minutes\n", "invalid-value", 11, "90s"),
        (AGENT + "    idle_ttl: 9999999h\n", "invalid-value", 11, "292 years"),
        (AGENT + "    default_model: !include m.txt\n", "unknown-tag", 11, "$file"),
        (AGENT + "    env: {'007': 5}\n", "wrong-type", 11, "007"),
        (AGENT + "    env: {A: a, ' A': b}\n", "duplicate-key", 11, "at random"),
        (AGENT + "permisions: null\n", "unknown-key", 11, "permisions"),
        ("- id: a\n", "wrong-type", 1, "mapping"),
        ("kind: agentroute\nagent_id: a\n", "unknown-kind", 1, '"AgentRoute"'),
        (AGENT.encode("cp1252", "replace"), "bad-encoding", 2, "UTF-8"),
        ("id: a\n".encode("utf-16") + b"!", "bad-encoding", 2, "UTF-16"),
    ],
)
def test_a_fault_is_named_at_its_line(ws, content, rule, line, words):
    ws.write("a.yaml", content)
    [found] = ws.findings("a.yaml")
    assert (found["rule"], found["file"], found["line"]) == (rule, "a.yaml", line)
    assert words in found["message"] + found["hint"]


@pytest.mark.parametrize(
    ("content", "rule", "words"),
    [
        ('{"id": "a",\n}', "json-syntax", "comma"),
        ('{"id": "a", // note\n"name": "b"}', "json-syntax", "comments"),
        ('{"id": "a"', "json-syntax", "cut short"),
        ('{"id": NaN}', "invalid-value", "finite"),
        (json.dumps(acp_agent())[:-1] + ', "id": "b"}', "duplicate-key", "twice"),
    ],
)
def test_json_is_held_to_json(ws, content, rule, words):
    ws.write("a.json", content)
    [found] = ws.findings("a.json")
    assert found["rule"] == rule
    assert words in found["message"] + found["hint"]


@pytest.mark.parametrize(
    ("written", "stored"), [("1h30m", 54 * 10**11), ("1.5s", 15 * 10**8), ("3e+11", 3 * 10**11)]
)
def test_idle_ttl(ws, written, stored):
    ws.write("a.yaml", f"{AGENT}    idle_ttl: {written}\n")
    assert repr(compiled(ws, "a.yaml")[0]["runtime"]["acp"]["idle_ttl"]) == repr(stored)


def test_a_null_item_is_an_empty_one_as_on_the_gateway(ws):
    ws.write("a.json", acp_agent(codex={"adapter_args": [None]}) | {"routes": {"llm_route_ids": [None, "a"]}})
    [agent] = compiled(ws, "a.json")
    assert agent["runtime"]["acp"]["codex"]["adapter_args"] == [""]
    assert agent["routes"] == {"llm_route_ids": ["a"]}


def test_a_fault_behind_an_alias_is_shown_at_the_anchor(ws):
    ws.write("a.yaml", AGENT + "routes:\n  <<: &lists\n    llm_route_ids: [5]\n")
    assert [(found["line"], found["column"]) for found in ws.findings("a.yaml")] == [(13, 21)]


class TestLimits:
    def rules(self, text):
        return [found.rule for found in read_text(text, "a.yaml").diagnostics]

    def test_nesting(self):
        assert self.rules("[" * 64 + "]" * 64) == []
        assert self.rules("[" * 65 + "]" * 65) == self.rules("[" * 10**6) == ["limit-exceeded"]
        assert self.rules(f"a: &a {'[' * 40}{']' * 40}\nb: {'[' * 40}*a{']' * 40}") == ["limit-exceeded"]

    def test_aliases(self):
        thousand = f"a: &a [{'x,' * 999}]\n"
        assert self.rules(f"{thousand}b: [{'*a,' * 1000}]") == []
        assert self.rules(f"{thousand}b: [{'*a,' * 1001}]") == ["limit-exceeded"]
        assert self.rules(f"a: &a {'x' * 2**20}\nb: [{'*a,' * 65}]") == ["limit-exceeded"]

    @pytest.mark.parametrize(
        ("name", "start", "item", "nodes"),
        [
            ("a.yaml", "[", "a,", 1), ("a.yaml", "", "- a\n", 1), ("a.yaml", "", "---\n", 1),
            ("a.yaml", "", "a: b\n", 2), ("a.yaml", "[", "a:b,", 1), ("a.json", "{", '"a":1,', 2),
        ],
    )  # fmt: skip
    def test_too_many_nodes_are_refused_unparsed(self, monkeypatch, name, start, item, nodes):
        monkeypatch.setattr("agentcfg.source.builder.MAX_NODES", 1000)
        monkeypatch.delattr("agentcfg.source.reader.parse")
        [found] = read_text(start + item * (1000 // nodes + 1), name).diagnostics
        assert (found.rule, found.message) == ("limit-exceeded", "the file has more than 1,000 nodes")

    def test_the_limit_is_ten_million_nodes(self, ws):
        ws.write("a.yaml", "[" + "a," * (MAX_NODES + 1))
        [found] = ws.findings("a.yaml")
        assert (found["rule"], found["file"]) == ("limit-exceeded", "a.yaml")
        assert found["message"] == "the file has more than 10,000,000 nodes"

    @pytest.mark.parametrize("form", ["|\n  {}", '"{}"', "'{}'", "{}", "a # {}"])
    def test_punctuation_in_a_text_is_no_node(self, monkeypatch, form):
        monkeypatch.setattr("agentcfg.source.builder.MAX_NODES", 1000)
        assert self.rules(f"key: {form.format('a,' * 1001)}\n") == []

    def test_nodes_without_punctuation_are_counted_in_parsing(self, monkeypatch):
        monkeypatch.setattr("agentcfg.source.builder.MAX_NODES", 1001)
        keys = [f"key{number}" for number in range(501)]
        assert self.rules(f"{{{','.join(keys[1:])}}}") == []
        assert self.rules(f"{{{','.join(keys)}}}") == ["limit-exceeded"]

    def test_file_size(self, ws):
        start = AGENT.encode() + b"#"
        ws.write("a.yaml", start.ljust(MAX_FILE_BYTES))
        assert ws.findings("a.yaml") == []
        ws.write("a.yaml", start.ljust(MAX_FILE_BYTES + 1))
        assert [found["rule"] for found in ws.findings("a.yaml")] == ["limit-exceeded"]


class TestFindingFiles:
    def test_what_is_skipped(self, ws):
        ws.write("agentcfg.yaml", "name: p\nexclude: [drafts, '*.local.yaml', 'old/**']\n")
        ws.write("a/one.yaml", AGENT)
        for name in (
            ".x/a.yaml",
            "a/.b.yaml",
            "a/drafts/a.yaml",
            "a/b.local.yaml",
            "old/x/a.yaml",
            "s/data.json",
        ):
            ws.write(name, "[")
        ws.write("s/SKILL.md", "text")
        (ws.root / "again").symlink_to("a")
        assert [agent["id"] for agent in compiled(ws)] == ["coder"]

    @pytest.mark.parametrize(
        ("target", "words"), [("gone", "broken"), ("link", "loops"), ("..", "loops"), ("../..", "leaves")]
    )
    def test_a_bad_link_is_an_error(self, ws, target, words):
        ws.write("agentcfg.yaml", "name: p\n")
        ws.write("a/one.yaml", AGENT)
        (ws.root / "a/link").symlink_to(target)
        [found] = ws.findings()
        assert (found["rule"], found["file"]) == ("bad-link", "a/link")
        assert words in found["message"]

    def test_a_pipe_is_not_opened(self, ws):
        os.mkfifo(ws.root / "a.yaml")
        assert [found["rule"] for found in ws.findings(".")] == ["unreadable-file"]

    def test_missing_and_empty_sources_are_errors(self, ws):
        (ws.root / "empty").mkdir()
        for path in ("empty", "missing"):
            assert [found["rule"] for found in ws.findings(path)] == ["no-sources"]
        assert "agentcfg init" in ws.run("validate", code=64).err


@pytest.mark.parametrize(
    "line",
    [
        'a: "b # agentcfg: ignore[text]"  # agentcfg: ignore[comment]',
        "a: |  # agentcfg: ignore[comment]\n  # agentcfg: ignore[text]\n  b",
    ],
)
def test_an_ignore_comment_counts_beside_a_text_that_looks_like_one(line):
    [document] = read_text(line, "a.yaml").documents
    assert document.ignores("comment", ("a",)) and not document.ignores("text", ("a",))
