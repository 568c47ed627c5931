"""What a release stored must open in every later one. Never regenerate these files."""

import itertools
import shutil
from contextlib import contextmanager

import pytest

from tests.support.old_stores import LITERAL, SECRETS, STORIES, OldStore, by_key
from tests.support.workspace import REPO

OVERWRITE = "--allow-overwrite-drift"
SECRET = {"SHOP_CODE": "first-code"}


@pytest.fixture
def old(ws):
    shutil.copytree(REPO / "tests/data/format-1", ws.root, dirs_exist_ok=True)
    return ws


def test_the_store_and_its_ledger(old):
    stored = old.run("get", "--show-secrets", "--format", "json", code=0).json
    assert stored["agents"][0]["runtime"]["builtin"]["system_prompt"] == "The shop's code is first-code."
    assert [route["id"] for route in stored["agent_routes"]] == ["agent:support:root"]
    assert all(name in old.run("history", code=0).out for name in ("ann", "bob"))
    assert "Fine" in old.run("approvals", "list", "--all", "--format", "json", code=0).out


def test_the_ledger_still_masks_and_gates_without_the_project(old):
    (old.root / "agentcfg.yaml").unlink()
    assert "first-code" not in old.run("get", "--store", "store.db", "--format", "yaml", code=0).text
    plan = old.run(
        "plan", "agents", "--store", "store.db", "--adopt", "--format", "json", env=SECRET, code=0
    ).json
    assert plan["needs_approval"]
    assert [change["drift"] for change in plan["changes"]] == [False]


def test_the_saved_plan(old):
    said = old.run("apply", "--plan", "saved.plan", env=SECRET, code=1).err
    assert "1 to update" in said and "plan again" in said
    apply = ("apply", "--yes", "--as", "ann", "--format", "json")
    plan_id = old.run(*apply, env=SECRET, code=3).json["plan_id"]
    old.run("approvals", "approve", plan_id, "--as", "bob", code=0)
    old.run(*apply, env=SECRET, code=0)
    assert "Support desk" in old.run("get", code=0).out


@pytest.mark.parametrize("name", ["run-report.json", "session-report.json"])
def test_the_reports(old, name):
    assert "Welcome" in old.run("report", "show", name, "--verbose", code=0).out
    old.run("report", "select", name, "mock", code=0)


KILLED = [story for story in STORIES if story.endswith("killed")]
WHOLE = [story for story in STORIES if story not in KILLED]
WITH_SNAPSHOTS = [story for story in WHOLE if STORIES[story] == 2]
FIRST_WRITE = ("disable", "agent/stray", "--reason", "unknown", "--yes")
"""It touches an object that no project owns, and so leaves the plans as they were."""


def on(sqlite, postgres=()):
    """Run a test with these stories as `past`, by engine."""
    cases = [(story, "sqlite") for story in sqlite] + [(story, "postgres") for story in postgres]
    return pytest.mark.parametrize("past", cases, ids=" on ".join, indirect=True)


@pytest.fixture
def past(request, ws):
    story, engine = request.param
    postgres = request.getfixturevalue("postgres") if engine == "postgres" else None
    gateway = None if story.endswith("store") else request.getfixturevalue("gateway")
    return OldStore(ws, story, postgres=postgres, gateway=gateway)


