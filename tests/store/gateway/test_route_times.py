"""A route has two `updated_at` values for one write. Neither is taken for someone else's change."""

import pytest

from tests.support.builders import acp_agent, agent_route, builtin_agent
from tests.support.gateway_project import deploy, stage

SECRET = {"HOST": "hush.example.com"}


def with_secret(**fields):
    return [acp_agent("a"), agent_route("a", id="door", match_policy={"host": "${HOST}"}, **fields)]


@pytest.fixture
def applied(ws, gateway):
    """A route with a secret is applied, and a change to it is staged."""
    stage(ws, gateway, with_secret(), secrets=["HOST"])
    ws.run("apply", "--yes", env=SECRET, code=0)
    stage(ws, gateway, with_secret(description="New."), secrets=["HOST"])


def drifted(ws):
    changes = ws.run("plan", "--format", "json", env=SECRET, code=0).json["changes"]
    return next(change["drift"] for change in changes if change["id"] == "door")


def edit_the_secret(gateway):
    gateway.put_route(agent_route("a", id="door", match_policy={"host": "other.example.com"}))


def test_a_route_is_undone_after_an_agent_was_deleted(ws, gateway):
    stage(ws, gateway, [acp_agent("a"), agent_route("a"), acp_agent("b"), acp_agent("z")])
    gateway.fail(400, when=lambda request: b'"id":"z"' in request.body)
    assert "all that was written has been undone" in ws.run("apply", "--yes", code=1).err
    assert gateway.contents() == {}


@pytest.mark.parametrize("position", range(1, 6))
@pytest.mark.parametrize("route", [{}, {"id": "door"}])
def test_a_failed_rename_is_undone_while_others_list_routes(ws, gateway, route, position):
    def fleet(name):
        return [builtin_agent(name, route="chat"), agent_route(name, **route)]

    deploy(ws, gateway, fleet("old"))
    began = gateway.contents()
    stage(ws, gateway, [*fleet("new"), agent_route("new", id="z", prefix="/z")])
    gateway.fail(lambda _: gateway.answer("GET", "/admin/llm/routes", b""), write=position)
    gateway.fail(400, write=position)
    assert f"(write {position} of 5)" in ws.run("apply", "--yes", "--allow-mass-delete", code=1).err
    assert gateway.contents() == began


def test_a_route_with_a_secret_drifts_only_when_it_is_edited(ws, gateway, applied):
    assert not drifted(ws)
    gateway.steps = (1,)
    edit_the_secret(gateway)
    assert drifted(ws)


@pytest.mark.parametrize("lists_fail", [False, True])
def test_an_undone_route_with_a_secret_has_not_drifted(ws, gateway, applied, lists_fail):
    stage(ws, gateway, [*with_secret(description="New."), agent_route("a", id="z")], secrets=["HOST"])
    gateway.log.clear()
    gateway.fail(400, write=2)
    if lists_fail:
        gateway.fail(500, when=lambda r: gateway.writes and r.path == "/admin/agents/routes", times=1000)
    ws.run("apply", "--yes", env=SECRET, code=1)
    gateway.faults.clear()
    assert [method for method, _ in gateway.writes] == ["PUT", "POST", "PUT"] and not drifted(ws)
