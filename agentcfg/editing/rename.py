"""Giving an object or a template another id, wherever it is used. Nothing here writes."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from agentcfg.compiler.run import new_errors
from agentcfg.compose.all_projects import other_projects
from agentcfg.compose.companions import AGENT_ID_REFERENCE
from agentcfg.compose.project import Options, Project
from agentcfg.compose.project_file import load_project
from agentcfg.compose.project_sources import would_read
from agentcfg.data.system_text import from_system, to_system
from agentcfg.data.trees import format_path
from agentcfg.diagnostics import Diagnostic, Edit, Finding
from agentcfg.editing.draft import Draft
from agentcfg.editing.index import Index, Occurrence
from agentcfg.editing.rename_review import RULE, Compiled, Moves, effects, left_behind
from agentcfg.errors import InvalidSourcesError, RefusedError, UsageError
from agentcfg.model.catalog import LOCK_FILE
from agentcfg.model.kinds import KINDS
from agentcfg.model.names import Symbol
from agentcfg.plan.checks.deletions import neighbours
from agentcfg.source.lock_file import lock_text
from agentcfg.text import quote, suggest
from agentcfg.yamledit.text_file import Rewrite

RENAMEABLE = (*(kind for kind in KINDS if kind != "managed_model"), "template")
_ID = re.compile(r"\w[\w.:@+-]*(?<!:)")
_OWN_ID = ("duplicate-id", "reserved-id")


class Renaming(NamedTuple):
    """What a rename would do."""

    edits: list[Edit]
    rewrites: list[Rewrite]
    """The files with those edits made."""
    effects: list[str]
    """What else changes in the compiled objects: ids that are made from this one, keys and addresses."""
    left: list[Diagnostic]
    """The uses that can't be rewritten, and any error that the edits bring, at the lines after the edits."""
    moves: Moves
    """The new id of the renamed object, and of each whose id is made from it."""


def rename(options: Options, old: Symbol, new: str) -> Renaming:
    """The edits that rename something. Raises `AgentcfgError` if it is unknown, or the id is taken.

    If a shared file changes, every project of the repository that reads it follows. So does each that has
    the same store and uses the object.
    """
    if old.kind not in RENAMEABLE:
        hint = (
            "a model's id is made from its provider's" if old.kind in KINDS else suggest(old.kind, RENAMEABLE)
        )
        raise UsageError(f"{quote(old.kind)} is no kind that can be renamed", hint=hint)
    if not _ID.fullmatch(new):
        raise UsageError(f"{quote(new)} can't be the new id", hint="keep to letters, digits, `-` and `_`")
    parts, project = [_rename_in(options, old, new, {})], load_project(options)
    others = list(other_projects(project.root)) if project.file else []
    moves = parts[0].moves
    users = _users(project, moves) if others and old.kind != "template" else set()
    for part in parts:  # the list grows meanwhile
        changed = [file.path for file in part.rewrites]
        for other in [each for each in others if each.root in users or _reads(each, changed)]:
            others.remove(other)
            parts.append(_rename_in(Options(project=other.file, host=options.host), old, new, moves))
    return _joined(options, parts) if parts[1:] else parts[0]


def _reads(project: Project, files: list[Path]) -> bool:
    return any(project.is_shared(file) or would_read(project, file) for file in files)


def _users(project: Project, moves: Moves) -> set[Path]:
    """The folders of the other projects on the same store that name a moved object, and do not define it."""
    environments = map(project.environment, project.environment_names)
    near = {other.root: other for each in environments for other, _ in neighbours(each)}
    indexes = ((root, Index(other)) for root, other in near.items())
    return {
        root
        for root, index in indexes
        if any(index.occurrences(old) and not index.definitions(old) for old in moves)
    }


