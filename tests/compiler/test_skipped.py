"""A file that is not read never becomes a deletion in silence."""

import shutil
import subprocess
import sys

import pytest

from tests.support.builders import builtin_agent

BILLING = "agents/team/billing.json"
ROUTE = {"kind": "AgentRoute", "agent_id": "a", "match_policy": {"path_prefix": "/a"}}


@pytest.fixture
def site(site):
    """Agents a and billing are applied, with `prune`."""
    site.configure(prune=True)
    site.ws.write("agents/a.json", builtin_agent("a"))
    site.ws.write(BILLING, builtin_agent("billing"))
    site.apply()
    return site


def move(site, old, new):
    (site.ws.root / new).parent.mkdir(parents=True, exist_ok=True)
    (site.ws.root / old).rename(site.ws.root / new)


def git(site, *arguments):
    settings = ["-c", "user.name=T", "-c", "user.email=t@example.com", "-c", "protocol.file.allow=always"]
    subprocess.run(["git", *settings, *arguments], cwd=site.ws.root, check=True, capture_output=True)


def commit(site, folder="."):
    for command in (["init"], ["add", "-A"], ["commit", "-m", "sources"]):
        git(site, "-C", folder, *command)


def places(diagnostics):
    return [(found["rule"], found["file"]) for found in diagnostics]


def assert_refused(site, file):
    before = site.stored()
    assert places([site.refusal("plan")]) == [("unread-deletion", file)]
    assert site.refusal("apply", "--yes", "--allow-mass-delete")["rule"] == "unread-deletion"
    assert site.stored() == before


@pytest.mark.parametrize("name", [BILLING, "agents/team/deep/billing.json"])
def test_a_skill_file_beside_or_above_an_agent(site, name):
    move(site, BILLING, name)
    site.ws.write("agents/team/SKILL.md", "text")
    site.ws.write("agents/team/data.json", {"kind": "Invoice", "id": "billing"})
    assert places(site.ws.findings()) == [("skipped-source", name)]
    assert_refused(site, name)
    site.configure(prune=True, rules={"skipped-source": "off"})
    assert_refused(site, name)
    site.configure(prune=True, exclude=["billing.json"])
    assert site.ws.findings() == []
    assert site.changes() == {"billing": "delete"}


@pytest.mark.parametrize("name", [".billing.json", ".team/x/b.json", "b.json.off", "b.jsn", "b.json ", "b"])
def test_a_hidden_or_renamed_file(site, name):
    move(site, BILLING, f"agents/{name}")
    assert_refused(site, f"agents/{name}")
    (site.ws.root / "agents" / name).unlink()
    assert site.changes() == {"billing": "delete"}


@pytest.mark.parametrize(
    "content",
    [
        builtin_agent("${TEAM}ing"),
        builtin_agent("other") | {"environments": {"default": {"id": "billing"}}},
        {"id": "billing", "extends": ["base"]},
        {"id": "billing"},
        {"apiVersion": "v", "kind": "GatewayBundle", "agents": [builtin_agent("billing")]},
        "id: billing\nruntime: [\n",
        {"agents": [builtin_agent("billing")]},
        {"kind": "Bundle", "agents": [builtin_agent("billing")]},
        builtin_agent("billing") | {"apiVersion": "v1"},
        builtin_agent("billing") | {"kind": "Agnet"},
        builtin_agent("billing") | {"providers": []},
        builtin_agent("billing") | {"agent_id": "a"},
    ],
)
def test_ways_in_which_a_skipped_file_defines_an_agent(site, content):
    site.configure(prune=True, vars={"TEAM": "bill"})
    (site.ws.root / BILLING).unlink()
    site.ws.write("agents/.b.yaml", content)
    assert_refused(site, "agents/.b.yaml")


def test_a_skill_file_beside_an_agent_whose_runtime_is_under_environments(site):
    agent = builtin_agent("billing")
    site.ws.write(BILLING, {"environments": {"default": {"runtime": agent.pop("runtime")}}} | agent)
    assert site.changes() == {}
    site.ws.write("agents/team/SKILL.md", "text")
    assert places(site.ws.findings()) == [("skipped-source", BILLING)]
    assert_refused(site, BILLING)


