"""Telling a service or provider that only got another id from one that is new."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from agentcfg.data.trees import Wire, leaves, value_at
from agentcfg.diff.model import Change
from agentcfg.model.kinds import Key
from agentcfg.model.names import Symbol, renamed
from agentcfg.secrets.marks import MARK_START

if TYPE_CHECKING:
    from agentcfg.diff.compare import Compared

Side = Mapping[Key, "Compared"]
_FOLLOWERS = {"mcp_service": "mcp_route", "provider": "managed_model"}
"""The kinds that can be renamed, each with the kind whose generated ids hold theirs."""
_LABELS = ("id", "name", "description")


def find_renames(before: Side, after: Side) -> dict[Key, Key]:
    """The new key of each service or provider that an equal one replaces, and of what is named after it.

    Nothing may name the old id any more. Nothing may have named the new one, or that would gain by it.
    """
    created = [key for key in sorted(after.keys() - before.keys()) if key.kind in _FOLLOWERS]
    if not any(key.kind == new.kind for new in created for key in before):
        return {}
    was, now, found = _users(before), _users(after), dict[Key, Key]()

    def is_given_up(key: Key) -> bool:  # without pruning it stays in the store, as its models do
        users = [user for user in now[key] if user.kind != "managed_model"]
        return not users and (key not in after or after[key].wire == before[key].wire)

    for new in (key for key in created if not was[key]):
        equal = (old for old in sorted(before) if old.kind == new.kind and _is_equal(before[old], after[new]))
        olds = [
            old
            for old in equal
            if old not in found and is_given_up(old) and (old not in after or was[old] & now[new])
        ]
        if olds:
            found[old := max(olds, key=lambda old: len(was[old] & now[new]))] = new
            for user in (user for user in sorted(was[old]) if user.kind == _FOLLOWERS[old.kind]):
                start, new_start = (user.spec.id_start.format(key.id) for key in (old, new))
                heir = Key(user.kind, new_start + user.id.removeprefix(start))
                if (
                    user.id.startswith(start)
                    and heir in after
                    and heir not in before
                    and not (was[heir] or now[user])
                ):
                    found[user] = heir
    return found


def _users(side: Side) -> defaultdict[Key, set[Key]]:
    """For each key, the objects that name it."""
    users = defaultdict[Key, set[Key]](set)
    for key, item in side.items():
        for reference, _, name in key.spec.referenced(item.wire):
            for target in reference.keys(name):
                users[target].add(key)
    return users


def _is_equal(old: "Compared", new: "Compared") -> bool:
    """Whether they differ in labels at most. A secret that was not read counts by its name."""
    labels = {*_LABELS} - {path[0] for path in new.secret_paths if path}  # a label may expose a secret
    was, now = (
        {path: value for path, value in leaves(side.wire) if path[:1] and path[0] not in labels}
        for side in (old, new)
    )
    return was.keys() == now.keys() and all(
        value == was[path] or (MARK_START in str(value) and value == value_at(old.named, path))
        for path, value in now.items()
    )


def as_renamed(before: Side, renames: Mapping[Key, Key], after: Side) -> dict[Key, "Compared"]:
    """The earlier side as if it had had the new ids all along. Risks are found against that."""
    moves = {Symbol(*old): new.id for old, new in renames.items()}

    def moved(key: Key, wire: Wire | None) -> Wire | None:
        return wire and renamed(key.spec.document, wire, moves)

    side = {key: item for key, item in before.items() if key in renames and key in after}
    for key, item in before.items():
        if key in renames and key.kind in _FOLLOWERS:
            item = after[renames[key]]
        elif (wire := moved(key, item.wire)) and wire is not item.wire:
            item = replace(item, wire=wire, value=None, named=moved(key, item.named))
        side[renames.get(key, key)] = item
    return side


def told_as_renamed(
    changes: Iterable[Change], beyond: Iterable[Change], renames: Mapping[Key, Key]
) -> list[Change]:
    """The changes, with only the risks of what happens `beyond` the renames."""
    risks, olds = {change.key: change.risks for change in beyond}, {new: old for old, new in renames.items()}
    told = []
    for change in changes:
        own = replace(change, risks=risks.get(change.key, ()))
        if old := olds.get(change.key):
            own = replace(own, renamed_from=old)
        elif new := renames.get(change.key):
            # A gateway keeps credentials by the provider's id, and they do not follow it.
            loses = new.kind == "provider" and not value_at(change.before, ("api_key",))
            own = replace(change if loses else own, renamed_to=new)
        told.append(replace(own, effects=own.renaming))
    return told
