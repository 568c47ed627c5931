"""A secret is applied, then rotated, removed or put among faults. No command, in any format, may show it."""

import shutil
from typing import NamedTuple

import click
import pytest

from agentcfg.cli.main import cli
from tests.support.builders import acp_agent, builtin_agent
from tests.support.git import commit
from tests.support.locks import entry, write_lock
from tests.support.model_double import ModelDouble
from tests.support.site import Site
from tests.support.workspace import Workspace

OLD, NEW = "planted-old", "planted-new"
MASK = "(sensitive)"
TEST = {
    "kind": "Test",
    "id": "t",
    "agent": "support",
    "prompt": "Hi",
    "script": [{"say": "Hello"}],
    "expect": {"contains": ["no"]},
}
SERVER = {"kind": "MCPService", "id": "s", "name": "S", "transport": "stdio", "command": "sh"} | {
    "args": ["-c", 'echo "$1 $B" >&2', "--key", "${KEY}"],
    "env": {"B": "planted-literal"},
}
RUNNER = builtin_agent("runner", services=["s"], tools=[{"mcp_service_id": "s", "tools": ["t"]}])
UNTIDY = "runtime:\n  acp:\n      env: {A: planted-literal}\nid: untidy\n"
OLD_BUNDLE = """
kind: GatewayBundle
acpServices:
  - id: s
    env: {A: planted-literal}
agents:
  - {id: a, runtime: {type: acp, acp: {service_id: s}}}
"""


class Case(NamedTuple):
    """A command line, with the exit code and the text that prove that it did its work."""

    command: str
    arguments: str
    formats: str
    shows: str
    code: int = 0
    needs: str = ""
    """The name of a step in `PREPARATIONS`, which gives the value for `{}` in the arguments."""


CASES = [
    Case("init", "", "", "kept"),
    Case("lock", "--yes", "", "--key '${KEY}'", 1, "server"),
    Case("validate", "--strict", "text json sarif github junit", "literal-credential", 1, "warning"),
    Case("compile", "", "yaml json", MASK),
    Case("compile", "--explain", "yaml json", "runtime.builtin.system_prompt"),
    Case("compile", "agents/1.json", "bundle", "system_prompt"),
    Case("plan", "--prune --out saved.plan", "text json markdown", MASK),
    Case("plan", "--prune --no-secrets", "text json markdown", "coder"),
    Case("diff", "--base {}", "text json markdown", "coder", needs="commit"),
    Case("apply", "--prune --yes", "text json", MASK),
    Case("apply", "--plan {}", "text json", MASK, needs="saved plan"),
    Case("apply", "--prune --yes", "text json", MASK, 3, "gate"),
    Case("disable", "agent/* --reason leak --yes", "text json", "coder"),
    Case("enable", "agent/* --yes", "text json", "coder", needs="disabled"),
    Case("enable", "agent/* --yes", "text json", "coder", 3, "disabled and gate"),
    Case("rotate", "virtual_key/none --yes", "text json", "virtual key", 1),
    Case("sync", "--repo . --once --prune {}", "text json", "applied", needs="repository"),
    Case("get", "", "table text csv", "coder"),
    Case("status", "", "table json", "default"),
    Case("get", "--wide", "table", MASK),
    Case("get", "", "yaml json", MASK),
    Case("get", "support", "yaml json", MASK),
    Case("import", "imported", "text json", "CODER_B"),
    Case("history", "", "table text json", "applied"),
    Case("history", "--changes", "text json", MASK, needs="second apply"),
    Case("rollback", "--yes --target support", "text json", "system_prompt", needs="second apply"),
    Case("approvals list", "--all", "table text json", "pending", needs="request"),
    Case("approvals show", "{}", "text json", MASK, needs="request"),
    Case("approvals approve", "{} --as bo", "text json", "approved", needs="request"),
    Case("approvals reject", "{} --as bo", "text json", "rejected", needs="request"),
    Case("run", "runner Hi --yes --model-url {}", "text json", "--key '${KEY}'", 1, "runner"),
    Case("test", "--verbose", "text json junit", "contains", 1),
    Case("report show", "{} --verbose", "text json junit", "contains", needs="report"),
    Case("report select", "{} mock", "", "Selected", needs="report"),
    Case("fmt", "agents/untidy.yaml --diff", "", MASK, needs="untidy file"),
    Case("rename", "agent/lax other --diff", "", "other", needs="warning"),
    Case("migrate", "agents/old.yaml", "", MASK, needs="old bundle"),
    Case("graph", "", "tree mermaid dot", "keeper"),
    Case("graph", "support", "tree mermaid dot", "model"),
    Case("graph", "keeper", "tree mermaid dot", "sensitive"),
    Case("access", "", "table json csv", "keeper"),
    Case("access", "--from store", "table json", "keeper"),
    Case("tools", "", "table json csv", "s/ask", needs="lock file"),
    Case("explain", "missing-secret", "text markdown", "missing-secret"),
    Case("schema", "", "", "$schema"),
]
COMPILING = ("validate", "compile", "plan", "apply", "test", "graph")
WRITING = (
    "apply",
    "disable",
    "enable",
    "sync",
    "import",
    "rollback",
    "approvals approve",
    "approvals reject",
)
"""These commands change what a second run would show, so each format gets a site of its own."""
WITHOUT_STORE = ("init", "validate", "compile", "diff", "fmt", "migrate", "explain", "schema")
"""These commands open no store, so one kind of store is enough."""


