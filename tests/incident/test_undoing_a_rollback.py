"""What a rollback took away does not come back with a commit that leaves it uncorrected."""

import pytest

from tests.support.builders import acp_agent, builtin_agent
from tests.support.incidents import pair


def helper(prompt="Help.", tools=("read", "close"), unasked=("read",)):
    return builtin_agent(
        "helper",
        services=["files"],
        system_prompt=prompt,
        tools=[{"mcp_service_id": "files", "tools": list(tools)}],
        permissions={"mode": "interactive", "auto_approve_tools": [f"files/{name}" for name in unasked]},
    )


OTHER, EDITED = acp_agent("other"), acp_agent("other") | {"name": "Edited"}
WIDER = ("read", "close", "delete_all")
BOTH = ("read", "close")

# The commit that is rolled back, and a later one. Before both, the sources are `helper()` and OTHER.
REPEATS = {
    "another file is edited": ([helper("Harm."), OTHER], [helper("Harm."), EDITED]),
    "the list gains another item": ([helper(tools=WIDER), OTHER], [helper(tools=(*WIDER, "search")), OTHER]),
    "only the prompt is reworded": (
        [helper("Help more.", unasked=BOTH), OTHER],
        [helper("Help most.", unasked=BOTH), OTHER],
    ),
    "the text gains another line": ([helper("Help.\nHarm."), OTHER], [helper("Help.\nHarm.\nSmile."), OTHER]),
    "the new object is edited": (
        [helper(), OTHER, acp_agent("new")],
        [helper(), OTHER, acp_agent("new") | {"name": "Newer"}],
    ),
    "the object is still dropped": ([helper()], [helper("Help more.")]),
}
CORRECTIONS = {
    "a revert": ([helper("Harm."), OTHER], [helper(), EDITED]),
    "another value": ([helper("Harm."), OTHER], [helper("Help more."), OTHER]),
    "another item": ([helper(tools=WIDER), OTHER], [helper(tools=(*BOTH, "search")), OTHER]),
}


def roll_back(scene, bad):
    for documents in ([helper(), OTHER], bad):
        scene.deploy(*documents)
    scene.run("rollback")


def risks(plan):
    return {risk["rule"] for change in plan["changes"] for risk in change["risks"]}


@pytest.mark.parametrize(("bad", "later"), REPEATS.values(), ids=REPEATS)
def test_a_commit_that_repeats_any_part_of_the_edit_is_refused(on_sqlite, bad, later):
    roll_back(on_sqlite, bad)
    restored = on_sqlite.stored()
    on_sqlite.define(*later)
    assert "undoes-rollback" in risks(on_sqlite.plan())
    assert on_sqlite.refusal("apply", "--yes")["rule"] == "undoes-rollback"
    assert on_sqlite.stored() == restored
    on_sqlite.apply("--allow-undo-rollback")
    assert on_sqlite.changes() == {}


@pytest.mark.parametrize(("bad", "later"), CORRECTIONS.values(), ids=CORRECTIONS)
def test_a_correction_is_applied_and_ends_the_refusal(on_sqlite, bad, later):
    roll_back(on_sqlite, bad)
    on_sqlite.deploy(*later)
    on_sqlite.deploy(*bad)


def test_sync_holds_until_a_commit_corrects_the_edit(on_sqlite):
    def synced(prompt, other=OTHER, code=0):
        on_sqlite.commit(helper(prompt), other)
        return on_sqlite.sync(code=code)

    synced("Help.")
    synced("Harm.")
    on_sqlite.run("rollback")
    restored = on_sqlite.stored()
    held = synced("Harm.", EDITED, code=1)
    assert (held["status"], held["diagnostics"][0]["rule"]) == ("held", "undoes-rollback")
    assert on_sqlite.stored() == restored
    assert [synced(prompt)["status"] for prompt in ("Help more.", "Harm.")] == ["applied"] * 2


def test_an_apply_without_changes_finds_a_revert(scene):
    roll_back(scene, [helper("Harm."), OTHER])
    scene.define(helper(), OTHER)
    assert "No changes" in scene.apply().out
    scene.define(helper("Harm."), OTHER)
    assert "undoes-rollback" not in risks(scene.plan())


def test_an_apply_of_another_object_alone_does_not_end_the_refusal(scene):
    roll_back(scene, [helper("Harm."), OTHER])
    scene.define(helper("Harm."), EDITED)
    scene.apply("--target", "agent/other")
    assert scene.refusal("apply", "--yes")["rule"] == "undoes-rollback"


def test_a_saved_plan_carries_the_flag(on_sqlite):
    roll_back(on_sqlite, [helper("Harm."), OTHER])
    on_sqlite.plan("--out", "../plain.plan")
    on_sqlite.plan("--out", "../allowed.plan", "--allow-undo-rollback")
    assert on_sqlite.refusal("apply", "--plan", "../plain.plan")["rule"] == "undoes-rollback"
    on_sqlite.ws.run("apply", "--plan", "../allowed.plan", code=0)
    assert on_sqlite.changes() == {}


def test_an_approval_covers_it(on_sqlite):
    on_sqlite.configure(approval={"require": "risky", "risks": ["undoes-rollback"]})
    roll_back(on_sqlite, [helper("Harm."), OTHER])
    plan_id = on_sqlite.apply("--as", "ann", "--format", "json", code=3).json["plan_id"]
    on_sqlite.ws.run("approvals", "approve", plan_id, "--as", "bob", code=0)
    on_sqlite.apply("--as", "ann")
    assert on_sqlite.changes() == {}


@pytest.mark.parametrize("command", ["apply", "sync"])
def test_a_run_that_only_closes_a_killed_correction_ends_the_refusal(on_gateway, command):
    roll_back(on_gateway, [helper("Harm."), OTHER])
    on_gateway.commit(helper(), EDITED)
    on_gateway.stalled(1, "apply").kill(lands=True)
    on_gateway.sync() if command == "sync" else on_gateway.apply()
    on_gateway.commit(helper("Harm."), EDITED)
    assert "undoes-rollback" not in risks(on_gateway.plan())


def test_what_a_killed_apply_meant_to_write_does_not_count_once_an_apply_has_replaced_it(on_gateway):
    on_gateway.deploy(*pair("first"))
    on_gateway.define(*pair("abandoned"))
    on_gateway.stalled(1, "apply").kill(lands=True)
    on_gateway.deploy(*pair("bad"))
    on_gateway.run("rollback", "1")
    on_gateway.deploy(*pair("abandoned"))
