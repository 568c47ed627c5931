"""`diff`, through the real git."""

import shutil
import tracemalloc
from random import Random

import pytest
from hypothesis import given, settings

from agentcfg.rules.catalog import RULES
from benchmarks.fleets import write_files
from tests.support.builders import acp_agent, agent_route, builtin_agent
from tests.support.every_kind import define_all
from tests.support.git import commit, git
from tests.support.strategies import SCALE, VERSIONS, fleets, whole_gateway

pytestmark = pytest.mark.usefixtures("quick_scrypt")

LINTS = {name for name, rule in RULES.items() if not rule.fixed}
THREE = {"dev": {}, "staging": {}, "prod": {}}


def project(ws, folder=".", **settings):
    ws.write(f"{folder}/agentcfg.yaml", {"name": "shop", "sources": ["agents"], **settings})


def diff(ws, *words, base="HEAD"):
    output = ws.run("diff", *(["--base", base] if base else []), *words, "--format", "json", code=0).json
    return {each["environment"]: each for each in output["environments"]}


def actions(ws, *words, **options):
    found = diff(ws, *words, **options)
    return {name: {c["id"]: c["action"] for c in each["changes"]} for name, each in found.items()}


def left(environment):
    return [each["id"] for each in environment["leftovers"]]


def rules(ws, *words, code):
    found = ws.run("diff", "--base", "HEAD", *words, "--format", "json", code=code).json["diagnostics"]
    return [f"{each['severity']} {each['rule']}" for each in found if each["rule"] not in LINTS]


def failure(ws, *words, code=1, env=None):
    first = ws.run("diff", *words, "--format", "json", code=code, env=env).json["diagnostics"][0]
    return f"{first['rule']}: {first['message']}; {first['hint']}"


@pytest.fixture
def repo(ws):
    project(ws, environments=THREE, secrets=["ONE", "TWO"], store="${NEVER_SET}", prune=True)
    ws.write("agents/a.json", acp_agent("a"))
    ws.write("agents/b.json", builtin_agent("b"))
    commit(ws.root)
    return ws


def assert_diff_is_the_plan(site, documents, **settings):
    """The last commit is applied. Returns the plan's changes, after committing and applying these too."""
    site.configure(**settings)
    define_all(site, documents)
    commit(site.ws.root, "agents", "agentcfg.yaml")
    [found] = diff(site.ws, "--prune", base="HEAD~").values()
    plan = site.apply("--prune", "--allow-mass-delete", "--format", "json").json
    del found["notices"]
    assert found == {key: plan[key] for key in found}
    return plan["changes"]


def test_for_any_two_fleets_it_is_the_plan_after_applying_the_first(site):
    git(site.ws.root, "init")
    git(site.ws.root, "commit", "--allow-empty", "-m", "Start")

    @settings(max_examples=8 * SCALE)
    @given(fleets())
    def next_commit(fleet):
        assert_diff_is_the_plan(site, fleet)

    next_commit()


@pytest.mark.parametrize("version", VERSIONS)
def test_for_any_two_gateways_it_is_the_plan_after_applying_the_first(site, version):
    git(site.ws.root, "init")
    git(site.ws.root, "commit", "--allow-empty", "-m", "Start")
    random, changes = Random(version), []
    for _ in range(4 * SCALE):
        documents = whole_gateway(random, version)
        changes += assert_diff_is_the_plan(site, documents, gateway={"version": version})
    assert {change["action"] for change in changes if change["risks"]} == {"create", "update", "delete"}


def test_it_starts_at_the_merge_base_and_touches_nothing(repo):
    git(repo.root, "branch", "topic")
    repo.write("agents/later.json", acp_agent("later"))
    commit(repo.root)
    git(repo.root, "switch", "topic")
    repo.write("agents/untracked.json", acp_agent("untracked"))
    (repo.root / "agents/b.json").unlink()

    def everything():
        return {p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in repo.root.rglob("*")}

    before = everything()
    assert actions(repo, "--env", "dev", base="main") == {"dev": {"untracked": "create", "b": "delete"}}
    assert everything() == before


def test_exit_codes(repo):
    words = ("diff", "--base", "HEAD", "--detailed-exitcode", "--fail-on-risk")
    assert "prod: no changes, 2 unchanged." in repo.run(*words, code=0).out
    repo.write("agents/a.json", acp_agent("a") | {"description": "Edited"})
    repo.run(*words, code=2)
    repo.write("agents/a.json", acp_agent("a", allowed_roots=["/"]))
    output = repo.run(*words, "--format", "json", code=1).json
    assert (output["diagnostics"][0]["rule"], len(output["environments"])) == ("risky-plan", 3)


