import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from pydantic import ValidationError

from agentcfg import (
    Agent,
    AgentExistsError,
    AgentInUseError,
    AgentNotFoundError,
    ConflictError,
    InvalidAgentError,
    Manager,
    RefusedError,
)
from tests.support.builders import acp_agent, agent_route, builtin_agent
from tests.support.strategies import agents

CUSTOM = builtin_agent("custom", topology={"kind": "custom", "factory": "triage"})


@pytest.fixture
def manager(site):
    with Manager(site.store) as manager:
        yield manager


def test_create_get_list_update_delete(any_site):
    with Manager(any_site.store) as manager:
        created = manager.create(builtin_agent(" b ", route="llm-b", system_prompt=" hello\n"))
        assert (created.id, created.runtime.builtin.system_prompt) == ("b", "hello")
        manager.create(Agent.model_validate(acp_agent("a", idle_ttl="5m", env={"K": "v"})))
        assert manager.get("b") == created
        assert [agent.id for agent in manager.list()] == ["a", "b"]

        updated = manager.update("b", acp_agent("ignored") | {"created_at": "2001-01-01T00:00:00Z"})
        assert (updated.id, updated.runtime.builtin, updated.created_at) == ("b", None, created.created_at)
        assert updated.updated_at > created.updated_at
        assert manager.update("b", updated).updated_at > updated.updated_at

        manager.delete("a")
        manager.delete("a")
        assert [agent.id for agent in manager.snapshot()] == list(any_site.stored()) == ["b"]


def test_get_reads_one_current_row(sql_store, monkeypatch):
    name = 'zoë"s'
    with Manager(sql_store) as reader, Manager(sql_store) as writer:
        writer.create(acp_agent(name))
        reader.refresh()
        updated = writer.update(name, builtin_agent(name))
        with monkeypatch.context() as patch:
            patch.delattr("agentcfg.store.sql.store.SqlStore.read")
            assert reader.get(name) == updated
        writer.delete(name)
        with pytest.raises(AgentNotFoundError):
            reader.get(name)


def test_any_valid_agent_survives_a_round_trip_through_its_model(manager):
    @settings(max_examples=25)
    @given(agents("a"))
    def check(data):
        created = manager.create(data)
        assert manager.update("a", created).to_wire() == Agent.model_validate(data).to_wire()
        manager.delete("a")

    check()


def test_a_given_creation_time_is_kept(manager):
    kept = manager.create(builtin_agent("a") | {"created_at": "2020-01-02T04:00:00+01:00"})
    assert kept.created_at == datetime(2020, 1, 2, 3, tzinfo=UTC) < kept.updated_at
    unset = manager.create(builtin_agent("b") | {"created_at": "0001-01-01T00:00:00Z"})
    assert unset.created_at == unset.updated_at


def test_failures_are_typed_and_publish_nothing(manager):
    manager.create(builtin_agent("a"))
    manager.create(builtin_agent("b") | {"disabled": True})
    before = manager.snapshot()
    for error, call, *arguments in (
        (AgentExistsError, manager.create, builtin_agent("a")),
        (ConflictError, manager.create, builtin_agent("c", route="llm-b")),
        (ConflictError, manager.update, "a", acp_agent() | {"routes": {"mcp_route_ids": ["llm-b"]}}),
        (AgentNotFoundError, manager.update, "c", builtin_agent("c")),
        (AgentNotFoundError, manager.get, "c"),
        (AgentNotFoundError, manager.delete, " "),
    ):
        with pytest.raises(error):
            call(*arguments)
    assert manager.snapshot() is before
    assert tuple(manager.list()) == before.agents


@pytest.mark.parametrize(
    "agent",
    [
        builtin_agent(system_promt="typo"),
        builtin_agent(topology={"kind": "loop"}),
        builtin_agent(services=["s"], tools=[{"mcp_service_id": "s", "tools": [" "]}]),
        builtin_agent("routes"),
        acp_agent(cwd="relative", max_instances=-1),
        acp_agent(env={"PORT": 8080}),
        CUSTOM,
    ],
)
def test_it_refuses_what_validate_refuses(site, manager, agent):
    site.define(agent)
    errors = [finding["rule"] for finding in site.ws.findings() if finding["severity"] == "error"]
    with pytest.raises(InvalidAgentError) as refusal:
        manager.create(agent)
    assert sorted(diagnostic.rule for diagnostic in refusal.value.diagnostics) == sorted(errors)
    assert not (site.ws.root / ".agentcfg").exists()


@pytest.mark.parametrize("value", [object(), {1: 2}, float("nan"), b"bytes", 2**80])
def test_a_value_that_json_lacks_is_invalid(manager, value):
    with pytest.raises(InvalidAgentError):
        manager.create(builtin_agent(generation={"max_tokens": value}))


def test_a_name_with_brackets_is_a_name(manager):
    agent = manager.create(
        builtin_agent(services=["s"], tools=[{"mcp_service_id": "s", "tools": ["get[a]"]}])
    )
    assert agent.runtime.builtin.tools[0].tools == ("get[a]",)


