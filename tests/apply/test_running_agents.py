"""After a command, a running agent does what the store says: the gateway builds it anew where it must."""

import math
import random

import pytest

from agentcfg.apply.journal import Journal
from agentcfg.model.kinds import Key
from agentcfg.reach.fleet import Reach
from tests.support import locks
from tests.support.builders import agent_route, builtin_agent
from tests.support.gateway_double import GatewayDouble
from tests.support.gateway_objects import Refused
from tests.support.gateway_project import assert_settled, write_project
from tests.support.git import commit

pytestmark = pytest.mark.usefixtures("quick_scrypt")

BOT = ("PUT", "/admin/agents/bot")
SECRET = {"WORD": "a-secret-word-0451"}


def provider(name):
    return {"kind": "Provider", "id": name, "provider_type": "openai", "api_key": "unused"}


def llm_route(target, name="chat", **fields):
    return {
        "kind": "LLMRoute",
        "id": name,
        "protocol": "openai",
        "match_policy": {"path_prefix": f"/llm/{name}"},
        "auth_policy": {"require_virtual_key": True},
        "target_policy": {"provider_target": {"provider_id": target}},
        **fields,
    }


def service(version, **fields):
    url = f"https://docs.invalid/{version}"
    return {"kind": "MCPService", "id": "docs", "name": "Docs", "transport": "sse", "url": url, **fields}


def bot(**builtin):
    return builtin_agent("bot", route="chat", **builtin)


def on(target, *others):
    return [provider(target), llm_route(target), *others]


def apply(ws, gateway, documents, *, code=0, env=None, **settings):
    write_project(ws, gateway.url, documents, **settings)
    gateway.log.clear()
    return ws.run("apply", "--yes", "--allow-mass-delete", code=code, env=env)


def answer(gateway, name="bot"):
    """The provider of the agent's next turn, or None if that fails."""
    try:
        return gateway.turn(name)[0]
    except Refused:
        return None


def is_refresh(request):
    return (request.method, request.path) == BOT


@pytest.fixture
def warm(ws, gateway):
    apply(ws, gateway, on("old", bot()))
    assert answer(gateway) == "old"


def test_the_agent_is_written_after_its_route_and_before_the_old_provider_goes(ws, gateway, warm):
    gateway.activity["bot"] = {"pending_permissions": 2}
    write_project(ws, gateway.url, on("new", bot()))
    causes, effects = [{"kind": "llm_route", "id": "chat"}], ["drops 2 pending approvals"]
    plan = ws.run("plan", "--format", "json").json
    assert plan["refreshes"] == [{"kind": "agent", "id": "bot", "causes": causes, "effects": effects}]
    assert "holds a copy of LLM route `chat`; drops 2" in ws.run("plan", "--format", "markdown").out
    shown = apply(ws, gateway, on("new", bot())).out
    assert '= agent "bot"  holds a copy of LLM route "chat"\n      * drops 2 pending approvals' in shown
    assert "1 deleted, 1 refreshed." in shown
    assert gateway.writes[1:] == [
        ("PUT", "/admin/llm/routes/chat"),
        BOT,
        ("DELETE", "/admin/llm/providers/old"),
    ]
    assert answer(gateway) == "new"
    assert "1 refreshed" in ws.run("history").out
    assert_settled(ws)


def test_an_agent_that_changes_too_is_written_once(ws, gateway, warm):
    assert "refresh" not in apply(ws, gateway, on("new", bot(system_prompt="Hello."))).out
    assert gateway.writes[1:3] == [("PUT", "/admin/llm/routes/chat"), BOT]
    assert gateway.writes.count(BOT) == 1


def test_what_plays_no_part_in_a_turn_refreshes_nothing(ws, gateway, warm):
    route = llm_route("old", description="Chat.", match_policy={"path_prefix": "/other"})
    apply(ws, gateway, [provider("old") | {"api_key": "another"}, route, bot()])
    assert len(gateway.writes) == 2 and BOT not in gateway.writes