@pytest.mark.parametrize("output_format", ["text", "markdown"])
def test_a_shared_change_is_shown_once_and_risks_come_first(repo, output_format):
    repo.write("agents/b.json", builtin_agent("b") | {"description": "Everywhere"})
    wide = {"prod": {"runtime": {"acp": {"allowed_roots": ["/"]}}}}
    repo.write("agents/a.json", acp_agent("a") | {"environments": wide})
    shown = repo.run("diff", "--base", "HEAD", "--format", output_format, code=0).out.replace("`", "")
    assert shown.count("Everywhere") == 1
    assert shown.index("Risks in prod") < shown.index("in dev, staging and prod") < shown.index("Everywhere")


def test_a_long_comment_is_cut_to_fit(ws):
    project(ws, environments={f"{number}-{'region' * 12}": {"vars": {"N": number}} for number in range(9)})
    ws.write("agents/a.json", acp_agent("a"))
    commit(ws.root)
    for number in range(12):
        ws.write(f"agents/{number}.json", builtin_agent(f"a{number}", system_prompt="In ${N}. " * 150))
    shown = ws.run("diff", "--base", "HEAD", "--format", "markdown", code=0).out
    assert len(shown.encode()) <= 65_000 and "`agentcfg diff` shows them all" in shown


def test_secrets_compare_by_name(repo):
    repo.write("agents/a.json", acp_agent("a", env={"K": "${ONE}"}))
    commit(repo.root)
    assert actions(repo)["dev"] == {}
    repo.write("agents/a.json", acp_agent("a", env={"K": "${TWO}"}))
    [change] = diff(repo)["dev"]["changes"]
    assert ["TWO" in risk["message"] for risk in change["risks"] if risk["rule"] == "secret-exposed"] == [
        True
    ]


def test_a_signer_is_new_if_the_file_at_the_base_lacks_it(repo):
    ann, bob = (f"{name} ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIA{name[0] * 42}\n" for name in ("ann", "bob"))
    project(repo, environments=THREE, approval={"require": "risky", "signers": "signers"})
    repo.write("signers", ann)
    commit(repo.root)
    repo.write("signers", ann + bob)
    [risk] = diff(repo)["prod"]["gate_risks"]
    assert 'gains "bob"' in risk["message"]
    repo.write("signers", "broken")
    commit(repo.root)
    repo.write("signers", ann)
    assert ['gains "ann"' in risk["message"] for risk in diff(repo)["prod"]["gate_risks"]] == [True]


def test_a_loosened_gate_is_a_change(repo):
    project(repo, environments=THREE | {"prod": {"approval": {"require": "always"}, "protect": ["a"]}})
    commit(repo.root)
    project(repo, environments=THREE)
    assert [len(each["gate_risks"]) for each in diff(repo).values()] == [0, 0, 2]
    assert "gate-loosened" in repo.run("diff", "--base", "HEAD", "--detailed-exitcode", code=2).out


def test_a_removed_policy_is_a_loosened_gate(repo):
    policy = {"kind": "Policy", "id": "named", "message": "Name it.", "require": {"required": ["name"]}}
    file = repo.write("agents/policy.json", policy)
    commit(repo.root)
    file.unlink()
    [risk] = diff(repo)["prod"]["gate_risks"]
    assert risk["message"].startswith('policy "named" is removed')


def test_two_environments_need_no_git(ws):
    project(ws, environments=THREE)
    ws.write("agents/a.json", acp_agent("a") | {"only_in": ["staging"]})
    ws.write("agents/b.json", acp_agent("b") | {"environments": {"prod": {"description": "Live"}}})
    found = actions(ws, "--env", "staging", "--to-env", "prod", base=None)
    assert found == {"prod": {"a": "delete", "b": "update"}}
    assert 'did you mean "prod"' in failure(ws, "--env", "dev", "--to-env", "prd", code=64)


def test_an_environment_comes_and_another_goes(repo):
    project(repo, environments={"dev": {}, "qa": {}, "staging": {}})
    made = dict.fromkeys("ab", "create")
    assert actions(repo) == {"dev": {}, "qa": made, "staging": {}, "prod": {}}
    [gone] = diff(repo, "--env", "prod", "--prune").values()
    assert (left(gone), gone["changes"]) == (["a", "b"], []) and "is gone" in gone["notices"][0]
    assert actions(repo, "--env", "qa") == {"qa": made}
    assert "unknown-environment" in failure(repo, "--base", "HEAD", "--env", "nowhere", code=64)


