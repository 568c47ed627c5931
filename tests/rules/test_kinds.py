"""The rules of the supporting kinds that no recording reaches, and the examples of their page."""

import re

import pytest

from agentcfg.model.kinds import BY_DOCUMENT
from tests.support.workspace import REPO

PROVIDER = {"kind": "Provider", "id": "main", "provider_type": "openai"}
MODEL = {"kind": "ManagedModel", "provider_id": "main", "upstream_model": "org/model"}
SERVICE = {"kind": "MCPService", "id": "docs", "name": "Docs", "transport": "stdio", "command": "docs"}
KEY = {"kind": "VirtualKey", "id": "web"}
KEYED = {"auth_policy": {"require_virtual_key": True}}


def route(**policy):
    return {"kind": "LLMRoute", "id": "chat", "protocol": "openai", "target_policy": policy, **KEYED}


def target(name, **candidate):
    return {"name": name, "candidates": [{"provider_id": "main", "upstream_model": "m", **candidate}]}


def direct(**policy):
    return route(provider_target={"provider_id": "main"}, **policy)


def logical(**policy):
    return route(model_targets=[target("fast", default=True), target("smart")], **policy)


@pytest.mark.parametrize(
    ("document", "rule", "path"),
    [
        (PROVIDER | {"id": "/"}, "reserved-id", "id"),
        (MODEL | {"upstream_model": "/"}, "reserved-id", "upstream_model"),
        (PROVIDER | {"network": {"max_retries": 0}}, "doubtful-number", "network.max_retries"),
        (PROVIDER | {"network": {"proxy_url": "proxy:3128"}}, "invalid-endpoint", "network.proxy_url"),
        (
            PROVIDER | {"options": {"a": {"client_secret": "x"}}},
            "literal-credential",
            "options.a.client_secret",
        ),
        (direct() | {"description": f"Call it with ghp_{'a1' * 18}."}, "literal-credential", "description"),
        (KEY | {"id": f"vk-{'a' * 43}"}, "literal-credential", "id"),
        (PROVIDER | {"default_model": "$MODEL"}, "foreign-placeholder", "default_model"),
        (SERVICE | {"args": ["--token", "x"]}, "literal-credential", "args[1]"),
        (SERVICE | {"args": ["--header", "Authorization: Bearer x"]}, "literal-credential", "args[1]"),
        (SERVICE | {"args": ["https://h.example/?token=x"]}, "literal-credential", "args[0]"),
        (direct() | {"auth_policy": {}}, "open-route", "auth_policy.require_virtual_key"),
        ({"kind": "MCPRoute", "service_id": "docs"}, "open-route", "auth_policy.require_virtual_key"),
        ({"kind": "MCPRoute", "id": " ", "service_id": "a/b", **KEYED}, "reserved-id", "service_id"),
        (direct(credential_selector="random"), "invalid-value", "credential_selector"),
        (direct(credential_type_order=["api_key", "api_key"]), "invalid-value", "credential_type_order[1]"),
        (logical(credential_scope_order=["provider_id"]), "invalid-value", "credential_scope_order"),
        (logical(credential_scope_order=["model_custom"] * 2), "invalid-value", "credential_scope_order[1]"),
        (logical(default_model="smart"), "bad-default-model", "default_model"),
        (
            route(model_targets=[target("a", default=True), target("b", default=True)]),
            "bad-default-model",
            "model_targets[1].candidates[0].default",
        ),
        (route(provider_target="main"), "wrong-type", "provider_target"),
        (KEY | {"expires_at": "2030-02-30T00:00:00Z"}, "invalid-value", "expires_at"),
        (KEY | {"rate_limits": {"mcp": {"requests_per_minute": 0, "burst": 1}}}, "invalid-value", "minute"),
    ],
)
def test_one_fault_gives_one_finding(ws, document, rule, path):
    ws.write("a.yaml", document)
    [found] = ws.findings(".")
    assert found["rule"] == rule and found["path"].endswith(path) and found["hint"]


@pytest.mark.parametrize(
    "document",
    [
        PROVIDER | {"api_key": "${KEY}", "network": {"extra_headers": {"X-Title": "Support"}}},
        PROVIDER | {"network": {"proxy_url": "socks5://${USER}:${PASSWORD}@proxy:1080"}},
        MODEL,
        SERVICE | {"args": ["--port", "80"], "env": {"LOG": "info", "TOKEN": "${TOKEN}"}},
        direct(provider_id="main"),
        logical(default_model="fast", credential_scope_order=["provider_id", "model_custom"]),
        KEY,
        PROVIDER | {"id": "sk-support-2025-assistant"},
    ],
)
def test_good_input_gives_no_finding(ws, document):
    ws.write("a.yaml", document)
    assert ws.findings(".") == []


def test_the_examples_in_the_manual_are_valid(ws):
    blocks = re.findall(
        r"```yaml\n(.*?)```", (REPO / "docs/reference/kinds.md").read_text("utf-8"), re.DOTALL
    )
    ws.write("all.yaml", "---\n".join(blocks))
    assert len(blocks) == 6 and ws.findings(".") == []


def test_a_managed_section_holds_only_objects(ws):
    ws.write(
        "a.yaml",
        {"apiVersion": "gateway.agw/v1alpha1", "kind": "GatewayBundle", "virtualKeys": [{"id": "a"}, "b"]},
    )
    assert [found["path"] for found in ws.findings(".")] == ["virtualKeys[1]"]


@pytest.mark.parametrize(
    ("document", "key", "stored"),
    [
        (MODEL | {"credential_scope": " \u0130A\u03a3 "}, "credential_scope", "ia\u03c3"),
        (MODEL | {"credential_scope": "${SCOPE}"}, "credential_scope", "team"),
        (PROVIDER | {"options": {"most": 1.7e308}}, "options", {"most": 1.7e308}),
        (KEY | {"expires_at": "0001-01-01T02:00:00+02:00"}, "expires_at", "0001-01-01T00:00:00Z"),
    ],
)
def test_a_value_compiles_to_what_the_gateway_makes_of_it(ws, document, key, stored):
    ws.write("agentcfg.yaml", {"name": "p", "secrets": ["SCOPE"]})
    ws.write("a.yaml", document)
    compiled = ws.run("compile", "--show-secrets", "--format", "json", env={"SCOPE": "Team"}, code=0).json
    assert compiled[BY_DOCUMENT[document["kind"]].json_key][0][key] == stored


def test_a_secret_keeps_its_name_in_a_field_that_is_stored_in_lower_case(ws):
    ws.write("agentcfg.yaml", {"name": "p", "secrets": ["SCOPE"]})
    ws.write("a.yaml", MODEL | {"credential_scope": "${SCOPE}"})
    ws.write("b.yaml", PROVIDER)
    assert "secret SCOPE" in ws.run("plan", env={"SCOPE": "Team"}, code=0).out
