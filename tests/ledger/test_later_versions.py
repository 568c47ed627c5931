"""A store that a later agentcfg has written to."""

import json
from dataclasses import replace

import pytest

from agentcfg import Manager
from agentcfg.approval.registry import Registry
from agentcfg.approval.request import Request, Result, Wording
from tests.support.builders import builtin_agent


def rows(site, table, condition="1 = 1"):
    with site.target() as target:
        return target.ledger.database.query(f"SELECT * FROM agentcfg_{table} WHERE {condition}")


def execute(site, sql, *values):
    with site.target() as target:
        target.ledger.database.execute(sql, values)


def edit_body(site, table, change):
    [row] = rows(site, table)
    body = json.loads(row[-1])
    change(body)
    execute(site, f"UPDATE agentcfg_{table} SET body = ?", json.dumps(body))


def add_keys(body):
    for part in (body, body.get("approval"), body.get("request"), body.get("result")):
        if part:
            part["later"] = {"a": 1}


def test_unknown_keys_in_rows_are_ignored(sql_site):
    sql_site.configure(protect=["support"], approval={"require": "risky"})
    sql_site.deploy(builtin_agent())

    def read():
        with sql_site.target() as target:
            ledger = target.ledger
            return ledger.records(), ledger.gates(), ledger.history(), Registry(ledger).entries()

    with sql_site.target() as target:
        registry = Registry(target.ledger)
        registry.add(Request("name", "plan", "p", "e", "not UTF-8: \udcff", Wording("", "", ""), 60.0))
        registry.resolve("name", Result("success", 0, "bo", "command"))
    before = read()
    for table in ("owners", "gates", "history", "requests"):
        edit_body(sql_site, table, add_keys)
    assert all(before) and read() == before
    assert sql_site.changes() == {}


@pytest.mark.parametrize(("table", "key"), [("gates", "approval"), ("owners", "secret_paths")])
def test_a_missing_key_is_still_damage(site, table, key):
    site.configure(protect=["support"])
    site.deploy(builtin_agent())
    edit_body(site, table, lambda body: body.pop(key))
    assert "is damaged" in site.refusal("plan")["message"]


def test_rows_of_an_unknown_kind_are_skipped_and_kept(sql_site):
    sql_site.configure(manage=["agent/*", "agent_route/*"])
    sql_site.deploy(builtin_agent("a"), builtin_agent("b"))
    execute(sql_site, "INSERT INTO agentcfg_objects VALUES ('skill', 'a', 'any form', 'then', 'then')")
    execute(sql_site, "INSERT INTO agentcfg_owners VALUES ('', 'skill', 'a', 'any form')")
    before = [rows(sql_site, table, "kind = 'skill'") for table in ("objects", "owners")]

    sql_site.define(builtin_agent("b"))
    assert sql_site.changes("--prune") == {"a": "delete"}
    sql_site.apply("--prune")
    with Manager(sql_site.store) as manager:
        assert [agent.id for agent in manager.list()] == list(sql_site.stored()) == ["b"]
    assert [rows(sql_site, table, "kind = 'skill'") for table in ("objects", "owners")] == before


def test_an_unfinished_apply_of_an_unknown_kind_is_shown_and_not_rewritten(gateway_site):
    site = gateway_site
    site.deploy(builtin_agent("a"))
    edit_body(
        site, "history", lambda body: body.update(outcome="unfinished", changes=[["skill", "s", "create"]])
    )
    before = rows(site, "history")
    site.deploy(builtin_agent("a"), builtin_agent("b"))
    assert rows(site, "history", "number = 1") == before
    assert "+skill/s" in site.ws.run("history", code=0).out


def test_saving_a_row_again_keeps_its_unknown_keys_but_not_what_was_removed(sql_site):
    sql_site.configure(protect=["support"], approval={"require": "risky"})
    sql_site.deploy(builtin_agent())
    tables = ("owners", "gates", "history", "requests")
    with sql_site.target() as target:
        ledger, registry = target.ledger, Registry(target.ledger)
        registry.add(Request("name", "plan", "p", "e", "ann", Wording("", "", ""), 60.0))
        for table in tables:
            edit_body(sql_site, table, add_keys)
        ledger.save_records({key: record._replace(version="new") for key, record in ledger.records().items()})
        ledger.save_gates(replace(ledger.gates(), protect={}))
        ledger.save_entry(replace(ledger.last_entry(), outcome="partial"))
        registry.resolve("name", Result("success", 0, "bo"))
    owner, gates, entry, request = (json.loads(rows(sql_site, table)[0][-1]) for table in tables)
    for part in (owner, gates, gates["approval"], entry):
        assert part["later"] == {"a": 1}
    assert (owner["version"], gates["protect"], entry["outcome"]) == ("new", {}, "partial")
    assert request["result"]["by"] == "bo"
