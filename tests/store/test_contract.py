"""What every store must do. With AGENTCFG_TEST_GATEWAY set, the gateway is a real one."""

from contextlib import ExitStack

import pytest

from agentcfg.compiler import load_environment
from agentcfg.compose.project import Options
from agentcfg.errors import AgentcfgError
from agentcfg.ledger.target import open_target
from agentcfg.model.kinds import AGENT_KINDS, BY_DOCUMENT, KINDS, Key
from agentcfg.model.versions import DEFAULT_VERSION
from agentcfg.plan.order.ordering import order_writes
from agentcfg.store.protocol import Write
from tests.support.builders import acp_agent, builtin_agent
from tests.support.gateway_whole import six_kinds


class Subject:
    def __init__(self, location, prefix, resources):
        self._location, self._resources, self.prefix = location, resources, prefix
        self.store = self.connect()
        self.kinds = AGENT_KINDS

    def connect(self):
        environment = load_environment(Options(store=self._location))
        return self._resources.enter_context(open_target(environment)).store

    def agent(self, name, action="create", route=None, **builtin):
        return _write(
            "agent", action, builtin_agent(self.prefix + name, route=self.prefix + (route or name), **builtin)
        )

    def route(self, name, agent, action="create"):
        route = {"id": self.prefix + name, "agent_id": self.prefix + agent}
        return _write("agent_route", action, route | {"match_policy": {"path_prefix": f"/{route['id']}"}})

    def six_kinds(self, action, note):
        """A write for each of the other kinds, which are read from now on."""
        self.kinds, version = frozenset(KINDS), self.store.read().version
        documents = six_kinds(self.prefix, note)
        return [_write(BY_DOCUMENT[item.pop("kind")].name, action, item, version) for item in documents]

    def delete(self, name, kind="agent"):
        return Write(Key(kind, self.prefix + name), "delete", None)

    def write(self, *writes, on_write=lambda write: None):
        with self.store.transaction():
            existing = self.store.read(self.kinds)
            if existing.version.checks_listed_routes:
                self._create_listed_routes(writes, existing)
            ordered = order_writes(writes, existing) if self.store.gateway else writes
            return self.store.write(ordered, existing, on_write)

    def _create_listed_routes(self, writes, existing):
        """From v0.7.3, an agent's LLM routes must exist, and so must their provider."""
        names = {
            name for write in writes for name in (write.wire or {}).get("routes", {}).get("llm_route_ids", ())
        }
        provider, _, route, *_ = (
            {k: v for k, v in item.items() if k != "kind"} for item in six_kinds(self.prefix)
        )
        needed = [_write("provider", "create", provider)] if names else []
        for name in sorted(names):
            own = {"id": name, "match_policy": {"path_prefix": f"/{name}"}}
            needed.append(_write("llm_route", "create", route | own, existing.version))
        missing = [write for write in needed if write.key.id not in existing.inventory[write.key.kind]]
        self.store.write(missing, existing, lambda write: None)

    def read(self):
        """Through a connection of its own."""
        return {
            key: item
            for key, item in self.connect().read(self.kinds).objects.items()
            if key.id.startswith(self.prefix)
        }

    def wires(self):
        return {key: item.wire for key, item in self.read().items()}


def _write(kind, action, data, version=DEFAULT_VERSION):
    value = KINDS[kind].model.model_validate(data).in_dialect(version)
    return Write(Key(kind, value.id), action, value.to_wire())


@pytest.fixture(params=["sqlite", "postgres", "gateway"])
def subject(request, ws):
    if request.param == "gateway":
        gateway = request.getfixturevalue("any_gateway")
        location, prefix = gateway.url, gateway.prefix
    else:
        location = request.getfixturevalue("postgres_url") if request.param == "postgres" else "store.db"
        prefix = ""
    with ExitStack() as resources:
        yield Subject(location, prefix, resources)


def test_a_new_store_is_empty(subject):
    assert subject.read() == {}


