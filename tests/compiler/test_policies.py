"""Policies on powers, policies that would check nothing, and policies as gates."""

import pytest

from tests.support.builders import acp_agent, agent_route, builtin_agent

REFUND = {"tool": "billing/refund"}
UNASKED = REFUND | {"unasked": True}
ASKS = {"mode": "interactive"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
OPEN = agent_route(auth_policy={"require_virtual_key": False})
PROVIDER = {"kind": "Provider", "id": "us-east", "provider_type": "openai"}
LLM_ROUTE = {
    "kind": "LLMRoute",
    "id": "llm-support",
    "protocol": "openai",
    "match_policy": {"path_prefix": "/llm"},
    "auth_policy": {"require_virtual_key": True},
    "target_policy": {"provider_target": {"provider_id": "us-east"}},
}


def billing(*tools, **builtin):
    selection = {"mcp_service_id": "billing", "tools": list(tools) or None}
    return builtin_agent(services=["billing"], tools=[selection], **builtin)


def at(path, schema):
    for field in reversed(path.split(".")):
        schema = {"properties": {field: schema}}
    return schema


def write(ws, *objects, project=None, **policy):
    ws.write("agentcfg.yaml", {"name": "p", "secrets": ["HIDDEN"], **(project or {})})
    ws.write("policy.yaml", {"kind": "Policy", "id": "ours", "message": "Not that.", **policy})
    for number, document in enumerate(objects):
        ws.write(f"{number}.yaml", document)


def errors(ws):
    return [found for found in ws.findings() if found["severity"] == "error"]


@pytest.mark.parametrize(
    ("forbid", "objects", "place"),
    [
        (REFUND, [billing("look", "refund")], "tools[0].tools[1]"),
        (REFUND, [billing()], "builtin.tools[0]"),
        (REFUND, [billing("look")], None),
        ({"tool": ["web/*", "*/ref*"]}, [billing("refund")], "tools[0].tools[0]"),
        (UNASKED, [billing("refund")], "tools[0].tools[0]"),
        (UNASKED, [billing("refund", permissions=ASKS)], None),
        (UNASKED, [billing("refund", permissions={"mode": "auto_approve"})], "permissions.mode"),
        (
            UNASKED,
            [billing(permissions=ASKS | {"auto_approve_tools": ["billing/refund"]})],
            "auto_approve_tools[0]",
        ),
        ({"unasked": True}, [acp_agent(permission_mode="auto_approve")], "permission_mode"),
        ({"together": ["*/look", ["*/pay", "*/refund"]]}, [billing("look", "refund")], "tools[0].tools[0]"),
        ({"together": ["*/look", "*/pay"]}, [billing("look", "refund")], None),
        ({"caller": "anyone"}, [billing(), OPEN], "require_virtual_key"),
        (REFUND | {"caller": "anyone"}, [billing("refund"), OPEN], "tools[0].tools[0]"),
        (REFUND | {"caller": "anyone"}, [billing("refund"), agent_route()], None),
        ({"provider": "us-*"}, [billing(), PROVIDER, LLM_ROUTE], "model.llm_route_id"),
        ({"provider": "eu-*"}, [billing(), PROVIDER, LLM_ROUTE], None),
    ],
)
def test_a_finding_stands_at_the_line_that_grants_the_power(ws, forbid, objects, place):
    write(ws, *objects, forbid=forbid)
    found = errors(ws)
    assert [each["rule"] for each in found] == (["ours"] if place else [])
    for each in found:
        assert each["path"].endswith(place)


@pytest.mark.parametrize(
    ("scope", "count"), [({"agents": ["sup*"]}, 1), ({"agents": ["coder"]}, 0), ({"except": ["sup*"]}, 0)]
)
def test_agents_and_except(ws, scope, count):
    write(ws, billing(), acp_agent(), forbid=REFUND, **scope)
    assert len(errors(ws)) == count


@pytest.mark.parametrize(
    ("forbid", "agent"),
    [
        ({"caller": "anyone"}, billing()),
        ({"provider": "us-*"}, billing()),
        (REFUND, billing("${HIDDEN}")),
        (UNASKED, billing("refund", permissions=ASKS | {"auto_approve_tools": ["billing/${HIDDEN}"]})),
    ],
)
def test_what_the_sources_cannot_tell_fails(ws, forbid, agent):
    write(ws, agent, forbid=forbid)
    assert ["can't tell" in found["message"] for found in errors(ws)] == [True]
    assert "private-words" not in ws.run("plan", env={"HIDDEN": "private-words"}, code=1).text


@pytest.mark.parametrize(
    ("forbid", "meant"),
    [
        ({"tool": "billing/refnud"}, "billing/refund"),
        ({"tool": ["mail/send", "*/refunds"]}, "*/refund"),
        ({"together": ["biling/*", "mail/send"]}, "billing/*"),
        ({"provider": "us-eats"}, "us-east"),
        ({"tool": "billing/wipe"}, None),
        ({"tool": "mail/refund"}, None),
        ({"provider": "vendor-*"}, None),
        (UNASKED, None),
    ],
)
def test_a_near_miss_of_a_name_in_use_is_an_error(ws, forbid, meant):
    write(ws, billing("refund", permissions=ASKS), PROVIDER, LLM_ROUTE, forbid=forbid)
    found = ws.run("validate", "--format", "json", code=1 if meant else 0).json["diagnostics"]
    hint = f'did you mean "{meant}"? If not, add `# agentcfg: ignore[misspelt-power]`'
    expected = [("misspelt-power", "policy.yaml", hint)] if meant else []
    assert [(each["rule"], each["file"], each["hint"]) for each in found] == expected
    ws.write("policy.yaml", "# agentcfg: ignore[misspelt-power]\n" + (ws.root / "policy.yaml").read_text())
    assert ws.findings() == []
    ws.run("plan", code=0)


def test_applies_to(ws):
    write(
        ws,
        billing(),
        agent_route(),
        applies_to="AgentRoute",
        require=at("match_policy", {"required": ["host"]}),
    )
    assert [(found["rule"], found["file"]) for found in errors(ws)] == [("ours", "1.yaml")]


@pytest.mark.parametrize(
    "policy",
    [
        {},
        {"forbid": {}},
        {"require": {}},
        {"forbid": {"tool": "refund"}},
        {"forbid": REFUND, "agents": ["suport"]},
        {"forbid": REFUND, "except": ["*"]},
        {"forbid": REFUND, "applies_to": "Provider"},
        {"forbid": REFUND, "require": {"required": ["id"]}},
        {"forbid": REFUND, "when": {"required": ["nmae"]}},
        {"require": at("runtime.builtin.permissions.auto_aprove_tools", {"maxItems": 0})},
        {"require": at("runtime.builtin.tools.mcp_service_id", {"const": "a"})},
        {"require": {"$defs": {"a": {"not": {"required": ["nmae"]}}}, "$ref": "#/$defs/a"}},
        {"require": at("name", {"maximum": 3})},
        {"require": at("name", {"format": "emial"})},
        {"require": {"then": {"required": ["id"]}}},
        {"forbid": REFUND, "when": at("runtime.type", {"const": "buitin"})},
        {"forbid": REFUND, "when": at("runtime.type", {"enum": ["acp", "buitin"]})},
        {"forbid": REFUND, "when": at("runtime.type", {"pattern": "^buit"})},
        {"forbid": REFUND, "when": at("runtime.builtin.permissions.mode", {"const": "Interactive"})},
        {"forbid": REFUND, "when": at("disabled", {"const": "false"})},
        {"forbid": REFUND, "when": at("disabled", {"type": "string"})},
        {"forbid": REFUND, "when": at("runtime.acp.idle_ttl", {"const": "5m"})},
        {"require": at("runtime.type", {"not": {"const": "apc"}})},
        {"require": {"if": at("runtime.type", {"const": "apc"}), "then": {"required": ["description"]}}},
        {"require": {"$defs": {"a": {"const": "apc"}}} | at("runtime.type", {"not": {"$ref": "#/$defs/a"}})},
        {
            "applies_to": "LLMRoute",
            "when": at("kind", {"const": "LLMRoute"}),
            "require": {"required": ["id"]},
        },
        {
            "applies_to": "LLMRoute",
            "require": at("target_policy.credential_type_order", {"not": {"contains": {"const": "oauth"}}}),
        },
        {"require": DRAFT_7 | {"dependentRequired": {"id": ["name"]}}},
        {"require": DRAFT_7 | {"definitions": {"a": {}}, "$ref": "#/definitions/a", "required": ["id"]}},
    ],
)
def test_a_policy_that_would_check_nothing_is_an_error(ws, policy):
    write(ws, billing("look"), **policy)
    assert [(found["rule"], found["file"]) for found in errors(ws)] == [("invalid-policy", "policy.yaml")]


@pytest.mark.parametrize(
    "require",
    [
        at("runtime.acp.env.ANY_NAME", {"maxLength": 3}),
        at(
            "runtime.type",
            {"enum": ["acp", "of-a-later-gateway"], "not": {"pattern": "^ht", "type": "string"}},
        ),
        at("runtime.acp.permission_mode", {"not": {"enum": ["auto_approve", "", None]}}),
        at("runtime.acp.idle_ttl", {"maximum": 10**12, "not": {"const": 1, "type": "number"}}),
        DRAFT_7 | {"if": {"required": ["id"]}, "then": at("name", {"minLength": 1, "minItems": 1})},
        {
            "additionalProperties": {"$ref": "#"},
            "items": {"$ref": "#"},
            "dependencies": {"cwd": ["agent_type"]},
        },
    ],
)
def test_a_sound_schema_passes(ws, require):
    write(ws, acp_agent(), require=require)
    assert errors(ws) == []


@pytest.mark.parametrize("key", ["when", "require"])
def test_a_pattern_that_is_given_up_on_is_an_error(ws, key):
    schemas = {"require": {"required": ["id"]}}
    schemas[key] = at("runtime.builtin.system_prompt", {"pattern": ".*(?<!no )refund"})
    write(ws, billing(system_prompt="Be kind. " * 600 + "\nGive a refund."), severity="warning", **schemas)
    assert [(found["rule"], found["file"]) for found in errors(ws)] == [("invalid-policy", "0.yaml")]


@pytest.mark.parametrize(
    ("project", "edit", "held"),
    [
        ({"rules": {"ours": "off"}}, {}, True),
        ({}, {"severity": "warning"}, True),
        ({}, {"id": "another", "forbid": UNASKED}, True),
        ({}, {"except": ["support"]}, True),
        ({}, {"message": "Other words."}, False),
    ],
)
def test_a_weaker_policy_waits_for_approval(ws, project, edit, held):
    gate = {"approval": {"require": "risky"}}
    write(ws, billing("look"), forbid=REFUND)
    ws.run("apply", "--yes", code=0)
    write(ws, project=gate, forbid=REFUND)
    ws.run("apply", "--yes", code=0)
    write(ws, project=gate | project, **{"forbid": REFUND, **edit})
    before = ws.run("plan", "--format", "json").json
    assert [risk["rule"] for risk in before["gate_risks"]] == ["gate-loosened"] * held
    assert (ws.run("apply", "--yes").code != 0) == held
    after = ws.run("plan", "--format", "json").json
    assert (after["plan_id"], after["gate_risks"]) == (before["plan_id"], before["gate_risks"])


def test_a_misspelt_value_in_when_is_shown_with_the_one_that_was_meant(ws):
    write(ws, billing("look"), forbid=REFUND, when=at("runtime.type", {"enum": ["acp", "buitin"]}))
    [found] = errors(ws)
    assert found["path"].endswith("type.enum[1]") and found["hint"] == 'did you mean "builtin"?'


def test_the_spelling_of_a_providers_type_does_not_get_it_past_a_policy(ws):
    schemas = {"when": at("provider_type", {"const": "openai"}), "require": {"required": ["base_url"]}}
    write(ws, PROVIDER | {"provider_type": " OpenAI"}, applies_to="Provider", **schemas)
    assert [found["rule"] for found in errors(ws)] == ["ours"]