def known(new, old):
    """`new` without the keys that `old` lacks, since later releases may add some."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: known(new[key], old[key]) for key in old if key in new}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return [known(*pair) for pair in zip(new, old, strict=True)]
    return new


def changes(plan):
    return [(change["kind"], change["id"], change["action"], change["drift"]) for change in plan["changes"]]


def objects(past):
    return by_key(past.json("get", "--show-secrets"))


def assert_prints_the_same(past, env=None, *, but_for_first_write=False):
    for (project, command), then in past.printed.items():
        words = command.replace("--all-kinds", "").split()
        now = past.json(*words, project=project, env=env)
        if command == "plan":
            now, then = ((changes(plan), plan["summary"], plan["leftovers"]) for plan in (now, then))
        elif words[0] == "get":
            now, then = by_key(now), by_key(then)
            if but_for_first_write:
                del then["agent/stray"]
        else:
            then = {key: value for key, value in then.items() if key != "store"}
            if words[0] == "access":  # earlier releases had no rows for ACP and http agents
                now["access"] = [row for row in now["access"] if row["tool"] != "*"]
            if command == "history" and but_for_first_write:
                now["applies"] = [entry for entry in now["applies"] if entry["reason"] != "unknown"]
        assert known(now, then) == then, f"{command}, in {project}"


@contextmanager
def read_only(past):
    """Yields the variables of someone who may only read."""
    if past.postgres:
        name = past.database.rpartition("/")[2]
        past.sql(f"CREATE ROLE {name}_reader LOGIN PASSWORD 'reads'")
        past.sql(f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {name}_reader")
        past.sql(f"REVOKE TEMPORARY ON DATABASE {name} FROM PUBLIC")
        url = f"postgresql://{name}_reader:reads@{past.database.partition('@')[2]}"
        yield {"SHOP_LEDGER" if past.gateway else "SHOP_STORE": url}
        return

    def files():
        return {path: path.read_bytes() for path in past.file.parent.iterdir()}

    before = files()
    past.file.chmod(0o400)
    past.file.parent.chmod(0o500)
    try:
        yield {}
    finally:
        past.file.parent.chmod(0o700)
    assert files() == before  # modes don't stop root


@on(STORIES, STORIES)
def test_a_reader_sees_what_the_release_showed_and_writes_nothing(past):
    with read_only(past) as env:
        assert_prints_the_same(past, env)
    assert past.format() == STORIES[past.story]
    assert not (past.gateway and past.gateway.writes)


@on(WHOLE, ["format-1-history/store", "format-2/store", "format-2/upgraded-gateway"])
def test_the_first_write_migrates_it_for_good(past):
    past.run(*FIRST_WRITE, code=0)
    assert past.format() == 3
    assert_prints_the_same(past, but_for_first_write=True)
    ledger = repr({table: rows for table, rows in past.rows().items() if table != "agentcfg_objects"})
    assert not [secret for secret in (*SECRETS.values(), LITERAL) if secret in ledger]


@on(["format-1-history/store", "format-2/store", "format-2/upgraded-gateway"], ["format-2/store"])
def test_a_kill_at_any_write_of_the_migration_loses_nothing(past, launcher):
    rows, history = past.rows(), past.json("history")
    for number in itertools.count(1):
        command = launcher.start(
            past.ws, *FIRST_WRITE, "--project", "shop", env=past.env, trip=(number, "SIGKILL")
        )
        result = command.finish()
        assert result.code in (0, -9), result.text
        now = past.json("history")  # agentcfg is the first to meet what the kill left
        if past.format() == 3:
            break
        assert (now, past.rows()) == (history, rows), f"killed at write {number}"
    assert number > 3
    assert_prints_the_same(past, but_for_first_write=True)
    past.run(*FIRST_WRITE, code=0)
    assert objects(past)["agent/stray"]["disabled"]


@on(WHOLE)
def test_only_the_hotfix_is_drift_and_only_it_is_written(past):
    before = objects(past)
    assert changes(past.json("plan")) == [("agent", "patched", "update", True)]
    waits = STORIES[past.story] == 1  # its gate holds every risk
    if waits:
        plan_id = past.json("apply", "--yes", OVERWRITE, "--as", "ann", code=3)["plan_id"]
        past.run("approvals", "approve", plan_id, "--as", "bob", code=0)
    past.run("apply", "--yes", OVERWRITE, "--as", "ann", code=0)
    after = objects(past)
    assert [key for key in before | after if before.get(key) != after.get(key)] == ["agent/patched"]
    assert past.json("plan")["changes"] == []


def edit_sources(past, old, new, name="shop/objects.yaml"):
    file = past.ws.root / name
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def drop_lines(past, *marks, name="shop/objects.yaml"):
    """A source file has one document a line, and a project file one setting."""
    file = past.ws.root / name
    lines = file.read_text().splitlines(keepends=True)
    file.write_text("".join(line for line in lines if not any(mark in line for mark in marks)))


def rules(plan):
    return [risk["rule"] for change in plan["changes"] for risk in change["risks"]]


MIGRATED = pytest.mark.parametrize("migrated", [False, True], ids=["as it is", "migrated"])


@MIGRATED
@on(["format-1-history/store", "format-2/store", "format-2/upgraded-gateway"])
def test_its_owners_and_gates_still_hold(past, migrated):
    if migrated:
        past.run(*FIRST_WRITE, code=0)
    edit_sources(past, '"id": "triage"', '"id": "writer"', "desk/objects.yaml")
    assert "--adopt" in past.run("plan", project="desk", code=1).err

    drop_lines(past, "approval:", "protect:", name="shop/agentcfg.yaml")
    drop_lines(past, '"Policy"', '"id": "support", "name"', '"AgentRoute"', '"VirtualKey"', '"id": "patched"')
    plan = past.json("plan")
    assert plan["needs_approval"]
    loosened = " ".join(risk["message"] for risk in plan["gate_risks"])
    assert all(word in loosened for word in ("approval", "protect"))
    assert ("described" in loosened) == (STORIES[past.story] == 2)
    assert [change["id"] for change in plan["changes"] if change["action"] == "delete"] == ["patched"]
    assert ("agent", "support") in [(each["kind"], each["id"]) for each in plan["leftovers"]]


@MIGRATED
@on(["format-2/store"])
def test_its_signers_still_hold(past, migrated):
    if migrated:
        past.run(*FIRST_WRITE, code=0)
    drop_lines(past, "approval:", name="shop/agentcfg.yaml")
    plan_id = past.json("apply", "--yes", OVERWRITE, "--as", "ann", code=3)["plan_id"]
    assert "--key" in past.run("approvals", "approve", plan_id, "--as", "bob", code=None).err
    past.run("apply", "--yes", OVERWRITE, "--as", "ann", code=3)


@on(WITH_SNAPSHOTS)
def test_what_was_disabled_stays_off_until_it_is_enabled(past):
    edit_sources(past, '"name": "Greeter"', '"name": "Host"')
    past.run("apply", "--yes", OVERWRITE, code=0)
    now = objects(past)
    assert now["agent/greeter"]["name"] == "Host"
    assert {key for key, item in now.items() if item.get("disabled")} == {"agent/greeter", "mcp_service/web"}
    assert "rude" in past.run("plan", code=0).out
    past.run("enable", "agent/greeter", "--yes", code=0)
    assert not objects(past)["agent/greeter"]["disabled"]


@on(["format-2/store", "format-2/upgraded-gateway"])
def test_a_released_object_is_free_and_one_that_two_define_is_handed_over(past):
    [policy] = [
        line for line in (past.ws.root / "shop/objects.yaml").read_text().splitlines() if "Policy" in line
    ]
    edit_sources(
        past, '"Bad"}', f'"First"}}\n---\n{policy}', "desk/objects.yaml"
    )  # or the gate would be loosened
    past.run("apply", "--yes", "--target", "triage", project="desk", code=0)
    drop_lines(past, '"id": "shared"')
    drop_lines(past, "released:", name="shop/agentcfg.yaml")
    past.run("apply", "--yes", OVERWRITE, code=0)
    assert {"agent/shared", "agent/billing"} <= objects(past).keys()
    [owner] = past.json("history")["applies"][0]["owners"]
    assert (owner["id"], owner["before"], owner["after"]) == ("shared", "shop", "desk")


@on(["format-2/store", "format-2/upgraded-gateway"])
def test_a_rollback_of_format_2_is_not_undone_by_uncorrected_sources(past):
    refusal = past.json("apply", "--yes", project="desk", code=1)["diagnostics"][0]
    assert refusal["rule"] == "undoes-rollback"
    assert "undoes-rollback" not in rules(past.json("plan"))


def without_times(item):
    return {key: value for key, value in item.items() if key not in ("created_at", "updated_at")}


@on(WITH_SNAPSHOTS, ["format-2/store", "format-2/gateway"])
def test_rollback_reaches_an_entry_of_format_2(past):
    """The first one: in an upgraded store that is entry 6, and else there is a deletion to take back too."""
    number = 6 if "upgraded" in past.story else 1
    others = ("agent/triage", "agent/stray", "agent/billing")
    wanted = past.objects_after(number) | {key: objects(past)[key] for key in others}
    for key in ("agent/greeter", "mcp_service/web"):
        wanted[key] |= {"disabled": True}
    past.run("rollback", number, "--emergency", "the gate would hold it", "--yes", code=0)
    assert {key: without_times(item) for key, item in objects(past).items()} == {
        key: without_times(item) for key, item in wanted.items()
    }
    assert past.format() == 3


@on(["format-2/store", "format-2/upgraded-gateway"])
def test_rollback_without_a_number_takes_back_the_last_apply_of_format_2(past):
    past.run("rollback", "--yes", code=0)
    assert objects(past)["agent/support"]["name"] == "Support"


@on(["format-1-history/store", "format-2/upgraded-gateway"])
def test_rollback_to_an_entry_of_format_1_is_refused_as_its_objects_are_not_known(past):
    before = objects(past)
    past.run("rollback", "3", "--yes", code=1)
    assert objects(past) == before


@pytest.mark.parametrize(("state", "name"), [("pending", "coder"), ("approved", "writer")])
@on(["format-1-history/store", "format-2/store", "format-2/gateway"], ["format-2/upgraded-store"])
def test_an_old_plan_and_its_request_can_be_shown_but_not_applied(past, state, name):
    before, variable = objects(past), ("--var", f"{name.upper()}_ROOT=/srv")
    [request] = [each for each in past.json("approvals", "list")["requests"] if each["status"] == state]
    assert "root-widened" in past.run("approvals", "show", request["plan_id"], code=0).out
    assert "plan again" in past.run("apply", "--plan", f"shop/{state}.plan", *variable, code=1).err
    past.run("apply", "--target", name, *variable, "--yes", "--as", "ann", code=3)
    newest = past.json("approvals", "list")["requests"][0]
    assert newest["status"] == "pending"
    assert newest["correlation_id"] != request["correlation_id"]
    assert objects(past) == before


@on(KILLED, KILLED)
def test_the_next_apply_finishes_one_that_was_killed(past):
    plan = past.json("plan")
    assert changes(plan) == [("agent", name, "update", False) for name in ("sales", "support")]
    past.run("apply", "--yes", code=0)
    assert past.json("plan")["changes"] == []
    assert [entry["outcome"] for entry in past.json("history")["applies"][:2]] == ["applied", "partial"]


@pytest.mark.parametrize("finished", [False, True])
@on(["format-2/killed"], ["format-2/killed"])
def test_rollback_takes_back_all_of_an_apply_that_was_killed(past, finished):
    if finished:
        past.run("apply", "--yes", code=0)
    past.run("rollback", "--yes", code=0)
    assert {key: without_times(item) for key, item in objects(past).items()} == {
        key: without_times(item) for key, item in past.objects_after(2).items()
    }


@on(["format-2/literal-store"], ["format-2/literal-store"])
def test_rollback_fails_if_an_apply_of_format_2_may_have_changed_a_literal_sensitive_value(past):
    assert [error["message"] for error in past.json("rollback", "--yes", code=1)["diagnostics"]] == [
        'agent "coder" is not wholly rolled back: entry 2 changed its runtime.acp.env.MODE',
        'agent "writer" may not be wholly rolled back: its runtime.acp.env.MODE may have changed since',
    ]
    assert objects(past)["agent/writer"]["description"] == "good"
