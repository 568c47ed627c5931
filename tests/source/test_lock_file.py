"""The lock file's model, its text, and reading it."""

import json

import pytest
from pydantic import ValidationError

from agentcfg.errors import InvalidSourcesError
from agentcfg.model.lock import Lock, LockedTool, LockEntry, locked_settings
from agentcfg.model.mcp import MCPService
from agentcfg.secrets.marks import mark
from agentcfg.source.discover import SourceTree
from agentcfg.source.host import Host
from agentcfg.source.lock_file import lock_text, read_lock

READ = LockedTool.from_listing(
    {
        "name": "read",
        "description": "Liest Grüße.\u200b\U000e0041\u3164\nNext line",
        "inputSchema": {"type": "object", "properties": {"b": {}, "a": {}}},
        "annotations": {"readOnlyHint": True, "destructiveHint": True},
    }
)
WRITE = LockedTool.from_listing({"name": "write", "inputSchema": {"type": "object"}}, first_page=False)
STDIO = LockEntry(settings={"transport": "stdio", "command": "files"}, tools=[WRITE, READ])
THEIRS = LockEntry(environments=["prod", "dev"], through_gateway=True, tools=[WRITE])
LOCK = Lock(services={"theirs": [THEIRS], "files": [STDIO]})
TEXT = lock_text(LOCK)


def read(folder, content=None):
    if content is not None:
        (folder / "agentcfg.lock").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_lock(SourceTree(Host(cwd=folder), [folder]), folder)


def test_hints_get_the_defaults_of_the_specification():
    assert (READ.read_only, READ.destructive, READ.idempotent, READ.open_world) == (True, False, True, True)
    assert (WRITE.read_only, WRITE.destructive, WRITE.idempotent) == (False, True, False)


def test_the_text_is_sorted_and_shows_hidden_characters():
    data = json.loads(TEXT)
    tools = data["services"]["files"][0]["tools"]
    assert list(data["services"]) == ["files", "theirs"]
    assert [tool["name"] for tool in tools] == ["read", "write"]
    assert list(tools[0]["input_schema"]["properties"]) == ["a", "b"]
    assert r'"Liest Grüße.\u200b\udb40\udc41\u3164\nNext line"' in TEXT


@pytest.mark.parametrize(
    "text",
    [TEXT, "\ufeff" + TEXT, TEXT.replace("\n", "\r\n"), TEXT.encode("utf-16")],
    ids=["LF", "BOM", "CRLF", "UTF-16"],
)
def test_the_text_reads_back(tmp_path, text):
    assert read(tmp_path, text) == LOCK


def test_an_entry_is_found_by_its_settings_or_else_by_its_environment():
    assert LOCK.entry("files", {"command": "files", "transport": "stdio"}, "any") == STDIO
    assert LOCK.entry("theirs", None, "dev") == THEIRS
    assert LOCK.entry("files", {"transport": "stdio"}, "dev") is LOCK.entry("theirs", None, "test") is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not valid JSON"),
        (TEXT[:-20], "not valid JSON"),
        (b"{\xff}", "not valid UTF-8"),
        ("[]", "no `format_version`"),
        ("[" * 100_000, "damaged"),
        ('{"format_version": 2, "other": 1}', "from a newer agentcfg"),
        ('{"format_version": 1}', '"services": field required'),
        (TEXT.replace('  "services"', '<<<<<<< HEAD\n  "services"'), "merge conflict"),
        (TEXT.replace('"theirs"', '"files"'), 'the key "files" is given twice'),
        (TEXT.replace('"write"', '"read"'), 'the tool "read" is listed twice'),
        (TEXT.replace('"read_only": true', '"read_only": "yes"'), "tools[0].read_only"),
        (TEXT.replace('"object"', "NaN"), "no finite number"),
        (TEXT.replace('"object"', "1e999"), "no finite number"),
        (TEXT.replace('"object"', "[" * 200 + "]" * 200), "nests too deeply"),
    ],
    ids=range(14),
)
def test_a_file_that_cannot_be_used_is_an_error(tmp_path, content, cause):
    with pytest.raises(InvalidSourcesError) as raised:
        read(tmp_path, content)
    assert raised.value.rule == "bad-lock"
    assert cause in str(raised.value)


def test_only_a_missing_file_is_no_lock(tmp_path):
    assert read(tmp_path) is None
    (tmp_path / "agentcfg.lock").symlink_to("gone")
    with pytest.raises(InvalidSourcesError, match="can't be read"):
        read(tmp_path)


@pytest.mark.parametrize("name", ["", " ", "read ", "re\u200bad", mark("TOKEN")])
def test_a_name_that_no_selection_could_hold_is_refused(name):
    with pytest.raises(ValidationError, match="a tool's name"):
        LockedTool.from_listing({"name": name})


def test_locked_settings_hold_no_secret_and_only_what_the_transport_uses():
    env = {"API_TOKEN": "hunter2", "KEY": mark("KEY"), "TOOLSETS": "issues"}
    written = {
        "id": "a",
        "name": "A",
        "command": "run",
        "args": ["--password", "hunter2", "/srv"],
        "env": env,
    }
    written |= {"url": "https://me:hunter2@example.com/mcp", "auth": {"type": "bearer", "api_key": "hunter2"}}

    def settings(**changes):
        return locked_settings(MCPService.model_validate(written | changes))

    stdio = settings(transport="stdio")
    assert stdio["args"] == ["--password", "(sensitive)", "/srv"]
    assert (stdio["env"]["API_TOKEN"], stdio["env"]["KEY"]) == ("(sensitive)", "${KEY}")
    assert "issues" not in str(stdio)
    assert settings(transport="stdio", name="B", url="", env=env | {"API_TOKEN": "other"}) == stdio
    assert settings(transport="stdio", env=env | {"TOOLSETS": "all"}) != stdio
    assert settings(transport="sse") == {
        "transport": "sse",
        "url": "https://(sensitive)@example.com/mcp",
        "auth": {"type": "bearer", "api_key": "(sensitive)"},
    }
