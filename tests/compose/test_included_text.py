"""Included files and skills: what would reach the model wrong is found, at its line in that file."""

import pytest

from tests.support.builders import builtin_agent

HEAD = "---\nname: refund\ndescription: Handles returns.\n"
CONFLICT = "<<<<<<< HEAD\nBe brief.\n=======\nBe kind.\n>>>>>>> other\n"
EDITS = "<<<<<<< SEARCH\nold\n=======\nnew\n>>>>>>> REPLACE\n"
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n"


def found(ws):
    return [(item["rule"], item["file"], item["line"]) for item in ws.findings()]


def with_prompt(ws, text, **options):
    ws.write("agentcfg.yaml", {"name": "demo", "vars": {"SHOP": "Example"}, "sources": ["a.json"]})
    ws.write("a.json", builtin_agent(system_prompt={"$file": "p.md", **options}))
    ws.write("p.md", text.encode())


def with_skill(ws, text, **beside):
    skills = {"skill": {"enabled": True, "skills": [{"$skill": "refund", **beside}]}}
    ws.write("agentcfg.yaml", {"name": "demo", "vars": {"SHOP": "Example"}, "sources": ["a.json"]})
    ws.write("a.json", builtin_agent(middlewares=skills))
    ws.write("refund/SKILL.md", text.encode())


def compiled_skill(ws):
    (agent,) = ws.run("compile", "--format", "json", code=0).json["agents"]
    return agent["runtime"]["builtin"]["middlewares"]["skill"]["skills"][0]


@pytest.mark.parametrize(
    ("text", "rule", "line"),
    [
        (CONFLICT, "bad-include", 1),
        (f"Intro.\r\n{CONFLICT}".replace("e.\n", "e.\r\n"), "bad-include", 2),
        (f"```\n{CONFLICT}```\n", "doubtful-include", 2),
        (f"```\n{CONFLICT}```\n{CONFLICT}", "bad-include", 8),
        (f"{EDITS}{CONFLICT}", "bad-include", 6),
        ("<<<<<<< HEAD\nBe brief.\n", "doubtful-include", 1),
        ("Be brief.\n=======\nBe kind.\n>>>>>>> other\n", "doubtful-include", 4),
        (POINTER, "bad-include", 1),
        ("", "bad-include", 1),
        (" \n\n", "bad-include", 1),
        ("Hello.\nYou work for ${SHOP}, yes ${SHOP}.\n", "unfilled-var", 2),
        ("You are ${AGENT_ID}.\n", "unfilled-var", 1),
    ],
)
def test_a_prompt_file_that_is_not_a_prompt(ws, text, rule, line):
    with_prompt(ws, text)
    assert found(ws) == [(rule, "p.md", line)]
    assert ws.findings()[0]["related"][0]["file"] == "a.json"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Title\n=======\n\n>>> quoted\n", {}),
        (f"Write each edit so:\n{EDITS}", {}),
        ("Run `echo ${HOME}`.\n", {}),
        ("You work for ${SHOP}.\n", {"expand": True}),
        ("You work for ${SHOP}.\n", {"expand": False}),
    ],
)
def test_a_sound_prompt_file_gives_no_finding(ws, text, options):
    with_prompt(ws, text, **options)
    assert found(ws) == []


def test_a_workspace_file_of_a_test_may_hold_a_conflict(ws):
    with_prompt(ws, "Be brief.")
    ws.write("agentcfg.yaml", {"name": "demo"})
    ws.write("clash.txt", CONFLICT)
    resources = [{"path": "a.txt", "content": {"$file": "clash.txt"}}]
    test = {"id": "t", "agent": "support", "prompt": "Fix it.", "expect": {"contains": ["ok"]}}
    ws.write("t.json", {"kind": "Test", **test, "resources": resources})
    assert found(ws) == []


@pytest.mark.parametrize("name", [".GIT/config", ".Git/config", ".git./config"])
def test_no_spelling_leads_into_git(ws, name):
    with_prompt(ws, "")
    ws.write(name, "token")
    ws.write("a.json", builtin_agent(system_prompt={"$file": name}))
    assert "leads into .git" in ws.findings()[0]["message"]


