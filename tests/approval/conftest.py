import time
from contextlib import ExitStack

import pytest

from agentcfg.approval import request
from tests.support.builders import builtin_agent


class Gated:
    """A project whose gate is in the ledger, with a risky change not yet applied."""

    def __init__(self, ws, cleanup):
        self.ws, self._cleanup = ws, cleanup
        self.settings = {}

    def start(self, approval=None, **settings):
        self.settings = {"name": "p", "sources": ["agents"], **settings}
        self.configure(approval={"require": "risky", **(approval or {})})
        self.ws.write("agents/a.yaml", builtin_agent())
        self.apply(code=0)
        self.before = self.stored()
        self.give_tools("close_ticket")
        return self

    def configure(self, **settings):
        self.settings |= settings
        self.ws.write("agentcfg.yaml", self.settings)

    def give_tools(self, *names, **builtin):
        tools = [{"mcp_service_id": "tickets", "tools": list(names)}]
        self.ws.write("agents/a.yaml", builtin_agent(services=["tickets"], tools=tools, **builtin))

    def apply(self, *flags, code, env=None):
        return self.ws.run("apply", "--yes", "--as", "Ann Lee", *flags, code=code, env=env)

    def spawn(self, *arguments, measured=False, **options):
        process = self._cleanup.enter_context(self.ws.spawn(*arguments, measured=measured, **options))
        self._cleanup.callback(process.kill)
        return process

    def wait(self, **options):
        """An `apply --wait` that has begun to wait."""
        process = self.spawn("apply", "--yes", "--wait", "--as", "Ann Lee", **options)
        assert any("Waiting for approval" in line for line in process.stderr)
        return process

    def ask(self):
        """Open a request, and give its plan id."""
        return self.apply("--format", "json", code=3).json["plan_id"]

    def answer(self, verb, plan_id, *flags, name="bo", code=0):
        return self.ws.run("approvals", verb, plan_id, "--as", name, *flags, code=code)

    def requests(self):
        return self.ws.run("approvals", "list", "--all", "--format", "json", code=0).json["requests"]

    def statuses(self):
        return [entry["status"] for entry in self.requests()]

    def approvers(self):
        applies = self.ws.run("history", "--format", "json", code=0).json["applies"]
        return [entry["approved_by"] for entry in applies]

    def stored(self):
        return self.ws.run("get", "--format", "json", code=0).json

    @property
    def untouched(self):
        return self.stored() == self.before


@pytest.fixture
def project(ws):
    with ExitStack() as cleanup:
        yield Gated(ws, cleanup)


@pytest.fixture
def gated(project):
    return project.start()


@pytest.fixture
def minutes_pass(monkeypatch):
    return lambda minutes: monkeypatch.setattr(request, "now", lambda: time.time() + minutes * 60)
