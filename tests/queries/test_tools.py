"""What `tools`, `graph`, `access` and policies read from the lock file."""

import pytest

from agentcfg.schema.check import schema_findings
from tests.support.locks import FILES, service, user, write_lock, write_sources

LATER = {"purge": {"first_page": False, "description": "Purge\nall.\u200b \x1b[2J" + "x" * 60}}


@pytest.fixture
def project(ws):
    off = user("off", files=None) | {"disabled": True}
    write_sources(ws, service(), user("all", files=None), user("one", files=["read_file"], web=None), off)
    write_lock(ws, files=FILES | LATER)
    return ws


def test_tools_lists_each_locked_tool_with_its_agents(project):
    result = project.run("tools", code=0)
    assert result.out.splitlines() == [
        "TOOL              EFFECT       AGENTS                  DESCRIPTION",
        "files/purge       destructive  none (on a later page)  Purge all.<U+200B> \\x1b[2J"
        + "x" * 44
        + "...",
        "files/read_dir    read-only    all                     List a folder.",
        "files/read_file   read-only    all and one             Read a file.",
        "files/write_file  destructive  all                     Write a file.",
    ]
    assert 'the lock file lacks them: the tools of "web"' in result.err


@pytest.mark.parametrize("glob", ["files/read_f*", "*/read_file", "read_file"])
def test_tools_prints_json(project, glob):
    output = project.run("tools", glob, "--format", "json", code=0).json
    hints = {"read_only": True, "destructive": False, "open_world": True}
    tool = {"tool": "files/read_file", "description": "Read a file.", **hints, "agents": ["all", "one"]}
    assert output == {"format_version": 1, "tools": [tool]}
    assert not list(schema_findings("tools-output", output))


def test_tools_never_answers_with_an_empty_list_for_a_slip(project):
    assert 'did you mean "files/read_file"?' in project.run("tools", "files/raed_file", code=1).err
    (project.root / "agentcfg.lock").unlink()
    assert "run `agentcfg lock`" in project.run("tools", code=1).err


def test_graph_marks_destructive_tools(project):
    out = project.run("graph", "all", code=0).out
    assert out.count("(destructive)") == 1 and "files/write_file (destructive)" in out