@pytest.mark.parametrize(
    ("text", "rule", "line", "words"),
    [
        ("Just text.\n", "bad-include", 1, "no front matter"),
        (f"{HEAD}Check the order.\n", "bad-include", 1, "not closed"),
        (f"{HEAD}\nCheck the order.\n\n---\nMore.\n", "bad-include", 5, "not closed before"),
        (f"{HEAD}# Returns\n- Check it.\n---\nMore.\n", "bad-include", 4, "not closed before"),
        (f"{HEAD}\n# Returns\n\n---\nMore.\n", "doubtful-skill", 5, "inside the skill's front matter"),
        (f"{HEAD}\nNote: check the order\n---\nMore.\n", "doubtful-skill", 5, "does not reach"),
        ("---\nname: refund\ndescription: [a] [b]\n---\nText.\n", "bad-include", 3, ""),
        ("---\nname: refund\ndescription: [a]\n---\nText.\n", "bad-include", 3, "must be text"),
        ("---\ndescription: D.\n---\nText.\n", "bad-include", 1, "`name`"),
        ("---\nname: refund\n---\nText.\n", "doubtful-skill", 2, "no `description`"),
        (f"---\nname: refund\ndescription: {'a' * 1025}\n---\nText.\n", "doubtful-skill", 3, "1,025"),
        ("---\nname: refund\ndescription: Use for order #123.\n---\nText.\n", "cut-text", 3, "comment"),
        (HEAD.replace("refund", "returns") + "---\nText.\n", "doubtful-skill", 2, "its folder"),
        *(
            (HEAD.replace("refund", name) + "---\nText.\n", "doubtful-skill", 2, "not a valid name")
            for name in ("Refund", "re fund", "_refund", "re--fund", "refund-", "r" * 65)
        ),
        (f"{HEAD}disable-model-invocation: true\n---\nText.\n", "doubtful-skill", 4, "by itself"),
        (f"{HEAD}---\nText.\nSee [limits](references/limits.md).\n", "unsent-skill-file", 6, "limits.md"),
        (f"{HEAD}---\nRun `./references/limits.md`.\n", "unsent-skill-file", 5, "limits.md"),
        (f"{HEAD}---\nYou work for ${{SHOP}}.\n", "unfilled-var", 5, "SHOP"),
        (f"{HEAD}---\n{CONFLICT}", "bad-include", 5, "merge conflict"),
        (POINTER, "bad-include", 1, "LFS"),
    ],
)
def test_what_is_wrong_with_a_skill(ws, text, rule, line, words):
    with_skill(ws, text)
    ws.write("refund/references/limits.md", "50 euros.")
    assert found(ws) == [(rule, "refund/SKILL.md", line)]
    assert words in ws.findings()[0]["message"]


@pytest.mark.parametrize(
    "more",
    [
        "argument-hint: [order] [reason]\n",
        "argument-hint: [a] [b]\nwhen_to_use: |\n  First.\n\n  Second.\n",
        "Argument_Hint: [a] [b]\nmetadata: {\n  a: 1\n}\n",
        "when: a: b\nmetadata:\n  tags: [a\n",
        "# Kept for other tools\nallowed-tools:\n- Read\n\nlicense: MIT\n",
    ],
)
def test_keys_that_are_not_used_never_refuse_a_skill(ws, more):
    with_skill(ws, f"{HEAD}{more}---\nRead package.json and SKILL.md.\n\n---\nEnd.\n")
    assert found(ws) == []
    content = "Read package.json and SKILL.md.\n\n---\nEnd.\n"
    assert compiled_skill(ws) == {"name": "refund", "description": "Handles returns.", "content": content}


@pytest.mark.parametrize(
    ("mention", "named"),
    [
        ("`{baseDir}/scripts/run.py`", "scripts/run.py"),
        ("<skill>/scripts/run.py", "scripts/run.py"),
        ("${HOME}/.codex/skills/refund/scripts/run.py", "scripts/run.py"),
        ("scripts/check", "scripts/check"),
        ("[limits](our%20limits.md#top)", "our limits.md"),
        ("[rules](../common/rules.md)", "../common/rules.md"),
        ("https://example.com/refund/scripts/run.py", None),
        ("/scripts/run.py, ../scripts/run.py or other/scripts/run.py", None),
        ("../other/SKILL.md", None),
        (f"a%00.md, a%ff.md or {'a' * 200}.{'b' * 200}", None),
    ],
)
def test_the_ways_in_which_a_skill_names_a_file(ws, mention, named):
    with_skill(ws, f"{HEAD}---\nUse {mention}.\n")
    for name in (
        "scripts/run.py",
        "scripts/check",
        "our limits.md",
        "../common/rules.md",
        "../other/SKILL.md",
    ):
        ws.write(f"refund/{name}", "Text.")
    expected = [f'the skill names "{named}", but only SKILL.md reaches the agent'] if named else []
    assert [item["message"] for item in ws.findings()] == expected


def test_a_list_after_front_matter_that_is_not_closed_is_not_skipped_with_a_key(ws):
    with_skill(ws, f"{HEAD}license: MIT\n\n- Check the order.\n---\nEnd.\n")
    assert found(ws) == [("bad-include", "refund/SKILL.md", 6)]


def test_a_control_character_in_front_matter_is_named(ws):
    with_skill(ws, f"{HEAD}\x1b[1mlicense: MIT\n---\nText.\n")
    assert "U+001B" in ws.findings()[0]["message"]


def test_a_key_beside_the_skill_replaces_the_faulty_one(ws):
    with_skill(ws, "---\nname: Refund Skill\n---\nText.\n", name="refund", description="Handles returns.")
    assert found(ws) == []


def test_the_last_line_end_of_a_skill_is_no_change(ws):
    with_skill(ws, f"{HEAD}---\nCheck the order.\n")
    ws.run("apply", "--yes", code=0)
    assert compiled_skill(ws)["content"] == "Check the order.\n"
    with_skill(ws, f"{HEAD}---\nCheck the order.")
    ws.run("plan", "--detailed-exitcode", code=0)
    with_skill(ws, f"{HEAD}---\nCheck the order!")
    ws.run("plan", "--detailed-exitcode", code=2)


def test_a_skill_without_a_body_is_told_where_its_text_goes(ws):
    with_skill(ws, f"{HEAD}---\n")
    [finding] = ws.findings()
    assert finding["rule"] == "missing-key"
    assert "what follows the front matter" in finding["hint"]
