import subprocess

from agentcfg import Manager
from tests.support.builders import acp_agent, builtin_agent


def drift(site, *arguments):
    return {
        change["id"]: change["drift"] and "drift-overwritten" in [risk["rule"] for risk in change["risks"]]
        for change in site.plan(*arguments)["changes"]
    }


def git(site, *arguments):
    done = subprocess.run(["git", *arguments], cwd=site.ws.root, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def test_a_change_in_the_store_is_drift_and_a_change_in_the_sources_is_not(any_site):
    any_site.deploy(*(builtin_agent(name) for name in ("edited", "gone", "hotfixed", "pruned")))
    for name in ("hotfixed", "pruned"):
        any_site.hotfix(name, description="hotfix")
    with Manager(any_site.store) as manager:
        manager.delete("gone")
    any_site.define(
        builtin_agent("edited", system_prompt="new"), builtin_agent("gone"), builtin_agent("hotfixed")
    )
    assert drift(any_site, "--prune") == {"edited": False, "gone": True, "hotfixed": True, "pruned": True}
    any_site.apply("--prune", "--allow-overwrite-drift")
    any_site.define(builtin_agent("hotfixed", system_prompt="new"))
    assert drift(any_site) == {"hotfixed": False}


def test_a_write_of_the_same_content_is_no_drift(site):
    site.deploy(builtin_agent())
    site.hotfix("support")
    site.define(builtin_agent(system_prompt="new"))
    assert drift(site) == {"support": False}


def test_a_change_of_a_masked_value_is_drift(site):
    site.deploy(acp_agent(env={"K": "one"}))
    site.hotfix("coder", runtime=acp_agent(env={"K": "two"})["runtime"])
    assert drift(site) == {"coder": True}


def test_a_hotfix_that_was_taken_into_the_sources_is_no_longer_drift(site):
    site.deploy(builtin_agent())
    site.hotfix("support", description="hotfix")
    site.deploy(builtin_agent() | {"description": "hotfix"})
    site.define(builtin_agent())
    assert drift(site) == {"support": False}


def test_history_says_who_applied_what_from_which_commit(site):
    site.define(builtin_agent("a"))
    git(site, "init", "--quiet")
    for key, value in (("user.name", "Gil"), ("user.email", "gil@example.com"), ("commit.gpgsign", "false")):
        git(site, "config", key, value)
    git(site, "add", ".")
    git(site, "commit", "--quiet", "--message", "Add a")
    site.apply()
    site.deploy(builtin_agent("a"), builtin_agent("b"), env={"GITHUB_ACTOR": "octo"})
    site.define(builtin_agent("b"))
    site.apply("--prune", "--as", "Ann", env={"GITHUB_ACTOR": "octo"})

    assert ".agentcfg" not in git(site, "status", "--porcelain")
    history = site.history()
    assert [(e["number"], e["actor"], e["dirty"], e["outcome"]) for e in history] == [
        (3, "Ann", True, "applied"),
        (2, "octo", True, "applied"),
        (1, "Gil", False, "applied"),
    ]
    assert {entry["commit"] for entry in history} == {git(site, "rev-parse", "HEAD")}
    assert history[0]["changes"] == [{"kind": "agent", "id": "a", "action": "delete"}]
    rows = site.ws.run("history", "a", code=0).out.splitlines()[1:]
    assert [(row.split()[3], row.split()[-1]) for row in rows] == [("Ann", "-a"), ("Gil", "+a")]
    assert len(site.ws.run("history", "--limit", "1", code=0).out.splitlines()) == 2
    assert site.ws.run("history", "--limit", "9" * 30, code=0).out == site.ws.run("history").out


def test_an_apply_needs_no_git(site):
    site.deploy(builtin_agent(), env={"PATH": "", "LOGNAME": "sam"})
    [entry] = site.history()
    assert (entry["actor"], entry["commit"]) == ("sam", None)