@pytest.mark.parametrize(
    ("name", "pattern"), [("agents/b.json~", "*~"), ("agents/.history/b.json", ".history")]
)
def test_a_copy_that_git_ignores_only_warns(site, name, pattern):
    move(site, BILLING, name)
    git(site, "init")
    site.ws.write(".gitignore", "agents\n")
    assert_refused(site, name)
    site.ws.write(".gitignore", pattern)
    assert "warning[unread-deletion]" in site.apply().text
    assert list(site.stored()) == ["a"]


def test_a_skipped_route_without_an_id(site):
    site.ws.write("agents/route.json", ROUTE)
    site.apply()
    move(site, "agents/route.json", "agents/.route.json")
    assert_refused(site, "agents/.route.json")
    site.ws.write("agents/.route.json", ROUTE | {"kind": None, "match_policy": "/a"})
    assert_refused(site, "agents/.route.json")


def test_a_skipped_agent_has_the_companions_that_its_layers_leave_it(site):
    route = {"kind": "AgentRoute", "agent_id": "${AGENT_ID}", "match_policy": {"path_prefix": "/${AGENT_ID}"}}
    site.ws.write("agents/base.json", {"kind": "Template", "id": "base", "companions": [route]})
    site.ws.write(BILLING, builtin_agent("billing") | {"extends": ["base"]})
    site.apply()
    move(site, BILLING, "agents/.b.json")
    assert 'agent "billing" and agent route "agent:billing:billing"' in site.refusal("plan")["message"]
    site.ws.write("agents/.b.json", builtin_agent("billing") | {"extends": ["base"], "companions": []})
    assert 'would delete agent "billing", which' in site.refusal("plan")["message"]


def test_a_saved_plan_is_checked_again(site):
    (site.ws.root / BILLING).unlink()
    site.ws.run("plan", "--out", "plan.json", code=0)
    site.ws.write("agents/.b.json", builtin_agent("billing"))
    assert site.refusal("apply", "--plan", "plan.json", "--yes")["rule"] == "unread-deletion"
    assert "billing" in site.stored()


def test_skipped_files_that_define_something_else_stop_nothing(site):
    site.ws.write("agents/.copy/agentcfg.yaml", "name: copy\n")
    move(site, BILLING, "agents/.copy/billing.json")
    site.ws.write("agents/.other.json", builtin_agent("billing-2"))
    site.ws.write("agents/.elsewhere.json", builtin_agent("billing") | {"only_in": ["prod"]})
    site.ws.write("agents/.template.json", builtin_agent("billing") | {"kind": "Template"})
    site.ws.write("agents/README.md", "Write:\n```yaml\nid: billing\nruntime: {}\n```\n")
    site.ws.write("agents/GUIDE.md", "# Agents\n\n---\nid: billing\nruntime: {}\n---\n")
    site.ws.write("agents/new.yaml.example", builtin_agent("${AGENT_ID}"))
    site.ws.write("agents/logo.png", b"\x89PNG\0")
    (site.ws.root / "agents/.loop").symlink_to(".")
    commit(site)
    result = site.apply()
    assert "1 deleted" in result.out and "warning" not in result.text


@pytest.mark.parametrize("content", ["", " \n", "# id: billing\n"])
def test_a_file_that_was_moved_and_then_emptied(site, content):
    move(site, BILLING, "agents/team/b.yaml")
    site.ws.write("agents/team/b.yaml", content)
    assert_refused(site, "agents/team/b.yaml")


@pytest.mark.parametrize("content", [None, "# For later.\n"])
def test_a_file_moved_under_exclude_or_a_file_of_notes_is_named_with_the_deletion(site, content):
    move(site, BILLING, "agents/team/b.yaml")
    if content is None:
        site.configure(prune=True, exclude=["team", "*.local.json"])
        site.ws.write("agents/team/b.local.json", builtin_agent("b"))
    else:
        site.ws.write("agents/team/b.yaml", content)
    result = site.apply()
    assert "warning[unread-deletion]" in result.text and "agents/team/b.yaml" in result.text
    assert list(site.stored()) == ["a"]


@pytest.mark.parametrize("lost", [None, ".git", ".gitmodules", "folder"])
def test_a_submodule_that_is_not_checked_out(site, lost):
    move(site, "agents/team", "upstream")
    commit(site, "upstream")
    git(site, "init")
    git(site, "submodule", "add", str(site.ws.root / "upstream"), "agents/my team")
    assert site.changes() == {}
    git(site, "submodule", "deinit", "--force", "--all")
    if lost in (".git", "folder"):
        shutil.rmtree(site.ws.root / ".git")
    if lost == "folder":
        (site.ws.root / "agents/my team").rmdir()
    if lost == ".gitmodules":
        (site.ws.root / lost).unlink()
    else:
        assert places(site.ws.findings()) == [("skipped-source", "agents/my team")]
    assert_refused(site, "agents/my team")
    site.configure(prune=True, exclude=["my team"])
    assert site.changes() == {"billing": "delete"}


