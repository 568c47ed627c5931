"""A plan says whether agents could answer: each finding is held to what the gateway double then does."""

import math

import pytest

from tests.support.builders import builtin_agent
from tests.support.every_kind import define_all, every_kind
from tests.support.gateway_objects import Refused
from tests.support.gateway_project import write_project

PROVIDER = {"kind": "Provider", "id": "main", "provider_type": "openai", "api_key": "unused"}
KEYLESS = {"kind": "Provider", "id": "main", "provider_type": "ollama"}
SERVICE = {"kind": "MCPService", "id": "docs", "name": "Docs", "transport": "stdio", "command": "docs"}
NO_TOOLS = {"enabled": True, "capability_overrides": {"streaming": True}}
OFF = {"enabled": False, "capability_overrides": {}}


def model(name="small", **fields):
    return {"kind": "ManagedModel", "provider_id": "main", "upstream_model": name, **fields}


def route(name="fast", models=("small",), **policy):
    candidates = [{"provider_id": "main", "upstream_model": each} for each in models]
    return {
        "kind": "LLMRoute",
        "id": "chat",
        "protocol": "openai",
        "match_policy": {"path_prefix": "/llm"},
        "auth_policy": {"require_virtual_key": True},
        "target_policy": {"model_targets": [{"name": name, "candidates": candidates}], **policy},
    }


def bot(name="fast", **builtin):
    tools = [{"mcp_service_id": "docs", "tools": ["search"]}]
    block = {"model": {"llm_route_id": "chat", "model": name}, "permissions": {"mode": "interactive"}}
    return builtin_agent("bot", route="chat", services=["docs"], tools=tools, **block, **builtin)


def planned(ws, *, env=None):
    found = ws.run("plan", "--format", "json", env=env).json["diagnostics"]
    wanted = [each for each in found if each["rule"] not in ("literal-credential", "unusable-route")]
    return [(each["severity"], each["rule"]) for each in wanted], " ".join(each["message"] for each in wanted)


def answers(gateway):
    try:
        return bool(gateway.turn("bot"))
    except Refused:
        return False


CASES = {
    "sound": ([model(), route()], bot(), None),
    "default": ([model(), route(default_model="fast")], bot(""), None),
    "one candidate has tools": (
        [model(**NO_TOOLS), model("big"), route(models=["small", "big"])],
        bot(),
        None,
    ),
    "not offered": ([model(), route()], bot("fsat"), ("error", "unknown-model")),
    "none named": ([model(), route()], bot(""), ("error", "unknown-model")),
    "no tools": ([model(**NO_TOOLS), route()], bot(), ("error", "model-without-tools")),
    "disabled": ([model(**OFF), route()], bot(), ("warning", "unusable-model")),
}


@pytest.mark.parametrize(("others", "agent", "finding"), CASES.values(), ids=CASES)
def test_a_model_is_checked_in_the_sources_and_on_the_gateway(ws, gateway, others, agent, finding):
    write_project(ws, gateway.url, [PROVIDER, SERVICE, *others, agent])
    found = [(each["severity"], each["rule"]) for each in ws.findings() if "model" in each["rule"]]
    assert found == [finding] * bool(finding)
    for document in (PROVIDER, SERVICE, *others):
        gateway.put(document)
    gateway.tools["docs"] = ["search"]
    write_project(ws, gateway.url, [agent])
    assert planned(ws)[0] == found
    gateway.put(agent)
    assert answers(gateway) == (finding is None)
    assert planned(ws)[0] == [("warning", rule) for _, rule in found]


@pytest.mark.parametrize("with_backup", [False, True])
def test_a_candidate_of_a_disabled_provider_does_not_answer(ws, gateway, with_backup):
    chat, backup = route(), [PROVIDER | {"id": "backup"}, model(provider_id="backup", **NO_TOOLS)]
    if with_backup:
        candidate = {"provider_id": "backup", "upstream_model": "small"}
        chat["target_policy"]["model_targets"][0]["candidates"].append(candidate)
    write_project(ws, gateway.url, [PROVIDER | {"disabled": True}, SERVICE, model(), chat, bot(), *backup])
    ws.run("validate", code=0)
    [hint] = [each["hint"] for each in ws.findings() if each["rule"] == "unusable-model"]
    assert hint == 'define and enable provider "main"'


