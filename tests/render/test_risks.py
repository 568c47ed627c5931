"""How a plan shows risks that many objects share, and what changes within a line."""

import random
import re

import pytest

from agentcfg.diff.words import Matcher
from agentcfg.render.markdown import sentence
from agentcfg.text import Message, quote
from benchmarks.fleets import write_files, write_served

SCREEN = 24
HTTP = {"endpoint": "https://agents.example.com"}


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))
    return text[: text.index(old)].count("\n") + 1


def plans(ws):
    """The text and the Markdown, each with the lines before its details."""
    for style in ("text", "markdown"):
        out = ws.run("plan", "--format", style, code=0).out
        head = re.split(r"^(?:Updates:|New:|#### Changes)$", out, flags=re.MULTILINE)[0]
        assert len(head.splitlines()) <= SCREEN, head
        yield out.replace("`", '"').replace("&#8288;", ""), head.replace("`", '"').replace("&#8288;", "")


def test_one_template_edit_is_one_line_below_the_rare_grave_risk(ws):
    write_files(ws.root, 80, templated=True)
    ws.run("apply", "--yes", "--env", "dev", code=0)
    edit(
        ws.root / "agentcfg.yaml", "  staging: {vars: {MODEL: medium}}\n  prod: {vars: {MODEL: large}}\n", ""
    )
    base = ws.root / "agents/templates.yaml"
    edit(base, "environments:\n  prod:\n    runtime: {builtin: {limits: {max_concurrent_turns: 32}}}\n", "")
    line = edit(base, "[raise_case, show_case]", "[raise_case, show_case, close]")
    edit(ws.root / "agents/team-09/desk-00069.yaml", "permission_mode: deny", "permission_mode: auto_approve")
    changes = ws.run("plan", "--format", "json", code=0).json["changes"]
    count = sum('"cases/close"' in risk["message"] for change in changes for risk in change["risks"])
    assert len(changes) > 64 and count > 32  # in the others, each sub-agent has its own tools
    for out, head in plans(ws):
        shared = f'{count} agents can now call "cases/close", asking first (agents/templates.yaml:{line})'
        assert head.index('agent "desk-00069" now gets every permission') < head.index(shared)
        assert '"desk-00000"' in out.partition("Risks in full")[2]


def test_a_first_plan_and_an_edit_of_companions_fit_on_one_screen(ws):
    write_served(ws.root, 60)
    ws.write("agents/provider.yaml", "kind: Provider\nid: main\nprovider_type: openai\n")
    for out, _ in plans(ws):
        assert 'agent "desk-00059" can now work under "/srv/desk-59"' in out
    ws.run("apply", "--yes", code=0)
    old = "true}\n  - kind: VirtualKey"
    line = edit(ws.root / "agents/served.yaml", old, old.replace("true", "false"))
    for _, head in plans(ws):
        assert re.search(rf'60 agent routes .*"<agent>".*\(agents/served.yaml:{line}\)', head), head


def test_companions_that_differ_only_by_id_share_one_block(ws):
    write_served(ws.root, 5)
    ws.write("agents/provider.yaml", "kind: Provider\nid: main\nprovider_type: openai\n")
    ws.run("apply", "--yes", code=0)
    edit(ws.root / "agents/served.yaml", "/agents/${AGENT_ID}", "/a/${AGENT_ID}")
    for out, _ in plans(ws):
        [line] = re.findall("~ match_policy.path_prefix.*", out)
        assert "/agents/<agent>" in line and "/a/<agent>" in line


def test_a_written_placeholder_is_not_taken_for_an_id(site):
    def define(one, other):
        site.define(
            *(
                {"id": name, "name": name, "description": text, "runtime": {"type": "http", "http": HTTP}}
                for name, text in (("a", one), ("b", other))
            )
        )

    define("Old", "Old")
    site.apply()
    define("a and <agent>", "<agent> and b")
    assert site.ws.run("plan", code=0).out.count("~ description") == 2


FLEET = """\
id: a
name: A
runtime:
  type: builtin
  builtin:
    model:
      llm_route_id: chat
      retry:
        max_retries: 1
    limits:
      max_concurrent_turns: 2
      turn_timeout_seconds: 60
    topology:
      kind: loop
      max_iterations: 3
      sub_agents:
        - name: writer
          generation:
            max_tokens: 100
routes: {llm_route_ids: [chat]}
---
id: coder
name: Coder
runtime:
  type: acp
  acp:
    agent_type: codex
    cwd: /srv/work
    permission_mode: deny
    env:
      FIRST: one
      SECOND: two
---
kind: MCPService
id: docs
name: Docs
transport: stdio
command: serve-docs
---
kind: Provider
id: main
provider_type: openai
base_url: https://one.example.com
---
kind: Provider
id: spare
provider_type: openai
---
kind: LLMRoute
id: chat
protocol: openai
match_policy: {path_prefix: /chat}
auth_policy: {require_virtual_key: true}
target_policy:
  provider_target:
    provider_id: main
"""