def test_what_is_written_reads_back(subject):
    text = "nul \0, quotes ' \" %s ?, <b>&, \u2028, é😀"
    writes = [
        subject.agent("a", system_prompt=text, generation={"temperature": 0.7, "top_p": 1.0}),
        _write("agent", "create", acp_agent(subject.prefix + "é 'b' %s?", env={"K": "é"}, idle_ttl=2**62)),
        subject.route("door", "a"),
    ]
    seen = []
    written = subject.write(*writes, on_write=seen.append)
    assert subject.wires() == {write.key: write.wire for write in writes}
    assert {key: item.updated_at for key, item in subject.read().items()} == {
        key: item.updated_at for key, item in written.items()
    }
    assert sorted(write.key for write in seen) == sorted(written)


def test_an_update_replaces_all_and_moves_only_its_own_version(subject):
    first, other = subject.agent("a", system_prompt="old"), subject.agent("b")
    subject.write(first, other)
    before = subject.read()
    subject.write(update := subject.agent("a", "update"))
    after = subject.read()
    assert after[first.key].wire == update.wire
    assert after[first.key].created_at == before[first.key].created_at
    assert after[first.key].updated_at != before[first.key].updated_at
    assert after[other.key].updated_at == before[other.key].updated_at


def test_agents_and_routes_have_separate_ids(subject):
    subject.write(agent := subject.agent("same", route="llm"), subject.route("same", "same"))
    assert subject.write(subject.delete("same", "agent_route")) == {}
    assert list(subject.read()) == [agent.key]


def test_two_agents_swap_routes(subject):
    subject.write(subject.agent("a"), subject.agent("b"))
    swapped = [subject.agent("a", "update", route="b"), subject.agent("b", "update", route="a")]
    subject.write(*swapped)
    assert subject.wires() == {write.key: write.wire for write in swapped}


def test_an_agent_with_a_route_is_renamed(subject):
    subject.write(subject.agent("old"), subject.route("door", "old"))
    renamed = [subject.agent("new", route="old"), subject.route("door", "new", "update")]
    subject.write(subject.delete("old"), *renamed)
    assert subject.wires() == {write.key: write.wire for write in renamed}


def test_an_interrupt_leaves_nothing_half_written(subject):
    subject.write(subject.agent("a"), subject.agent("b"))
    before, seen = subject.wires(), []

    def interrupt_the_second(write):
        seen.append(write)
        if len(seen) == 2:
            raise KeyboardInterrupt

    writes = [subject.agent("a", "update", system_prompt="new"), subject.delete("b"), subject.agent("c")]
    with pytest.raises((KeyboardInterrupt, AgentcfgError)):
        subject.write(*writes, on_write=interrupt_the_second)
    assert subject.wires() == before
    subject.write(*writes)
    assert len(subject.read()) == 2


def test_each_other_kind_is_created_replaced_and_deleted(subject):
    for action, note in (("create", "first"), ("update", "second")):
        written = subject.write(*(writes := subject.six_kinds(action, note)))
        assert subject.wires() == {write.key: write.wire for write in writes}
        assert subject.read() == written
    subject.write(*(Write(write.key, "delete", None) for write in writes))
    assert subject.read() == {}


@pytest.mark.parametrize("action", ["create", "update", "delete"])
def test_an_interrupt_leaves_the_other_kinds_as_they_were(subject, action):
    first = subject.six_kinds("create", "first")
    if action != "create":
        subject.write(*first)
    before, writes = subject.wires(), subject.six_kinds(action, "second")
    if action == "delete":  # but for the key, which no undo brings back
        writes = [Write(write.key, action, None) for write in writes if write.key.kind != "virtual_key"]
    left = list(writes)

    def interrupt_the_last(write):
        left.remove(write)
        if not left:
            raise KeyboardInterrupt

    with pytest.raises((KeyboardInterrupt, AgentcfgError)):
        subject.write(*writes, on_write=interrupt_the_last)
    assert not left and subject.wires() == before


def test_the_identity_holds_no_credential(subject):
    assert "@" not in subject.store.identity
