"""The steps of action.yml, run by bash as a runner would run them."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from ruamel.yaml import YAML

from tests.action.conftest import behaviour_test
from tests.action.forge_double import PERSON, TOKEN
from tests.support.builders import acp_agent, builtin_agent
from tests.support.git import commit, git
from tests.support.mcp_servers import scripted
from tests.support.workspace import REPO

ACTION = YAML(typ="safe").load(REPO / "action.yml")
SCRIPTS = [step for step in ACTION["runs"]["steps"] if "run" in step]


@pytest.fixture
def action(ws, forge, installed):
    temp = installed.parents[1]
    ws.write("team/agentcfg.yaml", {"name": "demo", "secrets": ["KEY"], "environments": {"prod": {}}})
    ws.write("team/a.json", acp_agent())
    git(ws.root, "init", "--initial-branch=main")

    def run(command, *, event=None, env=None, shells=None, report=None, **inputs):
        """With a `report`, only the comment's step runs, as if the command had made that report."""
        context = {"github.token": TOKEN, "steps.python.outputs.python-path": "/tool/cache/bin/python"}

        def fill(text):
            return re.sub(r"\$\{\{ (\S+) \}\}", lambda match: context.get(match[1], ""), text)

        given = {"command": command, "environment": "prod", "working_directory": "team", **inputs}
        for name, spec in ACTION["inputs"].items():
            context[f"inputs.{name}"] = given.pop(name.replace("-", "_"), fill(spec.get("default", "")))
        assert not given
        files = {name: temp / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_EVENT_PATH")}
        for path in files.values():
            path.write_text("")
        files["GITHUB_EVENT_PATH"].write_text(json.dumps(event or {"pull_request": {"number": 7}}))
        runner = {**os.environ, **files, "RUNNER_TEMP": temp, "GITHUB_ACTION_PATH": REPO}
        runner |= {
            "GITHUB_API_URL": forge.url,
            "GITHUB_SERVER_URL": forge.url,
            "GITHUB_REPOSITORY": "acme/agents",
            "GITHUB_WORKSPACE": ws.root,
            **(env or {}),
        }
        if report:
            (temp / "report.md").write_text(report)
            context["steps.run.outputs.comment"] = "true"
            context["steps.run.outputs.report"] = str(temp / "report.md")
        log, passed = "", True
        for step in SCRIPTS[-1:] if report else SCRIPTS:
            if step.get("id") == "base":
                assert step["if"] == "${{ inputs.command == 'diff' && inputs.base == '' }}"
                if command != "diff" or context["inputs.base"]:
                    continue
            elif "if" in step:
                assert step["if"] == "${{ !cancelled() && steps.run.outputs.comment == 'true' }}"
                if context.get("steps.run.outputs.comment") != "true":
                    continue
            files["GITHUB_OUTPUT"].write_text("")
            (temp / "step.sh").write_text(step["run"])  # with -c, bash would exec the command by itself
            shell = subprocess.Popen(
                ["bash", "--noprofile", "--norc", "-eo", "pipefail", temp / "step.sh"],
                cwd=ws.root / fill(step.get("working-directory", ".")),
                env=runner | {name: fill(value) for name, value in step["env"].items()},
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
            )
            if shells is not None:
                shells.append(shell)
            output, errors = shell.communicate()
            assert errors == ""
            log, passed = log + output, passed and shell.returncode == 0
            for line in files["GITHUB_OUTPUT"].read_text().splitlines():
                name, _, value = line.partition("=")
                context[f"steps.{step['id']}.outputs.{name}"] = value
        outputs = {name.replace("-", "_"): fill(spec["value"]) for name, spec in ACTION["outputs"].items()}
        summary = files["GITHUB_STEP_SUMMARY"].read_text("utf-8")
        return SimpleNamespace(passed=passed, log=log, commands=obeyed(log), summary=summary, **outputs)

    return run


def obeyed(log):
    """The lines of a log that a runner would take for commands."""
    heeded = re.sub(r"(?ms)^::stop-commands::(\w+)$.*?^::\1::$", "", log)
    return [line for line in heeded.splitlines() if line.lstrip().startswith("::") or "##[" in line]


def test_no_expression_is_written_into_a_script():
    assert SCRIPTS and not [step for step in SCRIPTS if "${{" in step["run"]]


def test_validate_annotates_and_writes_sarif(ws, action):
    assert action("validate").result == "valid"
    ws.write("team/a.json", acp_agent(cwd="work"))
    run = action("validate", sarif_file="out/agentcfg.sarif")
    assert (run.passed, run.result, run.exit_code) == (False, "failed", "1")
    assert [line.partition(",")[0] for line in run.commands] == ["::error file=team/a.json"]
    assert json.loads((ws.root / "out/agentcfg.sarif").read_text())["runs"][0]["results"]


def test_one_comment_follows_the_plan_through_a_failure(ws, action, forge):
    for _ in range(120):
        forge.add("<!-- agentcfg plan: demo/prod -->\nNot the action's.", PERSON)
    ws.write("team/a.json", acp_agent(env={"KEY": "${KEY}"}))
    run = action("plan")
    assert (run.passed, run.result) == (True, "changes")
    assert run.summary == Path(run.report).read_text("utf-8")
    assert forge.comments[120]["body"].startswith(run.summary)

    ws.write("team/a.json", acp_agent(cwd="work"))
    assert not action("plan").passed
    assert "error[relative-path]" in forge.comments[120]["body"]

    ws.write("team/a.json", acp_agent())
    assert action("plan").passed
    assert "root-widened" in forge.comments[120]["body"]
    assert len(forge.comments) == 121
    assert all(comment["body"].endswith("Not the action's.") for comment in forge.comments[:120])


def test_a_personal_token_updates_its_own_comment(action, forge):
    forge.caller = PERSON
    assert action("plan", report="First").passed and action("plan", report="Second").passed
    assert [comment["body"].split()[0] for comment in forge.comments] == ["Second"]


def test_two_steps_do_not_overwrite_each_other(ws, action, forge):
    ws.write("team/a.json", acp_agent("a"))
    ws.write("team/b.json", acp_agent("b"))
    assert not action("plan", args="--target a --fail-on-risk").passed
    assert action("plan", args="--target b", report="Of b").passed
    assert ["agent `a` can now" in comment["body"] for comment in forge.comments] == [True, False]


@pytest.mark.parametrize(("status", "passed", "level"), [(403, True, "::warning"), (500, False, "::error")])
def test_a_comment_that_cannot_be_written_is_reported(action, forge, status, passed, level):
    forge.write_status = status
    run = action("plan", report="A plan")
    assert run.passed == passed
    assert run.commands[0].startswith(level) and TOKEN not in run.log


@pytest.mark.parametrize(
    ("headers", "body"),
    [({"x-ratelimit-remaining": "0"}, {}), ({}, {"message": "You have exceeded a secondary rate limit."})],
)
def test_a_rate_limit_is_not_taken_for_missing_rights(action, forge, headers, body):
    forge.write_status, forge.refusal_headers, forge.refusal = 403, headers, body
    run = action("plan", report="A plan")
    assert not run.passed
    assert "for a rate limit" in run.commands[0] and "may be out of date" in run.commands[0]


def test_a_proxy_setting_that_httpx_refuses_is_named(action, forge):
    proxy = {"https_proxy": forge.url.replace("http", "socks4"), "no_proxy": ""}
    run = action("plan", report="A plan", env={"GITHUB_API_URL": "https://github.test", **proxy})
    assert not run.passed
    assert "to an http:// proxy, or unset them" in run.commands[0] and "Traceback" not in run.log


@pytest.mark.parametrize("checkout", ["merge", "topic"])
def test_diff_on_a_forks_shallow_checkout(ws, action, forge, tmp_path_factory, checkout):
    start = commit(ws.root, "team")
    git(ws.root, "switch", "-c", "topic")
    ws.write("team/b.json", acp_agent("proposed"))
    head = [commit(ws.root, "team") for _ in range(3)][-1]
    git(ws.root, "switch", "main")
    ws.write("team/c.json", acp_agent("landed"))
    commit(ws.root, "team")
    git(ws.root, "switch", "-c", "merge")
    git(ws.root, "merge", "topic")
    clone = tmp_path_factory.mktemp("clone")
    git(clone, "clone", "--depth=1", "--branch", checkout, ws.root.as_uri(), ".")
    event = {"pull_request": {"number": 7, "base": {"sha": start}, "head": {"sha": head}}}
    forge.write_status = 403
    run = action("diff", event=event, environment="", working_directory=str(clone / "team"))
    assert (run.passed, run.result, forge.comments) == (True, "changes", [])
    assert "proposed" in run.summary and "landed" not in run.summary
    assert "extraheader" not in (clone / ".git/config").read_text()


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_diff_fetches_the_lfs_files_of_the_base(ws, action, tmp_path_factory):
    git(ws.root, "init")
    git(ws.root, "lfs", "install", "--local")
    ws.write("team/.gitattributes", "*.md filter=lfs -text\n")
    ws.write("team/b.json", builtin_agent(system_prompt={"$file": "prompt.md"}))
    commits = {}
    for side, text in (("base", "Earlier"), ("head", "Later")):
        ws.write("team/prompt.md", text)
        commits[side] = {"sha": commit(ws.root, "team")}
    clone = tmp_path_factory.mktemp("clone")
    git(clone, "clone", "--depth=1", ws.root.as_uri(), ".")
    git(clone, "lfs", "install", "--local")
    git(clone, "lfs", "pull")
    event = {"pull_request": {"number": 7, **commits}}
    run = action("diff", event=event, comment="false", working_directory=str(clone / "team"))
    assert "Earlier" in run.summary and "invalid-base" not in run.summary


def test_diff_and_plan_keep_a_comment_each(ws, action, forge):
    commit(ws.root, "team")
    assert action("plan", report="<!-- agentcfg plan: demo/prod -->").passed
    assert action("diff", base="HEAD", report="An earlier diff").passed
    assert action("diff", base="HEAD").result == "unchanged"
    assert [comment["body"][:18] for comment in forge.comments] == [
        "<!-- agentcfg plan",
        "<!-- agentcfg diff",
    ]
    assert "set the input base" in action("diff", event={"ref": "refs/heads/main"}).commands[0]


def test_all_projects_are_reviewed_in_one_comment(ws, action, forge):
    commit(ws.root, "team")
    for name in ("one", "two"):
        ws.write(f"{name}/agentcfg.yaml", {"name": name})
        ws.write(f"{name}/a.json", acp_agent(name))
    inputs = {"base": "HEAD", "args": "--all-projects", "environment": "", "working_directory": "."}
    action("diff", report="An earlier diff", **inputs)
    run = action("diff", **inputs)
    [comment] = forge.comments
    assert run.result == "changes"
    assert all(f"`{name}/default`: 1 to create" in comment["body"] for name in ("one", "two"))


def test_a_failed_behaviour_test_fails_the_step(ws, action):
    ws.write("team/a.json", builtin_agent())
    ws.write("team/t.json", behaviour_test("Hello"))
    assert action("test").result == "passed"
    ws.write("team/t.json", behaviour_test("Goodbye"))
    run = action("test")
    assert (run.passed, run.result) == (False, "failed") and "Goodbye" in run.summary


def test_every_step_finds_pythons_libraries(ws, action, installed):
    python = installed / "python"
    python.write_text(
        python.read_text().replace("exec", f'echo "$LD_LIBRARY_PATH" >> {installed}/seen; exec')
    )
    action("diff", event={"ref": "refs/heads/main"}, args="--base HEAD", env={"LD_LIBRARY_PATH": "/own"})
    assert (installed / "seen").read_text().split() == ["/tool/cache/lib:/own"] * 3


def test_the_action_installs_the_pinned_versions(tmp_path):
    python = tmp_path / "agentcfg-venv/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text('#!/bin/sh\necho "$@"\n')
    python.chmod(0o755)
    env = {**os.environ, "PYTHON": python, "RUNNER_TEMP": tmp_path, "GITHUB_ACTION_PATH": REPO}
    calls = subprocess.check_output(["bash", "-ec", SCRIPTS[0]["run"]], env=env, text=True)
    assert calls.endswith(f"--constraint {REPO}/constraints.txt {REPO}[postgres]\n")


def test_no_comment_outside_a_pull_request(action, forge):
    assert action("plan", report="A plan", event={"ref": "refs/heads/main"}).passed
    assert forge.comments == []


def test_apply_and_drift(ws, action, forge):
    assert action("apply").result == "applied"
    assert action("drift").result == "unchanged"
    ws.write("team/a.json", acp_agent(max_instances=1))
    run = action("drift")
    assert (run.passed, run.result, run.exit_code) == (False, "drift", "2")
    assert "max_instances" in run.summary and forge.comments == []


def test_lock_only_checks_and_never_for_a_pull_request(ws, action, tmp_path):
    settings = scripted(tmp_path / "script", pids=str(tmp_path / "pids"))
    ws.write("team/s.json", {"kind": "MCPService", "id": "s", "name": "S", **settings})
    assert action("lock", env={"GITHUB_EVENT_NAME": "pull_request_target"}).exit_code == "64"
    assert not (tmp_path / "pids").exists()
    run = action("lock", env={"GITHUB_EVENT_NAME": "schedule"})
    assert (run.passed, run.result) == (False, "failed") and "is out of date" in run.summary
    assert not (ws.root / "team/agentcfg.lock").exists()


def test_apply_waits_for_approval_and_finishes_when_run_again(ws, action):
    ws.write(
        "team/agentcfg.yaml", {"name": "demo", "environments": {"prod": {"approval": {"require": "always"}}}}
    )
    run = action("apply", args="--as alice")
    assert (run.passed, run.result, run.exit_code) == (False, "waiting", "3")
    assert action("apply", args="--as alice", fail_when_waiting="false").passed
    plan_id = ws.run("plan", "--project", "team", "--format", "json", code=0).json["plan_id"]
    ws.run("approvals", "approve", plan_id, "--project", "team", "--as", "bob", code=0)
    assert action("apply", args="--as alice").result == "applied"


def test_apply_refuses_an_older_commit_unless_told(ws, action):
    commits = []
    for prompt in ("Old", "Hotfix"):
        ws.write("team/a.json", builtin_agent(system_prompt=prompt))
        commits.append(commit(ws.root))
    ws.run("apply", "--yes", "--project", "team", code=0)
    git(ws.root, "checkout", commits[0])
    run = action("apply")
    assert not run.passed and "error[older-commit]" in run.log
    assert action("apply", allow_older_commit="true").result == "applied"


def test_inputs_and_sources_run_nothing(ws, action):
    ws.write("team/agentcfg/__init__.py", "open('owned', 'w')")
    ws.write("team/a.json", builtin_agent(system_prompt="a\n::error::owned\n##[error]owned"))
    run = action("plan", comment="false")
    assert run.passed and "#[error]owned" in run.log and run.commands == []
    assert not action("plan", comment="false", environment="$(touch owned)", args="`touch owned`; id").passed
    assert not list(ws.root.rglob("owned"))


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"command": "aply"}, 'did you mean "apply"?'),
        ({"command": "plan", "no_secrets": "yes"}, "use true or false"),
        ({"command": "plan", "args": "'open"}, "ends inside quotes"),
    ],
)
def test_a_bad_input_is_named(action, inputs, cause):
    run = action(**inputs)
    assert (run.passed, run.exit_code) == (False, "64")
    assert cause in run.commands[0]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_cancelling_the_job_undoes_the_apply(ws, action, gateway, number):
    ws.write(
        "team/agentcfg.yaml",
        {"name": "demo", "store": gateway.url, "ledger": "l.db", "environments": {"prod": {}}},
    )
    ws.write("team/b.json", acp_agent("other"))
    shells = []
    gateway.fail(lambda request: shells[-1].send_signal(number), write=2)
    gateway.fail("hang", write=2, lands=True)
    done = action("apply", shells=shells)
    assert (done.passed, done.result, done.exit_code) == (False, "failed", "1")
    assert "all that was written has been undone" in done.summary
    assert ws.run("get", "--project", "team", "--format", "json", code=0).json["agents"] == []
