"""Telling agentcfg's documents from other YAML and JSON, and sorting them into entries by kind."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from agentcfg.compose.companions import AGENT_ID
from agentcfg.compose.includes import DocumentIncludes, Includes
from agentcfg.compose.project import Project
from agentcfg.data.trees import KeyPath, value_at
from agentcfg.diagnostics import Diagnostic, Finding
from agentcfg.model.agent import Agent
from agentcfg.model.documents import (
    BUNDLE,
    BUNDLE_VERSION,
    COMPANIONS,
    DOCUMENTS,
    KIND_NAMES,
    Composition,
    document_kind,
    has_other_api,
    is_source,
)
from agentcfg.model.kinds import KINDS, KindSpec
from agentcfg.schema.check import decode
from agentcfg.source.builder import plain_text
from agentcfg.source.discover import EXCLUDE_HINT
from agentcfg.source.reader import Document, SourceFile
from agentcfg.source.slips import slips
from agentcfg.text import Message, did_you_mean, nearest, quote, suggest

SAVED_OUTPUTS = ("AgentcfgPlan", "AgentcfgReport")

_NOT_AGENTS = [spec for spec in KINDS.values() if spec.name != "agent"]
_COMMON_KEYS = {"id", "name", "description", "$schema", "created_at", "updated_at"}
"""An agent's keys that any other data may have too."""
_RUNTIME_KEYS = ("type", "acp", "http", "builtin")
_AGENT_KEYS = {*_COMMON_KEYS, *Agent.model_fields, *DOCUMENTS["Agent"].composition, COMPANIONS, "kind"}
_MISPLACED_KEYS = {"acp", "builtin", "agent_type", "system_prompt"}
"""Keys from further down in an agent, which a slip of indentation brings to the top."""
_MOST_KEYS = 100
_OUR_LINES = re.compile(
    rf"""^(?:id|runtime):|"runtime"\s*:\s*\{{|\bkind["']?\s*:\s*["']?(?:{"|".join(KIND_NAMES)})\b""",
    re.MULTILINE,
)


@dataclass(eq=False, slots=True)
class Entry:
    """One agent, route, template, policy or test, as written."""

    kind: str
    document: Document
    body: dict[str, Any] = field(repr=False)
    base: KeyPath = ()
    """The path of the item, if the document is a bundle."""
    extends: tuple[str, ...] = ()
    blocks: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)
    only_in: tuple[str, ...] = ()
    includes: dict[KeyPath, Path] = field(default_factory=dict)
    incomplete: bool = False
    """Whether a part of the entry could not be read, so that only its keys and types are checked."""
    has_agent_id: bool = False
    """Whether `${AGENT_ID}` is the agent's id in every environment, and not a var or a secret."""

    @property
    def id(self) -> str:
        """The entry's id as written, or an empty text."""
        written = self.document.data.get("id") if self.kind == "Template" else self.body.get("id")
        return written.strip() if isinstance(written, str) else ""


