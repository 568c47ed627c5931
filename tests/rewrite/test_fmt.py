import codecs
import json
import textwrap

import pytest

from agentcfg.rewrite import formatter

MESSY = "name:   Support\nid: support\n"
TIDY = "id: support\nname: Support\n"


def formatted(ws, text, name="a.yaml"):
    path = ws.write(name, text)
    ws.run("fmt", name, code=0)
    ws.run("fmt", name, "--check", code=0)
    return path.read_text()


def block(text):
    return textwrap.dedent(text).lstrip("\n")


CASES = {
    "comments move with their keys": (
        """
        # yaml-language-server: $schema=x.json
        # About the runtime.
        runtime:
                acp:
                     env: {Z: '1', A: "2"}   # user maps keep their order
                     cwd: /srv   # beside cwd
                     # max_instances: 4
                type: acp


        # About the id.
        id: a
        zebra: 1
        apple: 2
        # The end.
        """,
        """
        # yaml-language-server: $schema=x.json
        # About the id.
        id: a
        # About the runtime.
        runtime:
          type: acp
          acp:
            cwd: /srv   # beside cwd
            env: {Z: '1', A: "2"}   # user maps keep their order
            # max_instances: 4
        zebra: 1
        apple: 2
        # The end.
        """,
    ),
    "a heading and a document's ignore comment stay on top": (
        "# Heading\n\n# agentcfg: ignore[open-route]\nname: A\nid: a\n",
        "# Heading\n\n# agentcfg: ignore[open-route]\nid: a\nname: A\n",
    ),
    "a key's ignore comment does not become the document's": (
        "name: A\ndisabled: true\n# agentcfg: ignore[x]\nid: a\n",
        "name: A\n# agentcfg: ignore[x]\nid: a\ndisabled: true\n",
    ),
    "an anchor stays before its alias": (
        "disabled: true\ndescription: &text Hello\nname: *text\nid: a\n",
        "id: a\ndescription: &text Hello\nname: *text\ndisabled: true\n",
    ),
    "merge keys, lists and block scalars": (
        """
        runtime:
            builtin:
                topology:
                    sub_agents:
                    -   &first
                        system_prompt: >4-
                              Indented.

                            # Not a comment.
                        name: one
                    -   name: two
                        <<: *first
        """,
        """
        runtime:
          builtin:
            topology:
              sub_agents:
                - &first
                  name: one
                  system_prompt: >2-
                      Indented.

                    # Not a comment.
                - <<: *first
                  name: two
        """,
    ),
    "each kind of document, with its markers": (
        """
        %YAML 1.2
        ---
        agent_id: a
        kind: AgentRoute
        ...
        --- # second
        environments: {prod: {name: B, id: b}, dev: {}}
        id: t
        kind: Template
        ---
        ---
        require: {type: object, properties: {}}
        id: p
        kind: Policy
        ---
        script: [{arguments: {z: 1, a: 2}, call: s/t}]
        kind: Test
        ---
        agents: [{name: A, id: a}]
        providers: [{z: 1, id: p}]
        kind: GatewayBundle
        ---
        name: unknown kinds keep their order
        kind: Other
        """,
        """
        %YAML 1.2
        ---
        kind: AgentRoute
        agent_id: a
        ...
        --- # second
        kind: Template
        id: t
        environments: {prod: {id: b, name: B}, dev: {}}
        ---
        ---
        kind: Policy
        id: p
        require: {type: object, properties: {}}
        ---
        kind: Test
        script: [{call: s/t, arguments: {z: 1, a: 2}}]
        ---
        kind: GatewayBundle
        providers: [{id: p, z: 1}]
        agents: [{id: a, name: A}]
        ---
        name: unknown kinds keep their order
        kind: Other
        """,
    ),
    "directives have the shape of what they replace": (
        "runtime: {builtin: {tools: {$append: [{tools: [b, a], mcp_service_id: s}]}}}\nextends: [b, a]\n",
        "extends: [b, a]\nruntime: {builtin: {tools: {$append: [{mcp_service_id: s, tools: [b, a]}]}}}\n",
    ),
    "what only the pure parser reads": (
        "kind: Test\nz: [llama3:8b,what?]\ny: &a.b {url: https://x}\nx: *a.b",
        "kind: Test\nz: [llama3:8b, what?]\ny: &a.b {url: https://x}\nx: *a.b\n",
    ),
    "anchors that only the pure parser reads": (
        "name: &a:b  c\nid: &\xe9\u2028x  d\n",
        "id: &\xe9\u2028x d\nname: &a:b c\n",
    ),
    "explicit keys and pairs": ("? name\n: [a:  b, ? c]\n? id\n", "id:\nname: [{a: b}, {c: }]\n"),
    "a block scalar that ends with the file": ("id: a\nname: |\n    text", "id: a\nname: |-\n  text\n"),
    "only comments": ("\n\n  # one\n\n\n# two", "# one\n\n# two\n"),
}


