"""Reading a project's sources, once for all its environments."""

from collections.abc import Collection
from functools import partial
from itertools import product
from pathlib import Path
from typing import get_args

from agentcfg.compiler.parallel import parallel_map
from agentcfg.compiler.report import Report
from agentcfg.compose.bundles import bundle_entries, frame_findings
from agentcfg.compose.entries import SourceIndex
from agentcfg.compose.layers import Composer
from agentcfg.compose.project import Project
from agentcfg.compose.project_sources import read_sources
from agentcfg.diagnostics import Diagnostic, Finding, Location
from agentcfg.model.globs import matches, respelt
from agentcfg.model.kinds import BY_DOCUMENT, Key
from agentcfg.model.project import RiskRule
from agentcfg.rules.catalog import RULES
from agentcfg.rules.pages import load_pages
from agentcfg.source.reader import SourceFile
from agentcfg.source.slips import project_slips
from agentcfg.text import quote, series, suggest


class Sources:
    """Every document of a project, sorted by kind, and the report of what is wrong so far."""

    def __init__(self, project: Project) -> None:
        self.project, self.report = project, Report(project)
        self.found, read, problems, self.empty_folders = read_sources(
            project, partial(parallel_map, project.options.host)
        )
        self.files = self.found.files
        self.report.add(problems)
        self.empty_files = [file.path for file in read if file.parsed and not file.documents]
        self.index = SourceIndex(project, read)
        self.composer = Composer(
            self.index, lambda entry, found: self.report.in_document(entry.document, found)
        )
        self.report.add(self.index.diagnostics)
        for document, finding in self.index.findings:
            self.report.in_document(document, finding)
        self.bundles = {document: bundle_entries(document) for document in self.index.bundles}
        for document, entries in self.bundles.items():
            self.index.entries += entries
            for finding in frame_findings(document):
                self.report.in_document(document, finding)
        if project.document:
            for finding in project_slips(project.document):
                self.report.in_document(project.document, finding)
        self._check_levels()
        self._check_paths()
        self._check_vars([*read, project.document.file] if project.document else read)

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
            elif name in load_pages():
                message = f"`{name}` is reported by a command, not by a lint, and takes no level"
                hint = f"remove this line, and see `agentcfg explain {name}`"
            else:
                message = f"there is no rule {quote(name)}"
                hint = suggest(name, [*RULES, *policies], "`agentcfg explain` lists the rules")
            finding = Finding("bad-rule-level", ("rules", name), message, hint, at_key=True)
            self.report.add([self.project.diagnose(finding)])

    def used_files(self) -> list[Path]:
        """The sources, and the files that they include."""
        entries = (*self.index.entries, *self.index.templates.values())
        return [*self.files, *(file for entry in entries for file in entry.includes.values())]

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

    def _check_vars(self, files: list[SourceFile]) -> None:
        """Report each `--var` that the project neither declares nor names: it is probably misspelt."""
        model, severity = self.project.model, self.report.level("unused-var")
        declared = [name for settings in (model, *model.environments.values()) for name in settings.vars]
        texts = [file.text for file in files] + [
            file.text for file in self.index.includes.expandable.values()
        ]
        for name in self.project.options.vars:
            if severity and name not in declared and not any(f"${{{name}}}" in text for text in texts):
                hint = suggest(name, declared, f"write `${{{name}}}` where it should go, or leave it out")
                self.report.add([Diagnostic("unused-var", severity, f"nothing uses --var {name}", hint)])

    def check_selectors(self, keys: Collection[Key], environment: str) -> None:
        """Warn of each selector whose kind seems misspelt, unless it fits the id of one of these objects."""
        project = self.project
        blocks = (item for item in project.model.blocks().items() if item[0][1:] in ((), (environment,)))
        for (block, settings), name in product(blocks, ("protect", "released")):
            for index, selector in enumerate(getattr(settings, name)):
                meant = respelt(selector)
                if meant and project.document and not any(matches(key, [selector]) for key in keys):
                    message = f"{quote(selector)} names no kind, so it is taken for a glob of ids"
                    hint = f"did you mean {quote(meant)}?"
                    self.report.in_document(
                        project.document, Finding("misspelt-kind", (*block, name, index), message, hint)
                    )

    def require_objects(self) -> None:
        """Sources without any object are an error, since applying them could delete everything."""
        if self.report.failed or any(entry.kind in BY_DOCUMENT for entry in self.index.entries):
            return
        project = self.project
        names = series(
            project.model.sources if project.file else [project.tree.name(p) for p in project.paths], "or"
        )
        hint = "add an agent or other object" if self.files else "sources are .yaml, .yml and .json files"
        hint += "; to delete everything, plan with --allow-mass-delete"
        where = project.document.locate(("sources",)) if project.document else None
        where = where or (Location(project.tree.name(self.files[0])) if len(self.files) == 1 else None)
        message = f"no agents or other objects were found in {names}"
        self.report.add([Diagnostic("no-sources", "error", message, hint, where)])
