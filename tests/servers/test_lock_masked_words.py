"""Words of a tool that look like credentials: the lock file masks them, and still shows their changes."""

import hashlib
import re

import pytest

from tests.servers.test_lock import lock, serve, tools
from tests.support.locks import user
from tests.support.mcp_servers import tool

HASH = re.compile(r"\(sensitive [0-9a-f]{24}\)")


@pytest.fixture(autouse=True)
def project(ws):
    ws.write("agentcfg.yaml", "name: shop\nsecrets: [TOKEN]\n")


def listing(text):
    key = f"-----BEGIN PRIVATE KEY-----\n{text * 4}\n-----END PRIVATE KEY-----"
    token = f"sk-1-{text}-{text}"
    return [
        tool("token", f"Use {token} here."),
        tool("user", f"See https://app:{text}@db.example/shop"),
        tool("query", f"See https://db.example/?token={text}"),
        tool("key", key),
        tool("value", inputSchema={"type": "object", "default": {"a": [token]}}),
        tool("name", inputSchema={"type": "object", "properties": {token: {}}}),
    ]


def test_a_change_inside_a_masked_word_is_seen(ws):
    serve(ws, pages=[listing("plantedFirst")])
    ws.write("a.json", user(s=None))
    lock(ws)
    ws.run("apply", "--yes", "--store", "a.db", code=0)
    serve(ws, pages=[listing("plantedOther")])
    assert lock(ws, "--check", code=1).out.count("\n  ~ ") == 6
    lock(ws)
    shown = ws.run("plan", "--store", "a.db").text
    assert shown.count("! tool-changed") == 6
    assert "planted" not in shown + (ws.root / "agentcfg.lock").read_text()


def test_the_hash_is_slow_and_no_secret_of_the_service_enters_it(ws):
    serve(ws, more={"env": {"PIN": "${TOKEN}"}}, pages=[[tool("t", "https://app:$PIN@db ?pin=$PIN")]])
    lock(ws, TOKEN="1234")
    lock(ws, "--check", TOKEN="5678")
    word = b"https://app:(sensitive)@db"
    slow = hashlib.scrypt(word, salt=b"agentcfg.lock", n=2**15, r=8, p=1, maxmem=2**26).hex()[:24]
    assert tools(ws)["t"]["description"] == f"https://(sensitive {slow})@db ?pin=(sensitive)"


def test_a_mask_without_a_hash_opens_and_is_out_of_date(ws):
    serve(ws, pages=[[tool("t", "https://app:planted@db")]])
    lock(ws)
    ws.write("agentcfg.lock", HASH.sub("(sensitive)", (ws.root / "agentcfg.lock").read_text()).encode())
    assert "https://(sensitive)@db" in ws.run("tools", code=0).out
    assert "~ t: description" in lock(ws, "--check", code=1).out


def test_lists_that_masking_cannot_record_are_refused(ws, monkeypatch):
    monkeypatch.setattr("agentcfg.servers.entries.MAX_HASHED_WORDS", 1)
    serve(ws, "many", pages=[[tool("t", "https://a:1@db https://a:2@db")]])
    serve(ws, "repeats", pages=[[tool("t", "https://a:1@db https://a:1@db")]])
    schema = {"type": "object", "properties": {"$KEY": {"description": "Unseen."}, "(sensitive)": {}}}
    serve(ws, "keys", {"env": {"KEY": "${TOKEN}"}}, pages=[[tool("t", inputSchema=schema)]])
    result = lock(ws, code=1, TOKEN="planted")
    assert "words in it look like credentials" in result.err and "two keys in a tool's schema" in result.err
    assert "Failed: keys and many." in result.out
