"""The slips that are easy to make in the first guides get a message that leads back to the cause."""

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
