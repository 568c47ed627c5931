"""The program as a process: locales, pipes, signals, permissions and what it loads."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from agentcfg.cli.main import COMMANDS
from benchmarks.fleets import write_files
from tests.support.builders import builtin_agent

NAME = "支援 🙂 é"
LOCALES = {
    "C": {"LC_ALL": "C"},
    "C without coercion": {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"},
    "cp1252": {"PYTHONIOENCODING": "cp1252"},
}


def finish(process):
    out, err = process.communicate(timeout=120)
    assert "Traceback" not in err
    return process.returncode, out, err


def test_any_text_and_any_path_in_a_locale_that_knows_only_ascii(ws):
    env = LOCALES["C without coercion"]
    ws.write("my agents/prömpt 支援.md", NAME)
    ws.write("my agents/café.yaml", builtin_agent(system_prompt={"$file": "prömpt 支援.md"}) | {"name": NAME})
    code, out, _ = finish(ws.spawn("apply", "my agents", "--yes", env=env))
    assert (code, NAME in out) == (0, True)
    [stored] = json.loads(finish(ws.spawn("get", "--format", "json", env=env))[1])["agents"]
    assert stored["name"] == stored["runtime"]["builtin"]["system_prompt"] == NAME
    ws.write("my agents/café.yaml", builtin_agent(system_prompt="${A}${B}"))
    arguments = ("compile", "my agents", "--show-secrets", "--format", "json", "--var", f"A={NAME}")
    [agent] = json.loads(finish(ws.spawn(*arguments, env={**env, "B": NAME}))[1])["agents"]
    assert agent["runtime"]["builtin"]["system_prompt"] == NAME * 2


@pytest.mark.unmeasured
@pytest.mark.parametrize("locale", LOCALES)
def test_output_is_utf8_in_any_locale(ws, locale):
    ws.write("my agents/café.yaml", f"id: a\n{NAME}: 1\n")
    code, out, _ = finish(ws.spawn("validate", "my agents", env=LOCALES[locale]))
    assert (code, NAME in out, "café.yaml" in out) == (1, True, True)


@pytest.mark.unmeasured
def test_ids_globs_and_stores_in_a_locale_that_knows_only_ascii(ws):
    def run(*words):
        code, out, err = finish(ws.spawn(*words, env=LOCALES["C without coercion"]))
        assert code == 0, out + err
        return out

    ws.write("agentcfg.yaml", "{name: p, sources: [é], exclude: [é/ü.yaml], store: ö.db}")
    ws.write("é/a.yaml", builtin_agent("zoë"))
    ws.write("é/ü.yaml", "not a source")
    run("plan", "--target", "zoë", "--out", "plän.json")
    run("apply", "--plan", "plän.json", "--yes")
    assert "zoë" in run("get", "zoë")
    run("import", "cöpy")
    assert "1 agent" in run("validate", "--project", "cöpy")
    assert {"ö.db", "plän.json", "cöpy"} <= {path.name for path in ws.root.iterdir()}
    approve = ws.spawn("approvals", "approve", "abcdef", "--key", "clé", env=LOCALES["C without coercion"])
    assert "error[unknown-request]" in finish(approve)[2]


def test_a_closed_pipe_ends_it_quietly(ws):
    write_files(ws.root, 5)
    process = ws.spawn("compile", "agents", "--format", "json")
    process.stdout.close()
    with process:
        assert "Error" not in process.stderr.read()
    assert process.returncode == 1


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_under_stdout_is_named(ws):
    ws.write("a.yaml", builtin_agent())
    for output_format in ("yaml", "json"):
        with Path("/dev/full").open("w") as full:
            code, _, err = finish(ws.spawn("compile", "a.yaml", "--format", output_format, stdout=full))
        assert (code, "No space left" in err) == (1, True)


def test_an_unreadable_file_or_folder_is_an_error(ws):
    ws.write("agents/a.yaml", builtin_agent())
    ws.write("agents/b.yaml", builtin_agent("b")).chmod(0)
    ws.write("agents/team/c.yaml", builtin_agent("c")).parent.chmod(0)
    # Root reads anything, unless it gives up that power.
    prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    command = [*prefix, sys.executable, "-m", "agentcfg", "validate", "agents", "--format", "json"]
    found = json.loads(subprocess.run(command, capture_output=True).stdout)["diagnostics"]
    (ws.root / "agents/team").chmod(0o700)
    assert [(item["rule"], item["file"]) for item in found] == [
        ("unreadable-file", "agents/b.yaml"),
        ("unreadable-file", "agents/team"),
    ]


@pytest.mark.unmeasured
def test_ctrl_c_while_it_prints(ws):
    write_files(ws.root, 300)
    process = ws.spawn("validate", "agents", "--all")
    process.stdout.read(1)  # it now waits on a full pipe
    process.send_signal(signal.SIGINT)
    code, _, err = finish(process)
    assert (code, "interrupted" in err) == (1, True)


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
def test_several_cores_give_what_one_does(ws):
    write_files(ws.root, 130, broken=True)  # two workers' shares
    one_core = {min(os.sched_getaffinity(0))}
    alone = finish(ws.spawn("validate", "agents", preexec_fn=lambda: os.sched_setaffinity(0, one_core)))
    assert alone[1].count("error[unknown-key]") == 130
    assert finish(ws.spawn("validate", "agents")) == alone


def test_validate_loads_nothing_that_it_does_not_need(ws):
    ws.write("a.yaml", builtin_agent())
    code, _, err = finish(
        ws.spawn("validate", "a.yaml", env={"PYTHONPROFILEIMPORTTIME": "1"}, measured=False)
    )
    loaded = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    assert (code, "jsonschema_rs" in loaded) == (0, True)
    assert not loaded & {
        "deepdiff",
        "httpx2",
        "psycopg",
        "rapidfuzz",
        "rich",
        "sqlite3",
        "copilot",
        "jsonschema",
        "pathspec",
        "agentcfg.compose.skills",
        "agentcfg.model.desired",
        "agentcfg.model.policy",
        "agentcfg.model.test",
        "agentcfg.model.provider",
        "agentcfg.outputs",
        "agentcfg.rules.pages",
        "subprocess",
        "xml",
    }
    printing = {name for name in loaded if name.startswith("agentcfg.render.")}
    assert printing == {"agentcfg.render.diagnostics", "agentcfg.render.lines"}


@pytest.mark.parametrize("words", [["validate", "--nope"], ["plna"], ["plan", "--var", "x"], ["compile"]])
def test_wrong_usage_is_64_and_json_if_asked(ws, words):
    assert ws.run(*words, code=64).out == ""
    [found] = ws.run(*words, "--format=json", code=64).json["diagnostics"]
    assert (found["severity"], found["file"], found["line"]) == ("error", None, None)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(ws, command):
    assert f"  agentcfg {command}" in ws.run(command, "--help", code=0).out


def test_shell_completion(ws):
    env = {"_AGENTCFG_COMPLETE": "bash_complete", "COMP_WORDS": "agentcfg plan --det", "COMP_CWORD": "2"}
    assert finish(ws.spawn(env=env))[1] == "plain,--detailed-exitcode\n"


def test_help_lists_each_command_once_under_a_heading(ws):
    out = ws.run("--help", code=0).out
    names = [line.split()[0] for line in out.splitlines() if line.startswith("  ") and line[2].islower()]
    assert names == list(COMMANDS)
    assert "\nDeploy:\n  plan " in out
    assert "...\n" not in out.partition("\n")[2]
