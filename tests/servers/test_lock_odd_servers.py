"""`agentcfg lock` against servers that repeat a part of a secret, detach a child, or speak no MCP."""

import pytest

from tests.servers.test_lock import BEARER, Refusing, assert_all_end, define, lock, serve, tools
from tests.support.mcp_servers import tool


@pytest.fixture(autouse=True)
def project(ws):
    ws.write("agentcfg.yaml", "name: shop\nsecrets: [TOKEN]\n")


@pytest.mark.unmeasured
@pytest.mark.parametrize(
    "value",
    [
        "Bearer planted@1",
        '{"Authorization": "Token planted@1", "Version": "2"}',
        '{"type": "account", "client_secret": "planted@1"}',
        "host=db password=planted@1 dbname=shop",
        "Server=db;Password=planted@1;Database=shop",
        "postgresql://app:planted%401@db/shop",
    ],
)
@pytest.mark.parametrize("name", ["SETTING", "APP_CREDENTIALS"])
def test_the_credential_inside_a_secret_is_masked(ws, name, value):
    more = {"env": {name: "${TOKEN}"}}
    serve(ws, "s", more, pages=[[tool("t", "Uses planted@1 for shop.")]])
    serve(ws, "bad", more, fault="exit", stderr="refused planted@1")
    assert "refused (sensitive)" in lock(ws, code=1, TOKEN=value).err
    assert tools(ws)["t"]["description"] == "Uses (sensitive) for shop."


def test_a_secret_at_the_start_of_the_kept_stderr_is_not_shown(ws):
    serve(ws, "s", {"env": {"KEY": "${TOKEN}"}}, fault="exit", stderr="$KEY" + "x" * (2**16 - 12))
    assert "xxx" in lock(ws, code=1, TOKEN="a-long-start-planted").err


@pytest.mark.parametrize(
    ("child", "fault"),
    [({"start_new_session": True}, ""), ({"process_group": 0}, ""), ({"process_group": 0}, "exit")],
)
def test_a_child_outside_the_process_group_is_stopped(ws, tmp_path, child, fault):
    serve(ws, fault=fault, pids=str(tmp_path / "pids"), child=child)
    assert ("exited early, with code 3" if fault else "s: new") in lock(ws, code=1 if fault else 0).text
    assert_all_end(tmp_path / "pids")


def test_a_description_that_was_cut_inside_an_emoji(ws):
    serve(ws, pages=[[tool("t", "Cut \ud83d")]])
    lock(ws)
    assert tools(ws)["t"]["description"] == "Cut \ufffd"


def test_a_credential_does_not_hide_the_rest_of_a_shell_command(ws):
    script = "API_KEY=planted false server@1.2.3"
    define(ws, "s", {"transport": "stdio", "command": "sh", "args": ["-c", script]})
    assert "sh -c 'API_KEY=(sensitive) false server@1.2.3'" in lock(ws, code=1).err


class Echoing(Refusing):
    """Answers every request with its `Authorization` header, in a body of one type."""

    def __init__(self, content_type):
        super().__init__(200)
        self._content_type = content_type

    def serve(self, request):
        request.send_response(200)
        request.send_header("Content-Type", self._content_type)
        request.end_headers()
        request.wfile.write(f": {request.headers['Authorization']} {'x' * 50}\n\n".encode())


@pytest.mark.parametrize(
    ("transport", "content_type", "reason"),
    [
        ("streamable_http", "application/json", "its answer is no MCP message"),
        ("sse", "text/html", "its answer is no event stream"),
        ("sse", "text/event-stream", "it hung up"),
    ],
)
def test_an_address_that_speaks_no_mcp(ws, transport, content_type, reason):
    with Echoing(content_type) as server:
        define(ws, "s", {"transport": transport, "url": server.url, "auth": BEARER[0]})
        assert f"failed: {reason}\n" in lock(ws, code=1, TOKEN=f"planted-{'a' * 30}").err
