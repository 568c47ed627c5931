"""Cases whose verdicts and normalized forms come from the gateway's own logic."""

import json
import re

import pytest
from ruamel.yaml import YAML

from agentcfg.rules.catalog import RULES
from tests.support.workspace import REPO

CASES = [json.loads(line) for line in (REPO / "tests/data/conformance.jsonl").read_bytes().splitlines()]
FACTORY = ("--factory", "linked-factory")

# How the path of the error ends, for each rule of the contract.
KEYS = {
    "A01": "PORT|disabled|tools", "A02": "max_tokens|idle_ttl", "A03": "temperature", "A04": "created_at",
    "A05": "id", "A06": "name", "A07": "type", "A08": "type", "A09": "acp", "A10": "agent_type",
    "A11": "cwd", "A12": "cwd", "A13": r"allowed_roots\[0\]", "A14": "cwd", "A15": "permission_mode",
    "A16": "max_instances", "A17": r"env\[.*\]", "A18": r"env\[.*\]", "A19": r"env\.\w+", "A20": "mode",
    "A21": "adapter_command", "A22": "http|endpoint", "A23": "builtin", "A24": "llm_route_id",
    "A25": "llm_route_id", "A26": "max_retries", "A27": "mcp_service_id", "A28": "mcp_service_id",
    "A29": "max_tokens", "A30": "retry", "A31": "topology", "A32": "plan_execute", "A33": "kind",
    "A34": "sub_agents", "A35": "sub_agents", "A36": "factory", "A37": "kind", "A38": "factory",
    "A39": "factory", "A40": "retry", "A41": "tools", "A42": "max_iterations", "A43": "max_iterations",
    "A44": "name", "A45": "name", "A46": r"limits\.\w+", "A47": "mode", "A48": "timeout_seconds|max_pending",
    "A49": "auto_approve_tools", "A50": r"auto_approve_tools\[\d\]", "A51": r"auto_approve_tools\[\d\]",
    "A52": "toolsearch", "A53": r"middlewares\.\w+\.\w+", "A54": "docs", "A55": "path", "A56": "path",
    "A57": "content", "A59": "skills", "A60": "name", "A61": "name", "A62": "content",
    "A64": "max_agent_depth", "A65": r"budget\.\w+",
}  # fmt: skip


def cases(wanted):
    return pytest.mark.parametrize("case", [c for c in CASES if wanted(c)], ids=lambda case: case["name"])


def write(ws, case, form="json"):
    source = json.loads(json.dumps(case["input"]).replace("${", "$${"))
    if form == "yaml":
        YAML(typ="safe", pure=True).dump(source, ws.root / "agent.yaml")
        return "agent.yaml"
    return ws.write("agent.json", json.dumps(source, indent="\t", ensure_ascii=form == "json").encode()).name


@cases(lambda case: not case["accept"])
def test_a_rejected_case_gives_its_one_error_at_the_right_key(ws, case):
    result = ws.run("validate", write(ws, case), *FACTORY, "--format", "json", code=1)
    [error] = [found for found in result.json["diagnostics"] if found["severity"] == "error"]
    assert case["rule"] in RULES[error["rule"]].contract
    assert re.search(rf"(^|\.)({KEYS[case['rule']]})$", error["path"])
    assert error["line"] and error["column"] and error["hint"]


def accepted_forms():
    """JSON is written without escapes too, where that gives another file."""
    for case in (case for case in CASES if case["accept"] and not case.get("lenient")):
        is_ascii = json.dumps(case["input"]) == json.dumps(case["input"], ensure_ascii=False)
        for form in ("json", "yaml") if is_ascii else ("json", "unescaped json", "yaml"):
            yield pytest.param(case, form, id=f"{case['name']}-{form}")


@pytest.mark.unmeasured
@pytest.mark.parametrize(("case", "form"), [*accepted_forms()])
def test_an_accepted_case_compiles_to_its_normalized_form(ws, case, form):
    if "empty-name-list" in case["name"]:
        ws.write("agentcfg.yaml", {"name": "demo", "rules": {"empty-tool-list": "warning"}})
    result = ws.run("compile", write(ws, case, form), *FACTORY, "--show-secrets", "--format", "json", code=0)
    assert result.json["agents"] == [case["normalized"]]
    assert list(result.json["agents"][0]) == list(case["normalized"])


@cases(lambda case: case.get("lenient"))
def test_a_lenient_case_gives_a_finding(ws, case):
    numbers = {n for found in ws.findings(write(ws, case), *FACTORY) for n in RULES[found["rule"]].contract}
    assert case["lenient"][:3] in numbers
