import copy
import json
import re
import textwrap

import pytest
import yaml

OLD = """\
# Our coding agents.
apiVersion: gateway.agw/v1alpha1
kind: GatewayBundle

# The processes.
acpServices:
  # The one for reviews.
  - id: review-service  # renamed in March
    name: Review
    cwd: /srv/review  # a fresh clone
    agent_type: codex
    # Five minutes.
    idle_ttl: 300000000000
    disabled: true
    # max_instances: 2

acpRoutes:
  - service_id: review-service  # gets a generated id
    match_policy: {path_prefix: /Code/Review}
    auth_policy: {require_virtual_key: true}
  - id: by-hand
    kind: acp
    service_id: review-service
    match_policy: {path_prefix: /r}
    auth_policy: {require_virtual_key: true}

virtualKeys:
  - id: team
    allowed_route_ids:
      - acp:review-service:code-review  # reviewers only
      - by-hand

agents:
  - id: reviewer
    name: Reviewer
    owns_service: false
    runtime: {type: acp, acp: {service_id: review-service}}
    routes:
      acp_route_ids: [by-hand]  # kept in step by hand
"""
NEW = """\
# Our coding agents.
apiVersion: gateway.agw/v1alpha1
kind: GatewayBundle

# The processes.
agents:
  - id: reviewer
    name: Reviewer
    runtime:
      type: acp
      # The one for reviews.
      # renamed in March
      acp:
        agent_type: codex
        cwd: /srv/review  # a fresh clone
        # Five minutes.
        idle_ttl: 300000000000
        # max_instances: 2
    # kept in step by hand
    routes: {}
    disabled: true

agentRoutes:
  - kind: agent
    protocol: agent
    agent_id: reviewer  # gets a generated id
    match_policy: {path_prefix: /Code/Review}
    auth_policy: {require_virtual_key: true}
  - id: by-hand
    kind: agent
    protocol: agent
    agent_id: reviewer
    match_policy: {path_prefix: /r}
    auth_policy: {require_virtual_key: true}

virtualKeys:
  - id: team
    allowed_route_ids:
      - agent:reviewer:code-review  # reviewers only
      - by-hand
"""


def test_it_prints_and_then_writes_a_valid_bundle(ws):
    path = ws.write("b.yaml", OLD)
    assert any("migrate" in finding["hint"] for finding in ws.findings("b.yaml"))
    assert ws.run("migrate", "b.yaml", code=0).out == NEW
    assert path.read_text() == OLD
    written = ws.run("migrate", "b.yaml", "--write", code=0)
    assert (written.out, path.read_text()) == ("", NEW)
    assert '"acp:review-service:code-review" becomes "agent:reviewer:code-review"' in written.err
    assert ws.findings("b.yaml") == []
    ws.run("fmt", "b.yaml", "--check", code=0)


def test_a_current_bundle_is_left_as_it_is(ws):
    text = NEW.replace("name: Reviewer", "name:    Reviewer")
    path = ws.write("b.yaml", text)
    assert "already" in ws.run("migrate", "b.yaml", "--write", code=0).err
    assert path.read_text() == text


def test_json_stays_json_and_line_ends_stay(ws):
    path = ws.write("b.json", json.dumps(yaml.safe_load(OLD), indent=4).replace("\n", "\r\n").encode())
    ws.run("migrate", "b.json", "--write", code=0)
    assert json.loads(path.read_bytes()) == yaml.safe_load(NEW)
    assert not re.search(b"[^\r]\n", path.read_bytes())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    name: Review\n", "    env: {TOKEN: hunter2}\n"),
        ("    name: Review\n", "    env:\n      A: ${A}\n      # OLD: hunter2\n"),
        ("  - id: team\n", "  - id: team\n    key: hunter2\n"),
        ("virtualKeys:\n", "mcpServices: [{id: m, args: [--token, hunter2]}]\nvirtualKeys:\n"),
    ],
)
def test_a_bundle_with_a_secret_is_shown_only_as_a_masked_diff(ws, old, new):
    path = ws.write("b.yaml", OLD.replace(old, new))
    result = ws.run("migrate", "b.yaml", code=0)
    assert "hunter2" not in result.text
    assert result.out.startswith("--- b.yaml\n+++ b.yaml\n")
    assert "hunter2" not in ws.run("migrate", "b.yaml", "--write", code=0).text
    assert "hunter2" in path.read_text()


def test_references_are_neither_secret_nor_expanded(ws):
    ws.write("b.yaml", OLD.replace("    name: Review\n", "    env:\n      TOKEN: ${TOKEN}\n"))
    bundle = yaml.safe_load(ws.run("migrate", "b.yaml", env={"TOKEN": "x"}, code=0).out)
    assert bundle["agents"][0]["runtime"]["acp"]["env"] == {"TOKEN": "${TOKEN}"}


ANCHORED = """\
apiVersion: gateway.agw/v1alpha1
kind: GatewayBundle
acpServices:
  - &first
    id: one
    agent_type: codex
    cwd: &home /srv, /really  # shared
  - {SECOND}
agents:
  - {id: AGENT1, name: A, runtime: {type: acp, acp: {service_id: AGENT1}}}
  - {id: AGENT2, name: B, runtime: {type: acp, acp: {service_id: AGENT2}}}
"""