def test_the_model_of_a_sub_agent_is_checked(ws, gateway):
    child = {"name": "helper", "description": "Helps.", "model": {"llm_route_id": "chat", "model": "fsat"}}
    agent = bot(topology={"kind": "supervisor", "sub_agents": [child]})
    write_project(ws, gateway.url, [PROVIDER, SERVICE, model(), route(), agent])
    shown = ws.run("validate", code=1).text
    assert 'does not offer the model "fsat"' in shown and 'did you mean "fast"?' in shown


def test_a_candidate_needs_its_managed_model(either_site):
    define_all(either_site, [PROVIDER, route()])
    refusal = either_site.refusal("plan")
    assert refusal["rule"] == "missing-reference" and 'no managed model "main/small"' in refusal["message"]
    define_all(either_site, [PROVIDER, route(), model()])
    either_site.apply()
    define_all(either_site, [PROVIDER, route(), model(**OFF)])
    assert ("warning", "disabled-target") in planned(either_site.ws)[0]
    define_all(either_site, [PROVIDER, route()])
    refusal = either_site.refusal("plan", "--prune")
    assert (
        refusal["message"] == 'managed model "main/small" can\'t be deleted while LLM route "chat" names it'
    )


@pytest.mark.parametrize(
    ("after", "rule"),
    [([model(), route("quick")], "unknown-model"), ([model(**NO_TOOLS), route()], "model-without-tools")],
)
def test_a_plan_may_not_break_the_agent_of_another(ws, gateway, after, rule):
    write_project(ws, gateway.url, [PROVIDER, SERVICE, model(), route()])
    ws.run("apply", "--yes", code=0)
    gateway.put(bot())
    write_project(ws, gateway.url, [PROVIDER, SERVICE, *after])
    found, text = planned(ws)
    assert found == [("error", rule)] and 'this plan breaks agent "bot"' in text


def test_a_model_from_a_secret_is_not_shown(ws, gateway):
    write_project(ws, gateway.url, [PROVIDER, SERVICE, model(), route(), bot("${NAME}")], secrets=["NAME"])
    assert "hidden-name" not in ws.run("plan", env={"NAME": "hidden-name"}).text


def test_a_closed_list_of_models_is_no_error_for_a_project_without_any(ws, gateway):
    for document in (PROVIDER, SERVICE, model(), route()):
        gateway.put(document)
    write_project(ws, gateway.url, [route(), bot()])
    gateway.fail(403, when=lambda request: "/models/" in request.path, times=math.inf)
    assert "gave 403, so references to those are not checked" in ws.run("plan", code=0).out


@pytest.mark.parametrize("own", [4, 2, 1], ids=["provider", "route", "agent"])
@pytest.mark.parametrize("credential", [None, {"disabled": True}, {}])
def test_a_provider_needs_a_key_or_a_credential(ws, gateway, own, credential):
    documents = [SERVICE, KEYLESS, model(), route(), bot()]
    for document in documents:
        gateway.put(document)
    if credential is not None:
        gateway.credentials["c"] = {"provider_id": "main", "provider_type": "ollama", **credential}
    write_project(ws, gateway.url, documents[-own:])
    assert planned(ws)[0] == ([] if answers(gateway) else [("warning", "no-credential")])
    assert answers(gateway) == (credential == {})


def test_a_key_that_the_plan_removes_does_not_count(ws, gateway):
    write_project(ws, gateway.url, [KEYLESS | {"api_key": "unused"}])
    ws.run("apply", "--yes", code=0)
    write_project(ws, gateway.url, [KEYLESS])
    assert planned(ws)[1] == 'provider "main" has no `api_key`, and no stored credential'
    gateway.fail(403, when=lambda request: "credentials" in request.path)
    assert "credentials can't be read" in planned(ws)[1]


def test_a_provider_type_that_is_switched_off_is_refused(ws, gateway):
    gateway.types_off = {"openai"}
    write_project(ws, gateway.url, [PROVIDER])
    shown = ws.run("apply", "--yes", code=1).err
    assert 'error[provider-type-off]: the gateway has switched off the type of provider "main"' in shown
    assert gateway.writes == []


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_a_new_object_is_shown_without_its_defaults(site, form):
    documents = every_kind()
    documents[0]["network"]["max_retries"] = 5
    define_all(site, documents)
    shown = site.ws.run("plan", "--format", form, code=0).out
    for default in ("max_idle_connections", "expires_at", "disabled: false", "credential_", "kind: single"):
        assert default not in shown
    for written in ("max_retries: 5", "enabled: false", "require_virtual_key: true", "api_key: "):
        assert written in shown
    assert "max_idle_connections" in site.ws.run("plan", "--format", "json").out
