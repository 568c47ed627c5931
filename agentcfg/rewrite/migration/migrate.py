"""Migrating one file: work out its edits, make them in its text, and check the text against the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agentcfg.data.trees import format_path
from agentcfg.diagnostics import Diagnostic, Finding, Severity
from agentcfg.errors import InvalidSourcesError
from agentcfg.model.documents import BUNDLE
from agentcfg.rewrite.formatter import lay_out
from agentcfg.rewrite.migration.edits import IndirectError, edit, expand_aliases
from agentcfg.rewrite.migration.forward import Changes, VersionStep, source_changes
from agentcfg.rewrite.migration.survey import Survey, survey
from agentcfg.source.reader import Document, SourceFile, read_text
from agentcfg.yamledit.text_file import TextFile
from agentcfg.yamledit.tree import Collection

_EXPANDED = "aliases and merge keys are written out, since what they shared has moved"


@dataclass(frozen=True)
class Migration:
    """A file, and its new form."""

    file: TextFile
    result: SourceFile
    notes: Sequence[str] = ()
    reviews: Sequence[Diagnostic] = ()
    from_v04: bool = False

    @property
    def text(self) -> str:
        """The new text."""
        return self.result.text

    @property
    def needed(self) -> bool:
        """Whether anything changes."""
        return self.text != self.file.text


def require_bundle(file: TextFile) -> None:
    """Refuse a file that holds no bundle."""
    if not any(_is_bundle(document.data) for document in file.source.documents):
        hint = f"name a file that has `kind: {BUNDLE}`; for a project, name no file and pass --to"
        raise file.refusal("this file holds no bundle", hint)


def migrate(file: TextFile, step: VersionStep) -> Migration:
    """The file as the step's target takes it. Raises `InvalidSourcesError` with all that prevents that."""
    current, notes = _from_v04(file)
    changes = [source_changes(document.data, step) for document in current.source.documents]
    result = changed(current, changes).source
    notes += [note for each in changes for note in _notes(each)]
    if (
        result is not file.source
        and file.source.positions().has_aliases
        and not result.positions().has_aliases
    ):
        notes.append(_EXPANDED)
    reviews = [
        _placed(finding, document, "warning")
        for document, each in zip(result.documents, changes, strict=True)
        for finding in each.reviews
    ]
    return Migration(file, result, notes, reviews, from_v04=current is not file)


def _from_v04(file: TextFile) -> tuple[TextFile, list[str]]:
    """The file with its bundles in the layout of v0.5, and notes on what moved."""
    changes, problems, notes = list[Changes](), [], []
    for document in file.source.documents:
        changes.append(found := survey(document.data) if _is_bundle(document.data) else Changes())
        if isinstance(found, Survey):
            problems += [_placed(finding, document) for finding in found.findings]
            notes += found.notes
    if problems:
        raise InvalidSourcesError("the bundle can't be converted", diagnostics=problems)
    return changed(file, changes), notes


def _is_bundle(data: object) -> bool:
    return isinstance(data, dict) and data.get("kind") == BUNDLE


def _placed(finding: Finding, document: Document, severity: Severity = "error") -> Diagnostic:
    related = tuple(document.locate(path, label=label) for path, label in finding.related)
    return finding.placed(document.locate(finding.path), related, severity)


def _notes(changes: Changes) -> list[str]:
    removed = [(*path, "budget") if path[-1] == "policy" else path for path in changes.removals]
    return [
        *(f"`{format_path(path)}` is now `{value or 'null'}`" for path, value in changes.values.items()),
        *(f"`{format_path(path)}` moves into `provider_target`" for path in changes.moves),
        *(f"`{format_path(path)}` is removed" for path in removed),
    ]


def changed(file: TextFile, changes: Sequence[Changes], *, project_file: bool = False) -> TextFile:
    """The file with each document's changes made in its text, keeping comments and, if possible, aliases."""
    before = [document.data for document in file.source.documents]
    expected = [each.applied(data) for each, data in zip(changes, before, strict=True)]
    if expected == before:
        return file
    pairs = zip(changes, before, expected, strict=True)
    wanted = [each if old != new else None for each, old, new in pairs if isinstance(old, dict | list)]
    for expand in (False, True):
        tree = file.tree()
        documents = [document for document in tree if isinstance(document.root, Collection)]
        try:
            for document, each in zip(documents, wanted, strict=False):
                if each and document.root:
                    if expand:
                        expand_aliases(document.root, {})
                    edit(document, each)
        except IndirectError:
            continue
        result = read_text(lay_out(tree, project_file=project_file), file.name)
        if not file.damage(result, expected):
            return replace(file, source=result)
    hint = "write out its aliases and tags, run `agentcfg fmt` on it, and try again"
    raise file.refusal("the file can't be converted without changing a value or losing a comment", hint)
