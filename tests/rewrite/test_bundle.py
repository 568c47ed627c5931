import pytest
import yaml

from tests.support.builders import acp_agent, agent_route, builtin_agent

BUNDLE = ("compile", "--format", "bundle")
SECRET = {"TOKEN": "hunter2"}


@pytest.fixture(autouse=True)
def project(ws):
    ws.write("agentcfg.yaml", {"name": "p", "sources": ["agents"], "secrets": ["TOKEN"], "vars": {"M": "on"}})


@pytest.mark.parametrize("flags", [(), ("--show-secrets",)])
def test_secrets_stay_references_and_the_bundle_compiles_to_the_same_objects(ws, flags):
    ws.write("agents/a.yaml", acp_agent(env={"KEY": "${TOKEN}"}, default_model="${M}", idle_ttl="5m"))
    ws.write("agents/b.yaml", builtin_agent(system_prompt="One\n$5 and $NAME and $${a b}"))
    ws.write("agents/r.yaml", agent_route())
    result = ws.run(*BUNDLE, *flags, env=SECRET, code=0)
    bundle = yaml.safe_load(result.out)
    assert list(bundle) == ["apiVersion", "kind", "agents", "agentRoutes"]
    acp = bundle["agents"][0]["runtime"]["acp"]
    assert (acp["env"], acp["default_model"], acp["idle_ttl"]) == ({"KEY": "${TOKEN}"}, "on", 300 * 10**9)
    assert "hunter2" not in result.text

    as_json = ("compile", "--format", "json", "--show-secrets")
    before = ws.run(*as_json, env=SECRET, code=0).json
    for path in (ws.root / "agents").iterdir():
        path.unlink()
    ws.write("agents/bundle.yaml", result.out.replace("${a b}", "$${a b}"))
    assert ws.run(*as_json, env=SECRET, code=0).json == before


def test_a_literal_reference_is_an_error_at_its_line(ws):
    path = ws.write("agents/a.yaml", builtin_agent(system_prompt="Write $${HOME}."))
    line = next(n for n, text in enumerate(path.read_text().splitlines(), 1) if "HOME" in text)
    result = ws.run(*BUNDLE, code=1)
    assert result.out == ""
    assert f"agents/a.yaml:{line}:" in result.err and "has no escape" in result.err


@pytest.mark.parametrize(
    "agent",
    [acp_agent(env={"A": "hunter2"}), builtin_agent(system_prompt="See https://me:hunter2@example.com")],
)
def test_a_sensitive_literal_needs_show_secrets(ws, agent):
    ws.write("agents/a.yaml", agent)
    refused = ws.run(*BUNDLE, code=1)
    assert refused.out == "" and "--show-secrets" in refused.err and "hunter2" not in refused.err
    assert "hunter2" in ws.run(*BUNDLE, "--show-secrets", code=0).out


def test_paths_narrow_it_but_a_route_brings_its_agent(ws):
    for name in ("support", "other"):
        ws.write(f"agents/{name}.yaml", builtin_agent(name))
    ws.write("agents/route.yaml", agent_route())
    bundle = yaml.safe_load(ws.run(*BUNDLE, "agents/route.yaml", code=0).out)
    assert [agent["id"] for agent in bundle["agents"]] == ["support"]
