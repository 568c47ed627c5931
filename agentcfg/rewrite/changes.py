"""Setting, moving and removing keys of a file, so that comments go where their keys go.

The changes are made in the file's tree, which is then laid out as by `fmt`. They are also made in its plain
data, and the new text must read as that: an edit of an anchored value would change each of its aliases too.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from agentcfg.data.trees import KeyPath, map_text, value_at
from agentcfg.rewrite.formatter import lay_out
from agentcfg.source.quoting import Syntax, inline
from agentcfg.source.reader import read_text
from agentcfg.yamledit.text_file import TextFile
from agentcfg.yamledit.tree import Collection, Item, Value, YamlDocument, YamlScalar, all_items, walk


@dataclass
class Changes:
    """The edits of one document, which are made in the order of these fields."""

    values: dict[KeyPath, str | bool | None] = field(default_factory=dict)
    """Values to set. The mappings above them are made if they are missing."""
    additions: dict[str, list[str]] = field(default_factory=dict)
    """Items for the end of a list at the top of the document, which is made if it is missing."""
    moves: dict[KeyPath, KeyPath] = field(default_factory=dict)
    """Each key's new path. A list is added to the end of a list that is there; any other value replaces."""
    removals: dict[KeyPath, KeyPath] = field(default_factory=dict)
    """What goes, with the path of the entry that gets its comments. With `()`, they end the document."""

    def remove(self, path: KeyPath) -> None:
        """Remove an entry, and give its comments to what holds it."""
        self.removals[path] = path[:-1]


class _IndirectError(Exception):
    """Something to edit is reached through an alias or a merge key."""


def changed(file: TextFile, changes: Sequence[Changes], *, project_file: bool = False) -> TextFile:
    """The file with each document's changes made in its text, keeping comments and, if possible, aliases."""
    documents = file.source.documents
    expected = [_applied(each, document.data) for each, document in zip(changes, documents, strict=True)]
    wanted = {
        document.index: each
        for each, document, data in zip(changes, documents, expected, strict=True)
        if data != document.data
    }
    if not wanted:
        return file
    for expand in (False, True):
        tree = file.tree()
        try:
            for index, each in wanted.items():
                if expand:
                    _expand_aliases(_collection(tree[index].root), {})
                _edit(tree[index], each)
        except _IndirectError:
            continue
        result = read_text(lay_out(tree, project_file=project_file), file.name)
        if not file.damage(result, expected):
            return replace(file, source=result)
    hint = "write out its aliases and tags, run `agentcfg fmt` on it, and try again"
    raise file.refusal("the file can't be converted without changing a value or losing a comment", hint)


def _applied(changes: Changes, data: Any) -> Any:
    """The data that the edited text must read as."""
    result = map_text(data, str)  # unlike `deepcopy`, this copies what an alias shares

    def put(path: KeyPath, value: Any) -> None:
        parent = result
        for part in path[:-1]:
            if value_at(parent, (part,)) is None:
                parent[part] = {}
            parent = parent[part]
        there = value_at(parent, path[-1:])
        parent[path[-1]] = there + value if isinstance(there, list) and isinstance(value, list) else value

    for path, value in changes.values.items():
        put(path, value)
    for key, items in changes.additions.items():
        put((key,), items)
    for old, new in changes.moves.items():
        put(new, value_at(result, old[:-1]).pop(old[-1]))
    for path in sorted(changes.removals, reverse=True):  # so that no item's index changes before its turn
        del value_at(result, path[:-1])[path[-1]]
    return result


def _edit(document: YamlDocument, changes: Changes) -> None:
    """Make the changes in the document's tree, in place."""
    root = _collection(document.root)
    for path, value in changes.values.items():
        parent = _ensure_collection(root, path[:-1])
        _put(parent, path[-1], _scalar(value, root, in_brackets=parent.flow), root)
    for key, items in changes.additions.items():
        listed = _ensure_collection(root, (key,), is_mapping=False)
        listed.entries += (Item(None, _scalar(item, root, in_brackets=listed.flow)) for item in items)
    for old, new in changes.moves.items():
        _move(root, old, new)
    for path, heir in sorted(changes.removals.items(), reverse=True):
        _remove(document, root, path, heir)
    _unflow_parents(root)


def _collection(node: Value | None) -> Collection:
    if not isinstance(node, Collection):
        raise _IndirectError
    return node


def _find(parent: Collection, part: str | int) -> Item | None:
    return parent.entries[part] if isinstance(part, int) else parent.find(part)


def _entry(parent: Collection, path: KeyPath) -> tuple[Collection, Item]:
    """The entry at a path, and the collection that holds it."""
    if not (entry := _find(parent, path[0])):
        raise _IndirectError
    return _entry(_collection(entry.value), path[1:]) if path[1:] else (parent, entry)


