"""`shared`, and the commands that take `--all-projects`."""

import shutil

import pytest

from tests.support.builders import acp_agent, builtin_agent
from tests.support.git import commit, git
from tests.support.locks import service, user
from tests.support.workspace import Workspace

TEMPLATE = """
    kind: Template
    id: base
    description: {$file: about.md}
    runtime:
      type: acp
      acp: {agent_type: codex, cwd: /srv/work, permission_mode: deny}
"""
POLICY = {"kind": "Policy", "id": "asks", "message": "Ask.", "forbid": {"unasked": True}}


@pytest.fixture
def team(ws):
    ws.write("common/base.yaml", TEMPLATE)
    ws.write("common/about.md", "Shared words.")
    for name in ("a", "b"):
        ws.write(f"{name}/agentcfg.yaml", f"name: {name}\nshared: [../common]\n")
        ws.write(f"{name}/agent.yaml", f"id: {name}\nextends: [base]\nname: N\n")
    git(ws.root, "init", "--initial-branch=main")
    ws.run("fmt", "--all-projects", code=0)
    commit(ws.root)
    return Workspace(ws.root / "a")


def loosen(ws):
    ws.write("common/base.yaml", TEMPLATE.replace("deny", "auto_approve"))


def errors(ws, *words):
    return [(f["rule"], f["file"], f["line"]) for f in ws.findings(*words) if f["severity"] == "error"]


def test_only_templates_and_policies_are_taken(ws, team):
    ws.write("common/agentcfg.yaml", "name: platform\n")
    ws.write("common/theirs.json", acp_agent("theirs"))
    ws.write("common/policy.json", POLICY)
    [agent] = team.run("compile", "--format", "json", code=0).json["agents"]
    assert (agent["id"], agent["description"]) == ("a", "Shared words.")
    loosen(ws)
    assert errors(team) == [("asks", "../common/base.yaml", 6)]
    assert "file=common/base.yaml,line=6" in team.run("validate", "--format", "github").out


def test_a_misspelt_kind_is_not_passed_by(ws, team):
    ws.write("common/policy.yaml", "kind: Polcy\nid: x\n")
    assert errors(team) == [("unknown-kind", "../common/policy.yaml", 1)]
    ws.write("a/agentcfg.yaml", "name: a\nshared: [../common]\nexclude: [/policy.yaml]\n")
    assert errors(team) == []


@pytest.mark.parametrize(
    ("ours", "faults"), [("dev", 0), ("prod-eu", 0), ("prod-eu-1", 1), ("prod-ue", 2), ("prod", 2)]
)
def test_it_may_name_environments_of_others_unless_ours_is_alike(ws, team, ours, faults):
    ws.write("common/policy.json", POLICY | {"only_in": ["prod-eu", "prod-us"], "agents": ["b"]})
    ws.write("a/agentcfg.yaml", {"name": "a", "shared": ["../common"], "environments": {ours: {}}})
    assert {rule for rule, *_ in errors(team)} == ({"unknown-environment"} if faults else set())


@pytest.mark.parametrize("path", ["../../outside", "../link", "../.git", "../absent", "../empty", "x\0"])
def test_a_path_that_can_not_be_shared(ws, team, path):
    ws.write("../outside/t.yaml", "kind: Template\nid: base\nplanted: 1\n")
    (ws.root / "link").symlink_to(ws.root.parent / "outside")
    (ws.root / "empty").mkdir()
    ws.write("a/agentcfg.yaml", {"name": "a", "shared": ["../common", path]})
    assert errors(team) == [("no-sources", "agentcfg.yaml", 5)]


def test_nothing_leads_out_of_a_shared_folder(ws, team):
    (ws.root / "common/link.yaml").symlink_to(ws.write("../outside.yaml", "kind: Template\nid: t\n"))
    ws.write("common/base.yaml", TEMPLATE.replace("about.md", "../b/agent.yaml"))
    assert [rule for rule, *_ in errors(team)] == ["bad-include", "bad-link"]


def test_without_a_repository_the_hint_says_so(ws, team):
    shutil.rmtree(ws.root / ".git")
    [found] = team.findings()
    assert "git init" in found["hint"]
    team.run("history", code=0)


def test_an_object_that_moved_into_it_is_not_pruned(ws, team):
    moved = ws.write("a/more.json", acp_agent("more"))
    team.run("apply", "--yes", code=0)
    moved.rename(ws.root / "common/more.json")
    assert "unread-deletion" in team.run("plan", "--prune", code=1).text


