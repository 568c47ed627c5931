"""`import`: a project whose first plan is empty, with no secret in it."""

import json
import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings

from agentcfg.schema.check import schema_findings
from tests.support.builders import acp_agent, agent_route, builtin_agent
from tests.support.gateway_double import GatewayDouble
from tests.support.gateway_project import assert_settled, stage, write_project
from tests.support.gateway_resources import LIST_SECRET
from tests.support.strategies import fleets
from tests.support.workspace import REPO, Workspace

LONG = "\n".join(f"Rule {n}: keep ${{HOME}} and $${{X}} as they are." for n in range(6))


def imported(ws, *arguments, env=None):
    """The report and the new project."""
    report = ws.run("import", "out", "--format", "json", *arguments, env=env, code=0).json
    assert not list(schema_findings("import-output", report))
    return report, Workspace(ws.root / "out")


def seed(gateway, *documents):
    for item in documents:
        (gateway.put_route if "agent_id" in item else gateway.put_agent)(item)


def files(project):
    paths = (path for path in project.root.rglob("*") if path.is_file() and ".schemas" not in path.parts)
    return {path.relative_to(project.root).as_posix(): path.read_bytes().decode() for path in sorted(paths)}


def secrets_from(gateway, report):
    """Set each secret to the whole value at its first place."""
    values = {}
    for secret in report["secrets"]:
        value = gateway.held(secret["uses"][0]["kind"])[secret["uses"][0]["id"]]
        for key, index in re.findall(r"([\w$-]+)|\[(\d+|\".*?\")\]", secret["uses"][0]["path"]):
            value = value[key or json.loads(index)]
        values[secret["name"]] = value
    return values


@pytest.fixture(params=["sqlite", "postgres", "gateway"])
def store(request):
    if request.param == "gateway":
        double = request.getfixturevalue("gateway")
        double.provide(builtin_agent("support"))
        return double.url
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else "state/agents.db"


def test_from_every_store_the_first_plan_is_empty_and_no_secret_is_written(ws, store):
    documents = [
        builtin_agent("support", system_prompt="The code is ${CODE}."),
        acp_agent(env={"API_KEY": "w0rd-env"}),
        agent_route("support"),
    ]
    write_project(
        ws, store, documents, secrets=["CODE"], ledger="ledger.db" if store.startswith("http") else ""
    )
    ws.run("apply", "--yes", env={"CODE": "w0rd-code"}, code=0)
    report, project = imported(ws)
    names = [secret["name"] for secret in report["secrets"] if secret["name"] != "PROVIDED_API_KEY"]
    assert names == ["CODER_API_KEY", "SUPPORT_SYSTEM_PROMPT"]
    assert "w0rd" not in json.dumps([report, files(project)])
    assert "--adopt" in report["notices"][0]
    env = {"CODER_API_KEY": "w0rd-env", "SUPPORT_SYSTEM_PROMPT": "The code is w0rd-code."}
    env["PROVIDED_API_KEY"] = LIST_SECRET
    assert_settled(project, env | {item["name"]: store for item in report["connection_variables"]})


def test_the_files_are_tidy(ws, gateway, snapshot):
    skills = [{"name": "Refunds", "description": "How to refund.", "content": LONG + "\n"}]
    seed(
        gateway,
        builtin_agent(
            "support",
            system_prompt=LONG,
            topology={
                "kind": "supervisor",
                "sub_agents": [{"name": "Writer", "description": "Writes.", "system_prompt": LONG}],
            },
            middlewares={"skill": {"enabled": True, "skills": skills}},
        ),
        builtin_agent("short", system_prompt="Say ${NAME}."),
        acp_agent("one", env={"TOKEN": "w0rd-same", "OWN": "w0rd-1", "EMPTY": ""}),
        acp_agent("two", env={"TOKEN": "w0rd-same", "OWN": "w0rd-2"}),
        agent_route("support", description="The way in."),
    )
    result = ws.run("import", "out", "--store", gateway.url, code=0)
    project = Workspace(ws.root / "out")
    written = "".join(f"==> {name}\n{text}" for name, text in files(project).items() if name[0] != ".")
    assert (result.text + written).replace(gateway.url, "URL") == snapshot
    project.run("fmt", "--check", code=0)
    project.run(
        "apply", "--yes", env={"SHARED_TOKEN": "w0rd-same", "ONE_OWN": "w0rd-1", "TWO_OWN": "w0rd-2"}, code=0
    )
    assert gateway.writes == []


