"""The digests that tie a plan to its sources and its store. None of them takes in a secret."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from agentcfg.data.hashes import canonical, digest, hash_text
from agentcfg.data.trees import Wire, leaves, texts_at, value_at
from agentcfg.diff.model import Change, Risk
from agentcfg.ledger.records import Gates, Record
from agentcfg.ledger.state import State
from agentcfg.model.desired import DesiredObject
from agentcfg.model.kinds import AGENT_KINDS, Key
from agentcfg.secrets.by_path import SecretPath, mask_paths
from agentcfg.secrets.format_1 import hide_as_format_1
from agentcfg.secrets.marks import MARK
from agentcfg.store.protocol import Stored

ABSENT = "absent"
"""The fingerprint of an object that is not in the store."""
_LISTED = "listed"
"""Stands for a route's fingerprint if it has none, to say that its record has the version that lists show."""
_LIST_DELAY = timedelta(milliseconds=10)
"""A gateway lists a route with a later time than it gave for the write: by 12 to 104 µs, where measured."""


def _without_secrets(item: DesiredObject, stored: Stored | None = None) -> object:
    """The object with each secret as its name, and each literal sensitive value as whether it is `stored`.

    Agents and agent routes keep their literal values, since their plan ids must stay as in format 1.
    """
    wire = item.marked_wire
    if item.key.kind in AGENT_KINDS:
        return wire
    masked = item.key.spec.mask(wire)
    hidden = {
        canonical(path): MARK.findall(text) or text == value_at(stored and stored.wire, path)
        for path, text in leaves(wire)
        if text != value_at(masked, path)
    }
    return [masked, hidden]


def plan_id(
    environment: str,
    store: str,
    changes: Iterable[Change],
    desired: Mapping[Key, DesiredObject],
    state: State,
    loosened: tuple[Gates, Gates] | None,
    escaped: Iterable[Risk] = (),
) -> str:
    """A digest of each change's stored version and desired content, and of gates that are loosened."""
    stored = state.existing.objects
    sides = [
        (
            *change.key,
            state.version(change.key),
            None
            if change.action == "delete"
            else _without_secrets(desired[change.key], stored.get(change.key)),
        )
        for change in changes
    ]
    gates = [side.for_plan_id for side in loosened or ()]
    if loosened and (policies := loosened[0].lost_policies(loosened[1])):
        gates.append(policies)
    return digest([environment, store, sides, gates, *(risk.message for risk in escaped)])


def sources_digest(objects: Iterable[DesiredObject]) -> str:
    """A digest of the compiled objects, with secrets by name."""
    return digest([(*item.key, _without_secrets(item)) for item in objects])


def fingerprint(key: Key, wire: Wire | None, paths: Iterable[SecretPath]) -> str:
    """A digest of the masked object, or `ABSENT`."""
    return ABSENT if wire is None else digest(_masked(key, wire, paths))


def _masked(key: Key, wire: Wire, paths: Iterable[SecretPath] = ()) -> Wire:
    """Agents and agent routes are masked as in format 1, whose ledgers hold their fingerprints."""
    if key.kind in AGENT_KINDS:
        return mask_paths(wire, (*key.spec.sensitive, *paths), hide_as_format_1)
    return key.spec.mask(wire, paths)


def exact_fingerprints(stored: Stored, paths: frozenset[SecretPath]) -> tuple[str, ...]:
    """The fingerprints to record: none if a value is masked, since a change of that would not show.

    An object without a timestamp gets one all the same, since nothing else would show a change.
    """
    if not stored.updated_at:
        return (fingerprint(stored.key, stored.wire, paths),)
    text, spec = canonical(stored.wire), stored.key.spec
    plain = spec.name in AGENT_KINDS and "://" not in text
    may_be_masked = not plain or any(any(texts_at(stored.wire, path)) for path in spec.sensitive)
    if paths or (may_be_masked and _masked(stored.key, stored.wire) != stored.wire):
        return (_LISTED,) if stored.key.kind == "agent_route" else ()
    return (hash_text(text),)


def shows_content(record: Record) -> bool:
    """Whether the record can tell other content from a write of the same."""
    return bool(set(record.fingerprints) - {_LISTED, ABSENT})


def has_drifted(record: Record, stored: Stored | None) -> bool:
    """Whether someone else changed or deleted the object since the record was made."""
    if stored and (stored.is_at(record.version) or _has_time_of_write(record, stored)):
        return False
    now = fingerprint(stored.key, stored.wire, record.secret_paths) if stored else ABSENT
    return now not in record.fingerprints


def _has_time_of_write(record: Record, stored: Stored) -> bool:
    """Whether this is a route's record from an older agentcfg, which kept the time in the write's answer."""
    if stored.key.kind != "agent_route" or record.fingerprints:
        return False
    try:
        delay = datetime.fromisoformat(stored.updated_at) - datetime.fromisoformat(record.version)
    except (ValueError, TypeError):
        return False
    return timedelta(0) <= delay <= _LIST_DELAY
