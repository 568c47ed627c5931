"""Migrating one file: from v0.4 to v0.5, and from there to the version that is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from agentcfg.diagnostics import Diagnostic, Severity
from agentcfg.errors import InvalidSourcesError
from agentcfg.model.documents import BUNDLE
from agentcfg.rewrite.changes import changed
from agentcfg.rewrite.migration.forward import Survey, VersionStep, survey_step
from agentcfg.rewrite.migration.from_v04 import survey_v04
from agentcfg.source.reader import SourceFile
from agentcfg.yamledit.text_file import TextFile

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
    old = [survey_v04(each.data) if _is_bundle(each.data) else Survey() for each in file.source.documents]
    if problems := _placed(old, file.source, "error"):
        raise InvalidSourcesError("the bundle can't be converted", diagnostics=problems)
    current = changed(file, old)
    later = [survey_step(document.data, step) for document in current.source.documents]
    result = changed(current, later).source
    notes = [note for survey in (*old, *later) for note in survey.notes]
    had_aliases = result is not file.source and file.source.positions().has_aliases
    if had_aliases and not result.positions().has_aliases:
        notes.append(_EXPANDED)
    return Migration(file, result, notes, _placed(later, result, "warning"), from_v04=current is not file)


def _is_bundle(data: object) -> bool:
    return isinstance(data, dict) and data.get("kind") == BUNDLE


def _placed(surveys: list[Survey], file: SourceFile, severity: Severity) -> list[Diagnostic]:
    """The findings of each document's survey, at their lines in the file."""
    placed = []
    for survey, document in zip(surveys, file.documents, strict=True):
        for finding in survey.findings:
            related = tuple(document.locate(path, label=label) for path, label in finding.related)
            placed.append(finding.placed(document.locate(finding.path), related, severity))
    return placed
