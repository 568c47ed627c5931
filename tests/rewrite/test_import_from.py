"""`import --from`: the MCP servers of Claude, Cursor and VS Code."""

import json
import sys

import pytest

from tests.support.mcp_servers import scripted, tool

VS_CODE = """
// Saved by hand.
{
  "inputs": [{"id": "api-token", "password": true}, {"id": "aws-region", "default": "eu-west-1"}],
  "servers": {
    "files": {"command": "npx", "args": ["files@1.2.3", "${workspaceFolder}${/}docs",], "cwd": "/x"},
    /* "old": {"command": "gone"}, */
    "My API": {
      "type": "http",
      "url": "https://example.com/${input:aws-region}/mcp", // not a comment: "//"
      "headers": {"Authorization": "Bearer ${input:api-token}", "X-Team": "planted"},
    },
    "socket": {"type": "ws", "url": "wss://example.com"},
    "empty": {},
  },
}
"""
PLAIN = {"a": {"command": "serve"}}


def run_import(ws, content, folder="new", file="mcp.json", code=0):
    ws.write(f"../{file}", content)
    result = ws.run("import", folder, "--from", f"../{file}", code=code)
    assert "planted" not in result.text
    assert not any(b"planted" in path.read_bytes() for path in ws.root.rglob("*") if path.is_file())
    return result


def services(ws, folder="new"):
    found = ws.run("compile", "--project", folder, "--format", "json", code=0).json["mcp_services"]
    return {service["id"]: service for service in found}


def test_a_file_of_vs_code(ws):
    out = run_import(ws, b"\xef\xbb\xbf" + VS_CODE.encode(), file=".vscode/mcp.json").out
    found = services(ws)
    assert list(found) == ["My-API", "files"]
    assert found["files"]["args"] == ["files@1.2.3", f"{ws.root.parent}/docs"]
    assert found["My-API"]["url"] == "https://example.com/eu-west-1/mcp"
    assert "api_key: ${API_TOKEN}" in (ws.root / "new/mcp-services/my-api.yaml").read_text()
    for part in (
        '"files": "cwd"',
        'the header "X-Team"',
        'no transport "ws"',
        '"empty": `command`',
        "API_TOKEN",
    ):
        assert part in out
    ws.run("fmt", "--check", "--project", "new", code=0)


@pytest.mark.parametrize(
    "content",
    [
        {"mcpServers": PLAIN},
        PLAIN,
        {"editor.tabSize": 2, "mcp": {"servers": PLAIN}},
        {"mcpServers": {}, "projects": {"/a": {"mcpServers": PLAIN}, "/b": {"mcpServers": PLAIN}}},
        json.dumps({"mcpServers": PLAIN}).encode("utf-16"),
    ],
)
def test_each_place_where_tools_keep_them(ws, content):
    assert "Not imported" not in run_import(ws, content).out
    assert services(ws)["a"]["command"] == "serve"


def test_a_server_that_claude_has_switched_off_stays_off(ws):
    project = {"mcpServers": PLAIN | {"b": {"command": "serve"}}, "disabledMcpServers": ["b"]}
    run_import(ws, {"projects": {"/a": project}})
    assert {name: bool(each.get("disabled")) for name, each in services(ws).items()} == {
        "a": False,
        "b": True,
    }


@pytest.mark.parametrize(
    ("settings", "written"),
    [
        ({"command": "uvx db 'a b'"}, "command: uvx\nargs:\n  - db\n  - a b\n"),
        ({"command": "/My Apps/run"}, "command: /My Apps/run\n"),
        ({"args": ["postgresql://app:planted@db/x"]}, "postgresql://${S_ARG}@db/x"),
        (
            {"args": ["--key", "planted", "-e", "A_SECRET=planted"]},
            "${S_KEY}\n  - -e\n  - A_SECRET=${S_A_SECRET}",
        ),
        ({"args": ["--header", "Authorization:Bearer planted"]}, "Authorization:${S_AUTHORIZATION}"),
        ({"args": ["--config", '{"apiKey": "planted"}']}, "- ${S_CONFIG}"),
        ({"args": ["--config", '{"db-password-prod": "planted"}']}, "- ${S_CONFIG}"),
        ({"args": ["--bearer", "planted", "--pw", "planted"]}, "${S_BEARER}\n  - --pw\n  - ${S_PW}"),
        ({"args": ["--user", "ann:planted99"]}, "ann:${S_USER}"),
        ({"args": ["-c", "serve --token planted"]}, "serve --token ${S_C}"),
        ({"args": ["-c", "export API_KEY=planted && serve"]}, "export API_KEY=${S_C} && serve"),
        ({"args": ["-c", "API_KEY=planted serve --all"]}, "API_KEY=${S_C} serve --all"),
        ({"args": ["-u", "root", "-p", "planted", "-P", "3306"]}, '${S_PASSWORD}\n  - -P\n  - "3306"'),
        ({"args": ["-u", "1000", "-p", "package"]}, "- -p\n  - package"),
        ({"env": {"WEBHOOK_URL": "https://h/planted"}}, "WEBHOOK_URL: ${S_WEBHOOK_URL}"),
        ({"args": ["https://h/T0/plantedXqRTbZkLmWvHsaQpe"]}, "https://h/T0/${S_ARG}"),
        ({"args": ["/srv/MyVeryLongProjectFolderName"]}, "/srv/MyVeryLongProjectFolderName"),
        (
            {"args": ["-c", "A=1 DB_PW=planted JWT='planted too' AUTH=$B serve"]},
            "A=1 DB_PW=${S_DB_PW} JWT='${S_JWT}' AUTH=$B serve",
        ),
        ({"args": ["ann:planted@tcp(h)/db"]}, "ann:${S_ARG}@tcp(h)/db"),
        ({"args": ["Server=h;Password=planted"]}, "Server=h;Password=${S_SERVER}"),
        ({"env": {"JWT": "planted", "DB": "mssql://h;password=planted"}}, "JWT: ${S_JWT}\n  DB: ${S_DB}"),
        ({"description": "Needs a bearer token"}, "description: Needs a bearer token"),
        ({"args": [f"image@sha256:{'0a' * 32}"]}, f"image@sha256:{'0a' * 32}"),
        ({"env": {"S_PAT": "planted", "DB": "planted9"}}, "S_PAT: ${S_PAT}\n  DB: ${S_DB}"),
        ({"env": {"LEVEL": "info", "PORT": 80, "ON": True}}, 'LEVEL: info\n  PORT: "80"\n  ON: "true"'),
        ({"env": {"A": "${env:A_B}/x", "KEY": "${KEY:-planted}"}}, "A: ${A_B}/x\n  KEY: ${KEY}"),
        ({"url": "https://h/plantedA1b2C3d4E5f6G7/sse"}, "transport: sse\nurl: https://h/${S_URL}/sse"),
        ({"url": "https://h/mcp?token=planted", "disabled": True}, "?token=${S_URL}\ndisabled: true"),
        ({"url": "https://h", "headers": {"authorization": "Basic dTpwbGFudGVk"}}, "password: ${S_PASSWORD}"),
    ],
)
def test_credentials_become_secrets_and_the_rest_stays(ws, settings, written):
    run_import(ws, {"mcpServers": {"s": settings if "url" in settings else {"command": "x"} | settings}})
    assert written in (ws.root / "new/mcp-services/s.yaml").read_text().replace('"ON"', "ON")
    ws.run("validate", "--project", "new", code=0)


