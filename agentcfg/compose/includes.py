"""Carrying out `$file`, `$skill` and `$join`, and checking the included text, which a model gets as it is."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentcfg.compose.variables import Expandable, Joined, Verbatim
from agentcfg.data.system_text import to_system
from agentcfg.data.trees import KeyPath
from agentcfg.diagnostics import Finding, setting
from agentcfg.secrets.marks import REFERENCE
from agentcfg.source.builder import Unresolved
from agentcfg.source.discover import SKILL_FILE, SourceTree
from agentcfg.source.events import SourceError
from agentcfg.source.reader import Document, SourceFile, load_text
from agentcfg.text import quote, suggest

if TYPE_CHECKING:
    from agentcfg.compose.skills import SkillFile

_WORKSPACE_KEYS = ("resources", "write")
"""Under these, a test includes a file for its workspace, which may hold anything."""
_LFS_POINTER = re.compile(r"version https://git-lfs\.github\.com/spec/v1\n")
_CONFLICT_MARKS = ("\n<<<<<<< ", "\n=======\n", "\n>>>>>>> ")
_EDIT_BLOCK = re.compile(r"\n<{7} (?:SEARCH|ORIGINAL)[ \t]*\n")
"""Prompts for coding agents teach a format for edits that borrows git's markers."""
_LEFT_MARK = re.compile(r"^<{7} (?!(?:SEARCH|ORIGINAL)[ \t]*$)|^>{7} (?!(?:REPLACE|UPDATED)[ \t]*$)", re.M)
_FENCE = re.compile(r"^ {0,3}(?:```|~~~)", re.MULTILINE)


class _IncludeError(Exception):
    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.hint = hint


class Includes:
    """Reads included files, each once, and only inside the project."""

    def __init__(self, tree: SourceTree, var_names: Collection[str]) -> None:
        self.expandable: dict[Path, Expandable] = {}
        """The files that are included with `expand: true`."""
        self.tree, self._var_names = tree, var_names
        self._texts: dict[tuple[Path, str], tuple[Path, Verbatim]] = {}
        self._skills: dict[Path, SkillFile] = {}
        self._findings: dict[Path, list[Finding]] = {}

    def text(self, folder: Path, name: str) -> tuple[Path, Verbatim]:
        """A file's path and text."""
        if (folder, name) not in self._texts:
            path = self._confine(folder, name)
            try:
                text = Verbatim(load_text(self.tree.files, path))
            except SourceError as error:
                raise _IncludeError(f"{quote(name)} can't be included: {error.message}", error.hint) from None
            self._texts[folder, name] = Path(os.path.normpath(folder / to_system(name))), text
        return self._texts[folder, name]

    def to_expand(self, path: Path, text: str) -> Joined:
        """A file's text, marked to have its vars filled in."""
        if path not in self.expandable:
            self.expandable[path] = Expandable(self.tree.name(path), text)
        return Joined.of([self.expandable[path]])

    def _confine(self, folder: Path, name: str) -> Path:
        if not name or "\0" in name:
            raise _IncludeError("this is not a path", "name a file, relative to this one")
        files = self.tree.files
        path = Path(files.real(folder / to_system(name)))
        if not self.tree.holds(path):
            hint = "copy the file into the project, or name its folder in `shared`"
            raise _IncludeError(f"{quote(name)} leads outside the project", hint)
        if _is_in_git(path) and not _is_in_git(folder):  # a CI checkout keeps its token there
            raise _IncludeError(f"{quote(name)} leads into .git", "include only files that are committed")
        if not files.exists(path, follow_links=False):
            hint = "the path is relative to the file that names it, with `/` between parts"
            with suppress(OSError):
                hint = suggest(path.name, [item.name for item in files.items(path.parent)], hint)
            raise _IncludeError(f"there is no file {quote(self.tree.name(path), 200)}", hint)
        return path

    def findings(self, path: Path, text: str) -> list[Finding]:
        """What is wrong with a file's text, and the vars that stay in it unless it is expanded."""
        if path not in self._findings:
            file = SourceFile(self.tree.name(path), text)
            hint = "write {$file: PATH, expand: true}, or `expand: false` if the text is meant as it is"
            if path.name == SKILL_FILE:
                hint = "write the value out, or give the skill a `content` of {$file: PATH, expand: true}"
            self._findings[path] = [*_text_findings(file), *_unfilled_vars(file, self._var_names, hint)]
        return self._findings[path]

    def skill(self, folder: Path, name: str) -> tuple[Path, str, "SkillFile"]:
        """The path and the text of a skill folder's SKILL.md, and the skill in it."""
        from agentcfg.compose.skills import SkillFile, read_skill

        name = name if name.endswith(SKILL_FILE) else f"{name.rstrip('/')}/{SKILL_FILE}"
        path, text = self.text(folder, name)
        if path not in self._skills:
            findings = [("content", found) for found in self.findings(path, text)]
            is_broken = any(found.rule == "bad-include" for _, found in findings)
            skill = SkillFile() if is_broken else read_skill(self.tree, path, text)
            self._skills[path] = SkillFile(skill.fields, [*findings, *skill.findings])
        return path, text, self._skills[path]


