"""The layers that make up an entry, their merge, and the way back from a merged value to its line.

Merging carries no positions, which keeps it fast. When a position is needed, the `Tracer` merges the same
layers again, with every key and every text item replaced by a copy that remembers its place.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from agentcfg.compose.entries import Entry, SourceIndex
from agentcfg.compose.merge import merge
from agentcfg.compose.variables import Joined, Variable, VariableScope
from agentcfg.data.trees import KeyPath
from agentcfg.diagnostics import Finding, Location
from agentcfg.secrets.marks import REFERENCE
from agentcfg.source.builder import MAX_ADDED_NODES, MAX_DEPTH, measure
from agentcfg.source.discover import SourceTree
from agentcfg.source.reader import SourceFile
from agentcfg.text import quote, suggest


class Layer(NamedTuple):
    """An entry's own content, or its block for one environment."""

    entry: Entry
    environment: str | None = None

    @property
    def data(self) -> dict[str, Any]:
        """What the layer says."""
        return self.entry.body if self.environment is None else self.entry.blocks[self.environment]

    @property
    def path(self) -> KeyPath:
        """The path of the layer's data in its document."""
        return self.entry.base if self.environment is None else ("environments", self.environment)


Stack = tuple[Layer, ...]


@dataclass(eq=False)
class Lineage:
    """The templates that an entry builds on, ancestors first."""

    templates: dict[Entry, None] = field(default_factory=dict)
    nodes: int = 0
    """How many nodes the templates add. A template that is reached in two ways counts twice."""
    depth: int = 0
    broken: bool = False


class Merged(NamedTuple):
    """The data of merged layers, and each problem with the layer in which it arose."""

    data: dict[str, Any]
    problems: tuple[tuple[Layer, Finding], ...] = ()


class Composer:
    """Stacks and merges layers. What agents have in common is merged once."""

    def __init__(self, index: SourceIndex, complain: Callable[[Entry, Finding], None]) -> None:
        self.index, self._complain = index, complain
        self._lineages: dict[Entry, Lineage] = {}
        self._sizes: dict[Entry, int] = {}
        self._added: Counter[SourceFile] = Counter()
        self._merged: dict[Stack, Merged] = {(): Merged({})}

    def lineage(self, entry: Entry, visiting: tuple[Entry, ...] = ()) -> Lineage:
        """The entry's templates, depth first. One that is reached twice applies once, at its first place."""
        if entry in self._lineages:
            return self._lineages[entry]
        lineage, visiting = Lineage(broken=entry.incomplete), (*visiting, entry)
        for index, name in enumerate(entry.extends):
            if problem := self._inherit(lineage, name, visiting):
                self._complain(entry, problem._replace(path=("extends", index)))
                lineage = Lineage(broken=True) if problem.rule == "limit-exceeded" else lineage
                lineage.broken = True
        if entry.extends:
            lineage = lineage if entry.kind == "Template" else self._within_limit(entry, lineage)
            self._lineages[entry] = lineage
        return lineage

    def _within_limit(self, entry: Entry, lineage: Lineage) -> Lineage:
        """The lineage, or a broken one once templates have added too much to the entry's file."""
        before = self._added[entry.document.file]
        self._added[entry.document.file] += lineage.nodes
        if before + lineage.nodes <= MAX_ADDED_NODES:
            return lineage
        if before <= MAX_ADDED_NODES:
            message = f"templates add more than {MAX_ADDED_NODES:,} nodes to this file"
            self._complain(entry, Finding("limit-exceeded", ("extends",), message, "split it into several"))
        return Lineage(broken=True)

    def _inherit(self, lineage: Lineage, name: str, visiting: tuple[Entry, ...]) -> Finding | None:
        """Add the template of this name to the lineage, or return why it can't be added."""
        template = self.index.templates.get(name.strip())
        if template is None:
            lineage.broken = True
            hint = suggest(name, self.index.templates, "define it in a document with `kind: Template`")
            finding = Finding("unknown-template", (), f"there is no template {quote(name)}", hint)
            return None if self.index.may_define(name) else finding
        if template in visiting:
            circle = " -> ".join(other.id for other in (*visiting[visiting.index(template) :], template))
            message = f"templates extend each other in a circle: {circle}"
            return Finding("template-cycle", (), message, "remove one of the links")
        above = self.lineage(template, visiting) if len(visiting) <= MAX_DEPTH else Lineage(depth=MAX_DEPTH)
        if template not in self._sizes:
            self._sizes[template] = measure([template.body, template.blocks], {}).nodes
        lineage.nodes += above.nodes + self._sizes[template]
        lineage.depth = max(lineage.depth, above.depth + 1)
        if lineage.depth > MAX_DEPTH:
            message = f"templates extend each other more than {MAX_DEPTH} deep"
            return Finding("limit-exceeded", (), message, "shorten the chain")
        if lineage.nodes > MAX_ADDED_NODES:
            hint = "look for templates that are extended several times over, which multiply"
            return Finding(
                "limit-exceeded", (), f"templates add more than {MAX_ADDED_NODES:,} nodes here", hint
            )
        lineage.templates |= above.templates | {template: None}
        lineage.broken |= above.broken
        return None

    def stack(self, entry: Entry, environment: str) -> Stack:
        """The templates, the entry, the templates' blocks for the environment, and the entry's block."""
        entries = (*self.lineage(entry).templates, entry) if entry.extends else (entry,)
        return (*map(Layer, entries), *(Layer(e, environment) for e in entries if environment in e.blocks))

    def merged(self, stack: Stack) -> Merged:
        """The stack's data. Variables and nulls are still in it."""
        known = len(stack)
        while stack[:known] not in self._merged:
            known -= 1
        merged = self._merged[stack[:known]]
        for count, layer in enumerate(stack[known:], known + 1):
            merged = _lay_over(merged, layer, layer.data)
            if layer.environment is None and (count < len(stack) or layer.entry.extends):
                self._merged[stack[:count]] = merged
        return merged


