"""The answer to each request about a buffer."""

import json
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types

from agentcfg.compose.entries import is_foreign, may_be_data
from agentcfg.diagnostics import Edit, Range
from agentcfg.editing.fixing import ignore_edits, ignore_place
from agentcfg.editing.index import Occurrence
from agentcfg.editing.rename import RENAMEABLE, rename
from agentcfg.errors import UsageError
from agentcfg.lsp.completion import offers
from agentcfg.lsp.cursor import Cursor, cursor_at
from agentcfg.lsp.hover import symbol_markdown
from agentcfg.lsp.positions import BOM, Translator
from agentcfg.lsp.workspace import OpenProject
from agentcfg.model.names import Symbol
from agentcfg.model.project import PROJECT_FILE
from agentcfg.render.fields import field_summary
from agentcfg.rewrite.formatter import reformat
from agentcfg.source.reader import SourceFile, read_file, read_text
from agentcfg.text import quote, series
from agentcfg.yamledit.text_file import TextFile

_BOOLEANS = ("true", "false")
_KINDS = types.CompletionItemKind
_SORTS = {"key": _KINDS.Property, "value": _KINDS.EnumMember, "name": _KINDS.Reference, "file": _KINDS.File}


class Request(NamedTuple):
    """A request about one buffer. `notices` takes what the person must be told beside the answer."""

    project: OpenProject
    path: Path
    editor: Translator
    notices: list[str]

    def complete(self, params: types.CompletionParams) -> list[types.CompletionItem]:
        """Keys, values, names and files."""
        if not (cursor := self._cursor(params.position)):
            return []
        number, _ = self.editor.point(self.path, params.position)
        line, items = self.editor.lines(self.path)[number].lstrip(BOM), []
        ends = (self.editor.position(self.path, (number, column)) for column in (cursor.start, cursor.end))
        where, rest = types.Range(*ends), line[cursor.end :]
        in_text = line[: cursor.start].endswith(('"', "'", "${"))
        needs_colon = not in_text and not rest.lstrip().startswith((":", '"', "'"))
        needs_quotes = not in_text and self.path.suffix.lower() == ".json"
        for text, sort, description, starts_item in offers(self.project, self.path, cursor):
            word = json.dumps(text, ensure_ascii=False) if needs_quotes and text not in _BOOLEANS else text
            written = "- " * starts_item + word + ": " * (sort == "key" and needs_colon)
            edit, about = types.TextEdit(where, written), self.editor.markup(description)
            items.append(types.CompletionItem(text, kind=_SORTS[sort], documentation=about, text_edit=edit))
        return items

    def hover(self, params: types.HoverParams) -> types.Hover | None:
        """A tool's description, an agent's powers, or else the field's meaning."""
        symbol = self._symbol(params.position)
        text = symbol_markdown(symbol, self.project.builds) if symbol else ""
        if not text and (cursor := self._cursor(params.position)) and cursor.word and (field := cursor.field):
            named = field if cursor.keys is None or field.is_map else field.children.get(cursor.word)
            text = field_summary(named) if named else ""
        return types.Hover(about) if (about := self.editor.markup(text)) else None

    def definition(self, params: types.DefinitionParams) -> list[types.Location]:
        """Where the name is defined. An id that is made from others leads to the document that makes it."""
        if not (symbol := self._symbol(params.position)):
            return []
        places = [each.range for each in self._occurrences(symbol) if each.mention.defines] or [
            built.unit.origin(build.report.tracer, ("id",)).locate().range
            for build in self.project.builds
            for key, built in build.objects.items()
            if key.id == symbol.name and symbol.may_be(key.kind)
        ]
        return [*map(self.editor.location, dict.fromkeys(places))]

    def references(self, params: types.ReferenceParams) -> list[types.Location]:
        """Each place that spells the name out."""
        found = self._occurrences(self._symbol(params.position))
        wanted = (each for each in found if params.context.include_declaration or not each.mention.defines)
        return [*map(self.editor.location, dict.fromkeys(each.range for each in wanted))]

    def prepare_rename(self, params: types.PrepareRenameParams) -> types.Range:
        """The characters of the id."""
        return self.editor.location(self._to_rename(params.position)[0]).range

    def rename(self, params: types.RenameParams) -> types.WorkspaceEdit:
        """The edits of `agentcfg rename`, and what that command would print."""
        result = rename(self.project.options, self._to_rename(params.position)[1], params.new_name)
        self.notices.extend(f"At the next apply, {effect}." for effect in result.effects)
        for found in result.left:
            place = f"{found.location.file}:{found.location.line}: " if found.location else ""
            self.notices.append(f"Not renamed: {place}{found.message}; {found.hint}.")
        return self.editor.edits(result.edits)

    def code_actions(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        """The fix of each finding on these lines, and then a comment that silences each warning."""
        fixes, ignores = list[types.CodeAction](), list[types.CodeAction]()
        asked, kind = params.range, types.CodeActionKind.QuickFix
        for found in self.project.findings.get(self.path, ()):
            shown = self.editor.diagnostic(found)
            if shown.range.end.line < asked.start.line or shown.range.start.line > asked.end.line:
                continue
            if fix := found.fix:
                edit = self.editor.edits(fix.edits)
                fixes.append(types.CodeAction(fix.title, kind, [shown], fix.safe, edit=edit))
            if (where := ignore_place(found)) and (edits := ignore_edits(self._read(where.file), [found])):
                title = f"Ignore {found.rule} on this line"
                ignores.append(types.CodeAction(title, kind, [shown], edit=self.editor.edits(edits)))
        return [*fixes, *ignores]

    def format(self, _: types.DocumentFormattingParams) -> list[types.TextEdit]:
        """The layout of `fmt`. A buffer with a syntax error stays, since its finding says so already."""
        source = self._read(str(self.path))
        if source.diagnostics or not self.project.has_documents_in(self.path):
            return []
        file = TextFile(self.path, source.name, self.project.buffers[self.path], source)
        if not (result := reformat(file, project_file=self.path.name == PROJECT_FILE)):
            return []
        edit = self.editor.edit(Edit(source.whole, result.text))
        if source.whole.end[1]:  # Neovim would add its own last line end to the new one
            edit.range.end = types.Position(edit.range.end.line + 1, 0)
        return [edit]

    def _read(self, name: str) -> SourceFile:
        return read_file(self.project.options.host.files, self.project.path(name), name)

    def _cursor(self, position: types.Position) -> Cursor | None:
        lines = [line.lstrip(BOM) for line in self.editor.lines(self.path)]
        point = self.editor.point(self.path, position)
        if self.project.has_documents_in(self.path) or self._is_new_source(lines, point[0]):
            return cursor_at(lines, point, self.path.name)
        return None

    def _is_new_source(self, lines: list[str], number: int) -> bool:
        """Whether only the line that is being typed, such as `kind: Te`, makes a source look foreign."""
        if not self.project.source(self.path):
            return False
        rest = read_text("\n".join([*lines[:number], *lines[number + 1 :]]), "buffer.yaml")
        if not rest.parsed:
            return not may_be_data(rest)
        return not (is_foreign(rest) and any(each.data for each in rest.documents))

    def _occurrence(self, position: types.Position) -> Occurrence | None:
        """The name at a position, unless the buffer is half typed, so that the index has an earlier text."""
        index, source = self.project.index(), self.project.source(self.path)
        path = source.path if source else self.path
        if not index or path not in index.files or index.files[path][0].text != self._read(str(path)).text:
            return None
        return index.at(path, self.editor.point(self.path, position))

    def _symbol(self, position: types.Position) -> Symbol | None:
        if found := self._occurrence(position):
            return found.symbol
        if (cursor := self._cursor(position)) and cursor.scope:
            return cursor.scope._replace(name=cursor.scope.name + cursor.word)
        return None

    def _occurrences(self, symbol: Symbol | None) -> list[Occurrence]:
        return index.occurrences(symbol) if symbol and (index := self.project.index()) else []

    def _to_rename(self, position: types.Position) -> tuple[Range, Symbol]:
        """The id at a position. A use that may mean several kinds has the kind of its definition."""
        if not (found := self._occurrence(position)) or not any(map(found.symbol.may_be, RENAMEABLE)):
            raise UsageError("only the id of an object or a template can be renamed, in a file that parses")
        meant = {each.symbol for each in self._occurrences(found.symbol) if each.mention.defines}
        if len(meant) > 1:
            kinds = series(sorted(each.kind for each in meant), "or")
            raise UsageError(f"{quote(found.symbol.name)} can mean {kinds}", hint="rename it at its `id`")
        return found.range, meant.pop() if meant else found.symbol