def test_an_empty_default_is_still_read_from_the_environment(ws):
    out = run_import(ws, {"s": {"command": "x", "env": {"KEY": "${API_KEY:-}"}}}).out
    assert "API_KEY" in out.partition("Set these variables first")[2]


def test_an_imported_server_can_be_locked(ws, tmp_path):
    server = scripted(tmp_path / "script", pages=[[tool("in_$MODE")]])
    run_import(ws, {"mcpServers": {"s": server | {"env": {"MODE": "${MODE:-fast}"}}}})
    ws.run("lock", "--project", "new", "--yes", code=0)
    assert '"in_fast"' in (ws.root / "new/agentcfg.lock").read_text()


@pytest.mark.parametrize("secrets", ["", "secrets: [OLD]\n", "secrets:\n  - OLD  # ours\n"])
def test_into_an_existing_project(ws, secrets):
    ws.write("agentcfg.yaml", f"name: shop  # the name\nsources: [src]\n{secrets}")
    ws.write("src/a.yaml", "kind: MCPService\nid: a\nname: A\ntransport: stdio\ncommand: mine\n")
    new = {"command": "x", "args": ["${OLD}", "${MODE:-fast}"], "env": {"TOKEN": "planted"}}
    assert '"a": the project has this id' in run_import(ws, {"mcpServers": PLAIN | {"b": new}}, ".").out
    assert [service["command"] for service in services(ws, ".").values()] == ["mine", "x"]
    text = (ws.root / "agentcfg.yaml").read_text()
    assert "# the name" in text and ("# ours" in text) == ("# ours" in secrets)
    assert text.count("OLD") == text.count("B_TOKEN") == 1
    assert "no server to import" in run_import(ws, {"mcpServers": {"b": new}}, ".", code=1).err


def test_a_file_in_the_way_changes_nothing(ws):
    ws.write("agentcfg.yaml", "name: shop\n")
    ws.write("mcp-services/b.yaml", "# mine\n")
    servers = PLAIN | {"b": {"command": "x", "env": {"TOKEN": "planted"}}}
    assert "already has mcp-services/b.yaml" in run_import(ws, {"mcpServers": servers}, ".", code=1).err
    assert [path.name for path in (ws.root / "mcp-services").iterdir()] == ["b.yaml"]
    assert (ws.root / "agentcfg.yaml").read_text() == "name: shop\n"


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ('{\n"mcpServers": {"a": planted}}', "it is not JSON, at line 2"),
        (b"\xff\xff\xff", "it is not JSON text"),
        ("[" * 5000, "it is not JSON text"),
        ("", "can't be read"),
        ("[1]", "has no server to import"),
        ({"servers": {"a": {"command": "x", "args": "planted"}}}, "its `args` has the wrong type"),
    ],
    ids=range(6),
)
def test_a_bad_file(ws, content, reason):
    assert reason in run_import(ws, content, code=1).err
    assert not (ws.root / "new").exists()


def test_only_comments_need_the_extra(ws, monkeypatch):
    monkeypatch.setitem(sys.modules, "json5", None)
    assert "`mcp` extra" in run_import(ws, VS_CODE, code=1).err
    run_import(ws, PLAIN)


@pytest.mark.parametrize("content", [{"mcpServers": PLAIN}, VS_CODE.replace("planted", "x")], ids=range(2))
def test_a_pasted_file_gets_a_hint_that_works(ws, content):
    ws.write("agentcfg.yaml", "name: shop\n")
    pasted = ws.write("mcp.json", content)
    assert "`agentcfg import . --from mcp.json`" in ws.findings()[0]["hint"]
    ws.run("import", ".", "--from", "mcp.json", code=0)
    pasted.unlink()
    ws.run("validate", code=0)