def _lay_over(below: Merged, layer: Layer, data: dict[str, Any]) -> Merged:
    """Merge one more layer. `data` is the layer's data, or a traced copy of that."""
    entry = layer.entry
    if not below.data and (entry.document.file.literal or entry.base or entry.kind in ("Policy", "Test")):
        return Merged(data, below.problems)  # it has no directives, or can take none
    # Where a file has no directive, a key that is new needs no merging.
    new = {key: data[key] for key in data if key not in below.data} if entry.document.file.literal else {}
    found: list[Finding] = []
    agent_id = data.get("id", below.data.get("id")) if entry.has_agent_id else ""
    rest = {key: value for key, value in data.items() if key not in new}
    merged = merge(
        below.data, rest, layer.path, found.append, agent_id.strip() if type(agent_id) is str else ""
    )
    if not isinstance(merged, dict):
        found.append(
            Finding("bad-directive", layer.path, "a whole document must stay a mapping", "move the directive")
        )
        merged = below.data
    return Merged(merged | new, (*below.problems, *((layer, finding) for finding in found)))


class _Traced(str):
    layer: Layer
    path: KeyPath

    @classmethod
    def at(cls, text: str, layer: Layer, path: KeyPath) -> Self:
        traced = cls(text)
        traced.layer, traced.path = layer, path
        return traced


def _trace(value: Any, layer: Layer, path: KeyPath) -> Any:
    if isinstance(value, dict):
        return {
            _Traced.at(key, layer, (*path, key)): _trace(item, layer, (*path, key))
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [
            _Traced.at(item, layer, (*path, index))
            if type(item) is str
            else _trace(item, layer, (*path, index))
            for index, item in enumerate(value)
        ]
    return value


class Origin(NamedTuple):
    """Where a value is written or, for one that is not, its nearest parent."""

    layer: Layer
    path: KeyPath
    rest: KeyPath
    """The part of the path that was asked for and is not written there."""
    written: Any

    @property
    def included(self) -> list[Path]:
        """The files that `$file` or `$skill` took the value from."""
        includes = self.layer.entry.includes.items()
        return [
            file
            for path, file in includes
            if path[: len(self.path) + 1] in (self.path, (*self.path, "$join"))
        ]

    @property
    def names(self) -> list[str]:
        """The names of the variables that go into the value."""
        if isinstance(self.written, Joined):
            return [name for text in self.written.live_texts() for name in REFERENCE.findall(text)]
        return REFERENCE.findall(self.written) if type(self.written) in (str, _Traced) else []

    def locate(self, at_key: bool = False, label: str = "") -> Location:
        """The place in its file."""
        return self.layer.entry.document.locate(self.path, at_key or bool(self.rest), label)

    def variables(self, scope: VariableScope) -> dict[str, Variable]:
        """The vars that go into the value."""
        return {name: scope.variables[name] for name in self.names if name in scope.variables}


class Tracer:
    """Finds where the values of composed documents are written."""

    def __init__(self, tree: SourceTree) -> None:
        self.tree = tree
        # Findings come object by object, and objects share their first layers.
        self._traced = lru_cache(maxsize=256)(self._merge_traced)

    def origin(self, stack: Stack, path: KeyPath) -> Origin:
        """The origin of the value at a path of what the stack gives."""
        layer = next(layer for layer in reversed(stack) if layer.environment is None)
        where, depth = layer.path, 0
        plain = len(stack) == 1 and layer.entry.document.file.literal
        value: Any = layer.data
        for count in range(0 if plain else len(stack)):  # in order, so that each finds the one before
            value = self._traced(stack[: count + 1])
        for part in path:
            if isinstance(value, dict) and part in value:
                witness: Any = None if plain else next(key for key in value if key == part)
            elif isinstance(value, list) and isinstance(part, int) and part < len(value):
                witness = value[part]
            else:
                break
            value, depth = value[part], depth + 1
            if isinstance(witness, _Traced):
                layer, where = witness.layer, witness.path
            elif not plain and isinstance(witness, dict) and witness:  # an item is where its last key is
                layer, where = (last := next(reversed(witness))).layer, last.path[:-1]
            else:
                where = (*where, part)
        return Origin(layer, where, path[depth:], value)

    def merged(self, stack: Stack) -> dict[str, Any]:
        """What the stack gives, before variables are filled in."""
        return self._traced(stack) if stack else {}

    def _merge_traced(self, stack: Stack) -> dict[str, Any]:
        below, layer = self._traced(stack[:-1]) if stack[1:] else {}, stack[-1]
        return _lay_over(Merged(below), layer, _trace(layer.data, layer, layer.path)).data