@pytest.mark.parametrize("case", CASES)
def test_layout(ws, case):
    before, after = CASES[case]
    assert formatted(ws, before) == block(after)


def test_json_stays_json(ws):
    text = '{\n\t"name":"\\ud83d\\ude00 é",\n\t"policy": {"max_agent_depth":3e+1},"id":"a", "x": [\n1,[\n]]}'
    after = formatted(ws, text.encode(), "a.JSON")
    assert json.loads(after) == json.loads(text)
    assert after.splitlines() == [
        *("{", '  "id": "a",', '  "name": "\\ud83d\\ude00 é",', '  "policy": {"max_agent_depth": 3e+1},'),
        *('  "x": [', "    1,", "    []", "  ]", "}"),
    ]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("bom", "encoding"), [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_BE, "utf-16-be")]
)
def test_the_encoding_and_line_ends_stay(ws, bom, encoding, line_end):
    path = ws.write("a.yaml", bom + MESSY.replace("\n", line_end).encode(encoding))
    ws.run("fmt", "a.yaml", code=0)
    assert path.read_bytes() == bom + TIDY.replace("\n", line_end).encode(encoding)
    ws.run("fmt", "a.yaml", "--check", code=0)


def test_a_project_is_formatted_whole_or_as_far_as_paths_go(ws):
    project = ws.write(
        "agentcfg.yaml", "environments: {dev: {prune: true, store: a.db}}\nexclude: [x]\nname: p\n"
    )
    one, two, excluded = (ws.write(name, MESSY) for name in ("one.yaml", "more/two.yml", "x/three.yaml"))
    assert ws.run("fmt", "more", code=0).out == "more/two.yml\n"
    assert (one.read_text(), two.read_text()) == (MESSY, TIDY)
    assert ws.run("fmt", "agentcfg.yaml", "x/three.yaml", "--check", code=1).out == "agentcfg.yaml\n"
    assert ws.run("fmt", code=0).out == "agentcfg.yaml\none.yaml\n"
    assert project.read_text() == "name: p\nexclude: [x]\nenvironments: {dev: {store: a.db, prune: true}}\n"
    assert excluded.read_text() == MESSY


def test_check_and_diff_write_nothing(ws):
    path = ws.write("a.yaml", MESSY)
    assert ws.run("fmt", "a.yaml", "--check", code=1).out == "a.yaml\n"
    diff = ws.run("fmt", "a.yaml", "--diff", code=0).out
    assert diff == "--- a.yaml\n+++ a.yaml\n@@ -1,2 +1,2 @@\n-name:   Support\n id: support\n+name: Support\n"
    assert ws.run("fmt", "a.yaml", "--diff", "--check", code=1).out == diff
    assert path.read_text() == MESSY