def test_a_service_at_another_address_gives_the_agent_its_tools(ws, gateway):
    gateway.tools = {service(1)["url"]: ["read"], service(2)["url"]: ["search"]}
    agent = bot(services=["docs"], tools=[{"mcp_service_id": "docs"}])
    for version, tools in ((1, ["read"]), (2, ["search"])):
        apply(ws, gateway, on("old", service(version), agent))
        assert gateway.turn("bot")[2] == tools
    gateway.log.clear()
    ws.run("disable", "mcp_service/docs", "--reason", "upgrade", "--yes", code=0)
    assert BOT not in gateway.writes
    gateway.tools[service(2)["url"]] = ["find"]
    ws.run("enable", "mcp_service/docs", "--yes", code=0)
    assert gateway.turn("bot")[2] == ["find"]


@pytest.mark.parametrize("name", ["Docs", "Renamed"])
def test_a_tool_that_changes_in_the_lock_file_refreshes_its_agents(ws, gateway, name):
    agent = bot(services=["files"], tools=[{"mcp_service_id": "files", "tools": ["read_file"]}])
    locks.write_lock(ws, files=locks.FILES)
    apply(ws, gateway, on("old", locks.service() | {"name": "Docs"}, agent))
    locks.write_lock(ws, files=locks.FILES | {"read_file": {"description": "Read any file."}})
    apply(ws, gateway, on("old", locks.service() | {"name": name}, agent))
    assert gateway.writes[-1] == BOT
    assert_settled(ws)


def test_a_route_that_was_changed_by_hand_reaches_the_agent_once_it_is_accepted(ws, gateway, warm):
    gateway.put(provider("new"))
    gateway.put(llm_route("new"))
    apply(ws, gateway, [provider("old"), *on("new", bot())])
    assert gateway.writes == [BOT] and answer(gateway) == "new"
    gateway.put(llm_route("new", disabled=True))
    ws.run("disable", "llm_route/chat", "--reason", "leak", "--yes", code=0)
    assert answer(gateway) is None


def test_an_undo_refreshes_before_it_deletes_the_new_provider(ws, gateway, warm):
    def is_last(request):
        return (request.method, request.path) == ("DELETE", "/admin/llm/providers/old")

    gateway.fail(lambda _: answer(gateway), when=is_last)
    gateway.fail(500, when=is_last)
    assert "all that was written has been undone" in apply(ws, gateway, on("new", bot()), code=1).err
    assert gateway.writes[-2:] == [BOT, ("DELETE", "/admin/llm/providers/new")]
    assert answer(gateway) == "old"
    write_project(ws, gateway.url, on("old", bot()))
    assert_settled(ws)


@pytest.mark.parametrize("status", [500, 400])
def test_an_apply_that_cannot_refresh_is_undone(ws, gateway, warm, status):
    gateway.fail(status, when=is_refresh, times=math.inf)
    shown = apply(ws, gateway, on("new", bot()), code=1).err
    assert 'could not refresh agent "bot"' in shown and "error[not-refreshed]" in shown
    assert list(gateway.providers) == ["old"]
    gateway.faults.clear()
    apply(ws, gateway, on("old", bot()))
    assert gateway.writes == [BOT]
    assert_settled(ws)


def test_an_agent_that_the_gateway_refuses_keeps_no_change_from_the_others(ws, gateway):
    mine, key = builtin_agent("mine", route="other"), {"kind": "VirtualKey", "id": "web"}
    apply(ws, gateway, on("old", llm_route("old", "other"), mine, key))
    gateway.put(bot())
    assert answer(gateway) == answer(gateway, "mine") == "old"
    gateway.fail(400, when=is_refresh, times=math.inf)
    moved = on("new", llm_route("new", "other"), mine)
    assert 'until then, keep provider "old"' in apply(ws, gateway, moved, code=1).err
    result = apply(ws, gateway, [provider("old"), *moved], code=1)
    assert result.err.count('error[not-refreshed]: could not refresh agent "bot"') == 1
    assert "1 created, 2 updated, 1 deleted, 1 refreshed" in result.out
    assert (answer(gateway), answer(gateway, "mine")) == ("old", "new")
    gateway.faults.clear()
    ws.run("rollback", "--yes", "--allow-mass-delete")
    assert answer(gateway, "mine") == "old"


