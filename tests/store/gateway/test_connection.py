"""Reaching a gateway, and every way of not reaching one."""

import base64
import logging
import math
import socket

import pytest
import trustme

from agentcfg.errors import StoreError
from agentcfg.store.gateway.connection import parse_address
from tests.support.builders import acp_agent, agent_route, builtin_agent
from tests.support.gateway_double import HTML, GatewayDouble, tls_context
from tests.support.gateway_project import deploy, stage, write_project
from tests.support.gateway_resources import LIST_SECRET

PASSWORD = "pa55:w0rd"
AGENT = [acp_agent()]


def failure(ws, *arguments, env=None):
    """The one error of a plan that must fail."""
    result = ws.run("plan", "--format", "json", *arguments, env=env, code=1)
    (error,) = result.json["diagnostics"]
    assert error["hint"] and "w0rd" not in result.text
    return error


@pytest.fixture
def guarded():
    with GatewayDouble(basic_auth=f"admin:{PASSWORD}") as double:
        yield double


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.mark.parametrize("command", [("plan",), ("apply", "--yes"), ("get",), ("import", "out")])
@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("401", "asks for credentials (401"),
        ("page", "gave 200 and an HTML page"),
        ("proxy down", "with 502 and an HTML page"),
        ("refused", "connection refused"),
        ("wrong path", "gave 404"),
        ("other service", "does not answer like a gateway"),
        ("null", "does not answer like a gateway"),
        ("redirect", "redirect (302)"),
    ],
)
def test_a_store_that_cannot_be_read_is_never_taken_for_an_empty_one(
    ws, gateway, closed_port, command, case, words
):
    url = {"refused": f"http://127.0.0.1:{closed_port}", "wrong path": f"{gateway.url}/admin"}.get(
        case, gateway.url
    )
    answers = {
        "page": (200, HTML),
        "proxy down": (502, HTML),
        "other service": (200, {"status": "ok"}),
        "null": (200, {"items": None}),
        "redirect": (302, ""),
    }
    if case in answers:
        gateway.fail(answers[case][0], body=answers[case][1], times=math.inf)
    gateway.basic_auth = "admin:secret" if case == "401" else None
    write_project(ws, url, AGENT)
    result = ws.run(*command, code=1)
    assert words in result.err and "hint" in result.err
    assert result.out == "" and "Sign in" not in result.err
    assert gateway.writes == [] and not (ws.root / "out").exists()


@pytest.mark.parametrize("path", ["manifest", "agents/routes", "llm/routes", "virtual_keys"])
def test_a_failure_of_any_one_list_fails_the_plan(ws, gateway, path):
    stage(ws, gateway, AGENT)
    gateway.fail(500, when=lambda request: request.path == f"/admin/{path}", times=math.inf)
    assert f"GET /admin/{path} with 500: database is locked" in failure(ws)["message"]


def test_a_proxys_404_for_agent_routes_is_not_taken_for_an_old_gateway(ws, gateway):
    stage(ws, gateway, AGENT)
    gateway.fail(404, when=lambda request: request.path == "/admin/agents/routes", body={"error": "no route"})
    assert failure(ws)["rule"] == "not-a-gateway"


@pytest.mark.parametrize("fault", [503, 429, "cut", "hang"])
def test_reads_are_retried(ws, gateway, fault):
    write_project(ws, gateway.url, AGENT, gateway={"timeout": "500ms"})
    gateway.fail(fault, times=1 if fault == "hang" else 3)
    assert ws.run("plan", "--format", "json", code=0).json["summary"]["create"] == 1


def test_a_silent_gateway_times_out(ws, gateway):
    write_project(ws, gateway.url, AGENT, gateway={"timeout": "20ms"})
    gateway.fail("hang", times=math.inf)
    assert "did not answer within 0.02s" in failure(ws)["message"]