def _joined(options: Options, parts: list[Renaming]) -> Renaming:
    """One renaming of several projects, which may each have their own name for a shared file."""
    host, draft = options.host, Draft(options)

    def respelt(edit: Edit) -> Edit:
        name = from_system(os.path.relpath(host.absolute(to_system(edit.range.file)), host.cwd))
        return edit._replace(range=edit.range._replace(file=name))

    draft.edit(edits := sorted({respelt(edit) for part in parts for edit in part.edits}))
    said = dict.fromkeys(effect for part in parts for effect in part.effects)
    left = dict.fromkeys(found for part in parts for found in part.left)
    return Renaming(edits, list(draft.rewrites.values()), list(said), list(left), parts[0].moves)


def _rename_in(options: Options, old: Symbol, new: str, followed: Moves) -> Renaming:
    """In one project. `followed` has the moves of the project that defines `old`, unless this is it."""
    before = Compiled(draft := Draft(options))
    options = draft.options  # with the files as they were read
    if before.sources.index.unread or (before.sources.has_lock and not before.sources.lock):
        raise InvalidSourcesError("a file that can't be read may use the id", diagnostics=before.errors)
    index = Index(before.sources.project)
    if not followed:
        _check_defined(index, before, old)
    elif old.kind != "template" and old in before.symbols.values():
        owner = quote(before.sources.project.model.name)
        message = f"a shared file names {quote(old.name)}, which project {owner} defines too"
        raise RefusedError(message, hint="let a var give the id in that file", rule=RULE)
    _check_free(index, before, old, new)
    foreign = {symbol: name for symbol, name in followed.items() if symbol not in before.symbols.values()}
    moves: Moves = foreign | {old: new} | _companion_moves(index, before, old, new)
    while True:  # a generated id follows the one that it is made from, and has uses of its own
        edits, stuck = _edits(index, before, moves)
        draft = Draft(options)
        draft.edit(edits)
        after = Compiled(draft)
        if not (more := {key: name for key, name in before.moves_to(after).items() if key not in moves}):
            break
        moves |= more
    _check_aliases(index, moves)
    brought = new_errors(before.errors, after.errors)
    if clashes := [found for found in brought if found.rule in _OWN_ID]:
        message = f"the new id {quote(new)} can't be had: {clashes[0].message}"
        raise RefusedError(message, hint="choose another id", rule=clashes[0].rule)
    left = {found.sort_key()[:4]: found for found in (*brought, *left_behind(before, after, moves), *stuck)}
    ordered = sorted(left.values(), key=Diagnostic.sort_key)
    said, project = list(effects(before, after, old)), before.sources.project
    prunes = all(project.environment(name).settings.prune for name in project.environment_names)
    if before.moves_to(after) and not prunes:
        said.append("--prune is needed to delete what has the old id")
    agents = [(place[0], symbol) for place, symbol in before.symbols.items() if symbol.kind == "agent"]
    if {env for env, symbol in agents if symbol == old} - {env for env, symbol in agents if symbol != old}:
        said.append("--allow-mass-delete is needed, since the project's only agent goes with its old id")
    return Renaming(edits, list(draft.rewrites.values()), said, ordered, moves)


def _check_defined(index: Index, before: Compiled, old: Symbol) -> None:
    spec = next((spec for spec in KINDS.values() if spec.name == old.kind), None)
    noun = spec.noun if spec else old.kind
    if not index.definitions(old):
        if old in before.symbols.values():
            message = f"the id of {noun} {quote(old.name)} is not written out, but made from other values"
            raise RefusedError(
                message, hint="rename what it is made from, or write it as its `id` first", rule=RULE
            )
        known = [
            *index.defined(old.kind),
            *(name for kind, name in before.symbols.values() if kind == old.kind),
        ]
        hint = suggest(old.name, known, "write KIND/ID, as in mcp_service/files")
        raise UsageError(f"the sources define no {noun} {quote(old.name)}", hint=hint)