def test_an_unchecked_copy_of_a_model_is_checked(manager):
    agent = manager.create(builtin_agent())
    with pytest.raises(InvalidAgentError):
        manager.update("support", agent.model_copy(update={"disabled": "no"}))
    assert manager.update("support", agent.model_copy(update={"disabled": True})).disabled


def test_the_target_of_a_route_cant_be_deleted(site, manager):
    site.deploy(builtin_agent(), agent_route(disabled=True))
    with pytest.raises(AgentInUseError, match="agent:support:agents-support"):
        manager.delete("support")
    assert [route.agent_id for route in manager.snapshot().agent_routes] == ["support"]


def test_a_protected_agent_cant_be_deleted(site, manager):
    site.configure(protect=["sup*"])
    site.deploy(builtin_agent())
    with pytest.raises(RefusedError, match="protected"):
        manager.delete("support")


def test_a_stored_agent_needs_its_factory_and_the_old_snapshot_stays(site, manager):
    manager.create(builtin_agent("a"))
    before = manager.snapshot()
    with Manager(site.store, factories=["triage"]) as other:
        other.create(CUSTOM)
    for call in (manager.list, manager.refresh, lambda: manager.create(builtin_agent("b"))):
        with pytest.raises(InvalidAgentError, match='stored agent "custom"'):
            call()
    assert (manager.snapshot(), list(site.stored())) == (before, ["a", "custom"])
    manager.delete("custom")


def test_a_stored_agent_is_never_refused_for_a_lint_or_a_leniency(gateway):
    gateway.put_agent(acp_agent("a", allowed_roots=["/srv", "relative"], idle_ttl=-1))
    with Manager(gateway.url) as manager:
        assert manager.get("a").runtime.acp.allowed_roots == ("/srv", "relative")


def test_generations(site, manager):
    site.deploy(builtin_agent("a"))
    assert (manager.generation, len(manager.snapshot()), manager.has_agent("a")) == (0, 0, False)
    assert len(manager.list()) == 1
    manager.create(builtin_agent("b"))
    assert (manager.generation, manager.has_agent("a")) == (2, True)

    site.hotfix("a", description="hotfix")
    before = manager.snapshot()
    assert (manager.recommit().agents, manager.generation) == (before.agents, 3)
    assert (manager.refresh().get("a").description, manager.generation) == ("hotfix", 4)
    assert (before.generation, before.get("a").description) == (2, "")
    with Manager(site.store) as fresh:
        assert (len(fresh.recommit()), fresh.generation) == (2, 1)


def test_a_snapshot_cant_be_changed(manager):
    data = acp_agent(env={"K": "v"})
    manager.create(data)
    data["runtime"]["acp"]["env"]["K"] = "changed"
    agent = manager.snapshot().get("coder")
    assert agent.runtime.acp.env == {"K": "v"}
    with pytest.raises(ValidationError):
        agent.name = "changed"
    with pytest.raises(TypeError):
        agent.runtime.acp.env["K"] = "changed"


def test_resolve_agent_id(gateway):
    gateway.put_agent(
        acp_agent("a") | {"disabled": True, "routes": {"llm_route_ids": ["x"], "mcp_route_ids": ["x", "m"]}}
    )
    for name in "bc":
        gateway.put_agent(acp_agent(name))
        gateway.agents[name]["routes"] = {"llm_route_ids": ["both"]}
    with Manager(gateway.url) as manager:
        manager.refresh()
        assert [manager.resolve_agent_id(route) for route in ("x", "m", "both", "")] == ["a", "a", None, None]
        manager.create(acp_agent("d"))


def test_of_racing_managers_exactly_one_gets_a_route(sql_store):
    start = threading.Barrier(6)

    def claim(number):
        with Manager(sql_store) as manager:
            start.wait()
            try:
                return manager.create(builtin_agent(f"a{number}", route="llm")).id
            except ConflictError:
                return None

    with ThreadPoolExecutor(6) as pool:
        assert len(list(filter(None, pool.map(claim, range(6))))) == 1


def test_threads_share_one_manager(sql_store):
    with Manager(sql_store) as manager, ThreadPoolExecutor(6) as pool:
        sizes = []
        manager.add_listener(lambda snapshot: sizes.append((snapshot.generation, len(snapshot))))

        def work(number):
            created = manager.create(builtin_agent(f"a{number}"))
            return manager.has_agent(created.id) and created in manager.list()

        assert all(pool.map(work, range(24)))
        assert sizes == [(count + 1, count) for count in range(25)]


def test_an_unknown_id_is_the_first_fault_of_an_update(tmp_path):
    with Manager(tmp_path / "agents.db") as manager, pytest.raises(AgentNotFoundError):
        manager.update("nobody", {})


def test_none_is_no_listener(tmp_path, caplog):
    with Manager(tmp_path / "agents.db") as manager:
        remove = manager.add_listener(None)
        manager.refresh()
        remove()
    assert caplog.records == []
