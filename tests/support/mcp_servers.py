"""The real MCP servers that `.ci/run` installs, and a scripted one for what they never do."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.workspace import REPO

INSTALLED = Path(os.environ.get("AGENTCFG_TEST_MCP_SERVERS") or REPO / ".tools/mcp")
SCRIPTED = Path(__file__).with_name("mcp_double.py")
# server-everything takes a port but no host. This keeps it on loopback, and prints the port that it got.
_ON_LOOPBACK = """
const { Server } = require("net"), listen = Server.prototype.listen;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => console.log("port", this.address().port));
};
"""


def _program(path):
    if not (INSTALLED / path).exists():
        pytest.skip(f"the MCP server {Path(path).parts[0]} is not in {INSTALLED}; .ci/run installs it")
    return str(INSTALLED / path)


def _stdio(command, *args):
    return {"transport": "stdio", "command": command, "args": list(map(str, args))}


def filesystem(version, folder):
    """The settings of server-filesystem 2025.3.28, 2026.1.14 or 2026.8.31, for an MCPService."""
    return _stdio(_program(f"filesystem-{version}/node_modules/.bin/mcp-server-filesystem"), folder)


def time_server():
    return _stdio(_program("time/bin/mcp-server-time"), "--local-timezone", "UTC")


@contextmanager
def everything(transport, scratch):
    """The settings of server-everything. For the HTTP transports, it runs for the length of the block."""
    program = _program("everything/node_modules/.bin/mcp-server-everything")
    if transport == "stdio":
        yield _stdio(program, "stdio")
        return
    mode, path = {"sse": ("sse", "sse"), "streamable_http": ("streamableHttp", "mcp")}[transport]
    preload = scratch / "loopback.cjs"
    preload.write_text(_ON_LOOPBACK)
    command = ["node", "--require", preload, program, mode]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            port = next(line.split()[1] for line in server.stdout if line.startswith("port "))
            yield {"transport": transport, "url": f"http://127.0.0.1:{port}/{path}"}
        finally:
            server.kill()


def tool(name, description="", **more):
    return {"name": name, "description": description, "inputSchema": {"type": "object"}, **more}


def scripted(path, **script):
    """The settings of `mcp_double.py`, whose script is saved at the path. Saving again changes the server."""
    path.write_text(json.dumps(script))
    return _stdio(sys.executable, "-I", "-S", SCRIPTED, path)
