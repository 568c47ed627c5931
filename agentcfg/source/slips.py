"""Lints on YAML that is valid, but probably does not say what its writer meant."""

import re
from collections.abc import Iterator
from itertools import pairwise

from agentcfg.data.trees import KeyPath, leaves, value_at
from agentcfg.diagnostics import Finding
from agentcfg.model.kinds import FREE_MAPS
from agentcfg.source.events import lines_of
from agentcfg.source.reader import Document, SourceFile
from agentcfg.source.spans import SourceSpan, bare_keys

_TIGHT_HASH = r"(?![\s#]|agentcfg:)\S"
"""A word right after ` #`: `#billing` or `#12`. A comment is seldom written so."""
_HASH_AFTER_TEXT = re.compile(rf"#(?<=\S #){_TIGHT_HASH}")  # a fixed first character is found quickly
_HASH_HERE = re.compile(f" #{_TIGHT_HASH}")
_NUMBER_HERE = re.compile(r" #\d")
"""What cuts a name of one word short, as in `Helper #2`."""
PROSE_KEYS = ("system_prompt", "description", "content", "prompt", "say", "message", "hint")
_RESTRICTING_KEYS = (
    *("system_prompt", "permissions", "limits", "rate_limits", "only_in"),
    *("allowed_route_ids", "expires_at", "auth_policy", "require_virtual_key", "match_policy"),
    *("disabled", "max_iterations"),
)
"""An object may do more, is open to more, or is in more places, without one of these."""
_RESTRICTING_BLOCKS = ("rate_limits", "limits", "match_policy", "expect")
"""Each key directly under one of these is a limit or a check."""
_OPEN_TO_ANYONE = "lets anyone use the route without a key"
_EFFECTS = {
    "tools": "allows every tool of the service",
    "allowed_route_ids": "lets the key use every route",
    "auth_policy": _OPEN_TO_ANYONE,
    "require_virtual_key": _OPEN_TO_ANYONE,
}
_SAFEGUARDS = ("protect", "approval", "require", "signers")
"""A project is less guarded without one of these."""
_BARE_HINT = "if its lines are commented out, comment out the key too; write `null` if this is meant"


def slips(file: SourceFile) -> Iterator[tuple[Document, Finding]]:
    """The file's texts that are cut short, and its restrictions that have nothing under them."""
    lines = lines_of(file.text) if _HASH_AFTER_TEXT.search(file.text) else None
    for document in file.documents if lines or file.has_null else ():
        with_nulls: dict[KeyPath, None] = {}
        for path, value in leaves(document.data):
            if value is None:
                with_nulls[path[:-1]] = None
            if lines and path and _is_cut(document, lines, path, value):
                message = "` #` starts a comment, so the rest of this line is not part of the text"
                hint = "put the whole text in quotes; if it is a comment, write a space after the `#`"
                yield document, Finding("cut-text", path, message, hint)
            elif value is None and _restricts(document, path) and is_bare(document, path):
                yield document, bare_key(path)
        for path in with_nulls if "{" in file.text else ():
            yield from ((document, finding) for finding in _cut_by_commas(document, path))


def project_slips(document: Document) -> Iterator[Finding]:
    """The project file's texts that are cut short, and its safeguards that have nothing under them."""
    yield from (finding for _, finding in slips(document.file) if finding.rule == "cut-text")
    for path, value in leaves(document.data):
        setting = path[2:] if path[:1] == ("environments",) else path
        is_safeguard = setting and setting[0] in _SAFEGUARDS and setting[-1] in _SAFEGUARDS
        if value is None and is_safeguard and is_bare(document, path):
            message = f"`{path[-1]}` has nothing under it, so it sets no safeguard"
            yield Finding("bare-key", path, message, _BARE_HINT, at_key=True)


def _is_cut(document: Document, lines: list[str], path: KeyPath, value: object) -> bool:
    is_prose = path[-1] in PROSE_KEYS or (isinstance(value, str) and " " in value)
    if not is_prose and path[-1] != "name":
        return False
    span = document.span(path)
    (line, column), text = span.end, span.text
    if text is None or not (_HASH_HERE if is_prose else _NUMBER_HERE).match(lines[line], column):
        return False
    return not _is_quoted(span, lines)


def _cut_by_commas(document: Document, path: KeyPath) -> Iterator[Finding]:
    """The values in the mapping at `path` that a key without a colon follows, as in `{a: Hello, world}`."""
    data = value_at(document.data, path)
    if not isinstance(data, dict) or (path and path[-1] in FREE_MAPS):  # the reader refuses those
        return
    pairs = pairwise(data.items())
    if keys := {key for (key, value), (_, after) in pairs if after is None and type(value) in (str, int)}:
        mapping, lines = document.span(path), document.file.lines()
        rests = set(bare_keys(mapping, lines))
        for (key, value), (after, _) in pairwise(mapping.pairs()):
            if key.text and key.text in keys and after in rests and not _is_quoted(value, lines):
                message = "inside { }, a comma ends the text, so what follows is read as a key"
                yield Finding("cut-text", (*path, key.text), message, "put the whole text in quotes")


def _is_quoted(span: SourceSpan, lines: list[str]) -> bool:
    return lines[span.start[0]][span.start[1] :][:1] in ("'", '"')


def _restricts(document: Document, path: KeyPath) -> bool:
    if path[-1:] == ("tools",):
        return value_at(document.data, (*path[:-1], "mcp_service_id")) is not None
    if len(path) > 1 and (path[-2] in _RESTRICTING_BLOCKS or path[-2:] == ("permissions", "mode")):
        return True
    return bool(path) and path[-1] in _RESTRICTING_KEYS


def is_bare(document: Document, path: KeyPath) -> bool:
    """Whether the key has no value at all, as against a written `null`."""
    return document.spelling(path) == ""


def bare_key(path: KeyPath) -> Finding:
    """The finding for a key without a value, where being null takes something away."""
    effect = _EFFECTS.get(str(path[-1]), "removes the setting")
    message = f"`{path[-1]}` has nothing under it, so it is null, which {effect}"
    if path[-1] == "tools" and "tools" not in path[:-1]:
        message = "`tools` has nothing under it, so it is null, which removes the node's tools"
    return Finding("bare-key", path, message, _BARE_HINT, at_key=True)
