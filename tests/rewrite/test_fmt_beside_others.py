"""`fmt` keeps comments in their places, and takes turns with the real Prettier without a change."""

import shutil
import subprocess
import textwrap

import pytest

from tests.support.builders import builtin_agent

BRACKETS = """
id: a
name: 'A'   # short
description: A text that is long enough for Prettier to think of moving it to a line of its own.
routes: {llm_route_ids: [the-first-of-the-routes, the-second-of-the-routes, the-third-of-the-routes]}
resources:
  mcp_service_ids: [the-first-of-the-services, the-second-of-the-services, the-third-one] # all three
runtime: {type: acp,
  # where it works
  acp: &acp {cwd: /srv/work, agent_type: codex, env: {}}}
"""
COMMENTS = {
    "a header": ("# Copyright Example Ltd.\nname: A\nid: a\n", "# Copyright Example Ltd.\nid: a\nname: A\n"),
    "items of a list that is not indented": (
        """
        routes:
          llm_route_ids:
          - a
          # - b
        id: a
        extends:
        # - base
        name: A
        """,
        """
        id: a
        name: A
        extends:
          # - base
        routes:
          llm_route_ids:
            - a
            # - b
        """,
    ),
    "keys with the sign at the left edge": (
        """
        runtime:
            acp:
                cwd: /srv
        #        env:
        #            A: b
            type: acp
        id: a
        """,
        """
        id: a
        runtime:
          type: acp
          acp:
            cwd: /srv
            # env:
            #     A: b
        """,
    ),
    "a key that comes to stand first in an item": (
        """
        kind: Test
        script:
          - arguments: {}
            # result: ok
            call: s/t
        """,
        """
        kind: Test
        script:
          - # result: ok
            call: s/t
            arguments: {}
        """,
    ),
}


@pytest.mark.parametrize("case", COMMENTS)
def test_a_comment_stays_in_its_place(ws, case):
    before, after = COMMENTS[case]
    path = ws.write("a.yaml", before)
    ws.run("fmt", "a.yaml", code=0)
    assert path.read_text() == textwrap.dedent(after).lstrip("\n")
    ws.run("fmt", "a.yaml", "--check", code=0)


@pytest.mark.parametrize("comment", ["#  env: {}", "#    timeout_seconds: 30", "# - base"])
def test_what_the_first_release_formatted_still_passes(ws, comment):
    ws.write("a.yaml", f"id: a\nextends:\n{comment}\nruntime:\n  type: acp\n{comment}\ndisabled: true\n")
    ws.run("fmt", "a.yaml", "--check", code=0)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("id: a\n\t\nname: A\n\t# short\n", "id: a\n\nname: A\n  # short\n"),
        ("runtime: {acp: {env: {?A:  b}}}\nid: a\n", "id: a\nruntime: {acp: {env: {?A: b}}}\n"),
        ("name: |\n    a\n    \t\n    ?b\nid: a\n", "id: a\nname: |\n  a\n  \t\n  ?b\n"),
    ],
)
def test_valid_yaml_that_the_scanners_misread(ws, before, after):
    path = ws.write("a.yaml", before.encode())
    ws.run("fmt", "a.yaml", code=0)
    assert path.read_text() == after


@pytest.mark.skipif(not shutil.which("prettier"), reason="Prettier is not on the PATH")
@pytest.mark.parametrize("options", [[], ["--print-width=40", "--no-bracket-spacing"]])
def test_fmt_accepts_what_prettier_makes_of_its_layout(ws, options):
    ws.copy_example()
    ws.run("init", "../new", code=0)
    ws.write("agents/brackets.yaml", BRACKETS)
    ws.write("agents/plain.json", builtin_agent("plain"))
    policy = {"kind": "Policy", "id": "p", "require": {"enum": list(range(100)), "examples": [[], {}, [1]]}}
    ws.write("agents/numbers.json", policy)
    for project in (ws.root, ws.root.parent / "new"):
        ws.run("fmt", "--project", project, code=0)
        command = ["prettier", *options, "--write", "--list-different", "**/*.{yaml,json}"]
        assert subprocess.run(command, cwd=project, capture_output=True, check=True).stdout
        ws.run("fmt", "--project", project, "--check", "--diff", code=0)
