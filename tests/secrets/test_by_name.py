"""Plans that compare secrets by name, and the literal credentials that every output masks."""

import pytest

from tests.support.builders import acp_agent, builtin_agent

VALUES = {"DEV": "planted-dev", "ADMIN": "planted-admin"}
TOKEN = "sk-planted0123456789abcdefghij"
BOTH_WAYS = pytest.mark.parametrize("flags", [(), ("--no-secrets",)])


def replanned(site, before, after, *flags, env=VALUES):
    """The one changed field's two sides, and the messages about secrets."""
    site.configure(secrets=list(VALUES))
    site.deploy(before, env=VALUES)
    site.define(after)
    [change] = site.plan(*flags, env=env)["changes"]
    [field] = change["fields"]
    exposed = [risk["message"] for risk in change["risks"] if risk["rule"] == "secret-exposed"]
    return field["before"], field["after"], exposed


@BOTH_WAYS
@pytest.mark.parametrize(
    ("before", "after", "shown", "exposed"),
    [
        ("Never refund. ${DEV}", "Refund. ${DEV}", "Never refund. ${DEV}", False),
        ("Never refund.", "The key is ${ADMIN}", "Never refund.", True),
        ("Use ${DEV}", "Use ${ADMIN}", "Use ${DEV}", True),
        ("The key is planted-admin", "Our key is ${ADMIN}", "The key is ${ADMIN}", False),
    ],
)
def test_an_edit_is_shown_with_names(site, flags, before, after, shown, exposed):
    risks = ['agent "support" now has the secret ADMIN in runtime.builtin.system_prompt'] * exposed
    sides = (builtin_agent(system_prompt=text) for text in (before, after))
    assert replanned(site, *sides, *flags) == (shown, after, risks)


@BOTH_WAYS
def test_another_secret_in_the_environment_is_no_rotation(site, flags):
    sides = (acp_agent(env={"KEY": text}) for text in ("${DEV}", "${ADMIN}"))
    risk = 'agent "coder" now has the secret ADMIN in runtime.acp.env.KEY'
    assert replanned(site, *sides, *flags) == ("${DEV}", "${ADMIN}", [risk])


def risks_of(site, **values):
    changes = site.plan(env=VALUES | values)["changes"]
    found = [f"{risk['rule']}: {risk['message']}" for change in changes for risk in change["risks"]]
    return [risk for risk in found if not risk.startswith("secret-exposed")]


def test_a_risk_names_a_secret_as_the_fields_do(site):
    site.configure(secrets=list(VALUES))
    site.deploy(acp_agent(cwd="/srv"))
    site.define(acp_agent(cwd="/home/${DEV}"))
    assert risks_of(site) == ['root-widened: agent "coder" can now work under "/home/${DEV}"']


def test_a_sentence_that_a_secrets_value_makes_untrue_is_not_told(site):
    def agent(*tools):
        selected = [{"mcp_service_id": "s", "tools": ["read", *tools]}]
        asking = {"mode": "interactive", "auto_approve_tools": ["${DEV}"]}
        return builtin_agent(services=["s"], tools=selected, permissions=asking)

    site.configure(secrets=list(VALUES))
    site.deploy(agent(), env={"DEV": "s/read"})
    site.define(agent("wipe"))
    assert risks_of(site, DEV="s/read") == ['tool-added: agent "support" can now call "s/wipe", asking first']
    assert risks_of(site, DEV="s/wipe") == [
        'tool-added: agent "support" changes its runtime.builtin.tools, with details that a secret hides'
    ]


def test_a_route_whose_secret_path_takes_anothers_requests_is_a_risk(site):
    def route(name, prefix, keyed):
        policies = {"match_policy": {"path_prefix": prefix}, "auth_policy": {"require_virtual_key": keyed}}
        return {"kind": "AgentRoute", "id": name, "agent_id": name, **policies}

    site.configure(secrets=list(VALUES))
    kept = builtin_agent("a"), builtin_agent("b"), route("a", "/planted", False)
    site.deploy(*kept)
    site.define(*kept, route("b", "/${DEV}", True))
    [risk] = risks_of(site)
    assert risk.startswith('route-opened: agent route "b" ') and "planted" not in risk


def test_a_rotation_exposes_nothing(site):
    agent = builtin_agent(system_prompt="Use ${DEV}")
    assert replanned(site, agent, agent, env={"DEV": "planted-new"}) == ("(sensitive)", "(sensitive)", [])
    assert site.changes("--no-secrets") == {}


def test_a_new_name_for_the_same_value_is_recorded_without_a_change(site):
    site.configure(secrets=list(VALUES))
    site.deploy(builtin_agent(system_prompt="${DEV}"), env=VALUES)
    assert (
        "No changes" in site.deploy(builtin_agent(system_prompt="${ADMIN}"), env={"ADMIN": "planted-dev"}).out
    )
    assert site.changes("--no-secrets") == {}


def test_a_secret_given_with_var_is_written_and_never_shown(site):
    site.configure(secrets=["DEV"])
    site.define(builtin_agent(system_prompt="Use ${DEV}"))
    given = ("--var", "DEV=planted-dev")
    shown = site.ws.run("plan", "--out", "saved.plan", *given, code=0).text + site.apply(*given).text
    assert "planted" not in shown + site.ledger_text() + (site.ws.root / "saved.plan").read_text()
    assert site.stored()["support"]["runtime"]["builtin"]["system_prompt"] == "Use planted-dev"


def test_only_the_literal_credential_is_masked(site):
    key = "-----BEGIN PRIVATE KEY-----\nplanted\n-----END PRIVATE KEY-----"
    arguments = ["--token", "planted=", "--api-key=planted", "Authorization: planted", "--port", "80"]
    site.define(
        builtin_agent(system_prompt=f"Use {TOKEN} or {key} (https://h.example/?token=planted)."),
        acp_agent(config_overrides={"api_key": "planted"}),
        {
            "kind": "MCPService",
            "id": "s",
            "name": "S",
            "transport": "stdio",
            "command": "c",
            "args": arguments,
        },
        {"kind": "Provider", "id": "p", "provider_type": "openai", "options": {"secret_key": "planted"}},
    )
    commands = [
        ("plan",),
        ("plan", "--format", "json"),
        ("compile",),
        ("apply", "--yes"),
        ("get", "--format", "yaml"),
    ]
    shown = "".join(site.ws.run(*command, code=0).text for command in commands)
    assert (
        "planted"
        not in shown + site.ledger_text() + site.ws.run("compile", "--format", "bundle", code=1).text
    )
    assert "Use (sensitive) or (sensitive) (https://h.example/?token=(sensitive))." in shown
    assert "--api-key=(sensitive)" in shown


@pytest.mark.parametrize(
    "text",
    [
        "https://shop.example.com/items?sortKey=title",
        "ssh://git@example.com/shop.git",
        "https://example.com\nRows[?Key==`a`].Value",
        "https://example.com?mail=ann@example.com",
        "sk-customer-support-tier-2",
    ],
)
def test_these_are_no_credentials(site, text):
    assert replanned(site, builtin_agent(system_prompt="old"), builtin_agent(system_prompt=text))[1] == text
    assert "literal-credential" not in site.ws.run("validate").text


def test_the_finding_is_at_the_line_of_the_included_file(site):
    site.define(builtin_agent(system_prompt={"$file": "../prompt.md"}))
    site.ws.write("prompt.md", f"Be brief.\nUse {TOKEN} to log in.\n")
    shown = site.ws.run("validate", code=0).text
    assert "prompt.md:2:5" in shown
    assert f"Use {'*' * len(TOKEN)} to log in." in shown