def test_whatever_the_gateway_accepts_is_imported_or_reported(ws, gateway):
    cases = map(json.loads, (REPO / "tests/data/conformance.jsonl").read_bytes().splitlines())
    gateway.factories.add("linked-factory")
    for number, case in enumerate(case for case in cases if case["accept"]):
        text = json.dumps({**case["normalized"], "id": f"a{number}"})
        for route in {route for routes in case["normalized"]["routes"].values() for route in routes}:
            text = text.replace(json.dumps(route), json.dumps(f"{route}-{number}"))
        seed(gateway, json.loads(text))
    report, project = imported(ws, "--store", gateway.url)
    assert sorted(item["id"] for item in report["objects"] + report["skipped"]) == sorted(gateway.agents)
    assert len(report["skipped"]) < 10 and report["factories"] == ["linked-factory"]
    assert all((project.root / item["file"]).is_file() for item in report["objects"] + report["skipped"])
    assert_settled(project, secrets_from(gateway, report))


@pytest.mark.parametrize(
    "text",
    [
        LONG.replace("\n", "\r\n"),
        "\ufeff" + LONG,
        LONG + "\n\n\n",
        "  " + LONG,
        LONG + "\0",
        "$$${A}${",
        "yes",
        "a\u2028" * 200,
    ],
    ids=["CRLF", "BOM", "blank lines", "indented", "NUL", "dollars", "boolean", "line separator"],
)
def test_text_comes_back_to_the_byte(ws, gateway, text):
    docs = {"agentsmd": {"enabled": True, "docs": [{"path": "../../AGENTS.md", "content": text}]}}
    seed(
        gateway,
        builtin_agent(system_prompt=text, middlewares=docs),
        acp_agent(config_overrides={"content": text, "<<": ""}),
    )
    report, project = imported(ws, "--store", gateway.url)
    assert report["skipped"] == []
    assert_settled(project)


@settings(max_examples=20)
@given(fleets())
def test_any_fleet_imports_whole_and_in_the_canonical_layout(documents):
    with tempfile.TemporaryDirectory() as folder, GatewayDouble() as gateway:
        ws = Workspace(Path(folder))
        stage(ws, gateway, documents)
        ws.run("apply", "--yes", code=0)
        report, project = imported(ws)
        assert report["skipped"] == []
        assert_settled(project, secrets_from(gateway, report))
        project.run("fmt", "--check", code=0)


def test_any_id_gets_a_file_of_its_own_inside_the_project(ws, gateway):
    names = [
        "Bot",
        "bot",
        "BOT",
        "bot-2",
        "../up",
        ".hidden",
        "a/b",
        "CON",
        "agentcfg",
        "\xe9",
        "e\u0301",
        "?",
        "*",
    ]
    names += ["日" * 300, "日" * 301, "${X}"]
    seed(gateway, *(builtin_agent(name, route=f"r{n}", system_prompt=LONG) for n, name in enumerate(names)))
    seed(gateway, acp_agent("a-b", env={"K": "w0rd-1"}), acp_agent("a_b", env={"K": "w0rd-2", "é": "w0rd-3"}))
    report, project = imported(ws, "--store", gateway.url)
    by_id = {item["id"]: item["file"] for item in report["objects"]}
    assert len({name.casefold() for name in by_id.values()}) == len(names) + 2
    assert all(re.fullmatch(r"agents/\w[\w-]{0,60}\.yaml", name) for name in by_id.values())
    assert (by_id["bot"], by_id["bot-2"], by_id["CON"]) == (
        "agents/bot.yaml",
        "agents/bot-2.yaml",
        "agents/con-file.yaml",
    )
    assert [path.name for path in ws.root.iterdir()] == ["out"]
    assert_settled(project, secrets_from(gateway, report))


def test_credentials_in_other_fields_become_secrets(ws, gateway):
    endpoint, token = "https://user:w0rd@agents.test/a", "ghp_" + "w0rd" * 9
    far = {"id": "far", "name": "Far", "runtime": {"type": "http", "http": {"endpoint": endpoint}}}
    prompt = f"{LONG}\nFetch https://api.test/?api_key=w0rd*q with {token} please."
    seed(gateway, far, builtin_agent(system_prompt=prompt), acp_agent(config_overrides={"api_key": "w0rd-o"}))
    report, project = imported(ws, "--store", gateway.url)
    assert "w0rd" not in json.dumps([report, files(project)])
    assert (
        "api_key=${SUPPORT_SYSTEM_PROMPT} with ${SUPPORT_SYSTEM_PROMPT_2} please"
        in files(project)["agents/support.yaml"]
    )
    env = {"FAR_ENDPOINT": endpoint, "CODER_API_KEY": "w0rd-o"}
    assert_settled(project, env | {"SUPPORT_SYSTEM_PROMPT": "w0rd*q", "SUPPORT_SYSTEM_PROMPT_2": token})


