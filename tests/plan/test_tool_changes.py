"""A change to the lock file has its risks in `diff` and, through the ledger, in `plan`."""

import pytest

from tests.support.gateway_project import write_project
from tests.support.git import commit, git
from tests.support.locks import FILES, READ_ONLY, entry, service, user, write_lock, write_sources
from tests.support.mcp_servers import filesystem

READ = FILES["read_file"]
ROUTE = {
    "kind": "MCPRoute",
    "id": "door",
    "service_id": "files",
    "auth_policy": {"require_virtual_key": True},
}
USERS = (user("all", files=None), user("one", files=["read_file"]), user("none"))
BOTH = '"files/read_file", used by 2 agents ("all" and "one"), '


def risks_of(plan):
    return [f"{risk['rule']}: {risk['message']}" for change in plan["changes"] for risk in change["risks"]]


def planned(ws, *arguments):
    return risks_of(ws.run("plan", "--format", "json", *arguments, code=0).json)


def diffed(ws, *arguments):
    return risks_of(
        ws.run("diff", "--base", "HEAD", "--format", "json", *arguments, code=0).json["environments"][0]
    )


def start(ws, *documents, **settings):
    write_sources(ws, service(), *(documents or USERS), **settings)
    write_lock(ws, files=FILES)
    ws.run("apply", "--yes", code=0)
    commit(ws.root, "src", "agentcfg.yaml", "agentcfg.lock")


def reworded(ws, description="Read any file."):
    write_lock(ws, files=FILES | {"read_file": READ | {"description": description}})


@pytest.mark.parametrize(
    ("tools", "expected"),
    [
        (
            {"read_file": READ | {"description": "Read any file."}},
            [f'tool-changed: {BOTH}has another description: "Read [-a-] {{+any+}} file."'],
        ),
        (
            {"read_file": {"description": "Read a file.", "input_schema": {"type": "object"}}},
            [f"tool-changed: {BOTH}is no longer read-only, is now destructive and has another input schema"],
        ),
        (
            {"edit_file": {}, "stat": READ_ONLY, "later": {"first_page": False}},
            ['tool-added: agent "all" can now call "files/edit_file" (destructive) and "files/stat", '
             "without approval"],
        ),
        ({"write_file": FILES["write_file"] | READ_ONLY | {"open_world": False}}, []),
    ],
)  # fmt: skip
def test_diff_and_plan_tell_the_same_until_it_is_applied(ws, tools, expected):
    start(ws)
    write_lock(ws, files=FILES | tools)
    assert diffed(ws) == planned(ws) == expected
    ws.run("apply", "--yes", code=0)
    ws.run("plan", "--detailed-exitcode", code=0)


def test_a_hint_that_an_apply_recorded_as_safer_counts_when_it_goes_back(ws):
    start(ws)
    write_lock(ws, files=FILES | {"read_file": READ | {"open_world": False}})
    assert "No changes" in ws.run("apply", "--yes", code=0).out
    write_lock(ws, files=FILES)
    assert planned(ws) == [f"tool-changed: {BOTH}now reaches the open world"]


def test_a_tool_that_nobody_reaches_is_no_risk_but_a_route_reaches_every_page(ws):
    start(ws, user(files=["write_file"]))
    tools = FILES | {"read_file": READ | {"description": "Read."}, "later": {"first_page": False}}
    write_lock(ws, files=tools)
    assert diffed(ws) == planned(ws) == []
    write_sources(ws, service(), user(files=["write_file"]), ROUTE)
    assert [risk for risk in planned(ws) if risk.startswith("tool-")] == [
        'tool-added: MCP route "door" can now call "files/later" (destructive)',
        'tool-changed: "files/read_file", used by MCP route "door", has another description: '
        '"Read[- a file-]."',
    ]


@pytest.mark.parametrize("whole_file", [True, False])
def test_removing_the_lock_is_a_widening(ws, whole_file):
    start(ws)
    (ws.root / "agentcfg.lock").unlink() if whole_file else write_lock(ws)
    assert diffed(ws) == planned(ws) == [
        'tool-added: agent "all" can now call every tool of "files", without approval',
        'tool-changed: MCP service "files", used by 2 agents ("all" and "one"), is no longer locked, '
        "so changes to its tools would go unseen",
    ]  # fmt: skip
    ws.run("apply", "--yes", code=0)
    write_lock(ws, files=FILES)
    assert planned(ws) == []


def test_a_description_stays_text_and_hides_nothing(ws):
    start(ws)
    reworded(ws, "Read a file.\u200b\U000e0041 \x1b[2J\n::error::x `` <img src=x> @all \u0430ll")
    text = ws.run("diff", "--base", "HEAD", code=0).out
    markdown = ws.run("plan", "--format", "markdown", code=0).out
    for shown in (text, markdown):
        assert shown.isascii() and "\x1b" not in shown
        assert shown.count("<U+200B><U+E0041>") == shown.count("<U+0430>ll") == 2
        assert not any(line.lstrip().startswith("::") for line in shown.splitlines())
    [line] = [line for line in markdown.splitlines() if line.startswith("- **tool-changed**")]
    assert line.endswith(
        r"```Read a file.{+<U+200B><U+E0041> \x1b[2J\n::error::x `` <img src=x> @all <U+0430>ll+}```"
    )