@pytest.fixture
def refused(ws, gateway, warm):
    """The route leads to the new provider, and the gateway refuses the agent, which still uses the old."""
    gateway.fail(400, when=is_refresh, times=math.inf)
    sources = [provider("old"), *on("new", bot())]
    apply(ws, gateway, sources, code=1)
    assert answer(gateway) == "old"
    return sources


def test_a_refused_refresh_concerns_another_project_only_when_that_deletes_a_provider(ws, gateway, refused):
    key, other = {"kind": "VirtualKey", "id": "web"}, {"name": "other"}
    for documents in ([provider("theirs"), key], [provider("theirs")]):
        apply(ws, gateway, documents, **other)
        assert BOT not in gateway.writes
    entries = ws.run("history", "--format=json").json["applies"]
    assert "No changes" in apply(ws, gateway, [provider("theirs")], **other).out
    assert ws.run("history", "--format=json").json["applies"] == entries
    assert 'keep provider "theirs"' in apply(ws, gateway, [key], code=1, **other).err
    gateway.faults.clear()
    apply(ws, gateway, refused)
    assert gateway.writes == [BOT] and answer(gateway) == "new"
    assert_settled(ws)


def test_a_refused_refresh_is_in_every_plan_until_it_is_made(ws, gateway, refused):
    assert '= agent "bot"' in ws.run("plan", "--detailed-exitcode", code=2).out
    assert "error[not-refreshed]" in apply(ws, gateway, refused, code=1).err
    assert 'keep provider "old"' in apply(ws, gateway, on("new", bot()), code=1).err
    assert answer(gateway) == "old"
    gateway.faults.clear()
    apply(ws, gateway, refused)
    assert gateway.writes == [BOT] and answer(gateway) == "new"
    assert_settled(ws)


def test_the_apply_that_mends_a_refused_agent_may_delete_what_it_used(ws, gateway, refused):
    gateway.faults.clear()
    gateway.fail(400, when=lambda request: is_refresh(request) and b"Mended" not in request.body)
    apply(ws, gateway, on("new", bot(system_prompt="Mended.")))
    assert gateway.writes == [BOT, ("DELETE", "/admin/llm/providers/old")]
    assert_settled(ws)


def test_sync_fails_for_as_long_as_a_refresh_is_refused(ws, gateway, refused, tmp_path):
    commit(ws.root)
    words = ("sync", "--once", "--repo", ws.root, "--dir", tmp_path / "cache", "--ledger", "ledger.db")
    assert "not-refreshed" in ws.run(*words, code=1).text
    gateway.faults.clear()
    ws.run(*words, code=0)
    assert answer(gateway) == "new"


@pytest.mark.parametrize("status", [400, 503])
@pytest.mark.parametrize("command", [("apply",), ("disable", "llm_route/chat", "--reason", "leak")])
def test_only_the_retry_that_makes_a_refresh_adds_an_entry(ws, gateway, refused, command, status):
    def history():
        return ws.run("history", "--format=json").json["applies"]

    ws.run("disable", "llm_route/chat", "--reason", "leak", "--yes", code=1)
    entries = history()
    gateway.faults.clear()
    gateway.fail(status, when=is_refresh, times=math.inf)
    for _ in range(2):
        assert "error[not-refreshed]" in ws.run(*command, "--yes", code=1).err
        assert history() == entries
    gateway.faults.clear()
    ws.run(*command, "--yes", code=0)
    assert history()[1:] == entries and answer(gateway) is None
    assert_settled(ws)


def test_applies_that_lack_only_a_refresh_are_rolled_back_one_by_one(ws, gateway, refused):
    apply(ws, gateway, [*refused, provider("third")], code=1)
    ws.run("rollback", "--yes", code=1)
    gateway.faults.clear()
    ws.run("rollback", "--yes", code=0)  # finishes the first
    assert sorted(gateway.providers) == ["new", "old"] and answer(gateway) == "new"


def test_a_switch_makes_up_for_a_refresh_only_if_the_agent_uses_its_object(ws, gateway, refused):
    chat = ("disable", "llm_route/chat", "--reason", "leak", "--yes")
    ws.run(*chat, code=1)
    ws.run("disable", "provider/new", "--reason", "leak", "--yes", code=0)
    apply(ws, gateway, refused, code=1)
    assert "error[not-refreshed]" in ws.run(*chat, code=1).err


