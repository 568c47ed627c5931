"""`sync`, against real repositories and stores."""

import json
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx2
import pytest

from agentcfg.schema.check import schema_findings
from agentcfg.sync import loop
from tests.support.builders import acp_agent, agent_route, builtin_agent
from tests.support.git import commit, git
from tests.support.postgres import free_port
from tests.support.site import Site
from tests.support.workspace import REPO


def says(text, **fields):
    return builtin_agent(system_prompt=text) | fields


def prompt(site):
    return site.stored()["support"]["runtime"]["builtin"]["system_prompt"]


def test_a_fleet_on_postgres_through_good_and_bad_times(ws, postgres, postgres_url, remote_of):
    site = Site(ws, "${STORE}")
    site.store = postgres_url
    remote, port = remote_of(site), free_port()

    def metrics():
        return httpx2.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STORE", postgres_url)
        site.configure(approval={"require": "risky", "risks": ["approval-removed"]})
        good = remote.push(says("Good"))
        with remote.running(f"--metrics=127.0.0.1:{port}") as (process, until):
            assert schema_findings("sync-output", until("applied", commit=good)) == []
            assert f'agentcfg_sync_commit_info{{commit="{good}"}} 1.0' in metrics()

            broken = until("failed", commit=remote.push(says("Broken", nmae="x")))
            assert (broken["diagnostics"][0]["file"], prompt(site)) == ("agents/0.json", "Good")
            until("unchanged", commit=remote.push(says("Good")))

            site.hotfix("support", name="Edited")
            until("applied", drift=1)
            assert site.stored()["support"]["name"] != "Edited"

            coder = acp_agent(permission_mode="auto_approve")
            gated = remote.push(says("Good"), coder)
            plan_id = until("waiting", commit=gated)["plan_id"]
            until("waiting", plan_id=plan_id)
            assert "agentcfg_sync_waiting 1.0" in metrics() and "coder" not in site.stored()
            assert len(ws.run("approvals", "list", "--all", "--format=json").json["requests"]) == 1
            ws.run("approvals", "approve", plan_id, "--as", "bo", code=0)
            until("applied", approved_by="bo")

            until("applied", commit=remote.push(says("Bad"), coder))
            ws.run("rollback", "--yes", code=0)
            assert until("held")["diagnostics"][0]["rule"] == "undoes-rollback"
            assert until("held", commit=remote.push())["diagnostics"][0]["rule"] == "undoes-rollback"
            assert prompt(site) == "Good"
            until("applied", commit=remote.push(says("Mended"), coder))

            connections = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
            assert postgres.sql(connections, postgres_url)[0][0] < 5  # rounds leave none behind

            ws.run("disable", "coder", "--reason", "It loops", "--yes", code=0)
            postgres.stop()
            try:
                down = until("failed", commit=remote.push(says("Later"), coder))
            finally:
                postgres.start()
            assert down["diagnostics"][0]["rule"] == "store-failure" and "planted" not in json.dumps(down)
            until("applied", commit=down["commit"])
            assert (prompt(site), site.stored()["coder"]["disabled"]) == ("Later", True)
            process.terminate()
            assert (process.communicate()[1], process.returncode) == ("", 0)


def test_a_round_that_succeeds_shows_the_warnings_of_its_plan(remote):
    remote.push(says("First"), agent_route(auth_policy={}))
    assert [found["rule"] for found in remote.once()["diagnostics"]] == ["open-route"]
    assert "warning[open-route]" in remote.site.ws.run(*remote.words, "--once", code=0).err
    with remote.running() as (_, until):
        assert [len(until("unchanged")["diagnostics"]) for _ in range(2)] == [1, 0]


def test_a_force_push_is_followed_but_not_back_in_time_unless_told(remote):
    root, first = remote.site.ws.root, remote.push(says("First"))
    remote.push(says("Second"))
    remote.once()
    git(root, "reset", "--hard", first)
    remote.push(says("Rewritten"), builtin_agent("other", route="other"))
    assert remote.once()["status"] == "applied"
    git(root, "push", "--force", remote.bare, f"{first}:main")
    assert (remote.rule("--prune"), prompt(remote.site)) == ("older-commit", "Rewritten")
    remote.once("--prune", "--allow-older-commit")
    assert (prompt(remote.site), list(remote.site.stored())) == ("First", ["support"])


def test_not_even_allowing_older_commits_undoes_a_rollback(remote):
    for text in ("Good", "Bad"):
        remote.push(says(text))
        remote.once()
    remote.site.ws.run("rollback", "--yes", code=0)
    assert (remote.rule("--allow-older-commit"), prompt(remote.site)) == ("undoes-rollback", "Good")


