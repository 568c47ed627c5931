"""Looking into skipped files, so that a plan does not delete an object that such a file defines."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from agentcfg.compiler.sources import Sources
from agentcfg.compose.companions import companion_name, written_companions
from agentcfg.compose.entries import may_be_data
from agentcfg.compose.variables import VariableScope
from agentcfg.data.trees import value_at
from agentcfg.diagnostics import Diagnostic, Location, Severity
from agentcfg.model.documents import is_source
from agentcfg.model.kinds import BY_DOCUMENT, KINDS, Key
from agentcfg.model.project import PROJECT_FILE
from agentcfg.secrets.marks import expand_setting
from agentcfg.source.discover import SUFFIXES, Skip
from agentcfg.source.events import SourceError
from agentcfg.source.host import Files
from agentcfg.source.reader import SourceFile, load_text, read_text
from agentcfg.text import plural, quote, series

_SOURCE_WORD = re.compile(r"""\b(?:id|kind|apiVersion)["']?\s*:""")
_PROSE = (".md", ".mdx", ".markdown", ".rst", ".txt")
_ANY_TEXT, _NO_VALUE = "\0", "\1"
"""In a written id: a part that may be anything, and a variable that has no value and so matches nothing."""
_NEVER_SOURCES = (".git", ".agentcfg")
_CHECK_OUT = "check it out (for a submodule: `git submodule update --init --recursive`), or `exclude` it"
_HINTS = {
    Skip.HIDDEN: "to keep it, rename it; to delete, remove the file or `exclude` it",
    Skip.SUFFIX: "to keep it, end its name in .yaml or .json; to delete, remove the file or `exclude` it",
    Skip.SKILL: "give the skill a folder of its own; if this file is no source, `exclude` it",
    Skip.EXCLUDED: "if it should stay, narrow `exclude`",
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
            found.append((file.path, f"this file is not read, since {why.value}", _HINTS[why]))
    sources.report.add(
        Diagnostic("skipped-source", severity, message, hint, Location(name(path)))
        for path, message, hint in found
    )


def check_deletions(sources: Sources, environment: str, deletes: Sequence[Key]) -> Iterator[Diagnostic]:
    """Findings for deletions of what a skipped file defines: errors, or warnings if the skip is meant."""
    name, scope = sources.project.tree.name, sources.project.scope(environment)
    deleting = f"the plan would delete {plural(len(deletes), 'object')}"

    def doubt(severity: Severity, message: str, hint: str, path: Path) -> Diagnostic:
        return Diagnostic("unread-deletion", severity, message, hint, Location(name(path)))

    if absent := sources.found.not_checked_out():
        names = series([quote(name(path)) for path in absent], limit=3)
        yield doubt("error", f"{deleting}, and git has not checked out {names}", _CHECK_OUT, absent[0])
    skipped = list(_skipped_files(sources, *Skip))
    documents = [document.data for file, _ in skipped for document in file.documents]
    documents += [template.document.data for template in sources.index.templates.values()]
    templates = {str(data.get("id")): data for data in documents if value_at(data, ("kind",)) == "Template"}
    for file, why in skipped:
        if keys := _defined(file, environment, scope, deletes, templates):
            names = series([str(key) for key in keys], limit=6)
            message = (
                f"the plan would delete {names}, which this file defines; it is not read, since {why.value}"
            )
            meant = why is Skip.EXCLUDED or (why is Skip.INCLUDED and may_be_data(file))
            meant = meant or (why not in _UNEXPECTED and _is_ignored_copy(sources, file.path))
            yield doubt("warning" if meant else "error", message, _HINTS[why], file.path)
    for path in sources.empty_files:
        hint = "restore its content, or remove the file"
        yield doubt("warning", f"{deleting}, and this source holds no document", hint, path)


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
            names = [item.name for item in items]
            if Path(folder).name not in _NEVER_SOURCES and PROJECT_FILE not in names and is_new(folder):
                for item in sorted(items, key=lambda item: item.is_folder):
                    if item.is_folder:
                        yield from files_under(item.path)
                    elif item.name.lower().endswith(SUFFIXES):
                        yield item.path

    if Skip.INCLUDED in reasons:
        yield from ((file, Skip.INCLUDED) for file in found.included_files)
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
    file: SourceFile,
    environment: str,
    scope: VariableScope,
    keys: Sequence[Key],
    templates: Mapping[str, Any],
) -> list[Key]:
    """The keys that a file would define in the environment, if it were read."""

    def value(name: str) -> str:
        if name in scope.variables:
            return scope.variables[name].as_text() or ""
        return _ANY_TEXT if name.startswith("_") else _NO_VALUE  # as `companion_name` writes an unknown slug

    if not file.parsed and file.name.lower().endswith(SUFFIXES):
        return [
            key
            for key in keys
            if re.search(rf"""\bid["']?:\s*["']?{re.escape(key.id)}(?![\w-])""", file.text)
        ]
    patterns = [
        (kind, ".*".join(map(re.escape, expand_setting(written, value).strip().split(_ANY_TEXT))))
        for document in file.documents
        if isinstance(document.data, dict)
        for kind, written in _written_ids(document.data, environment, templates)
    ]
    return [key for key in keys if any(key.kind == kind and re.fullmatch(p, key.id) for kind, p in patterns)]


def _written_ids(
    data: dict[str, Any], environment: str, templates: Mapping[str, Any]
) -> Iterator[tuple[str, str]]:
    """The kind and id of each object in a document, as written."""
    only_in, blocks = data.get("only_in"), data.get("environments")
    if only_in and isinstance(only_in, list) and environment not in only_in:
        return
    is_agent = data.get("kind") in (None, "Agent")
    companions = list(written_companions(data, environment, templates)) if is_agent else []
    if isinstance(blocks, dict) and isinstance(blocks.get(environment), dict):
        data = data | blocks[environment]
    for name in filter(None, (companion_name(item, str(data.get("id", ""))) for item in companions)):
        document, _, written = name.partition("/")
        yield BY_DOCUMENT[document].name, written
    for kind, spec in KINDS.items():
        written, section = spec.document, spec.section
        items = (
            [data] if (data.get("kind") or "Agent") == written and section not in data else data.get(section)
        )
        for item in items if isinstance(items, list) else ():
            if isinstance(item, dict) and item.get("id"):
                yield kind, str(item["id"])
            elif spec.id_parts and (part := value_at(item, spec.id_parts[0])) is not None:
                yield kind, spec.id_start.format(part) + _ANY_TEXT
