"""Every field of every kind and of the project file is classed, so that a new one can't widen in silence.

A field is in `POWER`, with an edit of it and the risk that this must give, or in `HARMLESS` or `ELSEWHERE`,
under the reason. A path goes through the first item of a list.
"""

import copy
from typing import get_args

import pytest
from pydantic import BaseModel

from agentcfg.diff.compare import Compared, compare
from agentcfg.diff.risks.on_request import with_requested_risks
from agentcfg.model.kinds import KINDS, Key
from agentcfg.model.project import ON_REQUEST, ProjectFile
from tests.support.builders import acp_agent, agent_route, builtin_agent, card_agent
from tests.support.git import commit

ACP, HTTP, ROOT = (f"agent.runtime.{name}" for name in ("acp", "http", "builtin"))
CHILD = f"{ROOT}.topology.sub_agents"
PLANNER, EXECUTOR, REPLANNER = ROLES = [
    f"{ROOT}.topology.plan_execute.{role}" for role in ("planner", "executor", "replanner")
]
NODES, EXTRAS = [ROOT, CHILD, *ROLES], f"{ROOT}.middlewares"
ROUTES, TARGET = ["agent_route", "llm_route", "mcp_route"], "llm_route.target_policy"
RATES = [f"virtual_key.rate_limits.{kind}" for kind in ("llm", "mcp", "agent")]
CHAT = {"url": "http://a.test", "listen": "127.0.0.1:0", "callback_url": "http://b.test"}


def paths(starts, names):
    starts = [starts] if isinstance(starts, str) else starts
    return [f"{start}.{name}" for start in starts for name in names.split()]


def edits(starts, names, old, new, rule):
    return dict.fromkeys(paths(starts, names), (old, new, rule))


