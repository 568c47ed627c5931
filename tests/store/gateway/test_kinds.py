"""What is particular to each of the six other kinds on a gateway."""

import math

import pytest

from tests.support.builders import acp_agent, builtin_agent
from tests.support.gateway_double import GatewayDouble
from tests.support.gateway_project import assert_settled, deploy, stage
from tests.support.gateway_whole import (
    PROVIDER_KEY,
    SERVICE_TOKEN,
    managed_model,
    provider,
    six_kinds,
    virtual_key,
)

pytestmark = pytest.mark.usefixtures("quick_scrypt")

MODELS = "/admin/llm/models/managed"


def plan(ws, code=0):
    return ws.run("plan", "--format", "json", code=code).json


def failed_apply(ws):
    return ws.run("apply", "--yes", "--allow-mass-delete", code=1).text


def close(gateway, path, status=403):
    gateway.fail(status, when=lambda request: request.path == path, times=math.inf, body="Forbidden")


@pytest.mark.parametrize("version", ["0.5.1", "0.6.1", "0.7.3"])
def test_every_kind_is_created_changed_and_deleted_without_drift(ws, version):
    with GatewayDouble(version) as gateway:
        settings = {"gateway": {"version": version}}
        deploy(ws, gateway, six_kinds(), **settings)
        secret = gateway.virtual_keys["caller"]["key"]
        assert_settled(ws)
        stage(ws, gateway, six_kinds(note="second"), **settings)
        assert [(change["action"], change["drift"]) for change in plan(ws)["changes"]] == [
            ("update", False)
        ] * 6
        ws.run("apply", "--yes", code=0)
        assert gateway.virtual_keys["caller"]["key"] == secret
        assert not any(secret.encode() in request.body for request in gateway.log)
        assert_settled(ws)
        deploy(ws, gateway, [acp_agent()], **settings)
        assert list(gateway.everything()) == [("agent", "coder")]


def test_either_half_of_a_models_id_may_hold_a_slash(ws, gateway):
    deploy(ws, gateway, [provider("a/b"), managed_model("a/b", "c/d")])
    stage(ws, gateway, [provider("a/b"), managed_model("a/b", "c/d", credential_scope="team")])
    ws.run("apply", "--yes", code=0)
    assert gateway.writes == [("PUT", f"{MODELS}/a%2Fb/c%2Fd")]


def test_two_models_that_share_an_id_are_never_written(ws, gateway):
    gateway.put(managed_model("a/b", "c"))
    gateway.put(managed_model("a", "b/c"))
    gateway.put(provider("a"))
    stage(ws, gateway, [managed_model("a", "b/c", credential_scope="team")])
    assert "two objects that go by this id" in failed_apply(ws) and gateway.writes == []


def test_an_edit_of_a_model_is_drift_and_makes_a_saved_plan_stale(ws, gateway):
    for scope in ("one", "two"):
        deploy(ws, gateway, [provider(), managed_model(credential_scope=scope)])
    stage(ws, gateway, [provider(), managed_model(credential_scope="three")])
    ws.run("plan", "--out", "plan.json", code=0)
    before = plan(ws)
    assert not before["changes"][0]["drift"] and plan(ws)["plan_id"] == before["plan_id"]
    gateway.put(managed_model(credential_scope="one"))
    after = plan(ws)
    assert after["changes"][0]["drift"] and after["plan_id"] != before["plan_id"]
    assert "stale" in ws.run("apply", "--plan", "plan.json", code=1).err and gateway.writes == []
    gateway.put(managed_model(credential_scope="two"))
    ws.run("apply", "--plan", "plan.json", code=0)
    assert_settled(ws)


def test_a_model_that_the_sources_caught_up_with_has_not_drifted(ws, gateway):
    deploy(ws, gateway, [provider(), managed_model()])
    gateway.put(managed_model(credential_scope="theirs"))
    deploy(ws, gateway, [provider(), managed_model(credential_scope="theirs")])
    stage(ws, gateway, [provider(), managed_model()])
    assert not plan(ws)["changes"][0]["drift"]


def test_providers_are_called_only_for_work_on_models(ws, gateway):
    gateway.put(managed_model())
    deploy(ws, gateway, [provider(), virtual_key(), builtin_agent()])
    ws.run("get", "provider/*", code=0)
    assert gateway.provider_calls == []
    ws.run("get", "managed_model/*", code=0)
    assert gateway.provider_calls == ["main"]


def test_a_plan_reads_each_list_once_whatever_the_fleets_size(ws, gateway):
    for size in (1, 10):
        deploy(ws, gateway, [document for number in range(size) for document in six_kinds(f"t{number}-")])
        assert_settled(ws)
        paths = [request.path for request in gateway.log]
        assert len(paths) == len(set(paths)) == 10


@pytest.mark.parametrize("write", range(1, 7))
def test_an_undo_sends_back_the_secrets_that_a_put_erased(ws, gateway, write):
    deploy(ws, gateway, six_kinds())
    before, secret = gateway.everything(), gateway.virtual_keys["caller"]["key"]
    bare = [{k: v for k, v in item.items() if k not in ("api_key", "env")} for item in six_kinds(note="new")]
    stage(ws, gateway, bare)
    gateway.fail(500, write=write)
    assert "also answers 500 to bad input" in failed_apply(ws)
    assert len(gateway.writes) == 2 * write - 1
    assert (gateway.everything(), gateway.virtual_keys["caller"]["key"]) == (before, secret)
    assert not any(change["drift"] for change in plan(ws)["changes"])