@pytest.mark.parametrize("status", [503, 400])
def test_a_disable_that_cannot_refresh_fails_and_its_next_run_finishes(ws, gateway, warm, status):
    command = ("disable", "llm_route/chat", "--reason", "leak", "--yes")
    gateway.fail(status, when=is_refresh)
    assert "error[not-refreshed]" in ws.run(*command, code=1).err
    assert gateway.llm_routes["chat"]["disabled"] and answer(gateway) == "old"
    assert "1 refreshed" in ws.run(*command, code=0).out
    assert answer(gateway) is None
    assert "No changes" in ws.run(*command, code=0).out


def test_another_command_in_between_passes_the_refresh_on(ws, gateway, warm):
    gateway.fail(503, when=is_refresh)
    ws.run("disable", "llm_route/chat", "--reason", "leak", "--yes", code=1)
    gateway.put({"kind": "VirtualKey", "id": "web"})
    ws.run("rotate", "virtual_key/web", "--yes", code=0)
    assert "an earlier command may not have refreshed it" in ws.run("plan", "--detailed-exitcode", code=2).out
    ws.run("apply", "--yes", code=0)
    assert answer(gateway) is None


@pytest.mark.parametrize("ends", [True, False])
def test_the_agent_of_another_project_is_refreshed_and_stays_as_it_was(ws, gateway, monkeypatch, ends):
    """It holds a secret, so its timestamp counts for drift."""
    theirs = {"name": "theirs", "secrets": ["WORD"], "env": SECRET}
    apply(ws, gateway, on("old"))
    apply(ws, gateway, [bot(system_prompt="Say ${WORD}.")], **theirs)
    before = answer(gateway), gateway.contents()
    with monkeypatch.context() as patch:
        if not ends:
            patch.setattr(Journal, "end", lambda *_: None)
        apply(ws, gateway, on("new"))
    assert (before, answer(gateway)) == (("old", gateway.contents()), "new")
    assert SECRET["WORD"] not in ws.run("history", "--format", "json").out
    apply(ws, gateway, on("new"))
    write_project(ws, gateway.url, [bot(system_prompt="Say ${WORD}!")], name="theirs", secrets=["WORD"])
    [change] = ws.run("plan", "--format", "json", env=SECRET, code=0).json["changes"]
    assert (change["drift"], change["risks"]) == (False, [])


def test_a_refresh_hides_no_edit_of_a_secret(ws, gateway):
    mine = {"secrets": ["WORD"], "env": SECRET}
    apply(ws, gateway, on("old", bot(system_prompt="Say ${WORD}.")), **mine)
    gateway.put(bot(system_prompt="Say something else."))
    ws.run("disable", "llm_route/chat", "--reason", "leak", "--yes", code=0)
    [change] = ws.run("plan", "--format", "json", env=SECRET, code=0).json["changes"]
    assert change["drift"]


def test_fields_that_agentcfg_does_not_know_are_sent_back(ws, gateway):
    apply(ws, gateway, on("old"))
    gateway.put(bot())["later"] = "kept"
    apply(ws, gateway, on("new"))
    assert [b'"later":"kept"' in request.body for request in gateway.log if is_refresh(request)] == [True]


def test_an_agent_that_is_off_is_not_written(ws, gateway, warm):
    ws.run("disable", "agent/bot", "--reason", "leak", "--yes", code=0)
    apply(ws, gateway, on("new", bot()))
    assert BOT not in gateway.writes
    ws.run("enable", "agent/bot", "--yes", code=0)
    assert answer(gateway) == "new"


def test_a_disable_that_overtakes_the_refresh_holds(ws, gateway, warm):
    command = ("disable", "agent/bot", "--reason", "leak", "--yes", "--lock-timeout", "0")
    results = []
    gateway.fail(lambda _: results.append(ws.spawn(*command).communicate(timeout=60)), when=is_refresh)
    apply(ws, gateway, on("new", bot()))
    assert "still at work on it" in results[0][1]
    assert gateway.agents["bot"]["disabled"]


