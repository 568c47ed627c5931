"""A source file: its documents as plain data, and the way back from a key path to a line."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from ruamel.yaml.error import YAMLError

from agentcfg.data.trees import KeyPath
from agentcfg.diagnostics import Diagnostic, Finding, Fix, Location, Range, Repair
from agentcfg.model.kinds import FREE_MAPS, SENSITIVE_KEYS
from agentcfg.secrets.by_span import star_values
from agentcfg.source.builder import MAX_FILE_BYTES, Builder, Problem, check_node_count
from agentcfg.source.events import SourceError, check_json, explain_yaml_error, lines_of, parse, point_at
from agentcfg.source.host import Files
from agentcfg.source.snippets import Snippets
from agentcfg.source.spans import (
    IGNORE_MARKER,
    Ignores,
    Positions,
    SourceSpan,
    bare_keys,
    find_comments,
    find_ignores,
)

_WINDOW = 160
_GLUED_CREDENTIAL = re.compile(rf"\b(?:{'|'.join(sorted(SENSITIVE_KEYS))})[:=]\S")
_FREE_FORM = FREE_MAPS | {"arguments", "headers", "rules", "vars"}
"""Below these keys, no schema would tell that `a=b` is not a name."""
_COLON_ON_LATER_LINE = re.compile(r"\n *:")
_JSON_TEXT = re.compile(r'("(?:[^"\\]|\\.)*+")(?:( *\n\s*):)?')
_INNER_BOM = re.compile("^\ufeff+", re.MULTILINE)


@dataclass(eq=False)
class SourceFile:
    """One file. If it could not be parsed it has no documents, and a diagnostic says why."""

    name: str
    """The file's path as findings show it."""
    text: str = field(repr=False)
    path: Path = Path()
    documents: list["Document"] = field(default_factory=list, repr=False)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    parsed: bool = False
    literal: bool = False
    """Whether the file has no variable, directive, null or unreadable value, and so needs no composing."""
    has_null: bool = False

    # Findings come file by file, so a few files' worth is enough. All would take more memory than the data.
    @lru_cache(maxsize=64)  # noqa: B019
    def positions(self) -> Positions:
        """The line and column of each value. The file is parsed again for this."""
        return parse(self.text, Positions)

    @cached_property
    def may_include(self) -> bool:
        """Whether the file may hold a directive that includes or joins text."""
        return any(directive in self.text for directive in ("$file", "$skill", "$join"))

    @cached_property
    def ignores(self) -> Ignores | None:
        """The file's ignore comments, or None if it has none."""
        return find_ignores(self.lines(), self.comments()) if IGNORE_MARKER in self.text else None

    def comments(self) -> dict[int, str]:
        """The file's comments, by line."""
        return find_comments(self.text, self.positions()) if self.parsed and "#" in self.text else {}

    @lru_cache(maxsize=64)  # noqa: B019
    def snippets(self) -> Snippets:
        """The file's lines with private values starred out."""
        return Snippets(self.text, self.positions() if self.parsed else None)

    @lru_cache(maxsize=64)  # noqa: B019
    def lines(self) -> list[str]:
        """The file's lines, without their ends."""
        return self.text.split("\n")

    @property
    def whole(self) -> Range:
        """The range of all the text."""
        return Range(self.name, (0, 0), point_at(self.text, len(self.text)))

    def location(self, line: int, column: int, end: int | None = None, label: str = "") -> Location:
        """A place counted from 0, reaching to the column `end` or to the end of the line."""
        text = self.snippets().line(line)
        start = 0 if column < _WINDOW else column - _WINDOW // 4
        width = max((len(text.rstrip()) if end is None else end) - column, 1)
        snippet = text[start : start + _WINDOW * 3 // 2].rstrip()
        return Location(self.name, line + 1, column + 1, width, snippet, label, start + 1)

    def location_at(self, offset: int, end: int | None = None) -> Location:
        """The place between two offsets in the text, or from one to the end of its line."""
        line, column = point_at(self.text, offset)
        return self.location(line, column, end and column + end - offset)

    def span_location(self, span: SourceSpan, label: str = "") -> Location:
        """The place of a node. Its snippet is its first line."""
        (line, column), (end_line, end) = span.start, span.end
        where = self.location(
            line, column, end if span.text is not None and end_line == line else None, label
        )
        return where if span.text is None or end_line == line else replace(where, end=span.end)


@dataclass(frozen=True, eq=False)
class Document:
    """One document of a file that is not empty."""

    file: SourceFile
    index: int
    data: Any = field(repr=False)

    @property
    def _root(self) -> SourceSpan:
        return self.file.positions().root(self.index)

    @lru_cache(maxsize=256)  # noqa: B019 - one line of a template is asked for by every agent that it reaches
    def locate(self, path: KeyPath, at_key: bool = False, label: str = "") -> Location:
        """Where a value is written. A block, or a missing key's nearest parent, is shown by its key."""
        steps = self._root.descend(path)
        key, value = steps[-1]
        written = value.text is not None and value.start != value.end
        use_key = at_key or len(steps) <= len(path) or not written
        return self.file.span_location(key if key and use_key else value, label)

    def diagnose(self, finding: Finding) -> Diagnostic:
        """An error at a path of the document, with its fix."""
        return finding.placed(self.locate(finding.path, finding.at_key), fix=self.fix(finding))

    def fix(self, finding: Finding) -> Fix | None:
        """The edits that mend a finding at a path of the document, if there are any."""
        repair = finding.repair
        return self.repaired(repair.path or finding.path, repair, finding.at_key) if repair else None

    def repaired(self, path: KeyPath, repair: Repair, at_key: bool) -> Fix | None:
        """The edits that make a repair at this path."""
        from agentcfg.source.edits import fix_for

        return fix_for(self, path, repair, at_key=at_key)

    def span(self, path: KeyPath) -> SourceSpan:
        """The node at a path, or its nearest parent."""
        return self._root.descend(path)[-1][1]

    def spelling(self, path: KeyPath) -> str | None:
        """A scalar as it is written: `1.10`, where its value is 1.1."""
        return self.span(path).text

    def ignores(self, rule: str, path: KeyPath) -> bool:
        """Whether a comment silences the rule at this path."""
        ignores = self.file.ignores
        return ignores is not None and ignores.cover(rule, self._root, path)


def load_text(files: Files, path: Path) -> str:
    """A file's text, without a byte order mark and with LF line ends. Raises `SourceError`."""
    try:
        size = files.size(path)
        if size is None:  # opening a pipe could block for ever
            raise SourceError("unreadable-file", "this is not a regular file", "name a file that holds text")
        if size > MAX_FILE_BYTES:
            raise SourceError("limit-exceeded", "the file is larger than 64 MiB", "split it into several")
        return decode_text(files.read(path))
    except OSError as error:
        message = f"the file can't be read: {error.strerror}"
        raise SourceError("unreadable-file", message, "check its path and its permissions") from None
    except UnicodeDecodeError as error:
        *above, line = error.object[: error.start].decode(error.encoding, "replace").split("\n")
        message = f"the file is not valid {error.encoding.upper()}"
        raise SourceError("bad-encoding", message, "save it as UTF-8", len(above), len(line)) from None


def decode_text(content: bytes) -> str:
    """The text in a file's content, without a byte order mark and with LF line ends."""
    return _unify_lines(content.decode(json.detect_encoding(content)))


def _unify_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_file(files: Files, path: Path, name: str, earlier: SourceFile | None = None) -> SourceFile:
    """Read a file. Whatever is wrong with it is in its diagnostics.

    `earlier` is another version of this one, and is returned if it has the same text.
    """
    try:
        text = load_text(files, path)
        if earlier and earlier.parsed and (earlier.name, earlier.text) == (name, text):
            return earlier
        source = read_text(text, name)
    except SourceError as error:
        source = SourceFile(name, "")
        where = Location(name) if error.line is None else Location(name, error.line + 1, error.column + 1)
        source.diagnostics.append(Diagnostic(error.rule, "error", error.message, error.hint, where))
    source.path = path
    return source


def read_text(text: str, name: str, *, pure: bool = False) -> SourceFile:
    """Read YAML, or JSON if the name says so. `pure` does without the C parser."""
    if "\ufeff" in text:
        text = _INNER_BOM.sub("", text)  # what joining files with `cat` leaves
    source = SourceFile(name, _unify_lines(text))
    try:
        built = _build(source, pure)
        if built.has_null and _GLUED_CREDENTIAL.search(text):
            _refuse_glued_credentials(source)
    except SourceError as error:
        line, column = error.line, error.column
        where = Location(name) if line is None else source.location(line, column, column + 1)
        source.diagnostics.append(Diagnostic(error.rule, "error", error.message, error.hint, where))
        return source
    source.parsed, source.has_null = True, built.has_null
    source.literal = not (built.has_null or built.problems or _may_hold_dollar(text))
    source.documents = [Document(source, *item) for item in enumerate(built.documents) if item[1] is not None]
    source.diagnostics = [_diagnose(source, problem) for problem in built.problems]
    if built.has_null and "{" in text and any(name in text for name in _FREE_FORM):
        source.diagnostics += _entries_without_values(source)
    return source


def _refuse_glued_credentials(source: SourceFile) -> None:
    """Raise for an entry such as `{api_key:abc}`. YAML reads it as one key, which a finding would quote."""
    lines = lines_of(source.text)
    for mapping in source.positions().mappings():
        for key in bare_keys(mapping, lines):
            if _GLUED_CREDENTIAL.match(key.text or ""):
                hint = "write `key: value`, with a space after the colon"
                raise SourceError("yaml-syntax", "this entry has no value", hint, *key.start)


def _entries_without_values(source: SourceFile) -> Iterator[Diagnostic]:
    """Errors for entries such as `{A=b}`, which YAML reads as a key with a null.

    Directly in a map such as `env`, that is any key without a colon. Elsewhere it holds a `=` or a `:`.
    """
    lines, keys = lines_of(source.text), list[SourceSpan]()
    for name, top in source.positions().entries(lambda key: key in _FREE_FORM):
        keys += bare_keys(top, lines) if name.text in FREE_MAPS else ()
        inside = (key for value in top.values() for key in bare_keys(value, lines))
        keys += (key for key in inside if re.search("[=:]", key.text or ""))
    hint = "write `NAME: value`, with a space after the colon; put a value that holds `,` in quotes"
    for where in map(source.span_location, dict.fromkeys(keys)):
        hidden = replace(where, snippet=star_values(where.snippet or ""))  # it may be a credential
        yield Diagnostic("yaml-syntax", "error", "this entry has no value", hint, hidden)


def _may_hold_dollar(text: str) -> bool:
    return "$" in text or ("\\" in text and re.search(r"\\(?:x|u00|U000000)(?:24|7[bB])", text) is not None)


def _build(source: SourceFile, pure: bool) -> Builder:
    check_node_count(source.text)
    if source.name.lower().endswith(".json"):
        check_json(source.text)
        source.text = source.text.replace("\t", " ")  # JSON has tabs only as spacing, where YAML may not
        if _COLON_ON_LATER_LINE.search(source.text):  # YAML wants it on the line of its key
            source.text = _JSON_TEXT.sub(
                lambda text: f"{text[1]}:{text[2]} " if text[2] else text[0], source.text
            )

    try:
        return parse(source.text, Builder, pure=pure)
    except YAMLError as error:
        raise explain_yaml_error(source.text, error) from None


def _diagnose(source: SourceFile, problem: Problem) -> Diagnostic:
    def place(event: Any, label: str = "") -> Location:
        start, end = event.start_mark, event.end_mark
        return source.location(
            start.line, start.column, end.column if end.line == start.line else None, label
        )

    related = (place(problem.earlier, "first given here"),) if problem.earlier else ()
    return Diagnostic(
        problem.rule, "error", problem.message, problem.hint, place(problem.event), None, related
    )


def forget_files() -> None:
    """Clear the caches of positions and snippets, which would grow in a process that compiles repeatedly."""
    for cached in (SourceFile.positions, SourceFile.snippets, SourceFile.lines, Document.locate):
        cached.cache_clear()
