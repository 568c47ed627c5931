"""`validate --fix` and `--add-ignores`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from agentcfg.compiler import validate_sources
from agentcfg.compose.project import Options
from agentcfg.diagnostics import Diagnostic, Edit, Fix, Location, Range
from agentcfg.editing.draft import Draft
from agentcfg.errors import RefusedError
from agentcfg.source.overlay import overlaid
from agentcfg.source.reader import SourceFile
from agentcfg.source.spans import IGNORE_COMMENT
from agentcfg.text import plural
from agentcfg.yamledit.text_file import Rewrite, write_all

_ROUNDS = 10
"""A fix can bring another finding to light, as a corrected key does for its value."""


def fix_sources(projects: Iterable[Options], *, safe: bool, unsafe: bool, add_ignores: bool) -> list[str]:
    """Make the fixes, and then silence the warnings that are left, in all files or none. Says what it did."""
    rewrites, said = dict[Path, Rewrite](), list[str]()
    for project in projects:  # each sees what the ones before it made of a shared file
        contents = {path: file.after for path, file in rewrites.items()}
        options = replace(project, host=overlaid(project.host, contents)) if contents else project
        draft = Draft(options)
        said += _fix_project(options, draft, safe=safe, unsafe=unsafe, add_ignores=add_ignores)
        for path, file in draft.rewrites.items():
            rewrites[path] = rewrites.get(path, file)._replace(after=file.after)
    write_all(list(rewrites.values()))
    return said


def _fix_project(options: Options, draft: Draft, *, safe: bool, unsafe: bool, add_ignores: bool) -> list[str]:
    done, tried = list[str](), set[object]()
    for _ in range(_ROUNDS if safe else 0):
        fixable = [
            found
            for found in validate_sources(draft.options).diagnostics
            if found.fix and (unsafe or found.fix.safe) and _identity(found) not in tried
        ]
        if not (made := _make_fixes(draft, fixable)):
            break
        tried.update(map(_identity, made))  # or two environments could undo each other's fix
        done += [
            f"{fix.edits[0].range.file}:{fix.edits[0].range.start[0] + 1}: {fix.title}"
            for fix in dict.fromkeys(each.fix for each in made)
            if fix
        ]
    if done and not unsafe and _objects(Draft(options)) != _objects(draft):
        message = "these fixes would change a compiled object, so no file was changed"
        raise RefusedError(message, hint="add --unsafe-fixes, and review the result", rule="cannot-rewrite")
    counts = [f"Fixed {plural(len(done), 'finding')}"] if done else []
    if add_ignores and (ignored := _add_ignores(draft)):
        counts.append(f"{'ignored' if done else 'Ignored'} {plural(ignored, 'warning')}")
    return [*done, f"{' and '.join(counts)} in {plural(len(draft.rewrites), 'file')}."] if counts else []


def _identity(found: Diagnostic) -> object:
    return found.rule, found.location and found.location.file, found.path, found.objects


def _objects(draft: Draft) -> list[object]:
    return [{key: built.marked for key, built in build.objects.items()} for build in draft.builds()]


def _make_fixes(draft: Draft, findings: list[Diagnostic]) -> list[Diagnostic]:
    """Make the fixes that lie apart and leave their file readable. Returns their findings."""
    by_file: dict[str, list[Fix]] = defaultdict(list)
    for fix in sorted({found.fix for found in findings if found.fix}, key=lambda fix: fix.edits):
        chosen, first = by_file[fix.edits[0].range.file], fix.edits[0].range
        if not chosen or (last := chosen[-1].edits[-1].range).start < first.start >= last.end:
            chosen.append(fix)
    made: set[Fix] = set()
    for name, fixes in by_file.items():
        faults = len(draft.read(name).diagnostics)
        for some in (fixes, *([fix] for fix in fixes[:_ROUNDS])):  # two keys may be respelt alike
            edits = [edit for fix in some for edit in fix.edits]
            if (file := draft.read(name, edits)).parsed and len(file.diagnostics) <= faults:
                draft.edit(edits)
                made.update(some)
                break
    return [found for found in findings if found.fix in made]


def _add_ignores(draft: Draft) -> int:
    """Write the comments, and say how many warnings they silence."""
    before = validate_sources(draft.options).diagnostics
    by_file = defaultdict(list)
    for found in before:
        if where := ignore_place(found):
            by_file[where.file].append(found)
    for name, warnings in by_file.items():
        file = draft.read(name)
        edits = ignore_edits(file, warnings)
        if [each.data for each in draft.read(name, edits).documents] == [
            each.data for each in file.documents
        ]:
            draft.edit(edits)
    return len(before) - len(validate_sources(draft.options).diagnostics) if by_file else 0


def ignore_place(found: Diagnostic) -> Location | None:
    """Where a comment would silence a finding. None for an error, a whole file's warning, and one in JSON."""
    where = next((each for each in found.related if each.label == "included here"), found.location)
    takes_comment = where and where.line and not where.file.lower().endswith(".json")
    return where if takes_comment and found.severity == "warning" else None


def ignore_edits(file: SourceFile, warnings: Iterable[Diagnostic]) -> list[Edit]:
    """The comments that silence these warnings, in the file that `ignore_place` names."""
    rules: dict[int, set[str]] = defaultdict(set)
    for found in warnings if file.parsed else ():
        if (where := ignore_place(found)) and where.file == file.name:
            rules[where.range.start[0]].add(found.rule)
    if not rules:
        return []
    on_lines = [span for span in file.positions().nodes() if span.text and span.start[0] in rules]
    # A text that goes on in the next line would take the comment in, unless it starts with `|` or `>`.
    open_ended = {
        span.start[0]
        for span in on_lines
        if span.end[0] > span.start[0] and file.lines()[span.start[0]][span.start[1]] not in "|>"
    }
    edits, comments = [], file.comments()
    for number, names in rules.items():
        line, listed = file.lines()[number], ", ".join(sorted(names))
        column, text = len(line), f"  # agentcfg: ignore[{listed}]"
        if number in open_ended:
            column, text = 0, f"{re.split('[^ ]', line)[0]}{text.lstrip()}\n"
        elif found_there := IGNORE_COMMENT.search(comment := comments.get(number, "")):
            column, text = len(line) - len(comment) + found_there.end(1), f", {listed}"
        edits.append(Edit(Range(file.name, (number, column), (number, column)), text))
    return edits