def runs():
    for store, later in (("site", "rotated"), ("site", "removed"), ("gateway_site", "rotated")):
        for case in (case for case in CASES if store == "site" or case.command not in WITHOUT_STORE):
            for formats in case.formats.split() if case.command in WRITING else [case.formats]:
                words = filter(None, [store, later, case.command, case.arguments, formats, case.needs])
                yield pytest.param(store, later, case._replace(formats=formats), id=" ".join(words))


def offered(command=cli, *words):
    """Each command and format that the program has."""
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from offered(command.get_command(context, name), *words, name)
    else:
        choices = [
            name for param in command.params if "--format" in param.opts for name in param.type.choices
        ]
        yield from ((" ".join(words), name) for name in choices or [""])


def test_every_command_and_format_has_a_case():
    cases = {(case.command, name) for case in CASES for name in case.formats.split() or [""]}
    assert cases == set(offered()) - {("lsp", "")}  # it reads no secret, and needs an editor to answer


def run(site, *words, code, value=NEW):
    result = site.ws.run(*words, env={"KEY": value}, code=code)
    assert "planted" not in result.text
    return result


def add_gate(site):
    site.configure(secrets=["KEY"], approval={"require": "always"})


def open_request(site):
    add_gate(site)
    return run(site, "apply", "--prune", "--yes", "--as", "ann", "--format", "json", code=3).json["plan_id"]


def commit_other_sources(site):
    """Commit an agent with a secret and a literal value. git's objects are compressed."""
    file = site.ws.root / "agents/3.json"
    later = file.read_bytes() if file.exists() else None
    site.ws.write("agents/3.json", HOLDERS[3])
    name = commit(site.ws.root, "agents", "agentcfg.yaml")
    file.write_bytes(later) if later else file.unlink()
    return name


def commit_for_sync(site):
    commit(site.ws.root, "agents", "agentcfg.yaml")
    return f"--dir ../cache --store {site.store} --ledger ledger.db"


def add_runner(site):
    """An agent whose server fails at its start, so that the model's address is never used."""
    site.ws.write("agents/server.json", SERVER)
    site.ws.write("agents/runner.json", RUNNER)
    with ModelDouble() as model:
        return model.url


PREPARATIONS = {
    "repository": commit_for_sync,
    "commit": commit_other_sources,
    "": lambda site: None,
    "gate": add_gate,
    "second apply": lambda site: run(site, "apply", "--prune", "--yes", code=0, value=OLD),
    "disabled": lambda site: run(site, "disable", "agent/*", "--reason", "leak", "--yes", code=0),
    "disabled and gate": lambda site: PREPARATIONS["disabled"](site) and add_gate(site),
    "request": open_request,
    "saved plan": lambda site: run(site, "plan", "--prune", "--out", "a.plan", code=0) and "a.plan",
    "report": lambda site: run(site, "test", "--format", "json", code=1).json["session_report"],
    "warning": lambda site: site.ws.write(
        "agents/lax.json", acp_agent("lax", env={"TOKEN": "planted-literal"})
    ),
    "server": lambda site: site.ws.write("agents/server.json", SERVER),
    "lock file": lambda site: write_lock(site.ws, s=[entry("s", {"ask": {}}, environments=["default"])]),
    "runner": add_runner,
    "untidy file": lambda site: site.ws.write("agents/untidy.yaml", UNTIDY),
    "old bundle": lambda site: site.ws.write("agents/old.yaml", OLD_BUNDLE),
}

KEEPER = acp_agent("keeper", cwd="/${KEY}")
HOLDERS = [
    KEEPER,
    builtin_agent(system_prompt="Use ${KEY}", route="llm-${KEY}"),
    TEST,
    acp_agent(cwd="/${KEY}", env={"A": "${KEY}", "B": "planted-literal"}),
]
LATER_SOURCES = {
    "rotated": [*HOLDERS[:3], acp_agent(cwd="/${KEY}", env={"A": "${KEY}", "B": "planted-other"})],
    "removed": [KEEPER, builtin_agent(system_prompt="plain"), TEST],
}


def assert_nothing_holds_it(site):
    """Only the sources and the store's own objects may."""
    assert "planted" not in site.ledger_text()
    for path in site.ws.root.rglob("*"):
        if path.is_file() and path.parent != site.ws.root / "agents" and not str(path).startswith(site.store):
            assert b"planted" not in path.read_bytes(), path


