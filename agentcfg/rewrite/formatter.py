"""`fmt`: one layout for every file of a project, with keys in the order in which the models declare them."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agentcfg.compose.entries import is_foreign, parse_faults
from agentcfg.compose.project import Options
from agentcfg.compose.project_file import load_project
from agentcfg.compose.project_sources import read_sources
from agentcfg.diagnostics import Diagnostic, Location
from agentcfg.errors import InvalidSourcesError
from agentcfg.model.documents import (
    PROJECT,
    document_kind,
)
from agentcfg.schema.fields import Field, document_field
from agentcfg.source.reader import SourceFile, read_text
from agentcfg.source.spans import IGNORE_COMMENT, content_offsets
from agentcfg.yamledit.printer import print_documents
from agentcfg.yamledit.text_file import TextFile
from agentcfg.yamledit.tree import Collection, Item, Value, YamlDocument, YamlScalar, walk


@dataclass(frozen=True)
class Reformatted:
    """A file whose layout is not the canonical one, and its text in that layout."""

    file: TextFile
    text: str


@dataclass(frozen=True)
class Formatting:
    """How many files `fmt` checked, which of them change, and which it could not rewrite."""

    checked: int
    left_alone: int
    """How many more are no agentcfg documents, or are included by a source."""
    changed: list[Reformatted]
    diagnostics: list[Diagnostic]


def format_projects(projects: Sequence[Options], *, write: bool) -> Formatting:
    """Check several projects, and each shared file once. One bad project does not stop the rest."""
    results, done = [], set[Path]()
    for options in projects:
        try:
            results.append(format_project(options, write=write, done=done))
        except InvalidSourcesError as error:
            results.append(Formatting(0, 0, [], list(error.diagnostics)))
    return Formatting(
        sum(each.checked for each in results),
        sum(each.left_alone for each in results),
        [change for each in results for change in each.changed],
        list(dict.fromkeys(found for each in results for found in each.diagnostics)),
    )


def format_project(options: Options, *, write: bool, done: set[Path] | None = None) -> Formatting:
    """Check the project file and the sources under PATHS. One bad file does not stop the rest.

    The files in `done` are passed by, and the others are added to it.
    """
    project = load_project(options)
    found, sources = read_sources(project)
    paths = [*filter(None, [project.file]), *found.files, *(file.path for file in found.included_files)]
    if project.file and project.paths:  # unlike for validation, naming the project file does not name all
        chosen = {*project.paths, *(Path(os.path.realpath(path)) for path in project.paths)}
        paths = [path for path in paths if path in chosen or not chosen.isdisjoint(path.parents)]
    if done is not None:
        paths = [path for path in paths if path not in done]
        done.update(paths)
    others = {file.path for file in (*found.included_files, *filter(is_foreign, sources))}
    others |= {path for path in paths if found.included and os.path.realpath(path) in found.included}
    faults = {file.path: parse_faults(file) for file in sources if not file.parsed}
    ours = [path for path in paths if path not in others]
    changed, diagnostics = [], list(found.diagnostics)
    for path in ours:
        name = project.tree.name(path)
        try:
            if path in faults:
                diagnostics += faults[path]
            elif result := reformat(TextFile.read(path, name), project_file=path == project.file):
                if write:
                    result.file.rewrite(result.text).write()
                changed.append(result)
        except InvalidSourcesError as error:
            diagnostics += error.diagnostics
        except OSError as error:
            message = f"the file can't be rewritten: {error.strerror}"
            hint = "check the permissions of the file and of its folder"
            diagnostics.append(Diagnostic("cannot-rewrite", "error", message, hint, Location(name)))
    return Formatting(len(ours), len(paths) - len(ours), changed, diagnostics)


def lay_out(tree: list[YamlDocument], *, project_file: bool = False) -> str:
    """The tree's text in the canonical layout. Known keys are sorted in place; others keep their order."""
    for document in tree:
        kind = PROJECT if project_file else document_kind(_scalars(document.root))
        _sort(document.root, document_field(kind), leads=True)
    return print_documents(tree)