@pytest.mark.parametrize(
    ("second", "order", "anchors_stay"),
    [
        ("id: two, agent_type: codex, cwd: *home", ("one", "two"), True),
        ("id: two, agent_type: codex, cwd: *home", ("two", "one"), False),
        ("<<: *first, id: two", ("one", "two"), False),
    ],
)
def test_anchors_are_written_out_only_when_they_must_be(ws, second, order, anchors_stay):
    ws.write(
        "b.yaml", ANCHORED.replace("SECOND", second).replace("AGENT1", order[0]).replace("AGENT2", order[1])
    )
    result = ws.run("migrate", "b.yaml", code=0)
    settings = [agent["runtime"]["acp"] for agent in yaml.safe_load(result.out)["agents"]]
    assert settings == [{"agent_type": "codex", "cwd": "/srv, /really"}] * 2
    assert result.out.count("# shared") == 1
    assert ("*home" in result.out) == anchors_stay == ("written out" not in result.err)


def test_old_routes_join_new_ones_and_other_documents_stay(ws):
    extra = "agentRoutes: [{id: new, agent_id: reviewer}]  # added early\nproviderTypes: []\n---\nid: other\n"
    ws.write(
        "b.yaml",
        OLD.replace("  - service_id", "  - id: acp:review-service:code-review\n    service_id") + extra,
    )
    out = ws.run("migrate", "b.yaml", code=0).out
    bundle, other = yaml.safe_load_all(out)
    assert [route["id"] for route in bundle["agentRoutes"]] == [
        "new",
        "agent:reviewer:code-review",
        "by-hand",
    ]
    assert "providerTypes" not in bundle
    assert "# added early" in out
    assert other == {"id": "other"}


@pytest.mark.parametrize(("old", "new"), [("[]", "[{id: r}]"), ("", "[{id: r}]"), ("[]", "")])
def test_an_empty_list_of_old_routes_leaves_the_new_ones(ws, old, new):
    ws.write("b.yaml", f"kind: GatewayBundle\nacpRoutes: {old}  # none\nagentRoutes: {new}\n")
    assert (
        ws.run("migrate", "b.yaml", code=0).out
        == f"kind: GatewayBundle\n# none\n{f'agentRoutes: {new}'.strip()}\n"
    )


def second_agent(bundle, **changes):
    bundle["agents"].append({**copy.deepcopy(bundle["agents"][0]), "id": "second", **changes})


FAULTS = {
    "no agent uses the service": lambda b: b.pop("agents"),
    "has no agent to lead to": lambda b: b["agents"].clear(),
    "two agents use the service": second_agent,
    "is used twice in `agents`": lambda b: second_agent(b, id="reviewer"),
    "is used twice in `acpServices`": lambda b: b["acpServices"].append({"id": " review-service"}),
    "has no id": lambda b: b["acpServices"].append({"id": 7}),
    'did you mean "review-service"': lambda b: b["agents"][0]["runtime"]["acp"].update(
        service_id="review-servce"
    ),
    "no service is named": lambda b: b["acpRoutes"][1].pop("service_id"),
    "v0.5 might act on it": lambda b: b["agents"][0]["runtime"]["acp"].update(permission_mode="auto_approve"),
    'did you mean "max_instances"': lambda b: b["acpServices"][0].update(max_instance=2),
    "must be true or false": lambda b: b["acpServices"][0].update(disabled="yes"),
    'two routes would have the id "by-hand"': lambda b: b.update(llmRoutes=[{"id": "by-hand"}]),
    'the id "agent:reviewer:code-review"': lambda b: b["acpRoutes"][1].update(
        id="agent:reviewer:code-review"
    ),
    "leads to another agent's service": lambda b: second_agent(b, runtime={"type": "http"}),
    "a route that the bundle does not have": lambda b: b["virtualKeys"][0]["allowed_route_ids"].append(
        "gone"
    ),
    "no `cliAuthAuthenticators`": lambda b: b.update(cliAuthAuthenticators=[{"name": "x"}]),
    "no `builtinRoutes`": lambda b: b.update(builtinRoutes=[{"agent_id": "x"}]),
    "`acpRoutes` is not a list": lambda b: b.update(acpRoutes={"id": "x"}),
    "has no keys": lambda b: b["agents"].append(None),
}


@pytest.mark.parametrize("message", FAULTS)
def test_what_cannot_be_converted_is_named_and_placed(ws, message):
    bundle = yaml.safe_load(OLD)
    FAULTS[message](bundle)
    path = ws.write("b.yaml", text := yaml.safe_dump(bundle))
    result = ws.run("migrate", "b.yaml", "--write", code=1)
    assert message in " ".join(result.err.split())
    assert re.search(r"b\.yaml:\d+:\d+", result.err)
    assert path.read_text() == text


def test_the_agent_that_the_hint_offers_makes_the_bundle_convertible(ws):
    old = OLD[: OLD.index("agents:\n  - id: reviewer")]
    ws.write("b.yaml", old)
    offered = re.search(r"- \{id: .*\}", ws.run("migrate", "b.yaml", code=1).err)[0]
    ws.write("b.yaml", old + "agents:\n" + textwrap.indent(offered, "  "))
    ws.run("migrate", "b.yaml", "--write", code=0)
    assert ws.findings("b.yaml") == []


@pytest.mark.parametrize(
    ("content", "message"), [("id: a\n", "no bundle"), ("", "no bundle"), ("a: [", "b.yaml:")]
)
def test_other_files_are_refused(ws, content, message):
    ws.write("b.yaml", content)
    assert message in ws.run("migrate", "b.yaml", code=1).err
    assert "can't be read" in ws.run("migrate", "missing.yaml", code=1).err
