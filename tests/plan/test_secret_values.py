"""Secrets that are empty, or that end in white space."""

import pytest

import agentcfg
from tests.support.builders import acp_agent, builtin_agent

LIVE, EMPTY = {"KEY": "planted"}, {"KEY": ""}


def holder(name="coder", **acp):
    return acp_agent(name, env={"A": "${KEY}"}, **acp)


def stored_secret(site):
    return site.stored()["coder"]["runtime"]["acp"]["env"]["A"]


@pytest.fixture
def site(site):
    site.configure(secrets=["KEY"])
    site.deploy(holder(), env=LIVE)
    return site


def test_an_empty_secret_is_never_written(either_site):
    either_site.configure(secrets=["KEY"])
    either_site.define(holder())
    assert either_site.refusal("apply", "--yes", env=EMPTY)["rule"] == "empty-secret"
    either_site.apply(env=LIVE)
    for command in (["plan"], ["apply", "--yes"]):
        problem = either_site.refusal(*command, env=EMPTY)
        assert (problem["rule"], problem["severity"]) == ("empty-secret", "error")
        assert problem["file"] == "agents/0.json"
    assert stored_secret(either_site) == "planted"


@pytest.mark.parametrize("value", ["", "\n", " "])
def test_a_saved_plan_cant_write_an_empty_secret(site, value):
    site.ws.run("plan", "--out", "saved.plan", env={"KEY": "rotated"}, code=0)
    assert site.refusal("apply", "--plan", "saved.plan", env={"KEY": value})["rule"] == "empty-secret"
    assert stored_secret(site) == "planted"


def test_an_approval_cant_be_spent_on_an_empty_secret(site):
    site.configure(secrets=["KEY"], approval={"require": "always"})
    rotated = {"KEY": "rotated"}
    plan_id = site.apply("--as", "ann", "--format", "json", env=rotated, code=3).json["plan_id"]
    site.ws.run("approvals", "approve", plan_id, "--as", "bo", code=0)
    assert site.refusal("apply", "--yes", "--as", "ann", env=EMPTY)["rule"] == "empty-secret"
    assert stored_secret(site) == "planted"
    assert "Approved by bo" in site.apply("--as", "ann", env=rotated).out


def test_the_python_api_refuses_an_empty_secret(site, monkeypatch):
    monkeypatch.setenv("KEY", "")
    desired = agentcfg.compile_project(project=site.ws.root)
    with pytest.raises(agentcfg.RefusedError, match="KEY"):
        agentcfg.plan_project(desired)


def test_only_turning_the_rule_off_lets_an_empty_secret_through(site):
    site.configure(secrets=["KEY"], rules={"empty-secret": "warning"})
    site.ws.write(
        "agents/more.yaml",
        b"# agentcfg: ignore[empty-secret]\nid: more\nname: More\n"
        b"runtime: {type: acp, acp: {agent_type: codex, cwd: /srv, env: {A: '${KEY}'}}}\n",
    )
    for target in ("coder", "more"):
        assert site.refusal("plan", "--target", target, env=EMPTY)["rule"] == "empty-secret"
    site.configure(secrets=["KEY"], rules={"empty-secret": "off"})
    shown = site.apply(env=EMPTY).text
    assert "[empty-secret]" not in shown and "no longer stops a plan for `empty-secret`" in shown
    assert stored_secret(site) == ""


def test_an_empty_secret_outside_the_target_is_not_read(site):
    site.define(holder(), builtin_agent())
    assert "empty-secret" not in site.apply("--target", "support", env=EMPTY).text
    assert stored_secret(site) == "planted"


def test_one_empty_secret_is_one_error(site):
    site.define(*map(holder, "abcdefgh"))
    [problem] = site.ws.run("plan", "--format", "json", env=EMPTY, code=1).json["diagnostics"]
    assert 'agent "a"' in problem["message"] and "more" in problem["message"]


@pytest.mark.parametrize("value", ["pasted\n", "pasted\r", "pasted\r\n", "pasted ", "pasted\t", " pasted"])
def test_a_secret_with_white_space_around_it_replaces_no_working_one(site, value):
    result = site.apply(env={"KEY": value}, code=1)
    assert "error[untrimmed-secret]: the secret KEY" in result.err and "pasted" not in result.text
    assert stored_secret(site) == "planted"
    source = site.ws.root / "agents/0.json"
    site.ws.write("agents/0.yaml", "# agentcfg: ignore[untrimmed-secret]\n" + source.read_text())
    source.unlink()
    site.apply(env={"KEY": value})
    assert stored_secret(site) == value


@pytest.mark.parametrize("value", ["two words\nand a line", "-----BEGIN KEY-----\nabc\n-----END KEY-----\n"])
def test_a_secret_of_several_lines_is_no_finding(site, value):
    assert site.plan(env={"KEY": value})["diagnostics"] == []