def test_a_sparse_checkout(site):
    commit(site)
    git(site, "sparse-checkout", "set", "agents/other")
    assert_refused(site, BILLING)


def test_a_sparse_checkout_is_seen_from_a_hook(site, monkeypatch):
    commit(site)
    git(site, "sparse-checkout", "set", "agents/other")
    monkeypatch.setenv("GIT_DIR", ".git")
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/index")
    site.ws.write("agents/other/a.json", builtin_agent("other"))
    assert "git has not checked out" in site.refusal("plan")["message"]


def test_a_sparse_checkout_may_lack_what_is_excluded(site):
    site.configure(prune=True, exclude=["agents/old/*"])
    site.ws.write("agents/old/2025/z.json", builtin_agent("z"))
    commit(site)
    git(site, "sparse-checkout", "set", "agents/team")
    assert not (site.ws.root / "agents/old").exists()
    (site.ws.root / BILLING).unlink()
    assert site.changes() == {"billing": "delete"}


def test_a_link_that_git_wrote_as_a_file(site):
    move(site, "agents/team", "common")
    (site.ws.root / "agents/team").symlink_to("../common")
    commit(site)
    (site.ws.root / "agents/team").unlink()
    git(site, "-c", "core.symlinks=false", "checkout", "agents/team")
    assert_refused(site, "agents/team")


def test_a_tracked_file_that_is_removed_is_a_deletion(site):
    commit(site)
    (site.ws.root / BILLING).unlink()
    assert site.changes() == {"billing": "delete"}


def test_looking_at_skipped_files_keeps_the_locks_on_a_store_among_them(site):
    site.configure(prune=True, store="agents/store")
    site.apply()
    (site.ws.root / BILLING).unlink()
    probe = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('BEGIN IMMEDIATE')"
    with site.target() as target, target.ledger.lock("me", 0), target.store.transaction():
        assert site.changes() == {"billing": "delete"}
        for name in ("store", "store.lock"):
            command = [sys.executable, "-c", probe, site.ws.root / "agents" / name]
            assert b"locked" in subprocess.run(command, capture_output=True).stderr


class TestExclude:
    @pytest.mark.parametrize(
        "globs",
        [
            ["agents/te*.json"],
            ["te*.json"],
            ["*ing.json", "!billing.json"],
            ["billing.json/"],
            ["agents/team/**", "!billing.json"],
        ],
    )
    def test_what_git_would_not_ignore_is_read(self, site, globs):
        site.configure(prune=True, exclude=globs)
        assert site.ws.findings() == []
        assert site.changes() == {}

    def test_a_star_stops_at_a_slash(self, site):
        site.configure(exclude=["agents/draft-*.json"])
        site.ws.write("agents/draft-b.json", builtin_agent("b"))
        site.ws.write("agents/draft-team/c.json", builtin_agent("c"))
        assert site.changes() == {"c": "create"}

    @pytest.mark.parametrize(
        "glob",
        [
            "team",
            "team/",
            "./agents/team",
            "/agents/team/",
            "agents/team/*",
            "**/team/**",
            "[^a]illing.json",
            "agents/**/b*.json",
        ],
    )
    def test_what_git_would_ignore_is_skipped(self, site, glob):
        site.configure(prune=True, exclude=["", "#*", glob])
        assert site.ws.findings() == []
        assert_refused(site, BILLING)

    def test_a_source_inside_an_excluded_folder_is_read(self, site):
        site.configure(prune=True, sources=["agents", "agents/team"], exclude=["team", "*.local.json"])
        site.ws.write("agents/team/b.local.json", builtin_agent("b"))
        assert site.ws.findings() == []
        assert site.changes() == {}

    @pytest.mark.parametrize("glob", ["drafts\\", "[z-a]"])
    def test_what_is_no_glob_is_an_error(self, site, glob):
        site.configure(exclude=[glob])
        assert places(site.ws.findings()) == [("invalid-value", "agentcfg.yaml")]
