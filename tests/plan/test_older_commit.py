"""The risk `older-commit`, and what the history says of the commit."""

import shutil
import time as clock
from contextlib import nullcontext

import pytest

from tests.support.builders import acp_agent, builtin_agent
from tests.support.git import commit, git
from tests.support.site import Site
from tests.support.workspace import REPO

pytestmark = pytest.mark.usefixtures("quick_scrypt")


@pytest.fixture
def site(ws, tmp_path):
    return Site(ws, str(tmp_path / "store.db"))


def step(site, monkeypatch, prompt, time=0):
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{1_700_000_000 + time} +0000")
    site.define(builtin_agent(system_prompt=prompt))
    return commit(site.ws.root)


def check_out(site, name, depth):
    """Make the working directory a fresh checkout of the commit."""
    origin = site.ws.root.with_name("origin")
    if not origin.exists():
        shutil.move(site.ws.root / ".git", origin)
    shutil.rmtree(site.ws.root / ".git", ignore_errors=True)
    git(site.ws.root, "init")
    git(site.ws.root, "fetch", f"--depth={depth}", origin, name)
    git(site.ws.root, "checkout", "--force", name)


def is_older(site):
    [change] = site.plan()["changes"]
    return "older-commit" in [risk["rule"] for risk in change["risks"]]


@pytest.mark.parametrize("depth", [1, 9])
@pytest.mark.parametrize(
    ("times", "applied", "planned", "older"),
    [
        pytest.param((0, 1, 2), [2], 0, True, id="earlier and never applied"),
        pytest.param((0, 1, 2), [0], 2, False, id="later"),
        pytest.param((0, 0, 0), [0, 2], 0, True, id="applied before, in the same second"),
        pytest.param((0, 5, 2), [2], 1, True, id="a parent with a fast clock"),
        pytest.param((0, 5, 2), [1], 2, False, id="a child with a slow clock"),
        pytest.param((0, 1, 2), [2, 0], 2, False, id="forward again"),
    ],
)
def test_the_order_of_commits(site, monkeypatch, depth, times, applied, planned, older):
    commits = [step(site, monkeypatch, f"Version {number}", time) for number, time in enumerate(times)]
    for number in applied:
        check_out(site, commits[number], depth)
        site.apply("--allow-older-commit")
    check_out(site, commits[planned], depth)
    assert is_older(site) == older


def test_it_says_when_only_the_times_decide_and_the_whole_history_overrules_them(site, monkeypatch):
    _, first, _, last = (step(site, monkeypatch, f"At {time}", time) for time in (0, 9, 1, 2))
    check_out(site, first, 1)
    site.apply()
    check_out(site, last, 1)
    assert "by its time alone, as the checkout lacks the history" in site.refusal("apply", "--yes")["message"]
    check_out(site, last, 9)
    assert not is_older(site)


@pytest.mark.parametrize(
    ("times", "applied", "depth"),
    [
        pytest.param((0, 9, 1, 2), 1, 2, id="the first commit of the checkout names it"),
        pytest.param((0, 5, 6, 7, 1), 1, 2, id="an ancestor is newer"),
        pytest.param((9, 1, 2), 0, 1, id="nothing precedes it"),
    ],
)
def test_a_slow_clock_is_no_risk_if_the_checkout_shows_it(site, monkeypatch, times, applied, depth):
    commits = [step(site, monkeypatch, f"At {time}", time) for time in times]
    check_out(site, commits[applied], depth)
    site.apply()
    check_out(site, commits[-1], depth)
    assert not is_older(site)


@pytest.mark.parametrize(("prompt", "older"), [("New", False), ("Old", True)])
def test_with_a_commit_from_the_future_only_what_goes_back_has_it(site, monkeypatch, prompt, older):
    def now():
        return int(clock.time()) - 1_700_000_000

    for text, time in (("Old", 0), ("Fix", now() + 86_400)):
        step(site, monkeypatch, text, time)
        site.apply()
    *_, head = (step(site, monkeypatch, text, now()) for text in ("Between", prompt))
    check_out(site, head, 1)
    assert is_older(site) == older


def test_an_amended_commit_with_a_slow_clock_is_no_risk(site, monkeypatch):
    step(site, monkeypatch, "One")
    step(site, monkeypatch, "Two", 9)
    site.apply()
    git(site.ws.root, "reset", "HEAD~")
    check_out(site, step(site, monkeypatch, "Three", 1), 1)
    assert not is_older(site)