def test_a_disable_with_broken_sources_and_no_secret_outlasts_it(any_site, remote_of, tmp_path):
    site = Site(any_site.ws, any_site.store, gateway=any_site.gateway, ledger=str(tmp_path / "ledger.db"))
    remote, env = remote_of(site), {"KEY": "k"}
    site.configure(secrets=["KEY"])
    remote.push(says("Use ${KEY}"))
    remote.once(env=env)
    site.ws.write("agents/0.json", "{broken")
    site.ws.run("disable", "support", "--reason=It loops", "--yes", code=0)
    assert remote.once(env=env)["status"] == "unchanged"
    remote.push(says("Keep ${KEY}"))
    assert remote.once(env=env)["status"] == "applied"
    assert (prompt(site), site.stored()["support"]["disabled"]) == ("Keep k", True)


def test_a_rollback_outlasts_a_disable_and_an_apply_of_something_else(remote):
    site = remote.site
    for text in ("Good", "Bad"):
        remote.push(says(text))
        remote.once()
    site.ws.run("rollback", "--yes", code=0)
    site.ws.run("disable", "support", "--reason=It loops", "--yes", code=0)
    remote.push(says("Bad"), acp_agent())
    site.apply("--target=coder")
    assert (remote.rule(), prompt(site)) == ("undoes-rollback", "Good")
    remote.push(says("Good"), acp_agent())
    assert remote.once()["status"] == "unchanged"


def test_a_rollback_outlasts_other_edits_of_the_object_until_all_are_corrected(remote):
    for document in (says("Good"), says("Bad", description="Rude")):
        remote.push(document)
        remote.once()
    remote.site.ws.run("rollback", "--yes", code=0)
    remote.push(says("Bad", description="Rude", name="Renamed"))
    assert (remote.rule(), prompt(remote.site)) == ("undoes-rollback", "Good")
    remote.push(says("Mended", description="Rude", name="Renamed"))
    assert (remote.rule(), prompt(remote.site)) == ("undoes-rollback", "Good")
    remote.push(says("Mended", description="Polite", name="Renamed"))
    assert (remote.once()["status"], prompt(remote.site)) == ("applied", "Mended")


@pytest.mark.parametrize("created", [True, False])
def test_it_does_not_repeat_a_creation_or_a_deletion_that_was_rolled_back(remote, created):
    fleets = [[says("Good")], [says("Good"), acp_agent()]]
    for fleet in fleets if created else reversed(fleets):
        remote.push(*fleet)
        remote.once("--prune")
    remote.site.ws.run("rollback", "--yes", code=0)
    remote.push()
    assert remote.rule("--prune") == "undoes-rollback"
    assert ("coder" in remote.site.stored()) != created


def test_submodules_are_followed_and_removed(remote, tmp_path):
    site, team = remote.site, tmp_path / "team"
    env = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "protocol.file.allow", "GIT_CONFIG_VALUE_0": "always"}
    team.mkdir()
    remote.push(acp_agent())
    for text in ("First", "Second"):
        (team / "a.json").write_text(json.dumps(says(text)))
        commit(team)
        if text == "First":
            git(site.ws.root, "submodule", "add", team, "agents/team")
        git(site.ws.root, "submodule", "update", "--remote")
        remote.push()
        remote.once(env=env)
        assert (prompt(site), site.history()[0]["dirty"]) == (text, False)
    git(site.ws.root, "rm", "agents/team")
    remote.push()
    assert remote.once("--prune")["changes"] == [{"kind": "agent", "id": "support", "action": "delete"}]


def test_it_asks_once_and_writes_nothing_while_it_waits(remote):
    site = remote.site
    site.configure(approval={"require": "always"})
    remote.push(says("Gated"))
    plan_id, stored = remote.once(code=3)["plan_id"], Path(site.store).read_bytes()
    assert (remote.once(code=3)["plan_id"], Path(site.store).read_bytes()) == (plan_id, stored)
    site.define(says("By hand"))
    other = site.apply("--as=ann", "--format=json", code=3).json["plan_id"]
    assert remote.rule() == "approval-expired"  # asking again would end Ann's request
    site.ws.run("approvals", "reject", other, "--as=bo", code=0)
    remote.once(code=3)
    site.ws.run("approvals", "reject", plan_id, "--as=bo", code=0)
    assert remote.rule() == "approval-rejected"
    assert site.ws.run("approvals", "list", "--format=json").json["requests"] == []


