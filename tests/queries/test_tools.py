"""What `tools`, `graph`, `access` and policies read from the lock file."""

import pytest

from agentcfg.schema.check import schema_findings
from tests.support.builders import acp_agent
from tests.support.locks import FILES, READ_ONLY, service, user, write_lock, write_sources

LATER = {"purge": {"first_page": False, "description": "Purge\nall.\u200b \x1b[2J" + "x" * 60}}


@pytest.fixture
def project(ws):
    off = user("off", files=None) | {"disabled": True}
    write_sources(
        ws,
        service(),
        service("web"),
        user("all", files=None),
        user("one", files=["read_file"], web=None),
        off,
    )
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


def accessible(ws, *arguments):
    rows = ws.run("access", "--format", "json", *arguments, code=0).json["access"]
    return [(row["agent"], row["tool"]) for row in rows]


@pytest.mark.parametrize("origin", ["sources", "store"])
def test_access_keeps_destructive_tools_and_those_that_are_not_locked(project, origin):
    project.run("apply", "--yes", code=0)
    assert accessible(project, "--destructive", "--from", origin) == [
        ("all", "files/write_file"),
        ("one", "web/*"),
    ]


def test_an_mcp_route_is_destructive_by_any_page_of_its_service(ws):
    route = {"kind": "MCPRoute", "service_id": "files", "auth_policy": {"require_virtual_key": True}}
    write_sources(ws, service(), route, user(files=None))
    write_lock(ws, files={"read_file": READ_ONLY})
    assert accessible(ws, "--destructive") == []
    write_lock(ws, files={"read_file": READ_ONLY} | LATER)
    assert accessible(ws, "--destructive") == accessible(ws, "--tool", "files/purge") == [(None, "files/*")]
    assert "no known tool matches" in ws.run("access", "--tool", "files/shred", code=1).err


def policy(**forbid):
    return {
        "kind": "Policy",
        "id": "careful",
        "message": "Careful.",
        "forbid": {"destructive": True, **forbid},
    }


@pytest.mark.parametrize(
    ("agent", "forbid", "hint"),
    [
        (user(files=None), {}, "it can call `files/write_file` (destructive)"),
        (user(files=["read_*"]), {}, None),
        (user(web=["get"]), {}, "it can call `web/get` (not locked)"),
        (user(files=None, web=None), {"tool": "files/read_*"}, None),
        (user(files=None, exempt=["files/read_*"]), {"unasked": True}, None),
        (
            user(files=None, exempt=["files/*"]),
            {"unasked": True},
            "it can call `files/write_file` (destructive) without asking",
        ),
        (
            acp_agent(permission_mode="interactive"),
            {},
            "it can run a coding agent's tools, which are not locked",
        ),
        (acp_agent(permission_mode="interactive"), {"unasked": True}, None),
        (acp_agent(permission_mode="deny"), {}, None),
    ],
)
def test_a_policy_forbids_destructive_tools(ws, agent, forbid, hint):
    write_sources(ws, service(), agent, policy(**forbid))
    write_lock(ws, files=FILES)
    assert [each["hint"] for each in ws.findings() if each["severity"] == "error"] == ([hint] if hint else [])


def test_a_read_only_hint_waives_no_approval(ws):
    write_sources(ws, service(), user(files=["read_file"], exempt=[]))
    write_lock(ws, files=FILES)
    assert accessible(ws, "--unasked") == [] != accessible(ws)


def test_a_rollback_is_held_to_the_policy_with_the_recorded_hints(ws):
    write_lock(ws, files=FILES)
    for documents in (
        [user(files=["write_file"])],
        [user(files=["read_dir"])],
        [user(files=["read_file"]), policy()],
    ):
        write_sources(ws, service(), *documents)
        ws.run("apply", "--yes", code=0)
    assert "breaks-policy" in ws.run("rollback", "1", "--yes", code=1).err
    ws.run("rollback", "2", "--yes", code=0)
