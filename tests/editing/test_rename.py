import pytest

from agentcfg.yamledit.writer import dump_yaml
from tests.support.locks import FILES, service, user, write_lock, write_sources

ROUTE = {"kind": "MCPRoute", "service_id": "files", "auth_policy": {"require_virtual_key": True}}
KEY = {"kind": "VirtualKey", "id": "k", "allowed_route_ids": ["mcp:files:root"]}


def contents(ws):
    return {
        str(path.relative_to(ws.root)): path.read_bytes() for path in ws.root.rglob("*") if path.is_file()
    }


def policy(**fields):
    return {"kind": "Policy", "id": "p", "message": "No.", **fields}


@pytest.mark.unmeasured
@pytest.mark.parametrize(
    ("old", "new", "windows"),
    [
        ("agent/support", "é.1_x", True),
        ("agent/front-desk", "z-0", False),
        ("agent/bug-fixer", "a00x", False),
        ("provider/main", "z.é", False),
        ("template/baseline", "é_x", False),
        ("template/served", "a-.x", True),
        ("mcp_service/billing", "z9x", True),
        ("mcp_service/docs", "é-x", False),
        ("mcp_service/tickets", "a._x", False),
    ],
)
def test_a_rename_and_its_reverse_give_the_same_bytes(ws, old, new, windows):
    ws.copy_example()
    for path in [*ws.root.rglob("*.yaml"), ws.root / "agentcfg.lock"] if windows else ():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    before, (kind, name) = contents(ws), old.split("/")
    ws.run("rename", old, new, code=0)
    assert contents(ws) != before
    ws.run("validate", "--strict", code=0)
    ws.run("rename", f"{kind}/{new}", name, code=0)
    assert contents(ws) == before


def test_a_service_is_renamed_wherever_it_is_used_and_nowhere_else(ws):
    def write(name):
        agent = user(exempt=[f"{name}/read_*"], **{name: ["read_file"]}) | {"description": "files"}
        listed = {"properties": {"mcp_service_ids": {"items": {"enum": [name]}}}}
        test = {"kind": "Test", "id": "t", "agent": "a", "prompt": "files/read_file"}
        test |= {
            "tool_results": {f"{name}/read_file": "files"},
            "expect": {"executes": [f"{name}/read_file"]},
        }
        test["script"] = [{"call": f"{name}/read_file", "arguments": {"agent": "files", "call": "files/x"}}]
        write_sources(
            ws,
            dump_yaml(agent),
            service() | {"id": name},
            {"apiVersion": "gateway.agw/v1alpha1", "kind": "GatewayBundle"}
            | {"mcpRoutes": [{"service_id": name, "auth_policy": ROUTE["auth_policy"]}]},
            KEY | {"allowed_route_ids": [f"mcp:{name}:root"]},
            policy(forbid={"tool": f"{name}/write_*"}),
            policy(id="q", require={"properties": {"resources": listed}}),
            test,
            protect=[f"mcp_service/{name}", "agent/files"],
        )
        return contents(ws)

    write_lock(ws, files=FILES)
    expected = write("docs")
    expected["agentcfg.lock"] = expected["agentcfg.lock"].replace(b'"files"', b'"docs"')
    before = write("files")
    assert (
        "+      - mcp_service_id: docs" in ws.run("rename", "mcp_service/files", "docs", "--diff", code=0).out
    )
    assert contents(ws) == before
    ws.run("rename", "mcp_service/files", "docs", code=0)
    assert contents(ws) == expected
    ws.run("validate", code=0)


