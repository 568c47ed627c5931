"""Reading a project's sources, once for all its environments.

Skipped files are looked into too, so that a plan does not delete an object that such a file defines.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from agentcfg.compiler.report import Report
from agentcfg.compose.bundles import bundle_entries, frame_findings
from agentcfg.compose.companions import companion_name, written_companions
from agentcfg.compose.entries import SourceIndex, may_be_data
from agentcfg.compose.layers import Composer
from agentcfg.compose.project import Project
from agentcfg.compose.project_sources import has_own_project, read_sources
from agentcfg.compose.variables import VariableScope
from agentcfg.data.trees import all_texts, value_at
from agentcfg.diagnostics import Diagnostic, Finding, Location, Severity
from agentcfg.errors import InvalidSourcesError
from agentcfg.model.catalog import LOCK_FILE
from agentcfg.model.documents import is_source
from agentcfg.model.globs import matches, respelt
from agentcfg.model.kinds import BY_DOCUMENT, KINDS, Key
from agentcfg.model.project import PROJECT_FILE, RiskRule
from agentcfg.rules.catalog import RULES
from agentcfg.secrets.marks import expand_setting
from agentcfg.source.discover import SUFFIXES, Skip
from agentcfg.source.events import SourceError
from agentcfg.source.host import Files
from agentcfg.source.placeholders import bare_placeholder, braced_placeholders
from agentcfg.source.reader import SourceFile, load_text, read_text
from agentcfg.source.slips import project_slips
from agentcfg.text import did_you_mean, plural, quote, series, suggest

if TYPE_CHECKING:
    from agentcfg.model.lock import Lock

_SOURCE_WORD = re.compile(r"""\b(?:id|kind|apiVersion)["']?\s*:""")
_PROSE = (".md", ".mdx", ".markdown", ".rst", ".txt")
_ANY_TEXT, _NO_VALUE = "\0", "\1"
"""In a written id: a part that may be anything, and a variable that has no value and so matches nothing."""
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


class Sources:
    """Every document of a project, sorted by kind, and the report of what is wrong so far."""

    def __init__(self, project: Project) -> None:
        self.project, self.report, self.cache = project, Report(project), project.options.cache
        self.cache.begin((project.options, project.document and project.document.file.text))
        self.found, self.files = read_sources(project)
        self.report.add(self.found.diagnostics)
        self.index = SourceIndex(project, self.files)
        self.composer = Composer(
            self.index, lambda entry, found: self.report.in_document(entry.document, found)
        )
        self.report.add(self.index.diagnostics)
        for document, finding in self.index.findings:
            self.report.in_document(document, finding)
        self.bundles = {
            document: self.cache.get(("bundle", document), partial(bundle_entries, document))
            for document in self.index.bundles
        }
        for document, entries in self.bundles.items():
            self.index.entries += entries
            for finding in frame_findings(document):
                self.report.in_document(document, finding)
        if project.document:
            for finding in (*project_slips(project.document), *_placeholders(project)):
                self.report.in_document(project.document, finding)
        lock_file = project.root / LOCK_FILE
        self.has_lock = bool(project.file) and project.tree.files.exists(lock_file, follow_links=False)
        self.lock = self._read_lock() if self.has_lock else None
        self._check_levels()
        self._check_paths()
        self._check_vars()

    def _read_lock(self) -> "Lock | None":
        from agentcfg.source.lock_file import read_lock

        try:
            return read_lock(self.project.tree, self.project.root, self.cache)
        except InvalidSourcesError as error:
            self.report.add(error.diagnostics)
            return None

    def _check_levels(self) -> None:
        policies = {entry.id for entry in self.index.entries if entry.kind == "Policy"}
        for name, level in self.project.model.rules.items():
            if name in RULES and RULES[name].fixed and level != "error":
                message = f"`{name}` can't be lowered"
                hint = "remove this line: only lints and policies take a level"
            elif name in RULES or name in policies:
                continue
            elif name in get_args(RiskRule):
                message = f"`{name}` is a risk of a plan, which takes no level"
                hint = "remove this line; `approval.risks` lists the risks that need approval"
            elif self.index.may_define(name):
                continue
            elif _has_page(name):
                message = f"`{name}` is reported by a command, not by a lint, and takes no level"
                hint = f"remove this line, and see `agentcfg explain {name}`"
            else:
                message = f"there is no rule {quote(name)}"
                hint = suggest(name, [*RULES, *policies], "`agentcfg explain` lists the rules")
            finding = Finding("bad-rule-level", ("rules", name), message, hint, at_key=True)
            self.report.add([self.project.diagnose(finding)])

    def used_files(self) -> list[Path]:
        """The sources, the files that they include, and the lock file."""
        entries = (*self.index.entries, *self.index.templates.values())
        lock = [self.project.root / LOCK_FILE] if self.has_lock else []
        return [*self.found.files, *(file for entry in entries for file in entry.includes.values()), *lock]

    def _check_paths(self) -> None:
        """Report PATHS that pick nothing, since they would pass every check."""
        project = self.project
        if not project.narrowed:
            return
        used = self.used_files()
        if not any(map(project.covers, used)) and all(map(project.tree.files.exists, project.paths)):
            names = series([quote(project.tree.name(path)) for path in project.paths], "or")
            hint = "check `sources` and `exclude` in the project file"
            self.report.add([Diagnostic("no-sources", "error", f"the project uses nothing in {names}", hint)])

    def _check_vars(self) -> None:
        """Report each `--var` that the project neither declares nor names: it is probably misspelt."""
        project, severity = self.project, self.report.level("unused-var")
        declared = [name for settings in project.model.blocks().values() for name in settings.vars]
        texts = [file.text for file in self.files]
        texts += [file.text for file in self.index.includes.expandable.values()]
        texts += [project.document.file.text] if project.document else []
        for name in project.options.vars:
            if severity and name not in declared and not any(f"${{{name}}}" in text for text in texts):
                hint = suggest(name, declared, f"write `${{{name}}}` where it should go, or leave it out")
                self.report.add([Diagnostic("unused-var", severity, f"nothing uses --var {name}", hint)])

    def check_selectors(self, keys: Collection[Key], environment: str) -> None:
        """Warn of each selector whose kind seems misspelt, unless it fits the id of one of these objects."""
        document, blocks = self.project.document, self.project.blocks(environment)
        for (block, settings), name in product(blocks.items(), ("protect", "released", "external")):
            for index, selector in enumerate(getattr(settings, name)):
                meant = respelt(selector)
                if meant and document and not any(matches(key, [selector]) for key in keys):
                    message = f"{quote(selector)} names no kind, so it is taken for a glob of ids"
                    path, hint = (*block, name, index), did_you_mean(selector, meant)
                    self.report.in_document(document, Finding("misspelt-kind", path, message, hint))

    @property
    def binds_store(self) -> bool:
        """Whether the project has a policy of its own with `scope: store`."""
        policies = (entry for entry in self.index.entries if entry.kind == "Policy")
        paths = (entry.document.file.path for entry in policies if entry.body.get("scope") == "store")
        return any(not has_own_project(self.project, path) for path in paths)

    def require_objects(self) -> None:
        """Sources without any object are an error, since applying them could delete everything."""
        if self.report.failed or any(entry.kind in BY_DOCUMENT for entry in self.index.entries):
            return
        if self.binds_store:
            return
        project = self.project
        names = series(
            project.model.sources if project.file else [project.tree.name(p) for p in project.paths], "or"
        )
        files = self.found.files
        hint = "add an agent or other object" if files else "sources are .yaml, .yml and .json files"
        hint += "; to delete everything, plan with --allow-mass-delete"
        where = project.document.locate(("sources",)) if project.document else None
        where = where or (Location(project.tree.name(files[0])) if len(files) == 1 else None)
        message = f"no agents or other objects were found in {names}"
        self.report.add([Diagnostic("no-sources", "error", message, hint, where)])