def test_an_edit_of_it_makes_an_apply_dirty(ws, team):
    team.run("apply", "--yes", code=0)
    ws.write("common/about.md", "Other words.")
    team.run("apply", "--yes", code=0)
    entries = team.run("history", "--format", "json").json["applies"]
    assert {entry["number"]: entry["dirty"] for entry in entries} == {1: False, 2: True}


def test_status_counts_its_commits(ws, team):
    team.run("apply", "--yes", code=0)
    for file in ("common/about.md", "b/notes.md"):
        ws.write(file, "Other words.")
        commit(ws.root)
    assert team.run("status", code=0).out.splitlines()[1].split()[2:4] == ["1", "1"]


def test_the_hooks_see_it(ws, team):
    ws.write("common/about.md", "Tracked.")
    git(ws.root, "rm", "--cached", "common/about.md")
    assert errors(team, "--tracked") == [("bad-include", "../common/base.yaml", 3)]
    ws.write("common/base.yaml", TEMPLATE.replace("id: base", "id:   base"))
    assert team.run("fmt", "--tracked", code=0).out == "../common/base.yaml\n"


def test_each_side_of_a_diff_has_its_own_copy(ws, team):
    loosen(ws)
    (ws.root / "common").rename(ws.root / "moved")
    ws.write("a/agentcfg.yaml", "name: a\nshared: [../moved]\n")
    text = team.run("diff", "--base", "main", code=0).out
    assert "approval-removed" in text and "(../moved/base.yaml:6)" in text and "description" not in text


@pytest.mark.parametrize("folder", [".", "a"])
def test_a_rename_reaches_every_project_that_shares_the_file(ws, team, folder):
    Workspace(ws.root / folder).run("rename", "template/base", "core", "--project", team.root, code=0)
    assert git(ws.root, "diff", "--name-only").split() == ["a/agent.yaml", "b/agent.yaml", "common/base.yaml"]
    assert errors(ws, "--all-projects") == []


def test_a_rename_leaves_the_objects_of_another_project_alone(ws, team):
    ws.write("common/policy.json", POLICY | {"except": ["x"]})
    for name in ("a", "b"):
        ws.write(f"{name}/x.json", acp_agent("x"))
    assert 'project "b" defines too' in team.run("rename", "agent/x", "y", code=1).err
    assert git(ws.root, "diff") == ""


@pytest.mark.parametrize(("store", "changed"), [("../s.db", ["b/user.json"]), ("own.db", [])])
def test_a_rename_reaches_the_users_on_the_same_store(ws, team, store, changed):
    ws.write("a/agentcfg.yaml", "name: a\nshared: [../common]\nstore: ../s.db\n")
    ws.write("b/agentcfg.yaml", f"name: b\nshared: [../common]\nstore: {store}\n")
    ws.write("a/service.json", service())
    ws.write("b/user.json", user(files=["read_file"]))
    commit(ws.root)
    team.run("rename", "mcp_service/files", "disk", code=0)
    assert git(ws.root, "diff", "--name-only").split() == ["a/service.json", *changed]
    assert ("disk" in (ws.root / "b/user.json").read_text()) == bool(changed)


def test_a_rename_reaches_a_project_that_names_only_a_companion(ws, team):
    route = {"kind": "AgentRoute", "id": "${AGENT_ID}-route", "agent_id": "${AGENT_ID}"}
    route |= {"match_policy": {"path_prefix": "/desk"}, "auth_policy": {"require_virtual_key": True}}
    ws.write("a/agentcfg.yaml", "name: a\nstore: ../s.db\n")
    ws.write("a/desk.json", builtin_agent("desk") | {"companions": [route]})
    ws.write("b/agentcfg.yaml", "name: b\nstore: ../s.db\n")
    key = ws.write("b/key.yaml", "kind: VirtualKey\nid: k\nallowed_route_ids: [desk-route]\n")
    commit(ws.root)
    team.run("rename", "agent/desk", "counter", code=0)
    assert key.read_text().endswith("allowed_route_ids: [counter-route]\n")


def test_one_fault_of_a_shared_template_is_one_finding(ws, team):
    ws.write("common/base.yaml", TEMPLATE.replace("permission_mode", "permision_mode"))
    [found] = [each for each in ws.findings("--all-projects") if each["rule"] == "unknown-key"]
    assert found["message"] == 'unknown key "permision_mode" (the projects in "a" and "b")'
    assert found["objects"] == ["a", "b"]