class SourceIndex:
    """All that the sources define, before any environment is chosen."""

    def __init__(self, project: Project, files: Iterable[SourceFile]) -> None:
        self.entries: list[Entry] = []
        self.templates: dict[str, Entry] = {}
        self.bundles: list[Document] = []
        self.findings: list[tuple[Document, Finding]] = []
        self.diagnostics: list[Diagnostic] = []
        self.unread: set[str] = {""} if project.shared_faults else set()
        """The text of files that could not be made sense of."""
        self._project, self._cache = project, project.options.cache
        scopes = [project.scope(name) for name in project.environment_names]
        self._has_agent_id = all(scope.has_agent_id for scope in scopes)
        var_names = {name for scope in scopes for name in scope.variables}
        self.includes = Includes(project.tree, var_names | {AGENT_ID} if self._has_agent_id else var_names)
        for file in files:
            self._read(file)

    def may_define(self, name: str) -> bool:
        """Whether a file that could not be read may define this id. A missing id is then not reported."""
        return any(name in text or not text for text in self.unread)

    def _read(self, file: SourceFile) -> None:
        if not file.parsed:
            self.diagnostics += parse_faults(file)
            self.unread.add(file.text)
            return
        used = self._project.documents(file)
        documents = [each for each in used if value_at(each.data, ("kind",)) not in SAVED_OUTPUTS]
        if documents and is_foreign(file):
            self._skip_document(documents[0], _foreign_finding(documents[0]))
            return
        self.diagnostics += file.diagnostics
        self.findings += self._cache.get(("slips", file), lambda: list(slips(file)))
        for document in documents:
            self._add_document(document)

    def _add_document(self, document: Document) -> None:
        if mixed := _two_in_one(document.data):
            self._skip_document(document, mixed)
        elif (kind := _kind(document.data)) is None:
            self._skip_document(document, _not_a_source(document.data))
        elif kind == BUNDLE:
            self.bundles.append(document)
        else:
            self.add(kind, document)

    def _skip_document(self, document: Document, finding: Finding) -> None:
        self.findings.append((document, finding))
        self.unread.add(document.file.text)

    def _entry(self, kind: str, document: Document) -> Entry:
        included = DocumentIncludes(self.includes, document)
        entry, findings = self._cache.get(
            ("entry", document, *included.texts), lambda: self._new_entry(kind, included)
        )
        self.findings += [(document, finding) for finding in (*included.findings, *findings)]
        return entry

    def _new_entry(self, kind: str, included: DocumentIncludes) -> tuple[Entry, list[Finding]]:
        keys, data = DOCUMENTS[kind].composition, included.data
        own = ("kind", "id", *keys) if kind == "Template" else ("kind", *keys)
        body = {key: value for key, value in data.items() if key not in own}
        entry = Entry(kind, included.document, body, includes=included.files, has_agent_id=self._has_agent_id)
        header = {key: data[key] for key in keys if data.get(key) is not None}
        return entry, list(self._read_header(entry, header)) if header else []

    def _read_header(self, entry: Entry, header: dict[str, Any]) -> Iterator[Finding]:
        blocks = header.get("environments")
        if isinstance(blocks, dict):  # their content is checked once it is merged
            entry.blocks = {name: block for name, block in blocks.items() if isinstance(block, dict)}
            header["environments"] = {
                name: {} if isinstance(b, dict | None) else b for name, b in blocks.items()
            }
        decoded = decode("compiled-composition", Composition, plain_text(header))
        yield from decoded.findings
        entry.incomplete = bool(decoded.findings)
        if decoded.value:
            entry.extends, entry.only_in = decoded.value.extends, decoded.value.only_in
            for name in decoded.value.environments:
                yield from self._check_environment(entry, name, ("environments", name))
            for index, name in enumerate(entry.only_in):
                yield from self._check_environment(entry, name, ("only_in", index))

    def _check_environment(self, entry: Entry, name: str, path: KeyPath) -> Iterator[Finding]:
        known = self._project.environment_names
        if name and name not in known and not self._is_for_others(entry.document, name):
            hint = suggest(name, known) if self._project.model.environments else "define it in agentcfg.yaml"
            yield Finding(
                "unknown-environment", path, f"there is no environment {quote(name)}", hint, at_key=True
            )

    def _is_for_others(self, document: Document, name: str) -> bool:
        """Whether a shared document may mean another project's environment: none of ours is like it."""
        lists = (document.data.get(key) for key in ("only_in", "environments"))
        named = [each for some in lists if isinstance(some, list | dict) for each in some]
        ours = [each for each in self._project.environment_names if each not in named]
        is_alike = nearest(name, ours) or any(each.startswith(name) or name.startswith(each) for each in ours)
        return self._project.is_shared(document.file.path) and not is_alike

    def add(self, kind: str, document: Document) -> None:
        """Take in a document as one of this kind, which is not a bundle."""
        entry = self._entry(kind, document)
        if entry.kind != "Template":
            self.entries.append(entry)
        elif not entry.id:
            message, hint = "a template needs an `id`, as text", "add the name that `extends` will use"
            self._skip_document(entry.document, Finding("missing-key", ("id",), message, hint))
        elif (first := self.templates.setdefault(entry.id, entry)) is not entry:
            self.diagnostics.append(duplicate_id(f"template {quote(entry.id)}", entry, first))


def _kind(data: Any) -> str | None:
    """A document's kind, unless it is none of agentcfg's, or the document only lacks one by mistake."""
    if not isinstance(data, dict) or (kind := document_kind(data)) not in KIND_NAMES:
        return None
    is_guess = kind == "Agent" and data.get("kind") is None and "runtime" not in data
    return None if is_guess and _other_kind_hint(data) else kind


def _two_in_one(data: Any) -> Finding | None:
    """The finding for a document that holds both an agent and an object of another kind."""
    is_agent = isinstance(data, dict) and "name" in data and ("runtime" in data or "extends" in data)
    if not is_agent or not (other := other_kind(data)):
        return None
    message = f"an agent and {_with_article(other)} run together here"
    hint = "put a line of `---` between them"
    return Finding("unknown-key", (other.telling_key,), message, hint, at_key=True)


def other_kind(data: dict[str, Any]) -> KindSpec | None:
    """The kind, other than an agent, whose telling key the document has."""
    return next((spec for spec in _NOT_AGENTS if spec.telling_key in data), None)


def _with_article(spec: KindSpec) -> str:
    """The kind's noun with its article. The letters of LLM and MCP are spoken one by one."""
    return f"{'an' if spec.short_noun[0] in 'aeiouLM' else 'a'} {spec.short_noun}"