def _check_free(index: Index, before: Compiled, old: Symbol, new: str) -> None:
    """The id of another project's object is taken too, since its uses would become uses of this one."""
    spec = next((spec for spec in KINDS.values() if spec.name == old.kind), None)
    space = Symbol(spec.id_space if spec else old.kind, new)
    places = [
        each.range
        for each in index.definitions(space) or index.occurrences(space)
        if not each.mention.is_glob
    ]
    if places or any(name == new and space.may_be(kind) for kind, name in before.symbols.values()):
        where = f", as in {places[0].file}:{places[0].start[0] + 1}" if places else ""
        raise RefusedError(
            f"the id {quote(new)} is taken{where}", hint="choose another id", rule="duplicate-id"
        )


def _check_aliases(index: Index, moves: Moves) -> None:
    """An edit of an anchor's text also changes each alias, which may stand for something else."""
    for old in moves:
        ours = [each for each in index.occurrences(old) if each.mention.text == old.name]
        edited = {each.range for each in ours}
        for each in (each for each in index if each.mention.text == old.name and each.range in edited):
            if not any(each.symbol.name == other.name and each.symbol.may_be(other.kind) for other in moves):
                place, path = f"{each.range.file}:{each.range.start[0] + 1}", format_path(each.mention.path)
                message = f"through an alias, the id at {place} is also `{path}`, which names something else"
                raise RefusedError(message, hint="write the id out in place of the alias", rule=RULE)


def _companion_moves(index: Index, before: Compiled, old: Symbol, new: str) -> Moves:
    """The companions whose ids hold `${AGENT_ID}`. An agent that changes one may spell its id out."""
    units = (before.units[place] for place, symbol in before.symbols.items() if symbol == old)
    files = {layer.entry.document.file.path for unit in units for layer in unit.stack if old.kind == "agent"}
    written = (each.symbol for path in files for each in index.files[path][1] if each.mention.defines)
    moves = {
        Symbol(kind, name.replace(AGENT_ID_REFERENCE, old.name)): name.replace(AGENT_ID_REFERENCE, new)
        for kind, name in written
        if AGENT_ID_REFERENCE in name
    }
    own = {symbol for place, symbol in before.symbols.items() if before.units[place].agent_id == old.name}
    return {symbol: name for symbol, name in moves.items() if symbol in own}


def _edits(index: Index, before: Compiled, moves: Moves) -> tuple[list[Edit], list[Diagnostic]]:
    """The edits of every place that spells out one of the ids, and a finding where there can be none."""
    named = defaultdict(set)
    for symbol in (*before.symbols.values(), *moves):
        named[symbol.name].add(symbol)
    edits, stuck = list[Edit](), []
    for each in (each for each in index if each.mention.text == each.symbol.name):
        # A selector without a kind follows only if all that it fits does.
        meant = (symbol for symbol in named.get(each.symbol.name, ()) if each.symbol.may_be(symbol.kind))
        names = {moves.get(symbol) for symbol in meant}
        if len(names) == 1 and (name := names.pop()):
            edits += (own := [*_in_lock(before, each, name)] or each.replaced(name))
            if not own:
                message = f"{quote(each.symbol.name)} is written in a way that can't be rewritten"
                finding = Finding(RULE, each.mention.path, message, f"write {quote(name)} here")
                stuck.append(each.document.diagnose(finding))
    return sorted(set(edits)), stuck


def _in_lock(before: Compiled, each: Occurrence, new: str) -> Iterator[Edit]:
    """The lock file anew, if that is in its own layout and the new id sorts elsewhere."""
    file, lock = each.document.file, before.sources.lock
    if lock and file.path.name == LOCK_FILE and file.text == lock_text(lock):
        services = {new if name == each.symbol.name else name: item for name, item in lock.services.items()}
        if list(services) != sorted(services):
            text = lock_text(lock.model_copy(update={"services": dict(sorted(services.items()))}))
            yield Edit(file.whole, text)
