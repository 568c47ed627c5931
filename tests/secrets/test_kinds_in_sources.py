"""The credentials of providers, services and keys stay out of snippets and of `fmt --diff`."""

import pytest

SECRET = "hunter2plant"
PROVIDER = "kind: Provider, id: p, provider_type: openai"
SERVICE = "kind: MCPService, id: s, name: S, transport: stdio, command: run"
PROXIES = [
    *(f"http://u:{SECRET}@h:1", f"u:{SECRET}@h:1", f"//u:{SECRET}@h", f"{SECRET}@h"),
    *(f"http://u:1/{SECRET}#,@ x@h", f"socks5://u:a'{SECRET}@h", f"u:{SECRET}://@h"),
]
OBJECTS = [
    ("providers", PROVIDER, f"api_key: {SECRET}"),
    ("providers", PROVIDER, f"api_kye: {SECRET}"),
    ("providers", PROVIDER, f"network: {{extra_headers: {{X-Org: {SECRET}}}}}"),
    ("providers", PROVIDER, f"network: {{extra_header: {{name: {SECRET}}}}}"),
    ("providers", PROVIDER, f"network: {{extra_headers: {{X-Org={SECRET}}}}}"),
    ("providers", PROVIDER, f"options: {{id: {SECRET}}}"),
    *(("providers", PROVIDER, f'network: {{proxy_url: "{proxy}"}}') for proxy in PROXIES),
    ("mcpServices", SERVICE, f"env: {{name: {SECRET}}}"),
    ("mcpServices", SERVICE, f"env: {{A={SECRET}}}"),
    ("mcpServices", SERVICE, f"auth: {{api_key: {SECRET}, password: {SECRET}}}"),
    ("mcpServices", SERVICE, f"auth: {{api_key:{SECRET}}}"),
    ("virtualKeys", "kind: VirtualKey, id: k", f"key={SECRET}"),
    ("mcpServices", SERVICE, f"auth: Bearer {SECRET}"),
    ("mcpServices", SERVICE, f"args: [--token, {SECRET}]"),
    ("virtualKeys", "kind: VirtualKey, id: k", f"key: {SECRET}"),
]
BUNDLE = "apiVersion: gateway.agw/v1alpha1\nkind: GatewayBundle\n"


@pytest.mark.parametrize("place", ["document", "bundle", "companion", "broken"])
@pytest.mark.parametrize(("section", "start", "private"), OBJECTS)
def test_a_credential_is_never_shown(ws, place, section, start, private):
    rest = f"disabled: 7,   {private}}}"
    sources = {
        "document": f"{{{start}, {rest}\n",
        "bundle": f"{BUNDLE}{section}:\n- {{{start.partition(', ')[2]}, {rest}\n",
        "companion": f"name: A\nid: a\nruntime: {{type: acp}}\ncompanions:\n- {{{start}, {rest}\n",
        "broken": f"{{{start}, {rest}]\n",
    }
    ws.write("a.yaml", sources[place])
    shown = ws.run("validate", ".", code=1).text
    assert " --> a.yaml" in shown and " | " in shown
    shown += ws.run("validate", ".", "--format", "json").text + ws.run("fmt", "--diff", "a.yaml").text
    assert SECRET not in shown


@pytest.mark.parametrize("proxy", PROXIES)
def test_a_proxys_login_is_masked_however_it_is_written(ws, proxy):
    ws.write("agentcfg.yaml", {"name": "demo", "vars": {"PROXY": proxy}})
    ws.write("a.yaml", f'{{{PROVIDER}, network: {{proxy_url: "${{PROXY}}"}}}}\n')
    compiled = ws.run("compile", code=0)
    assert "(sensitive)@h" in compiled.out
    others = (["validate"], ["compile", "--format", "bundle"], ["apply", "--yes"], ["get"])
    assert SECRET not in compiled.text + "".join(ws.run(*command).text for command in others)


def test_fmt_hides_a_key_that_is_commented_out(ws):
    ws.write("a.yaml", f"provider_type: openai\n# api_key: {SECRET}\nid: p\nkind: Provider\n")
    diff = ws.run("fmt", "--diff", "a.yaml").out
    assert "# (sensitive)" in diff and SECRET not in diff


@pytest.mark.parametrize("key", ["env", "adapter_args", "config_overrides"])
def test_fmt_hides_a_comment_among_private_values(ws, key):
    ws.write("a.yaml", f"name: A\nid: a\nkind: Agent\n{key}:\n  # - --token={SECRET}\n  -   b\n")
    diff = ws.run("fmt", "--diff", "a.yaml").out
    assert "# (sensitive)" in diff and SECRET not in diff


@pytest.mark.parametrize(
    "key", ["password", "my_secret", "token", "passwd", "apiKey", "DB_PASS", "Authorization", "adapter_args"]
)
def test_a_private_key_hides_its_value_in_a_file_with_a_syntax_error(ws, key):
    ws.write("a.yaml", f"id: a\n{key}: planted: b\n")
    shown = ws.run("validate", "a.yaml", code=1).text
    assert f"{key}: *******" in shown and "planted" not in shown


def test_a_managed_section_shows_its_harmless_values(ws):
    ws.write("a.yaml", f"{BUNDLE}providers:\n- {{id: main, provider_type: opnai, api_key: abc}}\n")
    assert "{id: main, provider_type: opnai, api_key: ***}" in ws.run("validate", ".", code=1).text