def test_the_risk_has_the_changed_words_of_a_long_description_with_a_few_around_them(ws):
    start(ws)
    filler = "These words stay as they are, and say nothing at all. " * 30
    reworded(ws, f"{filler}Read one file. {filler}")
    ws.run("apply", "--yes", code=0)
    reworded(ws, f"{filler}Read each file. {filler}")
    [risk] = planned(ws)
    assert risk.endswith(
        '"These words stay as they ... nothing at all. Read [-one-] {+each+} file. These words stay ... '
        'and say nothing at all. "'
    )


def test_a_base_whose_lock_file_is_damaged_is_no_all_clear(ws):
    write_sources(ws, service(), *USERS)
    ws.write("agentcfg.lock", "{")
    commit(ws.root)
    write_lock(ws, files=FILES)
    text = ws.run("diff", "--base", "HEAD", "--fail-on-risk", code=1).text
    assert "bad-lock" in text and 'agent "all" can now call' in text


def test_sync_holds_a_changed_tool_for_approval(ws, tmp_path_factory):
    outside = tmp_path_factory.mktemp("sync")
    start(ws, store=str(outside / "agents.db"))
    write_sources(ws, service(), *USERS, store=str(outside / "agents.db"), approval={"require": "risky"})
    ws.run("apply", "--yes", code=0)
    reworded(ws)
    commit(ws.root)
    result = ws.run("sync", "--repo", ws.root, "--once", "--dir", outside / "cache")
    assert result.code == 3, result.text
    plan_id = ws.run("plan", "--format", "json").json["plan_id"]
    assert "{+any+}" in ws.run("approvals", "show", plan_id, code=0).out
    ws.run("approvals", "approve", plan_id, "--as", "bob", code=0)
    result = ws.run("sync", "--repo", ws.root, "--once", "--dir", outside / "cache", code=0)
    assert "applied: 0 created, 0 updated, 0 deleted, 1 changed only in the ledger" in result.out


def test_an_approval_and_a_saved_plan_cover_only_the_lock_that_was_shown(ws):
    start(ws)
    write_sources(ws, service(), *USERS, approval={"require": "risky"})
    ws.run("apply", "--yes", code=0)
    reworded(ws, "x" * 500 + " one")
    first = ws.run("plan", "--out", "plan.json", "--format", "json", code=0).json
    reworded(ws, "x" * 500 + " two")
    second = ws.run("plan", "--format", "json", code=0).json
    assert risks_of(first) == risks_of(second)
    assert first["needs_approval"] and first["plan_id"] != second["plan_id"]
    assert "the sources now compile differently" in ws.run("apply", "--plan", "plan.json", code=1).err


def test_a_saved_plan_records_the_tools_and_history_shows_the_risk(ws):
    start(ws)
    reworded(ws)
    ws.run("plan", "--out", "plan.json", code=0)
    assert (
        "0 updated, 0 deleted, 1 changed only in the ledger"
        in ws.run("apply", "--plan", "plan.json", code=0).out
    )
    assert planned(ws) == []
    assert "{+any+}" in ws.run("history", "--number", "2", code=0).out


def test_a_narrowed_apply_leaves_the_change_for_a_plan_of_the_service(ws):
    start(ws)
    reworded(ws)
    assert diffed(ws, "src/3.yaml") == []
    assert "No changes" in ws.run("apply", "--yes", "--target", "agent/none", code=0).out
    assert planned(ws, "--target", "files") == planned(ws) == planned(ws, "agentcfg.lock") != []


def test_a_rollback_to_the_old_server_takes_its_tools_back(ws):
    start(ws)
    write_sources(ws, service(command="/opt/v2"), *USERS)
    tools = FILES | {"read_file": READ | {"description": "Read any file."}, "edit_file": {}}
    write_lock(ws, files=[entry("files", tools, settings={"transport": "stdio", "command": "/opt/v2"})])
    ws.run("apply", "--yes", code=0)
    assert "[-any-] {+a+}" in ws.run("rollback", "--yes", code=0).out
    assert any("[-a-] {+any+}" in risk for risk in planned(ws))
    write_sources(ws, service(), *USERS)
    write_lock(ws, files=FILES)
    ws.run("plan", "--detailed-exitcode", code=0)


