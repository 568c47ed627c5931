"""`history --number` and `history --changes`."""

import shutil

import pytest

from tests.support.builders import acp_agent, agent_route, builtin_agent
from tests.support.site import Site
from tests.support.workspace import REPO


def entries(site, *arguments):
    return site.ws.run("history", *arguments, "--format", "json", code=0).json["applies"]


def test_an_entry_has_the_fields_and_risks_that_its_plan_showed(any_site):
    any_site.deploy(builtin_agent(system_prompt="one"), agent_route(), builtin_agent("gone"))
    opened = agent_route(auth_policy={"require_virtual_key": False})
    any_site.define(builtin_agent(system_prompt="two"), opened, builtin_agent("new"))
    planned = any_site.apply("--prune", "--format", "json").json["changes"]
    any_site.deploy(builtin_agent(system_prompt="three"), opened)
    [entry] = entries(any_site, "--number", "2")
    assert entry["changes"] == [{key: each[key] for key in entry["changes"][0]} for each in planned]
    text = any_site.ws.run("history", "--number", "2", code=0).out
    assert "system_prompt: one -> two" in text and "! route-opened" in text


def test_changes_follows_one_object(site):
    for text in ("one", "two"):
        site.deploy(*(builtin_agent(name, system_prompt=text) for name in "ab"))
    found = [
        (each["id"], each["action"]) for entry in entries(site, "a", "--changes") for each in entry["changes"]
    ]
    assert found == [("a", "update"), ("a", "create")]
    assert site.refusal("history", "--number", "3")["rule"] == "unknown-entry"


def test_values_are_masked_and_secrets_are_named(site):
    site.configure(secrets=["KEY"])
    for word in ("Use", "Keep"):
        documents = builtin_agent(system_prompt=word + " ${KEY}"), acp_agent(env={"A": f"planted-{word}"})
        site.deploy(*documents, env={"KEY": "planted"})
    text = site.ws.run("history", "--changes", code=0).out
    assert "Keep ${KEY}" in text and "a sensitive value changed" in text
    assert "planted" not in f"{text} {entries(site, '--changes')}"


def test_a_change_of_owner_and_a_reason_are_shown(site):
    site.deploy(builtin_agent())
    site.configure(name="other")
    site.apply("--adopt")
    site.ws.run("disable", "support", "--reason", "leak\x1b[2J", "--yes", code=0)
    disabled, adopted, _ = entries(site, "support", "--changes")
    assert adopted["owners"] == [{"kind": "agent", "id": "support", "before": "shop", "after": "other"}]
    assert disabled["command"] == "disable"
    text = site.ws.run("history", "--changes", code=0).out
    assert 'project "shop" -> project "other"' in text and "leak" in text and "\x1b" not in text


def test_the_ledger_grows_with_what_changes_and_not_with_the_fleet(site):
    def growth(size):
        others = [builtin_agent(f"other-{number}") for number in range(size)]
        site.deploy(builtin_agent(system_prompt="one"), *others)
        before = len(site.ledger_text())
        site.deploy(builtin_agent(system_prompt="two"), *others)
        site.ws.run("rollback", "--yes", code=0)
        return len(site.ledger_text()) - before

    small = growth(1)
    assert 0 < small <= growth(60) < small + 10  # only its numbers get longer


def test_accepted_drift_is_not_called_an_update(site):
    site.deploy(builtin_agent())
    site.hotfix("support", description="fixed")
    out = site.deploy(builtin_agent() | {"description": "fixed"}).out
    assert "Applied: 0 created, 0 updated, 0 deleted, 1 accepted as found in the store." in out


def test_a_selector_leaves_out_the_owners_of_other_objects(site):
    site.deploy(builtin_agent("a"), builtin_agent("b"))
    site.configure(name="other")
    site.apply("--adopt")
    assert [each["id"] for each in entries(site, "agent/a", "--changes")[0]["owners"]] == ["a"]
    text = site.ws.run("history", "agent/a", "--changes", code=0).out
    assert "agent/a: project" in text and "agent/b" not in text


def test_an_apply_that_only_changes_owners_says_so_once(site):
    site.deploy(builtin_agent("a"), builtin_agent("b"))
    site.configure(name="other")
    assert 'Recorded in the ledger: project "other" now owns 2 more objects' in site.apply("--adopt").out
    assert "Recorded" not in site.apply().out
    site.configure(name="other", released=["agent/b"])
    site.define(builtin_agent("a"))
    assert 'Recorded in the ledger: project "other" gave up 1 object' in site.apply().out


@pytest.mark.parametrize("disabled_first", [False, True])
@pytest.mark.parametrize("code", ["first-code", "rotated"])
def test_after_format_1_a_text_with_a_secret_is_shown_only_if_it_changed(ws, disabled_first, code):
    site, env = Site(ws, "store.db"), {"SHOP_CODE": code}
    shutil.copytree(REPO / "tests/data/format-1", ws.root, dirs_exist_ok=True)
    if disabled_first:
        ws.run("disable", "agent/support", "--reason", "leak", "--yes", code=0)
    plan_id = site.apply("--as=ann", "--format=json", env=env, code=3).json["plan_id"]
    ws.run("approvals", "approve", plan_id, "--as=bo", code=0)
    site.apply(env=env)
    shown = [
        [field["path"] for field in entry["changes"][0]["fields"]]
        for entry in entries(site, "agent/support", "--changes")[: 1 + disabled_first]
    ]
    edited = ["name", *["runtime.builtin.system_prompt"] * (code == "rotated")]
    assert shown == [edited, *[["disabled"]] * disabled_first]
    assert "first-code" not in site.ledger_text()


def test_a_switch_has_its_risks_in_words_and_no_token_in_its_reason(site):
    token = "sk-proj-" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6uX9b"
    site.deploy(builtin_agent())
    site.ws.run("disable", "support", "--reason", f"{token} was posted", "--yes", code=0)
    assert token not in site.ledger_text() and "was posted" in site.ws.run("plan", code=0).out
    site.ws.run("enable", "support", "--yes", code=0)
    [risk] = entries(site, "--number", "3")[0]["changes"][0]["risks"]
    assert (risk["rule"], risk["message"]) == ("enabled", 'agent "support" is switched on')