def _ensure_collection(root: Collection, path: KeyPath, *, is_mapping: bool = True) -> Collection:
    """The collection at a path. A new one is made for each key that is missing or null."""
    parent = root
    for part in path:
        entry = _find(parent, part)
        if entry and (isinstance(entry.value, Collection) or entry.value.alias):
            parent = _collection(entry.value)
        else:
            _put(parent, part, new := Collection(is_mapping, flow=parent.flow), root)
            parent = new
    return parent


def _put(parent: Collection, part: str | int, value: Value, root: Collection) -> None:
    if entry := _find(parent, part):
        entry.value = value
    else:
        parent.entries.append(Item(_scalar(part, root), value))


def _scalar(value: str | int | None, root: Collection, *, in_brackets: bool = False) -> YamlScalar:
    """A new scalar. A document that is all in brackets may be JSON."""
    syntax: Syntax = "json" if root.flow else "brackets" if in_brackets else "block"
    return YamlScalar(inline(value, syntax), str(value))


def _move(root: Collection, old: KeyPath, new: KeyPath) -> None:
    (source, entry), target = _entry(root, old), _ensure_collection(root, new[:-1])
    if there := _find(target, new[-1]):
        target.entries.remove(there)
        listed, more = there.value, entry.value
        if isinstance(listed, Collection) and isinstance(more, Collection) and not listed.is_mapping:
            for item in list(more.entries):
                _transfer(item, more, listed)
            entry.value, there.value = listed, more
        entry.before += _comments_within(there)
    if old[-1] != new[-1]:
        entry.key = _scalar(new[-1], root)
    if target is not source:
        _transfer(entry, source, target)


def _transfer(entry: Item, source: Collection, target: Collection) -> None:
    source.entries.remove(entry)
    target.entries.append(entry)
    target.broken |= source.broken
    if not source.flow:
        _unflow(target)  # what was written outside brackets may not be valid inside them


def _remove(document: YamlDocument, root: Collection, path: KeyPath, heir: KeyPath) -> None:
    parent, entry = _entry(root, path)
    parent.entries.remove(entry)
    if not heir:
        document.closing[:0] = _comments_within(entry)
        return
    _, keeper = _entry(root, heir)
    keeper.after += entry.after
    entry.after = []
    keeper.before += _comments_within(entry)


def _comments_within(entry: Item) -> list[str]:
    """All the comments of an entry that is about to go, in the order of the text."""
    comments = [*entry.before, entry.comment.strip()]
    if isinstance(entry.value, Collection):
        comments += [line for child in entry.value.entries for line in _comments_within(child)]
        comments += entry.value.closing
    return list(filter(None, [*comments, *entry.after]))


def _expand_aliases(node: Value, anchors: dict[str, Value]) -> Value:
    """The node with a copy in place of each alias and merge key, and without anchors."""
    if node.alias:
        duplicate = copy.deepcopy(anchors[node.alias])
        for entry in all_items(duplicate):
            entry.before, entry.comment, entry.after = [], "", []
        return duplicate
    if isinstance(node, Collection):
        for entry in node.entries:
            if entry.value.alias:
                _unflow(node)  # what was written outside brackets may not be valid inside them
            entry.value = _expand_aliases(entry.value, anchors)
        _flatten_merge(node)
    if node.anchor:
        anchors[node.anchor] = node
        node.properties.remove(f"&{node.anchor}")
    return node


def _flatten_merge(mapping: Collection) -> None:
    merge = mapping.find("<<")
    if not merge or not merge.key or merge.key.text != "<<" or not isinstance(merge.value, Collection):
        return
    comments = _comments_within(merge)
    sources = [merge.value] if merge.value.is_mapping else [item.value for item in merge.value.entries]
    mapping.entries.remove(merge)
    for entry in (entry for source in sources for entry in _collection(source).entries):
        if entry.key and not mapping.find(entry.key.name):
            mapping.entries.append(Item(entry.key, entry.value))
    _unflow(mapping)
    (mapping.entries[0].before if mapping.entries else mapping.closing).extend(comments)


def _unflow(collection: Collection) -> None:
    """Have the collection written without brackets."""
    collection.flow = False
    if collection.entries:
        collection.entries[-1].after += collection.closing
        collection.closing = []


def _unflow_parents(root: Collection) -> None:
    """Take the brackets off each collection that now holds one without brackets, which YAML forbids."""
    for node in reversed(list(walk(root))):
        if isinstance(node, Collection) and any(
            isinstance(entry.value, Collection) and not entry.value.flow for entry in node.entries
        ):
            _unflow(node)