def test_an_apply_keeps_one_connection(ws, gateway):
    stage(ws, gateway, [builtin_agent("a"), builtin_agent("b"), agent_route("a")])
    ws.run("apply", "--yes", code=0)
    assert len(gateway.writes) == 3
    assert len({request.connection for request in gateway.log}) == 1


@pytest.mark.parametrize("way", ["variable", "setting", "url", "header"])
def test_credentials_work_and_never_show(ws, guarded, way):
    token = base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
    url = guarded.url.replace("://", "://admin:pa55%3Aw0rd@") if way == "url" else guarded.url
    settings = {
        "setting": {"basic_auth": "admin:${PW}"},
        "header": {"headers": {"Authorization": "Basic ${T}"}},
    }
    env = {
        "PW": PASSWORD,
        "T": token,
        "AGW_ADMIN_BASIC_AUTH": f"admin:{PASSWORD if way == 'variable' else 'old'}",
    }
    write_project(ws, url, AGENT, gateway=settings.get(way, {}))
    commands = [("plan", "--out", "saved.plan"), ("apply", "--yes"), ("get",), ("history",)]
    shown = "".join(ws.run(*command, env=env, code=0).text for command in commands)
    shown += "".join(
        path.read_text("latin-1") for path in [ws.root / "saved.plan", *ws.root.glob("ledger.db*")]
    )
    assert list(guarded.agents) == ["coder"]
    assert "w0rd" not in shown and token not in shown


def test_wrong_credentials_are_named_as_such(ws, guarded):
    write_project(ws, guarded.url.replace("://", "://admin:wrong-w0rd@"), AGENT)
    assert "refused the credentials" in failure(ws)["message"]
    assert len(guarded.log) == 1


def test_credentials_never_follow_a_redirect(ws, gateway):
    with GatewayDouble() as elsewhere:
        write_project(ws, gateway.url, AGENT, gateway={"basic_auth": f"admin:{PASSWORD}"})
        gateway.fail(307, headers={"Location": f"{elsewhere.url}/admin/agents?state=w0rd"})
        assert failure(ws)["message"].endswith(f"redirect (307) to {elsewhere.url}")
        assert elsewhere.log == []


def test_a_gateway_under_a_path_and_ids_that_need_escaping(ws):
    documents = [acp_agent(name) for name in ("a b?#%41", "..", "日本")] + [agent_route("..", id="r:1 ?")]
    with GatewayDouble(base_path="/gw") as gateway:
        deploy(ws, gateway, documents, store=f"{gateway.url}/")
        deploy(ws, gateway, [{**item, "description": "new"} for item in documents])
        assert [item["description"] for item in gateway.contents().values()] == ["new"] * 4


def test_one_gateway_has_one_name_however_it_is_spelt(ws, gateway):
    deploy(ws, gateway, AGENT)
    for url in (gateway.url + "/", gateway.url.replace("http://127.0.0.1", "HTTP://u:p@LOCALHOST")):
        assert "coder" in ws.run("history", "--store", url, "--format", "json", code=0).out


def test_loopback_bypasses_the_environments_proxy(ws, gateway):
    with GatewayDouble() as proxy:
        write_project(ws, gateway.url, AGENT)
        ws.run(
            "plan",
            env={"HTTP_PROXY": proxy.url, "http_proxy": proxy.url, "NO_PROXY": "", "no_proxy": ""},
            code=0,
        )
        assert proxy.log == []