@pytest.mark.parametrize(
    ("old", "new", "above"),
    [
        ("max_retries: 1", "max_retries: 4", 0),
        ("max_concurrent_turns: 2", "max_concurrent_turns: 9", 0),
        ("      turn_timeout_seconds: 60\n", "", 2),
        ("max_iterations: 3", "max_iterations: 4", 0),
        ("max_tokens: 100", "max_tokens: 200", 0),
        ("cwd: /srv/work", "cwd: /srv", 0),
        ("permission_mode: deny", "permission_mode: auto_approve", 0),
        ("SECOND: two", "SECOND: other", 0),
        ("      SECOND: two\n", "", 2),
        ("command: serve-docs", "command: other", 0),
        ("one.example.com", "two.example.com", 0),
        ("provider_id: main", "provider_id: spare", 0),
    ],
)
def test_a_risk_names_the_edited_line_or_the_key_above_a_removed_one(ws, old, new, above):
    ws.write("agentcfg.yaml", {"name": "demo"})
    ws.write("fleet.yaml", FLEET)
    ws.run("apply", "--yes", code=0)
    line = edit(ws.root / "fleet.yaml", old, new) - above
    risks = re.findall(r"^  ! .*", ws.run("plan", code=0).out, flags=re.MULTILINE)
    assert risks and all(risk.endswith(f" (fleet.yaml:{line})") for risk in risks), risks


def agent(prompt="Hello.", tools=()):
    builtin = {"model": {"llm_route_id": "chat"}, "system_prompt": prompt}
    builtin["tools"] = [{"mcp_service_id": "docs", "tools": ["read", *tools]}]
    return {
        "id": "a",
        "name": "A",
        "runtime": {"type": "builtin", "builtin": builtin},
        "routes": {"llm_route_ids": ["chat"]},
        "resources": {"mcp_service_ids": ["docs"]},
    }


def test_a_long_risk_wraps_between_words_on_a_terminal(site):
    site.define(agent(tools=[f"some-tool-{number}" for number in range(12)]))
    narrow = {"COLUMNS": "70", "NO_COLOR": "1"}
    assert max(map(len, site.ws.run("plan", env=narrow, code=0).out.splitlines())) > 70  # a pipe
    out = site.ws.run("plan", env=narrow, code=0, terminal=True).out
    lines = out.partition("Risks:\n")[2].partition("\n\n")[0].splitlines()
    assert len(lines) > 3
    assert all(len(line) <= 70 and line.count('"') % 2 == 0 for line in lines)


LONG = "Refunds of up to 50 euros need no second look, and you may grant them at once."


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        (LONG, LONG.replace("50", "500"), "up to {+500+} euros"),
        (LONG * 99 + " Never.", LONG * 99 + " Always.", "at once. {+Always+}."),
        ("a b", "a\u00a0b", "a<U+00A0>b"),
        ("caf\u00e9", "cafe\u0301", "cafe<U+0301>"),
        ("pay", "p\u0430y", "p<U+0430>y"),
        ("pay", "pa\u200by", "pa<U+200B>y"),
        ("pay", "pay\nnew\U000e0041", "new<U+E0041>"),
        ("pay", "pay ", '"pay "'),
        ("th\u00e9", "caf\u00e9", "+   caf\u00e9"),
    ],
    ids=range(9),
)
def test_a_difference_shows_without_colour(site, old, new, shown):
    site.deploy(agent(f"Start\n{old}\nEnd"))
    site.define(agent(f"Start\n{new}\nEnd"))
    for style in ("text", "markdown"):
        assert shown in site.ws.run("plan", "--format", style, code=0).out


@pytest.mark.parametrize("seed", range(20))
def test_the_matches_of_large_texts_lead_from_the_old_to_the_new(seed):
    dice = random.Random(seed)
    old = [str(dice.randrange(dice.choice([3, 5000]))) for _ in range(600)]
    new = [dice.choice([line] * 8 + ["x", dice.choice(old)]) for line in old if dice.random() < 0.95]
    steps = Matcher(old, new).get_opcodes()
    assert [x for tag, a, b, c, d in steps for x in (old[a:b] if tag == "equal" else new[c:d])] == new
    assert [x for _, a, b, _, _ in steps for x in old[a:b]] == old
    assert sum(b - a for tag, a, b, _, _ in steps if tag == "equal") > 350


@pytest.mark.parametrize(("edited", "kept"), [(3, 29_997), (25_000, 0)])
def test_huge_texts_are_matched_unless_they_have_little_in_common(edited, kept):
    old = [str(number) for number in range(30_000)]
    blocks = Matcher(old, ["x"] * edited + old[edited:]).get_matching_blocks()
    assert sum(block.size for block in blocks) == kept


@pytest.mark.parametrize("value", ['a"b', 'say "hi" now', '5"', '"', "x"])
def test_a_quote_in_a_value_leaves_the_rest_of_the_sentence_alone(value):
    message = Message("{} and {} call {}", quote(""), quote(value), quote("docs/read"))
    assert sentence(message) == f'"" and `{value}` call `docs/read`'


def test_a_text_that_is_no_message_stays_text_and_a_long_message_is_cut_inside_its_code():
    assert sentence('calls "*a*" <b>') == 'calls "\\*a\\*" \\<b\\>'
    assert sentence(Message("calls {}", quote("*" * 20)), 10) == "calls `***`... (18 characters left out)"


def test_objects_without_an_agent_share_a_risk_under_their_own_placeholder(site):
    service = {"kind": "MCPService", "name": "Tools", "transport": "sse"}
    site.define(*(service | {"id": name, "url": f"https://{name}.invalid/mcp"} for name in ("docs", "mail")))
    shown = site.ws.run("plan", code=0).out
    assert "https://<id>.invalid/mcp" in shown and "<agent>" not in shown
