import json
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentcfg import Manager, RefusedError
from agentcfg.apply.journal import Journal
from agentcfg.data.hashes import digest
from agentcfg.plan.saved import read_plan_file
from agentcfg.schema.check import schema_findings
from tests.support.builders import builtin_agent
from tests.support.gateway_project import write_project

pytestmark = pytest.mark.usefixtures("quick_scrypt")

NEW = [builtin_agent("a", system_prompt="new"), builtin_agent("b"), builtin_agent("d")]


@pytest.fixture
def saved(site):
    """A plan that updates a, leaves b, deletes c and creates d."""
    site.deploy(*(builtin_agent(name) for name in "abc"))
    site.define(*NEW)
    site.ws.run("plan", "--prune", "--out", "saved.plan", code=0)
    return site.ws.root / "saved.plan"


def refused(site, *arguments):
    before = site.stored()
    problem = site.refusal("apply", "--plan", "saved.plan", *arguments)
    assert site.stored() == before
    return problem["message"]


@pytest.mark.parametrize("flags", [[], ["--prune"]])
def test_it_is_applied_unasked_and_once(site, saved, flags):
    assert schema_findings("plan-file", json.loads(saved.read_text())) == []
    site.ws.run("apply", "--plan", saved, *flags, code=0)
    assert list(site.stored()) == ["a", "b", "d"]
    assert site.history()[0]["plan_id"] == json.loads(saved.read_text())["plan_id"]
    assert "stale" in refused(site)


def test_it_is_refused_if_the_sources_compile_differently(site, saved):
    site.define(*NEW, builtin_agent("e"))
    assert "the sources now compile differently" in refused(site)
    site.define(*reversed(NEW))
    site.ws.run("apply", "--plan", saved, code=0)


@pytest.mark.parametrize("touched", "acd")
def test_it_is_refused_if_an_object_that_it_touches_changed(site, saved, touched):
    if touched == "d":
        with Manager(site.store) as manager:
            manager.create(builtin_agent("d"))
    else:
        site.hotfix(touched, description="hotfix")
    assert f'agent "{touched}" changed in the store' in refused(site)


def test_an_unrelated_change_is_neither_a_refusal_nor_overwritten(site, saved):
    site.hotfix("b", description="hotfix")
    site.ws.run("apply", "--plan", saved, code=0)
    assert site.stored()["b"]["description"] == "hotfix"
    assert [(change["id"], change["drift"]) for change in site.plan()["changes"]] == [("b", True)]


def test_it_is_refused_if_its_route_was_taken_meanwhile(site, saved):
    with Manager(site.store) as manager:
        manager.create(builtin_agent("stranger", route="llm-d"))
    assert "already belongs" in refused(site)


def test_it_is_refused_for_another_target_or_other_flags(site, saved):
    assert 'not "other.db"' in refused(site, "--store", "other.db")
    assert not (site.ws.root / "other.db").exists()
    assert "without --adopt" in refused(site, "--adopt")
    assert "another --target" in refused(site, "--target", "a")
    site.configure(environments={"prod": {"store": site.store}})
    assert 'for environment "default", not "prod"' in refused(site, "--env", "prod")
    assert 'no environment "default"' in site.ws.run("apply", "--plan", saved, code=64).err
    site.configure(name="rival")
    assert 'for project "shop"' in refused(site)


def test_it_is_refused_if_what_it_deletes_is_now_protected(site, saved):
    site.configure(protect=["c"])
    assert "stale" in refused(site)


def test_it_may_lie_among_the_sources(site):
    site.define(builtin_agent())
    site.ws.run("plan", "--out", "agents/plan.json", code=0)
    site.ws.run("apply", "--plan", "agents/plan.json", code=0)


def test_what_cant_be_saved_says_why(site):
    site.define(builtin_agent())
    assert "can't save the plan" in site.refusal("plan", "--out", "missing/saved.plan")["message"]
    site.ws.run("plan", "--no-secrets", "--out", "saved.plan", code=64)
    assert not (site.ws.root / "saved.plan").exists()
    assert "is not a plan" in site.refusal("plan", "--out", "agents/0.json")["message"]
    assert site.changes() == {"support": "create"}


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda text: text[:100], "cut short"),
        (lambda text: "[" * 100_000, "not JSON"),
        (lambda text: "[]", "not a saved plan"),
        (lambda text: text.replace('"new"', '"innocent"'), "was edited"),
        (lambda text: text.replace('"format_version": 3', '"format_version": 4'), "format version 4"),
    ],
)
def test_a_damaged_file_is_refused(site, saved, damage, reason):
    saved.write_text(damage(saved.read_text()))
    assert reason in refused(site)


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "kind", "prune"]), inner)
    ),
    max_leaves=4,
)