def test_a_project_in_a_subfolder_comes_and_goes(repo):
    project(repo, "teams/é b", name="team")
    repo.write("teams/é b/agents/c.json", acp_agent("c"))
    assert actions(repo, "--project", "teams/é b") == {"default": {"c": "create"}}
    commit(repo.root)
    assert actions(repo, "--project", "teams/é b") == {"default": {}}
    shutil.rmtree(repo.root / "teams")
    assert left(diff(repo, "--project", "teams/é b")["default"]) == ["c"]
    assert "neither the work tree nor" in failure(repo, "--base", "HEAD", "--project", "teams/x")


def test_paths_narrow_a_project_or_stand_in_for_one(repo):
    repo.write("agents/c.json", acp_agent("c"))
    (repo.root / "agents/b.json").unlink()
    assert actions(repo, "agents/c.json")["dev"] == {"c": "create"}
    (repo.root / "agentcfg.yaml").unlink()
    commit(repo.root, "agentcfg.yaml")
    assert actions(repo, "agents", "--prune") == {"default": {"b": "delete", "c": "create"}}
    assert actions(repo, "agents/c.json") == {"default": {"c": "create"}}


def test_links_and_includes_are_those_of_the_commit(repo):
    repo.write("common/old.md", "Old.")
    repo.write("common/new.md", "New.")
    repo.write("common/team/c.json", builtin_agent("c", system_prompt={"$file": "../prompt.md"}))
    (repo.root / "common/prompt.md").symlink_to("old.md")
    (repo.root / "agents/team").symlink_to("../common/team")
    commit(repo.root)
    (repo.root / "common/prompt.md").unlink()
    (repo.root / "common/prompt.md").symlink_to("new.md")
    [change] = diff(repo)["dev"]["changes"]
    assert [(field["before"], field["after"]) for field in change["fields"]] == [("Old.", "New.")]


@pytest.mark.parametrize("target", ["bad.yaml", "nowhere.yaml", "..", "../..", "/"])
def test_a_bad_link_at_the_base_is_an_error(repo, target):
    (repo.root / "agents/bad.yaml").symlink_to(target)
    commit(repo.root)
    (repo.root / "agents/bad.yaml").unlink()
    assert rules(repo, "--fail-on-risk", code=1) == ["error invalid-base", "error bad-link"]


def test_a_submodule_is_read_at_its_earlier_commit(repo, tmp_path_factory):
    library = tmp_path_factory.mktemp("library")
    shutil.move(repo.write("c.json", acp_agent("c")), library)
    commit(library)
    git(repo.root, "submodule", "add", library, "agents/library")
    commit(repo.root)
    repo.write("agents/library/c.json", acp_agent("c") | {"description": "Edited"})
    commit(repo.root / "agents/library")
    commit(repo.root)
    assert actions(repo, base="HEAD~")["dev"] == {"c": "update"}
    git(repo.root, "submodule", "deinit", "--force", "agents/library")
    assert actions(repo)["dev"] == {}
    shutil.rmtree(repo.root / ".git/modules")
    assert 'lacks "agents/library"' in failure(repo, "--base", "HEAD~")


def test_a_shallow_checkout_needs_the_merge_base(repo, tmp_path_factory):
    git(repo.root, "branch", "start")
    repo.write("agents/c.json", acp_agent("c"))
    commit(repo.root)
    clone = tmp_path_factory.mktemp("clone")
    git(clone, "clone", "--depth=1", "--no-single-branch", repo.root.as_uri(), ".")
    for base, fault in (("HEAD~", "knows no commit"), ("origin/start", "no merge base")):
        said = failure(repo, "--base", base, "--project", clone)
        assert fault in said and "is shallow" in said
    git(clone, "fetch", "--deepen=1")
    assert actions(repo, "--project", clone, base="origin/start")["dev"] == {"c": "create"}


def test_a_partial_clone_fetches_nothing(repo, tmp_path_factory):
    repo.write("agents/a.json", acp_agent("c"))
    commit(repo.root)
    git(repo.root, "config", "uploadpack.allowFilter", "true")
    clone = tmp_path_factory.mktemp("clone")
    git(clone, "clone", "--filter=blob:none", repo.root.as_uri(), ".")
    assert 'lacks "agents/a.json"' in failure(repo, "--base", "HEAD~", "--project", clone)


