"""The hooks that `init` writes judge the commit, not the working tree. pre-commit and git are real."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PROMPT, AGENT = "agents/prompts/new.md", "agents/assistant.yaml"
UNTRACKED = "git does not track the file"


@pytest.fixture(params=["checkout", "worktree"])
def repo(request, ws, monkeypatch):
    """A committed project with its hooks installed."""
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PRE_COMMIT_HOME", str(ws.root.parent / "pre-commit"))
    ws.run("init", code=0)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(ws, *arguments)
    subprocess.run(["pre-commit", "install"], cwd=ws.root, check=True, capture_output=True)
    if request.param == "worktree":
        git(ws, "worktree", "add", "../other")
        ws.root = ws.root.parent / "other"
    return ws


def git(ws, *arguments, code=0):
    command = ["git", "-c", "user.name=T", "-c", "user.email=t@example.com", *arguments]
    done = subprocess.run(command, cwd=ws.root, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def name_new_prompt(ws):
    ws.write(PROMPT, "Be brief.\n")
    ws.write(AGENT, (ws.root / AGENT).read_text().replace("prompts/assistant.md", "prompts/new.md"))


def test_a_commit_that_lacks_a_prompt_fails_and_a_draft_is_left_alone(repo):
    draft = repo.write("agents/draft.yaml", "name:   Draft\nid: draft\n")
    name_new_prompt(repo)
    assert UNTRACKED in git(repo, "commit", "-a", "-m", "All that is tracked", code=1)
    git(repo, "add", "--intent-to-add", PROMPT)
    git(repo, "add", AGENT)
    assert UNTRACKED in git(repo, "commit", "-m", "What is staged", code=1)
    git(repo, "add", PROMPT)
    assert UNTRACKED in git(repo, "commit", "-m", "A part", "--", AGENT, code=1)
    assert git(repo, "commit", "-m", "Both").count("Passed") == 2
    assert draft.read_text() == "name:   Draft\nid: draft\n"
    git(repo, "clone", ".", "../clone")
    repo.run("validate", "--project", "../clone", "--strict", code=0)
    git(repo, "add", str(draft))
    assert "missing-key" in git(repo, "commit", "-m", "The draft", code=1)
    assert draft.read_text() == "id: draft\nname: Draft\n"


@pytest.fixture
def tracked(ws):
    ws.run("init", code=0)
    git(ws, "init")
    git(ws, "add", ".")
    return ws


def messages(ws):
    assert ws.findings() == []
    return [found["message"] for found in ws.findings("--tracked")]


def test_an_ignored_prompt(tracked):
    tracked.write(".gitignore", "new.md\n")
    name_new_prompt(tracked)
    git(tracked, "add", ".")
    assert [UNTRACKED in message for message in messages(tracked)] == [True]


def test_an_untracked_link_to_a_tracked_prompt(tracked):
    name_new_prompt(tracked)
    (tracked.root / PROMPT).unlink()
    (tracked.root / PROMPT).symlink_to("assistant.md")
    assert [UNTRACKED in message for message in messages(tracked)] == [True]
    git(tracked, "add", PROMPT)
    assert messages(tracked) == []


def test_an_untracked_source_that_others_need(tracked):
    git(tracked, "rm", "--cached", "agents/base.yaml")
    assert messages(tracked) == ['there is no template "base"']


def test_a_source_folder_with_nothing_tracked(tracked):
    git(tracked, "rm", "-r", "--cached", "agents")
    assert messages(tracked) == ["the folder can't be read: git tracks nothing in it"]


@pytest.mark.parametrize("command", ["validate", "fmt"])
def test_outside_a_checkout(ws, command):
    ws.run("init", code=0)
    assert "--tracked needs a git checkout" in ws.run(command, "--tracked", code=64).err
