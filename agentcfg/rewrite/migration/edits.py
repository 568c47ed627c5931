"""Carrying out a migration's edits on the text's tree, so that comments go where their keys go."""

import copy

from agentcfg.data.trees import KeyPath
from agentcfg.rewrite.migration.forward import Changes
from agentcfg.rewrite.migration.survey import SETTINGS, Survey
from agentcfg.source.quoting import Syntax, inline
from agentcfg.yamledit.tree import Collection, Item, Value, YamlDocument, YamlScalar, all_items, walk


class IndirectError(Exception):
    """Something to edit is reached through an alias or a merge key."""


def edit(document: YamlDocument, changes: Changes) -> None:
    """Make the changes in the document, in place."""
    root = _collection(document.root)
    if isinstance(changes, Survey):
        _move_services(root, changes)
    for path, value in changes.values.items():
        _set(root, path, value)
    for key, items in changes.additions.items():
        if not (found := root.find(key)) or not (isinstance(found.value, Collection) or found.value.alias):
            _put(root, key, Collection(is_mapping=False, flow=root.flow), root)
        listed = _collection(_entry(root, (key,)).value)
        listed.entries += (Item(None, _scalar(item, root, in_brackets=listed.flow)) for item in items)
    for old, new in changes.moves.items():
        entry, parent = _entry(root, old), _ensure_collection(root, new[:-1])
        _collection(_entry(root, old[:-1]).value).entries.remove(entry)
        if unset := parent.find(str(new[-1])):
            entry.before += _comments_within(unset)
            parent.entries.remove(unset)
        parent.entries.append(entry)
        if not _collection(_entry(root, old[:-1]).value).flow:
            _unflow(parent)  # what was written outside brackets may not be valid inside them
    for path in changes.removals:
        _remove(document, root, path)
    if isinstance(changes, Survey):
        _move_routes(root)
    _unflow_parents(root)


def _ensure_collection(root: Collection, path: KeyPath) -> Collection:
    """The collection at a path. A mapping is made for each key that is missing or null."""
    parent = root
    for part in path:
        entry = _entry(parent, (part,)) if isinstance(part, int) else parent.find(part)
        if entry and (isinstance(entry.value, Collection) or entry.value.alias):
            parent = _collection(entry.value)
        else:
            new = Collection(is_mapping=True, flow=parent.flow)
            _put(parent, str(part), new, root)
            parent = new
    return parent


def _put(mapping: Collection, name: str, value: Value, root: Collection) -> None:
    if entry := mapping.find(name):
        entry.value = value
    else:
        mapping.entries.append(Item(_scalar(name, root), value))


def expand_aliases(node: Value, anchors: dict[str, Value]) -> Value:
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
            entry.value = expand_aliases(entry.value, anchors)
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


def _collection(node: Value | None) -> Collection:
    if not isinstance(node, Collection):
        raise IndirectError
    return node


def _entry(parent: Collection, path: KeyPath) -> Item:
    is_item = isinstance(path[0], int) and not parent.is_mapping
    entry = parent.entries[int(path[0])] if is_item else parent.find(str(path[0]))
    if entry is None:
        raise IndirectError
    return _entry(_collection(entry.value), path[1:]) if path[1:] else entry


def _scalar(value: str | bool | None, root: Collection, *, in_brackets: bool = False) -> YamlScalar:
    """A new scalar. A document that is all in brackets may be JSON."""
    syntax: Syntax = "json" if root.flow else "brackets" if in_brackets else "block"
    return YamlScalar(inline(value, syntax), str(value))


def _set(root: Collection, path: KeyPath, value: str | bool | None) -> None:
    parent = _ensure_collection(root, path[:-1])
    scalar = _scalar(value, root, in_brackets=parent.flow)
    if isinstance(path[-1], str):
        _put(parent, path[-1], scalar, root)
    else:
        _entry(parent, path[-1:]).value = scalar


def _take_comments(entry: Item) -> list[str]:
    comments = list(filter(None, [*entry.before, entry.comment.strip(), *entry.after]))
    entry.before, entry.comment, entry.after = [], "", []
    return comments


def _comments_within(entry: Item) -> list[str]:
    """Take all the comments of an entry that is about to go, in the order of the text."""
    after, entry.after = entry.after, []
    comments = _take_comments(entry)
    if isinstance(entry.value, Collection):
        comments += [line for child in entry.value.entries for line in _comments_within(child)]
        comments += entry.value.closing
        entry.value.closing = []
    return comments + list(filter(None, after))


def _move_services(root: Collection, found: Survey) -> None:
    """Move each service's settings into its agent, and have the routes name agents."""
    for agent, service in found.services.items():
        acp = _entry(root, ("agents", agent, "runtime", "acp"))
        _move_service(_entry(root, ("acpServices", service)), acp)
    for *route, key in found.values:
        if key == "agent_id":
            _entry(root, (*route, "service_id")).key = _scalar(key, root)


def _move_service(service: Item, acp: Item) -> None:
    source, target = _collection(service.value), _collection(acp.value)
    moved = [entry for entry in source.entries if entry.key and entry.key.name in SETTINGS]
    source.entries = [entry for entry in source.entries if entry not in moved]
    target.entries += moved
    target.broken |= source.broken
    if not source.flow:
        _unflow(target)
    acp.after += service.after
    service.after = []
    acp.before += _comments_within(service)


def _remove(document: YamlDocument, root: Collection, path: KeyPath) -> None:
    """Remove an entry. Its comments go to what held it, or for a section, to `agents`."""
    entry = _entry(root, path)
    holder = _entry(root, path[:-1]) if path[:-1] else root.find("agents")
    (_collection(holder.value) if holder and path[:-1] else root).entries.remove(entry)
    if holder is None:
        document.closing[:0] = _comments_within(entry)
    elif path[:-1]:
        holder.before += _comments_within(entry)
    else:
        if any(entry.before):
            holder.before = entry.before + (holder.before if any(holder.before) else [])
        holder.after += entry.after
        entry.before, entry.after = [], []
        holder.before += _comments_within(entry)


def _move_routes(root: Collection) -> None:
    old, new = root.find("acpRoutes"), root.find("agentRoutes")
    if old and not new:
        old.key = _scalar("agentRoutes", root)
    elif old and new:
        root.entries.remove(old)
        if isinstance(old.value, Collection) and old.value.entries:
            if isinstance(new.value, Collection) and new.value.entries:
                old.value.entries[:0] = new.value.entries
                old.value.closing += new.value.closing
                if not new.value.flow:
                    _unflow(old.value)
            new.value, old.value = old.value, YamlScalar()
        new.before += _comments_within(old)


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
