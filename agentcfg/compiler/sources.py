"""Reading a project's sources, once for all its environments."""

from collections.abc import Collection, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from agentcfg.compiler.report import Report
from agentcfg.compose.bundles import bundle_entries, frame_findings
from agentcfg.compose.entries import SourceIndex
from agentcfg.compose.layers import Composer
from agentcfg.compose.project import Project
from agentcfg.compose.project_sources import has_own_project, read_sources
from agentcfg.data.trees import all_texts
from agentcfg.diagnostics import Diagnostic, Finding, Location
from agentcfg.errors import InvalidSourcesError
from agentcfg.model.catalog import LOCK_FILE
from agentcfg.model.globs import matches, respelt
from agentcfg.model.kinds import BY_DOCUMENT, Key
from agentcfg.model.project import RiskRule
from agentcfg.rules.catalog import RULES
from agentcfg.source.placeholders import bare_placeholder, braced_placeholders
from agentcfg.source.slips import project_slips
from agentcfg.text import did_you_mean, quote, series, suggest

if TYPE_CHECKING:
    from agentcfg.model.lock import Lock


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


def _has_page(rule: str) -> bool:
    from agentcfg.rules.pages import load_pages

    return rule in load_pages()