def reformat(file: TextFile, *, project_file: bool = False) -> Reformatted | None:
    """The file in the canonical layout, or None if it has that already.

    Raises `InvalidSourcesError` if the new layout would change a value or lose a comment.
    """
    text = lay_out(file.tree(), project_file=project_file)
    if file.encode(text) == file.raw or (file.source.comments() and _is_close_enough(file, project_file)):
        return None
    if damage := file.damage(read_text(text, file.name), [each.data for each in file.source.documents]):
        hint = "this is a fault in agentcfg; until it is mended, lay the file out by hand"
        raise file.refusal(f"the new layout would {damage}, so the file is left alone", hint)
    return Reformatted(file, text)


def _is_close_enough(file: TextFile, project_file: bool) -> bool:
    """Whether the file is in the layout, but for commented-out lines and brackets that hold comments.

    Such lines are moved only to stay in place while others move. Prettier has its own way with such brackets.
    """
    tidy = read_text(lay_out(file.tree(find_code=False), project_file=project_file), file.name)
    return tidy.parsed and file.encode(file.text) == file.raw and _squeezed(tidy) == _squeezed(file.source)


def _squeezed(file: SourceFile) -> str:
    """The text without the white space inside brackets whose several lines hold a comment."""
    text, comments = file.text, file.comments()
    collections = (span for span in file.positions().nodes() if span.text is None)
    commented = (span for span in collections if comments.keys() & range(span.start[0], span.end[0] + 1))
    pieces, done = [], 0
    for start, end in content_offsets(text, commented):
        if start >= done and text[start] in "[{" and "\n" in text[start:end]:
            pieces += [text[done:start].rstrip(), re.sub(r"\s", "", text[start:end])]
            done = end
    return "".join([*pieces, text[done:]])


def _scalars(node: Value | None) -> dict[str, str]:
    """The keys of a mapping that hold a scalar, with its text. `$replace` is looked through."""
    if isinstance(node, Collection) and (whole := node.find("$replace")):
        return _scalars(whole.value)
    entries = node.entries if isinstance(node, Collection) and node.is_mapping else ()
    return {_name(entry): entry.value.name for entry in entries if isinstance(entry.value, YamlScalar)}


def _sort(node: Value | None, field: Field | None, *, leads: bool) -> None:
    """Sort at every depth. `leads` marks a document or list item, which its first line stands for."""
    if not (field and isinstance(node, Collection)):
        return
    for index, entry in enumerate(node.entries):
        if isinstance(entry.value, Collection):
            inner = field.inside(
                entry.key.name if entry.key else index, _scalars(entry.value).get("kind", "")
            )
            _sort(entry.value, inner, leads=not entry.key)
    if node.is_mapping and field.children and not field.is_map:
        ranks = {name: rank for rank, name in enumerate(("$schema", "<<", *field.children))}
        wanted = sorted(node.entries, key=lambda entry: ranks.get(_name(entry), len(ranks)))
        if leads and wanted and any(map(_has_ignore_comment, (node.entries[0], wanted[0]))):
            wanted.sort(key=lambda entry: entry is not node.entries[0])
        if wanted != node.entries:
            node.entries = _anchors_first(node.entries, wanted)


def _has_ignore_comment(entry: Item) -> bool:
    """Whether the entry has an ignore comment, which on a first line would cover the whole document."""
    return any(IGNORE_COMMENT.search(comment) for comment in (*entry.before, entry.comment))


def _name(entry: Item) -> str:
    return entry.key.name if entry.key else ""


def _anchors_first(written: list[Item], wanted: list[Item]) -> list[Item]:
    """The order nearest to `wanted` in which every alias still refers to the same anchor."""
    parts = {entry: [*walk(entry.key), *walk(entry.value)] for entry in written}
    defines = {entry: {node.anchor for node in parts[entry]} - {None} for entry in written}
    if not any(defines.values()):
        return wanted
    names = {entry: defines[entry] | {node.alias for node in parts[entry]} - {None} for entry in written}
    linked = [entry for entry in written if names[entry]]
    waits_for = {
        entry: {e for e in linked[:index] if defines[e] & names[entry] or defines[entry] & names[e]}
        for index, entry in enumerate(linked)
    }
    placed: dict[Item, None] = {}
    while wanted:
        ready = next(entry for entry in wanted if placed.keys() >= waits_for.get(entry, set()))
        wanted.remove(ready)
        placed[ready] = None
    return list(placed)
