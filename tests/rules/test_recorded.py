"""`validate` against what the gateway's own code answered, for the supporting kinds and for bundles."""

import json

import pytest

from agentcfg.model.kinds import AGENT_KINDS, KINDS
from tests.support.workspace import REPO

RECORDED = REPO / "tests/data/recorded"
FILES = ("providers", "managed-models", "llm-routes", "mcp-services", "mcp-routes", "virtual-keys")
BY_PATH = {spec.api_path: spec for spec in KINDS.values() if spec.name not in AGENT_KINDS}
FRAME = {"apiVersion": "gateway.agw/v1alpha1", "kind": "GatewayBundle"}
TARGET = "target_policy.model_targets"

# By scenario, the keys of the errors of each create that has any, in order.
REFUSED = {
    "id-missing-or-blank": ["id", "id"],
    "decode-errors": ["disabled", "id"],
    "managed-models/decode-errors": ["enabled", "capability_overrides capability_overrides.context_window"],
    "mcp-routes/id-missing-or-blank": [],
    "type-missing": ["provider_type"],
    "key-blank": ["provider_id", "upstream_model"],
    "target-missing-or-unknown": [
        *("target_policy", "target_policy", "target_policy.type"),
        *("target_policy.provider_target.provider_id", TARGET),
    ],
    "protocols": ["protocol", "protocol"],
    "credential-type-names": ["target_policy.credential_type_order[0]"],
    "logical-target-refusals": [
        *(f"{TARGET}[0].name", f"{TARGET}[1].name", f"{TARGET}[0].candidates"),
        *(f"{TARGET}[0].candidates[0].upstream_model", f"{TARGET}[0].candidates[1]"),
        "target_policy.model_selector_strategy",
        *["target_policy.fallback.max_num"] * 2,
    ],
    "name-required": ["name"],
    "transport-refusals": ["transport"] * 4,
    "auth-types": ["auth.type"] * 2,
    "env-and-args-must-be-text": ["env.PORT", "args[0]", "args"],
    "mcp-routes/id-with-slash": ["id"],
    "id-other-slashes": ["id"] * 3,
    "generated-id-from-service-with-slash": ["service_id"],
    "rate-limits-are-strict": ["rate_limits.acp", "rate_limits.llm.rpm", "rate_limits.llm.burst"],
}
# The same for creates that the gateway took, but with a loss, or to no use.
LOST = {
    "unknown-and-view-keys-dropped": ["colour source read_only Disabled"],
    "managed-models/unknown-and-view-keys-dropped": [
        "id disabled display_name description capabilities created_at"
    ],
    "enabled-false-alone-becomes-true": ["enabled"],
    "overrides-without-enabled-is-disabled": ["capability_overrides"],
    "null-overrides": ["enabled"],
    "direct-provider-spellings": ["target_policy.provider_id"],
    "type-inference-drops-other-half": [
        *(TARGET, "target_policy.provider_id"),
        "target_policy.default_model target_policy.fallback",
    ],
    "target-missing-or-unknown": ["target_policy.kind"],
    "protocols": ["protocol", "protocol"],
    "headers-dropped": ["headers"],
    "mcp-routes/id-dots": ["id"],
    "misspelt-auth-leaves-route-open": ["auth_policy.require_virtual_keys"],
    "client-key-ignored-on-create": ["key"],
    "routes-not-checked-or-normalized": ["allowed_route_ids[3]"],
    "rate-limits-are-strict": ["rate_limit"],
}
# Bundles that the gateway takes, with the error for what it would lose.
STRICTER = {
    "empty": "no-sources",
    "null-section": "no-sources",
    "unknown-section": "unknown-key",
    "provider-misspelt-key": "unknown-key",
    "model-enabled-false": "reversed-enabled",
    "llm-route-protocol-unknown": "invalid-value",
    "mcp-route-misspelt-auth": "unknown-key",
    "key-with-secret": "unknown-key",
    "all-kinds": "unknown-model",  # its agent names no model, and its route has no default
}
# Bundles that name something which they lack. Another project may own it, so that is for a plan to judge.
LEFT_TO_THE_PLAN = {"key-route-not-in-bundle"}


def recorded(file):
    return [json.loads(line) for line in (RECORDED / f"{file}.jsonl").read_text("utf-8").splitlines()]


def creates(scenario):
    for step in scenario["steps"]:
        spec = BY_PATH.get(step["path"].partition("?")[0])
        if spec and step["method"] == "POST" and isinstance(step.get("body"), dict):
            yield spec, step


def errors(ws, bundle):
    ws.write("agentcfg.yaml", "name: demo\n")
    ws.write("bundle.yaml", bundle)
    return [found for found in ws.findings() if found["severity"] == "error"]


SCENARIOS = {
    f"{file}/{case['name']}": case for file in FILES for case in recorded(file) if any(creates(case))
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_create_is_an_error_at_its_key_or_compiles_to_what_was_stored(ws, name):
    refused, lost, earlier = [], [], {}
    for spec, step in creates(SCENARIOS[name]):
        body, answer = step["body"], step["response"]
        if "UNIQUE" in answer.get("error", ""):
            both = {section: list(items) for section, items in earlier.items()}
            both.setdefault(spec.section, []).append(body)
            assert [found["rule"] for found in errors(ws, FRAME | both)] == ["duplicate-id"]
        elif found := errors(ws, FRAME | {spec.section: [body]}):
            keys = " ".join(error["path"].partition("].")[2] for error in found)
            (lost if step["status"] == 201 else refused).append(keys)
        else:
            compiled = ws.run("compile", "--show-secrets", "--format", "json", code=0).json
            [wire] = compiled[spec.json_key]
            if step["status"] == 201:
                hidden = spec.view_fields | {"created_at", "updated_at"}
                assert wire == {key: value for key, value in answer.items() if key not in hidden}
                earlier.setdefault(spec.section, []).append(body)
            else:
                assert "managed by the server" in answer["error"]
                assert wire.keys().isdisjoint(("created_at", "updated_at"))
    for keys, table in ((refused, REFUSED), (lost, LOST)):
        assert keys == table.get(name, table.get(name.partition("/")[2], []))


@pytest.mark.parametrize("case", recorded("bundles"), ids=lambda case: case["name"])
def test_a_bundle_gets_the_gateways_verdict(ws, case):
    rules = {found["rule"] for found in errors(ws, case["bundle"])}
    if case["name"] in STRICTER:
        assert case["ok"] and rules == {STRICTER[case["name"]]}
    elif case["ok"] or case["name"] in LEFT_TO_THE_PLAN:
        assert rules == set()
    else:
        assert rules - {"no-sources"}, case["message"]