def test_the_loader_gives_a_well_formed_plan_or_a_refusal(saved):
    text = saved.read_bytes()
    original = json.loads(text)

    def with_value(key, value):
        data = original | {key: value, "checksum": ""}
        return json.dumps(data | {"checksum": digest(data)}).encode()

    spliced = st.builds(
        lambda at, junk: text[:at] + junk + text[at + 1 :], st.integers(0, len(text)), st.binary()
    )

    @settings(max_examples=150)
    @given(st.binary() | spliced | st.builds(with_value, st.sampled_from(sorted(original)), _JSON))
    def check(content):
        saved.write_bytes(content)
        try:
            loaded = read_plan_file(saved)
        except RefusedError as refusal:
            assert refusal.rule == "invalid-plan-file"
        else:
            assert schema_findings("plan-file", loaded) == []

    check()


def test_a_plan_that_fails_on_risk_is_not_saved(site):
    site.define(builtin_agent(services=["s"], tools=[{"mcp_service_id": "s"}]))
    assert "not saved" in site.ws.run("plan", "--fail-on-risk", "--out", "risky.plan", code=1).err
    assert not (site.ws.root / "risky.plan").exists()


def test_plan_prints_the_command_that_carries_it_out(site):
    site.define(*NEW)
    err = site.ws.run("plan", "agents/0.json", "--store", "my store.db", "--out", "p.plan", code=0).err
    site.ws.run(*shlex.split(err.splitlines()[-1])[1:], code=0)


def test_a_plan_given_as_a_path_gets_a_hint(site, saved):
    assert "--plan saved.plan" in site.ws.run("apply", "-y", "saved.plan", code=64).err


def test_it_is_applied_in_the_environment_that_it_names(ws):
    ws.write("agentcfg.yaml", {"name": "p", "environments": {"dev": {}, "prod": {}}})
    ws.write("a.yaml", builtin_agent())
    ws.run("plan", "--env", "prod", "--out", "prod.plan", code=0)
    assert 'for environment "prod", not "dev"' in ws.run("apply", "--plan", "prod.plan", "--env", "dev").err
    ws.run("apply", "--plan", "prod.plan", code=0)
    assert [ws.run("plan", "--env", env, "--detailed-exitcode").code for env in ("dev", "prod")] == [2, 0]


@pytest.mark.parametrize(
    ("word", "then"),
    [("it", "nothing"), ("${WORD}", "nothing"), ("${WORD}", "a kill"), ("${WORD}", "an edit")],
)
def test_another_projects_refreshes_leave_it_valid(ws, gateway, monkeypatch, word, then):
    secret = {"WORD": "a-secret-word-0451"}

    def define_bot(text):
        bot = builtin_agent("bot", route="chat", system_prompt=f"{text} {word}.")
        write_project(ws, gateway.url, [bot], name="theirs", secrets=["WORD"])

    def route_to(name):
        provider = {"kind": "Provider", "id": name, "provider_type": "openai", "api_key": "unused"}
        route = {"kind": "LLMRoute", "id": "chat", "protocol": "openai"}
        route |= {"target_policy": {"provider_target": {"provider_id": name}}}
        write_project(ws, gateway.url, [provider, route])
        return ws.run("apply", "--yes", code=0).out

    route_to("first")
    define_bot("Say")
    ws.run("apply", "--yes", env=secret, code=0)
    define_bot("Sing")
    ws.run("plan", "--out", "saved.plan", env=secret, code=0)
    assert "1 refreshed" in route_to("second")
    with monkeypatch.context() as patch:
        if then == "a kill":
            patch.setattr(Journal, "end", lambda *_: None)
        assert "1 refreshed" in route_to("third")
    if then == "an edit":
        gateway.put(builtin_agent("bot", route="chat", system_prompt="Say another."))
    define_bot("Sing")
    result = ws.run("apply", "--plan", "saved.plan", env=secret, code=int(then == "an edit"))
    assert ('agent "bot" changed in the store' in result.err) == (then == "an edit")
