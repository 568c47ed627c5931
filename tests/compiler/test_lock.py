"""With a lock file, selections compile to names, and names are checked."""

import subprocess
import sys
from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.builders import builtin_agent
from tests.support.git import commit, git
from tests.support.locks import FILES, entry, service, user, write_lock, write_sources
from tests.support.workspace import Workspace


def compiled(ws, *arguments, env=None):
    agent = ws.run("compile", "--format", "json", *arguments, env=env, code=0).json["agents"][0]
    return agent["runtime"]["builtin"]


def found(ws, *arguments):
    return [(each["rule"], each["path"]) for each in ws.findings(*arguments)]


@pytest.mark.parametrize(
    ("written", "names"),
    [
        (None, ["read_dir", "read_file", "write_file"]),
        (["read_*"], ["read_dir", "read_file"]),
        (["write_file", "*_file", "read_di?"], ["write_file", "read_file", "read_dir"]),
        (["read_file"], ["read_file"]),
    ],
)
def test_a_selection_compiles_to_names_of_the_first_page(ws, written, names):
    write_sources(ws, service(), user(files=written))
    write_lock(ws, files=FILES | {"read_later": {"first_page": False}})
    assert compiled(ws)["tools"] == [{"mcp_service_id": "files", "tools": names}]
    assert found(ws) == []


def test_an_exempt_glob_covers_only_selected_tools_also_once_secrets_are_read(ws):
    agent = user(files=["*_file"], exempt=["files/read_*"]) | {"description": "${NOTE}"}
    write_sources(ws, service(), agent, secrets=["NOTE"])
    write_lock(ws, files=FILES)
    builtin = compiled(ws, "--show-secrets", env={"NOTE": "note-0451"})
    assert builtin["permissions"]["auto_approve_tools"] == ["files/read_file"]
    assert builtin == compiled(ws)


def test_a_name_with_brackets_is_no_glob_if_the_service_has_it(ws):
    write_sources(ws, service(), user(files=["get[a]"]))
    write_lock(ws, files={"get[a]": {}, "geta": {}})
    assert compiled(ws)["tools"][0]["tools"] == ["get[a]"]


@pytest.mark.parametrize(
    ("agent", "rule", "path", "words"),
    [
        (user(files=["read_*", " ", "wirte_file"]), "unknown-tool", "tools[2]", 'did you mean "write_file"?'),
        (user(files=["*", "delete_*"]), "unknown-tool", "tools[1]", 'has no tool "delete_*"'),
        (user(files=["later"]), "unknown-tool", "tools[0]", "not on the first page"),
        (user(empty=None), "unknown-tool", "mcp_service_id", "has no tool for an agent"),
        (user(files=None, exempt=["files/raed_file"]), "unknown-tool", "auto_approve_tools[0]", "read_file"),
        (user(files=["read_*"], exempt=["files/write_file"]), "bad-auto-approve", "tools[0]", "not among"),
        (user(files=["read_*"], exempt=["files/write_*"]), "bad-auto-approve", "tools[0]", "not among"),
        (user(files=None, exempt=["*/read_file"]), "bad-auto-approve", "tools[0]", "not among"),
        (user(files=None, exempt=["files/"]), "bad-auto-approve", "tools[0]", "not of the form"),
        (user(files=None, docs=["x", "read_*"]), "tool-clash", "tools[1].tools[1]", '"files" and "docs"'),
        (user(files=["read_file"], docs=["read_file"]), "tool-clash", "tools[1].tools[0]", '"read_file"'),
        (user(files=["${TOOL}"]), "misplaced-secret", "tools[0]", "a secret hides which tool"),
        (user(**{"${TOOL}": None}), "misplaced-secret", "mcp_service_id", "a secret hides which tool"),
    ],
)
def test_a_faulty_selection_gets_one_error_at_its_place(ws, agent, rule, path, words):
    write_sources(ws, agent, service(), service("docs"), service("empty"), secrets=["TOOL"])
    later = {"later": {"first_page": False}}
    write_lock(ws, files=FILES | later, docs={"read_file": {}, "x": {}}, empty=later)
    [finding] = ws.findings()
    assert (finding["rule"], finding["severity"]) == (rule, "error")
    assert finding["path"].endswith(path)
    assert words in finding["message"] + finding["hint"]


