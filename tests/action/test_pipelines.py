"""The example pipelines: their syntax, and the GitLab jobs' scripts."""

import os
import re
import shutil
import signal
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from tests.action.conftest import behaviour_test
from tests.action.forge_double import PERSON, TOKEN
from tests.support.builders import acp_agent, builtin_agent
from tests.support.git import commit, git
from tests.support.mcp_servers import scripted
from tests.support.workspace import REPO

WORKFLOWS = sorted((REPO / "examples/ci/github").glob("*.yml"))
GITLAB = REPO / "examples/ci/gitlab-ci.yml"


@pytest.mark.parametrize(
    ("schema", "files"),
    [("github-workflows", WORKFLOWS), ("github-actions", [REPO / "action.yml"]), ("gitlab-ci", [GITLAB])],
)
def test_the_files_meet_their_schemas(schema, files):
    command = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", f"vendor.{schema}", *files]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint_accepts_the_workflows_and_their_use_of_the_action(ws):
    # actionlint checks the inputs and outputs of an action only if it lies in the same repository.
    (ws.root / ".git").mkdir()
    ws.write("agentcfg/action.yml", (REPO / "action.yml").read_bytes())
    for path in WORKFLOWS:
        ws.write(f".github/workflows/{path.name}", path.read_bytes())
        ws.write(
            f".github/workflows/local-{path.name}",
            path.read_text().replace("YOUR-ORG/agentcfg@main", "./agentcfg"),
        )
    done = subprocess.run(["actionlint"], cwd=ws.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_other_action_is_pinned_by_its_commit():
    used = re.findall(r"uses: (\S+)", "".join(path.read_text() for path in (REPO / "action.yml", *WORKFLOWS)))
    assert {name for name in used if not re.search("@[0-9a-f]{40}$", name)} == {"YOUR-ORG/agentcfg@main"}


def test_no_plan_is_made_for_dependabot_which_has_no_credentials():
    jobs = YAML(typ="safe").load(REPO / "examples/ci/github/agents-review.yml")["jobs"]
    assert jobs["plan"]["if"].endswith("&& github.actor != 'dependabot[bot]'")


@pytest.fixture
def job(ws, forge, installed):
    pipeline = YAML(typ="safe").load(GITLAB)
    ws.write("agentcfg.yaml", {"name": "demo", "environments": {"prod": {"approval": {"require": "risky"}}}})
    ws.write("a.json", acp_agent())

    def run(name, cwd=ws.root, **variables):
        env = {**os.environ, **pipeline["variables"], "PATH": f"{installed}{os.pathsep}{os.environ['PATH']}"}
        env |= {"CI_API_V4_URL": forge.url, "CI_MERGE_REQUEST_PROJECT_ID": "5", "CI_MERGE_REQUEST_IID": "7"}
        env |= {"CI_JOB_NAME": name, "CI_JOB_URL": "the-log", "GITLAB_TOKEN": TOKEN}
        env |= {"GITLAB_USER_LOGIN": "alice", "SCRIPT": "\n".join(pipeline[name]["script"]), **variables}
        # As a runner before 19.1 does it, which turns a failed command's exit code into 1.
        return subprocess.call(["bash", "-ec", ': | eval "$SCRIPT"; exit 0'], cwd=cwd, env=env)

    run.pipeline = pipeline
    return run


@pytest.mark.skipif(not (shutil.which("jq") and shutil.which("curl")), reason="jq or curl is not installed")
def test_gitlab_keeps_one_note_up_to_date(ws, job, forge):
    forge.add("Not the job's.\n<!-- agentcfg job: diff -->", PERSON)
    base = commit(ws.root, "agentcfg.yaml")
    assert job("diff", CI_MERGE_REQUEST_DIFF_BASE_SHA=base) == 0
    assert "root-widened" in forge.comments[1]["body"]
    ws.write("a.json", acp_agent(cwd="work"))
    assert job("diff", CI_MERGE_REQUEST_DIFF_BASE_SHA=base) == 1
    notes = [note["body"].split("\n")[0] for note in forge.comments]
    assert notes == ["Not the job's.", "The diff failed: the-log"]


def test_gitlab_reports_on_a_forks_shallow_checkout(ws, job, forge, tmp_path_factory):
    commits = {"CI_MERGE_REQUEST_DIFF_BASE_SHA": commit(ws.root, "agentcfg.yaml")}
    commits["CI_COMMIT_SHA"] = commit(ws.root, "a.json")
    clone = tmp_path_factory.mktemp("clone")
    git(clone, "clone", "--depth=1", ws.root.as_uri(), ".")
    assert job("diff", cwd=clone, GITLAB_TOKEN="", **commits) == 0
    assert "root-widened" in (clone / "diff.md").read_text() and forge.comments == []


def test_gitlab_runs_the_behaviour_tests(ws, job):
    ws.write("a.json", builtin_agent())
    for expected, code in (("Hello", 0), ("Goodbye", 1)):
        ws.write("t.json", behaviour_test(expected))
        assert job("test") == code
    assert "<failure" in (ws.root / "tests.xml").read_text()


def test_a_signal_to_the_gitlab_scripts_shell_undoes_the_apply(ws, job, gateway):
    ws.write(
        "agentcfg.yaml",
        {"name": "demo", "store": gateway.url, "ledger": "l.db", "environments": {"prod": {}}},
    )
    ws.write("b.json", acp_agent("other"))
    script = "\n".join(["echo $BASHPID > shell.pid", *job.pipeline["apply"]["script"]])
    gateway.fail(lambda request: os.kill(int((ws.root / "shell.pid").read_text()), signal.SIGTERM), write=2)
    gateway.fail("hang", write=2, lands=True)
    assert job("apply", SCRIPT=script) == 1
    assert ws.run("get", "--format", "json", code=0).json["agents"] == []


def test_only_the_nightly_jobs_start_a_server(ws, job):
    ws.write("s.json", {"kind": "MCPService", "id": "s", "name": "S", **scripted(ws.root.parent / "script")})
    assert job("tools") == 1
    ws.run("lock", "--yes", code=0)
    assert job("tools") == 0
    locking = [each for each in job.pipeline.values() if "agentcfg lock" in str(each)]
    assert [each["rules"] for each in locking] == [[{"if": '$CI_PIPELINE_SOURCE == "schedule"'}]]
    assert [path.name for path in WORKFLOWS if "command: lock" in path.read_text()] == ["agents-drift.yml"]


def test_gitlab_validates_waits_and_sees_drift(ws, job):
    assert job("validate") == 0
    assert "<testsuites" in (ws.root / "agentcfg.xml").read_text()
    assert [job("apply")] == job.pipeline["apply"]["allow_failure"]["exit_codes"]
    assert job("plan") == 0
    assert job("drift") == 2
