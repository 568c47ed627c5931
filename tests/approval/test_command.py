import os
import pty

import pytest

from agentcfg.approval.registry import Registry
from agentcfg.approval.request import Counts, Request, Wording
from agentcfg.compiler import load_environment
from agentcfg.compose.project import Options
from agentcfg.ledger.target import open_target
from tests.support.builders import acp_agent
from tests.support.git import commit
from tests.support.terminal import typing


def on_a_terminal(gated, *arguments, typed):
    """The exit code and stderr of a command whose stdin is a terminal. A further question gets Ctrl-D."""
    with typing(typed) as stdin:
        result = gated.ws.run(*arguments, stdin=stdin)
    return result.code, result.err


def test_without_an_id_it_offers_the_requests_and_the_options_and_takes_a_note(gated):
    older = gated.ask()
    gated.ws.write("agents/b.yaml", acp_agent("other", permission_mode="auto_approve"))
    newer = gated.apply("--target", "other", "--format", "json", code=3).json["plan_id"]
    code, err = on_a_terminal(
        gated, "approvals", "approve", "--as", "bo", typed="9\n2\nmaybe\n1\nLooks fine\n"
    )
    assert code == 0
    assert all(text in err for text in (older, newer, "tickets/close_ticket", "1. Approve", "2. Reject"))
    answers = [(entry["plan_id"], entry["status"], entry["note"]) for entry in gated.requests()]
    assert answers == [(newer, "pending", ""), (older, "approved", "Looks fine")]


@pytest.mark.parametrize(
    ("name", "typed", "code", "status"),
    [
        ("bo", "reject\n\n", 0, "rejected"),
        ("bo", "\n", 1, "pending"),
        ("bo", "1\n\x04", 1, "pending"),
        ("ann lee", "1\n\n", 1, "pending"),
    ],
)
def test_only_a_finished_choice_by_someone_else_counts(gated, name, typed, code, status):
    plan_id = gated.ask()
    assert on_a_terminal(gated, "approvals", "approve", "--as", name, typed=typed)[0] == code
    assert gated.statuses() == [status]
    assert "begun to answer" not in gated.ws.run("approvals", "show", plan_id, code=0).out


def test_on_a_terminal_apply_asks_before_it_opens_a_request(gated):
    assert (on_a_terminal(gated, "apply", typed="n\n")[0], gated.statuses()) == (1, [])
    assert (on_a_terminal(gated, "apply", typed="y\n")[0], gated.statuses()) == (3, ["pending"])


@pytest.mark.parametrize("verb", ["show", "approve", "reject"])
def test_without_a_terminal_an_id_is_needed(gated, verb):
    gated.ask()
    assert "give a plan id" in gated.ws.run("approvals", verb, code=64).err
    assert gated.statuses() == ["pending"]


def test_a_request_is_found_by_the_start_of_its_plan_id_or_by_its_correlation_id(ws):
    with open_target(load_environment(Options())) as target:
        for plan_id in ("abcd11", "abcd22"):
            request = Request(f"ffff-{plan_id}", plan_id, "p", "e", "ann", Wording("", "", ""), 600)
            Registry(target.ledger).add(request)
    for name in ("ABCD2", "abcd22", "ffff-abcd22"):
        assert (
            ws.run("approvals", "show", name, "--format", "json").json["requests"][0]["plan_id"] == "abcd22"
        )
    assert "abcd11 or abcd22" in ws.run("approvals", "approve", "abcd", code=64).err
    assert "too short" in ws.run("approvals", "approve", "", code=64).err
    unknown = ws.run("approvals", "approve", "%%%%", "--format", "json", code=1).json
    assert unknown["diagnostics"][0]["rule"] == "unknown-request"


def test_list_shows_open_requests_unless_asked_for_all(gated):
    plan_id = gated.ask()
    assert plan_id in gated.ws.run("approvals", "list", code=0).out
    gated.answer("reject", plan_id)
    assert gated.ws.run("approvals", "list", code=0).out == ""
    assert "rejected" in gated.ws.run("approvals", "list", "--all", code=0).out


def test_looking_creates_no_ledger(ws):
    assert ws.run("approvals", "list", "--format", "json", code=0).json["requests"] == []
    ws.run("approvals", "approve", "abcd", code=1)
    assert not list(ws.root.iterdir())


def test_reject_never_ends_in_an_approval(gated):
    gated.ask()
    assert on_a_terminal(gated, "approvals", "reject", "--as", "bo", typed="1\n\n")[0] == 1
    assert gated.statuses() == ["pending"]


def test_the_question_says_whether_it_requests_or_applies(gated):
    code, err = on_a_terminal(gated, "apply", "--as", "ann", typed="y\n")
    assert (code, "Request approval for this plan?" in err, "Apply this plan?" in err) == (3, True, False)
    gated.answer("approve", gated.ask())
    code, err = on_a_terminal(gated, "apply", "--as", "ann", typed="y\n")
    assert (code, "Request approval" in err, "Apply this plan?" in err) == (0, False, True)
    assert max(map(len, gated.ws.run("approvals", "list", "--all").out.splitlines())) <= 100


def test_a_second_approver_hears_that_someone_is_typing_even_after_the_first_has_left(gated):
    plan_id = gated.ask()

    def at_the_question(name):
        keyboard, terminal = pty.openpty()
        process = gated.spawn("approvals", "approve", "--as", name, stdin=terminal, measured=True)
        shown = ""
        while "Your answer?" not in shown and (character := process.stderr.read(1)):
            shown += character

        def leave():
            os.write(keyboard, b"\n")
            assert process.wait(timeout=60) == 1
            os.close(keyboard)
            os.close(terminal)

        return "Someone else is typing an answer" in shown, leave

    def show_says_so():
        return "begun to answer" in gated.ws.run("approvals", "show", plan_id, code=0).out

    first_was_told, first_leaves = at_the_question("bo")
    second_was_told, second_leaves = at_the_question("cy")
    assert (first_was_told, second_was_told, show_says_so()) == (False, True, True)
    first_leaves()
    assert show_says_so()
    second_leaves()
    assert (show_says_so(), gated.statuses()) == (False, ["pending"])


def test_list_shows_the_counts_that_a_request_was_stored_with(ws):
    request = Request("ffff", "abcd", "p", "e", "ann", Wording("", "", ""), 600, counts=Counts(1200, 0, 3, 1))
    with open_target(load_environment(Options())) as target:
        Registry(target.ledger).add(request)
    assert ws.run("approvals", "list", code=0).out.endswith("  1,200 create, 3 delete, 1 risk\n")


def test_show_names_the_commit_and_whether_the_files_differ(gated):
    def shown():
        return gated.ws.run("approvals", "show", gated.ask(), code=0).out

    assert "Commit:" not in shown()
    gated.give_tools("delete_ticket")
    name = commit(gated.ws.root, "agents", "agentcfg.yaml")
    assert f"Commit:    {name}\n" in shown()
    gated.give_tools("merge_tickets")
    assert f"Commit:    {name}, with uncommitted changes\n" in shown()
    found = [(entry["commit"], entry["dirty"]) for entry in gated.requests()]
    assert found == [(name, True), (name, False), (None, False)]