def test_what_cannot_be_managed_is_reported_and_the_rest_still_plans(ws, gateway):
    seed(gateway, acp_agent("good"), acp_agent("newer"), agent_route("newer"))
    seed(gateway, acp_agent("bad", allowed_roots=["/srv", "relative"], env={"K": "w0rd"}), agent_route("bad"))
    seed(gateway, acp_agent("directive", config_overrides={"$file": "agentcfg.yaml"}))
    gateway.put_route(agent_route("good", id="static"), read_only=True)
    gateway.agents["newer"]["labels"] = {"a": "w0rd"}
    report, project = imported(ws, "--store", gateway.url)
    assert [item["id"] for item in report["objects"]] == ["good"]
    skipped = {item["id"]: item for item in report["skipped"]}
    assert len(skipped) == 6 and report["secrets"] == []
    assert "labels" in skipped["newer"]["reason"] and "read-only" in skipped["static"]["reason"]
    assert skipped["agent:bad:agents-bad"]["reason"] == 'it leads to agent "bad", which is not imported'
    assert "relative" in files(project)[skipped["bad"]["file"]]
    assert "w0rd" not in json.dumps([report, files(project)])
    assert_settled(project)
    assert 'agent "bad": ' in ws.run("import", "again", "--store", gateway.url, code=0).out


@pytest.mark.parametrize("way", ["url", "literal", "vars", "reference"])
def test_the_project_file_holds_no_credential(ws, way):
    with GatewayDouble(basic_auth="admin:w0rd") as gateway:
        seed(gateway, acp_agent())
        ways = {
            "url": {"store": gateway.url.replace("://", "://admin:w0rd@")},
            "literal": {
                "gateway": {"basic_auth": "admin:w0rd", "headers": {"X-Key": "w0rd"}, "timeout": "90s"}
            },
            "vars": {
                "store": "${URL}",
                "vars": {"URL": gateway.url, "PW": "w0rd"},
                "gateway": {"basic_auth": "admin:${PW}"},
            },
            "reference": {"store": "${URL}", "gateway": {"basic_auth": "${AUTH}"}},
        }
        write_project(ws, gateway.url, [], **ways[way])
        report, project = imported(ws, env={"URL": gateway.url, "AUTH": "admin:w0rd"})
        assert "w0rd" not in json.dumps([report, files(project)])
        values = {"store": gateway.url, "gateway.basic_auth": "admin:w0rd", "gateway.headers.X-Key": "w0rd"}
        assert_settled(
            project, {item["name"]: values[item["setting"]] for item in report["connection_variables"]}
        )


def test_the_stores_gates_are_carried_over(ws):
    write_project(ws, "agents.db", [acp_agent()], ledger="")
    ws.run("apply", "--yes", code=0)
    write_project(
        ws,
        "agents.db",
        [acp_agent()],
        ledger="",
        approval={"require": "risky", "timeout": "2h"},
        protect=["cod*"],
    )
    ws.run("apply", "--yes", code=0)
    report, project = imported(ws, "--name", "team")
    assert report["notices"] == []
    assert "timeout: 2h" in files(project)["agentcfg.yaml"] and "cod*" in files(project)["agentcfg.yaml"]
    assert_settled(project)


@pytest.mark.parametrize(
    "name", ["out", "out/agentcfg.yaml", "out/agents/mine.yaml", "out/prompts/support.md", "out/prompts"]
)
def test_nothing_is_overwritten_and_nothing_is_half_written(ws, gateway, name):
    seed(gateway, builtin_agent(system_prompt=LONG))
    ws.write(name, "mine")
    ws.run("import", "out", "--store", gateway.url, code=1)
    assert files(ws) == {name: "mine"}


def test_it_joins_a_repository_that_has_other_files(ws, gateway):
    seed(gateway, acp_agent())
    ws.write(".gitignore", "mine\n")
    ws.run("import", ".", "--store", gateway.url, code=0)
    assert files(ws)[".gitignore"] == "mine\n"
    assert_settled(ws)


def test_an_empty_store_is_refused_and_not_created(ws):
    assert "holds nothing" in ws.run("import", "out", "--store", "typo.db", code=1).err
    assert list(ws.root.iterdir()) == []
