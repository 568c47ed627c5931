"""Looking into the files that are not read, so that a plan deletes no object that one of them defines."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from agentcfg.compiler.report import Report
from agentcfg.compiler.sources import Sources
from agentcfg.compiler.unit import Unit
from agentcfg.compiler.units import Units
from agentcfg.compose.bundles import bundle_entries
from agentcfg.compose.entries import SourceIndex, may_be_data, other_kind
from agentcfg.compose.layers import Composer
from agentcfg.data.trees import value_at
from agentcfg.diagnostics import Diagnostic, Location, Severity
from agentcfg.model.documents import DOCUMENTS, is_source
from agentcfg.model.kinds import BY_DOCUMENT, Key
from agentcfg.model.project import PROJECT_FILE
from agentcfg.schema.check import decode
from agentcfg.source.discover import SUFFIXES, Skip
from agentcfg.source.events import SourceError
from agentcfg.source.host import Files
from agentcfg.source.reader import SourceFile, load_text, read_text
from agentcfg.text import names, nearest, plural, quote, series

_SOURCE_WORD = re.compile(r"""\b(?:id|kind|apiVersion)["']?\s*:""")
_PROSE = (".md", ".mdx", ".markdown", ".rst", ".txt")
_NEVER_SOURCES = (".git", ".agentcfg")
_CHECK_OUT = "check it out (for a submodule: `git submodule update --init --recursive`), or `exclude` it"
_SKIP_HINTS = {
    Skip.HIDDEN: "to keep it, rename it; to delete, remove the file or `exclude` it",
    Skip.SUFFIX: "to keep it, end its name in .yaml or .json; to delete, remove the file or `exclude` it",
    Skip.SKILL: "give the skill a folder of its own; if this file is no source, `exclude` it",
    Skip.SHARED: "move it back into the project; if another project takes it over, list it in `released`",
    Skip.EXCLUDED: "to keep it, narrow `exclude`; to delete, remove the file",
    Skip.INCLUDED: "if it is a source too, name the file itself in `sources`; if it is not, `exclude` it",
}
_UNEXPECTED = (Skip.SKILL, Skip.INCLUDED)
"""The reasons that can skip a source file through a change to another file."""


def warn_of_skipped(sources: Sources) -> None:
    """Warn of sources that are skipped without being excluded, and of submodules not checked out."""
    severity, name = sources.report.level("skipped-source"), sources.project.tree.name
    if severity is None:
        return
    found = [(path, "this git submodule is not checked out", _CHECK_OUT) for path in sources.found.submodules]
    for file, why in _skipped_files(sources, *_UNEXPECTED):
        if why in _UNEXPECTED and any(is_source(document.data) for document in file.documents):
            found.append((file.path, f"this file is not read, since {why.value}", _SKIP_HINTS[why]))
    sources.report.add(
        Diagnostic("skipped-source", severity, message, hint, Location(name(path)))
        for path, message, hint in found
    )


def check_deletions(sources: Sources, environment: str, deletes: Mapping[Key, str]) -> Iterator[Diagnostic]:
    """Findings for deletions that an empty or a skipped file may explain: errors, or warnings if it is meant.

    `deletes` has the file that last defined each object, or an empty text.
    """
    if not deletes:
        return
    name = sources.project.tree.name
    deleting = f"the plan would delete {plural(len(deletes), 'object')}"

    def doubt(severity: Severity, message: str, hint: str, path: Path) -> Diagnostic:
        return Diagnostic("unread-deletion", severity, message, hint, Location(name(path)))

    def came_from(file: SourceFile) -> list[Key]:
        own = sources.project.relative(file.path)
        return [key for key, last in deletes.items() if last in (own, "")]

    for file in (each for each in sources.files if each.parsed and not each.documents):
        # An object may have been moved into it since the last apply. Only a note on other things is safe.
        words = {*re.findall(r"[\w.:/@-]*\w", file.text)}
        keys = came_from(file) or [key for key in deletes if not words or key.id in words]
        message = f"the plan would delete {names(keys or deletes)}, and this source holds no document"
        hint = "restore its content or, if the deletion is meant, remove the file"
        yield doubt("error" if keys else "warning", message, hint, file.path)
    if absent := sources.found.not_checked_out():
        paths = series([quote(name(path)) for path in absent], limit=3)
        yield doubt("error", f"{deleting}, and git has not checked out {paths}", _CHECK_OUT, absent[0])
    skipped = dict(_skipped_files(sources, *Skip))
    defined = _defined(sources, environment, list(skipped), deletes)
    for file, why in skipped.items():
        if keys := defined.get(file, []):
            message = (
                f"the plan would delete {names(keys)}, which this file defines; "
                f"it is not read, since {why.value}"
            )
            # A file that `exclude` names, or that was moved under it, is meant. A broad glob may be a slip.
            is_named = any(Path(glob).name == file.path.name for glob in sources.project.model.exclude)
            meant = why is Skip.EXCLUDED and (is_named or {*keys}.isdisjoint(came_from(file)))
            meant = meant or (why is Skip.INCLUDED and may_be_data(file))
            meant = meant or (why not in _UNEXPECTED and _is_ignored_copy(sources, file.path))
            yield doubt("warning" if meant else "error", message, _SKIP_HINTS[why], file.path)