def test_a_deleted_key_is_named_and_not_made_again(ws, gateway):
    deploy(ws, gateway, [provider(), virtual_key("a"), virtual_key("b")])
    stage(ws, gateway, [provider(default_model="new")])
    gateway.fail(500, write=3)
    shown = failed_apply(ws)
    (gone,) = {"a", "b"} - gateway.virtual_keys.keys()
    assert f'not undone: delete virtual key "{gone}": its secret is gone for good' in shown
    assert "default_model" not in gateway.providers["main"]
    assert "POST" not in dict(gateway.writes)


def test_a_provider_that_gained_a_model_meanwhile_is_not_deleted(ws, gateway):
    deploy(ws, gateway, [provider(), acp_agent()])
    stage(ws, gateway, [acp_agent()])
    gateway.fail(lambda _: gateway.put(managed_model()), when=lambda request: request.path.endswith("/main"))
    assert 'would delete managed model "main/org/small" with it' in failed_apply(ws)
    assert gateway.writes == []


def test_an_object_from_the_startup_file_is_compared_and_never_written(ws, gateway):
    gateway.put(provider(), read_only=True)
    deploy(ws, gateway, [provider(), acp_agent()])
    assert_settled(ws)
    stage(ws, gateway, [provider(default_model="new"), acp_agent()])
    assert plan(ws, code=1)["diagnostics"][0]["rule"] == "read-only"


@pytest.mark.parametrize("changed", [0, 1], ids=["provider", "model"])
def test_a_pending_provider_is_recovered_before_a_write(ws, changed):
    with GatewayDouble("0.7.3") as gateway:
        settings, documents = {"gateway": {"version": "0.7.3"}}, six_kinds()
        deploy(ws, gateway, documents, **settings)
        gateway.pending_providers.add("main")
        documents[changed] = six_kinds(note="second")[changed]
        stage(ws, gateway, documents, **settings)
        assert 'blocks provider "main"' in plan(ws)["notices"][0] and gateway.writes == []
        ws.run("apply", "--yes", code=0)
        assert gateway.writes[0] == ("POST", "/admin/llm/providers/main/recover")
        assert_settled(ws)


def test_a_provider_that_its_own_write_leaves_pending_is_recovered(ws):
    with GatewayDouble("0.7.3") as gateway:
        deploy(ws, gateway, [provider()])
        stage(ws, gateway, [provider(default_model="new")])
        gateway.fail(lambda _: gateway.pending_providers.add("main"), write=1)
        assert "nothing was written" in failed_apply(ws) and not gateway.pending_providers


def test_a_closed_list_is_an_error_only_for_work_on_its_kind(ws, gateway):
    close(gateway, "/admin/virtual_keys")
    close(gateway, MODELS)
    stage(ws, gateway, [provider(), acp_agent()])
    assert not any("virtual_keys" in notice for notice in plan(ws)["notices"])
    stage(ws, gateway, [provider(), acp_agent() | {"resources": {"virtual_key_ids": ["caller"]}}])
    assert any("virtual_keys gave 403" in notice for notice in plan(ws)["notices"])
    stage(ws, gateway, [provider(), virtual_key()])
    assert "the virtual keys can't be read" in plan(ws, code=1)["diagnostics"][0]["message"]


def test_get_and_import_say_which_closed_list_they_leave_out(ws, gateway):
    deploy(ws, gateway, [acp_agent(), virtual_key()])
    close(gateway, "/admin/virtual_keys")
    listed = ws.run("get", "--format", "json", code=0)
    assert (len(listed.json["agents"]), listed.json["virtual_keys"]) == (1, [])
    assert "The virtual keys are left out" in listed.err
    assert "can't be read" in ws.run("get", "virtual_key/*", code=1).err
    assert "The virtual keys are left out" in ws.run("import", "out", code=0).text


def test_nothing_is_deleted_while_a_list_that_could_name_it_is_closed(ws, gateway):
    deploy(ws, gateway, [six_kinds()[3], acp_agent()])
    stage(ws, gateway, [acp_agent()])
    close(gateway, "/admin/mcp/routes")
    assert 'MCP service "tools" can\'t be deleted, since the MCP routes' in failed_apply(ws)
    assert gateway.writes == []


def test_notices_are_only_about_the_kinds_in_use(ws, gateway):
    gateway.put(provider("theirs"))["region"] = "eu"
    gateway.pending_providers.add("theirs")
    deploy(ws, gateway, [virtual_key(), acp_agent()])
    assert plan(ws)["notices"] == []
    stage(ws, gateway, [virtual_key(), acp_agent(), provider()])
    assert sum('provider "theirs"' in notice for notice in plan(ws)["notices"]) == 2


def test_no_error_repeats_a_secret_of_any_object(ws, gateway):
    deploy(ws, gateway, six_kinds())
    secrets = [PROVIDER_KEY, SERVICE_TOKEN, gateway.virtual_keys["caller"]["key"]]
    stage(ws, gateway, [*six_kinds(), managed_model(name="other")])
    gateway.fail(500, write=1, body={"error": f"could not use {' or '.join(secrets)} here"})
    assert "could not use (sensitive) or (sensitive) or (sensitive) here" in failed_apply(ws)


def test_a_refusal_keeps_the_ids_that_it_names(ws, gateway):
    stage(ws, gateway, [provider()])
    text = 'ambiguous routes "a" and "b"; route is not configured: "c"'
    gateway.fail(409, write=1, body={"error": text})
    assert text in failed_apply(ws)


def test_only_show_secrets_prints_a_keys_secret(ws, gateway):
    deploy(ws, gateway, [virtual_key()])
    secret, get = gateway.virtual_keys["caller"]["key"], ("get", "virtual_key/caller", "--format", "json")
    assert secret not in ws.run(*get, code=0).text
    assert ws.run(*get, "--show-secrets", code=0).json["virtual_keys"][0]["key"] == secret
