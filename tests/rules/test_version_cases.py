"""Cases whose verdicts were reasoned from the source of each gateway version."""

import json

import pytest

from agentcfg.model.kinds import KINDS
from tests.support.builders import card_agent
from tests.support.gateway_double import GatewayDouble
from tests.support.workspace import REPO

CASES = [json.loads(line) for line in (REPO / "tests/data/version-cases.jsonl").read_bytes().splitlines()]
# How the path of an error ends, for each rule that a case names.
KEYS = {
    **dict.fromkeys(("H02", "H03", "H04", "H05"), "card_url"),
    **dict.fromkeys(("X02", "C02", "C03"), "_route_ids[0]"),
    "H06": "protocol", "H07": "timeout_seconds", "A01": "timeout_seconds", "C06": "path_prefix",
    "R01": "protocol", "R02": "host", "R03": "methods", "R04": "agent_id",
}  # fmt: skip
WOULD_LOSE = {"endpoint-and-card": "unknown-key", "foreign-http-block": "foreign-runtime"}
LEFT_OUT = {
    "llm_routes": {"protocol": "openai", "target_policy": {"provider_target": {"provider_id": "main"}}},
    "mcp_routes": {"service_id": "files"},
}


def cases(wanted):
    return pytest.mark.parametrize("case", [c for c in CASES if wanted(c)], ids=lambda case: case["name"])


def loss(case):
    return WOULD_LOSE.get(case["name"].partition("@")[0])


def needs_gateway(case):
    """Sources may disable an a2a route's agent: only a plan knows whether the route is written."""
    return case["why"].startswith(("C03", "R04: the target is disabled")) or "not_ready" in case.get(
        "given", ()
    )


def given(case):
    """What the case takes to exist, as documents in an order in which a gateway takes them."""
    lists = case.get("given", {})
    if case["kind"] == "agent_route" and "agents" not in lists:
        old = {"id": "reviewer", "name": "R", "runtime": {"type": "http", "http": {"endpoint": "https://r"}}}
        lists = {**lists, "agents": [old if case["version"] < "v0.6" else card_agent("reviewer")]}
    return [
        spec.as_document(LEFT_OUT.get(spec.json_key, {}) | item)
        for spec in KINDS.values()
        for item in lists.get(spec.json_key, ())
    ]


def write(ws, case, others):
    own = KINDS[case["kind"]].as_document(case["input"])
    ws.write("a.yaml", "\n---\n".join(json.dumps(item, indent=1) for item in (*others, own)))
    return "a.yaml", "--gateway-version", case["version"], "--format", "json"


def assert_refused(result, case):
    errors = [found for found in result.json["diagnostics"] if found["severity"] == "error"]
    assert any(found["path"].endswith(KEYS[case["why"][:3]]) for found in errors), errors
    assert all(found["line"] and found["hint"] for found in errors)


@cases(lambda case: not case["accept"] and not needs_gateway(case))
def test_a_refused_case_is_an_error_offline(ws, case):
    assert_refused(ws.run("validate", *write(ws, case, given(case)), code=1), case)


@cases(lambda case: case["accept"] and not loss(case))
def test_an_accepted_case_compiles_to_what_is_stored(ws, case):
    compiled = ws.run("compile", *write(ws, case, given(case)), code=0).json
    assert case["normalized"] in compiled[KINDS[case["kind"]].json_key]


@cases(loss)
def test_what_the_gateway_would_lose_is_an_error(ws, case):
    result = ws.run("validate", *write(ws, case, ()), code=1)
    assert [found["rule"] for found in result.json["diagnostics"]] == [loss(case)]


@cases(lambda case: not case["accept"] and "given" in case)
def test_a_conflict_with_what_the_gateway_holds_changes_nothing(ws, case):
    with GatewayDouble(case["version"][1:]) as gateway:
        gateway.put({"kind": "Provider", "id": "main", "provider_type": "openai"})
        for document in given(case):
            gateway.put(document)
        gateway.not_ready.update(case["given"].get("not_ready", ()))
        before = gateway.contents()
        targets = [item for item in given(case) if item["id"] == case["input"].get("agent_id")]
        result = ws.run(
            "apply", "--yes", "--store", gateway.url, "--ledger", "l.db", *write(ws, case, targets), code=1
        )
        assert gateway.contents() == before
        if gateway.not_ready:
            assert "not A2A proxy ready" in result.text
        else:
            assert not gateway.writes
            assert_refused(result, case)
