"""`--env-file`, `NAME_FILE`, and which secrets a narrowed plan needs."""

import os

import pytest

import agentcfg
from tests.support.builders import acp_agent
from tests.support.gateway_double import GatewayDouble
from tests.support.site import Site

HOLDER = acp_agent(env={"A": "${KEY}"})


@pytest.fixture
def keyed(site):
    site.configure(secrets=["KEY"])
    site.define(HOLDER)
    return site


def applied(site, *words, **env):
    site.apply(*words, env=env)
    return site.stored()["coder"]["runtime"]["acp"]["env"]["A"]


@pytest.mark.parametrize(
    ("content", "value"),
    [
        (b"\xef\xbb\xbfKEY=plain\r\n", "plain"),
        (b"# a comment\nexport KEY='a ${HOME} #b'  # another\n", "a ${HOME} #b"),
        (b'KEY="two\nlines"\n', "two\nlines"),
        (b"KEY_FILE=mounted\n", "mounted-\u00e9"),
    ],
)
def test_an_env_file_is_read_only_when_it_is_named(keyed, content, value):
    keyed.ws.write(".env", content)
    keyed.ws.write("mounted", "mounted-\u00e9\r\n".encode())
    assert keyed.refusal("plan")["rule"] == "missing-secret"
    assert applied(keyed, "--env-file", ".env") == value
    assert "KEY" not in os.environ


def test_the_process_comes_first_and_then_the_last_file(keyed):
    for name in ("one", "two"):
        keyed.ws.write(name, f"KEY=from-{name}")
    keyed.ws.write("mounted", "from-mount\n")
    files = ("--env-file", "one", "--env-file", "two")
    assert applied(keyed, *files, KEY="") == "from-two"
    assert applied(keyed, *files, KEY="", KEY_FILE="mounted") == "from-mount"
    assert applied(keyed, *files, KEY="from-process") == "from-process"
    for variable in ("KEY", "KEY_FILE"):
        said = keyed.ws.run("plan", "--env-file", "one", env={variable: "mounted"}, code=0).err
        assert 'the process environment overrides KEY of "one"' in said and "from-" not in said
    both = keyed.refusal("plan", env={"KEY": "x", "KEY_FILE": "mounted"})
    assert both["message"] == "both KEY and KEY_FILE are set"


def test_a_pipe_is_read_once(keyed):
    reader, writer = os.pipe()
    with os.fdopen(reader), os.fdopen(writer, "w") as pipe:
        pipe.write("piped-value\n")
        pipe.close()
        assert applied(keyed, KEY_FILE=f"/dev/fd/{reader}") == "piped-value"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "no such file"),
        (b"planted\xff", "not UTF-8"),
        ("KEY=planted".encode("utf-16-le"), "not UTF-8"),
        (b"x" * (2**20 + 1), "larger than 1 MiB"),
    ],
    ids=["absent", "binary", "UTF-16", "large"],
)
def test_an_unreadable_file_stops_only_what_needs_it(keyed, content, said):
    keyed.apply(env={"KEY": "x"})
    if content:
        keyed.ws.write("planted", content)
    broken = {"KEY_FILE": "planted"}
    fault = keyed.refusal("plan", env=broken)
    assert said in fault["message"] and "planted" not in str(fault) and fault["file"] == "agents/0.json"
    assert said in keyed.refusal("plan", "--env-file", "planted")["message"]
    for words in ("validate", "get", "plan --no-secrets", "disable coder --reason leak --yes"):
        keyed.ws.run(*words.split(), env=broken, code=0)


@pytest.mark.parametrize("line", ['KEY="planted', "planted", "KEY planted"])
def test_a_faulty_line_is_named_and_not_shown(keyed, line):
    keyed.ws.write(".env", f"A=1\n\n\n{line}\n")
    said = keyed.ws.run("plan", "--env-file", ".env", code=1).text
    assert "line 4" in said and "planted" not in said