def test_validate_takes_every_project(ws, team):
    ws.write(".gitignore", "/build\n")
    for folder in ("build", ".cache", "node_modules/x"):
        ws.write(f"{folder}/agentcfg.yaml", "broken")
    assert "Valid: 2 agents of 2 projects" in ws.run("validate", "--all-projects", code=0).out
    ws.write("common/bad.yaml", "kind: Polcy\n")
    ws.write("deep/er/agentcfg.yaml", "name: c\nprun: true\n")
    assert [file for _, file, _ in errors(ws, "--all-projects")] == [
        "common/bad.yaml",
        "deep/er/agentcfg.yaml",
    ]


@pytest.mark.parametrize("command", [["validate"], ["fmt"], ["diff", "--base=main"]])
def test_it_never_passes_on_nothing(ws, team, command):
    assert "no-sources" in Workspace(ws.root / "common").run(*command, "--all-projects", code=1).text
    for more in (["a"], ["--project=a"], *([["--env=prod"]] if command != ["fmt"] else [])):
        assert ws.run(*command, "--all-projects", *more).code == 64


@pytest.mark.parametrize("command", [["validate"], ["fmt", "--tracked"], ["diff", "--base=main"]])
def test_above_the_projects_the_hint_names_it(ws, team, command):
    assert "--all-projects" in ws.run(*command).err


def test_env_picks_the_projects_that_have_it(ws, team):
    ws.write("b/agentcfg.yaml", "name: b\nshared: [../common]\nenvironments: {prod: {}, dev: {}}\n")
    assert "of 1 project in prod" in ws.run("validate", "--all-projects", "--env=prod", code=0).out
    for words in (["--base=main", "--env=prod"], ["--env=dev", "--to-env=prod"]):
        [found] = ws.run("diff", "--all-projects", *words, "--format=json", code=0).json["environments"]
        assert (found["project"], found["environment"]) == ("b", "prod")


def test_fmt_takes_a_shared_file_once_and_goes_past_a_bad_project(ws, team):
    ws.write("common/base.yaml", TEMPLATE.replace("id: base", "id:   base"))
    ws.write("0/agentcfg.yaml", "name: []\n")
    assert ws.run("fmt", "--all-projects", "--check", code=1).out == "common/base.yaml\n"
    ws.run("fmt", "--all-projects", code=1)
    assert git(ws.root, "diff") == ""


def test_diff_has_new_moved_and_removed_projects(ws, team):
    (ws.root / "a").rename(ws.root / "elsewhere")
    shutil.rmtree(ws.root / "b")
    commit(ws.root)
    ws.write("c/agentcfg.yaml", "name: c\n")
    ws.write("c/agent.json", acp_agent())
    git(ws.root, "restore", "--source=HEAD~", "b")
    commit(ws.root)
    shutil.rmtree(ws.root / "b")
    found = ws.run("diff", "--all-projects", "--base=HEAD~2", "--format=json", code=1)
    assert "separate changes" in found.err  # `c` may be `b` under another name
    shutil.rmtree(ws.root / "c")
    found = ws.run("diff", "--all-projects", "--base=HEAD~2", "--format=json", code=0).json["environments"]
    assert [(each["project"], each["summary"]["unchanged"], len(each["leftovers"])) for each in found] == [
        ("a", 1, 0),
        ("b", 0, 1),
    ]


def test_a_project_with_errors_fails_the_diff_and_hides_no_other(ws, team):
    loosen(ws)
    ws.write("a/agent.yaml", "id: a\nextends: [gone]\n")
    text = ws.run("diff", "--all-projects", "--base=main", "--format=markdown", code=1).out
    assert "be compared" in text and "`b/default`: 0 to create, 1 to update" in text
    ws.write("b/agent.yaml", "[")
    assert (
        ws.run("diff", "--all-projects", "--base=main", "--format=markdown", code=1).out.count("be compared")
        == 2
    )


def test_two_projects_with_one_name_are_no_all_clear(ws, team):
    ws.write("b/agentcfg.yaml", "name: a\nshared: [../common]\n")
    commit(ws.root)
    assert "duplicate-id" in ws.run("diff", "--all-projects", "--base=HEAD", "--fail-on-risk", code=1).err
