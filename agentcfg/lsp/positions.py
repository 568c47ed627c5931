"""Our files, ranges and edits as an editor counts and names them."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path
from pygls.workspace import PositionCodec

from agentcfg.diagnostics import Diagnostic, Edit, Point, Range
from agentcfg.lsp.workspace import OpenProject
from agentcfg.source.edits import LINE_END
from agentcfg.source.events import SourceError
from agentcfg.source.reader import load_text
from agentcfg.text import printable

BOM = "\ufeff"
_LINE_END = re.compile(LINE_END.pattern.encode())
_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


@dataclass(eq=False)
class Translator:
    """Translates for one project, during one request. `uris` has the editor's name for each buffer."""

    project: OpenProject
    buffers: Mapping[Path, bytes]
    uris: Mapping[Path, str]
    codec: PositionCodec
    capabilities: types.ClientCapabilities
    _texts: dict[Path, list[str]] = field(default_factory=dict)

    def lines(self, path: Path) -> list[str]:
        """The lines of a buffer, or else of the file. Only a buffer's can start with a BOM."""
        if path not in self._texts:
            text = self.buffers.get(path, b"").decode(errors="surrogatepass")
            if path not in self.buffers:
                with suppress(SourceError):
                    text = load_text(self.project.disk, path)
            self._texts[path] = LINE_END.split(text)  # pygls also splits at a form feed or U+2028
        return self._texts[path]

    def uri(self, path: Path) -> str:
        """A file's URI. If the editor reached the project through a link, this goes through it too."""
        if path in self.uris:
            return self.uris[path]
        root, shown = self._root
        is_linked = root != shown and path.is_relative_to(root)
        return (shown / path.relative_to(root) if is_linked else path).as_uri()

    @cached_property
    def _root(self) -> tuple[Path, Path]:
        root = self.project.file.parent
        folders = (folder for uri in self.uris.values() for folder in Path(to_fs_path(uri) or "").parents)
        return root, next((folder for folder in folders if os.path.realpath(folder) == str(root)), root)

    def markup(self, markdown: str) -> types.MarkupContent | None:
        """The text, if there is any, as Markdown if the editor shows that."""
        hover = self.capabilities.text_document and self.capabilities.text_document.hover
        shows = hover and types.MarkupKind.Markdown in (hover.content_format or ())
        kind = types.MarkupKind.Markdown if shows else types.MarkupKind.PlainText
        return types.MarkupContent(kind, markdown) if markdown else None

    def point(self, path: Path, position: types.Position) -> Point:
        """The point at a position. One past an end counts as that end."""
        lines = self.lines(path)
        line = lines[number := min(position.line, len(lines) - 1)]
        inside = types.Position(0, min(position.character, self.codec.client_num_units(line)))
        column = self.codec.position_from_client_units([line], inside).character
        return number, max(column - len(line) + len(line.lstrip(BOM)), 0)

    def position(self, path: Path, point: Point) -> types.Position:
        """The position of a point, whose column counts from behind a BOM."""
        lines = self.lines(path)
        line = lines[number := min(point[0], len(lines) - 1)]
        column = point[1] + len(line) - len(line.lstrip(BOM)) if number == point[0] else len(line)
        return types.Position(number, self.codec.client_num_units(line[:column]))

    def location(self, where: Range) -> types.Location:
        """A range, with its file's URI."""
        path = self.project.path(where.file)
        ends = self.position(path, where.start), self.position(path, where.end)
        return types.Location(self.uri(path), types.Range(*ends))

    def edit(self, edit: Edit) -> types.TextEdit:
        """An edit, with the line end of its file's first line."""
        path = self.project.path(edit.range.file)
        content = self.buffers[path] if path in self.buffers else self.project.disk.read(path)
        line_end = first[0].decode() if (first := _LINE_END.search(content)) else "\n"
        return types.TextEdit(self.location(edit.range).range, edit.text.replace("\n", line_end))

    def edits(self, edits: Iterable[Edit]) -> types.WorkspaceEdit:
        """Edits by file."""
        changes: dict[str, list[types.TextEdit]] = {}
        for edit in edits:
            changes.setdefault(self.location(edit.range).uri, []).append(self.edit(edit))
        return types.WorkspaceEdit(changes=changes)

    def diagnostic(self, found: Diagnostic) -> types.Diagnostic:
        """A finding, with its hint as a second line. One without a place stands at the top."""
        top = Range(self.project.file.name, (0, 0), (0, 0))
        related = [
            types.DiagnosticRelatedInformation(self.location(each.range), each.label)
            for each in found.related
        ]
        return types.Diagnostic(
            self.location(found.location.range if found.location else top).range,
            "\n".join(map(printable, filter(None, (found.message, found.hint)))),
            _SEVERITIES[found.severity],
            found.rule,
            source="agentcfg",
            related_information=related or None,
        )
