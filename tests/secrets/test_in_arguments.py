"""A credential inside one of a program's arguments or settings is reported, and never printed."""

import json

import pytest

from agentcfg.secrets.by_value import hide_url_credentials
from agentcfg.secrets.in_arguments import hide_arguments
from tests.support.builders import acp_agent

X = "Zq81madeUp73valueXw20"
SERVICE = {"kind": "MCPService", "id": "s", "name": "S", "transport": "stdio", "command": "npx"}
HIDDEN = [
    ["--header", f"Authorization:Bearer {X}"],
    ["--header", f"Authorization: Bearer {X}"],
    [f"--header=Authorization: Basic {X}=="],
    [f"--header=X-Api-Key:{X}"],
    [f"-HAuthorization:Bearer {X}"],
    ["-H", f"Cookie: theme=dark; sid={X}"],
    ["--headers", f"Accept:text/plain,X-Auth-Token:{X}"],
    ["--auth", f"Bearer {X}"],
    ["--config", json.dumps({"apiKey": X})],
    ["--config", json.dumps({"port": 1, "db": {"password": f'two "words" {X}'}}, indent=1)],
    ["--config", json.dumps({"headers": {"Authorization": f"Bearer {X}"}})],
    ["--config", json.dumps({"args": ["--token", X]})],
    ["--config", json.dumps({"token": [X]})],
    ["--config", json.dumps({"apiKeys": [X]})],
    [json.dumps(json.dumps({"client_secret": X}))],
    [f"--config={{'api_key': '{X}'}}"],
    ["--config", f"host: db\npassword: {X}"],
    ["-c", f'mcp.env.API_TOKEN="{X}"'],
    [f"--env=API_KEY={X}"],
    ["-e", f"GITHUB_PAT={X}"],
    [f"-Ddb.password={X}"],
    [f"Server=db;User Id=ann;Password={X};Encrypt=true"],
    [f"host=db user=ann password={X}"],
    [f"ann:{X}@tcp(db:3306)/shop"],
    [f"postgresql://ann:{X}@db/shop"],
    [f"jdbc:sqlserver://db;user=ann;password={X}"],
    [f"https://a.test/mcp?team=1&api_key={X}"],
    [f"team=1&token={X}"],
    ["-u", f"ann:{X}"],
    ["--key", X],
    ["-c", f"TOKEN={X} exec server"],
    ["-c", f"exec server --api-key {X} --port 80"],
    ["-c", f"curl -H 'Authorization: Bearer {X}' https://a.test"],
    ["-c", f"curl https://a.test &&TOKEN={X} server"],
]
SHOWN = [
    ["-y", "@scope/server-token@1.2.3", "/srv/secret/files"],
    ["--auth", "oauth", "--max-tokens", "4096", "--sort", "sortKey=name"],
    ["--header", "Authorization:${AUTH_HEADER}", "--header", "Authorization: Bearer $TOKEN"],
    ["-e", "GITHUB_TOKEN", "ghcr.io/team/token:1.2", "-u", "1000:1000"],
    ["--token-file", "/run/secrets/token", "--key", "server-2024.pem"],
    ["--config", '{"port":80,"useToken":true}'],
    ["https://a.test/list?page=2&next_token=abc"],
]


@pytest.mark.parametrize("words", HIDDEN)
def test_the_credential_is_masked(words):
    shown = hide_arguments(words)
    assert X not in str(shown) and "(sensitive)" in shown[-1]
    assert shown[:-1] == words[:-1]
    assert hide_arguments(shown) == shown


@pytest.mark.parametrize("words", SHOWN)
def test_other_arguments_are_shown(words):
    assert hide_arguments(words) == words


def test_the_text_around_a_credential_is_shown():
    assert hide_arguments([f'{{"apiKey":"{X}","root":"/"}}']) == ['{"apiKey":"(sensitive)","root":"/"}']


def test_no_command_prints_one(site):
    words = [word for each in HIDDEN for word in each]
    service = SERVICE | {"command": f"env API_KEY={X} npx", "args": words}
    settings = {"server": json.dumps({"apiKey": X})}
    provider = {"kind": "Provider", "id": "p", "provider_type": "ollama", "options": settings}
    site.define(service, provider, acp_agent(codex={"adapter_args": words}, config_overrides=settings))
    found = site.ws.run("validate", "--all", "--format", "json").json["diagnostics"]
    assert sum(each["rule"] == "literal-credential" for each in found) == 2 * len(HIDDEN) + 3
    commands = [
        ["validate", "--all"],
        ["compile"],
        ["plan"],
        ["plan", "--format", "json"],
        ["apply", "--yes"],
    ]
    for command in [*commands, ["get", "--format", "yaml"], ["history", "1"], ["import", "copy"]]:
        assert X not in site.ws.run(*command, code=0).text, command
    imported = [path.read_text() for path in (site.ws.root / "copy").rglob("*.yaml")]
    assert imported and X not in "".join(imported)
    assert X not in site.ws.run("compile", "--format", "bundle", code=1).text


@pytest.mark.parametrize("mask", ["(sensitive)", "(sensitive 1a2b3c4d)"])
def test_a_mask_in_a_url_is_not_masked_again(mask):
    text = f"See https://example.com/a?token={mask}&b=c."
    assert hide_url_credentials(text) == text