@pytest.mark.parametrize(
    "url",
    [
        "http://",
        "http://admin:w0rd/x@127.0.0.1",
        "http://127.0.0.1:1/w0rd@h",
        "http://127.0.0.1:99999",
        "http://[w0rd",
    ],
)
def test_a_malformed_url_is_refused_without_showing_it(url):
    with pytest.raises(StoreError, match=r"^the gateway's URL is not valid$"):
        parse_address(url)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"basic_auth": "w0rd"}, "has no colon"),
        ({"headers": {"X-Token": "a\nw0rd"}}, "line break"),
        ({"headers": {"X-Token: w0rd": ""}}, "not a header name"),
        ({"timeout": "0"}, "more than zero"),
        ({"ca_file": "missing.pem"}, 'names no file: "missing.pem"'),
        ({"ca_file": "agentcfg.yaml"}, "no certificate can be read"),
        ({"client_key": "agentcfg.yaml"}, "without a certificate"),
        ({"client_cert": "agentcfg.yaml"}, "can't be loaded"),
        ({"client_cert": "-----BEGIN\n" + "w0rd" * 2000}, "names no file"),
    ],
)
def test_bad_settings_are_explained(ws, gateway, settings, words):
    write_project(ws, gateway.url.replace("http", "https"), AGENT, gateway=settings)
    assert words in failure(ws)["message"]


def test_a_private_authority_and_a_client_certificate(ws, monkeypatch):
    authority = trustme.CA()
    certificate = authority.issue_cert("agentcfg.test")
    ws.write("tls/ca.pem", authority.cert_pem.bytes())
    ws.write("tls/cert.pem", certificate.cert_chain_pems[0].bytes())
    ws.write("tls/key.pem", certificate.private_key_pem.bytes())
    with GatewayDouble(tls=tls_context(authority, clients=authority)) as gateway:
        write_project(ws, gateway.url, AGENT)
        assert "is not trusted" in failure(ws)["message"]
        write_project(ws, gateway.url, AGENT, gateway={"ca_file": "tls/ca.pem"})
        assert "gateway.client_cert" in failure(ws)["hint"]
        write_project(ws, gateway.url.replace("https", "http"), AGENT)
        assert "http against https" in failure(ws)["hint"]
        files = {"ca_file": "tls/ca.pem", "client_cert": "tls/cert.pem", "client_key": "tls/key.pem"}
        write_project(ws, gateway.url, AGENT, gateway=files)
        project, ws.root = ws.root, ws.root / "agents"
        ws.run("apply", "--yes", "--project", project, code=0)
        assert list(gateway.agents) == ["coder"]


def test_no_response_body_is_logged(ws, gateway, caplog):
    caplog.set_level(logging.DEBUG)
    agent = {
        **acp_agent(env={"KEY": "env-w0rd"}),
        "resources": {"provider_ids": ["p"], "virtual_key_ids": ["k"]},
    }
    shown = deploy(ws, gateway, [agent]).text + caplog.text
    assert "/admin/virtual_keys" in caplog.text
    assert "w0rd" not in shown and LIST_SECRET not in shown


@pytest.mark.parametrize(
    "echo",
    [
        'invalid env value "a \\"w0rd\\"\\n<b>"',
        'invalid env value a "w0rd"\n<b>',
        '{"env":{"KEY":"a \\"w0rd\\"\\n\\u003cb\\u003e"}}',
        "the old value was old-w0rd",
        "cannot use pw0rd-part here",
        'cut short: "a \\"w0r',
        "credentials admin:pa55:w0rd",
        "upstream https://user:w0rd@host/ and OTHER=w0rd",
    ],
)
def test_the_gateways_error_text_is_scrubbed(ws, gateway, echo):
    settings = {"secrets": ["PART"], "gateway": {"basic_auth": f"admin:{PASSWORD}"}}
    write_project(ws, gateway.url, [acp_agent(env={"KEY": "old-w0rd"})], **settings)
    ws.run("apply", "--yes", code=0)
    agent = acp_agent(env={"KEY": 'a "w0rd"\n<b>'}, default_model="with ${PART} inside")
    write_project(ws, gateway.url, [agent], **settings)
    gateway.fail(400, write=1, body={"error": f'agent "coder": refused: {echo}'})
    result = ws.run("apply", "--yes", env={"PART": "pw0rd-part"}, code=1)
    assert 'with 400: agent "coder": refused: ' in result.err
    assert "(sensitive)" in result.err and "w0r" not in result.text