@pytest.mark.parametrize("base", ["mian", "", "--all", "HEAD:agents", "HEAD..HEAD", "^HEAD", "0" * 40])
def test_a_bad_revision_is_named(repo, base):
    assert failure(repo, f"--base={base}").startswith("bad-revision: git knows no commit")


@pytest.mark.parametrize("base", ["trunk", "trunk^0", "origin/trunk", "origin"])
def test_a_tag_never_stands_in_for_the_base_branch(repo, base):
    git(repo.root, "update-ref", "refs/remotes/origin/trunk", "HEAD")
    git(repo.root, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
    git(repo.root, "branch", "trunk")
    repo.write("agents/c.json", acp_agent("c"))
    commit(repo.root)
    for tag in (name := base.removesuffix("^0"), f"refs/heads/{name}", "v1"):
        git(repo.root, "tag", tag)
    assert actions(repo, "--env", "dev", base=base) == {"dev": {"c": "create"}}
    for tag in (f"refs/tags/{name}", "v1"):
        assert actions(repo, "--env", "dev", base=tag) == {"dev": {}}


def test_the_errors_of_every_environment_are_shown(repo):
    repo.write("agents/a.json", acp_agent("a", cwd="relative"))
    repo.write("agents/c.json", acp_agent("c", cwd="relative") | {"only_in": ["prod"]})
    found = repo.run("diff", "--base", "HEAD", "--format", "json", code=1).json["diagnostics"]
    assert [each["environments"] for each in found if each["rule"] == "relative-path"] == [[*THREE], ["prod"]]


def test_each_other_fault_is_named(repo):
    assert "one commit or one environment" in failure(repo, code=64)
    assert "git can't be run" in failure(repo, "--base", "HEAD", env={"PATH": str(repo.root)})
    git(repo.root, "switch", "--orphan", "apart")
    project(repo)
    repo.write("agents/a.json", acp_agent("a", cwd="relative"))
    name = commit(repo.root)
    assert "no merge base" in failure(repo, "--base", "main")
    assert failure(repo, "--base", "HEAD").startswith("relative-path")
    repo.write("agents/a.json", acp_agent("a"))
    assert f"don't compile at the merge base, commit {name[:12]}" in failure(
        repo, "--base", "HEAD", "--fail-on-risk"
    )
    shutil.rmtree(repo.root / ".git")
    assert "git finds no work tree" in failure(repo, "--base", "HEAD")


def test_forked_workers_read_the_commit_too(ws):
    write_files(ws.root, 130)
    commit(ws.root)
    output, _ = ws.spawn("diff", "agents", "--base", "HEAD").communicate()
    assert output.endswith("default: no changes, 130 unchanged.\n")


GATED = {"name": "team", "approval": {"require": "always"}}


def move(ws, old, new, **settings):
    (ws.root / old).rename(ws.root / new)
    project(ws, new, **settings)


@pytest.fixture
def teams(ws):
    for folder, own in (("one", GATED), ("two", {"name": "other"})):
        project(ws, folder, **own)
        ws.write(f"{folder}/agents/a.json", acp_agent(folder))
    commit(ws.root)
    return ws


def summary(ws, folder):
    [found] = diff(ws, "--project", folder).values()
    return found["summary"]["create"], found["summary"]["unchanged"], len(found["gate_risks"])


def test_a_moved_project_is_found_by_its_name(teams):
    move(teams, "one", "moved", name="team")
    assert summary(teams, "moved") == summary(teams, "one") == (0, 1, 1)
    move(teams, "two", "one", name="other")
    assert (summary(teams, "moved"), summary(teams, "one")) == ((0, 1, 1), (0, 1, 0))
    shutil.copytree(teams.root / "one", teams.root / "two")
    project(teams, "two", name="newcomer")
    assert summary(teams, "two") == (1, 0, 0)


def test_a_project_file_is_found_under_another_file_name(teams):
    (teams.root / "one/agentcfg.yaml").rename(teams.root / "one/team.yml")
    commit(teams.root)
    (teams.root / "one/team.yml").unlink()
    move(teams, "one", "moved", name="team")
    assert summary(teams, "moved") == (0, 1, 1)


def test_a_copy_or_a_new_name_hides_no_loosened_gate(teams):
    shutil.copytree(teams.root / "one", teams.root / "copy")
    project(teams, "copy", name="team")
    assert summary(teams, "copy") == (0, 1, 1)
    shutil.rmtree(teams.root / "copy")
    project(teams, "one", name="renamed")
    assert summary(teams, "one") == (0, 1, 1)


def test_a_project_that_has_no_one_match_fails(teams):
    move(teams, "one", "moved", name="renamed")
    assert 'it may be "one/agentcfg.yaml"' in failure(teams, "--base", "HEAD", "--project", "moved")
    project(teams, "two", name="renamed")
    commit(teams.root)
    move(teams, "moved", "three", name="renamed")
    assert summary(teams, "three") == (0, 1, 0)
    move(teams, "two", "four", name="renamed")
    said = failure(teams, "--base", "HEAD", "--project", "four")
    assert '"moved/agentcfg.yaml" or "two/agentcfg.yaml"' in said


@pytest.mark.parametrize(
    ("old", "new", "deleted", "kept"),
    [
        ({}, {}, [], ["a", "b"]),
        ({}, {"prune": True}, ["a", "b"], []),
        ({}, {"prune": True, "released": ["a", "c"]}, ["b"], []),
        ({}, {"prune": True, "protect": ["agent/a"]}, ["b"], ["a"]),
        ({"protect": ["a"]}, {"prune": True}, ["b"], ["a"]),
        ({"released": ["a"]}, {"prune": True}, ["b"], []),
    ],
)
def test_it_deletes_only_what_a_plan_would(site, old, new, deleted, kept):
    site.configure(**old)
    site.define(*map(acp_agent, "abcd"))
    commit(site.ws.root, "agents", "agentcfg.yaml")
    site.apply()
    site.configure(**dict.fromkeys(old, ()) | new)
    site.define(acp_agent("c") | {"description": "Edited"}, acp_agent("d"))
    [found], plan = diff(site.ws).values(), site.ws.run("plan", "--format=json", code=0).json
    gone = [change["id"] for change in found["changes"] if change["action"] == "delete"]
    assert (gone, left(found)) == (deleted, kept)
    assert bool(found.pop("notices")) == bool({"released", "protect"} & {*old, *new})
    assert found == {key: plan[key] for key in found}


def test_a_route_that_goes_on_serving_is_no_all_clear(ws):
    project(ws)
    ws.write("agents/a.json", acp_agent("a"))
    route = ws.write("agents/route.json", agent_route("a"))
    commit(ws.root)
    route.unlink()
    assert rules(ws, code=0) == ["warning leftover-serves"]
    assert rules(ws, "--fail-on-risk", code=1) == ["error leftover-serves"]
    shown = ws.run("diff", "--base=HEAD", "--format=markdown", code=0).out
    assert "1 left in the store" in shown and "letting callers in" in shown and "**deleted**" not in shown
    assert rules(ws, "--prune", "--fail-on-risk", code=1) == ["error risky-plan"]


def test_a_dropped_test_is_mentioned(repo):
    test = {"kind": "Test", "id": "polite", "agent": "b", "prompt": "Hi", "expect": {"contains": ["Hello"]}}
    file = repo.write("agents/test.json", test | {"script": [{"say": "Hello"}]})
    commit(repo.root)
    file.unlink()
    assert 'drop the test "polite" of agent "b"' in repo.run("diff", "--base=HEAD", code=0).out


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ({}, 1),
        ({"prune": True}, 1),
        ({"released": ["tickets"]}, 0),
        ({"protect": ["tickets"]}, 0),
        ({"external": ["mcp_service/tickets"]}, 0),
        ({"external": ["tickets"], "prune": True}, 1),
    ],
)
def test_dropping_what_the_sources_still_name_is_an_error(ws, settings, code):
    project(ws, environments=THREE, **settings)
    ws.write("agents/a.json", builtin_agent("a", services=["tickets"]))
    service = {"kind": "MCPService", "id": "tickets", "name": "T", "transport": "stdio", "command": "t"}
    file = ws.write("agents/service.json", service)
    if "protect" not in settings:  # with another service, the id is an `undefined-reference` too
        ws.write("agents/other.json", service | {"id": "other"})
    commit(ws.root)
    file.unlink()
    assert rules(ws, code=code) == ["error still-referenced"] * code
    shown = ws.run("diff", "--base=HEAD", "--format=markdown", code=code).out
    assert ("which this still names" in shown) == bool(code)


