import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import jsonschema_rs
import pytest
from ruamel.yaml import YAML

from agentcfg.model.agent import RUNTIMES
from agentcfg.model.builtin import RUN_ORDER, TOPOLOGY_KINDS
from agentcfg.model.mcp import MCPService
from agentcfg.schema.files import load_schema
from agentcfg.servers.client import connect
from agentcfg.servers.event_loop import run_until_stopped
from scripts.tour_picture import PICTURE, picture
from tests.rules.test_conformance import CASES
from tests.support.manual import blocks
from tests.support.workspace import EXAMPLE, REPO


@pytest.fixture
def example(ws):
    ws.copy_example()
    return ws


def meets(name, document):
    return jsonschema_rs.is_valid(load_schema(name), document, validate_formats=True)


def test_the_examples_have_no_finding_and_are_formatted(example):
    for arguments in ((), (REPO / "examples/bundle",)):
        example.root = example.root.parent if arguments else example.root
        assert example.findings(*arguments) == []
        example.run("fmt", "--check", *arguments, code=0)


def test_the_lock_file_is_what_the_examples_own_server_lists(example):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    assert "matches 4 servers" in example.run("lock", "--check", "--yes", env={"PATH": path}, code=0).out


def test_the_examples_own_server_answers_calls():
    calls = [
        ("close_ticket", {"id": 7}),
        ("get_ticket", {"id": 7}),
        ("get_ticket", {"id": 1}),
        ("get_ticket", {}),
    ]

    async def work():
        service = MCPService(
            transport="stdio", command=sys.executable, args=("servers/samples.py", "tickets")
        )
        async with connect(service, EXAMPLE) as connection:
            return [await connection.call_tool(*call) for call in calls]

    results = run_until_stopped(work)
    assert [result.is_error for result in results] == [False, False, True, True]
    assert json.loads(results[1].text)["status"] == "closed"


def test_they_cover_every_runtime_topology_and_middleware(example):
    agents = example.run("compile", "--env", "dev", "--format", "json", code=0).json["agents"]
    text = json.dumps(agents)
    assert {agent["runtime"]["type"] for agent in agents} == set(RUNTIMES)
    assert [kind for kind in TOPOLOGY_KINDS if f'"kind": "{kind}"' not in text] == []
    assert [name for name in RUN_ORDER if f'"{name}": {{"enabled": true' not in text] == []


@pytest.mark.unmeasured
@pytest.mark.parametrize("env", ["dev", "staging"])
def test_they_apply_and_then_plan_empty(example, env):
    example.run("plan", "--env", env, "--detailed-exitcode", code=2)
    example.run("apply", "--env", env, "--yes", code=0)
    example.run("plan", "--env", env, "--detailed-exitcode", code=0)


def test_they_define_all_that_an_empty_gateway_needs(example, gateway):
    gateway.factories.add("triage-router")
    arguments = ("--env", "dev", "--store", gateway.url, "--ledger", "ledger.db")
    assert example.run("plan", *arguments, "--format", "json", code=0).json["diagnostics"] == []
    example.run("apply", *arguments, "--yes", code=0)
    example.run("plan", *arguments, "--detailed-exitcode", code=0)


def test_the_picture_and_the_readme_show_what_the_tour_prints():
    def words(svg):
        text = " ".join(ElementTree.fromstring(svg).find("{*}g/{*}g[@class]").itertext())
        return re.sub(r"[0-9a-f]{12,}|\d{4}-\d\d-\d\d\s\d\d:\d\d", "", text).split()

    drawn = words(PICTURE.read_text("utf-8"))
    assert words(picture()) == drawn, "run: make picture"
    [shown] = [text for _, _, text in blocks(REPO / "README.md") if text.startswith("$ agentcfg diff")]
    assert " ".join(shown.split("\n", 1)[1].split()) in " ".join(drawn)


def test_a_checkout_with_crlf_gives_the_same_plan_id(example):
    def plan_id():
        return example.run("plan", "--env", "dev", "--format", "json", code=0).json["plan_id"]

    with_lf = plan_id()
    example.root = shutil.copytree(example.root, example.root.parent / "on windows")
    for path in (*example.root.rglob("*.yaml"), *example.root.rglob("*.md")):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert plan_id() == with_lf


def test_each_example_document_meets_the_schema_that_its_file_names():
    for path in (*EXAMPLE.rglob("*.yaml"), *(REPO / "examples/bundle").glob("*.yaml")):
        text = path.read_text("utf-8")
        schema = (path.parent / text.partition("$schema=")[2].partition("\n")[0]).resolve()
        assert schema.parent == REPO / "schemas", path
        assert meets(schema.name.removesuffix(".schema.json"), YAML(typ="safe").load(text)), path


def test_the_editor_schema_takes_what_the_gateway_takes():
    accepted = [case for case in CASES if case["accept"] and not case.get("lenient")]
    validator = jsonschema_rs.validator_for(load_schema("agent"), validate_formats=True)
    assert [case["name"] for case in accepted if not validator.is_valid(case["input"])] == []


def test_check_jsonschema_takes_the_sources_but_not_a_misspelt_key(ws):
    misspelt = next(case for case in CASES if case["name"] == "lenient-L01-misspelled-key")
    files = [*EXAMPLE.glob("*/*.yaml"), ws.write("bad.json", misspelt["input"])]
    command = [sys.executable, "-m", "check_jsonschema", "--schemafile", REPO / "schemas/source.schema.json"]
    report = json.loads(subprocess.run([*command, "-o", "json", *files], capture_output=True).stdout)
    assert {Path(error["filename"]).name for error in report["errors"]} == {"bad.json"}
    assert report["parse_errors"] == []


@pytest.mark.parametrize("name", ["agent", "agent-route", "template", "policy", "test", "bundle", "project"])
def test_every_field_has_a_description(name):
    schema = load_schema(name)
    for model in (schema, *schema["$defs"].values()):
        assert [
            key for key, field in model.get("properties", {}).items() if not field.get("description")
        ] == []


def test_the_schemas_are_the_shipped_ones_and_a_stale_one_is_noticed(ws):
    assert ws.run("schema", "policy", code=0).json == load_schema("policy")
    ws.run("schema", "--out", "schemas", code=0)
    for path in (ws.root / "schemas").iterdir():
        assert path.read_text("utf-8") == (REPO / "schemas" / path.name).read_text("utf-8"), path.name
    ws.run("schema", "--check", code=0)
    ws.write("schemas/agent.schema.json", "{}")
    assert "agent.schema.json" in ws.run("schema", "--check", code=1).err
