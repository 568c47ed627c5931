"""`plan --format markdown`, read by a real Markdown parser."""

import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from agentcfg.diagnostics import Diagnostic
from agentcfg.diff.model import Change, FieldChange, Risk
from agentcfg.model.kinds import Key
from agentcfg.plan.model import Plan, PlannedWrite
from agentcfg.render.plan.markdown import plan_markdown
from agentcfg.text import printable
from tests.support.builders import acp_agent, builtin_agent
from tests.support.hostile import HOSTILE, assert_harmless_in_a_log

OUR_TAGS = {
    "h3",
    "h4",
    "p",
    "strong",
    "em",
    "b",
    "code",
    "pre",
    "ul",
    "li",
    "blockquote",
    "details",
    "summary",
}


class Page(HTMLParser):
    """The comment as a browser gets it. Reading it checks that every tag is ours, and closed."""

    def __init__(self, markdown):
        super().__init__()
        self.open, self.prose, self.code, self.comments = [], "", [], []
        self.feed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))
        assert self.open == []
        assert len(self.comments) == 1

    def handle_starttag(self, tag, attrs):
        assert tag in OUR_TAGS
        self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_comment(self, data):
        self.comments.append(data)

    def handle_data(self, data):
        if "code" in self.open:
            self.code.append(data)
        else:
            self.prose += data


def markdown(ws, *arguments, env=None):
    return ws.run("plan", "--format", "markdown", *arguments, env=env, code=0).out


def team(*names, kind="sequential", **fields):
    return builtin_agent(topology={"kind": kind, "sub_agents": [{"name": name} for name in names]}, **fields)


@pytest.fixture
def project(ws):
    ws.write("agentcfg.yaml", {"name": "demo", "prune": True, "secrets": ["TOKEN"]})
    return ws


def test_counts_deletions_and_risks_come_before_the_folded_details(project):
    prompt = "\n".join(f"Rule {number}." for number in range(20))
    project.write("a.json", builtin_agent(system_prompt=prompt))
    old = project.write("b.json", acp_agent())
    project.run("apply", "--yes", code=0)
    old.unlink()
    changed = {"system_prompt": prompt.replace("Rule 9", "Law 9"), "tools": [{"mcp_service_id": "tickets"}]}
    project.write("a.json", builtin_agent(services=["tickets"], **changed))

    text = markdown(project)

    in_order = (
        "<!-- agentcfg plan: demo/default -->\n",
        "**0 to create, 1 to update, 1 to delete**",
        "- **tool-added**: agent `support` can now call every tool of `tickets`, without approval",
        "- **deleted**: agent `coder`",
        "<details><summary>update agent <code>support</code>",
        "-   Rule 9.\n+   Law 9.\n",
    )
    places = [text.index(part) for part in in_order]
    assert places[0] == 0 and places == sorted(places)
    assert "Rule 1." not in text and "left out" not in text and "mermaid" not in text
    Page(text)


def test_the_marker_stays_when_the_plan_empties_and_differs_by_environment(ws):
    ws.write("agentcfg.yaml", {"name": "demo", "environments": {"dev": {}, "prod": {}}})
    ws.write("a.json", acp_agent())
    first = markdown(ws, "--env", "dev")
    ws.run("apply", "--env", "dev", "--yes", code=0)
    second = markdown(ws, "--env", "dev")
    assert "**No changes.**" in second
    assert first.split("\n")[0] == second.split("\n")[0] != markdown(ws, "--env", "prod").split("\n")[0]


def test_a_changed_topology_is_drawn_with_what_comes_and_goes(project):
    project.write("a.json", team("writer", "critic"))
    project.run("apply", "--yes", code=0)
    project.write("a.json", team("writer", "editor"))
    (picture,) = re.findall(r"```mermaid\n(.*?)```", markdown(project), re.DOTALL)
    assert "<b>editor</b> (new)" in picture
    assert "<b>critic</b> (removed)" in picture
    assert "<b>writer</b><br>" in picture


def test_one_edit_of_many_agents_is_shown_once(project):
    for prompt, command in (("Old.", ("apply", "--yes")), ("New.", ("plan", "--format", "markdown"))):
        for name in "abc":
            project.write(f"{name}.json", builtin_agent(name, system_prompt=prompt))
        text = project.run(*command, code=0).out
    assert text.count("Old. -> New.") == 1
    assert "For agent `a`, agent `b` and agent `c`." in text


def test_no_secret_is_shown(project):
    tools = [{"mcp_service_id": "t", "tools": ["${TOKEN}"]}]
    project.write("a.json", team("x", kind="supervisor", services=["t"], tools=tools))
    project.write("b.json", acp_agent(cwd="/${TOKEN}", env={"A": "hunter2-literal"}))
    project.run("apply", "--yes", env={"TOKEN": "hunter2-old"}, code=0)
    project.write("a.json", team("y", kind="supervisor", services=["t"], tools=tools))
    text = markdown(project, env={"TOKEN": "hunter2-new"})
    assert "tool-added" in text and "root-widened" in text and "```mermaid" in text
    assert "hunter2" not in text