@pytest.mark.parametrize(
    "broken",
    [
        "{",
        acp_agent("a", cwd="relative"),
        acp_agent("a") | {"extends": ["nowhere"]},
        acp_agent("a") | {"description": {"$file": "nowhere.md"}},
        acp_agent("a") | {"description": "${NOWHERE}"},
    ],
)
def test_the_branch_that_mends_the_base_is_compared_as_far_as_that_compiles(repo, broken):
    repo.write("agents/a.json", broken)
    commit(repo.root)
    repo.write("agents/a.json", acp_agent("a"))
    repo.write("agents/b.json", builtin_agent("b") | {"description": "Edited"})
    assert actions(repo) == {name: {"a": "create", "b": "update"} for name in THREE}
    assert rules(repo, code=0)[0] == "warning invalid-base"
    assert rules(repo, "--fail-on-risk", code=1)[0] == "error invalid-base"
    assert "agents/a.json: in commit" in repo.run("diff", "--base=HEAD", "--format=markdown", code=0).out


@pytest.mark.parametrize("broken", ["{", "name: shop\nsoruces: [agents]\n"])
def test_a_broken_project_file_at_the_base_makes_everything_new(repo, broken):
    repo.write("agentcfg.yaml", broken)
    commit(repo.root)
    project(repo)
    assert actions(repo) == {"default": {"a": "create", "b": "create"}}
    assert rules(repo, "--fail-on-risk", code=1)[0] == "error invalid-base"