def test_an_entry_is_not_judged_against_a_glob_that_needs_a_lock_file(ws):
    write_sources(ws, service(), user(files=["read_*"], exempt=["files/read_file"]))
    assert found(ws) == [("unknown-tool", "runtime.builtin.tools[0].tools[0]")]


def test_a_glob_beside_a_secret_is_found_and_hides_no_other_entry(ws):
    write_sources(ws, service(), user(files=["${START}_*"], exempt=["docs/x"]), secrets=["START"])
    assert 'the glob "${START}_*" needs' in ws.run("validate", code=1).text
    write_sources(ws, service(), user(files=["read_*"], exempt=["docs/x"]))
    assert sorted(rule for rule, _ in found(ws)) == ["bad-auto-approve", "unknown-tool"]


def test_a_locked_tool_clashes_with_a_middlewares(ws):
    agent = user(files=None)
    skills = [{"name": "refund", "description": "How.", "content": "So."}]
    agent["runtime"]["builtin"]["middlewares"] = {"skill": {"enabled": True, "skills": skills}}
    write_sources(ws, service(), agent)
    write_lock(ws, files={"skill": {}})
    assert [rule for rule, _ in found(ws)] == ["tool-clash"]


@pytest.mark.parametrize(("locked", "rule"), [(False, "tool-name-clash"), (True, "tool-clash")])
@pytest.mark.parametrize(
    ("kind", "count"), [("single", 1), ("deep", 1), ("planexecute", 1), ("sequential", 0)]
)
def test_names_clash_once_and_only_where_a_model_gets_them(ws, locked, rule, kind, count):
    agent = user(files=["read_file"], docs=[" ", "read_file"])
    children = [{"name": "step"}] if kind == "sequential" else []
    agent["runtime"]["builtin"]["topology"] = {"kind": kind, "sub_agents": children}
    write_sources(ws, agent, service(), service("docs"))
    if locked:
        write_lock(ws, files=FILES, docs={"read_file": {}})
    paths = [finding["path"] for finding in ws.findings() if finding["rule"] == rule]
    assert paths == ["runtime.builtin.tools[1].tools[1]"] * count


ROLE = {
    "kind": "planexecute",
    "plan_execute": {"executor": {"tools": [{"mcp_service_id": "files", "tools": ["?"]}]}},
}
NESTED = {"kind": "sequential", "sub_agents": [{"name": "inner", "topology": ROLE}]}


@pytest.mark.parametrize(
    "agent",
    [
        user(files=["read_*"]),
        user(files=None, exempt=["files/read_*"]),
        builtin_agent(services=["files"], topology=NESTED, permissions={"mode": "interactive"}),
    ],
)
def test_a_glob_needs_its_service_in_a_lock_file(ws, agent):
    write_sources(ws, service(), agent)
    assert [rule for rule, _ in found(ws)] == ["unknown-tool"]
    write_lock(ws)
    assert [rule for rule, _ in found(ws)] == ["unlocked-service", "unknown-tool"]


def test_each_environment_takes_the_entry_with_its_settings(ws):
    files = service(args=["${ROOT}"], description="Not locked.")
    roots = {"dev": "/a", "test": "/a", "prod": "/b"}
    environments = {name: {"vars": {"ROOT": root}} for name, root in roots.items()}
    write_sources(ws, files, user(files=None), environments=environments)
    at = {root: {"transport": "stdio", "command": "/opt/files", "args": [root]} for root in ("/a", "/b")}
    write_lock(ws, files=[entry("files", {"one": {}}, settings=at["/a"])])
    [stale] = ws.findings()
    assert (stale["rule"], stale["path"], stale["environments"]) == ("stale-lock", "args", ["prod"])
    assert found(ws, "src/1.yaml") == [("stale-lock", "args")]
    write_lock(ws, files=[entry("files", {root[1:]: {}}, settings=at[root]) for root in at])
    assert [compiled(ws, "--env", name)["tools"][0]["tools"] for name in roots] == [["a"], ["a"], ["b"]]