def apply_holders(site):
    site.configure(secrets=["KEY"])
    site.define(*HOLDERS)
    run(site, "apply", "--yes", code=0, value=OLD)


@pytest.fixture(scope="module")
def applied_folder(tmp_path_factory):
    """A project on the embedded store after its first apply, to be copied."""
    site = Site(Workspace(tmp_path_factory.mktemp("applied")))
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("AGENTCFG_ENV", raising=False)
        apply_holders(site)
    return site.ws.root


@pytest.mark.usefixtures("quick_scrypt")
@pytest.mark.parametrize(("store", "later", "case"), [*runs()])
def test_no_output_file_or_ledger_holds_it(request, applied_folder, store, later, case):
    site = request.getfixturevalue(store)
    if site.gateway:
        site.gateway.provide(*(builtin_agent(route=f"llm-{value}") for value in (OLD, NEW)))
        apply_holders(site)
    else:
        shutil.copytree(applied_folder, site.ws.root, dirs_exist_ok=True)
    if site.gateway and case.command in ("get", "import"):
        site.gateway.held("llm_route").clear()  # these two list every object, and an id is never masked
    site.define(*LATER_SOURCES[later])
    words = f"{case.command} {case.arguments}".format(PREPARATIONS[case.needs](site)).split()
    for flags in [["--format", name] for name in case.formats.split()] or [[]]:
        assert case.shows in run(site, *words, *flags, code=case.code).text, flags
        assert_nothing_holds_it(site)


@pytest.mark.parametrize(("command", "output_format"), [pair for pair in offered() if pair[0] in COMPILING])
def test_no_fault_around_it_shows_it(site, command, output_format):
    site.configure(secrets=["KEY"])
    site.define(builtin_agent(topology={"kind": "${KEY}"}), acp_agent(cwd="${KEY}", env={"B": ["planted"]}))
    words = [command, *{"graph": ["support"], "apply": ["--yes"]}.get(command, []), "--format", output_format]
    assert "wrong-type" in run(site, *words, code=1).text
    site.define(builtin_agent(topology={"kind": "${KEY}"}), acp_agent(cwd="${KEY}"))
    if command in ("plan", "apply"):  # the others never read its value
        assert "once KEY is filled in" in run(site, *words, code=1).text
    assert_nothing_holds_it(site)


def test_the_search_of_the_ledger_reaches_any_table(sql_site):
    sql_site.deploy(builtin_agent())
    with sql_site.target() as target, target.ledger.database.transaction():
        target.ledger.database.execute("CREATE TABLE agentcfg_new AS SELECT 'planted' AS value")
    assert "planted" in sql_site.ledger_text()


@pytest.mark.parametrize(
    "text",
    [
        "id: a\nruntime: {type: acp, acp: {env: {A: planted}, cwd: 5}}\n",
        "id: a\nruntime: {type: acp, acp: {evn: {A: planted}}}\n",
        "id: a\nruntime:\n  acp:\n    env:\n      A: planted\n      A: planted\n",
        'id: a\nruntime:\n  acp:\n    env:\n      A: "planted\n',
        "id: a\nruntime:\n  acp:\n    env:\n      A: b\n      B=planted\n      C: d\n",
        "id: a\nruntime:\n  acp:\n    env:\n      A: *planted\n",
        "id: a\nruntime:\n  acp:\n    env:\n      A: !planted\n",
        "id: a\nruntime:\n  acp:\n    env: [A=planted]\n",
        "id: a\nruntime:\n  acp:\n    env: {A=planted}\n",
        "id: a\nx: &v planted\nruntime:\n  acp:\n    env: {A: *v}\n",
        "id: a\nruntime: {type: http, http: {endpoint: 'https://u:planted@h/?token=planted'}}\n",
        "id: a\nruntime: {type: acp, acp: {config_overrides: {api_key: planted}}}\n",
        "id: a\nruntime: {type: acp, acp: {codex: {adapter_args: [--token, planted]}}}\n",
        "id: a\ndescription: Use sk-planted-1234567890abcdefghij\nname: [x]\n",
    ],
)
def test_a_finding_shows_no_sensitive_text_of_its_source(ws, text):
    ws.write("a.yaml", text)
    for name in (name for command, name in offered() if command == "validate"):
        assert "planted" not in ws.run("validate", "a.yaml", "--format", name, code=1).text


def test_a_secret_is_needed_only_when_its_value_is(ws):
    ws.write("a.yaml", acp_agent(agent_type="${TYPE}"))
    assert ws.findings("a.yaml") == []
    ws.run("compile", "a.yaml", code=0)
    assert "missing-secret" in ws.run("plan", "a.yaml", code=1).err
    ws.run("plan", "a.yaml", env={"TYPE": "codex"}, code=0)
    ws.write("a.yaml", acp_agent("${TYPE}"))
    assert [found["rule"] for found in ws.findings("a.yaml")] == ["misplaced-secret"]
