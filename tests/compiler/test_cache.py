"""A compilation with the last one's cache equals a fresh one, and redoes only what an edit reaches."""

from dataclasses import replace

from agentcfg.compiler import validate_sources
from agentcfg.compose.project import Options
from agentcfg.source.cache import LastRunCache
from agentcfg.source.host import Host

# Each edit changes the result through another file than the agent's own.
EDITS = [
    ("prompts/support.md", "", "Never guess.\n"),
    ("skills/refund/SKILL.md", "description: ", "description: Now: "),
    ("templates/baseline.yaml", "max_agent_depth: 3", "max_agent_depth: x"),
    ("templates/served.yaml", "-key", "-pass"),
    ("templates/long-conversation.yaml", "id: long", "id: short"),
    ("agentcfg.yaml", "MODEL: fast", "MODEL: smart"),
    ("agentcfg.yaml", "version: 0.5", "version: 0.7.3"),
    ("agentcfg.lock", '"name": "read_page"', '"name": "read_it"'),
    ("services/docs.yaml", "id: docs", "id: manual"),
    ("policies/short-turns.yaml", "600", "6"),
]


def compiled(options):
    builds = []
    found = validate_sources(options, builds=builds).diagnostics
    objects = [{key: built.marked for key, built in build.objects.items()} for build in builds]
    return [(each, each.fix) for each in found], objects


def test_an_edit_reaches_every_object_that_depends_on_it(ws):
    ws.copy_example()
    fresh = Options(host=Host(cwd=ws.root))
    cached = replace(fresh, cache=LastRunCache())
    original = compiled(fresh)
    for name, old, new in EDITS:
        assert compiled(cached) == original
        text = (ws.root / name).read_text("utf-8")
        ws.write(name, text.replace(old, new, 1).encode())
        assert compiled(cached) == compiled(fresh) != original, name
        ws.write(name, text.encode())


def test_only_the_edited_agent_is_compiled_again(ws):
    ws.copy_example()
    options = Options(env="dev", host=Host(cwd=ws.root), cache=LastRunCache())
    [before] = compiled(options)[1]
    ws.write("prompts/support.md", "Be brief.\n")
    [after] = compiled(options)[1]
    assert {key.id for key in after if after[key] is not before[key]} == {
        "support",
        "support-chat",
        "support-key",
    }