def _not_a_source(data: Any) -> Finding:
    """The finding for a document that is none of agentcfg's kinds."""
    if not isinstance(data, dict):
        hint = "put a line of `---` between objects; `exclude` files that are not sources"
        return Finding("wrong-type", (), "a document must be a mapping", hint)
    kind, other = data.get("kind"), other_kind(data)
    if kind is None:
        stray = next((f", and no key {quote(key)}" for key in data if key not in _AGENT_KEYS), "")
        hint = _other_kind_hint(data) or f"an agent has an `id` and a `runtime`{stray}"
        return Finding("unknown-kind", (), "this document has no `kind`, and is not an agent", hint)
    if kind in KIND_NAMES:
        message = "this `apiVersion` is not agentcfg's"
        return Finding("unknown-kind", ("apiVersion",), message, "only a bundle has one")
    hint = did_you_mean(str(kind), other.document) if other else suggest(str(kind), KIND_NAMES)
    shown = quote(kind) if isinstance(kind, str) else "this"
    return Finding("unknown-kind", ("kind",), f"{shown} is not a kind of document", hint)


def _foreign_finding(document: Document) -> Finding:
    """The finding for a document of another program's file. Its hint says how to keep the file out."""
    finding = _not_a_source(document.data)
    names_exclude = finding.hint == EXCLUDE_HINT or not isinstance(document.data, dict)
    joint = "{} Or, {}" if finding.hint.endswith("?") else "{}; {}"
    hint = finding.hint if names_exclude else Message(joint, finding.hint, EXCLUDE_HINT)
    return finding._replace(hint=_import_hint(document.file) or hint)


def _other_kind_hint(data: dict[str, Any]) -> str:
    """A hint, if a document without a `kind` is plainly no agent."""
    if other := other_kind(data):
        own_keys = other.model.model_fields.keys() - {*Agent.model_fields, other.telling_key, "kind"}
        if "name" not in data or not own_keys.isdisjoint(data):
            return f"if it is {_with_article(other)}, add `kind: {other.document}`"
    for spec in KINDS.values():
        if spec.section in data and "id" not in data:
            return f"for a list of {spec.noun}s, add `apiVersion: {BUNDLE_VERSION}` and `kind: {BUNDLE}`"
    known = (*Agent.model_fields, *DOCUMENTS["Agent"].composition)
    if data and data.keys().isdisjoint(known) and not any(nearest(key, known) for key in islice(data, 100)):
        return EXCLUDE_HINT
    return ""


def is_foreign(file: SourceFile) -> bool:
    """Whether a file has documents, and none of them looks meant for agentcfg."""
    return bool(file.documents) and not any(_looks_meant(document.data) for document in file.documents)


def may_be_data(file: SourceFile) -> bool:
    """Whether a file may be another program's data: it has only common keys, such as `id` and `name`."""
    if not file.parsed:
        return not _OUR_LINES.search(file.text)
    documents = (document.data for document in file.documents)
    return not any(_looks_meant(data) and data.keys() - _COMMON_KEYS for data in documents)


def parse_faults(file: SourceFile) -> list[Diagnostic]:
    """Why a file can't be parsed. Unless it is plainly a source, the hint names `exclude` too."""
    return [
        replace(found, hint=_import_hint(file) or f"{found.hint}; {EXCLUDE_HINT}")
        if found.rule != "unreadable-file" and may_be_data(file)
        else found
        for found in file.diagnostics
    ]


def _import_hint(file: SourceFile) -> str:
    """A hint, if the file holds MCP servers in the form of Claude, Cursor or VS Code."""
    # Each pattern starts with a fixed text, which is found quickly in a large file.
    section = re.search(r'servers"(?<=[".]servers")\s*:\s*\{', file.text)
    in_section = section and re.search('"(?:command|url)"', file.text[section.end() :])
    if not (in_section or re.search(r'mcpServers(?<!\wmcpServers)"?\s*:', file.text)):
        return ""
    command = f"`agentcfg import . --from {file.name}`"
    return f"these are another tool's MCP servers: run {command}, and then remove the file or `exclude` it"


def _looks_meant(data: Any) -> bool:
    """Whether a document is a source, or an agent with mistakes."""
    if is_source(data):
        return True
    if not isinstance(data, dict) or has_other_api(data):
        return False
    runtime = data.get("runtime")
    if isinstance(runtime, dict) and not runtime.keys().isdisjoint(_RUNTIME_KEYS):
        return True
    if data.get("kind") is not None:
        return False
    known = _AGENT_KEYS | _MISPLACED_KEYS
    keys = [key if key in known else nearest(key, _AGENT_KEYS, 0.75) for key in islice(data, _MOST_KEYS)]
    others, own = keys.count(None), {*keys} - {None, *_COMMON_KEYS}
    if "id" in keys:
        return not others or (bool(own) and others * 2 < len(keys))
    return not others and bool(own) and len({*keys} - {"$schema"}) > 1


def duplicate_id(subject: str, entry: Entry, first: Entry) -> Diagnostic:
    """The error for an entry that has the same id as the entry `first`."""
    path = (*entry.base, "id")
    earlier = first.document.locate((*first.base, "id"), label="first defined here")
    message = f"the {subject} is defined twice, first at {earlier.file}:{earlier.line}"
    hint = "give one of them another `id`, or remove it"
    return Finding("duplicate-id", path, message, hint).placed(entry.document.locate(path), (earlier,))