def test_the_commit_that_a_rollback_went_back_to_does_not_have_it(site, monkeypatch):
    good, bad = (step(site, monkeypatch, prompt, time) for time, prompt in enumerate(["Good", "Bad"]))
    for name in (good, bad):
        check_out(site, name, 1)
        site.apply()
    site.ws.run("rollback", "--yes", code=0)
    assert site.refusal("apply", "--yes")["rule"] == "undoes-rollback"
    check_out(site, good, 1)
    site.hotfix("support", name="Edited")
    assert not is_older(site)
    check_out(site, bad, 1)
    site.ws.run("rollback", "2", "--yes", code=0)
    site.hotfix("support", name="Edited")
    assert not is_older(site)


def test_rolling_back_uncommitted_edits_says_nothing_against_the_commit(site, monkeypatch):
    step(site, monkeypatch, "Good")
    site.apply()
    site.deploy(builtin_agent(system_prompt="Tried by hand"))
    site.ws.run("rollback", "--yes", code=0)
    git(site.ws.root, "checkout", ".")
    site.hotfix("support", name="Edited")
    assert not is_older(site)


@pytest.mark.parametrize("depth", [1, 9])
def test_an_apply_without_changes_makes_the_commits_before_it_older(either_site, monkeypatch, depth):
    site = either_site
    site.ws.write(".gitignore", "ledger.db*")
    first, bad, revert = (step(site, monkeypatch, text, n) for n, text in enumerate(["Good", "Bad", "Good"]))
    for name in (first, revert, first):
        check_out(site, name, depth)
        site.apply()
    assert f"commit {revert[:8]}" in site.ws.run("history", "--number", "1", code=0).out
    assert len(site.history()) == 1
    check_out(site, bad, depth)
    assert is_older(site)


@pytest.mark.parametrize("case", ["narrowed", "dirty", "locked", "same commit"])
def test_when_an_apply_without_changes_writes_nothing(site, monkeypatch, case):
    step(site, monkeypatch, "Good")
    site.apply()
    step(site, monkeypatch, "Bad" if case == "dirty" else "Good", 1)
    site.define(builtin_agent(system_prompt="Good"))
    if case == "same commit":
        site.apply()
    before = site.ledger_text()
    with site.target() as target, target.ledger.lock("bo", 0) if case == "locked" else nullcontext():
        site.apply(*["--target=support"] * (case == "narrowed"))
    assert site.ledger_text() == before


def test_an_apply_without_changes_needs_no_right_to_write(ws, monkeypatch, postgres, postgres_url):
    site = Site(ws, postgres_url)
    step(site, monkeypatch, "Good")
    site.apply()
    step(site, monkeypatch, "Good", 1)
    before, name = site.ledger_text(), postgres.sql("SELECT current_database()", postgres_url)[0][0]
    postgres.sql(f"ALTER DATABASE {name} SET default_transaction_read_only = on", postgres_url)
    assert "No changes" in site.apply().out and site.ledger_text() == before


def test_an_apply_without_changes_leaves_format_1_alone(ws):
    shutil.copytree(REPO / "tests/data/format-1", ws.root, dirs_exist_ok=True)
    source = ws.root / "agents/support.yaml"
    source.write_text(source.read_text().replace("Support desk", "Support"))
    ws.write(".gitignore", "store.db*")
    before = (ws.root / "store.db").read_bytes()
    commit(ws.root)
    assert "No changes" in ws.run("apply", "--yes", env={"SHOP_CODE": "first-code"}, code=0).out
    assert (ws.root / "store.db").read_bytes() == before


def test_it_is_refused_unless_the_gate_holds_it(site, monkeypatch):
    old = step(site, monkeypatch, "Old")
    new = step(site, monkeypatch, "Hotfix")
    site.apply()
    git(site.ws.root, "checkout", old)
    refusal = site.refusal("apply", "--yes")
    assert refusal["rule"] == "older-commit"
    assert f"commit {old[:8]}, which is older than the last apply's, {new[:8]}" in refusal["message"]
    site.configure(approval={"require": "risky"})
    assert "older-commit" in site.apply(code=3).out
    assert len(site.history()) == 1


