import pytest

from tests.support.builders import builtin_agent


@pytest.fixture(autouse=True)
def project(ws):
    ws.write("agentcfg.yaml", {"name": "p", "environments": {"dev": {}, "prod": {}}})
    ws.write("a.yaml", builtin_agent())


def test_the_last_value_counts_with_a_warning(ws):
    run = ws.run("plan", "--env", "dev", "--env=prod", "--format", "json", code=0)
    assert run.json["environment"] == "prod"
    assert "warning[repeated-option]: --env is given 2 times, and only the last counts" in run.err


def test_a_subcommand_warns_too_and_shows_no_value(ws):
    run = ws.run("approvals", "list", "--env", "dev", "--store", "hunter2.db", "--store", "b.db")
    assert "--store is given 2 times" in run.err and "hunter2" not in run.text


@pytest.mark.parametrize("words", ["--var A=1 --var B=2", "--strict --strict", "--env dev -- --env x"])
def test_what_may_be_repeated_is_quiet(ws, words):
    assert "repeated-option" not in ws.run("validate", *words.split()).text


def test_looking_for_them_leaves_the_short_help_option(ws):
    with ws.spawn("schema", "-h") as process:  # click remembers a command's help option in each process
        assert process.communicate()[0].startswith("Usage: agentcfg schema")
