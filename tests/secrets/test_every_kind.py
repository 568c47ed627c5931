"""The six other kinds' sensitive values, literal or not, reach no output, file, ledger row or digest."""

import hashlib
import json

import pytest

from agentcfg.ledger.states import last_states
from tests.secrets.test_everywhere import assert_nothing_holds_it
from tests.support.every_kind import define_all, every_kind

WITHOUT_STORE = [
    *(f"validate --format {name}" for name in ("text", "json", "sarif", "github", "junit")),
    *(f"compile {flag} --format {name}" for name in ("yaml", "json") for flag in ("", "--explain")),
    "fmt --diff",
]
"""These commands open no store, so one kind of store is enough."""
READING = [
    *(f"get --format {name}" for name in ("table", "yaml", "json")),
    *(f"plan --prune --format {name}" for name in ("text", "json", "markdown")),
    "plan --prune --no-secrets",
    "history --format json",
]


@pytest.mark.usefixtures("quick_scrypt")
@pytest.mark.parametrize("written", ["planted-{}", "${{KEY}}"])
@pytest.mark.parametrize("store", ["site", "gateway_site"])
def test_from_creation_through_rotation_to_deletion(request, store, written):
    site = request.getfixturevalue(store)

    def run(command, code=0):
        result = site.ws.run(*command.split(), env={"KEY": f"planted-{step}"}, code=code)
        assert "planted" not in result.text and "vk-" not in result.text, command
        return result

    site.configure(secrets=["KEY"], approval={"require": "always"})
    for step in ("first", "rotated", "deleted"):
        other = {"kind": "VirtualKey", "id": "other", "disabled": True}
        define_all(site, [other] if step == "deleted" else every_kind(written.format(step)))
        flags = "--prune --allow-mass-delete"
        for command in READING if site.gateway else WITHOUT_STORE + READING:
            run(command.replace("--prune", flags))
        plan_id = run(f"plan {flags} --out a.plan --format json").json["plan_id"]
        run("apply --plan a.plan --as ann", code=3)
        run(f"approvals show {plan_id}")
        run(f"approvals approve {plan_id} --as bo")
        run("apply --plan a.plan --as ann")
        run(f"import {step}")
        assert_nothing_holds_it(site)
        assert "vk-" not in site.ledger_text() + (site.ws.root / "a.plan").read_text()


def saved_plan(site, documents):
    define_all(site, documents)
    site.plan("--out", "a.plan", env={"A": "a", "B": "a"})
    return json.loads((site.ws.root / "a.plan").read_text())


def test_only_a_slow_digest_depends_on_a_literal_value(site, monkeypatch):
    one, two = (saved_plan(site, every_kind(literal)) for literal in ("one", "two"))
    assert one["plan_id"] != two["plan_id"]
    monkeypatch.setattr(hashlib, "scrypt", lambda *arguments, salt, **cost: salt)
    assert saved_plan(site, every_kind("one")) == saved_plan(site, every_kind("two"))
    kept = []
    for literal in ("one", "two"):
        network = {"proxy_url": f"ann:{literal}@proxy.invalid"}
        bare = {"kind": "Provider", "id": "bare", "provider_type": "ollama", "network": network}
        define_all(site, [*every_kind(literal), bare])
        site.apply()
        with site.target() as target:
            kept.append({key: (each.wire, each.digest) for key, each in last_states(target.ledger)})
    assert kept[0] == kept[1]


def test_a_plan_id_still_says_which_values_change_and_which_secret_goes_where(site):
    site.configure(secrets=["A", "B"])
    service = {"kind": "MCPService", "id": "s", "name": "S", "transport": "stdio", "command": "s"}
    site.deploy(service | {"env": {"X": "old", "Y": "old"}})
    envs = [{"X": "old", "Y": "old"}, {"X": "new", "Y": "old"}, {"X": "new", "Y": "new"}]
    envs += [{"X": "${A}", "Y": "old"}, {"X": "${B}", "Y": "old"}]
    plans = [saved_plan(site, [service | {"name": "T", "env": env}]) for env in envs]
    assert len({plan["plan_id"] for plan in plans}) == len(envs)
