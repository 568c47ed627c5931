"""Requests that agentcfg 0.1 and 0.2 stored: they are shown whole, and let no plan through."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from pydantic import TypeAdapter

from agentcfg.approval.request import StoredRequest
from agentcfg.store.sql.upgrade import upgraded_request
from tests.support.workspace import REPO

DATA = REPO / "tests/data/format-1-pending"
SUMMARY = '1,200 to create, 0 to update, 3 to delete, 1 risk\nRejected before by "cy"\n! 7 tools'


def in_format_2(gated, **result):
    """Rewrite the newest request as 0.2 stored it."""
    with closing(sqlite3.connect(gated.ws.root / ".agentcfg/default.db")) as database, database:
        body = json.loads(database.execute("SELECT body FROM agentcfg_requests").fetchone()[0])
        request = body["request"]
        del request["counts"], request["store"], request["outdated"], body["result"]["ending"]
        request["wording"]["context"] = SUMMARY
        request["rejections"] = [{"by": "cy", "at": 1.0, "note": ""}]
        body["result"] |= result
        database.execute("UPDATE agentcfg_requests SET body = ?", (json.dumps(upgraded_request(body)),))


def test_a_request_of_format_1_is_shown_whole_and_asked_anew(ws):
    shutil.copytree(DATA, ws.root, dirs_exist_ok=True)
    [old] = ws.run("approvals", "list", "--format", "json", code=0).json["requests"]
    assert old["summary_text"].startswith('0 to create, 1 to update, 0 to delete, 0 risks\nupdate agent "')
    shown = ws.run("approvals", "show", old["plan_id"], code=0).out
    assert "Support -> Support desk" in shown and "plan and apply again" in shown
    assert "plan and apply again" in ws.run("approvals", "approve", old["plan_id"], "--as", "bob", code=0).out

    assert "plan again" in ws.run("apply", "--yes", "--as", "ann", code=3).text
    requests = ws.run("approvals", "list", "--all", "--format", "json", code=0).json["requests"]
    assert [each["status"] for each in requests] == ["pending", "expired"]
    ws.run("approvals", "approve", requests[0]["plan_id"], "--as", "bob", code=0)
    assert "Approved by bob" in ws.run("apply", "--yes", "--as", "ann", code=0).out


def test_an_approval_of_format_2_does_not_count_even_for_the_same_plan_and_risks(gated):
    gated.answer("approve", gated.ask())
    in_format_2(gated)
    assert gated.requests()[0]["summary_text"] == SUMMARY
    assert gated.ws.run("approvals", "list", code=0).out.endswith("  1,200 create, 3 delete, 1 risk\n")
    assert "plan again" in gated.apply(code=3).text
    assert (gated.untouched, gated.statuses()) == (True, ["pending", "expired"])


@pytest.mark.parametrize(
    ("note", "status"),
    [("execution timeout", "expired"), ("superseded by that for plan 1", "expired"), ("no route", "failed")],
)
def test_an_ended_request_keeps_its_status(gated, note, status):
    gated.ask()
    in_format_2(gated, status="error", note=note)
    assert gated.statuses() == [status]


@pytest.mark.parametrize("folder", ["format-1-history", "format-2"])
@pytest.mark.parametrize("site", ["store", "gateway"])
def test_what_earlier_releases_stored_loses_nothing(tmp_path, folder, site):
    copy = shutil.copy(REPO / f"tests/data/{folder}/{site}/sqlite/store.db", tmp_path)
    with closing(sqlite3.connect(copy)) as database:
        bodies = [json.loads(body) for (body,) in database.execute("SELECT body FROM agentcfg_requests")]
    assert bodies
    for body in bodies:
        request = TypeAdapter(StoredRequest).validate_python(upgraded_request(body)).request
        wording = body["request"]["wording"]
        assert (request.summary, request.wording.details) == (wording["context"], wording["details"])
        assert request.outdated and wording["details"].partition("\n")[0].endswith(f" in {request.store}")