def test_a_service_that_no_source_defines_is_locked_by_environment(ws):
    write_sources(ws, user(theirs=None), user("b", theirs=None), environments={"dev": {}, "prod": {}})
    write_lock(ws, theirs=[entry("theirs", {"ask": {}}, environments=["prod"], through_gateway=True)])
    assert compiled(ws, "--env", "prod")["tools"][0]["tools"] == ["ask"]
    [warning] = ws.findings()
    assert (warning["rule"], warning["environments"]) == ("unlocked-service", ["dev"])


@pytest.mark.parametrize(
    "command", ["validate", "validate src/0.yaml", "compile", "plan", "access", "graph a"]
)
def test_a_damaged_lock_file_is_the_one_error_of_every_command(ws, command):
    write_sources(ws, service(), user(files=["read_*"]))
    ws.write("agentcfg.lock", "{\n<<<<<<< HEAD\n")
    text = ws.run(*command.split(), code=1).text
    assert text.count("error[") == 1
    assert "error[bad-lock]: the lock file holds a merge conflict" in text and "agentcfg.lock:2" in text


def test_naming_the_lock_file_checks_the_whole_project(ws):
    write_sources(ws, service(), user(files=["gone"]))
    write_lock(ws, files=FILES)
    assert [rule for rule, _ in found(ws, "agentcfg.lock")] == ["unknown-tool"]


def test_the_hook_refuses_a_lock_file_that_a_clone_would_lack(ws):
    write_sources(ws, service(), user(files=None))
    commit(ws.root)
    write_lock(ws, files=FILES)
    assert "git does not track" in ws.run("validate", "--tracked", code=1).text
    git(ws.root, "add", "agentcfg.lock")
    ws.run("validate", "--tracked", "--strict", code=0)


def test_explain_traces_a_name_to_its_glob_or_its_selection(ws):
    write_sources(ws, service(), service("docs"), user(files=["write_file", "read_*"], docs=None))
    write_lock(ws, files=FILES, docs={"search": {}})
    lines = ws.run("compile", "--explain", code=0).out.splitlines()
    locked = [line for line in lines if "agentcfg.lock" in line]
    assert len(locked) == 3 and all("src/2.yaml:" in line for line in locked)


def test_offline_commands_do_not_import_the_sdk(ws):
    write_sources(ws, service(), user(files=None))
    write_lock(ws, files=FILES)
    script = (
        "import sys; from agentcfg.cli.main import main\n"
        "assert [main([name]) for name in ('validate', 'plan', 'access')] == [0] * 3\n"
        "assert not {'mcp', 'mcp_types'} & {name.partition('.')[0] for name in sys.modules}"
    )
    subprocess.run([sys.executable, "-c", script], cwd=ws.root, check=True, capture_output=True)


NAMES = ("read", "read_all", "write", "x[1]")
CATALOGS = st.dictionaries(st.sampled_from(NAMES), st.sampled_from([True, True, False]))


@st.composite
def locked_projects(draw):
    """Two services' tools, each with whether it is on the first page, and selections for three nodes."""
    catalog = {name: draw(CATALOGS) for name in ("docs", "files")}
    words = st.lists(st.sampled_from([*NAMES, "*", "read*", "?rite", "no*", " "]), max_size=2)
    selection = st.fixed_dictionaries(
        {"mcp_service_id": st.sampled_from([*catalog])}, optional={"tools": words}
    )
    return catalog, [draw(st.lists(selection, max_size=1)) for _ in range(3)]