@pytest.mark.parametrize("hostile", HOSTILE)
def test_hostile_text_stays_text(ws, hostile):
    ws.write("agentcfg.json", {"name": hostile})
    (ws.root / "agentcfg.json").rename(ws.root / "agentcfg.yaml")
    name = f"x{hostile}x"

    def write(last, **fields):
        agent = team(
            name, last, kind="supervisor", services=[name], system_prompt=f"{hostile}\n{last}", **fields
        )
        ws.write("a.json", {**agent, "id": name})

    write("one")
    created = markdown(ws)
    ws.run("apply", "--yes", code=0)
    write("two", tools=[{"mcp_service_id": name, "tools": [re.sub(r"[*?[]", "", name)]}])  # no glob

    for text in (created, markdown(ws)):
        page = Page(text)
        assert_harmless_in_a_log(text)
        assert printable(name) in page.code
        assert not re.search(r"@\w|#\d|:\w+:|://|www\.", page.prose)
        assert "--" not in page.comments[0]
    assert_harmless_in_a_log(ws.run("plan", code=0).out)


def plan_of(changes, **fields):
    places = {"project": "demo", "environment": "prod", "store": "store.db"}
    return Plan(id="0" * 16, changes=tuple(changes), unchanged=0, **(places | fields))


def update(name, text, risks=()):
    return Change(Key("agent", name), "update", {}, {}, (FieldChange("p", "p", "old", text),), tuple(risks))


def everything_at_once(unit, count):
    keys = [Key("agent", f"{unit}{number}") for number in range(count)]
    changes = [update(key.id, f"{unit}\n{key.id}", [Risk("tool-added", key.id)]) for key in keys]
    changes += [Change(key, "delete", {"id": key.id}, None, ()) for key in keys]
    return plan_of(
        changes,
        project=unit * 50,
        environment=unit * 50,
        store=unit * 50,
        leftovers=tuple(keys),
        notices=(unit,) * count,
        held_back=(Diagnostic("unwritable", "error", unit),) * count,
        writes=tuple(PlannedWrite(key, "update", parks=True) for key in keys),
    )


LARGE = {
    "many lines": lambda: plan_of([update("a", "line\n" * 20_000)]),
    "one long line": lambda: plan_of([update("a", "\U0001f600" * 200_000)]),
    "backticks": lambda: plan_of([update("a", "`" * 200_000)]),
    "one edit everywhere": lambda: plan_of(update(f"agent-{number}", "new") for number in range(9000)),
    "many of everything": lambda: everything_at_once("x", 1500),
    "wide characters": lambda: everything_at_once("\U0001f600" * 3000, 25),
    "text that grows when escaped": lambda: everything_at_once("\x00@\u202e<" * 700, 25),
}


@pytest.mark.parametrize("name", LARGE)
def test_any_plan_fits_a_comment_and_says_what_is_missing(name):
    text = plan_markdown(LARGE[name]())
    assert len(text.encode()) < 65_536
    assert "left out" in text
    Page(text)


def test_a_grave_risk_outlasts_a_thousand_others_and_the_counts_add_up():
    changes = [update(f"a{n}", f"text {n}", [Risk("tool-added", "can now call " * 9)]) for n in range(1000)]
    text = plan_markdown(
        plan_of([*changes, update("z", "text", [Risk("approval-removed", "the grave one")])])
    )
    assert "**1,001 risks:** 1 `approval-removed`, 1,000 `tool-added`." in text
    assert "the grave one" in text
    assert "and 999 more like it" in text
    details, risks = re.search(
        r"Left out: (\d+) of 1,001 changes and (\d+) of 1,000 risk details", text
    ).groups()
    assert text.count("<details>") + int(details) == 1001
    assert text.partition("Risks in full")[2].count("\n- **") + int(risks) == 1000


def test_no_risks_does_not_stand_alone_when_secrets_are_not_compared(ws):
    ws.write("agentcfg.yaml", {"name": "demo", "secrets": ["KEY"]})
    ws.write("a.json", builtin_agent(system_prompt="${KEY}"))
    ws.run("apply", "--yes", env={"KEY": "0123456789"}, code=0)
    ws.write("a.json", builtin_agent(system_prompt="${KEY}") | {"name": "Another"})
    for flags, expected in ((["--no-secrets"], True), ([], False)):
        out = ws.run("plan", "--format", "markdown", *flags, env={"KEY": "0123456789"}, code=0).out
        assert ("No risks. Fields that take a secret were not compared." in out) == expected
