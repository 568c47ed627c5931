"""The MCP client, against real servers."""

import pytest

from agentcfg.model.mcp import MCPService
from agentcfg.servers import ServerError
from agentcfg.servers.client import connect
from agentcfg.servers.event_loop import run_until_stopped
from tests.support.mcp_servers import everything, scripted


def talk(settings, folder, use):
    async def work():
        async with connect(MCPService(id="s", **settings), folder) as connection:
            return await use(connection)

    return run_until_stopped(work)


@pytest.mark.parametrize("transport", ["stdio", "streamable_http", "sse"])
def test_it_lists_and_calls_over_each_transport(tmp_path, transport):
    async def use(connection):
        calls = [("echo", {"message": "hello"}), ("echo", {})]
        return await connection.list_tools(), [await connection.call_tool(*call) for call in calls]

    with everything(transport, tmp_path) as settings:
        (tools,), (good, bad) = talk(settings, tmp_path, use)
    assert len(tools) == 13  # a client that declared capabilities would be offered more
    assert "hello" in good.text and not good.is_error
    assert bad.is_error


def test_a_rejected_call_is_a_result(tmp_path):
    settings = scripted(tmp_path / "script", fault="error", stderr="no such tool")
    result = talk(settings, tmp_path, lambda connection: connection.call_tool("x", {}))
    assert result == ("no such tool", True)


def test_a_result_without_text_gives_its_structured_content(tmp_path):
    settings = scripted(tmp_path / "script", result={"content": [], "structuredContent": {"open": 7}})
    assert talk(settings, tmp_path, lambda connection: connection.call_tool("x", {})) == (
        '{"open": 7}',
        False,
    )


def test_a_server_that_dies_fails_that_call_and_the_next(tmp_path):
    async def use(connection):
        with pytest.raises(ServerError, match="exited early, with code 4"):
            await connection.call_tool("x", {})
        await connection.call_tool("x", {})

    with pytest.raises(ServerError, match="exited early, with code 4"):
        talk(scripted(tmp_path / "script", fault="exit-on-call"), tmp_path, use)


def test_the_callers_own_exception_comes_out_as_it_is(tmp_path):
    async def use(connection):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        talk(scripted(tmp_path / "script"), tmp_path, use)
