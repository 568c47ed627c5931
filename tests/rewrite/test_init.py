import json
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import yaml
from jsonschema import Draft202012Validator

from tests.support.builders import builtin_agent


def files(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def tool(ws, *command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "PRE_COMMIT_HOME": str(ws.root.parent / "pre-commit")}
    return subprocess.run(command, cwd=ws.root, env=env, capture_output=True, text=True)


def test_the_new_project_works_at_once(ws):
    ws.run("init", code=0)
    assert ws.findings() == []
    ws.run("fmt", "--check", code=0)
    assert "api_key: none" in ws.run("compile", "--format", "bundle", code=0).out
    assert "1 passed" in ws.run("test", code=0).out
    assert ws.run("plan", "--format", "json", code=0).json["summary"]["create"] == 6
    ws.run("apply", "--yes", code=0)
    ws.run("plan", "--detailed-exitcode", code=0)
    tool(ws, "git", "init")
    assert tool(ws, "git", "check-ignore", ".agentcfg/dev.db").returncode == 0


def test_the_second_agent_that_the_template_shows_gets_routes_a_key_and_tool_approval(ws):
    ws.run("init", code=0)
    lines = re.findall(r"(?m)^#   (.*\n)", (ws.root / "agents/base.yaml").read_text())
    ws.write("agents/second.yaml", "".join(lines))
    assert len(lines) == 5 and ws.findings() == []
    compiled = ws.run("compile", "--format", "json", code=0).json
    assert [len(compiled[kind]) for kind in ("llm_routes", "agent_routes", "virtual_keys")] == [2, 2, 2]
    assert compiled["agents"][1]["runtime"]["builtin"]["permissions"] == {"mode": "interactive"}
    assert compiled["providers"][0]["api_key"]


def test_the_sample_server_serves_the_tools_that_the_agent_names(ws):
    def ask(method, **params):
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        with build_opener(ProxyHandler({})).open(url, body, timeout=30) as reply:
            return json.load(reply)["result"]

    ws.run("init", code=0)
    [agent] = ws.run("compile", "--format", "json", code=0).json["agents"]
    command = [sys.executable, "tickets_server.py", "0"]
    with subprocess.Popen(command, cwd=ws.root, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            assert "tools" in ask("initialize")["capabilities"]
            names = [each["name"] for each in ask("tools/list")["tools"]]
            assert names == agent["runtime"]["builtin"]["tools"][0]["tools"]
            ask("tools/call", name="close_ticket", arguments={"id": 7})
            assert "closed" in ask("tools/call", name="get_ticket", arguments={"id": 7})["content"][0]["text"]
            assert ask("tools/call", name="get_ticket", arguments={"id": 1})["isError"]
        finally:
            server.terminate()


def test_each_schema_line_leads_to_a_schema_that_the_file_meets(ws):
    ws.run("init", "true", code=0)
    for path in (ws.root / "true").rglob("[!.]*.yaml"):
        schema = path.parent / re.match(r"# yaml-language-server: \$schema=(.*)", path.read_text())[1]
        for document in yaml.safe_load_all(path.read_text()):
            Draft202012Validator(json.loads(schema.read_text())).validate(document)
    assert yaml.safe_load((ws.root / "true/agentcfg.yaml").read_text())["name"] == "true"


def test_the_hooks_run_under_pre_commit(ws):
    tool(ws, "git", "init")
    ws.run("init", code=0)
    tool(ws, "git", "add", ".")
    assert (run := tool(ws, "pre-commit", "run", "--all-files")).returncode == 0, run.stdout
    agent = ws.root / "agents/assistant.yaml"
    agent.write_text(agent.read_text().replace("name: Assistant", "nmae:   Assistant"))
    assert tool(ws, "pre-commit", "run", "--all-files").stdout.count("Failed") == 2


def test_below_the_top_of_a_repository_it_offers_hooks_that_work_from_the_top(ws):
    tool(ws, "git", "init")
    out = ws.run("init", "my agents", code=0).out
    assert not list(ws.root.rglob(".pre-commit-config.yaml"))
    ws.write(
        ".pre-commit-config.yaml", out.split("Add this to .pre-commit-config.yaml:")[1].split("Next:")[0]
    )
    tool(ws, "git", "add", ".")
    assert tool(ws, "pre-commit", "run", "--all-files").stdout.count("Passed") == 2
    assert "Add this" not in ws.run("init", "my agents", code=0).out


def test_nothing_is_overwritten_and_what_is_missing_is_shown(ws):
    ws.write(".gitignore", "dist/\n")
    ws.write(".pre-commit-config.yaml", "repos: []\n")
    ws.write("agents/mine.yaml", builtin_agent())
    before = files(ws.root)
    out = ws.run("init", code=0).out
    assert before.items() <= files(ws.root).items()
    assert re.search(
        r"Add this to \.gitignore:.*\.agentcfg/.*Add this to \.pre-commit.*repo: local", out, re.S
    )
    assert [agent["id"] for agent in ws.run("compile", "--format", "json").json["agents"]] == ["support"]


def test_a_second_run_changes_nothing_and_brings_no_sample_back(ws):
    ws.run("init", code=0)
    (ws.root / "agents/assistant.yaml").unlink()
    before = files(ws.root)
    out = ws.run("init", code=0).out
    assert files(ws.root) == before
    assert "created" not in out and "Add this" not in out


def test_a_file_in_the_place_of_a_folder_is_refused_before_anything_is_written(ws):
    ws.write("agents", "text")
    assert "agents is not a folder" in ws.run("init", code=64).err
    assert [path.name for path in ws.root.iterdir()] == ["agents"]
