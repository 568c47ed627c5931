"""`get --wide`, and CSV on `get`, `access` and `tools`."""

import csv
import io

import pytest

from tests.support.builders import acp_agent, agent_route, builtin_agent
from tests.support.git import commit
from tests.support.locks import entry, write_lock

TOOLS = ["a", "b", "c", "d"]
SUPPORT = builtin_agent(services=["s"], tools=[{"mcp_service_id": "s", "tools": TOOLS}])


def records(site, *words):
    return list(csv.DictReader(io.StringIO(site.ws.run(*words, "--format", "csv", code=0).out)))


def key(name, **fields):
    return {"kind": "VirtualKey", "id": name, **fields}


def test_the_example_has_every_column(ws):
    ws.copy_example()
    name = commit(ws.root)
    ws.run("apply", "--env", "dev", "--yes", "--as", "ann", env={"OPENAI_API_KEY": "planted"}, code=0)
    out = ws.run("get", "front-desk", "--env", "dev", "--format", "csv", code=0).out
    [row] = csv.DictReader(io.StringIO(out))
    assert row.pop("updated") and row == {
        "agent": "front-desk",
        "name": "Front desk",
        "runtime": "builtin/supervisor",
        "status": "enabled",
        "project": "support-platform",
        "models": "fast on front-desk-chat",
        "providers": "main",
        "tools": "billing/get_invoice, docs/read_page, docs/search",
        "callers": "key front-desk-key via front-desk",
        "last_apply": "1",
        "applied_by": "ann",
        "commit": name[:8],
    }


def test_each_agent_has_its_own_last_change_on_every_store(any_site):
    site, route = any_site, agent_route("coder", id="in")
    site.deploy(acp_agent(), acp_agent("other"), route, key("k"))
    site.define(acp_agent(), acp_agent("other", default_model="big"), route, key("k"))
    site.apply("--as", "bo")
    coder, other = records(site, "get")
    assert (coder["last_apply"], coder["callers"], coder["tools"]) == ("1", "key k via in", "*")
    assert (other["last_apply"], other["applied_by"], other["models"]) == ("2", "bo", "big of codex")
    assert [row["virtual_key"] for row in records(site, "get", "virtual_key/*")] == ["k"]


def test_a_table_cuts_lists_and_csv_does_not(site):
    routes = (agent_route("coder", id=name, prefix=f"/{name}") for name in TOOLS)
    keys = *map(key, TOOLS), key("many", allowed_route_ids=TOOLS)
    site.deploy(SUPPORT, agent_route(id="in"), acp_agent(), *routes, *keys)
    shown = site.ws.run("get", "--wide", code=0).out
    assert "s/a, s/b, s/c and 1 more" in shown and "key c via in and 1 more" in shown
    [row] = records(site, "get", "support")
    assert (row["tools"], row["providers"]) == ("s/a, s/b, s/c, s/d", "unknown")
    assert row["callers"] == ", ".join(f"key {name} via in" for name in TOOLS)
    assert records(site, "get", "virtual_key/many")[0]["routes"] == "a, b, c, d"
    first = records(site, "access", "--from", "store", "--agent", "support")[0]
    assert (first["tool"], first["asks"], first["callers"], first["since"]) == (
        "s/a",
        "no",
        row["callers"],
        "1",
    )


def test_very_many_keys_for_every_route_are_counted(site):
    site.define(SUPPORT, agent_route(id="in"), key("own", allowed_route_ids=["in"]))
    site.ws.write("agents/keys.yaml", "".join(f"---\nkind: VirtualKey\nid: k{n}\n" for n in range(101)))
    callers = records(site, "access")[0]["callers"]
    assert callers == "all 101 keys without allowed_route_ids via in, key own via in"


def test_nothing_to_list_leaves_the_header(site):
    site.define(builtin_agent())
    for command in ("get", "access"):
        assert site.ws.run(command, "--format", "csv", code=0).out.startswith("agent,n")
    assert "does not exist yet" in site.ws.run("get", "--wide", code=0).err
    site.ws.run("get", "--wide", "--format", "json", code=64)


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ('=HYPERLINK("x","y")', '\'=HYPERLINK("x","y")'),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("＝1", "'＝1"),
        ("a;=1", "a;'=1"),
        ('a, "b"; -c = d', 'a, "b"; -c = d'),
    ],
)
def test_a_formula_stays_text(site, text, cell):
    write_lock(
        site.ws, s=[entry("s", {name: {"description": text} for name in TOOLS}, environments=["default"])]
    )
    site.define(SUPPORT | {"name": text})
    site.apply("--as", text)
    [agent], power = records(site, "get"), records(site, "access", "--from", "store")[0]
    assert agent["name"] == agent["applied_by"] == power["node"] == power["applied_by"] == cell
    assert records(site, "tools")[0]["description"] == cell


def test_control_characters_are_escaped(site):
    site.deploy(acp_agent() | {"name": "a\r\n=1\x1b[2J"})
    out = site.ws.run("get", "--format", "csv", code=0).out
    assert len(out.splitlines()) == 2 and "\x1b" not in out