def test_an_agent_takes_its_companions_along_and_says_so(ws):
    ws.copy_example()
    own = "companions:\n  - {kind: VirtualKey, id: support-key, tag: mine}\n"
    with (ws.root / "agents/support.yaml").open("a") as file:
        file.write(own)
    other = ws.write(
        "services/k.yaml", "kind: VirtualKey\nid: k\nallowed_route_ids: [support, support-chat]\n"
    )
    said = ws.run("rename", "agent/support", "on", code=0).err
    assert 'agent route "support" becomes "on" and moves from "/agents/support" to "/agents/on"' in said
    assert 'virtual key "support-key" becomes "on-key", with a new secret' in said
    assert '["on", on-chat]' in other.read_text()
    assert "id: on-key, tag: mine" in (ws.root / "agents/support.yaml").read_text()
    ws.run("validate", "--strict", code=0)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("mcp_service/files", "other", 'the id "other" is taken, as in src/1.yaml'),
        ("mcp_service/files", "theirs", 'the id "theirs" is taken, as in src/2.yaml'),
        ("mcp_service/files", "files", "is taken"),
        ("mcp_service/files", "b", "defined twice"),
        ("mcp_service/files", "a/b", "can't be the new id"),
        ("mcp_service/file", "x", 'did you mean "files"'),
        ("mcp_route/mcp:files:root", "x", "is not written out"),
        ("managed_model/p/m", "x", "no kind that can be renamed"),
        ("agent/a", "routes", "can't be had"),
        ("files", "x", "names no kind"),
    ],
)
def test_a_refusal_writes_nothing(ws, old, new, cause):
    taken = ROUTE | {"id": "mcp:b:root", "service_id": "other", "match_policy": {"path_prefix": "/o"}}
    write_sources(ws, service(), service("other"), user(theirs=["x"]), ROUTE, taken)
    before = contents(ws)
    result = ws.run("rename", old, new)
    assert result.code != 0
    assert cause in result.err
    assert contents(ws) == before


def test_an_alias_follows_its_anchor_unless_it_names_something_else(ws):
    agent = "id: &id files\nname: A\nruntime: {builtin: {tools: [{mcp_service_id: %s}]}}\n"
    write_sources(ws, service(), (agent % "*id").encode())
    before = contents(ws)
    said = ws.run("rename", "agent/files", "clerk", code=1).err
    assert "src/1.yaml:1 is also `runtime.builtin.tools[0].mcp_service_id`" in said
    assert contents(ws) == before
    route = "companions: [{kind: AgentRoute, id: *id, agent_id: *id}]\n"
    write_sources(ws, service(), (agent % "files" + route).encode())
    assert 'agent route "files" becomes "clerk"' in ws.run("rename", "agent/files", "clerk").err


def test_a_file_that_cant_be_read_stops_it(ws):
    write_sources(ws, service(), "id: a\nruntime: [files")
    assert "yaml-syntax" in ws.run("rename", "mcp_service/files", "docs", code=1).err
    assert b'"id": "files"' in contents(ws)["src/0.yaml"]


def test_a_file_that_fmt_cant_lay_out_has_a_masked_diff_too(ws):
    extra = "    env:\n      ? |\n        A\n      : b\n      # OLD: hunter2\n"
    write_sources(
        ws, f"name: A\nruntime:\n  type: acp\n  acp:\n    agent_type: codex\n    cwd: /srv\n{extra}id: a\n"
    )
    out = ws.run("rename", "agent/a", "b", "--diff", code=0).out
    assert "+id: b" in out and "# (sensitive)" in out and "hunter2" not in out


def test_all_files_or_none(ws):
    write_sources(ws, service(), user(files=["read_file"]))
    (ws.root / "src/1.yaml").chmod(0o444)
    before = contents(ws)
    assert "read-only" in ws.run("rename", "mcp_service/files", "docs", code=1).err
    assert contents(ws) == before


@pytest.mark.parametrize(
    ("old", "document", "settings", "listed"),
    [
        (
            "mcp_service/files",
            ROUTE | {"service_id": "${S}"},
            {"vars": {"S": "files"}},
            'still gives "files"',
        ),
        ("mcp_service/files", b'kind: MCPRoute\nservice_id: "\\x66iles"', {}, "can't be rewritten"),
        ("mcp_service/files", policy(forbid={"tool": "fil*/write_*"}), {}, 'fitted "files'),
        ("mcp_service/files", policy(forbid={"tool": "fil*write_file"}), {}, 'fitted "files'),
        ("agent/a", policy(forbid={"tool": "x/y"}, **{"except": ["ne*"]}), {}, 'now fits "new"'),
        ("agent/a", policy(require={"properties": {"id": {"not": {"pattern": "^a-"}}}}), {}, 'may mean "a"'),
        ("agent/a", service("a"), {"protect": ["a"]}, 'fitted "a", and does not fit "new"'),
    ],
)
def test_a_use_that_cant_be_rewritten_is_listed(ws, old, document, settings, listed):
    write_sources(ws, service(), user(files=["read_file"]), document, **settings)
    write_lock(ws, files=FILES)
    said = ws.run("rename", old, "new", code=1).err
    assert listed in said
    assert "but for 1 place above" in said