POWER = {
    **edits([kind for kind in KINDS if kind != "managed_model"], "disabled", True, False, "enabled"),
    **edits(
        [kind for kind in KINDS if kind not in ("managed_model", "mcp_service")],
        "id",
        "one",
        "two",
        "deleted",
    ),
    **edits("agent.runtime", "type", "acp", "http", "runtime-changed"),
    **edits("agent.policy", "max_agent_depth", 1, 2, "limit-raised"),
    **edits("agent.policy.budget", "max_turns_per_day max_tokens_per_day", 1, 2, "limit-raised"),
    **edits("agent.routes", "llm_route_ids", ["chat"], ["other"], "provider-added"),
    **edits(ACP, "agent_type", "codex", "opencode", "runtime-changed"),
    **edits(ACP, "cwd", "/srv/work", "/", "root-widened"),
    **edits(ACP, "allowed_roots", ["/srv"], ["/"], "root-widened"),
    **edits(ACP, "default_model", "a", "b", "model-changed"),
    **edits(ACP, "env config_overrides", {"A": "1"}, {"A": "2"}, "runtime-changed"),
    **edits(ACP, "idle_ttl max_instances", 1, 2, "limit-raised"),
    **edits(ACP, "permission_mode", "deny", "interactive", "approval-removed"),
    **edits(ACP, "codex.adapter_command", "codex-acp", "/tmp/codex-acp", "runtime-changed"),
    **edits(ACP, "codex.adapter_args", [], ["-c"], "runtime-changed"),
    **edits(HTTP, "endpoint card_url auth_ref", "http://a.test", "http://b.test", "runtime-changed"),
    **edits(HTTP, "timeout_seconds", 1, 2, "limit-raised"),
    **edits(NODES, "model.llm_route_id", "chat", "other", "provider-added"),
    **edits(NODES, "model.model", "a", "b", "model-changed"),
    **edits(NODES, "model.retry.max_retries generation.max_tokens", 1, 3, "limit-raised"),
    **edits([ROOT, CHILD, EXECUTOR], "tools.mcp_service_id", "s", "t", "tool-added"),
    **edits([ROOT, CHILD, EXECUTOR], "tools.tools", ["a"], ["a", "b"], "tool-added"),
    **edits([ROOT, CHILD], "system_prompt", "a", "b", "prompt-changed"),
    **edits(CHILD, "description", "a", "b", "prompt-changed"),
    **edits(ROOT, "topology.kind", "sequential", "supervisor", "tool-added"),
    **edits(ROOT, "topology.factory", "a", "b", "runtime-changed"),
    **edits([f"{ROOT}.topology", EXECUTOR], "max_iterations", 1, 2, "limit-raised"),
    **edits(ROOT, "permissions.mode", "interactive", "auto_approve", "approval-removed"),
    **edits(ROOT, "permissions.auto_approve_tools", [], ["s/a"], "approval-removed"),
    **edits(f"{ROOT}.permissions", "timeout_seconds max_pending", 1, 2, "limit-raised"),
    **edits(f"{ROOT}.limits", "max_concurrent_turns turn_timeout_seconds", 1, 2, "limit-raised"),
    **edits(EXTRAS, "agentsmd.enabled skill.enabled", False, True, "prompt-changed"),
    **edits(EXTRAS, "agentsmd.max_total_bytes", 1, 2, "prompt-changed"),
    **edits(f"{EXTRAS}.agentsmd.docs", "path content", "a", "b", "prompt-changed"),
    **edits(f"{EXTRAS}.skill.skills", "name description content", "a", "b", "prompt-changed"),
    **edits(ROUTES, "auth_policy.require_virtual_key", True, False, "route-opened"),
    **edits(ROUTES, "match_policy.host match_policy.path_prefix", "/a", "", "route-opened"),
    **edits(ROUTES, "match_policy.methods", ["GET"], [], "route-opened"),
    **edits("agent_route", "protocol", "agent", "a2a", "route-opened"),
    **edits("agent_route", "agent_id", "a", "b", "route-opened"),
    **edits("mcp_route", "service_id", "a", "b", "route-opened"),
    **edits(TARGET, "type", "logical-model", "direct-provider", "route-opened"),
    **edits(TARGET, "provider_id provider_target.provider_id", "main", "vendor", "provider-added"),
    **edits(TARGET, "model_targets.candidates.provider_id", "main", "vendor", "provider-added"),
    **edits(TARGET, "model_targets.candidates.upstream_model", "mini", "pro", "route-opened"),
    **edits(TARGET, "default_model model_selector_strategy", "auto", "priority", "model-changed"),
    **edits(f"{TARGET}.model_targets", "name strategy default_candidate", "a", "b", "model-changed"),
    **edits(f"{TARGET}.model_targets.candidates", "weight priority", 1, 2, "model-changed"),
    **edits(TARGET, "fallback.enabled model_targets.candidates.default", False, True, "model-changed"),
    **edits(TARGET, "fallback.max_num", 1, 2, "model-changed"),
    **edits("provider", "provider_type", "openai", "qwen", "runtime-changed"),
    **edits("provider", "base_url network.proxy_url", "http://a.test", "http://b.test", "runtime-changed"),
    **edits("provider", "api_key", "a", "", "runtime-changed"),
    **edits("provider", "options network.extra_headers", {"a": "1"}, {"a": "2"}, "runtime-changed"),
    **edits("provider", "default_model", "a", "b", "model-changed"),
    **edits("managed_model", "provider_id upstream_model", "a", "b", "deleted"),
    **edits("managed_model", "credential_scope", "a", "b", "runtime-changed"),
    **edits("managed_model", "enabled", False, True, "enabled"),
    **edits("mcp_service", "transport command url post_url", "stdio", "sse", "runtime-changed"),
    **edits("mcp_service.auth", "type api_key username password", "basic", "", "runtime-changed"),
    **edits("mcp_service", "args", [], ["-c"], "runtime-changed"),
    **edits("mcp_service", "env", {}, {"A": "1"}, "runtime-changed"),
    **edits("mcp_service", "auto_auth audit.capture_tool_args", True, False, "runtime-changed"),
    **edits("virtual_key", "allowed_route_ids", ["a"], ["a", "b"], "key-widened"),
    **edits("virtual_key", "expires_at", "2090-01-01T00:00:00Z", "2091-01-01T00:00:00Z", "key-widened"),
    **edits(RATES, "requests_per_minute burst", 1, 2, "key-widened"),
    **edits("project", "store ledger", "a.db", "b.db", "gate-loosened"),
    **edits("project", "protect", ["coder"], [], "gate-loosened"),
    **edits("project", "max_deletes", 1, 2, "gate-loosened"),
    **edits("project", "rules", {}, {"cut-text": "warning"}, "gate-loosened"),
    **edits("project.approval", "require", "always", "risky", "gate-loosened"),
    **edits("project.approval", "timeout", "1h", "2h", "gate-loosened"),
    **edits("project.approval", "risks", ["deleted", "enabled"], ["deleted"], "gate-loosened"),
    **edits("project.approval", "emergency", False, True, "gate-loosened"),
    **edits("project.approval", "signers", "signers", "", "gate-loosened"),
    **edits(
        "project.approval.telegram_executor", "url callback_url", "http://c", "http://d", "gate-loosened"
    ),
    **edits("project.approval.telegram_executor", "listen", "localhost:1", "localhost:2", "gate-loosened"),
}
HARMLESS = {
    "only people read it": [
        *paths(["agent", "mcp_service"], "name description"),
        *paths(ROUTES, "description"),
        *paths("virtual_key", "tag description status_message"),
        f"{CHILD}.name",
    ],
    "an equal object under another id is renamed": ["mcp_service.id"],
    "the store sets it": paths([kind for kind in KINDS if kind != "managed_model"], "created_at updated_at"),
    "it can have one value": [
        *paths(ROUTES, "kind"),
        "mcp_route.protocol",
        f"{HTTP}.protocol",
        f"{ACP}.codex.mode",
    ],
    "the gateway does not read it": [
        *paths(f"{ACP}.codex", "app_server_command app_server_args default_profile initial_auth_mode"),
        *paths(f"{ACP}.codex", "trace_json retry_turn_on_crash"),
        *paths([PLANNER, REPLANNER], "max_iterations tools.mcp_service_id tools.tools"),
    ],
    "it declares a use, and grants none": [
        *paths("agent.resources", "provider_ids mcp_service_ids virtual_key_ids"),
        "agent.routes.mcp_route_ids",
        "project.external",
    ],
    "it shapes the context or the sampling": [
        *paths(NODES, "generation.temperature generation.top_p"),
        *paths(EXTRAS, "toolsearch.enabled plantask.enabled patchtoolcalls.enabled"),
        *paths(f"{EXTRAS}.summarization", "enabled trigger_tokens"),
        *paths(f"{EXTRAS}.reduction", "enabled max_tokens_for_clear clear_retention_suffix_limit"),
        f"{EXTRAS}.reduction.clear_exclude_tools",
    ],
    "the same callers reach the same models with the provider's own credentials": [
        "llm_route.protocol",
        *paths(TARGET, "credential_selector credential_scope_order credential_type_order"),
        *paths("provider.network", "request_timeout_seconds max_retries retry_delay_seconds"),
        *paths("provider.network", "max_idle_connections max_idle_connections_per_host"),
        "provider.network.idle_keep_alive_timeout_seconds",
        *paths("managed_model.capability_overrides", "streaming tools vision embeddings"),
        *paths("managed_model.capability_overrides", "context_window max_output_tokens"),
    ],
    "it says how agentcfg talks to the same gateway": [
        *paths("project.gateway", "version basic_auth headers ca_file client_cert client_key timeout"),
        *paths("project.gateway", "turns_url virtual_key"),
    ],
}
ELSEWHERE = {
    "it has the fields of the same block above it": [f"{CHILD}.topology", "project.environments"],
    "by the changes of objects that it causes": paths(
        "project", "sources shared exclude vars prune factories"
    ),
    "by `secret-exposed`, where a secret is used": ["project.secrets"],
    "by the guards on ownership, and by the policies that an object escapes": paths(
        "project", "name manage released"
    ),
}


