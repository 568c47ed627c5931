"""Which commit `sync` takes, and how it keeps its checkout, with the real git."""

import json
import shutil

import pytest

from tests.support.builders import acp_agent, builtin_agent
from tests.support.git import commit, git

FILE_URLS = {
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "protocol.file.allow",
    "GIT_CONFIG_VALUE_0": "always",
}


def named(name):
    return acp_agent() | {"name": name}


def add_submodule(root, source, path, files):
    for name, text in files.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(text)
    commit(source)
    git(root, "submodule", "add", source, path)


def checkout_of(remote):
    [folder] = remote.cache.glob("*/.git")
    return folder.parent


def test_a_tag_never_stands_in_for_a_branch(remote):
    tagged, reviewed = remote.push(named("Tagged")), remote.push(named("Reviewed"))
    for name in ("main", "HEAD", "refs/heads/main", "v1", reviewed):
        git(remote.bare, "update-ref", f"refs/tags/{name}", tagged)
    git(remote.bare, "tag", "--annotate", "-m", "Two", "v2", tagged)
    for ref in ("refs/tags/main", "v1", "v2", tagged):
        assert remote.once("--ref", ref)["commit"] == tagged
    for ref in ("main", "HEAD", "refs/heads/main", "heads/main", reviewed):
        assert remote.once("--ref", ref)["commit"] == reviewed
    git(remote.bare, "update-ref", "-d", "refs/heads/main")
    for ref, said in (("main", "now has its name"), ("HEAD", "has no ref")):
        assert said in remote.once("--ref", ref, code=1)["diagnostics"][0]["message"]


def test_an_idle_round_writes_no_file(remote):
    def times():
        return {path: path.stat().st_mtime_ns for path in remote.cache.rglob("*") if path.is_file()}

    remote.push(named("First"))
    remote.once("--ref", "main")
    before = times()
    assert remote.once("--ref", "main")["status"] == "unchanged"
    assert {path.name for path, _ in times().items() ^ before.items()} <= {"index"}  # git may renew its times


def test_a_source_that_is_or_turns_shallow_is_followed(remote, tmp_path):
    for name in ("First", "Second"):
        remote.push(named(f"Before {name}"))
        newest = remote.push(named(name))
        shutil.rmtree(remote.bare)
        git(tmp_path, "clone", "--bare", "--depth=1", remote.site.ws.root.as_uri(), remote.bare)
        assert (remote.once()["commit"], remote.site.stored()["coder"]["name"]) == (newest, name)


@pytest.mark.parametrize(("theirs", "ours"), [("sha256", "sha1"), ("sha1", "sha256")])
def test_the_hash_is_the_repositorys_own(remote, theirs, ours):
    shutil.rmtree(remote.bare)
    for folder, flags in ((remote.bare, ["--bare"]), (remote.site.ws.root, [])):
        git(folder.parent, "init", *flags, f"--object-format={theirs}", "--initial-branch=main", folder)
    for name in ("First", "Second"):
        newest = remote.push(named(name))
        for ref in ("main", newest):
            done = remote.once("--ref", ref, env={"GIT_DEFAULT_HASH": ours})
            assert (done["commit"], done["diagnostics"]) == (newest, [])


@pytest.mark.parametrize(
    ("files", "content"),
    [
        ("objects/??/*", ""),
        ("HEAD", ""),
        ("index", "junk"),
        ("config", "[junk"),
        ("refs/agentcfg/*", "junk"),
        ("modules/**/HEAD", ""),
        ("modules/**/objects/??/*", ""),
    ],
)
def test_a_damaged_checkout_heals_and_says_so(remote, tmp_path, files, content):
    remote.push(named("First"))
    if files.startswith(("modules/", "objects/")):
        team = {"a.json": json.dumps(acp_agent("a"))}
        add_submodule(remote.site.ws.root, tmp_path / "team", "agents/team", team)
        remote.push()
    remote.once(env=FILE_URLS)
    git(remote.cache, "init")  # git must not take a repository above for the damaged one
    for path in list(checkout_of(remote).glob(f".git/{files}")):
        path.unlink()
        path.write_text(content)
    remote.site.ws.write("agents/0.json", named("Second"))
    remote.push()
    done = remote.once("--prune", env=FILE_URLS)
    assert done["changes"] == [{"kind": "agent", "id": "coder", "action": "update"}]
    assert ["damaged" in each["message"] for each in done["diagnostics"]] == [True]
    assert remote.once(env=FILE_URLS)["diagnostics"] == []
    assert git(remote.cache, "remote") == ""


def test_a_file_whose_object_is_lost_is_not_taken_for_deleted(remote):
    remote.push(named("First"), acp_agent("other"))
    remote.once()
    checkout = checkout_of(remote)
    blob = git(checkout, "rev-parse", "HEAD:agents/1.json")
    (checkout / ".git/objects" / blob[:2] / blob[2:]).unlink()
    (checkout / "agents/1.json").unlink()
    shown = remote.site.ws.run(*remote.words, "--once", "--prune", code=0).out
    assert "unchanged: 2 objects; sync's checkout was damaged" in shown


def test_a_repository_that_is_down_costs_no_checkout(remote):
    first = remote.push(named("First"))
    remote.once()
    shutil.rmtree(remote.bare)
    [failure] = remote.once(code=1)["diagnostics"]
    assert "credentials" in failure["hint"] and git(checkout_of(remote), "rev-parse", "HEAD") == first


