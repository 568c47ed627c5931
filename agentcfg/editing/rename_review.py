"""What a rename leaves behind and what else it changes, from the project as compiled before and after it."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from agentcfg.compiler.run import errors_of
from agentcfg.data.trees import KeyPath, format_path, leaves, value_at
from agentcfg.diagnostics import Diagnostic, Finding
from agentcfg.editing.draft import Draft
from agentcfg.model.documents import PROJECT
from agentcfg.model.globs import fits_any
from agentcfg.model.kinds import BY_DOCUMENT, Key
from agentcfg.model.names import Mention, Symbol, mentions, possible_mentions
from agentcfg.secrets.marks import spell
from agentcfg.text import quote, series

RULE = "cannot-rewrite"
_ADDRESS = ("host", "path_prefix")
_LOSSES = {
    "virtual_key": ", with a new secret that its callers will need",
    "provider": ", without the credentials that a gateway stores for the old id",
}
Moves = dict[Symbol, str]
"""The new id of each symbol that gets one."""
Place = tuple[object, ...]
"""The environment of a unit, and where it is written. A rename does not change that."""


class Compiled:
    """Every object, policy and test in every environment, by its place."""

    def __init__(self, draft: Draft) -> None:
        self._builds = draft.builds()
        self.sources = self._builds[0].sources
        self.units, self.symbols, self.objects = {}, {}, {}
        for build in self._builds:
            others = [(None, build.units.compose(entry)) for entry in build.units.entries("Policy", "Test")]
            for key, unit in (*((key, built.unit) for key, built in build.objects.items()), *others):
                document = unit.entry.document
                place: Place = (
                    unit.environment,
                    document.file.path,
                    document.index,
                    unit.entry.base,
                    unit.base,
                )
                self.units[place] = unit
                if key:
                    self.symbols[place], self.objects[place] = Symbol(*key), build.objects[key].marked

    @cached_property
    def errors(self) -> list[Diagnostic]:
        """The errors that `validate` would report."""
        return errors_of(self._builds)

    def moves_to(self, after: "Compiled") -> Moves:
        """The objects that have another id afterwards."""
        pairs = ((symbol, after.symbols.get(place, symbol)) for place, symbol in self.symbols.items())
        return {old: new.name for old, new in pairs if old != new and old.kind == new.kind}

    def documents(self) -> dict[Place, tuple[str, Any]]:
        """The kind and data of each unit, and of the project file at the place `()`."""
        units = {place: (unit.kind, unit.expanded.data) for place, unit in self.units.items()}
        return units | {(): (PROJECT, self.sources.project.data)}

    def diagnose(self, place: Place, path: KeyPath, message: str, hint: str) -> Diagnostic:
        """An error at a path of one of `documents`."""
        finding = Finding(RULE, path, message, hint)
        if not place:
            return self.sources.project.diagnose(finding)
        return self.sources.report.diagnose(self.units[place], finding, "error")


def left_behind(before: Compiled, after: Compiled, moves: Moves) -> Iterator[Diagnostic]:
    """The uses that still give an old id, and the globs and schemas that no longer pick the same objects."""
    gone = {
        old.name: old for old, _ in moves.items() if old not in {Symbol(o.kind, n) for o, n in moves.items()}
    }
    earlier, samples = before.documents(), _samples(before, moves)
    for place, (kind, data) in after.documents().items():
        found = list(mentions(kind, data))
        for each in (each for each in found if each.symbol.name in gone and each.text == each.symbol.name):
            old = next((old for old in moves if old.name == each.text and each.symbol.may_be(old.kind)), None)
            if old and place:
                message = f"this still gives {quote(old.name)}, which is not written out here"
                yield after.diagnose(place, each.path, message, f"make it give {quote(moves[old])}")
        if kind in ("Policy", "Test", PROJECT) and place in earlier:
            was = _globs(kind, list(mentions(*earlier[place])))
            for path, now in _globs(kind, found).items():
                for old, new in samples.items():
                    if (fitted := _fits(old, was[path])) != _fits(Symbol(old.kind, new), now):
                        what = f"fitted {quote(old.name)}, and does not fit" if fitted else "now fits"
                        hint = "change it, so that it picks the same objects as before"
                        yield after.diagnose(place, path, f"this {what} {quote(new)}", hint)
                        break
        for name in gone if kind == "Policy" else ():
            hint = f"if it does, write {quote(moves[gone[name]])} there"
            for path in possible_mentions(data, name):
                yield after.diagnose(place, path, f"this may mean {quote(name)}", hint)


def _samples(before: Compiled, moves: Moves) -> Moves:
    """The names to try globs on: the moved ids, others like them, and the tools of a moved service."""
    samples = {
        symbol: symbol.name for symbol in before.symbols.values() if symbol.name in moves.values()
    } | moves
    for kind, data in before.documents().values() if any(old.kind == "mcp_service" for old in moves) else ():
        for symbol in (each.symbol for each in mentions(kind, data) if each.symbol.kind == "tool"):
            service, _, tool = symbol.name.partition("/")
            if new := moves.get(Symbol("mcp_service", service)):
                samples |= {Symbol("tool", f"{service}/{name}"): f"{new}/{name}" for name in (tool, "*")}
    for service, entries in before.sources.lock.services.items() if before.sources.lock else ():
        if new := moves.get(Symbol("mcp_service", service)):
            names = (tool.name for entry in entries for tool in entry.tools)
            samples |= {Symbol("tool", f"{service}/{name}"): f"{new}/{name}" for name in names}
    return samples


def _globs(kind: str, found: list[Mention]) -> dict[KeyPath, list[Symbol]]:
    """The globs of a document, by their list. A test's tools are names."""
    lists = defaultdict(list)
    for each in found:
        if each.is_glob and (kind != "Test" or each.symbol.kind == "agent"):
            in_list = isinstance(each.path[-1], int) and each.path[-2] != "together"
            lists[each.path[:-1] if in_list else each.path].append(each.symbol)
    return lists


def _fits(symbol: Symbol, globs: list[Symbol]) -> bool:
    return fits_any(symbol.name, (glob.name for glob in globs if glob.may_be(symbol.kind)))


def effects(before: Compiled, after: Compiled, renamed: Symbol) -> Iterator[str]:
    """A sentence for each object that changes in more than the ids that it names."""
    said: dict[str, None] = {}
    for place, old in before.objects.items():
        if (new := after.objects.get(place, old)) == old:
            continue
        spec, was, now, parts = BY_DOCUMENT[before.units[place].kind], old.to_wire(), new.to_wire(), []
        loss = "" if was.get("api_key") else _LOSSES.get(spec.name, "")
        if old.id != new.id and (before.symbols[place] != renamed or loss):
            parts.append(f"becomes {quote(new.id)}{loss}")
        addresses = [
            spell("".join(value_at(wire, ("match_policy", key)) or "" for key in _ADDRESS))
            for wire in (was, now)
        ]
        if addresses[0] != addresses[1]:
            parts.append("moves from {} to {}".format(*map(quote, addresses)))
        names = {
            ("id",),
            *(("match_policy", key) for key in _ADDRESS),
            *(each.path for each in mentions(spec.document, now)),
        }
        changed = (path for path, value in leaves(now) if path not in names and value != value_at(was, path))
        parts += [f"gets another `{format_path(path)}`" for path in changed]
        said |= {f"{Key(spec.name, old.id)} {series(parts)}": None} if parts else {}
    yield from said