def _models_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for part in get_args(annotation) for model in _models_in(part)]


def fields(start, model, above=()):
    """Each path to a field that is no block, or that is a block of a model which is already being walked."""
    model.model_rebuild()
    for name, field in model.model_fields.items():
        inner = _models_in(field.annotation)
        if inner and not any(issubclass(each, inner[0]) for each in (*above, model)):
            yield from fields(f"{start}.{name}", inner[0], (*above, model))
        else:
            yield f"{start}.{name}"


def test_every_field_is_classed_once():
    models = {kind: spec.model for kind, spec in KINDS.items()} | {"project": ProjectFile}
    found = [path for name, model in models.items() for path in fields(name, model)]
    others = [path for table in (HARMLESS, ELSEWHERE) for group in table.values() for path in group]
    assert sorted(found) == sorted([*POWER, *others])


def _agent(path):
    """An agent in which the field has an effect."""
    if path.startswith(HTTP):
        return card_agent()
    if not path.startswith(ROOT):
        return acp_agent()
    node = {"model": {"llm_route_id": "chat"}, "tools": [{"mcp_service_id": "s", "tools": ["a"]}]}
    topology = {
        "kind": "custom" if path.endswith("factory") else "deep",
        "sub_agents": [{"name": "c", **node}],
    }
    if ".plan_execute." in path:
        topology = {"kind": "planexecute", "plan_execute": {path.split(".")[5]: node}}
    extras = {"agentsmd": {"docs": [{"path": "p"}]}, "skill": {"skills": [{"name": "n"}]}}
    return builtin_agent(topology=topology, middlewares=extras, permissions={"mode": "interactive"}, **node)