def test_an_older_commit_that_only_loosens_a_gate_has_it_too(site, monkeypatch):
    old = step(site, monkeypatch, "Same")
    site.configure(protect=["support"])
    commit(site.ws.root)
    site.apply()
    git(site.ws.root, "checkout", old)
    assert [risk["rule"] for risk in site.plan()["gate_risks"]] == ["gate-loosened", "older-commit"]


@pytest.mark.parametrize(
    ("untracked", "dirty"), [("agents/try.local.json", True), ("prompt.txt", True), ("notes.md", False)]
)
def test_dirty_means_that_the_commit_lacks_a_file_that_was_read(site, untracked, dirty):
    site.define(builtin_agent(system_prompt={"$file": "../prompt.txt"}))
    site.ws.write("prompt.txt", "Be brief.")
    site.ws.write("notes.md", "Notes")
    site.ws.write("agents/try.local.json", builtin_agent("try", route="other"))
    site.ws.write(".gitignore", "" if untracked == "notes.md" else untracked)
    commit(site.ws.root, *([":!notes.md"] if untracked == "notes.md" else []))
    site.apply()
    assert site.history()[0]["dirty"] == dirty


def test_a_hook_of_a_worktree_records_a_clean_commit(ws, tmp_path):
    ws.write("svc/agentcfg.yaml", {"name": "shop", "sources": ["a.json"]})
    ws.write("svc/a.json", builtin_agent())
    name = commit(ws.root)
    git(ws.root, "worktree", "add", tmp_path / "tree")
    hook = {"GIT_DIR": str(ws.root / ".git/worktrees/tree"), "GIT_INDEX_FILE": ".git/index"}
    project = ("--project", tmp_path / "tree/svc")
    ws.run("apply", "--yes", *project, env=hook, code=0)
    [entry] = ws.run("history", *project, "--format", "json", code=0).json["applies"]
    assert (entry["commit"], entry["dirty"]) == (name, False)


def stale_branch(site, monkeypatch, old, fix):
    """Apply a commit and then its fix, and make a branch from the first that edits another agent."""
    sources = [[old, acp_agent("b")], [fix, acp_agent("b")], [old, acp_agent("b", cwd="/b")]]
    commits = []
    for time, documents in enumerate(sources):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{1_700_000_000 + time} +0000")
        if time == 2:
            git(site.ws.root, "checkout", "-b", "stale", commits[0])
        site.define(*documents)
        commits.append(commit(site.ws.root))
        if time < 2:
            site.apply()
    return commits


@pytest.mark.parametrize("depth", [1, 9])
@pytest.mark.parametrize("narrowing", [["--target", "b"], ["agents/1.json"]])
def test_a_narrowed_apply_from_a_stale_branch_leaves_the_guard_on(site, monkeypatch, narrowing, depth):
    commits = stale_branch(site, monkeypatch, acp_agent(cwd="/"), acp_agent(cwd="/srv"))
    check_out(site, commits[2], depth)
    site.apply(*narrowing)
    assert site.refusal("apply", "--yes")["rule"] == "older-commit"
    assert site.stored()["coder"]["runtime"]["acp"]["cwd"] == "/srv"
    site.apply("--allow-older-commit")
    site.deploy(acp_agent(cwd="/srv"), acp_agent("b"))
    site.deploy(acp_agent(cwd="/"), acp_agent("b"))


def test_narrowed_applies_go_on_after_an_amended_commit(site, monkeypatch):
    step(site, monkeypatch, "One")
    site.apply()
    step(site, monkeypatch, "Two", 1)
    site.apply()
    site.define(builtin_agent(system_prompt="Three"))
    git(site.ws.root, "commit", "--all", "--amend", "--no-edit")
    site.apply("--target", "support")
    step(site, monkeypatch, "One", 2)
    site.apply("--target", "support")


@pytest.mark.parametrize("planned", [0, 2], ids=["old job", "stale branch"])
def test_the_fix_of_a_literal_sensitive_value_is_not_taken_back(site, monkeypatch, planned):
    commits = stale_branch(site, monkeypatch, acp_agent(env={"DIR": "/"}), acp_agent(env={"DIR": "/srv"}))
    check_out(site, commits[planned], 9)
    assert site.refusal("apply", "--yes")["rule"] == "older-commit"
    assert site.stored()["coder"]["runtime"]["acp"]["env"] == {"DIR": "/srv"}