def _is_in_git(path: Path) -> bool:
    """Whether the path leads through `.git`, in any spelling that some file system takes for it."""
    return any(part.rstrip(". ").lower() == ".git" for part in path.parts)


class DocumentIncludes:
    """One document's `data` with its includes replaced, and the `findings` about those."""

    def __init__(self, includes: Includes, document: Document) -> None:
        self.document, self.data = document, document.data
        self.findings: list[Finding] = []
        self.files: dict[KeyPath, Path] = {}
        """The file behind each value that was included."""
        self.texts: list[tuple[KeyPath, Path, str]] = []
        """All that was read, and for where. With the document, it decides the result."""
        if not document.file.literal and document.file.may_include:
            self._includes = includes
            self._folder = Path(includes.tree.files.real(document.file.path)).parent
            self.data = {key: self._resolve(item, (key,)) for key, item in document.data.items()}

    def _resolve(self, value: Any, path: KeyPath) -> Any:
        """A copy with included text in place."""
        if isinstance(value, list):
            return [self._resolve(item, (*path, index)) for index, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        if "$file" in value:
            return self._file(value, path)
        if "$join" in value:
            return self._join(value, path)
        own = {key: self._resolve(item, (*path, key)) for key, item in value.items() if key != "$skill"}
        return self._skill(value["$skill"], path, own) | own if "$skill" in value else own

    def _file(self, directive: dict[str, Any], path: KeyPath) -> str:
        try:
            if directive.keys() - {"$file", "expand"}:
                raise _IncludeError(
                    "only `expand` may stand beside `$file`", "write {$file: PATH} as the whole value"
                )
            if not isinstance(directive.get("expand"), bool | None):
                raise _IncludeError("`expand` must be true or false", "write {$file: PATH, expand: true}")
            self.files[path], text = self._includes.text(self._folder, _path_of(directive["$file"]))
        except _IncludeError as error:
            self.findings.append(Finding("bad-include", (*path, "$file"), str(error), error.hint))
            return Unresolved()
        self.texts.append((path, self.files[path], text))
        for_workspace = any(key in path for key in _WORKSPACE_KEYS)
        for finding in () if for_workspace else self._includes.findings(self.files[path], text):
            if finding.rule != "unfilled-var" or directive.get("expand") is None:
                fix = setting("expand", True, (*path, "expand")) if finding.rule == "unfilled-var" else None
                self.findings.append(finding._replace(path=(*path, "$file"), fix=fix))
        return self._includes.to_expand(self.files[path], text) if directive.get("expand") else text

    def _join(self, directive: dict[str, Any], path: KeyPath) -> str:
        path = (*path, "$join")
        parts = self._resolve(directive["$join"], path)
        if len(directive) > 1:
            message = "`$join` must be the only key here"
        elif not isinstance(parts, list):
            message = "`$join` takes a list"
        elif wrong := [index for index, part in enumerate(parts) if not isinstance(part, str)]:
            message, path = "`$join` joins only texts", (*path, wrong[0])
        else:
            return Unresolved() if any(isinstance(part, Unresolved) for part in parts) else Joined.of(parts)
        hint = "write {$join: [TEXT, {$file: PATH}]} as the whole value"
        self.findings.append(Finding("bad-directive", path, message, hint))
        return Unresolved()

    def _skill(self, name: Any, path: KeyPath, own: dict[str, Any]) -> dict[str, Any]:
        try:
            file, text, skill = self._includes.skill(self._folder, _path_of(name))
        except _IncludeError as error:
            self.findings.append(Finding("bad-include", (*path, "$skill"), str(error), error.hint))
            return {"name": Unresolved(), "content": Unresolved()}
        self.texts.append((path, file, text))
        for key, finding in skill.findings:
            if key not in own or finding.rule == "bad-include":
                self.findings.append(finding._replace(path=(*path, "$skill")))
        if not skill.fields:
            return {"name": Unresolved(), "content": Unresolved()}
        self.files.update({(*path, key): file for key in skill.fields if key not in own or key == "content"})
        return {key: Verbatim(value) for key, value in skill.fields.items()}


def _path_of(value: Any) -> str:
    if not isinstance(value, str):
        raise _IncludeError("an include takes one path", "name a file, relative to this one")
    if "${" in value:
        raise _IncludeError(
            "an include's path can't hold a variable", "name each file in an `environments` block"
        )
    return value


def _text_findings(file: SourceFile) -> Iterator[Finding]:
    """What git left in the file in place of its text, or that it has none."""
    text = file.text
    if _LFS_POINTER.match(text):
        message, hint = "this is a Git LFS pointer, not the file's text", "run `git lfs pull`"
        yield Finding("bad-include", (), message, hint, inside=file.location_at(0))
    elif not text.strip():
        message, hint = "this included file is empty", "restore its text, or remove the include"
        yield Finding("bad-include", (), message, hint, inside=file.location_at(0))
    elif starts := _conflicts(text):
        # In a code block it may be an example, in a text on resolving conflicts.
        real = [start for start in starts if len(_FENCE.findall(text, 0, start)) % 2 == 0]
        rule, where = "bad-include" if real else "doubtful-include", file.location_at((real or starts)[0])
        yield Finding(
            rule, (), "this is a merge conflict", "resolve it, and remove the markers", inside=where
        )
    elif ("<<<<<<< " in text or ">>>>>>> " in text) and (left := _LEFT_MARK.search(text)):
        message = "this looks like a marker that a merge conflict left"
        hint = "resolve it, and remove the marker"
        yield Finding("doubtful-include", (), message, hint, inside=file.location_at(left.start()))


def _conflicts(text: str) -> list[int]:
    """Where the first few merge conflicts start."""
    text, starts, place = "\n" + text, list[int](), 0
    while len(starts) < 20 and (start := text.find(_CONFLICT_MARKS[0], place)) >= 0:
        place = start + 1
        if _EDIT_BLOCK.match(text, start):
            continue
        for mark in _CONFLICT_MARKS[1:]:
            if (place := text.find(mark, place)) < 0:
                return starts
        starts.append(start)
    return starts


def _unfilled_vars(file: SourceFile, names: Collection[str], hint: str) -> Iterator[Finding]:
    """A finding for the first use of each of the project's vars, in a file that is not expanded."""
    seen: set[str] = set()
    for found in REFERENCE.finditer(file.text) if "${" in file.text else ():
        if found[1] in names and found[1] not in seen:
            seen.add(found[1])
            message = f"`{found[0]}` reaches the model as it is written, since included text is not expanded"
            yield Finding("unfilled-var", (), message, hint, inside=file.location_at(*found.span()))
