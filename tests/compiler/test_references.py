"""Ids that the sources name and do not define."""

import pytest

from tests.support.builders import acp_agent, agent_route

PROVIDER = {"kind": "Provider", "id": "main", "provider_type": "openai"}
SERVICE = {"kind": "MCPService", "id": "docs", "name": "Docs", "transport": "stdio", "command": "docs"}
KEYED = {"auth_policy": {"require_virtual_key": True}}


def llm_route(provider):
    policy = {"provider_target": {"provider_id": provider}}
    return {"kind": "LLMRoute", "id": "chat", "protocol": "openai", "target_policy": policy, **KEYED}


def found(ws, *documents, **settings):
    ws.write("agentcfg.yaml", {"name": "shop", **settings})
    for number, document in enumerate(documents):
        ws.write(f"{number}.yaml", document)
    return ws.findings()


@pytest.mark.parametrize(
    ("defined", "naming", "selector"),
    [
        ([PROVIDER], llm_route("mian"), "provider/mian"),
        ([PROVIDER], {"kind": "ManagedModel", "provider_id": "mian", "upstream_model": "m"}, "provider/mian"),
        ([SERVICE], {"kind": "MCPRoute", "service_id": "doc", **KEYED}, "mcp_service/doc"),
        ([llm_route("main")], acp_agent() | {"routes": {"llm_route_ids": ["caht"]}}, "llm_route/caht"),
        ([llm_route("main")], {"kind": "VirtualKey", "id": "k", "allowed_route_ids": ["caht"]}, "caht"),
    ],
)
def test_it_warns_only_beside_others_of_the_kind_and_until_the_hint_is_followed(
    ws, defined, naming, selector
):
    assert found(ws, naming) == []
    [warning] = found(ws, naming, *defined)
    assert (warning["rule"], warning["severity"], warning["file"]) == (
        "undefined-reference",
        "warning",
        "0.yaml",
    )
    assert warning["hint"].startswith("did you mean") and f'list "{selector}" under' in warning["hint"]
    assert found(ws, external=[selector]) == found(ws, released=[selector]) == []
    assert len(found(ws, external=["agent/*"])) == 1


def test_a_key_may_name_a_route_of_any_kind(ws):
    key = {"kind": "VirtualKey", "id": "k", "allowed_route_ids": ["chat", "door", "theirs"]}
    documents = (key, llm_route("main"), acp_agent(), agent_route("coder", id="door"))
    assert found(ws, *documents, external=["mcp_route/their*"]) == []


def test_each_environment_has_its_own_objects_and_external_list(ws):
    documents = (PROVIDER, PROVIDER | {"id": "stub", "only_in": ["dev"]}, llm_route("stub"))
    environments = {"dev": {}, "staging": {}, "prod": {"external": ["stub"]}}
    [warning] = found(ws, *documents, environments=environments)
    assert warning["environments"] == ["staging"]


def test_a_derived_list_is_checked_at_its_node(ws):
    builtin = {"model": {"llm_route_id": "caht"}}
    agent = {"id": "a", "name": "A", "runtime": {"type": "builtin", "builtin": builtin}}
    [warning] = found(ws, agent, llm_route("main"))
    assert warning["path"] == "runtime.builtin.model.llm_route_id"


def test_a_secret_or_a_broken_file_gives_no_second_finding(ws):
    assert found(ws, PROVIDER, llm_route("${ID}"), secrets=["ID"]) == []
    findings = found(ws, PROVIDER, llm_route("other"), "kind: Provider\nid: other\noptions: [\n")
    assert [each["rule"] for each in findings] == ["yaml-syntax"]


def test_a_misspelt_kind_in_external_is_reported(ws):
    findings = found(ws, PROVIDER, llm_route("theirs"), external=["providers/theirs"])
    assert [each["rule"] for each in findings] == ["undefined-reference", "misspelt-kind"]