def random_sources(rng):
    """Three agents on three routes, which they may trade. Only the providers in use are defined."""
    targets = {name: rng.choice("pqr") for name in ("one", "two", "three")}
    routes = rng.sample(list(targets), 3) if rng.random() < 0.3 else list(targets)
    documents = [provider(name) | {"api_key": "${WORD}"} for name in sorted(set(targets.values()))]
    documents += [llm_route(target, name, disabled=rng.random() < 0.15) for name, target in targets.items()]
    for name, route in zip("abc", routes, strict=True):
        documents += [builtin_agent(name, route=route, system_prompt=rng.choice("xxxy")), agent_route(name)]
    return documents, {name: targets[route] for name, route in zip("abc", routes, strict=True)}


@pytest.mark.parametrize("seed", range(3))
def test_each_warm_agent_goes_to_the_provider_that_access_and_the_sources_name(ws, monkeypatch, seed):
    """Every agent takes a turn before each request. A command may fail at any write, or be killed there."""
    rng, version = random.Random(seed), ("0.5.1", "0.7.3")[seed % 2]
    settings = {"gateway": {"version": version}, "secrets": ["WORD"]}
    monkeypatch.setenv("WORD", SECRET["WORD"])
    with GatewayDouble(version) as gateway:

        def answers(_=None):
            return {name: answer(gateway, name) for name in list(gateway.agents)}

        gateway.before_each = answers
        for step in range(10):
            [command] = (
                rng.choices(["apply", "rollback", "disable", "enable"], [4, 2, 2, 1])
                if step > 1
                else ["apply"]
            )
            words, named = [command, "--yes"], {}
            if command == "apply":
                documents, named = random_sources(rng)
                write_project(ws, gateway.url, documents, **settings)
                words += ["--allow-undo-rollback"]
            elif command == "disable":
                words += [rng.choice(["llm_route/one", "llm_route/t*", "agent/a"]), "--reason", "leak"]
            elif command == "enable":
                words += ["llm_route/*", "agent/*"]
            fault = rng.choice([None, "fails", "killed"]) if step > 1 else None
            if fault:
                run_with_fault(ws, gateway, words, rng.randint(1, 4), fault == "killed" and monkeypatch)
            if fault != "fails" or command in ("disable", "enable"):
                ws.run(*words, code=0)
                assert all(given in (None, named.get(name, given)) for name, given in answers().items())
            assert answers() == providers_by_access(gateway), (step, words, fault)


def run_with_fault(ws, gateway, words, write, monkeypatch):
    """With `monkeypatch`, the command records nothing more and no further write of it arrives."""
    gateway.fail(500, write=write, times=math.inf if monkeypatch else 1)
    if monkeypatch:
        with monkeypatch.context() as patch:
            patch.setattr(Journal, "end", lambda *_: None)
            patch.setattr(Journal, "fail", lambda *_: None)
            ws.run(*words)
    else:
        ws.run(*words)
    gateway.faults.pop()


def providers_by_access(gateway):
    """What the model behind `access`, risks and policies makes of the gateway's objects."""
    reach = Reach({Key(*key): wire for key, wire in gateway.everything().items()})
    return {
        name: next(iter(reach.model_uses(name)[0].providers), None)
        if reach.is_on(Key("agent", name))
        else None
        for name in gateway.agents
    }


@pytest.mark.parametrize("passed_on", [False, True])
def test_a_refused_refresh_hides_no_later_edit_of_a_secret(ws, gateway, passed_on):
    mine, agent = {"secrets": ["WORD"], "env": SECRET}, bot(system_prompt="Say ${WORD}.")
    apply(ws, gateway, on("old", agent), **mine)
    gateway.fail(400, when=is_refresh, times=math.inf)
    apply(ws, gateway, [provider("old"), *on("new", agent)], code=1, **mine)
    if passed_on:
        apply(ws, gateway, [provider("theirs")], name="other")
    gateway.faults.clear()
    edited = bot(system_prompt="Say ${WORD}!")
    write_project(ws, gateway.url, [provider("old"), *on("new", edited)], secrets=["WORD"])
    ws.run("plan", "--out", "saved.plan", env=SECRET, code=0)
    gateway.put(bot(system_prompt="Say hotfix."))
    [change] = ws.run("plan", "--format", "json", env=SECRET, code=0).json["changes"]
    assert change["drift"]
    assert "stale" in ws.run("apply", "--plan", "saved.plan", env=SECRET, code=1).err