def _is_ignored_copy(sources: Sources, path: Path) -> bool:
    """Whether git ignores the file, as it does an editor's backup, but not the source folder around it."""
    ignored = sources.project.tree.files.is_ignored
    return ignored(path) and not any(ignored(top) for top in sources.project.sources if top in path.parents)


def _skipped_files(sources: Sources, *reasons: Skip) -> Iterator[tuple[SourceFile, Skip]]:
    """The files skipped for these reasons that may be sources, each once."""
    found, tree = sources.found, sources.project.tree
    seen: set[str] = set()

    def is_new(path: str) -> bool:
        real = tree.files.real(path)
        if real in seen or real in found.real_files or not tree.holds(Path(real)):
            return False
        seen.add(real)
        return True

    def files_under(folder: str) -> Iterator[str]:
        with suppress(OSError):  # not a folder, or not readable
            items = tree.files.items(folder)
            is_project = any(item.name == PROJECT_FILE for item in items)
            if Path(folder).name not in _NEVER_SOURCES and not is_project and is_new(folder):
                for item in sorted(items, key=lambda item: item.is_folder):
                    if item.is_folder:
                        yield from files_under(item.path)
                    elif item.name.lower().endswith(SUFFIXES):
                        yield item.path

    if Skip.INCLUDED in reasons:
        yield from ((file, Skip.INCLUDED) for file in found.included_files)
    if Skip.SHARED in reasons:
        yield from ((file, Skip.SHARED) for file in found.shared_files)
    for top, why in found.skipped:
        if why not in reasons:
            continue
        for path in filter(is_new, [top] if _is_safe_to_open(tree.files, top) else files_under(top)):
            try:
                text = load_text(tree.files, Path(path))
            except SourceError:
                continue
            is_prose = path.lower().endswith(_PROSE) and "---" in text.splitlines()
            if _SOURCE_WORD.search(text) and not is_prose:
                file = read_text(text, tree.name(Path(path)))
                file.path = Path(path)
                yield file, Skip.EXCLUDED if found.is_excluded(file.path) else why


def _is_safe_to_open(files: Files, path: str) -> bool:
    """Whether the path is a file and no SQLite store. Closing a store would drop this process's locks."""
    try:
        size = files.size(path) or 0
    except (OSError, SourceError):
        return False
    # A SQLite file's size is always a multiple of 512.
    return size > 0 and (size % 512 > 0 or any(suffix in Path(path).name.lower() for suffix in SUFFIXES))


def _defined(
    sources: Sources, environment: str, files: list[SourceFile], keys: Collection[Key]
) -> dict[SourceFile, list[Key]]:
    """Which of the keys each file would define in the environment, if it were read and its faults mended."""
    project, index = sources.project, _index(sources, files)
    units = Units(project, Composer(index, lambda *_: None), Report(project), environment)
    found = defaultdict[SourceFile, list[Key]](list)
    for owner in map(units.compose, units.entries(*BY_DOCUMENT)):
        for unit in (owner, *units.companions(owner)):
            found[unit.entry.document.file] += _keys_of(unit, keys)
    for file in (file for file in files if not file.parsed and file.name.lower().endswith(SUFFIXES)):
        start = r"""\bid["']?:\s*["']?"""
        found[file] = [key for key in keys if re.search(rf"{start}{re.escape(key.id)}(?![\w-])", file.text)]
    return {file: list(dict.fromkeys(own)) for file, own in found.items()}


def _index(sources: Sources, files: list[SourceFile]) -> SourceIndex:
    """The files' documents, each as the kind that it most likely means, with the project's templates."""
    index = SourceIndex(sources.project, ())
    for document in (each for file in files for each in file.documents if isinstance(each.data, dict)):
        index.entries += bundle_entries(document)
        other = None if "runtime" in document.data else other_kind(document.data)
        written = str(document.data.get("kind") or (other.document if other else "Agent"))
        if kind := written if written in DOCUMENTS else nearest(written, DOCUMENTS):
            index.add(kind, document)
    index.templates |= sources.index.templates
    return index


def _keys_of(unit: Unit, keys: Collection[Key]) -> list[Key]:
    """The unit's key, if it is among these. After a fault, only the start of a generated id is known."""
    spec, data = BY_DOCUMENT[unit.kind], unit.expanded.data
    if data.get("id") or not spec.id_parts:
        return [key for name in (unit.id, str(data.get("id"))) if (key := Key(spec.name, name)) in keys]
    decoded = decode(spec.schema, spec.model, data, unit.expanded.unknown)
    if decoded.value and not decoded.unknown:
        return [key] if (key := Key(spec.name, decoded.value.id)) in keys else []
    start = spec.id_start.format(value_at(data, spec.id_parts[0]))
    return [key for key in keys if key.kind == spec.name and key.id.startswith(start)]
