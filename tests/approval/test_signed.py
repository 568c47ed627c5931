"""With signers, only a listed key's signature for this very request approves."""

import json
import os
import pty
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest

from agentcfg.approval.approvers import statement
from agentcfg.approval.registry import Registry
from agentcfg.compiler import load_environment
from agentcfg.compose.project import Options
from agentcfg.ledger.target import open_target
from agentcfg.source.signatures import sign
from tests.support.builders import builtin_agent

pytestmark = pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")
GATE = {"require": "risky", "signers": "signers"}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for name in ("ann", "bo", "cy"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    return folder


def list_signers(ws, keys, *names):
    ws.write("signers", "".join(f"{name}@example.com {(keys / f'{name}.pub').read_text()}" for name in names))


@pytest.fixture
def signed(project, keys):
    list_signers(project.ws, keys, "ann", "bo")
    return project.start(GATE)


def edit(gated, change, table="agentcfg_requests"):
    """Change the table's newest row, and return its body."""
    with closing(sqlite3.connect(gated.ws.root / ".agentcfg/default.db")) as database, database:
        row, text = database.execute(f"SELECT rowid, body FROM {table} ORDER BY rowid DESC").fetchone()
        change(body := json.loads(text))
        database.execute(f"UPDATE {table} SET body = ? WHERE rowid = ?", (json.dumps(body), row))
    return body


def store_approval(gated, key, name):
    """Write a correctly signed approval past the checks of `approvals approve`."""
    with open_target(load_environment(Options(project=gated.ws.root))) as target:
        entry = Registry(target.ledger).entries()[0]
        signature = sign(key, statement(target.ledger, entry, entry.request.plan_id, ""))
    result = {"status": "success", "selected_index": 0, "by": name, "signature": signature}
    edit(gated, lambda body: body.update(result=result))


def test_a_signature_approves_in_the_signers_name(project, keys, sql_store):
    list_signers(project.ws, keys, "bo")
    gated = project.start(GATE, store=sql_store)
    assert "--key FILE" in gated.apply(code=3).err
    plan_id = gated.ask()
    assert "signature-required" in gated.answer("approve", plan_id, code=1).err
    assert "unlisted-signer" in gated.answer("approve", plan_id, "--key", keys / "cy", code=1).err
    gated.answer("approve", plan_id, "--key", keys / "bo", name="someone else")
    gated.apply(code=0)
    assert gated.approvers() == ["bo@example.com", None]


def test_the_requester_cannot_sign_under_any_of_their_names(project, keys):
    key = (keys / "ann.pub").read_text()
    project.ws.write("signers", f"a1 {key}b2,octo {key}")
    gated = project.start(GATE)
    plan_id = gated.apply("--format", "json", env={"GITHUB_ACTOR": "octo"}, code=3).json["plan_id"]
    assert "self-approval" in gated.answer("approve", plan_id, "--key", keys / "ann", code=1).err
    store_approval(gated, keys / "ann", "a1")
    assert "someone who asked for it" in gated.apply(code=3).err


@pytest.mark.parametrize(("key", "code"), [("bo", 0), ("cy", 3)])
def test_apply_checks_the_key_itself(signed, keys, key, code):
    signed.ask()
    store_approval(signed, keys / key, "bo@example.com")
    signed.apply(code=code)


@pytest.mark.parametrize(
    "change",
    [
        lambda body: body["result"].update(signature=""),
        lambda body: body["result"].update(signature="", channel="telegram-executor"),
        lambda body: body["result"].update(signature="\0\ud800"),
        lambda body: body["result"].update(by="ann@example.com"),
        lambda body: body["result"].update(note="Another note"),
        lambda body: body["request"].update(requester="nobody"),
        lambda body: body["request"].update(signers=None),
        lambda body: body["request"]["risks"].append(["deleted", "more"]),
        lambda body: body.update(created_at=body["created_at"] + 3600),
    ],
)
def test_an_edited_row_approves_nothing(signed, keys, change):
    signed.answer("approve", signed.ask(), "--key", keys / "bo")
    edit(signed, change)
    signed.apply(code=3)
    assert (signed.untouched, signed.statuses()) == (True, ["pending", "failed"])


def test_an_edited_expiry_gives_no_more_time(signed, keys, minutes_pass):
    signed.answer("approve", signed.ask(), "--key", keys / "bo")
    edit(signed, lambda body: body.update(expires_at=body["expires_at"] + 9999))
    minutes_pass(61)
    signed.apply(code=3)


def test_a_signer_written_into_the_ledger_approves_no_change(signed, keys):
    line = "cy " + " ".join((keys / "cy.pub").read_text().split()[:2])
    edit(signed, lambda body: body["approval"].update(allowed=[line]), "agentcfg_gates")
    signed.ask()
    store_approval(signed, keys / "cy", "cy")
    signed.apply(code=3)


@pytest.mark.parametrize("tool", ["close_ticket", "another"])
def test_a_signature_does_not_move_to_another_request_or_plan(signed, keys, tool):
    signed.answer("approve", plan_id := signed.ask(), "--key", keys / "bo")
    result = edit(signed, dict)["result"]
    signed.answer("reject", plan_id)
    signed.give_tools(tool)
    signed.ask()
    edit(signed, lambda body: body.update(result=result))
    assert "its signature is not" in signed.apply(code=3).err


def test_an_approval_does_not_move_to_another_store_with_the_same_plan(project, keys):
    list_signers(project.ws, keys, "bo")
    project.configure(name="p", sources=["agents"], approval=GATE | {"require": "always"})
    project.give_tools("close_ticket")
    project.answer("approve", plan_id := project.ask(), "--key", keys / "bo")
    approved = edit(project, dict)
    shutil.rmtree(project.ws.root / ".agentcfg")
    assert project.ask() == plan_id
    edit(project, lambda body: body.update(approved))
    assert "its signature is not" in project.apply(code=3).err


def test_a_signature_is_not_used_twice(project, keys, gateway):
    gateway.provide(builtin_agent(services=["tickets"]))
    list_signers(project.ws, keys, "bo")
    gated = project.start(GATE, store=gateway.url, ledger=".agentcfg/default.db")
    gated.answer("approve", plan_id := gated.ask(), "--key", keys / "bo")
    gateway.fail(500, write=1)
    gated.apply(code=1)
    edit(gated, lambda body: body.update(used_at=None))
    assert (gated.ask(), gated.statuses()) == (plan_id, ["pending", "failed"])


def test_a_new_signer_needs_an_old_one_and_a_removed_one_is_out_at_once(signed, keys):
    list_signers(signed.ws, keys, "ann", "bo", "cy")
    assert '`approval.signers` gains "cy@example.com"' in signed.apply(code=3).out
    signed.answer("approve", plan_id := signed.ask(), "--key", keys / "cy", code=1)
    signed.answer("approve", plan_id, "--key", keys / "bo")
    signed.apply(code=0)
    signed.give_tools("another")
    signed.answer("approve", plan_id := signed.ask(), "--key", keys / "bo")
    list_signers(signed.ws, keys, "ann", "cy")
    assert signed.ask() == plan_id
    signed.answer("approve", plan_id, "--key", keys / "cy")
    signed.apply(code=0)


def test_every_signer_is_replaced_in_a_plan_of_its_own(signed, keys):
    list_signers(signed.ws, keys, "cy")
    assert "Nobody can sign it" in signed.apply(code=3).err
    signed.ws.write("agents/a.yaml", builtin_agent())
    signed.answer("approve", signed.ask(), "--key", keys / "bo")
    signed.apply(code=0)


def test_dropping_the_signers_needs_a_signature(signed):
    signed.configure(approval={"require": "risky"})
    assert "`approval.signers` is removed" in signed.apply(code=3).out
    assert "signature-required" in signed.answer("approve", signed.ask(), code=1).err


def test_a_missing_ssh_keygen_is_named_and_costs_no_approval(signed, keys, tmp_path):
    bare, plan_id = {"PATH": str(tmp_path / "nothing")}, signed.ask()
    refused = signed.ws.run("approvals", "approve", plan_id, "--key", keys / "bo", env=bare, code=1)
    signed.answer("approve", plan_id, "--key", keys / "bo")
    assert "openssh-client" in refused.err and "openssh-client" in signed.apply(env=bare, code=1).err
    signed.apply(code=0)


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("absent", "", "can't be read"),
        ("../outside", "", "outside the project"),
        ("signers", "# nobody\n", "lists nobody"),
        ("signers", "hunter2\n", "no name and public key on line 1"),
    ],
)
def test_a_bad_signers_file_is_an_error(gated, name, content, said):
    gated.ws.write("signers", content)
    gated.configure(approval=GATE | {"signers": name})
    for command in ("validate", "plan"):
        text = gated.ws.run(command, code=1).text
        assert said in text and "hunter2" not in text