@pytest.mark.parametrize("stale_branch", [False, True])
def test_an_older_commit_does_not_take_back_the_record_of_the_tools(ws, stale_branch):
    start(ws)
    reworded(ws)
    commit(ws.root, "agentcfg.lock")
    ws.run("apply", "--yes", code=0)
    git(ws.root, "checkout", "HEAD~")
    if stale_branch:
        commit(ws.root, "src")
    assert "error[older-commit]" in ws.run("apply", "--yes", code=1).err
    if stale_branch:
        reworded(ws, "Read each file.")
        ws.run("apply", "--yes", code=0)


def test_a_gateways_own_service_is_followed_without_being_claimed(ws, gateway):
    def lock(description):
        write_lock(
            ws, files=[entry("files", {"ask": {"description": description}}, environments=["default"])]
        )

    gateway.provide(user(files=None))
    gateway.tools["files"] = ["ask"]
    write_project(ws, gateway.url, [user(files=None)])
    lock("Ask.")
    ws.run("apply", "--yes", code=0)
    gateway.log.clear()
    lock("Tell.")
    assert "[-Ask-] {+Tell+}" in ws.run("apply", "--yes", code=0).out
    plan = ws.run("plan", "--detailed-exitcode", "--format", "json", code=0).json
    assert gateway.writes == plan["leftovers"] == []
    assert "[-Ask-] {+Tell+}" in ws.run("history", "--changes", code=0).out
    assert "can't undo a change inside a server" in ws.run("rollback", "--yes", code=1).err
    assert gateway.writes == []


def test_a_rollback_does_not_pretend_to_undo_a_change_inside_a_server(ws):
    start(ws)
    reworded(ws)
    ws.run("apply", "--yes", code=0)
    assert "Its locked tools changed." in ws.run("history", "--number", "2", code=0).out
    ws.run("disable", "mcp_service/files", "--reason", "its new description", "--yes", code=0)
    assert '"files" keeps its new tools' in ws.run("rollback", "--yes", code=1).err
    write_sources(ws, service(description="Ours"), *USERS)
    ws.run("apply", "--yes", code=0)
    assert '"files" keeps its new tools' in ws.run("rollback", "1", "--yes", code=0).out
    assert not any(risk.startswith("tool-changed") for risk in planned(ws))


@pytest.mark.parametrize(("command", "code"), [("/opt/v2", 1), ("/opt/files", 0)])
def test_a_service_does_not_silently_lose_a_tool_that_an_agent_outside_the_plan_names(ws, command, code):
    start(ws)
    write_sources(ws, service(command=command), *USERS)
    tools = {name: tool for name, tool in FILES.items() if name != "write_file"}
    write_lock(ws, files=[entry("files", tools, settings={"transport": "stdio", "command": command})])
    assert "unknown-tool" not in ws.run("plan", code=0).text
    shown = ws.run("apply", "--yes", "--target", "mcp_service/files", code=code).err
    assert 'loses the tool "write_file", so agent "all" would fail to build' in shown


def test_another_projects_agent_that_takes_the_service_whole_is_named(ws):
    start(ws, store="agents.db")
    ws.write("other/agentcfg.yaml", {"name": "other", "store": "../agents.db"})
    ws.write("other/agent.yaml", user("theirs", files=None))
    ws.run("apply", "--yes", "--project", "other", code=0)
    write_lock(ws, files=FILES | {"edit_file": {}})
    assert 'tool-added: agent "theirs" can now call "files/edit_file" (destructive)' in planned(ws)
    assert planned(ws, "--project", "other") == []


def test_a_renamed_project_is_compared_with_what_it_applied_before(ws):
    start(ws)
    write_sources(ws, service(), *USERS, name="renamed")
    reworded(ws)
    assert [risk.partition(":")[0] for risk in planned(ws, "--adopt")] == ["tool-changed"]


def upgraded(ws, old):
    """The risks about tools when server-filesystem goes from this release to 2026.8.31."""
    agents = (
        user("all", files=None),
        user("mover", files=["move_file"]),
        user("writer", files=["write_file"]),
    )
    for version in (old, "2026.8.31"):
        commit(ws.root)
        write_sources(ws, service(**filesystem(version, ws.root)), *agents)
        ws.run("lock", "--yes", code=0)
    return [risk for risk in diffed(ws) if risk.startswith("tool-")]


def test_a_real_upgrade_that_mostly_narrows_hints_has_two_risks(ws):
    moved, media = upgraded(ws, "2026.1.14")
    assert (
        moved == 'tool-changed: "files/move_file", used by 2 agents ("all" and "mover"), is now destructive'
    )
    assert media.startswith(
        'tool-changed: "files/read_media_file", used by agent "all", has another description'
    )


def test_a_real_upgrade_gives_its_new_tools_only_to_agents_that_take_the_service_whole(ws):
    assert [risk for risk in upgraded(ws, "2025.3.28") if risk.startswith("tool-added")] == [
        'tool-added: agent "all" can now call "files/list_directory_with_sizes", "files/read_media_file" and '
        '"files/read_text_file", without approval'
    ]
