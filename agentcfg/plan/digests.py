"""The digests that tie a plan to its sources and its store. None lets anyone confirm a guess cheaply."""

import hashlib
from collections.abc import Iterable, Mapping

from agentcfg.data.hashes import canonical, digest
from agentcfg.data.trees import KeyPath, Wire, leaves, value_at
from agentcfg.diff.model import Change
from agentcfg.ledger.forms import named_form
from agentcfg.ledger.state import State
from agentcfg.model.desired import DesiredObject
from agentcfg.model.kinds import Key
from agentcfg.store.protocol import Stored


def plan_id(
    context: object, changes: Iterable[Change], desired: Mapping[Key, DesiredObject], state: State
) -> str:
    """A digest of the `context`, and of each change's stored version and desired content."""
    changes = list(changes)
    stored = [
        (
            *change.key,
            state.content_version(change.key),
            state.masked(change.key) if _was_edited(change, state) else None,
        )
        for change in changes
    ]
    items = (desired[change.key] for change in changes if change.action != "delete" and change.key in desired)
    return objects_digest(items, state.existing.objects, [context, stored])


def _was_edited(change: Change, state: State) -> bool:
    """An edit in plain SQL may leave the version as it was."""
    return change.key in state.drifted and change.key in state.existing.objects


def objects_digest(
    objects: Iterable[DesiredObject], stored: Mapping[Key, Stored], context: object = None
) -> str:
    """A digest of compiled objects. A secret counts by its name.

    A literal sensitive value that is not `stored` already counts in full, but only through scrypt.
    """
    named, literals = [], []
    for item in objects:
        named.append((*item.key, form := named_form(item.key, item.marked_wire, ())))
        live = stored[item.key].wire if item.key in stored else None
        literals += [(*item.key, *each) for each in _new_literals(item, form, live)]
    salt = digest([context, named])
    if not literals:
        return salt
    sealed = hashlib.scrypt(canonical(literals).encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=16)
    return sealed.hex()


def _new_literals(item: DesiredObject, named: Wire, stored: Wire | None) -> list[tuple[KeyPath, str]]:
    texts = leaves(item.marked_wire) if named != item.marked_wire else ()
    return [
        (path, text)
        for path, text in texts
        if text != value_at(named, path) and value_at(item.wire, path) != value_at(stored, path)
    ]