def test_a_key_that_cannot_sign_is_an_error_and_is_not_printed(signed, keys):
    plan_id, private = signed.ask(), (keys / "bo").read_text()
    said = signed.answer("approve", plan_id, f"--key={private}", code=64).text
    assert "names no file" in said and private.split("\n")[1] not in said
    assert "signing-failed" in signed.answer("approve", plan_id, "--key", "signers", code=1).err


def test_the_chat_is_not_asked(project, keys):
    list_signers(project.ws, keys, "bo")
    chat = {"url": "${UNSET}", "listen": "${UNSET}", "callback_url": "${UNSET}"}
    gated = project.start(GATE | {"telegram_executor": chat})
    waiter = gated.wait()
    [request] = gated.requests()
    gated.answer("approve", request["plan_id"], "--key", keys / "bo")
    assert (waiter.wait(), request["asked_in_chat"]) == (0, False)


def test_an_import_keeps_the_gate(project, keys):
    list_signers(project.ws, keys, "bo")
    gated = project.start(GATE | {"risks": ["deleted"], "emergency": True})
    gated.ws.run("import", "copy", "--name", "p", code=0)
    assert "No changes" in gated.ws.run("plan", "--project", "copy", code=0).out


@pytest.mark.parametrize(
    ("start", "usable"),
    [
        ('bo namespaces="git"', False),
        ('bo valid-before="20200101"', False),
        ('bo valid-after="29990101"', False),
        ("bo no-such-option", False),
        ("Bo Smith", False),
        ("*@example.com", False),
        ("bo,!bo", False),
        ('*@example.com cert-authority,namespaces="git"', False),
        ('bo namespaces="git,agentcfg-*",valid-after="20200101"', True),
        ('"Bo Smith"', True),
        ("bo,*@example.com", True),
        ("*@example.com cert-authority", True),
        ('*@example.com namespaces="agentcfg-approval",cert-authority', True),
    ],
)
def test_a_line_under_which_nobody_can_sign_is_refused(gated, keys, start, usable):
    gated.ws.write("signers", f"ann {(keys / 'ann.pub').read_text()}{start} {(keys / 'bo.pub').read_text()}")
    gated.configure(approval=GATE)
    said = gated.ws.run("validate", code=0 if usable else 1).text
    assert usable or "lets nobody sign on line 2" in said


