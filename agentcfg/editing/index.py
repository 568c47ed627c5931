"""Where each name of a project is defined and used. It is built on demand, and `validate` never needs it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from agentcfg.compose.project import Project
from agentcfg.compose.project_sources import read_sources
from agentcfg.data.system_text import to_system
from agentcfg.data.trees import children, value_at
from agentcfg.diagnostics import Edit, Point, Range
from agentcfg.model.catalog import LOCK_FILE
from agentcfg.model.documents import PROJECT, document_kind
from agentcfg.model.names import Mention, Symbol, mentions
from agentcfg.secrets.marks import REFERENCE
from agentcfg.source.discover import SKILL_FILE
from agentcfg.source.edits import part_range, replace_part
from agentcfg.source.events import SourceError, point_at
from agentcfg.source.reader import Document, SourceFile, load_text, read_text
from agentcfg.source.spans import SourceSpan


class Occurrence(NamedTuple):
    """A mention in its document. The document of an included file is its text."""

    document: Document
    mention: Mention

    @property
    def symbol(self) -> Symbol:
        """What is defined or used here."""
        return self.mention.symbol

    @property
    def range(self) -> Range:
        """The characters of the name or, if it has escapes, of its whole value. This parses the file."""
        file, (offset, text) = self.document.file, (self.mention.offset, self.mention.text)
        if not file.parsed:
            line, column = point_at(file.text, offset)
            return Range(file.name, (line, column), (line, column + len(text)))
        span = self._span()
        return part_range(file, span, offset, len(text)) or Range(file.name, span.start, span.end)

    def replaced(self, new: str) -> list[Edit]:
        """The edits that put another text here. Empty if none can."""
        if not self.document.file.parsed:
            return [Edit(self.range, new)]
        return replace_part(
            self.document.file, self._span(), self.mention.offset, len(self.mention.text), new
        )

    def _span(self) -> SourceSpan:
        key, value = self.document.span(()).descend(self.mention.path)[-1]
        return key if key and self.mention.at_key else value


class Index:
    """The names in the sources, the project file, the lock file and the included files, as they are written.

    Nothing is compiled, so it serves a project with errors too. A file that does not parse has no names.
    """

    def __init__(
        self, project: Project, sources: list[SourceFile] | None = None, earlier: "Index | None" = None
    ) -> None:
        """`sources` saves reading them again. `earlier` has the names of the files that are unchanged."""
        self.files: dict[Path, tuple[SourceFile, list[Occurrence]]] = {}
        self._project, self._known = project, earlier.files if earlier else {}
        for file in read_sources(project)[1] if sources is None else sources:
            self._add(file, self._in_source(file))
        for path, expands in self._included().items():
            if path not in self.files and (text := self._load(path)):
                self.files[path] = text, list(_in_text(text, expands))
        if project.document:
            self._add(
                project.document.file, _found(project.document, mentions(PROJECT, project.document.data))
            )
            if lock := self._load(project.root / LOCK_FILE):
                self._add(lock, _in_lock(lock))
        self._known = {}

    def __iter__(self) -> Iterator[Occurrence]:
        return (each for _, found in self.files.values() for each in found)

    def occurrences(self, symbol: Symbol) -> list[Occurrence]:
        """Each place that spells out the symbol's name. A glob that only fits it is none."""
        return [
            each
            for each in self
            if each.symbol.name == symbol.name
            and (each.symbol.may_be(symbol.kind) or symbol.may_be(each.symbol.kind))
        ]

    def definitions(self, symbol: Symbol) -> list[Occurrence]:
        """Where the symbol is defined. A var, or an object, can be so once for each environment."""
        return [each for each in self.occurrences(symbol) if each.mention.defines]

    def defined(self, kind: str) -> list[str]:
        """The names of a kind that are defined, sorted. A name with a variable in it is left out."""
        found = (each.symbol for each in self if each.mention.defines and "${" not in each.symbol.name)
        return sorted({symbol.name for symbol in found if Symbol(kind, "").may_be(symbol.kind)})

    def at(self, path: Path, point: Point) -> Occurrence | None:
        """The name that a place in a file lies in or touches. A var wins over the id around it."""
        found = self.files[path][1] if path in self.files else []
        here = [each for each in found if (where := each.range).start <= point <= where.end]
        return min(here, key=lambda each: len(each.mention.text), default=None)

    def _add(self, file: SourceFile, found: Iterator[Occurrence]) -> None:
        known = self._known.get(file.path)
        same = known and (known[0].name, known[0].text, known[0].parsed) == (
            file.name,
            file.text,
            file.parsed,
        )
        self.files[file.path] = known if known and same else (file, list(found))

    def _in_source(self, file: SourceFile) -> Iterator[Occurrence]:
        for document in self._project.documents(file):
            for mention in mentions(document_kind(document.data), document.data):
                if mention.symbol.kind != "file":
                    yield Occurrence(document, mention)
                elif "\0" not in (name := mention.text):
                    path = Path(self._project.tree.files.real(file.path)).parent / to_system(name)
                    path /= SKILL_FILE if mention.path[-1] == "$skill" and path.name != SKILL_FILE else ""
                    yield Occurrence(
                        document, mention._replace(symbol=Symbol("file", os.path.normpath(path)))
                    )

    def _included(self) -> dict[Path, bool]:
        """The included files, and whether some source has the vars in each filled in."""
        files: dict[Path, bool] = {}
        for document, mention in (each for each in self if each.symbol.kind == "file"):
            expands = value_at(document.data, (*mention.path[:-1], "expand")) is True
            path = Path(mention.symbol.name)
            files[path] = expands or files.get(path, False)
        return files

    def _load(self, path: Path) -> SourceFile | None:
        """A file's text, if it can be read and lies in the project."""
        tree = self._project.tree
        with suppress(SourceError):
            if tree.holds(real := Path(tree.files.real(path))) and ".git" not in real.parts:
                return SourceFile(tree.name(path), load_text(tree.files, path), path)
        return None


def _found(document: Document, found: Iterator[Mention]) -> Iterator[Occurrence]:
    return (Occurrence(document, mention) for mention in found)


def _in_text(file: SourceFile, expands: bool) -> Iterator[Occurrence]:
    document = Document(file, 0, file.text)
    yield Occurrence(document, Mention(Symbol("file", str(file.path)), (), 0, "", defines=True))
    for found in REFERENCE.finditer(file.text) if expands else ():
        if found[1]:
            yield Occurrence(document, Mention(Symbol("var", found[1]), (), found.start(1), found[1]))


def _in_lock(file: SourceFile) -> Iterator[Occurrence]:
    """The lock file uses the services' ids, and defines their tools."""
    source = read_text(file.text, file.name)
    source.path = file.path
    for document in source.documents:
        services: Any = value_at(document.data, ("services",))
        for service, entries in services.items() if isinstance(services, dict) else ():
            path = ("services", service)
            yield Occurrence(document, Mention(Symbol("mcp_service", service), path, 0, service, at_key=True))
            for number, entry in children(entries):
                for index, tool in children(value_at(entry, ("tools",))):
                    if isinstance(name := value_at(tool, ("name",)), str):
                        where, symbol = (
                            (*path, number, "tools", index, "name"),
                            Symbol("tool", f"{service}/{name}"),
                        )
                        yield Occurrence(document, Mention(symbol, where, 0, name, defines=True))