@pytest.mark.parametrize("other_cache", ["cache", "other"])
def test_two_copies_apply_once(remote, tmp_path, other_cache):
    remote.push(says("Good"))
    words = (*remote.words, "--once", "--format=json")
    caches = ([], ["--dir", tmp_path / other_cache])
    copies = [remote.site.ws.spawn(*words, *cache, measured=False) for cache in caches]
    assert sorted(json.loads(copy.communicate()[0])["status"] for copy in copies) == ["applied", "unchanged"]
    assert len(remote.site.history()) == 1


def test_sigterm_in_mid_apply_undoes_it_and_ends_the_loop(ws, gateway, tmp_path, remote_of):
    site = Site(ws, gateway.url, gateway=gateway, ledger=str(tmp_path / "ledger.db"))
    remote = remote_of(site)
    remote.push(*(acp_agent(name) for name in "abc"))
    gateway.fail(lambda request: process.terminate(), write=3)
    gateway.fail("hang", write=3, lands=True)
    with remote.running() as (process, until):
        assert until("failed")["diagnostics"][0]["rule"] == "interrupted"
        assert (process.stdout.readline(), process.wait()) == ("", 0)
    assert (site.stored(), site.history()[0]["outcome"]) == ({}, "undone")


def test_a_checkout_that_was_edited_or_cut_short_is_mended(remote):
    remote.push(says("Good"))
    remote.once()
    [checkout] = remote.cache.glob("*/agents")
    (checkout / "stray.json").write_text(json.dumps(acp_agent()))
    (checkout / "../.git/index.lock").touch()
    assert remote.once()["status"] == "unchanged"


def test_failures_in_a_row_lengthen_the_pause(monkeypatch):
    statuses, pauses = ["failed"] * 4 + ["waiting", "failed"], []
    monkeypatch.setattr(loop.select, "select", lambda *given: (pauses.append(given[3]) or not statuses,))
    monkeypatch.setattr(loop.gc, "collect", lambda: 0)
    loop.repeat(lambda: statuses.pop(0), 60)
    assert pauses == [120, 240, 480, 480, 60, 120]


@pytest.mark.parametrize("user", ["ann:planted%21", "planted"])
def test_no_credential_is_printed(remote, user):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(b"planted is no token")

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://{user}@127.0.0.1:{server.server_port}/a.git"
        result = remote.site.ws.run(*remote.words, "--once", "--repo", url, env={"no_proxy": "*"})
        server.shutdown()
    assert result.code == 1 and "git-failure" in result.out and "planted" not in result.text


@pytest.mark.parametrize(
    ("words", "code", "text"),
    [
        ("--ref=nope", 1, "has no ref"),
        ("--ref=a:b", 64, "--ref"),
        ("--path=../../repo", 1, "no project file"),
        ("--env=nope", 64, "no environment"),
        ("--interval=0", 64, "more than zero"),
        ("--metrics=9464", 64, "HOST:PORT"),
    ],
)
def test_bad_input_is_named(remote, words, code, text):
    remote.push(says("Good"))
    assert text in remote.site.ws.run(*remote.words, "--once", words, code=code).err


def test_the_store_must_lie_outside_the_checkout(site, remote_of):
    remote = remote_of(site)
    remote.push(says("Good"))
    assert remote.rule() == "ledger-required"
    remote.once("--store=here.db")
    assert "support" in site.ws.run("get", "--store=here.db").out


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not installed")
def test_the_systemd_unit_is_valid(ws):
    text = (REPO / "examples/systemd/agentcfg-sync.service").read_text()
    program = str(Path(sys.executable).with_name("agentcfg"))
    unit = ws.write("agentcfg-sync.service", text.replace("/usr/local/bin/agentcfg", program))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0 and unit.name not in done.stderr, done.stderr
    words = text.partition("ExecStart=")[2].partition("\n")[0].split()[1:]
    ws.run(*words, "--help", code=0)


def test_each_round_reads_a_secret_file_anew(remote, tmp_path, monkeypatch):
    remote.site.configure(secrets=["KEY"])
    remote.push(acp_agent(env={"A": "${KEY}"}))
    (tmp_path / "key").write_text("first-value\n")
    monkeypatch.setenv("KEY_FILE", "../key")
    with remote.running() as (_, until):
        until("applied")
        (tmp_path / "new").write_text("second-value\n")
        (tmp_path / "new").replace(tmp_path / "key")
        until("applied")
    assert remote.site.stored()["coder"]["runtime"]["acp"]["env"] == {"A": "second-value"}