def test_a_saved_plan_names_the_env_file(keyed):
    keyed.ws.write(".env", "KEY=planted")
    assert (
        "--plan a.plan --env-file .env" in keyed.ws.run("plan", "--env-file", ".env", "--out", "a.plan").err
    )


def test_connections_use_files_and_a_gateway_cannot_echo_a_value(ws):
    with GatewayDouble(basic_auth="admin:planted") as gateway:
        site = Site(ws, "${STORE}", gateway=gateway, ledger="ledger.db")
        ws.write("auth", "admin:planted\n")
        ws.write(".env", f"STORE={gateway.url}\nAGW_ADMIN_BASIC_AUTH_FILE=auth\nKEY='planted words'")
        site.configure(secrets=["KEY", "STORE"])
        site.define(acp_agent(env={"A": "Bearer ${KEY}"}))
        gateway.fail(400, write=1, body={"error": "planted words is refused"})
        said = site.apply("--env-file", ".env", code=1).text
        assert "is refused" in said and "planted" not in said
        site.apply("--env-file", ".env")
        assert gateway.agents["coder"]["runtime"]["acp"]["env"] == {"A": "Bearer planted words"}


@pytest.mark.parametrize("narrowing", [("--target", "agent/other"), ("agents/1.json",)])
@pytest.mark.parametrize("env", [{}, {"KEY": ""}, {"KEY_FILE": "absent"}])
def test_a_narrowed_plan_needs_only_its_own_secrets(keyed, narrowing, env):
    keyed.deploy(HOLDER, acp_agent("other"), env={"KEY": "planted"})
    keyed.define(HOLDER, acp_agent("other", cwd="/srv/new"))
    assert "KEY" not in keyed.ws.run("plan", *narrowing, "--out", "a.plan", env=env, code=0).text
    keyed.apply("--plan", "a.plan", *narrowing, env=env)
    assert keyed.stored()["other"]["runtime"]["acp"]["cwd"] == "/srv/new"
    assert keyed.changes(env={"KEY": "planted"}) == {}
    assert keyed.refusal("plan", "--target", "coder")["rule"] == "missing-secret"


def test_a_targeted_agent_needs_the_secrets_of_its_companions(keyed):
    service = {"kind": "MCPService", "id": "s", "name": "S", "transport": "stdio", "command": "/bin/s"}
    keyed.define(acp_agent() | {"companions": [service | {"env": {"A": "${KEY}"}}]})
    assert keyed.refusal("plan", "--target", "agent/coder")["rule"] == "missing-secret"


def test_the_python_api_takes_an_env_file(ws):
    site = Site(ws, "${STORE}")
    site.configure(secrets=["KEY"])
    file = ws.write(".env", f"STORE={ws.root}/store.db\nKEY=from-the-file\n")
    given = {"project": ws.root, "env_file": file}
    for name in ("First", "Second"):
        site.define(HOLDER | {"name": name})
        desired = agentcfg.compile_project(**given)
        agentcfg.apply_plan(agentcfg.plan_project(desired))
    assert desired.agents[0].runtime.acp.env == {"A": "from-the-file"} and "KEY" not in os.environ
    agentcfg.rollback_project(**given)
    agentcfg.disable_objects("coder", reason="leak", **given)
    agentcfg.enable_objects("coder", **given)
    assert agentcfg.project_access(from_store=True, **given) is not None
    assert len(agentcfg.project_history(**given)) == 5
    with pytest.raises(agentcfg.AgentcfgError, match="absent"):
        agentcfg.compile_project(project=ws.root, env_file=ws.root / "absent")


def test_init_ignores_env_files_or_says_to(ws):
    ws.run("init", "new", code=0)
    assert ".env" in (ws.root / "new/.gitignore").read_text().split()
    ws.write("old/.gitignore", ".agentcfg/\n.envrc\n")
    said = ws.run("init", "old", code=0).text.split()
    assert ".env" in said and ".agentcfg/" not in said
