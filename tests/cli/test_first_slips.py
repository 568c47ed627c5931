"""The slips that are easy to make in the first guides get a message that leads back to the cause."""

import socket
import subprocess
import sys

import pytest

from tests.support.git import commit

AGENT, PROJECT = "agents/assistant.yaml", "agentcfg.yaml"
KEY = "      require_virtual_key: true\n"
TEMPLATE = "agents/base.yaml"


@pytest.fixture
def project(ws):
    ws.run("init", code=0)
    return ws


def edit(ws, name, old, new):
    text = (ws.root / name).read_text("utf-8")
    assert text.count(old) == 1
    ws.write(name, text.replace(old, new).encode())


@pytest.mark.parametrize(
    ("name", "old", "new", "line", "said"),
    [
        (TEMPLATE, KEY, f"+{KEY}", 33, "the `+` of a diff"),
        (TEMPLATE, KEY, KEY.lstrip(), 34, "check the indentation of this line and the one above"),
        (TEMPLATE, KEY, KEY.replace(": ", ":"), 33, "put a space after `require_virtual_key:`"),
        (PROJECT, "sources:", "+  prune: true\nsources:", 3, "the `+` of a diff"),
        (PROJECT, "environments:\n", "environments:\n  live:\n  store: a.db\n", 9, "indent it further"),
    ],
)
def test_a_slip_in_an_edit(project, name, old, new, line, said):
    edit(project, name, old, new)
    [finding] = project.findings()
    assert (finding["file"], finding["line"]) == (name, line)
    assert said in f"{finding['message']} {finding['hint']}"


def test_a_colon_in_text_is_not_blamed_on_the_line_above(project):
    edit(project, AGENT, "description: Answers", "description: Role: answers")
    [finding] = project.findings()
    assert finding["message"] == "a `: ` can't stand here"


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        ("--env dev plan", 64, "write the command first"),
        ("approvals --env dev list", 64, "`agentcfg approvals --help` lists the commands"),
        ("plan --evn dev", 64, "see `agentcfg plan --help`"),
        ("plan --store localhost:8019", 1, "that starts with http:// or https://"),
        ("diff main", 64, "as in `--base main`"),
        ("diff --base origin/main", 1, "`git branch -a` lists the branches"),
        ("get agents", 1, "`agentcfg get 'agent/*'` lists all of that kind"),
        ("history 1", 0, "To see that entry, pass --number 1."),
        ("disable assistant --reason x --store other.db", 1, '"assistant" matches nothing in other.db'),
        ("run Hello", 64, 'name "assistant", or check --env'),
        ("rename assistant helper", 64, 'as in "agent/assistant"'),
        ("import agentcfg.yaml", 1, "a file of MCP servers goes after --from"),
        ("plan --target other", 1, '--target "other" matches nothing'),
    ],
)
def test_a_slip_in_a_command(project, words, code, said):
    commit(project.root)
    project.run("apply", "--yes", code=0)
    assert said in project.run(*words.split(), code=code).err


def test_a_plan_does_not_advise_enabling_what_was_just_disabled(project):
    project.run("apply", "--yes", code=0)
    project.run("disable", "agent/assistant", "--reason", "x", "--yes", code=0)
    assert "hint: requests that need it will fail for as long as it is disabled" in project.run("plan").err


def test_lock_in_the_folder_above_a_new_project(ws):
    ws.run("init", "helpdesk", code=0)
    assert "run it in the project's folder" in ws.run("lock", code=64).err


def test_a_server_that_was_not_started_is_named_by_its_address(project):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        edit(project, "agents/services.yaml", "127.0.0.1:8765", address)
        assert f"can't be reached at {address}: connection refused" in project.run("lock", code=1).err


def test_starting_the_sample_server_twice(project):
    with socket.create_server(("127.0.0.1", 0)) as first:
        command = [sys.executable, "tickets_server.py", str(first.getsockname()[1])]
        second = subprocess.run(command, cwd=project.root, capture_output=True, text=True, timeout=30)
    assert second.returncode == 1 and second.stderr.startswith("Can't serve on port")


@pytest.mark.parametrize(
    ("old", "settings", "needed"),
    [
        ("agent/assistant", "", True),
        ("mcp_service/tickets", "", True),
        ("agent/assistant", "prune: true\n", False),
        ("template/base", "", False),
    ],
)
def test_rename_says_when_the_next_apply_needs_prune(project, old, settings, needed):
    edit(project, PROJECT, "sources:", f"{settings}sources:")
    project.write("agents/second.yaml", "id: second\nname: Second\nextends: [base]\n")
    project.run("apply", "--yes", code=0)
    assert ("--prune is needed" in project.run("rename", old, "other", code=0).err) == needed
    assert "see --prune" not in project.run("apply", "--yes", *["--prune"] * needed, code=0).text


def test_a_test_that_follows_its_renamed_agent_is_not_called_dropped(project):
    commit(project.root)
    project.run("rename", "agent/assistant", "helper", code=0)
    assert "drop the test" not in project.run("diff", "--base", "HEAD", code=0).text
    (project.root / "agents/assistant.test.yaml").unlink()
    assert "drop the test" in project.run("diff", "--base", "HEAD", code=0).text