def _placeholders(project: Project) -> Iterator[Finding]:
    """Other tools' placeholders in the project file. A var can't escape one, so there it only warns."""
    for path, text in all_texts(project.data):
        declared = () if "vars" in path else project.model.secrets
        yield from braced_placeholders(path, text, declared, prose=False)
        yield from filter(None, [bare_placeholder(path, text, declared)])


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
    name, scope = sources.project.tree.name, sources.project.scope(environment)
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
        names = series([str(key) for key in keys or deletes], limit=6)
        message = f"the plan would delete {names}, and this source holds no document"
        hint = "restore its content or, if the deletion is meant, remove the file"
        yield doubt("error" if keys else "warning", message, hint, file.path)
    if absent := sources.found.not_checked_out():
        names = series([quote(name(path)) for path in absent], limit=3)
        yield doubt("error", f"{deleting}, and git has not checked out {names}", _CHECK_OUT, absent[0])
    skipped = list(_skipped_files(sources, *Skip))
    documents = [document.data for file, _ in skipped for document in file.documents]
    documents += [template.document.data for template in sources.index.templates.values()]
    templates = {str(data.get("id")): data for data in documents if value_at(data, ("kind",)) == "Template"}
    for file, why in skipped:
        if keys := _defined(file, environment, scope, list(deletes), templates):
            names = series([str(key) for key in keys], limit=6)
            message = (
                f"the plan would delete {names}, which this file defines; it is not read, since {why.value}"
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
            names = [item.name for item in items]
            if Path(folder).name not in _NEVER_SOURCES and PROJECT_FILE not in names and is_new(folder):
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
        start = r"""\bid["']?:\s*["']?"""
        return [key for key in keys if re.search(rf"{start}{re.escape(key.id)}(?![\w-])", file.text)]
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
        is_one = (data.get("kind") or "Agent") == spec.document and spec.section not in data
        items = [data] if is_one else data.get(spec.section)
        for item in items if isinstance(items, list) else ():
            if isinstance(item, dict) and item.get("id"):
                yield kind, str(item["id"])
            elif spec.id_parts and (part := value_at(item, spec.id_parts[0])) is not None:
                yield kind, spec.id_start.format(part) + _ANY_TEXT


def _has_page(rule: str) -> bool:
    from agentcfg.rules.pages import load_pages

    return rule in load_pages()
