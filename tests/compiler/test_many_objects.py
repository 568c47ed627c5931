"""Results that must hold when there are many objects."""

import json
import re
import signal

import pytest

from tests.support.builders import agent_route, builtin_agent


def test_every_route_to_a_renamed_agent_gets_the_new_name(ws):
    agents = [builtin_agent(f"agent-{number:03}") for number in range(60)]
    routes = [agent_route(f"old-agent-{number:03}") for number in range(60)]
    ws.write("all.yaml", "\n---\n".join(map(json.dumps, agents + routes)))
    hints = [found["hint"] for found in ws.findings("all.yaml") if found["rule"] == "unknown-agent"]
    assert hints == [f'did you mean "{agent["id"]}"?' for agent in agents]


def test_validate_works_under_a_parent_that_ignores_sigchld(ws):
    for number in range(130):
        ws.write(f"agents/a{number}.json", builtin_agent(f"a{number}"))
    process = ws.spawn("validate", "agents", preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    out, err = process.communicate()
    assert process.returncode == 0 and "130 agents" in out + err


@pytest.mark.parametrize("command", [["plan"], ["apply", "--yes"], ["compile"]])
def test_warnings_that_are_not_printed_are_counted_and_json_has_them_all(site, command):
    site.define(
        *(builtin_agent(f"a{number:02}", system_prompt="Use ghp_" + "a1" * 18) for number in range(12))
    )
    warnings = site.plan()["diagnostics"]
    printed = site.ws.run(*command, code=0).err
    assert len(warnings) == 12
    assert re.findall(r"agents/\d+\.json", printed) == [each["file"] for each in warnings[:5]]
    assert "7 more warnings" in printed
