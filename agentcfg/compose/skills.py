"""Reading a SKILL.md, and checking it against the Agent Skills specification."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from agentcfg.data.system_text import from_system, to_system
from agentcfg.diagnostics import Finding, Location
from agentcfg.source.discover import SKILL_FILE, SourceTree
from agentcfg.source.reader import Document, SourceFile, read_text
from agentcfg.source.slips import slips
from agentcfg.text import quote, series

_FRONT_MATTER = re.compile(r"(---[ \t]*\n(?:.*\n)*?)---[ \t]*(?:\n|\Z)(?:[ \t]*\n)*")
_HINT = "start SKILL.md with `name` and `description` between two lines of `---`"
_CLOSE_HINT = "end the front matter with a line of `---` before the text starts"
_MANUAL_ONLY = "disable-model-invocation"
_UNUSED_KEY = re.compile(
    rf"^(?!(?:name|description|{_MANUAL_ONLY}):)\w[\w.-]*:(?: .*)?\n(?:(?:\n*[ \t]|[-}}\]]).*\n)*", re.M
)
_PROSE_LINE = re.compile(r"""^(?![\s\x00-\x1f#-]|[\w.-]+ *:(?:\s|$)|["'<?%\]}]).""", re.M)
_LIKELY_BODY = re.compile(r"(?<=\n\n)(?:#{1,6} .*\n(?:\n|\Z)|[A-Z][\w ]*:\s)")
"""A heading or a line such as `Note: ...` after a blank line. YAML takes them for a comment and a key."""
_HEADING = re.compile(r"^#{1,6} .*\n+(?=[-*] )", re.M)
_URL_OR_PATH = re.compile(r"://\S+|(?<![\w./%-])([\w./%-]{0,200}[./][\w%-]{0,200}\w)")
"""Group 1 is a word with a dot or a slash in it, unless that is part of a URL."""
_LONGEST_NAME, _LONGEST_DESCRIPTION = 64, 1024


@dataclass
class SkillFile:
    """What a SKILL.md gives an agent. It has no `fields` if it can't be read."""

    fields: dict[str, str] = field(default_factory=dict)
    findings: list[tuple[str, Finding]] = field(default_factory=list)
    """Each finding with the field that it concerns. A key beside `$skill` replaces both."""


def read_skill(tree: SourceTree, path: Path, text: str) -> SkillFile:
    """The skill in the text of the SKILL.md at this path."""
    file = SourceFile(tree.name(path), text)

    def error(message: str, hint: str, where: Location) -> SkillFile:
        return SkillFile(findings=[("", Finding("bad-include", (), message, hint, inside=where))])

    if not (front := _FRONT_MATTER.match(file.text)):
        if re.match(r"---[ \t]*\n", file.text):
            return error("the skill's front matter is not closed", _CLOSE_HINT, file.location_at(0))
        return error("the skill has no front matter", _HINT, file.location_at(0))
    source = read_text(front[1], file.name)
    if source.diagnostics:  # other tools forgive a value such as `argument-hint: [a] [b]`, and it is not used
        source = read_text(_UNUSED_KEY.sub(lambda lines: "\n" * lines[0].count("\n"), front[1]), file.name)
    for problem in source.diagnostics:
        if prose := _PROSE_LINE.search(front[1]) or _HEADING.search(front[1]):
            message = "the skill's front matter is not closed before this line"
            hint = f"{_CLOSE_HINT}; if this line continues a value, indent it"
            return error(message, hint, file.location_at(prose.start()))
        return error(problem.message, problem.hint or _HINT, problem.location or file.location_at(0))
    header = source.documents[0].data if source.documents else None
    if not isinstance(header, dict) or not isinstance(header.get("name"), str):
        return error("the skill's front matter must give `name` as text", _HINT, file.location_at(0))
    document = source.documents[0]
    if not isinstance(header.get("description"), str | None):
        where = document.locate(("description",))
        return error("the skill's `description` must be text", "put it in quotes", where)

    skill = SkillFile({key: header[key] for key in ("name", "description") if header.get(key) is not None})
    skill.fields["content"] = file.text[front.end() :]
    skill.findings += _header_findings(document, from_system(path.parent.name))
    if body := _LIKELY_BODY.search(front[1]):
        message = "this line is inside the skill's front matter, so it does not reach the agent"
        skill.findings.append(("content", _lint(message, _CLOSE_HINT, file.location_at(body.start()))))
    if named := _named_files(tree, path.parent, text, front.end()):
        names = series([quote(name) for name in named], limit=3)
        message = f"the skill names {names}, but only SKILL.md reaches the agent"
        hint = "move what the agent needs into SKILL.md, or make it a skill of its own"
        where = file.location_at(*next(iter(named.values())))
        skill.findings.append(("content", Finding("unsent-skill-file", (), message, hint, inside=where)))
    return skill


def _named_files(tree: SourceTree, folder: Path, text: str, start: int) -> dict[str, tuple[int, int]]:
    """The files that the text names, each with the place of its first mention."""
    named: dict[str, tuple[int, int]] = {}
    for found in _URL_OR_PATH.finditer(text, start):
        path = unquote(found[1] or "").removeprefix("./")
        if path.startswith("/") and text[found.start() - 1] in "}>":  # as in `{baseDir}/scripts/run.py`
            path = path[1:]
        for name in (path, f"/{path}".partition(f"/{from_system(folder.name)}/")[2]):
            if name and name[0] != "/" and name.isprintable() and _is_unsent(tree, folder / to_system(name)):
                named.setdefault(name, found.span())
                break
    return named


def _is_unsent(tree: SourceTree, path: Path) -> bool:
    """Whether the path leads to a file of the project. The agent may be given another SKILL.md too."""
    files, path = tree.files, Path(os.path.normpath(path))
    is_file = path.name != SKILL_FILE and files.exists(path) and not files.is_folder(path)
    return is_file and tree.holds(Path(files.real(path)))


def _lint(message: str, hint: str, where: Location) -> Finding:
    return Finding("doubtful-skill", (), message, hint, inside=where)


def _header_findings(document: Document, folder: str) -> Iterator[tuple[str, Finding]]:
    def lint(key: str, message: str, hint: str) -> tuple[str, Finding]:
        return key, _lint(message, hint, document.locate((key,)))

    header = document.data
    name, description = header["name"].strip(), (header.get("description") or "").strip()
    if len(name) > _LONGEST_NAME or name != name.lower() or not re.fullmatch(r"[^\W_]+(?:-[^\W_]+)*", name):
        hint = f"use up to {_LONGEST_NAME} lower-case letters and digits, with single hyphens between them"
        yield lint("name", f"{quote(name)} is not a valid name for a skill", hint)
    elif name != folder:
        message = f"the skill is named {quote(name)}, but its folder {quote(folder)}"
        yield lint("name", message, "give them the same name; the agent knows it by `name`")
    if not description:
        yield lint(
            "description", "the skill has no `description`", "say when to use it: the model picks by that"
        )
    elif len(description) > _LONGEST_DESCRIPTION:
        message = (
            f"the description has {len(description):,} characters, and {_LONGEST_DESCRIPTION:,} are allowed"
        )
        yield lint("description", message, "shorten it, and move the rest into the skill's text")
    if header.get(_MANUAL_ONLY) is True:
        message = f"the gateway has no `{_MANUAL_ONLY}`, so the model may load this skill by itself"
        yield lint(_MANUAL_ONLY, message, "remove the key, or do not give the skill to this agent")
    for _, finding in slips(document.file):
        if finding.path in (("name",), ("description",)):
            yield str(finding.path[0]), finding._replace(inside=document.locate(finding.path))