def test_only_the_submodules_that_the_project_reads_are_fetched(remote, tmp_path):
    site, root = remote.site, remote.site.ws.root
    site.configure(exclude=["agents/vendor"])
    remote.push(builtin_agent(system_prompt={"$file": "../texts/inner/prompt.md"}), acp_agent())
    (tmp_path / "texts").mkdir()
    commit(tmp_path / "texts")
    add_submodule(tmp_path / "texts", tmp_path / "inner", "inner", {"prompt.md": "Nested."})
    add_submodule(root, tmp_path / "texts", "texts", {})
    add_submodule(root, tmp_path / "team", "team", {"deep/a.json": json.dumps(acp_agent("a"))})
    (root / "agents/team").symlink_to("../team/deep")
    for path in ("website", "agents/vendor"):
        add_submodule(root, tmp_path / "unread", path, {"style.css": ""})
    (root / "agents/stray").mkdir()
    commit(root / "agents/stray")
    remote.push()
    remote.once(env=FILE_URLS)
    assert (sorted(site.stored()), site.history()[0]["dirty"]) == (["a", "coder", "support"], False)
    (root / "agents/1.json").unlink()
    (root / "agents/stray").rename(root / "stray")
    remote.push()
    assert [change["id"] for change in remote.once("--prune", env=FILE_URLS)["changes"]] == ["coder"]
    assert sorted(path.name for path in checkout_of(remote).glob(".git/modules/*")) == ["team", "texts"]


def test_the_project_may_lie_in_a_submodule_and_one_that_is_lost_is_named(remote, tmp_path):
    remote.push(named("Outer"))
    files = {"agentcfg.yaml": "name: inner", "a.json": json.dumps(acp_agent("a"))}
    add_submodule(remote.site.ws.root, tmp_path / "team", "team", files)
    remote.push()
    words = ("--path=team", "--store", remote.site.store)
    assert [change["id"] for change in remote.once(*words, env=FILE_URLS)["changes"]] == ["a"]
    shutil.rmtree(tmp_path / "team")
    shutil.rmtree(remote.cache)
    [failure] = remote.once(*words, code=1, env=FILE_URLS)["diagnostics"]
    assert 'reads the submodule "team"' in failure["message"]


def test_a_submodule_is_followed_to_its_new_url(remote, tmp_path):
    root = remote.site.ws.root
    remote.push(named("First"))
    add_submodule(root, tmp_path / "team", "agents/team", {"a.json": json.dumps(acp_agent("a"))})
    remote.push()
    remote.once(env=FILE_URLS)
    moved = (tmp_path / "team").rename(tmp_path / "moved")
    (moved / "b.json").write_text(json.dumps(acp_agent("b")))
    commit(moved)
    git(root, "submodule", "set-url", "agents/team", moved)
    git(root / "agents/team", "pull")
    remote.push()
    assert [change["id"] for change in remote.once(env=FILE_URLS)["changes"]] == ["b"]


@pytest.mark.parametrize(
    ("globs", "code"),
    [
        (["agents/vendor/**"], 0),
        (["**/vendor/*"], 0),
        (["agents/vendor/a*"], 1),
        (["agents/vendor/**", "!agents/vendor/a.json"], 1),
    ],
)
def test_a_submodule_whose_files_are_all_excluded_is_not_fetched(remote, tmp_path, globs, code):
    remote.site.configure(exclude=globs)
    remote.push(named("First"))
    add_submodule(remote.site.ws.root, tmp_path / "unread", "agents/vendor", {"style.css": ""})
    remote.push()
    shutil.rmtree(tmp_path / "unread")
    remote.once(code=code, env=FILE_URLS)


def test_a_submodule_is_read_again_after_another_copy_has_emptied_it(remote, tmp_path):
    remote.push(named("First"))
    files = {"a.json": json.dumps(acp_agent("a"))}
    add_submodule(remote.site.ws.root, tmp_path / "team", "agents/team", files)
    remote.push()
    remote.once(env=FILE_URLS)
    module = checkout_of(remote) / "agents/team"
    (module / "stray.json").write_text(json.dumps(acp_agent("stray")))
    assert remote.once("--prune", env=FILE_URLS)["status"] == "unchanged"
    shutil.rmtree(module)
    module.mkdir()
    assert remote.once("--prune", env=FILE_URLS)["status"] == "unchanged"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_a_prompt_in_git_lfs_is_applied(remote, tmp_path):
    remote.push(named("First"))
    ws, env = remote.site.ws, {"GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig")}
    (tmp_path / "gitconfig").write_text('[filter "lfs"]\nprocess = git-lfs filter-process\nrequired = true\n')
    git(ws.root, "lfs", "install", "--local")
    ws.write(".gitattributes", "*.md filter=lfs -text\n")
    ws.write("prompt.md", "Kept apart.")
    remote.push(builtin_agent(system_prompt={"$file": "../prompt.md"}))
    assert git(remote.bare, "show", "main:prompt.md").startswith("version https")
    remote.once(env=env)
    assert "Kept apart." in json.dumps(remote.site.stored())
    assert remote.once(env=env)["status"] == "unchanged" and not remote.site.history()[0]["dirty"]


@pytest.mark.parametrize("folder", ["common", "common/templates"])
def test_a_shared_folder_is_followed_into_a_submodule(remote, tmp_path, folder):
    root = remote.site.ws.root
    remote.push(acp_agent())
    template = json.dumps(acp_agent("base") | {"kind": "Template", "name": {"$file": "name.md"}})
    add_submodule(
        root, tmp_path / "common", "common", {"templates/t.json": template, "templates/name.md": "N"}
    )
    project = {"name": "shop", "store": remote.site.store, "shared": [f"../{folder}"]}
    remote.site.ws.write("team/agentcfg.yaml", project)
    remote.site.ws.write("team/a.json", {"id": "a", "extends": ["base"]})
    remote.push()
    remote.once("--path", "team", env=FILE_URLS)
    assert remote.site.stored()["a"]["name"] == "N"
