"""Every rule has a page, and the examples on it do what it says."""

import ast
import re
import shlex
import subprocess

import pytest

from agentcfg.diff.model import GRAVITY
from agentcfg.rules.catalog import RULES
from agentcfg.rules.pages import load_pages
from tests.support.workspace import REPO

PAGES = load_pages()
RISK_PAGES = [page.id for page in PAGES.values() if page.level == "risk"]
SOURCE = "".join(path.read_text("utf-8") for path in (REPO / "agentcfg").rglob("*.py"))


def set_up(ws, page, sign):
    """Write one side of an example. Returns the agentcfg command in it, if any, with its variables."""
    parts, name = {}, "agent.yaml"
    for line in (line[1:] for line in page.example if line[0] in (" ", sign)):
        if line.startswith(("# file: ", "# shell")):
            name = line.removeprefix("# file: ")
        else:
            parts[name] = parts.get(name, "") + line + "\n"
    commands = parts.pop("# shell", "").splitlines()
    for name, text in {"agentcfg.yaml": "name: demo\n", **parts}.items():
        ws.write(name, text.encode())
    for command in commands:
        variables, found, arguments = command.partition("agentcfg ")
        if found:
            return shlex.split(arguments), dict(pair.split("=") for pair in shlex.split(variables))
        subprocess.run(command, shell=True, check=True, cwd=ws.root, capture_output=True)
    return None


def rules_found(ws, page, sign):
    if command := set_up(ws, page, sign):
        arguments, env = command
        return set(re.findall(r"(?:error|warning)\[([\w-]+)\]", ws.run(*arguments, env=env).err))
    return {finding["rule"] for finding in ws.findings()}


@pytest.fixture(autouse=True)
def no_secret(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


@pytest.mark.parametrize("rule", RULES)
def test_the_bad_example_gives_the_rule(ws, rule):
    assert rule in PAGES, f"add a page for {rule} to agentcfg/rules/pages/"
    assert rule in rules_found(ws, PAGES[rule], "-")


@pytest.mark.parametrize("rule", RULES)
def test_the_good_example_gives_no_finding(ws, rule):
    assert rules_found(ws, PAGES[rule], "+") == set()


@pytest.mark.parametrize("rule", [rule for rule in RISK_PAGES if PAGES[rule].example])
def test_the_example_of_a_risk_gives_just_that_risk(ws, rule):
    set_up(ws, PAGES[rule], "-")
    ws.run("apply", "--yes", code=0)
    set_up(ws, PAGES[rule], "+")
    plan = ws.run("plan", "--format", "json", "--fail-on-risk", code=1).json
    risks = plan["gate_risks"] + [risk for change in plan["changes"] for risk in change["risks"]]
    assert [risk["rule"] for risk in risks] == [rule]


def test_no_page_is_for_a_rule_that_is_gone():
    for page in PAGES.values():
        assert page.level in ("error", "warning", "risk", "failure"), page.id
        assert f'"{page.id}"' in SOURCE


def id_expressions(node):
    """What the node gives as an id: to `rule=`, to a name such as `rule` or `_RULE`, or to a finding."""
    if isinstance(node, ast.keyword) and node.arg == "rule":
        return [node.value]
    if isinstance(node, ast.Assign) and re.search(r"(?i)(\b|_)rules?\b", ast.unparse(node.targets[0])):
        return (
            node.value.values
            if isinstance(node.value, ast.Dict)
            else getattr(node.value, "elts", [node.value])[:1]
        )
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("Diagnostic", "Finding", "HeldBack"):
        return node.args[:1]
    return []


@pytest.mark.unmeasured
def test_every_id_in_the_source_has_a_page():
    modules = (ast.parse(path.read_text("utf-8")) for path in (REPO / "agentcfg").rglob("*.py"))
    given = [value for module in modules for node in ast.walk(module) for value in id_expressions(node)]
    given += [
        branch for value in given if isinstance(value, ast.IfExp) for branch in (value.body, value.orelse)
    ]
    assert not [ast.unparse(value) for value in given if isinstance(value, ast.JoinedStr)], "write ids out"
    ids = {value.value for value in given if isinstance(getattr(value, "value", None), str)} - {""}
    assert {"usage", "interrupted", "approval-used", "writes-undone"} <= ids
    assert ids - set(PAGES) == set(), "add these to agentcfg/rules/pages/failures.md"


def test_every_risk_has_a_page_and_a_row_in_the_manual():
    given = {*GRAVITY, *re.findall(r'(?:[rR]isk\(|Risk\.about\([\w.]+,)\s*"([a-z-]+)",', SOURCE)}
    listed = set(
        re.findall(r"^\| `([a-z-]+)` \|", (REPO / "docs/reference/risks.md").read_text("utf-8"), re.MULTILINE)
    )
    assert given == set(RISK_PAGES) == listed


def test_the_reference_is_current(ws):
    written = ws.run("explain", "--format", "markdown", code=0).out
    current = (REPO / "docs/reference/rules.md").read_text("utf-8") == written
    assert current, "run: agentcfg explain --format markdown > docs/reference/rules.md"


def test_explain_shows_both_sides_and_how_to_silence_a_warning(ws):
    out = ws.run("explain", "unbounded-loop", code=0).out
    bad, good = out.split("Bad:")[1].split("Good:")
    assert out.startswith("warning[unbounded-loop]: ")
    assert "max_iterations: 3" in good and "max_iterations" not in bad
    assert "# agentcfg: ignore[unbounded-loop]" in good


@pytest.mark.parametrize(
    ("name", "rules"),
    [("A25", ["unlisted-route"]), ("a5", ["missing-key"]), ("A10", ["invalid-value", "missing-key"])],
)
def test_explain_by_contract_number(ws, name, rules):
    assert re.findall(r"^error\[(.*?)\]", ws.run("explain", name, code=0).out, re.MULTILINE) == rules


def test_explain_lists_every_page(ws):
    assert [line.split()[0] for line in ws.run("explain", code=0).out.splitlines()[1:]] == list(PAGES)


def test_explain_suggests_the_nearest(ws):
    assert 'the nearest is "tool-added"' in ws.run("explain", "tools-added", code=64).err
    assert "no rule covers M11" in ws.run("explain", "M11", code=64).err


def test_the_warning_of_migrate_has_a_page(ws):
    assert "`migrate` found" in ws.run("explain", "review-migration", code=0).out