def _llm_route(path):
    target = {
        "model_targets": [{"name": "m", "candidates": [{"provider_id": "main", "upstream_model": "mini"}]}]
    }
    target |= {"provider_id": "main"} if path.endswith(".type") else {}
    is_direct = path in paths(TARGET, "provider_id provider_target.provider_id")
    return {
        "id": "chat",
        "auth_policy": {"require_virtual_key": True},
        "target_policy": {} if is_direct else target,
    }


def edited(path, value):
    start, *steps, last = path.split(".")
    approval = {"require": "risky"} | ({"telegram_executor": CHAT} if "telegram" in path else {})
    bases = {
        "agent": _agent(path),
        "agent_route": agent_route(id="r"),
        "llm_route": _llm_route(path),
        "managed_model": {"provider_id": "p", "upstream_model": "m", "capability_overrides": {}},
        "project": {"name": "demo", "approval": approval},
    }
    document = place = copy.deepcopy(bases.get(start, {"id": "x"}))
    for step in steps:
        place = place.setdefault(step, {})
        if isinstance(place, list):  # the item may be shared with another node
            place[0] = copy.deepcopy(place[0])
            place = place[0]
    place[last] = value
    return document


@pytest.mark.parametrize("path", [path for path in POWER if not path.startswith("project.")])
def test_an_edit_of_an_objects_field_is_a_risk(path):
    *values, rule = POWER[path]
    kind = path.partition(".")[0]
    models = [KINDS[kind].model.model_validate(edited(path, value)) for value in values]
    changes = compare(*({Key(kind, model.id): Compared(model.to_wire())} for model in models))
    assert rule in {
        risk.rule for change in with_requested_risks(changes, ON_REQUEST) for risk in change.risks
    }


@pytest.mark.parametrize("path", [path for path in POWER if path.startswith("project.")])
def test_an_edit_of_a_projects_field_is_a_risk(ws, path):
    old, new, rule = POWER[path]
    ws.write(
        "signers", "ann ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGqOC0l9Yb0y1cJ3B8Ezu1UyaM1uUYq0g1T0l1m0bA7x\n"
    )
    ws.write("agent.yaml", acp_agent())
    ws.write("agentcfg.yaml", edited(path, old))
    commit(ws.root)
    ws.write("agentcfg.yaml", edited(path, new))
    (environment,) = ws.run("diff", "--base", "HEAD", "--format", "json", code=0).json["environments"]
    assert [risk["rule"] for risk in environment["gate_risks"]] == [rule]