def test_a_file_in_shape_is_not_touched(ws):
    path = ws.write("a.yaml", TIDY)
    before = path.stat()
    ws.run("fmt", "a.yaml", code=0)
    assert (path.stat().st_ino, path.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_a_diff_shows_nothing_sensitive(ws):
    ws.write(
        "agentcfg.yaml",
        "store:  postgresql://me:hunter0@db/x\ngateway:\n     basic_auth: a:hunter1\nname: p\n",
    )
    ws.write(
        "a.yaml",
        """
        description:   &shared hunter2
        environments:
            prod: {runtime: {acp: {env:   {A: hunter3}}}}
        runtime:
            acp:
                env:
                    B: *shared
                    # OLD: hunter4
                    C: |  # hunter5
                        hunter6
                    D: ${FROM_SECRET}
            http: {endpoint:   "https://me:hunter7@example.com/?token=hunter8"}
        name:  "\\e[31m"  # \u202e
        ---
        providers:
        -   id: p
            anything: hunter9
            # api_key: hunter10
        kind: GatewayBundle
        """,
    )
    result = ws.run("fmt", "--diff", code=0)
    assert "hunter" not in result.text
    assert "+      D: ${FROM_SECRET}" in result.out
    assert "+    env:" in result.out
    assert "\u202e" not in result.out


@pytest.mark.parametrize(
    "lines",
    [
        "env:\n    A: b\n  #   OLD: hunter2",
        "env:\n    A: b\n\n#    OLD: hunter2",
        "env:\n    A: |\n      b\n    # hunter2",
        "env: {A: b}  # hunter2",
        "env: |  # hunter2\n    # hunter2",
        "env: *shared\n    # hunter2",
        "extra_args:\n  - a\n  # - hunter2",
    ],
)
def test_a_diff_shows_no_comment_that_is_among_private_values(ws, lines):
    ws.write("a.yaml", f"id: &shared a\nruntime:\n  {lines}\n  # shown\n  z:    1\n".encode())
    out = ws.run("fmt", "a.yaml", "--diff", code=0).out
    assert "hunter2" not in out and "# (sensitive)" in out and "# shown" in out


def test_a_private_comment_stays_hidden_where_it_moves_to(ws):
    ws.write("a.yaml", "id: a\nruntime:\n  acp:\n    env: {A: b}\n    #   OLD: hunter2\n    cwd: /srv\n")
    out = ws.run("fmt", "a.yaml", "--diff", code=0).out
    assert "hunter2" not in out and "# (sensitive)" in out


@pytest.mark.parametrize(
    "lines",
    ["  # env:\n  #   OLD: hunter2", "#  env:\n#    OLD: hunter2", "  # extra_args:\n  # - a\n  # - hunter2"],
)
def test_a_private_block_that_is_commented_out_stays_hidden(ws, lines):
    ws.write("a.yaml", f"id: a\nruntime:\n  y:    1\n{lines}\n  z:    1\n  # shown\n".encode())
    out = ws.run("fmt", "a.yaml", "--diff", code=0).out
    assert "hunter2" not in out and "# (sensitive)" in out and "# shown" in out


def test_a_bad_file_is_reported_and_left_alone_while_the_rest_are_formatted(ws):
    bad = {
        "twice.yaml": "id:  a\nid: b\n",
        "broken.yaml": "id:  [a\n",
        "key.yaml": "kind: Test\n? |\n  a\n:  b\n",
    }
    for name, text in {**bad, "good.yaml": MESSY, "locked.yaml": MESSY}.items():
        ws.write(name, text)
    (ws.root / "locked.yaml").chmod(0o444)
    result = ws.run("fmt", ".", code=1)
    assert result.out == "good.yaml\n"
    for name, text in {**bad, "locked.yaml": MESSY}.items():
        assert name in result.err
        assert (ws.root / name).read_text() == text


@pytest.mark.parametrize(
    ("wrong", "complaint"), [("id: 1.0 # why\n", "change a value"), ("id: 1\n", "lose a comment")]
)
def test_a_harmful_layout_is_never_written(ws, monkeypatch, wrong, complaint):
    monkeypatch.setattr(formatter, "print_documents", lambda documents: wrong)
    path = ws.write("a.yaml", "id:  1 # why\n")
    assert complaint in ws.run("fmt", "a.yaml", code=1).err
    assert path.read_text() == "id:  1 # why\n"


def test_outside_a_project_paths_are_needed(ws):
    ws.run("fmt", code=64)


def test_every_section_of_a_bundle_is_sorted(ws):
    head = "apiVersion: gateway.agw/v1alpha1\nkind: GatewayBundle\n"
    path = ws.write("b.yaml", head + "virtualKeys:\n  - {tag: t, id: k}\nmcpServices: []\nagents: []\n")
    ws.run("fmt", "b.yaml", code=0)
    assert path.read_text() == head + "mcpServices: []\nagents: []\nvirtualKeys:\n  - {id: k, tag: t}\n"


def test_a_companion_under_replace_is_sorted(ws):
    ws.write("a.yaml", "id: a\ncompanions:\n  - $replace: {agent_id: a, id: r, kind: AgentRoute}\n")
    ws.run("fmt", "a.yaml")
    assert "{kind: AgentRoute, id: r, agent_id: a}" in (ws.root / "a.yaml").read_text()
