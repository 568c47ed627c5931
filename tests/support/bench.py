"""Running Test documents on any engine, with the model behind it playing each test's own script."""

import json
import os
from contextlib import suppress
from pathlib import Path

import pytest

from agentcfg.schema.check import schema_findings
from tests.support.builders import acp_agent, agent_route, builtin_agent
from tests.support.workspace import REPO

GET, CLOSE = "tickets/get_ticket", "tickets/close_ticket"
SAY = {"say": "Done."}


def support_agent(**changes):
    skills = [{"name": "refund", "description": "How to refund.", "content": "Refund within 30 days."}]
    builtin = {
        "system_prompt": "You help customers.",
        "tools": [{"mcp_service_id": "tickets", "tools": ["get_ticket", "close_ticket"]}],
        "middlewares": {"skill": {"enabled": True, "skills": skills}},
        "permissions": {"mode": "interactive", "auto_approve_tools": [GET]},
    }
    return builtin_agent("support", services=["tickets"], **{**builtin, **changes})


def coder_agent(mode="interactive", **changes):
    return acp_agent("coder", permission_mode=mode, **changes)


def copilot_cli():
    installed = REPO.glob(".tools/copilot/node_modules/@github/copilot-*-*/copilot")
    path = os.environ.get("COPILOT_CLI_PATH") or next(installed, None)
    if not path or not Path(path).is_file():
        pytest.skip("the Copilot CLI is not installed; docs/reference/tests.md says how to get it")
    return str(path)


def children_of(parent):
    """The command line of each child, by pid. Where there is no /proc, none are seen."""
    children = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has just ended
            if int((folder / "stat").read_bytes().rpartition(b")")[2].split()[1]) == parent:
                children[int(folder.name)] = (folder / "cmdline").read_bytes()
    return children


class Bench:
    """A project of one agent and one test. `double` is the server behind the engine, if it has one."""

    def __init__(self, ws, scratch, engine="mock", double=None, env=None):
        self.ws, self.scratch, self.engine, self.double, self.env = ws, scratch, engine, double, env or {}

    def write(self, agent=None, *, project=None, plays=None, **test):
        agent = agent or support_agent()
        test = {"kind": "Test", "id": "t", "agent": agent["id"], **test}
        if "turns" not in test:
            test.setdefault("prompt", "Help me.")
        self.ws.write("agentcfg.yaml", {"name": "bench", **(project or {})})
        self.ws.write("agent.yaml", agent)
        self.ws.write("route.yaml", agent_route(agent["id"]))
        self.ws.write("test.yaml", test)
        if self.double:
            for turn in test.get("turns", [test]):
                self.double.plays[turn["prompt"]] = plays or turn.get("script")
        if self.engine == "gateway":
            compiled = self.ws.run("compile", "--format", "json", "--show-secrets", env=self.env, code=0).json
            self.double.gateway.provide(*compiled["agents"])
            self.double.gateway.agents = {item["id"]: item for item in compiled["agents"]}
            self.double.gateway.routes = {item["id"]: item for item in compiled["agent_routes"]}

    def run(self, *arguments, code=None):
        result = self.ws.run("test", "--engine", self.engine, *arguments, env=self.env, code=code)
        self.assert_nothing_left()
        return result

    def output(self, *arguments, code=0):
        """The JSON output, once it and every report that it names have met their schemas."""
        output = self.run("--format", "json", *arguments, code=code).json
        assert not list(schema_findings("test-output", output))
        files = {
            output["session_report"]: "session-report",
            **dict.fromkeys(output["run_reports"], "run-report"),
        }
        for name, schema in files.items():
            assert not list(schema_findings(schema, json.loads((self.ws.root / name).read_text()))), name
        assert len(output["run_reports"]) == len(output["turns"])
        return output

    def result(self, agent=None, *, code=0, **test):
        self.write(agent, **test)
        return self.output(code=code)["turns"][0]["models"][0]

    def assert_nothing_left(self):
        assert not list(self.scratch.iterdir())
        assert not [command for command in children_of(os.getpid()).values() if b"copilot" in command]


def failed_checks(result):
    return [check["check"] for check in result["checks"] if not check["passed"]]