def test_a_damaged_key_is_never_recorded_as_the_gate(gated, keys):
    kind, key = (keys / "bo.pub").read_text().split()[:2]
    gated.configure(approval=GATE)
    for line in (f"bo {kind} {key[:-8]}", f"bo ssh-rsa {key}"):
        gated.ws.write("signers", line)
        assert "its key is cut short" in gated.apply(code=1).err
    gated.ws.write("signers", f"bo {kind} {key}\r\n".encode("utf-16"))
    gated.answer("approve", gated.ask(), "--key", keys / "bo")
    gated.apply(code=0)


@pytest.mark.parametrize("redirect", ["", "</dev/null"])
def test_a_passphrase_is_asked_on_the_terminal_of_a_desktop(project, tmp_path, redirect):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "open up", "-f", tmp_path / "bo"], check=True)
    list_signers(project.ws, tmp_path, "bo")
    gated = project.start(GATE)
    env = {name: value for name, value in os.environ.items() if not name.startswith("SSH_")}
    env |= {"DISPLAY": ":77", "SSH_ASKPASS": str(tmp_path / "absent")}
    ours, theirs = pty.openpty()
    # The first terminal that a new session opens becomes its own.
    script = f'exec <{os.ttyname(theirs)}; "$@" {redirect}'
    words = [sys.executable, "-m", "agentcfg", "approvals", "approve", gated.ask(), "--key", tmp_path / "bo"]
    with subprocess.Popen(
        ["sh", "-c", script, "sh", *words], cwd=gated.ws.root, env=env, stdout=theirs, start_new_session=True
    ) as process:
        os.close(theirs)
        with suppress(OSError):  # the terminal closes when the command ends
            while shown := os.read(ours, 4096):
                if b"passphrase" in shown:
                    os.write(ours, b"open up\n")
    os.close(ours)
    assert process.returncode == 0
    gated.apply(code=0)


def test_an_ssh_keygen_that_cannot_work_is_not_blamed_on_the_key(gated, keys, tmp_path):
    list_signers(gated.ws, keys, "bo")
    gated.configure(approval=GATE)
    program = tmp_path / "ssh-keygen"
    program.write_text("#!/bin/sh\necho No user exists for uid 7 >&2; exit 255\n")
    program.chmod(0o755)
    with gated.ws.spawn("validate", env={"PATH": str(tmp_path)}) as process:
        said = "".join(process.communicate())
    assert process.returncode == 1 and "fails here: No user exists for uid 7" in said
