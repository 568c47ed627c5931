"""`import` of every kind, and the version that `import` writes."""

import pytest

from tests.rewrite.test_import import files, imported
from tests.support.builders import builtin_agent
from tests.support.every_kind import define_all, every_kind
from tests.support.gateway_double import GatewayDouble

SECRETS = {
    **dict.fromkeys(["CRM_PASSWORD", "DOCS_INDEX", "MAIN_X_TEAM", "SHARED_API_KEY"], "planted-literal"),
    "MAIN_PROXY_URL": "http://ann:planted-literal@proxy.invalid:3128",
}


def assert_plans_empty(project, secrets):
    assert not [text for text in files(project).values() if "planted" in text or "vk-" in text]
    project.run("fmt", "--check", code=0)
    assert project.run("plan", "--format", "json", env=secrets, code=0).json["changes"] == []


@pytest.mark.unmeasured
def test_every_kind_is_imported_and_plans_empty(any_site):
    define_all(any_site, every_kind())
    any_site.apply()
    report, project = imported(any_site.ws, "--name", "shop")
    assert (len(report["objects"]), report["skipped"]) == (12, [])
    assert {secret["name"] for secret in report["secrets"]} == SECRETS.keys()
    assert_plans_empty(project, SECRETS | {"STORE_URL": any_site.store})


@pytest.mark.parametrize(
    ("version", "written"), [("0.5.1", '"0.5"'), ("0.6.0", '"0.6"'), ("0.7.3", '"0.7.3"')]
)
def test_the_files_are_tidy_in_each_dialect(ws, version, written):
    with GatewayDouble(version) as gateway:
        for document in every_kind():
            gateway.put(document)
        _, project = imported(ws, "--store", gateway.url)
        assert_plans_empty(project, SECRETS)
    texts = files(project)
    assert f"version: {written}\n" in texts["agentcfg.yaml"]
    assert (
        "target_policy:\n  provider_target:\n    provider_id: main\nauth"
        in texts["llm-routes/llm-support.yaml"]
    )
    assert "max_retries" not in texts["providers/main.yaml"]


def test_a_read_only_object_is_skipped_and_no_agent_is_needed(ws, gateway):
    provider, _, _, route, *_ = every_kind()
    gateway.put(provider, read_only=True)
    gateway.put(route)
    report, project = imported(ws, "--store", gateway.url)
    assert [(item["id"], item["file"]) for item in report["skipped"]] == [("main", None)]
    assert_plans_empty(project, {})


def test_credentials_in_options_and_arguments_become_secrets(ws, gateway):
    options = {"auth": {"access_token": "planted-1"}, "content": "long " * 50}
    args = ["--port", "80", "--token", "planted-2", "--api-key=planted-3", "Authorization: planted-4"]
    gateway.put({"kind": "Provider", "id": "p", "provider_type": "ollama", "options": options})
    gateway.put(
        {"kind": "MCPService", "id": "s", "name": "S", "transport": "stdio", "command": "s", "args": args}
    )
    _, project = imported(ws, "--store", gateway.url)
    secrets = dict(
        zip(["P_ACCESS_TOKEN", "S_ARGS", "S_ARGS_2", "S_ARGS_3"], ["planted-1", *args[3:]], strict=True)
    )
    assert_plans_empty(project, secrets)


def test_a_credential_among_arguments_that_are_not_all_text_is_masked_and_becomes_a_secret(ws, gateway):
    options = {"args": ["--port", 8080, "--token", "planted-1", "--password", {"from": "vault"}]}
    gateway.put({"kind": "Provider", "id": "p", "provider_type": "ollama", "options": options})
    shown = ws.run("get", "provider/p", "--store", gateway.url, "--format", "yaml", code=0).out
    assert "8080" in shown and "planted" not in shown
    _, project = imported(ws, "--store", gateway.url)
    assert_plans_empty(project, {"P_ARGS": "planted-1"})


def test_the_credentials_of_a_proxy_without_a_scheme_become_a_secret(ws, gateway):
    network = {"proxy_url": "ann:planted@proxy.invalid:3128"}
    gateway.put({"kind": "Provider", "id": "p", "provider_type": "ollama", "network": network})
    _, project = imported(ws, "--store", gateway.url)
    assert_plans_empty(project, {"P_PROXY_URL": network["proxy_url"]})


def test_a_sql_store_keeps_the_declared_version(site):
    site.configure(gateway={"version": "0.7.3"})
    site.deploy(builtin_agent())
    assert 'version: "0.7.3"\n' in files(imported(site.ws)[1])["agentcfg.yaml"]
