"""Rules for `runtime.builtin.middlewares`."""

import re
from collections.abc import Iterator, Sequence
from posixpath import dirname, join

from agentcfg.data.scalars import clean_path, trim
from agentcfg.data.trees import KeyPath, value_at
from agentcfg.diagnostics import Finding, setting
from agentcfg.model.builtin import BUILTIN, AgentsMd, Builtin, InlineDoc, InlineSkill, Skill
from agentcfg.model.inheritance import WORKFLOW_KINDS
from agentcfg.rules.common import CheckedAgent, missing, negatives, repeats
from agentcfg.text import Message, quote, suggest

MAX_CONTENT_BYTES = 2**20

_BLOCK = (*BUILTIN, "middlewares")
# `@import PATH`, or `@PATH` where that has the ending of a text file, so that `@alice` is left alone.
_IMPORT = r"(?<![\w`@])@(?:import[ \t]+[\"']?([\w./~-]*\w)|([\w./~-]+\.(?:mdx?|txt|json|ya?ml|toml))\b)"


def middlewares(subject: CheckedAgent, builtin: Builtin) -> Iterator[Finding]:
    """Each middleware's settings, even if it is off, and middlewares that can have no effect."""
    block = builtin.middlewares
    if block is None:
        return
    yield from negatives((*_BLOCK, "summarization"), block.summarization, "trigger_tokens")
    if block.reduction:
        numbers = ("max_tokens_for_clear", "clear_retention_suffix_limit")
        yield from negatives((*_BLOCK, "reduction"), block.reduction, *numbers)
    if block.toolsearch and block.toolsearch.enabled and not builtin.tools:
        message = "`toolsearch` is enabled, but the root node has no tools"
        hint = "select tools in `runtime.builtin.tools`, or switch it off"
        yield Finding("empty-middleware", (*_BLOCK, "toolsearch"), message, hint, ((*BUILTIN, "tools"),))
    if block.agentsmd:
        yield from _documents(block.agentsmd, (*_BLOCK, "agentsmd"))
    if block.skill:
        yield from _skills(block.skill, (*_BLOCK, "skill"))
    for name, settings in value_at(subject.written, _BLOCK).items():
        if settings and "enabled" not in settings:
            message = f"`{name}` has settings, but is off"
            hint = "add `enabled: true`, or `false` if that is meant"
            yield Finding(
                "middleware-not-enabled",
                (*_BLOCK, name, "enabled"),
                message,
                hint,
                fix=setting("enabled", True),
            )
    kind = builtin.topology.kind
    for name in block.enabled() if kind in (*WORKFLOW_KINDS, "planexecute") else ():
        message = f"`{name}` has no effect under a `{kind}` root"
        hint = "switch it off: middlewares attach only to a `single`, `supervisor` or `deep` root"
        yield Finding("unused-middleware", (*_BLOCK, name), message, hint, at_key=True)


def _documents(block: AgentsMd, path: KeyPath) -> Iterator[Finding]:
    """The documents of `agentsmd`: their paths, their contents and what they import."""
    yield from negatives(path, block, "max_total_bytes")
    path, labels = (*path, "docs"), [doc.path for doc in block.docs]
    yield from _contents(path, block.enabled, block.docs)
    yield from repeats(path, "path", labels, "documents")
    for index, doc in enumerate(block.docs):
        if doc.path in ("", "."):
            yield missing((*path, index, "path"), "give the document a label such as AGENTS.md; `.` is none")
        imports = re.findall(_IMPORT, doc.content) if "@" in doc.content else ()
        for target in dict.fromkeys(map("".join, imports)):
            if clean_path(target) not in labels and clean_path(join(dirname(doc.path), target)) not in labels:
                hint = suggest(target, labels, "add a document with that `path`: nothing is read from disk")
                message = Message("the import {} names no document", quote(target))
                yield Finding("unresolved-import", (*path, index, "content"), message, hint)


def _skills(block: Skill, path: KeyPath) -> Iterator[Finding]:
    """The skills: their names and their contents."""
    path = (*path, "skills")
    yield from _contents(path, block.enabled, block.skills)
    yield from repeats(path, "name", [skill.name for skill in block.skills], "skills")
    for index, skill in enumerate(block.skills):
        if not skill.name:
            yield missing((*path, index, "name"), "give the skill the name by which the model loads it")


def _contents(path: KeyPath, enabled: bool, items: Sequence[InlineDoc | InlineSkill]) -> Iterator[Finding]:
    if enabled and not items:
        message = f"`{path[-2]}` is enabled, but has no `{path[-1]}`"
        yield Finding("empty-middleware", path, message, "add at least one, or switch it off")
    total = 0
    for index, item in enumerate(items):
        total += len(item.content.encode())
        if not trim(item.content):
            hint = "write the text, or include it with {$file: PATH}"
            if path[-1] == "skills":
                hint += ". In a skill's own file, it is what follows the front matter"
            yield missing((*path, index, "content"), hint)
    if total > MAX_CONTENT_BYTES:
        message = (
            f"the contents of `{path[-1]}` total {total:,} bytes; the gateway takes {MAX_CONTENT_BYTES:,}"
        )
        largest = max(range(len(items)), key=lambda index: len(items[index].content.encode()))
        related = (((*path, largest, "content"), "the largest"),)
        yield Finding("content-too-large", path, message, "shorten or remove some", related=related)