@pytest.mark.unmeasured
def test_no_compiled_selection_is_empty_or_holds_a_name_that_is_not_locked(tmp_path):
    ws, outcomes = Workspace(tmp_path), []

    @settings(max_examples=80)
    @given(locked_projects())
    def check(project):
        catalog, (root, child, executor) = project
        inner = {"kind": "planexecute", "plan_execute": {"executor": {"tools": executor}}}
        topology = {"kind": "deep", "sub_agents": [{"name": "c", "tools": child, "topology": inner}]}
        agent = builtin_agent(services=catalog, tools=root, topology=topology)
        write_sources(ws, agent, *map(service, catalog), rules={"empty-tool-list": "off"})
        write_lock(
            ws, **{s: {n: {"first_page": on} for n, on in tools.items()} for s, tools in catalog.items()}
        )

        def expected(selection):
            offered = {name for name, first in catalog[selection["mcp_service_id"]].items() if first}
            globs = [glob for glob in selection.get("tools") or ["*"] if glob.strip()]
            matches = [
                {name for name in offered if name == glob or fnmatchcase(name, glob)} for glob in globs
            ]
            return set().union(*matches) if matches and all(matches) else None

        wanted = [expected(selection) for selection in (*root, *child, *executor)]
        result = ws.run("compile", "--format", "json", code=0 if all(wanted) else 1)
        outcomes.append(result.code if wanted else None)
        if all(wanted):
            top = result.json["agents"][0]["runtime"]["builtin"]
            sub = top["topology"]["sub_agents"][0]
            nodes = (top, sub, sub["topology"].get("plan_execute", {}).get("executor", {}))
            assert [set(each["tools"]) for node in nodes for each in node.get("tools", ())] == wanted

    check()
    assert {0, 1} <= set(outcomes)


@pytest.mark.parametrize(
    ("line", "unpinned"),
    [
        ("npx -y @scope/server /srv", "@scope/server"),
        ("npx server@latest", "server@latest"),
        ("npx server@^1.2.3", "server@^1.2.3"),
        ("npx server@1", "server@1"),
        ("/usr/bin/npx --registry https://npm.example.com -p=pkg run@1.2.3", "pkg"),
        ("npx.cmd github:me/server#main", "github:me/server#main"),
        ("uvx --python 3.12 mcp-server-time --zone==1", "mcp-server-time"),
        ("uvx server>=1.0", "server>=1.0"),
        ("uvx --with lib==1.0 --from git+https://example.com/s.git server", "git+https://example.com/s.git"),
        ("docker run -i --rm -e TOKEN -v /a:/b1 -p80:80 --network=host me/server serve:1", "me/server"),
        ("docker run registry.example.com:5000/server", "registry.example.com:5000/server"),
        ("podman run -it server:latest", "server:latest"),
        ("npx -y @scope/server@2026.8.31 other", None),
        ("npx --package server@1.2.3-rc.1 run", None),
        ("npx github:me/server#0a1b2c3d", None),
        ("npx ./server", None),
        ("cmd /c npx -y server", "server"),
        ("/usr/bin/env -i A=1 /bin/uvx server", "server"),
        ("cmd /c npx server@1.2.3", None),
        ("env A=1", None),
        ("npx --no tsx", None),
        ("pnpm dlx server@1.0.0", None),
        ("uvx mcp-server-time==2026.10.19", None),
        ("uvx mcp-server-time@2026.10.19", None),
        ("uv tool run --from server[all]==1.0 run", None),
        ("docker run --rm -i --name x me/server:v1.4", None),
        ("docker run me/server@sha256:ab12", None),
        ("docker exec -i box server", None),
        ("node server.js", None),
        ("npx", None),
    ],
)
def test_a_package_or_an_image_needs_an_exact_version(ws, line, unpinned):
    command, *args = line.split()
    write_sources(ws, service(command=command, args=args))
    messages = [each["message"] for each in ws.findings() if each["rule"] == "unpinned-server"]
    assert [message.split('"')[1] for message in messages] == ([unpinned] if unpinned else [])