def prompts(ws):
    return [(f["before"], f["after"]) for change in diff(ws)["dev"]["changes"] for f in change["fields"]]


def commit_prompt(ws, attributes, name="prompt.md"):
    ws.write(".gitattributes", f"*.md {attributes}\n")
    ws.write(name, "Old $Id$")
    ws.write("agents/b.json", builtin_agent("b", system_prompt={"$file": f"../{name}"}))
    commit(ws.root)


@pytest.mark.parametrize("name", ["prompt.md", 'a "é"\n.md'])
def test_a_filtered_file_is_compared_as_it_is_checked_out(repo, name):
    git(repo.root, "config", "filter.coded.clean", "base64")
    commit_prompt(repo, "filter=coded", name)
    assert prompts(repo) == []
    git(repo.root, "config", "filter.coded.smudge", "base64 -d")
    repo.write(name, "New")
    assert prompts(repo) == [("Old $Id$", "New")]


def test_an_expanded_ident_is_no_change(repo):
    commit_prompt(repo, "ident")
    (repo.root / "prompt.md").unlink()
    git(repo.root, "checkout", "prompt.md")
    assert "$Id: " in (repo.root / "prompt.md").read_text() and prompts(repo) == []


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_git_lfs_gives_what_it_has_and_downloads_nothing(repo, tmp_path_factory):
    git(repo.root, "lfs", "install", "--local")
    commit_prompt(repo, "filter=lfs -text")
    git(repo.root, "remote", "add", "origin", (bare := tmp_path_factory.mktemp("bare")).as_uri())
    git(bare, "init", "--bare")
    git(repo.root, "push", "origin", "main")
    assert prompts(repo) == []
    repo.write(".gitattributes", "")
    assert prompts(repo) == []
    git(repo.root, "checkout", ".gitattributes")
    repo.write("prompt.md", "New")
    assert prompts(repo) == [("Old $Id$", "New")]
    shutil.rmtree(repo.root / ".git/lfs")
    assert "git lfs fetch origin" in repo.run("diff", "--base=HEAD", "--fail-on-risk", code=1).err
    git(repo.root, "lfs", "fetch", "origin", git(repo.root, "rev-parse", "HEAD"))
    assert prompts(repo) == [("Old $Id$", "New")]


def test_a_large_file_at_the_base_is_refused_unread(repo):
    with (large := repo.root / "agents/large.yaml").open("wb") as file:
        file.truncate(65 * 2**20)
    commit(repo.root)
    large.unlink()
    tracemalloc.start()
    try:
        assert rules(repo, code=0) == ["warning invalid-base", "warning limit-exceeded"]
        assert tracemalloc.get_traced_memory()[1] < 50 * 2**20
    finally:
        tracemalloc.stop()


def test_an_effect_that_only_one_environment_has_is_shown(ws):
    project(ws, prune=True, environments={"dev": {}, "prod": {"store": "https://gw.test", "ledger": "l.db"}})
    ws.write("agents/a.json", acp_agent("a"))
    ws.write("agents/key.json", {"kind": "VirtualKey", "id": "web"})
    commit(ws.root)
    (ws.root / "agents/key.json").unlink()
    assert "its secret is gone for good" in ws.run("diff", "--base", "HEAD", code=0).out
